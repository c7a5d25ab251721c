//! Judges what a top-level declaration may do, besides giving a name its value, when its file loads.

use std::collections::BTreeSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, ArrowFunctionExpression, Expression, FormalParameters, FunctionBody, PropertyDefinition,
    TSClassImplements, TSType, TSTypeAnnotation,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

/// Built-in functions that only make a value.
const PURE_CALLEES: &[&str] =
    &["Map", "Set", "WeakMap", "WeakSet", "RegExp", "Symbol", "Symbol.for", "Object.create", "Object.freeze"];

/// Globals that every environment has.
const STANDARD_GLOBALS: &[&str] = &[
    "undefined",
    "NaN",
    "Infinity",
    "Array",
    "Error",
    "JSON",
    "Map",
    "Math",
    "Number",
    "Object",
    "Promise",
    "RangeError",
    "Set",
    "String",
    "Symbol",
    "TypeError",
];

#[derive(Debug, Default)]
pub struct Loading<'a> {
    text: &'a str,
    /// It may run other code, or change something that it does not declare.
    pub has_effect: bool,
    /// It looks into values, which throws if one is not what it expects.
    pub may_throw: bool,
    /// The names that it evaluates.
    pub names: BTreeSet<&'a str>,
    /// The text of each expression that looks into a value.
    pub risks: BTreeSet<&'a str>,
    pub has_decorator: bool,
    /// Its parameters and types. Decorators can be given them as metadata.
    pub signatures: Vec<&'a str>,
}

impl<'a> Loading<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    fn text_of(&self, span: Span) -> &'a str {
        span.source_text(self.text)
    }

    fn add_risk(&mut self, span: Span) {
        self.may_throw = true;
        self.risks.insert(self.text_of(span));
    }

    fn is_pure_call(&self, callee: &Expression<'_>, arguments: &[Argument<'_>]) -> bool {
        let is_fresh = |it: &Expression<'_>| {
            it.is_literal() || matches!(it, Expression::ArrayExpression(_) | Expression::ObjectExpression(_))
        };
        PURE_CALLEES.contains(&self.text_of(callee.span()))
            && arguments
                .iter()
                .all(|it| it.as_expression().is_some_and(|it| is_fresh(it.get_inner_expression())))
    }
}

impl<'a> Visit<'a> for Loading<'a> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        match kind {
            AstKind::IdentifierReference(it) if !STANDARD_GLOBALS.contains(&it.name.as_str()) => {
                self.names.insert(it.name.as_str());
            }
            AstKind::StaticMemberExpression(it)
                if STANDARD_GLOBALS.contains(&self.text_of(it.object.span())) => {}
            AstKind::StaticMemberExpression(_)
            | AstKind::ComputedMemberExpression(_)
            | AstKind::PrivateFieldExpression(_)
            | AstKind::SpreadElement(_) => self.add_risk(kind.span()),
            AstKind::Class(it) => it.heritage.iter().for_each(|it| self.add_risk(it.expression.span())),
            AstKind::BinaryExpression(_) => self.may_throw = true,
            AstKind::Decorator(_) => (self.has_effect, self.has_decorator) = (true, true),
            AstKind::UnaryExpression(it) => self.has_effect |= it.operator.is_delete(),
            AstKind::ObjectPattern(_)
            | AstKind::ArrayPattern(_)
            | AstKind::AssignmentExpression(_)
            | AstKind::UpdateExpression(_)
            | AstKind::AwaitExpression(_)
            | AstKind::ImportExpression(_)
            | AstKind::TaggedTemplateExpression(_)
            | AstKind::JSXElement(_)
            | AstKind::JSXFragment(_)
            | AstKind::StaticBlock(_) => self.has_effect = true,
            _ => {}
        }
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        let (callee, arguments) = match it {
            Expression::CallExpression(call) => (&call.callee, &call.arguments),
            Expression::NewExpression(call) => (&call.callee, &call.arguments),
            _ => return walk::walk_expression(self, it),
        };
        if self.is_pure_call(callee, arguments) {
            self.visit_arguments(arguments);
        } else {
            self.has_effect = true;
            walk::walk_expression(self, it);
        }
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        if it.r#static {
            return walk::walk_property_definition(self, it);
        }
        self.visit_decorators(&it.decorators);
        self.visit_property_key(&it.key);
        self.signatures.extend(it.type_annotation.as_ref().map(|it| it.span.source_text(self.text)));
    }

    fn visit_formal_parameters(&mut self, it: &FormalParameters<'a>) {
        self.signatures.push(self.text_of(it.span));
        it.items.iter().for_each(|parameter| self.visit_decorators(&parameter.decorators));
    }

    fn visit_ts_type_annotation(&mut self, it: &TSTypeAnnotation<'a>) {
        self.signatures.push(self.text_of(it.span));
    }

    fn visit_function_body(&mut self, _it: &FunctionBody<'a>) {}

    fn visit_arrow_function_expression(&mut self, _it: &ArrowFunctionExpression<'a>) {}

    fn visit_ts_type(&mut self, _it: &TSType<'a>) {}

    fn visit_ts_class_implements(&mut self, _it: &TSClassImplements<'a>) {}
}
