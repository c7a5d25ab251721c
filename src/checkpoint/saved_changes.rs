//! Finds what calls did to their targets, by comparing each target with the copy that was saved before the call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::author::Author;
use super::calls::RunningBatch;
use super::history::FileChange;
use super::journal::AuthoredEdit;
use super::ownership::is_replaced;
use super::{Call, RecordState};
use crate::git::{self, Edit, FileState, MAX_COPIED_AHEAD_BYTES, Objects, Repo, TreeState};
use crate::paths::{AbsPath, RepoPath};

/// A saved file as a scan saw it while its call was still in flight.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Watched {
    call_time: Option<i64>,
    file: Option<FileState>,
}

/// The scans before and after the calls.
pub(super) struct Scans<'a> {
    pub repo: &'a Repo,
    /// The earlier scan, which gets corrected to show what the calls found on the disk.
    pub old: &'a mut TreeState,
    pub new: &'a TreeState,
}

#[derive(Default)]
pub(super) struct SavedChanges {
    /// What the user changed between the old scan and the calls.
    pub earlier: Vec<AuthoredEdit>,
    /// What the calls did to files that scans do not follow.
    pub unfollowed: Vec<FileChange>,
}

impl RecordState {
    pub(super) fn saved_changes(
        &mut self,
        batches: &[RunningBatch],
        objects: &Objects,
        mut scans: Option<Scans>,
    ) -> SavedChanges {
        let mut changes = SavedChanges::default();
        let mut watched = BTreeMap::new();
        let root = AbsPath::from_native(&self.root).unwrap_or_else(AbsPath::root);
        for batch in batches {
            for (position, call) in batch.calls.iter().enumerate() {
                if !self.watched.values().any(|seen| seen.call_time == call.time) {
                    self.bytes_since_pruning += call.saved_bytes;
                }
                for (path, saved) in &call.saved {
                    if watched.contains_key(path) {
                        continue;
                    }
                    let seen = self.watched.get(path).filter(|seen| seen.call_time == call.time);
                    let is_from_batch = saved.changed.is_none_or(|changed| changed >= batch.started)
                        && batch.calls[..position].iter().any(|earlier: &Call| earlier.may_write(path));
                    let now = current_state(path, objects, scans.as_ref().map(|scans| scans.new), &root);
                    watched.insert(path.clone(), Watched { call_time: call.time, file: now.clone() });

                    if let (Some(scans), Some(relative)) = (&mut scans, path.relative_to(&root)) {
                        if scans.has(&relative) {
                            if seen.is_none() && !is_from_batch {
                                changes.earlier.extend(scans.correct(relative, saved.file.as_ref()));
                            }
                            continue;
                        }
                        if is_from_batch && now.is_none() && scans.old.follows(&relative) {
                            continue;
                        }
                    }
                    let before = seen.map_or(&saved.file, |seen| &seen.file).clone();
                    if before != now {
                        let is_agents =
                            before.as_ref().is_none_or(|it| self.created.get(path) == Some(&it.version));
                        let took_user_work = !(is_agents || saved.is_slight || is_from_batch)
                            && is_replaced(objects, before.as_ref(), now.as_ref());
                        if let Some(now) = now.as_ref().filter(|_| is_agents || took_user_work) {
                            self.created.insert(path.clone(), now.version.clone());
                        }
                        changes.unfollowed.push(FileChange {
                            path: path.clone(),
                            before,
                            after: now,
                            took_user_work,
                        });
                    }
                }
            }
        }
        self.watched = watched;
        changes
    }
}

/// The current state of `path`. A small file that scans do not follow is also stored, for comparing with later changes.
fn current_state(
    path: &AbsPath,
    objects: &Objects,
    scan: Option<&TreeState>,
    root: &AbsPath,
) -> Option<FileState> {
    let file = git::inspect(path).filter(|file| !file.is_dir())?;
    let relative = path.relative_to(root).unwrap_or_default();
    let is_followed = !relative.is_empty() && scan.is_some_and(|scan| scan.follows(&relative));
    let state = scan.unwrap_or(&TreeState::default()).file_state(&relative, path, &file).ok()?;
    if !is_followed && file.len() <= MAX_COPIED_AHEAD_BYTES {
        // A failure is harmless, since the next call that names the file saves it anyway.
        let _ = objects.store(path, &file, &state);
    }
    Some(state)
}

impl Scans<'_> {
    fn has(&self, path: &str) -> bool {
        [&*self.old, self.new].iter().any(|scan| self.repo.version_at(scan, path).is_some())
    }

    /// Corrects the old scan to have `found` at `path`. Returns the difference, if any, as an edit by the user.
    fn correct(&mut self, path: RepoPath, found: Option<&FileState>) -> Option<AuthoredEdit> {
        let before = self.repo.version_at(self.old, &path);
        let after = found.map(|file| file.version.clone());
        let ignored = self.old.ignores(&path) || self.new.ignores(&path);
        if before == after {
            self.old.set_permissions(&path, found.and_then(|file| file.permissions));
            return None;
        }
        self.old.set(&path, found, ignored);
        Some(AuthoredEdit::new(path, Edit { before, after, ignored }, Author::User))
    }
}
