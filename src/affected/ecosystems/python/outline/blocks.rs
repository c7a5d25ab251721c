//! Splits a function's body into basic blocks, so that an edit selects only the tests that reached the edited code.
//!
//! A block is a run of simple statements, plus the header of the compound statement that ends the run. A block's path
//! says where it lies in the function, and its hash includes where control can go next. So if a test's blocks all keep
//! their paths and hashes, the test takes the same route through the function as before.

use ruff_python_ast::comparable::{ComparableExpr, ComparablePattern};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    ElifElseClause, ExceptHandler, Expr, Parameter, Pattern, Stmt, StmtFunctionDef, WithItem,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::functions::{is_decorated, signature_hash};
use super::{docstring, hash_statement, known};
use crate::affected::model::index::hash_of;

pub struct Block<'a> {
    pub path: String,
    pub hash: u64,
    pub range: TextRange,
    /// The block's simple statements.
    pub statements: &'a [Stmt],
    /// The expressions in the header that ends the block.
    pub header: Vec<&'a Expr>,
    /// The function that the header defines.
    pub function: Option<&'a StmtFunctionDef>,
    /// A test can depend on this block even if the test's trace does not show it.
    pub is_unseen: bool,
}

/// Splits `body` into blocks. `cached` has the ranges of code that only the function's first caller runs.
pub fn split<'a>(body: &'a [Stmt], cached: &[TextRange]) -> Vec<Block<'a>> {
    let mut splitter = Splitter { cached, blocks: Vec::new() };
    splitter.body(body, "", false);
    splitter.blocks
}

/// `body` as one block.
pub fn whole(body: &[Stmt]) -> Block<'_> {
    let hash = hash_of(body.iter().map(hash_simple).collect::<Vec<_>>());
    let (path, range, header) = Default::default();
    Block { path, hash, range, statements: body, header, function: None, is_unseen: true }
}

struct Splitter<'a, 'c> {
    cached: &'c [TextRange],
    blocks: Vec<Block<'a>>,
}

impl<'a> Splitter<'a, '_> {
    fn body(&mut self, body: &'a [Stmt], prefix: &str, is_cached: bool) {
        for (number, run) in body.split_inclusive(is_compound).enumerate() {
            let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
            let mut header = Header::default();
            let statements = if is_compound(last) { &run[..run.len() - 1] } else { run };
            if is_compound(last) {
                header.read(last);
            }
            let hashes: Vec<u64> = statements.iter().map(hash_simple).collect();
            let is_last = body.last().is_some_and(|it| std::ptr::eq(it, last));
            let path = format!("{prefix}{number}");
            let function = last.as_function_def_stmt().filter(|_| is_compound(last));
            let end = if is_compound(last) { header.end(last) } else { last.end() };
            self.add(Block {
                path: path.clone(),
                hash: hash_of((hashes, &header.shape, is_last)),
                range: TextRange::new(first.start(), end),
                statements,
                header: header.expressions,
                function,
                is_unseen: is_cached || !run.iter().any(has_bytecode),
            });

            let is_cached = is_cached || self.cached.iter().any(|it| it.contains_inclusive(last.start()));
            for (index, body) in header.bodies.iter().enumerate().filter(|_| function.is_none()) {
                self.body(body, &format!("{path}.{index}."), is_cached);
            }
            if let Stmt::If(branches) = last {
                self.clauses(&branches.elif_else_clauses, &path, is_cached);
            }
        }
    }

    /// Gives each `elif` condition its own block, since a test reaches it only if the earlier conditions are false.
    fn clauses(&mut self, clauses: &'a [ElifElseClause], prefix: &str, mut is_cached: bool) {
        for (index, clause) in clauses.iter().enumerate() {
            let path = format!("{prefix}.{}", index + 1);
            if let Some(test) = &clause.test {
                self.add(Block {
                    path: path.clone(),
                    hash: hash_of((ComparableExpr::from(test), next_clause(&clauses[index + 1..]))),
                    range: TextRange::new(clause.start(), test.end()),
                    statements: &[],
                    header: vec![test],
                    function: None,
                    is_unseen: is_cached,
                });
            }
            is_cached |= self.cached.iter().any(|it| it.contains_inclusive(clause.start()));
            self.body(&clause.body, &format!("{path}."), is_cached);
        }
    }

    fn add(&mut self, mut block: Block<'a>) {
        block.is_unseen |= self.cached.iter().any(|it| it.intersect(block.range).is_some());
        self.blocks.push(block);
    }
}

