//! Decides whose work an uncommitted file holds, and whether a change destroyed the user's work.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use super::author::Author;
use super::calls::RunningBatch;
use super::journal::AuthoredEdit;
use super::{RecordState, STATE, TreeRecord};
use crate::git::{self, FileState, Objects, Repo, TreeState};
use crate::paths::{AbsPath, RepoPath};
use crate::store;
use crate::text::{distinct_lines, is_mostly_gone};

/// Replacing fewer of the user's lines than this does not count as a loss, unless most of the file is replaced too.
const MIN_LINES_LOST: usize = 5;
const MAX_COMPARED_BYTES: u64 = 4 << 20;

/// Whose work the uncommitted content of a file is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// At least part of the content was not made by an agent.
    User,
    /// Agents made all of the content.
    Agent,
    /// The record does not follow the file, or last saw it as committed.
    Unknown,
}

/// Answers who owns the files of one working tree. It reads the record once, and never the repository.
#[derive(Debug)]
pub struct Owners {
    root: AbsPath,
    state: RecordState,
    running: Vec<RunningBatch>,
}

impl Owners {
    /// `root` is the top directory of the working tree, with links resolved.
    pub fn load(root: &AbsPath) -> Self {
        let record = TreeRecord::of(root);
        let state = record.path(STATE).map(|path| store::peek(&path)).unwrap_or_default();
        Self { root: root.clone(), state, running: record.batches("", "") }
    }

    /// Whether the index may hold work that is nowhere else, as far as the last scan tells.
    pub fn may_have_only_staged(&self) -> bool {
        let Ok(index) = fs::metadata(git::index_file(self.root.as_ref())) else { return false };
        self.state.last_scan.as_ref().is_none_or(|scan| scan.may_have_only_staged(&index))
    }

    /// The uncommitted files that had `version` at the last scan.
    pub fn files_at(&self, version: &str) -> impl Iterator<Item = AbsPath> {
        let files = self.state.last_scan.iter().flat_map(TreeState::uncommitted);
        files.filter(move |(_, own)| *own == version).map(|(path, _)| self.root.join(path))
    }

    /// The owner of `version`, which the file at `path` holds now.
    pub fn of(&self, path: &AbsPath, version: &str) -> Owner {
        let (Some(scan), Some(relative)) = (&self.state.last_scan, path.relative_to(&self.root)) else {
            return Owner::Unknown;
        };
        let Ok(file) = fs::symlink_metadata(path.to_native()) else { return Owner::Unknown };
        let at_scan = match scan.uncommitted_version(&relative) {
            Some(Some(_)) if self.state.agent_files.contains(&relative) => Owner::Agent,
            Some(Some(_)) => Owner::User,
            _ => Owner::Unknown,
        };
        // Compare versions first. If a call wrote the file just before the scan, its times can't show a later change.
        let is_as_scanned = matches!(scan.uncommitted_version(&relative), Some(Some(it)) if it == version);
        if is_as_scanned || at_scan == Owner::User || !scan.follows(&relative) || !scan.is_older_than(&file) {
            return at_scan;
        }
        let changed = git::change_time(&file);
        let is_by_a_call = |batch: &RunningBatch| {
            changed >= batch.started && batch.calls.iter().any(|call| call.may_write(path))
        };
        // The content may be the user's if the file changed before the batch began, or is an older file moved here.
        let is_doubtful = |batch: &RunningBatch| {
            let found = batch.calls.iter().find_map(|call| call.saved.get(path));
            found.is_some_and(|saved| saved.changed.is_some_and(|time| time < batch.started))
                || file.modified().is_ok_and(|modified| modified < batch.started)
        };
        if self.running.iter().any(|batch| is_by_a_call(batch) && !is_doubtful(batch)) {
            Owner::Agent
        } else {
            Owner::User
        }
    }
}

/// Two scans of one working tree, with the contents that they refer to.
#[derive(Clone, Copy)]
pub(super) struct Comparison<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub old: &'a TreeState,
    pub new: &'a TreeState,
}

