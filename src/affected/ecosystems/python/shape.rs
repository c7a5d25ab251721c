//! Splits a Python file into its functions' bodies and the outline around them, and hashes each.
//!
//! The hashes are of syntax trees, so comments and layout do not count.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Identifier, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};
use serde::{Deserialize, Serialize};

use crate::affected::model::index::hash_of;

/// Parts of the names of decorators that keep a function's result, so that later callers do not run it.
const CACHING: &[&str] = &["cache", "memo", "lazy", "once", "reify", "singleton"];

/// Parts of the names of decorators that compile a function, so that Python never runs its body.
const COMPILING: &[&str] = &["jit", "vectorize", "kernel", "cfunc", "compile", "cython"];

/// Methods by which a container is looked into, and filled.
const LOOKUPS: &[&str] = &["get", "setdefault"];
const FILLS: &[&str] = &["setdefault", "update", "append", "extend", "add"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// All that importing the file runs or defines.
    pub outline: u64,
    /// The file's path and text, for those who read it as data.
    pub text: u64,
    /// Inner functions come before the function around them.
    pub functions: Vec<Function>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// From its first decorator to its end.
    pub lines: Lines,
    /// Its file, its place there, and its body without the bodies of inner functions.
    pub fingerprint: u64,
    /// A decorator keeps its result, so later callers do not run it at all.
    pub is_cached: bool,
    /// The stretches from where it checks a store to where it fills it. Later callers skip what these call.
    pub fills: Vec<Lines>,
}

pub type Lines = RangeInclusive<u32>;

impl Shape {
    /// Any file has a shape. One that is not valid Python is all outline.
    pub fn of(path: &str, text: &str) -> Self {
        let whole = hash_of((path, text));
        let parsed = path.ends_with(".py").then(|| ruff_python_parser::parse_module(text).ok()).flatten();
        let Some(parsed) = parsed else { return Self { outline: whole, text: whole, functions: Vec::new() } };
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let splitter = Splitter { path, breaks, scope: RefCell::default(), functions: RefCell::default() };
        let mut body = parsed.into_suite();
        splitter.visit_body(&mut body);
        Self { outline: hash_of(comparable(&body)), text: whole, functions: splitter.functions.into_inner() }
    }

    /// The innermost function at `line`.
    pub fn function_at(&self, line: u32) -> Option<&Function> {
        self.functions.iter().find(|function| function.lines.contains(&line))
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = u64> {
        self.functions.iter().map(|function| function.fingerprint).chain([self.text])
    }
}

fn comparable(body: &[Stmt]) -> Vec<ComparableStmt<'_>> {
    body.iter().map(ComparableStmt::from).collect()
}

fn is_decorated(function: &StmtFunctionDef, parts: &[&str]) -> bool {
    let mut names = function.decorator_list.iter().filter_map(|decorator| last_name(&decorator.expression));
    names.any(|name| parts.iter().any(|part| name.to_lowercase().contains(part)))
}

/// Takes the bodies out of a tree's functions.
struct Splitter<'a> {
    path: &'a str,
    breaks: Vec<usize>,
    scope: RefCell<Vec<String>>,
    functions: RefCell<Vec<Function>>,
}

impl Transformer for Splitter<'_> {
    fn visit_stmt(&self, statement: &mut Stmt) {
        let name = match statement {
            Stmt::FunctionDef(function) => function.name.to_string(),
            Stmt::ClassDef(class) => class.name.to_string(),
            _ => return transformer::walk_stmt(self, statement),
        };
        self.scope.borrow_mut().push(name);
        transformer::walk_stmt(self, statement);
        if let Stmt::FunctionDef(function) = statement
            && !is_decorated(function, COMPILING)
        {
            self.split(function);
        }
        self.scope.borrow_mut().pop();
    }
}

impl Splitter<'_> {
    fn split(&self, function: &mut StmtFunctionDef) {
        let mut habits = Habits::default();
        habits.visit_body(&function.body);
        let is_cached = is_decorated(function, CACHING);
        let yields = habits.yields;

        let name = self.scope.borrow().join(".");
        let mut functions = self.functions.borrow_mut();
        let namesakes = functions.iter().filter(|other| other.name == name).count();
        let fingerprint = hash_of((self.path, &name, namesakes, comparable(&function.body)));
        let line = |offset: TextSize| self.breaks.partition_point(|at| *at < offset.to_usize()) as u32 + 1;
        let lines = |range: TextRange| line(range.start())..=line(range.end());
        let fills = habits.fills().map(lines).collect();
        functions.push(Function { name, lines: lines(function.range), fingerprint, is_cached, fills });

        // Two things about a body show without its running: its docstring, and whether it is a generator.
        let is_text =
            |statement: &Stmt| statement.as_expr_stmt().is_some_and(|it| it.value.is_string_literal_expr());
        let searched = if function.decorator_list.is_empty() { function.body.len() } else { 1 };
        let docstring = function.body.iter().take(searched).find(|statement| is_text(statement)).cloned();
        function.body = docstring.into_iter().collect();
        if yields {
            function.name.id = format!("{} yields", function.name).into();
        }
    }
}

