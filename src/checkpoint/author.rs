//! Decides who made a change, from the calls that were in flight.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::calls::RunningBatch;
use super::{DefaultAuthor, Observer};
use crate::{git, paths};

/// Who made a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    /// A call of each of these sessions named the path.
    Named(BTreeSet<String>),
    /// These sessions had writing calls in flight, so the change is assumed to be theirs.
    Presumed(BTreeSet<String>),
    /// A pull, merge, rebase, switch or stash.
    Git,
    /// A gate's check, or a tool that filled its own directory.
    Tool,
    /// No agent was at work.
    User,
}

impl Author {
    /// The author of a change to `path` in the working tree at `root`, where git did not make it.
    pub fn of(root: &Path, path: &str, batches: &[RunningBatch], observer: &Observer) -> Self {
        let on_disk = root.join(path);
        let absolute = paths::from_native(&on_disk);
        let sessions = |holds: &dyn Fn(&RunningBatch) -> bool| {
            let found: BTreeSet<_> =
                batches.iter().filter(|it| holds(it)).map(|it| it.session.clone()).collect();
            (!found.is_empty()).then_some(found)
        };
        let names_it = |batch: &RunningBatch| batch.calls.iter().any(|call| call.names(&absolute));
        if let Some(sessions) = sessions(&names_it) {
            return Self::Named(sessions);
        }
        if crate::paths::generated::is_in_tool_directory(path) {
            return Self::Tool;
        }
        // An agent makes no calls while its gate runs, so its own batch can't have made the change.
        let is_active =
            |batch: &RunningBatch| !(batch.is_own && observer.default_author == DefaultAuthor::Check);
        if let Some(sessions) =
            sessions(&|batch| is_active(batch) && batch.calls.iter().any(|call| call.opaque))
        {
            return Self::Presumed(sessions);
        }
        if observer.default_author == DefaultAuthor::Check {
            return Self::Tool;
        }
        // An edit can trigger other writes, as by a formatter. For a deleted file, use its directory's time.
        let changed = on_disk.ancestors().find_map(|path| fs::symlink_metadata(path).ok());
        let changed = changed.map(|file| git::change_time(&file));
        match sessions(&|batch| changed.is_none_or(|changed| changed >= batch.started)) {
            Some(sessions) => Self::Presumed(sessions),
            None if observer.default_author == DefaultAuthor::Session => {
                Self::Presumed([observer.session.to_owned()].into())
            }
            None => Self::User,
        }
    }

    /// Whether `edit` counts as a change by `session`. Programs write ignored files all the time, so an ignored file
    /// counts only if one of the session's calls named it.
    pub fn blames(&self, session: &str, edit: &git::Edit) -> bool {
        match self {
            Self::Named(sessions) => sessions.contains(session),
            Self::Presumed(sessions) => !edit.ignored && sessions.contains(session),
            Self::Git | Self::Tool | Self::User => false,
        }
    }
}

/// Whether the file at `path` in the working tree at `root` last changed before any of `batches` began.
pub fn predates(root: &Path, path: &str, batches: &[RunningBatch]) -> bool {
    let Some(started) = batches.iter().map(|batch| batch.started).min() else { return false };
    let on_disk = root.join(path);
    // Files keep their times when their directory is moved. The move shows in the directory itself: its
    // change time is updated, and its modification time is not.
    let was_moved = |directory: &Path| {
        fs::symlink_metadata(directory).is_ok_and(|directory| {
            let changed = git::change_time(&directory);
            changed >= started && directory.modified().is_ok_and(|modified| modified != changed)
        })
    };
    cfg!(unix)
        && batches.iter().all(|batch| batch.calls.first().is_some_and(|call| call.time.is_some()))
        && on_disk
            .ancestors()
            .find_map(|it| fs::symlink_metadata(it).ok())
            .is_some_and(|it| git::change_time(&it) < started)
        && !on_disk.ancestors().skip(1).take_while(|directory| *directory != root).any(was_moved)
}
