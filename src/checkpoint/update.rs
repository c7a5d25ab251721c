//! Scans a working tree, and brings its record up to date.

use std::collections::HashSet;
use std::io;

use super::calls::RunningBatch;
use super::history::Batch;
use super::journal::{AuthoredEdit, Step};
use super::ownership::Comparison;
use super::saved_changes::Scans;
use super::session_edits::FileMerger;
use super::{Call, RecordState, STATE, SessionEdits, TreeRecord, Turn, VersionAuthors, now, prune};
use crate::git::{
    self, Baseline, Dropped, DroppedKind, Edits, MAX_COPIED_AHEAD_BYTES, Objects, Repo, Scan, TreeState,
};
use crate::rules::UndoSettings;
use crate::store::Locked;
use crate::{paths, store};

/// The records are pruned whenever a working tree has stored this many more bytes.
const MAX_BYTES_BETWEEN_PRUNINGS: u64 = 128 << 20;
/// The records are also pruned whenever their size or age has grown by its limit divided by this number.
const PRUNINGS_PER_LIMIT: u32 = 16;

/// The agent whose hook makes a scan. The default is a person, outside any session.
#[derive(Debug, Default, Clone, Copy)]
pub struct Observer<'a> {
    /// The agent's session.
    pub session: &'a str,
    /// The agent's name within the session.
    pub agent: &'a str,
    /// The number of the session's turn.
    pub turn: u32,
    /// Who made the changes that no call accounts for.
    pub default_author: DefaultAuthor,
    /// The agent is at work. Otherwise the calls that are still in flight may have been declined or interrupted.
    pub is_in_turn: bool,
    /// The session may have changed files here before this scan. If the record has no entry for the
    /// session, every uncommitted change is then counted as its edit.
    pub has_worked: bool,
    /// Some rule asks what the session has changed.
    pub needs_baseline: bool,
    pub settings: UndoSettings,
}

/// Who made the changes that no call accounts for.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum DefaultAuthor {
    /// The user.
    #[default]
    User,
    /// The observer's session, since some of its calls may not have been recorded.
    Session,
    /// The check that a gate has just run.
    Check,
}

/// A working tree as it was just scanned, with the observer's edits to it.
#[derive(Debug)]
pub struct Checkpoint {
    /// The repository.
    pub repo: Repo,
    /// The scan.
    pub scan: Scan,
    /// The edits of the observer's session.
    pub session_edits: SessionEdits,
    /// The error, if the record could not be written. The other fields are valid even then.
    pub unsaved: Option<io::Error>,
    /// What agents did since the last scan, if that was recorded.
    pub batch: Option<Batch>,
    objects: Objects,
}

impl Checkpoint {
    /// The working tree with `edits` taken back.
    pub fn baseline(&self, edits: &Edits) -> Baseline {
        let mut baseline = self.scan.state.without(edits, self.objects.clone());
        baseline.unchanged_at = self.session_edits.time_without(edits);
        baseline
    }

    /// The `edits` that are present in the working tree now, each with the file's current version.
    pub fn in_effect(&self, edits: &Edits) -> Result<Edits, git::Error> {
        self.repo.edits_in_effect(&self.scan.state, edits)
    }
}

