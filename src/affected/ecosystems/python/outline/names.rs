//! The names that Python code binds and reads.
//!
//! No types are known, so an attribute stands for every member and definition of that name.

use std::collections::HashMap;

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::{Expr, Stmt};

use crate::affected::model::path;
use crate::affected::recording::Name;
use crate::paths::file_name;

/// How many leading bytes of a computed name must be literal, for the name to match only members with that prefix.
pub const PREFIX_BYTES: usize = 3;

#[derive(Debug, Hash)]
pub enum Symbol<'a> {
    /// A module, by the last part of its name.
    Module(&'a str),
    /// A name at the top level of the file with this path.
    Local(&'a str, &'a str),
    /// A name that is imported from the module with this name.
    Export(&'a str, &'a str),
    /// What `import *` takes from a module.
    Exports(&'a str),
    /// A function, class or constant at the top level of any file.
    Definition(&'a str),
    Attribute(&'a str),
    Fixture(&'a str),
    /// Something that is handed to other code, which may inspect it.
    Passed(&'a str),
    /// A module that is handed to other code, which may then look up any name in it.
    PassedModule(&'a str),
    /// Any docstring or annotation.
    Metadata,
    AnyMember,
    /// Any method of the class with this name. A library may call one if the class is mixed in or named in a string.
    Methods(&'a str),
    /// A word of a dotted string, such as the target of a patch.
    Spelled(&'a str),
    /// Whether importing the module with this name succeeds.
    Loading(&'a str),
    /// Any member of something that the file with this path imports.
    ImportedMember(&'a str),
    AnyDefinition,
    /// Any definition in the file with this path.
    AnyLocal(&'a str),
    /// Any member whose name starts with these bytes.
    Prefix(&'a [u8]),
}

impl Symbol<'_> {
    pub fn name(&self) -> Name {
        Name::of(self)
    }

    /// The names that a class member called `name` binds.
    pub fn member(name: &str) -> Vec<Name> {
        [Symbol::Attribute(name), Symbol::AnyMember, prefix(name)].iter().map(Symbol::name).collect()
    }
}

pub fn prefix(name: &str) -> Symbol<'_> {
    Symbol::Prefix(&name.as_bytes()[..name.len().min(PREFIX_BYTES)])
}

pub struct File<'a> {
    pub path: &'a str,
    pub module: &'a str,
    pub is_package: bool,
    pub has_star_import: bool,
    /// The dotted name behind each name that the file imports.
    imports: HashMap<&'a str, String>,
    /// Maps each import alias to the original name.
    aliases: HashMap<&'a str, &'a str>,
}

impl<'a> File<'a> {
    pub fn new(path: &'a str, body: &'a [Stmt]) -> Self {
        let is_package = path::stem(path) == "__init__";
        let module = if is_package { file_name(path::parent(path)) } else { path::stem(path) };
        let (imports, aliases) = Default::default();
        let mut file = Self { path, module, is_package, has_star_import: false, imports, aliases };
        file.visit_body(body);
        file
    }

    /// If `expression` starts with an imported name, returns the dotted name of that module or member.
    pub fn origin(&self, expression: &Expr) -> Option<&str> {
        self.imports.get(root_name(expression)?).map(String::as_str)
    }

    pub fn unaliased<'n>(&'n self, name: &'n str) -> &'n str {
        self.aliases.get(name).copied().unwrap_or(name)
    }

    /// The names that a top-level definition called `name` binds.
    pub fn definition(&self, name: &str) -> Vec<Name> {
        let exact =
            [Symbol::Local(self.path, name), Symbol::Definition(name), Symbol::PassedModule(self.module)];
        let computed = [Symbol::AnyDefinition, Symbol::AnyLocal(self.path)];
        exact.iter().chain(&computed).map(Symbol::name).collect()
    }
}

impl<'a> StatementVisitor<'a> for File<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        for import in Import::all(self, statement) {
            self.has_star_import |= import.bound == "*";
            if import.is_aliased {
                self.aliases.insert(import.bound, import.original());
            }
            let member = import.member.map(|member| format!(".{member}")).unwrap_or_default();
            self.imports.insert(import.bound, import.source + &member);
        }
        statement_visitor::walk_stmt(self, statement);
    }
}

/// One name of an import statement.
pub struct Import<'a> {
    /// The module as it is written, with its leading dots.
    pub source: String,
    /// The last part of the module's name.
    pub module: &'a str,
    pub member: Option<&'a str>,
    pub bound: &'a str,
    pub is_aliased: bool,
}

impl<'a> Import<'a> {
    pub fn original(&self) -> &'a str {
        self.member.unwrap_or(self.module)
    }

    pub fn all(file: &File<'a>, statement: &'a Stmt) -> Vec<Self> {
        let last = |dotted: &'a str| dotted.rsplit('.').next().unwrap_or_default();
        let (aliases, from) = match statement {
            Stmt::Import(import) => (&import.names[..], None),
            Stmt::ImportFrom(import) => (&import.names[..], Some(import)),
            _ => return Vec::new(),
        };
        let mut imports = Vec::new();
        for alias in aliases {
            let (name, is_aliased) = (alias.name.as_str(), alias.asname.is_some());
            let bound =
                alias.asname.as_ref().map_or(name.split('.').next().unwrap_or(name), |it| it.as_str());
            let Some(from) = from else {
                imports.push(Self {
                    source: name.to_owned(),
                    module: last(name),
                    member: None,
                    bound,
                    is_aliased,
                });
                continue;
            };
            let (level, dotted) = (from.level as usize, from.module.as_ref().map(|it| it.as_str()));
            let package = || path::ancestors(file.path).nth(level.saturating_sub(1)).map_or("", file_name);
            let source = ".".repeat(level) + dotted.unwrap_or_default();
            imports.push(Self {
                source,
                module: dotted.map_or_else(package, last),
                member: Some(name),
                bound,
                is_aliased,
            });
        }
        imports
    }
}

/// The first name in `expression`, such as `a` in `a.b[c].d`.
pub fn root_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(attribute) => root_name(&attribute.value),
        Expr::Subscript(subscript) => root_name(&subscript.value),
        _ => None,
    }
}

/// The last name in `expression`, such as `c` in `a.b.c`, `a.b.c(d)` or `a.b.c[d]`.
pub fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        Expr::Call(call) => last_name(&call.func),
        Expr::Subscript(subscript) => last_name(&subscript.value),
        _ => None,
    }
}
