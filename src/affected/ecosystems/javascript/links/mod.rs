//! Ties JavaScript files to one another, by name where an edit stays inside function bodies.
//!
//! A barrel loads all that it re-exports, but a test calls only what it names. So each file has
//! several nodes, and an edit enters the graph at the narrowest one that it can affect.

mod exports;

use std::collections::{HashMap, HashSet};

use super::facts::Facts;
use super::packages::{self, Package};
use super::parse;
use super::plan::Plan;
use super::recording::Limits;
use super::resolve::{self, Resolved};
use super::runner::ScriptRunner;
use super::suites::TestCommand;
use super::type_checks::TypeChecks;
use super::{ECOSYSTEM, Sources};
use crate::affected::model::discovery::{Directories, Discovery};
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::path;
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::{EditKind, FileId};
use crate::paths::file_name;

/// Directories that a build may write to. `lib` is one only beside `src`.
pub const OUTPUT_DIRECTORIES: &[&str] = &["dist", "build", "out", "lib"];

/// A node for each way to use a file. Its own node stands for loading it.
#[derive(Clone, Copy)]
struct FileNodes {
    /// Calling its own functions.
    code: Node,
    /// Using anything that it exports, forwarded or not.
    exports: Node,
    /// Checking its types.
    types: Node,
}

struct Linker<'s, 'a> {
    discovery: &'s mut Discovery<'a>,
    packages: &'s [Package],
    sources: &'s Sources,
    resolved: &'s Resolved,
    aspects: HashMap<FileId, FileNodes>,
    tests: HashSet<FileId>,
    directories: Directories,
    /// Some test script may build before it tests.
    may_build: bool,
    /// The nodes behind each export that has been looked up.
    origins: HashMap<(FileId, &'s str, &'s str), Vec<Node>>,
}

pub fn add(
    discovery: &mut Discovery<'_>,
    packages: &[Package],
    plans: &[Plan],
    commands: Vec<TestCommand>,
    sources: &Sources,
    resolved: &Resolved,
) {
    let tests: HashSet<FileId> = plans.iter().flat_map(|plan| plan.tests.iter().copied()).collect();
    let aspects = |&file: &FileId| {
        let [code, exports, types] = [(); 3].map(|()| discovery.graph.add_part(file));
        // A test file runs all its code, and is its unit's node.
        (file, FileNodes { code: if tests.contains(&file) { file } else { code }, exports, types })
    };
    let aspects = sources.keys().map(aspects).collect();
    let is_claimed =
        |place: usize| !packages[place].is_implied || plans.iter().any(|plan| plan.package == place);
    let project =
        |place: usize| is_claimed(place).then(|| discovery.project(&ECOSYSTEM, &packages[place].directory));
    let projects: Vec<Option<Node>> = (0..packages.len()).map(project).collect();
    let mut linker = Linker {
        discovery,
        packages,
        sources,
        resolved,
        aspects,
        tests: tests.clone(),
        directories: Directories::default(),
        may_build: commands.iter().any(|command| command.may_build),
        origins: HashMap::new(),
    };

    let configuration: HashSet<FileId> = plans.iter().flat_map(|plan| plan.files.iter().copied()).collect();
    let named = tests.iter().flat_map(|test| sources[test].paths.iter().map(|it| file_name(it)));
    let named: HashSet<&str> = named.collect();
    let tree = linker.discovery.tree;
    let scripts = sources.keys().copied().filter(|file| named.contains(file_name(tree.path(*file))));
    let tested =
        resolved.with_imports(tests.iter().chain(resolved.setup.iter().flatten()).copied().chain(scripts));
    let checks_on_load = plans.iter().any(Plan::checks_types_on_load);
    for (&file, facts) in sources {
        if let Some(project) = projects[packages::owner(packages, linker.discovery.tree.path(file))] {
            linker.discovery.graph.link(file, Link::BelongsTo, project);
        }
        linker.link_imports(file, facts);
        // What a build script may run says nothing about tests that do not run the script.
        let is_unused_tool = is_tool(tree.path(file)) && !tested.contains(&file);
        if !configuration.contains(&file) && !is_unused_tool {
            linker.link_unimported(file, facts);
        }
        if !checks_on_load {
            linker.narrow(file, facts);
        }
    }
    for command in commands {
        let mut units: Vec<Unit> = Vec::new();
        let directory = &packages[command.package].directory;
        for place in command.plans.clone() {
            units.extend(linker.units(&plans[place], &resolved.setup[place], &projects, directory));
        }
        units.sort_by_key(|unit| unit.node);
        units.dedup_by_key(|unit| unit.node);
        if command.may_build {
            linker.link_tracked_output(directory);
        }
        if !units.is_empty() {
            let learns = linker.discovery.settings.learn;
            let limits = Limits::new(tree, &command, plans, sources, resolved).filter(|_| learns);
            let typed = plans[command.plans.clone()].iter().filter(|plan| plan.checks_types_on_load());
            let typed: Vec<FileId> = typed.flat_map(|plan| &plan.tests).copied().collect();
            let mut runner = Box::new(ScriptRunner::new(command, packages, plans));
            runner.limits = limits;
            if !typed.is_empty() {
                runner.type_checks = TypeChecks::new(linker.discovery, typed.into_iter());
            }
            linker.discovery.suites.push(Suite { directory: directory.clone(), runner, units });
        }
    }
}

