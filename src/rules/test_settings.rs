//! The `[tests]` table of `rules.toml`. Every key is optional.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How affected tests are chosen and run. Projects and runners are found without any of this.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Tests")]
pub struct TestSettings {
    /// Paths whose changes select no tests. Test files among them are never selected.
    pub ignore: Vec<String>,
    /// The shell command that starts a runner, such as `pytest = "uv run --group test pytest"`.
    /// It runs in the project's directory, with options and test files appended.
    pub command: BTreeMap<RunnerName, String>,
    /// Settings for one project of several, by its directory.
    pub project: BTreeMap<String, Project>,
    /// What to run for paths whose tests rulehook can't find by itself, in any language.
    pub map: Vec<Mapping>,
    /// The environment variables whose change makes passed tests run again. Most do anyway; list those that describe
    /// the terminal or the agent.
    pub env: Vec<String>,
    /// Whether pytest runs record the functions that each test file uses, so that later runs can be smaller.
    pub learn: bool,
}

impl Default for TestSettings {
    fn default() -> Self {
        Self {
            ignore: Vec::new(),
            command: BTreeMap::new(),
            project: BTreeMap::new(),
            map: Vec::new(),
            env: Vec::new(),
            learn: true,
        }
    }
}

/// A test runner that rulehook knows.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunnerName {
    /// pytest.
    Pytest,
    /// Vitest.
    Vitest,
    /// Jest.
    Jest,
    /// `node --test`.
    Node,
    /// Mocha.
    Mocha,
    /// `bun test`.
    Bun,
    /// Django's `manage.py test`.
    Django,
    /// `python -m unittest`.
    Unittest,
    /// A package's `test` script that starts some other runner. It always runs whole.
    Script,
    /// `cargo test`.
    Cargo,
    /// `cargo nextest run`.
    Nextest,
    /// `go test`.
    Go,
}

/// Settings for one project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "TestsProject")]
pub struct Project {
    /// `true` turns on a suite that was left off because it may reach state outside itself. `false` turns it off.
    pub enabled: Option<bool>,
    /// As `tests.command`, for this project alone.
    pub command: BTreeMap<RunnerName, String>,
}

/// Ties paths to the tests or the command that cover them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TestsMapping")]
pub struct Mapping {
    /// The changed paths that this entry is about.
    pub paths: Vec<String>,
    /// The test files to select for them.
    #[serde(default)]
    pub tests: Vec<String>,
    /// A shell command to run for them. It passes by exiting with 0.
    #[serde(default)]
    pub run: Option<String>,
    /// The JUnit XML files that `run` writes, as a glob. They tell single failures apart, and old ones from new.
    #[serde(default)]
    pub report: Option<String>,
}
