//! Works out what a repository will be like when one command of a call runs, by following the
//! commands that come before it.
//!
//! `step` says what each command does, `branch` follows the switches, and `files` follows each
//! file through the working tree, the index and `HEAD`.

pub mod branch;
pub mod files;
mod git_command;
mod pathspec;
pub mod step;

use super::facts::Facts;
use crate::effects::{Command, Effects};

/// The moment at which one command of a call is about to start.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub effects: &'a Effects,
    /// The shell text of the call.
    pub text: &'a str,
    /// An index into the commands of `effects`.
    pub command: usize,
    pub facts: &'a dyn Facts,
}

impl<'a> Moment<'a> {
    pub fn command(self) -> &'a Command {
        &self.effects.commands[self.command]
    }

    fn earlier_commands(self) -> &'a [Command] {
        &self.effects.commands[..self.command]
    }

    /// Whether this moment can be reached without running `earlier`.
    fn may_skip(self, earlier: &Command) -> bool {
        earlier.flow.skippable_from.is_some_and(|from| self.command >= from)
    }

    /// Whether this moment is reached only if `earlier` succeeds, as after `&&`.
    fn requires_success(self, earlier: &Command) -> bool {
        self.command < earlier.flow.required_until
    }
}
