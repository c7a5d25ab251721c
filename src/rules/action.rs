//! What a rule does when it matches.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::template::Template;
use crate::event::{ActionKind, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// `deny`, `ask` or `allow`, with the reason.
    Decide(Verdict, Template),
    /// Puts this text in place of the matched words.
    Rewrite(Template),
    /// Adds to the model's context.
    Inject(TextSource),
    Notify(TextSource),
    /// Runs a command and waits for it.
    Run(CommandSpec),
    /// Starts a command that nobody waits for.
    Background(CommandSpec),
    /// Holds the event until a check passes.
    Gate(Gate),
    Script(CommandSpec),
    Judge(Judge),
}

/// Where the text of `inject` or `notify` comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum TextSource {
    Text(Template),
    Output(CommandSpec),
}

/// The shell that runs a rule's command.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shell {
    /// `/bin/sh`, or on Windows `cmd.exe`.
    #[default]
    Native,
    /// `/bin/sh`, or on Windows the Bash of Git for Windows.
    Posix,
}

impl Shell {
    pub fn is_posix(self) -> bool {
        cfg!(unix) || self == Self::Posix
    }
}

/// A command for a shell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandSpec {
    pub command: Template,
    pub shell: Shell,
    /// The command's working directory, relative to the project root.
    pub cwd: Option<Template>,
    pub timeout: Duration,
    /// Set for a script written for Cursor. The script expects Cursor's payload for this event on standard input.
    pub cursor_event: Option<CursorEvent>,
}

/// An event as Cursor's `hooks.json` names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CursorEvent {
    BeforeShellExecution,
    AfterShellExecution,
    #[serde(rename = "beforeMCPExecution")]
    BeforeMcpExecution,
    #[serde(rename = "afterMCPExecution")]
    AfterMcpExecution,
    BeforeReadFile,
    AfterFileEdit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    BeforeSubmitPrompt,
    Stop,
    SubagentStart,
    SubagentStop,
    SessionStart,
    SessionEnd,
    PreCompact,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub check: Check,
    /// Text for the model when the check fails. It goes before the check's output.
    pub reason: Option<Template>,
    /// How often this gate may send the model back to work, if the rule sets a limit.
    pub attempts: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Check {
    /// Runs the tests that the changes could affect, with this timeout.
    AffectedTests(Duration),
    /// Runs a command, which passes if it exits with 0.
    Command(CommandSpec),
}

/// A question that the host puts to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub prompt: String,
    /// An agent with tools answers, rather than one model call.
    pub agent: bool,
    pub timeout: Option<Duration>,
}

impl Action {
    pub fn kind(&self) -> ActionKind {
        match self {
            Self::Decide(Verdict::Deny, _) => ActionKind::Deny,
            Self::Decide(Verdict::Ask, _) => ActionKind::Ask,
            Self::Decide(Verdict::Allow, _) => ActionKind::Allow,
            Self::Rewrite(_) => ActionKind::Rewrite,
            Self::Inject(_) => ActionKind::Inject,
            Self::Notify(_) => ActionKind::Notify,
            Self::Run(_) | Self::Background(_) => ActionKind::Run,
            Self::Gate(_) => ActionKind::Gate,
            Self::Script(_) => ActionKind::Script,
            Self::Judge(_) => ActionKind::Judge,
        }
    }
}
