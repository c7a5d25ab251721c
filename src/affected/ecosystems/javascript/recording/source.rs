//! A source file as traces are read against it: its functions, and what they store.

use std::collections::{BTreeSet, HashSet};

use super::cases;
use super::coverage::FunctionsRun;
use super::periods::Periods;
use super::state::{self, Lifetime};
use super::statements::{self, Function};
use crate::affected::ecosystems::javascript::parse;
use crate::affected::model::tree::Tree;

pub struct Source {
    pub text: String,
    pub functions: Vec<Function>,
    /// The titles of the tests in it that may be skipped.
    pub independent_tests: HashSet<String>,
    /// Each with the index of the function that makes it.
    writes: Vec<(usize, Lifetime)>,
}

impl Source {
    pub fn read(tree: &Tree, file: &str) -> Option<Self> {
        let text = tree.read(file)?;
        parse::program(parse::source_type(file)?, &text, |program| {
            let functions = statements::split(program).functions;
            let writes = state::writes_by_function(program, &functions);
            Self {
                text: text.clone(),
                functions,
                independent_tests: cases::independent_titles(program),
                writes,
            }
        })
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
