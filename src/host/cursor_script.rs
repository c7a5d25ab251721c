//! Lets a hook script that was written for Cursor run on any host.

use std::fs;

use serde_json::{Value, json};

use super::payload::PAYLOAD_LIMIT;
use crate::event::Event;
use crate::paths;
use crate::rules::CursorEvent;

/// The variable in which Cursor's scripts expect the project's root.
pub const PROJECT_VARIABLE: &str = "CURSOR_PROJECT_DIR";

/// Cursor's name for each tool that it names differently.
pub const TOOL_NAMES: [(&str, &str); 6] = [
    ("Bash", "Shell"),
    ("PowerShell", "Shell"),
    ("Edit", "Write"),
    ("MultiEdit", "Write"),
    ("NotebookEdit", "Write"),
    ("Agent", "Task"),
];

/// `event` as Cursor would send it under the name `wire`, in the workspace at `root`.
pub fn payload(event: &Event, wire: CursorEvent, root: &str) -> Value {
    let mut payload = event.payload().clone();
    let input = payload["tool_input"].clone();
    let tool = payload["tool_name"].as_str().unwrap_or_default().to_owned();
    let mcp = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    let response = &payload["tool_response"];
    let output = response.as_str().map_or_else(|| response.to_string(), str::to_owned);

    let own = match wire {
        CursorEvent::BeforeShellExecution => json!({"command": input["command"]}),
        CursorEvent::AfterShellExecution => {
            let printed = response["stdout"].as_str().or(payload["error"].as_str());
            json!({"command": input["command"], "output": printed.unwrap_or(&output)})
        }
        CursorEvent::BeforeMcpExecution | CursorEvent::AfterMcpExecution => json!({
            "mcp_server_name": mcp.map(|(server, _)| server),
            "tool_name": mcp.map(|(_, tool)| tool),
            "tool_input": input.to_string(),
            "result_json": output,
        }),
        CursorEvent::BeforeReadFile => {
            let path = paths::join(&event.cwd, input["file_path"].as_str().unwrap_or_default());
            json!({"file_path": input["file_path"], "content": content(&path), "attachments": []})
        }
        CursorEvent::AfterFileEdit => {
            let new = input.get("new_string").or(input.get("content"));
            let edit =
                json!([{"old_string": input["old_string"].as_str().unwrap_or_default(), "new_string": new}]);
            let file = input.get("file_path").or(input.get("notebook_path"));
            json!({"file_path": file, "edits": input.get("edits").unwrap_or(&edit)})
        }
        CursorEvent::PreToolUse | CursorEvent::PostToolUse | CursorEvent::PostToolUseFailure => {
            let renamed = TOOL_NAMES.iter().find(|(canonical, _)| *canonical == tool).map(|(_, name)| *name);
            let name =
                mcp.map_or_else(|| renamed.unwrap_or(&tool).to_owned(), |(_, tool)| format!("MCP:{tool}"));
            json!({"tool_name": name, "tool_output": output, "error_message": payload["error"]})
        }
        CursorEvent::Stop | CursorEvent::SubagentStop => json!({
            "status": payload["status"].as_str().unwrap_or("completed"),
            "loop_count": payload["loop_count"].as_u64().unwrap_or((payload["stop_hook_active"] == true).into()),
            "subagent_type": payload["agent_type"],
        }),
        CursorEvent::SubagentStart => json!({"subagent_type": payload["agent_type"]}),
        CursorEvent::BeforeSubmitPrompt
        | CursorEvent::SessionStart
        | CursorEvent::SessionEnd
        | CursorEvent::PreCompact => json!({}),
    };
    for (key, value) in own.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        payload[key] = value.clone();
    }
    payload["hook_event_name"] = json!(wire);
    payload["conversation_id"] = json!(event.session);
    payload["workspace_roots"] = json!([paths::to_native(root)]);
    payload
}

fn content(path: &str) -> String {
    let path = paths::to_native(path);
    let is_small = fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() <= PAYLOAD_LIMIT as u64);
    let bytes = if is_small { fs::read(&path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Converts the output of a Cursor hook script to Claude Code's format.
pub fn output(stdout: &str) -> String {
    let Ok(Value::Object(mut answer)) = serde_json::from_str(stdout.trim_start_matches('\u{feff}')) else {
        return stdout.to_owned();
    };
    // Drop `"permission": "allow"`. In Cursor's scripts it only means no objection, and must not skip the user's
    // approval.
    if answer.get("permission").is_some_and(|permission| permission == "allow") {
        answer.remove("permission");
    }
    let mut answer = Value::Object(answer);
    for (from, to) in
        [("agentMessage", "agent_message"), ("userMessage", "user_message"), ("user_message", "stopReason")]
    {
        if let Some(text) = answer.get(from).cloned() {
            answer[to] = text;
        }
    }
    let context = answer.get("followup_message").or(answer.get("additional_context"));
    let specific = json!({"additionalContext": context, "updatedInput": answer["updated_input"]});
    if answer.get("hookSpecificOutput").is_none() {
        answer["hookSpecificOutput"] = specific;
    }
    answer.to_string()
}
