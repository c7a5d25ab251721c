//! Evaluates recorded calls on one thread, each by the rules of its own directory.

use std::collections::HashMap;

use super::RecordedCall;
use super::facts::ReplayFacts;
use crate::config::{self, LayerPaths};
use crate::engine::{self, Evaluation};
use crate::paths;
use crate::paths::AbsPath;
use crate::rules::Layer;

/// The rules of this many directories are cached.
const MAX_DIRECTORIES: usize = 64;

pub struct Worker {
    project: String,
    /// The rules of the directory in which `rulehook replay` was run.
    layers: Vec<Layer>,
    /// The rules for each directory that calls were made in.
    by_directory: HashMap<[String; 2], Vec<Layer>>,
    facts: ReplayFacts,
}

impl Worker {
    pub fn new(project: String, layers: Vec<Layer>) -> Self {
        Self { project, layers, by_directory: HashMap::new(), facts: ReplayFacts::new() }
    }

    pub fn evaluate(&mut self, recorded: RecordedCall) -> (RecordedCall, Evaluation) {
        let key = [recorded.event.cwd.to_string(), recorded.start.clone()];
        if !self.by_directory.contains_key(&key) {
            if self.by_directory.len() == MAX_DIRECTORIES {
                self.by_directory.clear();
            }
            self.by_directory.insert(key.clone(), self.layers_for(&recorded));
        }
        self.facts.start_call(recorded.branch.clone());
        let evaluation = engine::evaluate(&self.by_directory[&key], &recorded.event, &self.facts);
        (recorded, Evaluation { effects: Vec::new(), ..evaluation })
    }

    /// The rules for a call. A call in another project gets this project's rules, anchored at the other's root.
    fn layers_for(&self, recorded: &RecordedCall) -> Vec<Layer> {
        if paths::below(&recorded.start, &self.project).is_some() {
            return config::load(&LayerPaths::find(&recorded.event.cwd, &[&*recorded.start]));
        }
        let start = AbsPath::root().join(&recorded.start);
        let root = config::project_root(start.as_ref()).unwrap_or(start);
        let mut layers = self.layers.clone();
        for layer in &mut layers {
            layer.anchor.clone_from(&root);
        }
        layers
    }
}
