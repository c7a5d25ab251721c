//! Splits Bash text into keywords, operators and simple commands for the [grammar](super::grammar).
//!
//! This lexer replaces brush-parser's own tokenizer, which counts characters rather than bytes, reformats the inside of
//! `$(…)`, recurses without bound and mistakes `( (cmd) )` for arithmetic.

use std::mem;

use super::cursor::{Cursor, ParseError, ParseResult};
use super::grammar::{Item, TokenLine};
use super::redirect::PendingHereDocument;
use super::word::ends_word;
use super::{LoopHeader, Node, Part, Simple, Word, split_name};
use crate::shell::limits::{DepthGuard, Limited, STEP_COST};

const OPERATORS: &[&str] = &[";;&", ";;", ";&", ";", "&&", "&|", "&!", "&", "||", "|&", "|"];
const COMPOUND_STARTS: &[&str] = &["{", "if", "for", "while", "until", "case", "select", "[[", "!"];

pub struct Lexer<'a> {
    pub cursor: Cursor<'a>,
    /// Here-documents whose bodies start after the next line break.
    pub pending: Vec<PendingHereDocument>,
    pub in_substitution: bool,
}

/// The compound commands that are open, each with the word that closes it.
type OpenCompounds<'a> = Vec<(&'static str, DepthGuard<'a>)>;

impl<'a> Lexer<'a> {
    pub fn new(cursor: Cursor<'a>) -> Self {
        Self { cursor, pending: Vec::new(), in_substitution: false }
    }

    /// Parses the whole text. As in a shell, the lines before a syntax error still run.
    pub fn script(mut self) -> Limited<Node> {
        let mut lines = Vec::new();
        while self.cursor.peek().is_some() {
            let start = self.cursor.at;
            lines.push(self.line().or_else(|error| self.cursor.abandon(start, error))?);
        }
        Ok(Node::grouped(lines, Node::Sequence))
    }

    /// The commands up to the `)` that closes a substitution.
    pub fn substitution(&mut self) -> ParseResult<Box<Node>> {
        let _depth = self.cursor.budget.descend()?;
        let outer_pending = mem::take(&mut self.pending);
        let was_inside = mem::replace(&mut self.in_substitution, true);
        let mut lines = Vec::new();
        while !self.cursor.eat(")") {
            self.cursor.peek().ok_or_else(|| ParseError::unclosed("$("))?;
            lines.push(self.line()?);
        }
        self.in_substitution = was_inside;
        let inner_pending = mem::replace(&mut self.pending, outer_pending);
        self.pending.extend(inner_pending);
        Ok(Box::new(Node::grouped(lines, Node::Sequence)))
    }

    fn line(&mut self) -> ParseResult<Node> {
        let mut line = TokenLine::default();
        let mut open = OpenCompounds::new();
        loop {
            self.skip_blanks();
            line.at = self.cursor.at;
            // The grammar backtracks over `case` arms, so its time doubles with each nested `case`.
            let cases = open.iter().filter(|(close, _)| *close == "esac").count();
            self.cursor.budget.spend((STEP_COST / 2) << cases.min(24))?;
            match self.cursor.peek() {
                None => break,
                Some(b')') if open.is_empty() && self.in_substitution => break,
                Some(b'\n') => {
                    self.line_break()?;
                    if open.is_empty() && !line.is_unfinished() {
                        break;
                    } else if !open.is_empty() {
                        line.operator("\n");
                    }
                }
                Some(_) => self.token(&mut line, &mut open)?,
            }
        }
        line.parse(&self.cursor)
    }

