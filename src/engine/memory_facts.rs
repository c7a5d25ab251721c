//! A disk and a repository in memory. The examples of rules are checked on an empty disk, and tests fill it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;

use super::facts::{
    Branches, CommittedFile, DirEntry, Fact, FactError, Facts, FileKind, FileSet, Files, Losses, Moment,
    UNKNOWN_BRANCH, UNKNOWN_INDEX,
};
use crate::effects::Effects;
use crate::paths::{self, AbsPath};
use crate::rules::{Layer, Once};

/// The directory that the paths in [`MemoryFacts`] start from.
pub const PROJECT: &str = "/home/dev/project";

static TEMP: LazyLock<[AbsPath; 2]> = LazyLock::new(|| ["tmp", "var/tmp"].map(|it| AbsPath::root().join(it)));

#[derive(Debug, Default, Clone)]
pub struct MemoryFacts {
    pub home: String,
    /// Whether [`PROJECT`] is the top directory of a repository.
    pub is_repository: bool,
    /// The files that exist. Their parent directories exist too.
    pub files: &'static [&'static str],
    /// Each symlink with its target.
    pub links: &'static [(&'static str, &'static str)],
    /// Directories that fail to be listed.
    pub unreadable: &'static [&'static str],
    pub branch: Option<&'static str>,
    pub changed: &'static [&'static str],
    pub staged: &'static [&'static str],
    /// If this is set, every question about the repository fails with this message.
    pub git_error: Option<&'static str>,
}

fn absolute(path: &str) -> String {
    paths::tidy(&paths::join(PROJECT, path))
}

impl MemoryFacts {
    /// An empty disk and a new session.
    pub fn new(home: &str) -> Self {
        Self { home: home.to_owned(), ..Self::default() }
    }

    fn repository(&self) -> Fact<()> {
        self.git_error.map_or(Ok(()), |cause| Err(FactError::new("the repository", cause)))
    }
}

impl Facts for MemoryFacts {
    fn home(&self) -> &str {
        &self.home
    }

    fn temp_directories(&self) -> &[AbsPath] {
        &*TEMP
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }

    fn environment(&self) -> Vec<String> {
        Vec::new()
    }

    fn start_of_file(&self, _: &str, _: usize) -> Fact<Option<Vec<u8>>> {
        Ok(None)
    }

    fn resolve(&self, path: &str) -> String {
        if self.links.is_empty() {
            return paths::tidy(path);
        }
        let mut resolved = "/".to_owned();
        for name in path.split('/') {
            resolved = paths::tidy(&format!("{resolved}/{name}"));
            if let Some((_, target)) = self.links.iter().find(|(link, _)| absolute(link) == resolved) {
                resolved = absolute(target);
            }
        }
        resolved
    }

    fn kind(&self, path: &str) -> Fact<Option<FileKind>> {
        let path = self.resolve(path);
        if self.is_repository && path == absolute(".git") {
            return Ok(Some(FileKind::Directory));
        }
        let is_file =
            self.files.iter().find_map(|file| Some(paths::below(&absolute(file), &path)?.is_empty()));
        Ok(is_file.map(|is_file| if is_file { FileKind::File } else { FileKind::Directory }))
    }

    fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>> {
        let directory = self.resolve(directory);
        if self.unreadable.iter().any(|path| absolute(path) == directory) {
            return Err(FactError::new(&directory, "input/output error"));
        }
        let mut entries = BTreeMap::new();
        for path in self.files.iter().chain(self.links.iter().map(|(link, _)| link)) {
            match paths::below(&absolute(path), &directory).map(|rest| (rest, rest.split_once('/'))) {
                Some((_, Some((name, _)))) => entries.insert(name.to_owned(), FileKind::Directory),
                Some((name, None)) if !name.is_empty() => entries.insert(name.to_owned(), FileKind::File),
                _ => continue,
            };
        }
        Ok(entries.into_iter().take(limit).map(|(name, kind)| DirEntry { name, kind }).collect())
    }

    fn branch(&self, _: &AbsPath) -> Fact<Option<String>> {
        self.repository()?;
        Ok(self.branch.map(str::to_owned))
    }

    fn default_branch(&self, _: &str) -> Option<String> {
        None
    }

    fn files(&self, _: &AbsPath, set: FileSet) -> Fact<Rc<[String]>> {
        self.repository()?;
        let files = match set {
            FileSet::Changed(_) | FileSet::Added(_) => self.changed,
            FileSet::Staged => self.staged,
            FileSet::Present => self.files,
        };
        Ok(files.iter().copied().map(absolute).collect())
    }

    fn other_checkouts(&self, _: &AbsPath) -> Vec<AbsPath> {
        Vec::new()
    }

    fn counterpart(&self, _: &AbsPath, _: &AbsPath) -> Option<AbsPath> {
        None
    }

    fn branches_at(&self, _: Moment, _: &AbsPath) -> Fact<Branches> {
        Err(UNKNOWN_BRANCH)
    }

    fn staged_at(&self, _: Moment, _: &AbsPath) -> Fact<Files> {
        Err(UNKNOWN_INDEX)
    }

    fn committed_at(&self, _: Moment, _: &AbsPath) -> Fact<Vec<CommittedFile>> {
        self.repository().map(|()| Vec::new())
    }

    fn losses(&self, effects: &Effects, _: &AbsPath) -> Losses {
        Losses::on_an_empty_disk(effects)
    }

    fn is_in_scratch_repository(&self, _: Moment, _: &AbsPath) -> bool {
        false
    }

    fn script(&self, _: &str) -> Option<String> {
        None
    }

    fn text(&self, _: &str) -> Option<String> {
        None
    }

    fn turn_prompt(&self) -> Option<Rc<str>> {
        None
    }

    fn match_number(&self, _: &Layer, _: &str) -> Option<u32> {
        None
    }

    fn has_fired(&self, _: &str, _: Once, _: &str) -> bool {
        false
    }

    fn trusts(&self, _: &Layer) -> bool {
        true
    }

    fn start_budget(&self) {}

    fn limit_reached(&self) -> Option<&'static str> {
        None
    }
}
