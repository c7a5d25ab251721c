//! What a runner saw its tests use.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Something that a test can depend on. Paths start from the repository's root.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Use {
    /// The part of a source file with this key.
    Part { path: String, key: String },
    /// A file that was read as data, or looked for.
    File(String),
    /// The names in a directory.
    Listing(String),
    /// The loading of a source file. [`Traces::beneath`] lists what ran while the file loaded.
    Load(String),
    /// Code that git ignores, such as a build, with the [`Use::hash_of_file`] that it had.
    Ignored { path: String, hash: u64 },
}

impl Use {
    pub fn hash_of_file(place: &Path) -> Option<u64> {
        Some(xxh3_64(&fs::read(place).ok()?))
    }
}

/// An index into a [`UseTable`].
pub type UseId = u32;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Use>", into = "Vec<Use>")]
pub struct UseTable {
    uses: Vec<Use>,
    ids: HashMap<Use, UseId>,
}

impl UseTable {
    pub fn add(&mut self, used: Use) -> UseId {
        *self.ids.entry(used).or_insert_with_key(|used| {
            self.uses.push(used.clone());
            (self.uses.len() - 1) as UseId
        })
    }

    pub(super) fn find(&self, used: &Use) -> Option<UseId> {
        self.ids.get(used).copied()
    }

    /// All the uses, in the order of their ids.
    pub(super) fn all(&self) -> &[Use] {
        &self.uses
    }
}

impl From<Vec<Use>> for UseTable {
    fn from(uses: Vec<Use>) -> Self {
        Self { ids: uses.iter().cloned().zip(0..).collect(), uses }
    }
}

impl From<UseTable> for Vec<Use> {
    fn from(table: UseTable) -> Self {
        table.uses
    }
}

/// The traces from one run of a test runner.
#[derive(Debug, Default)]
pub struct Traces {
    pub uses: UseTable,
    /// Every test of each unit that was collected. A test that was skipped or did not finish has no trace.
    ///
    /// A test's name may end with a tab and a digest of its arguments, which is not shown.
    pub units: BTreeMap<String, BTreeMap<String, Option<TestTrace>>>,
    /// Pairs of a load or a cached call, and something that ran during it. Later tests rely on the result too.
    pub beneath: BTreeSet<(UseId, UseId)>,
    /// The uses that the recorder could not tie to a test. If one changes, tests are selected by the import graph.
    pub untracked: BTreeSet<UseId>,
    /// The unit or test that first loaded each source file.
    pub loaders: BTreeMap<String, Loader>,
    /// The run had a failure outside every unit, as from a type check. Its passes must not let later runs skip tests.
    pub has_failure_elsewhere: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TestTrace {
    pub uses: BTreeSet<UseId>,
    /// The test did something that can't be traced, such as starting a process.
    pub is_opaque: bool,
    pub outcome: Outcome,
    pub duration: Duration,
}

/// How a test ended, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Passed,
    /// The test skipped itself, or failed as expected. It may run more code in another environment.
    Skipped,
    Failed,
    /// The test's set-up failed or a service was missing, so the trace says nothing.
    Broken,
}

/// What has to run for a source file to be loaded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loader {
    /// The unit that loads the file. `None` if the runner loads the file before any unit.
    pub unit: Option<String>,
    /// The test that loads the file. `None` if collecting the unit is enough.
    pub test: Option<String>,
}
