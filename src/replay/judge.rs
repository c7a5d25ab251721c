//! Judges past calls on one thread, each by the rules of its own directory.

use std::collections::HashMap;

use super::Past;
use super::hindsight::ReplayFacts;
use crate::config::{self, LayerPaths};
use crate::engine::{self, Evaluation};
use crate::paths;
use crate::paths::AbsPath;
use crate::rules::Layer;

/// The rules of this many directories are kept at hand.
const MAX_DIRECTORIES: usize = 64;

pub struct Judge {
    project: String,
    /// The rules where the command was given.
    layers: Vec<Layer>,
    /// The rules for each directory that calls were made in.
    by_directory: HashMap<[String; 2], Vec<Layer>>,
    facts: ReplayFacts,
}

impl Judge {
    pub fn new(project: String, layers: Vec<Layer>) -> Self {
        Self { project, layers, by_directory: HashMap::new(), facts: ReplayFacts::new() }
    }

    pub fn hear(&mut self, past: Past) -> (Past, Evaluation) {
        let key = [past.event.cwd.to_string(), past.start.clone()];
        if !self.by_directory.contains_key(&key) {
            if self.by_directory.len() == MAX_DIRECTORIES {
                self.by_directory.clear();
            }
            self.by_directory.insert(key.clone(), self.layers_for(&past));
        }
        self.facts.turn_to(past.branch.clone());
        let outcome = engine::evaluate(&self.by_directory[&key], &past.event, &self.facts);
        (past, Evaluation { effects: Vec::new(), ..outcome })
    }

    /// In this project, the rules that the hook would load. In another, these rules as if they were its own.
    fn layers_for(&self, past: &Past) -> Vec<Layer> {
        if paths::below(&past.start, &self.project).is_some() {
            return config::load(&LayerPaths::find(&past.event.cwd, std::slice::from_ref(&past.start)));
        }
        let start = AbsPath::root().join(&past.start);
        let root = config::project_root(start.as_ref()).unwrap_or(start);
        let mut layers = self.layers.clone();
        layers.iter_mut().for_each(|layer| layer.anchor.clone_from(&root));
        layers
    }
}
