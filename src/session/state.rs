//! The contents of a session's state file, and the questions that other modules ask of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Session;
use crate::paths::AbsPath;
use crate::rules::Once;
use crate::store;

/// A session's stored state. Every hook call reads it, so it holds hashes in place of long texts.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The outermost project with rules that the session was first seen in.
    first_project: Option<AbsPath>,
    /// The directory that the session was first seen in.
    first_directory: Option<AbsPath>,
    /// The version of each rules file that the user was last told about.
    rule_versions: BTreeMap<PathBuf, String>,
    /// The projects whose working trees have had their first scan.
    pub scanned_projects: BTreeSet<AbsPath>,
    /// The projects that are not repositories, and in which files were saved before a call changed them.
    pub unscanned_projects: BTreeSet<AbsPath>,
    pub activity: Activity,
    /// How many prompts a person has given.
    pub turn_count: u32,
    pub turn: Turn,
    /// Hashes of the things that may happen only once in a session, and have happened.
    seen: BTreeSet<Hash>,
    /// The hash of the last message that each rule gave each agent.
    pub last_messages: BTreeMap<Hash, Hash>,
    /// How often each rule with `every` has matched.
    pub match_counts: BTreeMap<Hash, u32>,
}

/// The state that is reset by a person's next prompt.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub blocked_stops: u32,
    /// Hashes of the things that may happen only once in a turn, and have happened.
    pub seen: BTreeSet<Hash>,
}

/// A session's writes and checks. It changes only at the first write after a check, so most calls need not save it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The working trees that the session has seen, and whether it may have written in each.
    pub trees: BTreeMap<AbsPath, bool>,
    /// At least one call may have written a file, in a working tree or elsewhere.
    has_written: bool,
    /// When the first call that may have written was made, in milliseconds since 1970.
    first_write_at: Option<i64>,
    /// At least one writing call did more than run git.
    pub has_non_git_write: bool,
    /// The subagents that can't have written anything.
    pub read_only_agents: BTreeSet<Agent>,
    /// The gates that need not run again until the next write.
    finished_gates: BTreeSet<Hash>,
    /// The commands that passed since the last write and the last prompt.
    pub passed_commands: BTreeSet<Hash>,
    /// When the model last stopped, in milliseconds since 1970.
    pub stopped_at: Option<i64>,
    /// The user cleared this session, and no new session has taken over its edits yet.
    pub is_cleared: bool,
}

/// Who makes a tool call.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
pub enum Agent {
    #[default]
    Main,
    #[strum(to_string = "Subagent {0}")]
    Subagent(String),
    /// Not a real agent, but the owner of commands that keep running after their calls, until the session stops.
    Background,
}

