//! Uses the journal to tell who made earlier versions of files, such as those in a stash or a commit.

use std::collections::{HashMap, HashSet};
use std::io;

use super::TreeRecord;
use super::author::Author;
use crate::git::Repo;
use crate::paths::RepoPath;

#[derive(Debug, Default)]
pub struct VersionAuthors {
    /// The versions of each path that contain none of the user's uncommitted work.
    by_agents: HashMap<RepoPath, HashSet<String>>,
    /// The version with which an agent last created each path. The content may be a copy of a user's file.
    created: HashMap<RepoPath, String>,
    /// The versions that each path has had since the user last changed it, including the user's own version.
    since_user: HashMap<RepoPath, HashSet<String>>,
}

impl VersionAuthors {
    pub fn load(record: &TreeRecord, repo: &Repo) -> io::Result<Self> {
        let mut authors = Self::default();
        let mut by_users = HashSet::new();
        for step in record.steps()? {
            let heads = [&step.head_before, &step.head_after].map(|head| repo.commit_named(head.as_ref()?));
            let mut checked_out = HashSet::new();
            for change in &step.changes {
                let (path, edit) = (&change.path, &change.edit);
                let is_committed = |version: &String| {
                    let mut versions = heads.iter().flatten().map(|head| repo.version_at_commit(*head, path));
                    versions.any(|there| there.is_ok_and(|there| there.as_ref() == Some(version)))
                };
                let is_stash_free = step.dropped.is_empty();
                if change.author == Author::Git && is_stash_free {
                    checked_out.extend(edit.after.iter().map(|version| (path, version)));
                }
                // The user's versions are tracked without their paths, so a moved or copied file stays the user's.
                let users_before = edit.before.as_ref().filter(|before| {
                    !authors.is_agents(path, before)
                        && !checked_out.contains(&(path, before))
                        && !is_committed(before)
                });
                by_users.extend(users_before.cloned());
                if change.is_users() || change.is_unproven {
                    by_users.extend(edit.after.clone());
                    authors.since_user.remove(path);
                } else if change.is_agents() {
                    authors.since_user.entry(path.clone()).or_default().extend(edit.before.clone());
                    if let (None, Some(after)) = (&edit.before, &edit.after) {
                        authors.created.insert(path.clone(), after.clone());
                    }
                    if users_before.is_none() {
                        authors.by_agents.entry(path.clone()).or_default().extend(edit.after.clone());
                    }
                }
            }
        }
        for versions in authors.by_agents.values_mut() {
            versions.retain(|version| !by_users.contains(version));
        }
        Ok(authors)
    }

    pub fn is_agents(&self, path: &str, version: &str) -> bool {
        self.by_agents.get(path).is_some_and(|versions| versions.contains(version))
    }

    pub fn was_created_by_agent(&self, path: &str, version: &str) -> bool {
        self.created.get(path).is_some_and(|created| created == version)
    }

    /// Whether only agents have changed `path` since it was at `version`.
    pub fn only_agents_changed(&self, path: &str, version: &str) -> bool {
        self.since_user.get(path).is_some_and(|versions| versions.contains(version))
    }
}
