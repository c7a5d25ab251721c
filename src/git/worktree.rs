//! Finds how the working tree differs from the index, allowing for filters, line endings and submodules.

use std::collections::BTreeMap;
use std::{fs, io};

use bstr::{BString, ByteSlice};
use git2::{AttrCheckFlags, AttrValue, Oid, SubmoduleIgnore};

use super::index::{Entry, Index};
use super::scan::{ScanEntry, Untracked, scan};
use super::stat_cache::StatCache;
use super::version::{Mode, Version, hash};
use super::{Repo, Result, open};
use crate::process::{Job, consent};

/// The attributes under which git stores something other than a file's bytes, line endings apart.
const CONVERSIONS: &[&str] = &["filter", "ident", "working-tree-encoding"];
/// A file larger than this is not searched for carriage returns.
const MAX_SEARCHED_BYTES: u64 = 4 << 20;
/// If more files than this have unusual permissions, the umask or the file system is the cause, and none are recorded.
const MAX_UNUSUAL_PERMISSIONS: usize = 1_000;
/// Keeps a command line within every platform's limit.
const PATHS_PER_COMMAND: usize = 100;

#[derive(Debug)]
pub struct WorktreeStatus {
    pub index: Index,
    /// The version on disk of each tracked path that differs from the index.
    pub edited: BTreeMap<BString, Option<Version>>,
    pub untracked: Vec<BString>,
    pub ignored: Vec<BString>,
    pub repositories: Vec<BString>,
    pub empty_directories: Vec<BString>,
    /// The unedited files whose permissions git would not restore. `None` if too many are like that.
    pub permissions: Option<BTreeMap<String, u32>>,
}

impl Repo {
    pub(super) fn worktree_status(&self, wanted: Untracked) -> Result<WorktreeStatus> {
        self.worktree_status_with(wanted, &StatCache::default())
    }

    pub(super) fn worktree_status_with(
        &self,
        wanted: Untracked,
        stats: &StatCache,
    ) -> Result<WorktreeStatus> {
        let index = self.index()?;
        let (mut ignored, mut repositories) = (Vec::new(), Vec::new());
        let (mut edited, mut untracked, mut converted) = (BTreeMap::new(), Vec::new(), Vec::new());
        let (mut empty_directories, mut permissions) = (Vec::new(), Vec::new());
        for finding in scan(&self.root, &self.settings, &index, wanted, stats)? {
            match finding {
                ScanEntry::Untracked(path) => untracked.push(path),
                ScanEntry::EmptyDirectory(path) => empty_directories.push(path),
                ScanEntry::Permissions(entry, bits) => permissions.push((&entry.path, bits)),
                ScanEntry::Ignored(path) => ignored.push(path),
                ScanEntry::Repository(path) => repositories.push(path),
                ScanEntry::Edited(entry, Some(now)) if now.mode.is_file() && self.is_converted(entry) => {
                    converted.push((&entry.path, now));
                }
                ScanEntry::Edited(entry, now) => edited.extend([(entry.path.clone(), now)]),
                ScanEntry::Submodule(entry) => {
                    edited.extend([(entry.path.clone(), Some(self.submodule(entry)?))])
                }
            }
        }
        for batch in converted.chunks(PATHS_PER_COMMAND) {
            // If git can't convert a file, its raw bytes are used, so it counts as changed.
            let ids = self.converted_ids(batch.iter().map(|(path, _)| *path)).unwrap_or_default();
            edited.extend(batch.iter().enumerate().map(|(at, (path, now))| {
                (BString::clone(path), Some(Version { id: ids.get(at).copied().unwrap_or(now.id), ..*now }))
            }));
        }
        edited.retain(|path, now| now.is_none() || *now != index.version(path));
        untracked.sort();
        let permissions = (permissions.len() <= MAX_UNUSUAL_PERMISSIONS)
            .then(|| permissions.into_iter().map(|(path, bits)| (path.to_string(), bits)).collect());
        Ok(WorktreeStatus { index, edited, untracked, ignored, repositories, empty_directories, permissions })
    }

    /// Whether git would store `path` under a filter, such as Git LFS.
    pub(super) fn is_filtered(&self, path: &[u8]) -> bool {
        CONVERSIONS.iter().any(|name| self.attribute(path, name) == Some(true))
    }

