//! Claude Code's settings files, and what can keep it from running their entries.

use serde_json::Value;

use crate::host::claude::HOST;
use crate::install::CheckResult;
use crate::install::host_settings::{HostSettings, dotted};
use crate::install::layout::{EntrySpec, Layout};
use crate::install::read::SettingsScope;
use crate::store::display_path;

pub static LAYOUT: Layout = Layout {
    host: &HOST,
    project: ".claude/settings.json",
    // It alone loads in a new worktree, or on a launch from a subdirectory.
    personal: Some(".claude/settings.local.json"),
    user: "settings.json",
    machine: &[
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "C:/Program Files/ClaudeCode/managed-settings.json",
    ],
    signs: &[".claude", "CLAUDE.md"],
    grouped: true,
    versioned: false,
    comments: false,
    byte_order_mark: true,
    approves_text: false,
    entry,
    advice: &[],
    user_advice: None,
    examine,
    mcp_files: |_| Vec::new(),
};

/// The shell form, not `args`: Copilot CLI runs these entries too, and drops that list.
fn entry(spec: &EntrySpec) -> Value {
    let mut entry = spec.command_entry();
    if spec.fail_closed {
        entry["onFailure"] = "block".into();
    }
    entry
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
        let wrong =
            TYPES.iter().filter(|(pointer, _, fits)| file.json.pointer(pointer).is_some_and(|it| !fits(it)));
        findings.extend(wrong.map(|(pointer, kind, _)| {
            let key = dotted(pointer);
            let message = format!(
                "`{key}` in {} is malformed, so the file's hooks are skipped",
                display_path(&file.path)
            );
            CheckResult::problem(message, format!("Make it {kind}."))
        }));
    }
    if host_settings.installed().all(|file| file.scope == SettingsScope::Project) {
        findings.push(CheckResult::warning(
            "only the committed settings have entries, and they do not load on a launch from a subdirectory",
            "Run `rulehook sync` to write the personal ones.",
        ));
    }
    findings
}
