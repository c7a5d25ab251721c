//! The version of every file of a working tree, ignored ones included, and how two such states differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::time::SystemTime;

use bstr::BString;
use git2::{ObjectFormat, Tree};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::baseline::{Files, version_in};
use super::ignore::Ignores;
use super::incoming::STASH;
use super::scan::Untracked;
use super::stat_cache::{StatCache, may_have_changed_since};
use super::tips::Tips;
use super::version::{MAX_HASHED_BYTES, Mode, Version, are_usual, id_from_metadata, identify, permissions};
use super::worktree::WorktreeStatus;
use super::{Baseline, FileState, FileVersion, Objects, Repo, Result};
use crate::paths::{AbsPath, RepoPath, generated};

/// An ignored directory with more entries than this holds data or output, and is not followed.
const MAX_IGNORED_ENTRIES: usize = 2_000;
/// The bytes of new untracked and ignored files that one scan may read. Larger files are then tracked by size and time
/// alone.
const MAX_BYTES_PER_SCAN: u64 = 64 << 20;

/// A working tree at one moment. This is part of a stored format.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TreeState {
    /// When the scan began.
    started: Option<SystemTime>,
    is_sha256: bool,
    /// The commit; `None` if the branch had none yet.
    pub head: Option<String>,
    /// The size of the reflog file of `HEAD`. `None` if there is no such file, as with reftables.
    pub(super) reflog_bytes: Option<u64>,
    /// The commit that an unfinished merge brings in.
    pub(super) merging: Option<String>,
    /// The latest stash.
    pub(super) stash: Option<String>,
    dirty: Files,
    ignored: Files,
    /// The staged version of each path whose file on disk lacks most of the staged lines.
    pub(super) only_staged: BTreeMap<String, String>,
    /// The ignored directories that are too large to follow. Each ends in a slash.
    too_large: BTreeSet<String>,
    stats: StatCache,
    /// The permissions of the committed files that differ from what a fresh checkout would give them. `None` if they
    /// are not known.
    unusual_permissions: Option<BTreeMap<String, u32>>,
    pub empty_directories: BTreeSet<RepoPath>,
    pub(super) tips: Option<Tips>,
}

/// One pass over a working tree.
#[derive(Debug)]
pub struct Scan {
    pub state: TreeState,
    /// The submodules and other repositories inside the working tree.
    pub repositories: Vec<String>,
    pub(super) worktree: WorktreeStatus,
}

/// A change of one path from one version to another. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub before: FileVersion,
    pub after: FileVersion,
    /// Git ignores the path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

pub type Edits = BTreeMap<RepoPath, Edit>;

impl TreeState {
    /// This state without its uncommitted changes. The ignored files are kept.
    pub fn committed(&self) -> Self {
        Self { head: self.head.clone(), ignored: self.ignored.clone(), ..Self::default() }
    }

    /// The files that are not as in the commit, with their versions.
    pub fn uncommitted(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = self.dirty.iter().chain(&self.ignored);
        files.filter_map(|(path, version)| Some((path.as_str(), version.as_deref()?)))
    }

    /// Whether scans see changes to `path`. They don't in an ignored directory that is too large.
    pub fn follows(&self, path: &str) -> bool {
        !self.too_large.iter().any(|directory| path.starts_with(directory))
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.ignored.contains_key(path)
    }

    /// The version of `path` that exists only in the index. `None` if `old` already had the same one.
    pub fn newly_staged(&self, old: &Self, path: &str) -> Option<&String> {
        self.only_staged.get(path).filter(|version| old.only_staged.get(path) != Some(version))
    }

    /// Whether the index may hold work that is nowhere else. `index` is the index file's current metadata.
    pub fn may_have_only_staged(&self, index: &Metadata) -> bool {
        !self.only_staged.is_empty() || self.is_older_than(index)
    }

    /// Whether `file` may have changed after this scan saw it.
    pub fn is_older_than(&self, file: &Metadata) -> bool {
        self.started.is_none_or(|started| may_have_changed_since(file, started))
    }

