//! The one budget for everything that sends the model back at a stop, so that it is never trapped.

use super::{ExecutionResult, Executor};
use crate::audit::{self, Outcome};
use crate::engine::Facts;
use crate::event::{Event, EventName, Verdict};
use crate::rules::{Layer, Once, Scope};
use crate::session::State;
use crate::text::{printable, shorten};

const DEFAULT_ATTEMPTS: u32 = 3;
const MAX_NAMED_FAILURES: usize = 3;
const MAX_BRIEF_BYTES: usize = 240;

/// A rule's wish to send the model back.
#[derive(Debug)]
pub struct StopBlock {
    pub reason: String,
    /// The index of the rule's hit.
    pub hit: usize,
    pub repeats: bool,
    /// The rule's own budget.
    pub attempts: Option<u32>,
}

impl StopBlock {
    pub fn once_a_turn(reason: String) -> Self {
        Self { reason, hit: 0, repeats: false, attempts: None }
    }

    pub fn until_fixed(reason: String, attempts: Option<u32>) -> Self {
        Self { reason, hit: 0, repeats: true, attempts }
    }
}

/// Why this stop is not one to hold, if it isn't.
pub fn reason_to_let_go(event: &Event) -> Option<&'static str> {
    match event.name {
        _ if event.interrupted => Some("the turn was cut short"),
        EventName::Stop if event.background_agents => Some("background agents are still at work"),
        // The host's own helpers, such as the one that compacts, have no type.
        EventName::SubagentStop if event.agent_type.as_deref().unwrap_or_default().is_empty() => {
            Some("this is the host's own helper")
        }
        _ => None,
    }
}

/// Sends the model back with the complaints that the budget allows, and tells the user of the rest.
pub fn settle(stage: &Executor, done: &mut ExecutionResult) {
    let session = &stage.world.session;
    let complaints = std::mem::take(&mut done.complaints);
    if complaints.is_empty() || reason_to_let_go(stage.event).is_some() {
        return;
    }
    let spend = |state: &mut State| {
        let is_heard = |complaint: &StopBlock| {
            let speaker = format!(
                "{}\0{}",
                stage.event.agent_id.as_deref().unwrap_or_default(),
                done.hits[complaint.hit].rule
            );
            state.turn.sent_back < complaint.attempts.unwrap_or_else(|| budget(stage, complaint))
                && (complaint.repeats || state.fire(&speaker, Once::Turn, ""))
        };
        let heard: Vec<bool> = complaints.iter().map(is_heard).collect();
        state.turn.sent_back += u32::from(heard.contains(&true));
        heard
    };
    // Attempts that can't be counted could go on for ever.
    let (heard, lead) = match session.update(spend) {
        Ok(heard) => (
            heard,
            format!(
                "The agent may stop after {} attempts, but this still fails",
                session.state().turn.sent_back
            ),
        ),
        Err(error) => (
            vec![false; complaints.len()],
            format!(
                "The agent may stop, as its attempts can't be counted ({error}), so its work is not verified. This fails"
            ),
        ),
    };
    let is_let_go = !heard.contains(&true);
    for (complaint, is_heard) in complaints.into_iter().zip(heard) {
        if is_heard {
            done.answer.decide(Verdict::Deny, complaint.reason);
        } else if complaint.repeats && is_let_go {
            let hit = &mut done.hits[complaint.hit];
            let (what, id) = (brief(hit, &complaint.reason), &stage.record.id);
            done.answer
                .notices
                .push(format!("{lead}: {what}. See `rulehook explain {id}`. [rulehook: {}]", hit.rule));
            if let Some(result) = &mut hit.result {
                result.outcome =
                    if result.outcome == Outcome::Weakened { Outcome::Weakened } else { Outcome::GaveUp };
                if result.detail.is_empty() {
                    result.detail = complaint.reason;
                }
            }
        }
    }
}

/// What fails, in a few words: the first names, or else the first line of the `reason`.
fn brief(hit: &audit::Hit, reason: &str) -> String {
    let failed = hit.result.as_ref().map_or(&[][..], |result| &result.failed);
    let (named, rest) = failed.split_at(failed.len().min(MAX_NAMED_FAILURES));
    let names = if named.is_empty() {
        reason.lines().next().unwrap_or_default().to_owned()
    } else {
        named.join(", ")
    };
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    printable(&shorten(&names.replace('\n', " "), MAX_BRIEF_BYTES)).trim_end_matches('.').to_owned() + &more
}

/// The innermost `attempts`. For a rule of the user's own, a project can only raise it.
fn budget(stage: &Executor, complaint: &StopBlock) -> u32 {
    let trusted =
        stage.layers.iter().rev().filter(|layer| layer.attempts().is_some() && stage.world.trusts(layer));
    let innermost = trusted.filter_map(Layer::attempts).next().unwrap_or(DEFAULT_ATTEMPTS);
    let id = &stage.outcome.hits[complaint.hit].rule.id;
    let user = stage
        .layers
        .iter()
        .find(|layer| layer.scope == Scope::User && layer.entries().any(|entry| entry.id == id));
    user.map_or(innermost, |user| innermost.max(user.attempts().unwrap_or(DEFAULT_ATTEMPTS)))
}
