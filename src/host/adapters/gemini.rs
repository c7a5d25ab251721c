//! Gemini CLI.

use serde_json::{Value, json};

use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Power::*;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::settings::layout::{Layout, Setup, Slot};
use crate::host::tools::mcp_name;

pub static HOST: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    tested_release: Some("0.72.0"),
    recognises,
    reshape,
    refine,
    render,
    silence: "{}",
    // `PreCompress` is left out: it fires before every model request. `ask` hangs a headless run.
    channels: &[
        Channel::everyday("BeforeTool", PreToolUse, &[Deny, Rewrite, Notify]),
        Channel::everyday("AfterTool", PostToolUse, &[Inject, Notify]),
        Channel::everyday("AfterTool", PostToolUseFailure, &[Inject, Notify]),
        Channel::everyday("BeforeAgent", UserPromptSubmit, &[Deny, Inject, Notify]),
        Channel::everyday("AfterAgent", Stop, &[Deny, Notify]),
        Channel::everyday("SessionStart", SessionStart, &[Inject, Notify]),
        Channel::everyday("SessionEnd", SessionEnd, &[Notify]),
        Channel::everyday("Notification", Notification, &[Notify]),
    ],
    tools: &[
        Alias::new(&["run_shell_command"], "Bash", &[("dir_path", "cwd")]),
        Alias::new(&["read_file"], "Read", &[]),
        Alias::new(&["read_many_files"], "Read", &[("include", "patterns")]),
        Alias::new(&["write_file"], "Write", &[]),
        Alias::new(&["replace"], "Edit", &[]),
        Alias::new(&["grep_search"], "Grep", &[("dir_path", "path"), ("include_pattern", "glob")]),
        Alias::new(&["glob"], "Glob", &[("dir_path", "path")]),
        Alias::new(&["list_directory"], "LS", &[("dir_path", "path")]),
        Alias::new(&["web_fetch"], "WebFetch", &[]),
        Alias::new(&["google_web_search"], "WebSearch", &[]),
        Alias::new(&["write_todos", "update_topic"], "TodoWrite", &[]),
        Alias::new(&["ask_user"], "AskUserQuestion", &[]),
        Alias::new(&["activate_skill"], "Skill", &[("name", "skill")]),
        Alias::new(&["invoke_agent"], "Agent", &[("agent_name", "subagent_type")]),
    ],
    root_variable: Some("GEMINI_PROJECT_DIR"),
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    layout: Layout {
        project: ".gemini/settings.json",
        personal: None,
        home: ".gemini",
        home_variable: None,
        user: "settings.json",
        machine: &[
            "/etc/gemini-cli/settings.json",
            "/Library/Application Support/GeminiCli/settings.json",
            "C:/ProgramData/gemini-cli/settings.json",
        ],
        signs: &[".gemini", "GEMINI.md"],
        grouped: true,
        versioned: false,
        comments: true,
        judges: false,
        entry,
        advice: &[TRUST, "It refuses every tool call for a teammate who has no rulehook on PATH."],
        examine,
    },
};

const TRUST: &str = "Start `gemini` in the project's root, not below it, and trust the folder.";

/// Copilot CLI also stamps the time on the session events, but gives them no transcript.
fn recognises(fields: &Fields) -> bool {
    match fields.text("hook_event_name") {
        Some("SessionStart" | "SessionEnd" | "Notification") => {
            ["timestamp", "transcript_path", "session_id"].iter().all(|key| fields.contains_key(*key))
        }
        Some(name) => name.starts_with("Before") || name.starts_with("After") || name == "PreCompress",
        None => false,
    }
}

fn reshape(fields: &mut Fields) -> Firing {
    let mcp = fields.get("mcp_context").and_then(Value::as_object);
    let name = mcp.and_then(|mcp| Some(mcp_name(mcp.text("server_name")?, mcp.text("tool_name")?)));
    fields.set_some("tool_name", name);
    fields.alias(&[("prompt_response", "last_assistant_message")]);
    if let Some(Value::Object(response)) = fields.get_mut("tool_response") {
        response.alias(&[("llmContent", "content")]);
    }
    Firing::Wanted
}

fn refine(event: &mut Event) {
    if event.name == PostToolUse && !event.payload["tool_response"]["error"].is_null() {
        event.name = PostToolUseFailure;
        event.payload["hook_event_name"] = event.name.to_string().into();
    }
}

fn render(reply: &Reply) -> Fields {
    let (mut answer, mut specific) = (Fields::new(), Fields::new());
    if let Some(decision) = &reply.decision {
        answer.set("decision", if reply.channel.event == PreToolUse { "deny" } else { "block" });
        answer.set("reason", decision.reason.as_str());
    }
    // It is merged over the call's own input.
    specific.set_some("tool_input", reply.input.as_ref().map(|input| json!({"command": input["command"]})));
    specific.set_some("additionalContext", reply.context.as_deref());
    if !specific.is_empty() {
        specific.set("hookEventName", reply.channel.wire);
        answer.set("hookSpecificOutput", specific);
    }
    answer.set_some("systemMessage", reply.notice.as_deref());
    answer
}

fn entry(slot: &Slot) -> Value {
    let milliseconds = slot.timeout.as_secs() * 1000;
    json!({"name": "rulehook", "type": "command", "command": slot.command, "timeout": milliseconds})
}

fn examine(_setup: &Setup) -> Vec<Finding> {
    Vec::new()
}