    /// The Unix permissions of a file. `None` for a committed file whose permissions are those of a fresh checkout.
    pub fn permissions(&self, path: &str) -> Option<u32> {
        let unusual = self.unusual_permissions.as_ref().and_then(|files| files.get(path));
        unusual.copied().or_else(|| self.stats.permissions(path))
    }

    /// The paths whose permissions are not the same in `other`.
    pub fn other_permissions<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let (Some(own), Some(others)) = (&self.unusual_permissions, &other.unusual_permissions) else {
            return BTreeSet::new();
        };
        let paths = own
            .keys()
            .chain(others.keys())
            .map(String::as_str)
            .chain(self.uncommitted().map(|(path, _)| path));
        let differs = |path: &&str| match (self.permissions(path), other.permissions(path)) {
            (Some(bits), None) | (None, Some(bits)) => !are_usual(bits),
            (own, other) => own != other,
        };
        paths.filter(differs).collect()
    }

    /// The current state of the file at `path`, as a scan would record it. `name` is the path from the tree's root.
    pub fn file_state(&self, name: &str, path: &AbsPath, file: &Metadata) -> io::Result<FileState> {
        let format = if self.is_sha256 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 };
        let mode = Mode::of(file).ok_or(io::ErrorKind::InvalidInput)?;
        let id =
            self.stats.identify(name, &path.to_native(), file, false, format).map_err(io::Error::other)?;
        Ok(FileState { version: Version { id, mode }.to_string(), permissions: permissions(file) })
    }

    /// Records in this state that `path` holds `file`, or is absent if `file` is `None`.
    pub fn set(&mut self, path: &RepoPath, file: Option<&FileState>, ignored: bool) {
        let files = if ignored { &mut self.ignored } else { &mut self.dirty };
        files.insert(path.clone(), file.map(|file| file.version.clone()));
        self.set_permissions(path, file.and_then(|file| file.permissions));
    }

    pub fn set_permissions(&mut self, path: &str, permissions: Option<u32>) {
        if let (Some(files), Some(bits)) = (&mut self.unusual_permissions, permissions) {
            files.insert(path.to_owned(), bits);
        }
    }

    /// A baseline of this state with `edits` reverted. `objects` stores the contents that git does not have.
    pub fn without(&self, edits: &Edits, objects: Objects) -> Baseline {
        let (head, dirty, stats) = (self.head.clone(), self.dirty.clone(), self.stats.clone());
        let mut baseline = Baseline { head, dirty, stats, objects, ..Baseline::default() };
        for (path, edit) in edits {
            if edit.ignored || self.ignored.contains_key(path) {
                baseline.dirty.remove(path);
                baseline.ignored.insert(path.clone(), edit.before.clone());
            } else {
                baseline.dirty.insert(path.clone(), edit.before.clone());
            }
        }
        baseline
    }

    /// What `path` holds, given the `tree` of this state's commit.
    pub(super) fn version(&self, tree: Option<&Tree<'_>>, path: &str) -> FileVersion {
        let committed = || version_in(tree, path.as_bytes()).map(|version| version.to_string());
        self.uncommitted_version(path).cloned().unwrap_or_else(committed)
    }

    /// The uncommitted version of `path`. `None` if the path is as in the commit, or is not followed.
    pub fn uncommitted_version(&self, path: &str) -> Option<&FileVersion> {
        self.ignored.get(path).or_else(|| self.dirty.get(path))
    }
}

