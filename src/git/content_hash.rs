//! A hash of all the files of a working tree, which stays the same when they are staged or committed.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::version::Version;
use crate::paths::{RepoPath, generated};

/// A hash of a working tree's content. It is a sum of per-file hashes, so the hash of the baseline, or of the baseline
/// with some of the changes, can be computed without another scan.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct ContentHash {
    now: u64,
    /// For each path that changed since the baseline, the amount that its change added to `now`.
    changes: BTreeMap<RepoPath, u64>,
}

impl ContentHash {
    pub fn now(&self) -> u64 {
        self.now
    }

    /// The hash of the baseline with only the changes to the paths that `is_applied` accepts.
    pub fn with_only(&self, is_applied: impl Fn(&str) -> bool) -> u64 {
        let taken_back = self.changes.iter().filter(|(path, _)| !is_applied(path));
        taken_back.fold(self.now, |sum, (_, added)| sum.wrapping_sub(*added))
    }

    pub(super) fn add_file(&mut self, path: &[u8], version: Option<Version>) {
        self.now = self.now.wrapping_add(term(path, version));
    }

    pub(super) fn add_change(&mut self, path: &RepoPath, before: Option<Version>, now: Option<Version>) {
        let added = term(path.as_bytes(), now).wrapping_sub(term(path.as_bytes(), before));
        self.changes.insert(path.clone(), added);
    }

    /// Adds the hash of the nested repository at `directory`.
    pub(super) fn add_nested(&mut self, directory: &RepoPath, inner: Self) {
        // Multiply by a hash of the directory. The total is then still a sum over files, and an inner path differs from
        // an equal outer one.
        let scale = |sum: u64| sum.wrapping_mul(xxh3_64(directory.as_bytes()) | 1);
        self.now = self.now.wrapping_add(scale(inner.now));
        self.changes
            .extend(inner.changes.into_iter().map(|(path, added)| (directory.join(&path), scale(added))));
    }
}

fn term(path: &[u8], version: Option<Version>) -> u64 {
    let is_generated = || str::from_utf8(path).is_ok_and(generated::is_in_tool_directory);
    match version {
        Some(Version { id, mode }) if !is_generated() => {
            xxh3_64_with_seed(path, xxh3_64_with_seed(id.as_bytes(), mode as u64))
        }
        _ => 0,
    }
}
