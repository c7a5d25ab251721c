//! What a host reports and what rulehook answers, in terms that are the same for every host.
//!
//! Rules and hook scripts see a payload in Claude Code's JSON shape, the *canonical* payload. Each host's
//! adapter converts to that shape, and only this module reads it.

mod action_kind;
mod answer;
mod name;
pub mod patch;
mod payload;
mod tools;
mod unknown_tool;

pub use action_kind::ActionKind;
pub use answer::{Answer, Decision, Verdict};
pub use name::{Ability, EventName};
pub use payload::{CallParts, EventParts, ORIGINAL_TEXT_FIELD, SHELL_TEXT_FIELD, input_field, is_tool_field};

use serde_json::Value;

use crate::paths::AbsPath;

/// The name of every host, the default one first.
pub const HOST_NAMES: [&str; 7] = ["claude", "codex", "copilot", "gemini", "cursor", "vscode", "opencode"];

/// One thing that happened, or is about to, in an agent's session.
#[derive(Debug, Clone)]
pub struct Event {
    /// The host's name, as `--host` and the `host` condition spell it.
    pub host: &'static str,
    pub name: EventName,
    /// Set if the host has no batch event, so that rules on `PostToolBatch` apply to this event too.
    pub ends_batch: bool,
    /// The session's id, which its subagents share.
    pub session: String,
    pub cwd: AbsPath,
    /// The directories that the host was started in. Their rules still apply after the agent changes directory.
    pub roots: Vec<AbsPath>,
    /// Set if a subagent is at work.
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    /// The host's permission mode.
    pub mode: Option<String>,
    /// The tool calls that the event is about: one, or a batch.
    pub calls: Vec<ToolCall>,
    /// The prompt that a person typed. `None` if the host wrote the prompt, since rules don't apply to such prompts.
    pub prompt: Option<String>,
    /// The host wrote the prompt, not a person.
    pub machine_prompt: bool,
    /// The model's context was, or is about to be, compacted or cleared.
    pub compacted: bool,
    /// Background agents are still at work.
    pub background_agents: bool,
    /// The user cut the turn short, or it ended in an error.
    pub interrupted: bool,
    payload: Value,
}

#[derive(Debug, Default, Clone)]
pub struct ToolCall {
    /// The tool's name, as the `tool` condition spells it.
    pub name: String,
    /// The host's id for the call.
    pub id: Option<String>,
    /// What the call does. This is empty for a tool that names no command and no file.
    pub operations: Vec<Operation>,
    /// The tool is known to change no file.
    pub read_only: bool,
    /// The regex of a search tool, if it prints the lines that match and not just the files' names.
    pub printed_pattern: Option<String>,
    /// What the tool printed or returned. `None` until the tool has run.
    pub output: Option<String>,
}

/// One thing that a tool does. Paths may be relative to the event's directory, or start with `~/`.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    /// Runs shell text. `cwd` is set if the tool names a working directory of its own.
    Shell { dialect: Dialect, text: String, cwd: Option<String> },
    /// Reads one file.
    Read { path: String },
    /// Searches the contents of a file or tree. A `glob` without a slash applies at any depth.
    Search { path: String, glob: Option<String> },
    /// Creates or changes a file. `added` is the whole of its new text, or else the lines that an edit adds.
    Write { path: String, added: String, is_whole_file: bool },
    /// Removes a file or moves it away.
    Delete { path: String },
}

/// A shell language.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Posix,
    PowerShell,
}

impl ToolCall {
    pub fn shell_text(&self) -> Option<&str> {
        self.operations.iter().find_map(|operation| match operation {
            Operation::Shell { text, .. } => Some(text.as_str()),
            _ => None,
        })
    }
}
