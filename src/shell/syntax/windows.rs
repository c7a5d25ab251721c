//! The statements of PowerShell and cmd: enough to find commands, their words and their pipes.
//!
//! Expressions are not evaluated. An expression just prints its words, and the commands inside it run.

use std::rc::Rc;

use super::cursor::{Cursor, ParseError, ParseResult};
use super::{ChainOperator, LoopHeader, Node, Part, Redirect, Simple, Word};
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::Language;

/// Keywords that are followed by conditions and blocks.
const BLOCK_KEYWORDS: &[&str] = &[
    "if", "elseif", "else", "switch", "while", "until", "for", "do", "try", "catch", "finally", "trap",
    "begin", "process", "end", "param",
];

pub struct WindowsParser<'a> {
    pub cursor: Cursor<'a>,
    pub is_cmd: bool,
}

pub fn parse(cursor: Cursor, language: Language) -> Limited<Node> {
    let mut parser = WindowsParser { cursor, is_cmd: language == Language::Cmd };
    let mut statements = Vec::new();
    while parser.skip_separators() {
        let start = parser.cursor.at;
        statements.push(parser.statement().or_else(|error| parser.cursor.abandon(start, error))?);
    }
    Ok(Node::grouped(statements, Node::Sequence))
}

impl<'a> WindowsParser<'a> {
    /// The statements up to `close`.
    pub fn block(&mut self, close: &str) -> ParseResult<Node> {
        let _depth = self.cursor.budget.descend()?;
        let mut statements = Vec::new();
        loop {
            if !self.skip_separators() {
                return Err(ParseError::Syntax(format!("a `{close}` is missing")));
            } else if self.cursor.eat(close) {
                return Ok(Node::grouped(statements, Node::Sequence));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> ParseResult<Node> {
        let _depth = self.cursor.budget.descend()?;
        self.cursor.budget.spend(STEP_COST)?;
        let start = self.cursor.at;
        let keyword = self.keyword();
        let special =
            if self.is_cmd { self.cmd_statement(&keyword)? } else { self.powershell_statement(&keyword)? };
        if let Some(node) = special {
            return Ok(node);
        }
        self.cursor.at = start;
        let first = self.pipeline()?;
        let mut links = Vec::new();
        while let Some(link) = self.cursor.eat_any(&["&&", "||"]) {
            links.push((if link == "&&" { ChainOperator::And } else { ChainOperator::Or }, self.pipeline()?));
        }
        Ok(if links.is_empty() { first } else { Node::Chain(Box::new(first), links) })
    }

    /// Takes the next word, in lower case, if whitespace, `(` or `{` ends it. Otherwise this returns empty text.
    fn keyword(&mut self) -> String {
        self.skip_blanks();
        let start = self.cursor.at;
        let word = self.cursor.take_while(|byte| byte.is_ascii_alphabetic());
        if self.cursor.peek().is_some_and(|next| !next.is_ascii_whitespace() && !matches!(next, b'(' | b'{'))
        {
            self.cursor.at = start;
            return String::new();
        }
        word.to_lowercase()
    }

    fn powershell_statement(&mut self, keyword: &str) -> ParseResult<Option<Node>> {
        self.skip_blanks();
        Ok(match keyword {
            "function" | "filter" => {
                let name =
                    self.cursor.take_while(|byte| !byte.is_ascii_whitespace() && !b"({".contains(&byte));
                Some(Node::Function(name.to_owned(), Rc::new(self.clauses(false)?)))
            }
            "foreach" if self.cursor.eat("(") => {
                self.skip_blanks();
                self.cursor.eat("$");
                let variable = self.variable_name();
                self.keyword();
                Some(self.foreach(variable)?)
            }
            "return" | "throw" => Some(Node::NOTHING),
            "" => self.assignment()?,
            _ if BLOCK_KEYWORDS.contains(&keyword) => Some(self.clauses(keyword != "try")?),
            _ => None,
        })
    }

    fn cmd_statement(&mut self, keyword: &str) -> ParseResult<Option<Node>> {
        self.skip_blanks();
        Ok(match keyword {
            "rem" => {
                self.cursor.take_while(|byte| byte != b'\n');
                Some(Node::NOTHING)
            }
            "else" => Some(Node::NOTHING),
            "set" => Some(export(self.words()?.words)),
            "if" => {
                // Skips the modifiers, and the condition after them.
                while let Some(word) = self.word()? {
                    let word = word.bare().unwrap_or_default().to_lowercase();
                    if !["not", "/i", "exist", "defined", "errorlevel"].contains(&word.as_str()) {
                        break;
                    }
                }
                Some(Node::Choice(vec![self.statement()?, Node::NOTHING]))
            }
            "for" => {
                self.cursor.take_until("%")?;
                let variable = self.cursor.take_until("(")?.trim_start_matches('%').chars().take(1).collect();
                let values = self.words()?.words;
                self.cursor.eat(")");
                self.keyword();
                Some(Node::For(LoopHeader { variable, values }, Box::new(self.statement()?)))
            }
            _ => None,
        })
    }

    /// Parses the values of a `foreach` loop up to the `)`, and then the loop's body.
    fn foreach(&mut self, variable: String) -> ParseResult<Node> {
        let start = self.cursor.at;
        let parts = vec![Part::Substitution { body: Box::new(self.block(")")?), quoted: false }];
        let values = vec![Word { parts, span: self.cursor.span_from(start) }];
        Ok(Node::For(LoopHeader { variable, values }, Box::new(self.clauses(false)?)))
    }

    /// Parses any conditions in parentheses, and then one block. With `optional`, the block may not run.
    fn clauses(&mut self, optional: bool) -> ParseResult<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_lines();
            match self.cursor.eat_any(&["(", "[", "{"]) {
                Some("(") => {
                    let start = self.cursor.at;
                    let condition = Part::Substitution { body: Box::new(self.block(")")?), quoted: true };
                    nodes.push(Node::Test(vec![Word::of(condition, self.cursor.span_from(start))]));
                }
                Some("[") => drop(self.cursor.take_until("]")?),
                Some(_) => {
                    let body = self.block("}")?;
                    nodes.push(if optional { Node::Choice(vec![body, Node::NOTHING]) } else { body });
                    break;
                }
                None => break,
            }
        }
        Ok(Node::Sequence(nodes))
    }

    fn assignment(&mut self) -> ParseResult<Option<Node>> {
        let start = self.cursor.at;
        if self.cursor.eat("[") {
            self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || b".[]".contains(&byte));
        }
        if !self.cursor.eat("$") {
            return Ok(None);
        }
        let exports = self.cursor.rest().get(..4).is_some_and(|scope| scope.eq_ignore_ascii_case("env:"));
        let name = self.variable_name();
        self.skip_blanks();
        let Some(operator) = self.cursor.eat_any(&["=", "+="]) else { return Ok(None) };
        self.skip_lines();
        let value = Part::Substitution { body: Box::new(self.statement()?), quoted: true };
        let span = self.cursor.span_from(start);
        let words = vec![Word { parts: vec![Part::Bare(name + operator), value], span: span.clone() }];
        Ok(Some(if exports {
            export(words)
        } else {
            Node::Simple(Simple { assignments: words, span, ..Simple::default() })
        }))
    }

