//! Runs selected tests for a verdict that is quick when red, fair about old failures, and never a
//! pass without evidence.
//!
//! ```text
//! history (skip what passed) -> execute -> triage (new or old?) -> old_tests (switched off?) -> findings
//! ```

mod command_proof;
mod context;
mod environment;
mod execute;
mod findings;
mod history;
mod ignored;
mod old_tests;
mod secrets;
mod signature;
mod test_edits;
mod tree_copy;
mod triage;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

pub use command_proof::failed_before;
pub use context::{RunContext, RunMode};
pub use environment::environment_key;
use execute::{RunResult, RunSpec};
use findings::{Findings, PassCounts, SuiteFailure};
use history::UnitResults;
pub use history::{RunHistory, lock};
use old_tests::PassedTests;
use test_edits::TestEdit;
pub use tree_copy::TreeCopy;
use triage::{Blame, Triage};

use super::model::index::hash_of;
use super::model::path;
use super::model::runner::{Extent, Failure, Subsets, Suite, Unit};
use super::model::tree::{EditKind, FileId};
use super::order::{self, Batch};
use super::report::TestReport;
use super::select::Selection;
use super::{external_state, select};
use crate::git::ChangeKind;

const NO_TESTS: &str =
    "rulehook found no tests in this repository. A [[tests.map]] entry can name a command.";