impl Repo {
    /// Scans the working tree. Files that are untouched since `last` are not read.
    pub fn scan(&self, last: &TreeState) -> Result<Scan> {
        let started = SystemTime::now();
        let reflog_bytes = fs::metadata(self.reflog_file()).ok().map(|file| file.len());
        let head = self.baseline_at("HEAD")?;
        let worktree = self.worktree_status_with(Untracked::Files, &last.stats)?;
        let stash = self.git.refname_to_id(STASH).ok().map(|id| id.to_string());
        let directory = |path: &BString| RepoPath::new(path.to_string().trim_end_matches('/'));
        let mut state = TreeState {
            started: Some(started),
            is_sha256: self.settings.format == ObjectFormat::Sha256,
            unusual_permissions: worktree.permissions.clone(),
            empty_directories: worktree.empty_directories.iter().map(directory).collect(),
            tips: self.tips(),
            reflog_bytes,
            head: head.head.clone(),
            merging: self.merging(),
            stash,
            ..TreeState::default()
        };
        let ignored = self.ignored_files(&worktree.ignored, &mut state);
        let untracked = worktree.untracked.iter().map(ToString::to_string);
        let versions =
            self.identify_all(untracked.chain(ignored.clone()), last, &mut state.stats, started)?;
        for (path, version) in &worktree.edited {
            if let (Some(version), Ok(file)) = (version, fs::symlink_metadata(self.on_disk(path))) {
                state.stats.insert(path.to_string(), &file, version.id, Some(started));
            }
        }

        let version_of = |path: &str| versions.get(path).copied();
        let staged = self.differences(&worktree.index, self.tree_of(&head)?.as_ref())?;
        for (path, difference) in &staged {
            if worktree.edited.contains_key(path) && self.lacks_staged_lines(path, *difference) {
                state.only_staged.extend(difference.index.map(|it| (path.to_string(), it.to_string())));
            }
        }
        let differences = self.differences_from_commit(&worktree, &staged, |path| Ok(version_of(path)))?;
        state.dirty =
            differences.into_iter().map(|(path, pair)| (path, pair.now.map(|it| it.to_string()))).collect();
        for path in ignored {
            state
                .ignored
                .extend(version_of(&path).map(|version| (RepoPath::new(path), Some(version.to_string()))));
        }
        let submodules = worktree.index.entries.iter().filter(|entry| entry.version.mode == Mode::Submodule);
        let repositories = worktree.repositories.iter().chain(submodules.map(|entry| &entry.path));
        let repositories =
            repositories.map(|path| path.to_string().trim_end_matches('/').to_owned()).collect();
        Ok(Scan { state, repositories, worktree })
    }

    /// What `path` holds in `state`.
    pub fn version_at(&self, state: &TreeState, path: &str) -> FileVersion {
        match state.uncommitted_version(path) {
            Some(version) => version.clone(),
            None => state.version(self.commit_tree(state.head.as_deref()).ok()?.as_ref(), path),
        }
    }

    /// The paths whose versions differ between two states.
    pub fn edits_between(&self, old: &TreeState, new: &TreeState) -> Result<Edits> {
        let trees = [self.commit_tree(old.head.as_deref())?, self.commit_tree(new.head.as_deref())?];
        let mut paths: BTreeSet<RepoPath> = BTreeSet::new();
        for (state, other) in [(old, new), (new, old)] {
            let differs = |(path, version): &(&RepoPath, &FileVersion)| {
                other.uncommitted_version(path) != Some(version)
            };
            let ignored = state.ignored.iter().filter(|(path, _)| other.follows(path));
            paths.extend(state.dirty.iter().chain(ignored).filter(differs).map(|(path, _)| path.clone()));
        }
        // A commit that is gone can't be compared, and must not make every file look new.
        if old.head != new.head && (old.head.is_none() || trees[0].is_some()) {
            paths.extend(self.changed_paths(trees[0].as_ref(), trees[1].as_ref())?);
        }
        let mut edits = Edits::new();
        for path in paths {
            let (before, after) =
                (old.version(trees[0].as_ref(), &path), new.version(trees[1].as_ref(), &path));
            if before != after {
                let ignored = if after.is_some() { new } else { old }.ignored.contains_key(&path);
                edits.insert(path, Edit { before, after, ignored });
            }
        }
        Ok(edits)
    }

    /// The `edits` that still have an effect in `state`, with `after` set to what each path holds there.
    pub fn edits_in_effect(&self, state: &TreeState, edits: &Edits) -> Result<Edits> {
        let tree = self.commit_tree(state.head.as_deref())?;
        let mut edits = edits.clone();
        edits.retain(|path, edit| {
            edit.after = state.version(tree.as_ref(), path);
            edit.after != edit.before
        });
        Ok(edits)
    }

