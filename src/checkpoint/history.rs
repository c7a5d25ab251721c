//! The batches that changed files, as `undo` and reports read them from the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::author::Author;
use super::journal::{AuthoredEdit, Directories, Step};
use super::{Call, JOURNAL, OBJECTS, RecordState, STATE, TreeRecord, Turn, now};
use crate::git::{Dropped, DroppedKind, FileState, FileVersion, Objects};
use crate::paths::AbsPath;
use crate::store;

/// The paths that an undo took back, by the number of the batch that had changed them.
pub type Undone = BTreeMap<u64, BTreeSet<AbsPath>>;

/// What a batch of calls, or a run of `rulehook undo`, did.
#[derive(Debug, Clone)]
pub struct Batch {
    /// The number that `rulehook undo --call` takes.
    pub number: u64,
    /// When the batch ended, in milliseconds since 1970.
    pub time: i64,
    pub turn: Turn,
    pub calls: Vec<Call>,
    pub is_undo: bool,
    pub changes: Vec<FileChange>,
    /// The paths among `changes` that have been taken back.
    pub undone: BTreeSet<AbsPath>,
    pub directories: Directories,
    /// The branch tips and stashes that the batch dropped.
    pub dropped: Vec<Dropped>,
    objects: Objects,
}

/// What a batch did to one file. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: AbsPath,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// The change deleted or replaced uncommitted work that no agent had made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub took_user_work: bool,
}

/// A run of `rulehook undo`, as the journal keeps it.
#[derive(Debug, Default)]
pub struct UndoRun {
    pub changes: Vec<FileChange>,
    pub directories: Directories,
    pub undone: Undone,
}

impl Batch {
    /// The changes that have not been taken back.
    pub fn pending(&self) -> impl Iterator<Item = &FileChange> {
        self.changes.iter().filter(|change| !self.undone.contains(&change.path))
    }

    /// What the batch dropped. Branches that were amended or rebased are left out, since their changes live on.
    pub fn lost_commits(&self) -> impl Iterator<Item = &Dropped> {
        self.dropped.iter().filter(|dropped| dropped.kind != DroppedKind::RewrittenBranch)
    }

    /// Whether the user's work that `change` took can be brought back.
    pub fn is_kept(&self, change: &FileChange) -> bool {
        !change.took_user_work
            || change.before.as_ref().is_some_and(|file| self.objects.contains(&file.version))
    }

    /// Builds the batch for `step`. Returns `None` if no agent and no undo had a part in the step.
    pub(super) fn of(step: Step, record: &TreeRecord) -> Option<Self> {
        // If `HEAD` moved, as in a switch or a pull, the files that git changed to match it are not part of the batch.
        let includes_git = !step.calls.is_empty() && step.head_before == step.head_after;
        let mut changes = step.other_changes;
        for parts in step.changes.chunk_by(|left, right| left.path == right.path) {
            if parts.iter().any(|part| part.is_agents() || (includes_git && part.author == Author::Git)) {
                changes.extend(joined(parts, &record.root));
            }
        }
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        let turn = match step.calls.last() {
            Some(call) => Turn { session: call.session.clone(), number: call.turn },
            None => Turn { session: step.session, number: step.turn },
        };
        let is_empty = changes.is_empty() && step.dropped.is_empty();
        (!is_empty).then_some(Self {
            number: step.number,
            time: step.time,
            turn,
            calls: step.calls,
            is_undo: step.undone.is_some(),
            changes,
            undone: BTreeSet::new(),
            directories: step.directories,
            dropped: step.dropped,
            objects: record.objects(),
        })
    }
}

/// Joins the parts of one file's change into one change. Any parts by the user at the start are left out.
fn joined(parts: &[AuthoredEdit], root: &AbsPath) -> Option<FileChange> {
    let (first, last) = (parts.iter().find(|part| !part.is_users())?, parts.last()?);
    let state =
        |version: &FileVersion, permissions| Some(FileState { version: version.clone()?, permissions });
    let change = FileChange {
        path: root.join(&first.path),
        before: state(&first.edit.before, first.permissions),
        after: state(&last.edit.after, last.permissions_after),
        took_user_work: last.took_user_work,
    };
    let is_submodule = change.before.iter().chain(&change.after).any(FileState::is_submodule);
    (first.edit.before != last.edit.after && !is_submodule).then_some(change)
}

impl TreeRecord {
    /// The batches of all sessions that are still kept, oldest first.
    pub fn history(&self) -> io::Result<Vec<Batch>> {
        let state: RecordState = store::peek(&self.path(STATE)?);
        let cutoff = now() - state.keep().as_millis() as i64;
        let mut undone = Undone::new();
        let mut batches = Vec::new();
        for step in self.steps()?.into_iter().rev().filter(|step| step.time >= cutoff) {
            let own = undone.remove(&step.number).unwrap_or_default();
            // An undo that was itself taken back no longer counts.
            for (number, paths) in step.undone.iter().flatten() {
                undone.entry(*number).or_default().extend(paths - &own);
            }
            batches.extend(Batch::of(step, self).map(|batch| Batch { undone: own, ..batch }));
        }
        batches.reverse();
        Ok(batches)
    }

    /// The current turn of the session that last worked in this tree.
    pub fn last_turn(&self) -> Option<Turn> {
        store::peek::<RecordState>(&self.path(STATE).ok()?).last_turn
    }

    /// Records what an undo is about to replace, and returns the number of that step. `bytes` is the size of the
    /// contents that were stored for the step.
    pub fn begin_undo(&self, changes: Vec<FileChange>, bytes: u64) -> io::Result<u64> {
        let mut state = self.lock()?;
        state.steps = self.next_step_number(&state)?;
        state.bytes_since_pruning += bytes;
        let version = |change: &FileChange| change.after.as_ref().map(|file| file.version.clone());
        state.restored =
            changes.iter().filter_map(|it| Some((it.path.relative_to(&self.root)?, version(it)))).collect();
        state.save()?;
        self.append_step(&undo_step(state.steps, UndoRun { changes, ..UndoRun::default() }))?;
        Ok(state.steps)
    }

    /// Replaces the step that `begin_undo` recorded with what the undo really did.
    pub fn finish_undo(&self, number: u64, run: UndoRun) -> io::Result<()> {
        let _lock = self.lock()?;
        self.append_step(&undo_step(number, run))
    }

    /// Removes every batch and every copy. The next scan copies what is uncommitted again.
    pub fn forget(&self) -> io::Result<()> {
        let mut state = self.lock()?;
        let unless_absent = |removed: io::Result<()>| {
            removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        };
        unless_absent(fs::remove_file(self.path(JOURNAL)?))?;
        unless_absent(fs::remove_dir_all(self.path(OBJECTS)?))?;
        state.has_no_contents = true;
        state.save()
    }
}

fn undo_step(number: u64, UndoRun { changes, directories, undone }: UndoRun) -> Step {
    Step { number, time: now(), other_changes: changes, directories, undone: Some(undone), ..Step::default() }
}
