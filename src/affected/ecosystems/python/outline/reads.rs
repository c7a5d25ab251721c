//! Collects the names that a piece of Python code reads, and the modules that it imports.

use std::collections::HashSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprCall, InterpolatedStringElement, Stmt};

use super::known;
use super::names::{File, Import, PREFIX_BYTES, Symbol, last_name, prefix, root_name};
use crate::affected::model::mentions::Mentions;
use crate::affected::recording::{Name, Part, Role};

/// Functions and attributes that read docstrings or annotations.
const METADATA: &[&str] = &[
    "__doc__",
    "__annotations__",
    "getdoc",
    "get_annotations",
    "get_type_hints",
    "getfullargspec",
    "signature",
];

/// Functions and attributes that reach an object's members by computed names.
const REFLECTION: &[&str] = &["dir", "vars", "getmembers", "__dict__", "attrgetter", "methodcaller"];

/// Functions and attributes through which code can get a module or a class without importing it.
const DYNAMIC_IMPORTS: &[&str] = &[
    "__globals__",
    "__import__",
    "__subclasses__",
    "f_globals",
    "getmodule",
    "import_module",
    "import_string",
    "importorskip",
    "load_module",
    "module_from_spec",
    "resolve_name",
    "run_module",
    "run_path",
];

/// Functions through which code can reach any name in its own file.
const SELF_REFLECTION: &[&str] = &["globals", "eval", "exec"];

/// Attributes that say nothing about the rest of their object.
const PLAIN_DUNDERS: &[&str] = &["__file__", "__name__", "__version__"];

const MAX_NAME_BYTES: usize = 200;

pub struct Reads<'a> {
    file: &'a File<'a>,
    pub names: Vec<Name>,
    loads: Vec<Name>,
    /// The code is in a class body, so a plain name may mean a member of the class.
    pub is_in_class: bool,
    is_in_annotation: bool,
    /// The local variables of the current function.
    pub variables: HashSet<&'a str>,
}

impl<'a> Reads<'a> {
    pub fn of(file: &'a File<'a>, visit: impl FnOnce(&mut Self)) -> Self {
        let (names, loads, variables) = Default::default();
        let mut reads = Self { file, names, loads, is_in_class: false, is_in_annotation: false, variables };
        visit(&mut reads);
        reads
    }

    pub fn into_part(self, role: Role, hash: u64) -> Part {
        Part { role, hash, reads: self.names, loads: self.loads, ..Part::default() }
    }

    pub fn statements(&mut self, statements: &'a [Stmt]) {
        self.visit_body(statements);
    }

    pub fn expression(&mut self, expression: &'a Expr) {
        self.visit_expr(expression);
    }

    pub fn annotation(&mut self, annotation: &'a Expr) {
        self.is_in_annotation = true;
        self.visit_expr(annotation);
        self.is_in_annotation = false;
    }

    pub fn function_statements(&mut self, statements: &'a [Stmt]) {
        for statement in statements {
            match statement {
                // Python never evaluates the annotation of a local variable.
                Stmt::AnnAssign(it) if it.target.is_name_expr() => {
                    it.value.iter().chain([&it.target]).for_each(|it| self.visit_expr(it));
                }
                _ => self.visit_stmt(statement),
            }
        }
    }

    pub fn import(&mut self, import: &Import<'_>) {
        let modules = import.source.split('.').chain([import.module]).chain(import.member);
        let is_own = !known::is_standard_module(&import.source);
        self.loads.extend(modules.filter(|it| is_own && !it.is_empty()).map(|it| Symbol::Module(it).name()));
        match import.member {
            Some("*") if known::is_settings(self.file.path) => {
                self.names.extend(
                    [Symbol::Exports(import.module), Symbol::PassedModule(import.module)]
                        .iter()
                        .map(Symbol::name),
                );
            }
            Some("*") => self.add(&Symbol::Exports(import.module)),
            Some(member) => {
                self.add(&Symbol::Export(import.module, member));
                self.add(&Symbol::Definition(member));
            }
            None => {}
        }
        let original = import.original();
        if original != import.bound && import.is_aliased {
            self.add(&Symbol::Passed(original));
            // Other files may use this alias through the package without naming the original, so
            // count that as passed on.
            if self.file.is_package {
                self.add(&Symbol::PassedModule(original));
            }
        }
    }