    fn pipeline(&mut self) -> ParseResult<Node> {
        let mut stages = vec![self.command()?];
        while !self.cursor.sees("||") && self.cursor.eat("|") {
            stages.push(self.command()?);
        }
        Ok(Node::grouped(stages, Node::Pipeline))
    }

    fn command(&mut self) -> ParseResult<Node> {
        self.cursor.budget.parsed.add_one()?;
        self.skip_lines();
        let called = self.cursor.eat_any(if self.is_cmd { &["@"] } else { &["&", ". "] }).is_some();
        self.skip_blanks();
        let start = self.cursor.at;
        let (open, close) = if self.is_cmd { ("(", ")") } else { ("{", "}") };
        let block = if self.cursor.eat(open) { Some(self.block(close)?) } else { None };
        let mut simple = self.words()?;
        if self.cursor.at == start {
            return Err(self.cursor.unexpected());
        }
        let starts_value = |first: char| first.is_ascii_digit() || "$'\"(@[-!".contains(first);
        let is_value = !self.is_cmd && !called && self.cursor.text[start..].starts_with(starts_value);
        let node = match block {
            Some(block) => Node::Sequence(vec![block, Node::Test(simple.words)]),
            None if is_value => Node::Values(concatenated(simple.words)),
            None => {
                simple.span = self.cursor.span_from(start);
                return Ok(Node::Simple(simple));
            }
        };
        Ok(Node::Redirected(Box::new(node), simple.redirects))
    }

