//! Keeps what pytest runs used, and compares it with the tree as it is now.
//!
//! A test file that passed will pass again if the functions that it ran are the same, and nothing
//! outside function bodies has changed in what it can reach. Each run keeps the hashes to check both.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::shape::{Function, Shape};
use crate::affected::model::discovery::{Recording, Usage};
use crate::affected::model::index;
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::{EditKind, FileId, Tree};

/// How many runs are kept for one suite.
const RUNS_KEPT: usize = 32;

/// A file and a line, as the plugin writes them. Line 0 is the file read as data.
type Place = (String, u32);

/// What one pytest process wrote down. Numbers are indexes into `places`.
#[derive(Debug, Deserialize)]
pub struct Trace {
    places: Vec<Place>,
    /// What each test file used.
    units: BTreeMap<String, Vec<usize>>,
    /// The test files that did what can't be followed, such as starting a process.
    opaque: BTreeSet<String>,
    /// What ran for everyone who imports a module, by the module's path.
    imports: BTreeMap<String, Vec<usize>>,
    /// The modules that were imported before recording began.
    early: Vec<String>,
    /// Functions, each with the lines that were on the stack when it was called.
    callers: Vec<(usize, Vec<usize>)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Run {
    /// Every file's outline, by a hash of its path.
    outlines: HashMap<u64, u64>,
    /// Fingerprints whose results reach all who import a file, by its path.
    shared: BTreeMap<String, BTreeSet<u64>>,
    /// The fingerprints that each unit used, and whether they are all.
    units: BTreeMap<String, (BTreeSet<u64>, bool)>,
}

/// The shape of every file in a tree.
#[derive(Debug, PartialEq)]
pub struct Shapes(Vec<Shape>);

impl Shapes {
    pub fn of(tree: &Tree) -> Self {
        let files: Vec<FileId> = tree.below("").collect();
        let shapes = index::facts(tree, "shapes", &files, |path, text| Some(Shape::of(path, text)));
        let unread = |file: FileId| {
            let stamp = index::stamp_of(&tree.locate(tree.path(file))).unwrap_or_default();
            Shape { outline: stamp, text: stamp, functions: Vec::new() }
        };
        Self(
            shapes
                .into_iter()
                .enumerate()
                .map(|(file, shape)| shape.unwrap_or_else(|| unread(file)))
                .collect(),
        )
    }
}

fn file_for(suite: &Suite) -> String {
    format!("pytest-{}", crate::store::key(&suite.directory))
}

/// The traces that a run left in `directory`, unless one is damaged.
pub fn traces(directory: &Path) -> Option<Vec<Trace>> {
    let files = std::fs::read_dir(directory).ok()?.flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "trace"));
    files.map(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok()).collect()
}

/// Keeps what `traces` say about the units that `passed`.
pub fn keep(tree: &Tree, shapes: &Shapes, suite: &Suite, passed: &[&Unit], traces: &[Trace]) {
    let mut run = Run::default();
    for trace in traces {
        run.add(tree, shapes, trace);
    }
    run.units.retain(|name, _| passed.iter().any(|unit| unit.name == *name));
    if run.units.is_empty() {
        return;
    }
    let present = tree.below("").filter(|file| !tree.is_deleted(*file));
    run.outlines = present.map(|file| (index::hash(tree.path(file)), shapes.0[file].outline)).collect();

    let mut runs: Vec<Run> = index::load(tree, &file_for(suite));
    runs.retain_mut(|older| {
        older.units.retain(|name, _| !run.units.contains_key(name));
        !older.units.is_empty()
    });
    runs.insert(0, run);
    runs.truncate(RUNS_KEPT);
    index::save(tree, &file_for(suite), &runs);
}

