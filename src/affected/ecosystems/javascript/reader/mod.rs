//! Walks a program for its [`Facts`], and notes which code runs when the file loads.

mod names;
mod visit;

use std::collections::{HashMap, HashSet};

use oxc_ast::ast::{
    Argument, CallExpression, Declaration, ExportDefaultDeclarationKind, ExportSpecifier, Expression,
    ImportDeclaration, ImportDeclarationSpecifier, Program, Statement,
};
use oxc_ast_visit::Visit;
use oxc_span::Span;

use self::names::{IMPORTERS, MOCKERS, PROCESS_MODULES, SEARCHERS};
use super::facts::{Facts, Forward, Import};
use crate::affected::model::{index, path};

#[derive(Default)]
pub struct Reader {
    facts: Facts,
    is_for_tests: bool,
    /// It is a test of types, so what its types refer to counts as used.
    is_for_types: bool,
    /// Each imported binding's import, and its name there. Empty for a namespace.
    bindings: HashMap<String, (usize, String)>,
    /// The file's own top-level names that may hold code.
    locals: HashSet<String>,
    own_const_enums: HashSet<String>,
    exported_locals: HashSet<String>,
    /// Each name that has been declared, in any scope. It has a text if its one declaration is a constant string.
    strings: HashMap<String, Option<String>>,
    /// Inside a function, or elsewhere that loading does not run.
    is_deferred: bool,
    /// Inside a call or statement that loading runs, and that may run any function within its reach.
    is_at_load: bool,
    is_in_type: bool,
    bodies: Vec<Span>,
}

impl Reader {
    pub fn new(file: &str) -> Self {
        let is_for_tests = path::is_among_tests(file) || file.contains(".test") || file.contains(".spec");
        Self { is_for_tests, is_for_types: file.contains("-d."), ..Self::default() }
    }

    pub fn program(mut self, program: &Program<'_>) -> Facts {
        for statement in &program.body {
            match statement {
                Statement::ImportDeclaration(import) => self.bind(import),
                Statement::ExportDeclaration(export) => {
                    self.facts
                        .exports
                        .extend(declared(&export.declaration).into_iter().map(|(name, _)| name));
                    self.declare(&export.declaration);
                }
                Statement::ExportDefaultDeclaration(export) => {
                    self.locals.extend(match &export.declaration {
                        ExportDefaultDeclarationKind::FunctionDeclaration(it) => {
                            it.id.as_ref().map(|id| id.name.to_string())
                        }
                        ExportDefaultDeclarationKind::ClassDeclaration(it) => {
                            it.id.as_ref().map(|id| id.name.to_string())
                        }
                        _ => None,
                    })
                }
                _ => statement.as_declaration().into_iter().for_each(|it| self.declare(it)),
            }
        }
        program.body.iter().for_each(|statement| self.statement(statement));

        self.facts.has_const_enum |= !self.own_const_enums.is_disjoint(&self.exported_locals);
        self.bodies.sort_by_key(|body| body.start);
        let starts = [0].into_iter().chain(self.bodies.iter().map(|body| body.end as usize));
        let ends = self.bodies.iter().map(|body| body.start as usize).chain([program.source_text.len()]);
        let outline: Vec<_> =
            starts.zip(ends).map(|(start, end)| program.source_text.get(start..end)).collect();
        Facts { outline: index::hash_of(outline), ..self.facts }
    }

    fn declare(&mut self, declaration: &Declaration<'_>) {
        self.locals.extend(
            declared(declaration).into_iter().filter_map(|(name, holds_code)| holds_code.then_some(name)),
        );
    }