    /// The files at and below the ignored `paths`, except generated files and those in other repositories.
    fn ignored_files(&self, paths: &[BString], state: &mut TreeState) -> Vec<String> {
        let relative = |entry: &walkdir::DirEntry| {
            let path =
                crate::paths::from_native(entry.path().strip_prefix(&self.root).unwrap_or(entry.path()));
            path.trim_end_matches('/').to_owned() + if entry.file_type().is_dir() { "/" } else { "" }
        };
        let (mut files, ignores) = (Vec::new(), Ignores::at_root(&self.root, &self.settings));
        for path in paths {
            let outermost = path.to_string();
            let is_named_so = generated::is_output(&outermost);
            if is_named_so && (is_generated(&self.root, &outermost) || ignores.covers_as_output(&outermost)) {
                continue;
            }
            let is_followed = |entry: &walkdir::DirEntry| {
                let is_repository = || entry.file_type().is_dir() && entry.path().join(".git").exists();
                !is_generated(&self.root, &relative(entry)) && !is_repository()
            };
            let walk = WalkDir::new(self.on_disk(path)).follow_root_links(false).into_iter();
            let entries: Vec<_> =
                walk.filter_entry(is_followed).flatten().take(MAX_IGNORED_ENTRIES + 1).collect();
            if entries.len() > MAX_IGNORED_ENTRIES {
                state.too_large.insert(outermost);
            } else {
                let is_empty = |entry: &&walkdir::DirEntry| {
                    entry.file_type().is_dir()
                        && fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_none())
                };
                // The walk can't tell an empty directory from one whose entries were all filtered out, so list those
                // again.
                let next_depths = entries.iter().skip(1).map(walkdir::DirEntry::depth).chain([0]);
                let leaves = entries.iter().zip(next_depths).filter(|(entry, next)| *next <= entry.depth());
                let empty = leaves.map(|(entry, _)| entry).filter(is_empty);
                state
                    .empty_directories
                    .extend(empty.map(|it| RepoPath::new(relative(it).trim_end_matches('/'))));
                files.extend(entries.iter().filter(|entry| !entry.file_type().is_dir()).map(relative));
            }
        }
        files
    }

    /// The versions of files that the index does not have. The smallest are read first.
    fn identify_all(
        &self,
        paths: impl Iterator<Item = String>,
        last: &TreeState,
        stats: &mut StatCache,
        started: SystemTime,
    ) -> Result<BTreeMap<String, Version>> {
        let mut files: Vec<_> = paths
            .filter_map(|path| Some((fs::symlink_metadata(self.root.join(&path)).ok()?, path)))
            .collect();
        files.sort_by_key(|(file, _)| file.len());
        let (mut versions, mut bytes_read) = (BTreeMap::new(), 0);
        for (file, path) in files {
            let Some(mode) = self.untracked_mode(&file) else { continue };
            let format = self.settings.format;
            let (id, read_after) = match last.stats.id(&path, &file, format) {
                Some(id) => (id, None),
                None if file.len() > MAX_HASHED_BYTES || bytes_read > MAX_BYTES_PER_SCAN => {
                    (id_from_metadata(&file, format)?, None)
                }
                None => {
                    bytes_read += file.len();
                    (identify(&self.root.join(&path), &file, false, format)?, Some(started))
                }
            };
            stats.insert(path.clone(), &file, id, read_after);
            versions.insert(path, Version { id, mode });
        }
        Ok(versions)
    }
}

/// Whether tools rebuild the ignored `path` below `root`. A directory's path ends in a slash.
fn is_generated(root: &std::path::Path, path: &str) -> bool {
    let is_marked = || generated::MARKERS.iter().any(|marker| root.join(path).join(marker).exists());
    generated::is_ignored_output(path, "") || (path.ends_with('/') && is_marked())
}
