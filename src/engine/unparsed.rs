//! Searches shell text that does not parse for the programs, paths and text that a guard looks for.

use super::conditions::ConditionEvaluator;
use super::context::{EventContext, MatchInput, UnparsedText};
use super::evaluation::{Doubt, Match};
use super::facts::FileKind;
use super::memo::MemoTable;
use super::path_candidates::PathCandidate;
use super::path_match::PathMatcher;
use super::truth::{MatchMode, MatchResult};
use crate::paths;
use crate::pattern::Wildcard;
use crate::rules::{Condition, Granularity, Rule};

/// An uncertain match for each piece of shell text that does not parse, but contains the words that `rule` looks for.
pub fn mentions<'a>(
    rule: &Rule,
    table: &MemoTable,
    context: &'a EventContext<'a>,
    matcher: &'a PathMatcher<'a>,
) -> Vec<Match> {
    let needs_parse = |condition: &Condition| {
        condition.key().granularity() >= Granularity::Command || condition.is_per_file_exists()
    };
    let mut matches = Vec::new();
    for unparsed in context.unparsed() {
        let is_mentioned =
            |condition: &Condition| is_mentioned(condition, unparsed, &context.event.cwd, matcher);
        if !rule.conditions.some_branch_passes(&is_mentioned) {
            continue;
        }
        // Conditions on the agent, the tool or the branch can still be evaluated, and must hold.
        let input = MatchInput { call: context.calls.get(unparsed.call), ..MatchInput::default() };
        let mut evaluator = ConditionEvaluator::new(context, matcher, input);
        let mut others = table.0.iter().filter(|memo| !memo.condition.any(&needs_parse));
        if others.all(|memo| !evaluator.condition_in(table, memo, MatchMode::Block).is_no()) {
            matches.push(Match {
                doubt: Some(Doubt::Unparsed),
                call: Some(unparsed.call),
                spans: vec![unparsed.span.clone()],
                ..Match::default()
            });
        }
    }
    matches
}

/// Whether the unparsed text has the words that `condition` looks for. `None` if the condition tests no such words.
fn is_mentioned(
    condition: &Condition,
    unparsed: &UnparsedText,
    cwd: &str,
    matcher: &PathMatcher,
) -> Option<bool> {
    let UnparsedText { text, words, .. } = unparsed;
    let deletes = |word: &String| crate::shell::can_delete(paths::file_name(word));
    if matches!(condition, Condition::Deletes(_)) && !words.iter().any(deletes) {
        return Some(false);
    }
    if let Some((accesses, patterns)) = condition.paths() {
        return Some(words.iter().any(|word| {
            let path = paths::join(cwd, &paths::expand_user_tilde(word, matcher.facts.home()));
            let candidate = PathCandidate::exact(&paths::tidy(&path), FileKind::Directory);
            matcher.matches(patterns, &candidate, accesses[0], MatchMode::Block) != Ok(MatchResult::NO)
        }));
    }
    let has_word = |wildcard: &Wildcard| words.iter().any(|word| wildcard.matches(word));
    match condition {
        Condition::Command(patterns) => Some(patterns.iter().any(|pattern| {
            words.iter().any(|word| pattern.program.matches(paths::file_name(word)))
                && pattern.subcommand.iter().all(|alternatives| alternatives.iter().any(has_word))
        })),
        Condition::CommandRegex(regexes)
        | Condition::Stdin(regexes)
        | Condition::Message(regexes)
        | Condition::Content(regexes) => {
            Some(regexes.iter().any(|regex| text.lines().any(|line| regex.find(line.trim()).is_some())))
        }
        _ => None,
    }
}
