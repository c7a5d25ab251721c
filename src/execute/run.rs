//! `run` and `script`: commands that the hook waits for.

use super::stop::StopBlock;
use super::{RuleRun, result};
use crate::audit::{Outcome, RunResult};
use crate::event::{Ability, Answer, Verdict};
use crate::host;
use crate::process::Ending;
use crate::rules::CommandSpec;

pub const NO_FILES: &str = "none of the matched files exists";

/// The shell's exit codes for a command that it can't find or start.
pub const NOT_STARTED: [Ending; 2] = [Ending::Exited(126), Ending::Exited(127)];

impl RuleRun<'_> {
    pub(super) fn run(&mut self, shell: &CommandSpec) -> RunResult {
        let (ran, _) = self.run_all(shell);
        if ran.outcome == Outcome::Failed {
            let failure = self.signed(&ran.detail);
            match self.stage.event.name {
                name if name.is_stop() => self.complain(StopBlock::once_a_turn(failure)),
                name if name.can(Ability::Inject) => self.done.answer.context.push(failure),
                _ => self.done.answer.notices.push(failure),
            }
        }
        ran
    }

    /// Makes every run of `shell`, with the payload on its stdin. Also gives the output of those that succeed.
    pub(super) fn run_all(&self, shell: &CommandSpec) -> (RunResult, String) {
        let invocations = self.invocations(shell);
        if invocations.is_empty() {
            return (result(Outcome::Skipped, NO_FILES), String::new());
        }
        let (mut failures, mut output) = (Vec::new(), String::new());
        for invocation in &invocations {
            let ran = invocation.job(self.stage.deadline).stdin(self.payload()).spare_leftovers().run();
            self.stage.world.scans.invalidate();
            match invocation.failure(&ran) {
                Some(failure) => failures.push(failure),
                None => output.extend(ran.map(|finished| finished.stdout)),
            }
        }
        let outcome = if failures.is_empty() { Outcome::Passed } else { Outcome::Failed };
        let ran = invocations.into_iter().map(|invocation| invocation.shown).collect();
        (RunResult { ran, ..result(outcome, failures.join("\n")) }, output)
    }

    pub(super) fn payload(&self) -> String {
        format!("{}\n", self.stage.event.payload())
    }

    pub(super) fn script(&mut self, shell: &CommandSpec) -> RunResult {
        let mut all = result(Outcome::Skipped, "");
        for invocation in self.invocations(shell) {
            let ran = invocation.job(self.stage.deadline).stdin(self.payload()).spare_leftovers().run();
            self.stage.world.scans.invalidate();
            let failure = || invocation.failure(&ran).unwrap_or_default();
            let (answer, gave_no_answer) = match ran.as_ref().map(|finished| (finished.ending, finished)) {
                Ok((ending @ Ending::Exited(code), finished)) if !NOT_STARTED.contains(&ending) => (
                    host::script_answer(code, &finished.stdout, &finished.stderr, self.stage.event.name),
                    false,
                ),
                _ => (Err(failure()), true),
            };
            match answer {
                Ok(answer) => {
                    all.outcome =
                        if all.outcome == Outcome::Failed { Outcome::Failed } else { Outcome::Passed };
                    self.adopt(answer);
                }
                Err(fault) => {
                    // A guard script that never ran must not read as approval.
                    if gave_no_answer && self.stage.event.name.can(Ability::Ask) {
                        let reason =
                            self.signed(&format!("A hook script could not check this call: {fault}"));
                        self.done.answer.decide(Verdict::Ask, reason);
                    }
                    self.tell_user(&fault);
                    (all.outcome, all.detail) = (Outcome::Failed, fault);
                }
            }
            all.ran.push(invocation.shown);
        }
        all
    }

    fn adopt(&mut self, mut answer: Answer) {
        if self.stage.event.name.is_stop() {
            let refusal = answer
                .decision
                .take()
                .filter(|decision| decision.verdict == Verdict::Deny)
                .map(|decision| decision.reason);
            for reason in refusal.into_iter().chain(answer.context.drain(..)) {
                self.complain(StopBlock::until_fixed(self.signed(&reason), None));
            }
        }
        if let Some(decision) = answer.decision {
            let reason = self.signed(&decision.reason);
            self.done.answer.decide(decision.verdict, reason);
        }
        self.done.answer.rewritten = self.done.answer.rewritten.take().or(answer.rewritten);
        self.done.answer.context.append(&mut answer.context);
        self.done.answer.notices.append(&mut answer.notices);
    }
}
