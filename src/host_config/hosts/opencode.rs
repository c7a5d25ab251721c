//! OpenCode's plugin file, and what can keep it from being loaded.

use crate::host::opencode::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::HINT;
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::Layout;

pub static LAYOUT: Layout = Layout {
    host: &HOST,
    project: ".opencode/plugins/rulehook.js",
    personal: None,
    user: "plugins/rulehook.js",
    signs: &[".opencode", "opencode.json", "opencode.jsonc"],
    history: &["~/.local/share/opencode"],
    login_shell: false,
    script: Some(script),
    grouped: false,
    versioned: false,
    comments: true,
    byte_order_mark: true,
    approves_text: false,
    entry: |spec| spec.command_entry(),
    hint: None,
    advice: &[],
    user_advice: None,
    examine,
    mcp_files: |_| Vec::new(),
};

const SOURCE: &str = include_str!("opencode.mjs");

fn script(strict: bool) -> String {
    SOURCE.replace("const STRICT = false", &format!("const STRICT = {strict}")).replace("{hint}", HINT)
}

fn examine(_: &HostSettings) -> Vec<CheckResult> {
    if std::env::var("OPENCODE_PURE").is_ok_and(|value| value == "1" || value == "true") {
        return vec![CheckResult::problem("`OPENCODE_PURE` switches every plugin off", "Unset it.")];
    }
    Vec::new()
}
