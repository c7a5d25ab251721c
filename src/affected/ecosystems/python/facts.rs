//! Reads one Python file for the modules and files that it may load.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, InterpolatedStringElement, Operator, PySourceType, Stmt};
use serde::{Deserialize, Serialize};

use crate::affected::model::mentions::Mentions;
use crate::affected::model::{index, path};

/// Functions that import the module which their first argument names.
const IMPORTERS: &[&str] = &[
    "import_module",
    "__import__",
    "importorskip",
    "import_string",
    "import_object",
    "resolve_name",
    "run_module",
];

/// The importers that mostly load third-party modules, so a computed argument is not taken for project code.
const OPTIONAL_IMPORTERS: &[&str] = &["importorskip"];

/// Functions that load or list code by its place on disk, or by what is installed.
const LOADERS: &[&str] = &[
    "spec_from_file_location",
    "SourceFileLoader",
    "load_source",
    "run_path",
    "walk_packages",
    "iter_modules",
    "attach_stub",
    "attach",
    "autodiscover_modules",
    "autodiscover_tasks",
];

/// Modules, functions and fixtures by which code runs in another process.
const PROCESS_MODULES: &[&str] = &["subprocess", "pexpect", "sh", "plumbum", "nbclient", "mypy"];
const PROCESS_FUNCTIONS: &[&str] = &["system", "popen", "create_subprocess_exec", "create_subprocess_shell"];
const PROCESS_FIXTURES: &[&str] = &["pytester", "testdir", "script_runner"];

/// A module's dotted name, or its path if it was named relative to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleKey(u32);

impl ModuleKey {
    pub fn of_name(dotted: &str) -> Self {
        Self(index::hash(dotted) as u32)
    }

    /// `path` has no `.py` or `/__init__.py`.
    pub fn of_path(path: &str) -> Self {
        Self(!index::hash(path) as u32)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PythonFacts {
    /// The modules that it imports, with their parents.
    pub imports: Vec<ModuleKey>,
    /// The modules that the file's string literals may refer to, as in `mock.patch("a.b")`.
    pub named: Vec<ModuleKey>,
    /// The packages from which the file imports a module whose name is computed at run time.
    pub draws_from: Vec<ModuleKey>,
    /// The file may import any module, because it computes a whole module name or does not parse.
    pub loads_anything: bool,
    /// The file may run the project's own code in another process.
    pub starts_process: bool,
    pub mentions: Mentions,
}

pub fn read(file: &str, text: &str) -> Option<PythonFacts> {
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    let facts = PythonFacts { loads_anything: parsed.has_invalid_syntax(), ..PythonFacts::default() };
    let mut reader =
        Reader { file, facts, can_start_process: false, names_python: false, in_module_list: false };
    reader.visit_body(parsed.suite());

    let mut facts = reader.facts;
    // In test code, any subprocess may run the project's code. In library code it is usually another program, such as
    // `git`.
    let is_for_tests = path::is_among_tests(file) || path::stem(file).contains("test");
    facts.starts_process = reader.can_start_process && (is_for_tests || reader.names_python);
    for keys in [&mut facts.imports, &mut facts.named, &mut facts.draws_from] {
        keys.sort_unstable();
        keys.dedup();
    }
    Some(facts)
}

/// The keys of the modules that `text` would name, if it has the form `a.b.c` or `a.b:c`.
pub fn dotted_keys(text: &str) -> impl Iterator<Item = ModuleKey> {
    let name = text.split(':').next().filter(|name| is_dotted_name(name)).unwrap_or_default();
    prefixes(name).map(ModuleKey::of_name)
}

fn is_dotted_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
}

/// `a`, `a.b` and `a.b.c`, for `a.b.c`.
fn prefixes(dotted: &str) -> impl Iterator<Item = &str> {
    let ends = dotted.match_indices('.').map(|(at, _)| at).chain([dotted.len()]);
    ends.filter(|end| *end > 0).map(|end| &dotted[..end])
}

struct Reader<'a> {
    file: &'a str,
    facts: PythonFacts,
    can_start_process: bool,
    /// The file refers to `sys.executable`.
    names_python: bool,
    /// The strings being read are the value of `pytest_plugins` or `__all__`.
    in_module_list: bool,
}

