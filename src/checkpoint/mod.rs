//! The record of a working tree: what it held at each scan, and who changed it in between.
//!
//! Each working tree has a private directory, which `docs/internals/working-tree.md` describes:
//!
//! ```text
//! state.json     the last scan, and each session's edits
//! journal.jsonl  one step for each scan that found a change
//! objects/       the contents that git does not hold
//! calls/         the writing calls that are in flight
//! ```
//!
//! An update writes the contents, then the journal, then the state, and removes the calls last. So killing a hook loses
//! nothing: the next scan finds the same changes and the same calls.

mod author;
mod calls;
mod compare;
mod history;
mod journal;
mod ownership;
mod prune;
mod saved_changes;
mod session_edits;
mod targets;
mod update;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::calls::Call;
pub use self::history::{Batch, FileChange, UndoRun, Undone};
pub use self::journal::Directories;
pub use self::ownership::{Owner, Owners};
pub use self::prune::prune;
use self::saved_changes::Watched;
pub use self::session_edits::SessionEdits;
pub use self::targets::{Risk, SavedFiles, Saver, Target};
pub use self::update::{Checkpoint, DefaultAuthor, Observer};
pub use self::versions::VersionAuthors;
use crate::git::{Edits, FileVersion, Objects, TreeState};
use crate::paths::{AbsPath, RepoPath};
use crate::rules::UndoSettings;
use crate::store::{self, Lock, Locked};

/// The directory of all records, in the state directory. Its last part is the format's version.
const DIRECTORY: &str = "checkpoints/1";
const STATE: &str = "state.json";
const JOURNAL: &str = "journal.jsonl";
const OBJECTS: &str = "objects";
const CALLS: &str = "calls";
const UNDO_LOCK: &str = "undo.lock";

/// The record of one working tree. Creating this value does not touch the disk.
#[derive(Debug, Clone)]
pub struct TreeRecord {
    root: AbsPath,
    directory: Option<PathBuf>,
}

/// What a session does between two prompts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub session: String,
    pub number: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct RecordState {
    /// The working tree's top directory.
    root: PathBuf,
    last_scan: Option<TreeState>,
    /// The number of the last step in the journal.
    steps: u64,
    bytes_since_pruning: u64,
    sessions: BTreeMap<String, SessionEdits>,
    /// The limits in the project's rules at the last scan.
    keep: Option<Duration>,
    max_size: Option<u64>,
    /// The time of the first step in the journal.
    oldest_step: Option<i64>,
    last_turn: Option<Turn>,
    /// The files whose uncommitted content is all by agents.
    agent_files: BTreeSet<RepoPath>,
    /// The files that calls created or replaced in places that scans skip, each with the version that the call left.
    created: BTreeMap<AbsPath, String>,
    watched: BTreeMap<AbsPath, Watched>,
    /// The versions that the last undo wrote. They are kept until the next scan.
    restored: BTreeMap<RepoPath, FileVersion>,
    /// The objects were removed, so the next scan stores all that is uncommitted.
    has_no_contents: bool,
}

impl RecordState {
    fn keep(&self) -> Duration {
        self.keep.unwrap_or(UndoSettings::default().keep)
    }
}

impl TreeRecord {
    /// The record of the working tree whose top directory, with links resolved, is `root`.
    /// A project without a repository has a record too, which covers only the targets of calls.
    pub fn of(root: &str) -> Self {
        let directory = store::dirs::state().map(|state| state.join(DIRECTORY).join(store::key(root)));
        Self { root: AbsPath::root().join(root), directory }
    }

    pub fn exists(&self) -> bool {
        self.directory.as_ref().is_some_and(|directory| directory.exists())
    }

    /// The lock that lets one undo run at a time. `None` if another holds it.
    pub fn lock_for_undo(&self) -> io::Result<Option<Lock>> {
        Lock::acquire(&self.path(UNDO_LOCK)?, Instant::now())
    }

    /// Notes that `gate` passed with the `tested` edits of `session`, which are then no longer pending.
    pub fn note_pass(&self, session: &str, gate: &str, tested: &Edits) -> io::Result<()> {
        let mut state = self.lock()?;
        if let Some(session_edits) = state.sessions.get_mut(session) {
            session_edits.note_pass(gate, tested);
        }
        state.save()
    }

    /// Clears the list of paths that `session` wrote and scans do not follow, once the user has been told of them.
    pub fn forget_unfollowed(&self, session: &str) -> io::Result<()> {
        let mut state = self.lock()?;
        if let Some(session_edits) = state.sessions.get_mut(session) {
            session_edits.unfollowed.clear();
        }
        state.save()
    }

    /// The sessions that were at work here, and when each last made a scan, in milliseconds since 1970.
    pub fn sessions(&self) -> BTreeMap<String, i64> {
        let state: RecordState = self.path(STATE).map(|path| store::peek(&path)).unwrap_or_default();
        state.sessions.into_iter().map(|(id, session_edits)| (id, session_edits.last_seen)).collect()
    }

    /// Copies the edits of the session `parent` to the session `child`.
    pub fn hand_over(&self, parent: &str, child: &str) -> io::Result<()> {
        let mut state = self.lock()?;
        if let Some(session_edits) = state.sessions.get(parent).cloned() {
            state.sessions.insert(child.to_owned(), session_edits);
        }
        state.save()
    }

    fn path(&self, name: &str) -> io::Result<PathBuf> {
        Ok(self.directory.as_ref().ok_or_else(store::dirs::no_state)?.join(name))
    }

    /// The contents that git does not hold.
    pub fn objects(&self) -> Objects {
        Objects::at(self.path(OBJECTS).ok())
    }

    fn lock(&self) -> io::Result<Locked<RecordState>> {
        Locked::open(&self.path(STATE)?)
    }
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
