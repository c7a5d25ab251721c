//! A gate whose check is a command.

use std::path::Path;
use std::time::Instant;

use super::commit::Commit;
use super::sites::Pending;
use super::{CheckReport, Checker, log_start, short_name};
use crate::action_result::{ActionResult, Status};
use crate::execute::ActionContext;
use crate::execute::invocation::{self, Invocation, NO_FILES, NOT_STARTED};
use crate::process::{Ending, Finished};
use crate::rules::CommandSpec;
use crate::session::{self, real_worktree_root};
use crate::store::Lock;
use crate::{affected, git, paths};

impl Checker<'_> {
    pub(super) fn run_command(self, command: &CommandSpec) -> CheckReport {
        let Self { context, pending, .. } = self;
        let session = context.session;
        let is_stop = context.rule.event.name.is_stop();
        let saw_every_call = !session.may_have_missed_calls();
        let is_unedited = pending.is_some_and(|pending| pending.changes.is_empty());
        if is_stop && saw_every_call && is_unedited && !session.has_non_git_write() {
            return CheckReport::new(Status::Skipped, "the session only ran git, and edited nothing");
        }
        let invocations = self.invocations(command);
        if invocations.is_empty() {
            return CheckReport::new(Status::Skipped, NO_FILES);
        }
        if (saw_every_call || is_unedited) && session.has_passed(&invocations) {
            return CheckReport::new(Status::Passed, "It passed earlier, and nothing was written since.");
        }

        let report = self.run_all(&invocations, pending.filter(|_| is_stop), command);
        if report.result.status == Status::Passed {
            session.record_pass(&invocations);
        }
        report
    }

    /// Runs the command on a copy of what `commit` would hold.
    pub(super) fn run_command_in_copy(self, commit: &Commit, command: &CommandSpec) -> CheckReport {
        let invocations = Self { pending: None, ..self }.invocations(command);
        if invocations.is_empty() {
            return CheckReport::new(Status::Skipped, NO_FILES);
        }
        let (_copy, repo) = match commit.check_out(self.context) {
            Ok(checked_out) => checked_out,
            Err(error) => return CheckReport::not_copied(&error),
        };
        let [root, copy] = [&commit.repo, &repo].map(|repo| paths::from_native(repo.root()));
        let moved: Vec<_> = invocations.iter().map(|invocation| invocation.moved(&root, &copy)).collect();
        self.run_all(&moved, None, command).with_note(&commit.note())
    }

    fn run_all(
        self,
        invocations: &[Invocation],
        pending: Option<&Pending>,
        spec: &CommandSpec,
    ) -> CheckReport {
        let Self { context, site, .. } = self;
        log_start(context);
        let deadline = context.deadline.min(Instant::now() + spec.timeout);
        let lock_file = session::gate_lock_file(site.root.as_deref().unwrap_or(&site.anchor));
        let lock = lock_file.map(|path| Lock::acquire(&path, deadline));
        match &lock {
            Some(Ok(None)) => {
                return CheckReport::not_verified("another check is still running in this worktree");
            }
            Some(Err(error)) => debug_log!("running a gate without its lock: {error}"),
            _ => {}
        }
        let mut report = CheckReport { has_run: true, ..CheckReport::new(Status::Passed, "") };
        for invocation in invocations {
            report.result.ran.push(invocation.display.clone());
            if let Some(failure) = run_for_failure(invocation, pending, context.deadline) {
                report.result = ActionResult {
                    ran: report.result.ran,
                    failed: vec![invocation.display.clone()],
                    ..failure
                };
                return report;
            }
        }
        report
    }

    fn invocations(self, command: &CommandSpec) -> Vec<Invocation> {
        let Self { context, site, pending } = self;
        let ActionContext { rule, placeholders, facts, .. } = context;
        let Some(root) = &site.root else { return invocation::expand(context, command) };
        let is_own_project = site.is_own_project(context);
        let is_in_other_worktree = |file: &String| {
            real_worktree_root(file, *facts)
                .is_some_and(|tree| tree != *root && git::is_same_repository(tree.as_ref(), root.as_ref()))
        };
        let files = || match pending {
            _ if !rule.event.name.is_stop() => placeholders.existing_files(),
            Some(pending) if !is_own_project && rule.hit.files().is_empty() => {
                let changed = pending.changes.iter().map(|change| paths::join(root, &change.path));
                changed.filter(|file| facts.kind(file) != Ok(None)).collect()
            }
            _ => {
                placeholders.existing_files().into_iter().filter(|file| !is_in_other_worktree(file)).collect()
            }
        };
        let anchor = if is_own_project { rule.layer.anchor.as_str() } else { &site.anchor };
        invocation::expand_in(context, command, anchor, files)
    }
}

/// Runs `invocation`, and gives `None` if it passes. A failure that also happens without the `pending` edits is
/// reported as not verified.
fn run_for_failure(
    invocation: &Invocation,
    pending: Option<&Pending>,
    deadline: Instant,
) -> Option<ActionResult> {
    let finished = invocation.job(deadline).run();
    let failure = invocation.failure(&finished)?;
    let timed_out = finished.as_ref().is_ok_and(|finished| finished.ending == Ending::TimedOut);
    Some(match finished {
        Ok(finished) if !timed_out && !NOT_STARTED.contains(&finished.ending) => {
            if pending.is_some_and(|pending| failed_before(invocation, &finished, pending, deadline)) {
                let command = short_name(&invocation.display);
                let cause = format!("`{command}` failed in the same way before these changes");
                CheckReport::not_verified(cause).result
            } else {
                ActionResult::new(Status::Failed, format!("A check fails: {failure}"))
            }
        }
        _ => ActionResult {
            timed_out,
            ..ActionResult::new(Status::NotVerified, format!("Not verified: {failure}"))
        },
    })
}

/// Runs `invocation` again in a copy of the working tree without the pending edits.
fn failed_before(invocation: &Invocation, failed: &Finished, pending: &Pending, deadline: Instant) -> bool {
    let Pending { checkpoint, baseline, changes, .. } = pending;
    let root = paths::from_native(checkpoint.repo.root());
    let run_in = |copy: &Path| {
        let before = invocation.moved(&root, &paths::from_native(copy)).job(deadline).run().ok()?;
        (before.ending == failed.ending).then(|| before.output())
    };
    invocation.is_confined_to(&root)
        && affected::failed_before(&checkpoint.repo, baseline, changes, &failed.output(), run_in)
}
