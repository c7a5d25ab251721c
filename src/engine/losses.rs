//! The `loses` condition.

use super::context::MatchInput;
use super::facts::{CommandLosses, Fact, FactError};
use super::memo::Trace;
use super::path_match::PathMatcher;
use super::truth::MatchResult;
use crate::loss::{self, Loss, LossKind};
use crate::paths;

/// Whether the command of `input` loses one of `kinds`. If the input has a path, only that path's files count.
pub fn test(kinds: &[LossKind], input: MatchInput, matcher: &PathMatcher) -> Fact<Trace> {
    let Some(call) = input.call else { return Ok(Trace::default()) };
    let losses = call.losses(matcher);
    let Some(CommandLosses { known, doubt }) = losses.of(input.command) else { return Ok(Trace::default()) };
    let place = input.path.map(|path| matcher.facts.resolve(&path.candidate.path));
    let is_in_place = |loss: &Loss| match (&place, loss.file()) {
        (Some(place), Some(file)) => paths::below(file, place).is_some(),
        _ => true,
    };
    let wanted = known.iter().filter(|loss| kinds.iter().any(|kind| loss.is(*kind)) && is_in_place(loss));
    let losses: Vec<Loss> = wanted.cloned().collect();
    // An unknown word alone is not evidence of a loss. Otherwise every `rm "$file"` would raise a question.
    let result = match doubt {
        _ if losses.iter().any(|loss| loss.is_certain) => MatchResult::YES,
        Some(error @ FactError::Unreadable { .. }) => return Err(error.clone()),
        None if losses.is_empty() => MatchResult::NO,
        _ => MatchResult::UNKNOWN,
    };
    Ok(Trace { losses, ..result.into() })
}

/// Evaluates `loses` for a rule's example. An example has no disk, so any destructive command counts as a loss.
pub fn assume(input: MatchInput) -> MatchResult {
    let steps = input.call.map(|call| loss::steps(call.effects)).unwrap_or_default();
    MatchResult::with_evidence(steps.iter().any(|step| step.destroys && step.command == input.command))
}