impl Reader<'_> {
    /// The keys of `module` and its parents, where `level` dots stand in front of it.
    fn keys(&self, level: usize, module: &str) -> Vec<ModuleKey> {
        let Some(up) = level.checked_sub(1) else {
            return prefixes(module).map(ModuleKey::of_name).collect();
        };
        let base = path::ancestors(self.file).nth(up).unwrap_or_default();
        let paths =
            [""].into_iter().chain(prefixes(module)).map(|name| path::child(base, &name.replace('.', "/")));
        paths.map(|path| ModuleKey::of_path(&path)).collect()
    }

    fn keys_of_text(&self, text: &str) -> Vec<ModuleKey> {
        let name = text.trim_start_matches('.');
        self.keys(text.len() - name.len(), name.split(':').next().unwrap_or_default().trim_end_matches('.'))
    }

    fn import(&mut self, level: usize, module: &str) {
        self.can_start_process |=
            level == 0 && PROCESS_MODULES.contains(&module.split('.').next().unwrap_or_default());
        self.facts.imports.extend(self.keys(level, module));
    }

    fn call(&mut self, call: &ast::ExprCall) {
        let (owner, function) = match &*call.func {
            Expr::Name(name) => (None, name.id.as_str()),
            Expr::Attribute(attribute) => (attribute.value.as_name_expr(), attribute.attr.as_str()),
            _ => return,
        };
        let owner = owner.map_or("", |name| name.id.as_str());
        self.can_start_process |= PROCESS_FUNCTIONS.contains(&function) && owner != "platform";
        self.facts.loads_anything |=
            LOADERS.contains(&function) && (function != "attach" || owner.starts_with("lazy"));
        if !IMPORTERS.contains(&function) {
            return;
        }
        let (start, is_whole) = call.arguments.args.first().map(known_start).unwrap_or_default();
        // A relative module name starts from the package in the second argument, which need not be this file's package.
        let package = call.arguments.find_argument_value("package", 1).map(known_start);
        let start = match package.filter(|_| start.starts_with('.') && function == "import_module") {
            Some((package, true)) if package != "." => format!("{package}{start}").replace("..", "."),
            Some((_, false)) => String::new(),
            _ => start,
        };
        match start.rfind('.') {
            _ if is_whole && !start.is_empty() => self.facts.imports.extend(self.keys_of_text(&start)),
            Some(dot) => self.facts.draws_from.extend(self.keys_of_text(&start[..=dot]).pop()),
            None => self.facts.loads_anything |= !OPTIONAL_IMPORTERS.contains(&function),
        }
    }

    fn string(&mut self, text: &str) {
        if self.in_module_list {
            self.facts.named.extend(dotted_keys(text).chain(self.keys(1, text).pop()));
        } else if text.len() < 200 && text.contains(['.', ':']) {
            self.facts.named.extend(dotted_keys(text));
        }
        self.facts.mentions.add(text);
    }
}

impl<'a> Visitor<'a> for Reader<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(0, &alias.name)),
            Stmt::ImportFrom(import) => {
                for alias in &import.names {
                    let name = import
                        .module
                        .as_ref()
                        .map_or(alias.name.to_string(), |module| format!("{module}.{}", alias.name));
                    self.import(import.level as usize, &name);
                }
            }
            Stmt::Assign(assign) => {
                let is_list = |name: &ast::ExprName| {
                    matches!(name.id.as_str(), "pytest_plugins" | "__all__" | "INSTALLED_APPS")
                };
                self.in_module_list = assign.targets.iter().filter_map(Expr::as_name_expr).any(is_list);
                visitor::walk_stmt(self, statement);
                self.in_module_list = false;
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) => self.call(call),
            Expr::StringLiteral(literal) => self.string(literal.value.to_str()),
            Expr::Attribute(attribute) => self.names_python |= attribute.attr.as_str() == "executable",
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        match element {
            InterpolatedStringElement::Literal(literal) => self.string(&literal.value),
            InterpolatedStringElement::Interpolation(_) => {
                visitor::walk_interpolated_string_element(self, element)
            }
        }
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.can_start_process |= PROCESS_FIXTURES.contains(&parameter.name.as_str());
        visitor::walk_parameter(self, parameter);
    }
}

/// The text that `expression` is known to start with, and whether that is all of it.
///
/// `__name__` and its like are written as `.`, the file's own package. For a plain module that matches more than
/// needed, which is safe.
fn known_start(expression: &Expr) -> (String, bool) {
    let joined = |parts: &mut dyn Iterator<Item = (String, bool)>| {
        let mut start = String::new();
        for (part, is_whole) in parts {
            start += if start == "." { part.strip_prefix('.').unwrap_or(&part) } else { &part };
            if !is_whole {
                return (start, false);
            }
        }
        (start, true)
    };
    let before = |template: &Expr, hole: char| {
        (known_start(template).0.split(hole).next().unwrap_or_default().to_owned(), false)
    };
    match expression {
        Expr::StringLiteral(literal) => (literal.value.to_str().to_owned(), true),
        Expr::Name(name) if matches!(name.id.as_str(), "__name__" | "__package__") => (".".to_owned(), true),
        Expr::FString(string) => joined(&mut string.value.elements().map(|element| match element {
            InterpolatedStringElement::Literal(literal) => (literal.value.to_string(), true),
            InterpolatedStringElement::Interpolation(hole) => known_start(&hole.expression),
        })),
        Expr::BinOp(sum) if sum.op == Operator::Add => {
            joined(&mut [&sum.left, &sum.right].into_iter().map(|side| known_start(side)))
        }
        Expr::BinOp(format) if format.op == Operator::Mod => before(&format.left, '%'),
        Expr::Call(call) => match &*call.func {
            Expr::Attribute(method) if method.attr.as_str() == "format" => before(&method.value, '{'),
            _ => (String::new(), false),
        },
        _ => (String::new(), false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_computed_import_draws_from_the_package_that_its_name_starts_with() {
        for (argument, package) in [
            ("f'app.plugins.{name}'", ModuleKey::of_name("app.plugins")),
            ("'app.plugins.x_' + name", ModuleKey::of_name("app.plugins")),
            ("'app.%s' % name", ModuleKey::of_name("app")),
            ("'app.{}'.format(name)", ModuleKey::of_name("app")),
            ("'.' + name, 'app.plugins'", ModuleKey::of_name("app.plugins")),
            ("f'.{name}', __package__", ModuleKey::of_path("src/app")),
            ("f'{__name__}.kinds.{name}'", ModuleKey::of_path("src/app/kinds")),
        ] {
            let facts = read("src/app/__init__.py", &format!("import_module({argument})")).unwrap();
            assert_eq!((facts.draws_from, facts.loads_anything), (vec![package], false), "{argument}");
        }
    }

    #[test]
    fn a_name_with_no_known_package_may_be_anything() {
        for argument in ["name", "f'{package}.x'", "'.x', package"] {
            assert!(
                read("a.py", &format!("import_module({argument})")).unwrap().loads_anything,
                "{argument}"
            );
        }
    }
}
