//! Splits a module into the functions that can be called, the values that it names, and what loading it does.

use std::collections::{BTreeSet, HashMap, HashSet};

use oxc_ast::ast::{
    Declaration, ExportDefaultDeclarationKind, ImportDeclaration, ImportDeclarationSpecifier, Program,
    Statement,
};
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};

use super::code::{ANY_EXPORT, Code, Inner, JSX, JSX_FACTORIES, Source, Walker};
use super::loading::Loading;
use crate::affected::ecosystems::javascript::reader::{declared, loaded_module};
use crate::affected::model::index::hash_of;
use crate::affected::recording;

/// Comments that change how a file is compiled or run.
const PRAGMAS: &[&str] = &["@jsx", "@jest-", "@vitest-", "@module-tag", "@flow"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// A name at the top level of this file.
    Local(String),
    /// The value that any module exports by this name.
    Export(String),
    /// That a module has an export by this name. Without it, an ES module that imports the name does not load.
    Presence(String),
}

/// A function, or a block of one.
#[derive(Debug)]
pub struct Function {
    /// Unique in its file.
    pub key: String,
    /// The index of the function or block around it.
    pub parent: Option<usize>,
    pub is_block: bool,
    /// A function's span starts at its parameters.
    pub span: Span,
    pub hash: u64,
    pub reads: BTreeSet<Name>,
}

/// A declaration that only gives names their values.
#[derive(Debug)]
pub struct Value {
    pub key: String,
    pub hash: u64,
    pub binds: Vec<Name>,
    /// A name that matters only when the declaration is removed.
    pub exposes: Option<Name>,
    pub reads: BTreeSet<Name>,
}

/// A module that is loaded with this one.
#[derive(Debug)]
pub struct Import {
    pub key: String,
    pub hash: u64,
    pub specifier: String,
    pub purpose: Purpose,
}

#[derive(Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub values: Vec<Value>,
    pub imports: Vec<Import>,
    /// A hash of each thing that loading it does besides importing and naming values, in order.
    pub effects: Vec<u64>,
    pub effects_read: BTreeSet<Name>,
}

/// What a module is imported for.
#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub enum Purpose {
    /// TypeScript drops such an import, so the first use as a value may load it.
    Types,
    Values,
    /// To export all its names.
    Forwarding,
    /// For what it does as it loads.
    Effects,
}

/// Something that a value reads as the module loads. It can be missing, as under a mock.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Risk<'a> {
    ForeignName(&'a str),
    Expression(&'a str),
}

struct Splitter<'a> {
    source: Source<'a>,
    module: Module,
    keys: HashMap<String, usize>,
    /// The names that have been given a value so far, imports aside.
    declared: HashSet<String>,
    risks: BTreeSet<Risk<'a>>,
    has_decorator: bool,
}

pub fn split<'a>(program: &'a Program<'a>) -> Module {
    let source = Source { program, namespaces: namespaces(program) };
    let whole = Walker::outside_functions(&source, program.span, |walker| walker.visit_program(program));
    let mut used = HashSet::new();
    whole.add_all_names(&mut used);
    let (module, keys, declared, risks) = Default::default();
    let mut splitter = Splitter { source, module, keys, declared, risks, has_decorator: false };
    for statement in &program.body {
        splitter.statement(statement, &used);
    }

    let Splitter { mut module, risks, has_decorator, .. } = splitter;
    // A decorator can be given the values that types stand for.
    if has_decorator {
        let types = program.body.iter().filter(|it| may_give_types(it));
        module
            .effects
            .push(hash_of(Vec::from_iter(types.map(|it| it.span().source_text(program.source_text)))));
    }
    let comments = program.comments.iter().map(|comment| comment.span.source_text(program.source_text));
    let pragmas: Vec<_> = comments.filter(|text| PRAGMAS.iter().any(|it| text.contains(it))).collect();
    let directives: Vec<_> = program.directives.iter().map(|it| it.directive.as_str()).collect();
    if !(risks.is_empty() && pragmas.is_empty() && directives.is_empty()) {
        module.effects.push(hash_of((risks, pragmas, directives)));
    }
    module
}

