//! Matches a command's program, flags and operands.

use super::truth::{MatchMode, MatchResult, Truth};
use crate::effects::{Command, Flag, Operand, Span};
use crate::pattern::Wildcard;
use crate::rules::{CommandPattern, FlagPattern, WordPattern, Words};
use crate::text::{UNKNOWN, is_known};

/// A rule that names a program without a directory also matches that program in these directories.
const SYSTEM_DIRECTORIES: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/usr/sbin"];

/// Values that switch a flag off.
const OFF_VALUES: [&str; 4] = ["false", "no", "none", "off"];

/// The lengths of a bundle of short flags, such as `-rf`. More letters after one dash are a word, as in `-delete`.
const BUNDLE_LENGTHS: std::ops::RangeInclusive<usize> = 2..=4;

/// An unknown word is assumed to be an ordinary name, so it never matches a pattern that starts with one of these.
const UNUSUAL_STARTS: [char; 4] = ['+', '-', ':', '.'];

/// A word of a command that a condition matched.
#[derive(Debug, Clone, PartialEq)]
pub struct MatchedWord {
    pub role: WordRole,
    /// The word, unquoted.
    pub text: String,
    pub span: Span,
}

impl MatchedWord {
    fn new(role: WordRole, text: &str, span: &Span) -> Self {
        Self { role, text: text.to_owned(), span: span.clone() }
    }
}

/// The part of a rule that matched a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WordRole {
    /// The `command` condition matched the word as the program.
    Program,
    /// The `command` condition matched the word as a subcommand.
    Subcommand,
    /// The `flags` or `args` condition matched the word.
    Argument,
}

pub struct CommandMatch {
    pub result: MatchResult,
    pub words: Vec<MatchedWord>,
    /// The number of leading operands that the subcommand takes up, including option values before it.
    pub subcommand_len: usize,
}

fn word(wildcard: &Wildcard, text: &str) -> MatchResult {
    if wildcard.matches(text) {
        // The pattern `*` matches even an unknown program. Don't count that as evidence that the rule applies.
        MatchResult { truth: Truth::Yes, evidence: !text.trim_matches(UNKNOWN).is_empty() }
    } else if is_known(text) || (text.starts_with(UNKNOWN) && wildcard.as_str().starts_with(UNUSUAL_STARTS)) {
        MatchResult::NO
    } else if wildcard.may_match(text) {
        MatchResult::UNKNOWN
    } else {
        MatchResult::NO
    }
}

/// Whether `text` is among `words`.
pub fn words(words: &Words, text: &str) -> MatchResult {
    let mut result = MatchResult::NO;
    for WordPattern { wildcard, negated } in &words.0 {
        let matched = word(wildcard, text);
        result = if *negated { result.and(matched.as_exemption()) } else { result.max(matched) };
    }
    result
}

/// The best match of `command` among `patterns`.
pub fn command(patterns: &[CommandPattern], command: &Command, mode: MatchMode) -> Option<CommandMatch> {
    if command.inert && mode == MatchMode::Block {
        return None;
    }
    patterns
        .iter()
        .filter_map(|pattern| match_command(pattern, command, mode))
        .max_by_key(|found| (found.result, found.subcommand_len))
}