    fn token(&mut self, line: &mut TokenLine, open: &mut OpenCompounds<'a>) -> ParseResult {
        if !self.cursor.sees("&>")
            && let Some(operator) = self.cursor.eat_any(OPERATORS)
        {
            line.operator(match operator {
                "|&" => "|",
                "&|" | "&!" => "&",
                _ => operator,
            });
            return if matches!(operator, ";;&" | ";;" | ";&") { self.case_patterns(line) } else { Ok(()) };
        }
        let start = self.cursor.at;
        if let Some(sum) = self.arithmetic("((")? {
            return self.test(line, vec![Word::of(sum, self.cursor.span_from(start))]);
        }
        if self.cursor.eat("(") {
            open.push((")", self.cursor.budget.descend()?));
            line.operator("(");
            // Add a line break, so that the grammar does not read two opening parentheses as arithmetic.
            line.operator("\n");
            return Ok(());
        }
        if self.cursor.eat(")") {
            line.operator(")");
            return self.close(")", line, open);
        }
        self.keyword_or_command(line, open)
    }

    fn keyword_or_command(&mut self, line: &mut TokenLine, open: &mut OpenCompounds<'a>) -> ParseResult {
        let start = self.cursor.at;
        let word = self.bare_word();
        let close = match word {
            "{" => Some("}"),
            "if" => Some("fi"),
            "case" => Some("esac"),
            "for" | "select" | "while" | "until" => Some("done"),
            _ => None,
        };
        if let Some(close) = close {
            open.push((close, self.cursor.budget.descend()?));
        }
        match word {
            "{" | "if" | "then" | "elif" | "else" | "while" | "until" | "do" => line.keyword(word),
            "}" | "fi" | "done" | "esac" => {
                line.keyword(word);
                self.close(word, line, open)?;
            }
            "for" | "select" => self.loop_header(line)?,
            "case" => self.case_header(line)?,
            "[[" => self.conditional(line)?,
            "function" => {
                let name = self.bare_word();
                self.empty_parentheses();
                define(name, line);
            }
            "!" => line.keyword(word),
            "time" if self.compound_follows("-p") => {}
            "coproc" => {
                let name = split_name(self.cursor.rest().trim_start()).0;
                self.compound_follows(name);
            }
            _ => {
                self.cursor.at = start;
                self.simple(line)?;
            }
        }
        Ok(())
    }

    /// Whether a compound command comes next, perhaps after `word`, which is then skipped.
    fn compound_follows(&mut self, word: &str) -> bool {
        let start = self.cursor.at;
        if !COMPOUND_STARTS.contains(&word) {
            self.eat_word(word);
        }
        let after = self.cursor.at;
        let next = self.bare_word();
        let found = COMPOUND_STARTS.contains(&next) || (next.is_empty() && self.cursor.sees("("));
        self.cursor.at = if found { after } else { start };
        found
    }

    fn close(&mut self, word: &str, line: &mut TokenLine, open: &mut OpenCompounds) -> ParseResult {
        open.pop_if(|(close, _)| *close == word).ok_or_else(|| self.cursor.unexpected_at(line.at))?;
        self.trailing_redirects(line)
    }

    fn trailing_redirects(&mut self, line: &mut TokenLine) -> ParseResult {
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        if !redirects.is_empty() {
            line.operator(">");
            line.item(Item::Redirects(redirects));
        }
        Ok(())
    }

    /// Emits a test as a brace group, since a test can also be redirected or be a function's body.
    fn test(&mut self, line: &mut TokenLine, words: Vec<Word>) -> ParseResult {
        line.keyword("{");
        line.item(Item::Node(Node::Test(words)));
        line.operator(";");
        line.keyword("}");
        self.trailing_redirects(line)
    }

    fn conditional(&mut self, line: &mut TokenLine) -> ParseResult {
        let mut words = Vec::new();
        loop {
            self.cursor.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n'));
            if self.cursor.eat("\\\n") {
                continue;
            }
            match self.word()? {
                Some(word) if word.bare() == Some("]]") => return self.test(line, words),
                Some(word) => words.push(word),
                None if self.cursor.take_char().is_empty() => return Err(ParseError::unclosed("[[")),
                None => {}
            }
        }
    }

