//! Go, tested by `go test`. Changes select packages.
//!
//! Every file counts, whatever its build tags, so the graph holds for any platform and needs no toolchain.

mod command;
mod facts;
mod output;
mod runner;

use std::collections::BTreeMap;

use command::GoCommand;
use facts::GoFacts;

use super::left_out;
use super::task_runner::Recipe;
use crate::affected::model::discovery::{Discovery, Ecosystem};
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::{FileId, Tree};
use crate::affected::model::{index, path};
use crate::paths::RepoPath;
use crate::rules::test_settings::RunnerName;

pub static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Go",
    extensions: &["go"],
    configuration: &["go.mod", "go.sum", "go.work"],
    test: r"(?m)^func ((?:Test|Fuzz|Example)\w*)\(",
    skip: r"\.Skip(?:f|Now)?\(|//go:build ignore",
    with_old_tests: None,
    discover,
};

/// The other sources that a package is built from.
const NATIVE: &[&str] = &["c", "h", "cc", "cpp", "hpp", "m", "s", "S", "syso"];

struct Module<'a> {
    directory: &'a str,
    /// The module's import path, followed by the other paths that `replace` lines give it.
    names: Vec<String>,
    node: Node,
}

struct Package {
    module: usize,
    code: Node,
    /// The node for the package's code together with its test files.
    tests: Node,
    testdata: Node,
    files: Vec<(FileId, GoFacts)>,
}

fn discover(discovery: &mut Discovery<'_>) {
    let modules = modules(discovery);
    if modules.is_empty() {
        return;
    }
    let packages = packages(discovery, &modules);
    for (directory, package) in &packages {
        link(discovery, &modules, &packages, directory, package);
    }
    for (place, module) in modules.iter().enumerate() {
        let own: Vec<_> =
            packages.iter().filter(|(_, it)| it.module == place).map(|(at, it)| (*at, it)).collect();
        if is_tested(discovery, &modules, module.directory) {
            discovery.suites.extend(suite(discovery, module, &own));
        } else if own.iter().flat_map(|(_, it)| &it.files).any(|(file, _)| is_test(discovery.tree, *file)) {
            left_out::note_edits(discovery, &ECOSYSTEM, module.directory);
        }
    }
    discovery.mentions.extend(
        packages.into_values().flat_map(|package| package.files).map(|(file, facts)| (file, facts.mentions)),
    );
}

/// Whether the module in `directory` is one of the project's own. `./...` stops at a nested module.
fn is_tested(discovery: &Discovery<'_>, modules: &[Module<'_>], directory: &str) -> bool {
    let is_used_by = |home: &str| {
        let text = discovery.tree.read_in(home, "go.work").unwrap_or_default();
        let lines =
            text.lines().filter(|line| !line.contains("=>")).filter_map(|line| line.split("//").next());
        let words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches(['"', '(', ')']));
        words
            .filter(|word| !word.is_empty())
            .any(|word| path::follow(home, word).as_deref() == Some(directory))
    };
    let is_nested = modules
        .iter()
        .any(|outer| outer.directory != directory && path::within(directory, outer.directory).is_some());
    (!is_nested && !left_out::is_example(directory))
        || path::upward(directory).any(is_used_by)
        || discovery.projects.is_turned_on(directory)
}

/// A package with no tests is a unit too, since `go test` fails if it does not build.
fn suite(discovery: &Discovery<'_>, module: &Module<'_>, packages: &[(&str, &Package)]) -> Option<Suite> {
    let (tree, directory) = (discovery.tree, module.directory.to_owned());
    let is_replaced = left_out::has_command(discovery, &directory, RunnerName::Go);
    let recipe = if is_replaced { None } else { Recipe::for_project(tree, &directory, "go") };
    let command = match &recipe {
        Some(recipe) => {
            recipe.invocation.as_ref().filter(|it| it.directory == *directory).and_then(GoCommand::parse)
        }
        None => Some(GoCommand::plain()),
    };

    let (mut units, mut uncached, mut constrained) = (Vec::new(), Vec::new(), Vec::new());
    for (home, package) in packages {
        let inside = path::within(home, &directory).unwrap_or_default();
        let name = path::child(&module.names[0], inside);
        let files = || package.files.iter().filter(|(file, _)| !tree.is_deleted(*file));
        let tests = || files().filter(|(file, _)| is_test(tree, *file));
        if files().next().is_none() || command.as_ref().is_some_and(|it| !it.includes(&name, inside)) {
            continue;
        }
        if tests().any(|(_, facts)| facts.starts_process) {
            uncached.push(name.clone());
        }
        if files().all(|(_, facts)| facts.is_constrained) {
            constrained.push(name.clone());
        }
        units.push(Unit {
            path: (*home).to_owned(),
            name,
            node: package.tests,
            runs_last: tests().next().is_none(),
        });
    }
    let runner = Box::new(runner::GoTest {
        directory: RepoPath::new(directory.clone()),
        recipe,
        command,
        uncached,
        constrained,
    });
    (!units.is_empty()).then(|| Suite { directory: RepoPath::new(directory), runner, units })
}

fn is_test(tree: &Tree, file: FileId) -> bool {
    tree.path(file).ends_with("_test.go")
}

