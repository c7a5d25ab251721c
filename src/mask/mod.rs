//! Finds secrets in text and replaces them with asterisks.
//!
//! Masking runs on every hook call, so it makes one pass over the words and compiles no regex. A secret is recognised
//! by its shape, by its name, or by the option that it is passed to. [`tables`] lists those shapes, names and options.

mod documents;
mod names;
mod tables;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;
pub use names::is_secret_name;
use tables::{
    AMBIGUOUS_NAMES, HEADERS, LAST_OPERANDS, PROGRAM_OPTIONS, SCHEMES, STDIN_READER_PAIRS, STDIN_READERS,
    TOKEN_PREFIXES,
};

/// `text` with each byte of every secret replaced by `*`, so that spans into it stay valid.
pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = Scanner { text, ..Scanner::default() }.scan();
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut bytes = text.as_bytes().to_vec();
    for secret in secrets {
        for line in bytes[secret].split_mut(|byte| *byte == b'\n') {
            line.fill(b'*');
        }
    }
    Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
}

type Span = Range<usize>;

const MIN_TOKEN_BYTES: usize = 16;
const MIN_URL_TOKEN_BYTES: usize = 12;
const MAX_COMMAND_BYTES: usize = 1024;
const MAX_USER_BYTES: usize = 256;
/// The most bytes of a possible secret that are examined. Rejected text is rescanned, so this keeps the scan linear.
const MAX_SAMPLE_BYTES: usize = 64;

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    secrets: Vec<Span>,
    /// The word before the one being looked at.
    previous: &'a str,
    /// The options through which the current command's program takes a secret.
    options: &'static [&'static str],
    /// The arguments of the last `echo` or `printf` in the current pipeline. The span is empty until a `|` ends them.
    echoed: Option<Span>,
}

impl<'a> Scanner<'a> {
    fn scan(mut self) -> Vec<Span> {
        let mut at = 0;
        while let Some(byte) = self.byte(at) {
            if !is_word(byte) {
                self.track_punctuation(at);
                // The letter of an escape such as `\n` is not the start of the next word.
                at += 1 + usize::from(byte == b'\\' && matches!(self.byte(at + 1), Some(b'n' | b'r' | b't')));
                continue;
            }
            let word = at..self.skip(at, is_word);
            at = word.end;
            if let Some(secret) = self.secret_at(&word).filter(|secret| !secret.is_empty()) {
                at = at.max(secret.end);
                self.secrets.push(secret);
            }
            self.track_word(word);
        }
        self.secrets
    }

    fn secret_at(&self, word: &Span) -> Option<Span> {
        (self.token(word))
            .or_else(|| self.private_key(word))
            .or_else(|| self.url_password(word))
            .or_else(|| self.option_value(word))
            .or_else(|| self.header_value(word))
            .or_else(|| self.last_operand(word))
            .or_else(|| self.document_value(word))
            .or_else(|| self.named_value(word))
    }

    fn track_punctuation(&mut self, at: usize) {
        match self.byte(at) {
            Some(b'\n') if self.text[..at].ends_with('\\') => {}
            Some(b';' | b'&' | b'\n') => (self.options, self.echoed) = (&[], None),
            Some(b'|') => {
                self.options = &[];
                if let Some(echoed) = self.echoed.as_mut().filter(|echoed| Span::is_empty(echoed)) {
                    echoed.end = at;
                }
            }
            _ => {}
        }
    }

    fn track_word(&mut self, span: Span) {
        let word = &self.text[span.clone()];
        let reads_secret = |echoed: &mut Span| {
            !Span::is_empty(echoed)
                && (STDIN_READERS.contains(&word) || STDIN_READER_PAIRS.contains(&[self.previous, word]))
        };
        if matches!(word, "echo" | "printf") {
            self.echoed = Some(span.end..span.end);
        } else if let Some(echoed) = self.echoed.take_if(reads_secret) {
            let start = self.skip(echoed.start, is_blank).min(echoed.end);
            let text = self.text[start..echoed.end].trim_end();
            if !text.contains('$') {
                self.secrets.push(start..start + text.len());
            }
        }
        if let Some((_, options)) = PROGRAM_OPTIONS.iter().find(|(names, _)| names.contains(&word)) {
            self.options = options;
        }
        self.previous = word;
    }

