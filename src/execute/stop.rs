//! Blocks a stop as far as the session's budget allows, and tells the user what is left failing.

use super::{ActionContext, Execution, Executor};
use crate::action_result::Status;
use crate::event::{Event, EventName, Verdict};
use crate::rules::{Action, Condition, Layer, Once, Scope, TextSource};
use crate::session::{Key, StopRequest};
use crate::text::{printable, shorten};

const DEFAULT_ATTEMPTS: u32 = 3;
const MAX_NAMED_FAILURES: usize = 3;
const MAX_SUMMARY_BYTES: usize = 240;

/// A rule's reason to send the model back to work.
#[derive(Debug)]
pub struct StopBlock {
    reason: String,
    repeats: bool,
    /// The rule's own limit on attempts, which overrides the `attempts` setting.
    attempts: Option<u32>,
}

impl StopBlock {
    pub fn once_a_turn(reason: String) -> Self {
        Self { reason, repeats: false, attempts: None }
    }

    pub fn until_fixed(reason: String, attempts: Option<u32>) -> Self {
        Self { reason, repeats: true, attempts }
    }
}

/// The reason why this stop is never blocked, or `None` for an ordinary stop.
pub fn exemption(event: &Event) -> Option<&'static str> {
    match event.name {
        _ if event.interrupted => Some("the turn was cut short"),
        EventName::Stop if event.background_agents => Some("background agents are still at work"),
        // Don't block the host's internal subagents, such as the one that compacts the context. They have no agent
        // type.
        EventName::SubagentStop if event.agent_type.as_deref().unwrap_or_default().is_empty() => {
            Some("this is the host's own helper")
        }
        _ => None,
    }
}

/// Whether a rule's message should be given at this stop. A message from an earlier turn is repeated only if this turn
/// changed a file. A rule with a condition on the prompt or the payload always gives its message.
pub fn claim_reminder(context: &ActionContext) -> bool {
    let ActionContext { rule, session, .. } = context;
    let conditions = &rule.hit.rule.conditions;
    let is_reminder = match rule.hit.rule.action {
        Action::Decide(..) => rule.hit.rule.every.is_none(),
        Action::Notify(TextSource::Text(_)) => conditions.any(&|condition| condition.key().lists_files()),
        _ => false,
    };
    let is_about_words =
        conditions.any(&|condition| matches!(condition, Condition::Prompt(_) | Condition::Field(..)));
    if !is_reminder || is_about_words || rule.event.name != EventName::Stop || exemption(rule.event).is_some()
    {
        return true;
    }
    let key = Key::Reminded { rule: rule.id(), anchor: &rule.layer.anchor };
    let is_due = !session.has_seen(key, Once::Session) || session.may_have_edited_in_turn();
    session.mark_seen(&[key], Once::Session);
    is_due
}

/// Adds to the answer the `blocks` that the attempt limit allows. Each block has the index of its matched rule.
pub fn apply_budget(executor: &Executor, blocks: Vec<(usize, StopBlock)>, execution: &mut Execution) {
    if blocks.is_empty() {
        return;
    }
    let mut requests = Vec::new();
    for (hit, block) in &blocks {
        let rule = &executor.evaluated.evaluation.hits[*hit].rule.id;
        let max_attempts = block.attempts.unwrap_or_else(|| configured_attempts(executor, rule));
        requests.push(StopRequest { rule, repeats: block.repeats, max_attempts });
    }
    let granted = executor.session.spend_stop_attempt(&requests);
    // If the attempt count can't be saved, let the agent stop. Otherwise it could be sent back forever.
    if let Ok(granted) = &granted
        && granted.contains(&true)
    {
        for ((_, block), _) in blocks.into_iter().zip(granted).filter(|(_, is_granted)| **is_granted) {
            execution.answer.decide(Verdict::Deny, block.reason);
        }
        return;
    }
    let lead = match granted {
        Ok(_) => {
            format!(
                "The agent may stop after {} attempts, but this still fails",
                executor.session.blocked_stops()
            )
        }
        Err(error) => format!(
            "The agent may stop, as its attempts can't be counted ({error}), so its work is not verified. This fails"
        ),
    };
    for ((hit, block), request) in blocks.into_iter().zip(requests).filter(|(_, request)| request.repeats) {
        let Some(result) = &mut execution.actions[hit].result else { continue };
        let (summary, id) = (summarize(&result.failed, &block.reason), &executor.record.id);
        let notice = format!("{lead}: {summary}. See `rulehook explain {id}`. [rulehook: {}]", request.rule);
        execution.answer.notices.push(notice);
        if result.status != Status::Weakened {
            result.status = Status::GaveUp;
        }
        if result.detail.is_empty() {
            result.detail = block.reason;
        }
    }
}

/// The first few names of what failed, or else the first line of the `reason`.
fn summarize(failed: &[String], reason: &str) -> String {
    let (named, rest) = failed.split_at(failed.len().min(MAX_NAMED_FAILURES));
    let names = if named.is_empty() {
        reason.lines().next().unwrap_or_default().to_owned()
    } else {
        named.join(", ")
    };
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    printable(&shorten(&names.replace('\n', " "), MAX_SUMMARY_BYTES)).trim_end_matches('.').to_owned() + &more
}

/// The innermost trusted `attempts` setting. For a managed or user rule, other layers can only raise the limit.
fn configured_attempts(executor: &Executor, rule: &str) -> u32 {
    let layers = executor.evaluated.layers;
    let own = |layer: &Layer| layer.settings().attempts;
    let innermost = layers.iter().rfind(|layer| own(layer).is_some() && executor.facts.trusts(layer));
    let attempts = innermost.and_then(own).unwrap_or(DEFAULT_ATTEMPTS);
    let owners = layers.iter().filter(|layer| layer.scope != Scope::Project && layer.defines(rule));
    owners.map(|layer| own(layer).unwrap_or(DEFAULT_ATTEMPTS)).fold(attempts, u32::max)
}
