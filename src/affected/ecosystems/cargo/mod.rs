//! Rust, tested by `cargo test` or nextest. Changes select packages, and Cargo's own cache does the rest.

mod command;
mod facts;
mod inline_tests;
mod libtest;
mod nextest;
mod runner;
mod workspace;

use std::collections::HashMap;

use facts::RustFacts;
use runner::Cargo;
use workspace::{Kind, Package, Workspace};

use super::left_out;
use super::whole::WholeCommand;
use crate::affected::model::discovery::{Directories, Discovery, Ecosystem};
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::FileId;
use crate::affected::model::{index, path};
use crate::paths::RepoPath;

/// The variable that keeps rustup from downloading a toolchain that the project pins.
const NO_TOOLCHAIN_INSTALL: (&str, &str) = ("RUSTUP_AUTO_INSTALL", "0");

pub static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Cargo",
    extensions: &["rs"],
    configuration: &["Cargo.", "rust-toolchain"],
    test: r"#\[(?:\w+::)*(?:test|rstest)\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
    skip: r"#\[ignore\b|#\[cfg_attr\([^\]]*\bignore\b",
    with_old_tests: Some(inline_tests::with_old_tests),
    discover,
};

/// Directories of tests, examples and benchmarks. Other packages don't depend on the code in them.
const TARGET_DIRECTORIES: &[&str] = &["tests", "examples", "benches"];

/// The nodes of one package in the dependency graph.
#[derive(Clone, Copy)]
struct Nodes {
    /// The node for the package's own code, which other packages depend on.
    code: Node,
    /// The node that all of the package's tests depend on: its code and its dev-dependencies.
    tested: Node,
}

fn discover(discovery: &mut Discovery<'_>) {
    let tree = discovery.tree;
    if tree.directories_with(&["Cargo.toml"]).is_empty() {
        return;
    }
    let files = tree.with_extension(ECOSYSTEM.extensions);
    let (workspaces, facts) =
        rayon::join(|| workspace::find(tree, &files), || index::facts(tree, "rust", &files, facts::read));
    let facts: HashMap<FileId, RustFacts> =
        files.into_iter().zip(facts.into_iter().map(Option::unwrap_or_default)).collect();

    let mut nodes: HashMap<&str, Nodes> = HashMap::new();
    let mut roots = Vec::new();
    for workspace in &workspaces {
        let root = discovery.project(&ECOSYSTEM, &workspace.directory);
        roots.push(root);
        for package in &workspace.packages {
            let [code, tested] =
                [(); 2].map(|()| discovery.graph.add_group(format!("the package {}", package.name)));
            discovery.graph.link(code, Link::BelongsTo, root);
            discovery.graph.link(tested, Link::Same, code);
            discovery.scope(&ECOSYSTEM, &package.directory, code);
            nodes.insert(&package.directory, Nodes { code, tested });
        }
    }
    for package in workspaces.iter().flat_map(|workspace| &workspace.packages) {
        let own = nodes[package.directory.as_str()];
        for dependency in &package.dependencies {
            if let Some(other) = nodes.get(dependency.directory.as_str()) {
                let dependent = if dependency.is_for_tests { own.tested } else { own.code };
                discovery.graph.link(dependent, Link::DependsOn, other.code);
            }
        }
    }
    let tested_files = link_sources(discovery, &nodes, &facts);
    for (workspace, root) in workspaces.iter().zip(roots) {
        let directory = workspace.directory.as_str();
        let is_outer = |other: &Workspace| {
            other.directory != directory && path::within(directory, &other.directory).is_some()
        };
        let is_left_out = (workspaces.iter().any(is_outer) || left_out::is_example(directory))
            && !discovery.projects.is_turned_on(directory);
        if is_left_out {
            if tree.below(directory).any(|file| facts.get(&file).is_some_and(|facts| facts.has_tests)) {
                left_out::note_edits(discovery, &ECOSYSTEM, directory);
            }
        } else if workspace.packages.is_empty() {
            discovery.suites.push(unreadable(discovery, workspace, root));
        } else {
            let runner = Box::new(Cargo::new(discovery, workspace.clone()));
            let mut all = Vec::new();
            for package in &workspace.packages {
                let home = package.directory.as_str();
                let with_tests = tested_files.get(home).map_or(&[][..], Vec::as_slice);
                all.extend(units(discovery, package, nodes[home], with_tests));
            }
            all.retain(|unit| runner.includes(unit));
            discovery.suites.push(Suite { directory: RepoPath::new(directory), runner, units: all });
        }
    }
    discovery.mentions.extend(facts.into_iter().map(|(file, facts)| (file, facts.mentions)));
    discovery.mentions.sort_by_key(|(node, _)| *node);
}

