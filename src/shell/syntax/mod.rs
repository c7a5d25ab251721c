//! Shell text as a tree. Bash, PowerShell and cmd all parse to this one shape.
//!
//! The tree keeps what decides which commands run with which words, and nothing else. Parsing
//! never fails on bad syntax: what can't be read becomes a [`Node::Unparsed`].

mod cursor;
pub mod escapes;
mod grammar;
mod posix;
mod redirect;
mod windows;
mod windows_word;
mod word;

use std::cell::OnceCell;
use std::rc::Rc;

pub use cursor::TextPosition;

use super::limits::{Budget, Limited};
use super::program::Language;
use crate::effects::{Span, Unparsed};

/// Parses `text` in one of the shell languages.
pub fn parse(text: &str, language: Language, origin: TextPosition, budget: &Budget) -> Limited<Node> {
    budget.spend(text.len())?;
    let cursor = cursor::Cursor::new(text, origin, budget);
    match language {
        Language::PowerShell | Language::Cmd => windows::parse(cursor, language),
        _ => posix::Lexer::new(cursor).script(),
    }
}

#[derive(Debug)]
pub enum Node {
    Simple(Simple),
    Sequence(Vec<Node>),
    /// Commands joined by `&&` and `||`.
    Chain(Box<Node>, Vec<(ChainOperator, Node)>),
    Pipeline(Vec<Node>),
    /// `!` before a pipeline.
    Not(Box<Node>),
    Subshell(Box<Node>),
    /// Alternative branches, of which exactly one runs.
    Choice(Vec<Node>),
    For(LoopHeader, Box<Node>),
    /// A condition, then a body.
    While(Box<Node>, Box<Node>),
    Function(String, Rc<Node>),
    Redirected(Box<Node>, Vec<Redirect>),
    /// Words that are expanded but not run, as in `[[ … ]]`.
    Test(Vec<Word>),
    /// A PowerShell expression, which prints its words.
    Values(Vec<Word>),
    Unparsed(Unparsed),
}

impl Node {
    pub const NOTHING: Self = Self::Sequence(Vec::new());

    /// Wraps `nodes` with `group`, unless there is only one.
    fn grouped(nodes: Vec<Self>, group: fn(Vec<Self>) -> Self) -> Self {
        <[Self; 1]>::try_from(nodes).map_or_else(group, |[only]| only)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChainOperator {
    And,
    Or,
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    pub span: Span,
}

/// A loop's variable and its values.
#[derive(Debug)]
pub struct LoopHeader {
    pub variable: String,
    pub values: Vec<Word>,
}

#[derive(Debug)]
pub enum Redirect {
    /// `<`, or `<>` if `writes` is set. If `stdin` is false, the redirect opens another descriptor, as `3<` does.
    Read { stdin: bool, writes: bool, target: Word },
    /// `>` and `>>`.
    Write { stdout: bool, append: bool, target: Word },
    /// `<<<`.
    HereString(Word),
    /// `<<`. The body comes after the end of the line, so it is filled in later.
    HereDocument(Rc<OnceCell<Word>>),
    /// `>&2` and the like.
    Duplicate { stdout: bool },
}

#[derive(Debug, Default)]
pub struct Word {
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Part {
    /// Unquoted text, in which braces, `~` and wildcards are expanded.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Box<Parameter>,
        quoted: bool,
    },
    /// `$(…)` or backticks.
    Substitution {
        body: Box<Node>,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)` if `receives` is set.
    Process {
        body: Box<Node>,
        receives: bool,
    },
    Arithmetic(Vec<Part>),
    /// The `(…)` of an array assignment.
    Array(Vec<Word>),
}

/// `$name` or `${…}`.
#[derive(Debug, Default)]
pub struct Parameter {
    /// The `#` or `!` before the name.
    pub prefix: Option<char>,
    pub name: String,
    pub index: Option<Vec<Part>>,
    /// The operator, such as `:-` or `##`. It is empty if there is none.
    pub operator: &'static str,
    pub operand: Vec<Part>,
    /// What follows the second slash of `${name/a/b}`.
    pub replacement: Vec<Part>,
}

impl Part {
    fn variable(name: &str, quoted: bool) -> Self {
        let parameter = Box::new(Parameter { name: name.to_owned(), ..Parameter::default() });
        Self::Parameter { parameter, quoted }
    }
}

impl Word {
    fn of(part: Part, span: Span) -> Self {
        Self { parts: vec![part], span }
    }

    /// The word's text, if it has no quotes and no expansions.
    pub fn bare(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// Whether the word starts with `name=`, `name+=` or `name[index]=`.
    pub fn is_assignment(&self) -> bool {
        let Some(Part::Bare(first)) = self.parts.first() else { return false };
        let (name, rest) = split_name(first);
        let closes =
            |part: &Part| matches!(part, Part::Bare(text) if text.contains("]=") || text.contains("]+="));
        let indexed = rest.starts_with('[') && self.parts.iter().any(closes);
        !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=") || indexed)
    }
}

/// The variable name that `text` starts with, which may be empty, and the rest.
pub fn split_name(text: &str) -> (&str, &str) {
    let length = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    text.split_at(if text.starts_with(|first: char| first.is_ascii_digit()) { 0 } else { length })
}

/// Adds literal text to `parts`, joined to the last part if that is of the same kind.
fn push_text(parts: &mut Vec<Part>, text: &str, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => parts.push(Part::Quoted(text.to_owned())),
        (_, false) => parts.push(Part::Bare(text.to_owned())),
    }
}
