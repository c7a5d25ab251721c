//! What a git repository holds, and what has changed in it. Nothing here writes to one.
//!
//! libgit2 reads objects, references and configuration, and finds renames. The index is read and
//! the working tree scanned here instead: libgit2's status runs on one thread, takes longer than
//! `git status` itself, and fails on split and sparse indexes.
//!
//! ```text
//! index ──> scan ──> worktree (index against files) ──┬─> status ──> snapshot
//!   └─────> trees (index against a commit) ───────────┴─> state ──> baseline ──> export
//! ```

mod baseline;
mod content_hash;
mod export;
mod forecast;
mod history;
mod ignore;
mod incoming;
mod index;
mod listing;
mod locate;
mod merge;
mod objects;
mod open;
mod restore;
mod scan;
mod set_aside;
mod settings;
mod snapshot;
mod staged;
mod stat_cache;
mod state;
mod status;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tips;
mod trees;
mod uncommitted;
mod version;
mod worktree;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use baseline::{Baseline, Change, ChangeKind, FileVersion};
use bstr::ByteSlice;
pub use content_hash::ContentHash;
pub use forecast::{FileStatus, Revision};
use git2::{Commit, ErrorCode, Oid, Repository, Tree};
pub use history::CommitId;
pub use incoming::EditPart;
pub use listing::Listing;
pub use locate::{branch, default_branch, index_file, is_same_repository, main_checkout, worktree_root};
pub use objects::{MAX_COPIED_AHEAD_BYTES, Objects};
pub use restore::{Content, FileState, hunks, inspect};
pub use set_aside::Departure;
use settings::Settings;
pub use snapshot::snapshot_changes;
pub use staged::{IndexEntry, LazyIndex};
pub use tips::{Dropped, DroppedKind};
pub use uncommitted::NewPath;

use crate::paths::RepoPath;
pub use stat_cache::{change_time, digest as stat_digest};
pub use state::{Edit, Edits, Scan, TreeState};

/// Why a repository could not be read.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    /// A libgit2 call failed.
    #[error("git: {}{}", .0.message(), remedy(.0))]
    Library(git2::Error),
    /// A file could not be read or written.
    #[error("git: {0}")]
    Io(#[from] io::Error),
    /// The index is cut short, or in a format that is not known.
    #[error("git: the index is damaged, or was written by a newer git")]
    Index,
    /// Too much of the working tree is neither tracked nor ignored.
    #[error("git: more than {0} files are untracked; add the generated ones to .gitignore")]
    TooManyUntracked(usize),
}

// This avoids `#[from]`, which would make the error a source and so print it twice, the second time with libgit2's
// codes.
impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Library(error)
    }
}

/// Advice to add to libgit2's message. In a container, a mounted repository often belongs to another user.
fn remedy(error: &git2::Error) -> &'static str {
    match error.code() {
        ErrorCode::Owner => "; if you trust it, add it with `git config --global --add safe.directory PATH`",
        _ => "",
    }
}

type Result<T> = std::result::Result<T, Error>;

/// One working tree of a repository. Paths in and out are relative to its root, with forward slashes.
pub struct Repo {
    git: Repository,
    root: PathBuf,
    settings: Settings,
}

impl Repo {
    /// The working tree around `path`, which need not exist any more.
    pub fn discover(path: &Path) -> Result<Option<Self>> {
        let Some(existing) = path.ancestors().find(|path| path.is_dir()) else { return Ok(None) };
        open::around(existing)?.map_or(Ok(None), Self::of)
    }

    fn of(git: Repository) -> Result<Option<Self>> {
        let Some(root) = git.workdir().map(|root| root.components().collect()) else { return Ok(None) };
        // Give libgit2 an empty index. Otherwise it would load the real index just to look for attributes.
        git.set_index(&mut git2::Index::new_ext(git.object_format())?)?;
        Ok(Some(Self { settings: Settings::read(&git)?, git, root }))
    }

    /// The top directory of the working tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The paths that the next commit would add, change or delete, in order.
    pub fn staged(&self) -> Result<Vec<RepoPath>> {
        Ok(LazyIndex::default().staged(self)?.into_iter().map(RepoPath::new).collect())
    }

    /// `None` on a branch that has no commit yet.
    fn head(&self) -> Result<Option<Commit<'_>>> {
        if_found(self.git.head().and_then(|head| head.peel_to_commit()))
    }

    fn head_tree(&self) -> Result<Option<Tree<'_>>> {
        Ok(self.head()?.map(|commit| commit.tree()).transpose()?)
    }

    fn parse_id(&self, text: &str) -> Option<Oid> {
        Oid::from_str_ext(text, self.settings.format).ok()
    }

    fn tree_at(&self, commit: Oid) -> std::result::Result<Tree<'_>, git2::Error> {
        self.git.find_commit(commit)?.tree()
    }

    /// The paths at which two trees differ.
    fn changed_paths(&self, old: Option<&Tree>, new: Option<&Tree>) -> Result<Vec<RepoPath>> {
        let diff = self.git.diff_tree_to_tree(old, new, None)?;
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path_bytes());
        Ok(paths.map(|path| RepoPath::new(path.to_str_lossy())).collect())
    }

    /// The log of `reference`, if it has one. Asking libgit2 for a missing log would create its file.
    fn reflog(&self, reference: &str) -> Result<Option<git2::Reflog<'_>>> {
        Ok(self.git.reference_has_log(reference)?.then(|| self.git.reflog(reference)).transpose()?)
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(path.to_path_lossy())
    }
}

impl fmt::Debug for Repo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Repo").field(&self.root).finish()
    }
}

fn if_found<T>(result: std::result::Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::UnbornBranch) => Ok(None),
        other => Ok(Some(other?)),
    }
}
