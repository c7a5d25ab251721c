//! What must be known of a repository to tell in advance what a git command will do.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use git2::BranchType;

use super::scan::Untracked;
use super::version::Version;
use super::{IndexEntry, Repo, Result, if_found};
use crate::paths;

/// One file's version in `HEAD`, in the index and on the disk. `None` means that it is absent.
///
/// A version is git's mode and id, or empty text if all three are the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileStatus {
    pub path: String,
    pub entry: IndexEntry,
    pub on_disk: Option<String>,
}

/// What a name stands for in a repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Revision {
    Branch(String),
    /// Only a remote has a branch of that name.
    RemoteBranch,
    Commit,
    Missing,
}

impl Repo {
    /// Every file that is in `HEAD`, in the index, or on the disk and not ignored.
    pub fn file_statuses(&self) -> Result<Vec<FileStatus>> {
        let worktree = self.worktree_status(Untracked::Files)?;
        let head = self.head_tree()?;
        let staged = self.differences(&worktree.index, head.as_ref())?;
        let untracked: BTreeSet<&BString> = worktree.untracked.iter().collect();
        let mut all: BTreeSet<&BString> = worktree.index.entries.iter().map(|entry| &entry.path).collect();
        all.extend(staged.keys().chain(untracked.iter().copied()));

        let root = paths::from_native(&self.root);
        let mut files = Vec::with_capacity(all.len());
        for path in all {
            let entries = worktree.index.at(path);
            let in_index = worktree.index.version(path);
            let in_head = staged.get(path).map_or(in_index, |difference| difference.tree);
            let is_overlooked = entries.iter().any(|entry| super::scan::is_overlooked(entry, &self.settings));
            let on_disk = match worktree.edited.get(path).filter(|_| !is_overlooked) {
                Some(edited) => *edited,
                None if untracked.contains(path) => {
                    self.untracked_version(&path.to_str_lossy(), &Default::default())?
                }
                None => in_index,
            };
            let is_unchanged = in_head == in_index && in_index == on_disk;
            let name = |version: Option<Version>| {
                version.map(|it| if is_unchanged { String::new() } else { it.to_string() })
            };
            let entry = IndexEntry {
                in_head: name(in_head),
                in_index: name(in_index),
                is_tracked: !entries.is_empty(),
                is_conflicted: entries.iter().any(|entry| entry.stage != 0),
            };
            let path = format!("{}/{path}", root.trim_end_matches('/'));
            files.push(FileStatus { path, entry, on_disk: name(on_disk) });
        }
        Ok(files)
    }

    /// How `git checkout` would interpret `name`.
    pub fn revision(&self, name: &str) -> Result<Revision> {
        if git2::Branch::name_is_valid(name)?
            && if_found(self.git.find_branch(name, BranchType::Local))?.is_some()
        {
            return Ok(Revision::Branch(name.to_owned()));
        }
        if let Ok((_, reference)) = self.git.revparse_ext(name) {
            let branch = reference.filter(|reference| name.starts_with("@{-") && reference.is_branch());
            return Ok(branch.map_or(Revision::Commit, |branch| {
                Revision::Branch(branch.shorthand_bytes().to_str_lossy().into())
            }));
        }
        for branch in self.git.branches(Some(BranchType::Remote))? {
            if branch?.0.name_bytes()?.split_once_str("/").is_some_and(|(_, rest)| rest == name.as_bytes()) {
                return Ok(Revision::RemoteBranch);
            }
        }
        Ok(Revision::Missing)
    }

    pub fn is_ignored(&self, path: impl AsRef<std::path::Path>) -> Result<bool> {
        Ok(self.git.is_path_ignored(path)?)
    }
}
