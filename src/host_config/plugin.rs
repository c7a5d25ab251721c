//! rulehook as a Claude Code plugin, which brings its own binary and entries.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::command::FALLBACK_VARIABLE;
use super::entries::{self, Requirements};
use super::read::{self, SettingsFile, SettingsScope};
use crate::host::claude::HOST;

/// The text of the plugin's `hooks/hooks.json`. A team can enable it for everyone, so it does not fail closed.
pub fn plugin_hooks() -> String {
    let command = format!(r#"{FALLBACK_VARIABLE}=1 "${{CLAUDE_PLUGIN_ROOT}}/bin/rulehook" hook"#);
    let mut hooks = Map::new();
    for (wire, mut entry) in entries::expected(&HOST, SettingsScope::User, &Requirements::default(), false) {
        entry["command"] = command.as_str().into();
        if let Some(fields) = entry.as_object_mut() {
            fields.shift_remove("onFailure");
        }
        hooks.insert(wire.to_owned(), json!([{"hooks": [entry]}]));
    }
    format!("{:#}\n", json!({"hooks": hooks}))
}

/// The plugin's name with its marketplace, if `files` enable it and it is installed for `project`.
pub fn enabled(files: &[SettingsFile], project: &Path) -> Option<String> {
    let mut switches = Vec::new();
    for file in files {
        let plugins = file.json["enabledPlugins"].as_object().into_iter().flatten();
        let own = plugins.filter(|(name, _)| name.starts_with("rulehook@"));
        switches.extend(own.map(|(name, is_on)| (file.scope, name, *is_on == true)));
    }
    let (_, name, _) =
        switches.into_iter().max_by_key(|(scope, _, is_on)| (*scope, *is_on)).filter(|it| it.2)?;
    let installed = read::lenient(&HOST.home_directory()?.join("plugins/installed_plugins.json"))?;
    let serves =
        |install: &Value| install["projectPath"].as_str().is_none_or(|path| project.starts_with(path));
    installed["plugins"][name].as_array()?.iter().any(serves).then(|| name.clone())
}

/// Whether the rules need an entry that the plugin's fixed ones lack.
pub fn falls_short(requirements: &Requirements) -> bool {
    let [needed, fixed] = [requirements, &Requirements::default()]
        .map(|it| entries::expected(&HOST, SettingsScope::User, it, false));
    needed != fixed
}
