//! A position in shell text, and its mapping to byte offsets in the original call.

use super::Node;
use crate::effects::{Span, Unparsed};
use crate::shell::limits::{Budget, Limited, PastLimit};
use crate::text::ShellText;

/// Where a piece of shell text is located in the call.
#[derive(Debug, Clone)]
pub enum TextPosition {
    /// The text appears verbatim at this offset.
    At(usize),
    /// The text was derived from this span of the call, as by unquoting. Every part of the text maps to the whole span.
    Within(Span),
}

impl TextPosition {
    /// Maps a `range` of this text to a span of the call.
    pub fn span(&self, range: Span) -> Span {
        match self {
            Self::At(offset) => offset + range.start..offset + range.end,
            Self::Within(span) => span.clone(),
        }
    }

    /// The position of `derived`, which was made from `written`. `written` is the part of this text at `range`.
    pub fn of_derived(&self, range: Span, written: &str, derived: &str) -> Self {
        // Search for `derived` only if `written` adds little, such as quotes or an option's name. That keeps this fast.
        const MAX_SURROUNDING_BYTES: usize = 32;
        let offset = match written.len().checked_sub(derived.len()) {
            Some(0) => (written == derived).then_some(0),
            Some(1..=MAX_SURROUNDING_BYTES) => written.find(derived),
            _ => None,
        };
        match (self, offset) {
            (Self::At(start), Some(offset)) => Self::At(start + range.start + offset),
            _ => Self::Within(self.span(range)),
        }
    }
}

pub enum ParseError {
    Syntax(String),
    Limit(PastLimit),
}

impl ParseError {
    pub fn unclosed(what: &str) -> Self {
        Self::Syntax(format!("`{what}` is never closed"))
    }
}

impl From<PastLimit> for ParseError {
    fn from(limit: PastLimit) -> Self {
        Self::Limit(limit)
    }
}

pub type ParseResult<T = ()> = Result<T, ParseError>;

pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    pub origin: TextPosition,
    pub budget: &'a Budget,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, origin: TextPosition, budget: &'a Budget) -> Self {
        Self { text, at: 0, origin, budget }
    }

    /// A cursor over `derived`, which was made from `range` of this text.
    pub fn over<'b>(&self, range: Span, derived: &'b str) -> Cursor<'b>
    where
        'a: 'b,
    {
        Cursor::new(derived, self.origin.of_derived(range.clone(), &self.text[range], derived), self.budget)
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub fn sees(&self, start: &str) -> bool {
        self.rest().starts_with(start)
    }

    pub fn eat(&mut self, start: &str) -> bool {
        let found = self.sees(start);
        self.at += if found { start.len() } else { 0 };
        found
    }

    /// Takes the first of `starts` that comes next.
    pub fn eat_any(&mut self, starts: &[&'static str]) -> Option<&'static str> {
        starts.iter().copied().find(|start| self.eat(start))
    }

    pub fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    /// Takes one character, or nothing at the end.
    pub fn take_char(&mut self) -> &'a str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// Takes bytes while `keep` holds. `keep` must treat all non-ASCII bytes alike, so that no character is split.
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest().bytes().take_while(|byte| keep(*byte)).count())
    }

    /// Takes the text before `close`, and then skips `close` itself.
    pub fn take_until(&mut self, close: &str) -> ParseResult<&'a str> {
        let taken = self.take(self.rest().find(close).ok_or_else(|| ParseError::unclosed(close))?);
        self.at += close.len();
        Ok(taken)
    }

    pub fn span_from(&self, start: usize) -> Span {
        self.origin.span(start..self.at)
    }

    pub fn unexpected(&self) -> ParseError {
        self.unexpected_at(self.at)
    }

    pub fn unexpected_at(&self, at: usize) -> ParseError {
        match self.text[at..].split_whitespace().next() {
            Some(word) => {
                ParseError::Syntax(format!("unexpected `{}`", &word[..word.floor_char_boundary(20)]))
            }
            None => ParseError::Syntax("the text ends too early".to_owned()),
        }
    }

    /// Turns the text from `start` on into an unparsed node. An exceeded limit stays an error.
    pub fn abandon(&mut self, start: usize, error: ParseError) -> Limited<Node> {
        self.at = self.text.len();
        match error {
            ParseError::Limit(limit) => Err(limit),
            ParseError::Syntax(cause) => {
                let text = ShellText::new(&self.text[start..]);
                Ok(Node::Unparsed(Unparsed { text, cause, span: self.span_from(start) }))
            }
        }
    }
}
