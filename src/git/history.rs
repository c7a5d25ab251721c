//! Reads refs and stashes, and finds the commits that are reachable from some refs but not from others.

use git2::{Commit, Tree};

use super::incoming::STASH;
use super::version::Version;
use super::{Repo, Result};

pub type CommitId = git2::Oid;

/// The prefixes of the refs that count as keeping a commit reachable.
const KEEPING_REFS: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/tags/"];

/// The files that a commit adds or changes, each with its path and its new version.
pub type WrittenFiles = Vec<(String, String)>;

impl Repo {
    /// The commit that `revision` names, if any.
    pub fn commit_named(&self, revision: &str) -> Option<CommitId> {
        Some(self.git.revparse_single(revision).ok()?.peel_to_commit().ok()?.id())
    }

    /// The branches, remote-tracking branches and tags, by their full names.
    pub fn refs(&self) -> Result<Vec<(String, CommitId)>> {
        let mut refs = Vec::new();
        for reference in self.git.references()? {
            let reference = reference?;
            let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
            if KEEPING_REFS.iter().any(|prefix| name.starts_with(prefix))
                && let Ok(commit) = reference.peel_to_commit()
            {
                refs.push((name, commit.id()));
            }
        }
        Ok(refs)
    }

    /// The commits that `tips` reach and `others` don't.
    pub fn commits_only_in(&self, tips: &[CommitId], others: &[CommitId]) -> Result<Vec<CommitId>> {
        if tips.iter().all(|tip| others.contains(tip)) {
            return Ok(Vec::new());
        }
        let mut walk = self.git.revwalk()?;
        tips.iter().try_for_each(|tip| walk.push(*tip))?;
        others.iter().try_for_each(|other| walk.hide(*other))?;
        Ok(walk.collect::<std::result::Result<_, _>>()?)
    }

    /// What `commit` has at `path`, which may be a directory.
    pub fn version_at_commit(&self, commit: CommitId, path: &str) -> Result<Option<String>> {
        let entry = self.tree_at(commit)?.get_path(path.trim_end_matches('/').as_ref());
        Ok(entry.ok().map(|entry| Version::in_tree(&entry).to_string()))
    }

    /// The files that `commit` added or changed. A merge has none, since its files are its parents' work.
    pub fn written_by(&self, commit: CommitId) -> Result<WrittenFiles> {
        let commit = self.git.find_commit(commit)?;
        if commit.parent_count() > 1 {
            return Ok(Vec::new());
        }
        self.written_since(commit.parents().next().map(|parent| parent.tree()).transpose()?.as_ref(), &commit)
    }

    /// The stashes, latest first.
    pub fn stashes(&self) -> Result<Vec<CommitId>> {
        Ok(self.reflog(STASH)?.iter().flat_map(git2::Reflog::iter).map(|entry| entry.id_new()).collect())
    }

    /// The changed, staged and untracked files that `stash` holds.
    pub fn stashed_files(&self, stash: CommitId) -> Result<WrittenFiles> {
        let stash = self.git.find_commit(stash)?;
        let base = stash.parent(0)?.tree()?;
        let mut files = self.written_since(Some(&base), &stash)?;
        files.extend(self.written_since(Some(&base), &stash.parent(1)?)?);
        if let Ok(untracked) = stash.parent(2) {
            files.extend(self.written_since(None, &untracked)?);
        }
        Ok(files)
    }

    /// Whether some commit of `branch` since the merge base has all the changes of `tip`, as after a squash or a
    /// rebase. False if `tip` changes nothing.
    pub fn is_squashed_into(&self, tip: CommitId, branch: CommitId) -> Result<bool> {
        /// How many of the branch's commits are tried.
        const MAX_COMMITS: usize = 500;

        let Ok(base) = self.git.merge_base(tip, branch) else { return Ok(false) };
        let diff = self.git.diff_tree_to_tree(Some(&self.tree_at(base)?), Some(&self.tree_at(tip)?), None)?;
        if diff.deltas().len() == 0 {
            return Ok(false);
        }
        for commit in self.commits_only_in(&[branch], &[base])?.into_iter().take(MAX_COMMITS) {
            let tree = self.tree_at(commit)?;
            let has_change = |delta: git2::DiffDelta| {
                let file = delta.new_file();
                let there = file.path().and_then(|path| tree.get_path(path).ok()).map(|entry| entry.id());
                there == file.exists().then(|| file.id())
            };
            if diff.deltas().all(has_change) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn written_since(&self, base: Option<&Tree>, commit: &Commit) -> Result<WrittenFiles> {
        let diff = self.git.diff_tree_to_tree(base, Some(&commit.tree()?), None)?;
        let written = diff.deltas().filter_map(|delta| {
            let file = delta.new_file();
            let path = String::from_utf8_lossy(file.path_bytes().filter(|_| file.exists())?).into_owned();
            let mode = super::version::Mode::from_bits(file.mode().into());
            Some((path, Version { id: file.id(), mode }.to_string()))
        });
        Ok(written.collect())
    }
}
