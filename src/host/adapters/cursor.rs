//! Cursor. Written from its documentation and its SDK's hook engine; never run against the editor.
//!
//! Its shell, read and edit events only repeat the generic tool events, so they are not registered, and a
//! call costs one process before and one after. It drops a Claude Code entry whose command equals its own.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::event::EventName::*;
use crate::event::{Event, Operation};
use crate::host::adapter::Power::*;
use crate::host::adapter::mcp_name;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt, PAYLOAD_LIMIT};
use crate::host::reply::encode;
use crate::host::settings::layout::{Layout, Slot};
use crate::host::settings::setup::Setup;
use crate::paths::{self, AbsPath};

pub static HOST: Host = Host {
    name: "cursor",
    title: "Cursor",
    sample: r#"{"cursor_version":"3","hook_event_name":"preToolUse",
        "tool_name":"Shell","tool_input":{"command":"true"}}"#,
    tested_release: None,
    recognises: |fields| fields.contains_key("cursor_version") || fields.contains_key("conversation_id"),
    reshape,
    refine,
    render,
    silence: "{}",
    // `ask` is ignored in the default review mode, where the call would run unasked.
    channels: &[
        Channel::everyday("preToolUse", PreToolUse, &[Deny, Rewrite, Inject]),
        // Only this event names an MCP tool's server.
        Channel::everyday("beforeMCPExecution", PreToolUse, &[Deny]),
        Channel::everyday("postToolUse", PostToolUse, &[Inject]),
        Channel::everyday("postToolUseFailure", PostToolUseFailure, &[Inject]),
        Channel::everyday("beforeSubmitPrompt", UserPromptSubmit, &[Deny, Inject]),
        Channel::everyday("stop", Stop, &[Deny]),
        Channel::everyday("subagentStop", SubagentStop, &[Deny]),
        Channel::everyday("sessionStart", SessionStart, &[Inject]),
        Channel::everyday("sessionEnd", SessionEnd, &[]),
        Channel::everyday("preCompact", PreCompact, &[Notify]),
        Channel::rare("subagentStart", SubagentStart, &[]),
        Channel::spare("beforeShellExecution", PreToolUse, &[Deny]),
        Channel::spare("beforeReadFile", PreToolUse, &[Deny]),
    ],
    tools: &[
        Alias::new(&["Shell"], "Bash", &[("working_directory", "cwd")]),
        Alias::new(&["Read"], "Read", &[("path", "file_path")]),
        Alias::new(&["Write"], "Write", &[("path", "file_path"), ("contents", "content")]),
        Alias::new(&["StrReplace"], "Edit", &[("path", "file_path")]),
        Alias::new(&["ApplyPatch"], "Edit", &[("input", "patch"), ("command", "patch")]),
        Alias::new(&["EditNotebook"], "NotebookEdit", &[("target_notebook", "notebook_path")]),
        Alias::new(&["ListMcpResources"], "ListMcpResourcesTool", &[]),
        Alias::new(&["List"], "LS", &[]),
        Alias::new(&["ReadLints"], "LSP", &[]),
        Alias::new(&["Fetch"], "WebFetch", &[]),
        Alias::new(&["Task"], "Agent", &[]),
    ],
    root_variable: None,
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    layout: Layout {
        project: ".cursor/hooks.json",
        personal: None,
        home: ".cursor",
        home_variable: None,
        user: "hooks.json",
        machine: &[
            "/etc/cursor/hooks.json",
            "/Library/Application Support/Cursor/hooks.json",
            "C:/ProgramData/Cursor/hooks.json",
        ],
        signs: &[".cursor", ".cursorrules"],
        grouped: false,
        versioned: true,
        comments: true,
        byte_order_mark: false,
        judges: false,
        approves_text: false,
        entry,
        advice: &[TRUST],
        user_advice: None,
        examine,
    },
};

const TRUST: &str = "Open this folder as a trusted workspace (`cursor-agent` takes `--trust`).";

/// The events that rulehook has no use for.
const OTHER_EVENTS: &str = "afterShellExecution afterMCPExecution afterFileEdit afterAgentResponse \
                            afterAgentThought beforeTabFileRead afterTabFileEdit workspaceOpen";

/// Events that stand for one tool, and hold its one argument among their own fields.
const TOOL_EVENTS: [(&str, &str, &str); 2] =
    [("beforeShellExecution", "Shell", "command"), ("beforeReadFile", "Read", "file_path")];

