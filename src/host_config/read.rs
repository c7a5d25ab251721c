//! Finds rulehook's entries among other people's.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::command;

/// The key of the text that a host shows while an entry runs.
pub const STATUS_KEY: &str = "statusMessage";

/// The `statusMessage` of an entry made for a `judge` rule, which has no command to identify it.
pub const JUDGE_MARK: &str = "rulehook judge";

/// How a script that rulehook wrote begins.
const SCRIPT_MARK: &str = "// rulehook plugin";

/// An entry that lacks one of these keys still does its job wherever rulehook is installed.
const OPTIONAL_KEYS: [&str; 4] = ["bash", "powershell", "commandWindows", "description"];

/// Whom a settings file applies to. If two files conflict, the later variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingsScope {
    /// The file applies to one person, in every project.
    User,
    /// Everyone who works on the project.
    Project,
    /// The file applies to one person, in one project.
    Personal,
    /// Everyone on the machine.
    Machine,
}

/// One settings file.
#[derive(Debug, Clone)]
pub struct SettingsFile {
    pub scope: SettingsScope,
    pub path: PathBuf,
    /// For a script, its text as one string.
    pub json: Value,
}

impl SettingsFile {
    pub fn is_in_project(&self) -> bool {
        matches!(self.scope, SettingsScope::Project | SettingsScope::Personal)
    }
}

/// One hook entry, and where it stands in its file.
#[derive(Debug)]
pub struct HookEntry<'a> {
    /// The host's name for its event.
    pub wire: &'a str,
    /// The index of the item that holds the entry, in the event's list.
    pub item: usize,
    /// The entry's index within that item, if the item is a group.
    pub position: usize,
    pub entry: &'a Value,
    /// The matcher of its item, or `None` if that lets every call through.
    pub matcher: Option<&'a str>,
    /// The entry is in a group whose matcher lets only some calls through.
    narrowed: bool,
}

impl HookEntry<'_> {
    /// Whether it equals `entry` on `wire`. The status message is ignored.
    pub fn is(&self, wire: &str, entry: &Value) -> bool {
        self.wire == wire && !self.narrowed && without_status(self.entry) == without_status(entry)
    }

    /// Whether it does the job of `entry` on `wire` for someone who has rulehook.
    pub fn serves_as(&self, wire: &str, entry: &Value) -> bool {
        let (own, mut needed) = (without_status(self.entry), without_status(entry));
        if self.is_plain() && command::is_conditional(command_of(entry)) {
            needed["command"] = command::COMMAND.into();
        }
        if let Some(fields) = needed.as_object_mut() {
            let is_optional = |key: &str| {
                OPTIONAL_KEYS.contains(&key) || (key == "timeout" && own.get("timeoutSec").is_some())
            };
            fields.retain(|key, _| own.get(key).is_some() || !is_optional(key));
        }
        self.wire == wire && !self.narrowed && own == needed
    }

    /// Whether it starts `rulehook hook` from `PATH` for every call, and does nothing else.
    pub fn is_plain(&self) -> bool {
        !self.narrowed && command_of(self.entry) == command::COMMAND
    }

    /// Whether `entry` has a status message, and this has none.
    pub fn lacks_status_of(&self, entry: &Value) -> bool {
        entry.get(STATUS_KEY).is_some() && self.entry.get(STATUS_KEY).is_none()
    }
}

fn without_status(entry: &Value) -> Value {
    let mut entry = entry.clone();
    if let Some(fields) = entry.as_object_mut() {
        fields.remove(STATUS_KEY);
    }
    entry
}

/// The JSON in a file, comments or not. `None` if it is missing or broken.
pub fn lenient(path: &Path) -> Option<Value> {
    let text = text(path)?;
    if path.extension().is_some_and(|extension| extension == "js") {
        return Some(text.into());
    }
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).ok()
}

/// Those of `files` that can be read.
pub fn load(files: impl IntoIterator<Item = (SettingsScope, PathBuf)>) -> Vec<SettingsFile> {
    files
        .into_iter()
        .filter_map(|(scope, path)| Some(SettingsFile { scope, json: lenient(&path)?, path }))
        .collect()
}

/// Whether the file is plain JSON, which any host loads, with an entry of ours on the event called `wire`.
pub fn registers(path: &Path, wire: &str) -> bool {
    let settings = text(path).and_then(|text| serde_json::from_str(&text).ok());
    settings.is_some_and(|settings| own_entries(&settings).any(|own| own.wire == wire && !is_hint(own.entry)))
}

/// Reads only a regular file, since a repository could link the path to a device that never ends.
fn text(path: &Path) -> Option<String> {
    path.is_file().then(|| fs::read_to_string(path).ok())?
}

pub fn has_entries(path: &Path) -> bool {
    lenient(path).is_some_and(|settings| is_installed(&settings))
}

/// Whether the settings hold any entry of ours.
pub fn is_installed(settings: &Value) -> bool {
    own_entries(settings).next().is_some() || settings.as_str().is_some_and(is_own_script)
}

pub fn is_own_script(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').starts_with(SCRIPT_MARK)
}

/// rulehook's own entries, in the order in which they are written.
pub fn own_entries(settings: &Value) -> impl Iterator<Item = HookEntry<'_>> {
    all_entries(settings).filter(|found| is_own(found.entry))
}

pub fn all_entries(settings: &Value) -> impl Iterator<Item = HookEntry<'_>> {
    let lists = settings["hooks"].as_object().into_iter().flatten();
    let items = lists.flat_map(|(wire, list)| {
        list.as_array().into_iter().flatten().enumerate().map(move |item| (wire, item))
    });
    items.flat_map(|(wire, (item, group))| {
        let matcher = group["matcher"].as_str().filter(|matcher| !matches!(*matcher, "" | "*"));
        let narrowed = group["hooks"].is_array() && matcher.is_some();
        let entries = entries_of(group).iter().enumerate();
        entries.map(move |(position, entry)| HookEntry { wire, item, position, entry, matcher, narrowed })
    })
}

/// The entries in one item of an event's list, which is a group or an entry itself.
pub fn entries_of(item: &Value) -> &[Value] {
    item["hooks"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice)
}

/// Whether the entry does nothing but start `rulehook hook`, by any path, or is a judge's or a hint.
pub fn is_own(entry: &Value) -> bool {
    let command = command_of(entry);
    let program = match entry["args"].as_array() {
        Some(arguments) => (*arguments == ["hook"]).then_some(command),
        None => command.strip_suffix(" hook").and_then(|program| {
            let quoted =
                ['"', '\''].iter().find_map(|quote| program.strip_prefix(*quote)?.strip_suffix(*quote));
            quoted.or((!program.contains(' ')).then_some(program))
        }),
    };
    let name = program.and_then(|program| program.rsplit(['/', '\\']).next());
    matches!(name, Some("rulehook" | "rulehook.exe"))
        || command::is_conditional(command)
        || is_judge(entry)
        || is_hint(entry)
}

/// Whether the entry only tells a teammate that rulehook is missing.
pub fn is_hint(entry: &Value) -> bool {
    command::is_hint(command_of(entry))
}

fn command_of(entry: &Value) -> &str {
    entry["command"].as_str().or(entry["bash"].as_str()).unwrap_or_default().trim()
}

pub fn is_judge(entry: &Value) -> bool {
    entry[STATUS_KEY] == JUDGE_MARK
}
