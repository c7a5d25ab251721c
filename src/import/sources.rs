//! Finds what people set up in Claude Code and Cursor: permission rules, hook entries and hookify files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::{cursor, hookify, hooks, permission};
use crate::config::draft::Draft;
use crate::host::{self, Host};
use crate::host_config::{self, InstallLevel, read::SettingsScope};
use crate::install::{self, ForeignEntry};
use crate::paths;

/// One permission rule, hook entry or hookify file that may be imported.
pub struct Original {
    pub file: PathBuf,
    /// The file is one person's, and not the team's.
    pub personal: bool,
    pub host: &'static Host,
    pub kind: Kind,
    pub translation: Translation,
}

/// The kind of an original. A hook or a hookify file keeps acting beside the new rule until it is removed.
#[derive(Debug, Clone)]
pub enum Kind {
    Permission,
    Hook(ForeignEntry),
    HookifyFile,
}

pub struct Translation {
    /// A short description of the entry, which tells it apart from the other entries.
    pub summary: String,
    /// The rule that replaces the entry, or the reason why the entry can't become a rule.
    pub rule: Result<NewRule, String>,
}

/// A rule's keys without its id, and a name to make the id from.
pub struct NewRule {
    pub name: String,
    pub keys: Draft,
}

/// A file that is there, but can't be used.
#[derive(Debug, thiserror::Error)]
#[error("can't read {}", crate::text::printable(&.file.to_string_lossy()))]
pub struct Unreadable {
    file: PathBuf,
    source: io::Error,
}

/// The entries of the project at `project`, or else the user's own.
pub fn find(project: Option<&Path>) -> Result<Vec<Original>, Unreadable> {
    let mut found = of_claude(project)?;
    let host = &host::cursor::HOST;
    for (_, file) in settings_files(host, project).into_iter().filter(|(_, file)| file.exists()) {
        // Cursor runs user-level hooks in the directory of their settings file.
        let directory = file.parent().filter(|_| project.is_none());
        for entry in ForeignEntry::all(&read(&file, parse_settings)?) {
            let (translation, kind) = (cursor::translate(&entry, directory), Kind::Hook(entry));
            found.push(Original { file: file.clone(), personal: false, host, kind, translation });
        }
    }
    Ok(found)
}

fn of_claude(project: Option<&Path>) -> Result<Vec<Original>, Unreadable> {
    let host = &host::claude::HOST;
    let files = settings_files(host, project);
    let Some(directory) = files.first().and_then(|(_, file)| file.parent()) else { return Ok(Vec::new()) };
    let base = if project.is_some() { ".".to_owned() } else { paths::from_native(directory) };
    let mut found = Vec::new();
    for (scope, file) in files.iter().filter(|(_, file)| file.exists()) {
        let settings = read(file, parse_settings)?;
        let personal = *scope == SettingsScope::Personal;
        let mut add = |kind, translation| {
            found.push(Original { file: file.clone(), personal, host, kind, translation })
        };
        for translation in permission::translate(&settings["permissions"], &base) {
            add(Kind::Permission, translation);
        }
        for entry in ForeignEntry::all(&settings) {
            let mut translation = hooks::translate(&entry, &base);
            if settings["disableAllHooks"] == true {
                translation.rule = Err("`disableAllHooks` switches it off".into());
            }
            add(Kind::Hook(entry), translation);
        }
    }
    // The hookify plugin reads its rule files only from a project, never from the user's directory.
    for file in project.map(|_| install::hookify_files(directory)).unwrap_or_default() {
        let translation = read(&file, |text| Ok(hookify::translate(text)))?;
        found.push(Original { file, personal: false, host, kind: Kind::HookifyFile, translation });
    }
    Ok(found)
}

fn settings_files(host: &Host, project: Option<&Path>) -> Vec<(SettingsScope, PathBuf)> {
    project
        .map_or(InstallLevel::User, InstallLevel::Project)
        .files(host_config::layout(host))
        .unwrap_or_default()
}

fn read<T>(file: &Path, parse: impl Fn(&str) -> io::Result<T>) -> Result<T, Unreadable> {
    let parsed = fs::read_to_string(file).and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.map_err(|source| Unreadable { file: file.to_owned(), source })
}

fn parse_settings(text: &str) -> io::Result<Value> {
    jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).map_err(io::Error::other)
}
