//! The rules that nearly matched, for explaining why a call went through.

use super::conditions::ConditionEvaluator;
use super::context::{EventContext, MatchInput};
use super::evaluator::Evaluator;
use super::facts::Facts;
use super::matches;
use super::memo::MemoTable;
use super::path_match::PathMatcher;
use super::truth::MatchMode;
use crate::effects::Span;
use crate::event::Event;
use crate::rules::{Condition, ConditionKey, Layer, Rule};

/// A rule that does not match as a whole, although its condition on the command, path or text holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Miss {
    pub rule: Rule,
    pub held: Vec<ConditionKey>,
    /// The conditions that did not hold. `unless` in this list means that an exemption applied.
    pub failed: Vec<ConditionKey>,
    /// The command only prints help or makes a dry run.
    pub is_inert: bool,
    /// The span of the command that came closest to matching.
    pub span: Option<Span>,
}

/// The rules that nearly matched `event`, with the closest first.
pub fn near_misses(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Vec<Miss> {
    let evaluator = Evaluator::new(layers, facts);
    let effects = evaluator.effects(event, &evaluator.programs(layers), &mut Vec::new());
    let context = EventContext::new(event, &effects);
    let mut misses = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let matcher = PathMatcher::new(&layer.anchor, facts);
        let entries = layer
            .entries()
            .filter(|entry| context.triggers(entry) && !evaluator.is_overridden(index, entry.id));
        for rule in entries.map(|entry| entry.rule()) {
            if !matches::find(&rule, &context, &matcher).matches.is_empty() {
                continue;
            }
            let table = MemoTable::new(&rule.conditions);
            let miss_on =
                |input| miss(&rule, &table, input, ConditionEvaluator::new(&context, &matcher, input));
            let inputs = context.inputs(&rule.conditions, &matcher).into_iter();
            misses.extend(inputs.filter_map(miss_on).min_by_key(|miss| miss.failed.len()));
        }
    }
    misses.sort_by_key(|miss| miss.failed.len());
    misses
}

fn miss(
    rule: &Rule,
    table: &MemoTable,
    input: MatchInput,
    mut evaluator: ConditionEvaluator,
) -> Option<Miss> {
    // Match in `Act` mode, which also matches `--help` and dry runs, so that the explanation can say why those passed.
    let mode = if matches::mode(rule) == MatchMode::Exempt { MatchMode::Exempt } else { MatchMode::Act };
    let (mut held, mut failed) = (Vec::new(), Vec::new());
    let mut is_near = false;
    for memo in &table.0 {
        let result = evaluator.condition_in(table, memo, mode);
        let keys = if result.is_no() { &mut failed } else { &mut held };
        keys.push(memo.condition.key());
        let is_qualifier =
            matches!(memo.condition, Condition::Flags(_) | Condition::Args(_) | Condition::Recursive(_));
        is_near |= result.evidence && !is_qualifier;
    }
    if !is_near || failed.contains(&ConditionKey::Command) {
        return None;
    }
    let is_inert = input.command().is_some_and(|command| command.inert);
    let span = input.command().map(|command| command.span.clone());
    Some(Miss { rule: rule.clone(), held, failed, is_inert, span })
}