impl Run {
    fn add(&mut self, tree: &Tree, shapes: &Shapes, trace: &Trace) {
        let shape = |path: &str| Some(&shapes.0[tree.find(path)?]);
        let function = |place: usize| -> Option<&Function> {
            let (path, line) = trace.places.get(place)?;
            shape(path)?.function_at(*line)
        };
        let fingerprint = |place: &usize| match trace.places.get(*place)? {
            (path, 0) => Some(shape(path)?.text),
            _ => Some(function(*place)?.fingerprint),
        };

        // What ran beneath a function that keeps its result serves later callers too.
        let mut beneath: HashMap<u64, Vec<u64>> = HashMap::new();
        for (called, callers) in &trace.callers {
            for (place, caller) in
                callers.iter().chain([called]).filter_map(|place| Some((*place, function(*place)?)))
            {
                let (path, line) = &trace.places[place];
                if caller.is_cached {
                    self.shared.entry(path.clone()).or_default().extend(fingerprint(called));
                } else if caller.fills.iter().any(|lines| lines.contains(line)) {
                    beneath.entry(caller.fingerprint).or_default().extend(fingerprint(called));
                }
            }
        }
        let with_kept = |places: &[usize]| -> BTreeSet<u64> {
            let own = || places.iter().filter_map(fingerprint);
            own().chain(own().filter_map(|function| beneath.get(&function)).flatten().copied()).collect()
        };
        for (module, places) in &trace.imports {
            self.shared.entry(module.clone()).or_default().extend(with_kept(places));
        }
        for module in &trace.early {
            self.shared.entry(module.clone()).or_default().extend(shape(module).map(|shape| shape.text));
        }
        for (name, places) in &trace.units {
            let (used, is_complete) = self.units.entry(name.clone()).or_insert((BTreeSet::new(), true));
            used.extend(with_kept(places));
            *is_complete &= !trace.opaque.contains(name);
        }
    }
}

/// What the kept runs of `suite` say about the tree's edits.
pub fn recall(tree: &Tree, suite: &Suite) -> Vec<Recording> {
    let runs: Vec<Run> = index::load(tree, &file_for(suite));
    if runs.is_empty() {
        return Vec::new();
    }
    let shapes = Shapes::of(tree);
    let mut unchanged: HashSet<u64> = shapes.0.iter().flat_map(Shape::fingerprints).collect();
    let mut edited: HashMap<u64, (FileId, String)> = HashMap::new();
    let mut understood = Vec::new();
    for (&file, edit) in &tree.edits {
        let (path, now) = (tree.path(file), &shapes.0[file]);
        let before = edit.before.as_deref().map(|text| Shape::of(path, text)).unwrap_or_default();
        understood.extend((edit.kind == EditKind::Modified && before.outline == now.outline).then_some(file));
        for (one, other) in [(&before, now), (now, &before)] {
            let kept: HashSet<u64> = other.fingerprints().collect();
            let functions = one.functions.iter().map(|it| (it.fingerprint, format!("ran `{}`", it.name)));
            for (fingerprint, what) in functions.chain([(one.text, "read it".to_owned())]) {
                if !kept.contains(&fingerprint) {
                    unchanged.remove(&fingerprint);
                    edited.insert(fingerprint, (file, what));
                }
            }
        }
    }

    let compare = |run: Run| {
        let recorded = |file: &FileId| run.outlines.get(&index::hash(tree.path(*file)));
        let has_drifted =
            |file: &FileId| recorded(file) != (!tree.is_deleted(*file)).then_some(&shapes.0[*file].outline);
        let stale = run.shared.iter().filter(|(_, used)| !used.iter().all(|it| unchanged.contains(it)));
        let drifted =
            tree.below("").filter(has_drifted).chain(stale.filter_map(|(path, _)| tree.find(path))).collect();
        // A file that has vanished has no node to start from.
        let is_whole = tree.below("").filter_map(|file| recorded(&file)).count() == run.outlines.len();
        let usage = |(name, (used, is_complete)): (&String, &(BTreeSet<u64>, bool))| {
            let path = crate::affected::model::path::child(&suite.directory, name);
            let edits = used.iter().filter_map(|it| edited.get(it));
            let edits =
                edits.map(|(file, what)| (*file, format!("{path} {what} when it last passed"))).collect();
            let holds = is_whole
                && *is_complete
                && used.iter().all(|it| unchanged.contains(it) || edited.contains_key(it));
            (name.clone(), Usage { edits, holds })
        };
        Recording { drifted, understood: understood.clone(), units: run.units.iter().map(usage).collect() }
    };
    runs.into_iter().map(compare).collect()
}