/// What happens during a run, as it happens.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// This many units are to run.
    Planned(usize),
    /// A step begins, which these words describe.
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
        // With all that we know of selected, the runner's own search may find still more.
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
    /// Some runner could not do its job, so a test that did not pass may only not have run.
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
            let own_run = self.passed_in_own_run(selection);
            let known = own_run.as_deref().or_else(|| self.history.passed_tests(context, selection));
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

    /// The edited tests of `selection`, if the agent's own run of the whole suite covers it.
    ///
    /// That run does not name its tests, so it can't show what became of one that was changed or removed.
    fn passed_in_own_run(&self, selection: &Selection<'_>) -> Option<Vec<String>> {
        let edits = || self.test_edits.iter().filter(|edit| selection.causes.contains(&edit.file));
        let is_covered =
            self.history.has_own_run(self.context, selection.suite) && edits().all(TestEdit::only_adds_tests);
        is_covered.then(|| edits().flat_map(|edit| edit.old_names.clone()).collect())
    }

    fn is_settled(&self, suite: &Suite) -> bool {
        self.settled.iter().any(|settled| settled.is(suite))
    }

    /// Runs `batch`. An old failure may have kept some of it from running, so that part then runs again.
    fn run_batch(&mut self, batch: &Batch<'a>, extent: Extent) -> ControlFlow<()> {
        let suite = batch.suite;
        let mut units: Vec<&Unit> = batch.selections.iter().map(|selection| selection.unit).collect();
        let has_old_failure = |unit: &&Unit| {
            self.history.at_baseline(self.context, suite, &unit.name).failures().next().is_some()
        };
        let mut stops_at_failure = self.context.mode != RunMode::Plain
            && suite.runner.runs_parts()
            && !units.iter().any(has_old_failure);
        let subsets: Subsets<'a> =
            batch.selections.iter().map(|it| (it.unit.name.as_str(), &it.subset)).collect();
        while !units.is_empty() && !self.is_settled(suite) {
            let spec =
                RunSpec { suite, units, subsets: subsets.clone(), extent, stops_at_failure, copy: None };
            let result = spec.run(self.context, self.context.deadline, self.progress);
            self.evaluate(&spec, &result)?;
            if result.failures.iter().all(|failure| failure.unit.is_empty()) || !suite.runner.runs_parts() {
                break;
            }
            let is_done = |unit: &&Unit| {
                let has_run = result.finished.contains_key(&unit.name) || result.has_failure_in(unit);
                if stops_at_failure { result.has_passed(unit) } else { has_run }
            };
            units = spec.units.iter().copied().filter(|unit| !is_done(unit)).collect();
            if !stops_at_failure && units.len() == spec.units.len() {
                self.findings.doubt(suite, "it fails before it gets to the affected tests.");
                break;
            }
            stops_at_failure = false;
        }
        ControlFlow::Continue(())
    }

    /// Takes in `result`, and breaks if it has a new failure.
    fn evaluate(&mut self, spec: &RunSpec<'a>, result: &RunResult) -> ControlFlow<()> {
        let (context, suite) = (self.context, spec.suite);
        self.note(suite, result);
        if result.failures.is_empty() {
            return ControlFlow::Continue(());
        }
        let blame = match context.mode {
            RunMode::Plain => Blame { new: result.failures.clone(), ..Blame::default() },
            RunMode::Gate | RunMode::Partial => self.triage(spec, result),
        };
        if spec.extent != Extent::Units && !spec.stops_at_failure && !spec.skips_tests() {
            self.history.fail_with_suite.extend(result.failures.iter().map(triage::test_key));
        }
        if let Some(whole) = &blame.whole {
            self.note(suite, whole);
            self.settled.push(suite);
        }
        for failure in &blame.new {
            self.history.note_failure(context.tree(), suite, &failure.unit);
        }
        if !blame.new.is_empty() {
            self.history.reported = blame.new.iter().map(triage::test_key).collect();
        }
        let shown = |failures: &[Failure]| -> Vec<_> {
            failures.iter().map(|failure| SuiteFailure::new(context, suite, failure)).collect()
        };
        self.findings.new.extend(shown(&blame.new));
        self.findings.old.extend(shown(&blame.old));
        self.findings.inconclusive.extend(shown(&blame.inconclusive));
        self.findings.order_dependent.extend(shown(&blame.order_dependent));
        self.findings.missing_proof = blame.missing_proof;
        let goes_on = self.findings.new.is_empty() || context.mode == RunMode::Plain;
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn triage(&mut self, spec: &RunSpec<'a>, result: &RunResult) -> Blame {
        let failing = spec.narrowed_to(&result.failures);
        let is_failing = |selection: &&Selection<'_>| {
            selection.suite.is(spec.suite)
                && failing.units.iter().any(|unit| unit.name == selection.unit.name)
        };
        let mut triage = Triage {
            context: self.context,
            selections: self.selections.iter().filter(is_failing).collect(),
            is_repeat: result.failures.iter().any(|it| self.history.reported.contains(&triage::test_key(it))),
            copy: &mut self.baseline,
            history: &mut self.history,
            progress: self.progress,
        };
        triage.blame(&failing, result, if spec.skips_tests() { Extent::Units } else { spec.extent })
    }

    fn note(&mut self, suite: &'a Suite, result: &RunResult) {
        if let Some(problem) = &result.problem {
            self.findings.doubt(suite, problem);
            self.has_problem = true;
            self.findings.timed_out |= result.timed_out;
            self.settled.push(suite);
        }
        let has_run =
            |unit: &&Unit| !result.passed_tests(&unit.name).is_empty() || result.has_failure_in(unit);
        for path in suite.units.iter().filter(has_run).map(|unit| path::shown(&unit.path).to_owned()) {
            if !self.findings.ran.contains(&path) {
                self.findings.ran.push(path);
            }
        }
        // A failure that belongs to no unit may come from any of them.
        let is_known = |failure: &Failure| suite.units.iter().any(|unit| unit.name == failure.unit);
        let can_remember =
            result.failures.iter().all(is_known) && (result.problem.is_none() || result.timed_out);
        if can_remember && !result.is_void {
            let root = self.context.tree().root();
            self.results.extend(triage::unit_results(suite, result, root, &[root]));
        }
        for test in
            result.finished.iter().flat_map(|(unit, tests)| tests.iter().map(move |test| (unit, test)))
        {
            self.history.fail_with_suite.remove(&hash_of(test));
        }
        for selection in
            self.selections.iter().filter(|selection| selection.suite.is(suite) && !result.is_void)
        {
            let tests = result.passed_tests(&selection.unit.name);
            if tests.is_empty() {
                continue;
            }
            self.passed_tests.entry(selection.unit.path.clone()).or_default().extend_from_slice(tests);
            self.covered.extend(&selection.causes);
            if can_remember && result.has_passed(selection.unit) {
                self.passed_units.push(selection);
            }
        }
    }

    fn finish(mut self) -> TestReport {
        let (context, tree) = (self.context, self.context.tree());
        self.baseline = None;
        let test_edits = std::mem::take(&mut self.test_edits);
        self.findings.notices.extend(test_edits.iter().flat_map(|edit| edit.notices(tree)));
        if !self.results.is_empty() && context.mode != RunMode::Partial && self.tree_is_as_tested() {
            self.remember(!test_edits.is_empty());
        }
        if self.findings.new.is_empty() {
            self.history.reported.clear();
            if !self.has_problem {
                self.check_old_tests(&test_edits);
            }
            self.require_evidence();
        }
        if !tree.edits.is_empty() || !self.selections.is_empty() {
            self.history.save(tree);
        }

        let nouns: BTreeSet<_> =
            context.discovery().suites.iter().map(|suite| suite.runner.unit_noun()).collect();
        let counts = PassCounts {
            remembered: self.remembered,
            total: select::total(context.analyzer),
            noun: nouns.first().filter(|_| nouns.len() == 1).unwrap_or(&"test target"),
            elapsed: context.started.elapsed().unwrap_or_default(),
        };
        self.findings.into_report(context, &counts)
    }

    /// Puts the results in the history. The names of the tests serve only to tell what became of edited ones.
    fn remember(&mut self, keeps_names: bool) {
        for selection in &self.passed_units {
            let tests = self.passed_tests.get(&selection.unit.path).filter(|_| keeps_names);
            self.history.note_pass(self.context, selection, tests.cloned().unwrap_or_default());
        }
        let results = std::mem::take(&mut self.results);
        let is_unfinished = |selection: &&Selection<'_>| {
            !results
                .iter()
                .any(|it| it.is_complete && it.suite.is(selection.suite) && it.unit == selection.unit.name)
        };
        let unfinished: Vec<_> = self.selections.iter().filter(is_unfinished).collect();
        self.history.note_current(self.context, results, unfinished.into_iter());
    }

    fn check_old_tests(&mut self, edits: &[TestEdit]) {
        let tree = self.context.tree();
        let is_harmless = |edit: &TestEdit| {
            let own = self.selections.iter().filter(|selection| selection.causes.contains(&edit.file));
            let passed = own.filter_map(|selection| self.passed_tests.get(&selection.unit.path)).flatten();
            !self.context.analyzer.matters(tree.path(edit.file))
                || edit.is_harmless(&passed.map(String::as_str).collect::<Vec<_>>())
        };
        let suspects: Vec<&TestEdit> = edits.iter().filter(|edit| !is_harmless(edit)).collect();
        if suspects.is_empty() || self.history.old_tests_passed(self.context) {
            return;
        }
        match old_tests::check(self.context, &suspects, &self.passed_tests, self.progress) {
            Ok(found) if found.switched_off.is_empty() && found.edited.is_empty() => {
                self.history.note_old_tests_passed(self.context)
            }
            Ok(found) => {
                (self.findings.switched_off, self.findings.edited) = (found.switched_off, found.edited)
            }
            Err(cause) => self
                .findings
                .doubts
                .push(format!("the earlier versions of the edited tests could not run: {cause}")),
        }
    }

    /// Notes a doubt for the changed files that selected tests, none of which ran and passed.
    fn require_evidence(&mut self) {
        let (context, discovery) = (self.context, self.context.discovery());
        let matters =
            discovery.tree.edits.keys().any(|file| context.analyzer.matters(discovery.tree.path(*file)));
        if matters || context.mode == RunMode::Plain {
            self.findings.doubts.extend(discovery.problems.iter().cloned());
            if discovery.suites.is_empty() && discovery.problems.is_empty() {
                self.findings.doubts.push(NO_TESTS.to_owned());
            }
        }
        if !self.findings.doubts.is_empty() || !self.findings.inconclusive.is_empty() {
            return;
        }
        let causes: BTreeSet<FileId> =
            self.selections.iter().flat_map(|selection| &selection.causes).copied().collect();
        let untested: Vec<_> =
            causes.difference(&self.covered).map(|file| discovery.tree.path(*file)).collect();
        let why =
            "those selected are skipped, turned off, left out by the project's command, or failing already.";
        if !untested.is_empty() && context.mode != RunMode::Plain {
            self.findings.doubts.push(format!("no test passed for {}: {why}", findings::listed(untested)));
        } else if !self.selections.is_empty() && self.passed_tests.is_empty() {
            self.findings.doubts.push(format!("no test passed: {why}"));
        }
    }

    /// A pass says nothing about content that was edited while the tests ran.
    fn tree_is_as_tested(&self) -> bool {
        let tree = self.context.tree();
        let Ok(now) = self.context.repo.changes_since(self.context.baseline) else { return false };
        let edits = tree.edits.iter().filter(|(_, edit)| edit.kind != EditKind::Supposed);
        let tested: BTreeSet<_> = edits.map(|(file, edit)| (tree.path(*file), edit.id.as_str())).collect();
        // What the tests themselves left behind is not an edit.
        let now =
            now.iter().filter(|change| change.kind != ChangeKind::Added || tree.find(&change.path).is_some());
        tested == now.map(|change| (&change.path, change.id.as_str())).collect()
    }
}
