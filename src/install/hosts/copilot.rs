//! Copilot CLI's settings files, and what can keep it from running their entries.

use std::path::Path;

use serde_json::{Value, json};

use super::claude;
use crate::host::Route;
use crate::host::copilot::HOST;
use crate::install::CheckResult;
use crate::install::host_settings::HostSettings;
use crate::install::layout::Layout;
use crate::install::read::{self, SettingsScope};

pub static LAYOUT: Layout = Layout {
    host: &HOST,
    project: ".github/hooks/rulehook.json",
    personal: None,
    user: "hooks/rulehook.json",
    machine: &["/etc/github-copilot/policy.d"],
    signs: &[".github/copilot-instructions.md", ".github/copilot", ".github/hooks"],
    grouped: false,
    versioned: true,
    comments: false,
    byte_order_mark: false,
    approves_text: false,
    entry: |spec| json!({"type": "command", "command": spec.command, "timeoutSec": spec.timeout.as_secs()}),
    advice: &[TRUST, "It refuses every tool call for a teammate who has no rulehook on PATH."],
    user_advice: None,
    examine,
    mcp_files: |project| {
        let own = HOST.home_directory().map(|home| home.join("mcp-config.json"));
        own.into_iter().chain([project.join(".mcp.json"), project.join(".github/mcp.json")]).collect()
    },
};

const TRUST: &str = "Start `copilot` here and trust the folder for future sessions. \
                     Until then `copilot -p` skips the entries without a word.";

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let home = HOST.home_directory().unwrap_or_default();
    let mut host_settings = host_settings.clone();
    // The switch is in the general settings, apart from the entries.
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

/// Whether another entry gets the payload that came by some route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    None,
    /// Two entries get this very payload, one after the other.
    Identical,
    /// Copilot's own entry gets the event too, and is the one to answer.
    Superseded,
}

/// Copilot runs every entry that it finds, equal or not: the user's, the project's, and Claude Code's two.
pub fn overlap(route: &Route) -> Overlap {
    let registers = |file: &Path| read::registers(file, &route.wire);
    let in_user = LAYOUT.user_file().is_some_and(|file| registers(&file));
    let in_project = registers(&route.project.join(LAYOUT.project));
    let is_doubled = if !route.through_claude_entry {
        in_user && in_project
    } else if in_user || in_project {
        return Overlap::Superseded;
    } else {
        claude::LAYOUT.project_files(&route.project).iter().all(|(_, file)| read::has_entries(file))
    };
    if is_doubled { Overlap::Identical } else { Overlap::None }
}
