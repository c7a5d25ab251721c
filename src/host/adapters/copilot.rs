//! GitHub Copilot CLI.
//!
//! Its own entries get camelCase payloads that do not name their event. It also runs a project's Claude Code
//! entries, with Claude Code's event and tool names but its own arguments.

use std::path::PathBuf;

use crate::event::EventName::{self, *};
use crate::host::adapter::Capability::*;
use crate::host::adapter::{
    Delivery, HomeOverride, Host, HostEvent, HostId, McpServers, Reply, Route, ToolAlias, mcp_name,
    split_at_server,
};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;

pub static HOST: Host = Host {
    id: HostId::Copilot,
    name: "copilot",
    title: "Copilot CLI",
    sample: r#"{"sessionId":"1","toolName":"bash","toolArgs":{"command":"true"}}"#,
    tested_release: Some("1.0.102"),
    recognises: |fields| {
        fields.contains_key("sessionId")
            || (fields.contains_key("timestamp") && !fields.contains_key("prompt_id"))
    },
    normalize,
    refine: |_| {},
    render,
    silence: "{}",
    events: &[
        HostEvent::always("preToolUse", PreToolUse, &[Deny, Ask, Allow, Rewrite, Inject, Notify]),
        HostEvent::always("postToolUse", PostToolUse, &[Inject, Notify]),
        HostEvent::always("postToolUseFailure", PostToolUseFailure, &[Inject, Notify]),
        HostEvent::always("userPromptSubmitted", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("agentStop", Stop, &[Deny, Notify]),
        HostEvent::always("subagentStart", SubagentStart, &[Inject, Notify]),
        HostEvent::always("subagentStop", SubagentStop, &[Deny, Notify]),
        HostEvent::always("sessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("sessionEnd", SessionEnd, &[]),
        HostEvent::always("preCompact", PreCompact, &[]),
        HostEvent::always("notification", Notification, &[]),
        HostEvent::on_demand("permissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
    ],
    tools: &[
        ToolAlias::new(&["bash"], "Bash", &[]),
        ToolAlias::new(&["powershell"], "PowerShell", &[]),
        ToolAlias::new(&["view", "Read"], "Read", &[("path", "file_path")]),
        ToolAlias::new(&["create", "Write"], "Write", &[("path", "file_path"), ("file_text", "content")]),
        ToolAlias::new(
            &["edit", "Edit", "apply_patch", "str_replace", "insert"],
            "Edit",
            &[
                ("path", "file_path"),
                ("old_str", "old_string"),
                ("new_str", "new_string"),
                ("input", "patch"),
            ],
        ),
        ToolAlias::new(&["grep", "rg"], "Grep", &[]),
        ToolAlias::new(&["glob"], "Glob", &[]),
        ToolAlias::new(&["web_fetch"], "WebFetch", &[]),
        ToolAlias::new(&["web_search"], "WebSearch", &[]),
        ToolAlias::new(&["update_todo", "report_intent"], "TodoWrite", &[]),
        ToolAlias::new(&["ask_user"], "AskUserQuestion", &[]),
        ToolAlias::new(&["skill"], "Skill", &[]),
        ToolAlias::new(&["task", "Agent"], "Agent", &[("agent_type", "subagent_type")]),
    ],
    root_variable: Some("COPILOT_PROJECT_DIR"),
    exited_with_zero: |output| output.trim_end().ends_with("with exit code 0>"),
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    home: ".copilot",
    home_override: Some(HomeOverride { variable: "COPILOT_HOME", below: None }),
    managed_settings: &["/etc/github-copilot/policy.d"],
    can_judge: false,
};

/// A camelCase payload does not name its event. The first row whose fields are all present gives the name.
const EVENT_MARKS: &[(&[&str], &str)] = &[
    (&["toolName", "toolResult"], "postToolUse"),
    (&["toolName", "error"], "postToolUseFailure"),
    (&["toolName"], "preToolUse"),
    (&["transformedPrompt"], "userPromptTransformed"),
    (&["prompt"], "userPromptSubmitted"),
    (&["stopReason", "agentName"], "subagentStop"),
    (&["stopReason"], "agentStop"),
    (&["agentName"], "subagentStart"),
    (&["trigger"], "preCompact"),
    (&["source"], "sessionStart"),
    (&["reason"], "sessionEnd"),
    (&["error"], "errorOccurred"),
];

const FIELD_NAMES: &[(&str, &str)] = &[
    ("sessionId", "session_id"),
    ("transcriptPath", "transcript_path"),
    ("toolName", "tool_name"),
    ("toolArgs", "tool_input"),
    ("toolInput", "tool_input"),
    ("agentId", "agent_id"),
    ("agentType", "agent_type"),
    ("response", "last_assistant_message"),
    // A subagent has a session id of its own, so use its parent's id instead.
    ("parentAgentId", "session_id"),
    ("parent_agent_id", "session_id"),
];

fn normalize(fields: &mut Fields, servers: McpServers) -> Delivery {
    let through_claude_entry = fields.contains_key("session_id") || fields.contains_key("agent_id");
    let Some(wire) = wire_name(fields) else { return Delivery::Single };
    fields.alias(FIELD_NAMES);
    let delivery = match wire.as_str() {
        // Skip a subagent's `agentStop`, since a `subagentStop` for the same stop comes next.
        "agentStop" if fields.contains_key("agent_id") => Delivery::Redundant,
        _ => Delivery::PerEntry(Route {
            project: project_of(fields),
            wire: wire.clone(),
            through_claude_entry,
        }),
    };
    fields.set("hook_event_name", wire);
    let result = [("toolResult", "textResultForLlm"), ("tool_result", "text_result_for_llm")]
        .into_iter()
        .find_map(|(result, text)| fields.get(result)?.get(text).cloned());
    fields.set_some("tool_response", result);
    fields.set_some("tool_name", plain_tool_name(fields, servers));
    delivery
}

fn wire_name(fields: &Fields) -> Option<String> {
    let named = fields.text("hookName").or_else(|| fields.text("hook_event_name"));
    let host_event = named.and_then(|name| HOST.events_for(name.parse::<EventName>().ok()?).next());
    let marked = || EVENT_MARKS.iter().find(|(marks, _)| marks.iter().all(|mark| fields.contains_key(*mark)));
    host_event.map(|host_event| host_event.wire).or(named).or_else(|| Some(marked()?.1)).map(str::to_owned)
}

fn project_of(fields: &Fields) -> PathBuf {
    let root = HOST.root_variable.and_then(std::env::var_os).map(PathBuf::from);
    root.unwrap_or_else(|| fields.text("cwd").unwrap_or_default().into())
}

fn plain_tool_name(fields: &Fields, servers: McpServers) -> Option<String> {
    let name = fields.text("tool_name")?;
    if name == "str_replace_editor" {
        return Some(fields.get("tool_input")?["command"].as_str()?.to_owned());
    }
    let (server, tool) =
        name.split_once('/').or_else(|| split_mcp_name(name, || servers(&HOST, &project_of(fields))))?;
    Some(mcp_name(server, tool))
}

/// Splits `server-tool`. Both halves may hold hyphens, and then the configured servers decide.
fn split_mcp_name(name: &str, servers: impl Fn() -> Vec<String>) -> Option<(&str, &str)> {
    let (first, last) = (name.split_once('-')?, name.rsplit_once('-')?);
    if first == last {
        return Some(first);
    }
    let configured = split_at_server(name, '-', &servers());
    configured.or(Some(if last.1.contains('_') { last } else { first }))
}

fn render(reply: &Reply) -> String {
    let mut answer = Fields::new();
    answer.set_some("modifiedArgs", reply.input.clone());
    answer.set_some("additionalContext", reply.context.as_deref());
    let Some(decision) = &reply.decision else {
        // Copilot CLI shows a hook's text to the user only if it is printed as a progress line.
        let progress = reply.notice.as_deref().map(|notice| {
            Fields::from_iter([("type".to_owned(), "progress".into()), ("message".to_owned(), notice.into())])
        });
        let lines = progress.into_iter().chain([answer]).filter(|line| !line.is_empty());
        return lines.map(encode).collect::<Vec<_>>().join("\n");
    };
    let (verdict_key, verdict, reason_key) = match reply.host_event.event {
        PreToolUse => ("permissionDecision", decision.verdict.to_string(), "permissionDecisionReason"),
        PermissionRequest => ("behavior", decision.verdict.to_string(), "message"),
        _ => ("decision", "block".to_owned(), "reason"),
    };
    answer.set(verdict_key, verdict);
    // Older releases discard an answer that has a progress line, so the notice joins the reason.
    let reasons: Vec<&str> =
        [Some(&decision.reason), reply.notice.as_ref()].into_iter().flatten().map(String::as_str).collect();
    answer.set(reason_key, reasons.join("\n"));
    encode(answer)
}
