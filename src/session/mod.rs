//! What rulehook remembers of one agent session, from one hook call to the next.
//!
//! The state is one JSON file, which parallel hooks change under a lock. Only this module knows its
//! contents, and the names of the other files in the sessions directory.

mod handover;
mod losses;
mod state;
mod stop_budget;
mod targets;
mod tracker;
mod turn;
mod worktrees;
mod writes;

use std::cell::{Ref, RefCell};
use std::io;
use std::path::PathBuf;

use self::state::State;
pub use self::state::{Agent, Key};
pub use self::stop_budget::StopRequest;
pub use self::tracker::Tracker;
use self::worktrees::Scans;
pub use self::worktrees::{real_worktree_root, undo_root};
use crate::event::Event;
use crate::store::{self, Locked};

/// A session, as one hook call sees it. The default is no session, which stores nothing.
#[derive(Default)]
pub struct Session {
    id: Option<String>,
    /// The agent that this hook call is for.
    agent: Agent,
    /// The path of the session's files, without an extension.
    file_stem: Option<PathBuf>,
    state: RefCell<State>,
    scans: Scans,
}

/// The lock that lets one command gate run at a time in `directory`, whatever its session.
pub fn gate_lock_file(directory: &str) -> Option<PathBuf> {
    Some(store::dirs::sessions()?.join(store::key(directory)).with_extension("gate.lock"))
}

/// The marker file that tells a second hook entry that `payload` has already been answered.
pub fn delivery_marker(payload: &[u8]) -> Option<PathBuf> {
    Some(store::dirs::sessions()?.join("deliveries").join(store::key(&String::from_utf8_lossy(payload))))
}

/// The file that lists what was refused in `session`.
pub fn refusals_file(session: &str) -> Option<PathBuf> {
    Some(store::dirs::sessions()?.join(store::key(session)).with_extension("refusals"))
}

impl Session {
    pub fn of_event(event: &Event) -> Self {
        Self {
            agent: event.agent_id.clone().map_or(Agent::Main, Agent::Subagent),
            scans: Scans::new(event),
            ..Self::open(&event.session)
        }
    }

    pub fn open(id: &str) -> Self {
        let file_stem = store::dirs::sessions().map(|directory| directory.join(store::key(id)));
        let session = Self { id: Some(id.to_owned()), file_stem, ..Self::default() };
        if let Some(path) = session.file("json") {
            session.state.replace(store::peek(&path));
        }
        session
    }

    /// The host's id for the session, which is empty if there is none.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// The directory that holds a file for each unfinished background command.
    pub fn background_directory(&self) -> Option<PathBuf> {
        self.file("pending")
    }

    /// Whether the state directory is writable now. If not, the stored state may be out of date.
    fn is_writable(&self) -> bool {
        self.file("probe").is_some_and(|path| store::write_atomically(&path, b"\n").is_ok())
    }

    fn file(&self, extension: &str) -> Option<PathBuf> {
        Some(self.file_stem.as_ref()?.with_extension(extension))
    }

    /// The state as this process last saw it.
    fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// Changes the latest state under its lock.
    fn try_update<T>(&self, change: impl FnOnce(&mut State) -> T) -> io::Result<T> {
        let path = self.file("json").ok_or_else(store::dirs::no_state)?;
        let saved = Locked::<State>::open(&path).and_then(|mut latest| {
            let result = change(&mut latest);
            latest.save()?;
            self.state.replace(latest.clone());
            Ok(result)
        });
        saved.inspect_err(|error| debug_log!("can't save {}: {error}", path.display()))
    }

    /// Applies `change`, and writes only if the state differs. If saving fails, this process still sees the change.
    fn update(&self, change: impl Fn(&mut State)) {
        let mut changed = self.state().clone();
        change(&mut changed);
        if changed != *self.state() && self.try_update(change).is_err() {
            self.state.replace(changed);
        }
    }
}
