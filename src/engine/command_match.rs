//! Matches a command's program, flags and operands.

use super::truth::{Finding, MatchMode, Truth};
use crate::effects::{Command, Flag, Operand, Span};
use crate::pattern::Wildcard;
use crate::rules::{CommandPattern, FlagPattern, WordPattern, Words};
use crate::text::{UNKNOWN, is_known};

/// A bare name also means the program in one of these.
const SYSTEM_DIRECTORIES: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/usr/sbin"];

/// Values that switch a flag off.
const OFF: [&str; 4] = ["false", "no", "none", "off"];

/// After one dash, more letters than this are a word, as in `-delete`.
const BUNDLE_LENGTHS: std::ops::RangeInclusive<usize> = 2..=4;

/// An unknown word is taken for an ordinary name, not for one that starts with these.
const UNUSUAL_STARTS: [char; 4] = ['+', '-', ':', '.'];

/// A word of a command that a condition matched.
#[derive(Debug, Clone, PartialEq)]
pub struct Mark {
    /// What the word is to the rule.
    pub role: Role,
    /// The word, unquoted.
    pub text: String,
    /// Where it is written.
    pub span: Span,
}

/// Which condition matched a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `command`, as the program.
    Program,
    /// `command`, as a subcommand word.
    Subcommand,
    /// `flags` or `args`.
    Argument,
}

/// How a command fits a `command` condition.
pub struct Fit {
    pub finding: Finding,
    pub marks: Vec<Mark>,
    /// How many operands the subcommand words took up.
    pub taken: usize,
}

fn word(wildcard: &Wildcard, text: &str) -> Finding {
    if wildcard.matches(text) {
        // `*` matches an unknown word too, which proves nothing.
        Finding { truth: Truth::Yes, evidence: !text.trim_matches(UNKNOWN).is_empty() }
    } else if is_known(text) || (text.starts_with(UNKNOWN) && wildcard.as_str().starts_with(UNUSUAL_STARTS)) {
        Finding::NO
    } else if wildcard.may_match(text) {
        Finding::OPEN
    } else {
        Finding::NO
    }
}

/// Whether `text` is among `words`.
pub fn words(words: &Words, text: &str) -> Finding {
    words.0.iter().fold(Finding::NO, |so_far, WordPattern { wildcard, negated }| match negated {
        true => so_far.and(word(wildcard, text).as_exception()),
        false => so_far.max(word(wildcard, text)),
    })
}

/// The best fit of `command` to one of `patterns`.
pub fn command(patterns: &[CommandPattern], command: &Command, stance: MatchMode) -> Option<Fit> {
    if command.inert && stance == MatchMode::Guarding {
        return None;
    }
    patterns
        .iter()
        .filter_map(|pattern| fit(pattern, command, stance))
        .max_by_key(|fit| (fit.finding, fit.taken))
}

fn fit(pattern: &CommandPattern, command: &Command, stance: MatchMode) -> Option<Fit> {
    let mut finding = word(&pattern.program, &command.program);
    if finding.is_no() {
        return None;
    }
    let written = command.words.first()?;
    if stance == MatchMode::Excusing && !is_from(pattern.directory.as_deref(), &written.text) {
        return None;
    }
    let mut marks =
        vec![Mark { role: Role::Program, text: written.text.to_string(), span: written.span.clone() }];
    let mut taken = 0;
    for alternatives in &pattern.subcommand {
        let test = |operand: &Operand| {
            alternatives.iter().map(|wildcard| word(wildcard, &operand.text)).max().unwrap_or(Finding::NO)
        };
        // The word is the next sure operand, or one before it that may be an option's value.
        let rest = &command.operands[taken..];
        let sure = rest.iter().position(|operand| !operand.may_be_value);
        let candidates = rest.iter().enumerate().take(sure.map_or(rest.len(), |sure| sure + 1));
        let (index, operand) = candidates.rev().max_by_key(|(_, operand)| test(operand))?;
        let is_ambiguous = stance == MatchMode::Excusing && sure != Some(0) && rest.len() > 1;
        finding = finding.and(test(operand)).and(if is_ambiguous { Finding::OPEN } else { Finding::GIVEN });
        marks.push(Mark {
            role: Role::Subcommand,
            text: operand.text.to_string(),
            span: operand.span.clone(),
        });
        taken += index + 1;
    }
    (!finding.is_no()).then_some(Fit { finding, marks, taken })
}