    /// A token with a well-known prefix. The prefix is not masked.
    fn token(&self, word: &Span) -> Option<Span> {
        let rest = &self.text[word.start..];
        if word.len() < MIN_TOKEN_BYTES && self.byte(word.end) != Some(b'.') {
            return None;
        }
        let prefix = TOKEN_PREFIXES.iter().find(|prefix| rest.starts_with(**prefix))?;
        let start = word.start + prefix.len();
        let in_token = |byte| is_word(byte) || byte == b'.' || (byte == b'/' && prefix.ends_with('/'));
        let sample =
            self.text.as_bytes()[start..].iter().take(MAX_SAMPLE_BYTES).take_while(|byte| in_token(**byte));
        let is_random = sample.clone().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        (is_random && sample.count() >= MIN_TOKEN_BYTES).then(|| start..self.skip(start, in_token))
    }

    /// The body of a PEM block, up to its last line or the end of the text.
    fn private_key(&self, word: &Span) -> Option<Span> {
        let is_key = matches!(
            (self.previous, &self.text[word.clone()]),
            ("PRIVATE", "KEY-----") | ("KEY", "BLOCK-----")
        );
        let line = &self.text.as_bytes()[word.start.saturating_sub(32)..word.start];
        if !is_key || memmem::find(line, b"-----BEGIN ").is_none() {
            return None;
        }
        let body = &self.text[word.end..];
        Some(word.end..word.end + body.find("-----END").unwrap_or(body.len()))
    }

    /// The password in `scheme://user:password@host`, or a token in place of both.
    fn url_password(&self, word: &Span) -> Option<Span> {
        if !self.text[word.end..].starts_with("://") {
            return None;
        }
        let start = word.end + 3;
        let end = self.skip(start, |byte| !byte.is_ascii_whitespace() && !b"/\"'".contains(&byte));
        let (user, _) = self.text[start..end].rsplit_once('@')?;
        let is_token = user.len() >= MIN_TOKEN_BYTES
            || (user.len() >= MIN_URL_TOKEN_BYTES && self.looks_random(&(start..start + user.len())));
        let secret = user.split_once(':').map(|(_, password)| password).or(is_token.then_some(user))?;
        let end = start + user.len();
        (!secret.starts_with('$')).then_some(end - secret.len()..end)
    }

    /// The value of an option such as `mysql -p`, which is secret only for certain programs.
    fn option_value(&self, word: &Span) -> Option<Span> {
        let text = &self.text[word.clone()];
        let (option, name) = (self.options.iter())
            .map(|option| (option, option.trim_end_matches([' ', ':'])))
            .find(|(_, name)| text == *name || (name.len() == 2 && text.starts_with(name)))?;
        let mut start = word.start + name.len();
        start += usize::from(self.byte(start) == Some(b'='));
        if option.len() > name.len() {
            start = self.skip(start, is_blank);
        }
        if !option.ends_with(':') {
            return self.value(start);
        }
        let password =
            start + self.text[start..].bytes().take(MAX_USER_BYTES).position(|byte| byte == b':')? + 1;
        self.value(start).filter(|value| value.contains(&password)).map(|value| password..value.end)
    }

    /// The last word of a command such as `cargo login TOKEN`.
    fn last_operand(&self, word: &Span) -> Option<Span> {
        let pair = [self.previous, &self.text[word.clone()]];
        let (_, needed) = LAST_OPERANDS.iter().find(|(words, _)| *words == pair)?;
        let (mut at, mut operands) = (word.end, Vec::new());
        while at < word.end + MAX_COMMAND_BYTES && self.byte(at).is_some_and(is_blank) {
            let start = self.skip(at, is_blank);
            let value = self.value(start).filter(|value| !value.is_empty());
            let Some(value) = value.filter(|value| self.byte(value.end) != Some(b'>')) else { break };
            at = self.skip(value.end, |byte| b"\"'".contains(&byte));
            if self.byte(start) != Some(b'-') {
                operands.push(value);
            }
        }
        (operands.len() >= *needed).then(|| operands.pop())?
    }