/// The top-level names that stand for a whole module.
fn namespaces<'a>(program: &'a Program<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for statement in &program.body {
        match statement {
            Statement::ImportDeclaration(import) => {
                let specifiers = import.specifiers.iter().flatten();
                let whole = specifiers
                    .filter(|it| matches!(it, ImportDeclarationSpecifier::ImportNamespaceSpecifier(_)));
                names.extend(whole.map(|it| it.local().name.as_str()));
            }
            Statement::VariableDeclaration(variables) => {
                let loaded = variables
                    .declarations
                    .iter()
                    .filter(|it| it.init.as_ref().and_then(loaded_module).is_some());
                names.extend(loaded.filter_map(|it| Some(it.id.get_identifier_name()?.as_str())));
            }
            Statement::TSImportEqualsDeclaration(import) => names.extend([import.id.name.as_str()]),
            _ => {}
        }
    }
    names
}

fn reads(code: &Code) -> BTreeSet<Name> {
    let locals = code.names.iter().cloned().map(Name::Local);
    locals.chain(code.exports.iter().cloned().map(Name::Export)).collect()
}

fn is_only_types(declaration: &Declaration<'_>) -> bool {
    match declaration {
        Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_) => true,
        Declaration::FunctionDeclaration(function) => function.body.is_none(),
        other => other.declare(),
    }
}

fn may_give_types(statement: &Statement<'_>) -> bool {
    match statement {
        Statement::ImportDeclaration(_) => true,
        Statement::ExportDeclaration(export) => is_only_types(&export.declaration),
        other => other.as_declaration().is_some_and(is_only_types),
    }
}

impl<'a> Splitter<'a> {
    fn statement(&mut self, statement: &Statement<'a>, used: &HashSet<&str>) {
        match statement {
            Statement::EmptyStatement(_) => {}
            Statement::ImportDeclaration(import) => self.import(import, used),
            Statement::ExportAllDeclaration(export) if !export.export_kind.is_type() => {
                let specifier = export.source.value.as_str();
                if let Some(name) = &export.exported {
                    self.export(&name.name(), specifier, Name::Export(ANY_EXPORT.to_owned()));
                }
                self.load(
                    specifier,
                    if export.exported.is_some() { Purpose::Values } else { Purpose::Forwarding },
                );
            }
            Statement::ExportFromDeclaration(export) if !export.export_kind.is_type() => {
                for it in export.specifiers.iter().filter(|it| !it.export_kind.is_type()) {
                    let name = it.local.name().to_string();
                    self.module.effects_read.insert(Name::Presence(name.clone()));
                    self.export(&it.exported.name(), &export.source.value, Name::Export(name));
                }
                self.load(&export.source.value, Purpose::Values);
            }
            Statement::ExportNamedDeclaration(export) if !export.export_kind.is_type() => {
                for it in export.specifiers.iter().filter(|it| !it.export_kind.is_type()) {
                    self.export_local(&it.exported.name(), &it.local.name());
                }
            }
            Statement::ExportAllDeclaration(_)
            | Statement::ExportFromDeclaration(_)
            | Statement::ExportNamedDeclaration(_) => {}
            Statement::ExportDeclaration(export) => {
                for name in self.declaration(&export.declaration) {
                    self.export_local(&name, &name);
                }
            }
            Statement::ExportDefaultDeclaration(export) => {
                let id = match &export.declaration {
                    ExportDefaultDeclarationKind::TSInterfaceDeclaration(_) => return,
                    ExportDefaultDeclarationKind::FunctionDeclaration(it) => it.id.as_ref(),
                    ExportDefaultDeclarationKind::ClassDeclaration(it) => it.id.as_ref(),
                    _ => None,
                };
                let name = id.map_or("default", |id| id.name.as_str());
                self.code(
                    statement.span(),
                    &[name.to_owned()],
                    |it| it.visit_statement(statement),
                    |it| it.visit_statement(statement),
                );
                self.export_local("default", name);
            }
            _ => match statement.as_declaration() {
                Some(declaration) => drop(self.declaration(declaration)),
                None => self.code(
                    statement.span(),
                    &[],
                    |it| it.visit_statement(statement),
                    |it| it.visit_statement(statement),
                ),
            },
        }
    }

