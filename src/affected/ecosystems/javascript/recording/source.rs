//! A source file as traces are read against it: its functions, and what they store.

use std::collections::BTreeSet;

use super::coverage::{FunctionsRun, Nesting};
use super::outline;
use super::periods::Periods;
use super::state::{self, Lifetime, Place, Write};
use super::statements::{self, Function};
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
        let function_at = Nesting::new(functions.iter().map(|function| function.span));
        let in_function = |write: Write| {
            let writer = match write.place {
                Place::At(offset) => function_at.innermost(offset),
                Place::ResultOf(span) => functions.iter().position(|it| span.contains_inclusive(it.span)),
            };
            Some((writer?, write.lifetime))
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
            periods.add_write(written_in.clone(), made_in);
        }
    }
}
