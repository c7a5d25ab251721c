//! Finds the hand-written caches in a function: the code that only its first caller runs.

use std::collections::HashMap;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{CmpOp, Expr, Identifier, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use super::names::last_name;

/// The methods that look up a value in a container, and the methods that fill a container.
const LOOKUPS: &[&str] = &["get", "setdefault"];
const FILLS: &[&str] = &["setdefault", "update", "append", "extend", "add"];

/// The ranges of `body` that run from checking a cache to filling that cache.
pub fn stretches(body: &[Stmt]) -> Vec<TextRange> {
    let mut stores = Stores::default();
    stores.visit_body(body);
    let stretch = |(name, fill): &(&str, TextRange)| {
        let check = stores.checked.get(name).filter(|check| check.start() <= fill.end());
        Some(check.or(stores.outer.contains(name).then_some(fill))?.cover(*fill))
    };
    stores.filled.iter().filter_map(stretch).chain(stores.delegated.iter().copied()).collect()
}

/// The variables and containers that a function's body checks and fills.
#[derive(Default)]
struct Stores<'a> {
    /// Where each name is first tested or looked into.
    checked: HashMap<&'a str, TextRange>,
    /// The names that the function stores into, each with the statement that does so.
    filled: Vec<(&'a str, TextRange)>,
    /// The names that the function declares `global` or `nonlocal`.
    outer: Vec<&'a str>,
    /// The `if` statements that find a store empty and call another function, which may fill it.
    delegated: Vec<TextRange>,
    statement: TextRange,
    is_checking: bool,
}

impl<'a> Stores<'a> {
    fn check(&mut self, name: Option<&'a str>) {
        if let Some(name) = name {
            self.checked.entry(name).or_insert(TextRange::empty(self.statement.start()));
        }
    }

    fn fill(&mut self, name: Option<&'a str>) {
        self.filled.extend(name.map(|name| (name, self.statement)));
    }
}

impl<'a> Visitor<'a> for Stores<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        (self.statement, self.is_checking) = (statement.range(), true);
        match statement {
            Stmt::Global(it) => self.outer.extend(it.names.iter().map(Identifier::as_str)),
            Stmt::Nonlocal(it) => self.outer.extend(it.names.iter().map(Identifier::as_str)),
            Stmt::If(branch) => {
                let is_call = |it: &Stmt| {
                    it.as_expr_stmt().is_some_and(|it| it.value.is_call_expr() || it.value.is_await_expr())
                };
                if finds_store_empty(&branch.test) && branch.body.iter().any(is_call) {
                    self.delegated
                        .extend(branch.body.last().map(|last| branch.test.range().cover(last.range())));
                }
                self.visit_expr(&branch.test);
            }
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
            // A string in a check may name an attribute, as in `hasattr(self, "table")`.
            Expr::StringLiteral(name) if self.is_checking => self.check(Some(name.value.to_str())),
            _ => {}
        }
        self.check(last_name(expression).filter(|_| self.is_checking));
        visitor::walk_expr(self, expression);
    }
}

/// Whether `name` looks like a module-level variable rather than a local one.
fn is_module_level(name: &str) -> bool {
    name.starts_with(|first: char| first == '_' || first.is_uppercase())
}

/// Whether `test` is `not x`, `x is None` or `key not in x`, for an `x` that outlives the call.
fn finds_store_empty(test: &Expr) -> bool {
    let store = match test {
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => &*it.operand,
        Expr::Compare(it) if *it.ops == [CmpOp::Is] => &*it.left,
        Expr::Compare(it) if *it.ops == [CmpOp::NotIn] => &it.comparators[0],
        _ => return false,
    };
    match store {
        Expr::Attribute(it) => matches!(last_name(&it.value), Some("self" | "cls")),
        Expr::Name(it) => is_module_level(&it.id),
        _ => last_name(store) == Some("hasattr"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::outline;

    #[test]
    fn the_lines_that_fill_a_store_for_later_callers_are_known() {
        for (body, fills) in [
            ("global T\n T = T or load()\n use(T)", Some(3..=3)),
            ("if s._t is None:\n  s._t = load()\n use(s._t)", Some(2..=3)),
            ("try: return seen[k]\n except KeyError: seen[k] = load()", Some(2..=3)),
            ("v = seen.get(k)\n v = v or load()\n seen[k] = v", Some(2..=4)),
            ("if self.t is None:\n  self.load()\n use(self.t)", Some(2..=3)),
            ("if a: s.b = load()", None),
        ] {
            let outline = outline("a.py", &format!("def f():\n {body}")).unwrap();
            assert_eq!(outline.parts[0].cached_lines, Vec::from_iter(fills), "{body}");
        }
    }
}
