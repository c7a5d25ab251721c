//! A runner that is only a command: it runs whole, and its exit code is its verdict.

use std::io;
use std::path::Path;

use crate::affected::model::runner::{Call, Command, Event, Launcher, Reader, Runner, Unit};

#[derive(Debug)]
pub struct WholeCommand {
    pub name: String,
    /// Shell text.
    pub text: String,
}

impl Runner for WholeCommand {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        Ok(Launcher { text: self.text.clone(), program: None })
    }

    fn commands<'a>(&'a self, call: &Call<'a>) -> io::Result<Vec<Command<'a>>> {
        Ok(vec![Command::new(Vec::new(), ExitCode(call.units))])
    }

    fn rerun(&self, launcher: &str, _unit: &Unit) -> String {
        launcher.to_owned()
    }

    fn version_argument(&self) -> Option<&'static str> {
        None
    }

    fn runs_parts(&self) -> bool {
        false
    }
}

struct ExitCode<'a>(&'a [&'a Unit]);

impl Reader for ExitCode<'_> {
    fn line(&mut self, _line: &str) -> Vec<Event> {
        Vec::new()
    }

    fn end(&mut self, succeeded: bool) -> Vec<Event> {
        let passed = self.0.iter().filter(|_| succeeded);
        passed
            .map(|unit| Event::Finished { unit: unit.name.clone(), passed: vec![unit.name.clone()] })
            .collect()
    }
}