/// Whether `file` is a build script, or the configuration of a tool.
fn is_tool(file: &str) -> bool {
    file_name(file).contains(".config.") || path::passes_through(file, &["scripts"])
}

impl<'s> Linker<'s, '_> {
    fn link_imports(&mut self, file: FileId, facts: &'s Facts) {
        let own = self.aspects[&file];
        let graph = &mut self.discovery.graph;
        graph.link(own.code, Link::Same, file);
        graph.link(own.exports, Link::Same, own.code);
        graph.link(own.types, Link::Same, file);
        if facts.runs_at_load {
            graph.link(file, Link::Same, own.code);
        }
        let resolved = self.resolved;
        for (place, (import, meaning)) in facts.imports.iter().zip(&resolved.imports[&file]).enumerate() {
            if let Some(package) = meaning.package {
                let dependent = if import.is_types_only { own.types } else { file };
                self.link_directory(dependent, Link::MayLoad, &self.packages[package].directory);
            }
            for &target in &meaning.files {
                // The target is a guess at the build's entry, and the build may take in any file beside it.
                if meaning.is_built && self.may_build {
                    self.link_directory(file, Link::MayLoad, path::parent(self.discovery.tree.path(target)));
                }
                self.discovery.graph.link(
                    own.types,
                    Link::Imports,
                    self.aspects.get(&target).map_or(target, |it| it.types),
                );
                if !import.is_types_only {
                    self.discovery.graph.link(file, Link::ImportsForLoading, target);
                }
                let user = if import.is_used_at_load { file } else { own.code };
                for (export, member) in &import.uses {
                    self.origins(target, export, member)
                        .into_iter()
                        .for_each(|it| self.discovery.graph.link(user, Link::Uses, it));
                }
                let forwarded =
                    facts.forwards.iter().filter(|it| it.from == place).map(|it| it.imported.as_str());
                let forwarded = forwarded.chain(facts.stars.contains(&place).then_some(""));
                for export in forwarded.filter(|_| !import.is_types_only) {
                    self.origins(target, export, "")
                        .into_iter()
                        .for_each(|it| self.discovery.graph.link(own.exports, Link::Imports, it));
                }
            }
        }
    }

    /// Ties `file` to what it reaches by other means than imports.
    fn link_unimported(&mut self, file: FileId, facts: &Facts) {
        let tree = self.discovery.tree;
        let (path, code) = (tree.path(file), self.aspects[&file].code);
        let package = &self.packages[packages::owner(self.packages, path)].directory;
        for text in &facts.paths {
            let starts = path::ancestors(path).filter(|start| start.len() >= package.len());
            for target in starts.filter_map(|start| resolve::source_at(tree, &path::follow(start, text)?)) {
                self.discovery.graph.link(code, Link::Names, self.everything_in(target));
            }
        }
        for written in &facts.dynamic_import_directories {
            match path::follow(path::parent(path), written)
                .filter(|it| written.starts_with('.') && !tree.below(it).is_empty())
            {
                Some(directory) => self.link_directory(file, Link::Loads, &directory),
                None => self.link_directory(file, Link::MayLoad, package),
            }
        }
        for (applies, link) in [(facts.loads_anything, Link::MayLoad), (facts.starts_process, Link::MayRun)] {
            if applies {
                self.link_directory(code, link, package);
            }
        }
        let (directory, name) = (path::parent(path), file_name(path));
        if let Some(mock) =
            resolve::source_at(tree, &path::child(directory, &format!("__mocks__/{}", path::stem(path))))
        {
            self.discovery.graph.link(file, Link::SetUpBy, self.everything_in(mock));
        }
        if let Some(snapshot) = tree.find(&path::child(directory, &format!("__snapshots__/{name}.snap"))) {
            self.discovery.graph.link(code, Link::Reads, snapshot);
        }
        self.discovery.mentions.push((code, facts.mentions.clone()));
    }

    /// Lets an edit that stays inside function bodies enter at the file's code. So does an edit that is only assumed.
    fn narrow(&mut self, file: FileId, facts: &Facts) {
        let tree = self.discovery.tree;
        let Some(edit) = tree.edits.get(&file).filter(|_| facts.outline != 0) else { return };
        let before = edit.before.as_deref().and_then(|text| parse::facts(tree.path(file), text));
        if edit.kind == EditKind::Supposed || before.is_some_and(|before| before.outline == facts.outline) {
            self.discovery.entries.insert(file, self.aspects[&file].code);
        }
    }

    fn everything_in(&self, file: FileId) -> Node {
        self.aspects.get(&file).map_or(file, |aspects| aspects.exports)
    }

    fn link_directory(&mut self, dependent: Node, link: Link, directory: &str) {
        let (tree, aspects, tests) = (self.discovery.tree, &self.aspects, &self.tests);
        let member = |file: FileId| match aspects.get(&file) {
            Some(aspects) => (!tests.contains(&file)).then_some(aspects.exports),
            // Code that loads a manifest names it.
            None => Some(file).filter(|_| {
                tree.path(file).ends_with(".json") && !ECOSYSTEM.is_configuration(tree.path(file))
            }),
        };
        let node = self.directories.node(self.discovery, directory, member);
        self.discovery.graph.link(dependent, link, node);
    }

    /// Ties built files that are checked in to the sources that the script may rebuild them from.
    fn link_tracked_output(&mut self, directory: &str) {
        let tree = self.discovery.tree;
        for package in self.packages.iter().filter(|it| path::within(&it.directory, directory).is_some()) {
            let sources = path::child(&package.directory, "src");
            let outputs =
                OUTPUT_DIRECTORIES.iter().flat_map(|it| tree.below(&path::child(&package.directory, it)));
            for output in outputs.filter(|_| !tree.below(&sources).is_empty()) {
                self.link_directory(output, Link::MayLoad, &sources);
            }
        }
    }

    /// The units of `plan`, named from `directory`.
    fn units(
        &mut self,
        plan: &Plan,
        setup: &[FileId],
        projects: &[Option<Node>],
        directory: &str,
    ) -> Vec<Unit> {
        let (tree, package) = (self.discovery.tree, &self.packages[plan.package]);
        let settings =
            self.discovery.graph.add_group(format!("the configuration of {}", plan.invocation.runner));
        // A mock of an installed package applies with no call to ask for it.
        let mocks = ["__mocks__", "src/__mocks__"]
            .into_iter()
            .flat_map(|it| tree.below(&path::child(&package.directory, it)));
        let has_original =
            |mock: FileId| resolve::source_at(tree, &tree.path(mock).replace("__mocks__/", "")).is_some();
        let mocks = mocks.filter(|mock| !has_original(*mock));
        let homes = setup.iter().map(|file| (*file, plan.home_of_setup(tree, self.packages, *file)));
        let (local, common): (Vec<_>, Vec<_>) = homes.partition(|(_, home)| home.is_some());
        for file in plan.files.iter().copied().chain(common.into_iter().map(|(file, _)| file)).chain(mocks) {
            self.discovery.graph.link(settings, Link::Names, self.everything_in(file));
        }
        projects[plan.package]
            .into_iter()
            .for_each(|project| self.discovery.graph.link(settings, Link::BelongsTo, project));
        if plan.has_auto_imports(self.sources) {
            self.link_directory(settings, Link::MayLoad, &package.directory);
        }

        let (mut units, type_tests) = (Vec::new(), plan.type_tests());
        for &test in &plan.tests {
            let path = tree.path(test);
            self.discovery.graph.link(test, Link::SetUpBy, settings);
            for (file, _) in
                local.iter().filter(|(_, home)| home.and_then(|it| path::within(path, it)).is_some())
            {
                self.discovery.graph.link(test, Link::SetUpBy, self.everything_in(*file));
            }
            if plan.checks_types_on_load() || type_tests.is_match(path) {
                self.discovery.graph.link(test, Link::Same, self.aspects[&test].types);
            }
            let Some(name) = path::within(path, directory).map(String::from) else { continue };
            units.push(Unit { path: path.to_string(), name, node: test, runs_last: path.contains("-d.") });
        }
        units
    }
}
