//! Decides whether the allow rules that matched cover all of a call.

use std::collections::BTreeSet;

use super::Role;
use super::conditions::Trial;
use super::context::{Call, EventContext, Subject};
use super::derive::is_stream;
use super::memo::Memo;
use super::outcome::MatchedRule;
use super::path_match::PathMatcher;
use super::truth::{MatchMode, Truth};
use crate::effects::Access;
use crate::event::SHELL_TEXT_FIELD;
use crate::pattern::Regex;
use crate::rules::{Condition, Granularity, Layer};
use crate::text::is_known;

/// Whether `hits`, all of allow rules, leave no command, redirect or file of the call unaccounted for.
pub fn covers<'a>(
    hits: &[&MatchedRule],
    scene: &'a EventContext<'a>,
    layers: &[Layer],
    facts: &dyn super::Facts,
) -> bool {
    let [call] = scene.calls.as_slice() else { return false };
    if !call.effects.unparsed.is_empty() {
        return false;
    }
    if hits.iter().any(|hit| is_blanket(hit, call)) {
        return true;
    }
    let commands: BTreeSet<usize> = hits
        .iter()
        .flat_map(|hit| {
            covered_commands(hit, call, scene, &PathMatcher::new(&layers[hit.layer].anchor, facts))
        })
        .collect();
    let paths: BTreeSet<(Access, &str)> = hits.iter().flat_map(|hit| covered_paths(hit)).collect();
    let mut direct_paths = call
        .paths
        .iter()
        .filter(|path| (path.used.redirect || path.command.is_none()) && !is_stream(path.used));
    commands.len() == call.effects.commands.len()
        && direct_paths.all(|path| {
            path.own(facts).iter().all(|reading| paths.contains(&(path.used.access, reading.path.as_str())))
        })
}

/// A rule such as `tool = "WebFetch"` speaks for the call as a whole. An open regex on the raw shell text
/// does so only for a lone command, since `^ls` says nothing of what follows a `;`.
fn is_blanket(hit: &MatchedRule, call: &Call) -> bool {
    let conditions = &hit.rule.conditions;
    let on_raw_text = conditions.any(&|condition| match condition {
        Condition::Field(path, regexes) => path == SHELL_TEXT_FIELD && !regexes.iter().all(Regex::is_closed),
        _ => false,
    });
    let is_lone = || {
        call.effects.commands.len() <= 1
            && call
                .effects
                .commands
                .iter()
                .flat_map(|command| &command.words)
                .all(|word| is_known(&word.text))
            && call.paths.iter().all(|path| !path.used.redirect || is_stream(path.used))
    };
    !conditions.any(&|condition| condition.key().granularity() >= Granularity::Command)
        && (!on_raw_text || is_lone())
}

/// The commands that the rule of `hit` vouches for.
fn covered_commands<'a>(
    hit: &MatchedRule,
    call: &'a Call<'a>,
    scene: &'a EventContext<'a>,
    ground: &'a PathMatcher<'a>,
) -> Vec<usize> {
    let conditions = &hit.rule.conditions;
    let matched: BTreeSet<(Option<usize>, Option<&str>)> = hit
        .matches
        .iter()
        .map(|found| (found.command, found.path.as_ref().map(|(_, path)| path.as_str())))
        .collect();
    let fails_on_an_argument = |subject: &Subject| {
        !matched.contains(&(subject.command, subject.file()))
            && !subject.path.is_some_and(|(readings, _)| readings.used.redirect)
    };
    let missed = scene.subjects(conditions, ground).into_iter().filter(fails_on_an_argument);
    let partly: BTreeSet<usize> = missed.filter_map(|subject| subject.command).collect();

    // A variable such as PATH or LD_PRELOAD changes what the command is.
    let expects_variables = conditions.any(&|condition| matches!(condition, Condition::Assigns(_)));
    let is_plain = |index: &usize| {
        let command = &call.effects.commands[*index];
        command.words.iter().all(|word| is_known(&word.text))
            && (command.assigns.is_empty() || expects_variables)
    };
    // A match that rests on a path alone says nothing of the program that touches it.
    let memo = Memo::default();
    let holds_without_paths = |command| {
        let subject = Subject { call: Some(call), command, ..Subject::default() };
        Trial::new(scene, ground, &memo, subject).table(conditions, MatchMode::Excusing).truth == Truth::Yes
    };
    let names_commands =
        conditions.every_branch_has(&|condition| condition.key().granularity() == Granularity::Command);
    let mut by_program = BTreeSet::new();
    let mut by_path = BTreeSet::new();
    for found in &hit.matches {
        let is_named = names_commands || found.marks.iter().any(|mark| mark.role == Role::Program);
        if is_named { &mut by_program } else { &mut by_path }.insert(found.command);
    }
    by_program.extend(by_path.into_iter().filter(|command| holds_without_paths(*command)));
    by_program.into_iter().flatten().filter(|index| !partly.contains(index)).filter(is_plain).collect()
}

/// The paths that the rule of `hit` vouches for. One that only an `unless` looked at is not among them.
fn covered_paths(hit: &MatchedRule) -> impl Iterator<Item = (Access, &str)> {
    let names_paths = hit.rule.conditions.some_branch_passes(&|condition| condition.paths().map(|_| true));
    let paths = hit.matches.iter().filter_map(|found| found.path.as_ref());
    paths
        .filter(move |(_, path)| names_paths && is_known(path))
        .map(|(access, path)| (*access, path.as_str()))
}
