//! What earlier runs in this working tree showed: passes, last failures, and failures of the baseline.
//!
//! This is the only cache of passes. A pass holds for one content of the files, one command, one environment,
//! and one state of the installed packages and ignored files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::signature::Signature;
use super::{RunContext, environment};
use crate::affected::model::index::{self, hash_of};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::Tree;
use crate::affected::select::Selection;

const FILE: &str = "history";

/// How many passes are kept for each unit, so that undoing an edit costs no run.
const MAX_PASSES: usize = 8;
const MAX_BASELINE_RUNS: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunHistory {
    /// The installed packages and ignored files that `results` hold for.
    environment: u64,
    results: CachedResults,
    /// The units that failed when they last ran, each with the files that were edited then.
    failed: BTreeMap<u64, BTreeSet<u64>>,
    /// The failures in the last report.
    pub reported: BTreeSet<u64>,
    /// The failures that a run of the whole suite has confirmed.
    pub confirmed: BTreeSet<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct CachedResults {
    passes: BTreeMap<u64, Vec<Pass>>,
    /// The failures that a baseline showed, by a hash of the run.
    baseline_runs: Vec<(u64, Vec<Signature>)>,
    /// The last content on which the old versions of edited tests were found to pass.
    old_tests_passed_on: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Pass {
    /// The command and the environment's variables.
    command: u64,
    baseline: u64,
    /// The baseline with only the edits that can affect the unit.
    inputs: u64,
    /// The whole tree, which stands for the inputs from any baseline.
    tree: u64,
    /// The tests that passed.
    tests: Vec<String>,
}

impl RunHistory {
    pub fn load(tree: &Tree) -> Self {
        index::load(tree, FILE)
    }

    /// Forgets all results if packages or ignored files have changed since the last run.
    pub fn check_environment(&mut self, tree: &Tree) {
        if self.environment != environment::files(tree) {
            self.results = CachedResults::default();
        }
    }

    /// Saves the history. What the tests themselves wrote to ignored files does not end their passes.
    pub fn save(&mut self, tree: &Tree) {
        self.environment = environment::files(tree);
        index::save(tree, FILE, self);
    }

    /// Whether `selection` failed when it last ran, over files that are still edited.
    pub fn has_failed(&self, tree: &Tree, selection: &Selection<'_>) -> bool {
        let Some(edited) = self.failed.get(&unit_key(selection.suite, &selection.unit.name)) else {
            return false;
        };
        selection.causes.iter().any(|file| edited.contains(&index::hash(tree.path(*file))))
    }

    pub fn note_failure(&mut self, tree: &Tree, suite: &Suite, unit: &str) {
        let edited = tree.edits.keys().map(|file| index::hash(tree.path(*file))).collect();
        self.failed.insert(unit_key(suite, unit), edited);
    }

    /// The tests of `selection`, if they all passed with everything that they depend on as it is now.
    pub fn passed_tests(&self, context: &RunContext<'_>, selection: &Selection<'_>) -> Option<&[String]> {
        let mut passes = self.passes(context, selection.suite, selection.unit).peekable();
        passes.peek()?;
        let inputs = context.content_key(selection.causes.iter().copied());
        let pass = passes.find(|pass| pass.tree == context.tree_key() || pass.inputs == inputs)?;
        Some(&pass.tests)
    }

    /// Whether `unit` passed at any time since the baseline.
    pub fn has_ever_passed(&self, context: &RunContext<'_>, suite: &Suite, unit: &Unit) -> bool {
        self.passes(context, suite, unit).any(|pass| pass.baseline == context.content_key([]))
    }

    pub fn note_pass(&mut self, context: &RunContext<'_>, selection: &Selection<'_>, tests: Vec<String>) {
        let key = unit_key(selection.suite, &selection.unit.name);
        self.failed.remove(&key);
        let pass = Pass {
            command: context.command_key(selection.suite),
            baseline: context.content_key([]),
            inputs: context.content_key(selection.causes.iter().copied()),
            tree: context.tree_key(),
            tests,
        };
        let passes = self.results.passes.entry(key).or_default();
        passes.insert(0, pass);
        passes.truncate(MAX_PASSES);
    }

    fn passes(&self, context: &RunContext<'_>, suite: &Suite, unit: &Unit) -> impl Iterator<Item = &Pass> {
        let command = context.command_key(suite);
        let passes = self.results.passes.get(&unit_key(suite, &unit.name)).into_iter().flatten();
        passes.filter(move |pass| pass.command == command)
    }

    /// Forgets which failures were reported, so that the next one counts as a first report.
    pub fn clear_reports(&mut self) {
        self.reported.clear();
        self.confirmed.clear();
    }

    pub fn baseline_failures(&self, run: u64) -> Option<&[Signature]> {
        let (_, failures) = self.results.baseline_runs.iter().find(|(known, _)| *known == run)?;
        Some(failures)
    }

    pub fn note_baseline_failures(&mut self, run: u64, failures: Vec<Signature>) {
        self.results.baseline_runs.insert(0, (run, failures));
        self.results.baseline_runs.truncate(MAX_BASELINE_RUNS);
    }

    pub fn old_tests_passed(&self, context: &RunContext<'_>) -> bool {
        self.results.old_tests_passed_on == Some(old_tests_key(context))
    }

    pub fn note_old_tests_passed(&mut self, context: &RunContext<'_>) {
        self.results.old_tests_passed_on = Some(old_tests_key(context));
    }
}

fn old_tests_key(context: &RunContext<'_>) -> u64 {
    hash_of((context.content_key([]), context.tree_key(), context.variables_key()))
}

fn unit_key(suite: &Suite, unit: &str) -> u64 {
    hash_of((&suite.directory, suite.runner.name(), unit))
}
