//! Claude Code's settings files, and what can keep it from running their entries.

use serde_json::{Value, json};

use crate::host::claude::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::{EntryScript, HINT};
use crate::host_config::host_settings::{HostSettings, dotted};
use crate::host_config::layout::{EntrySpec, Layout};
use crate::host_config::read::SettingsScope;
use crate::store::display_path;

pub static LAYOUT: Layout = Layout {
    // Only this file is loaded in a new worktree, or when Claude Code starts in a subdirectory.
    personal: Some(".claude/settings.local.json"),
    signs: &[".claude", "CLAUDE.md"],
    history: &["projects"],
    grouped: true,
    byte_order_mark: true,
    entry,
    hint: Some(hint),
    examine,
    ..Layout::plain(&HOST, ".claude/settings.json", "settings.json")
};

/// Builds an entry with a shell command rather than an `args` list. Copilot CLI runs these entries too, and ignores
/// `args`.
///
/// The command is the same in every file, because only then does Claude Code run it once.
fn entry(spec: &EntrySpec) -> Value {
    let mut entry = spec.command_entry();
    if spec.fail_closed {
        entry["onFailure"] = "block".into();
    }
    if spec.lenient && spec.wire == "PreToolUse" {
        // Add the keys that Copilot CLI prefers to `command`, with a check that rulehook is installed. Otherwise
        // Copilot CLI would refuse every call when it is missing.
        let EntryScript { posix, powershell } = EntryScript::if_installed();
        entry["bash"] = posix.into();
        entry["powershell"] = powershell.into();
    }
    entry
}

fn hint() -> Value {
    let command = EntryScript::hint(&[("systemMessage", HINT)]).for_either_shell();
    // Copilot CLI shows only a progress line, and needs none from here if it has its own file.
    let EntryScript { posix, powershell } = EntryScript::hint(&[("type", "progress"), ("message", HINT)]);
    let own_file = super::copilot::LAYOUT.project;
    json!({
        "type": "command",
        "command": command,
        "bash": format!("test -e {own_file} || {posix}"),
        "powershell": format!("if (Test-Path {own_file}) {{ exit 0 }}; {powershell}"),
    })
}

/// Whether a value has the type that its setting needs.
type TypeCheck = fn(&Value) -> bool;

/// Common settings. A wrong type in any one makes the client skip the whole file without a word.
const TYPES: &[(&str, &str, TypeCheck)] = &[
    ("/cleanupPeriodDays", "a number", Value::is_number),
    ("/model", "a string", Value::is_string),
    ("/env", "an object", Value::is_object),
    ("/permissions", "an object", Value::is_object),
    ("/permissions/allow", "a list", Value::is_array),
    ("/permissions/ask", "a list", Value::is_array),
    ("/permissions/deny", "a list", Value::is_array),
    ("/hooks/PreToolUse", "a list of groups, each with complete `hooks`", is_list_of_groups),
];

fn is_list_of_groups(list: &Value) -> bool {
    let is_complete = |entry: &Value| {
        let kind = entry["type"].as_str();
        kind.is_some() && (kind != Some("command") || entry["command"].is_string())
    };
    let is_group =
        |group: &Value| group["hooks"].as_array().is_some_and(|entries| entries.iter().all(is_complete));
    list.as_array().is_some_and(|groups| groups.iter().all(is_group))
}

/// The name of each setting that has the wrong type, and the type that it needs.
pub fn malformed_settings(settings: &Value) -> impl Iterator<Item = (String, &'static str)> {
    let wrong =
        TYPES.iter().filter(|(pointer, _, fits)| settings.pointer(pointer).is_some_and(|it| !fits(it)));
    wrong.map(|(pointer, kind, _)| (dotted(pointer), *kind))
}

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let mut findings = Vec::from_iter(host_settings.switched_off("/disableAllHooks", true));
    if !host_settings.installed().any(|file| file.scope == SettingsScope::Machine) {
        let mut managed = host_settings.files.iter().filter(|file| file.scope == SettingsScope::Machine);
        findings.extend(managed.find(|file| file.json["allowManagedHooksOnly"] == true).map(|file| {
            CheckResult::problem(
                format!("{} allows only managed hooks", display_path(&file.path)),
                "Have an administrator add the output of `rulehook sync --print` to it.",
            )
        }));
    }
    for file in host_settings.installed() {
        findings.extend(malformed_settings(&file.json).map(|(key, kind)| {
            let message = format!(
                "`{key}` in {} is malformed, so the file's hooks are skipped",
                display_path(&file.path)
            );
            CheckResult::problem(message, format!("Make it {kind}."))
        }));
    }
    if host_settings.plugin().is_none()
        && host_settings.installed().all(|file| file.scope == SettingsScope::Project)
    {
        findings.push(CheckResult::warning(
            "only the committed settings have entries, and they do not load on a launch from a subdirectory",
            "Run `rulehook sync` to write the personal ones.",
        ));
    }
    findings
}