/// Links each source file to its package and to the files that it includes. Returns, for each package, the files that
/// have unit tests.
fn link_sources<'a>(
    discovery: &mut Discovery<'_>,
    nodes: &HashMap<&'a str, Nodes>,
    facts: &HashMap<FileId, RustFacts>,
) -> HashMap<&'a str, Vec<FileId>> {
    let tree = discovery.tree;
    let mut directories = Directories::default();
    let mut tested_files: HashMap<&str, Vec<FileId>> = HashMap::new();
    for (file, facts) in tree.below("").filter_map(|file| Some((file, facts.get(&file)?))) {
        let (path, here) = (tree.path(file), path::parent(tree.path(file)));
        let owner = path::ancestors(path).find_map(|directory| nodes.get_key_value(directory));
        let package = owner.map_or("", |(directory, _)| directory);
        let top = path::within(path, package).and_then(|inside| inside.split('/').next()).unwrap_or_default();
        if let Some((_, nodes)) = owner.filter(|_| !TARGET_DIRECTORIES.contains(&top)) {
            discovery.graph.link(nodes.code, Link::Contains, file);
            tested_files.entry(package).or_default().extend(facts.has_tests.then_some(file));
        }
        for name in &facts.modules {
            let homes = [here.to_owned(), path::child(here, path::stem(path))];
            let places = homes
                .iter()
                .flat_map(|home| [".rs", "/mod.rs"].map(|end| path::child(home, &format!("{name}{end}"))));
            places
                .filter_map(|place| tree.find(&place))
                .for_each(|module| discovery.graph.link(file, Link::Contains, module));
        }
        // Try both starting points: `include_str!` resolves a path from the file's directory, and running code from the
        // package's.
        let named =
            facts.paths.iter().flat_map(|text| [here, package].map(|start| path::follow(start, text)));
        for named in named.flatten() {
            let is_elsewhere =
                path::within(&named, package).is_none() && path::within(package, &named).is_none();
            match tree.find(&named) {
                Some(input) if path::extension(&named) == "rs" || is_elsewhere => {
                    discovery.graph.link(file, Link::Reads, input)
                }
                None if is_elsewhere && !tree.below(&named).is_empty() => {
                    let directory = directories.node(discovery, &named, Some);
                    discovery.graph.link(file, Link::Reads, directory);
                }
                _ => {}
            }
        }
    }
    tested_files
}

fn units(
    discovery: &mut Discovery<'_>,
    package: &Package,
    nodes: Nodes,
    tested_files: &[FileId],
) -> Vec<Unit> {
    let mut units = Vec::new();
    for target in &package.targets {
        let Some(root) = discovery.tree.find(&target.path) else { continue };
        let is_inner = matches!(target.kind, Kind::Lib | Kind::Bin | Kind::Doc);
        let node = if is_inner { discovery.graph.add_part(root) } else { root };
        discovery.graph.link(node, Link::DependsOn, nodes.tested);
        if is_inner {
            discovery.graph.link(nodes.code, Link::Contains, root);
        }
        let has_library = package.targets.iter().any(|target| target.kind == Kind::Lib);
        let holds_unit_tests = target.kind == Kind::Lib || (target.kind == Kind::Bin && !has_library);
        for file in tested_files.iter().filter(|_| holds_unit_tests) {
            discovery.graph.link(node, Link::Contains, *file);
        }
        let runs_last = target.kind != Kind::Test && (!holds_unit_tests || tested_files.is_empty());
        units.push(Unit {
            path: target.path.clone(),
            name: target.unit_name(),
            node,
            runs_last: runs_last || !target.is_enabled,
        });
    }
    units
}

/// The suite for a workspace whose `cargo metadata` fails. All its tests run, so that Cargo itself reports what is
/// wrong.
fn unreadable(discovery: &Discovery<'_>, workspace: &Workspace, root: Node) -> Suite {
    let is_target = |path: &&RepoPath| {
        path.ends_with("src/lib.rs")
            || path.ends_with("Cargo.toml")
            || (path::parent(path).ends_with("tests") && path.ends_with(".rs"))
    };
    let paths =
        discovery.tree.below(&workspace.directory).map(|file| discovery.tree.path(file)).filter(is_target);
    let unit = |path: &RepoPath| Unit {
        path: path.to_string(),
        name: path.to_string(),
        node: root,
        runs_last: false,
    };
    let (name, text) = ("cargo".to_owned(), "cargo test".to_owned());
    let runner = Box::new(WholeCommand { name, text, unit_noun: "test file", ..WholeCommand::default() });
    Suite { directory: workspace.directory.clone(), runner, units: paths.map(unit).collect() }
}
