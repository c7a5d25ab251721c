//! The facts for a past call: today's disk, with the branch and the firings of its own session.
//!
//! Every layer counts as trusted, since a replay is how one decides whether to trust it.

use std::collections::HashSet;
use std::rc::Rc;

use crate::engine::{Facts, FileSet, Kind, Outcome};
use crate::rules::Once;
use crate::world::World;

/// What was learned of the disk is forgotten after this many calls, to bound it.
const CALLS_PER_MEMORY: u32 = 20_000;

pub struct Hindsight {
    world: World,
    calls: u32,
    session: String,
    branch: Option<String>,
    /// The session, rule and file of each firing of a rule with `once`.
    fired: HashSet<[String; 3]>,
}

impl Hindsight {
    pub fn new() -> Self {
        Self {
            world: World::outside_a_session().held_still(),
            calls: 0,
            session: String::new(),
            branch: None,
            fired: HashSet::new(),
        }
    }

    /// Makes ready for the next call.
    pub fn turn_to(&mut self, session: &str, branch: Option<String>) {
        self.calls += 1;
        if self.calls == CALLS_PER_MEMORY {
            (self.world, self.calls) = (World::outside_a_session().held_still(), 0);
        }
        session.clone_into(&mut self.session);
        self.branch = branch;
    }

    /// Turns are not told apart, so a rule that fires once in each fires every time.
    pub fn note_firings(&mut self, outcome: &Outcome) {
        for hit in &outcome.hits {
            let files = match hit.rule.once {
                Some(Once::Session) => vec![""],
                Some(Once::File) => hit.files(),
                Some(Once::Turn) | None => continue,
            };
            self.fired
                .extend(files.into_iter().map(|file| [&self.session, &hit.rule.id, file].map(str::to_owned)));
        }
    }
}

impl Facts for Hindsight {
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

    fn has_fired(&self, rule: &str, _: Once, file: &str) -> bool {
        self.fired.contains(&[&self.session, rule, file].map(str::to_owned))
    }
}
