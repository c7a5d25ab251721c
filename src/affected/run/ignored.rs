//! Lists the files that git ignores. Tests may read these files, but they appear in no list of changes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::affected::model::path;
use crate::affected::model::tree::Tree;
use crate::paths::{file_name, generated};

/// The settings of agents and editors. Agents also keep other working trees there.
const TOOL_SETTINGS: &[&str] = &[".claude", ".codex", ".cursor", ".gemini", ".idea", ".rulehook", ".vscode"];

/// An ignored file or directory whose parent holds files that are not ignored.
#[derive(Debug)]
pub struct IgnoredEntry {
    pub path: String,
    pub kind: IgnoredKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IgnoredKind {
    NodeModules,
    VirtualEnvironment,
    /// Anything else that a test may read: an env file, data, generated code.
    Input,
}

/// The ignored entries of `tree` that tests may depend on, in order.
pub fn entries(tree: &Tree) -> Vec<IgnoredEntry> {
    let directories: BTreeSet<&str> =
        tree.below("").flat_map(|file| path::ancestors(tree.path(file))).collect();
    let mut entries = Vec::new();
    for directory in &directories {
        for entry in fs::read_dir(tree.locate(directory)).into_iter().flatten().flatten() {
            let path = path::child(directory, &entry.file_name().to_string_lossy());
            let is_listed = tree.find(&path).is_some() || directories.contains(path.as_str());
            let place = entry.path();
            let kind = if file_name(&path) == "node_modules" {
                IgnoredKind::NodeModules
            } else if is_listed {
                continue;
            } else if place.join("pyvenv.cfg").exists() {
                IgnoredKind::VirtualEnvironment
            } else if is_disposable(&place) {
                continue;
            } else {
                IgnoredKind::Input
            };
            entries.push(IgnoredEntry { path, kind });
        }
    }
    entries.sort_by(|left, right| left.path.cmp(&right.path));
    entries
}

/// Whether tests can do without the ignored file or directory at `place`.
pub fn is_disposable(place: &Path) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy();
    let is_build_output =
        || name == "target" && ["Cargo.toml", "pom.xml"].iter().any(|it| place.with_file_name(it).exists());
    generated::is_cache(&name)
        || TOOL_SETTINGS.contains(&&*name)
        || is_build_output()
        || place.join("CACHEDIR.TAG").exists()
}
