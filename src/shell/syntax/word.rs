//! Reads one Bash word: its quotes, escapes and expansions.

use super::cursor::{ParseError, ParseResult};
use super::escapes::{self, Escapes};
use super::posix::Lexer;
use super::{Parameter, Part, Word, push_text, split_name};
use crate::shell::limits::Limited;

const PARAMETER_OPERATORS: &[&str] = &[
    ":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,",
    ",", ":", "@",
];

pub fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`')
}

impl Lexer<'_> {
    /// The word that starts here, if one does.
    pub fn word(&mut self) -> ParseResult<Option<Word>> {
        let start = self.cursor.at;
        let mut word = Word::default();
        loop {
            self.unquoted(&mut word.parts, ends_word)?;
            if let Some(opening) = self.cursor.eat_any(&["<(", ">("]) {
                word.parts.push(Part::Process { body: self.substitution()?, receives: opening == ">(" });
            } else if !(self.cursor.sees("(") && self.parenthesis(&mut word)?) {
                break;
            }
        }
        if word.parts.is_empty() {
            return Ok(None);
        }
        self.cursor.budget.count_word()?;
        word.span = self.cursor.span_from(start);
        Ok(Some(word))
    }

    /// Reads a `(` that opens an array or an extended glob in `word`. Returns `false` for any other `(`.
    fn parenthesis(&mut self, word: &mut Word) -> ParseResult<bool> {
        let opens_array = word.bare().is_some_and(|text| text.ends_with('=')) && word.is_assignment();
        let _depth = self.cursor.budget.descend()?;
        if opens_array {
            self.cursor.eat("(");
            let mut elements = Vec::new();
            self.skip_lines()?;
            while !self.cursor.eat(")") {
                elements.push(self.required_word()?);
                self.skip_lines()?;
            }
            word.parts.push(Part::Array(elements));
            return Ok(true);
        }
        match word.parts.last_mut() {
            Some(Part::Bare(text)) if text.ends_with(['?', '*', '+', '@', '!']) => text.pop(),
            _ => return Ok(false),
        };
        // An extended glob is widened to `*`. Substitutions inside it still run.
        let mut inside = Vec::new();
        let mut depth = 0_usize;
        while let Some(bracket) = self.cursor.eat_any(&["(", ")"]) {
            depth = if bracket == "(" { depth + 1 } else { depth - 1 };
            if depth == 0 {
                push_text(&mut word.parts, "*", false);
                word.parts
                    .extend(inside.into_iter().filter(|part| matches!(part, Part::Substitution { .. })));
                return Ok(true);
            }
            self.unquoted(&mut inside, |byte| matches!(byte, b'(' | b')'))?;
        }
        Err(ParseError::unclosed("("))
    }

    /// Reads unquoted text, up to the first byte for which `ends` is true.
    fn unquoted(&mut self, parts: &mut Vec<Part>, ends: impl Fn(u8) -> bool) -> ParseResult {
        while let Some(byte) = self.cursor.peek().filter(|byte| !ends(*byte)) {
            match byte {
                b'\\' => match self.escaped() {
                    "\n" => {}
                    "" => push_text(parts, "\\", true),
                    character => push_text(parts, character, true),
                },
                b'\'' => {
                    self.cursor.eat("'");
                    push_text(parts, self.cursor.take_until("'")?, true);
                }
                b'"' => self.double_quoted(parts)?,
                b'$' if self.cursor.eat("$'") => self.ansi_quoted(parts)?,
                b'$' if self.cursor.sees("$\"") => self.cursor.at += 1,
                b'$' => self.dollar(parts, false)?,
                b'`' => self.backticks(parts, false)?,
                _ => push_text(parts, self.cursor.take_while(|byte| !is_special(byte) && !ends(byte)), false),
            }
        }
        Ok(())
    }

    /// Steps over a backslash, and takes the character after it.
    fn escaped(&mut self) -> &str {
        self.cursor.eat("\\");
        self.cursor.take_char()
    }

    fn double_quoted(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        self.cursor.eat("\"");
        if self.cursor.sees("\"") {
            push_text(parts, "", true);
        }
        self.quoted(parts, b"\"")?;
        if self.cursor.eat("\"") { Ok(()) } else { Err(ParseError::unclosed("\"")) }
    }

    /// Reads text as if in double quotes, up to one of `ends`.
    fn quoted(&mut self, parts: &mut Vec<Part>, ends: &[u8]) -> ParseResult {
        while let Some(byte) = self.cursor.peek().filter(|byte| !ends.contains(byte)) {
            match byte {
                b'\\' => match self.escaped() {
                    "\n" => {}
                    next if matches!(next, "$" | "`" | "\\")
                        || next.bytes().any(|byte| ends.contains(&byte)) =>
                    {
                        push_text(parts, next, true);
                    }
                    next => push_text(parts, &format!("\\{next}"), true),
                },
                b'$' => self.dollar(parts, true)?,
                b'`' => self.backticks(parts, true)?,
                _ => {
                    let is_text = |byte| !matches!(byte, b'\\' | b'$' | b'`') && !ends.contains(&byte);
                    push_text(parts, self.cursor.take_while(is_text), true);
                }
            }
        }
        Ok(())
    }

    /// Reads all the text as a here-document's body. The shell expands a body only when its command runs, so a syntax
    /// error in the body does not stop the rest of the line.
    pub fn expanding_text(mut self) -> Limited<Vec<Part>> {
        let _depth = self.cursor.budget.descend()?;
        let mut parts = Vec::new();
        while let Some(found) = memchr::memchr3(b'\\', b'$', b'`', self.cursor.rest().as_bytes()) {
            push_text(&mut parts, self.cursor.take(found), true);
            let start = self.cursor.at;
            if let Err(error) = self.quoted(&mut parts, b"\n") {
                let body = Box::new(self.cursor.abandon(start, error)?);
                parts.push(Part::Substitution { body, quoted: true });
            }
        }
        push_text(&mut parts, self.cursor.rest(), true);
        Ok(parts)
    }

    /// Steps past the next unescaped `close`, and returns the range before it.
    fn escapable(&mut self, close: &str) -> ParseResult<std::ops::Range<usize>> {
        let start = self.cursor.at;
        while !self.cursor.eat(close) {
            if self.escaped().is_empty() {
                return Err(ParseError::unclosed(close));
            }
        }
        Ok(start..self.cursor.at - close.len())
    }

    fn ansi_quoted(&mut self, parts: &mut Vec<Part>) -> ParseResult {
        let range = self.escapable("'")?;
        push_text(parts, &escapes::decode(&self.cursor.text[range], Escapes::Quote), true);
        Ok(())
    }

    fn backticks(&mut self, parts: &mut Vec<Part>, quoted: bool) -> ParseResult {
        let _depth = self.cursor.budget.descend()?;
        self.cursor.eat("`");
        let range = self.escapable("`")?;
        let mut text = String::new();
        let mut characters = self.cursor.text[range.clone()].chars().peekable();
        while let Some(character) = characters.next() {
            let is_escapable = |next: &char| matches!(next, '$' | '`' | '\\') || (quoted && *next == '"');
            text.push(
                characters.next_if(|next| character == '\\' && is_escapable(next)).unwrap_or(character),
            );
        }
        let body = Box::new(Lexer::new(self.cursor.over(range, &text)).script()?);
        parts.push(Part::Substitution { body, quoted });
        Ok(())
    }

    fn dollar(&mut self, parts: &mut Vec<Part>, quoted: bool) -> ParseResult {
        if let Some(sum) = self.arithmetic("$((")? {
            parts.push(sum);
        } else if self.cursor.eat("$(") {
            parts.push(Part::Substitution { body: self.substitution()?, quoted });
        } else if self.cursor.eat_any(&["${ ", "${\n", "${|"]).is_some() {
            // `${ command; }` is Bash 5.3's command substitution without a subshell.
            let _depth = self.cursor.budget.descend()?;
            let start = self.cursor.at;
            let text = self.cursor.take_until("}")?;
            let body = Box::new(Lexer::new(self.cursor.over(start..start + text.len(), text)).script()?);
            parts.push(Part::Substitution { body, quoted });
        } else if self.cursor.eat_any(&["${=", "${~"]).is_some() {
            // These flags make zsh split a value or expand its wildcards, as Bash always does.
            parts.push(Part::Parameter { parameter: self.parameter(quoted)?, quoted: false });
        } else if self.cursor.eat("${") {
            parts.push(Part::Parameter { parameter: self.parameter(quoted)?, quoted });
        } else {
            self.cursor.eat("$");
            if !quoted
                && self.cursor.rest().strip_prefix('=').is_some_and(|rest| !split_name(rest).0.is_empty())
            {
                self.cursor.eat("=");
            }
            match self.parameter_name(1) {
                "" => push_text(parts, "$", quoted),
                name => parts.push(Part::variable(name, quoted)),
            }
        }
        Ok(())
    }

    fn parameter_name(&mut self, max_digits: usize) -> &str {
        let rest = self.cursor.rest();
        self.cursor.take(match self.cursor.peek() {
            Some(b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
            Some(b'0'..=b'9') => rest.bytes().take(max_digits).take_while(u8::is_ascii_digit).count(),
            _ => split_name(rest).0.len(),
        })
    }

    /// Parses the rest of a `${…}` expansion, after the `${`.
    fn parameter(&mut self, quoted: bool) -> ParseResult<Box<Parameter>> {
        let _depth = self.cursor.budget.descend()?;
        let mut parameter = Box::<Parameter>::default();
        if !self.cursor.sees("#}") && !self.cursor.sees("!}") {
            parameter.prefix = self.cursor.eat_any(&["#", "!"]).and_then(|prefix| prefix.chars().next());
        }
        parameter.name = self.parameter_name(usize::MAX).to_owned();
        if self.cursor.eat("[") {
            self.unquoted(parameter.index.insert(Vec::new()), |byte| matches!(byte, b']' | b'}'))?;
            self.cursor.eat("]");
        }
        parameter.operator = self.cursor.eat_any(PARAMETER_OPERATORS).unwrap_or_default();
        if quoted && parameter.operator.ends_with(['-', '=', '+', '?']) {
            // Inside double quotes, single quotes in a default are ordinary characters.
            self.quoted(&mut parameter.operand, b"\"}")?;
            while self.cursor.sees("\"") {
                self.double_quoted(&mut parameter.operand)?;
                self.quoted(&mut parameter.operand, b"\"}")?;
            }
        } else {
            let replaces = parameter.operator.starts_with('/');
            self.unquoted(&mut parameter.operand, |byte| byte == b'}' || (replaces && byte == b'/'))?;
            if self.cursor.eat("/") {
                self.unquoted(&mut parameter.replacement, |byte| byte == b'}')?;
            }
        }
        if self.cursor.eat("}") { Ok(parameter) } else { Err(ParseError::unclosed("${")) }
    }

    /// Parses arithmetic that starts with `opening`. `None` unless it ends in `))`, since `((a); b)` is a subshell.
    pub fn arithmetic(&mut self, opening: &str) -> ParseResult<Option<Part>> {
        let Some(rest) = self.cursor.rest().strip_prefix(opening) else { return Ok(None) };
        let mut depth = 1_usize;
        let length = rest.bytes().position(|byte| {
            depth = depth + usize::from(byte == b'(') - usize::from(byte == b')');
            depth == 0
        });
        self.cursor.budget.spend(length.unwrap_or(rest.len()))?;
        let Some(length) = length.filter(|length| rest[*length..].starts_with("))")) else { return Ok(None) };
        let start = self.cursor.at + opening.len();
        self.cursor.at = start + length + "))".len();
        let inside = Lexer::new(self.cursor.over(start..start + length, &rest[..length]));
        Ok(Some(Part::Arithmetic(inside.expanding_text()?)))
    }
}
