//! Decides which failures the changes are to blame for.
//!
//! A failure is excused only on proof: the same test fails in the same way in a copy of the baseline, or the test
//! passes when its whole suite runs. A failure that can't be excused in time blocks the agent.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::execute::{RunResult, RunSpec};
use super::history::{RunHistory, UnitResults};
use super::signature::{self, Signature};
use super::tree_copy::{self, TreeCopy};
use super::{Progress, RunContext};
use crate::affected::definitions::contains_word;
use crate::affected::model::index::hash_of;
use crate::affected::model::mentions::Spellings;
use crate::affected::model::path;
use crate::affected::model::runner::{Extent, Failure, FailureKind, Subsets, Suite, Unit};
use crate::affected::model::tree::EditKind;
use crate::affected::select::Selection;
use crate::paths::RepoPath;

/// The time limit for each run that tries to excuse a failure. The limit is longer if the failure was reported before.
const FIRST_PROOF_TIMEOUT: Duration = Duration::from_secs(45);

/// The failures of one run, by who is to blame.
#[derive(Debug, Default)]
pub struct Blame {
    pub new: Vec<Failure>,
    /// Tests that failed in the same way before the changes.
    pub old: Vec<Failure>,
    /// Failures that the baseline has too, but that may hide new ones: set-up errors, or a missing environment.
    pub inconclusive: Vec<Failure>,
    /// Tests that fail only when they run without the rest of their suite.
    pub order_dependent: Vec<Failure>,
    /// The run of the whole suite, if one was needed to decide the blame.
    pub whole: Option<RunResult>,
    /// Why the new failures could not be tried on the baseline, if they could not.
    pub missing_proof: Option<String>,
}

/// The triage of one run's failures.
pub struct Triage<'t, 'a> {
    pub context: &'t RunContext<'a>,
    /// The selected units that the failures lie in.
    pub selections: Vec<&'t Selection<'a>>,
    /// The copy of the baseline, which is made when it is first needed.
    pub copy: &'t mut Option<TreeCopy>,
    pub history: &'t mut RunHistory,
    pub progress: &'t mut dyn FnMut(Progress<'_>),
    /// The previous report listed these same failures.
    pub is_repeat: bool,
}

/// What a run of the baseline showed.
struct BaselineRun {
    result: RunResult,
    signatures: Vec<Signature>,
    /// The copy had every ignored file that the code names.
    is_faithful: bool,
}

/// A hash that identifies the test that `failure` names.
pub fn test_key(failure: &Failure) -> u64 {
    hash_of((&failure.unit, &failure.test))
}

impl Triage<'_, '_> {
    /// Assigns blame for the failures in `result`. `failing` runs only their units, and `extent` is the original run's.
    pub fn blame(&mut self, failing: &RunSpec<'_>, result: &RunResult, extent: Extent) -> Blame {
        if self.are_regressions_alone(failing, result) {
            return Blame { new: result.failures.clone(), ..Blame::default() };
        }
        let blame = if self.is_plainly_new(failing, result) {
            Blame { new: result.failures.clone(), ..Blame::default() }
        } else {
            self.compare(failing, &result.failures)
        };
        if !failing.suite.runner.shares_state() || !self.may_depend_on_order(&blame, failing, result, extent)
        {
            return blame;
        }

        let suite = RunSpec::whole(failing.suite);
        let whole = suite.run(self.context, self.deadline(), self.progress);
        let order_dependent: Vec<Failure> =
            result.failures.iter().filter(|failure| whole.contradicts(failure)).cloned().collect();
        if !blame.new.is_empty() && (whole.problem.is_some() || order_dependent.is_empty()) {
            self.history.fail_with_suite.extend(blame.new.iter().map(test_key));
            return blame;
        }
        let blame = self.compare(&suite, &whole.failures);
        Blame { order_dependent, whole: Some(whole), ..blame }
    }

