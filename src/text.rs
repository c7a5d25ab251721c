//! Small operations on text that several layers share.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

/// Stands for text that can't be known before the call runs, such as the value of `$X`.
pub const UNKNOWN: char = '\0';

/// Replaces a real NUL, which would read as [`UNKNOWN`]. This is ASCII's SUB: it is one byte long too,
/// so offsets stay valid.
pub const NUL_SUBSTITUTE: char = '\x1a';

/// Text in which [`UNKNOWN`] marks the parts that are only known when the call runs.
#[derive(Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct ShellText(String);

impl ShellText {
    /// Wraps text in which every NUL already means [`UNKNOWN`].
    pub fn new(encoded: impl Into<String>) -> Self {
        Self(encoded.into())
    }

    /// Wraps text that is fully known, such as a payload's. A real NUL becomes [`NUL_SUBSTITUTE`].
    pub fn literal(text: &str) -> Self {
        Self(text.replace(UNKNOWN, NUL_SUBSTITUTE.encode_utf8(&mut [0])))
    }
}

/// Lets newtypes of `String` be read, compared, looked up and shown as `str`.
macro_rules! impl_str_newtype {
    ($($name:ty),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<std::path::Path> for $name {
            fn as_ref(&self) -> &std::path::Path {
                self.0.as_ref()
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.0 == other
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl PartialEq<$name> for &str {
            fn eq(&self, other: &$name) -> bool {
                *self == other.0
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }
    )*};
}
pub(crate) use impl_str_newtype;

impl_str_newtype!(ShellText);

/// Whether a [`ShellText`], or a part of one, holds no [`UNKNOWN`].
pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// Whether a shell would take `text` for the name of a variable.
pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Quotes `text` as one word for a POSIX shell.
pub fn shell_quote(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"%+,-./:@_".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Makes text safe for a terminal. Line breaks and tabs are kept, but characters that could move the cursor or reorder
/// the line are shown as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            UNKNOWN => shown.push_str("<unknown>"),
            _ if is_terminal_control(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    Cow::Owned(shown)
}

fn is_terminal_control(character: char) -> bool {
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

/// The lines that `after` has and `before` lacks, with their line endings. A line that only moved is not new.
pub fn new_lines(before: &str, after: &str) -> String {
    fn bare(line: &str) -> &str {
        line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
    }
    let mut unclaimed: HashMap<&str, usize> = HashMap::new();
    for line in before.split_inclusive('\n') {
        *unclaimed.entry(bare(line)).or_default() += 1;
    }
    let mut new = String::new();
    for line in after.split_inclusive('\n') {
        match unclaimed.get_mut(bare(line)) {
            Some(count @ 1..) => *count -= 1,
            _ => new.push_str(line),
        }
    }
    new
}

/// The words of a name such as `PreToolUse` or `read_file`, in lower case.
pub fn words_of_name(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for letter in name.chars() {
        if follows_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        follows_lowercase = letter.is_lowercase();
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).map(str::to_owned).collect()
}

/// Joins the first `most` of `names` with commas, and says how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// The lines of `text` that are not blank, without their indentation.
pub fn distinct_lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
}

/// Whether fewer than half of the lines in `old` remain in `new`.
pub fn is_mostly_gone(old: &HashSet<&[u8]>, new: &HashSet<&[u8]>) -> bool {
    old.intersection(new).count() * 2 < old.len()
}

/// A number with its noun, in the plural if need be.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The known name that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(similarity, _)| *similarity > 0.8)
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

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jb"), r"a\u{1b}[2Jb");
    }
}
