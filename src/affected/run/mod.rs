//! Runs the selected tests and gives a verdict. A run stops at the first new failure, does not blame
//! the edits for failures that the baseline has too, and passes only if some test ran and passed.
//!
//! ```text
//! history (skip what passed) -> execute -> triage (new or old?) -> old_tests (switched off?) -> findings
//! ```

mod batch;
mod command_proof;
mod context;
mod environment;
mod execute;
mod findings;
mod finish;
mod history;
mod ignored;
mod old_tests;
mod secrets;
mod signature;
mod test_edits;
mod tree_copy;
mod triage;

use std::collections::BTreeSet;

pub use command_proof::failed_before;
pub use context::{RunContext, RunMode};
pub use environment::{conditions_key, environment_key, packages_key};
use findings::Findings;
use history::UnitResults;
pub use history::{RunHistory, lock};
use old_tests::PassedTests;
use test_edits::TestEdit;
pub use tree_copy::TreeCopy;

use super::external_state;
use super::model::runner::{Extent, Suite};
use super::model::tree::FileId;
use super::order;
use super::recording::shown_key;
use super::report::TestReport;
use super::select::Selection;

/// What happens during a run, as it happens.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// This many units are to run.
    Planned(usize),
    /// A step begins. The text describes the step.
    Started(&'a str),
    /// The unit at this path passed.
    Passed(&'a str),
    /// The unit at this path failed.
    Failed(&'a str),
}

/// Runs `selections`, in their order, until one shows a new failure.
pub fn run<'a>(
    context: &'a RunContext<'a>,
    selections: &'a [Selection<'a>],
    mut history: RunHistory,
    progress: &mut dyn FnMut(Progress<'_>),
) -> TestReport {
    if !context.tree().edits.is_empty() || !selections.is_empty() {
        history.check_environment(context.tree());
    }
    let mut run = TestRun {
        context,
        selections,
        history,
        progress,
        baseline: None,
        findings: Findings::default(),
        remembered: 0,
        passed_tests: PassedTests::new(),
        passed_units: Vec::new(),
        covered: BTreeSet::new(),
        results: Vec::new(),
        test_edits: if context.mode == RunMode::Gate { test_edits::find(context.tree()) } else { Vec::new() },
        settled: Vec::new(),
        has_problem: false,
    };
    let pending = run.pending();
    (run.progress)(Progress::Planned(pending.len()));
    for batch in &order::batches(pending) {
        // If every known unit is selected, let the runner search for tests itself, since it may find more.
        let extent =
            if batch.selections.len() == batch.suite.units.len() { Extent::Rest } else { Extent::Units };
        if run.run_batch(batch, extent).is_break() {
            break;
        }
    }
    run.finish()
}

struct TestRun<'a, 'p> {
    context: &'a RunContext<'a>,
    selections: &'a [Selection<'a>],
    history: RunHistory,
    progress: &'p mut dyn FnMut(Progress<'_>),
    baseline: Option<TreeCopy>,
    findings: Findings,
    remembered: usize,
    test_edits: Vec<TestEdit>,
    passed_tests: PassedTests,
    /// The units that ran with no failure, to be remembered.
    passed_units: Vec<&'a Selection<'a>>,
    /// The changed files for which a test has run and passed.
    covered: BTreeSet<FileId>,
    /// The result of each test that ran, to be remembered.
    results: Vec<UnitResults<'a>>,
    /// The suites that need no further batch, as they ran whole or can't run.
    settled: Vec<&'a Suite>,
    /// Some runner could not do its job, so a test with no pass may simply not have run.
    has_problem: bool,
}

impl<'a> TestRun<'a, '_> {
    /// The selections that have to run: those whose suite is on, and that have not passed already.
    fn pending(&mut self) -> Vec<&'a Selection<'a>> {
        let (context, mut pending) = (self.context, Vec::new());
        let selected = |suite: &&Suite| self.selections.iter().any(|selection| selection.suite.is(suite));
        for suite in context.discovery().suites.iter().filter(selected) {
            if let Some(reason) = external_state::reason_left_off(context.discovery(), suite) {
                if !reason.by_user {
                    self.findings.doubt(suite, &reason.to_string());
                }
                self.settled.push(suite);
            }
        }
        for selection in self.selections {
            if self.is_settled(selection.suite) {
                continue;
            }
            let elsewhere = passed_as_recorded(selection).or_else(|| self.passed_in_own_run(selection));
            let known = elsewhere.as_deref().or_else(|| self.history.passed_tests(context, selection));
            match known.filter(|_| context.mode == RunMode::Gate) {
                Some(tests) => {
                    self.passed_tests
                        .entry(selection.unit.path.clone())
                        .or_default()
                        .extend_from_slice(tests);
                    self.covered.extend(&selection.causes);
                    self.remembered += 1;
                }
                None => pending.push(selection),
            }
        }
        pending
    }

    /// If the agent's own passing run of the whole suite covers `selection`, returns the tests in its edited files.
    ///
    /// The agent's run does not list its tests, so it can't show what became of a changed or removed test.
    fn passed_in_own_run(&self, selection: &Selection<'_>) -> Option<Vec<String>> {
        let edits = || self.test_edits.iter().filter(|edit| selection.causes.contains(&edit.file));
        let is_covered =
            self.history.has_own_run(self.context, selection.suite) && edits().all(TestEdit::only_adds_tests);
        is_covered.then(|| edits().flat_map(|edit| edit.old_names.clone()).collect())
    }

    fn is_settled(&self, suite: &Suite) -> bool {
        self.settled.iter().any(|settled| settled.is(suite))
    }
}

/// If recorded runs show that no test of `selection` needs to run, returns the tests that passed in them.
fn passed_as_recorded(selection: &Selection<'_>) -> Option<Vec<String>> {
    let passed = selection.subset.skipped.iter().filter(|(_, passed)| **passed);
    selection.subset.has_passed.then(|| passed.map(|(key, _)| shown_key(key).to_owned()).collect())
}
