//! The `package.json` files of a repository.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::settings;
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::tree::Tree;
use crate::paths::RepoPath;
use crate::rules::test_settings::RunnerName;

#[derive(Debug, Default)]
pub struct Package {
    pub directory: RepoPath,
    /// It has no `package.json`: it stands for the loose files at the root.
    pub is_implied: bool,
    pub name: String,
    pub scripts: BTreeMap<String, String>,
    /// Of every kind.
    pub dependencies: BTreeSet<String>,
    /// Its `jest` and `mocha` keys, as JSON.
    pub configurations: BTreeMap<String, String>,
    /// The globs for the members of its workspace. One that starts with `!` leaves packages out.
    pub workspaces: Vec<String>,
    /// Its task runner may run other tasks before `test`, such as builds.
    pub has_task_graph: bool,
    /// `npm`, `pnpm`, `yarn` or `bun`.
    pub manager: &'static str,
}

impl Package {
    pub fn configuration(&self, runner: RunnerName) -> Option<&String> {
        self.configurations.get(&runner.to_string())
    }

    pub fn has_member(&self, other: &Self) -> bool {
        let Some(inside) = path::within(&other.directory, &self.directory).filter(|it| !it.is_empty()) else {
            return false;
        };
        let matches = |negated: bool| {
            let own = self.workspaces.iter().filter(|glob| glob.starts_with('!') == negated);
            globs(own.map(|glob| glob.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/')))
                .is_match(inside)
        };
        matches(false) && !matches(true)
    }
}

const LOCKFILES: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];

/// The packages, outermost first. The first is at the root, if only by implication.
pub fn find(tree: &Tree) -> Vec<Package> {
    let mut packages: Vec<_> =
        tree.directories_with(&["package.json"]).into_iter().map(|it| read(tree, it)).collect();
    // A file that only sets the module type of its directory makes no package.
    packages.retain(|it| {
        it.directory.is_empty()
            || !(it.name.is_empty()
                && it.scripts.is_empty()
                && it.dependencies.is_empty()
                && it.workspaces.is_empty())
    });
    if packages.first().is_none_or(|first| !first.directory.is_empty()) {
        packages.insert(0, Package { is_implied: true, manager: "npm", ..Package::default() });
    }
    packages
}

/// The place of the innermost package around `file`.
pub fn owner(packages: &[Package], file: &str) -> usize {
    let find =
        |directory| packages.binary_search_by(|package| package.directory.as_str().cmp(directory)).ok();
    path::ancestors(file).find_map(find).unwrap_or_default()
}

fn read(tree: &Tree, directory: &str) -> Package {
    let file = path::child(directory, "package.json");
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    // One that an edit has broken still has the tests that it had.
    let before = || parse(tree.edits.get(&tree.find(&file)?)?.before.as_deref()?);
    let manifest = tree.read(&file).and_then(|text| parse(&text)).or_else(before).unwrap_or_default();
    let entries = |key: &str| manifest[key].as_object().into_iter().flatten();
    let kinds = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    let beside =
        |name: &str| tree.has(directory, name).then(|| tree.read(&path::child(directory, name))).flatten();
    let lerna = beside("lerna.json").and_then(|text| parse(&text)).unwrap_or_default();
    let lists = [&manifest["workspaces"], &manifest["workspaces"]["packages"], &lerna["packages"]];
    let listed = lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let pnpm =
        settings::read("pnpm-workspace.yaml", &beside("pnpm-workspace.yaml").unwrap_or_default(), directory);
    let pnpm = pnpm.into_iter().filter(|it| it.key() == "packages").map(|it| it.value);
    Package {
        directory: RepoPath::new(directory),
        is_implied: false,
        name: manifest["name"].as_str().unwrap_or_default().to_owned(),
        scripts: entries("scripts")
            .filter_map(|(name, text)| Some((name.clone(), text.as_str()?.to_owned())))
            .collect(),
        dependencies: kinds.into_iter().flat_map(entries).map(|(name, _)| name.clone()).collect(),
        configurations: ["jest", "mocha"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), manifest.get(key)?.to_string())))
            .collect(),
        workspaces: listed.map(String::from).chain(pnpm).collect(),
        has_task_graph: tree.has(directory, "nx.json")
            || ["turbo.json", "turbo.jsonc"]
                .into_iter()
                .filter_map(beside)
                .any(|text| text.contains("dependsOn")),
        manager: manager(tree, directory, manifest["packageManager"].as_str().unwrap_or_default()),
    }
}

/// The package manager that `declared` names, or else the one whose lockfile is nearest.
fn manager(tree: &Tree, directory: &str, declared: &str) -> &'static str {
    let named = LOCKFILES.iter().find(|(_, manager)| declared.split('@').next() == Some(manager));
    let nearest =
        || path::upward(directory).find_map(|place| LOCKFILES.iter().find(|(name, _)| tree.has(place, name)));
    named.or_else(nearest).map_or("npm", |(_, manager)| manager)
}
