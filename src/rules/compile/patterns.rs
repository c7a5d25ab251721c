//! Parses the patterns for words, commands and flags. Braces make one text into several patterns.

use crate::pattern::{PatternError, Wildcard};
use crate::rules::{CommandPattern, FlagPattern, WordPattern};

/// Parses `part`, a slice that starts at byte `start` of a longer pattern.
fn wildcards(part: &str, start: usize) -> Result<Vec<Wildcard>, PatternError> {
    Wildcard::parse(part).map_err(|error| error.shifted(start))
}

pub fn word(text: &str) -> Result<Vec<WordPattern>, PatternError> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let start = text.len() - body.len();
    Ok(wildcards(body, start)?
        .into_iter()
        .map(|wildcard| WordPattern { wildcard, negated: start > 0 })
        .collect())
}

pub fn command(text: &str) -> Result<Vec<CommandPattern>, PatternError> {
    let mut start = 0;
    let mut words = Vec::new();
    for spaced in text.split_inclusive(char::is_whitespace) {
        let word = spaced.trim_end();
        let span = start..start + word.len();
        start += spaced.len();
        if word.starts_with('-') {
            return Err(PatternError::new(
                format!("`command` takes no options; add `flags = \"{word}\"` instead"),
                span,
            ));
        } else if matches!(word, "|" | "&&" | "||" | ";" | ">") {
            return Err(PatternError::new("`command` names one command; for a pipe, add `piped_to`", span));
        } else if words.is_empty() && word.contains('=') {
            return Err(PatternError::new(
                format!("`command` starts with a program; add `assigns = \"{word}\"` instead"),
                span,
            ));
        } else if !word.is_empty() {
            words.push(wildcards(word, span.start)?);
        }
    }
    let Some((programs, subcommand)) = words.split_first() else {
        return Err(PatternError::new("the command is empty", 0..text.len()));
    };
    let pattern = |program: &Wildcard| {
        let (directory, name) = program.as_str().rsplit_once('/').unzip();
        let name = name.unwrap_or(program.as_str());
        let program = Wildcard::lenient(name.strip_suffix(".exe").unwrap_or(name));
        CommandPattern { program, directory: directory.map(str::to_owned), subcommand: subcommand.to_vec() }
    };
    Ok(programs.iter().map(pattern).collect())
}

pub fn flag(text: &str) -> Result<Vec<FlagPattern>, PatternError> {
    if text.starts_with(char::is_alphanumeric) || text.is_empty() {
        return Err(PatternError::new("a flag starts with `-`; for other words, use `args`", 0..text.len()));
    }
    if let Some(space) = text.split('=').next().and_then(|name| name.find(char::is_whitespace)) {
        return Err(PatternError::new("write one flag per item, and `=` before a value", space..text.len()));
    }
    let pattern = |whole: Wildcard| {
        let (name, value) = whole.as_str().split_once('=').unzip();
        FlagPattern {
            name: Wildcard::lenient(name.unwrap_or(whole.as_str())),
            value: value.map(Wildcard::lenient),
        }
    };
    Ok(wildcards(text, 0)?.into_iter().map(pattern).collect())
}
