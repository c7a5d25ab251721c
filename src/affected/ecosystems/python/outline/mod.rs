//! Splits a Python file into functions, values and effects.
//!
//! The hashes are of syntax trees, so comments and layout do not count. Whatever is not known to be a plain
//! declaration is an effect.

mod blocks;
mod bodies;
mod caches;
mod classes;
mod functions;
mod known;
mod names;
mod reads;
mod scope;

use std::collections::{HashMap, HashSet};

use ruff_python_ast::comparable::{ComparableExpr, ComparableStmt};
use ruff_python_ast::{Expr, Stmt, StmtIf};
use ruff_text_size::{TextRange, TextSize};

use crate::affected::model::index::hash_of;
use crate::affected::model::path;
use crate::affected::recording::{Lines, Name, Outline, Outliner, Part, Role};
pub use bodies::is_block;
use classes::{Ancestry, Class};
use names::{File, Import, Symbol};
use reads::Reads;

pub static OUTLINER: Outliner = Outliner {
    name: "python-outlines",
    outline,
    reads_file_names: true,
    found_by_name: &["__init__", "conftest", "sitecustomize"],
};

fn outline(path: &str, text: &str) -> Option<Outline> {
    let body = ruff_python_parser::parse_module(path.ends_with(".py").then_some(text)?).ok()?.into_suite();
    let file = File::new(path, &body);
    let mut splitter = Splitter {
        file: &file,
        breaks: line_breaks(text),
        used: Reads::of(&file, |reads| reads.statements(&body)).names.into_iter().collect(),
        parts: Vec::new(),
        keys: HashMap::new(),
        conditions: Vec::new(),
        classes: HashMap::new(),
    };
    splitter.body(&body, None);

    let mut parts = splitter.parts;
    // This part links `ImportedMember` to every member. As a value, it follows only changes in imported files.
    let imported_member = Symbol::ImportedMember(path).name();
    if splitter.used.contains(&imported_member) {
        let reads = vec![Symbol::AnyMember.name()];
        parts.push(Part { key: "<reflection>".to_owned(), reads, ..value(0, vec![imported_member]) });
    }
    Some(Outline { module: Symbol::Module(file.module).name(), parts })
}

/// The key of the part that holds the `parametrize` decorators of the test with the key `function`.
pub fn cases_key(function: &str) -> String {
    format!("{function} <cases>")
}

struct Splitter<'a> {
    file: &'a File<'a>,
    breaks: Vec<usize>,
    /// Every name that the file reads.
    used: HashSet<Name>,
    parts: Vec<Part>,
    /// How often each key has been used.
    keys: HashMap<String, usize>,
    /// The conditions of the `if` statements around the current statement.
    conditions: Vec<Option<&'a Expr>>,
    classes: HashMap<&'a str, Ancestry>,
}

impl<'a> Splitter<'a> {
    fn body(&mut self, body: &'a [Stmt], class: Option<&Class<'a>>) {
        for statement in body {
            match statement {
                Stmt::FunctionDef(function) => self.function(function, class),
                Stmt::Pass(_) => {}
                Stmt::Expr(it) if it.value.is_ellipsis_literal_expr() => {}
                // A docstring is hashed with its class or module, and any other bare string does nothing.
                Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
                Stmt::If(branches) => self.branches(statement, branches, class),
                _ => match (statement, class) {
                    (_, Some(class)) => self.field(statement, class),
                    (Stmt::ClassDef(class), None) => self.class(class),
                    (Stmt::Import(_) | Stmt::ImportFrom(_), None) => self.imports(statement),
                    (_, None) => self.assignment(statement),
                },
            }
        }
        if class.is_none() && self.conditions.is_empty() {
            let file = self.file;
            let readers =
                [Symbol::Local(file.path, "__doc__"), Symbol::PassedModule(file.module), Symbol::Metadata];
            let exposes = readers.iter().map(Symbol::name).collect();
            self.add("<docstring>", Part { exposes, ..value(hash_of(docstring(body)), Vec::new()) });
        }
    }

    fn branches(&mut self, statement: &'a Stmt, branches: &'a StmtIf, class: Option<&Class<'a>>) {
        let others = branches.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let all: Vec<_> = [(Some(&*branches.test), &branches.body[..])].into_iter().chain(others).collect();
        if known::is_main_check(&branches.test) && all.len() == 1 {
            // The `__main__` block does not run on import, so what it reads does not matter to importers.
            self.add("<main>", Part { hash: hash_statement(statement), ..Part::default() });
            return;
        }
        let depth = self.conditions.len();
        for (test, body) in all {
            if let Some(test) = test.filter(|test| !known::is_pure(test)) {
                let reads = Reads::of(self.file, |reads| reads.expression(test));
                self.add("<statement>", reads.into_part(Role::Effect, hash_of(ComparableExpr::from(test))));
            }
            self.conditions.push(test);
            self.body(body, class);
        }
        self.conditions.truncate(depth);
    }

