//! OpenCode's plugin file, and what can keep it from being loaded.

use crate::host::opencode::HOST;
use crate::host_config::CheckResult;
use crate::host_config::command::HINT;
use crate::host_config::host_settings::HostSettings;
use crate::host_config::layout::Layout;

pub static LAYOUT: Layout = Layout {
    signs: &[".opencode", "opencode.json", "opencode.jsonc"],
    history: &["~/.local/share/opencode"],
    script: Some(script),
    comments: true,
    byte_order_mark: true,
    examine,
    ..Layout::plain(&HOST, ".opencode/plugins/rulehook.js", "plugins/rulehook.js")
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
