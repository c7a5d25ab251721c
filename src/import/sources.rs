//! Finds what people set up in Claude Code: permission rules, hook entries and hookify files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::{hookify, hooks, permission};
use crate::config::draft::Draft;
use crate::host::claude::HOST;
use crate::install::{self, read::SettingsScope};
use crate::paths;

/// One entry of a file.
pub struct Original {
    pub file: PathBuf,
    /// The file is one person's, and not the team's.
    pub personal: bool,
    /// The host goes on acting on it beside the new rule, until it is removed.
    pub fires_twice: bool,
    pub translation: Translation,
}

pub struct Translation {
    /// The entry in a few words, which tell it from the others.
    pub summary: String,
    /// The rule for it, or why there can be none.
    pub rule: Result<NewRule, String>,
}

/// A rule without its id, and words to make one from.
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
    let layout = install::layout(&HOST);
    let files = match project {
        Some(project) => layout.project_files(project),
        None => layout.user_file().map(|file| (SettingsScope::User, file)).into_iter().collect(),
    };
    let Some(directory) = files.first().and_then(|(_, file)| file.parent()) else { return Ok(Vec::new()) };
    let base = if project.is_some() { ".".to_owned() } else { paths::from_native(directory) };
    let mut found = Vec::new();
    for (scope, file) in files.iter().filter(|(_, file)| file.exists()) {
        let settings = read(file, parse_settings)?;
        let personal = *scope == SettingsScope::Personal;
        for translation in permission::translate(&settings["permissions"], &base) {
            found.push(Original { file: file.clone(), personal, fires_twice: false, translation });
        }
        for translation in hooks::translate(&settings, &base) {
            found.push(Original { file: file.clone(), personal, fires_twice: true, translation });
        }
    }
    for file in hookify::files(directory) {
        let translation = read(&file, |text| Ok(hookify::translate(text)))?;
        found.push(Original { file, personal: false, fires_twice: true, translation });
    }
    Ok(found)
}

fn read<T>(file: &Path, parse: impl Fn(&str) -> io::Result<T>) -> Result<T, Unreadable> {
    let parsed = fs::read_to_string(file).and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.map_err(|source| Unreadable { file: file.to_owned(), source })
}

fn parse_settings(text: &str) -> io::Result<Value> {
    jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).map_err(io::Error::other)
}
