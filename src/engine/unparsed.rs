//! Looks for a guard rule's concerns in shell text that does not parse.

use std::collections::HashSet;

use super::Kind;
use super::outcome::{Doubt, Match};
use super::path_match::Ground;
use super::reading::Reading;
use super::scene::Scene;
use super::truth::Stance;
use crate::paths;
use crate::rules::{Condition, Rule};

/// A match for each stretch of unparsed text that names a program, path or text that `rule` looks for.
pub fn mentions(rule: &Rule, scene: &Scene, ground: &Ground) -> Vec<Match> {
    let stretches = scene
        .calls
        .iter()
        .flat_map(|call| call.effects.unparsed.iter().map(|unparsed| (call.index, unparsed)));
    let named = stretches.filter(|(_, unparsed)| {
        let text = unparsed.text.replace(['"', '\'', '\\'], "").replace("${HOME}", "~").replace("$HOME", "~");
        let words: HashSet<&str> = text
            .split(|c: char| c.is_whitespace() || ";&|()<>`=".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        rule.conditions.suggest(&|condition| is_named(condition, &text, &words, &scene.event.cwd, ground))
    });
    let found = |(call, unparsed): (usize, &crate::effects::Unparsed)| Match {
        doubt: Some(Doubt::Unparsed),
        call: Some(call),
        spans: vec![unparsed.span.clone()],
        ..Match::default()
    };
    named.map(found).collect()
}

/// None for a condition that says nothing about the text.
fn is_named(
    condition: &Condition,
    text: &str,
    words: &HashSet<&str>,
    cwd: &str,
    ground: &Ground,
) -> Option<bool> {
    if let Some((accesses, patterns)) = condition.paths() {
        let locate = |word: &str| match word.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", ground.facts.home()),
            None => paths::join(cwd, word),
        };
        let mut readings =
            words.iter().map(|word| Reading::plain(&paths::tidy(&locate(word)), Kind::Directory));
        return Some(
            readings
                .any(|reading| !ground.finding(patterns, &reading, accesses[0], Stance::Guarding).is_no()),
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
