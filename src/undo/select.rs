//! Finds the changes that the user asks to take back.

use super::{Checkpoints, Error};
use crate::audit::Log;
use crate::checkpoint::{Batch, Call, FileChange};
use crate::paths::{self, AbsPath};
use crate::store::display_path;

/// Which batches to take back.
#[derive(Debug, Clone, Copy)]
pub enum Request<'a> {
    /// The last batch. If paths are given, this is the last batch for each path.
    Last,
    /// All batches since the last prompt.
    Turn,
    /// One batch, named by its number, by the host's id for a call, or by the id of a record in the audit log.
    Call(&'a str),
}

/// Some changes of one batch.
#[derive(Debug)]
pub struct Selection<'a> {
    pub batch: &'a Batch,
    pub changes: Vec<&'a FileChange>,
}

impl Checkpoints {
    /// The changes to take back, newest batch first. With `paths`, only those at or below them.
    pub fn select(&self, request: Request, paths: &[AbsPath]) -> Result<Vec<Selection<'_>>, Error> {
        let by_agents = self.batches.iter().rev().filter(|batch| !batch.is_undo);
        if let Some(path) = paths.iter().find(|path| !self.has_changes_to(path)) {
            return Err(Error::UnknownPath(display_path(path.to_native())));
        }
        let is_wanted =
            |change: &FileChange| paths.is_empty() || paths.iter().any(|path| is_below(change, path));
        let mut selected: Vec<Selection> = match request {
            Request::Last if paths.is_empty() => by_agents
                .map(|batch| batch_part(batch, is_wanted))
                .filter(|it| !it.changes.is_empty())
                .take(1)
                .collect(),
            Request::Last => {
                let mut remaining: Vec<&AbsPath> = paths.iter().collect();
                let last_for_each = |batch| {
                    let part =
                        batch_part(batch, |change| remaining.iter().any(|path| is_below(change, path)));
                    remaining.retain(|path| !part.changes.iter().any(|change| is_below(change, path)));
                    part
                };
                by_agents.map(last_for_each).collect()
            }
            Request::Turn => {
                let turn = self.record.last_turn();
                let in_turn = by_agents.filter(|batch| Some(&batch.turn) == turn.as_ref());
                in_turn.map(|batch| batch_part(batch, is_wanted)).collect()
            }
            Request::Call(id) => {
                let found = self.find_call(id);
                if found.is_empty() {
                    return Err(Error::UnknownCall(id.to_owned()));
                }
                let part = |(batch, call): (_, Option<&Call>)| {
                    let is_its =
                        |change: &FileChange| call.is_none_or(|call| call.opaque || call.names(&change.path));
                    batch_part(batch, |change| is_wanted(change) && is_its(change))
                };
                found.into_iter().map(part).collect()
            }
        };
        selected.retain(|selection| !selection.changes.is_empty());
        Ok(selected)
    }

    pub fn has_changes_to(&self, path: &AbsPath) -> bool {
        self.batches.iter().flat_map(|batch| &batch.changes).any(|change| is_below(change, path))
    }

    /// The batches that `id` names, newest first. If `id` names a call, that call comes with each batch. A long call is
    /// in several batches if other agents' hooks made scans while it ran.
    fn find_call(&self, id: &str) -> Vec<(&Batch, Option<&Call>)> {
        if let Some(batch) = self.batches.iter().find(|batch| batch.number.to_string() == id) {
            return vec![(batch, None)];
        }
        let with_id = |id: &str| {
            let calls =
                self.batches.iter().rev().flat_map(|batch| batch.calls.iter().map(move |call| (batch, call)));
            let found: Vec<_> = calls.filter(|(_, call)| call.id.as_deref() == Some(id)).collect();
            let time = found.first().map(|(_, call)| call.time);
            let latest = found.into_iter().filter(|(_, call)| Some(call.time) == time);
            latest.map(|(batch, call)| (batch, Some(call))).collect::<Vec<_>>()
        };
        let found = with_id(id);
        if !found.is_empty() {
            return found;
        }
        let Ok(Some(record)) = Log::open().and_then(|log| log.find(id)) else { return Vec::new() };
        if let [call] = &record.calls[..]
            && let Some(id) = &call.id
        {
            return with_id(id);
        }
        // Some hosts give their calls no ids, so find the batch that was running at the time of the audit record.
        let hook_ended = record.time * 1000 + record.micros as i64 + 1000;
        let was_open = |batch: &&Batch| {
            let had_begun = |call: &Call| {
                call.session == record.session && call.time.is_some_and(|time| time <= hook_ended)
            };
            batch.time >= record.time && batch.calls.iter().any(had_begun)
        };
        self.batches.iter().find(was_open).map(|batch| (batch, None)).into_iter().collect()
    }
}

fn batch_part(batch: &Batch, is_wanted: impl Fn(&FileChange) -> bool) -> Selection<'_> {
    Selection { batch, changes: batch.pending().filter(|change| is_wanted(change)).collect() }
}

fn is_below(change: &FileChange, path: &AbsPath) -> bool {
    paths::below(&change.path, path).is_some()
}
