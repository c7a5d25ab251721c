//! The recordings of one suite, which all worktrees of a repository share.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::outline::Outline;
use super::sources::Sources;
use super::trace::{Loader, Outcome, TestTrace, Traces, UseId, UseTable};
use crate::affected::model::discovery::Discovery;
use crate::affected::model::index::hash_of;
use crate::affected::model::runner::Suite;
use crate::affected::model::tree::Tree;
use crate::affected::run;
use crate::git;
use crate::store::{self, cache_file};

/// Change this when the stored types change, or when an outliner or recorder starts to see more.
const FORMAT: &str = "recordings 4";

/// How many versions of the tree are kept. A test that was recorded on an older version is forgotten.
const MAX_SNAPSHOTS: usize = 16;

/// The hash of a [`Snapshot`]'s files.
pub type SnapshotId = u64;

/// One version of the tree, as the hash of each file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub files: BTreeMap<String, u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Store {
    pub uses: UseTable,
    /// The snapshots, latest first.
    pub snapshots: Vec<Snapshot>,
    /// The outlines of the files in the snapshots, by each file's hash.
    pub outlines: HashMap<u64, Outline>,
    pub units: BTreeMap<String, UnitRecord>,
    pub beneath: BTreeSet<(UseId, UseId)>,
    pub untracked: BTreeSet<UseId>,
    pub loaders: BTreeMap<String, Loader>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UnitRecord {
    /// The version of the tree in which `tests` was the unit's complete list of tests.
    pub snapshot: SnapshotId,
    pub tests: BTreeMap<String, Option<TestRecord>>,
    /// A hash of the installed packages that all the unit's tests last ran with.
    pub packages: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TestRecord {
    /// The version of the tree for which `trace` is valid.
    pub snapshot: SnapshotId,
    pub trace: TestTrace,
    pub environment: u64,
    /// A hash of everything that the test's outcome depends on, besides the repository's files.
    pub conditions: u64,
    /// If the test failed, these are the files that were edited at the time and may be to blame.
    pub suspects: Vec<String>,
}

impl Store {
    fn place(discovery: &Discovery<'_>, suite: &Suite) -> Option<PathBuf> {
        let root = discovery.tree.root();
        let repository = git::main_checkout(root).unwrap_or_else(|| root.to_owned());
        let command = discovery.configured_command(suite).unwrap_or_default();
        let key = [&repository.to_string_lossy(), suite.directory.as_str(), &suite.runner.name(), command];
        Some(store::dirs::cache()?.join("tests").join(store::key(&key.join("\0"))).join("recordings"))
    }

    pub fn load(discovery: &Discovery<'_>, suite: &Suite) -> Option<Self> {
        cache_file::load_versioned(&Self::place(discovery, suite)?, FORMAT)
    }

    /// If two worktrees save at once, one of them loses its new recordings. The file stays consistent.
    pub fn save(mut self, discovery: &Discovery<'_>, suite: &Suite) {
        let tests = self.units.values().flat_map(|unit| unit.tests.values().flatten());
        let needed: HashSet<SnapshotId> =
            tests.map(|test| test.snapshot).chain(self.units.values().map(|unit| unit.snapshot)).collect();
        self.snapshots.retain(|snapshot| needed.contains(&snapshot.id));
        self.snapshots.truncate(MAX_SNAPSHOTS);
        let hashes: HashSet<&u64> = self.snapshots.iter().flat_map(|it| it.files.values()).collect();
        self.outlines.retain(|hash, _| hashes.contains(hash));
        if let Some(place) = Self::place(discovery, suite) {
            cache_file::save_versioned(&place, FORMAT, &self);
        }
    }

    /// Adds the tree as it is now.
    pub fn add_snapshot(&mut self, tree: &Tree, sources: &Sources) -> SnapshotId {
        let files = sources.hashes(tree);
        let id = hash_of(&files);
        self.snapshots.retain(|snapshot| snapshot.id != id);
        self.snapshots.insert(0, Snapshot { id, files });
        for version in &sources.now {
            if let Some(outline) = &version.outline {
                self.outlines.entry(version.hash).or_insert_with(|| outline.clone());
            }
        }
        id
    }
}

/// Adds `traces` to the recordings of `suite`. `sources` are the files as they were when the run began.
pub fn keep(discovery: &Discovery<'_>, suite: &Suite, sources: &Sources, traces: Traces) {
    let tree = discovery.tree;
    // A trace means nothing for a file that was edited while the tests ran.
    if traces.units.is_empty() || !sources.is_current(tree) {
        return;
    }
    let mut store = Store::load(discovery, suite).unwrap_or_default();
    let snapshot = store.add_snapshot(tree, sources);
    let environment = run::environment_key(discovery, suite);
    let (conditions, packages) = (run::conditions_key(discovery, suite), run::packages_key(discovery, suite));
    let conditions = if traces.has_failure_elsewhere { 0 } else { conditions };
    let ids: Vec<UseId> = traces.uses.all().iter().map(|used| store.uses.add(used.clone())).collect();
    let id = |used: &UseId| ids[*used as usize];
    store.beneath.extend(traces.beneath.iter().map(|(owner, used)| (id(owner), id(used))));
    store.untracked.extend(traces.untracked.iter().map(id));
    store.loaders.extend(traces.loaders);

    let record = |trace: TestTrace| {
        let suspects = tree.edits.keys().filter(|_| trace.outcome == Outcome::Failed);
        let suspects = suspects.map(|file| tree.path(*file).to_string()).collect();
        let trace = TestTrace { uses: trace.uses.iter().map(id).collect(), ..trace };
        TestRecord { snapshot, trace, environment, conditions, suspects }
    };
    for (unit, traced) in traces.units {
        let mut earlier = store.units.remove(&unit).unwrap_or_default();
        let packages =
            packages.filter(|_| earlier.packages == packages || traced.values().all(Option::is_some));
        let mut tests = BTreeMap::new();
        for (name, trace) in traced {
            let latest = trace.map(record).or_else(|| earlier.tests.remove(&name).flatten());
            tests.insert(name, latest);
        }
        store.units.insert(unit, UnitRecord { snapshot, tests, packages });
    }
    store.save(discovery, suite);
}