/// Names something that a session remembers.
#[derive(Debug, Clone, Copy, Serialize)]
pub enum Key<'a> {
    /// A rule with `once` took effect. `file` is empty unless the rule has `once = "file"`.
    Fired { rule: &'a str, file: &'a str },
    /// The user was told that a rule was skipped for lack of trust.
    Untrusted { rule: &'a str },
    /// The model was told that it switched off a test.
    Weakened { rule: &'a str, test: &'a str },
    /// A rule blocked an agent's stop.
    BlockedStop { rule: &'a str, agent: &'a Agent },
    /// A rule gave its reminder at a stop.
    Reminded { rule: &'a str, anchor: &'a str },
    /// A gate has finished. The main agent's stops and the subagents' stops are tracked separately.
    Gate { rule: &'a str, anchor: &'a str, is_subagent_stop: bool },
    /// The model was told of `rulehook affected --run`.
    TestAdvice,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(String);

impl Hash {
    pub fn of(value: &impl Serialize) -> Self {
        Self(store::key(&serde_json::to_string(value).unwrap_or_default()))
    }
}

impl Activity {
    pub fn record_write(&mut self, agent: &Agent) {
        self.has_written = true;
        self.first_write_at.get_or_insert_with(crate::checkpoint::now);
        self.read_only_agents.remove(agent);
        self.finished_gates.clear();
        self.passed_commands.clear();
    }
}

impl Session {
    pub fn first_write_at(&self) -> Option<i64> {
        self.state().activity.first_write_at
    }

    pub fn first_project(&self) -> Option<AbsPath> {
        self.state().first_project.clone()
    }

    pub fn first_directory(&self) -> Option<AbsPath> {
        self.state().first_directory.clone()
    }

    /// Records `directory` as the session's first directory, unless one is recorded already.
    pub fn record_directory(&self, directory: &str) {
        if !self.id().is_empty() && self.first_directory().is_none() {
            self.update(|state| state.first_directory = AbsPath::new(directory));
        }
    }

    /// The version of each rules file that the user was last told about.
    pub fn rule_versions(&self) -> BTreeMap<PathBuf, String> {
        self.state().rule_versions.clone()
    }

    /// Updates the rules files' versions, and records `project` as the session's first if it has none yet.
    pub fn record_rule_versions(
        &self,
        changes: &BTreeMap<PathBuf, Option<String>>,
        project: Option<&AbsPath>,
    ) {
        self.update(|state| {
            if state.first_project.is_none() && !self.id().is_empty() {
                state.first_project = project.cloned();
            }
            for (file, version) in changes {
                match version {
                    Some(version) => state.rule_versions.insert(file.clone(), version.clone()),
                    None => state.rule_versions.remove(file),
                };
            }
        });
    }

    pub fn has_seen(&self, key: Key, once: Once) -> bool {
        let state = self.state();
        let seen = if once == Once::Turn { &state.turn.seen } else { &state.seen };
        seen.contains(&Hash::of(&key))
    }

    pub fn mark_seen(&self, keys: &[Key], once: Once) {
        self.update(|state| {
            let seen = if once == Once::Turn { &mut state.turn.seen } else { &mut state.seen };
            seen.extend(keys.iter().map(Hash::of));
        });
    }

    /// Marks `keys` as seen in this session, and returns whether any of them is new. Returns `false` if the state can't
    /// be saved.
    pub fn claim_any(&self, keys: &[Key]) -> bool {
        let claim = |state: &mut State| keys.iter().filter(|key| state.seen.insert(Hash::of(key))).count();
        self.try_update(claim).is_ok_and(|new| new > 0)
    }

    /// Whether the rule has given this agent a message since its context was last compacted.
    pub fn has_sent_message(&self, anchor: &str, rule: &str) -> bool {
        self.state().last_messages.contains_key(&Hash::of(&(&self.agent, anchor, rule)))
    }

    /// Records a rule's message, and says whether it differs from the last that this agent got.
    pub fn claim_message(&self, anchor: &str, rule: &str, text: &str) -> bool {
        let (sender, text) = (Hash::of(&(&self.agent, anchor, rule)), Hash::of(&text));
        if self.state().last_messages.get(&sender) == Some(&text) {
            return false;
        }
        // Check again while holding the lock, since the hooks of parallel calls run at the same time.
        let previous = self.try_update(|state| state.last_messages.insert(sender, text.clone()));
        !previous.is_ok_and(|previous| previous == Some(text))
    }

    /// Whether this agent is a subagent that has made no writing call.
    pub fn is_read_only_agent(&self) -> bool {
        self.state().activity.read_only_agents.contains(&self.agent)
    }

    pub fn has_non_git_write(&self) -> bool {
        self.state().activity.has_non_git_write
    }

    /// Whether anything may have been written since `gate` last finished.
    pub fn is_gate_due(&self, gate: Key) -> bool {
        let activity = &self.state().activity;
        self.may_have_missed_calls()
            || (activity.has_written && !activity.finished_gates.contains(&Hash::of(&gate)))
    }

    pub fn finish_gate(&self, gate: Key) {
        self.update(|state| _ = state.activity.finished_gates.insert(Hash::of(&gate)));
    }

    /// Whether `commands` have passed since the last write. Always false if state can't be saved, since a write may
    /// then have gone unrecorded.
    pub fn has_passed(&self, commands: &impl Serialize) -> bool {
        self.state().activity.passed_commands.contains(&Hash::of(commands)) && self.is_writable()
    }

    pub fn record_pass(&self, commands: &impl Serialize) {
        self.update(|state| _ = state.activity.passed_commands.insert(Hash::of(commands)));
    }
}
