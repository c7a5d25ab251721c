//! `gate`: holds a stop or a tool call until a check passes.

mod checks;
mod targets;

use self::targets::{Pending, Target};
use super::stop::StopBlock;
use super::{ExecutionResult, Executor, RuleRun, logged, result};
use crate::audit::{self, Outcome, Record, RunResult};
use crate::checkpoint::TreeRecord;
use crate::engine::{Facts, MatchedRule};
use crate::event::{EventName, Verdict};
use crate::rules::{Action, Check, Gate, Once};
use crate::store;
use crate::text::{printable, shorten};

/// The outcomes of a check, from the best to the worst.
const SEVERITY: [Outcome; 5] =
    [Outcome::Skipped, Outcome::Passed, Outcome::NotVerified, Outcome::Weakened, Outcome::Failed];

/// What came of a check in one place, or in all.
#[derive(Debug, Default)]
struct Checked {
    result: RunResult,
    /// One line for the user.
    summary: String,
    timed_out: bool,
    /// Something was started, and may have left files behind.
    has_run: bool,
}

impl From<RunResult> for Checked {
    fn from(result: RunResult) -> Self {
        Self { result, ..Self::default() }
    }
}

impl Checked {
    fn not_verified(cause: impl std::fmt::Display) -> Self {
        result(Outcome::NotVerified, format!("Not verified: {cause}.")).into()
    }

    /// Adds the check of another place. Only the worst outcome is worded.
    fn absorb(&mut self, other: Self) {
        let severity =
            |checked: &Self| SEVERITY.iter().position(|outcome| *outcome == checked.result.outcome);
        let order = severity(&other).cmp(&severity(self));
        if order.is_gt() {
            (self.result.outcome, self.result.detail, self.summary) =
                (other.result.outcome, other.result.detail, other.summary);
        } else if order.is_eq() {
            for (text, more) in
                [(&mut self.result.detail, other.result.detail), (&mut self.summary, other.summary)]
            {
                *text = format!("{text}\n{more}").trim().to_owned();
            }
        }
        self.result.changed.extend(other.result.changed);
        self.result.ran.extend(other.result.ran);
        self.result.failed.extend(other.result.failed);
        self.timed_out |= other.timed_out;
    }
}

