//! What one line of the audit log holds. Empty fields are left out, and unknown ones ignored.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action_result::{ActionResult, Status};
use crate::event::Verdict;
use crate::paths;

/// The format's version. Adding a field does not change it.
pub const VERSION: u32 = 1;

/// One event and its answer, or the late result of a background command. Start from [`Record::new`].
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The format's version. This field is written first, so readers use it to find where a record starts.
    pub v: u32,
    /// The id by which `rulehook explain` finds this record.
    pub id: String,
    /// When the event arrived, in milliseconds since 1970.
    pub time: i64,
    /// How long the hook took.
    pub micros: u64,
    pub host: String,
    /// The event's name. This is a string, since another version of rulehook may know more events.
    pub event: String,
    pub session: String,
    /// The subagent's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The host's permission mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The agent's directory.
    pub cwd: String,
    /// The directory of the project whose rules applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// This is the result of a background command, for which no host waited.
    #[serde(skip_serializing_if = "is_default")]
    pub background: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<LoggedCall>,
    /// The start of the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The verdict; none for no opinion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The verdict is `ask`, and the host was told to refuse because nobody was there to answer.
    #[serde(skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// The call was not denied, and may change files.
    #[serde(skip_serializing_if = "is_default")]
    pub may_write: bool,
    /// The shell text that ran in place of the call's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewritten: Option<String>,
    /// What the user was told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hits: Vec<LoggedHit>,
    /// The rules that matched, but only observe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<LoggedHit>,
}

/// One use of a tool.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedCall {
    pub tool: String,
    /// The host's id for the call, which ties its events together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The tool's input, in the shape that rules see.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub input: Value,
    /// Part of the input was not stored, so evaluating the call again may give another verdict.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
}

/// A rule that matched.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedHit {
    pub rule: String,
    /// The key of the rule's action, such as `deny` or `gate`.
    pub action: String,
    /// The rules file that defines the rule.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// The rule's first line in `file`, counted from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub line: usize,
    /// The rule's TOML at the time of the event.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The match depends on something that could not be known.
    #[serde(skip_serializing_if = "is_default")]
    pub uncertain: bool,
    /// The rule did nothing, because the user had approved the event with `rulehook allow`.
    #[serde(skip_serializing_if = "is_default")]
    pub approved: bool,
    /// The index in `Record::calls` of the call that matched.
    #[serde(skip_serializing_if = "is_default")]
    pub call: usize,
    /// The byte ranges that matched, in the shell text of the call at index `call`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Range<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How long the rule's action took.
    #[serde(skip_serializing_if = "is_default")]
    pub micros: u64,
    /// The action's result, if the action runs something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ActionResult>,
}

impl Record {
    /// Whether the record was made in or for the project at `root`.
    pub fn is_in(&self, root: &str) -> bool {
        self.project.iter().chain([&self.cwd]).any(|directory| paths::below(directory, root).is_some())
    }

    /// An empty record with a new id, for something that happens now.
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let origin = [std::process::id(), MADE.fetch_add(1, Ordering::Relaxed)].map(u32::to_le_bytes);
        let seed = u64::try_from(now.as_nanos()).unwrap_or_default();
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(origin.as_flattened(), seed);
        Self {
            v: VERSION,
            id: format!("{:012x}", hash >> 16),
            time: i64::try_from(now.as_millis()).unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl LoggedHit {
    /// How the rule's check ended, if it is a gate.
    pub fn gate_outcome(&self) -> Option<Status> {
        self.result.as_ref().filter(|_| self.action == "gate").map(|result| result.status)
    }

    /// Whether the rule is a gate that had only started when this was written.
    pub fn is_gate_start(&self) -> bool {
        self.gate_outcome() == Some(Status::Started)
    }

    /// Whether the rule is a gate whose check did not pass.
    pub fn is_failed_gate(&self) -> bool {
        !matches!(self.gate_outcome(), None | Some(Status::Passed | Status::Skipped | Status::Unknown))
    }

    /// The verdict that the rule gave directly, without running a gate or a script.
    pub fn verdict(&self) -> Option<Verdict> {
        Verdict::of_rule(&self.action, self.uncertain)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
