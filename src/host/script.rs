//! Reads what a hook script written for Claude Code meant by its exit status and output.

use serde_json::Value;

use crate::event::{Ability, Answer, EventName, Verdict};

/// The variable in which hook scripts expect the project's root.
pub const SCRIPT_PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// The exit status by which a script refuses.
const REFUSAL: i32 = 2;

/// The answer that a script gave, or how it failed.
pub fn script_answer(exit: i32, stdout: &str, stderr: &str, event: EventName) -> Result<Answer, String> {
    let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
    let mut answer = Answer::default();
    match stdout.starts_with('{').then(|| serde_json::from_str::<Value>(stdout)) {
        Some(Ok(json)) => read_json(&json, event, &mut answer)?,
        Some(Err(error)) if exit == 0 => return Err(format!("its output is not valid JSON ({error})")),
        None if exit == 0 && !stdout.is_empty() && takes_plain_context(event) => {
            answer.context.push(stdout.into())
        }
        _ => {}
    }
    match exit {
        0 => {}
        _ if answer.verdict() == Some(Verdict::Deny) => {}
        REFUSAL => refuse(if stderr.is_empty() { stdout } else { stderr }, event, &mut answer),
        _ => return Err(format!("it exited with status {exit}\n{stderr}").trim_end().to_owned()),
    }
    Ok(answer)
}

fn takes_plain_context(event: EventName) -> bool {
    event == EventName::SessionStart || event.can(Ability::Prompt)
}

fn read_json(json: &Value, event: EventName, answer: &mut Answer) -> Result<(), String> {
    let specific = &json["hookSpecificOutput"];
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    answer.notices.extend(text(&json["systemMessage"]));
    answer.rewritten = text(&specific["updatedInput"]["command"]).filter(|_| event.can(Ability::Ask));
    if specific["updatedInput"].is_object() && answer.rewritten.is_none() {
        return Err("its `updatedInput` changes something other than a shell command".to_owned());
    }
    match text(&specific["additionalContext"]) {
        // Context at a stop sends the model back to work.
        Some(context) if event.is_stop() => refuse(&context, event, answer),
        context => answer.context.extend(context),
    }
    for (verdict, reason) in [
        (&specific["permissionDecision"], &specific["permissionDecisionReason"]),
        (&specific["decision"]["behavior"], &specific["decision"]["message"]),
        (&json["decision"], &json["reason"]),
        // Also read the field names that Cursor uses. Ignoring them would silently disable a guard script written for
        // Cursor.
        (&json["permission"], json.get("agent_message").unwrap_or(&json["user_message"])),
    ] {
        let reason = text(reason).unwrap_or_default();
        match verdict.as_str() {
            None => {}
            Some("deny" | "block") => refuse(&reason, event, answer),
            Some("ask" | "defer") if event.can(Ability::Ask) => answer.decide(Verdict::Ask, reason),
            Some("allow" | "approve") if event.can(Ability::Allow) => answer.decide(Verdict::Allow, reason),
            Some("ask" | "defer" | "allow" | "approve") => {}
            Some(other) => return Err(format!("its decision `{other}` is not one that hooks can give")),
        }
    }
    if json["continue"] == false {
        let reason = text(&json["stopReason"]).unwrap_or_default();
        if event.is_stop() {
            // If the script asks to end the turn, that wins over its request to send the model back to work.
            answer.decision = None;
            answer.notices.extend(Some(reason).filter(|reason| !reason.is_empty()));
        } else {
            refuse(&reason, event, answer);
        }
    }
    Ok(())
}

/// Denies the event. If the event can't be denied, the reason goes to the model after a tool call, and otherwise to the
/// user.
fn refuse(reason: &str, event: EventName, answer: &mut Answer) {
    let reason =
        if reason.is_empty() { "A hook script refused, and gave no reason." } else { reason }.to_owned();
    if event.can(Ability::Deny) {
        answer.decide(Verdict::Deny, reason);
    } else if event.can(Ability::Output) {
        answer.context.push(reason);
    } else {
        answer.notices.push(reason);
    }
}

#[cfg(test)]
mod tests {
    use EventName::*;

    use super::*;

    fn meaning(exit: i32, stdout: &str, event: EventName) -> String {
        let answer = match script_answer(exit, stdout, "stderr\n", event) {
            Ok(answer) => answer,
            Err(error) => return format!("error: {error}"),
        };
        let decision = answer.decision.map(|decision| format!("{}: {}", decision.verdict, decision.reason));
        let parts = (decision.into_iter())
            .chain(answer.rewritten.map(|text| format!("rewrite: {text}")))
            .chain(answer.context.iter().map(|text| format!("context: {text}")))
            .chain(answer.notices.iter().map(|text| format!("notice: {text}")));
        parts.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn scripts_are_understood_as_their_host_understands_them() {
        let deny =
            r#"{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no"}}"#;
        let allow = r#"{"decision": "approve", "reason": "fine"}"#;
        for (exit, stdout, event, expected) in [
            (0, "", PreToolUse, ""),
            (0, "chatter", PreToolUse, ""),
            (0, "branch: main", SessionStart, "context: branch: main"),
            (2, "", PreToolUse, "deny: stderr"),
            (2, allow, PreToolUse, "deny: stderr"),
            (2, "", PostToolUse, "context: stderr"),
            (2, "", SessionEnd, "notice: stderr"),
            (0, deny, PreToolUse, "deny: no"),
            (1, deny, PreToolUse, "deny: no"),
            (0, allow, PreToolUse, "allow: fine"),
            (0, allow, Stop, ""),
            (1, allow, PreToolUse, "error: it exited with status 1\nstderr"),
            (
                0,
                r#"{"decision": "block", "reason": "more", "systemMessage": "hi"}"#,
                Stop,
                "deny: more, notice: hi",
            ),
            (0, r#"{"decision": "block", "continue": false, "stopReason": "done"}"#, Stop, "notice: done"),
            (0, r#"{"hookSpecificOutput": {"updatedInput": {"command": "ls"}}}"#, PreToolUse, "rewrite: ls"),
            (
                0,
                r#"{"decision": "nope"}"#,
                PreToolUse,
                "error: its decision `nope` is not one that hooks can give",
            ),
        ] {
            assert_eq!(meaning(exit, stdout, event), expected, "{exit} {stdout} on {event}");
        }
        assert!(meaning(0, "{nope", PreToolUse).starts_with("error: its output is not valid JSON"));
    }

    #[test]
    fn exit_code_2_denies() {
        let answer = script_answer(2, "", "Not on main.\n", EventName::PreToolUse).unwrap();
        assert_eq!(answer.verdict(), Some(Verdict::Deny));
    }
}
