//! Decides which failures the changes are to blame for.
//!
//! A failure is let off only on proof: the same test fails with the same error in a copy of the
//! baseline, or it passes when its whole suite runs. Whatever can't be proven in time blocks.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::base::BaselineCopy;
use super::memory::Memory;
use super::trial::{Plan, Trial};
use super::{Context, Progress};
use crate::affected::model::index::hash_of;
use crate::affected::model::path;
use crate::affected::model::runner::{Extent, Failure, Suite, Unit};
use crate::affected::model::tree::EditKind;
use crate::affected::select::Pick;

/// How long one run for a proof may delay a failure's first report. A second report waits longer.
const PATIENCE: Duration = Duration::from_secs(45);

#[derive(Debug, Default)]
pub struct Verdict {
    pub new: Vec<Failure>,
    /// They failed in the same way before the changes.
    pub old: Vec<Failure>,
    /// They fail only without the rest of their suite.
    pub dependent: Vec<Failure>,
    /// The run of the whole suite that settled it, if one was needed.
    pub whole: Option<Trial>,
}

pub struct Judge<'a> {
    context: &'a Context<'a>,
    copy: OnceCell<Option<BaselineCopy>>,
}

/// The judging of one trial.
struct Case<'c, 'a> {
    judge: &'c Judge<'a>,
    suite: &'a Suite,
    /// The selected units that the failures lie in.
    picks: Vec<&'a Pick<'a>>,
    /// The last report was of these same failures.
    is_repeat: bool,
    memory: &'c mut Memory,
    progress: &'c mut dyn FnMut(Progress<'_>),
}

impl<'a> Judge<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, copy: OnceCell::new() }
    }

    pub fn judge(
        &self,
        plan: &Plan<'a>,
        trial: &Trial,
        picks: &'a [Pick<'a>],
        memory: &mut Memory,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Verdict {
        let (suite, root) = (plan.suite, self.context.placer.survey.tree.root());
        let unit_of = |failure: &Failure| suite.units.iter().find(|unit| unit.name == failure.unit);
        let failing = match trial.failures.iter().map(unit_of).collect::<Option<Vec<&Unit>>>() {
            Some(mut units) => {
                units.sort_by_key(|unit| &unit.name);
                units.dedup_by_key(|unit| &unit.name);
                Plan { units, extent: Extent::Units, stops_at_failure: false, ..plan.clone() }
            }
            None => Plan { stops_at_failure: false, ..plan.clone() },
        };
        let is_failing = |pick: &&Pick<'_>| failing.units.iter().any(|unit| std::ptr::eq(*unit, pick.unit));
        let is_repeat =
            trial.failures.iter().all(|failure| memory.reported.contains(&signature(failure, root)));
        let picks = picks.iter().filter(is_failing).collect();
        let verdict = Case { judge: self, suite, picks, is_repeat, memory, progress }.decide(&failing, trial);
        if !verdict.new.is_empty() {
            memory.reported = verdict.new.iter().map(|failure| signature(failure, root)).collect();
        }
        verdict
    }
}

