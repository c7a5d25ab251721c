//! Stores the results of earlier test runs in this working tree.
//!
//! This is the only cache of passes. A result holds for one content of the files, one command, one environment,
//! and one state of the installed packages and ignored files.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::old_tests::PassedTests;
use super::signature::Signature;
use super::{RunContext, environment};
use crate::affected::model::index::{self, hash_of};
use crate::affected::model::runner::{Failure, Suite, Unit};
use crate::affected::model::tree::{EditKind, Tree};
use crate::affected::select::Selection;
use crate::store::Lock;

const FILE: &str = "history";

/// How many passes are kept for each unit, so that undoing an edit costs no run.
const MAX_PASSES: usize = 8;
/// The results of single tests are kept for this many versions of the tree.
const MAX_TREES: usize = 4;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunHistory {
    /// A hash of the installed packages and ignored files for which `results` are valid.
    environment: u64,
    results: CachedResults,
    /// The units that failed when they last ran, each with the files that were edited then.
    failed: BTreeMap<u64, BTreeSet<u64>>,
    /// The units with a test that failed when it last ran, through no fault of an edit.
    failed_without_edits: BTreeSet<u64>,
    /// The tests that failed in the last report.
    pub reported: BTreeSet<u64>,
    /// The tests that have failed in a run of their whole suite. Running only part of the suite is not why they fail.
    pub fail_with_suite: BTreeSet<u64>,
    /// The units that have failed only while some of their tests were skipped, each with the hash of its text then.
    needs_every_test: BTreeMap<u64, u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct CachedResults {
    passes: BTreeMap<u64, Vec<Pass>>,
    /// Test results by the hash of the tree, latest first. They can save a run of the baseline.
    trees: Vec<(u64, TreeResults)>,
    /// The suites that the agent itself saw pass, each with the hash of the tree.
    own_runs: BTreeMap<u64, u64>,
    /// A hash of the last tree on which the old versions of edited tests passed.
    old_tests_passed_on: Option<u64>,
}

/// The results of single tests, by unit and command, and by test. `None` is a pass.
type TreeResults = BTreeMap<(u64, u64), BTreeMap<u64, Option<Signature>>>;

/// What one run showed of one unit.
#[derive(Debug)]
pub struct UnitResults<'a> {
    pub suite: &'a Suite,
    pub unit: String,
    /// The unit ran to its end.
    pub is_complete: bool,
    /// Each test's name, and the signature of its failure if it failed.
    pub tests: Vec<(String, Option<Signature>)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Pass {
    /// A hash of the command and the environment variables.
    command: u64,
    /// A hash of the baseline plus only those edits that can affect the unit.
    inputs: u64,
    /// A hash of the whole tree. Unlike `inputs`, this hash still matches after the baseline has moved.
    tree: u64,
    /// The tests that were left out.
    skipped: Vec<u64>,
    /// The tests that passed.
    tests: Vec<String>,
}

/// Locks the history. Returns `None` if `deadline` passes first, and `Some(None)` if no lock can be made.
pub fn lock(tree: &Tree, deadline: Instant) -> Option<Option<Lock>> {
    match tree.cache().map(|cache| Lock::acquire(&cache.join("run.lock"), deadline)) {
        Some(Ok(None)) => None,
        Some(Ok(lock)) => Some(lock),
        Some(Err(_)) | None => Some(None),
    }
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

    /// Saves the history. The ignored files are hashed again, so that the tests' own output does not void their passes.
    pub fn save(&mut self, tree: &Tree) {
        self.environment = environment::files(tree);
        index::save(tree, FILE, self);
    }

    /// Whether `selection` failed in its last run, and a file that selects it now was already edited then.
    pub fn has_failed(&self, tree: &Tree, selection: &Selection<'_>) -> bool {
        let edited = self.failed.get(&unit_key(selection.suite, &selection.unit.name));
        edited
            .is_some_and(|it| selection.causes.iter().any(|file| it.contains(&index::hash(tree.path(*file)))))
    }

    pub fn note_failure(&mut self, tree: &Tree, suite: &Suite, unit: &str) {
        let edited = tree.edits.keys().map(|file| index::hash(tree.path(*file))).collect();
        self.failed.insert(unit_key(suite, unit), edited);
    }

    /// Whether `unit` is likely to fail on the baseline. After a pull, only earlier trees can show that.
    pub fn expects_old_failure(&self, context: &RunContext<'_>, suite: &Suite, unit: &str) -> bool {
        self.failed_without_edits.contains(&unit_key(suite, unit))
            || self.at_baseline(context, suite, unit).failures().next().is_some()
    }

    pub fn note_old_failure(&mut self, suite: &Suite, unit: &str) {
        self.failed_without_edits.insert(unit_key(suite, unit));
    }

    pub fn needs_every_test(&self, tree: &Tree, suite: &Suite, unit: &Unit) -> bool {
        let text = self.needs_every_test.get(&unit_key(suite, &unit.name));
        text.is_some_and(|text| *text == hash_of(tree.read(&unit.path)))
    }

    pub fn note_needs_every_test(&mut self, tree: &Tree, suite: &Suite, unit: &Unit) {
        self.needs_every_test.insert(unit_key(suite, &unit.name), hash_of(tree.read(&unit.path)));
    }

    /// The tests of `selection`, if they all passed with everything that they depend on as it is now.
    pub fn passed_tests(&self, context: &RunContext<'_>, selection: &Selection<'_>) -> Option<&[String]> {
        let passes = self.results.passes.get(&unit_key(selection.suite, &selection.unit.name))?;
        let (command, inputs) =
            (context.command_key(selection.suite), context.content_with(&selection.causes));
        let spare = selection.subset.spare.as_deref().map(index::hash);
        let skipped: BTreeSet<u64> = skipped_tests(selection).chain(spare).collect();
        let holds = |pass: &&Pass| {
            pass.command == command
                && pass.skipped.iter().all(|test| skipped.contains(test))
                && (pass.tree == context.tree().content.now() || pass.inputs == inputs)
        };
        Some(&passes.iter().find(holds)?.tests)
    }

    pub fn note_pass(&mut self, context: &RunContext<'_>, selection: &Selection<'_>, tests: Vec<String>) {
        let key = unit_key(selection.suite, &selection.unit.name);
        self.failed.remove(&key);
        if selection.subset.skipped.values().all(|passed| *passed) {
            self.failed_without_edits.remove(&key);
        }
        let pass = Pass {
            command: context.command_key(selection.suite),
            inputs: context.content_with(&selection.causes),
            tree: context.tree().content.now(),
            skipped: skipped_tests(selection).collect(),
            tests,
        };
        let passes = self.results.passes.entry(key).or_default();
        passes.insert(0, pass);
        passes.truncate(MAX_PASSES);
    }

    /// Whether the agent ran all of `suite` on the tree as it is now, and it passed.
    pub fn has_own_run(&self, context: &RunContext<'_>, suite: &Suite) -> bool {
        self.results.own_runs.get(&unit_key(suite, "")) == Some(&context.tree().content.now())
    }

    pub fn note_own_run(&mut self, suite: &Suite, content: u64) {
        self.results.own_runs.insert(unit_key(suite, ""), content);
    }

    /// The known results of the tests of `unit` on the baseline.
    pub fn at_baseline(&self, context: &RunContext<'_>, suite: &Suite, unit: &str) -> BaselineResults<'_> {
        let tree = self.tree(context.content_with(&[]));
        BaselineResults(tree.and_then(|tree| tree.get(&results_key(context, suite, unit))))
    }

    /// Adds what a run of the baseline showed.
    pub fn note_baseline(&mut self, context: &RunContext<'_>, results: Vec<UnitResults<'_>>) {
        let baseline = context.content_with(&[]);
        let known = self.tree(baseline).cloned().unwrap_or_default();
        self.note_tree(context, baseline, known, results);
    }

    /// Adds the results for the current tree, which becomes the next stop's baseline if this stop passes.
    ///
    /// Only the tests that the changes can't affect keep their results from the baseline, so a deleted test is forgotten.
    pub fn note_current(
        &mut self,
        context: &RunContext<'_>,
        results: Vec<UnitResults<'_>>,
        selections: &[Selection<'_>],
    ) {
        let mut known = self.tree(context.content_with(&[])).cloned().unwrap_or_default();
        // Finding a suite's command may start a process, so it is compared only for selected suites.
        let is_selected = |suite: &Suite| selections.iter().any(|it| it.suite.is(suite));
        let commands: BTreeMap<u64, Option<u64>> = existing_units(context)
            .map(|(suite, unit)| {
                (unit_key(suite, &unit.name), is_selected(suite).then(|| context.command_key(suite)))
            })
            .collect();
        known.retain(|(unit, command), _| {
            commands.get(unit).is_some_and(|now| now.is_none_or(|now| now == *command))
        });
        for Selection { suite, unit, subset, .. } in selections {
            let key = results_key(context, suite, &unit.name);
            let has_ended =
                results.iter().any(|it| it.is_complete && it.suite.is(suite) && it.unit == unit.name);
            if !has_ended || subset.skipped.is_empty() {
                known.remove(&key);
            } else if suite.runner.traces_name_every_test() {
                // The run lists the skipped tests that passed, too.
                known.entry(key).or_default().retain(|_, failure| failure.is_some());
            }
        }
        known.extend(self.tree(context.tree().content.now()).cloned().unwrap_or_default());
        self.note_tree(context, context.tree().content.now(), known, results);
    }

    fn note_tree(
        &mut self,
        context: &RunContext<'_>,
        content: u64,
        mut known: TreeResults,
        new: Vec<UnitResults<'_>>,
    ) {
        for UnitResults { suite, unit, tests, .. } in new {
            let tests = tests.into_iter().map(|(test, failure)| (index::hash(&test), failure));
            known.entry(results_key(context, suite, &unit)).or_default().extend(tests);
        }
        let baseline = context.content_with(&[]);
        let trees = &mut self.results.trees;
        trees.retain(|(other, _)| *other != content);
        trees.insert(0, (content, known));
        // A long run of failing attempts must not push the baseline out.
        trees.sort_by_key(|(other, _)| *other != baseline);
        trees.truncate(MAX_TREES);
    }

    fn tree(&self, content: u64) -> Option<&TreeResults> {
        self.results.trees.iter().find(|(other, _)| *other == content).map(|(_, results)| results)
    }

    /// Whether the baseline's results are known for all `selections`, and every test that passed there still does.
    pub fn has_kept_every_pass(
        &self,
        context: &RunContext<'_>,
        selections: &[&Selection<'_>],
        passed: &PassedTests,
    ) -> bool {
        let Some(before) = self.tree(context.content_with(&[])) else { return false };
        let units: BTreeSet<_> =
            existing_units(context).map(|(suite, unit)| results_key(context, suite, &unit.name)).collect();
        let still_passes = |selection: &&Selection<'_>| {
            let now: BTreeSet<u64> =
                passed.get(&selection.unit.path).into_iter().flatten().map(|it| index::hash(it)).collect();
            match before.get(&results_key(context, selection.suite, &selection.unit.name)) {
                Some(tests) => tests.iter().all(|(test, failure)| failure.is_some() || now.contains(test)),
                None => context
                    .tree()
                    .edits
                    .get(&selection.unit.node)
                    .is_some_and(|it| it.kind == EditKind::Added),
            }
        };
        before.keys().all(|unit| units.contains(unit)) && selections.iter().all(still_passes)
    }

    pub fn old_tests_passed(&self, context: &RunContext<'_>) -> bool {
        self.results.old_tests_passed_on == Some(old_tests_key(context))
    }

    pub fn note_old_tests_passed(&mut self, context: &RunContext<'_>) {
        self.results.old_tests_passed_on = Some(old_tests_key(context));
    }
}

/// What is known of one unit's tests on the baseline.
#[derive(Debug, Clone, Copy)]
pub struct BaselineResults<'a>(Option<&'a BTreeMap<u64, Option<Signature>>>);

impl<'a> BaselineResults<'a> {
    /// Whether the test that `failure` names passed on the baseline. If it names no test, any pass in the unit counts.
    pub fn contradict(self, failure: &Failure) -> bool {
        self.0.is_some_and(|tests| match failure.test.as_str() {
            "" => tests.values().any(Option::is_none),
            test => tests.get(&index::hash(test)) == Some(&None),
        })
    }

    pub fn has_only_passes(self) -> bool {
        self.0.is_some_and(|tests| !tests.is_empty() && tests.values().all(Option::is_none))
    }

    pub fn failures(self) -> impl Iterator<Item = &'a Signature> {
        self.0.into_iter().flat_map(BTreeMap::values).flatten()
    }
}

fn skipped_tests(selection: &Selection<'_>) -> impl Iterator<Item = u64> {
    selection.subset.skipped.keys().map(|test| index::hash(test))
}

fn old_tests_key(context: &RunContext<'_>) -> u64 {
    hash_of((context.content_with(&[]), context.tree().content.now(), context.variables_key()))
}

fn unit_key(suite: &Suite, unit: &str) -> u64 {
    hash_of((&suite.directory, suite.runner.name(), unit))
}

fn results_key(context: &RunContext<'_>, suite: &Suite, unit: &str) -> (u64, u64) {
    (unit_key(suite, unit), context.command_key(suite))
}

fn existing_units<'a>(context: &RunContext<'a>) -> impl Iterator<Item = (&'a Suite, &'a Unit)> {
    let (suites, tree) = (&context.discovery().suites, context.tree());
    let units = suites.iter().flat_map(|suite| suite.units.iter().map(move |unit| (suite, unit)));
    units.filter(|(_, unit)| !tree.is_deleted(unit.node))
}