    fn import(&mut self, import: &ImportDeclaration<'a>, used: &HashSet<&str>) {
        if import.import_kind.is_type() {
            return;
        }
        let mut purpose = if import.specifiers.is_none() { Purpose::Effects } else { Purpose::Types };
        for specifier in import.specifiers.iter().flatten() {
            let local = specifier.local().name.as_str();
            let imported = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(it) if it.import_kind.is_type() => continue,
                ImportDeclarationSpecifier::ImportSpecifier(it) => Some(it.imported.name().to_string()),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => Some("default".to_owned()),
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
            };
            if used.contains(local) {
                purpose = Purpose::Values;
            }
            self.module.effects_read.extend(imported.clone().map(Name::Presence));
            // JSX calls a function that the code does not name.
            let (is_jsx_factory, may_be_jsx_factory) =
                (JSX_FACTORIES.contains(&local), !used.contains(local));
            let hash = hash_of((import.source.value.as_str(), &imported));
            self.module.values.push(Value {
                key: format!("import {local}"),
                hash,
                binds: [local]
                    .into_iter()
                    .chain(is_jsx_factory.then_some(JSX))
                    .map(|it| Name::Local(it.to_owned()))
                    .collect(),
                exposes: may_be_jsx_factory.then(|| Name::Local(JSX.to_owned())),
                reads: imported.map(Name::Export).into_iter().collect(),
            });
        }
        self.load(&import.source.value, purpose);
    }

    fn load(&mut self, specifier: &str, purpose: Purpose) {
        if purpose == Purpose::Forwarding || !specifier.starts_with("node:") {
            // Some compilers leave an import where it stands among the effects.
            let hash = hash_of((specifier, purpose, self.module.effects.len()));
            let key = self.key(format!("load {specifier}"));
            self.module.imports.push(Import { key, hash, specifier: specifier.to_owned(), purpose });
        }
    }

    fn export_local(&mut self, exported: &str, local: &str) {
        self.export(exported, "", Name::Local(local.to_owned()));
    }

    fn export(&mut self, exported: &str, specifier: &str, origin: Name) {
        let hash = hash_of((specifier, &origin));
        let mut reads = BTreeSet::new();
        if matches!(&origin, Name::Local(name) if self.source.namespaces.contains(name.as_str())) {
            reads.insert(Name::Export(ANY_EXPORT.to_owned()));
        }
        reads.insert(origin);
        let binds = [exported, ANY_EXPORT].map(|name| Name::Export(name.to_owned())).into();
        self.value(format!("export {exported}"), hash, binds, reads);
        let (key, exposes) = (self.key(format!("has {exported}")), Some(Name::Presence(exported.to_owned())));
        self.module.values.push(Value { key, hash: 0, binds: Vec::new(), exposes, reads: BTreeSet::new() });
    }

    /// Gives the names that it declares.
    fn declaration(&mut self, declaration: &Declaration<'a>) -> Vec<String> {
        if is_only_types(declaration) {
            return Vec::new();
        }
        let names: Vec<String> = declared(declaration).into_iter().map(|(name, _)| name).collect();
        if matches!(
            declaration,
            Declaration::TSNamespaceDeclaration(_) | Declaration::TSImportEqualsDeclaration(_)
        ) {
            self.module.effects.push(hash_of(&names));
        }
        self.code(
            declaration.span(),
            &names,
            |it| it.visit_declaration(declaration),
            |it| it.visit_declaration(declaration),
        );
        names
    }

    /// Takes in a statement that declares `names`. With none, it is there for its effect.
    fn code(
        &mut self,
        span: Span,
        names: &[String],
        walk: impl FnOnce(&mut Walker<'_, 'a>),
        judge: impl FnOnce(&mut Loading<'a>),
    ) {
        let code = Walker::outside_functions(&self.source, span, walk);
        let mut loading = Loading::new(self.source.program.source_text);
        judge(&mut loading);

        let (mut hash, mut read) = (code.hash, reads(&code));
        if loading.has_decorator {
            self.has_decorator = true;
            hash = hash_of((hash, &loading.signatures));
            read.extend(loading.names.iter().map(|name| Name::Local((*name).to_owned())));
        }
        if names.is_empty() || loading.has_effect {
            self.module.effects.push(hash);
            self.module.effects_read.extend(read.clone());
        } else {
            let foreign = loading.names.iter().filter(|name| !self.declared.contains(**name));
            self.risks.extend(foreign.map(|name| Risk::ForeignName(name)));
            self.risks.extend(loading.risks.iter().map(|text| Risk::Expression(text)));
            if loading.may_throw {
                self.module
                    .effects_read
                    .extend(loading.names.iter().map(|name| Name::Local((*name).to_owned())));
            }
        }
        let owner = names.join(",");
        if !names.is_empty() {
            // What an effect sees of a value depends on which of them comes first.
            let hash = hash_of((hash, self.module.effects.len()));
            self.value(owner.clone(), hash, names.iter().cloned().map(Name::Local).collect(), read);
            self.declared.extend(names.iter().cloned());
        }
        for function in code.inner {
            let key = self.key(match (owner.as_str(), function.name.as_str()) {
                ("", "") => "<anonymous>()".to_owned(),
                ("", name) | (name, "") => format!("{name}()"),
                (owner, name) if owner == name => format!("{name}()"),
                (owner, name) => format!("{owner}.{name}()"),
            });
            self.function(key, function, None);
        }
    }

    /// Adds `inner` with all that it holds.
    fn function(&mut self, key: String, inner: Inner, parent: Option<usize>) {
        let Inner { is_block, span, code, .. } = inner;
        let (index, shown) = (self.module.functions.len(), recording::shown_key(&key).to_owned());
        let (place, hash, reads) = (hash_of(&key), code.hash, reads(&code));
        self.module.functions.push(Function { key, parent, is_block, span, hash, reads });
        for inner in code.inner {
            let shown = if inner.name.is_empty() { shown.clone() } else { format!("{}()", inner.name) };
            let key = self.key(format!("{shown}\t{:x}", hash_of((place, inner.place))));
            self.function(key, inner, Some(index));
        }
    }

    fn value(&mut self, key: String, hash: u64, binds: Vec<Name>, reads: BTreeSet<Name>) {
        let key = self.key(key);
        self.module.values.push(Value { key, hash, binds, exposes: None, reads });
    }

    fn key(&mut self, wanted: String) -> String {
        let count = self.keys.entry(wanted.clone()).or_default();
        *count += 1;
        if *count == 1 { wanted } else { format!("{wanted} {count}") }
    }
}

