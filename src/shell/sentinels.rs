//! Characters that stand for something other than themselves while text is interpreted.
//!
//! An unquoted `*` must stay distinct from a quoted one as it passes through variables, pipes, `xargs`
//! and nested shells. Giving it a character of its own lets all of those work on ordinary strings.
//! The sentinels are Unicode noncharacters. Text from outside goes through [`escape`], and text that
//! leaves in the effects goes through [`decode`] or [`decode_path`].

use std::ops::RangeInclusive;

use crate::effects::PathUse;
use crate::text::{ShellText, UNKNOWN};

/// The wildcard `*`.
pub const STAR: char = '\u{fdd0}';
/// The wildcard `?`.
pub const QUESTION: char = '\u{fdd1}';
/// The `[` that opens a character class.
pub const BRACKET: char = '\u{fdd2}';
/// Matches no text, but makes the pattern's wildcards match a leading dot, like Bash's `dotglob`.
pub const DOTGLOB: char = '\u{fdd3}';
/// `dir/SUBTREE` stands for the directory and everything below it, as `find dir` prints.
pub const SUBTREE: char = '\u{fdd4}';
/// An unknown number, date or the like. Unlike [`UNKNOWN`], it can't be empty or hold a `..`.
pub const NUMBER: char = '\u{fdd5}';
/// Starts an array's text, and ends each of its elements.
pub const ELEMENT: char = '\u{fdd6}';

/// The pattern `?*`. It means some of the names in a directory, where `*` would mean all of them.
pub const SOME_NAMES: &str = "\u{fdd1}\u{fdd0}";

const SENTINELS: RangeInclusive<char> = STAR..=ELEMENT;
/// The noncharacters that stand in for real occurrences of [`SENTINELS`], in the same order. They
/// are equally long in UTF-8, so spans stay valid.
const ESCAPED: RangeInclusive<char> = '\u{fde8}'..='\u{fdee}';

/// A quick test that rules out most text. In UTF-8, all sentinels and their escapes start with the same byte.
fn may_have_sentinels(text: &str) -> bool {
    // Avoid the `memchr` crate here. It first detects the processor's features, which is slow in a virtual machine.
    text.as_bytes().contains(&0xef)
}

/// Maps a character in `from` to the one at the same position in `to`, and keeps any other.
fn translate(character: char, from: RangeInclusive<char>, to: RangeInclusive<char>) -> char {
    from.zip(to).find(|(from, _)| *from == character).map_or(character, |(_, to)| to)
}

/// Makes text from outside safe to interpret: nothing in it reads as unknown or as a sentinel.
pub fn escape(text: &str) -> String {
    escape_sentinels(&ShellText::literal(text))
}

/// Like [`escape`], for text in which a NUL already means [`UNKNOWN`].
pub fn escape_sentinels(text: &str) -> String {
    if may_have_sentinels(text) { text.chars().map(escape_char).collect() } else { text.to_owned() }
}

pub fn escape_char(character: char) -> char {
    translate(character, SENTINELS, ESCAPED)
}

/// Whether `text` contains a wildcard sentinel, and so may stand for any number of paths.
pub fn is_pattern(text: &str) -> bool {
    may_have_sentinels(text) && text.contains([STAR, QUESTION, BRACKET, SUBTREE])
}

/// The sentinel for `*`, `?` or `[`. Any other character is returned as it is.
pub fn wildcard(character: char) -> char {
    match character {
        '*' => STAR,
        '?' => QUESTION,
        '[' => BRACKET,
        _ => character,
    }
}

/// Reads `text` as a glob, in which every `*`, `?` and `[…]` is a wildcard.
pub fn pattern(text: &str) -> String {
    unmark_unclosed_brackets(text.chars().map(wildcard).collect())
}

/// Turns each [`BRACKET`] that no `]` closes back into an ordinary `[`.
pub fn unmark_unclosed_brackets(mut text: String) -> String {
    let last_close = text.rfind(']').unwrap_or(0);
    if may_have_sentinels(&text[last_close..]) {
        let rest = text.split_off(last_close);
        text.push_str(&rest.replace(BRACKET, "["));
    }
    text
}

/// Replaces the sentinels, which gives the text that rules see.
pub fn decode(text: &str) -> ShellText {
    if !may_have_sentinels(text) {
        return ShellText::new(text);
    }
    let mut decoded = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            STAR => decoded.push('*'),
            QUESTION => decoded.push('?'),
            BRACKET => decoded.push('['),
            SUBTREE => decoded.push_str("**"),
            NUMBER => decoded.push(UNKNOWN),
            ELEMENT => decoded.push(' '),
            DOTGLOB => {}
            _ => decoded.push(translate(character, ESCAPED, SENTINELS)),
        }
    }
    ShellText::new(decoded)
}

/// The path, glob or tree that an absolute `path` stands for.
pub fn decode_path(path: &str) -> PathUse {
    let tree = path.strip_suffix(SUBTREE).and_then(|directory| directory.strip_suffix('/'));
    let path = tree.map_or(path, |directory| if directory.is_empty() { "/" } else { directory });
    let glob = is_pattern(path);
    let mut spelled = String::with_capacity(path.len());
    for character in path.chars() {
        match character {
            '*' | '?' | '[' | '\\' if glob => spelled.extend(['\\', character]),
            SUBTREE => spelled.push_str("**/*"),
            // Use 0 for an unknown number. No number can lead out of the directory, so the path counts as known.
            NUMBER => spelled.push('0'),
            _ => spelled.push(character),
        }
    }
    PathUse {
        path: decode(&spelled),
        glob,
        matches_hidden: glob && path.contains([DOTGLOB, SUBTREE]),
        recursive: tree.is_some(),
        ..PathUse::default()
    }
}
