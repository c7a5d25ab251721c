//! Decides whether the allow rules that matched cover all of a call.

use std::collections::BTreeSet;

use super::command_match::WordRole;
use super::conditions::ConditionEvaluator;
use super::context::{CallContext, EventContext, MatchInput};
use super::derive::is_stream;
use super::evaluation::MatchedRule;
use super::facts::Facts;
use super::memo::MemoTable;
use super::path_match::PathMatcher;
use super::truth::{MatchMode, Truth};
use crate::effects::{Access, Command};
use crate::event::SHELL_TEXT_FIELD;
use crate::pattern::Regex;
use crate::rules::{Condition, Granularity, Layer};
use crate::text::is_known;

/// Whether the matched allow rules in `hits` together cover every command, redirect and file of the call.
pub fn covers<'a>(
    hits: &[&MatchedRule],
    context: &'a EventContext<'a>,
    layers: &[Layer],
    facts: &dyn Facts,
) -> bool {
    let [call] = context.calls.as_slice() else { return false };
    if !call.effects.unparsed.is_empty() {
        return false;
    }
    if hits.iter().any(|hit| covers_whole_call(hit, call)) {
        return true;
    }
    let commands: BTreeSet<usize> = hits
        .iter()
        .flat_map(|hit| {
            covered_commands(hit, call, context, &PathMatcher::new(&layers[hit.layer].anchor, facts))
        })
        .collect();
    let paths: BTreeSet<(Access, &str)> = hits.iter().flat_map(|hit| covered_paths(hit)).collect();
    let mut direct_paths = call
        .paths
        .iter()
        .filter(|path| (path.used.redirect || path.command.is_none()) && !is_stream(path.used));
    commands.len() == call.effects.commands.len()
        && direct_paths.all(|path| {
            path.direct(facts)
                .iter()
                .all(|candidate| paths.contains(&(path.used.access, candidate.path.as_str())))
        })
}

/// A rule such as `tool = "WebFetch"` allows the whole call. A regex on the raw shell text does so only if the regex
/// [is closed](Regex::is_closed) or the call has one command, since `^ls` ignores what follows a `;`.
fn covers_whole_call(hit: &MatchedRule, call: &CallContext) -> bool {
    let conditions = &hit.rule.conditions;
    let has_open_regex = conditions.any(&|condition| match condition {
        Condition::Field(path, regexes) => path == SHELL_TEXT_FIELD && !regexes.iter().all(Regex::is_closed),
        _ => false,
    });
    let is_single_command = || {
        call.effects.commands.len() <= 1
            && call.effects.commands.iter().all(Command::is_known)
            && call.paths.iter().all(|path| !path.used.redirect || is_stream(path.used))
    };
    !conditions.any(&|condition| condition.key().granularity() >= Granularity::Command)
        && (!has_open_regex || is_single_command())
}

/// The commands that the rule of `hit` allows.
fn covered_commands<'a>(
    hit: &MatchedRule,
    call: &'a CallContext<'a>,
    context: &'a EventContext<'a>,
    matcher: &'a PathMatcher<'a>,
) -> Vec<usize> {
    let conditions = &hit.rule.conditions;
    let matched: BTreeSet<(Option<usize>, Option<&str>)> = hit
        .matches
        .iter()
        .map(|found| (found.command, found.path.as_ref().map(|(_, path)| path.as_str())))
        .collect();
    let fails_on_an_argument = |input: &MatchInput| {
        !matched.contains(&(input.command, input.file()))
            && !input.path.is_some_and(|path| path.used.redirect)
    };
    let missed = context.inputs(conditions, matcher).into_iter().filter(fails_on_an_argument);
    let partly_matched: BTreeSet<usize> = missed.filter_map(|input| input.command).collect();

    // A variable such as PATH or LD_PRELOAD can change which code the command runs.
    let expects_variables = conditions.any(&|condition| matches!(condition, Condition::Assigns(_)));
    let is_plain = |index: &usize| {
        let command = &call.effects.commands[*index];
        command.is_known() && (command.assigns.is_empty() || expects_variables)
    };
    // A rule that matched only a path does not allow the command, since any program could be touching that path.
    let table = MemoTable::new(conditions);
    let holds_without_paths = |command| {
        let input = MatchInput { call: Some(call), command: Some(command), ..MatchInput::default() };
        ConditionEvaluator::new(context, matcher, input).table(&table, MatchMode::Exempt).truth == Truth::Yes
    };
    let names_commands =
        conditions.every_branch_has(&|condition| condition.key().granularity() == Granularity::Command);
    let mut covered = BTreeSet::new();
    let mut matched_by_path = BTreeSet::new();
    for found in &hit.matches {
        let mut first_words = found.words.iter().filter_map(|words| words.first());
        if names_commands || first_words.any(|word| word.role == WordRole::Program) {
            covered.extend(found.command);
        } else {
            matched_by_path.extend(found.command);
        }
    }
    covered.extend(matched_by_path.into_iter().filter(|command| holds_without_paths(*command)));
    covered.into_iter().filter(|index| !partly_matched.contains(index)).filter(is_plain).collect()
}

/// The paths that the rule of `hit` allows. A path that only appears in the rule's `unless` is not allowed.
fn covered_paths(hit: &MatchedRule) -> impl Iterator<Item = (Access, &str)> {
    let names_paths = hit.rule.conditions.some_branch_passes(&|condition| condition.paths().map(|_| true));
    let paths = hit.matches.iter().filter_map(|found| found.path.as_ref());
    paths
        .filter(move |(_, path)| names_paths && is_known(path))
        .map(|(access, path)| (*access, path.as_str()))
}
