//! Small operations on text that several layers share.

use std::borrow::Cow;

/// Stands for a stretch of text that can't be known before the call runs, such as the value of `$X`.
///
/// No argument or path can hold a NUL, so it never collides with real text.
pub const UNKNOWN: char = '\0';

/// Whether every part of `text` is known.
pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// Makes text safe for a terminal. Line breaks and tabs stay; what could move the cursor or reorder
/// the line is spelled out.
///
/// ```
/// assert_eq!(rulehook::text::printable("a\x1b[2Jb"), r"a\u{1b}[2Jb");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            UNKNOWN => shown.push_str("<unknown>"),
            _ if steers_terminal(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    Cow::Owned(shown)
}

fn steers_terminal(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Cuts `text` to at most `limit` bytes, keeping its start and its end.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = " […] ";
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let Some(room) = limit.checked_sub(GAP.len()) else {
        return Cow::Borrowed(&text[..text.floor_char_boundary(limit)]);
    };
    let head = &text[..text.floor_char_boundary(room - room / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - room / 2)..];
    Cow::Owned(format!("{head}{GAP}{tail}"))
}

/// A number with its noun, in the plural if need be.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `bytes` in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The known name that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_text_fits_its_limit_and_keeps_both_ends() {
        let text = format!("start {} end", "é".repeat(100));
        for limit in 0..text.len() {
            assert!(shorten(&text, limit).len() <= limit);
        }
        let short = shorten(&text, 40);
        assert!(short.starts_with("start") && short.ends_with("end"));
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("comand", ["command", "content"]), Some("command"));
        assert_eq!(nearest("banana", ["command", "content"]), None);
    }
}