#[cfg(test)]
mod tests {
    use oxc_span::SourceType;

    use super::*;
    use crate::affected::ecosystems::javascript::parse;

    /// An inner function or a block is marked with a `+`.
    fn shown(key: &str) -> String {
        key.split_once('\t').map_or(key.to_owned(), |(name, _)| format!("+{name}"))
    }

    /// The keys of what differs between two versions of a module.
    fn changed(before: &str, after: &str) -> String {
        let [before, after] = [before, after].map(|text| {
            let module = parse::program(SourceType::tsx(), text, split).unwrap();
            let functions = module.functions.into_iter().map(|it| (it.key, it.hash));
            let values = module.values.into_iter().map(|it| (it.key, it.hash));
            functions
                .chain(values)
                .chain([(
                    "imports".to_owned(),
                    hash_of(Vec::from_iter(module.imports.iter().map(|it| it.hash))),
                )])
                .chain([("effects".to_owned(), hash_of(module.effects))])
                .collect::<BTreeSet<_>>()
        });
        let keys: BTreeSet<_> = before.symmetric_difference(&after).map(|(key, _)| shown(key)).collect();
        Vec::from_iter(keys).join(", ")
    }

    #[test]
    fn layout_comments_and_types_change_nothing() {
        for (before, after) in [
            (
                "function f(a, b) { return 'x' + a }",
                "/** Doc. */\nfunction f(\n a,\n b,\n) {\n return (\"x\" + a); // Why.\n}",
            ),
            ("const f = a => a.b", "const f: F = <T,>(a?: T): U => (a! as V).b satisfies W"),
            (
                "function f() { g() }",
                "type T = 1\nfunction f(): void\nfunction f(this: T) { type U = 2; g<U>() }",
            ),
            ("import { a } from 'a'; a()", "import { a, type B } from 'a'; import type C from 'c'; a()"),
        ] {
            assert_eq!(changed(before, after), "", "{after}");
        }
    }