    fn loop_header(&mut self, line: &mut TokenLine) -> ParseResult {
        self.skip_blanks();
        let start = self.cursor.at;
        let variable = split_name(self.cursor.rest().trim_start_matches(['(', ' '])).0.to_owned();
        let mut values = Vec::new();
        if let Some(sum) = self.arithmetic("((")? {
            values.push(Word::of(sum, self.cursor.span_from(start)));
        } else {
            self.bare_word();
            self.skip_lines()?;
            if self.eat_word("in") {
                while let Some(word) = self.next_word()? {
                    values.push(word);
                }
            } else {
                values.push(Word::of(Part::variable("@", true), self.cursor.span_from(start)));
            }
        }
        line.keyword("for");
        line.item(Item::Loop(LoopHeader { variable, values }));
        Ok(())
    }

    fn case_header(&mut self, line: &mut TokenLine) -> ParseResult {
        let subject = self.required_word()?;
        self.skip_lines()?;
        if !self.eat_word("in") {
            return Err(self.cursor.unexpected());
        }
        line.keyword("case");
        line.item(Item::Node(Node::Test(vec![subject])));
        line.keyword("in");
        self.case_patterns(line)
    }

    fn case_patterns(&mut self, line: &mut TokenLine) -> ParseResult {
        self.skip_lines()?;
        let start = self.cursor.at;
        if self.eat_word("esac") {
            self.cursor.at = start;
            return Ok(());
        }
        self.cursor.eat("(");
        let mut patterns = Vec::new();
        loop {
            patterns.push(self.required_word()?);
            self.skip_blanks();
            if self.cursor.eat_any(&["|", ")"]).ok_or_else(|| self.cursor.unexpected())? == ")" {
                break;
            }
        }
        line.item(Item::Node(Node::Test(patterns)));
        line.operator(")");
        Ok(())
    }

    fn simple(&mut self, line: &mut TokenLine) -> ParseResult {
        let start = self.cursor.at;
        self.cursor.budget.parsed.add_one()?;
        let mut simple = Simple::default();
        loop {
            if let Some(redirect) = self.redirect()? {
                simple.redirects.push(redirect);
            } else if let Some(word) = self.word()? {
                let assigns = simple.words.is_empty() && word.is_assignment();
                if assigns { &mut simple.assignments } else { &mut simple.words }.push(word);
            } else {
                break;
            }
            simple.span = self.cursor.span_from(start);
        }
        if self.cursor.sees("(") {
            let name = if let [only] = simple.words.as_slice() { only.bare() } else { None };
            let name = name.filter(|_| self.empty_parentheses()).ok_or_else(|| self.cursor.unexpected())?;
            define(name, line);
        } else {
            line.item(Item::Node(Node::Simple(simple)));
        }
        Ok(())
    }

    fn empty_parentheses(&mut self) -> bool {
        let rest = self.cursor.rest().trim_start_matches([' ', '\t']).strip_prefix('(');
        let rest = rest.and_then(|rest| rest.trim_start_matches([' ', '\t']).strip_prefix(')'));
        rest.inspect(|rest| self.cursor.at = self.cursor.text.len() - rest.len()).is_some()
    }

    fn next_word(&mut self) -> ParseResult<Option<Word>> {
        self.skip_blanks();
        self.word()
    }

    pub fn required_word(&mut self) -> ParseResult<Word> {
        self.next_word()?.ok_or_else(|| self.cursor.unexpected())
    }

    /// Takes the next word as it is written, without unquoting it. Keywords are recognised in this form.
    fn bare_word(&mut self) -> &'a str {
        self.skip_blanks();
        self.cursor.take_while(|byte| !ends_word(byte))
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let start = self.cursor.at;
        let found = self.bare_word() == word;
        self.cursor.at = if found { self.cursor.at } else { start };
        found
    }

    pub fn skip_blanks(&mut self) {
        while self.cursor.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.cursor.sees("#") {
            self.cursor.take_while(|byte| byte != b'\n');
        }
    }

    pub fn skip_lines(&mut self) -> ParseResult {
        self.skip_blanks();
        while self.cursor.sees("\n") {
            self.line_break()?;
            self.skip_blanks();
        }
        Ok(())
    }
}

fn define(name: &str, line: &mut TokenLine) {
    line.keyword("function");
    line.item(Item::Name(name.to_owned()));
}
