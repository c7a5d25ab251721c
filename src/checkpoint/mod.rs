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
//! An update writes contents, then the journal, then the state, and calls are ended last. So a hook
//! that is killed loses nothing: the next scan finds the same changes and the same calls.

mod author;
mod calls;
mod journal;
mod prune;
mod session_edits;
mod update;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::calls::Call;
pub use self::prune::prune;
pub use self::session_edits::SessionEdits;
pub use self::update::{Checkpoint, DefaultAuthor, Observer};
use crate::git::{Edits, Objects, TreeState};
use crate::store::{self, Locked};

/// The directory of all records, in the state directory. Its last part is the format's version.
const DIRECTORY: &str = "checkpoints/1";
const STATE: &str = "state.json";
const JOURNAL: &str = "journal.jsonl";
const OBJECTS: &str = "objects";
const CALLS: &str = "calls";

/// The record of one working tree. Making one does not touch the disk.
#[derive(Debug, Clone)]
pub struct TreeRecord {
    directory: Option<PathBuf>,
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
}

impl TreeRecord {
    /// The record of the working tree whose top directory, with links resolved, is `root`.
    pub fn of(root: &str) -> Self {
        Self { directory: store::dirs::state().map(|state| state.join(DIRECTORY).join(store::key(root))) }
    }

    /// Notes that `gate` passed with the `tested` edits of `session`, which are then no longer pending.
    pub fn note_pass(&self, session: &str, gate: &str, tested: &Edits) -> io::Result<()> {
        let mut state = self.lock()?;
        if let Some(session_edits) = state.sessions.get_mut(session) {
            session_edits.note_pass(gate, tested);
        }
        state.save()
    }

    /// Notes that the user was told of the writes of `session` that scans do not follow.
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

    /// Makes the edits of the session `parent` those of `child` too.
    pub fn hand_over(&self, parent: &str, child: &str) -> io::Result<()> {
        let mut state = self.lock()?;
        if let Some(session_edits) = state.sessions.get(parent).cloned() {
            state.sessions.insert(child.to_owned(), session_edits);
        }
        state.save()
    }

    fn path(&self, name: &str) -> io::Result<PathBuf> {
        Ok(self.directory.as_ref().ok_or_else(|| io::Error::other("there is no state directory"))?.join(name))
    }

    fn objects(&self) -> Objects {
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
