//! Gemini CLI.

use std::path::Path;

use serde_json::{Value, json};

use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Power::*;
use crate::host::adapter::mcp_name;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::host::settings::layout::{Layout, Slot};
use crate::host::settings::read::{self, Loaded, Scope};
use crate::host::settings::setup::Setup;

pub static HOST: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    sample: r#"{"hook_event_name":"BeforeTool",
        "tool_name":"run_shell_command","tool_input":{"command":"true"}}"#,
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
        Channel::everyday("AfterTool", PostToolUseFailure, &[Notify]),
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
    wrote_prompt: |_| false,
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
        byte_order_mark: false,
        judges: false,
        approves_text: false,
        entry,
        advice: &[TRUST, "It refuses every tool call for a teammate who has no rulehook on PATH."],
        user_advice: None,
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
    if event.name == PostToolUse && !event.payload()["tool_response"]["error"].is_null() {
        event.set_name(PostToolUseFailure);
        // Context is dropped here, so a snapshot has to wait for the next tool.
        event.ends_batch = false;
    }
}

fn render(reply: &Reply) -> String {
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
    encode(answer)
}

fn entry(slot: &Slot) -> Value {
    let milliseconds = slot.timeout.as_secs() * 1000;
    json!({"name": "rulehook", "type": "command", "command": slot.command, "timeout": milliseconds})
}

fn examine(setup: &Setup) -> Vec<Finding> {
    let mut findings = Vec::from_iter(setup.switched_off("/hooksConfig/enabled", false));
    for file in &setup.files {
        let mut disabled = file.json["hooksConfig"]["disabled"].as_array().into_iter().flatten();
        if disabled.any(|name| name == "rulehook") {
            let message = format!("`hooksConfig.disabled` in {} lists rulehook", setup.show(&file.path));
            findings.push(Finding::problem(message, "Run `/hooks enable rulehook` in Gemini CLI."));
        }
    }
    if setup.relies_on_project() {
        findings.push(match is_trusted(setup) {
            true => Finding::ok("this folder is trusted; start Gemini CLI in it, not below it"),
            false => Finding::problem("this folder is not trusted, so its entries are skipped", TRUST),
        });
    }
    findings
}

fn is_trusted(setup: &Setup) -> bool {
    let list = HOST.layout.home_directory().and_then(|home| read::lenient(&home.join("trustedFolders.json")));
    let covers = |(folder, level): &(&String, &Value)| match Path::new(folder).parent() {
        Some(parent) if *level == "TRUST_PARENT" => setup.is_within(parent),
        _ => setup.is_within(folder),
    };
    let rules = list.iter().filter_map(Value::as_object).flatten();
    let nearest = rules.filter(covers).max_by_key(|(folder, _)| folder.len());
    let waived = |file: &Loaded| {
        file.scope != Scope::Project && file.json["security"]["folderTrust"]["enabled"] == false
    };
    nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST") || setup.files.iter().any(waived)
}
