//! Puts past tool calls to today's rules, and counts what would change. Nothing is run.
//!
//! Calls stream through one at a time, so memory does not grow with the size of their sources.

mod hindsight;
mod sources;
mod tally;

use std::collections::HashMap;
use std::path::Path;

use self::hindsight::Hindsight;
pub use self::sources::{from_log, from_transcript, transcripts_in};
pub use self::tally::{Change, Example, Fate, Tally};
use crate::event::Event;
use crate::rules::{self, Layer, Places};
use crate::{engine, git, paths};

/// The rules of this many directories are kept at hand.
const MAX_DIRECTORIES: usize = 256;

/// Something that an agent did, and how it fared.
struct Past {
    event: Event,
    /// The directory that its session started in.
    start: String,
    branch: Option<String>,
    fate: Fate,
    /// The rules that decided that, where they are known.
    decided_by: Vec<String>,
    /// Some of its input is lost.
    is_cut: bool,
}

/// Today's rules, and what they have made of the calls so far.
pub struct Replay {
    project: String,
    /// The rules where the command was given.
    layers: Vec<Layer>,
    /// The rules for each directory that calls were made in.
    by_directory: HashMap<String, Vec<Layer>>,
    facts: Hindsight,
    /// The counts.
    pub tally: Tally,
}

impl Replay {
    /// A replay against `layers`, which hold in `project`.
    pub fn new(project: &str, layers: Vec<Layer>) -> Self {
        Self {
            project: project.to_owned(),
            layers,
            by_directory: HashMap::new(),
            facts: Hindsight::new(),
            tally: Tally::default(),
        }
    }

    fn judge(&mut self, past: &Past) {
        let key = format!("{}\0{}", past.event.cwd, past.start);
        if !self.by_directory.contains_key(&key) {
            if self.by_directory.len() == MAX_DIRECTORIES {
                self.by_directory.clear();
            }
            self.by_directory.insert(key.clone(), self.layers_for(past));
        }
        self.facts.turn_to(&past.event.session, past.branch.clone());
        let outcome = engine::judge(&self.by_directory[&key], &past.event, &self.facts);
        self.facts.note_firings(&outcome);
        self.tally.add(past, &outcome);
    }

    /// In this project, the rules that the hook would load. In another, these rules as if they were its own.
    fn layers_for(&self, past: &Past) -> Vec<Layer> {
        if self.holds(&past.start) {
            return rules::load(&Places::find(&past.event.cwd, std::slice::from_ref(&past.start)));
        }
        let root = git::worktree_root(Path::new(&past.start))
            .map_or(past.start.clone(), |root| paths::from_native(&root));
        let mut layers = self.layers.clone();
        layers.iter_mut().for_each(|layer| layer.anchor.clone_from(&root));
        layers
    }

    fn holds(&self, directory: &str) -> bool {
        paths::below(directory, &self.project).is_some()
    }
}