/// What a function's body does with state.
#[derive(Default)]
struct Habits<'a> {
    /// Where each name is first tested or looked into.
    checked: HashMap<&'a str, TextRange>,
    /// The names of what it stores into, each with the statement that does it.
    filled: Vec<(&'a str, TextRange)>,
    /// The names that it declares `global` or `nonlocal`.
    outer: Vec<&'a str>,
    yields: bool,
    statement: TextRange,
    is_checking: bool,
}

impl<'a> Habits<'a> {
    fn fills(&self) -> impl Iterator<Item = TextRange> {
        self.filled.iter().filter_map(|(name, fill)| {
            let check = self.checked.get(name).filter(|check| check.start() <= fill.end());
            Some(check.or(self.outer.contains(name).then_some(fill))?.cover(*fill))
        })
    }

    fn check(&mut self, name: Option<&'a str>) {
        if let Some(name) = name {
            self.checked.entry(name).or_insert(TextRange::empty(self.statement.start()));
        }
    }

    fn fill(&mut self, name: Option<&'a str>) {
        self.filled.extend(name.map(|name| (name, self.statement)));
    }
}

impl<'a> Visitor<'a> for Habits<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        (self.statement, self.is_checking) = (statement.range(), true);
        match statement {
            Stmt::Global(it) => self.outer.extend(it.names.iter().map(Identifier::as_str)),
            Stmt::Nonlocal(it) => self.outer.extend(it.names.iter().map(Identifier::as_str)),
            Stmt::If(branch) => self.visit_expr(&branch.test),
            Stmt::Try(attempt) => match attempt.body.first() {
                Some(Stmt::Return(it)) => it.value.iter().for_each(|value| self.visit_expr(value)),
                Some(Stmt::Assign(it)) => self.visit_expr(&it.value),
                _ => {}
            },
            _ => {}
        }
        self.is_checking = false;
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Yield(_) | Expr::YieldFrom(_) => self.yields = true,
            Expr::Name(it) if it.ctx.is_store() && self.outer.contains(&it.id.as_str()) => {
                self.fill(Some(&it.id))
            }
            Expr::Attribute(it) if it.ctx.is_store() => self.fill(Some(&it.attr)),
            Expr::Subscript(it) if it.ctx.is_store() => self.fill(last_name(&it.value)),
            Expr::Attribute(method) => {
                let store = last_name(&method.value);
                self.check(store.filter(|_| LOOKUPS.contains(&method.attr.as_str())));
                let lasts = method.value.is_attribute_expr() || store.is_some_and(is_module_level);
                self.fill(store.filter(|_| lasts && FILLS.contains(&method.attr.as_str())));
            }
            // As in `hasattr(self, "table")`.
            Expr::StringLiteral(name) if self.is_checking => self.check(Some(name.value.to_str())),
            _ => {}
        }
        self.check(last_name(expression).filter(|_| self.is_checking));
        visitor::walk_expr(self, expression);
    }
}

/// Whether a plain name looks like a module's own store rather than a local variable.
fn is_module_level(name: &str) -> bool {
    name.starts_with(|first: char| first == '_' || first.is_uppercase())
}

/// `c`, for `a.b.c` or `a.b.c(d)`.
fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        Expr::Call(call) => last_name(&call.func),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str =
        "LIMIT = 1\ndef outer(a=1):\n    'Doc.'\n    def inner():\n        return 2\n    return 3\n";

    #[test]
    fn an_edit_changes_the_outline_or_the_one_function_that_holds_it() {
        let before = Shape::of("a.py", SOURCE);
        for (from, to, outline, functions) in [
            ("return 2", "return 5", false, vec!["outer.inner"]),
            ("return 3", "return 5", false, vec!["outer"]),
            ("return 3", "return (3)  # why", false, vec![]),
            ("LIMIT = 1", "LIMIT = 2", true, vec![]),
            ("a=1", "a=2", true, vec![]),
            ("Doc", "Text", true, vec!["outer"]),
            ("return 3", "yield 3", true, vec!["outer"]),
        ] {
            let now = Shape::of("a.py", &SOURCE.replace(from, to));
            let pairs = now.functions.iter().zip(&before.functions);
            let edited: Vec<_> =
                pairs.filter(|(a, b)| a.fingerprint != b.fingerprint).map(|(a, _)| &*a.name).collect();
            assert_eq!((now.outline != before.outline, edited), (outline, functions), "{to}");
        }
    }

    #[test]
    fn a_compiled_function_is_all_outline() {
        let [one, two] =
            ["1", "2"].map(|value| Shape::of("a.py", &format!("@numba.njit\ndef f(): return {value}")));
        assert_ne!(one.outline, two.outline);
    }

    #[test]
    fn the_lines_that_fill_a_store_for_later_callers_are_known() {
        for (body, fills) in [
            ("global T\n T = T or load()\n use(T)", Some(3..=3)),
            ("if s._t is None:\n  s._t = load()\n use(s._t)", Some(2..=3)),
            ("try: return seen[k]\n except KeyError: seen[k] = load()", Some(2..=3)),
            ("v = seen.get(k)\n v = v or load()\n seen[k] = v", Some(2..=4)),
            ("if a: s.b = load()", None),
        ] {
            let shape = Shape::of("a.py", &format!("def f():\n {body}"));
            assert_eq!(shape.functions[0].fills, Vec::from_iter(fills), "{body}");
        }
    }
}
