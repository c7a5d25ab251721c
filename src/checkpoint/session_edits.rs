//! Tracks the edits that are attributed to one session in one working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::author::Author;
use super::journal::AuthoredEdit;
use super::now;
use crate::git::{Edit, Edits, FileVersion, Objects, Repo};
use crate::paths::RepoPath;

/// One session's edits. The `before` of each edit is what the file would hold now without the session's edits.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionEdits {
    /// When the session last scanned the tree, in milliseconds since 1970.
    pub(super) last_seen: i64,
    /// Some rule of the session has asked for a baseline.
    pub(super) needs_baseline: bool,
    /// The paths that the session's calls wrote, and that scans do not follow.
    pub unfollowed: BTreeSet<String>,
    since_start: EditSet,
    /// The edits since each gate last passed.
    since_pass: BTreeMap<String, EditSet>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
struct EditSet {
    edits: Edits,
    /// The last time at which `edits` was empty, in milliseconds since 1970.
    empty_at: i64,
    /// The edits that are on another branch or in a stash, oldest first. They count again once they are back.
    #[serde(default)]
    absent: BTreeMap<RepoPath, Vec<Edit>>,
}

/// Applies and reverts edits on the versions of one file.
#[derive(Clone, Copy)]
pub(super) struct FileMerger<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub path: &'a RepoPath,
}

impl SessionEdits {
    /// The edits since the session began.
    pub fn all(&self) -> &Edits {
        &self.since_start.edits
    }

    /// The edits that `gate` has yet to pass.
    pub fn pending(&self, gate: &str) -> &Edits {
        &self.since_pass.get(gate).unwrap_or(&self.since_start).edits
    }

    /// The last time at which the working tree had none of `edits`. A file that was built later may reflect the edits.
    pub(super) fn time_without(&self, edits: &Edits) -> Option<SystemTime> {
        let has_all = |set: &&EditSet| {
            edits.iter().all(|(path, edit)| set.edits.get(path).is_some_and(|own| own.before == edit.before))
        };
        let millis =
            self.sets().filter(has_all).map(|set| set.empty_at).max().filter(|millis| *millis > 0)?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.cast_unsigned()))
    }

    /// Notes that the session has just scanned the working tree.
    pub(super) fn note_scan(&mut self) {
        self.last_seen = now();
        for set in self.since_pass.values_mut().chain([&mut self.since_start]) {
            if set.edits.is_empty() {
                set.empty_at = self.last_seen;
            }
        }
    }

    /// Adds an edit by the session itself.
    pub(super) fn add(&mut self, path: &RepoPath, edit: &Edit) {
        for EditSet { edits, .. } in self.each_mut() {
            let own = edits.entry(path.clone()).or_insert_with(|| edit.clone());
            (own.after, own.ignored) = (edit.after.clone(), edit.ignored);
            if own.before == own.after {
                edits.remove(path);
            }
        }
    }

    /// Applies someone else's change to the baseline, so that the change does not count as the session's.
    pub(super) fn rebase(&mut self, file: FileMerger<'_>, change: &AuthoredEdit) {
        for set in self.each_mut() {
            set.rebase(file, change);
            set.restore(file, &change.edit.after);
        }
    }

    /// Takes over an `edit` that the session made in another working tree. `current` is the file's
    /// version in this tree.
    pub(super) fn adopt(&mut self, file: FileMerger<'_>, edit: &Edit, current: &FileVersion) {
        for set in self.each_mut() {
            set.absent.entry(file.path.clone()).or_default().push(edit.clone());
            set.restore(file, current);
            // Nobody knows when the edit arrived in this tree, so no time is known to be free of it.
            set.empty_at = 0;
        }
    }

    /// Records that `gate` passed with the `tested` edits. Only later edits stay pending for that gate.
    pub(super) fn note_pass(&mut self, gate: &str, tested: &Edits) {
        let mut pending = self.pending(gate).clone();
        for (path, edit) in tested {
            let undone = Edit { after: edit.before.clone(), ..edit.clone() };
            pending.entry(path.clone()).or_insert(undone).before.clone_from(&edit.after);
        }
        pending.retain(|_, edit| edit.before != edit.after);
        let earlier = self.since_pass.get(gate).unwrap_or(&self.since_start);
        let empty_at = if pending.is_empty() { now() } else { earlier.empty_at };
        let absent = earlier.absent.clone();
        self.since_pass.insert(gate.to_owned(), EditSet { edits: pending, empty_at, absent });
    }

    /// The versions whose contents a baseline may need.
    pub(super) fn versions(&self) -> impl Iterator<Item = &str> {
        self.sets().filter(|_| self.needs_baseline).flat_map(EditSet::versions)
    }

    fn sets(&self) -> impl Iterator<Item = &EditSet> {
        self.since_pass.values().chain([&self.since_start])
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut EditSet> {
        self.since_pass.values_mut().chain([&mut self.since_start])
    }
}

impl EditSet {
    /// A line that both the user and the session changed still counts as the session's. A line that
    /// git replaced does not.
    fn rebase(&mut self, file: FileMerger<'_>, AuthoredEdit { edit, author, .. }: &AuthoredEdit) {
        let Some(own) = self.edits.remove(file.path) else { return };
        let before = file.apply(edit, &own.before);
        let is_replaced = *author == Author::Git && file.revert(&own, &edit.after) == edit.after;
        if is_replaced || before == edit.after || own.before == edit.after {
            self.absent.entry(file.path.clone()).or_default().push(own);
        } else {
            self.edits.insert(file.path.clone(), Edit { before, after: edit.after.clone(), ..own });
        }
    }

    /// Moves an edit from `absent` back to `edits` if the file's `current` version contains that edit again.
    fn restore(&mut self, file: FileMerger<'_>, current: &FileVersion) {
        let Some(absent) = self.absent.remove(file.path) else { return };
        let mut before = self.edits.get(file.path).map_or(current, |own| &own.before).clone();
        for edit in absent.into_iter().rev() {
            let reverted = file.revert(&edit, &before);
            if reverted == before {
                self.absent.entry(file.path.clone()).or_default().insert(0, edit);
            } else {
                before = reverted;
                let own = Edit { before: before.clone(), after: current.clone(), ..edit };
                self.edits.insert(file.path.clone(), own);
            }
        }
    }

    fn versions(&self) -> impl Iterator<Item = &str> {
        let edits = self.edits.values().chain(self.absent.values().flatten());
        edits.flat_map(|edit| edit.before.iter().chain(&edit.after)).map(String::as_str)
    }
}

impl FileMerger<'_> {
    fn apply(self, edit: &Edit, onto: &FileVersion) -> FileVersion {
        self.repo.carry_over(self.objects, self.path, [&edit.before, &edit.after], onto)
    }

    fn revert(self, edit: &Edit, onto: &FileVersion) -> FileVersion {
        self.repo.carry_over(self.objects, self.path, [&edit.after, &edit.before], onto)
    }
}