    fn bind(&mut self, declaration: &ImportDeclaration<'_>) {
        let import = self.import(&declaration.source.value, declaration.import_kind.is_type());
        for specifier in declaration.specifiers.iter().flatten() {
            let imported = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(it) => it.imported.name().to_string(),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => "default".to_owned(),
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => String::new(),
            };
            self.bindings.insert(specifier.local().name.to_string(), (import, imported));
        }
    }

    fn import(&mut self, specifier: &str, is_types_only: bool) -> usize {
        let module = specifier.trim_start_matches("node:").split('/').next().unwrap_or_default();
        self.facts.starts_process |= !is_types_only && PROCESS_MODULES.contains(&module);
        self.facts.imports.push(Import {
            specifier: specifier.to_owned(),
            is_types_only,
            ..Import::default()
        });
        self.facts.imports.len() - 1
    }

    fn statement(&mut self, statement: &Statement<'_>) {
        match statement {
            Statement::ImportDeclaration(_) => {}
            Statement::ExportAllDeclaration(export) => {
                let from = self.import(&export.source.value, export.export_kind.is_type());
                match &export.exported {
                    Some(name) => self.facts.forwards.push(Forward {
                        exported: name.name().to_string(),
                        from,
                        imported: String::new(),
                    }),
                    None => self.facts.stars.push(from),
                }
            }
            Statement::ExportFromDeclaration(export) => {
                let from = self.import(&export.source.value, export.export_kind.is_type());
                let forward = |it: &ExportSpecifier<'_>| Forward {
                    exported: it.exported.name().to_string(),
                    from,
                    imported: it.local.name().to_string(),
                };
                self.facts.forwards.extend(export.specifiers.iter().map(forward));
            }
            Statement::ExportNamedDeclaration(export) => {
                export.specifiers.iter().for_each(|it| self.export(&it.local.name(), &it.exported.name()));
            }
            Statement::ExportDefaultDeclaration(export) => match &export.declaration {
                ExportDefaultDeclarationKind::Identifier(local) => self.export(&local.name, "default"),
                _ => {
                    self.facts.exports.insert("default".to_owned());
                    self.visit_statement(statement);
                }
            },
            Statement::ExportDeclaration(_) => self.visit_statement(statement),
            // Other files can't copy its values, unless it is exported later or its file is no module.
            Statement::TSEnumDeclaration(it)
                if it.r#const && !it.declare && !self.facts.exports.is_empty() =>
            {
                self.own_const_enums.insert(it.id.name.to_string());
                self.visit_ts_enum_body(&it.body);
            }
            _ if statement.is_declaration() || self.assigns_to_local(statement) => {
                self.visit_statement(statement)
            }
            _ => self.at_load(|reader| reader.visit_statement(statement)),
        }
    }

    /// Whether `statement` is like `f.label = g`, which hands nothing to other modules.
    fn assigns_to_local(&self, statement: &Statement<'_>) -> bool {
        let Statement::ExpressionStatement(it) = statement else { return false };
        let Expression::AssignmentExpression(assignment) = &it.expression else { return false };
        let owner = assignment
            .left
            .as_member_expression()
            .and_then(|member| member.object().get_identifier_reference());
        owner.is_some_and(|owner| self.locals.contains(owner.name.as_str()))
    }

    fn export(&mut self, local: &str, exported: &str) {
        self.exported_locals.insert(local.to_owned());
        match self.bindings.get(local).cloned() {
            Some((from, imported)) => {
                self.facts.forwards.push(Forward { exported: exported.to_owned(), from, imported })
            }
            None => drop(self.facts.exports.insert(exported.to_owned())),
        }
    }

    fn refer(&mut self, name: &str, member: &str) {
        if self.is_in_type && !self.is_for_types {
            return;
        }
        self.facts.runs_at_load |= self.is_at_load && self.locals.contains(name);
        if let Some((import, imported)) = self.bindings.get(name) {
            let import = &mut self.facts.imports[*import];
            import.is_used_at_load |= self.is_at_load;
            let (export, member) =
                if imported.is_empty() { (member, "") } else { (imported.as_str(), member) };
            import.uses.insert((export.to_owned(), member.to_owned()));
        }
    }

    /// Notes a module that is loaded by an expression, and used in ways that can't be followed.
    fn load(&mut self, specifier: &Expression<'_>) {
        let constant =
            specifier.get_identifier_reference().and_then(|it| self.strings.get(it.name.as_str())?.clone());
        match constant.as_deref().map_or(known_start(specifier), |text| (text, true)) {
            (whole, true) => self.load_whole(whole),
            (start, false) if start.contains('/') => self.import_dynamically(start),
            _ => self.facts.loads_anything = true,
        }
    }

    fn load_whole(&mut self, specifier: &str) {
        let import = self.import(specifier, false);
        self.facts.imports[import].uses.insert(Default::default());
        self.facts.imports[import].is_used_at_load = self.is_at_load;
    }

    fn import_dynamically(&mut self, pattern: &str) {
        self.facts.mentions.add(pattern);
        let fixed = pattern.split(['*', '{', '[', '?']).next().unwrap_or_default();
        self.facts
            .dynamic_import_directories
            .push(fixed.rsplit_once('/').map_or(".", |(directory, _)| directory).to_owned());
    }

    fn call(&mut self, call: &CallExpression<'_>) -> bool {
        let member = call.callee.as_member_expression();
        let owner = member
            .and_then(|member| member.object().get_identifier_reference())
            .map_or("", |it| it.name.as_str());
        let function = call.callee_name().unwrap_or_default();
        self.facts.starts_process |=
            self.is_for_tests && SEARCHERS.contains(&function) && !is_import_meta(call);
        let Some(first) = call.arguments.first().and_then(Argument::as_expression) else { return false };
        match (owner, function) {
            (_, "glob" | "globEager") if is_import_meta(call) => match first {
                Expression::ArrayExpression(all) => {
                    all.elements
                        .iter()
                        .filter_map(|it| it.as_expression())
                        .for_each(|it| self.import_dynamically(known_start(it).0));
                }
                _ => self.import_dynamically(known_start(first).0),
            },
            ("require", "context") => self.import_dynamically(&format!("{}/", known_start(first).0)),
            ("require", "resolve") => self.load(first),
            ("" | "vi" | "jest", _) if IMPORTERS.contains(&function) => self.load(first),
            ("vi" | "jest" | "mock", _) if MOCKERS.contains(&function) && known_start(first).1 => {
                self.load(first)
            }
            _ => return false,
        }
        known_start(first).1
    }

    fn at_load(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.is_at_load;
        self.is_at_load |= !self.is_deferred;
        visit(self);
        self.is_at_load = outer;
    }

    fn deferred(&mut self, body: Option<Span>, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_deferred, true);
        self.bodies.extend(body.filter(|_| !outer && !self.is_at_load));
        visit(self);
        self.is_deferred = outer;
    }
}

