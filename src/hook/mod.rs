//! `rulehook hook`: one payload in, one answer out.
//!
//! A host lets a call through if the hook crashes, hangs or prints one stray byte. So every path here ends in a valid
//! answer. If rulehook itself fails before a tool call, the answer asks the user.

mod approvals;
mod duplicate;
mod notices;
pub mod probe;
mod respond;

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use crate::audit::{self, Record};
use crate::event::{Ability, Answer, Event, Verdict};
use crate::host::{self, DecodeError};
use crate::host_config;

/// Answers `payload` in its host's format. This fails only if the host can't be identified from the payload.
pub fn answer(payload: &[u8]) -> Result<String, DecodeError> {
    let started = Instant::now();
    let log_failure = |record| {
        if let Err(error) = audit::append(record) {
            debug_log!("can't write the audit log: {error}");
        }
    };
    answer_with(payload, |event| respond::respond(event, started), log_failure)
}

fn answer_with(
    payload: &[u8],
    respond: impl FnOnce(&mut Event) -> Answer,
    log_failure: impl FnOnce(Record),
) -> Result<String, DecodeError> {
    let mut request = host::decode(payload, host_config::mcp_servers)?;
    let answer = duplicate::answer_once(&mut request, payload, |request| {
        let answer = match (&request.fault, &mut request.event) {
            (Some(fault), _) => Err(fault.clone()),
            (None, Some(event)) => catch_panic(|| respond(event)),
            (None, None) => Ok(Answer::default()),
        };
        answer.unwrap_or_else(|cause| {
            debug_log!("can't check the event: {cause}");
            let answer = fail_safe_answer(request.event.as_ref(), &cause);
            if let Some(event) = &request.event {
                log_failure(Record::of_event(event, &[]).with_answer(&answer));
            }
            answer
        })
    });
    Ok(request.render(&answer))
}

fn catch_panic(respond: impl FnOnce() -> Answer) -> Result<Answer, String> {
    panic::catch_unwind(AssertUnwindSafe(respond)).map_err(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("a bug kept it from checking this ({})", message.unwrap_or("a panic"))
    })
}

/// The answer to an event that could not be checked.
fn fail_safe_answer(event: Option<&Event>, cause: &str) -> Answer {
    let message = format!("rulehook: {cause}.");
    let mut answer = Answer { notices: vec![message.clone()], ..Answer::default() };
    if event.is_none_or(|event| event.name.can(Ability::Ask)) {
        answer.decide(Verdict::Ask, message);
    }
    answer
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The host's answer and the log's record when responding to `event` panics.
    fn after_a_panic(event: &str) -> (Value, Record) {
        let payload = json!({
            "hook_event_name": event,
            "session_id": "s",
            "transcript_path": "/home/dev/.claude/projects/app/s.jsonl",
            "cwd": "/app",
            "tool_name": "Bash",
            "tool_input": {"command": "ls"},
        });
        let mut logged = None;
        let respond = |event: &mut Event| panic!("no rule for {}", event.name);
        let answer = answer_with(payload.to_string().as_bytes(), respond, |record| logged = Some(record));
        (serde_json::from_str(&answer.unwrap()).unwrap(), logged.unwrap())
    }

    #[test]
    fn a_panic_before_a_tool_call_asks_the_user() {
        let (answer, record) = after_a_panic("PreToolUse");
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "ask");
        assert_eq!(
            answer["hookSpecificOutput"]["permissionDecisionReason"],
            "rulehook: a bug kept it from checking this (no rule for PreToolUse)."
        );
        assert_eq!(record.verdict, Some(Verdict::Ask));
    }

    #[test]
    fn a_panic_at_a_stop_tells_the_user_and_does_not_block() {
        let (answer, record) = after_a_panic("Stop");
        let message = "rulehook: a bug kept it from checking this (no rule for Stop).";
        assert_eq!(answer, json!({"systemMessage": message}));
        assert_eq!(record.verdict, None);
    }
}
