//! What a host reports and what rulehook answers, in terms that belong to no host.

mod answer;
mod name;

pub use answer::{Answer, Decision, Verdict};
pub use name::{Ability, EventName};

use serde_json::Value;

/// The name of every host, the default one first.
pub const HOST_NAMES: [&str; 5] = ["claude", "codex", "copilot", "gemini", "cursor"];

/// One thing that happened, or is about to, in an agent's session.
#[derive(Debug, Default, Clone)]
pub struct Event {
    /// The host's name, as `--host` and the `host` condition spell it.
    pub host: &'static str,
    /// What happened.
    pub name: EventName,
    /// The host has no batch event, so rules on `PostToolBatch` apply to this one too.
    pub ends_batch: bool,
    /// The session, shared with its subagents.
    pub session: String,
    /// The agent's directory, in [standard](crate::paths::standard) spelling.
    pub cwd: String,
    /// The directories that the host was started on, whose rules still hold after a `cd`.
    pub roots: Vec<String>,
    /// The subagent at work, if any.
    pub agent_id: Option<String>,
    /// That subagent's type.
    pub agent_type: Option<String>,
    /// The host's permission mode.
    pub mode: Option<String>,
    /// The tool calls that the event is about: one, or a batch.
    pub calls: Vec<ToolCall>,
    /// The prompt being submitted.
    pub prompt: Option<String>,
    /// The host wrote the prompt, not a person.
    pub machine_prompt: bool,
    /// The model's context was, or is about to be, compacted or cleared.
    pub compacted: bool,
    /// Background agents are still at work.
    pub background_agents: bool,
    /// The user cut the turn short, or it ended in an error.
    pub interrupted: bool,
    /// The payload, with the common fields under the names that rules and scripts use.
    pub payload: Value,
}

/// One use of a tool.
#[derive(Debug, Default, Clone)]
pub struct ToolCall {
    /// The tool's name, as the `tool` condition spells it.
    pub name: String,
    /// The host's id for the call.
    pub id: Option<String>,
    /// What it does. Empty for a tool that rulehook knows nothing about.
    pub operations: Vec<Operation>,
    /// The tool is known to change no file.
    pub read_only: bool,
    /// What it printed or returned, once it has run.
    pub output: Option<String>,
}

/// One thing that a tool does. Paths may be relative to the event's directory, or start with `~/`.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    /// Runs shell text.
    Shell {
        /// The language of the text.
        dialect: Dialect,
        /// The text.
        text: String,
        /// Where it runs, if not in the event's directory.
        cwd: Option<String>,
    },
    /// Reads a file.
    Read {
        /// The file.
        path: String,
    },
    /// Searches the contents of a file or tree.
    Search {
        /// The file or directory.
        path: String,
        /// Narrows the files searched; without a slash it applies at any depth.
        glob: Option<String>,
    },
    /// Creates or changes a file.
    Write {
        /// The file.
        path: String,
        /// The text that is new to it.
        added: String,
    },
    /// Removes a file or moves it away.
    Delete {
        /// The file.
        path: String,
    },
}

/// A shell language.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Bash and the shells like it.
    #[default]
    Posix,
    /// PowerShell.
    PowerShell,
}

impl Event {
    /// The same event, with `text` as its shell command.
    pub fn with_shell_text(&self, text: &str) -> Self {
        let mut event = self.clone();
        for operation in event.calls.iter_mut().flat_map(|call| &mut call.operations) {
            if let Operation::Shell { text: old, .. } = operation {
                text.clone_into(old);
            }
        }
        if let Some(command) = event.payload.pointer_mut("/tool_input/command") {
            *command = text.into();
        }
        event
    }
}

impl ToolCall {
    /// The shell text that the call runs, if any.
    pub fn shell_text(&self) -> Option<&str> {
        self.operations.iter().find_map(|operation| match operation {
            Operation::Shell { text, .. } => Some(text.as_str()),
            _ => None,
        })
    }
}
