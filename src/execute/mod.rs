//! Carries out what the engine found: words the answer, runs commands and holds gates.

pub mod background;
mod command;
mod fill;
mod gate;
mod record;
mod run;
mod speak;
mod stop;

use std::time::Instant;

pub use self::record::{event_of, logged, record_of};
use self::stop::StopBlock;
use crate::audit::{self, RunResult};
use crate::engine::{Evaluation, Facts, MatchedRule};
use crate::event::{Ability, Answer, Event, Verdict};
use crate::paths;
use crate::rules::template::Template;
use crate::rules::{Action, Layer, Once};
use crate::system::SystemFacts;
use crate::text::{printable, shorten};

/// One event being acted on.
pub struct Executor<'a> {
    /// The event.
    pub event: &'a Event,
    /// The rules that it was judged by.
    pub layers: &'a [Layer],
    /// The judgement.
    pub outcome: &'a Evaluation,
    /// The machine.
    pub world: &'a SystemFacts,
    /// The event's record in the audit log, so far.
    pub record: &'a audit::Record,
    /// When the answer is due.
    pub deadline: Instant,
}

/// What came of an event's actions.
#[derive(Debug, Default)]
pub struct ExecutionResult {
    /// What to tell the host.
    pub answer: Answer,
    /// One entry for the audit log for each hit.
    pub hits: Vec<audit::Hit>,
    complaints: Vec<StopBlock>,
}

/// One hit being acted on.
struct RuleRun<'a> {
    stage: &'a Executor<'a>,
    hit: &'a MatchedRule,
    layer: &'a Layer,
    done: &'a mut ExecutionResult,
    has_logged_start: bool,
}

impl Executor<'_> {
    /// Performs every hit's action, in rule order.
    pub fn perform(&self) -> ExecutionResult {
        let mut done = ExecutionResult::default();
        for refusal in self.outcome.refusals.iter().filter(|_| self.event.name.can(Ability::Ask)) {
            done.answer.decide(refusal.verdict, refusal.reason.clone());
        }
        done.answer.rewritten.clone_from(&self.outcome.rewritten);
        for hit in &self.outcome.hits {
            let started = Instant::now();
            let mut act = RuleRun {
                stage: self,
                hit,
                layer: &self.layers[hit.layer],
                done: &mut done,
                has_logged_start: false,
            };
            let result = act.perform();
            // A gate that still holds something back has yet to do its job.
            let counts = |result: &RunResult| match hit.rule.action {
                Action::Gate(_) => result.outcome == audit::Outcome::Passed,
                _ => result.outcome != audit::Outcome::Skipped,
            };
            if result.as_ref().is_none_or(counts) {
                act.count_firing();
            }
            done.hits.push(audit::Hit {
                micros: started.elapsed().as_micros() as u64,
                result,
                ..logged(hit)
            });
        }
        if self.event.name.is_stop() {
            stop::settle(self, &mut done);
            gate::settle(self, &done);
        }
        if done.answer.verdict() == Some(Verdict::Deny) {
            done.answer.rewritten = None;
        }
        done
    }
}

impl RuleRun<'_> {
    fn perform(&mut self) -> Option<RunResult> {
        match &self.hit.rule.action {
            Action::Decide(_, reason) => self.decide(reason),
            Action::Inject(wording) => return self.speak(wording, speak::Audience::Model),
            Action::Notify(wording) => return self.speak(wording, speak::Audience::User),
            Action::Run(shell) => return Some(self.run(shell)),
            Action::Background(shell) => return Some(self.start(shell)),
            Action::Script(shell) => return Some(self.script(shell)),
            Action::Gate(gate) => return Some(self.gate(gate)),
            // The engine has made the rewrite, and a judge is the host's own entry.
            Action::Rewrite(_) | Action::Judge(_) => {}
        }
        None
    }

    fn decide(&mut self, reason: &Template) {
        let is_plain = reason.placeholders().next().is_none() || !self.stage.world.trusts(self.layer);
        let mut reason = if is_plain { reason.0.clone() } else { self.text(reason) };
        reason.extend(self.hit.doubt().map(|doubt| format!(" {doubt}")));
        let reason = self.signed(&reason);
        match self.hit.verdict() {
            _ if self.stage.event.name.is_stop() => self.complain(StopBlock::once_a_turn(reason)),
            // An unknown path could be that of any rule, and one such reason is enough.
            Some(_) if self.hit.doubt().is_some() && self.done.answer.verdict() >= Some(Verdict::Ask) => {}
            Some(verdict) => self.done.answer.decide(verdict, reason),
            None => {}
        }
    }

    /// `text` with the rule's id, and the part of the call that it is about where that is not obvious.
    fn signed(&self, text: &str) -> String {
        let part = self
            .hit
            .matches
            .first()
            .filter(|_| self.hit.verdict().is_some() && !self.hit.after_rewrite)
            .and_then(|found| {
                let commands = &self.stage.outcome.effects.get(found.call?)?.commands;
                let command = || {
                    self.stage.event.calls[found.call?]
                        .shell_text()?
                        .get(commands.get(found.command?)?.span.clone())
                };
                found
                    .path
                    .as_ref()
                    .map(|(_, path)| {
                        paths::below(path, &self.layer.anchor).filter(|rest| !rest.is_empty()).unwrap_or(path)
                    })
                    .or_else(|| command().filter(|_| commands.len() > 1))
            });
        let part = part.map(|part| format!(", on `{}`", printable(&shorten(part, 120)))).unwrap_or_default();
        let gap = if text.contains('\n') { "\n" } else { " " };
        format!("{}{gap}[rulehook: {}{part}]", text.trim_end(), self.hit.rule.id).trim_start().to_owned()
    }

    fn complain(&mut self, complaint: StopBlock) {
        let hit = self.done.hits.len();
        self.done.complaints.push(StopBlock { hit, ..complaint });
    }

    fn tell_user(&mut self, text: &str) {
        let notice = self.signed(text);
        self.done.answer.notices.push(notice);
    }

    fn count_firing(&self) {
        let Some(once) = self.hit.rule.once else { return };
        let files = if once == Once::File { self.hit.files() } else { vec![""] };
        self.stage
            .world
            .session
            .note(|state| files.iter().for_each(|file| _ = state.fire(&self.hit.rule.id, once, file)));
    }
}

fn result(outcome: audit::Outcome, detail: impl Into<String>) -> RunResult {
    RunResult { outcome, detail: detail.into(), ..RunResult::default() }
}
