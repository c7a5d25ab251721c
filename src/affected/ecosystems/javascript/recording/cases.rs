//! Finds the plain `test("title", () => …)` statements of a test file, and tells which of them may be skipped.

use std::collections::{BTreeSet, HashSet};

use oxc_ast::ast::{
    Argument, CallExpression, Expression, FormalParameters, IdentifierReference, Program, Statement,
    VariableDeclaration,
};
use oxc_ast_visit::Visit;

use crate::affected::ecosystems::javascript::reader::loaded_module;

/// The titles that belong only to tests which share nothing with the others in their file.
pub fn independent_titles<'a>(program: &'a Program<'a>) -> HashSet<String> {
    let cases = Cases::find(program);
    let (independent, others): (Vec<_>, Vec<_>) =
        cases.all.iter().partition(|case| cases.is_independent(case));
    let titles =
        |cases: Vec<&Case<'_>>| cases.iter().map(|case| case.title.to_owned()).collect::<HashSet<_>>();
    &titles(independent) - &titles(others)
}

#[derive(Debug)]
struct Case<'a> {
    title: &'a str,
    call: &'a CallExpression<'a>,
    parameters: &'a FormalParameters<'a>,
}

#[derive(Debug, Default)]
struct Cases<'a> {
    all: Vec<Case<'a>>,
    /// The variables and helpers through which one test can leave something to another.
    shared: HashSet<&'a str>,
    /// The variables that a `beforeEach` hook sets.
    renewed: HashSet<&'a str>,
    /// Names that are shared if one of those beside them is.
    derived: Vec<(&'a str, BTreeSet<&'a str>)>,
}

impl<'a> Cases<'a> {
    fn find(program: &'a Program<'a>) -> Self {
        let mut cases = Self::default();
        program.body.iter().for_each(|it| cases.statement(it));
        cases.shared.retain(|name| !cases.renewed.contains(name));
        while let Some(place) = cases.derived.iter().position(|(_, origins)| cases.is_any_shared(origins)) {
            cases.shared.insert(cases.derived.swap_remove(place).0);
        }
        cases
    }

    /// Whether `case` uses no variable that another test may have changed, nor a fixture that may outlive it.
    fn is_independent(&self, case: &Case<'a>) -> bool {
        case.parameters.items.iter().all(|it| it.pattern.is_binding_identifier())
            && !self.is_any_shared(&names_in(|names| names.visit_call_expression(case.call)))
    }

    fn is_any_shared(&self, names: &BTreeSet<&str>) -> bool {
        names.iter().any(|name| self.shared.contains(name))
    }

    fn statement(&mut self, statement: &'a Statement<'a>) {
        match statement {
            Statement::ExpressionStatement(it) => match &it.expression {
                Expression::CallExpression(call) => self.call(call),
                other => self.shared.extend(names_in(|names| names.visit_expression(other))),
            },
            Statement::VariableDeclaration(variables) => self.variables(variables),
            Statement::ImportDeclaration(_) => {}
            _ => {
                let origins = names_in(|names| names.visit_statement(statement));
                let name = statement.as_declaration().and_then(|it| it.id());
                self.derived.extend(name.map(|id| (id.name.as_str(), origins)));
            }
        }
    }

    fn call(&mut self, call: &'a CallExpression<'a>) {
        let Expression::Identifier(callee) = &call.callee else { return };
        let body_of = |callback| Callback::of(callback).and_then(|it| it.body).unwrap_or_default();
        match (callee.name.as_str(), &call.arguments[..]) {
            ("beforeEach", [hook, ..]) => body_of(hook).iter().for_each(|it| self.renew(it)),
            ("describe", [_, callback, ..]) => body_of(callback).iter().for_each(|it| self.statement(it)),
            ("it" | "test", [title, callback, ..]) => {
                if let (Some(title), Some(Callback { parameters, .. })) =
                    (title_of(title), Callback::of(callback))
                {
                    self.all.push(Case { title, call, parameters });
                }
            }
            _ => {}
        }
    }

