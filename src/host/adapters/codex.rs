//! Codex CLI. Its format is Claude Code's, read strictly: an answer with one unknown key is discarded.

use super::claude;
use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Capability::*;
use crate::host::adapter::{Delivery, HomeOverride, Host, HostEvent, HostId, Reply, ToolAlias};
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::paths::AbsPath;

pub static HOST: Host = Host {
    id: HostId::Codex,
    name: "codex",
    title: "Codex CLI",
    sample: r#"{"turn_id":"1","hook_event_name":"PreToolUse",
        "tool_name":"Bash","tool_input":{"command":"true"}}"#,
    tested_release: Some("0.177.4"),
    recognises,
    normalize: |_, _| Delivery::Single,
    refine,
    render,
    silence: "{}",
    events: &[
        HostEvent::always("PreToolUse", PreToolUse, &[Deny, Rewrite, Inject, Notify]),
        HostEvent::always("PostToolUse", PostToolUse, &[Inject, Notify]),
        HostEvent::always("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        HostEvent::always("Stop", Stop, &[Deny, Notify]),
        HostEvent::always("SubagentStart", SubagentStart, &[Inject, Notify]),
        HostEvent::always("SubagentStop", SubagentStop, &[Deny, Notify]),
        HostEvent::always("SessionStart", SessionStart, &[Inject, Notify]),
        HostEvent::always("SessionEnd", SessionEnd, &[]),
        HostEvent::on_demand("PermissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
        HostEvent::on_demand("PreCompact", PreCompact, &[Notify]),
        HostEvent::on_demand("PostCompact", PostCompact, &[Notify]),
        HostEvent::on_demand("Interrupt", Interrupt, &[]),
    ],
    tools: &[
        ToolAlias::new(&["apply_patch"], "Edit", &[("command", "patch")]),
        ToolAlias::new(&["view_image"], "Read", &[("path", "file_path")]),
        ToolAlias::new(&["spawn_agent"], "Agent", &[("message", "prompt"), ("agent_type", "subagent_type")]),
        ToolAlias::new(&["update_plan"], "TodoWrite", &[]),
    ],
    root_variable: None,
    exited_with_zero: |_| false,
    wrote_prompt: |_| false,
    powershell_on_windows: true,
    stop_returns_as_prompt: false,
    home: ".codex",
    home_override: Some(HomeOverride { variable: "CODEX_HOME", below: None }),
    managed_settings: &["/etc/codex/hooks.json"],
    can_judge: false,
};

fn recognises(fields: &Fields) -> bool {
    match fields.text("transcript_path") {
        Some(path) if path.rsplit(['/', '\\']).take(1).any(|name| name.starts_with("rollout-")) => true,
        // `turn_id` usually means Codex, but Claude Code also sends it on one event.
        _ if fields.contains_key("turn_id") => {
            !fields.contains_key("prompt_id") && !fields.contains_key("message_id")
        }
        // Without a transcript, a null `transcript_path` is the only sign of Codex at a session's start and end.
        _ => {
            fields.get("transcript_path").is_some_and(|path| path.is_null())
                && matches!(fields.text("hook_event_name"), Some("SessionStart" | "SessionEnd"))
        }
    }
}

/// Adds the hook's own directory as a root. Codex starts hooks where it was started, but `cwd` varies by call.
fn refine(event: &mut Event) {
    event.roots.extend(std::env::current_dir().ok().and_then(|start| AbsPath::from_native(&start)));
}

fn render(reply: &Reply) -> String {
    let mut answer = claude::answer(reply);
    if reply.input.is_some() {
        // Codex applies a rewrite only together with `allow`. On this host, `allow` does not skip the user's approval.
        answer["hookSpecificOutput"]["permissionDecision"] = "allow".into();
    }
    encode(answer)
}
