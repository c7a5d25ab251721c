//! The edits that one session has to answer for in one working tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::git::{Edit, Edits, Objects, Repo};

/// One session's edits. Each `before` is what the file would hold today without them.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// When the session last scanned the tree, in milliseconds since 1970.
    pub(super) last_seen: i64,
    /// The paths that its calls wrote, and that scans do not follow.
    pub unfollowed: BTreeSet<String>,
    since_start: Edits,
    /// The edits since each gate last passed.
    since_pass: BTreeMap<String, Edits>,
}

impl Ledger {
    /// The edits since the session began.
    pub fn all(&self) -> &Edits {
        &self.since_start
    }

    /// The edits that `gate` has yet to pass.
    pub fn pending(&self, gate: &str) -> &Edits {
        self.since_pass.get(gate).unwrap_or(&self.since_start)
    }

    /// Adds an edit by the session itself.
    pub(super) fn add(&mut self, path: &str, edit: &Edit) {
        for edits in self.each_mut() {
            let own = edits.entry(path.to_owned()).or_insert_with(|| edit.clone());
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
        self.since_pass.insert(gate.to_owned(), pending);
    }

    /// The versions whose contents a baseline may need.
    pub(super) fn versions(&self) -> impl Iterator<Item = &str> {
        let edits = self.since_pass.values().chain([&self.since_start]).flat_map(Edits::values);
        edits.filter_map(|edit| edit.before.as_deref())
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut Edits> {
        self.since_pass.values_mut().chain([&mut self.since_start])
    }
}
