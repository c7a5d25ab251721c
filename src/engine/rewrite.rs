//! Puts a rule's text in place of the words that it matched, and keeps every other byte.

use std::collections::BTreeMap;

use super::command_match::{MatchedWord, WordRole};
use super::evaluation::Match;
use super::facts::Fact;
use crate::effects::Span;
use crate::event::Event;
use crate::rules::template::{Placeholder, Template};
use crate::text::{ShellText, shell_quote};

pub struct Edit {
    span: Span,
    text: String,
}

/// A rewrite's text, with each value in it quoted as one word.
pub fn replacement(
    template: &Template,
    event: &Event,
    branch: impl FnOnce() -> Fact<Option<String>>,
) -> Fact<String> {
    let needs_branch = template.uses(|placeholder| matches!(placeholder, Placeholder::Branch));
    let branch = if needs_branch { branch()? } else { None };
    Ok(template.fill(|placeholder, _| {
        let value = match placeholder {
            Placeholder::Branch => branch.clone().unwrap_or_default(),
            Placeholder::Field(path) => event.field(path)?.into_owned(),
            _ => return None,
        };
        Some(shell_quote(&ShellText::literal(&value)))
    }))
}

/// The edits that put `replacement` in place of one match. There are none if `text` has the replacement already.
///
/// Returns `None` if a matched word does not appear verbatim in `text`, as when the word comes from a variable.
pub fn edits(text: &str, found: &Match, replacement: &str) -> Option<Vec<Edit>> {
    let mut words: Vec<&MatchedWord> = found.words.iter().flat_map(|words| words.iter()).collect();
    // A rewrite that starts with `-` replaces only the matched flags and operands. For example, `--force-with-lease`
    // replaces `--force` and leaves `git push` alone.
    if replacement.starts_with('-') && words.iter().any(|word| word.role == WordRole::Argument) {
        words.retain(|word| word.role == WordRole::Argument);
    }
    words.sort_by_key(|word| word.span.start);
    words.dedup();
    let is_verbatim = |word: &&MatchedWord| {
        text.get(word.span.clone()).is_some_and(|written| written.trim_matches(['"', '\'']) == word.text)
    };
    if !words.iter().all(is_verbatim) {
        return None;
    }
    let (first, last) = (words.first()?, words.last()?);
    if is_in_place(text, first.span.start..last.span.end, replacement) {
        return Some(Vec::new());
    }

    // Options before the subcommand stay before it: `npm --prefix web install`.
    let subcommand = words.iter().position(|word| word.role == WordRole::Subcommand);
    let (head, tail) = match subcommand.and(replacement.trim().split_once(' ')) {
        Some((head, tail)) => (head, Some(tail)),
        None => (replacement, None),
    };
    let mut edits = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let mut span = word.span.clone();
        let new_text = match tail {
            _ if index == 0 => head,
            Some(tail) if Some(index) == subcommand => tail,
            // Other matched words are removed, with the space before them.
            _ => {
                span.start = text[..span.start].trim_end_matches([' ', '\t']).len();
                ""
            }
        };
        edits.push(Edit { span, text: new_text.to_owned() });
    }
    Some(edits)
}

/// Whether the words at `span` are already part of `replacement`, as `pytest` is in `uv run pytest`.
fn is_in_place(text: &str, span: Span, replacement: &str) -> bool {
    replacement.match_indices(&text[span.clone()]).any(|(at, words)| {
        let after = text[span.end..].strip_prefix(&replacement[at + words.len()..]);
        text[..span.start].ends_with(&replacement[..at])
            && after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
    })
}

/// Applies `edits`, which are in the order of their rules. Where two overlap, the earlier rule wins.
pub fn apply(text: &str, edits: Vec<Edit>) -> String {
    let mut by_start: BTreeMap<usize, Edit> = BTreeMap::new();
    for edit in edits {
        let previous = by_start.range(..edit.span.end).next_back();
        if previous.is_none_or(|(_, previous)| previous.span.end <= edit.span.start) {
            by_start.insert(edit.span.start, edit);
        }
    }
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in by_start.values() {
        result.push_str(&text[copied..edit.span.start]);
        result.push_str(&edit.text);
        copied = edit.span.end;
    }
    result + &text[copied..]
}
