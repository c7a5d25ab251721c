//! Remembers a working tree at one moment, and tells what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use git2::Tree;
use serde::{Deserialize, Serialize};

use super::scan::Untracked;
use super::stat_cache::StatCache;
use super::trees::Differences;
use super::version::{Mode, Version};
use super::worktree::WorktreeStatus;
use super::{ContentHash, Edit, Objects, Repo, Result, if_found};
use crate::paths::RepoPath;

/// What a path holds, as its mode and git's id for its content: `100644:3f2a…`. `None` if it is absent.
pub type FileVersion = Option<String>;

pub(super) type Files = BTreeMap<RepoPath, FileVersion>;

/// A working tree to compare with: a commit, and the versions of the files that differ from it.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Baseline {
    pub(super) head: Option<String>,
    pub(super) dirty: Files,
    /// The ignored files that are compared too.
    pub(super) ignored: Files,
    /// The baselines of the nested repositories that are compared file by file, keyed by directory.
    pub(super) nested: BTreeMap<RepoPath, Baseline>,
    pub(super) objects: Objects,
    pub(super) stats: StatCache,
    /// The last time at which the working tree was known not to have the changes made since this baseline.
    pub unchanged_at: Option<SystemTime>,
}

/// One path that differs from a baseline. A rename is a deletion and an addition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub kind: ChangeKind,
    /// The file's current mode and content id. Empty if the file is deleted.
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    /// The file's content or mode changed.
    Modified,
    Deleted,
}

impl Change {
    /// The change that `edit` made to `path`.
    pub fn new(path: &RepoPath, edit: &Edit) -> Self {
        let kind = match (&edit.before, &edit.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Self { path: path.clone(), kind, id: edit.after.clone().unwrap_or_default() }
    }
}

impl Baseline {
    /// The id of the baseline's commit. `None` if the branch had no commit yet.
    pub fn head(&self) -> Option<&str> {
        self.head.as_deref()
    }

    /// Whether the working tree was identical to the baseline's commit.
    pub fn is_clean(&self) -> bool {
        self.dirty.is_empty() && self.ignored.is_empty() && self.nested.is_empty()
    }

    fn uncommitted(&self, path: &str) -> Option<&FileVersion> {
        self.ignored.get(path).or_else(|| self.dirty.get(path))
    }

    /// This baseline, with the given `versions` in place of its own for those paths.
    #[must_use]
    pub fn with_versions(mut self, versions: &[(RepoPath, FileVersion)]) -> Self {
        self.dirty.extend(versions.iter().cloned());
        self
    }

    /// Makes the files of the repository at `directory` part of this baseline.
    pub fn nest(&mut self, directory: &str, inner: Self) {
        self.nested.insert(RepoPath::new(directory), inner);
    }
}

impl Repo {
    /// The working tree as it is now.
    pub fn baseline(&self) -> Result<Baseline> {
        self.baseline_with(Untracked::Files)
    }

    pub(super) fn baseline_with(&self, untracked: Untracked) -> Result<Baseline> {
        let head = self.baseline_at("HEAD")?;
        let version_of = |path: &str| self.untracked_version(path, &head.stats);
        let worktree = self.worktree_status(untracked)?;
        let staged = self.differences(&worktree.index, self.tree_of(&head)?.as_ref())?;
        let dirty = self.differences_from_commit(&worktree, &staged, version_of)?;
        let dirty = dirty.into_iter().map(|(path, pair)| (path, pair.now.map(|now| now.to_string())));
        Ok(Baseline { dirty: dirty.collect(), ..head })
    }

    /// A baseline for a clean checkout of `revision`. On a branch without commits, `HEAD` gives an empty baseline.
    pub fn baseline_at(&self, revision: &str) -> Result<Baseline> {
        let commit = match revision {
            "HEAD" => self.head()?,
            _ => Some(self.git.revparse_single(revision)?.peel_to_commit()?),
        };
        Ok(Baseline { head: commit.map(|commit| commit.id().to_string()), ..Baseline::default() })
    }

    /// The files that differ from `baseline`, whether the change is committed, staged or neither.
    pub fn changes_since(&self, baseline: &Baseline) -> Result<Vec<Change>> {
        Ok(self.listing(baseline)?.changes)
    }