impl TreeRecord {
    /// Scans `repo`, and records what has changed and who changed it.
    pub fn update(&self, repo: Repo, observer: &Observer) -> Result<Checkpoint, git::Error> {
        let mut locked = self.lock();
        let mut state = match &mut locked {
            Ok(locked) => std::mem::take(&mut **locked),
            Err(_) => self.path(STATE).map(|path| store::peek::<RecordState>(&path)).unwrap_or_default(),
        };
        state.root = repo.root().to_owned();
        let mut last = state.last_scan.take();
        let scan = repo.scan(last.as_ref().unwrap_or(&TreeState::default()))?;
        // Read the calls after the scan, so that every call whose writes the scan saw is included.
        let batches = self.batches(observer.session, observer.agent);
        let objects = self.objects();
        let stored = last.as_ref().filter(|_| !std::mem::take(&mut state.has_no_contents));
        let kept = keep_contents(&repo, &objects, stored, &scan.state);

        let scans = last.as_mut().map(|old| Scans { repo: &repo, old, new: &scan.state });
        let saved = state.saved_changes(&batches, &objects, scans);
        let mut step = match &last {
            Some(old) => {
                let comparison = Comparison { repo: &repo, objects: &objects, old, new: &scan.state };
                state.compare(comparison, saved, &batches, observer)?
            }
            None => Step { other_changes: saved.unfollowed, ..Step::default() },
        };
        if let Some(last) = last {
            // If a stash was dropped, restoring it restores its staged versions too, so they need no entries.
            if !batches.is_empty() && step.dropped.iter().all(|it| it.kind != DroppedKind::Stash) {
                step.dropped.extend(self.unstaged_user_work(&repo, &last, &scan));
            }
            (step.head_before, step.head_after) = (last.head, scan.state.head.clone());
        }
        state.credit(&repo, &objects, &step.changes);
        state.admit(&repo, &scan.state, observer)?;
        state.note_unfollowed(&repo, &scan.state, &batches);
        let session_edits = state.sessions.get(observer.session).cloned().unwrap_or_default();

        let saved = locked.and_then(|mut locked| {
            // Save the step even if the newest contents could not be stored, since it can still restore the older ones.
            state.has_no_contents = kept.is_err();
            state.bytes_since_pruning += kept.as_ref().unwrap_or(&0);
            *locked = RecordState { last_scan: Some(scan.state.clone()), ..state };
            self.commit(locked, step, batches, observer)
        });
        let (batch, unsaved) = match saved {
            Ok(batch) => (batch, kept.err()),
            Err(error) => (None, Some(error)),
        };
        Ok(Checkpoint { repo, scan, session_edits, unsaved, batch, objects })
    }

    /// The staged versions that left the index, except those that an agent made or had edited in the working tree.
    fn unstaged_user_work(&self, repo: &Repo, old: &TreeState, new: &Scan) -> Vec<Dropped> {
        let mut dropped = repo.unstaged_between(old, new);
        if !dropped.is_empty() {
            let authors = VersionAuthors::load(self, repo).unwrap_or_default();
            dropped.retain(|it| !authors.only_agents_changed(&it.name, &it.commit));
        }
        dropped
    }

    /// Records what calls did to their targets, where there is no repository or it can't be scanned.
    pub fn update_targets(&self, observer: &Observer) -> io::Result<Option<Batch>> {
        let mut state = self.lock()?;
        state.root = self.root.to_native();
        let batches = self.batches(observer.session, observer.agent);
        let other_changes = state.saved_changes(&batches, &self.objects(), None).unfollowed;
        self.commit(state, Step { other_changes, ..Step::default() }, batches, observer)
    }

    /// Appends `step` if anything happened in it, saves the state, and enforces the limits.
    fn commit(
        &self,
        mut state: Locked<RecordState>,
        mut step: Step,
        batches: Vec<RunningBatch>,
        observer: &Observer,
    ) -> io::Result<Option<Batch>> {
        let has_files = !step.changes.is_empty() || !step.other_changes.is_empty();
        if has_files || !step.dropped.is_empty() || step.head_before != step.head_after {
            state.steps = self.next_step_number(&state)?;
            let calls = batches.into_iter().flat_map(|batch| batch.calls);
            step = Step {
                number: state.steps,
                time: now(),
                session: observer.session.to_owned(),
                turn: observer.turn,
                calls: calls.map(|call| Call { saved: Default::default(), ..call }).collect(),
                ..step
            };
            self.append_step(&step)?;
            state.oldest_step.get_or_insert(step.time);
        }
        if observer.turn > 0 || (step.number > 0 && !step.calls.is_empty() && !observer.session.is_empty()) {
            state.last_turn = Some(Turn { session: observer.session.to_owned(), number: observer.turn });
        }
        let UndoSettings { keep, max_size, .. } = observer.settings;
        let max_bytes = MAX_BYTES_BETWEEN_PRUNINGS.min(max_size / u64::from(PRUNINGS_PER_LIMIT));
        let max_age = (keep + keep / PRUNINGS_PER_LIMIT).as_millis() as i64;
        let is_due = state.bytes_since_pruning > max_bytes
            || state.oldest_step.is_some_and(|time| time + max_age < now())
            || state.max_size.is_some_and(|earlier| earlier > max_size);
        (state.keep, state.max_size) = (Some(keep), Some(max_size));
        state.save()?;
        drop(state);
        if is_due {
            prune(max_size);
        }
        Ok(Batch::of(step, self))
    }

