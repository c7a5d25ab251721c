//! Hashes a piece of code by what it does when it runs, and lists the names that it reads.
//!
//! Comments, layout, quotes, optional punctuation and types do not count.

use std::collections::{BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use oxc_allocator::Vec as ArenaVec;
use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, ArrowFunctionExpression, BindingPattern, CallExpression, Expression, FormalParameters,
    Function, FunctionBody, ImportExpression, MethodDefinition, Program, PropertyKey, Statement,
    StaticMemberExpression, SwitchCase, TSClassImplements, TSInterfaceDeclaration, TSThisParameter, TSType,
    TSTypeAliasDeclaration, TSTypeAnnotation, TSTypeParameterDeclaration, TSTypeParameterInstantiation,
    VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;
use xxhash_rust::xxh3::Xxh3;

use super::blocks::{self, LocalFunction, Scope};
use crate::affected::ecosystems::javascript::reader::{loaded_module, may_give_modules};
use crate::affected::model::index::hash_of;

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
}

#[derive(Debug, Default)]
pub struct Code {
    pub hash: u64,
    /// Every identifier that it refers to, whatever its scope.
    pub names: BTreeSet<String>,
    /// The exports that it reads from a whole module.
    pub exports: BTreeSet<String>,
    /// The functions and blocks that were left out of it.
    pub inner: Vec<Inner>,
}

impl Code {
    pub fn add_all_names<'c>(&'c self, names: &mut HashSet<&'c str>) {
        names.extend(self.names.iter().map(String::as_str));
        self.inner.iter().for_each(|inner| inner.code.add_all_names(names));
    }
}

/// A function or a block inside other code.
#[derive(Debug)]
pub struct Inner {
    /// The name that a function has or is assigned to, if any.
    pub name: String,
    /// Tells it from the others in the same code. It stays the same as long as that code's hash does.
    pub place: u64,
    pub is_block: bool,
    /// A function's span starts at its parameters.
    pub span: Span,
    pub code: Code,
}

pub struct Walker<'s, 'a> {
    source: &'s Source<'a>,
    /// Inside a function, blocks are left out as well as functions.
    is_in_function: bool,
    /// The scopes of the functions around, outermost first.
    scopes: Vec<Rc<Scope>>,
    code: Code,
    hasher: Xxh3,
    /// The parts of the text that the hash leaves out.
    erased: Vec<Span>,
    /// The name for a function that comes next.
    label: String,
    /// How many functions and lists of statements have been left out, apart from local functions.
    places: u64,
}

impl<'s, 'a> Walker<'s, 'a> {
    /// Describes what `visit` walks, which is the code in `span`, apart from the functions in it.
    pub fn outside_functions(source: &'s Source<'a>, span: Span, visit: impl FnOnce(&mut Self)) -> Code {
        Self::new(source, Vec::new()).describe(span, visit)
    }

    fn new(source: &'s Source<'a>, scopes: Vec<Rc<Scope>>) -> Self {
        let (code, hasher, erased, label) = Default::default();
        Self { source, is_in_function: false, scopes, code, hasher, erased, label, places: 0 }
    }

    fn describe(mut self, span: Span, visit: impl FnOnce(&mut Self)) -> Code {
        visit(&mut self);
        self.hash_text(span);
        Code { hash: self.hasher.finish(), ..self.code }
    }

    /// Leaves out the code in `span`, and describes it.
    fn leave_out(&mut self, span: Span, visit: impl FnOnce(&mut Self)) -> Code {
        self.erased.push(span);
        Self { is_in_function: true, ..Self::new(self.source, self.scopes.clone()) }.describe(span, visit)
    }

    fn next_place(&mut self) -> u64 {
        self.places += 1;
        self.places
    }

    fn text(&self) -> &'a str {
        self.source.program.source_text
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
        blocks::call_shape(parameters, self.text()).hash(&mut self.hasher);
        let span = Span::new(parameters.span.start, whole.end);
        let (place, code) = (self.next_place(), self.leave_out(span, visit));
        self.code.inner.push(Inner { name, place, is_block: false, span, code });
    }

    /// Walks the first `kept` blocks of `statements`, and leaves out the others.
    fn split_blocks(&mut self, statements: &[Statement<'a>], kept: usize) {
        let all = blocks::split(statements, self.text());
        (all.len() > kept).hash(&mut self.hasher);
        let list = self.next_place();
        self.scopes.push(Rc::new(blocks::scope(statements, self.text())));
        for (number, block) in all.iter().enumerate() {
            if number < kept {
                self.block(block);
                continue;
            }
            let span = block[0].span().merge(block[block.len() - 1].span());
            let code = self.leave_out(span, |walker| {
                (number + 1 == all.len()).hash(&mut walker.hasher);
                walker.block(block);
            });
            let place = hash_of((list, number));
            self.code.inner.push(Inner { name: String::new(), place, is_block: true, span, code });
        }
        self.scopes.pop();
    }

    fn block(&mut self, statements: &[Statement<'a>]) {
        for statement in statements {
            let Some(function) = LocalFunction::of(statement, self.text()) else {
                self.visit_statement(statement);
                continue;
            };
            let declared = self.leave_out(statement.span(), |walker| walker.visit_statement(statement)).inner;
            self.code
                .inner
                .extend(declared.into_iter().map(|it| Inner { place: hash_of(function.name), ..it }));
        }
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
                let mut scopes = self.scopes.iter().enumerate().rev();
                scopes.find_map(|(depth, scope)| Some((depth, scope.get(it.name.as_str())?))).hash(hasher);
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

    fn visit_statements(&mut self, it: &ArenaVec<'a, Statement<'a>>) {
        if self.is_in_function { self.split_blocks(it, 0) } else { walk::walk_statements(self, it) }
    }

    /// The first block counts as the function itself.
    fn visit_function_body(&mut self, it: &FunctionBody<'a>) {
        blocks::hoisted_names(&it.statements).hash(&mut self.hasher);
        self.visit_directives(&it.directives);
        self.split_blocks(&it.statements, 1);
    }

    /// The cases of a `switch` share one scope.
    fn visit_switch_case(&mut self, it: &SwitchCase<'a>) {
        blocks::scope(&it.consequent, self.text()).hash(&mut self.hasher);
        walk::walk_switch_case(self, it);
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

    fn visit_function(&mut self, it: &Function<'a>, _: ScopeFlags) {
        let Some(body) = &it.body else { return self.erased.push(it.span) };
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
        if self.is_in_function || !it.key.is_private_identifier() || !it.decorators.is_empty() {
            return walk::walk_method_definition(self, it);
        }
        let name = format!("#{}", it.key.name().unwrap_or_default());
        let header = self.leave_out(it.span, |walker| walk::walk_method_definition(walker, it));
        for mut method in header.inner {
            method.code.hash = hash_of((method.code.hash, header.hash));
            self.code.inner.push(Inner { name: name.clone(), ..method });
        }
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        self.label = it.id.get_identifier_name().map(|it| it.to_string()).unwrap_or_default();
        let keys = match &it.id {
            BindingPattern::ObjectPattern(pattern) if pattern.rest.is_none() => {
                pattern.properties.iter().map(|it| Some(it.key.static_name()?.into_owned())).collect()
            }
            _ if !self.is_in_function && self.source.namespaces.contains(self.label.as_str()) => {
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
        // A test's function goes by its title.
        if let [Argument::StringLiteral(title), _, ..] = &it.arguments[..]
            && matches!(it.callee_name(), Some("it" | "test"))
        {
            self.label = title.value.to_string();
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
