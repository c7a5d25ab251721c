//! Cursor. Written from its documentation and its SDK's hook engine; never run against the editor.
//!
//! Its shell, read and edit events only repeat the generic tool events, so they are not registered, and a
//! call costs one process before and one after.

use serde_json::{Value, json};

use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Capability::*;
use crate::host::adapter::{Delivery, Host, HostEvent, HostId, McpServers, Reply, ToolAlias, mcp_name};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::paths::{self, AbsPath};

pub static HOST: Host = Host {
    id: HostId::Cursor,
    name: "cursor",
    title: "Cursor",
    sample: r#"{"cursor_version":"3","hook_event_name":"preToolUse",
        "tool_name":"Shell","tool_input":{"command":"true"}}"#,
    tested_release: None,
    recognises: |fields| fields.contains_key("cursor_version") || fields.contains_key("conversation_id"),
    normalize,
    refine,
    render,
    silence: "{}",
    // Cursor's events. None can ask: in its default review mode, Cursor ignores `ask` and runs the call.
    events: &[
        HostEvent::always("preToolUse", PreToolUse, &[Deny, Rewrite, Inject]),
        // Only this event names an MCP tool's server.
        HostEvent::always("beforeMCPExecution", PreToolUse, &[Deny]),
        HostEvent::always("postToolUse", PostToolUse, &[Inject]),
        HostEvent::always("postToolUseFailure", PostToolUseFailure, &[Inject]),
        HostEvent::always("beforeSubmitPrompt", UserPromptSubmit, &[Deny, Inject]),
        HostEvent::always("stop", Stop, &[Deny]),
        HostEvent::always("subagentStop", SubagentStop, &[Deny]),
        HostEvent::always("sessionStart", SessionStart, &[Inject]),
        HostEvent::always("sessionEnd", SessionEnd, &[]),
        HostEvent::always("preCompact", PreCompact, &[Notify]),
        HostEvent::on_demand("subagentStart", SubagentStart, &[Inject]),
        HostEvent::unregistered("beforeShellExecution", PreToolUse, &[Deny]),
        HostEvent::unregistered("beforeReadFile", PreToolUse, &[Deny]),
    ],
    tools: &[
        ToolAlias::new(&["Shell"], "Bash", &[("working_directory", "cwd")]),
        ToolAlias::new(&["Read"], "Read", &[("path", "file_path")]),
        ToolAlias::new(&["Write"], "Write", &[("path", "file_path"), ("contents", "content")]),
        ToolAlias::new(&["StrReplace"], "Edit", &[("path", "file_path")]),
        ToolAlias::new(&["ApplyPatch"], "Edit", &[("input", "patch"), ("command", "patch")]),
        ToolAlias::new(&["EditNotebook"], "NotebookEdit", &[("target_notebook", "notebook_path")]),
        ToolAlias::new(&["ListMcpResources"], "ListMcpResourcesTool", &[]),
        ToolAlias::new(&["List"], "LS", &[]),
        ToolAlias::new(&["ReadLints"], "LSP", &[]),
        ToolAlias::new(&["Fetch"], "WebFetch", &[]),
        ToolAlias::new(&["Task"], "Agent", &[]),
    ],
    root_variable: None,
    exited_with_zero: |_| false,
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    home: ".cursor",
    home_override: None,
    managed_settings: &[
        "/etc/cursor/hooks.json",
        "/Library/Application Support/Cursor/hooks.json",
        "C:/ProgramData/Cursor/hooks.json",
    ],
    can_judge: false,
};

/// Cursor's events for a single tool: the event, the tool, and the payload field that holds the tool's argument.
const TOOL_EVENTS: [(&str, &str, &str); 2] =
    [("beforeShellExecution", "Shell", "command"), ("beforeReadFile", "Read", "file_path")];

fn normalize(fields: &mut Fields, _: McpServers) -> Delivery {
    // Ignore the failure event for a refused call, since the call never ran.
    if fields.text("failure_type") == Some("permission_denied") {
        return Delivery::Redundant;
    }
    fields.alias(&[
        ("conversation_id", "session_id"),
        ("parent_conversation_id", "session_id"),
        ("subagent_id", "agent_id"),
        ("subagent_type", "agent_type"),
        ("error_message", "error"),
    ]);
    if !fields.text("cwd").is_some_and(paths::is_absolute) {
        fields.set_some("cwd", roots(fields.get("workspace_roots")).first().map(AbsPath::as_str));
    }
    if let Some((_, tool, key)) =
        TOOL_EVENTS.iter().find(|(event, ..)| fields.text("hook_event_name") == Some(event))
    {
        fields.set("tool_name", *tool);
        fields.set("tool_input", json!({*key: fields.get(*key)}));
    }
    let output = fields.text("tool_output");
    let response = output.map(|text| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)));
    fields.set_some("tool_response", response);
    let tool = fields.text("tool_name").unwrap_or_default();
    let mcp_tool = match fields.text("hook_event_name") {
        Some("beforeMCPExecution") => Some(tool),
        _ => tool.strip_prefix("MCP:"),
    };
    let server = fields.text("mcp_server_name").unwrap_or("unknown");
    fields.set_some("tool_name", mcp_tool.map(|tool| mcp_name(server, tool)));
    Delivery::Single
}

fn roots(listed: Option<&Value>) -> Vec<AbsPath> {
    let listed = listed.and_then(Value::as_array).into_iter().flatten();
    listed.filter_map(Value::as_str).filter_map(AbsPath::new).collect()
}

fn refine(event: &mut Event) {
    event.roots = roots(event.payload().get("workspace_roots"));
    event.interrupted =
        event.name.is_stop() && event.payload()["status"].as_str().is_some_and(|it| it != "completed");
}

fn render(reply: &Reply) -> String {
    let mut answer = Fields::new();
    answer.set_some("user_message", reply.notice.as_deref());
    if let Some(reason) = reply.decision.as_ref().map(|decision| decision.reason.as_str()) {
        match reply.host_event.event {
            Stop | SubagentStop => answer.set("followup_message", reason),
            UserPromptSubmit => {
                answer.set("continue", false);
                answer.set("user_message", reason);
            }
            _ => {
                answer.set("permission", "deny");
                // Send the reason in both fields. Which of them the model sees depends on Cursor's release.
                answer.set("user_message", reason);
                answer.set("agent_message", reason);
            }
        }
    }
    answer.set_some("updated_input", reply.input.clone());
    answer.set_some("additional_context", reply.context.as_deref());
    encode(answer)
}
