//! Finds what has changed since tests were recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::outline::Outline;
use super::sources::Sources;
use super::store::{Snapshot, Store};
use super::trace::{Use, UseId};
use crate::affected::ecosystems;
use crate::affected::impact::ImpactAnalyzer;
use crate::affected::model::tree::{FileId, Tree};

/// With more files than this changed since a test ran, its trace is not used.
const MAX_CHANGED_FILES: usize = 300;

/// The files that differ from `snapshot`, each with its hash in the snapshot. `None` if the snapshot can't be used.
pub fn changed_files(
    analyzer: &ImpactAnalyzer<'_>,
    sources: &Sources,
    store: &Store,
    snapshot: &Snapshot,
) -> Option<BTreeMap<FileId, Option<u64>>> {
    let tree = analyzer.discovery.tree;
    // Give up if a settings or set-up file is gone. It has no node in the graph, so its tests can't be found.
    let set_up_tests = |(path, hash): (&String, &u64)| {
        let has_effects = || store.outlines.get(hash).is_some_and(Outline::has_effects);
        let is_configuration = || ecosystems::ALL.iter().any(|it| it.is_configuration(path));
        let is_set_up = || store.loaders.get(path).is_some_and(|it| it.unit.is_none() || has_effects());
        tree.find(path).is_none() && analyzer.matters(path) && (is_configuration() || is_set_up())
    };
    if snapshot.files.iter().any(set_up_tests) {
        return None;
    }
    let mut changed = BTreeMap::new();
    for file in tree.below("") {
        let recorded = snapshot.files.get(tree.path(file).as_str()).copied();
        if recorded != (!tree.is_deleted(file)).then_some(sources.now[file].hash) {
            changed.insert(file, recorded);
        }
    }
    (changed.len() <= MAX_CHANGED_FILES).then_some(changed)
}

/// The uses of ignored code that has changed, and of files that were removed before the baseline.
pub fn outdated_uses(tree: &Tree, store: &Store) -> BTreeSet<UseId> {
    let is_gone = |path: &String| {
        tree.find(path).is_none() && store.snapshots.iter().any(|it| it.files.contains_key(path))
    };
    let mut hashes = HashMap::new();
    let mut is_outdated = |used: &Use| match used {
        Use::Ignored { path, hash } => {
            *hashes.entry(path.clone()).or_insert_with(|| Use::hash_of_file(&tree.locate(path)))
                != Some(*hash)
        }
        Use::Part { path, .. } | Use::File(path) | Use::Load(path) => is_gone(path),
        Use::Listing(_) => false,
    };
    (0..).zip(store.uses.all()).filter(|(_, used)| is_outdated(used)).map(|(id, _)| id).collect()
}
