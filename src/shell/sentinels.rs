//! Marks that travel inside text while it is analysed.
//!
//! A live `*` must stay apart from a quoted one through variables, pipes, `xargs` and nested shells.
//! So each is a character of its own, from the range that Unicode reserves for internal use. No mark
//! leaves this module's parent: [`plain`] and [`to_path`] spell them out.

use crate::effects::PathUse;
use crate::text::UNKNOWN;

/// A live `*`.
pub const STAR: char = '\u{fdd0}';
/// A live `?`.
pub const ONE: char = '\u{fdd1}';
/// A live `[`.
pub const CLASS: char = '\u{fdd2}';
/// Takes no room, and lets the wildcards around it match a leading dot.
pub const HIDDEN: char = '\u{fdd3}';
/// After a directory and a slash: everything below it.
pub const ALL: char = '\u{fdd4}';
/// An unknown number, date or the like. Unlike [`UNKNOWN`] it can't be empty or hold a `..`.
pub const STAMP: char = '\u{fdd5}';
/// Starts an array's text, and ends each of its elements.
pub const ELEMENT: char = '\u{fdd6}';

/// `?*`: some of the names in a directory, where a plain `*` would say all of them.
pub const SOME: &str = "\u{fdd1}\u{fdd0}";

/// Every mark starts with this byte, so that a quick search rules them all out.
const LEAD_BYTE: u8 = 0xef;

fn may_have_marks(text: &str) -> bool {
    // The `memchr` crate would first probe the processor, which is slow in a virtual machine.
    text.as_bytes().contains(&LEAD_BYTE)
}

/// Whether `text` stands for any number of paths.
pub fn is_pattern(text: &str) -> bool {
    may_have_marks(text) && text.contains([STAR, ONE, CLASS, ALL])
}

/// The mark for a wildcard; any other character stays.
pub fn live(character: char) -> char {
    match character {
        '*' => STAR,
        '?' => ONE,
        '[' => CLASS,
        _ => character,
    }
}

/// Makes the wildcards of a pattern live.
pub fn pattern(text: &str) -> String {
    settle(text.chars().map(live).collect())
}

/// Turns each `[` that no `]` closes back into text.
pub fn settle(mut text: String) -> String {
    let open_from = text.rfind(']').unwrap_or(0);
    if may_have_marks(&text[open_from..]) {
        let rest = text.split_off(open_from);
        text.push_str(&rest.replace(CLASS, "["));
    }
    text
}

/// The text as a rule sees it.
pub fn plain(text: &str) -> String {
    if !may_have_marks(text) {
        return text.to_owned();
    }
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            STAR => plain.push('*'),
            ONE => plain.push('?'),
            CLASS => plain.push('['),
            ALL => plain.push_str("**"),
            STAMP => plain.push(UNKNOWN),
            ELEMENT => plain.push(' '),
            HIDDEN => {}
            _ => plain.push(character),
        }
    }
    plain
}

/// The path or the pattern that an absolute `path` stands for.
pub fn to_path(path: &str) -> PathUse {
    let tree = path.strip_suffix(ALL).and_then(|directory| directory.strip_suffix('/'));
    let path = tree.map_or(path, |directory| if directory.is_empty() { "/" } else { directory });
    let glob = is_pattern(path);
    let mut spelled = String::with_capacity(path.len());
    for character in path.chars() {
        match character {
            '*' | '?' | '[' | '\\' if glob => spelled.extend(['\\', character]),
            ALL => spelled.push_str("**/*"),
            // Which number it is changes nothing about where the path leads.
            STAMP => spelled.push('0'),
            _ => spelled.push(character),
        }
    }
    PathUse {
        path: plain(&spelled),
        glob,
        matches_hidden: glob && path.contains([HIDDEN, ALL]),
        recursive: tree.is_some(),
        ..PathUse::default()
    }
}