impl Comparison<'_> {
    /// Updates `agent_files` from `changes`, and marks the changes that destroyed the user's work.
    pub fn follow_ownership(self, changes: &mut [AuthoredEdit], agent_files: &mut BTreeSet<RepoPath>) {
        for change in changes.iter().filter(|change| change.is_users()) {
            agent_files.remove(&change.path);
        }
        let holds_users = |path: &str| {
            matches!(self.old.uncommitted_version(path), Some(Some(_))) && !agent_files.contains(path)
        };
        let users_versions: HashSet<&str> =
            self.old.uncommitted().filter(|(path, _)| holds_users(path)).map(|(_, it)| it).collect();
        let written: HashSet<String> =
            changes.iter().filter(|it| !it.is_users()).filter_map(|it| it.edit.after.clone()).collect();

        let (mut gained, mut lost) = (Vec::new(), Vec::new());
        for parts in changes.chunk_by_mut(|left, right| left.path == right.path) {
            let path = parts[0].path.clone();
            let before = self.old.uncommitted_version(&path).cloned().flatten();
            let has_git_part = parts.iter().any(|part| part.author == Author::Git);
            let Some(last) = parts.last_mut().filter(|last| !last.is_users()) else { continue };
            if let Some(before) = before.filter(|_| holds_users(&path)) {
                let was_moved = written.contains(&before) || self.repo.is_stashed(self.new, &path, &before);
                last.took_user_work = last.is_agents() && !was_moved && self.drops_lines(last, &before);
                if !last.took_user_work && !was_moved {
                    continue;
                }
            }
            // Content from a stash may be anyone's, so it does not count as an agent's.
            let is_unstashed = |change: &AuthoredEdit| {
                change.edit.after.as_ref().is_some_and(|after| self.repo.is_stashed(self.old, &path, after))
            };
            let is_users = is_unstashed(last)
                || has_git_part
                || last.is_unproven
                || last.edit.after.as_deref().is_some_and(|it| users_versions.contains(it));
            if is_users { lost.push(path) } else { gained.push(path) }
        }
        agent_files.extend(gained);
        for path in &lost {
            agent_files.remove(path);
        }
        agent_files.retain(|path| matches!(self.new.uncommitted_version(path), Some(Some(_))));
    }

    /// Whether `change` dropped most of what was uncommitted in the version `before`.
    fn drops_lines(self, change: &AuthoredEdit, before: &str) -> bool {
        let Some(after) = &change.edit.after else { return true };
        let read = |version: &str| self.repo.content_of_version(self.objects, &change.path, version);
        let is_named = matches!(change.author, Author::Named(_));
        let (Some(old), Some(new)) = (read(before), read(after)) else { return is_named };
        // Programs rewrite their databases and other ignored files all the time.
        if old.contains(&0) || (change.edit.ignored && !is_named) {
            return old != new && (is_named || new.is_empty());
        }
        let committed =
            self.repo.version_at(&self.old.committed(), &change.path).filter(|_| !change.edit.ignored);
        if committed.as_ref() == Some(after) {
            return true;
        }
        let committed = committed.and_then(|version| read(&version)).unwrap_or_default();
        let (old, new) = (distinct_lines(&old), distinct_lines(&new));
        let own = &old - &distinct_lines(&committed);
        is_mostly_gone(&own, &new) && (own.len() >= MIN_LINES_LOST || is_mostly_gone(&old, &new))
    }
}

/// Whether `after` keeps few of the lines of `before`. This is for a file that no commit holds.
pub(super) fn is_replaced(objects: &Objects, before: Option<&FileState>, after: Option<&FileState>) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return before.is_some() };
    let read = |file: &FileState| {
        objects.content(&file.version).filter(|it| it.size() <= MAX_COMPARED_BYTES)?.read().ok()
    };
    before.id() != after.id()
        && read(before)
            .zip(read(after))
            .is_none_or(|(old, new)| is_mostly_gone(&distinct_lines(&old), &distinct_lines(&new)))
}
