//! What a session has done that its gates need to know: where it wrote, and what was checked since.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A session's writes and checks. It changes with the first write after a check, not with every call.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The working trees that the session has seen, and whether it may have written in each.
    pub trees: BTreeMap<String, bool>,
    /// Some call may have written, in a working tree or elsewhere.
    pub has_written: bool,
    /// Some such call did more than run git.
    pub has_left_git: bool,
    /// The subagents that can't have written anything.
    pub readers: BTreeSet<String>,
    /// The gates that have had their last word on everything written so far.
    pub settled: BTreeSet<String>,
    /// The commands that passed since the last writing call and the last prompt.
    pub passes: BTreeSet<String>,
    /// When the model last stopped, in milliseconds since 1970.
    pub stopped_at: Option<i64>,
    /// The user cleared the session, and no other has taken over yet.
    pub is_cleared: bool,
}

impl Activity {
    /// Notes a call by `agent` that may write.
    pub fn note_write(&mut self, agent: &str) {
        self.has_written = true;
        self.readers.remove(agent);
        self.settled.clear();
        self.passes.clear();
    }

    /// The working trees that the session may have written in.
    pub fn written_trees(&self) -> impl Iterator<Item = &String> {
        self.trees.iter().filter(|(_, is_written)| **is_written).map(|(root, _)| root)
    }
}
