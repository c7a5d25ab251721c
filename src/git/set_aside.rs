//! Tells a file that git has set aside from one that a person changed or removed.

use std::path::Path;

use bstr::ByteSlice;
use git2::{BranchType, Commit, Oid};

use super::{Repo, Result};

/// How many entries of a reflog are searched.
const MAX_REFLOG_ENTRIES: usize = 200;

/// Why a file's content was removed or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// Git removed or replaced the file: by a stash, a sparse checkout, or a move to a commit with an older version.
    SetAside,
    /// Someone edited or removed the file, in the working tree or in the history of `HEAD`.
    Deliberate,
    /// Git has no record of the file's earlier content.
    Unknown,
}

impl Repo {
    /// Why `path`, from the top of the working tree, went from `before` to `now`.
    pub fn departure(&self, path: &Path, before: &[u8], now: Option<&[u8]>) -> Result<Departure> {
        let blob = |commit: &Commit| Some(commit.tree().ok()?.get_path(path).ok()?.id());
        let holds = |id: Oid, text: &[u8]| {
            self.git.find_blob(id).is_ok_and(|blob| blob.content().lines().eq(text.lines()))
        };
        let head = self.head()?;
        let in_head = head.as_ref().and_then(blob);
        match (in_head, now) {
            (None, None) => {}
            (Some(id), Some(now)) if holds(id, now) => {}
            (Some(_), None) if self.settings.sparse_checkout => return Ok(Departure::SetAside),
            _ => return Ok(Departure::Deliberate),
        }

        // If the file is missing, any stored version of it counts, since its last edits may never have been committed.
        let is_lost_version = |id: Oid| Some(id) != in_head && (now.is_none() || holds(id, before));
        for stash in self.logged_commits(super::incoming::STASH) {
            // A stash's parents are the commit that it was made on, the index and the untracked files.
            let base = blob(&stash.parent(0)?);
            let mut versions =
                stash.parents().skip(1).chain([stash.clone()]).filter_map(|commit| blob(&commit));
            if versions.any(|id| Some(id) != base && is_lost_version(id)) {
                return Ok(Departure::SetAside);
            }
        }
        let branches = self.git.branches(Some(BranchType::Local))?.flatten();
        let tips = branches.filter_map(|(branch, _)| branch.get().peel_to_commit().ok());
        let mut visited = self.logged_commits("HEAD").into_iter().chain(tips);
        let Some(last) = visited.find(|commit| blob(commit).is_some_and(is_lost_version)) else {
            return Ok(Departure::Unknown);
        };
        let fork =
            head.and_then(|head| self.git.find_commit(self.git.merge_base(head.id(), last.id()).ok()?).ok());
        Ok(if fork.as_ref().and_then(blob) == in_head { Departure::SetAside } else { Departure::Deliberate })
    }

    /// The commits that `reference` has pointed to, newest first.
    fn logged_commits(&self, reference: &str) -> Vec<Commit<'_>> {
        let Ok(Some(reflog)) = self.reflog(reference) else { return Vec::new() };
        let entries = reflog.iter().take(MAX_REFLOG_ENTRIES);
        entries.filter_map(|entry| self.git.find_commit(entry.id_new()).ok()).collect()
    }
}
