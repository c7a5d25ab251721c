//! Splits code into names, strings and punctuation, and drops its comments and regex literals.

use crate::shell::program::Language::{self, Awk, JavaScript, Other, Perl, Php, Python, Ruby};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// A name or a number.
    Name(&'a str),
    String(Literal<'a>),
    Punct(char),
}

/// A string literal.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Literal<'a> {
    /// The text between the quotes, with its escapes not yet decoded.
    pub written: &'a str,
    /// Backslashes are plain text.
    pub raw: bool,
    /// Expressions inside the string are evaluated, as in an f-string.
    pub interpolates: bool,
    /// The string is shell text that is run, as in backticks.
    pub runs: bool,
    /// The string is a list of words, as in Ruby's `%w[…]`.
    pub splits: bool,
}

pub fn tokens(code: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let has_slash_comments = matches!(language, JavaScript | Php);
        let follows_value = matches!(tokens.last(), Some(Token::String(_) | Token::Punct(')' | ']')))
            || matches!(tokens.last(), Some(Token::Name(name)) if !["return", "if", "split", "and", "or"].contains(name));
        let (token, remaining) = match first {
            ' ' | '\t' | '\r' => (None, after),
            '\\' => (None, after.strip_prefix('\n').unwrap_or(after)),
            '#' if language != JavaScript => (None, rest.find('\n').map_or("", |end| &rest[end..])),
            '/' if has_slash_comments && after.starts_with('/') => {
                (None, rest.find('\n').map_or("", |end| &rest[end..]))
            }
            '/' if has_slash_comments && after.starts_with('*') => {
                (None, rest.split_once("*/").map_or("", |(_, rest)| rest))
            }
            '/' if !matches!(language, Python | Php) && !follows_value => {
                (Some(Token::Name("")), delimited(after, "/", true).1)
            }
            // Read `A::b` and `a->b` as the member access `a.b`.
            ':' if after.starts_with(':') => (Some(Token::Punct('.')), &after[1..]),
            '-' if after.starts_with('>') && matches!(language, Perl | Php) => {
                (Some(Token::Punct('.')), &after[1..])
            }
            '.' if matches!(language, Perl | Php) => (Some(Token::Punct('+')), after),
            _ => match string(rest, language, follows_value) {
                Some((literal, remaining)) => (Some(Token::String(literal)), remaining),
                None if is_name(first) => {
                    let (name, remaining) =
                        rest.split_at(rest.find(|next| !is_name(next)).unwrap_or(rest.len()));
                    (Some(Token::Name(name)), remaining)
                }
                None => (Some(Token::Punct(first)), after),
            },
        };
        tokens.extend(token);
        rest = remaining;
    }
    tokens
}

pub fn is_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '@')
}

/// The string literal that `code` starts with, and what follows it.
fn string(code: &str, language: Language, follows_value: bool) -> Option<(Literal<'_>, &str)> {
    let start = usize::from(code.starts_with('%'));
    let (prefix, rest) =
        code.split_at(start + code[start..].bytes().take(3).take_while(u8::is_ascii_alphabetic).count());
    let open = rest.chars().next().filter(char::is_ascii_punctuation)?;
    let is_quote = matches!(open, '"' | '\'');
    let has = |letter: char| prefix.contains([letter, letter.to_ascii_uppercase()]);
    let plain = Literal::default();
    let interpolating = Literal { interpolates: true, ..plain };
    let literal = match (language, prefix, open) {
        (Python, ..)
            if is_quote
                && prefix.len() < 3
                && prefix != "if"
                && prefix.chars().all(|letter| "rbfuRBFU".contains(letter)) =>
        {
            Literal { raw: has('r'), interpolates: has('f'), ..plain }
        }
        (JavaScript, "", '`') | (Ruby | Perl | Php, "", '"') => interpolating,
        (JavaScript | Other, "", '"' | '\'') | (Awk, "", '"') | (Ruby | Perl | Php, "", '\'') => plain,
        (Ruby | Perl | Php, "", '`') => Literal { runs: true, ..interpolating },
        (_, _, ',' | ';' | '=' | ')' | '.' | '_') => return None,
        (Perl, "qx", _) | (Ruby, "%x", _) => Literal { runs: true, ..interpolating },
        (Perl, "qq", _) | (Ruby, "%Q", _) => interpolating,
        (Perl, "q", _) | (Ruby, "%q", _) => plain,
        (Ruby, "%", '(' | '{' | '[') if !follows_value => interpolating,
        (Perl, "qw", _) | (Ruby, "%w" | "%W", _) => Literal { splits: true, ..plain },
        // Skip the pattern and the replacement of `s/a/b/`, since they are not code.
        (Perl, "s" | "tr" | "y", '/' | '|' | '#' | '!') => {
            return Some((plain, delimited(delimited(&rest[1..], &rest[..1], true).1, &rest[..1], true).1));
        }
        _ => return None,
    };
    let triple = ["\"\"\"", "'''"].into_iter().find(|triple| language == Python && rest.starts_with(triple));
    let close = triple.unwrap_or(match open {
        '(' => ")",
        '[' => "]",
        '{' => "}",
        '<' => ">",
        _ => &rest[..1],
    });
    let one_line = is_quote && triple.is_none() && matches!(language, Python | JavaScript | Awk);
    let (written, remaining) = delimited(&rest[close.len()..], close, one_line);
    Some((Literal { written, ..literal }, remaining))
}

/// Splits `text` at the first unescaped `close`. With `one_line`, a line break ends it too.
fn delimited<'a>(text: &'a str, close: &str, one_line: bool) -> (&'a str, &'a str) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(found) =
        bytes.get(at..).and_then(|rest| memchr::memchr3(b'\\', b'\n', close.as_bytes()[0], rest))
    {
        at += found;
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if one_line => return text.split_at(at),
            _ if text[at..].starts_with(close) => return (&text[..at], &text[at + close.len()..]),
            _ => at += 1,
        }
    }
    (text, "")
}
