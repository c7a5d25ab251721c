//! Codex CLI. Its format is Claude Code's, read strictly: an answer with one unknown key is discarded.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::claude;
use crate::event::Event;
use crate::event::EventName::*;
use crate::host::adapter::Power::*;
use crate::host::adapter::{Alias, Channel, Firing, Host, Reply};
use crate::host::finding::Finding;
use crate::host::payload::{Fields, FieldsExt};
use crate::host::reply::encode;
use crate::host::settings::layout::Layout;
use crate::host::settings::read::{self, Own, Scope};
use crate::host::settings::setup::Setup;
use crate::paths::AbsPath;
use crate::text::hex;

pub static HOST: Host = Host {
    name: "codex",
    title: "Codex CLI",
    sample: r#"{"turn_id":"1","hook_event_name":"PreToolUse",
        "tool_name":"Bash","tool_input":{"command":"true"}}"#,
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
    wrote_prompt: |_| false,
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
        byte_order_mark: false,
        judges: false,
        approves_text: true,
        entry: |slot| slot.command_entry(),
        advice: &[TRUST],
        user_advice: Some("Start `codex` and approve rulehook's entries in `/hooks`."),
        examine,
    },
};

const TRUST: &str = "Start `codex` here, trust the folder, then approve rulehook's entries in `/hooks`. \
                     Until then they are skipped without a word.";

fn recognises(fields: &Fields) -> bool {
    match fields.text("transcript_path") {
        Some(path) if path.rsplit(['/', '\\']).take(1).any(|name| name.starts_with("rollout-")) => true,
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

/// `cwd` follows each call's own directory, while the hook starts where Codex did.
fn refine(event: &mut Event) {
    event.roots.extend(std::env::current_dir().ok().and_then(|start| AbsPath::from_native(&start)));
}

fn render(reply: &Reply) -> String {
    let mut answer = claude::answer(reply);
    if reply.input.is_some() {
        // A rewrite is only taken with `allow`, which here does not skip the user's approval.
        answer["hookSpecificOutput"]["permissionDecision"] = "allow".into();
    }
    encode(answer)
}

fn examine(setup: &Setup) -> Vec<Finding> {
    let path = HOST.layout.home_directory().unwrap_or_default().join("config.toml");
    let config: Value =
        fs::read_to_string(&path).ok().and_then(|text| toml::from_str(&text).ok()).unwrap_or_default();
    let mut findings = Vec::from_iter(setup.fires_twice());
    if config["features"]["hooks"] == false {
        findings.push(Finding::problem(
            format!("`features.hooks` is off in {}", setup.show(&path)),
            "Remove it.",
        ));
    }
    let projects = config["projects"].as_object().into_iter().flatten();
    let nearest =
        projects.filter(|(folder, _)| setup.is_within(folder)).max_by_key(|(folder, _)| folder.len());
    if setup.relies_on_project() && nearest.is_none_or(|(_, project)| project["trust_level"] != "trusted") {
        findings.push(Finding::problem("this folder is not trusted, so its entries are skipped", TRUST));
    }
    for file in setup.installed().filter(|file| file.scope != Scope::Machine) {
        let entries = read::own_entries(&file.json);
        let skipped: Vec<&str> =
            entries.filter(|own| !is_approved(&config, &file.path, own)).map(|own| own.wire).collect();
        let shown = setup.show(&file.path);
        findings.push(match skipped.as_slice() {
            [] => Finding::ok(format!("the entries in {shown} are approved")),
            _ => Finding::problem(
                format!("entries in {shown} are not approved: {}", skipped.join(", ")),
                TRUST,
            ),
        });
    }
    findings
}

/// Codex records an approval under the entry's position, with a hash of its text.
fn is_approved(config: &Value, file: &Path, own: &Own) -> bool {
    let words =
        own.wire.chars().flat_map(|letter| [letter.is_uppercase().then_some('_'), Some(letter)]).flatten();
    let event = words.skip(1).collect::<String>().to_lowercase();
    let mut identity = json!({"event_name": event, "hooks": [own.entry]});
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    let hash = hex(&Sha256::digest(identity.to_string()));
    let state =
        &config["hooks"]["state"][format!("{}:{event}:{}:{}", file.display(), own.item, own.position)];
    state["trusted_hash"] == format!("sha256:{hash}") && state["enabled"] != false
}
