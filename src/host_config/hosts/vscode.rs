//! VS Code's Local agent, which has no settings files of its own: it loads Copilot CLI's.

use std::path::Path;

use super::copilot;
use crate::host::vscode::HOST;
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::Layout;
use crate::host_config::{CheckResult, read};

pub static LAYOUT: Layout = Layout {
    signs: &[],
    history: &[],
    advice: &[TRUST],
    examine,
    mcp_files: |project| vec![project.join(".vscode/mcp.json")],
    ..copilot::LAYOUT
};

const TRUST: &str = "Open this folder as a trusted workspace. The Local agent then loads the entries.";

/// Whether the editor seems to be used here. The shared entries can't tell.
pub fn is_present(project: &Path) -> bool {
    project.join(".vscode").is_dir() || HOST.home_directory().is_some_and(|home| home.is_dir())
}

fn examine(host_settings: &HostSettings) -> Vec<CheckResult> {
    let settings = read::lenient(&host_settings.project.join(".vscode/settings.json")).unwrap_or_default();
    if settings["chat.useHooks"] == false || settings["chat.hookFilesLocations"][".github/hooks"] == false {
        let fix = "Remove `chat.useHooks` and `chat.hookFilesLocations` from it.";
        return vec![CheckResult::problem(".vscode/settings.json switches the project's hooks off", fix)];
    }
    Vec::new()
}