/// Whether `./...` passes over `directory`.
fn is_hidden(directory: &str) -> bool {
    directory.split('/').any(|name| name.starts_with(['.', '_']) || matches!(name, "testdata" | "vendor"))
}

fn modules<'a>(discovery: &mut Discovery<'a>) -> Vec<Module<'a>> {
    let tree = discovery.tree;
    let mut replacements = Vec::new();
    let mut modules = Vec::new();
    for directory in tree.directories_with(&["go.mod", "go.work"]).into_iter().filter(|it| !is_hidden(it)) {
        let text =
            ["go.mod", "go.work"].map(|name| tree.read_in(directory, name).unwrap_or_default()).join("\n");
        let mut name = String::from(".");
        for line in text.lines() {
            let words: Vec<&str> = line.split_whitespace().map(|word| word.trim_matches('"')).collect();
            match *words.strip_prefix(&["replace"]).unwrap_or(&words) {
                ["module", own, ..] => own.clone_into(&mut name),
                [old, "=>", new, ..] | [old, _, "=>", new, ..] => {
                    replacements.push((path::follow(directory, new), old.to_owned()))
                }
                _ => {}
            }
        }
        if tree.has(directory, "go.mod") {
            modules.push(Module {
                directory,
                names: vec![name],
                node: discovery.project(&ECOSYSTEM, directory),
            });
        }
    }
    for (directory, name) in replacements {
        modules
            .iter_mut()
            .filter(|it| Some(it.directory) == directory.as_deref())
            .for_each(|it| it.names.push(name.clone()));
    }
    modules
}

fn packages<'a>(discovery: &mut Discovery<'a>, modules: &[Module<'_>]) -> BTreeMap<&'a str, Package> {
    let tree = discovery.tree;
    let files = tree.with_extension(ECOSYSTEM.extensions);
    let mut packages: BTreeMap<&str, Package> = BTreeMap::new();
    for (facts, &file) in index::facts(tree, "go", &files, facts::read).into_iter().zip(&files) {
        let directory = path::parent(tree.path(file));
        let module = modules.iter().rposition(|module| path::within(directory, module.directory).is_some());
        let Some(module) = module.filter(|_| !is_hidden(directory)) else { continue };
        let package = packages.entry(directory).or_insert_with(|| {
            let [code, tests] = [(); 2]
                .map(|()| discovery.graph.add_group(format!("the package in {}", path::shown(directory))));
            let testdata = discovery.graph.add_group(path::child(directory, "testdata/"));
            Package { module, code, tests, testdata, files: Vec::new() }
        });
        let unread = || GoFacts { imports_anything: !tree.is_deleted(file), ..GoFacts::default() };
        package.files.push((file, facts.unwrap_or_else(unread)));
    }
    packages
}

fn link(
    discovery: &mut Discovery<'_>,
    modules: &[Module<'_>],
    packages: &BTreeMap<&str, Package>,
    directory: &str,
    package: &Package,
) {
    let tree = discovery.tree;
    discovery.scope(&ECOSYSTEM, &path::child(directory, "testdata"), package.testdata);
    let graph = &mut discovery.graph;
    graph.link(package.code, Link::BelongsTo, modules[package.module].node);
    graph.link(package.tests, Link::Same, package.code);
    graph.link(package.tests, Link::Reads, package.testdata);
    let is_native = |file: &FileId| {
        path::parent(tree.path(*file)) == directory && NATIVE.contains(&path::extension(tree.path(*file)))
    };
    // Link only the native files that are compiled here. A header may be included by another package's cgo code, so a
    // change to it falls back on the whole module.
    for file in tree
        .below(directory)
        .filter(is_native)
        .filter(|file| !path::extension(tree.path(*file)).starts_with('h'))
    {
        graph.link(package.code, Link::Contains, file);
    }

    let siblings = || packages.values().filter(|other| other.module == package.module);
    for (file, facts) in &package.files {
        graph.link(if is_test(tree, *file) { package.tests } else { package.code }, Link::Contains, *file);
        for import in &facts.imports {
            let names = modules.iter().flat_map(|module| module.names.iter().map(move |name| (module, name)));
            let homes = names.filter_map(|(module, name)| {
                Some(path::child(module.directory, path::within(import, name)?))
            });
            homes
                .filter_map(|home| packages.get(home.as_str()))
                .for_each(|other| graph.link(*file, Link::Imports, other.code));
        }
        for pattern in &facts.embeds {
            let fixed = pattern
                .split('/')
                .take_while(|name| !name.contains(['*', '?', '[']))
                .collect::<Vec<_>>()
                .join("/");
            let start = path::child(directory, &fixed);
            let kind = pattern
                .rsplit_once("*.")
                .map(|(_, kind)| kind)
                .filter(|kind| kind.chars().all(char::is_alphanumeric));
            let is_match =
                |embedded: &FileId| kind.is_none_or(|kind| path::extension(tree.path(*embedded)) == kind);
            tree.below(&start)
                .chain(tree.find(&start))
                .filter(is_match)
                .for_each(|embedded| graph.link(*file, Link::Reads, embedded));
        }
        for other in siblings() {
            if facts.imports_anything || (facts.starts_process && facts.names_go) {
                graph.link(*file, Link::MayRun, other.code);
            }
            if facts.reaches_out {
                graph.link(*file, Link::MayRun, other.testdata);
            }
        }
    }
}
