//! Runs one batch of a test run, and records its passes and failures.

use std::ops::ControlFlow;

use super::execute::{RunResult, RunSpec};
use super::findings::SuiteFailure;
use super::triage::{self, Blame, Triage};
use super::{RunMode, TestRun};
use crate::affected::model::index::hash_of;
use crate::affected::model::path;
use crate::affected::model::runner::{Extent, Failure, Subsets, Suite, Unit};
use crate::affected::order::Batch;
use crate::affected::select::Selection;

impl<'a> TestRun<'a, '_> {
    /// Runs `batch`. If the runner stops at a failure that the baseline has too, the remaining units are run again.
    pub(super) fn run_batch(&mut self, batch: &Batch<'a>, extent: Extent) -> ControlFlow<()> {
        let suite = batch.suite;
        let mut units: Vec<&Unit> = batch.selections.iter().map(|selection| selection.unit).collect();
        let has_old_failure = |unit: &&Unit| {
            self.history.at_baseline(self.context, suite, &unit.name).failures().next().is_some()
        };
        let mut stops_at_failure = self.context.mode != RunMode::Plain
            && suite.runner.runs_parts()
            && !units.iter().any(has_old_failure);
        let narrowed = batch.selections.iter().filter(|_| self.context.mode != RunMode::Plain);
        let mut subsets: Subsets<'a> = narrowed.map(|it| (it.unit.name.as_str(), &it.subset)).collect();
        while !units.is_empty() && !self.is_settled(suite) {
            let spec =
                RunSpec { suite, units, subsets: subsets.clone(), extent, stops_at_failure, copy: None };
            let mut result = spec.run(self.context, self.context.deadline, self.progress);
            if spec.may_lack_skipped_tests(&result) {
                for failure in std::mem::take(&mut result.failures) {
                    subsets.remove(failure.unit.as_str());
                    result.finished.remove(&failure.unit);
                }
                self.note(suite, &result);
                units = spec.units.into_iter().filter(|unit| !result.has_passed(unit)).collect();
                continue;
            }
            self.evaluate(&spec, &result)?;
            if result.failures.iter().all(|failure| failure.unit.is_empty()) || !suite.runner.runs_parts() {
                break;
            }
            // A runner that goes on past old failures may still stop at a test that passed last time.
            let is_regression = |failure: &Failure| {
                subsets.get(failure.unit.as_str()).is_some_and(|it| it.is_regression(failure))
            };
            if result.failures.iter().any(is_regression) {
                stops_at_failure = true;
                subsets.clear();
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

    /// Records `result`. Returns `Break` if the result has a new failure.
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
        // A failure that belongs to no unit could come from any unit, so no result of that run is remembered.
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
}
