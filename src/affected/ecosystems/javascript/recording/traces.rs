//! Reads what the preload recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::probes::Form;

/// One line of a worker's file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Record {
    Test(TestRun),
    ReadByRunner(String),
    ReadInSetUp(String),
    ListedInSetUp(String),
}

/// One run of a test file. Paths other than `file` start from the repository's root.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TestRun {
    file: PathBuf,
    pub scripts: Vec<Script>,
    /// The files that it read or looked for.
    pub read: Vec<String>,
    pub listed: Vec<String>,
    pub is_opaque: bool,
    pub periods: Vec<Period>,
    /// The tests that were left out, as rulehook asked.
    pub skipped: Vec<String>,
    /// How long its tests took, without the loading of its modules.
    pub seconds: f64,
}

/// A stretch of a run: one test, or what lies between two.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    /// It may have left something behind for later tests.
    pub is_shared: bool,
    pub has_test: bool,
    /// Its test, if that passed and is worth skipping.
    pub slow_test: Option<SlowTest>,
}

#[derive(Debug, Deserialize)]
pub struct SlowTest {
    pub name: String,
    pub title: String,
    pub seconds: f64,
}

#[derive(Debug, Deserialize)]
pub struct Script {
    pub file: String,
    /// `None` if Node loaded the file itself.
    pub compiled: Option<Compiled>,
    /// The periods in which each probe fired.
    #[serde(default)]
    pub fired: BTreeMap<usize, Vec<usize>>,
}

#[derive(Debug, Deserialize)]
pub struct Compiled {
    /// The file in the scratch directory that holds the text, without its probes.
    pub name: String,
    pub form: Form,
}

#[derive(Debug, Default)]
pub struct Recorded {
    /// By the test file's real path. A file runs once for each of the runner's projects that has it.
    pub runs: BTreeMap<PathBuf, Vec<TestRun>>,
    /// The data files that the runner read for itself.
    pub read_by_runner: BTreeSet<String>,
    /// What the project's own code used outside the tests, as its configuration or a global set-up does.
    pub read_in_set_up: BTreeSet<String>,
    pub listed_in_set_up: BTreeSet<String>,
}

pub fn read(scratch: &Path) -> Recorded {
    let mut recorded = Recorded::default();
    let files = fs::read_dir(scratch).into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("trace-")) {
        for line in fs::read_to_string(file.path()).unwrap_or_default().lines() {
            match serde_json::from_str(line) {
                Ok(Record::Test(run)) => {
                    recorded.runs.entry(run.file.canonicalize().unwrap_or_default()).or_default().push(run);
                }
                Ok(Record::ReadByRunner(file)) => drop(recorded.read_by_runner.insert(file)),
                Ok(Record::ReadInSetUp(file)) => drop(recorded.read_in_set_up.insert(file)),
                Ok(Record::ListedInSetUp(directory)) => drop(recorded.listed_in_set_up.insert(directory)),
                // A worker was stopped as it wrote, and its test file lacks a run.
                Err(_) => {}
            }
        }
    }
    recorded
}