/// Whether the program's bare name can be taken at its word.
pub fn is_what_its_name_says(command: &Command) -> bool {
    command.words.first().is_some_and(|written| is_from(None, &written.text))
}

/// Whether the program is run from where the rule says. Anyone can leave a file called `ls` in `/tmp`.
fn is_from(expected: Option<&str>, written: &str) -> bool {
    let directory = written.rsplit_once(['/', '\\']).map(|(directory, _)| directory);
    match (expected, directory) {
        (None, None) => true,
        (None, Some(directory)) => SYSTEM_DIRECTORIES.contains(&directory),
        (Some(_), None) => false,
        (Some(expected), Some(directory)) => {
            Wildcard::lenient(expected.trim_start_matches("./")).matches(directory.trim_start_matches("./"))
        }
    }
}

/// Whether some flag of `command` is among `patterns`.
pub fn flags(
    patterns: &[FlagPattern],
    command: &Command,
    stance: MatchMode,
    marks: &mut Vec<Mark>,
) -> Finding {
    let findings = command.flags.iter().map(|given| {
        let finding =
            patterns.iter().map(|pattern| flag(pattern, given, stance)).max().unwrap_or(Finding::NO);
        marks.extend(mark(finding, &given.name, &given.span));
        finding
    });
    let finding = findings.max().unwrap_or(Finding::NO);
    if finding.truth != Truth::Yes
        && let Some(letters) = patterns.iter().find_map(|pattern| bundle(pattern, command))
    {
        marks.extend(letters);
        return Finding::YES;
    }
    finding
}

/// A pattern such as `-rf` also means its letters, in any order and apart.
fn bundle(pattern: &FlagPattern, command: &Command) -> Option<Vec<Mark>> {
    let name = pattern.name.literal().filter(|_| pattern.value.is_none())?;
    let letters = name.strip_prefix('-').filter(|letters| {
        BUNDLE_LENGTHS.contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
    })?;
    let given = |letter| command.flags.iter().find(|flag| flag.name.as_bytes() == [b'-', letter]);
    letters.bytes().map(|letter| mark(Finding::YES, name, &given(letter)?.span)).collect()
}

fn flag(pattern: &FlagPattern, given: &Flag, stance: MatchMode) -> Finding {
    let name = word(&pattern.name, &given.name);
    let value = match (&pattern.value, &given.value) {
        _ if name.is_no() => Finding::NO,
        (Some(expected), Some(value)) => word(expected, value),
        (Some(_), None) => Finding::NO,
        (None, Some(value)) if given.name.starts_with("--") => match stance {
            _ if OFF.iter().any(|off| off.eq_ignore_ascii_case(value)) => Finding::NO,
            MatchMode::Excusing if value == "0" || !is_known(value) => Finding::OPEN,
            _ => Finding::GIVEN,
        },
        (None, _) => Finding::GIVEN,
    };
    name.and(value)
}

/// Whether one of `operands` is among `patterns`.
pub fn args(patterns: &Words, operands: &[Operand], marks: &mut Vec<Mark>) -> Finding {
    let findings = operands.iter().map(|operand| {
        let finding = words(patterns, &operand.text);
        marks.extend(mark(finding, &operand.text, &operand.span));
        finding
    });
    findings.max().unwrap_or(Finding::NO)
}

fn mark(finding: Finding, text: &str, span: &Span) -> Option<Mark> {
    (!finding.is_no()).then(|| Mark { role: Role::Argument, text: text.to_owned(), span: span.clone() })
}
