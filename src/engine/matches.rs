//! Finds what one rule matches in an event.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::conditions::ConditionEvaluator;
use super::context::{EventContext, MatchInput};
use super::evaluation::{Doubt, Match};
use super::facts::FactError;
use super::memo::MemoTable;
use super::path_match::PathMatcher;
use super::truth::{MatchMode, MatchResult, Truth};
use super::unparsed;
use crate::rules::{ActionKind, IfUnknown, Once, Rule};

/// A guard needs one certain match. A few more make a better explanation.
const MAX_GUARD_MATCHES: usize = 16;

/// Each path of a command is a separate match. This limit keeps each match from repeating every word's span.
const MAX_WORD_SPANS_PER_PATH: usize = 16;

#[derive(Default)]
pub struct RuleResult {
    /// What the rule matched. Certain matches come before doubtful ones.
    pub matches: Vec<Match>,
    /// The files that `changed` or `staged` matched.
    pub repository_files: Vec<String>,
    /// A failed fact that left the rule undecided on some input.
    pub error: Option<FactError>,
}

pub fn mode(rule: &Rule) -> MatchMode {
    match rule.action.kind() {
        ActionKind::Deny | ActionKind::Ask | ActionKind::Gate => MatchMode::Block,
        ActionKind::Allow => MatchMode::Exempt,
        _ => MatchMode::Act,
    }
}

pub fn find<'a>(rule: &Rule, context: &'a EventContext<'a>, matcher: &'a PathMatcher<'a>) -> RuleResult {
    let mut found = RuleResult::default();
    let has_fired =
        |once, file: &str| rule.once == Some(once) && matcher.facts.has_fired(&rule.id, once, file);
    if has_fired(Once::Session, "") || has_fired(Once::Turn, "") {
        return found;
    }
    let table = MemoTable::new(&rule.conditions);
    let file_list = rule.conditions.file_list();
    let file_list =
        table.0.iter().find(|memo| file_list.is_some_and(|list| std::ptr::eq(list, memo.condition)));
    let inputs = context.inputs(&rule.conditions, matcher);
    // If git can't list the files, evaluate the rule once without a file, so that its condition reports the error.
    let list_for = |input: &MatchInput<'a>| {
        ConditionEvaluator::new(context, matcher, *input).test_repository(file_list?).ok()
    };
    let lists: Vec<_> = inputs.iter().map(list_for).collect();
    let inputs = inputs.into_iter().zip(&lists).flat_map(|(input, list)| {
        let files = list.iter().flat_map(|list| &list.files).map(|file| Some(file.as_str()));
        files.chain(list.is_none().then_some(None)).map(move |listed| MatchInput { listed, ..input })
    });

    let mut traces_seen = BTreeSet::new();
    let mut certain_matches = 0;
    for input in inputs.take_while(|_| matcher.facts.limit_reached().is_none()) {
        let mut evaluator = ConditionEvaluator::new(context, matcher, input);
        let result = evaluator.table(&table, mode(rule));
        if result.truth != Truth::Yes && found.error.is_none() {
            found.error.clone_from(&evaluator.error);
        }
        if !fires(rule, result) || input.path.is_some_and(|path| has_fired(Once::File, &path.candidate.path))
        {
            continue;
        }
        found.matches.push(describe(input, &evaluator, result));
        if let Some(file) = input.listed {
            found.repository_files.push(file.to_owned());
        } else {
            // Drop duplicate traces by address. That is safe because the cache keeps every trace with files alive.
            let with_files = evaluator.traces.iter().filter(|trace| !trace.files.is_empty());
            for trace in with_files.filter(|trace| traces_seen.insert(Rc::as_ptr(trace))) {
                found.repository_files.extend_from_slice(&trace.files);
            }
        }
        certain_matches += usize::from(result.truth == Truth::Yes);
        if rule.action.kind().is_guard() && rule.once.is_none() && certain_matches == MAX_GUARD_MATCHES {
            break;
        }
    }
    if mode(rule) == MatchMode::Block && found.matches.is_empty() {
        found.matches = unparsed::mentions(rule, &table, context, matcher);
    }
    found.matches.sort_by(|left, right| left.doubt.cmp(&right.doubt));
    found
}

fn fires(rule: &Rule, result: MatchResult) -> bool {
    let kind = rule.action.kind();
    let can_block = mode(rule) == MatchMode::Block || kind == ActionKind::Script;
    match result.truth {
        Truth::No => false,
        Truth::Unknown => result.evidence && can_block && rule.if_unknown == IfUnknown::Ask,
        Truth::YesUnlessExempt => kind != ActionKind::Allow,
        Truth::Yes => true,
    }
}

fn describe(input: MatchInput, evaluator: &ConditionEvaluator, result: MatchResult) -> Match {
    let words: Vec<_> = evaluator.traces.iter().map(|trace| Arc::clone(&trace.words)).collect();
    let word_spans = words.iter().flat_map(|words| words.iter()).map(|word| word.span.clone());
    let mut spans: Vec<_> = match input.path {
        Some(path) => word_spans.take(MAX_WORD_SPANS_PER_PATH).chain([path.used.span.clone()]).collect(),
        None => word_spans.collect(),
    };
    spans.retain(|span| !span.is_empty());
    if spans.is_empty() {
        spans.extend(input.command().map(|command| command.span.clone()));
    }
    let doubt = match &evaluator.error {
        _ if result.truth == Truth::Yes => None,
        Some(error) => Some(Doubt::FailedFact(error.clone())),
        None => Some(Doubt::Unknown),
    };
    Match {
        doubt,
        call: input.call.map(|call| call.index),
        command: input.command,
        path: input.path.map(|path| (path.used.access, path.candidate.path.clone())),
        spans,
        losses: evaluator.traces.iter().flat_map(|trace| trace.losses.iter().cloned()).collect(),
        words,
    }
}
