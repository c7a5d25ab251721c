//! Decides which untracked paths git ignores. An ignore file is read only if a path needs it.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use bstr::ByteSlice;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

use super::Repo;
use super::settings::Settings;
use crate::paths::generated;

/// A file name that no pattern matches except a catch-all, such as `*`.
const ANY_NAME: &[u8] = b"\x01";

/// The ignore rules in force in one directory.
#[derive(Debug)]
pub struct Ignores<'a> {
    root: &'a Path,
    settings: &'a Settings,
    parent: Option<&'a Ignores<'a>>,
    /// The directory's path from the root, ending in a slash. Empty for the root itself.
    pub directory: &'a [u8],
    patterns: OnceLock<Vec<Pattern>>,
    covers_all: OnceLock<bool>,
}

impl<'a> Ignores<'a> {
    pub fn at_root(root: &'a Path, settings: &'a Settings) -> Self {
        Self {
            root,
            settings,
            parent: None,
            directory: b"",
            patterns: OnceLock::new(),
            covers_all: false.into(),
        }
    }

    pub fn enter(&'a self, directory: &'a [u8]) -> Self {
        Self {
            parent: Some(self),
            directory,
            patterns: OnceLock::new(),
            covers_all: OnceLock::new(),
            ..*self
        }
    }

    /// Whether `path`, directly in this directory, is ignored. A directory's path ends in a slash.
    pub fn covers(&self, path: &[u8]) -> bool {
        // A negated pattern has no effect inside an ignored directory.
        self.is_ignored()
            || std::iter::successors(Some(self), |level| level.parent)
                .find_map(|level| level.last_match(path))
                .is_some_and(|pattern| !pattern.is_negative())
    }

    /// Whether `path`, which is ignored and directly in this directory, is named like a tool's output.
    pub fn is_output(&self, path: &str) -> bool {
        let levels = std::iter::successors(Some(self), |level| level.parent);
        // A pattern such as `dist/*` ignores everything in a directory, but not the directory itself.
        let ignores_all =
            |level: &&Self| level.parent.is_some() && level.covers(&[level.directory, ANY_NAME].concat());
        let outermost = levels.take_while(ignores_all).last().map(|level| level.directory.to_str_lossy());
        generated::is_ignored_output(
            path,
            outermost.as_deref().unwrap_or(if path.ends_with('/') { path } else { "" }),
        )
    }

    /// Whether `path`, at any depth below this directory, is ignored and named like a tool's output.
    pub fn covers_as_output(&self, path: &str) -> bool {
        let start = self.directory.len();
        match path[start..].trim_end_matches('/').find('/') {
            Some(slash) => self.enter(&path.as_bytes()[..=start + slash]).covers_as_output(path),
            None => self.covers(path.as_bytes()) && self.is_output(path),
        }
    }

    fn is_ignored(&self) -> bool {
        *self.covers_all.get_or_init(|| self.parent.is_some_and(|parent| parent.covers(self.directory)))
    }

    fn last_match(&self, path: &[u8]) -> Option<&Pattern> {
        let is_directory = path.ends_with(b"/");
        let relative = path[self.directory.len()..path.len() - usize::from(is_directory)].as_bstr();
        let name_start = relative.rfind_byte(b'/').map(|slash| slash + 1);
        let case = if self.settings.ignore_case { Case::Fold } else { Case::Sensitive };
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        let mut patterns = self.patterns.get_or_init(|| self.read()).iter();
        patterns.rfind(|pattern| {
            pattern.matches_repo_relative_path(relative, name_start, Some(is_directory), case, mode)
        })
    }

    fn read(&self) -> Vec<Pattern> {
        let own = self.root.join(self.directory.to_path_lossy()).join(".gitignore");
        // Git does not read a `.gitignore` that is a symlink.
        let own = fs::symlink_metadata(&own).is_ok_and(|file| file.is_file()).then_some(&own);
        let outside = self.settings.excludes.iter().filter(|_| self.parent.is_none());
        let mut patterns = Vec::new();
        for text in outside.chain(own).filter_map(|file| fs::read(self.root.join(file)).ok()) {
            patterns.extend(gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern));
        }
        patterns
    }
}

impl Repo {
    /// Whether git ignores `path`, and it is named like a tool's output. A directory's path ends in a slash.
    pub fn is_ignored_output(&self, path: &str) -> bool {
        Ignores::at_root(&self.root, &self.settings).covers_as_output(path)
    }
}
