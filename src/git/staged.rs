//! Reads the index, and finds the staged changes that the working tree no longer has.

use std::cell::OnceCell;
use std::fs::{self, Metadata};

use git2::Oid;

use super::index::Index;
use super::trees::{Difference, Differences};
use super::version::{MAX_HASHED_BYTES, Version, content};
use super::{Repo, Result};
use crate::text::{distinct_lines, is_mostly_gone};

/// One path's version in `HEAD` and in the index. `None` means that it is absent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexEntry {
    pub in_head: Option<String>,
    pub in_index: Option<String>,
    /// The index has an entry for the path, even if only for a conflict or after `add --intent-to-add`.
    pub is_tracked: bool,
    pub is_conflicted: bool,
}

/// A repository's index, which is read when it is first needed.
#[derive(Debug, Default)]
pub struct LazyIndex {
    index: OnceCell<Index>,
    differences: OnceCell<Differences>,
}

impl LazyIndex {
    fn get(&self, repo: &Repo) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = repo.index()?;
        Ok(self.index.get_or_init(|| index))
    }

    fn differences(&self, repo: &Repo) -> Result<&Differences> {
        if let Some(differences) = self.differences.get() {
            return Ok(differences);
        }
        let differences = repo.differences(self.get(repo)?, repo.head_tree()?.as_ref())?;
        Ok(self.differences.get_or_init(|| differences))
    }

    pub fn entry(&self, repo: &Repo, path: &str) -> Result<IndexEntry> {
        let index = self.get(repo)?;
        let (entries, in_index) = (index.at(path.as_bytes()), index.version(path.as_bytes()));
        let in_head = self.differences(repo)?.get(path.as_bytes()).map_or(in_index, |it| it.tree);
        Ok(IndexEntry {
            in_head: in_head.map(|version| version.to_string()),
            in_index: in_index.map(|version| version.to_string()),
            is_tracked: !entries.is_empty(),
            is_conflicted: entries.iter().any(|entry| entry.stage != 0),
        })
    }

    /// Whether the index has `path`. For a path that ends in a slash, any entry below it counts.
    pub fn has(&self, repo: &Repo, path: &str) -> Result<bool> {
        let (index, path) = (self.get(repo)?, path.as_bytes());
        Ok(if path.ends_with(b"/") { index.has_below(path) } else { !index.at(path).is_empty() })
    }

    /// The paths that the next commit would add, change or delete, in order.
    pub fn staged(&self, repo: &Repo) -> Result<Vec<String>> {
        Ok(self.differences(repo)?.keys().map(ToString::to_string).collect())
    }

    /// The staged paths whose files on disk lack most of the staged lines.
    pub fn only_staged(&self, repo: &Repo) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for (path, difference) in self.differences(repo)? {
            let is_untouched = match fs::symlink_metadata(repo.on_disk(path)) {
                Ok(file) => self.id_if_untouched(repo, path, &file)?.is_some(),
                Err(_) => false,
            };
            if !is_untouched && repo.lacks_staged_lines(path, *difference) {
                paths.push(path.to_string());
            }
        }
        Ok(paths)
    }

    /// The staged id, if the file has not been touched since git saw it.
    pub(super) fn id_if_untouched(&self, repo: &Repo, path: &[u8], file: &Metadata) -> Result<Option<Oid>> {
        let index = self.get(repo)?;
        let entry = index
            .at(path)
            .first()
            .filter(|entry| entry.stat.describes(file, repo.settings.trust_inode) && !index.is_racy(entry));
        Ok(entry.and_then(|entry| entry.staged()).map(|version| version.id))
    }
}

impl Repo {
    /// Whether the file at `path` lacks most of the lines that the staged version adds to the committed one.
    pub(super) fn lacks_staged_lines(&self, path: &[u8], Difference { tree, index }: Difference) -> bool {
        let Some(staged) = index.filter(|it| it.is_blob() && tree.is_none_or(|tree| tree.id != it.id)) else {
            return false;
        };
        let on_disk = self.on_disk(path);
        let file = fs::symlink_metadata(&on_disk).ok().filter(|file| file.len() <= MAX_HASHED_BYTES);
        let Some(now) = file.and_then(|file| content(&on_disk, &file).ok()) else { return true };
        let read = |version: Option<Version>| Some(self.git.find_blob(version?.id).ok()?.content().to_vec());
        let [staged, committed] = [Some(staged), tree].map(|version| read(version).unwrap_or_default());
        is_mostly_gone(&(&distinct_lines(&staged) - &distinct_lines(&committed)), &distinct_lines(&now))
    }
}
