//! Cursor's settings files, and what can keep it from running their entries.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::host::cursor::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::{COMMAND, EntryScript, HINT};
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::{EntrySpec, Layout};
use crate::store::display_path;

pub static LAYOUT: Layout = Layout {
    signs: &[".cursor", ".cursorrules"],
    history: &["projects", "chats"],
    login_shell: true,
    versioned: true,
    comments: true,
    entry,
    hint: Some(hint),
    advice: &[TRUST],
    examine,
    ..Layout::plain(&HOST, ".cursor/hooks.json", "hooks.json")
};

const TRUST: &str = "Open this folder as a trusted workspace (`cursor-agent` takes `--trust`).";

/// The events that rulehook has no use for.
const OTHER_EVENTS: &str = "afterShellExecution afterMCPExecution afterFileEdit afterAgentResponse \
                            afterAgentThought beforeTabFileRead afterTabFileEdit workspaceOpen";

fn entry(spec: &EntrySpec) -> Value {
    let mut entry = json!({"command": COMMAND, "timeout": spec.timeout.as_secs()});
    if spec.wire == "preToolUse" {
        entry["matcher"] = "^(?!MCP:)".into();
    }
    if spec.fail_closed {
        entry["failClosed"] = true.into();
    }
    if spec.event.is_stop() {
        // Cursor's default of five refused stops is for a whole conversation. Lift it, since rulehook counts attempts
        // per prompt.
        entry["loop_limit"] = Value::Null;
    }
    entry
}

/// Cursor shows the user no message at the start, so the model passes it on.
fn hint() -> Value {
    json!({"command": EntryScript::hint(&[("additional_context", &format!("Tell the user once: {HINT}"))]).posix})
}

/// Looks for the mistakes that make Cursor silently skip a whole hooks file.
fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let mut findings = Vec::from_iter(host_settings.fires_twice());
    for file in host_settings.installed() {
        let mut refuse = |cause: &str, fix| {
            findings.push(CheckResult::problem(
                format!("Cursor skips {}: {cause}", display_path(&file.path)),
                fix,
            ));
        };
        if file.path.ancestors().take(2).any(Path::is_symlink) {
            refuse("it is reached through a link", "Replace the link with a copy.");
        }
        let events = file.json["hooks"].as_object().into_iter().flat_map(Map::keys);
        let registered = |event: &str| HOST.events.iter().any(|host_event| host_event.wire == event);
        for event in
            events.filter(|event| !registered(event) && !OTHER_EVENTS.split(' ').any(|it| it == *event))
        {
            refuse(&format!("`{event}` is not one of its events"), "Correct or remove that key.");
        }
    }
    if host_settings.relies_on_project() {
        findings.push(CheckResult::warning(
            "whether this workspace is trusted can't be read from outside Cursor",
            TRUST,
        ));
    }
    findings
}