    /// The changes since `baseline`, and the working tree's content hash. The changes omit nested repositories.
    pub(super) fn changes_in(
        &self,
        worktree: &WorktreeStatus,
        baseline: &Baseline,
    ) -> Result<(Vec<Change>, ContentHash)> {
        let tree = self.tree_of(baseline)?;
        let staged = self.differences(&worktree.index, tree.as_ref())?;
        let version_of = |path: &str| self.untracked_version(path, &baseline.stats);
        let mut differences = self.differences_from_commit(worktree, &staged, version_of)?;
        let mut content = ContentHash::default();
        for entry in &worktree.index.entries {
            if !differences.contains_key(&*entry.path.to_str_lossy()) {
                let now = worktree.edited.get(&entry.path).copied().unwrap_or(entry.staged());
                content.add_file(&entry.path, now);
            }
        }
        for (path, pair) in &differences {
            content.add_file(path.as_bytes(), pair.now);
        }
        for path in baseline.ignored.keys() {
            differences.insert(path.clone(), VersionPair { committed: None, now: version_of(path)? });
        }

        let paths: BTreeSet<_> = differences.keys().chain(baseline.dirty.keys()).collect();
        let mut changes = Vec::new();
        for path in paths.into_iter().filter(|path| !baseline.nested.contains_key(*path)) {
            let VersionPair { committed, now } = differences.get(path).copied().unwrap_or_else(|| {
                let committed = version_in(tree.as_ref(), path.as_bytes());
                VersionPair { committed, now: committed }
            });
            let before = match baseline.uncommitted(path) {
                Some(version) => version.as_deref().and_then(|it| Version::parse(it, self.settings.format)),
                None => committed,
            };
            if before != now {
                content.add_change(path, before, now);
                let [before, after] = [before, now].map(|version| version.map(|it| it.to_string()));
                changes.push(Change::new(path, &Edit { before, after, ignored: false }));
            }
        }
        Ok((changes, content))
    }

    /// What `path` held at the baseline. `None` if it was absent, or its content was not kept.
    pub fn content_at(&self, baseline: &Baseline, path: &str) -> Option<Vec<u8>> {
        for (directory, inner) in &baseline.nested {
            if let Some(rest) = crate::paths::below(path, directory) {
                return self.nested(directory).ok()?.content_at(inner, rest);
            }
        }
        let version = match baseline.uncommitted(path) {
            Some(dirty) => Version::parse(dirty.as_ref()?, self.settings.format)?,
            None => version_in(self.tree_of(baseline).ok()?.as_ref(), path.as_bytes())?,
        };
        self.content_of(&baseline.objects, path.as_bytes(), version)
    }

    pub(super) fn nested(&self, directory: &str) -> Result<Self> {
        let inner = Self::discover(&self.root.join(directory))?.filter(|inner| inner.root != self.root);
        Ok(inner.ok_or_else(|| std::io::Error::other(format!("{directory} is no longer a repository")))?)
    }

    pub(super) fn tree_of(&self, baseline: &Baseline) -> Result<Option<Tree<'_>>> {
        self.commit_tree(baseline.head())
    }

    /// The tree of `commit`. A commit that no longer exists gives `None`, so every file counts as changed.
    pub(super) fn commit_tree(&self, commit: Option<&str>) -> Result<Option<Tree<'_>>> {
        commit.and_then(|id| self.parse_id(id)).map_or(Ok(None), |id| if_found(self.tree_at(id)))
    }

    pub(super) fn differences_from_commit(
        &self,
        worktree: &WorktreeStatus,
        staged: &Differences,
        untracked_version: impl Fn(&str) -> Result<Option<Version>>,
    ) -> Result<BTreeMap<RepoPath, VersionPair>> {
        let mut on_disk: BTreeMap<&BString, _> =
            staged.iter().map(|(path, staged)| (path, staged.index)).collect();
        on_disk.extend(worktree.edited.iter().map(|(path, now)| (path, *now)));
        for path in &worktree.untracked {
            on_disk.insert(path, untracked_version(&path.to_str_lossy())?);
        }
        let differences = on_disk.into_iter().filter_map(|(path, now)| {
            let committed =
                staged.get(path).map_or_else(|| worktree.index.version(path), |staged| staged.tree);
            (committed != now).then(|| (RepoPath::new(path.to_string()), VersionPair { committed, now }))
        });
        Ok(differences.collect())
    }

    pub(super) fn untracked_version(&self, path: &str, stats: &StatCache) -> Result<Option<Version>> {
        let on_disk = self.root.join(path);
        let Ok(file) = fs::symlink_metadata(&on_disk) else { return Ok(None) };
        let Some(mode) = self.untracked_mode(&file) else { return Ok(None) };
        let id = stats.identify(path, &on_disk, &file, false, self.settings.format)?;
        Ok(Some(Version { id, mode }))
    }

    pub(super) fn untracked_mode(&self, file: &Metadata) -> Option<Mode> {
        let mode = Mode::of(file).filter(|mode| *mode != Mode::Directory)?;
        Some(if mode.is_file() && !self.settings.file_mode { Mode::File } else { mode })
    }
}

/// What a commit holds at one path, and what the working tree holds there.
#[derive(Clone, Copy)]
pub(super) struct VersionPair {
    pub committed: Option<Version>,
    pub now: Option<Version>,
}

pub(super) fn version_in(tree: Option<&Tree<'_>>, path: &[u8]) -> Option<Version> {
    let version = Version::in_tree(&tree?.get_path(&path.to_path_lossy()).ok()?);
    (version.mode != Mode::Directory).then_some(version)
}
