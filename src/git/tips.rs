//! The branch tips and stashes of a repository, and which of them went between two scans.

use std::collections::BTreeMap;

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::baseline::version_in;
use super::incoming::STASH;
use super::{Repo, TreeState};
use crate::text::shell_quote;

const BRANCHES: &str = "refs/heads/";
const SHORT_ID_LENGTH: usize = 12;

/// This is part of a stored format.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tips {
    /// Each branch's commit.
    branches: BTreeMap<String, String>,
    /// Each stash's message, by its commit.
    stashes: BTreeMap<String, String>,
}

/// A commit that no branch, tag or stash leads to any more. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub kind: DroppedKind,
    /// The branch's name, or the stash's message.
    pub name: String,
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
}

impl Dropped {
    pub fn description(&self) -> String {
        match self.kind {
            DroppedKind::DeletedBranch => format!("the branch {}", self.name),
            DroppedKind::ResetBranch | DroppedKind::RewrittenBranch => {
                format!("the old tip of {}", self.name)
            }
            DroppedKind::Stash => format!("the stash \"{}\"", self.name),
        }
    }

    /// The command that brings it back.
    pub fn command(&self) -> String {
        let commit = self.commit.get(..SHORT_ID_LENGTH).unwrap_or(&self.commit);
        match self.kind {
            DroppedKind::DeletedBranch => format!("git branch {} {commit}", shell_quote(&self.name)),
            DroppedKind::ResetBranch | DroppedKind::RewrittenBranch => {
                format!(
                    "git branch {} {commit}",
                    shell_quote(&format!("{}-{}", self.name, &commit[..commit.len().min(7)]))
                )
            }
            DroppedKind::Stash => format!("git stash store -m {} {commit}", shell_quote(&self.name)),
        }
    }
}

impl Repo {
    /// `None` if they can't be read.
    pub(super) fn tips(&self, has_stash: bool) -> Option<Tips> {
        let mut tips = Tips::default();
        for branch in self.git.references_glob(&format!("{BRANCHES}*")).ok()?.flatten() {
            let name = String::from_utf8_lossy(branch.name_bytes());
            if let (Some(name), Some(commit)) = (name.strip_prefix(BRANCHES), branch.target()) {
                tips.branches.insert(name.to_owned(), commit.to_string());
            }
        }
        if has_stash {
            for stash in self.git.reflog(STASH).ok()?.iter() {
                let message = String::from_utf8_lossy(stash.message_bytes().unwrap_or_default());
                tips.stashes.insert(stash.id_new().to_string(), message.into_owned());
            }
        }
        Some(tips)
    }

    pub fn dropped_between(&self, old: &TreeState, new: &TreeState) -> Vec<Dropped> {
        let (Some(old), Some(new)) = (&old.tips, &new.tips) else { return Vec::new() };
        let parse = |id: &str| Oid::from_str_ext(id, self.settings.format).ok();
        let descends = |tip, ancestor| self.git.graph_descendant_of(tip, ancestor).unwrap_or(false);
        let mut dropped = Vec::new();
        for (name, commit) in &old.branches {
            let Some(before) = parse(commit) else { continue };
            let kind = match new.branches.get(name).and_then(|id| parse(id)) {
                None => DroppedKind::DeletedBranch,
                Some(now) if now == before || descends(now, before) => continue,
                Some(now) if descends(before, now) => DroppedKind::ResetBranch,
                Some(_) => DroppedKind::RewrittenBranch,
            };
            if !self.is_reachable(before).unwrap_or(false) {
                dropped.push(Dropped { kind, name: name.clone(), commit: commit.clone() });
            }
        }
        for (commit, message) in old.stashes.iter().filter(|(commit, _)| !new.stashes.contains_key(*commit)) {
            dropped.push(Dropped { kind: DroppedKind::Stash, name: message.clone(), commit: commit.clone() });
        }
        dropped
    }

    /// Whether the latest stash of `state` holds `version` as the untracked file at `path`.
    pub fn is_stashed(&self, state: &TreeState, path: &str, version: &str) -> bool {
        let stashed = || {
            let stash = Oid::from_str_ext(state.stash.as_ref()?, self.settings.format).ok()?;
            let untracked = self.git.find_commit(stash).ok()?.parent(2).ok()?.tree().ok()?;
            version_in(Some(&untracked), path.as_bytes())
        };
        stashed().is_some_and(|stashed| stashed.to_string() == version)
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