    fn add(&mut self, symbol: &Symbol<'_>) {
        self.names.push(symbol.name());
    }

    /// Reads a name or an attribute that is called or looked into, rather than passed to other code.
    fn in_place(&mut self, expression: &'a Expr) {
        let name = match expression {
            Expr::Name(it) => {
                let name = it.id.as_str();
                self.add(&Symbol::Local(self.file.path, name));
                if self.file.has_star_import {
                    self.add(&Symbol::Definition(name));
                }
                if self.file.has_star_import || self.is_in_class {
                    self.add(&Symbol::Attribute(name));
                }
                if SELF_REFLECTION.contains(&name) {
                    self.add(&Symbol::AnyLocal(self.file.path));
                }
                name
            }
            Expr::Attribute(it) => {
                let (name, owner) = (it.attr.as_str(), last_name(&it.value).unwrap_or_default());
                self.add(&Symbol::Attribute(name));
                if !is_instance(&it.value) {
                    self.add(&Symbol::Definition(name));
                    self.add(&Symbol::Export(owner, name));
                    self.add(&Symbol::Export(self.file.unaliased(owner), name));
                }
                if known::is_dunder(name) && !PLAIN_DUNDERS.contains(&name) {
                    self.visit_expr(&it.value)
                } else {
                    self.in_place(&it.value)
                }
                name
            }
            _ => return self.visit_expr(expression),
        };
        if self.variables.contains(name) && expression.is_name_expr() {
            return;
        }
        if METADATA.contains(&name) {
            self.add(&Symbol::Metadata);
        }
        if REFLECTION.contains(&name) {
            self.add(&Symbol::AnyMember);
        }
        if DYNAMIC_IMPORTS.contains(&name) || self.is_module_table(expression) {
            self.add(&Symbol::AnyDefinition);
        }
    }

    fn call(&mut self, call: &'a ExprCall) {
        let function = last_name(&call.func).unwrap_or_default();
        let mut is_understood = false;
        match &*call.arguments.args {
            [Expr::StringLiteral(module), ..] if DYNAMIC_IMPORTS.contains(&function) => {
                self.add(&Symbol::PassedModule(module.value.to_str().rsplit('.').next().unwrap_or_default()));
                is_understood = true;
            }
            [owner] if matches!(function, "dir" | "vars") && call.func.is_name_expr() => {
                self.any_member_of(owner);
                is_understood = true;
            }
            [owner, name, ..]
                if matches!(function, "getattr" | "hasattr") && !name.is_string_literal_expr() =>
            {
                match spelled_start(name).filter(|start| start.len() >= PREFIX_BYTES) {
                    Some(start) => self.add(&prefix(start)),
                    None => self.any_member_of(owner),
                }
            }
            _ => {}
        }
        if is_understood {
            self.names
                .extend([Symbol::Local(self.file.path, function).name(), Symbol::Attribute(function).name()]);
        } else {
            self.in_place(&call.func);
        }
        self.visit_arguments(&call.arguments);
    }

    fn any_member_of(&mut self, owner: &Expr) {
        let is_variable = root_name(owner).is_some_and(|name| self.variables.contains(name));
        let is_imported = !is_variable && self.file.origin(owner).is_some();
        self.add(&if is_imported { Symbol::ImportedMember(self.file.path) } else { Symbol::AnyMember });
    }

