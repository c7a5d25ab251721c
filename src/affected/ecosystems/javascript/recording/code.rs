//! Hashes a piece of code by what it does when it runs, and lists the names that it reads.
//!
//! Comments, layout, quotes, optional punctuation and types do not count.

use std::collections::{BTreeSet, HashSet};
use std::hash::{Hash, Hasher};

use oxc_ast::AstKind;
use oxc_ast::ast::{
    ArrowFunctionExpression, BindingPattern, CallExpression, Expression, FormalParameters, Function,
    ImportExpression, MethodDefinition, Program, PropertyKey, Statement, StaticMemberExpression,
    TSClassImplements, TSInterfaceDeclaration, TSThisParameter, TSType, TSTypeAliasDeclaration,
    TSTypeAnnotation, TSTypeParameterDeclaration, TSTypeParameterInstantiation, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;
use xxhash_rust::xxh3::Xxh3;

use crate::affected::ecosystems::javascript::reader::{loaded_module, may_give_modules};

/// Stands among the exports that code reads when it may read any of them.
pub const ANY_EXPORT: &str = "*";

/// Stands among the names that code reads when it has JSX.
pub const JSX: &str = "<jsx>";

/// The usual names of the functions that JSX is compiled to calls of.
pub const JSX_FACTORIES: &[&str] = &["React", "h", "jsx", "createElement", "Fragment"];

/// What the walks of one file share.
pub struct Source<'a> {
    pub program: &'a Program<'a>,
    /// The top-level names that stand for a whole module.
    pub namespaces: HashSet<&'a str>,
    /// The statements that define tests, which are described each by itself.
    pub tests: HashSet<Span>,
}

#[derive(Debug, Default)]
pub struct Code {
    pub hash: u64,
    /// Every identifier that it refers to, whatever its scope.
    pub names: BTreeSet<String>,
    /// The exports that it reads from a whole module.
    pub exports: BTreeSet<String>,
    /// The names on which it calls `toString`.
    pub stringified: BTreeSet<String>,
    /// The functions that were left out of it.
    pub functions: Vec<InnerFunction>,
}

#[derive(Debug)]
pub struct InnerFunction {
    /// The name that it has or is assigned to, if any.
    pub name: String,
    /// Where its header starts.
    pub start: u32,
    /// From its parameters to its end.
    pub span: Span,
    pub code: Code,
}

pub struct Walker<'s, 'a> {
    source: &'s Source<'a>,
    /// Whether functions are left out, and described each by itself.
    splits_functions: bool,
    code: Code,
    hasher: Xxh3,
    /// The parts of the text that the hash leaves out.
    erased: Vec<Span>,
    /// The name for a function that comes next.
    label: String,
}

impl<'s, 'a> Walker<'s, 'a> {
    /// Describes what `visit` walks, which is the code in `span`, apart from the functions in it.
    pub fn outside_functions(source: &'s Source<'a>, span: Span, visit: impl FnOnce(&mut Self)) -> Code {
        Self::walk(source, span, true, visit)
    }

    /// Describes `call` with all the functions in it.
    pub fn whole_call(source: &'s Source<'a>, call: &CallExpression<'a>) -> Code {
        Self::walk(source, call.span, false, |walker| walker.visit_call_expression(call))
    }

    fn walk(
        source: &'s Source<'a>,
        span: Span,
        splits_functions: bool,
        visit: impl FnOnce(&mut Self),
    ) -> Code {
        let (code, hasher, erased, label) = Default::default();
        let mut walker = Self { source, splits_functions, code, hasher, erased, label };
        visit(&mut walker);
        walker.hash_text(span);
        Code { hash: walker.hasher.finish(), ..walker.code }
    }

    /// The tree gives the structure and the literals. The text adds every name, keyword and operator.
    fn hash_text(&mut self, span: Span) {
        let Program { comments, source_text, .. } = self.source.program;
        let first = comments.partition_point(|comment| comment.span.start < span.start);
        let inside =
            comments[first..].iter().map(|comment| comment.span).take_while(|it| it.start < span.end);
        self.erased.extend(inside.chain([Span::new(span.end, span.end)]));
        self.erased.sort_by_key(|erased| erased.start);
        let mut kept = Vec::new();
        let mut start = span.start;
        for erased in &self.erased {
            let text = source_text.as_bytes().get(start as usize..erased.start as usize).unwrap_or_default();
            kept.extend(text.iter().filter(|byte| !byte.is_ascii_whitespace() && !b"();,".contains(byte)));
            start = start.max(erased.end);
        }
        self.hasher.update(&kept);
    }

