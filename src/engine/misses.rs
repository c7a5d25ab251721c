//! The rules that nearly matched, for explaining why a call went through.

use super::conditions::Trial;
use super::context::{EventContext, Subject};
use super::evaluator::Evaluator;
use super::memo::Memo;
use super::path_match::PathMatcher;
use super::truth::{Finding, MatchMode};
use super::{Facts, matches};
use crate::effects::Span;
use crate::event::Event;
use crate::rules::{Condition, ConditionKey, Layer, Rule};

/// A rule of which a telling part matched.
#[derive(Debug, Clone, PartialEq)]
pub struct Miss {
    /// The rule.
    pub rule: Rule,
    /// The conditions that held.
    pub held: Vec<ConditionKey>,
    /// Those that did not. `unless` here means that an exception applied.
    pub failed: Vec<ConditionKey>,
    /// The command only prints help or rehearses.
    pub is_inert: bool,
    /// The bytes of the command that came closest.
    pub span: Option<Span>,
}

/// The rules that don't match `event`, though their command, path or text does. Closest first.
pub fn near_misses(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Vec<Miss> {
    let court = Evaluator { layers, facts, is_indexed: false };
    let effects = court.effects(event, &court.programs(layers), &mut Vec::new());
    let scene = EventContext::new(event, &effects);
    let mut misses = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let ground = PathMatcher::new(&layer.anchor, facts);
        let rules = layer
            .entries()
            .filter(|entry| scene.concerns(entry) && !court.is_hidden(index, entry.id))
            .map(|entry| entry.rule());
        for rule in rules.filter(|rule| matches::find(rule, &scene, &ground).is_empty()) {
            let memo = Memo::default();
            let subjects = scene.subjects(&rule.conditions, &ground).into_iter();
            misses.extend(
                subjects
                    .filter_map(|subject| miss(&rule, subject, Trial::new(&scene, &ground, &memo, subject)))
                    .min_by_key(|miss| miss.failed.len()),
            );
        }
    }
    misses.sort_by_key(|miss| miss.failed.len());
    misses
}

fn miss(rule: &Rule, subject: Subject, mut trial: Trial) -> Option<Miss> {
    let stance =
        if matches::stance(rule) == MatchMode::Excusing { MatchMode::Excusing } else { MatchMode::Acting };
    let findings: Vec<(&Condition, Finding)> = rule
        .conditions
        .0
        .iter()
        .map(|condition| (condition, trial.condition_in(&rule.conditions, condition, stance)))
        .collect();
    let keys = |held: bool| {
        findings
            .iter()
            .filter(|(_, finding)| finding.is_no() != held)
            .map(|(condition, _)| condition.key())
            .collect()
    };
    let (held, failed): (Vec<_>, Vec<_>) = (keys(true), keys(false));
    let is_telling = |(condition, finding): &(&Condition, Finding)| {
        let is_qualifier =
            matches!(condition, Condition::Flags(_) | Condition::Args(_) | Condition::Recursive(_));
        finding.evidence && !is_qualifier
    };
    (findings.iter().any(is_telling) && !failed.contains(&ConditionKey::Command)).then(|| Miss {
        rule: rule.clone(),
        held,
        failed,
        is_inert: subject.command().is_some_and(|command| command.inert),
        span: subject.command().map(|command| command.span.clone()),
    })
}
