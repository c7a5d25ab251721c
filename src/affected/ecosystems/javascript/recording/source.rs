//! A source file as traces are read against it: its functions, and what they store.

use std::collections::BTreeSet;

use super::outline;
use super::periods::Periods;
use super::state::{self, Lifetime, Write};
use super::statements::{self, Function};
use super::traces::FunctionsRun;
use crate::affected::ecosystems::javascript::parse;
use crate::affected::model::tree::Tree;

pub struct Source {
    pub text: String,
    pub functions: Vec<Function>,
    /// Each with the index of the function that makes it.
    writes: Vec<(usize, Lifetime)>,
}

impl Source {
    pub fn read(tree: &Tree, file: &str) -> Option<Self> {
        let text = tree.read(file)?;
        let (functions, writes) = parse::program(parse::source_type(file)?, &text, |program| {
            (statements::split(program, outline::kind_of(file)).functions, state::writes(program))
        })?;
        let in_function = |write: Write| {
            let around = (0..functions.len()).filter(|index| {
                let span = functions[*index].span;
                (span.start..span.end).contains(&write.at)
            });
            Some((around.min_by_key(|index| functions[*index].span.size())?, write.lifetime))
        };
        let writes = writes.into_iter().filter_map(in_function).collect();
        Some(Self { text, functions, writes })
    }

    pub fn is_independent(&self, title: &str) -> bool {
        let mut tests =
            self.functions.iter().filter_map(|it| it.test.as_ref()).filter(|it| it.title == title).peekable();
        tests.peek().is_some() && tests.all(|test| test.is_independent)
    }

    pub fn add_writes(&self, run: &FunctionsRun, periods: &mut Periods<'_>) {
        for (writer, lifetime) in &self.writes {
            let Some(written_in) = run.get(writer) else { continue };
            let made_in: BTreeSet<usize> = match lifetime {
                Lifetime::Module => [0].into(),
                Lifetime::MadeBy(span) => {
                    let makers =
                        run.iter().filter(|(index, _)| span.contains_inclusive(self.functions[**index].span));
                    makers.flat_map(|(_, periods)| periods).copied().collect()
                }
            };
            written_in.iter().for_each(|period| periods.add_write(*period, made_in.clone()));
        }
    }
}