    fn split_off(
        &mut self,
        name: String,
        parameters: &FormalParameters<'a>,
        whole: Span,
        visit: impl FnOnce(&mut Self),
    ) {
        // Callers can read this as the function's `length`.
        parameters.items.iter().take_while(|it| it.initializer.is_none()).count().hash(&mut self.hasher);
        let span = Span::new(parameters.span.start, whole.end);
        self.erased.push(span);
        let code = Self::walk(self.source, span, false, visit);
        self.code.functions.push(InnerFunction { name, start: whole.start, span, code });
    }

    fn erase_around(&mut self, outer: Span, inner: Span) {
        self.erased.extend([Span::new(outer.start, inner.start), Span::new(inner.end, outer.end)]);
    }

    fn label_with(&mut self, key: &PropertyKey<'a>) {
        self.label = key.name().unwrap_or_default().into_owned();
    }

    fn is_whole_module(&self, expression: &Expression<'a>) -> bool {
        match expression.get_inner_expression() {
            Expression::Identifier(it) => self.source.namespaces.contains(it.name.as_str()),
            other => loaded_module(other).is_some(),
        }
    }

    /// Walks `module` without counting it as a read of all its exports.
    fn visit_module(&mut self, module: &Expression<'a>) {
        let read_any = self.code.exports.contains(ANY_EXPORT);
        self.visit_expression(module);
        if !read_any {
            self.code.exports.remove(ANY_EXPORT);
        }
    }
}

