//! Gemini CLI's settings files, and what can keep it from running their entries.

use std::path::Path;

use serde_json::{Value, json};

use crate::host::gemini::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::{COMMAND, EntryScript, HINT};
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::{EntrySpec, Layout};
use crate::host_config::read::{self, SettingsFile, SettingsScope};
use crate::store::display_path;

pub static LAYOUT: Layout = Layout {
    signs: &[".gemini", "GEMINI.md"],
    history: &["tmp"],
    grouped: true,
    comments: true,
    entry,
    hint: Some(hint),
    advice: &[TRUST],
    examine,
    ..Layout::plain(&HOST, ".gemini/settings.json", "settings.json")
};

const TRUST: &str = "Start `gemini` in the project's root, not below it, and trust the folder.";

fn entry(spec: &EntrySpec) -> Value {
    let milliseconds = spec.timeout.as_secs() * 1000;
    let mut entry =
        json!({"name": "rulehook", "type": "command", "command": COMMAND, "timeout": milliseconds});
    if spec.lenient {
        // Gemini CLI merges only identical entries, and this one differs from the user-level entry. So make it a
        // fallback that stays silent when both exist.
        entry["command"] = EntryScript::fallback().for_either_shell().into();
    } else if spec.fail_closed {
        entry["description"] = "Refuses tool calls if rulehook is missing".into();
    }
    entry
}

fn hint() -> Value {
    let command = EntryScript::hint(&[("systemMessage", HINT)]).for_either_shell();
    json!({"name": "rulehook", "type": "command", "command": command})
}

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let mut findings = Vec::from_iter(host_settings.switched_off("/hooksConfig/enabled", false));
    for file in &host_settings.files {
        let mut disabled = file.json["hooksConfig"]["disabled"].as_array().into_iter().flatten();
        if disabled.any(|name| name == "rulehook") {
            let message = format!("`hooksConfig.disabled` in {} lists rulehook", display_path(&file.path));
            findings.push(CheckResult::problem(message, "Run `/hooks enable rulehook` in Gemini CLI."));
        }
    }
    if host_settings.relies_on_project() {
        findings.push(match is_trusted(host_settings) {
            true => CheckResult::ok("this folder is trusted; start Gemini CLI in it, not below it"),
            false => CheckResult::problem("this folder is not trusted, so its entries are skipped", TRUST),
        });
    }
    findings
}

fn is_trusted(host_settings: &HostSettings) -> bool {
    let list = HOST.home_directory().and_then(|home| read::lenient(&home.join("trustedFolders.json")));
    let covers = |(folder, level): &(&String, &Value)| match Path::new(folder).parent() {
        Some(parent) if *level == "TRUST_PARENT" => host_settings.is_within(parent),
        _ => host_settings.is_within(folder),
    };
    let rules = list.iter().filter_map(Value::as_object).flatten();
    let nearest = rules.filter(covers).max_by_key(|(folder, _)| folder.len());
    let waived = |file: &SettingsFile| {
        file.scope != SettingsScope::Project && file.json["security"]["folderTrust"]["enabled"] == false
    };
    nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST") || host_settings.files.iter().any(waived)
}
