//! The facts for a past call: today's disk, with the branch and the firings of its own session.
//!
//! Every layer counts as trusted, since a replay is how one decides whether to trust it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::engine::{Facts, FileSet, Kind, Outcome};
use crate::rules::Once;
use crate::world::World;

/// What was learned of the disk is forgotten after this many calls, to bound it.
const CALLS_PER_MEMORY: u32 = 20_000;

type Listing = Vec<(String, Kind)>;

pub struct Hindsight {
    disk: Disk,
    session: String,
    branch: Option<String>,
    /// The session, rule and file of each firing of a rule with `once`.
    fired: HashSet<[String; 3]>,
}

/// The machine, with each question asked once.
struct Disk {
    world: World,
    calls: u32,
    kinds: RefCell<HashMap<String, Option<Kind>>>,
    listings: RefCell<HashMap<(String, usize), Listing>>,
}

impl Disk {
    fn new() -> Self {
        Self {
            world: World::outside_a_session(),
            calls: 0,
            kinds: RefCell::default(),
            listings: RefCell::default(),
        }
    }
}

impl Hindsight {
    pub fn new() -> Self {
        Self { disk: Disk::new(), session: String::new(), branch: None, fired: HashSet::new() }
    }

    /// Makes ready for the next call.
    pub fn turn_to(&mut self, session: &str, branch: Option<String>) {
        self.disk.calls += 1;
        if self.disk.calls == CALLS_PER_MEMORY {
            self.disk = Disk::new();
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
        self.disk.world.home()
    }

    fn temp_directories(&self) -> &[String] {
        self.disk.world.temp_directories()
    }

    fn env(&self, name: &str) -> Option<String> {
        self.disk.world.env(name)
    }

    fn resolve(&self, path: &str) -> String {
        self.disk.world.resolve(path)
    }

    fn kind(&self, path: &str) -> Option<Kind> {
        *self.disk.kinds.borrow_mut().entry(path.to_owned()).or_insert_with(|| self.disk.world.kind(path))
    }

    fn entries(&self, directory: &str, limit: usize) -> Listing {
        let list = || self.disk.world.entries(directory, limit);
        self.disk.listings.borrow_mut().entry((directory.to_owned(), limit)).or_insert_with(list).clone()
    }

    fn branch(&self, project: &str) -> Option<String> {
        self.branch.clone().or_else(|| self.disk.world.branch(project))
    }

    fn files(&self, project: &str, set: FileSet) -> Rc<[String]> {
        self.disk.world.files(project, set)
    }

    fn has_fired(&self, rule: &str, _: Once, file: &str) -> bool {
        self.fired.contains(&[&self.session, rule, file].map(str::to_owned))
    }
}