/// The specifier of the module that `expression` gives, if it is a plain `require` or an awaited `import`.
pub fn loaded_module<'e>(expression: &'e Expression<'_>) -> Option<&'e str> {
    let specifier = match expression.get_inner_expression() {
        Expression::CallExpression(call) => return Some(&call.common_js_require()?.value),
        Expression::AwaitExpression(it) => match it.argument.get_inner_expression() {
            Expression::ImportExpression(import) => &import.source,
            _ => return None,
        },
        _ => return None,
    };
    Some(known_start(specifier)).filter(|(_, is_whole)| *is_whole).map(|(text, _)| text)
}

/// Whether `call` may hand whole modules to the code around it, or to a function that it is given.
pub fn may_give_modules(call: &CallExpression<'_>) -> bool {
    let function = call.callee_name().unwrap_or_default();
    // A mock's factory is given a way to the original module, if it asks for one.
    let takes_nothing = |factory: &Argument<'_>| match factory {
        Argument::ArrowFunctionExpression(it) => !it.params.has_parameter(),
        Argument::FunctionExpression(it) => !it.params.has_parameter(),
        _ => false,
    };
    IMPORTERS.contains(&function)
        || (MOCKERS.contains(&function) && !call.arguments.iter().skip(1).all(takes_nothing))
        || function == "context"
        || is_import_meta(call)
}

fn is_import_meta(call: &CallExpression<'_>) -> bool {
    call.callee
        .as_member_expression()
        .is_some_and(|member| matches!(member.object(), Expression::ImportMeta(_)))
}

/// The text that `expression` is known to start with, and whether that is all of it.
fn known_start<'e>(expression: &'e Expression<'_>) -> (&'e str, bool) {
    match expression {
        Expression::StringLiteral(literal) => (&literal.value, true),
        Expression::TemplateLiteral(it) => {
            (it.quasis.first().map_or("", |piece| &piece.value.raw), it.expressions.is_empty())
        }
        Expression::BinaryExpression(sum) => (known_start(&sum.left).0, false),
        _ => ("", false),
    }
}

/// The names that `declaration` makes, each with whether it may hold code.
pub fn declared(declaration: &Declaration<'_>) -> Vec<(String, bool)> {
    match declaration {
        Declaration::VariableDeclaration(variables) => (variables.declarations.iter())
            .flat_map(|it| {
                let holds_code = !it.init.as_ref().is_some_and(Expression::is_literal);
                it.id.get_binding_identifiers().into_iter().map(move |id| (id.name.to_string(), holds_code))
            })
            .collect(),
        _ => declaration.id().map(|id| (id.name.to_string(), true)).into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use crate::affected::ecosystems::javascript::parse;

    #[test]
    fn only_a_const_enum_that_other_files_can_see_counts() {
        for (text, expected) in [
            ("const enum E { A } export const a = E.A", false),
            ("export const enum E { A }", true),
            ("export { E as F }; const enum E { A } export const a = 1", true),
            ("const enum E { A }", true),
        ] {
            assert_eq!(parse::facts("a.ts", text).unwrap().has_const_enum, expected, "{text}");
        }
    }
}
