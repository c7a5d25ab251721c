//! What earlier runs in this worktree showed: passes by content, last failures, and the baseline's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Context, trial};
use crate::affected::model::index::{self, hash_of};
use crate::affected::model::runner::{Failure, Suite, Unit};
use crate::affected::model::tree::Tree;
use crate::affected::select::Pick;
use crate::git;
use crate::store::Lock;

const FILE: &str = "memory";

/// How many passes are kept for each unit, so that undoing an edit costs no run.
const PASSES_KEPT: usize = 8;

/// How many runs of a baseline are kept.
const PROOFS_KEPT: usize = 64;

/// Variables that change what any runner does.
const VARIABLES: &[&str] =
    &["PYTEST_ADDOPTS", "PYTHONPATH", "NODE_OPTIONS", "NODE_ENV", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "GOFLAGS"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    passes: BTreeMap<u64, Vec<Pass>>,
    /// The units that failed when they last ran, each with the files that were edited then.
    failed: BTreeMap<u64, BTreeSet<u64>>,
    /// The failures that a baseline showed, by a hash of the run. `None` if the run proved nothing.
    proofs: Vec<(u64, Option<BTreeSet<u64>>)>,
    /// The failures in the last report.
    pub reported: BTreeSet<u64>,
    /// The failures that a run of the whole suite has confirmed.
    pub confirmed: BTreeSet<u64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pass {
    setting: u64,
    /// The edits that can affect the unit. With the baseline, they stand for all that it depends on.
    edits: u64,
}

impl Memory {
    /// Waits until no other run is under way. Without a cache there is nothing to share, and no wait.
    pub fn lock(tree: &Tree, deadline: Instant) -> Option<Option<Lock>> {
        match tree.cache().map(|cache| Lock::acquire(&cache.join("run.lock"), deadline)) {
            Some(Ok(lock)) => lock.map(Some),
            _ => Some(None),
        }
    }

    pub fn load(tree: &Tree) -> Self {
        index::load(tree, FILE)
    }

    pub fn save(&self, tree: &Tree) {
        index::save(tree, FILE, self);
    }

    /// Whether `pick` failed when it last ran, over files that are still edited.
    pub fn has_failed(&self, tree: &Tree, pick: &Pick<'_>) -> bool {
        let edited =
            (!self.failed.is_empty()).then(|| self.failed.get(&identity(pick.suite, &pick.unit.name)));
        edited.flatten().is_some_and(|edited| {
            pick.causes.iter().any(|file| edited.contains(&index::hash(tree.path(*file))))
        })
    }

    pub fn note_failure(&mut self, tree: &Tree, suite: &Suite, failure: &Failure) {
        let edited = tree.edits.keys().map(|file| index::hash(tree.path(*file))).collect();
        self.failed.insert(identity(suite, &failure.unit), edited);
    }

    fn passes(&self, suite: &Suite, unit: &Unit) -> &[Pass] {
        self.passes.get(&identity(suite, &unit.name)).map_or(&[], Vec::as_slice)
    }

    /// Whether `pick` passed with all that it depends on as it is now.
    pub fn has_passed(&self, context: &Context<'_>, pick: &Pick<'_>) -> bool {
        let passes = self.passes(pick.suite, pick.unit);
        !passes.is_empty() && passes.contains(&Pass::of(context, pick))
    }

    /// Whether `unit` passed at any time since the baseline.
    pub fn has_ever_passed(&self, context: &Context<'_>, suite: &Suite, unit: &Unit) -> bool {
        self.passes(suite, unit).iter().any(|pass| pass.setting == context.setting(suite))
    }

    pub fn note_pass(&mut self, context: &Context<'_>, pick: &Pick<'_>) {
        let identity = identity(pick.suite, &pick.unit.name);
        self.failed.remove(&identity);

        let passes = self.passes.entry(identity).or_default();
        passes.insert(0, Pass::of(context, pick));
        passes.truncate(PASSES_KEPT);
    }

    /// Ends a story of failures, so that the next is judged afresh.
    pub fn note_all_well(&mut self) {
        self.reported.clear();
        self.confirmed.clear();
    }

    pub fn proof(&self, run: u64) -> Option<&Option<BTreeSet<u64>>> {
        self.proofs.iter().find(|(known, _)| *known == run).map(|(_, failures)| failures)
    }

    pub fn note_proof(&mut self, run: u64, failures: Option<BTreeSet<u64>>) {
        self.proofs.insert(0, (run, failures));
        self.proofs.truncate(PROOFS_KEPT);
    }
}

impl Pass {
    fn of(context: &Context<'_>, pick: &Pick<'_>) -> Self {
        let tree = context.placer.survey.tree;
        let edits: Vec<_> = pick.causes.iter().map(|file| (tree.path(*file), &tree.edits[file].id)).collect();
        Self { setting: context.setting(pick.suite), edits: hash_of(edits) }
    }
}

impl Context<'_> {
    /// Stands for all that a suite's results depend on besides the edits: baseline, runner, environment.
    pub(super) fn setting(&self, suite: &Suite) -> u64 {
        let names =
            VARIABLES.iter().copied().chain(self.placer.survey.settings.env.iter().map(String::as_str));
        let compute = || {
            let launcher = trial::launcher(self, suite).unwrap_or_default();
            let program = launcher.program.as_deref().and_then(index::stamp_of);
            let variables: Vec<_> = names.map(std::env::var_os).collect();
            hash_of((git::fingerprint(self.baseline, &[]), launcher.text, program, variables))
        };
        *self.settings_by_suite.borrow_mut().entry(identity(suite, "")).or_insert_with(compute)
    }
}

fn identity(suite: &Suite, unit: &str) -> u64 {
    hash_of((&suite.directory, suite.runner.name(), unit))
}
