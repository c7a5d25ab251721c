//! Codex CLI's settings files, and what can keep it from running their entries.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::host::codex::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::{COMMAND, EntryScript, HINT};
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::{EntrySpec, Layout};
use crate::host_config::read::{self, HookEntry, SettingsScope};
use crate::store::display_path;
use crate::text::hex;

pub static LAYOUT: Layout = Layout {
    signs: &[".codex"],
    history: &["sessions"],
    grouped: true,
    approves_text: true,
    entry,
    hint: Some(hint),
    advice: &[TRUST],
    user_advice: Some("Start `codex` and approve rulehook's entries in `/hooks`."),
    examine,
    ..Layout::plain(&HOST, ".codex/hooks.json", "hooks.json")
};

const WINDOWS_KEY: &str = "commandWindows";

const TRUST: &str = "Start `codex` here, trust the folder, then approve rulehook's entries in `/hooks`. \
                     Until then they are skipped without a word.";

fn entry(spec: &EntrySpec) -> Value {
    let mut entry = spec.command_entry();
    // Check that rulehook is installed, so that a teammate without it sees no warnings. Codex runs the call either way,
    // even in strict mode.
    if spec.committed {
        entry["command"] = EntryScript::if_installed().posix.into();
        // The shell there may be PowerShell or cmd.exe.
        entry[WINDOWS_KEY] = COMMAND.into();
    }
    entry
}

fn hint() -> Value {
    let EntryScript { posix, powershell } = EntryScript::hint(&[("systemMessage", HINT)]);
    json!({"type": "command", "command": posix, WINDOWS_KEY: powershell, "timeout": 10})
}

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let path = HOST.home_directory().unwrap_or_default().join("config.toml");
    let config: Value =
        fs::read_to_string(&path).ok().and_then(|text| toml::from_str(&text).ok()).unwrap_or_default();
    let mut findings = Vec::from_iter(host_settings.fires_twice());
    if config["features"]["hooks"] == false {
        findings.push(CheckResult::problem(
            format!("`features.hooks` is off in {}", display_path(&path)),
            "Remove it.",
        ));
    }
    let projects = config["projects"].as_object().into_iter().flatten();
    let nearest =
        projects.filter(|(folder, _)| host_settings.is_within(folder)).max_by_key(|(folder, _)| folder.len());
    if host_settings.relies_on_project()
        && nearest.is_none_or(|(_, project)| project["trust_level"] != "trusted")
    {
        findings.push(CheckResult::problem("this folder is not trusted, so its entries are skipped", TRUST));
    }
    for file in host_settings.installed().filter(|file| file.scope != SettingsScope::Machine) {
        let entries = read::own_entries(&file.json).filter(|own| !read::is_hint(own.entry));
        let skipped: Vec<&str> =
            entries.filter(|own| !is_approved(&config, &file.path, own)).map(|own| own.wire).collect();
        let shown = display_path(&file.path);
        findings.push(match skipped.as_slice() {
            [] => CheckResult::ok(format!("the entries in {shown} are approved")),
            _ => CheckResult::problem(
                format!("entries in {shown} are not approved: {}", skipped.join(", ")),
                TRUST,
            ),
        });
    }
    findings
}

/// Codex records an approval under the entry's position, with a hash of its text.
fn is_approved(config: &Value, file: &Path, own: &HookEntry) -> bool {
    let event = crate::text::words_of_name(own.wire).join("_");
    let mut entry = own.entry.clone();
    let for_windows = entry.as_object_mut().and_then(|fields| fields.remove(WINDOWS_KEY));
    if let Some(command) = for_windows.filter(|_| cfg!(windows)) {
        entry["command"] = command;
    }
    entry["async"] = false.into();
    let mut identity = json!({"event_name": event, "hooks": [entry]});
    // Collecting the components spells every separator as the platform does.
    let file: PathBuf = file.components().collect();
    identity.sort_all_objects();
    let hash = hex(&Sha256::digest(identity.to_string()));
    let state =
        &config["hooks"]["state"][format!("{}:{event}:{}:{}", file.display(), own.item, own.position)];
    state["trusted_hash"] == format!("sha256:{hash}") && state["enabled"] != false
}
