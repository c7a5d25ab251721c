//! Looks for a guard rule's concerns in shell text that does not parse.

use std::collections::HashSet;

use super::Kind;
use super::conditions::Trial;
use super::context::{EventContext, Subject};
use super::memo::Memo;
use super::outcome::{Doubt, Match};
use super::path_candidates::PathCandidate;
use super::path_match::PathMatcher;
use super::truth::MatchMode;
use crate::effects::{Span, Unparsed};
use crate::paths;
use crate::rules::{Condition, Granularity, Rule};

/// One stretch of text that does not parse, without its quotes.
pub struct Stretch {
    call: usize,
    span: Span,
    text: String,
    words: Vec<String>,
}

impl Stretch {
    pub fn new(call: usize, unparsed: &Unparsed) -> Self {
        let text = unparsed.text.replace(['"', '\'', '\\'], "").replace("${HOME}", "~").replace("$HOME", "~");
        let words: HashSet<&str> = text
            .split(|c: char| c.is_whitespace() || ";&|()<>`=".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let words = words.into_iter().map(str::to_owned).collect();
        Self { call, span: unparsed.span.clone(), text, words }
    }
}

/// A match for each stretch that names a program, path or text that `rule` looks for.
pub fn mentions<'a>(rule: &Rule, scene: &'a EventContext<'a>, ground: &'a PathMatcher<'a>) -> Vec<Match> {
    let memo = Memo::default();
    // A rule for another agent, tool or branch stays one, whatever the text is.
    let applies = |stretch: &Stretch| {
        let subject = Subject { call: scene.calls.get(stretch.call), ..Subject::default() };
        let mut trial = Trial::new(scene, ground, &memo, subject);
        let table = &rule.conditions;
        let is_in_the_text = |condition: &Condition| {
            condition.key().granularity() >= Granularity::Command || condition.is_per_file_exists()
        };
        let mut circumstances = table.0.iter().filter(|condition| !condition.any(&is_in_the_text));
        circumstances.all(|condition| !trial.condition_in(table, condition, MatchMode::Guarding).is_no())
    };
    let named = scene.stretches().iter().filter(|stretch| {
        rule.conditions
            .some_branch_passes(&|condition| is_named(condition, stretch, &scene.event.cwd, ground))
            && applies(stretch)
    });
    let found = |stretch: &Stretch| Match {
        doubt: Some(Doubt::Unparsed),
        call: Some(stretch.call),
        spans: vec![stretch.span.clone()],
        ..Match::default()
    };
    named.map(found).collect()
}

/// None for a condition that says nothing about the text.
fn is_named(condition: &Condition, stretch: &Stretch, cwd: &str, ground: &PathMatcher) -> Option<bool> {
    let Stretch { text, words, .. } = stretch;
    if let Some((accesses, patterns)) = condition.paths() {
        let locate = |word: &str| paths::join(cwd, &paths::expand_user_tilde(word, ground.facts.home()));
        let mut readings =
            words.iter().map(|word| PathCandidate::plain(&paths::tidy(&locate(word)), Kind::Directory));
        return Some(
            readings
                .any(|reading| !ground.finding(patterns, &reading, accesses[0], MatchMode::Guarding).is_no()),
        );
    }
    match condition {
        Condition::Command(patterns) => Some(patterns.iter().any(|pattern| {
            words.iter().any(|word| pattern.program.matches(paths::file_name(word)))
                && pattern
                    .subcommand
                    .iter()
                    .all(|choices| choices.iter().any(|choice| words.iter().any(|word| choice.matches(word))))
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
