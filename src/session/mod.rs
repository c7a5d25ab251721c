//! What rulehook remembers of one agent session, from one hook call to the next.

mod activity;

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::activity::Activity;
use crate::rules::Once;
use crate::store::{self, Locked};

/// The main agent's name among those of its subagents.
pub const MAIN_AGENT: &str = "";

/// One session's memory. Every call reads it, so it stays small.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The outermost project with rules that the session was first seen in.
    pub root: Option<String>,
    /// The version of each rules file that the user was last told about.
    pub rules: BTreeMap<PathBuf, String>,
    /// The projects whose working trees have been looked for.
    pub projects: BTreeSet<String>,
    /// Where the session wrote, and what was checked since.
    pub activity: Activity,
    /// How many prompts a person has given.
    pub turns: u32,
    /// What lasts until a person's next prompt.
    pub turn: Turn,
    /// What has been done once, and must not be again.
    pub done: BTreeSet<String>,
    /// A hash of what each rule last told each agent.
    pub said: BTreeMap<String, String>,
}

/// The part of a session between two prompts of a person.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// How often the model was sent back at a stop.
    pub sent_back: u32,
    /// What has been done once in this turn.
    pub done: BTreeSet<String>,
}

/// A session's state, and the file that parallel hooks share it through.
#[derive(Debug, Default)]
pub struct Session {
    id: Option<String>,
    stem: Option<PathBuf>,
    state: RefCell<State>,
}

impl State {
    /// Whether `rule` has fired within this stretch.
    pub fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool {
        (if once == Once::Turn { &self.turn.done } else { &self.done }).contains(&firing(rule, file))
    }

    /// Notes that `rule` fired, and says whether that is the first time in this stretch.
    pub fn fire(&mut self, rule: &str, once: Once, file: &str) -> bool {
        (if once == Once::Turn { &mut self.turn.done } else { &mut self.done }).insert(firing(rule, file))
    }
}

/// The lock that lets one command gate run at a time in `directory`, whatever its session.
pub fn check_lock(directory: &str) -> Option<PathBuf> {
    Some(store::dirs::sessions()?.join(store::key(directory)).with_extension("gate.lock"))
}

fn firing(rule: &str, file: &str) -> String {
    store::key(&format!("{rule}\0{file}"))
}

impl Session {
    /// The session with this id. The default is one that remembers nothing beyond this process.
    pub fn open(id: &str) -> Self {
        let stem = store::dirs::sessions().map(|directory| directory.join(store::key(id)));
        let state = stem.as_ref().map(|stem| store::peek(&stem.with_extension("json"))).unwrap_or_default();
        Self { id: Some(id.to_owned()), stem, state: RefCell::new(state) }
    }

    /// The state as last seen.
    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// The host's id for the session; none outside a session.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The directory that holds a file for each of its unfinished background commands.
    pub fn background_directory(&self) -> Option<PathBuf> {
        self.file("pending")
    }

    /// Whether state can be written now. If not, what is stored may be out of date.
    pub fn is_writable(&self) -> bool {
        self.file("probe").is_some_and(|path| store::write_atomically(&path, b"\n").is_ok())
    }

    fn file(&self, extension: &str) -> Option<PathBuf> {
        Some(self.stem.as_ref()?.with_extension(extension))
    }

    /// Changes the latest state under its lock.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> io::Result<T> {
        let path = self.file("json").ok_or_else(|| io::Error::other("there is no state directory"))?;
        let mut latest = Locked::<State>::open(&path)?;
        let result = change(&mut latest);
        latest.save()?;
        self.state.replace(latest.clone());
        Ok(result)
    }

    /// Like [`update`](Self::update), but touches the disk only for a real change, and goes on if it can't.
    pub fn note(&self, change: impl Fn(&mut State)) {
        let mut changed = self.state().clone();
        change(&mut changed);
        if changed != *self.state() && self.update(change).is_err() {
            self.state.replace(changed);
        }
    }
}
