//! VS Code's Local agent. Written from its documentation and source; never run against the editor.
//!
//! It loads Copilot CLI's entries, and reads answers in Claude Code's nested form.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{claude, copilot};
use crate::event::EventName::*;
use crate::host::adapter::Capability::*;
use crate::host::adapter::{Delivery, Host, HostEvent, HostId, McpServers, Reply, Route, ToolAlias};
use crate::host::adapter::{mcp_name, split_at_server};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;

pub static HOST: Host = Host {
    id: HostId::VsCode,
    name: "vscode",
    title: "VS Code",
    sample: r#"{"timestamp":"","hook_event_name":"PreToolUse",
        "tool_name":"run_in_terminal","tool_input":{"command":"true"}}"#,
    tested_release: None,
    recognises,
    normalize,
    refine: |_| {},
    render,
    silence: "{}",
    events: &[
        HostEvent::always("PreToolUse", PreToolUse, &[Deny, Ask, Allow, Rewrite, Inject, Notify]),
        HostEvent::always("PostToolUse", PostToolUse, &[Inject, Notify]),
        HostEvent::always("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("Stop", Stop, &[Deny, Notify]),
        HostEvent::always("SubagentStart", SubagentStart, &[Inject, Notify]),
        HostEvent::always("SubagentStop", SubagentStop, &[Deny, Notify]),
        HostEvent::always("SessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("PreCompact", PreCompact, &[Notify]),
    ],
    tools: &[
        ToolAlias::new(&["run_in_terminal"], "Bash", &[("isBackground", "run_in_background")]),
        ToolAlias::new(&["read_file", "view_image"], "Read", PATH),
        ToolAlias::new(&["create_file"], "Write", PATH),
        ToolAlias::new(&["replace_string_in_file", "multi_replace_string_in_file"], "Edit", REPLACEMENT),
        ToolAlias::new(
            &["insert_edit_into_file"],
            "Edit",
            &[("filePath", "file_path"), ("code", "new_string")],
        ),
        ToolAlias::new(&["apply_patch"], "Edit", &[("input", "patch")]),
        ToolAlias::new(
            &["edit_notebook_file"],
            "NotebookEdit",
            &[("filePath", "notebook_path"), ("newCode", "new_source")],
        ),
        ToolAlias::new(&["grep_search"], "Grep", &[("query", "pattern"), ("includePattern", "glob")]),
        ToolAlias::new(&["file_search"], "Glob", &[("query", "pattern")]),
        ToolAlias::new(&["list_dir"], "LS", &[]),
        ToolAlias::new(&["get_errors"], "LSP", &[]),
        ToolAlias::new(&["fetch_webpage"], "WebFetch", &[]),
        ToolAlias::new(&["manage_todo_list"], "TodoWrite", &[]),
        ToolAlias::new(&["runSubagent"], "Agent", &[("agentName", "subagent_type")]),
    ],
    root_variable: None,
    wrote_prompt: |_| false,
    exited_with_zero: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: false,
    home: ".vscode",
    home_override: None,
    managed_settings: &[],
    can_judge: false,
};

const PATH: &[(&str, &str)] = &[("filePath", "file_path")];
const REPLACEMENT: &[(&str, &str)] =
    &[("filePath", "file_path"), ("oldString", "old_string"), ("newString", "new_string")];

/// Whether a payload is VS Code's. Copilot CLI and Gemini CLI also send a timestamp, so each event is recognised by the
/// fields in which they differ.
fn recognises(fields: &Fields) -> bool {
    let has = |key| fields.contains_key(key);
    if !has("timestamp") || has("prompt_id") || has("sessionId") {
        return false;
    }
    match fields.text("hook_event_name").unwrap_or_default() {
        "PreToolUse" | "PostToolUse" => {
            let tool = fields.text("tool_name").unwrap_or_default();
            has("tool_use_id")
                || has("transcript_path")
                || HOST.tools.iter().any(|it| it.wire.contains(&tool))
        }
        "SessionStart" => !has("cwd") || (has("transcript_path") && fields.text("source") == Some("new")),
        "UserPromptSubmit" => !has("cwd") || has("transcript_path"),
        "Stop" | "SubagentStop" => !has("stop_reason"),
        "SubagentStart" => !has("agent_name") && !has("agentName"),
        "PreCompact" => !has("custom_instructions"),
        _ => false,
    }
}

fn normalize(fields: &mut Fields, servers: McpServers) -> Delivery {
    let project = PathBuf::from(fields.text("cwd").unwrap_or("."));
    if let Some(qualified) = fields.text("tool_name").and_then(|name| name.strip_prefix("mcp_")) {
        let configured = servers(&HOST, &project);
        let parts = split_at_server(qualified, '_', &configured).or_else(|| qualified.split_once('_'));
        let name =
            parts.filter(|(server, _)| !server.is_empty()).map(|(server, tool)| mcp_name(server, tool));
        fields.set_some("tool_name", name);
    }
    if let Some(Value::Object(input)) = fields.get_mut("tool_input")
        && let Some(Value::Array(replacements)) = input.get("replacements")
    {
        let mut edits = replacements.clone();
        for edit in edits.iter_mut().filter_map(Value::as_object_mut) {
            edit.alias(REPLACEMENT);
        }
        input.set("edits", edits);
    }
    let event = fields.text("hook_event_name").and_then(|name| name.parse().ok());
    match event.and_then(|event| copilot::HOST.events_for(event).next()) {
        Some(entry) => {
            Delivery::PerEntry(Route { project, wire: entry.wire.to_owned(), through_claude_entry: false })
        }
        None => Delivery::Single,
    }
}

fn render(reply: &Reply) -> String {
    let mut answer = claude::answer(reply);
    if let Some(decision) = reply.decision.as_ref().filter(|_| reply.host_event.event.is_stop()) {
        let (wire, reason) = (reply.host_event.wire, &decision.reason);
        let nested = json!({"hookEventName": wire, "decision": "block", "reason": reason});
        answer.set("hookSpecificOutput", nested);
    }
    encode(answer)
}