impl<'a> Case<'_, 'a> {
    fn decide(&mut self, failing: &Plan<'a>, trial: &Trial) -> Verdict {
        let context = self.judge.context;
        let before = if self.is_plainly_new(failing, trial) { None } else { self.failures_before(failing) };
        let verdict = self.split(&trial.failures, &before.unwrap_or_default());
        if !self.suite.runner.shares_state() || !self.may_depend_on_others(&verdict, failing, trial) {
            return verdict;
        }

        let whole = Plan::whole(self.suite).run(context, self.deadline(), self.progress);
        let has_failed = |failure: &Failure| {
            whole.failures.iter().any(|other| (&other.unit, &other.test) == (&failure.unit, &failure.test))
        };
        let is_cleared =
            |failure: &&Failure| whole.finished.contains_key(&failure.unit) && !has_failed(failure);
        let dependent: Vec<Failure> = trial.failures.iter().filter(is_cleared).cloned().collect();
        if !verdict.new.is_empty() && (whole.problem.is_some() || dependent.is_empty()) {
            let root = self.root();
            self.memory.confirmed.extend(verdict.new.iter().map(|failure| signature(failure, root)));
            return verdict;
        }
        let before = match whole.failures.is_empty() {
            true => None,
            false => self.failures_before(&Plan::whole(self.suite)),
        };
        let verdict = self.split(&whole.failures, &before.unwrap_or_default());
        Verdict { dependent, whole: Some(whole), ..verdict }
    }

    /// Whether a look at the baseline would only delay the report.
    fn is_plainly_new(&self, failing: &Plan<'a>, trial: &Trial) -> bool {
        let context = self.judge.context;
        let tree = context.placer.survey.tree;
        let edited =
            || tree.edits.keys().filter_map(|file| path::within(tree.path(*file), &self.suite.directory));
        let shows_an_edit =
            |failure: &Failure| edited().any(|file| file != failure.unit && failure.detail.contains(file));
        // Where units share a process, the pass may have been thanks to the others.
        failing.units.iter().all(|unit| self.memory.has_ever_passed(context, self.suite, unit))
            && (!self.suite.runner.shares_state() || trial.failures.iter().all(shows_an_edit))
    }

    /// Whether there is cause to think that the failures come from running only part of the suite.
    fn may_depend_on_others(&mut self, verdict: &Verdict, failing: &Plan<'a>, trial: &Trial) -> bool {
        if self.suite.units.len() == 1 || trial.failures.iter().any(|failure| failure.unit.is_empty()) {
            return false;
        }
        let root = self.root();
        if verdict.new.is_empty() {
            // What failed alone before may have passed with its suite, and may be broken there now.
            let with_suite = self.failures_before(&Plan::whole(self.suite));
            return with_suite.is_some_and(|failures| {
                verdict.old.iter().any(|failure| !failures.contains(&signature(failure, root)))
            });
        }
        if verdict.new.iter().any(|failure| self.memory.confirmed.contains(&signature(failure, root))) {
            return false;
        }
        // An edited test file has no earlier self to compare with, and what it lacks shows as an error.
        let is_edited = self.picks.iter().all(|pick| pick.causes.contains(&pick.unit.node));
        let lacks_something =
            verdict.new.iter().all(|failure| !failure.message.to_lowercase().contains("assert"));
        if self.is_repeat || (is_edited && lacks_something) {
            return true;
        }
        // Our order is not the suite's, so an earlier unit may have left something in the way.
        !trial.finished.is_empty() && {
            let alone = Plan { stops_at_failure: true, ..failing.clone() };
            alone.run(self.judge.context, self.deadline(), &mut |_| {}).failures.is_empty()
        }
    }

    fn split(&self, failures: &[Failure], before: &BTreeSet<u64>) -> Verdict {
        let is_old = |failure: &Failure| before.contains(&signature(failure, self.root()));
        let (old, new) = failures.iter().cloned().partition(is_old);
        Verdict { new, old, ..Verdict::default() }
    }

    /// The signatures of the failures that `plan` gives on the baseline, if a faithful run can tell.
    fn failures_before(&mut self, plan: &Plan<'a>) -> Option<BTreeSet<u64>> {
        let context = self.judge.context;
        let tree = context.placer.survey.tree;
        let existed =
            |unit: &&Unit| tree.edits.get(&unit.node).is_none_or(|edit| edit.kind != EditKind::Added);
        let units: Vec<&Unit> = plan.units.iter().copied().filter(existed).collect();
        let names: Vec<_> =
            units.iter().filter(|_| plan.extent != Extent::Suite).map(|unit| &unit.name).collect();
        let run = hash_of((context.setting(self.suite), &self.suite.directory, plan.extent, names));
        if let Some(known) = self.memory.proof(run).filter(|known| known.is_some() || !self.is_repeat) {
            return known.clone();
        }
        if units.is_empty() || Instant::now() >= context.deadline {
            return None;
        }
        let copy = self.judge.copy.get_or_init(|| BaselineCopy::make(context).ok()).as_ref()?;
        if self.picks.iter().flat_map(|pick| &pick.causes).any(|file| copy.lacks(tree.path(*file))) {
            return None;
        }
        let plan = Plan { units, copy: Some(copy.root()), ..plan.clone() };
        let before = plan.run(context, self.deadline(), self.progress);
        let signatures = before.failures.iter().map(|failure| signature(failure, copy.root()));
        let failures = before.problem.is_none().then(|| signatures.collect());
        self.memory.note_proof(run, failures.clone());
        failures
    }

    fn root(&self) -> &'a Path {
        self.judge.context.placer.survey.tree.root()
    }

    fn deadline(&self) -> Instant {
        let deadline = self.judge.context.deadline;
        if self.is_repeat { deadline } else { deadline.min(Instant::now() + PATIENCE) }
    }
}

/// Stands for a failure, whichever copy of the tree it came from, and whatever numbers it holds.
///
/// Addresses, times, temporary names and the order of a set all differ from run to run.
fn signature(failure: &Failure, root: &Path) -> u64 {
    let root = root.to_string_lossy();
    let message = failure.message.replace(root.as_ref(), "");
    let words = message.split(|character: char| !character.is_alphanumeric());
    let words: BTreeSet<_> =
        words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric)).collect();
    hash_of((&failure.unit, failure.test.replace(root.as_ref(), ""), words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(message: &str, root: &str) -> u64 {
        signature(&Failure { message: message.to_owned(), ..Failure::default() }, Path::new(root))
    }

    #[test]
    fn a_failure_is_the_same_in_another_directory_but_not_with_another_error() {
        let here = signed("OSError: /real/a.txt at 0x7f3a", "/real");
        assert_eq!(here, signed("OSError: /copy/a.txt at 0x55c1", "/copy"));
        assert_ne!(here, signed("KeyError: /copy/a.txt at 0x7f3a", "/copy"));
    }
}
