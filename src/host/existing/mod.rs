//! Reads what people set up in Claude Code before rulehook: permission rules, hook entries and hookify files.
//!
//! This is syntax only. `import` turns it into rules.

mod hookify;
mod hooks;
mod permission;

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::Value;

pub use self::hookify::{Hookify, Operator, Subject, Test};
pub use self::hooks::{Filter, Hook, Work};
pub use self::permission::{Narrowing, PathStart, Target};
use super::adapters::claude::HOST;
use super::settings::read::Scope;
use crate::event::Verdict;

/// The host whose files these are, as the `host` condition spells it.
pub fn host_name() -> &'static str {
    HOST.name
}

/// One entry of a file.
#[derive(Debug)]
pub struct Entry {
    /// The file.
    pub file: PathBuf,
    /// The file is one person's, and not for the team.
    pub personal: bool,
    /// The entry in a few words, which tell it from the others.
    pub written: String,
    /// What it means, or why that can't be said in rulehook's terms.
    pub meaning: Result<Meaning, String>,
}

/// What an entry means.
#[derive(Debug)]
pub enum Meaning {
    /// A permission rule.
    Permission(Verdict, Target),
    /// A hook entry.
    Hook(Hook),
    /// A hookify rule.
    Hookify(Hookify),
}

/// A file that is there, but can't be used.
#[derive(Debug, thiserror::Error)]
#[error("can't read {}", crate::text::printable(&.file.to_string_lossy()))]
pub struct Unreadable {
    file: PathBuf,
    source: io::Error,
}

/// The entries of the project at `project`, or with none the user's own.
pub fn entries(project: Option<&Path>) -> Result<Vec<Entry>, Unreadable> {
    let files = match project {
        Some(project) => HOST.layout.project_files(project),
        None => HOST.layout.user_file().map(|file| (Scope::User, file)).into_iter().collect(),
    };
    let mut entries = Vec::new();
    for (scope, file) in files.iter().filter(|(_, file)| file.exists()) {
        let settings = read(file, parse_settings)?;
        let found = permission::all(&settings["permissions"]).into_iter().chain(hooks::all(&settings));
        let personal = *scope == Scope::Personal;
        entries.extend(found.map(|(written, meaning)| Entry {
            file: file.clone(),
            personal,
            written,
            meaning,
        }));
    }
    for file in files.first().and_then(|(_, file)| file.parent()).map(hookify::files).unwrap_or_default() {
        let (written, meaning) = read(&file, |text| Ok(hookify::parse(text)))?;
        entries.push(Entry { file, personal: false, written, meaning: meaning.map(Meaning::Hookify) });
    }
    Ok(entries)
}

fn read<T>(file: &Path, parse: impl Fn(&str) -> io::Result<T>) -> Result<T, Unreadable> {
    let parsed = fs::read_to_string(file).and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.map_err(|source| Unreadable { file: file.to_owned(), source })
}

fn parse_settings(text: &str) -> io::Result<Value> {
    jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).map_err(io::Error::other)
}
