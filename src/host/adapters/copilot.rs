//! GitHub Copilot CLI.
//!
//! Its own entries get camelCase payloads that do not name their event. It also runs a project's Claude Code
//! entries, with Claude Code's event and tool names but its own arguments.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::claude;
use crate::event::EventName::{self, *};
use crate::host::adapter::Power::*;
use crate::host::adapter::mcp_name;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::host::settings::layout::Layout;
use crate::host::settings::read::{self, Scope};
use crate::host::settings::setup::Setup;

pub static HOST: Host = Host {
    name: "copilot",
    title: "Copilot CLI",
    sample: r#"{"sessionId":"1","toolName":"bash","toolArgs":{"command":"true"}}"#,
    tested_release: Some("1.0.102"),
    recognises: |fields| {
        fields.contains_key("sessionId")
            || (fields.contains_key("timestamp") && !fields.contains_key("prompt_id"))
    },
    reshape,
    refine: |_| {},
    render,
    silence: "{}",
    channels: &[
        Channel::everyday("preToolUse", PreToolUse, &[Deny, Ask, Allow, Rewrite, Inject, Notify]),
        Channel::everyday("postToolUse", PostToolUse, &[Inject, Notify]),
        Channel::everyday("postToolUseFailure", PostToolUseFailure, &[Inject, Notify]),
        Channel::everyday("userPromptSubmitted", UserPromptSubmit, &[Deny, Inject, Notify]),
        Channel::everyday("agentStop", Stop, &[Deny, Notify]),
        Channel::everyday("subagentStart", SubagentStart, &[Inject, Notify]),
        Channel::everyday("subagentStop", SubagentStop, &[Deny, Notify]),
        Channel::everyday("sessionStart", SessionStart, &[Inject, Notify]),
        Channel::everyday("sessionEnd", SessionEnd, &[]),
        Channel::everyday("preCompact", PreCompact, &[]),
        Channel::everyday("notification", Notification, &[]),
        Channel::rare("permissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
    ],
    tools: &[
        Alias::new(&["bash"], "Bash", &[]),
        Alias::new(&["powershell"], "PowerShell", &[]),
        Alias::new(&["view", "Read"], "Read", &[("path", "file_path")]),
        Alias::new(&["create", "Write"], "Write", &[("path", "file_path"), ("file_text", "content")]),
        Alias::new(
            &["edit", "Edit", "apply_patch", "str_replace", "insert"],
            "Edit",
            &[
                ("path", "file_path"),
                ("old_str", "old_string"),
                ("new_str", "new_string"),
                ("input", "patch"),
            ],
        ),
        Alias::new(&["grep", "rg"], "Grep", &[]),
        Alias::new(&["glob"], "Glob", &[]),
        Alias::new(&["web_fetch"], "WebFetch", &[]),
        Alias::new(&["web_search"], "WebSearch", &[]),
        Alias::new(&["update_todo", "report_intent"], "TodoWrite", &[]),
        Alias::new(&["ask_user"], "AskUserQuestion", &[]),
        Alias::new(&["skill"], "Skill", &[]),
        Alias::new(&["task", "Agent"], "Agent", &[("agent_type", "subagent_type")]),
    ],
    root_variable: Some("COPILOT_PROJECT_DIR"),
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: true,
    layout: Layout {
        project: ".github/hooks/rulehook.json",
        personal: None,
        home: ".copilot",
        home_variable: Some("COPILOT_HOME"),
        user: "hooks/rulehook.json",
        machine: &["/etc/github-copilot/policy.d"],
        signs: &[".github/copilot-instructions.md", ".github/copilot", ".github/hooks"],
        grouped: false,
        versioned: true,
        comments: false,
        byte_order_mark: false,
        judges: false,
        approves_text: false,
        entry: |slot| json!({"type": "command", "command": slot.command, "timeoutSec": slot.timeout.as_secs()}),
        advice: &[TRUST, "It refuses every tool call for a teammate who has no rulehook on PATH."],
        user_advice: None,
        examine,
    },
};

const TRUST: &str = "Start `copilot` here and trust the folder for future sessions. \
                     Until then `copilot -p` skips the entries without a word.";

/// The first row whose fields are all present names a camelCase payload's event.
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
    // A subagent has a session of its own.
    ("parentAgentId", "session_id"),
    ("parent_agent_id", "session_id"),
];

fn reshape(fields: &mut Fields) -> Firing {
    let through_claude_entry = fields.contains_key("session_id") || fields.contains_key("agent_id");
    let Some(wire) = wire_name(fields) else { return Firing::Wanted };
    fields.alias(FIELD_NAMES);
    let firing = match wire.as_str() {
        // `subagentStop` follows.
        "agentStop" if fields.contains_key("agent_id") => Firing::Redundant,
        _ => firing(&project_of(fields), &wire, through_claude_entry),
    };
    fields.set("hook_event_name", wire);
    let result = [("toolResult", "textResultForLlm"), ("tool_result", "text_result_for_llm")]
        .into_iter()
        .find_map(|(result, text)| fields.get(result)?.get(text).cloned());
    fields.set_some("tool_response", result);
    fields.set_some("tool_name", plain_tool_name(fields));
    firing
}

