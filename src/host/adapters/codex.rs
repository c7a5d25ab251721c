//! Codex CLI. Its format is Claude Code's, read strictly: an answer with one unknown key is discarded.

use serde_json::json;

use super::claude;
use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Power::*;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::settings::layout::{Layout, Setup};
use crate::paths;

pub static HOST: Host = Host {
    name: "codex",
    title: "Codex CLI",
    tested_release: Some("0.177.4"),
    recognises,
    reshape: |_| Firing::Wanted,
    refine,
    render,
    silence: "{}",
    channels: &[
        Channel::everyday("PreToolUse", PreToolUse, &[Deny, Rewrite, Inject, Notify]),
        Channel::everyday("PostToolUse", PostToolUse, &[Inject, Notify]),
        Channel::everyday("UserPromptSubmit", UserPromptSubmit, &[Deny, Inject, Notify]),
        Channel::everyday("Stop", Stop, &[Deny, Notify]),
        Channel::everyday("SubagentStart", SubagentStart, &[Inject, Notify]),
        Channel::everyday("SubagentStop", SubagentStop, &[Deny, Notify]),
        Channel::everyday("SessionStart", SessionStart, &[Inject, Notify]),
        Channel::everyday("SessionEnd", SessionEnd, &[]),
        Channel::rare("PermissionRequest", PermissionRequest, &[Deny, Allow, Notify]),
        Channel::rare("PreCompact", PreCompact, &[Notify]),
        Channel::rare("PostCompact", PostCompact, &[Notify]),
        Channel::rare("Interrupt", Interrupt, &[]),
    ],
    tools: &[
        Alias::new(&["apply_patch"], "Edit", &[("command", "patch")]),
        Alias::new(&["view_image"], "Read", &[("path", "file_path")]),
        Alias::new(&["spawn_agent"], "Agent", &[("message", "prompt"), ("agent_type", "subagent_type")]),
        Alias::new(&["update_plan"], "TodoWrite", &[]),
    ],
    root_variable: None,
    powershell_on_windows: true,
    stop_returns_as_prompt: false,
    layout: Layout {
        project: ".codex/hooks.json",
        personal: None,
        home: ".codex",
        home_variable: Some("CODEX_HOME"),
        user: "hooks.json",
        machine: &["/etc/codex/hooks.json"],
        signs: &[".codex"],
        grouped: true,
        versioned: false,
        comments: false,
        judges: false,
        entry: |slot| json!({"type": "command", "command": slot.command, "timeout": slot.timeout.as_secs()}),
        advice: &[TRUST],
        examine,
    },
};

const TRUST: &str = "Start `codex` here, trust the folder, then approve rulehook's entries in `/hooks`. \
                     Until then they are skipped without a word.";

fn recognises(fields: &Fields) -> bool {
    match fields.text("transcript_path") {
        Some(path) if path.contains("rollout-") && path.rsplit(['/', '\\']).take(1).any(is_rollout) => true,
        // Claude Code has a `turn_id` too, on one event.
        _ if fields.contains_key("turn_id") => {
            !fields.contains_key("prompt_id") && !fields.contains_key("message_id")
        }
        // A session that keeps no transcript has no other mark at its start and end.
        _ => {
            fields.get("transcript_path").is_some_and(|path| path.is_null())
                && matches!(fields.text("hook_event_name"), Some("SessionStart" | "SessionEnd"))
        }
    }
}

fn is_rollout(file_name: &str) -> bool {
    file_name.starts_with("rollout-")
}

/// `cwd` follows each call's own directory, while the hook starts where Codex did.
fn refine(event: &mut Event) {
    event.roots.extend(std::env::current_dir().ok().map(|start| paths::from_native(&start)));
}

fn render(reply: &Reply) -> Fields {
    let mut answer = claude::render(reply);
    if reply.input.is_some() {
        // A rewrite is only taken with `allow`, which here does not skip the user's approval.
        answer["hookSpecificOutput"]["permissionDecision"] = "allow".into();
    }
    answer
}

fn examine(_setup: &Setup) -> Vec<Finding> {
    Vec::new()
}
