//! Finds a function's local variables, and whether it is a generator. Even code that never runs affects these.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    Alias, AnyParameterRef, Comprehension, ExceptHandler, Expr, Identifier, Pattern, Stmt, StmtFunctionDef,
};

#[derive(Default)]
pub struct Scope<'a> {
    /// The names that the function binds.
    pub locals: BTreeSet<&'a str>,
    /// The names in `locals` that an import binds.
    pub imports: BTreeSet<&'a str>,
    pub globals: BTreeSet<&'a str>,
    pub nonlocals: BTreeSet<&'a str>,
    pub is_generator: bool,
}

impl<'a> Scope<'a> {
    pub fn of(function: &'a StmtFunctionDef) -> Self {
        let parameters = function.parameters.iter().map(|it: AnyParameterRef<'a>| it.name().as_str());
        let mut scope = Self { locals: parameters.collect(), ..Self::default() };
        scope.visit_body(&function.body);
        scope
    }

    fn bind(&mut self, name: Option<&'a Identifier>) {
        self.locals.extend(name.map(Identifier::as_str));
    }
}

impl<'a> Visitor<'a> for Scope<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(it) => self.bind(Some(&it.name)),
            Stmt::ClassDef(it) => self.bind(Some(&it.name)),
            Stmt::Global(it) => self.globals.extend(it.names.iter().map(Identifier::as_str)),
            Stmt::Nonlocal(it) => self.nonlocals.extend(it.names.iter().map(Identifier::as_str)),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Lambda(_) => return,
            Expr::Name(it) if !it.ctx.is_load() => _ = self.locals.insert(it.id.as_str()),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.is_generator = true,
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    /// A comprehension's loop variable is not a local variable of the function.
    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        [&comprehension.iter].into_iter().chain(&comprehension.ifs).for_each(|it| self.visit_expr(it));
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name).split('.').next();
        self.locals.extend(name);
        self.imports.extend(name);
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(inner) = handler;
        self.bind(inner.name.as_ref());
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        match pattern {
            Pattern::MatchAs(it) => self.bind(it.name.as_ref()),
            Pattern::MatchStar(it) => self.bind(it.name.as_ref()),
            Pattern::MatchMapping(it) => self.bind(it.rest.as_ref()),
            _ => {}
        }
        visitor::walk_pattern(self, pattern);
    }
}
