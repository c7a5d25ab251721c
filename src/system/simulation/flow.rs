//! Simulates commands that may fail or may not run.
//!
//! Such a command is simulated as if it succeeded, and the state from before it is saved. At the point where the call
//! could continue without the command, the saved state is joined with the current one.

use super::state::State;
use super::{Question, Simulation};
use crate::effects::Flow;
use crate::loss::Step;

/// The paths that control flow may take through the call. A position is the index of a command.
#[derive(Default)]
pub struct Paths<'a> {
    /// The last position that the question is about.
    pub end: usize,
    position: usize,
    pub flow: Option<&'a Flow>,
    /// The saved states in which commands did not run, each with the position at which it joins the current state.
    others: Vec<(usize, State)>,
    /// The commands before this position do not run, since one that they depend on fails.
    skipped_until: usize,
    /// The position of the last command whose outcome is known, and whether it succeeds.
    outcome: Option<(usize, bool)>,
}

impl Simulation<'_> {
    /// Gives `false` if `step` is known not to run.
    pub(super) fn begin_step(&mut self, step: &Step) -> bool {
        self.join_paths(step.position);
        let flow = step.command.map(|index| &self.effects.commands[index].flow);
        (self.paths.position, self.paths.flow) = (step.position, flow);
        let is_fallback = |(position, _): &(usize, bool)| {
            position + 1 == step.position && flow.is_some_and(|flow| flow.is_fallback)
        };
        let previous_succeeds = self.paths.outcome.filter(is_fallback).map(|(_, succeeds)| succeeds);
        // A loss is reported even in a command that the model expects to be skipped.
        let is_skipped = step.position < self.paths.skipped_until || previous_succeeds == Some(true);
        if is_skipped && self.question != Question::Losses {
            return false;
        }
        if let Some(end) =
            flow.and_then(|flow| flow.skippable_from).filter(|_| previous_succeeds != Some(false))
        {
            self.fork(end);
        }
        true
    }

    /// Whether the command that the question is about runs only if the current command succeeds, as after `&&`.
    pub(super) fn must_succeed(&self) -> bool {
        self.required_until() > self.paths.end
    }

    /// Notes that the current command may fail, in which case the commands that `&&` joins to it are skipped.
    pub(super) fn may_fail(&mut self) {
        self.fork(self.required_until());
    }

    /// Notes that the current command may make only some of the changes that are about to be simulated.
    pub(super) fn may_do_less(&mut self) {
        self.is_inexact = true;
        self.fork(self.paths.position + 1);
    }

    pub(super) fn succeeds(&mut self) {
        self.paths.outcome = Some((self.paths.position, true));
    }

    pub(super) fn fails(&mut self) {
        self.paths.outcome = Some((self.paths.position, false));
        if self.question == Question::Losses {
            self.may_fail();
        } else if !self.must_succeed() {
            self.paths.skipped_until = self.required_until();
        }
    }

    fn required_until(&self) -> usize {
        self.paths.flow.map_or(0, |flow| flow.required_until).max(self.paths.position + 1)
    }

    fn fork(&mut self, end: usize) {
        if end > self.paths.end {
            return;
        }
        let mut state = self.state.clone();
        // Merge states that rejoin at the same position, so that a long `if` branch does not keep one for each command.
        if let Some((_, earlier)) = self.paths.others.pop_if(|(other_end, _)| *other_end == end) {
            state.join(earlier, &mut self.versions_made, self.facts);
        }
        self.paths.others.push((end, state));
    }

    /// Joins the states that rejoin at or before `position`.
    pub(super) fn join_paths(&mut self, position: usize) {
        for (_, other) in self.paths.others.extract_if(.., |(end, _)| *end <= position) {
            self.state.join(other, &mut self.versions_made, self.facts);
            self.paths.outcome = None;
        }
    }

    /// The current state and all saved states. Anything that is loaded from the disk must go into all of them.
    pub(super) fn all_states(&mut self) -> impl Iterator<Item = &mut State> {
        self.paths.others.iter_mut().map(|(_, state)| state).chain([&mut self.state])
    }
}
