//! `gate`: holds a stop or a tool call until a check passes.

use std::path::Path;
use std::time::{Duration, Instant};

use super::run::{NO_FILES, NOT_STARTED};
use super::stop::Complaint;
use super::{Act, result};
use crate::engine::{Facts, FileSet};
use crate::event::{EventName, Verdict};
use crate::process::Ending;
use crate::rules::{Check, Gate, Shell};
use crate::session::MAIN_AGENT;
use crate::store::audit::{Outcome, RunResult};
use crate::store::{self, Lock, Locked};
use crate::world::Changes;
use crate::{affected, git};

/// How many passes are remembered for a worktree.
const REMEMBERED_PASSES: usize = 64;

impl Act<'_> {
    pub(super) fn gate(&mut self, gate: &Gate) -> RunResult {
        if let Some(why) = self.reason_to_skip() {
            return result(Outcome::Skipped, why);
        }
        let timeout = match &gate.check {
            Check::AffectedTests(timeout) => *timeout,
            Check::Command(shell) => shell.timeout,
        };
        let started = Instant::now();
        let checked = self
            .check(&gate.check, timeout)
            .unwrap_or_else(|cause| result(Outcome::NotVerified, format!("Not verified: {cause}.")));
        let preface = gate.reason.as_ref().map(|reason| self.text(reason) + "\n").unwrap_or_default();
        let report = self.signed(&format!("{preface}{}", checked.detail));
        match checked.outcome {
            Outcome::Passed | Outcome::Skipped => {}
            _ if !self.stage.event.name.is_stop() => self.done.answer.decide(Verdict::Deny, report),
            Outcome::Failed => self.complain(Complaint::until_fixed(report, gate.attempts)),
            _ => {
                // The model may have caused a hang, but it can't be blamed for a missing runner.
                if started.elapsed() >= timeout.mul_f32(0.9) {
                    self.complain(Complaint::once_a_turn(report.clone()));
                }
                self.done.answer.notices.push(report);
            }
        }
        checked
    }

    fn reason_to_skip(&self) -> Option<&'static str> {
        let event = self.stage.event;
        let agent =
            event.agent_id.as_deref().filter(|_| event.name == EventName::SubagentStop).unwrap_or(MAIN_AGENT);
        if !event.name.is_stop() {
            let is_refused =
                [self.stage.outcome.verdict(), self.done.answer.verdict()].contains(&Some(Verdict::Deny));
            is_refused.then_some("the call is refused anyway")
        } else if self.stage.world.session.state().quiet.contains(agent) {
            Some("nothing could have been written in this turn")
        } else {
            super::stop::reason_to_let_go(event)
        }
    }

    /// Runs `check`, unless it has passed on the same content. Only one runs in a worktree at a time.
    fn check(&mut self, check: &Check, timeout: Duration) -> Result<RunResult, Box<dyn std::error::Error>> {
        let project = Path::new(&self.layer.anchor);
        let worktree =
            store::key(&git::worktree_root(project).as_deref().unwrap_or(project).to_string_lossy());
        let file = |extension| {
            store::dirs::sessions().map(|directory| directory.join(&worktree).with_extension(extension))
        };
        // Where no lock can be made, the check still runs.
        let lock = file("gate.lock")
            .and_then(|path| Lock::acquire(&path, self.stage.deadline.min(Instant::now() + timeout)).ok());
        if matches!(lock, Some(None)) {
            return Err("another check is still running in this worktree".into());
        }
        let changes = self.stage.world.changes(&self.layer.anchor)?;
        let changed =
            changes.iter().flat_map(|changes| &changes.files).map(|change| change.path.clone()).collect();
        let content = changes.as_ref().map(|changes| self.content_key(check, changes));
        let passes = file("passes");
        if content
            .as_ref()
            .zip(passes.as_ref())
            .is_some_and(|(content, path)| store::peek::<Vec<String>>(path).contains(content))
        {
            return Ok(RunResult {
                changed,
                ..result(Outcome::Passed, "It passed earlier, on the same content.")
            });
        }

        let checked = match check {
            Check::Command(shell) => self.command_check(shell),
            Check::AffectedTests(_) => {
                let changes = changes.ok_or("finding the affected tests needs a git repository")?;
                self.affected_tests(&changes, self.stage.deadline.min(Instant::now() + timeout))
            }
        };
        if let (Outcome::Passed, Some(content), Some(path)) = (checked.outcome, content, passes) {
            // Forgetting a pass only costs another run.
            let _ = remember(&path, content);
        }
        Ok(RunResult { changed, ..checked })
    }

    /// Stands for everything that the result of `check` depends on.
    fn content_key(&self, check: &Check, changes: &Changes) -> String {
        let (world, project) = (self.stage.world, &self.layer.anchor);
        let what = match check {
            Check::AffectedTests(_) => format!("{:?}", self.test_settings()),
            Check::Command(shell) => format!("{:?}", self.invocations(shell)),
        };
        // A check before a commit or a push often looks at the index or the branch.
        let before_call = (!self.stage.event.name.is_stop())
            .then(|| (world.files(project, FileSet::Staged), world.branch(project)));
        store::key(&format!(
            "{}\0{project}\0{what}\0{before_call:?}",
            git::fingerprint(&changes.baseline, &changes.files)
        ))
    }

    fn command_check(&self, shell: &Shell) -> RunResult {
        let mut checked = result(Outcome::Skipped, NO_FILES);
        for invocation in self.invocations(shell) {
            let ran = invocation.job(self.stage.deadline).run();
            checked.ran.push(invocation.shown.clone());
            let Some(failure) = invocation.failure(&ran) else {
                (checked.outcome, checked.detail) = (Outcome::Passed, String::new());
                continue;
            };
            let has_verdict = ran.is_ok_and(|finished| {
                finished.ending != Ending::TimedOut && !NOT_STARTED.contains(&finished.ending)
            });
            let (outcome, lead) = if has_verdict {
                (Outcome::Failed, "A check fails")
            } else {
                (Outcome::NotVerified, "Not verified")
            };
            return RunResult {
                outcome,
                detail: format!("{lead}: {failure}"),
                failed: vec![invocation.shown],
                ..checked
            };
        }
        checked
    }

    fn affected_tests(&mut self, changes: &Changes, deadline: Instant) -> RunResult {
        let project = Path::new(&self.layer.anchor);
        let Changes { repo, baseline, files } = changes;
        let report = affected::verify(repo, baseline, files, &self.test_settings(), project, deadline);
        report.for_user.iter().for_each(|notice| self.tell_user(notice));
        let outcome = match report.outcome {
            affected::Outcome::Passed => Outcome::Passed,
            affected::Outcome::Failed | affected::Outcome::Weakened => Outcome::Failed,
            affected::Outcome::NotVerified => Outcome::NotVerified,
        };
        RunResult { ran: report.ran, failed: report.failed, ..result(outcome, report.for_model) }
    }

    /// The `[tests]` table of the innermost trusted layer for this project.
    fn test_settings(&self) -> affected::Settings {
        let of_project = self.stage.layers.iter().rev().filter(|layer| layer.anchor == self.layer.anchor);
        of_project
            .filter_map(|layer| layer.tests().filter(|_| self.stage.world.trusts(layer)))
            .next()
            .unwrap_or_default()
    }
}

fn remember(path: &Path, content: String) -> std::io::Result<()> {
    let mut passes = Locked::<Vec<String>>::open(path)?;
    passes.insert(0, content);
    passes.truncate(REMEMBERED_PASSES);
    passes.save()
}
