//! The facts for a past call: today's disk, and the branch of its own time.
//!
//! Every layer counts as trusted, since a replay is how one decides whether to trust it.

use std::rc::Rc;

use crate::engine::{Facts, FileSet, Kind};
use crate::system::SystemFacts;

/// What was learned of the disk is forgotten after this many calls, to bound it.
const CALLS_PER_MEMORY: u32 = 20_000;

pub struct ReplayFacts {
    world: SystemFacts<'static>,
    calls: u32,
    branch: Option<String>,
}

impl ReplayFacts {
    pub fn new() -> Self {
        Self { world: SystemFacts::outside_a_session().cached(), calls: 0, branch: None }
    }

    /// Makes ready for the next call.
    pub fn turn_to(&mut self, branch: Option<String>) {
        self.calls += 1;
        if self.calls == CALLS_PER_MEMORY {
            (self.world, self.calls) = (SystemFacts::outside_a_session().cached(), 0);
        }
        self.branch = branch;
    }
}

impl Facts for ReplayFacts {
    fn home(&self) -> &str {
        self.world.home()
    }

    fn temp_directories(&self) -> &[String] {
        self.world.temp_directories()
    }

    fn env(&self, name: &str) -> Option<String> {
        self.world.env(name)
    }

    fn resolve(&self, path: &str) -> String {
        self.world.resolve(path)
    }

    fn kind(&self, path: &str) -> Option<Kind> {
        self.world.kind(path)
    }

    fn entries(&self, directory: &str, limit: usize) -> Vec<(String, Kind)> {
        self.world.entries(directory, limit)
    }

    fn branch(&self, project: &str) -> Option<String> {
        self.branch.clone().or_else(|| self.world.branch(project))
    }

    fn files(&self, project: &str, set: FileSet) -> Rc<[String]> {
        self.world.files(project, set)
    }
}