    fn words(&mut self) -> ParseResult<Simple> {
        let mut simple = Simple::default();
        loop {
            if let Some(redirect) = self.redirect()? {
                simple.redirects.push(redirect);
            } else if let Some(word) = self.word()? {
                simple.words.push(word);
            } else {
                return Ok(simple);
            }
        }
    }

    fn redirect(&mut self) -> ParseResult<Option<Redirect>> {
        self.skip_blanks();
        let start = self.cursor.at;
        let stdout =
            matches!(self.cursor.eat_any(&["*", "1", "2", "3", "4", "5", "6"]), None | Some("*" | "1"));
        let Some(operator) = self.cursor.eat_any(&[">&1", ">&2", ">>", ">", "<"]) else {
            self.cursor.at = start;
            return Ok(None);
        };
        self.skip_blanks();
        let target_start = self.cursor.at;
        if operator.starts_with(">&") {
            return Ok(Some(Redirect::Duplicate { stdout }));
        }
        let target = self.word()?.ok_or_else(|| self.cursor.unexpected())?;
        let written = &self.cursor.text[target_start..self.cursor.at];
        Ok(Some(match operator {
            _ if ["$null", "nul"].iter().any(|nowhere| written.eq_ignore_ascii_case(nowhere)) => {
                let target = Word::of(Part::Quoted("/dev/null".to_owned()), target.span);
                Redirect::Write { stdout, append: false, target }
            }
            "<" => Redirect::Read { stdin: true, writes: false, target },
            _ => Redirect::Write { stdout, append: operator == ">>", target },
        }))
    }

    pub fn skip_blanks(&mut self) {
        let continuations: &[_] =
            if self.is_cmd { &["^\r\n", "^\n", ";"] } else { &["`\r\n", "`\n", ",\r\n", ",\n"] };
        loop {
            if !self.is_cmd && self.cursor.eat("<#") {
                let rest = self.cursor.rest();
                self.cursor.take(rest.find("#>").map_or(rest.len(), |end| end + "#>".len()));
            } else if !self.is_cmd && self.cursor.eat("#") {
                self.cursor.take_while(|byte| byte != b'\n');
            } else if self.cursor.eat_any(continuations).is_none()
                && self.cursor.eat_any(&[" ", "\t", "\r", ","]).is_none()
            {
                return;
            }
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.cursor.eat("\n") {
            self.skip_blanks();
        }
    }

    /// Skips to the next statement, and returns whether there is one.
    fn skip_separators(&mut self) -> bool {
        loop {
            self.skip_lines();
            // In PowerShell, `& x` calls `x`, so only a `&` at the end of a line is a separator.
            let after = self.cursor.rest().strip_prefix('&').unwrap_or_default().trim_start_matches(' ');
            let ends_job = self.is_cmd || after.is_empty() || after.starts_with(['\r', '\n']);
            if !(self.cursor.eat(";") || (ends_job && self.cursor.eat("&"))) {
                return self.cursor.peek().is_some();
            }
        }
    }
}

fn export(mut words: Vec<Word>) -> Node {
    let span = words.first().map(|word| word.span.clone()).unwrap_or_default();
    words.insert(0, Word::of(Part::Bare("export".to_owned()), span.clone()));
    Node::Simple(Simple { words, span, ..Simple::default() })
}

/// Joins the words on either side of each `+`.
fn concatenated(words: Vec<Word>) -> Vec<Word> {
    let mut joined: Vec<Word> = Vec::new();
    let mut after_plus = false;
    for word in words {
        let is_plus = word.bare() == Some("+");
        match joined.last_mut() {
            _ if is_plus => {}
            Some(last) if after_plus => last.parts.extend(word.parts),
            _ => joined.push(word),
        }
        after_plus = is_plus;
    }
    joined
}
