//! Parses redirects and here-documents. For speed, a quoted body is scanned once and copied once.

use std::cell::OnceCell;
use std::mem;
use std::rc::Rc;

use super::cursor::ParseResult;
use super::posix::Lexer;
use super::{Part, Redirect, Word};
use crate::effects::Span;

/// The redirect operators. The ones that end in `!` or `|`, other than `>|`, exist only in zsh.
const REDIRECTS: &[&str] = &[
    "<<<", "<<-", "<<", "<&", "<>", "<", "&>>!", "&>>|", "&>>", "&>!", "&>|", "&>", ">>!", ">>|", ">>&",
    ">>", ">&!", ">&|", ">&", ">!", ">|", ">",
];

/// A here-document whose body has not been reached.
pub struct PendingHereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Lexer<'_> {
    /// The redirect that comes next, if one does.
    pub fn redirect(&mut self) -> ParseResult<Option<Redirect>> {
        self.skip_blanks();
        let start = self.cursor.at;
        let descriptor = self.cursor.take_while(|byte| byte.is_ascii_digit());
        let is_word = ["<(", ">("].iter().any(|start| self.cursor.sees(start))
            || (!descriptor.is_empty() && self.cursor.sees("&"));
        let Some(operator) = self.cursor.eat_any(if is_word { &[] } else { REDIRECTS }) else {
            self.cursor.at = start;
            return Ok(None);
        };
        if let "<<" | "<<-" = operator {
            return self.here_document(operator == "<<-").map(Some);
        }
        let target = self.required_word()?;
        let (stdin, stdout) = (matches!(descriptor, "" | "0"), matches!(descriptor, "" | "1"));
        let is_descriptor = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        Ok(Some(match operator {
            "<<<" => Redirect::HereString(target),
            "<&" | ">&" if target.bare().is_some_and(is_descriptor) => {
                Redirect::Duplicate { stdout: stdout && operator == ">&" && target.bare() != Some("1") }
            }
            "<" | "<&" | "<>" => Redirect::Read { stdin, writes: operator == "<>", target },
            _ => Redirect::Write { stdout, append: operator.contains(">>"), target },
        }))
    }

    /// Reads the delimiter after `<<`.
    fn here_document(&mut self, strips_tabs: bool) -> ParseResult<Redirect> {
        self.skip_blanks();
        let start = self.cursor.at;
        let word = self.required_word()?;
        let written = &self.cursor.text[start..self.cursor.at];
        let literal = word.parts.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        let body = Rc::default();
        self.pending.push(PendingHereDocument {
            delimiter: literal
                .collect::<Option<_>>()
                .unwrap_or_else(|| written.replace(['"', '\'', '\\'], "")),
            expands: !written.replace("\\\n", "").contains(['"', '\'', '\\']),
            strips_tabs,
            body: Rc::clone(&body),
        });
        Ok(Redirect::HereDocument(body))
    }

    /// Steps over a line break, and reads the bodies of the here-documents that start after it.
    pub fn line_break(&mut self) -> ParseResult {
        self.cursor.eat("\n");
        for pending in mem::take(&mut self.pending) {
            let range = self.body(&pending);
            let written = &self.cursor.text[range.clone()];
            let text = if pending.strips_tabs {
                written.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect()
            } else {
                written.to_owned()
            };
            let parts = if pending.expands {
                Lexer::new(self.cursor.over(range.clone(), &text)).expanding_text()?
            } else {
                vec![Part::Quoted(text)]
            };
            pending.body.get_or_init(|| Word { parts, span: self.cursor.origin.span(range) });
        }
        Ok(())
    }

    /// Steps over a here-document's body and delimiter. With no delimiter, the body runs to the end, as in Bash.
    fn body(&mut self, pending: &PendingHereDocument) -> Span {
        let start = self.cursor.at;
        let mut continued = false;
        while self.cursor.peek().is_some() {
            let end = self.cursor.at;
            let rest = self.cursor.rest();
            let line = self.cursor.take(rest.find('\n').unwrap_or(rest.len()));
            let bare = if pending.strips_tabs { line.trim_start_matches('\t') } else { line };
            let after = bare.strip_prefix(&pending.delimiter).filter(|_| !continued);
            if let Some(after) = after.filter(|after| self.in_substitution && after.starts_with(')')) {
                self.cursor.at -= after.len();
                return start..end;
            }
            self.cursor.eat("\n");
            if after == Some("") {
                return start..end;
            }
            continued =
                pending.expands && line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
        }
        start..self.cursor.at
    }
}
