//! Tracks the writing calls that are in flight in a working tree. The next scan attributes changes to these calls.
//!
//! Each agent has one file, so announcing a call costs one append and needs no lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::targets::Saved;
use super::{CALLS, TreeRecord};
use crate::paths::{self, AbsPath};
use crate::store;

/// After this long, another session's call is taken to have died with its host.
const CALL_TIMEOUT: Duration = Duration::from_hours(2);

/// A tool call that may write.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// The session that made the call.
    pub session: String,
    /// The number of the session's turn.
    pub turn: u32,
    /// The host's id for the call.
    pub id: Option<String>,
    /// The absolute paths of the files and directories that the call is known to write or delete.
    pub paths: Vec<String>,
    /// The call may also write paths that are not in `paths`.
    pub opaque: bool,
    /// The call's command, or else its tool, shortened and with secrets masked.
    pub summary: String,
    /// When the call was about to run, in microseconds since 1970. `None` if the call was noticed only afterwards.
    pub time: Option<i64>,
    /// What the call's targets held just before it, for the targets whose content the last scan lacks.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub saved: BTreeMap<AbsPath, Saved>,
    /// How many bytes the saved targets added to the store.
    pub saved_bytes: u64,
}

impl Call {
    pub fn names(&self, path: &str) -> bool {
        self.paths.iter().any(|named| paths::below(path, named).is_some())
    }

    pub(super) fn may_write(&self, path: &str) -> bool {
        self.opaque || self.names(path)
    }
}

/// The calls of one agent since its last batch ended.
#[derive(Debug)]
pub(super) struct RunningBatch {
    pub session: String,
    /// The batch belongs to the agent whose hook is running.
    pub is_own: bool,
    pub started: SystemTime,
    pub calls: Vec<Call>,
}

impl TreeRecord {
    /// Notes that `agent` is about to make `call`.
    pub fn announce(&self, agent: &str, call: &Call) -> io::Result<()> {
        store::append_line(&self.calls_file(&call.session, agent)?, call)
    }

    /// Whether `agent` of `session` has calls in flight. If `agent` is `None`, any agent of the session counts.
    pub fn has_calls(&self, session: &str, agent: Option<&str>) -> bool {
        !self.calls_files(session, agent).is_empty()
    }

    /// Forgets the calls of `agent`, or of the whole session, once a scan has recorded what they did.
    pub fn end_calls(&self, session: &str, agent: Option<&str>) {
        for file in self.calls_files(session, agent) {
            // If the file can't be removed, the only harm is that later changes are attributed to its calls too.
            let _ = fs::remove_file(file);
        }
    }

    /// The calls of `agent` that have saved files.
    pub fn calls_with_saved_files(&self, session: &str, agent: &str) -> Vec<Call> {
        let own = self.batches(session, agent).into_iter().filter(|batch| batch.is_own);
        own.flat_map(|batch| batch.calls)
            .filter(|call| call.saved.values().any(|it| it.file.is_some()))
            .collect()
    }

    /// The running batches of all sessions. The batch of `agent` in `session` is marked as `is_own`.
    pub(super) fn batches(&self, session: &str, agent: &str) -> Vec<RunningBatch> {
        let own = self.calls_file(session, agent).ok();
        let mut batches = Vec::new();
        for path in self.all_calls_files() {
            let (Ok(file), Ok(text)) = (fs::metadata(&path), fs::read(&path)) else { continue };
            let lines = text.split(|byte| *byte == b'\n').skip(1);
            let parsed: Vec<Option<Call>> = lines.map(|line| serde_json::from_slice(line).ok()).collect();
            let is_damaged = parsed.is_empty() || parsed.contains(&None);
            let mut calls: Vec<Call> = parsed.into_iter().flatten().collect();
            let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
            let owner = match calls.first() {
                _ if belongs_to(&path, session) => session.to_owned(),
                Some(call) if age < CALL_TIMEOUT => call.session.clone(),
                _ => continue,
            };
            // A full disk can leave a call unrecorded. Assume that such a call could have written anything.
            if is_damaged {
                calls.push(Call { session: owner.clone(), opaque: true, ..Call::default() });
            }
            let started = file.created().unwrap_or(SystemTime::UNIX_EPOCH);
            batches.push(RunningBatch {
                session: owner,
                is_own: own.as_ref() == Some(&path),
                started,
                calls,
            });
        }
        batches.sort_by_key(|batch| batch.started);
        batches
    }

    fn calls_file(&self, session: &str, agent: &str) -> io::Result<PathBuf> {
        Ok(self.path(CALLS)?.join(store::key(session)).with_extension(store::key(agent)))
    }

    fn calls_files(&self, session: &str, agent: Option<&str>) -> Vec<PathBuf> {
        match agent {
            Some(agent) => self.calls_file(session, agent).into_iter().filter(|file| file.exists()).collect(),
            None => self.all_calls_files().filter(|file| belongs_to(file, session)).collect(),
        }
    }

    pub(super) fn all_calls_files(&self) -> impl Iterator<Item = PathBuf> {
        self.path(CALLS).and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn belongs_to(file: &Path, session: &str) -> bool {
    file.file_stem().is_some_and(|stem| *stem == *store::key(session))
}
