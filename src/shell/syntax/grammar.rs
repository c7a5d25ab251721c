//! Hands a line's tokens to brush-parser's grammar, and turns its tree into ours.
//!
//! The grammar sees only keywords and operators as text. Everything else is passed as the index of an [`Item`] that the
//! lexer has already read, so that the grammar never handles, copies or caches a word's text.

use std::rc::Rc;
use std::sync::Arc;

use brush_parser::ast::{self, CompoundCommand as Compound};
use brush_parser::{ParserOptions, SourcePosition, SourceSpan, Token};

use super::cursor::{Cursor, ParseError, ParseResult};
use super::{ChainOperator, LoopHeader, Node, Redirect};

pub enum Item {
    Node(Node),
    Loop(LoopHeader),
    Name(String),
    Redirects(Vec<Redirect>),
}

/// The tokens of one logical line, which may span many lines of text.
#[derive(Default)]
pub struct TokenLine {
    tokens: Vec<Token>,
    items: Vec<Option<Item>>,
    /// The offset of the next token in the text.
    pub at: usize,
}

impl TokenLine {
    pub fn keyword(&mut self, keyword: &str) {
        self.tokens.push(Token::Word(keyword.to_owned(), self.location()));
    }

    pub fn operator(&mut self, operator: &str) {
        self.tokens.push(Token::Operator(operator.to_owned(), self.location()));
    }

    pub fn item(&mut self, item: Item) {
        self.tokens.push(Token::Word(self.items.len().to_string(), self.location()));
        self.items.push(Some(item));
    }

    fn location(&self) -> SourceSpan {
        let start = Arc::new(SourcePosition { index: self.at, line: 0, column: 0 });
        SourceSpan { end: Arc::clone(&start), start }
    }

    /// Whether a line break here leaves the line unfinished.
    pub fn is_unfinished(&self) -> bool {
        match self.tokens.as_slice() {
            [.., keyword, _] if keyword.to_str() == "function" => true,
            [.., last] => matches!(last.to_str(), "&&" | "||" | "|"),
            [] => true,
        }
    }

    pub fn parse(mut self, cursor: &Cursor) -> ParseResult<Node> {
        if self.tokens.is_empty() {
            return Ok(Node::NOTHING);
        }
        let program = brush_parser::parse_tokens(&self.tokens, &ParserOptions::default()).map_err(
            |error| match error {
                brush_parser::ParseError::ParsingNear(position) => cursor.unexpected_at(position.index),
                _ => cursor.unexpected_at(cursor.text.len()),
            },
        )?;
        let lists = program.complete_commands.iter().map(|list| self.list(list)).collect::<Option<_>>();
        let lists = lists.ok_or_else(|| ParseError::Syntax("a keyword is out of place".to_owned()))?;
        Ok(Node::grouped(lists, Node::Sequence))
    }

    fn take(&mut self, number: &str) -> Option<Item> {
        self.items.get_mut(number.parse::<usize>().ok()?)?.take()
    }

    fn node(&mut self, word: &ast::Word) -> Option<Node> {
        let Item::Node(node) = self.take(&word.value)? else { return None };
        Some(node)
    }

    fn list(&mut self, list: &ast::CompoundList) -> Option<Node> {
        let mut nodes = Vec::new();
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let node = self.chain(chain)?;
            nodes.push(match separator {
                ast::SeparatorOperator::Async => Node::Subshell(Box::new(node)),
                ast::SeparatorOperator::Sequence => node,
            });
        }
        Some(Node::grouped(nodes, Node::Sequence))
    }

    fn chain(&mut self, chain: &ast::AndOrList) -> Option<Node> {
        let first = self.pipeline(&chain.first)?;
        let mut links = Vec::new();
        for next in &chain.additional {
            links.push(match next {
                ast::AndOr::And(pipeline) => (ChainOperator::And, self.pipeline(pipeline)?),
                ast::AndOr::Or(pipeline) => (ChainOperator::Or, self.pipeline(pipeline)?),
            });
        }
        Some(if links.is_empty() { first } else { Node::Chain(Box::new(first), links) })
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> Option<Node> {
        let stages = pipeline.seq.iter().map(|command| self.command(command)).collect::<Option<_>>()?;
        let node = Node::grouped(stages, Node::Pipeline);
        Some(if pipeline.bang { Node::Not(Box::new(node)) } else { node })
    }

    fn command(&mut self, command: &ast::Command) -> Option<Node> {
        match command {
            ast::Command::Simple(ast::SimpleCommand { prefix: None, word_or_name, suffix: None }) => {
                self.node(word_or_name.as_ref()?)
            }
            ast::Command::Compound(compound, redirects) => self.redirected(compound, redirects.as_ref()),
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                let Item::Name(name) = self.take(&fname.value)? else { return None };
                Some(Node::Function(name, Rc::new(self.redirected(&body.0, body.1.as_ref())?)))
            }
            ast::Command::Simple(_) | ast::Command::ExtendedTest(..) => None,
        }
    }

    fn redirected(&mut self, compound: &Compound, redirects: Option<&ast::RedirectList>) -> Option<Node> {
        let node = self.compound(compound)?;
        match redirects.map(|list| list.0.as_slice()) {
            None => Some(node),
            Some([ast::IoRedirect::File(_, _, ast::IoFileRedirectTarget::Filename(word))]) => {
                let Item::Redirects(redirects) = self.take(&word.value)? else { return None };
                Some(Node::Redirected(Box::new(node), redirects))
            }
            Some(_) => None,
        }
    }

    fn compound(&mut self, compound: &Compound) -> Option<Node> {
        Some(match compound {
            Compound::BraceGroup(group) => self.list(&group.list)?,
            Compound::Subshell(subshell) => Node::Subshell(Box::new(self.list(&subshell.list)?)),
            Compound::IfClause(clause) => self.conditional(clause)?,
            Compound::CaseClause(clause) => self.case(clause)?,
            Compound::ForClause(clause) => {
                let Item::Loop(header) = self.take(&clause.variable_name)? else { return None };
                Node::For(header, Box::new(self.list(&clause.body.list)?))
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                Node::While(Box::new(self.list(&clause.0)?), Box::new(self.list(&clause.1.list)?))
            }
            // The lexer reads these commands itself, and never passes their keywords to the grammar.
            Compound::Arithmetic(_) | Compound::ArithmeticForClause(_) | Compound::Coprocess(_) => {
                return None;
            }
        })
    }

    fn conditional(&mut self, clause: &ast::IfClauseCommand) -> Option<Node> {
        let condition = self.list(&clause.condition)?;
        let mut arms = vec![self.list(&clause.then)?];
        let others = clause.elses.as_deref().unwrap_or_default();
        for other in others {
            let lists = other.condition.iter().chain([&other.body]);
            arms.push(Node::Sequence(lists.map(|list| self.list(list)).collect::<Option<_>>()?));
        }
        if others.last().is_none_or(|last| last.condition.is_some()) {
            arms.push(Node::NOTHING);
        }
        Some(Node::Sequence(vec![condition, Node::Choice(arms)]))
    }

    fn case(&mut self, clause: &ast::CaseClauseCommand) -> Option<Node> {
        let mut nodes = vec![self.node(&clause.value)?];
        let mut arms = vec![Node::NOTHING];
        for case in &clause.cases {
            nodes.push(self.node(case.patterns.first()?)?);
            arms.push(case.cmd.as_ref().map_or(Some(Node::NOTHING), |body| self.list(body))?);
        }
        nodes.push(Node::Choice(arms));
        Some(Node::Sequence(nodes))
    }
}