    /// What follows `Authorization:` and its scheme, or `Bearer` anywhere.
    fn header_value(&self, word: &Span) -> Option<Span> {
        let name = &self.text[word.clone()];
        if name == "Bearer" {
            return self.value(self.skip(word.end, is_blank)).filter(|value| self.looks_random(value));
        }
        if !HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name)) {
            return None;
        }
        let mut start = self.skip(self.after_separator(word.end)?, |byte| b"\"'\\".contains(&byte));
        let scheme = start..self.skip(start, |byte| byte.is_ascii_alphabetic());
        if SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(&self.text[scheme.clone()])) {
            start = self.skip(scheme.end, is_blank);
        }
        (self.byte(start)? != b'$').then(|| start..self.skip(start, |byte| !b"\"'\\\r\n".contains(&byte)))
    }

    /// The value given to a secret name: `NAME=value`, `"name": "value"`, `--name value`, `name is value`.
    fn named_value(&self, word: &Span) -> Option<Span> {
        let name = &self.text[word.clone()];
        let is_secret = is_secret_name(name) || (self.previous, name) == ("IDENTIFIED", "BY");
        let is_ambiguous = AMBIGUOUS_NAMES.contains(&name);
        if !is_secret && !is_ambiguous {
            return None;
        }
        if let Some(start) = self.after_separator(word.end) {
            let sample = Scanner {
                text: &self.text[..self.text.ceil_char_boundary(start + MAX_SAMPLE_BYTES)],
                ..Scanner::default()
            };
            let value = sample.value(start)?;
            let is_assigned = is_secret && &self.text[word.end..start] == "=";

            let should_mask = !is_ambiguous
                || is_assigned
                || self.looks_random(&value)
                || (is_secret && value.len() >= MIN_TOKEN_BYTES);
            return if should_mask { self.value(start) } else { None };
        }
        let start = self.skip(word.end, is_blank);
        if start == word.end || self.byte(start)? == b'-' {
            return None;
        }
        if self.text[start..].starts_with("is ") {
            let value = self.value(self.skip(start + 2, is_blank))?;
            return (names::is_password(name) || self.looks_random(&value)).then_some(value);
        }
        let value = self.value(start)?;
        let is_quoted = value.start > start;
        let is_setting =
            name.starts_with('-') || (is_secret && matches!(self.previous, "set" | "setenv" | "setx"));
        (is_setting || (is_quoted && !name.contains(char::is_lowercase)) || self.looks_random(&value))
            .then_some(value)
    }

    /// If the name that ends at `at` is followed by a separator such as `=`, the position at which its value starts.
    fn after_separator(&self, at: usize) -> Option<usize> {
        let name_end = self.skip(at, |byte| b"\"'\\]".contains(&byte));
        let separator = self.skip(name_end, is_blank);
        let end = self.skip(separator, |byte| b":=>".contains(&byte));
        match &self.text[separator..end] {
            // In a shell, `NAME= command` gives no value.
            "=" if separator == at => Some(end),
            "=" | ":" | ":=" | "=>" | "==" => Some(self.skip(end, is_blank)),
            _ => None,
        }
    }

    /// The quoted or bare value at `at`. `None` for a reference such as `$TOKEN`, which is not a secret itself.
    fn value(&self, at: usize) -> Option<Span> {
        let rest = &self.text[at..];
        let quote = ["\"", "'", "\\\""].into_iter().find(|quote| rest.starts_with(quote));
        let start = at + quote.map_or(0, str::len);
        if quote != Some("'") && b"$`".contains(&self.byte(start)?) {
            return None;
        }
        // A quote before whitespace closes a string, as in the prompt `"Password: "`, and does not open a value.
        if quote.is_some() && self.byte(start)?.is_ascii_whitespace() {
            return None;
        }
        let mut end = start;
        while let Some(byte) = self.byte(end) {
            let ends = match quote {
                Some(quote) => byte == b'\n' || self.text.as_bytes()[end..].starts_with(quote.as_bytes()),
                None => byte.is_ascii_whitespace() || b"\"'`;&|<>)".contains(&byte),
            };
            if ends {
                break;
            }
            let escapes = byte == b'\\' && self.byte(end + 1).is_some_and(|next| next != b'\n');
            end += 1 + usize::from(escapes && quote != Some("'"));
        }
        Some(start..end)
    }

    /// Whether `value` looks like a generated secret, rather than an ordinary word, a file name or code.
    fn looks_random(&self, value: &Span) -> bool {
        let text = &self.text[value.clone()];
        let is_path = text.contains(['/', '.']) && !text.contains(char::is_uppercase);
        let is_code = text.contains(['(', '[', '{']);
        text.len() >= 6
            && !is_path
            && !is_code
            && text.contains(char::is_numeric)
            && text.contains(char::is_alphabetic)
    }

    fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    /// The first position from `at` whose byte is not `wanted`.
    fn skip(&self, at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        at + self.text.as_bytes()[at..].iter().take_while(|byte| wanted(**byte)).count()
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
