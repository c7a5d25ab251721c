//! The `package.json` files of a repository.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::affected::model::path;
use crate::affected::model::tree::Tree;

#[derive(Debug, Default)]
pub struct Package {
    pub directory: String,
    /// It has no `package.json`: it stands for the loose files at the root.
    pub is_implied: bool,
    pub name: String,
    pub scripts: BTreeMap<String, String>,
    /// Of every kind.
    pub dependencies: BTreeSet<String>,
    /// Its `jest` key, as JSON.
    pub jest: Option<String>,
    /// `npm`, `pnpm`, `yarn` or `bun`.
    pub manager: &'static str,
}

const LOCKFILES: &[(&str, &str)] =
    &[("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];

/// The packages, outermost first. The first is at the root, if only by implication.
pub fn find(tree: &Tree) -> Vec<Package> {
    let mut packages: Vec<_> =
        tree.directories_with(&["package.json"]).into_iter().map(|it| read(tree, it)).collect();
    // A file that only sets the module type of its directory makes no package.
    packages.retain(|it| {
        it.directory.is_empty()
            || !(it.name.is_empty() && it.scripts.is_empty() && it.dependencies.is_empty())
    });
    if packages.first().is_none_or(|first| !first.directory.is_empty()) {
        packages.insert(0, Package { is_implied: true, ..Package::default() });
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
    let has_lockfile = |(name, _): &&(&str, &str)| path::upward(directory).any(|place| tree.has(place, name));
    Package {
        directory: directory.to_owned(),
        is_implied: false,
        name: manifest["name"].as_str().unwrap_or_default().to_owned(),
        scripts: entries("scripts")
            .filter_map(|(name, text)| Some((name.clone(), text.as_str()?.to_owned())))
            .collect(),
        dependencies: kinds.into_iter().flat_map(entries).map(|(name, _)| name.clone()).collect(),
        jest: manifest.get("jest").map(Value::to_string),
        manager: LOCKFILES.iter().find(has_lockfile).map_or("npm", |(_, manager)| manager),
    }
}
