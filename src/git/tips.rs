//! The branch tips and stashes of a repository, and which of them were lost between two scans.

use std::collections::BTreeMap;

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::baseline::version_in;
use super::incoming::STASH;
use super::trees::Difference;
use super::{Repo, Scan, TreeState};
use crate::paths::RepoPath;
use crate::text::shell_quote;

const BRANCHES: &str = "refs/heads/";
const SHORT_ID_LENGTH: usize = 12;

/// The branches and stashes of a repository at one moment. This is part of a stored format.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tips {
    /// Each branch's commit.
    branches: BTreeMap<String, String>,
    /// Each stash's message, by its commit.
    stashes: BTreeMap<String, String>,
}

/// A commit or a staged version that is no longer reachable. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub kind: DroppedKind,
    /// The branch's name, the stash's message, or the staged file's path.
    pub name: String,
    /// The id of the dropped commit, or the version of the staged file.
    pub commit: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DroppedKind {
    DeletedBranch,
    /// The branch was moved back to an earlier commit.
    ResetBranch,
    /// The branch has other commits now, as after an amend or a rebase.
    RewrittenBranch,
    Stash,
    /// A version of a file that was only in the index.
    Staged,
}

impl Dropped {
    pub fn description(&self) -> String {
        match self.kind {
            DroppedKind::DeletedBranch => format!("the branch {}", self.name),
            DroppedKind::ResetBranch | DroppedKind::RewrittenBranch => {
                format!("the old tip of {}", self.name)
            }
            DroppedKind::Stash => format!("the stash \"{}\"", self.name),
            DroppedKind::Staged => format!("the staged version of {}", self.name),
        }
    }

    /// The git command that restores the dropped branch, stash or staged version.
    pub fn command(&self) -> String {
        let commit = self.commit.get(..SHORT_ID_LENGTH).unwrap_or(&self.commit);
        match self.kind {
            DroppedKind::DeletedBranch => format!("git branch {} {commit}", shell_quote(&self.name)),
            DroppedKind::ResetBranch | DroppedKind::RewrittenBranch => {
                format!("git branch {} {commit}", shell_quote(&format!("{}-{commit:.7}", self.name)))
            }
            DroppedKind::Stash => format!("git stash store -m {} {commit}", shell_quote(&self.name)),
            DroppedKind::Staged => {
                let entry = format!("{},{}", self.commit.replace(':', ","), self.name);
                format!("git update-index --add --cacheinfo {}", shell_quote(&entry))
            }
        }
    }
}

impl Repo {
    /// The current branch tips and stashes. `None` if they can't be read.
    pub(super) fn tips(&self) -> Option<Tips> {
        let mut tips = Tips::default();
        for branch in self.git.references_glob(&format!("{BRANCHES}*")).ok()?.flatten() {
            let name = String::from_utf8_lossy(branch.name_bytes());
            if let (Some(name), Some(commit)) = (name.strip_prefix(BRANCHES), branch.target()) {
                tips.branches.insert(name.to_owned(), commit.to_string());
            }
        }
        for stash in self.reflog(STASH).ok()?.iter().flat_map(git2::Reflog::iter) {
            let message = String::from_utf8_lossy(stash.message_bytes().unwrap_or_default());
            tips.stashes.insert(stash.id_new().to_string(), message.into_owned());
        }
        Some(tips)
    }

    /// The branch tips and stashes that were lost between two states, except those whose changes are still in the
    /// working tree.
    pub fn dropped_between(&self, old_state: &TreeState, new_state: &TreeState) -> Vec<Dropped> {
        let (Some(old), Some(new)) = (&old_state.tips, &new_state.tips) else { return Vec::new() };
        let descends = |tip, ancestor| self.git.graph_descendant_of(tip, ancestor).unwrap_or(false);
        let mut dropped = Vec::new();
        for (name, commit) in &old.branches {
            let Some(before) = self.parse_id(commit) else { continue };
            let kind = match new.branches.get(name).and_then(|id| self.parse_id(id)) {
                None => DroppedKind::DeletedBranch,
                Some(now) if now == before || descends(now, before) => continue,
                Some(now) if descends(before, now) => {
                    if self.reset_kept_files(before, now, old_state, new_state) == Some(true) {
                        continue;
                    }
                    DroppedKind::ResetBranch
                }
                Some(_) => DroppedKind::RewrittenBranch,
            };
            if !self.is_reachable(before).unwrap_or(false) {
                dropped.push(Dropped { kind, name: name.clone(), commit: commit.clone() });
            }
        }
        for (commit, message) in old.stashes.iter().filter(|(commit, _)| !new.stashes.contains_key(*commit)) {
            if self.parse_id(commit).and_then(|stash| self.is_applied(stash, new_state)) == Some(true) {
                continue;
            }
            dropped.push(Dropped { kind: DroppedKind::Stash, name: message.clone(), commit: commit.clone() });
        }
        dropped
    }

