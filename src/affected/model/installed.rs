//! Hashes that change whenever a package is installed, updated or removed. Each is `None` where none is installed.

use std::fs;
use std::path::{Path, PathBuf};

use super::index::{hash_of, stamp_of};

/// Files that a package manager rewrites whenever it changes `node_modules`.
const INSTALL_RECORDS: &[&str] =
    &[".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"];

/// The environment that has `program` among its scripts.
pub fn python_prefix(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2)
}

/// Installing or removing a package changes the time of `site-packages`.
pub fn python_environment(prefix: &Path) -> Option<u64> {
    let libraries = children_named(&prefix.join("lib"), "python").chain([prefix.join("Lib")]);
    combined(libraries.map(|library| library.join("site-packages")))
}

/// Bun keeps no record, but replacing a package changes the time of the directory that holds it.
pub fn node_modules(directory: &Path) -> Option<u64> {
    let records = INSTALL_RECORDS.iter().map(|name| directory.join(name));
    let holders =
        [directory.to_owned(), directory.join(".bun")].into_iter().chain(children_named(directory, "@"));
    combined(records.chain(holders))
}

pub fn children(directory: &Path) -> Vec<PathBuf> {
    let mut children: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    children.sort();
    children
}

fn children_named(directory: &Path, start: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let is_named =
        move |child: &PathBuf| child.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start));
    children(directory).into_iter().filter(is_named)
}

fn combined(places: impl Iterator<Item = PathBuf>) -> Option<u64> {
    let stamps: Vec<u64> = places.filter_map(|place| stamp_of(&place)).collect();
    (!stamps.is_empty()).then(|| hash_of(stamps))
}
