//! Gemini CLI.

use serde_json::{Value, json};

use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Capability::*;
use crate::host::adapter::mcp_name;
use crate::host::adapter::{Delivery, HomeOverride, Host, HostEvent, HostId, McpServers, Reply, ToolAlias};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;

pub static HOST: Host = Host {
    id: HostId::Gemini,
    name: "gemini",
    title: "Gemini CLI",
    sample: r#"{"hook_event_name":"BeforeTool",
        "tool_name":"run_shell_command","tool_input":{"command":"true"}}"#,
    tested_release: Some("0.72.0"),
    recognises,
    normalize,
    refine,
    render,
    silence: "{}",
    // `PreCompress` is left out: it fires before every model request. `ask` hangs a headless run.
    events: &[
        HostEvent::always("BeforeTool", PreToolUse, &[Deny, Rewrite, Notify]),
        HostEvent::always("AfterTool", PostToolUse, &[Inject, Notify]),
        HostEvent::always("AfterTool", PostToolUseFailure, &[Notify]),
        HostEvent::always("BeforeAgent", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("AfterAgent", Stop, &[Deny, Notify]),
        HostEvent::always("SessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("SessionEnd", SessionEnd, &[Notify]),
        HostEvent::always("Notification", Notification, &[Notify]),
    ],
    tools: &[
        ToolAlias::new(&["run_shell_command"], "Bash", &[("dir_path", "cwd")]),
        ToolAlias::new(&["read_file"], "Read", &[]),
        ToolAlias::new(&["read_many_files"], "Read", &[("include", "patterns")]),
        ToolAlias::new(&["write_file"], "Write", &[]),
        ToolAlias::new(&["replace"], "Edit", &[]),
        ToolAlias::new(
            &["grep_search", "search_file_content"],
            "Grep",
            &[("dir_path", "path"), ("include_pattern", "glob")],
        ),
        ToolAlias::new(&["glob"], "Glob", &[("dir_path", "path")]),
        ToolAlias::new(&["list_directory"], "LS", &[("dir_path", "path")]),
        ToolAlias::new(&["web_fetch"], "WebFetch", &[]),
        ToolAlias::new(&["google_web_search"], "WebSearch", &[]),
        ToolAlias::new(&["write_todos", "update_topic"], "TodoWrite", &[]),
        ToolAlias::new(&["ask_user"], "AskUserQuestion", &[]),
        ToolAlias::new(&["activate_skill"], "Skill", &[("name", "skill")]),
        ToolAlias::new(&["invoke_agent"], "Agent", &[("agent_name", "subagent_type")]),
    ],
    root_variable: Some("GEMINI_PROJECT_DIR"),
    exited_with_zero: |output| {
        output.contains("\nProcess Group PGID: ")
            && !output.contains("\nExit Code: ")
            && !output.contains("\nSignal: ")
    },
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    home: ".gemini",
    home_override: Some(HomeOverride { variable: "GEMINI_CLI_HOME", below: Some(".gemini") }),
    managed_settings: &[
        "/etc/gemini-cli/settings.json",
        "/Library/Application Support/GeminiCli/settings.json",
        "C:/ProgramData/gemini-cli/settings.json",
    ],
    can_judge: false,
};

/// Whether a payload is Gemini CLI's. Copilot CLI's session events also have a timestamp, but no transcript.
fn recognises(fields: &Fields) -> bool {
    match fields.text("hook_event_name") {
        Some("SessionStart" | "SessionEnd" | "Notification") => {
            ["timestamp", "transcript_path", "session_id"].iter().all(|key| fields.contains_key(*key))
        }
        Some(name) => name.starts_with("Before") || name.starts_with("After") || name == "PreCompress",
        None => false,
    }
}

fn normalize(fields: &mut Fields, _: McpServers) -> Delivery {
    let mcp = fields.get("mcp_context").and_then(Value::as_object);
    let name = mcp.and_then(|mcp| Some(mcp_name(mcp.text("server_name")?, mcp.text("tool_name")?)));
    fields.set_some("tool_name", name);
    fields.alias(&[("prompt_response", "last_assistant_message")]);
    if let Some(Value::Object(response)) = fields.get_mut("tool_response") {
        response.alias(&[("llmContent", "content")]);
    }
    Delivery::Single
}

fn refine(event: &mut Event) {
    super::gemini_paths::resolve(event);
    // Gemini CLI's search ignores case, and prints the matching lines unless `names_only` is set.
    let input = &event.payload()["tool_input"];
    let pattern =
        input["pattern"].as_str().filter(|_| input["names_only"] != true).map(|regex| format!("(?i){regex}"));
    for call in event.calls.iter_mut().filter(|call| call.name == "Grep") {
        call.printed_pattern.clone_from(&pattern);
    }
    if event.name == PostToolUse && !event.payload()["tool_response"]["error"].is_null() {
        event.set_name(PostToolUseFailure);
        // Gemini CLI discards context on this event, so leave the snapshot for the next tool call.
        event.ends_batch = false;
    }
}

fn render(reply: &Reply) -> String {
    let (mut answer, mut specific) = (Fields::new(), Fields::new());
    if let Some(decision) = &reply.decision {
        answer.set("decision", if reply.host_event.event == PreToolUse { "deny" } else { "block" });
        answer.set("reason", decision.reason.as_str());
    }
    // Gemini CLI merges this object into the call's own input, so only the command is sent.
    specific.set_some("tool_input", reply.input.as_ref().map(|input| json!({"command": input["command"]})));
    encode(super::claude::with_messages(answer, specific, reply))
}
