//! Runs one batch of a test run, and records its passes and failures.

use std::ops::ControlFlow;

use super::execute::{RunResult, RunSpec};
use super::findings::SuiteFailure;
use super::signature::Signature;
use super::triage::{self, Blame, Triage};
use super::{RunMode, TestRun};
use crate::affected::model::index::hash_of;
use crate::affected::model::path;
use crate::affected::model::runner::{Extent, Failure, Suite, Unit};
use crate::affected::order::Batch;
use crate::affected::select::Selection;

impl<'a> TestRun<'a, '_> {
    /// Runs `batch`. If the runner stops at a failure that the baseline has too, the remaining units are run again.
    pub(super) fn run_batch(&mut self, batch: &Batch<'a>, extent: Extent) -> ControlFlow<()> {
        let suite = batch.suite;
        let units: Vec<&Unit> = batch.selections.iter().map(|selection| selection.unit).collect();
        let has_old_failure =
            |unit: &&Unit| self.history.expects_old_failure(self.context, suite, &unit.name);
        let is_plain = self.context.mode == RunMode::Plain;
        let narrowed = batch
            .selections
            .iter()
            .filter(|it| !is_plain && !self.history.needs_every_test(self.context.tree(), suite, it.unit));
        let mut spec = RunSpec {
            stops_at_failure: !is_plain && suite.runner.runs_parts() && !units.iter().any(has_old_failure),
            subsets: narrowed.map(|it| (it.unit.name.as_str(), &it.subset)).collect(),
            extent,
            ..RunSpec::of(suite, units)
        };
        while !spec.units.is_empty() && !self.is_settled(suite) {
            let mut result = self.execute(&spec);
            let has_failure_in_unit = result.failures.iter().any(|failure| !failure.unit.is_empty());
            if self.needs_confirmation(&spec, &result) {
                self.confirm(&mut spec, &mut result);
            }
            self.evaluate(&spec, &result)?;
            if !has_failure_in_unit || !suite.runner.runs_parts() {
                break;
            }
            let count = spec.units.len();
            spec.units.retain(|unit| match result.was_cut_short {
                true => !result.has_passed(unit),
                false => !result.finished.contains_key(&unit.name) && !result.has_failure_in(unit),
            });
            if !result.was_cut_short && spec.units.len() == count {
                self.findings.doubt(suite, "it fails before it gets to the affected tests.");
                break;
            }
            // What stopped the run was an old failure, and must not stop it again.
            if !result.failures.is_empty() {
                spec.subsets.retain(|unit, _| result.failures.iter().all(|failure| failure.unit != *unit));
            }
            spec.stops_at_failure &= result.failures.is_empty();
        }
        ControlFlow::Continue(())
    }

    fn execute(&mut self, spec: &RunSpec<'a>) -> RunResult {
        spec.run(self.context, self.context.deadline, self.progress)
    }

    /// Whether the failures in `result` may be rulehook's own doing: from a probe, an added worker or a skipped test.
    fn needs_confirmation(&self, spec: &RunSpec<'a>, result: &RunResult) -> bool {
        let runner = &spec.suite.runner;
        let is_old = |failure: &Failure| {
            let root = self.context.tree().root();
            let signature = Signature::of(failure, root, &spec.suite.directory, &[root]);
            let before = self.history.at_baseline(self.context, spec.suite, &failure.unit);
            before.failures().any(|earlier| signature.matches(earlier))
        };
        spec.records
            && runner.outliner().is_some()
            && runner.recording_may_break_tests()
            && result.problem.is_none()
            && !result.failures.iter().any(|failure| failure.is_from_check)
            && !result.failures.iter().all(is_old)
    }

    /// Runs the failing units of `result` again as the project would, and puts their results in place of the first.
    fn confirm(&mut self, spec: &mut RunSpec<'a>, result: &mut RunResult) {
        let failing = spec.narrowed_to(&result.failures);
        let again =
            self.execute(&RunSpec { stops_at_failure: spec.stops_at_failure, ..failing.unrecorded() });
        // A run that could not finish clears nothing.
        if again.failures.is_empty() && again.problem.is_some() {
            return;
        }
        if again.failures.is_empty() && !failing.skips_tests() && failing.units.len() < spec.units.len() {
            // They may have failed over what another unit left behind, which only a run of them all shows.
            *spec = spec.unrecorded();
            *result = self.execute(spec);
            return;
        }
        spec.extent = Extent::Units;
        for unit in &failing.units {
            if again.has_passed(unit) && !result.has_passed(unit) && failing.skips_tests() {
                self.history.note_needs_every_test(self.context.tree(), spec.suite, unit);
            }
            spec.subsets.remove(unit.name.as_str());
            result.finished.remove(&unit.name);
        }
        let mut finished = std::mem::take(&mut result.finished);
        finished.extend(again.finished);
        *result = RunResult { finished, was_cut_short: result.was_cut_short, ..again };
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
        for failure in if context.tree().edits.is_empty() { &blame.new } else { &blame.old } {
            self.history.note_old_failure(suite, &failure.unit);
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