impl<'a> Visit<'a> for Walker<'_, 'a> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        let hasher = &mut self.hasher;
        (kind.ty() as u8).hash(hasher);
        match kind {
            AstKind::IdentifierReference(it) => {
                self.code.names.insert(it.name.to_string());
                if self.source.namespaces.contains(it.name.as_str()) {
                    self.code.exports.insert(ANY_EXPORT.to_owned());
                }
            }
            AstKind::StringLiteral(it) => {
                (it.value.as_str(), it.lone_surrogates).hash(hasher);
                self.erased.push(it.span);
            }
            AstKind::TemplateElement(it) => it.value.raw.as_str().replace("\r\n", "\n").hash(hasher),
            AstKind::RegExpLiteral(it) => it.regex.pattern.text.as_str().hash(hasher),
            AstKind::JSXText(it) => it.value.as_str().hash(hasher),
            AstKind::JSXOpeningElement(_) | AstKind::JSXOpeningFragment(_) => {
                self.code.names.insert(JSX.to_owned());
            }
            AstKind::ForStatement(it) => (it.init.is_some(), it.test.is_some()).hash(hasher),
            AstKind::ArrayPattern(it) => it.elements.iter().for_each(|it| it.is_some().hash(hasher)),
            AstKind::ArrayAssignmentTarget(it) => it.elements.iter().for_each(|it| it.is_some().hash(hasher)),
            AstKind::FormalParameter(it) if it.optional => {
                let end = it.type_annotation.as_ref().map_or(it.span.end, |it| it.span.start);
                self.erased.push(Span::new(it.pattern.span().end, end));
            }
            AstKind::AssignmentExpression(it) => {
                self.label = it.left.get_identifier_name().unwrap_or_default().to_owned();
            }
            AstKind::MethodDefinition(it) => self.label_with(&it.key),
            AstKind::PropertyDefinition(it) => self.label_with(&it.key),
            AstKind::ObjectProperty(it) => self.label_with(&it.key),
            _ => {}
        }
    }

    fn leave_node(&mut self, _kind: AstKind<'a>) {
        u8::MAX.hash(&mut self.hasher);
    }

    fn visit_statement(&mut self, it: &Statement<'a>) {
        if self.source.tests.contains(&it.span()) {
            return self.erased.push(it.span());
        }
        walk::walk_statement(self, it);
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        let inner = match it {
            Expression::ParenthesizedExpression(it) => &it.expression,
            Expression::TSAsExpression(it) => &it.expression,
            Expression::TSSatisfiesExpression(it) => &it.expression,
            Expression::TSNonNullExpression(it) => &it.expression,
            Expression::TSTypeAssertion(it) => &it.expression,
            Expression::TSInstantiationExpression(it) => &it.expression,
            _ => return walk::walk_expression(self, it),
        };
        self.erase_around(it.span(), inner.span());
        self.visit_expression(inner);
    }

    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        let Some(body) = &it.body else { return self.erased.push(it.span) };
        if !self.splits_functions {
            return walk::walk_function(self, it, flags);
        }
        self.erased.extend(it.type_parameters.as_ref().map(|it| it.span));
        let label = std::mem::take(&mut self.label);
        self.split_off(it.name().map_or(label, |it| it.to_string()), &it.params, it.span, |walker| {
            walker.erased.extend(it.this_param.as_ref().map(|it| it.span));
            walker.erased.extend(it.return_type.as_ref().map(|it| it.span));
            walker.visit_formal_parameters(&it.params);
            walker.visit_function_body(body);
        });
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        if !self.splits_functions {
            return walk::walk_arrow_function_expression(self, it);
        }
        self.erased.extend(it.type_parameters.as_ref().map(|it| it.span));
        let label = std::mem::take(&mut self.label);
        self.split_off(label, &it.params, it.span, |walker| {
            walker.erased.extend(it.return_type.as_ref().map(|it| it.span));
            walker.visit_formal_parameters(&it.params);
            walker.visit_arrow_function_body(&it.body);
        });
    }

    /// Only the class's own code can see a private method, so it is no part of the class's value.
    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        if !self.splits_functions || !it.key.is_private_identifier() || !it.decorators.is_empty() {
            return walk::walk_method_definition(self, it);
        }
        self.erased.push(it.span);
        let code = Self::walk(self.source, it.span, false, |walker| walk::walk_method_definition(walker, it));
        let name = format!("#{}", it.key.name().unwrap_or_default());
        self.code.functions.push(InnerFunction { name, start: it.span.start, span: it.value.span, code });
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        self.label = it.id.get_identifier_name().map(|it| it.to_string()).unwrap_or_default();
        let keys = match &it.id {
            BindingPattern::ObjectPattern(pattern) if pattern.rest.is_none() => {
                pattern.properties.iter().map(|it| Some(it.key.static_name()?.into_owned())).collect()
            }
            _ if self.splits_functions && self.source.namespaces.contains(self.label.as_str()) => {
                Some(Vec::new())
            }
            _ => None,
        };
        let (Some(keys), Some(module)) = (keys, it.init.as_ref().filter(|it| self.is_whole_module(it)))
        else {
            return walk::walk_variable_declarator(self, it);
        };
        self.code.exports.extend(keys);
        self.erased.extend(it.type_annotation.as_ref().map(|it| it.span));
        self.visit_binding_pattern(&it.id);
        self.visit_module(module);
    }

    fn visit_static_member_expression(&mut self, it: &StaticMemberExpression<'a>) {
        if it.property.name == "toString" {
            self.code.stringified.extend(it.object.get_identifier_reference().map(|it| it.name.to_string()));
        }
        // To a bundler or a compiler, `default` may be the whole of a CommonJS module.
        if !self.is_whole_module(&it.object) || it.property.name == "default" {
            return walk::walk_static_member_expression(self, it);
        }
        self.code.exports.insert(it.property.name.to_string());
        self.visit_module(&it.object);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        if may_give_modules(it) {
            self.code.exports.insert(ANY_EXPORT.to_owned());
        }
        walk::walk_call_expression(self, it);
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        self.code.exports.insert(ANY_EXPORT.to_owned());
        walk::walk_import_expression(self, it);
    }

    fn visit_ts_type(&mut self, it: &TSType<'a>) {
        self.erased.push(it.span());
    }

    fn visit_ts_type_annotation(&mut self, it: &TSTypeAnnotation<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, it: &TSTypeParameterDeclaration<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, it: &TSTypeParameterInstantiation<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_type_alias_declaration(&mut self, it: &TSTypeAliasDeclaration<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_interface_declaration(&mut self, it: &TSInterfaceDeclaration<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_class_implements(&mut self, it: &TSClassImplements<'a>) {
        self.erased.push(it.span);
    }

    fn visit_ts_this_parameter(&mut self, it: &TSThisParameter<'a>) {
        self.erased.push(it.span);
    }
}