    /// Whether the failing tests, when run alone, pass on the baseline and fail now.
    ///
    /// This check decides most failures without running the rest of their units twice more.
    fn are_regressions_alone(&mut self, failing: &RunSpec<'_>, result: &RunResult) -> bool {
        let narrow = |unit: &&Unit| {
            let failures = result.failures.iter().filter(|failure| failure.unit == unit.name);
            failing.subsets.get(unit.name.as_str())?.only_regressions(failures)
        };
        let Some(subsets) = failing.units.iter().map(narrow).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let is_in_test = |failure: &Failure| !failure.unit.is_empty() && is_conclusive(failure);
        let needs_no_run = !failing.skips_tests() && self.is_plainly_new(failing, result);
        if self.is_repeat || needs_no_run || !result.failures.iter().all(is_in_test) {
            return false;
        }
        let names = failing.units.iter().map(|unit| unit.name.as_str());
        let alone = RunSpec { subsets: names.zip(&subsets).collect(), ..failing.clone() };
        let Ok(before) = self.run_baseline(&alone) else { return false };
        // rulehook runs units in its own order, so an earlier unit may have left state that broke this test.
        let may_be_disturbed = failing.suite.runner.shares_state() && !result.finished.is_empty();
        result.failures.iter().all(|failure| before.result.contradicts(failure))
            && (!may_be_disturbed
                || !alone.run(self.context, self.deadline(), &mut |_| {}).failures.is_empty())
    }

    /// Whether the history already shows that the failures are new, so that the baseline need not run.
    fn is_plainly_new(&self, failing: &RunSpec<'_>, result: &RunResult) -> bool {
        let (suite, tree) = (failing.suite, self.context.tree());
        let edited = || tree.edits.keys().filter_map(|file| path::within(tree.path(*file), &suite.directory));
        let shows_an_edit = |failure: &Failure| {
            edited().any(|file| file != failure.unit && contains_word(&failure.detail, file))
        };
        let passed_before = |failure: &Failure| match failure.unit.as_str() {
            "" => failing
                .units
                .iter()
                .any(|unit| self.history.at_baseline(self.context, suite, &unit.name).contradict(failure)),
            // A unit that had no failure can't have this one, even if the test is new.
            unit => {
                let before = self.history.at_baseline(self.context, suite, unit);
                before.contradict(failure) || (!suite.runner.shares_state() && before.has_only_passes())
            }
        };
        // Where units share a process, the earlier pass may have depended on other units. A set-up error may come from
        // a service that has since gone down. In either case, the failure must name an edited file.
        let is_plain = |failure: &Failure| match (suite.runner.shares_state(), is_conclusive(failure)) {
            (false, true) => true,
            (true, true) => shows_an_edit(failure),
            (false, false) => shows_an_edit(failure) && !signature::is_missing_environment(failure),
            (true, false) => false,
        };
        !self.is_repeat && result.failures.iter().all(|failure| passed_before(failure) && is_plain(failure))
    }

    /// Whether there is cause to think that the failures come from running only part of the suite.
    fn may_depend_on_order(
        &mut self,
        blame: &Blame,
        failing: &RunSpec<'_>,
        result: &RunResult,
        extent: Extent,
    ) -> bool {
        let fails_with_suite = |failure: &Failure| self.history.fail_with_suite.contains(&test_key(failure));
        let is_whole = failing.suite.units.len() == 1 && !failing.skips_tests();
        if is_whole || result.failures.iter().any(|failure| failure.unit.is_empty()) {
            return false;
        }
        if blame.new.is_empty() {
            if extent != Extent::Units || result.failures.iter().all(fails_with_suite) {
                return false;
            }
            // A test that fails alone on the baseline may pass there with its suite, and the edits
            // may have broken that.
            let with_suite = self.compare(&RunSpec::whole(failing.suite), &result.failures);
            self.history
                .fail_with_suite
                .extend(with_suite.old.iter().chain(&with_suite.inconclusive).map(test_key));
            return with_suite.missing_proof.is_none() && !with_suite.new.is_empty();
        }
        if blame.new.iter().any(fails_with_suite) {
            return false;
        }
        // An edited test has no baseline result to compare with. If it needs another test, it usually fails with an
        // error, not an assertion.
        let is_edited =
            self.selections.iter().all(|selection| selection.causes.contains(&selection.unit.node));
        let lacks_something =
            blame.new.iter().all(|failure| !failure.message.to_lowercase().contains("assert"));
        if self.is_repeat || (is_edited && lacks_something) {
            return true;
        }
        // rulehook runs units in its own order, so an earlier unit may have left state that broke this test.
        // A test may also rely on a skipped test in its own unit.
        let alone = RunSpec { stops_at_failure: true, subsets: Subsets::new(), ..failing.clone() };
        (!result.finished.is_empty() || failing.skips_tests())
            && alone.run(self.context, self.deadline(), &mut |_| {}).failures.is_empty()
    }

