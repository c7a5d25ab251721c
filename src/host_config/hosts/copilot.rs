//! Copilot CLI's settings files, and what can keep it from running their entries.

use serde_json::{Value, json};

use crate::host::copilot::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::{COMMAND, EntryScript, HINT};
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::{EntrySpec, Layout};
use crate::host_config::read::{self, SettingsScope};

pub const LAYOUT: Layout = Layout {
    signs: &[".github/copilot"],
    history: &["session-state"],
    versioned: true,
    entry,
    hint: Some(hint),
    advice: &[TRUST],
    examine,
    mcp_files: |project| {
        let own = HOST.home_directory().map(|home| home.join("mcp-config.json"));
        own.into_iter().chain([project.join(".mcp.json"), project.join(".github/mcp.json")]).collect()
    },
    ..Layout::plain(&HOST, ".github/hooks/rulehook.json", "hooks/rulehook.json")
};

const TRUST: &str = "Start `copilot` here and trust the folder for future sessions. \
                     Until then `copilot -p` skips the entries without a word.";

/// Copilot CLI prefers `bash` and `powershell` to `command`. VS Code reads `timeout`.
fn entry(spec: &EntrySpec) -> Value {
    let seconds = spec.timeout.as_secs();
    let mut entry = json!({"type": "command", "command": COMMAND, "timeoutSec": seconds, "timeout": seconds});
    if spec.lenient {
        let EntryScript { posix, powershell } = EntryScript::if_installed();
        entry["bash"] = posix.into();
        entry["powershell"] = powershell.into();
    } else if spec.fail_closed {
        entry["bash"] = COMMAND.into();
        entry["powershell"] = COMMAND.into();
    }
    entry
}

/// Copilot CLI shows a progress line, and VS Code a `systemMessage`.
fn hint() -> Value {
    let script = EntryScript::hint(&[("type", "progress"), ("message", HINT), ("systemMessage", HINT)]);
    json!({"type": "command", "bash": script.posix, "powershell": script.powershell})
}

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let home = HOST.home_directory().unwrap_or_default();
    let mut host_settings = host_settings.clone();
    // Also load Copilot's general settings. The switch that turns hooks off is there, and not in the file of entries.
    host_settings.files.extend(read::load([
        (SettingsScope::User, home.join("settings.json")),
        (SettingsScope::Project, host_settings.project.join(".github/copilot/settings.json")),
        (SettingsScope::Personal, host_settings.project.join(".github/copilot/settings.local.json")),
    ]));
    let mut findings = Vec::from_iter(host_settings.switched_off("/disableAllHooks", true));
    if host_settings.relies_on_project() {
        let config = read::lenient(&home.join("config.json")).unwrap_or_default();
        let mut trusted = config["trustedFolders"].as_array().into_iter().flatten().filter_map(Value::as_str);
        findings.push(match trusted.any(|folder| host_settings.is_within(folder)) {
            true => CheckResult::ok("this folder is trusted"),
            false => CheckResult::problem("this folder is not trusted, so its entries are skipped", TRUST),
        });
    }
    findings
}