    /// Whether git would take the carriage returns out of `path`.
    pub(super) fn is_normalized(&self, path: &[u8]) -> bool {
        // `crlf` is the older name of `text`.
        (self.attribute(path, "text").or_else(|| self.attribute(path, "crlf")))
            .unwrap_or_else(|| self.settings.auto_crlf || self.attribute(path, "eol").is_some())
    }

    fn is_converted(&self, entry: &Entry) -> bool {
        let path = self.on_disk(&entry.path);
        let Ok(file) = fs::metadata(&path) else { return false };
        // Like git, run a filter or convert a large file only if its size is unchanged. A new size already shows a
        // change.
        let has_same_size = [0, file.len() as u32].contains(&entry.stat.size);
        let may_have_crlf = || match file.len() {
            ..=MAX_SEARCHED_BYTES => {
                fs::read(&path).is_ok_and(|bytes| bytes.contains_str("\r\n") && !bytes.contains(&0))
            }
            _ => has_same_size,
        };
        (has_same_size && self.is_filtered(&entry.path))
            || (self.is_normalized(&entry.path) && may_have_crlf())
    }

    /// Whether the git attribute `name` is on or off for `path`. `None` if the attribute is unspecified.
    fn attribute(&self, path: &[u8], name: &str) -> Option<bool> {
        let value =
            self.git.get_attr_bytes(&path.to_path_lossy(), name, AttrCheckFlags::FILE_THEN_INDEX).ok()?;
        match AttrValue::from_bytes(value) {
            AttrValue::Unspecified => None,
            value => Some(value != AttrValue::False),
        }
    }

    /// The ids of `paths` after git's conversions. This runs `git hash-object`, since libgit2 runs no filters.
    fn converted_ids<'a>(&self, paths: impl Iterator<Item = &'a BString>) -> Result<Vec<Oid>> {
        if !consent::covers(&self.root) && self.defines_filters()? {
            return Err(io::Error::other("the repository's own filters are not trusted").into());
        }
        let job =
            Job::program("git").cwd(&self.root).args(["-c", "core.fsmonitor=false", "hash-object", "--"]);
        let ids = String::from_utf8(job.args(paths.map(|path| path.to_os_str_lossy())).read()?);
        ids.map_err(io::Error::other)?
            .lines()
            .map(|id| Ok(Oid::from_str_ext(id, self.settings.format)?))
            .collect()
    }

    /// Whether the repository's own configuration defines a filter. Filters in the user's configuration don't count.
    fn defines_filters(&self) -> Result<bool> {
        let job = Job::program("git").cwd(&self.root);
        let listing = job.args(["config", "--list", "--show-scope", "--name-only"]).read()?;
        Ok(listing
            .lines()
            .any(|line| line.starts_with(b"local\tfilter.") || line.starts_with(b"worktree\tfilter.")))
    }

    /// The version of a submodule. This is its commit, or a hash that also covers its uncommitted changes if it has
    /// any.
    fn submodule(&self, entry: &Entry) -> Result<Version> {
        let rule = match self.git.find_submodule(&entry.path.to_str_lossy()).map(|it| it.ignore_rule()) {
            Ok(SubmoduleIgnore::None | SubmoduleIgnore::Unspecified) | Err(_) => {
                self.settings.ignore_submodules
            }
            Ok(rule) => rule,
        };
        let checkout = open::at(&self.on_disk(&entry.path))?.map(Self::of).transpose()?.flatten();
        let Some(checkout) = checkout else { return Ok(entry.version) };
        let state = match rule {
            SubmoduleIgnore::All => return Ok(entry.version),
            SubmoduleIgnore::Dirty => checkout.baseline_at("HEAD")?,
            SubmoduleIgnore::Untracked => checkout.baseline_with(Untracked::None)?,
            _ => checkout.baseline()?,
        };
        let id = match checkout.head()? {
            Some(head) if state.is_clean() => head.id(),
            _ => hash(
                &serde_json::to_vec(&(&state.head, &state.dirty)).map_err(io::Error::from)?,
                self.settings.format,
            )?,
        };
        Ok(Version { id, mode: Mode::Submodule })
    }
}
