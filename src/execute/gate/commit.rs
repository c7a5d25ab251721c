//! What a gate on `git commit` checks: the files as the commit would hold them.

use std::io;

use super::sites::CheckSite;
use crate::affected::{self, TreeCopy};
use crate::engine::{self, CommittedFile, PlannedCommit};
use crate::execute::ActionContext;
use crate::git::{self, Change, Edit, Repo};
use crate::paths::{self, RepoPath};
use crate::rules::{self, Check};
use crate::text::printable;

/// One commit that the call would make.
pub struct Commit {
    pub repo: Repo,
    /// The changes from `HEAD` to the commit.
    pub changes: Vec<Change>,
    /// The changes in the working tree that the commit leaves out.
    pub left_out: Vec<Change>,
    versions: Vec<(RepoPath, git::FileVersion)>,
}

/// The commits that the call would make at `site`. Those with no changes are left out, since git usually refuses
/// them.
pub(super) fn find(
    context: &ActionContext,
    check: &Check,
    site: &CheckSite,
) -> Result<Vec<Commit>, git::Error> {
    let rule = context.rule;
    let mut commits = Vec::new();
    for PlannedCommit { root, files } in engine::planned_commits(rule.hit, rule.evaluation, context.facts) {
        if site.root.as_ref() != Some(&root) {
            continue;
        }
        let Some(repo) = Repo::discover(root.as_ref())? else { continue };
        let mut commit = Commit { repo, changes: Vec::new(), left_out: Vec::new(), versions: Vec::new() };
        for CommittedFile { path, in_head, in_commit, on_disk } in files {
            let is_untracked = in_head.is_none() && in_commit.is_none();
            let is_kept = is_untracked && belongs_to_check(&path, &site.anchor, check);
            let path = RepoPath::new(paths::below(&path, &root).unwrap_or(&path));
            let change = |before: &Option<String>, after: &Option<String>| {
                let edit = Edit { before: before.clone(), after: after.clone(), ignored: false };
                (before != after).then(|| Change::new(&path, &edit))
            };
            commit.changes.extend(change(&in_head, &in_commit));
            commit.left_out.extend(change(&in_commit, &on_disk).filter(|_| !is_kept));
            commit.versions.push((path, if is_kept { on_disk } else { in_commit }));
        }
        if !commit.changes.is_empty() {
            commits.push(commit);
        }
    }
    Ok(commits)
}

/// Whether `path` is a rules file or a script that the gate's command names. The check needs these even if untracked.
fn belongs_to_check(path: &str, anchor: &str, check: &Check) -> bool {
    let Some(relative) = paths::below(path, anchor) else { return false };
    let is_named =
        |text: &str| text.split([' ', '"', '\'', ';']).any(|word| word.trim_start_matches("./") == relative);
    paths::below(relative, rules::DIRECTORY).is_some()
        || matches!(check, Check::Command(spec) if is_named(&spec.command.0))
}

impl Commit {
    /// A repository in the cache, on the same `HEAD`, with this commit's files checked out and staged.
    pub fn check_out(&self, context: &ActionContext) -> io::Result<(TreeCopy, Repo)> {
        let baseline = self.repo.baseline_at("HEAD").map_err(io::Error::other)?.with_versions(&self.versions);
        let copy = affected::copy_of(&self.repo, &baseline, context.deadline)?;
        let repo = self.repo.stage_in_copy(copy.root(), &self.changes).map_err(io::Error::other)?;
        Ok((copy, repo))
    }

    /// A note for the model that explains why the failure may not show in the working tree.
    pub fn note(&self) -> String {
        let files = crate::text::listed(self.left_out.iter().map(|change| printable(&change.path)), 1);
        format!(
            "The check ran on a copy of what would be committed. That lacks the working tree's changes to {files}."
        )
    }
}