    #[test]
    fn each_edit_changes_what_it_can_affect() {
        for (before, after, expected) in [
            ("function f() { return\n1 }", "function f() { return 1 }", "f()"),
            ("const f = () => (a + b) * c", "const f = () => a + b * c", "f()"),
            ("const f = () => 'a b'", "const f = () => 'ab'", "f()"),
            ("const f = () => `a, b` + /;/", "const f = () => `a b` + /;/", "f()"),
            ("const f = () => <a b='c, d'>e</a>", "const f = () => <a b='c d'>e</a>", "f()"),
            ("const f = ([, a]) => a", "const f = ([a]) => a", "f, f()"),
            ("const f = () => { for (a; ; ); }", "const f = () => { for (; a; ); }", "f()"),
            ("const f = () => a?.b.c", "const f = () => (a?.b).c", "f()"),
            ("function f() {}", "async function f() {}", "f"),
            ("function f(a) {}", "function f(a, b) {}", "f, f()"),
            ("class A { x = 1 }", "class A { x = f() }", "A"),
            ("class A { get x() {} }", "class A { x() {} }", "A"),
            ("class A {}", "class A { #m() {} }", "A.#m()"),
            ("enum E { A, B }", "enum E { B, A }", "E"),
            ("@d class A { m(a: B) {} }", "@d class A { m(a: C) {} }", "A, effects"),
            ("const a = f(1)", "const a = f(2)", "a, effects"),
            ("const a = 1", "const a = window", "a, effects"),
            ("let a = 1; const b = a; a++", "let a = 1; a++; const b = a", "b"),
            ("import 'a'; import 'b'", "import 'b'; import 'a'", "imports"),
            ("", "import 'node:path'", ""),
            ("it('a', () => f())", "it('a', () => g())", "a()"),
            ("const a = b", "const a = [...b]", "a, effects"),
            ("type T = 1; @d class A {}", "type T = 2; @d class A {}", "effects"),
            ("", "// @vitest-environment jsdom", "effects"),
            ("const f = ({ a }) => a", "const f = ({ a, b = 1 }) => a", "f()"),
            ("const f = ({ a }) => a", "const f = (a) => a", "f, f()"),
            ("const f = (a, b, n = a.length) => n", "const f = (b, a, n = a.length) => n", "f, f()"),
            ("const f = (...[{ a }]) => a", "const f = (...[a]) => a", "f, f()"),
            ("function* f(a = 1) {}", "function* f(a = b) {}", "f, f()"),
            ("const f = (a = g()) => a", "const f = (a = h()) => a", "f, f()"),
        ] {
            assert_eq!(changed(before, after), expected, "{after}");
        }
    }

    #[test]
    fn an_edit_inside_a_function_changes_only_the_blocks_that_can_notice_it() {
        for (before, after, expected) in [
            ("if (a) { b() } c()", "if (a) { B() } c()", "+f()"),
            ("if (a) return; c()", "if (a) return; C()", "+f()"),
            ("if (a) { b() } c()", "if (A) { b() } c()", "f()"),
            ("if (a) {}", "if (a) { b() }", "+f(), f()"),
            ("if (a) return", "if (a) return; c()", "+f(), f()"),
            ("use(() => 1)", "use(() => 2)", "+f()"),
            ("const g = () => 1; return g", "const g = () => 2; return g", "+g()"),
            ("const g = () => 1; return g", "function h() {} const g = () => 1; return g", "+h()"),
            ("const g = () => 1; return g", "const g = async () => 1; return g", "f()"),
            ("const g = () => 1; use(g)", "use(g); const g = () => 1", "f()"),
            ("if (a) return g; b()", "if (a) return g; b(); function g() {}", "+g(), f()"),
            ("if (a) return x; b()", "if (a) return x; const x = b()", "+f(), f()"),
            ("if (a) { b() } return x", "if (a) { var x = b() } return x", "+f(), f()"),
            (
                "switch (a) { case 1: x(); case 2: b() }",
                "switch (a) { case 1: x(); case 2: let x }",
                "+f(), f()",
            ),
        ] {
            let [before, after] = [before, after].map(|body| format!("function f() {{ {body} }}"));
            assert_eq!(changed(&before, &after), expected, "{after}");
        }
    }
}