fn match_command(pattern: &CommandPattern, command: &Command, mode: MatchMode) -> Option<CommandMatch> {
    let mut result = word(&pattern.program, &command.program);
    if result.is_no() {
        return None;
    }
    let written = command.words.first()?;
    if mode == MatchMode::Exempt && !is_in_directory(pattern.directory.as_deref(), &written.text) {
        return None;
    }
    let mut matched = vec![MatchedWord::new(WordRole::Program, &written.text, &written.span)];
    let mut subcommand_len = 0;
    for alternatives in &pattern.subcommand {
        let test =
            |operand: &Operand| MatchResult::best(alternatives.iter().map(|it| word(it, &operand.text)));
        // Look for the subcommand among the operands. An operand after an unknown option may be that option's value, so
        // the next one is tried too.
        let rest = &command.operands[subcommand_len..];
        let certain = rest.iter().position(|operand| !operand.may_be_value);
        let candidates = rest.iter().enumerate().take(certain.map_or(rest.len(), |certain| certain + 1));
        let (index, operand) = candidates.rev().max_by_key(|(_, operand)| test(operand))?;
        let is_ambiguous = mode == MatchMode::Exempt && certain != Some(0) && rest.len() > 1;
        let position = if is_ambiguous { MatchResult::UNKNOWN } else { MatchResult::YES_WITHOUT_EVIDENCE };
        result = result.and(test(operand)).and(position);
        matched.push(MatchedWord::new(WordRole::Subcommand, &operand.text, &operand.span));
        subcommand_len += index + 1;
    }
    (!result.is_no()).then_some(CommandMatch { result, words: matched, subcommand_len })
}

/// Whether the program is run by its bare name or from a system directory, so that the name can be trusted.
pub fn is_system_program(command: &Command) -> bool {
    command.words.first().is_some_and(|written| is_in_directory(None, &written.text))
}

/// Whether the program is run from the directory that the rule expects. A `/tmp/ls` must not pass for `ls`.
fn is_in_directory(expected: Option<&str>, written: &str) -> bool {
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
    mode: MatchMode,
    matched: &mut Vec<MatchedWord>,
) -> MatchResult {
    let results = command.flags.iter().map(|given| {
        let result = MatchResult::best(patterns.iter().map(|pattern| flag(pattern, given, mode)));
        matched.extend(matched_argument(result, &given.name, &given.span));
        result
    });
    let result = MatchResult::best(results);
    if result.truth != Truth::Yes
        && let Some(letters) = patterns.iter().find_map(|pattern| bundle(pattern, command))
    {
        matched.extend(letters);
        return MatchResult::YES;
    }
    result
}

/// Matches a pattern such as `-rf` against its separate flags, so that `-f -r` and `-fr` match too.
fn bundle(pattern: &FlagPattern, command: &Command) -> Option<Vec<MatchedWord>> {
    let name = pattern.name.literal().filter(|_| pattern.value.is_none())?;
    let letters = name.strip_prefix('-').filter(|letters| {
        BUNDLE_LENGTHS.contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
    })?;
    let given = |letter| command.flags.iter().find(|flag| flag.name.as_bytes() == [b'-', letter]);
    letters.bytes().map(|letter| matched_argument(MatchResult::YES, name, &given(letter)?.span)).collect()
}

fn flag(pattern: &FlagPattern, given: &Flag, mode: MatchMode) -> MatchResult {
    let name = word(&pattern.name, &given.name);
    let value = match (&pattern.value, &given.value) {
        _ if name.is_no() => MatchResult::NO,
        (Some(expected), Some(value)) => word(expected, value),
        (Some(_), None) => MatchResult::NO,
        (None, Some(value)) if given.name.starts_with("--") => match mode {
            _ if OFF_VALUES.iter().any(|off| off.eq_ignore_ascii_case(value)) => MatchResult::NO,
            MatchMode::Exempt if value == "0" || !is_known(value) => MatchResult::UNKNOWN,
            _ => MatchResult::YES_WITHOUT_EVIDENCE,
        },
        (None, _) => MatchResult::YES_WITHOUT_EVIDENCE,
    };
    name.and(value)
}

/// Whether one of `operands` is among `patterns`.
pub fn args(patterns: &Words, operands: &[Operand], matched: &mut Vec<MatchedWord>) -> MatchResult {
    let results = operands.iter().map(|operand| {
        let result = words(patterns, &operand.text);
        matched.extend(matched_argument(result, &operand.text, &operand.span));
        result
    });
    MatchResult::best(results)
}

fn matched_argument(result: MatchResult, text: &str, span: &Span) -> Option<MatchedWord> {
    (!result.is_no()).then(|| MatchedWord::new(WordRole::Argument, text, span))
}
