//! Puts a rule's text in place of the words that it matched, and keeps every other byte.

use super::Facts;
use super::command_match::{Mark, Role};
use super::outcome::Match;
use crate::effects::Span;
use crate::event::Event;
use crate::rules::template::{Placeholder, Template};

/// Bytes to replace.
pub type Edit = (Span, String);

/// A rewrite's text, with each value in it quoted as one word.
pub fn replacement(template: &Template, event: &Event, project: &str, facts: &dyn Facts) -> String {
    template.fill(|placeholder, _| {
        let value = match placeholder {
            Placeholder::Branch => facts.branch(project).unwrap_or_default(),
            Placeholder::Field(path) => event.field(path)?.into_owned(),
            _ => return None,
        };
        Some(crate::text::shell_quote(&crate::text::ShellText::literal(&value)))
    })
}

/// The edits that `replacement` comes to for one match; none if the text already reads that way.
///
/// Fails where a matched word is not spelled out in `text`, as when it comes from a variable.
pub fn edits(text: &str, found: &Match, replacement: &str) -> Option<Vec<Edit>> {
    let mut marks: Vec<&Mark> = found.marks.iter().collect();
    // `command = "git push"` with `rewrite = "--force-with-lease"` means the flag alone.
    if replacement.starts_with('-') && marks.iter().any(|mark| mark.role == Role::Argument) {
        marks.retain(|mark| mark.role == Role::Argument);
    }
    marks.sort_by_key(|mark| mark.span.start);
    marks.dedup();
    let is_spelled_out = |mark: &&Mark| {
        text.get(mark.span.clone()).is_some_and(|written| written.trim_matches(['"', '\'']) == mark.text)
    };
    if !marks.iter().all(is_spelled_out) {
        return None;
    }
    let (first, last) = (marks.first()?, marks.last()?);
    if is_in_place(text, first.span.start..last.span.end, replacement) {
        return Some(Vec::new());
    }

    // Options before the subcommand stay before it: `npm --prefix web install`.
    let subcommand = marks.iter().position(|mark| mark.role == Role::Subcommand);
    let (head, tail) = match subcommand.and(replacement.trim().split_once(' ')) {
        Some((head, tail)) => (head, Some(tail)),
        None => (replacement, None),
    };
    let edit = |(index, mark): (usize, &&Mark)| match tail.filter(|_| Some(index) == subcommand) {
        _ if index == 0 => (mark.span.clone(), head.to_owned()),
        Some(tail) => (mark.span.clone(), tail.to_owned()),
        None => (text[..mark.span.start].trim_end_matches([' ', '\t']).len()..mark.span.end, String::new()),
    };
    Some(marks.iter().enumerate().map(edit).collect())
}

/// Whether the words at `span` are already part of `replacement`, as `pytest` is in `uv run pytest`.
fn is_in_place(text: &str, span: Span, replacement: &str) -> bool {
    replacement.match_indices(&text[span.clone()]).any(|(at, words)| {
        let after = text[span.end..].strip_prefix(&replacement[at + words.len()..]);
        text[..span.start].ends_with(&replacement[..at])
            && after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
    })
}

/// `text` with `edits` made. Where two overlap, the earlier rule's stands.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        if span.start >= copied {
            result.push_str(&text[copied..span.start]);
            result.push_str(&replacement);
            copied = span.end;
        }
    }
    result + &text[copied..]
}
