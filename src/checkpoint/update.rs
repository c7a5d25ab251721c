//! Scans a working tree, and brings its record up to date.

use std::collections::HashSet;
use std::io;

use super::author::Author;
use super::calls::Batch;
use super::journal::{AuthoredEdit, Step};
use super::session_edits::FileMerger;
use super::{RecordState, STATE, SessionEdits, TreeRecord, now, prune};
use crate::git::{self, Baseline, Edits, Objects, Repo, Scan, TreeState};
use crate::{paths, store};

/// The limits are enforced whenever a working tree has stored this much more.
const MAX_BYTES_BETWEEN_PRUNINGS: u64 = 128 << 20;

/// The agent whose hook makes a scan.
#[derive(Debug, Clone, Copy)]
pub struct Observer<'a> {
    /// Its session.
    pub session: &'a str,
    /// Its name within the session.
    pub agent: &'a str,
    /// The number of the session's turn.
    pub turn: u32,
    /// Who made the changes that no call accounts for.
    pub default_author: DefaultAuthor,
    /// The session may have worked here unseen. If the record does not know it, all that is uncommitted counts.
    pub has_worked: bool,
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
    /// Why the record could not be written, if it could not. All the rest holds even so.
    pub unsaved: Option<io::Error>,
    objects: Objects,
}

impl Checkpoint {
    /// The working tree with `edits` taken back.
    pub fn baseline(&self, edits: &Edits) -> Baseline {
        let mut baseline = self.scan.state.without(edits, self.objects.clone());
        baseline.unchanged_at = self.session_edits.time_without(edits);
        baseline
    }

    /// Those of `edits` that the working tree has now, each with the version that is there.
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
        let last = state.last_scan.take();
        let scan = repo.scan(last.as_ref().unwrap_or(&TreeState::default()))?;
        // Read after the scan, so that every call that wrote before it is among them.
        let batches = self.batches(observer.session, observer.agent);
        let objects = self.objects();
        let kept = keep_contents(&repo, &objects, last.as_ref(), &scan.state);
        let changes = match &last {
            Some(last) => attribute(&repo, &objects, [last, &scan.state], &batches, observer)?,
            None => Vec::new(),
        };
        state.credit(&repo, &objects, &changes);
        state.admit(&repo, &scan.state, observer)?;
        state.note_unfollowed(&repo, &scan.state, &batches);
        let session_edits = state.sessions.get(observer.session).cloned().unwrap_or_default();

        let head_before = last.and_then(|last| last.head);
        let saved = locked.and_then(|mut locked| {
            state.bytes_since_pruning += kept?;
            if !changes.is_empty() || head_before != scan.state.head {
                state.steps += 1;
                self.append_step(&Step {
                    number: state.steps,
                    time: now(),
                    session: observer.session.to_owned(),
                    turn: observer.turn,
                    calls: batches.into_iter().flat_map(|batch| batch.calls).collect(),
                    head_before,
                    head_after: scan.state.head.clone(),
                    changes,
                })?;
            }
            *locked =
                RecordState { root: repo.root().to_owned(), last_scan: Some(scan.state.clone()), ..state };
            locked.save()?;
            Ok(locked.bytes_since_pruning)
        });
        if saved.as_ref().is_ok_and(|bytes| *bytes > MAX_BYTES_BETWEEN_PRUNINGS) {
            prune();
        }
        Ok(Checkpoint { repo, scan, session_edits, unsaved: saved.err(), objects })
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
    /// Enters each change in every session's edits, as its own or as someone else's.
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
        if observer.has_worked && !self.sessions.contains_key(observer.session) {
            let mut session_edits = SessionEdits::default();
            for (path, edit) in repo.edits_between(&tree.committed(), tree)? {
                session_edits.add(&path, &edit);
            }
            self.sessions.insert(observer.session.to_owned(), session_edits);
        }
        self.sessions.entry(observer.session.to_owned()).or_default().note_scan();
        Ok(())
    }

    fn note_unfollowed(&mut self, repo: &Repo, tree: &TreeState, batches: &[Batch]) {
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
    let mut bytes = 0;
    for (path, version) in tree.uncommitted() {
        if !known.contains(&(path, version)) && !crate::paths::generated::is_in_tool_directory(path) {
            bytes += match repo.keep(objects, path, version) {
                // The file went after the scan, and the next one will tell.
                Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
                other => other?,
            };
        }
    }
    Ok(bytes)
}

/// The changes between two states, each split into what git brought and the rest.
fn attribute(
    repo: &Repo,
    objects: &Objects,
    [old, new]: [&TreeState; 2],
    batches: &[Batch],
    observer: &Observer,
) -> Result<Vec<AuthoredEdit>, git::Error> {
    let incoming = repo.incoming(old, new);
    let mut changes = Vec::new();
    for (path, edit) in incoming.edits(old, new)? {
        for part in incoming.split(objects, &path, &edit) {
            let author =
                if part.is_by_git { Author::Git } else { Author::of(repo.root(), &path, batches, observer) };
            changes.push(AuthoredEdit {
                path: path.clone(),
                edit: part.edit,
                permissions: old.permissions(&path),
                author,
            });
        }
    }
    Ok(changes)
}