    /// Runs `spec` on the baseline, and uses the result to sort `failures` into new and old.
    fn compare(&mut self, spec: &RunSpec<'_>, failures: &[Failure]) -> Blame {
        let root = self.context.tree().root();
        let signatures: Vec<_> = failures
            .iter()
            .map(|failure| Signature::of(failure, root, &spec.suite.directory, &[root]))
            .collect();
        // A remembered baseline failure can excuse a failure, but does not show how the test does with its whole suite.
        let units: BTreeSet<&str> = failures.iter().map(|failure| failure.unit.as_str()).collect();
        let known =
            units.iter().flat_map(|unit| self.history.at_baseline(self.context, spec.suite, unit).failures());
        let is_known = pair(&signatures, &known.cloned().collect::<Vec<_>>());
        if spec.extent != Extent::Suite && failures.iter().all(is_conclusive) && !is_known.contains(&false) {
            return Blame { old: failures.to_vec(), ..Blame::default() };
        }

        let all_new = |missing_proof| Blame { new: failures.to_vec(), missing_proof, ..Blame::default() };
        let Some(spec) = self.on_baseline(spec, failures) else { return all_new(None) };
        let first = match self.run_baseline(&spec) {
            Ok(first) => first,
            Err(cause) => return all_new(Some(cause)),
        };
        let mut failed_before = pair(&signatures, &first.signatures);
        self.allow_for_unstable_values(&spec, &signatures, &first, &mut failed_before);

        let mut blame = Blame::default();
        for (failure, failed_before) in failures.iter().zip(failed_before) {
            let is_setup = failure.kind == FailureKind::Setup;
            if !failed_before || (is_setup && first.result.contradicts(failure)) {
                blame.new.push(failure.clone());
            } else if first.is_faithful && is_conclusive(failure) {
                blame.old.push(failure.clone());
            } else {
                blame.inconclusive.push(failure.clone());
            }
        }
        blame
    }

    /// Runs the baseline again where a test failed there with another error, to see which values are random.
    fn allow_for_unstable_values(
        &mut self,
        spec: &RunSpec<'_>,
        signatures: &[Signature],
        first: &BaselineRun,
        failed_before: &mut [bool],
    ) {
        let has_failed_differently = |(now, is_paired): (&Signature, &bool)| {
            !is_paired && first.signatures.iter().any(|before| now.has_same_site(before))
        };
        if !signatures.iter().zip(failed_before.iter()).any(has_failed_differently) {
            return;
        }
        let Ok(second) = self.run_baseline(&spec.narrowed_to(&first.result.failures)) else { return };
        let mut unstable: Vec<_> = (first.signatures.iter())
            .filter(|one| !second.signatures.contains(one))
            .filter_map(|one| Some((one, second.signatures.iter().find(|other| other.has_same_site(one))?)))
            .collect();
        for (now, failed_before) in signatures.iter().zip(failed_before).filter(|(_, is_paired)| !**is_paired)
        {
            if let Some(at) = unstable.iter().position(|(one, other)| now.matches_unstable(one, other)) {
                unstable.swap_remove(at);
                *failed_before = true;
            }
        }
    }

