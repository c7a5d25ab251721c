//! Encoded text: Base64, and backslash escapes as `$'…'`, `printf` and most languages read them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::shell::sentinels;

/// The dialect of backslash escapes.
#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    /// The escapes of `$'…'`, a `printf` format or a string literal, in which `\101` is `A` and `\'` is a quote.
    Quote,
    /// The escapes of `echo -e` and `%b`, in which `\0101` is `A`.
    Echo,
}

/// Decodes the escapes in `text`. An escaped NUL becomes a line break, since scripts use NUL to separate items.
pub fn decode(text: &str, kind: Escapes) -> String {
    let mut decoded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        decoded.push_str(before);
        let (character, length) = escape(after, kind).unwrap_or(('\\', 0));
        decoded.push(if character == '\0' { '\n' } else { sentinels::escape_char(character) });
        rest = &after[length..];
    }
    decoded + rest
}

/// The character for the escape that `text` starts with, and that escape's length.
fn escape(text: &str, kind: Escapes) -> Option<(char, usize)> {
    let number = |skip: usize, radix: u32, most: usize| {
        let end = skip + text[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        Some((char::from_u32(u32::from_str_radix(&text[skip..end], radix).ok()?)?, end))
    };
    let character = match text.chars().next()? {
        'x' => return number(1, 16, 2),
        'u' => return number(1, 16, 4),
        'U' => return number(1, 16, 8),
        '0' if kind == Escapes::Echo => return number(0, 8, 4),
        '0'..='7' => return number(0, 8, 3),
        'a' => '\x07',
        'b' => '\x08',
        'e' | 'E' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        '\\' => '\\',
        quote @ ('\'' | '"' | '?') if kind == Escapes::Quote => quote,
        _ => return None,
    };
    Some((character, 1))
}

/// Decodes Base64 `text`, ignoring its spaces, line breaks and padding.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.replace([' ', '\n', '\r', '='], "")).ok()
}
