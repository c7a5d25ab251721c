//! Finds where code stores something that may outlive a test, as a cache or a singleton does.

use std::collections::HashMap;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, BindingIdentifier, CallExpression, Class, ClassElement, Expression, MethodDefinition, Program,
    SimpleAssignmentTarget, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::coverage::Nesting;
use super::statements::Function;

/// Methods that change the object that they are called on.
const MUTATORS: &[&str] =
    &["add", "clear", "delete", "pop", "push", "reverse", "set", "shift", "sort", "splice", "unshift"];

/// Functions of `Object` and `Reflect` that change their first argument.
const ASSIGNERS: &[&str] = &["assign", "defineProperties", "defineProperty", "set"];

/// Parts of the names of functions and decorators that keep another function's results.
const MEMOIZERS: &[&str] = &["cache", "createselector", "lazy", "memoi", "memoone", "once", "singleton"];

/// What these are given is done anew for each test, or counts for all later tests anyway.
const HOOKS: &[&str] = &["afterAll", "afterEach", "beforeAll", "beforeEach"];

#[derive(Debug, Clone, Copy, PartialEq)]
struct Write {
    place: Place,
    lifetime: Lifetime,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    At(u32),
    /// A memoizer stores what the first function in this span returns.
    ResultOf(Span),
}

/// How long a place that is written to lasts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lifetime {
    Module,
    /// As long as an object or a closure that the code in this span makes.
    MadeBy(Span),
}

/// What each of `functions` stores, by the function's index.
pub fn writes_by_function<'a>(program: &'a Program<'a>, functions: &[Function]) -> Vec<(usize, Lifetime)> {
    let function_at = Nesting::new(functions.iter().map(|function| function.span));
    let in_function = |write: Write| {
        let writer = match write.place {
            Place::At(offset) => function_at.innermost(offset),
            Place::ResultOf(span) => functions.iter().position(|it| span.contains_inclusive(it.span)),
        };
        Some((writer?, write.lifetime))
    };
    writes(program).into_iter().filter_map(in_function).collect()
}

fn writes<'a>(program: &'a Program<'a>) -> Vec<Write> {
    let mut finder = Finder { text: program.source_text, ..Finder::default() };
    finder.visit_program(program);
    let memoized = finder.memoized.iter().filter_map(|name| finder.declarations.get(name));
    let writes = memoized.map(|span| Write { place: Place::ResultOf(*span), lifetime: Lifetime::Module });
    writes.chain(finder.writes).collect()
}

/// A function that is being walked.
struct Scope<'a> {
    span: Span,
    /// Its variables. One that is another name for something outside has that thing's lifetime.
    variables: HashMap<&'a str, Option<Lifetime>>,
}

#[derive(Default)]
struct Finder<'a> {
    text: &'a str,
    writes: Vec<Write>,
    scopes: Vec<Scope<'a>>,
    /// The class around, if its constructor shows when an instance is made.
    class: Option<Span>,
    /// The method around, if any.
    method: Option<Method>,
    /// The top-level functions and variables.
    declarations: HashMap<&'a str, Span>,
    memoized: Vec<&'a str>,
}

#[derive(Clone, Copy)]
enum Method {
    Constructor,
    Instance,
    Static,
}

impl<'a> Finder<'a> {
    /// `None` if `place` ends with the running call, or belongs to its caller.
    fn lifetime_of(&self, place: &Expression<'a>) -> Option<Lifetime> {
        match place.get_inner_expression() {
            Expression::Identifier(it) => self.lifetime_of_variable(&it.name),
            Expression::ThisExpression(_) | Expression::Super(_) => match (self.method, self.class) {
                (Some(Method::Constructor), _) if self.scopes.len() == 1 => None,
                (Some(Method::Constructor | Method::Instance), Some(class)) => Some(Lifetime::MadeBy(class)),
                _ => Some(Lifetime::Module),
            },
            Expression::CallExpression(call) => {
                self.lifetime_of(call.callee.as_member_expression()?.object())
            }
            other => self.lifetime_of(other.as_member_expression()?.object()),
        }
    }

    fn lifetime_of_variable(&self, name: &str) -> Option<Lifetime> {
        let Some(depth) = self.scopes.iter().rposition(|scope| scope.variables.contains_key(name)) else {
            return Some(Lifetime::Module);
        };
        let is_captured = depth + 1 < self.scopes.len();
        self.scopes[depth].variables[name].or(is_captured.then(|| Lifetime::MadeBy(self.scopes[0].span)))
    }

    fn write(&mut self, place: Place, lifetime: Option<Lifetime>) {
        self.writes.extend(lifetime.map(|lifetime| Write { place, lifetime }));
    }

    fn is_memoizer(&self, span: Span) -> bool {
        let text = span.source_text(self.text).to_lowercase();
        MEMOIZERS.iter().any(|name| text.contains(name))
    }
}

