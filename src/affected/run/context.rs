//! The data that every step of a test run shares.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::{Instant, SystemTime};

use super::environment;
use super::tree_copy::TreeCopy;
use crate::affected::impact::ImpactAnalyzer;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::runner::Suite;
use crate::affected::model::tree::{FileId, Tree};
use crate::git::{Baseline, Repo};
use crate::paths::RepoPath;

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    /// The run judges all the changes. Earlier passes count, and failures that the baseline has too are excused.
    Gate,
    /// The run judges only some changes. Earlier passes can't count, since the other changes are not considered.
    Partial,
    /// The run has no change to judge. Every test runs, and every failure counts.
    Plain,
}

pub struct RunContext<'a> {
    pub repo: &'a Repo,
    pub baseline: &'a Baseline,
    pub analyzer: &'a ImpactAnalyzer<'a>,
    /// The directory that paths in the settings start from.
    pub anchor: &'a Path,
    pub deadline: Instant,
    pub mode: RunMode,
    pub started: SystemTime,
    command_keys: RefCell<HashMap<(RepoPath, String), u64>>,
}

impl<'a> RunContext<'a> {
    pub fn new(
        repo: &'a Repo,
        baseline: &'a Baseline,
        analyzer: &'a ImpactAnalyzer<'a>,
        anchor: &'a Path,
        deadline: Instant,
        mode: RunMode,
    ) -> Self {
        let (started, command_keys) = (SystemTime::now(), RefCell::default());
        Self { repo, baseline, analyzer, anchor, deadline, mode, started, command_keys }
    }

    pub fn discovery(&self) -> &'a Discovery<'a> {
        &self.analyzer.discovery
    }

    pub fn tree(&self) -> &'a Tree {
        self.analyzer.discovery.tree
    }

    pub fn copy_baseline(&self) -> io::Result<TreeCopy> {
        TreeCopy::of_baseline(self.repo, self.baseline, self.tree(), self.deadline)
    }

    /// A hash of the baseline with the edits to `files` applied.
    pub fn content_with(&self, files: &[FileId]) -> u64 {
        let tree = self.tree();
        tree.content.with_only(|path| tree.find(path).is_some_and(|file| files.contains(&file)))
    }

    pub fn variables_key(&self) -> u64 {
        environment::variables(&self.discovery().settings.env)
    }

    /// Returns [`environment::command_key`], which is computed only once for each suite.
    pub fn command_key(&self, suite: &Suite) -> u64 {
        let compute = || environment::command_key(self.discovery(), suite);
        let suite = (suite.directory.clone(), suite.runner.name());
        *self.command_keys.borrow_mut().entry(suite).or_insert_with(compute)
    }
}
