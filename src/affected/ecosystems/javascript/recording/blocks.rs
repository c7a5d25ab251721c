//! The rules by which a function's body is split into blocks that can change independently.
//!
//! A block is a run of simple statements, plus the headers of the compound statement that ends the run. If all the
//! blocks that a test ran keep their keys and hashes, the test takes the same route as before.

use std::collections::{BTreeMap, BTreeSet};

use oxc_ast::ast::{
    BindingPattern, Expression, FormalParameter, FormalParameters, Function, Statement, VariableDeclaration,
};
use oxc_ast_visit::Visit;
use oxc_syntax::scope::ScopeFlags;

use crate::affected::ecosystems::javascript::reader::declared;
use crate::affected::model::index::hash_of;

/// The names that one list of statements declares, each with a hash of what a reference to it relies on.
pub type Scope = BTreeMap<String, u64>;

pub fn is_compound(statement: &Statement<'_>) -> bool {
    statement.is_iteration_statement()
        || matches!(
            statement,
            Statement::BlockStatement(_)
                | Statement::IfStatement(_)
                | Statement::LabeledStatement(_)
                | Statement::SwitchStatement(_)
                | Statement::TryStatement(_)
        )
}

/// Splits `statements` into blocks. Local functions at the end start no block of their own.
pub fn split<'s, 'a>(statements: &'s [Statement<'a>], text: &str) -> Vec<&'s [Statement<'a>]> {
    let active = statements.iter().rposition(|it| LocalFunction::of(it, text).is_none()).unwrap_or(0);
    let mut blocks = Vec::new();
    let mut start = 0;
    for (index, statement) in statements.iter().enumerate() {
        if (is_compound(statement) && index < active) || index + 1 == statements.len() {
            blocks.push(&statements[start..=index]);
            start = index + 1;
        }
    }
    blocks
}

/// A function that a statement only gives a name to. Adding one changes nothing until some code names it.
pub struct LocalFunction<'a> {
    pub name: &'a str,
    /// A hash of all that can be noticed without running its body.
    header: u64,
}

impl<'a> LocalFunction<'a> {
    pub fn of(statement: &Statement<'a>, text: &str) -> Option<Self> {
        let header = |it: &Function<'a>| {
            hash_of((it.name().map(|it| it.as_str()), it.r#async, it.generator, call_shape(&it.params, text)))
        };
        match statement {
            Statement::FunctionDeclaration(it) if it.body.is_some() => {
                Some(Self { name: it.name()?.as_str(), header: header(it) })
            }
            Statement::VariableDeclaration(it) if it.kind.is_const() => {
                let [variable] = &it.declarations[..] else { return None };
                let header = match variable.init.as_ref()? {
                    Expression::FunctionExpression(it) => hash_of(header(it)),
                    Expression::ArrowFunctionExpression(it) => {
                        hash_of((it.r#async, call_shape(&it.params, text)))
                    }
                    _ => return None,
                };
                Some(Self { name: variable.id.get_identifier_name()?.as_str(), header })
            }
            _ => None,
        }
    }
}

/// What `statements` declare. A declaration in a block that never runs still hides the outer name from earlier blocks.
pub fn scope(statements: &[Statement<'_>], text: &str) -> Scope {
    let (mut scope, mut earlier) = (Scope::new(), 0);
    for statement in statements {
        // A constant can be used only once the statements before it have run.
        if let Some(function) = LocalFunction::of(statement, text) {
            scope.insert(function.name.to_owned(), hash_of((function.header, earlier)));
            continue;
        }
        scope.extend(statement.as_declaration().into_iter().flat_map(declared).map(|(name, _)| (name, 0)));
        earlier += 1;
    }
    scope
}

/// The names that `var` declares anywhere in a function's `statements`.
pub fn hoisted_names<'a>(statements: &[Statement<'a>]) -> BTreeSet<&'a str> {
    struct Names<'a>(BTreeSet<&'a str>);
    impl<'a> Visit<'a> for Names<'a> {
        fn visit_variable_declaration(&mut self, it: &VariableDeclaration<'a>) {
            let variables = it.declarations.iter().filter(|_| it.kind.is_var());
            self.0
                .extend(variables.flat_map(|it| it.id.get_binding_identifiers()).map(|it| it.name.as_str()));
        }

        fn visit_expression(&mut self, _: &Expression<'a>) {}

        fn visit_function(&mut self, _: &Function<'a>, _: ScopeFlags) {}
    }
    let mut names = Names(BTreeSet::new());
    statements.iter().for_each(|it| names.visit_statement(it));
    names.0
}

/// A hash of a function's `length`, and of all in its parameters that may throw before the body's probe is reached.
pub fn call_shape(parameters: &FormalParameters<'_>, text: &str) -> u64 {
    let is_safe =
        |it: &FormalParameter<'_>| is_flat(&it.pattern) && it.initializer.as_deref().is_none_or(is_constant);
    let has_safe_rest = parameters.rest.as_ref().is_none_or(|it| it.rest.argument.is_binding_identifier());
    if !parameters.items.iter().all(is_safe) || !has_safe_rest {
        return hash_of(Vec::from_iter(parameters.span.source_text(text).split_whitespace()));
    }
    // Taking an object apart throws only if there is none.
    let objects = parameters.items.iter().enumerate().filter(|(_, it)| it.pattern.is_object_pattern());
    let objects = Vec::from_iter(
        objects.map(|(place, it)| (place, it.initializer.as_deref().map(Expression::is_literal))),
    );
    hash_of((parameters.items.iter().take_while(|it| it.initializer.is_none()).count(), objects))
}

/// Whether `pattern` is a name, or takes names from one object.
fn is_flat(pattern: &BindingPattern<'_>) -> bool {
    let is_name = |value: &BindingPattern<'_>| match value {
        BindingPattern::AssignmentPattern(it) => it.left.is_binding_identifier() && is_constant(&it.right),
        other => other.is_binding_identifier(),
    };
    match pattern {
        BindingPattern::ObjectPattern(it) => {
            it.properties.iter().all(|it| !it.computed && is_name(&it.value))
        }
        other => other.is_binding_identifier(),
    }
}

fn is_constant(value: &Expression<'_>) -> bool {
    match value.get_inner_expression() {
        Expression::ObjectExpression(it) => it.properties.is_empty(),
        Expression::ArrayExpression(it) => it.elements.is_empty(),
        other => other.is_literal() || other.is_function(),
    }
}