    fn imports(&mut self, statement: &'a Stmt) {
        let file = self.file;
        for import in Import::all(file, statement) {
            let local = Symbol::Local(file.path, import.bound).name();
            let is_standard = known::is_standard_module(&import.source);
            let is_exported = import.member.is_some() && (file.is_package || import.is_aliased);
            // If nothing reads an imported name, the import is there for its side effects.
            let is_for_effect = !is_standard && !is_exported && !self.used.contains(&local);
            let is_effect = is_for_effect || import.bound == "*" || import.source == "__future__";
            let exports = [
                Symbol::Export(file.module, import.bound),
                Symbol::PassedModule(file.module),
                Symbol::Loading(file.module),
            ];
            let mut binds: Vec<Name> = exports.iter().map(Symbol::name).chain([local]).collect();
            if import.is_aliased && import.member.is_some() {
                binds.push(Symbol::Definition(import.bound).name());
            }
            let shadows = self.parts.iter().any(|part| !part.is_import && part.binds.contains(&local));
            let part = Part {
                binds,
                exposes: [Symbol::Exports(file.module), Symbol::Spelled(import.bound), Symbol::AnyDefinition]
                    .iter()
                    .map(Symbol::name)
                    .collect(),
                is_import: true,
                affects_collection: !is_standard && self.is_test_file(),
                ..Reads::of(file, |reads| reads.import(&import))
                    .into_part(if is_effect { Role::Effect } else { Role::Value }, shadows.into())
            };
            let key =
                format!("import {} {} as {}", import.source, import.member.unwrap_or_default(), import.bound);
            self.add(&key, part);
        }
    }

    /// Adds a part for a top-level statement that is neither a definition nor an import.
    fn assignment(&mut self, statement: &'a Stmt) {
        let file = self.file;
        let reads = Reads::of(file, |reads| reads.statements(std::slice::from_ref(statement)));
        let names = known::declared_names(statement).unwrap_or_default();
        if names.is_empty() || known::is_settings(file.path) || names.iter().any(|it| known::is_hook(it)) {
            self.add("<statement>", reads.into_part(Role::Effect, hash_statement(statement)));
            return;
        }
        let mut binds: Vec<Name> = names.iter().flat_map(|name| file.definition(name)).collect();
        if names.contains(&"__all__") {
            binds.push(Symbol::Exports(file.module).name());
        }
        // The strings in `__all__` only name what other parts bind.
        let reads = if names == ["__all__"] { Reads::of(file, |_| {}) } else { reads };
        let affects_collection = names.iter().any(|name| name.to_lowercase().starts_with("test"));
        // A value may depend on what the statements before it did, as to the environment's variables.
        let effects = self.parts.iter().filter(|it| it.role == Role::Effect && !it.is_import).count();
        let hash = hash_of((hash_statement(statement), effects));
        let part = Part { binds, affects_collection, ..reads.into_part(Role::Value, hash) };
        self.add(&format!("{} =", names.join(", ")), part);
    }

    /// Adds `part` under a unique key that starts with `key`, and returns that key.
    fn add(&mut self, key: &str, mut part: Part) -> String {
        let count = self.keys.entry(key.to_owned()).or_default();
        part.key = if *count == 0 { key.to_owned() } else { format!("{key} #{count}") };
        *count += 1;
        let conditions = self.conditions.iter().flatten();
        part.reads.extend(Reads::of(self.file, |reads| conditions.for_each(|it| reads.expression(it))).names);
        let conditions: Vec<_> = self.conditions.iter().map(|it| it.map(ComparableExpr::from)).collect();
        // An import's role depends on whether its name is read, which changes no behaviour, so that role is not hashed.
        part.hash = hash_of((part.hash, (!part.is_import).then_some(part.role as u8), conditions));
        part.reads.sort_unstable();
        part.reads.dedup();
        let key = part.key.clone();
        self.parts.push(part);
        key
    }

    fn lines(&self, range: TextRange) -> Lines {
        let line = |offset: TextSize| self.breaks.partition_point(|at| *at < offset.to_usize()) as u32 + 1;
        line(range.start())..=line(range.end())
    }

    fn is_test_file(&self) -> bool {
        let stem = path::stem(self.file.path);
        matches!(stem.split('_').next(), Some("test" | "tests"))
            || stem.ends_with("_test")
            || path::is_among_tests(self.file.path)
    }
}

/// The offset of the last byte of each line. Python also ends a line at a carriage return on its own.
fn line_breaks(text: &str) -> Vec<usize> {
    memchr::memchr2_iter(b'\n', b'\r', text.as_bytes())
        .filter(|at| !text[*at..].starts_with("\r\n"))
        .collect()
}

fn value(hash: u64, binds: Vec<Name>) -> Part {
    Part { role: Role::Value, hash, binds, ..Part::default() }
}

fn hash_statement(statement: &Stmt) -> u64 {
    hash_of(ComparableStmt::from(statement))
}

fn docstring(body: &[Stmt]) -> Option<&str> {
    Some(body.first()?.as_expr_stmt()?.value.as_string_literal_expr()?.value.to_str())
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn every_kind_of_line_ending_gives_the_same_outline() {
        let text = "X = 1\ndef f(n):\n if n:\n  return 1\n return 2\n";
        assert_eq!(outline("a.py", text).unwrap().parts[1].lines, Some(2..=5));
        for ending in ["\r\n", "\r"] {
            assert_eq!(outline("a.py", &text.replace('\n', ending)), outline("a.py", text), "{ending:?}");
        }
    }
}
