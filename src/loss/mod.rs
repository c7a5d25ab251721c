//! Works out from a call's text what the call does to files and repositories, and what it can destroy.
//!
//! [`steps`] reduces a call's effects to steps. `system` simulates the steps, starting from the real files and
//! repository. The result is a [`Loss`] for each thing destroyed, and the branch and index that a command will find.

mod git;
mod git_command;
mod steps;

use serde::{Deserialize, Serialize};

pub use self::git::{GitEffect, git_effects};
pub use self::git_command::GitCommand;
pub use self::steps::{Operation, Step, steps};
use crate::paths;
use crate::text::{counted, listed, printable};

/// The most losses that one message lists by name.
const MAX_NAMED: usize = 5;

/// A value of the `loses` condition.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum LossKind {
    UserWork,
    AgentWork,
    Unrecoverable,
}

/// Something that a call would destroy, and that is in no commit on a branch.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    pub item: LostItem,
    /// Agents made all of the lost content.
    pub is_agents: bool,
    pub is_recoverable: bool,
    /// The loss happens whatever the unknown parts of the call turn out to be.
    pub is_certain: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum LostItem {
    /// The content that a file has, or has staged, before the call.
    File(String),
    Commits {
        branch: String,
        count: usize,
    },
    /// The stash at this position.
    Stash(usize),
}

impl Loss {
    pub fn is(&self, kind: LossKind) -> bool {
        match kind {
            LossKind::UserWork => !self.is_agents,
            LossKind::AgentWork => self.is_agents,
            LossKind::Unrecoverable => !self.is_recoverable,
        }
    }

    pub fn file(&self) -> Option<&str> {
        if let LostItem::File(path) = &self.item { Some(path) } else { None }
    }

    fn name(&self, project: &str) -> String {
        match &self.item {
            LostItem::File(path) => paths::below(path, project).unwrap_or(path).to_owned(),
            LostItem::Commits { branch, count } => format!("{} on {branch}", counted(*count, "commit")),
            LostItem::Stash(position) => format!("stash@{{{position}}}"),
        }
    }
}

/// A sentence that names `losses`, with paths as seen from `project`.
pub fn describe(losses: &[&Loss], project: &str) -> String {
    format!("At stake: {}.", printable(&listed(losses.iter().map(|loss| loss.name(project)), MAX_NAMED)))
}