fn reshape(fields: &mut Fields) -> Firing {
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
    Firing::Wanted
}

fn roots(listed: Option<&Value>) -> Vec<AbsPath> {
    let listed = listed.and_then(Value::as_array).into_iter().flatten();
    listed.filter_map(Value::as_str).filter_map(AbsPath::new).collect()
}

fn refine(event: &mut Event) {
    event.roots = roots(event.payload().get("workspace_roots"));
    event.interrupted =
        event.name.is_stop() && event.payload()["status"].as_str().is_some_and(|it| it != "completed");
    // An edit arrives as a write of the whole file.
    for call in event.calls.iter_mut().filter(|call| event.name == PreToolUse && call.name == "Write") {
        if let [Operation::Write { path, added }] = call.operations.as_mut_slice()
            && let Some(before) = current_content(&paths::join(&event.cwd, path))
        {
            *added = new_lines(&String::from_utf8_lossy(&before), added);
        }
    }
}

fn current_content(path: &str) -> Option<Vec<u8>> {
    // Opening a pipe or a device could wait for ever.
    let plain = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= PAYLOAD_LIMIT as u64);
    plain.then(|| fs::read(path).ok())?
}

/// The lines of `after` beyond those that `before` has. A line that only moved is not new.
fn new_lines(before: &str, after: &str) -> String {
    fn lines(text: &str) -> std::str::Lines<'_> {
        text.trim_start_matches('\u{feff}').lines()
    }
    let mut unclaimed: HashMap<&str, isize> = HashMap::new();
    for line in lines(before) {
        *unclaimed.entry(line).or_default() += 1;
    }
    let is_new = |line: &&str| {
        unclaimed.get_mut(*line).is_none_or(|count| {
            *count -= 1;
            *count < 0
        })
    };
    lines(after).filter(is_new).flat_map(|line| [line, "\n"]).collect()
}

fn render(reply: &Reply) -> String {
    let mut answer = Fields::new();
    answer.set_some("user_message", reply.notice.as_deref());
    if let Some(reason) = reply.decision.as_ref().map(|decision| decision.reason.as_str()) {
        match reply.channel.event {
            Stop | SubagentStop => answer.set("followup_message", reason),
            UserPromptSubmit => {
                answer.set("continue", false);
                answer.set("user_message", reason);
            }
            _ => {
                answer.set("permission", "deny");
                // Which of the two the model sees depends on the release.
                answer.set("user_message", reason);
                answer.set("agent_message", reason);
            }
        }
    }
    answer.set_some("updated_input", reply.input.clone());
    answer.set_some("additional_context", reply.context.as_deref());
    encode(answer)
}

fn entry(slot: &Slot) -> Value {
    let mut entry = json!({"command": slot.command, "timeout": slot.timeout.as_secs()});
    if slot.wire == "preToolUse" {
        entry["matcher"] = "^(?!MCP:)".into();
    }
    if slot.fail_closed {
        entry["failClosed"] = true.into();
    }
    if slot.event.is_stop() {
        // The default of five is for a whole conversation. rulehook counts attempts per prompt itself.
        entry["loop_limit"] = Value::Null;
    }
    entry
}

/// Cursor skips a whole file for any of these, without a word.
fn examine(setup: &Setup) -> Vec<Finding> {
    let mut findings = Vec::from_iter(setup.fires_twice());
    for file in setup.installed() {
        let mut refuse = |cause: &str, fix| {
            findings.push(Finding::problem(format!("Cursor skips {}: {cause}", setup.show(&file.path)), fix));
        };
        if file.path.ancestors().take(2).any(Path::is_symlink) {
            refuse("it is reached through a link", "Replace the link with a copy.");
        }
        let events = file.json["hooks"].as_object().into_iter().flat_map(Fields::keys);
        let registered = |event: &str| HOST.channels.iter().any(|channel| channel.wire == event);
        for event in
            events.filter(|event| !registered(event) && !OTHER_EVENTS.split(' ').any(|it| it == *event))
        {
            refuse(&format!("`{event}` is not one of its events"), "Correct or remove that key.");
        }
    }
    if setup.relies_on_project() {
        findings.push(Finding::warning(
            "whether this workspace is trusted can't be read from outside Cursor",
            TRUST,
        ));
    }
    findings
}
