//! The two kinds of check: the affected tests, and a command.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Checked;
use super::targets::{Pending, Target};
use crate::audit::{Outcome, RunResult};
use crate::engine::Facts;
use crate::execute::command::Invocation;
use crate::execute::run::{NO_FILES, NOT_STARTED};
use crate::execute::{RuleRun, result};
use crate::process::Ending;
use crate::rules::CommandSpec;
use crate::store::{self, Lock};
use crate::text::{printable, shorten};
use crate::{affected, git, paths, session};

impl RuleRun<'_> {
    pub(super) fn affected_tests(
        &mut self,
        target: &Target,
        pending: Option<&Pending>,
        timeout: Duration,
    ) -> Checked {
        let Some(Pending { checkpoint, baseline, changes, .. }) = pending else {
            return Checked::not_verified("finding the affected tests needs a git repository");
        };
        if changes.is_empty() {
            return result(Outcome::Passed, "The session has no untested edit.").into();
        }
        let (repo, world) = (&checkpoint.repo, self.stage.world);
        let settings = match world.test_settings(self.stage.layers, &self.layer.anchor) {
            Some((settings, directory)) if !target.is_nested => {
                Some((settings, self.moved(&directory, target)))
            }
            _ => None,
        };
        let (settings, anchor) = settings.unwrap_or_else(|| (Default::default(), target.anchor.clone()));
        let anchor = Path::new(&anchor);
        let query_target = affected::QueryTarget::These(changes);
        let request =
            affected::TestQuery { repo, baseline, target: query_target, settings: &settings, anchor };
        if target.is_nested && request.list().is_ok_and(|listing| listing.total == 0) {
            return result(Outcome::Skipped, "").into();
        }

        self.log_start();
        let deadline = self.stage.deadline.min(Instant::now() + timeout);
        let report = affected::verify(repo, baseline, changes, &settings, anchor, deadline);
        report.for_user.iter().for_each(|notice| self.tell_user(notice));
        let outcome = match report.outcome {
            affected::TestOutcome::Passed => Outcome::Passed,
            affected::TestOutcome::Failed => Outcome::Failed,
            affected::TestOutcome::Weakened => Outcome::Weakened,
            affected::TestOutcome::NotVerified => Outcome::NotVerified,
        };
        Checked {
            result: RunResult { ran: report.ran, failed: report.failed, ..result(outcome, report.for_model) },
            summary: report.summary,
            timed_out: report.timed_out,
            has_run: true,
        }
    }

    pub(super) fn command_check(
        &mut self,
        target: &Target,
        pending: Option<&Pending>,
        shell: &CommandSpec,
    ) -> Checked {
        let (session, is_stop) = (&self.stage.world.session, self.stage.event.name.is_stop());
        let is_complete = !self.stage.world.scans.may_have_missed_calls.get();
        let is_unedited = pending.is_some_and(|pending| pending.changes.is_empty());
        if is_stop && is_complete && is_unedited && !session.state().activity.has_left_git {
            return result(Outcome::Skipped, "the session only ran git, and edited nothing").into();
        }
        let invocations = self.invocations_at(target, pending, shell);
        if invocations.is_empty() {
            return result(Outcome::Skipped, NO_FILES).into();
        }
        let key = store::key(&serde_json::to_string(&invocations).unwrap_or_default());
        if (is_complete || is_unedited)
            && session.state().activity.passes.contains(&key)
            && session.is_writable()
        {
            return result(Outcome::Passed, "It passed earlier, and nothing was written since.").into();
        }

        self.log_start();
        // Where no lock can be made, the check still runs.
        let deadline = self.stage.deadline.min(Instant::now() + shell.timeout);
        let lock = session::check_lock(target.root.as_ref().unwrap_or(&target.anchor))
            .and_then(|path| Lock::acquire(&path, deadline).ok());
        if matches!(lock, Some(None)) {
            return Checked::not_verified("another check is still running in this worktree");
        }
        let mut checked = Checked { has_run: true, ..result(Outcome::Passed, "").into() };
        for invocation in &invocations {
            checked.result.ran.push(invocation.shown.clone());
            if !self.run_check(invocation, pending.filter(|_| is_stop), &mut checked) {
                checked.result.failed.push(invocation.shown.clone());
                return checked;
            }
        }
        session.note(|state| _ = state.activity.passes.insert(key.clone()));
        checked
    }

    /// Runs `invocation`, and says whether it passed. With `pending`, an old failure is let off.
    fn run_check(&self, invocation: &Invocation, pending: Option<&Pending>, checked: &mut Checked) -> bool {
        let ran = invocation.job(self.stage.deadline).run();
        let Some(failure) = invocation.failure(&ran) else { return true };
        checked.timed_out = ran.as_ref().is_ok_and(|finished| finished.ending == Ending::TimedOut);
        let finished =
            ran.ok().filter(|finished| !checked.timed_out && !NOT_STARTED.contains(&finished.ending));
        let Some(finished) = finished else {
            (checked.result.outcome, checked.result.detail) =
                (Outcome::NotVerified, format!("Not verified: {failure}"));
            return false;
        };
        let is_old = pending.is_some_and(|Pending { checkpoint, baseline, changes, .. }| {
            let root = paths::from_native(checkpoint.repo.root());
            let run_in = |copy: &Path| {
                let before =
                    invocation.moved(&root, &paths::from_native(copy)).job(self.stage.deadline).run().ok()?;
                (before.ending == finished.ending).then(|| before.output())
            };
            invocation.is_confined_to(&root)
                && affected::failed_before(&checkpoint.repo, baseline, changes, &finished.output(), run_in)
        });
        (checked.result.outcome, checked.result.detail) = if is_old {
            let command = printable(&shorten(&invocation.shown, 120)).into_owned();
            (
                Outcome::NotVerified,
                format!("Not verified: `{command}` failed in the same way before these changes."),
            )
        } else {
            (Outcome::Failed, format!("A check fails: {failure}"))
        };
        false
    }

    fn invocations_at(
        &self,
        target: &Target,
        pending: Option<&Pending>,
        shell: &CommandSpec,
    ) -> Vec<Invocation> {
        let world = self.stage.world;
        let Some(root) = &target.root else { return self.invocations(shell) };
        let is_home = target.anchor == world.resolve(&self.layer.anchor);
        let is_in_other_worktree = |file: &String| {
            let is_other =
                |tree: String| tree != *root && git::is_same_repository(Path::new(&tree), Path::new(root));
            world.tree_of(file).is_some_and(is_other)
        };
        let files = || match pending {
            _ if !self.stage.event.name.is_stop() => self.existing_files(),
            Some(pending) if !is_home && self.hit.files().is_empty() => {
                let changed = pending.changes.iter().map(|change| paths::join(root, &change.path));
                changed.filter(|file| world.kind(file).is_some()).collect()
            }
            _ => self.existing_files().into_iter().filter(|file| !is_in_other_worktree(file)).collect(),
        };
        self.invocations_in(if is_home { &self.layer.anchor } else { &target.anchor }, shell, files)
    }

    /// The counterpart at `target` of a `directory` in the rules' own working tree.
    fn moved(&self, directory: &str, target: &Target) -> String {
        let world = self.stage.world;
        let directory = world.resolve(directory);
        let rest = world.tree_of(&self.layer.anchor).and_then(|home| paths::below(&directory, &home));
        match (rest, &target.root) {
            (Some(rest), Some(root)) => paths::tidy(&paths::join(root, rest)),
            _ => directory,
        }
    }
}
