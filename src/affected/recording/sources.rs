//! The hash and the outline of every file in the tree.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::outline::{Outline, Outliner};
use crate::affected::model::index::{self, hash_of};
use crate::affected::model::tree::{FileId, Tree};

/// One version of one file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Version {
    pub hash: u64,
    pub outline: Option<Outline>,
}

#[derive(Debug)]
pub struct Sources {
    outliner: &'static Outliner,
    /// The current version of each file, indexed by [`FileId`].
    pub(super) now: Vec<Version>,
    /// The edited files as they were at the baseline, where that is known.
    pub(super) before: HashMap<FileId, Version>,
}

impl Sources {
    fn new(tree: &Tree, outliner: &'static Outliner) -> Self {
        index::with_parsers(|| {
            let before = tree.edits.iter().filter_map(|(&file, edit)| {
                Some((file, version(tree, outliner, tree.path(file), edit.before.as_deref()?)))
            });
            Self { outliner, now: versions(tree, outliner), before: before.collect() }
        })
    }

    pub fn outline(&self, file: FileId) -> Option<&Outline> {
        self.now[file].outline.as_ref()
    }

    /// Whether the files on disk are still the ones that were read.
    pub(super) fn is_current(&self, tree: &Tree) -> bool {
        let on_disk = index::with_parsers(|| versions(tree, self.outliner));
        on_disk.iter().map(|it| it.hash).eq(self.now.iter().map(|it| it.hash))
    }

    /// The hash of each file that exists, by its path.
    pub(super) fn hashes(&self, tree: &Tree) -> BTreeMap<String, u64> {
        let present = tree.below("").filter(|file| !tree.is_deleted(*file));
        present.map(|file| (tree.path(file).to_string(), self.now[file].hash)).collect()
    }
}

fn version(tree: &Tree, outliner: &Outliner, path: &str, text: &str) -> Version {
    // A link gets no outline, since traces name the link's target and never the link itself.
    let outline = (outliner.outline)(path, text).filter(|_| !tree.locate(path).is_symlink());
    Version { hash: hash_of((path, text)), outline }
}

fn versions(tree: &Tree, outliner: &Outliner) -> Vec<Version> {
    let files: Vec<FileId> = tree.below("").collect();
    let read =
        index::facts(tree, outliner.name, &files, |path, text| Some(version(tree, outliner, path, text)));
    let unread =
        |file| Version { hash: hash_of(index::stamp_of(&tree.locate(tree.path(file)))), outline: None };
    read.into_iter().zip(files).map(|(version, file)| version.unwrap_or_else(|| unread(file))).collect()
}

/// Reads a tree's sources once for each language, when they are first needed.
#[derive(Debug, Default)]
pub struct SourceCache(Mutex<HashMap<&'static str, Arc<Sources>>>);

impl SourceCache {
    pub fn get(&self, tree: &Tree, outliner: &'static Outliner) -> Arc<Sources> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(outliner.name).or_insert_with(|| Arc::new(Sources::new(tree, outliner))).clone()
    }
}
