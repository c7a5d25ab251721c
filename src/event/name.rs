//! The events that rules can be `on`, with the data that each event holds and the answers that it accepts.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};

/// An event's name, the same for every host.
///
/// `WorktreeCreate` and `WorktreeRemove` are left out: a hook on them replaces the host's own work.
#[derive(
    Debug,
    Default,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
pub enum EventName {
    #[default]
    PreToolUse,
    PermissionRequest,
    PermissionDenied,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    UserPromptSubmit,
    UserPromptExpansion,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    SessionStart,
    SessionEnd,
    Setup,
    PreCompact,
    PostCompact,
    ConfigChange,
    CwdChanged,
    DirectoryAdded,
    FileChanged,
    InstructionsLoaded,
    MessageDisplay,
    Notification,
    Interrupt,
    TaskCreated,
    TaskCompleted,
    TeammateIdle,
    PreModelSwitch,
    PostModelSwitch,
    Elicitation,
    ElicitationResult,
}

/// Something that an event holds, or that its answer can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ability {
    /// The event is about tool calls.
    Calls,
    /// The calls have run, and left output.
    Output,
    /// The event holds a prompt.
    Prompt,
    /// The answer can refuse.
    Deny,
    /// The answer can ask the user to decide, or rewrite the command.
    Ask,
    /// The answer can skip a permission prompt.
    Allow,
    /// The answer can add to the model's context.
    Inject,
    /// A gate can block the event until its check passes.
    Gate,
}

impl EventName {
    /// How long hosts are told to wait for the hook.
    pub fn hook_timeout(self) -> Duration {
        match self {
            Self::PreToolUse | Self::Stop | Self::SubagentStop => Duration::from_mins(35),
            // Three seconds is the longest timeout that all hosts accept for these events.
            Self::SessionEnd | Self::Interrupt => Duration::from_secs(3),
            _ => Duration::from_mins(10),
        }
    }

    /// Whether the event has this ability on a host that supports the event fully.
    pub fn can(self, ability: Ability) -> bool {
        use Ability::*;
        let abilities: &[Ability] = match self {
            Self::PreToolUse => &[Calls, Deny, Ask, Allow, Inject, Gate],
            Self::PermissionRequest => &[Calls, Deny, Allow],
            Self::PermissionDenied => &[Calls],
            Self::PostToolUse | Self::PostToolUseFailure | Self::PostToolBatch => &[Calls, Output, Inject],
            Self::UserPromptSubmit | Self::UserPromptExpansion => &[Prompt, Deny, Inject],
            Self::Stop | Self::SubagentStop => &[Deny, Gate],
            Self::SessionStart | Self::SubagentStart => &[Inject],
            Self::ConfigChange | Self::PreCompact => &[Deny],
            _ => &[],
        };
        abilities.contains(&ability)
    }

    /// Whether an agent is about to stop, so that a refusal sends it back to work.
    pub fn is_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }
}
