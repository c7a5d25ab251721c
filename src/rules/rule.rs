//! A rule, checked and ready to match.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, ActionKind, Condition, Conditions};
use crate::event::EventName;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// The rule's id. In a pack, the id starts with the pack's name and a slash.
    pub id: String,
    pub events: Vec<EventName>,
    pub conditions: Conditions,
    pub once: Option<Once>,
    pub every: Option<NonZeroU32>,
    /// Whether the rule only observes, as set on the rule, or else on its pack or its layer.
    pub observe: Option<bool>,
    pub if_unknown: IfUnknown,
    pub action: Action,
    pub origin: Origin,
    /// Whether the rule comes from a built-in pack.
    pub is_built_in: bool,
    /// The `[override]` tables that changed this rule.
    pub overrides: Vec<Origin>,
}

/// The period within which a rule fires only once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Once {
    /// Once in an agent session.
    Session,
    /// Once between two prompts of the user.
    Turn,
    /// Once for each matched file in a session.
    File,
}

/// What an `ask` becomes where the host's prompts are bypassed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unattended {
    /// Refuse the call, so that the session goes on.
    Deny,
    /// Ask all the same, and wait for a person.
    Ask,
}

/// What a rule does where the known parts of a call match and the rest can't be known.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IfUnknown {
    /// Put the call to the user.
    #[default]
    Ask,
    /// Let it go.
    Pass,
}

/// Where a `[[rule]]` or `[override]` table is written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The file's path, or the name of a built-in pack.
    pub file: String,
    /// The line that the table starts on, from 1.
    pub line: usize,
    /// The table's TOML.
    pub text: String,
}

impl Rule {
    /// Whether the rule's matches are only logged.
    pub fn only_observes(&self) -> bool {
        self.observe == Some(true)
    }

    /// Whether this is an `ask` rule with a `loses` condition that does more than observe.
    pub fn asks_about_losses(&self) -> bool {
        self.action.kind() == ActionKind::Ask
            && !self.only_observes()
            && self.conditions.any(&|condition| matches!(condition, Condition::Loses(_)))
    }

    /// The rule's own table, followed by the tables that override the rule.
    pub fn tables(&self) -> impl Iterator<Item = &Origin> {
        [&self.origin].into_iter().chain(&self.overrides)
    }

    /// The TOML text of the rule's table and of its overrides.
    pub fn source(&self) -> String {
        self.tables().map(|table| table.text.as_str()).collect::<Vec<_>>().join("\n\n")
    }
}