    /// Removes from `spec` the units that the baseline lacks. Returns `None` if nothing is left to run.
    fn on_baseline<'s>(&self, spec: &RunSpec<'s>, failures: &[Failure]) -> Option<RunSpec<'s>> {
        let tree = self.context.tree();
        let existed =
            |unit: &&Unit| tree.edits.get(&unit.node).is_none_or(|edit| edit.kind != EditKind::Added);
        let mut units: Vec<&Unit> = spec.units.iter().copied().filter(existed).collect();
        if units.is_empty() && failures.iter().any(|failure| failure.kind == FailureKind::Setup) {
            // Run an existing unit nearby instead, which shows whether the set-up was already broken.
            let home = spec.units.first().map_or("", |unit| path::parent(&unit.path));
            let others = spec.suite.units.iter().filter(existed);
            units.extend(others.min_by_key(|unit| path::parent(&unit.path) != home));
        }
        (!units.is_empty()).then(|| RunSpec { units, ..spec.clone() })
    }

    fn run_baseline(&mut self, spec: &RunSpec<'_>) -> Result<BaselineRun, String> {
        let (context, deadline) = (self.context, self.deadline());
        let tree = context.tree();
        let copy = match &mut *self.copy {
            Some(copy) => copy,
            empty => empty.insert(context.copy_baseline().map_err(|error| error.to_string())?),
        };
        let mut causes =
            self.selections.iter().flat_map(|selection| &selection.causes).map(|file| tree.path(*file));
        if let Some(lost) = causes.find(|path| copy.lacks(path)) {
            return Err(format!("the earlier content of {lost} is not known"));
        }
        let result =
            RunSpec { copy: Some(copy.root()), ..spec.clone() }.run(context, deadline, self.progress);
        if let Some(problem) = &result.problem {
            return Err(problem.lines().next().unwrap_or_default().to_owned());
        }
        let roots: [&Path; 2] = [copy.root(), tree.root()];
        let sign = |failure| Signature::of(failure, copy.root(), &spec.suite.directory, &roots);
        let signatures = result.failures.iter().map(sign).collect();
        let is_faithful = is_faithful(context, copy);
        if is_faithful {
            self.history.note_baseline(context, unit_results(spec.suite, &result, copy.root(), &roots));
        }
        Ok(BaselineRun { result, signatures, is_faithful })
    }

    fn deadline(&self) -> Instant {
        let deadline = self.context.deadline;
        if self.is_repeat { deadline } else { deadline.min(Instant::now() + FIRST_PROOF_TIMEOUT) }
    }
}

/// The result of each test in `result`, which came from the tree at `root`. Set-up errors are never remembered.
pub fn unit_results<'s>(
    suite: &'s Suite,
    result: &RunResult,
    root: &Path,
    roots: &[&Path],
) -> Vec<UnitResults<'s>> {
    let units: BTreeSet<&String> =
        result.finished.keys().chain(result.failures.iter().map(|it| &it.unit)).collect();
    let of_unit = |unit: &String| {
        let failures = || result.failures.iter().filter(|failure| failure.unit == *unit);
        let passed = result.passed_tests(unit).iter().map(|test| (test.clone(), None));
        let failed = (failures().filter(|failure| is_conclusive(failure))).map(|failure| {
            (failure.test.clone(), Some(Signature::of(failure, root, &suite.directory, roots)))
        });
        let is_complete = result.finished.contains_key(unit) && failures().all(is_conclusive);
        UnitResults { suite, unit: unit.clone(), is_complete, tests: passed.chain(failed).collect() }
    };
    units.into_iter().map(of_unit).collect()
}

/// Whether `failure` comes from a test that ran the code, and not from set-up or a missing environment.
fn is_conclusive(failure: &Failure) -> bool {
    failure.kind == FailureKind::Test && !signature::is_missing_environment(failure)
}

/// Whether each failure in `now` matches one in `before`. An earlier test failure can excuse only one failure.
fn pair(now: &[Signature], before: &[Signature]) -> Vec<bool> {
    let mut unused: Vec<&Signature> = before.iter().collect();
    let take = |signature: &Signature| {
        let Some(at) = unused.iter().position(|earlier| signature.matches(earlier)) else { return false };
        if !signature.is_setup() {
            unused.swap_remove(at);
        }
        true
    };
    now.iter().map(take).collect()
}

/// Whether `copy` has every ignored file that the code names. Files that this run's tests wrote do not count.
fn is_faithful(context: &RunContext<'_>, copy: &TreeCopy) -> bool {
    let is_lacking = |path: &&RepoPath| {
        let written = tree_copy::modified(&context.tree().locate(path));
        !copy.root().join(path).exists() && written.is_some_and(|time| time < context.started)
    };
    !copy.omitted.iter().filter(is_lacking).any(|path| {
        let spellings = Spellings::of(path);
        context
            .discovery()
            .mentions
            .iter()
            .any(|(_, named)| named.has_name(&spellings) || named.has_kind(&spellings))
    })
}