impl RuleRun<'_> {
    pub(super) fn gate(&mut self, gate: &Gate) -> RunResult {
        if let Some(why) = self.reason_to_skip() {
            return result(Outcome::Skipped, why);
        }
        let Checked { mut result, summary, timed_out, .. } = self.check_everywhere(&gate.check);
        result.timed_out = timed_out;
        let preface = gate.reason.as_ref().map(|reason| self.text(reason) + "\n").unwrap_or_default();
        let report = self.signed(&format!("{preface}{}", result.detail));
        match result.outcome {
            Outcome::Skipped => {}
            Outcome::Passed if summary.is_empty() => {}
            Outcome::Passed => self.tell_user(&summary),
            Outcome::Weakened if !self.is_new_finding(&result) => {
                self.tell_user(if summary.is_empty() { &result.detail } else { &summary });
            }
            _ if !self.stage.event.name.is_stop() => self.done.answer.decide(Verdict::Deny, report),
            Outcome::Failed | Outcome::Weakened => {
                self.complain(StopBlock::until_fixed(report, gate.attempts))
            }
            _ => {
                // The model may have caused a hang, but it can't be blamed for a missing runner.
                if timed_out {
                    self.complain(StopBlock::once_a_turn(report));
                }
                self.tell_user(&result.detail);
            }
        }
        result
    }

    fn reason_to_skip(&self) -> Option<&'static str> {
        let Executor { event, world, .. } = self.stage;
        if !event.name.is_stop() {
            let verdicts = [self.stage.outcome.verdict(), self.done.answer.verdict()];
            return verdicts.contains(&Some(Verdict::Deny)).then_some("the call is refused anyway");
        }
        let activity = &world.session.state().activity;
        let is_reader =
            event.name == EventName::SubagentStop && activity.readers.contains(world.scans.agent());
        let has_nothing_new =
            !activity.has_written || activity.settled.contains(&stop_key(self.stage, self.hit));
        if is_reader || (has_nothing_new && !world.scans.may_have_missed_calls.get()) {
            return Some("nothing could have been written since the last check");
        }
        super::stop::reason_to_let_go(event)
    }

    fn check_everywhere(&mut self, check: &Check) -> Checked {
        // Every tree is scanned before any check runs, since one may write in another's tree.
        let targets: Vec<_> = self.targets(check).into_iter().map(|it| (self.pending(&it), it)).collect();
        let mut all = Checked::from(result(Outcome::Skipped, ""));
        for (pending, target) in &targets {
            all.absorb(match pending {
                Ok(pending) => self.check_at(target, pending.as_ref(), check),
                Err(error) => Checked::not_verified(error),
            });
        }
        if all.result.outcome != Outcome::Passed {
            return all;
        }
        let session = self.stage.world.session.id().unwrap_or_default();
        for pending in targets.iter().filter_map(|(pending, _)| pending.as_ref().ok()?.as_ref()) {
            // A command sees every file, but tests are chosen by the changes that were seen.
            let unfollowed = pending.unfollowed.first().filter(|_| matches!(check, Check::AffectedTests(_)));
            for (root, edits) in &pending.edits {
                // Edits that stay pending are only checked once more.
                let record = TreeRecord::of(root);
                if !edits.is_empty() {
                    let _ = record.note_pass(session, &self.gate_name(), edits);
                }
                if unfollowed.is_some() {
                    let _ = record.forget_unfollowed(session);
                }
            }
            if let Some(path) = unfollowed {
                let path = printable(&shorten(path, 120)).into_owned();
                all.absorb(Checked::not_verified(format!(
                    "{path} is in an ignored directory too large to follow"
                )));
            }
        }
        all
    }

    fn check_at(&mut self, target: &Target, pending: Option<&Pending>, check: &Check) -> Checked {
        let mut checked = match check {
            Check::Command(shell) => self.command_check(target, pending, shell),
            Check::AffectedTests(timeout) => self.affected_tests(target, pending, *timeout),
        };
        let world = self.stage.world;
        if let Some(pending) = pending {
            checked.result.changed = pending.changes.iter().map(|change| change.path.to_string()).collect();
            pending.edits.iter().filter(|_| checked.has_run).for_each(|(root, _)| world.note_check(root));
        }
        if target.anchor != world.resolve(&self.layer.anchor) {
            for text in
                [&mut checked.result.detail, &mut checked.summary].into_iter().filter(|it| !it.is_empty())
            {
                *text = format!("In {}: {text}", printable(&target.anchor));
            }
        }
        checked
    }

    /// Whether the model has yet to hear of these switched-off tests. What can't be noted is not new.
    fn is_new_finding(&self, weakened: &RunResult) -> bool {
        let findings = if weakened.failed.is_empty() {
            std::slice::from_ref(&weakened.detail)
        } else {
            &weakened.failed
        };
        let topic = format!("{}\0weakened", self.hit.rule.id);
        let new = self.stage.world.session.update(|state| {
            findings.iter().filter(|finding| state.fire(&topic, Once::Session, finding)).count()
        });
        new.is_ok_and(|count| count > 0)
    }

    /// Logs that the check has begun, so that one that is cut off leaves a record.
    fn log_start(&mut self) {
        if std::mem::replace(&mut self.has_logged_start, true) {
            return;
        }
        let hit = audit::Hit { result: Some(result(Outcome::Started, "")), ..logged(self.hit) };
        // The event's own record reports a log that can't be written.
        let _ = audit::append(Record { id: Record::new().id, hits: vec![hit], ..self.stage.record.clone() });
    }
}

/// Notes the gates that have had their last word at this stop, which rest until the next write.
pub(super) fn settle(stage: &Executor, done: &ExecutionResult) {
    if super::stop::reason_to_let_go(stage.event).is_some() {
        return;
    }
    let is_sent_back = done.answer.verdict() == Some(Verdict::Deny);
    for (hit, logged) in stage.outcome.hits.iter().zip(&done.hits) {
        let (Action::Gate(_), Some(result)) = (&hit.rule.action, &logged.result) else { continue };
        let is_open = is_sent_back && matches!(result.outcome, Outcome::Failed | Outcome::Weakened);
        if result.outcome != Outcome::Skipped && !is_open {
            stage.world.session.note(|state| _ = state.activity.settled.insert(stop_key(stage, hit)));
        }
    }
}

fn stop_key(stage: &Executor, hit: &MatchedRule) -> String {
    store::key(&format!("{}\0{}\0{}", stage.event.name, stage.layers[hit.layer].anchor, hit.rule.id))
}
