//! Works out which third-party packages depend on which, from a lockfile or the installed Python packages.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::document::{Document, package_name};
use super::{FORMATS, format_of};
use crate::affected::ecosystems;
use crate::affected::model::path;
use crate::affected::model::tree::Tree;

#[derive(Debug, Default)]
pub struct Graph {
    dependencies: BTreeMap<String, BTreeSet<String>>,
    /// The module names of each installed Python package, which may differ from the package's name.
    modules: BTreeMap<String, BTreeSet<String>>,
}

impl Graph {
    /// Builds the graph for `manifest`. Returns `None` if no lockfile or installed packages are found for it.
    pub fn near(tree: &Tree, manifest: &str) -> Option<Self> {
        let ecosystem = ecosystems::ALL.iter().find(|ecosystem| ecosystem.is_configuration(manifest))?;
        let mut graph = Self::default();
        for directory in path::ancestors(manifest) {
            let locks = FORMATS.format.iter().filter(|format| !format.packages.is_empty());
            for (format, name) in locks.flat_map(|format| format.names.iter().map(move |name| (format, name)))
            {
                let path = path::child(directory, name);
                let text = ecosystem.is_configuration(name).then(|| tree.read(&path)).flatten();
                if let Some(lock) = text.and_then(|text| Document::parse(&text, format)) {
                    for (name, used) in lock.packages(format) {
                        graph.dependencies.entry(name).or_default().extend(used);
                    }
                }
            }
            if ecosystem.is_source("any.py") {
                graph.add_installed(tree, directory);
            }
        }
        (!graph.dependencies.is_empty()).then_some(graph)
    }

    fn add_installed(&mut self, tree: &Tree, directory: &str) {
        let environments = [".venv", "venv", "env"].map(|name| tree.locate(&path::child(directory, name)));
        let is_metadata =
            |entry: &walkdir::DirEntry| entry.path().extension().is_some_and(|it| it == "dist-info");
        let walks = environments.iter().flat_map(|it| walkdir::WalkDir::new(it).max_depth(4)).flatten();
        for entry in walks.filter(is_metadata) {
            let read = |name| fs::read_to_string(entry.path().join(name)).unwrap_or_default();
            let metadata = read("METADATA");
            let field = |name: &'static str| {
                metadata.lines().filter_map(move |it| package_name(it.strip_prefix(name)?))
            };
            let Some(name) = field("Name: ").next() else { continue };
            self.dependencies.entry(name.clone()).or_default().extend(field("Requires-Dist: "));
            let record = read("RECORD");
            let tops = record.lines().filter_map(|line| line.split(['/', '.', ',']).next());
            let modules = tops.filter(|top| !top.is_empty() && !top.contains('-') && !top.starts_with("__"));
            self.modules.entry(name).or_default().extend(modules.map(str::to_owned));
        }
    }

    /// `package`, and all that depend on it, directly or not.
    pub fn with_dependents(&self, package: &str) -> BTreeSet<String> {
        let (mut found, mut queue) = (BTreeSet::from([package.to_owned()]), vec![package]);
        while let Some(next) = queue.pop() {
            for (name, _) in self.dependencies.iter().filter(|(_, used)| used.contains(next)) {
                if found.insert(name.clone()) {
                    queue.push(name);
                }
            }
        }
        found
    }

    /// Those of `packages` that none of the others depends on.
    pub fn roots<'a>(&'a self, packages: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
        let used = || packages.iter().filter_map(|package| self.dependencies.get(package));
        packages.iter().filter(move |package| !used().any(|used| used.contains(*package)))
    }
}

/// The names under which code may import `package`.
pub fn module_names(graph: Option<&Graph>, package: &str) -> BTreeSet<String> {
    let installed = graph.and_then(|graph| graph.modules.get(package)).into_iter().flatten().cloned();
    installed.chain([package.to_owned(), package.replace('-', "_")]).collect()
}

/// The names of the repository's own packages.
pub fn own_packages(tree: &Tree) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for manifest in ["pyproject.toml", "package.json", "Cargo.toml"] {
        for path in tree.directories_with(&[manifest]).into_iter().map(|it| path::child(it, manifest)) {
            let document = tree.read(&path).and_then(|text| Document::parse(&text, format_of(&path)?));
            names.extend(document.and_then(|document| package_name(document.own_name()?)));
        }
    }
    names
}