fn wire_name(fields: &Fields) -> Option<String> {
    let named = fields.text("hookName").or_else(|| fields.text("hook_event_name"));
    let channel = named.and_then(|name| HOST.channels_for(name.parse::<EventName>().ok()?).next());
    let marked = || EVENT_MARKS.iter().find(|(marks, _)| marks.iter().all(|mark| fields.contains_key(*mark)));
    channel.map(|channel| channel.wire).or(named).or_else(|| Some(marked()?.1)).map(str::to_owned)
}

fn project_of(fields: &Fields) -> PathBuf {
    let root = HOST.root_variable.and_then(std::env::var_os).map(PathBuf::from);
    root.unwrap_or_else(|| fields.text("cwd").unwrap_or_default().into())
}

/// Copilot runs every entry that it finds, equal or not: the user's, the project's, and Claude Code's two.
fn firing(project: &Path, wire: &str, through_claude_entry: bool) -> Firing {
    let own = [HOST.layout.user_file(), Some(project.join(HOST.layout.project))];
    let registers = |file: &Option<PathBuf>| file.as_ref().is_some_and(|file| read::registers(file, wire));
    let is_installed =
        |(_, file): &(Scope, PathBuf)| read::lenient(file).is_some_and(|it| read::is_installed(&it));
    let doubled = match through_claude_entry {
        true if own.iter().any(registers) => return Firing::Redundant,
        true => claude::HOST.layout.project_files(project).iter().all(is_installed),
        false => own.iter().all(registers),
    };
    if doubled { Firing::Doubled } else { Firing::Wanted }
}

fn plain_tool_name(fields: &Fields) -> Option<String> {
    let name = fields.text("tool_name")?;
    if name == "str_replace_editor" {
        return Some(fields.get("tool_input")?["command"].as_str()?.to_owned());
    }
    let (server, tool) = name.split_once('/').or_else(|| split_mcp_name(name, &project_of(fields)))?;
    Some(mcp_name(server, tool))
}

/// Splits `server-tool`. Both halves may hold hyphens, and then the configured servers decide.
fn split_mcp_name<'a>(name: &'a str, project: &Path) -> Option<(&'a str, &'a str)> {
    let (first, last) = (name.split_once('-')?, name.rsplit_once('-')?);
    if first == last {
        return Some(first);
    }
    let files = [
        HOST.layout.home_directory().map(|home| home.join("mcp-config.json")),
        Some(project.join(".mcp.json")),
        Some(project.join(".github/mcp.json")),
    ];
    let configs: Vec<Value> = files.iter().flatten().filter_map(|file| read::lenient(file)).collect();
    let configured = configs
        .iter()
        .flat_map(|config| config["mcpServers"].as_object().into_iter().flat_map(Fields::keys))
        .filter_map(|server| Some((name.get(..server.len())?, name.strip_prefix(server)?.strip_prefix('-')?)))
        .max_by_key(|(server, _)| server.len());
    configured.or(Some(if last.1.contains('_') { last } else { first }))
}

fn render(reply: &Reply) -> String {
    let mut answer = Fields::new();
    answer.set_some("modifiedArgs", reply.input.clone());
    answer.set_some("additionalContext", reply.context.as_deref());
    let Some(decision) = &reply.decision else {
        // A progress line is the one way to address the user.
        let progress = reply.notice.as_deref().map(|notice| {
            Fields::from_iter([("type".to_owned(), "progress".into()), ("message".to_owned(), notice.into())])
        });
        let lines = progress.into_iter().chain([answer]).filter(|line| !line.is_empty());
        return lines.map(encode).collect::<Vec<_>>().join("\n");
    };
    let (verdict_key, verdict, reason_key) = match reply.channel.event {
        PreToolUse => ("permissionDecision", decision.verdict.to_string(), "permissionDecisionReason"),
        PermissionRequest => ("behavior", decision.verdict.to_string(), "message"),
        _ => ("decision", "block".to_owned(), "reason"),
    };
    answer.set(verdict_key, verdict);
    // A verdict goes alone, lest a release without progress lines discard it. The user sees its reason.
    let reasons: Vec<&str> =
        [Some(&decision.reason), reply.notice.as_ref()].into_iter().flatten().map(String::as_str).collect();
    answer.set(reason_key, reasons.join("\n"));
    encode(answer)
}

fn examine(setup: &Setup) -> Vec<Finding> {
    let home = HOST.layout.home_directory().unwrap_or_default();
    let mut setup = setup.clone();
    // The switch is in the general settings, apart from the entries.
    setup.files.extend(read::load([
        (Scope::User, home.join("settings.json")),
        (Scope::Project, setup.project.join(".github/copilot/settings.json")),
        (Scope::Personal, setup.project.join(".github/copilot/settings.local.json")),
    ]));
    let mut findings = Vec::from_iter(setup.switched_off("/disableAllHooks", true));
    if setup.relies_on_project() {
        let config = read::lenient(&home.join("config.json")).unwrap_or_default();
        let mut trusted = config["trustedFolders"].as_array().into_iter().flatten().filter_map(Value::as_str);
        findings.push(match trusted.any(|folder| setup.is_within(folder)) {
            true => Finding::ok("this folder is trusted"),
            false => Finding::problem("this folder is not trusted, so its entries are skipped", TRUST),
        });
    }
    findings
}
