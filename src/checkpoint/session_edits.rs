//! The edits that one session has to answer for in one working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::now;
use crate::git::{Edit, Edits, Objects, Repo};
use crate::paths::RepoPath;

/// One session's edits. Each `before` is what the file would hold today without them.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionEdits {
    /// When the session last scanned the tree, in milliseconds since 1970.
    pub(super) last_seen: i64,
    /// The paths that its calls wrote, and that scans do not follow.
    pub unfollowed: BTreeSet<String>,
    since_start: EditSet,
    /// The edits since each gate last passed.
    since_pass: BTreeMap<String, EditSet>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
struct EditSet {
    edits: Edits,
    /// The last time at which there were none, in milliseconds since 1970.
    empty_at: i64,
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

    /// The last time at which the working tree had none of `edits`. A file built since may hold them.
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
        for edits in self.each_mut() {
            let own = edits.entry(path.clone()).or_insert_with(|| edit.clone());
            (own.after, own.ignored) = (edit.after.clone(), edit.ignored);
            if own.before == own.after {
                edits.remove(path);
            }
        }
    }

    /// Takes someone else's edit into the baseline. In a conflict it stays with the session's.
    pub(super) fn rebase(&mut self, repo: &Repo, objects: &Objects, path: &str, edit: &Edit) {
        for own in self.each_mut().filter_map(|edits| edits.get_mut(path)) {
            // A switch of branches takes the session's edit away, and another may bring it back.
            if edit.after != own.before && edit.after != own.after {
                own.before = repo.carry_over(objects, path, [&edit.before, &edit.after], &own.before);
                own.after.clone_from(&edit.after);
            }
        }
    }

    /// Leaves pending for `gate` only what was edited after the `tested` edits.
    pub(super) fn note_pass(&mut self, gate: &str, tested: &Edits) {
        let mut pending = self.pending(gate).clone();
        for (path, edit) in tested {
            let undone = Edit { after: edit.before.clone(), ..edit.clone() };
            pending.entry(path.clone()).or_insert(undone).before.clone_from(&edit.after);
        }
        pending.retain(|_, edit| edit.before != edit.after);
        let earlier = self.since_pass.get(gate).unwrap_or(&self.since_start).empty_at;
        let empty_at = if pending.is_empty() { now() } else { earlier };
        self.since_pass.insert(gate.to_owned(), EditSet { edits: pending, empty_at });
    }

    /// The versions whose contents a baseline may need.
    pub(super) fn versions(&self) -> impl Iterator<Item = &str> {
        let edits = self.sets().flat_map(|set| set.edits.values());
        edits.filter_map(|edit| edit.before.as_deref())
    }

    fn sets(&self) -> impl Iterator<Item = &EditSet> {
        self.since_pass.values().chain([&self.since_start])
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut Edits> {
        self.since_pass.values_mut().chain([&mut self.since_start]).map(|set| &mut set.edits)
    }
}