    fn renew(&mut self, statement: &'a Statement<'a>) {
        if let Statement::ExpressionStatement(it) = statement
            && let Expression::AssignmentExpression(it) = &it.expression
            && it.operator.is_assign()
            && !it.left.is_member_expression()
            && let Some(name) = it.left.get_identifier_name()
        {
            let origins = names_in(|names| names.visit_expression(&it.right));
            if !origins.contains(name) {
                self.renewed.insert(name);
                self.derived.push((name, origins));
            }
        }
    }

    fn variables(&mut self, variables: &'a VariableDeclaration<'a>) {
        for variable in &variables.declarations {
            let value = variable.init.as_ref().filter(|it| variables.kind.is_const() && holds_no_state(it));
            for id in variable.id.get_binding_identifiers() {
                match value {
                    Some(value) => {
                        self.derived.push((id.name.as_str(), names_in(|it| it.visit_expression(value))))
                    }
                    None => drop(self.shared.insert(id.name.as_str())),
                }
            }
        }
    }
}

/// Whether `value` is a constant, a function, a module, or another name for something.
fn holds_no_state(value: &Expression<'_>) -> bool {
    match value.get_inner_expression() {
        Expression::StaticMemberExpression(it) => holds_no_state(&it.object),
        Expression::Identifier(_) | Expression::TemplateLiteral(_) => true,
        other => other.is_literal() || other.is_function() || loaded_module(other).is_some(),
    }
}

fn title_of<'a>(argument: &Argument<'a>) -> Option<&'a str> {
    match argument {
        Argument::StringLiteral(it) => Some(it.value.as_str()),
        Argument::TemplateLiteral(it) => it.single_quasi().map(|text| text.as_str()),
        _ => None,
    }
}

struct Callback<'a> {
    parameters: &'a FormalParameters<'a>,
    /// `None` if it is one expression.
    body: Option<&'a [Statement<'a>]>,
}

impl<'a> Callback<'a> {
    fn of(argument: &'a Argument<'a>) -> Option<Self> {
        let (parameters, body) = match argument {
            Argument::FunctionExpression(it) => (&it.params, it.body.as_deref()),
            Argument::ArrowFunctionExpression(it) => (&it.params, it.body.as_function_body()),
            _ => return None,
        };
        Some(Self { parameters, body: body.map(|body| &body.statements[..]) })
    }
}

#[derive(Default)]
struct Names<'a>(BTreeSet<&'a str>);

impl<'a> Visit<'a> for Names<'a> {
    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.0.insert(it.name.as_str());
    }
}

fn names_in<'a>(visit: impl FnOnce(&mut Names<'a>)) -> BTreeSet<&'a str> {
    let mut names = Names::default();
    visit(&mut names);
    names.0
}

#[cfg(test)]
mod tests {
    use oxc_span::SourceType;

    use super::*;
    use crate::affected::ecosystems::javascript::parse;

    #[test]
    fn a_test_is_independent_unless_it_can_reach_a_variable_that_outlives_it() {
        for (before, expected) in [
            ("import { x } from './x'", true),
            ("const { x } = require('./x')", true),
            ("const x = () => 1", true),
            ("let x; beforeEach(() => { x = make() })", true),
            ("const x = make()", false),
            ("let x = 0", false),
            ("let x; beforeAll(() => { x = make() })", false),
            ("let x; beforeEach(() => { x ??= make() })", false),
            ("const all = []; function x() { return all }", false),
            ("const server = make(); let x; beforeEach(() => { x = connect(server) })", false),
        ] {
            let text = format!("{before}\ndescribe('group', () => {{ it('case', () => use(x)) }})");
            let titles = parse::program(SourceType::ts(), &text, independent_titles).unwrap();
            assert_eq!(titles.contains("case"), expected, "{before}");
        }
    }
}