/// The parts of a compound statement other than its bodies.
#[derive(Default)]
struct Header<'a> {
    shape: Vec<u64>,
    expressions: Vec<&'a Expr>,
    bodies: Vec<&'a [Stmt]>,
}

impl<'a> Header<'a> {
    fn read(&mut self, statement: &'a Stmt) {
        let variant = match statement {
            Stmt::If(it) => hash_of(next_clause(&it.elif_else_clauses)),
            Stmt::For(it) => hash_of(it.is_async),
            Stmt::With(it) => hash_of(it.is_async),
            Stmt::Try(it) => hash_of(it.is_star),
            Stmt::FunctionDef(it) => {
                hash_of((it.name.as_str(), signature_hash(it, &[], &[]), docstring(&it.body)))
            }
            _ => 0,
        };
        self.shape.push(hash_of((std::mem::discriminant(statement), variant)));
        visitor::walk_stmt(self, statement);
    }

    /// Where the part of `statement` that comes before its first body ends.
    fn end(&self, statement: &Stmt) -> TextSize {
        let body = self.bodies.first().and_then(|body| body.first()).map_or(statement.end(), Ranged::start);
        let name = statement.as_function_def_stmt().map(|it| it.name.end());
        let ends = self.expressions.iter().map(Ranged::end).chain(name);
        ends.filter(|end| *end <= body).max().unwrap_or(statement.start())
    }
}

impl<'a> Visitor<'a> for Header<'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        self.shape.push(hash_of(body.is_empty()));
        self.bodies.push(body);
    }

    fn visit_elif_else_clause(&mut self, _: &'a ElifElseClause) {}

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.shape.push(hash_of(ComparableExpr::from(expression)));
        self.expressions.push(expression);
    }

    fn visit_parameter(&mut self, parameter: &'a Parameter) {
        self.shape.push(hash_of(parameter.name.as_str()));
        visitor::walk_parameter(self, parameter);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.shape.push(hash_of(ComparablePattern::from(pattern)));
        visitor::walk_pattern(self, pattern);
    }

    fn visit_with_item(&mut self, item: &'a WithItem) {
        self.shape.push(hash_of(item.optional_vars.is_some()));
        visitor::walk_with_item(self, item);
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(inner) = handler;
        self.shape.push(hash_of(inner.name.as_deref()));
        visitor::walk_except_handler(self, handler);
    }
}

/// Whether the first of `clauses` is an `elif`, or `None` if there is none.
fn next_clause(clauses: &[ElifElseClause]) -> Option<bool> {
    clauses.first().map(|clause| clause.test.is_some())
}

/// Whether `statement` is split further. Classes stay whole, and so do functions that are cached or compiled.
fn is_compound(statement: &Stmt) -> bool {
    match statement {
        Stmt::If(_) | Stmt::For(_) | Stmt::While(_) | Stmt::With(_) | Stmt::Try(_) | Stmt::Match(_) => true,
        Stmt::FunctionDef(it) => !is_decorated(it, known::CACHING) && !is_decorated(it, known::COMPILING),
        _ => false,
    }
}

/// Python reports no line for a statement that compiles to nothing.
fn has_bytecode(statement: &Stmt) -> bool {
    match statement {
        Stmt::Global(_) | Stmt::Nonlocal(_) => false,
        Stmt::AnnAssign(it) => it.value.is_some(),
        Stmt::Expr(it) => !it.value.is_literal_expr(),
        _ => true,
    }
}

fn hash_simple(statement: &Stmt) -> u64 {
    match statement {
        // Python never evaluates the annotation of a local variable.
        Stmt::AnnAssign(it) if it.target.is_name_expr() => {
            hash_of((ComparableExpr::from(&it.target), it.value.as_deref().map(ComparableExpr::from)))
        }
        _ => hash_statement(statement),
    }
}