    /// Whether `expression` is `sys.modules`.
    fn is_module_table(&self, expression: &Expr) -> bool {
        last_name(expression) == Some("modules")
            && (expression.is_name_expr() || expression.is_attribute_expr())
            && matches!(self.file.origin(expression), Some("sys" | "sys.modules"))
    }

    fn file_names(&mut self, text: &str) {
        let mut mentions = Mentions::default();
        mentions.add(text);
        self.names.extend(mentions.keys().map(Name::of_file));
    }

    /// Reads a string literal, which may name a file, or something that is patched, looked up or imported.
    fn string(&mut self, text: &str) {
        self.file_names(text);
        let is_in_name = |it: char| it.is_alphanumeric() || it == '_';
        let is_dotted =
            text.len() <= MAX_NAME_BYTES && text.chars().all(|it| is_in_name(it) || ".:".contains(it));
        if !is_dotted && !self.is_in_annotation {
            return;
        }
        let words: Vec<&str> = text.split(|it| !is_in_name(it)).filter(|word| !word.is_empty()).collect();
        for word in &words {
            let local = Symbol::Local(self.file.path, word);
            let symbols = [local, Symbol::Attribute(word), Symbol::Definition(word), Symbol::Fixture(word)];
            self.names.extend(symbols.iter().map(Symbol::name));
        }
        if let [.., owner, last] = words[..] {
            self.names.extend(words.iter().map(|word| Symbol::Spelled(word).name()));
            self.add(&Symbol::Export(owner, last));
            self.add(&Symbol::Methods(last));
            self.add(&Symbol::Passed(last));
            self.add(&Symbol::PassedModule(last));
        }
    }
}

impl<'a> Visitor<'a> for Reads<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        for import in Import::all(self.file, statement) {
            self.import(&import);
            // An import in a function or a `try` may fail without any other code noticing.
            self.names.extend([import.module, import.original()].map(|it| Symbol::Loading(it).name()));
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        if let InterpolatedStringElement::Literal(text) = element {
            if text.value.contains('.') { self.string(&text.value) } else { self.file_names(&text.value) }
        }
        visitor::walk_interpolated_string_element(self, element);
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        self.annotation(annotation);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(it) if it.ctx.is_store() => {
                self.variables.insert(it.id.as_str());
                // An augmented assignment reads its target too.
                self.add(&Symbol::Local(self.file.path, it.id.as_str()));
            }
            Expr::Name(_) | Expr::Attribute(_) => {
                self.in_place(expression);
                let is_variable = |name: &&str| expression.is_name_expr() && self.variables.contains(name);
                if let Some(name) = last_name(expression).filter(|name| !is_variable(name)) {
                    self.add(&Symbol::Passed(name));
                    if self.file.has_star_import || self.file.origin(expression).is_some() {
                        self.add(&Symbol::PassedModule(name));
                        self.add(&Symbol::PassedModule(self.file.unaliased(name)));
                    }
                }
            }
            // A check such as `"name" in sys.modules` does not use the module's contents.
            Expr::Compare(it) if it.comparators.iter().all(|it| self.is_module_table(it)) => {
                self.visit_expr(&it.left)
            }
            Expr::Call(call) => self.call(call),
            Expr::StringLiteral(it) => self.string(it.value.to_str()),
            _ => visitor::walk_expr(self, expression),
        }
    }
}

fn is_instance(expression: &Expr) -> bool {
    expression.as_name_expr().is_some_and(|name| matches!(name.id.as_str(), "self" | "cls"))
}

/// The text that a computed string starts with, as in `f"visit_{kind}"` or `"visit_" + kind`.
fn spelled_start(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::StringLiteral(it) => it.value.to_str().split('%').next(),
        Expr::BinOp(it) => spelled_start(&it.left),
        Expr::FString(it) => match it.value.elements().next()? {
            InterpolatedStringElement::Literal(start) if it.value.iter().count() == 1 => Some(&start.value),
            _ => None,
        },
        _ => None,
    }
}