    /// Takes over the edits that `session` made in a `removed` working tree, since a merge may bring them here.
    pub fn adopt(&self, checkpoint: &Checkpoint, session: &str, removed: &Self) -> Result<(), git::Error> {
        let removed: RecordState = store::peek(&removed.path(STATE)?);
        let Some(edits) = removed.sessions.get(session).map(SessionEdits::all) else { return Ok(()) };
        let differing = checkpoint.in_effect(edits)?;
        let mut state = self.lock()?;
        let session_edits = state.sessions.entry(session.to_owned()).or_default();
        for (path, edit) in edits {
            let current = differing.get(path).map_or(&edit.before, |now| &now.after);
            let file = FileMerger { repo: &checkpoint.repo, objects: &checkpoint.objects, path };
            session_edits.adopt(file, edit, current);
        }
        Ok(state.save()?)
    }
}

impl RecordState {
    /// Records each change in every session: as the session's own edit, or else as a change to its baseline.
    fn credit(&mut self, repo: &Repo, objects: &Objects, changes: &[AuthoredEdit]) {
        for (session, session_edits) in &mut self.sessions {
            for change @ AuthoredEdit { path, edit, author, .. } in changes {
                if author.blames(session, edit) {
                    session_edits.add(path, edit);
                } else {
                    session_edits.rebase(FileMerger { repo, objects, path }, change);
                }
            }
        }
    }

    /// Gives the observer's session an entry, if it has none.
    fn admit(&mut self, repo: &Repo, tree: &TreeState, observer: &Observer) -> Result<(), git::Error> {
        if observer.session.is_empty() {
            return Ok(());
        }
        if observer.has_worked && !self.sessions.contains_key(observer.session) {
            let mut session_edits = SessionEdits::default();
            for (path, edit) in repo.edits_between(&tree.committed(), tree)? {
                session_edits.add(&path, &edit);
            }
            self.sessions.insert(observer.session.to_owned(), session_edits);
        }
        let session_edits = self.sessions.entry(observer.session.to_owned()).or_default();
        session_edits.needs_baseline |= observer.needs_baseline;
        session_edits.note_scan();
        Ok(())
    }

    fn note_unfollowed(&mut self, repo: &Repo, tree: &TreeState, batches: &[RunningBatch]) {
        let root = paths::from_native(repo.root());
        for batch in batches {
            let Some(session_edits) = self.sessions.get_mut(&batch.session) else { continue };
            let named =
                batch.calls.iter().flat_map(|call| &call.paths).filter_map(|it| paths::below(it, &root));
            session_edits.unfollowed.extend(named.filter(|path| !tree.follows(path)).map(str::to_owned));
        }
    }
}

/// Stores the contents that are new since `last`, and gives their size.
fn keep_contents(
    repo: &Repo,
    objects: &Objects,
    last: Option<&TreeState>,
    tree: &TreeState,
) -> io::Result<u64> {
    let known: HashSet<_> = last.into_iter().flat_map(TreeState::uncommitted).collect();
    let (mut bytes, mut allowance) = (0, MAX_COPIED_AHEAD_BYTES);
    for (path, version) in tree.uncommitted() {
        if !known.contains(&(path, version)) && !crate::paths::generated::is_in_tool_directory(path) {
            bytes += match repo.keep(objects, path, version, &mut allowance) {
                // The file was deleted after the scan. The next scan will record the deletion.
                Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
                Err(_) if std::fs::File::open(repo.root().join(path)).is_err() => 0,
                other => other?,
            };
        }
    }
    Ok(bytes)
}