impl<'a> Visit<'a> for Finder<'a> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        if let AstKind::Function(it) = kind
            && let Some(id) = it.id.as_ref().filter(|_| self.scopes.is_empty())
        {
            self.declarations.insert(id.name.as_str(), it.span);
        }
        if let AstKind::UnaryExpression(it) = kind
            && let Some(member) = it.argument.as_member_expression().filter(|_| it.operator.is_delete())
        {
            self.write(Place::At(it.span.start), self.lifetime_of(member.object()));
        }
        if kind.is_function_like() {
            self.scopes.push(Scope { span: kind.span(), variables: HashMap::new() });
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        if kind.is_function_like() {
            self.scopes.pop();
        }
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.variables.entry(it.name.as_str()).or_default();
        }
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        let lifetime = it.init.as_ref().and_then(|value| self.lifetime_of(value));
        let names = it.id.get_binding_identifiers().into_iter().map(|id| id.name.as_str());
        match self.scopes.last_mut() {
            Some(scope) => scope.variables.extend(names.map(|name| (name, lifetime))),
            None => self.declarations.extend(names.map(|name| (name, it.span))),
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_simple_assignment_target(&mut self, it: &SimpleAssignmentTarget<'a>) {
        let lifetime = match (it, it.as_member_expression()) {
            (_, Some(member)) => self.lifetime_of(member.object()),
            (SimpleAssignmentTarget::AssignmentTargetIdentifier(id), _) => {
                let is_own = self.scopes.last().is_some_and(|it| it.variables.contains_key(id.name.as_str()));
                self.lifetime_of_variable(&id.name).filter(|_| !is_own)
            }
            _ => it.get_expression().and_then(|place| self.lifetime_of(place)),
        };
        self.write(Place::At(it.span().start), lifetime);
        walk::walk_simple_assignment_target(self, it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        let name = it.callee_name().unwrap_or_default();
        if HOOKS.contains(&name) {
            return;
        }
        if let Some(owner) = it.callee.as_member_expression().map(|member| member.object()) {
            let changed = if owner.is_specific_id("Object") || owner.is_specific_id("Reflect") {
                it.arguments.first().and_then(Argument::as_expression).filter(|_| ASSIGNERS.contains(&name))
            } else {
                MUTATORS.contains(&name).then_some(owner)
            };
            self.write(Place::At(it.span.start), changed.and_then(|place| self.lifetime_of(place)));
        }
        if MEMOIZERS.iter().any(|part| name.to_lowercase().contains(part)) && !name.starts_with("mock") {
            for argument in it.arguments.iter().filter_map(Argument::as_expression) {
                self.memoized.extend(argument.get_identifier_reference().map(|it| it.name.as_str()));
                self.write(
                    Place::ResultOf(argument.span()),
                    argument.is_function().then_some(Lifetime::Module),
                );
            }
        }
        walk::walk_call_expression(self, it);
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        let is_constructor =
            |it: &ClassElement<'_>| it.method_definition_kind().is_some_and(|kind| kind.is_constructor());
        let outer =
            std::mem::replace(&mut self.class, it.body.body.iter().any(is_constructor).then_some(it.span));
        walk::walk_class(self, it);
        self.class = outer;
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        if it.decorators.iter().any(|decorator| self.is_memoizer(decorator.span)) {
            self.write(Place::ResultOf(it.value.span), Some(Lifetime::Module));
        }
        let method = match (it.kind.is_constructor(), it.r#static) {
            (true, _) => Method::Constructor,
            (false, false) => Method::Instance,
            (false, true) => Method::Static,
        };
        let outer = self.method.replace(method);
        walk::walk_method_definition(self, it);
        self.method = outer;
    }
}

#[cfg(test)]
mod tests {
    use oxc_span::SourceType;

    use super::*;
    use crate::affected::ecosystems::javascript::parse;

    #[test]
    fn a_write_lasts_as_long_as_its_place() {
        for (text, expected) in [
            ("function f(a) { const all = []; all.push(a); a.b = 1; let c; c = 2; return all }", "none"),
            ("class A { constructor() { this.a = 1 } }", "none"),
            ("let a; beforeEach(() => { a = 1 })", "none"),
            ("let kept; const f = () => (kept ??= g())", "module"),
            ("import { all } from 'a'; function f() { const { inner } = all; inner.set(1, g()) }", "module"),
            ("function f() { Object.assign(globalThis, g()) }", "module"),
            ("class A { constructor() {} static get one() { return (this.kept ??= new A()) } }", "module"),
            ("const store = { fill() { this.all = g() } }", "module"),
            ("function f() {} const g = _.memoize(f)", "module"),
            ("const g = once(() => 1)", "module"),
            ("class A { constructor() {} build() { this.table = g() } }", "object"),
            ("function keep(f) { let kept; return () => (kept ??= f()) }", "object"),
        ] {
            let found = parse::program(SourceType::ts(), text, writes).unwrap();
            let kind = match found.first().map(|write| write.lifetime) {
                None => "none",
                Some(Lifetime::Module) => "module",
                Some(Lifetime::MadeBy(_)) => "object",
            };
            assert_eq!(kind, expected, "{text}");
        }
    }
}
