//! A position in shell text, and the way back from it to the bytes of the call.

use super::Node;
use crate::effects::{Span, Unparsed};
use crate::shell::limits::{Budget, Limited, PastLimit};
use crate::text::ShellText;

/// Where a piece of shell text stands in the call.
#[derive(Debug, Clone)]
pub enum Origin {
    /// Byte for byte from this offset.
    At(usize),
    /// Somewhere in these bytes, in another spelling.
    Within(Span),
}

impl Origin {
    /// The bytes of the call for `range` of the text.
    pub fn span(&self, range: Span) -> Span {
        match self {
            Self::At(offset) => offset + range.start..offset + range.end,
            Self::Within(span) => span.clone(),
        }
    }

    /// The origin of `derived`, which was made from `range` of the text, where `written` stands.
    pub fn of_derived(&self, range: Span, written: &str, derived: &str) -> Self {
        // Only quotes or an option's name may surround it, which also keeps the search short.
        const SURROUNDINGS: usize = 32;
        let offset = match written.len().checked_sub(derived.len()) {
            Some(0) => (written == derived).then_some(0),
            Some(1..=SURROUNDINGS) => written.find(derived),
            _ => None,
        };
        match (self, offset) {
            (Self::At(start), Some(offset)) => Self::At(start + range.start + offset),
            _ => Self::Within(self.span(range)),
        }
    }
}

/// Why parsing stopped.
pub enum Fault {
    Syntax(String),
    Limit(PastLimit),
}

impl Fault {
    pub fn unclosed(what: &str) -> Self {
        Self::Syntax(format!("`{what}` is never closed"))
    }
}

impl From<PastLimit> for Fault {
    fn from(limit: PastLimit) -> Self {
        Self::Limit(limit)
    }
}

pub type Parsed<T = ()> = Result<T, Fault>;

pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    pub origin: Origin,
    pub budget: &'a Budget,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, origin: Origin, budget: &'a Budget) -> Self {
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

    /// Takes bytes while `keep` holds. It must treat all bytes outside ASCII alike.
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest().bytes().take_while(|byte| keep(*byte)).count())
    }

    /// Takes the text before `close`, and steps over that.
    pub fn take_until(&mut self, close: &str) -> Parsed<&'a str> {
        let taken = self.take(self.rest().find(close).ok_or_else(|| Fault::unclosed(close))?);
        self.at += close.len();
        Ok(taken)
    }

    pub fn span_from(&self, start: usize) -> Span {
        self.origin.span(start..self.at)
    }

    pub fn unexpected(&self) -> Fault {
        self.unexpected_at(self.at)
    }

    pub fn unexpected_at(&self, at: usize) -> Fault {
        match self.text[at..].split_whitespace().next() {
            Some(word) => Fault::Syntax(format!("unexpected `{}`", &word[..word.floor_char_boundary(20)])),
            None => Fault::Syntax("the text ends too early".to_owned()),
        }
    }

    /// Gives up on the text from `start` on.
    pub fn abandon(&mut self, start: usize, fault: Fault) -> Limited<Node> {
        self.at = self.text.len();
        match fault {
            Fault::Limit(limit) => Err(limit),
            Fault::Syntax(cause) => {
                let text = ShellText::new(&self.text[start..]);
                Ok(Node::Unparsed(Unparsed { text, cause, span: self.span_from(start) }))
            }
        }
    }
}