    /// The versions that were only staged in `old`, or in a stash that was popped since, and are nowhere in `new`.
    pub fn unstaged_between(&self, old: &TreeState, new: &Scan) -> Vec<Dropped> {
        let was_popped =
            |id: &&String| new.state.tips.as_ref().is_some_and(|it| !it.stashes.contains_key(*id));
        let popped = old.stash.iter().filter(was_popped).filter_map(|id| self.only_staged_in_stash(id));
        let mut dropped = Vec::new();
        for (path, version) in &Vec::from_iter(old.only_staged.clone().into_iter().chain(popped.flatten())) {
            let in_index = new.worktree.index.version(path.as_bytes()).map(|version| version.to_string());
            let [in_head, on_disk] = [&new.state.committed(), &new.state].map(|it| self.version_at(it, path));
            let is_kept = [in_index, in_head, on_disk].iter().flatten().any(|it| it == version);
            if !is_kept && !self.is_stashed(&new.state, path, version) {
                dropped.push(Dropped {
                    kind: DroppedKind::Staged,
                    name: path.clone(),
                    commit: version.clone(),
                });
            }
        }
        dropped
    }

    /// The staged versions in `stash` whose new lines are mostly missing from the files on disk.
    fn only_staged_in_stash(&self, stash: &str) -> Option<Vec<(String, String)>> {
        let stash = self.git.find_commit(self.parse_id(stash)?).ok()?;
        let [base, staged] = [stash.parent(0).ok()?.tree().ok()?, stash.parent(1).ok()?.tree().ok()?];
        let mut found = Vec::new();
        for path in self.changed_paths(Some(&base), Some(&staged)).ok()? {
            let [tree, index] = [&base, &staged].map(|tree| version_in(Some(tree), path.as_bytes()));
            if self.lacks_staged_lines(path.as_bytes(), Difference { tree, index }) {
                found.push((path.to_string(), index?.to_string()));
            }
        }
        Some(found)
    }

    /// Whether the changes that a reset took off a branch are now uncommitted ones, as after `--soft`.
    fn reset_kept_files(&self, from: Oid, to: Oid, old: &TreeState, new: &TreeState) -> Option<bool> {
        let paths =
            self.changed_paths(Some(&self.tree_at(to).ok()?), Some(&self.tree_at(from).ok()?)).ok()?;
        let is_kept = |path: &RepoPath| new.uncommitted_version(path) == Some(&self.version_at(old, path));
        Some(old.head == Some(from.to_string()) && !paths.is_empty() && paths.iter().all(is_kept))
    }

    /// Whether `state` has every file as `stash` does, the untracked ones included.
    fn is_applied(&self, stash: Oid, state: &TreeState) -> Option<bool> {
        let stash = self.git.find_commit(stash).ok()?;
        let mut parts = vec![(Some(stash.parent(0).ok()?.tree().ok()?), stash.tree().ok()?)];
        if let Ok(untracked) = stash.parent(2) {
            parts.push((None, untracked.tree().ok()?));
        }
        let mut has_files = false;
        for (base, tree) in &parts {
            for path in self.changed_paths(base.as_ref(), Some(tree)).ok()? {
                let stashed = version_in(Some(tree), path.as_bytes()).map(|version| version.to_string());
                if self.version_at(state, &path) != stashed {
                    return Some(false);
                }
                has_files = true;
            }
        }
        Some(has_files)
    }

    /// Whether the latest stash of `state` holds `version` as the staged or untracked file at `path`.
    pub fn is_stashed(&self, state: &TreeState, path: &str, version: &str) -> bool {
        let id = state.stash.as_ref().and_then(|id| self.parse_id(id));
        let Some(stash) = id.and_then(|id| self.git.find_commit(id).ok()) else { return false };
        let in_part = |part: git2::Commit| version_in(part.tree().ok().as_ref(), path.as_bytes());
        stash.parents().skip(1).filter_map(in_part).any(|stashed| stashed.to_string() == version)
    }

    fn is_reachable(&self, commit: Oid) -> Result<bool, git2::Error> {
        let mut walk = self.git.revwalk()?;
        walk.push(commit)?;
        for references in ["heads", "remotes", "tags"] {
            walk.hide_glob(references)?;
        }
        Ok(walk.next().is_none())
    }
}
