//! Finds rulehook's entries among other people's.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::layout::{Loaded, Scope};

/// The `statusMessage` of an entry made for a `judge` rule, which has no command to be known by.
pub const JUDGE_MARK: &str = "rulehook judge";

/// The JSON in a file, comments or not. `None` if it is missing or broken.
pub fn lenient(path: &Path) -> Option<Value> {
    let text = fs::read_to_string(Some(path).filter(|path| path.is_file())?).ok()?;
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).ok()
}

/// Those of `files` that can be read.
pub fn load(files: impl IntoIterator<Item = (Scope, PathBuf)>) -> Vec<Loaded> {
    files
        .into_iter()
        .filter_map(|(scope, path)| Some(Loaded { scope, json: lenient(&path)?, path }))
        .collect()
}

/// Whether the file has an entry of ours on the event that its host calls `wire`.
pub fn registers(path: &Path, wire: &str) -> bool {
    lenient(path).is_some_and(|settings| own_entries(&settings).any(|(event, _)| event == wire))
}

/// Whether the settings hold any entry of ours.
pub fn is_installed(settings: &Value) -> bool {
    own_entries(settings).next().is_some()
}

/// Our entries, each with the host's name for its event.
pub fn own_entries(settings: &Value) -> impl Iterator<Item = (&str, &Value)> {
    settings["hooks"].as_object().into_iter().flatten().flat_map(|(wire, items)| {
        let entries = items.as_array().into_iter().flatten().flat_map(entries_of);
        entries.filter(|entry| is_own(entry)).map(move |entry| (wire.as_str(), entry))
    })
}

/// The entries in one item of an event's list, which is a group or an entry itself.
pub fn entries_of(item: &Value) -> &[Value] {
    item["hooks"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice)
}

/// Whether the entry does nothing but start `rulehook hook`, by any path, or is a judge's.
pub fn is_own(entry: &Value) -> bool {
    let command = entry["command"].as_str().unwrap_or_default().trim();
    let program = match entry["args"].as_array() {
        Some(arguments) => (*arguments == ["hook"]).then_some(command),
        None => command.strip_suffix(" hook").and_then(|program| {
            let quoted =
                ['"', '\''].iter().find_map(|quote| program.strip_prefix(*quote)?.strip_suffix(*quote));
            quoted.or((!program.contains(' ')).then_some(program))
        }),
    };
    let name = program.and_then(|program| program.rsplit(['/', '\\']).next());
    matches!(name, Some("rulehook" | "rulehook.exe")) || is_judge(entry)
}

pub fn is_judge(entry: &Value) -> bool {
    entry["statusMessage"] == JUDGE_MARK
}
