//! Reads what nextest prints: a line for each attempt at a test, and after a failing one, what it printed.

use std::collections::BTreeMap;
use std::mem;
use std::sync::LazyLock;

use regex::Regex;

use super::libtest::failure;
use super::workspace::{CargoTarget, Kind, Package};
use crate::affected::ecosystems::output::{Output, regex};
use crate::affected::model::runner::{OutputReader, RunnerEvent};

/// Matches a status line, such as `TRY 2 FAIL [   0.004s] (1/9) binary test`.
static STATUS: LazyLock<Regex> =
    LazyLock::new(|| regex(&[r"^ *(?:TRY \d+ )?([A-Z][\w +/-]*) \[[ >\d.s]*\] (?:\([^)]*\) )?(\S+) ?(.*)"]));

/// Matches the lines that nextest and the test harness print around a test's own output.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&[
        r"^\s*(─|--- .*STD(OUT|ERR)|(stdout|stderr|output) ─|Cancell?ing |running 1 test|test result: |failures:)",
    ])
});

const FAILURES: &[&str] =
    &["FAIL", "SIG", "ABORT", "ABRT", "SEGV", "TIMEOUT", "TMT", "XFAIL", "LEAK-FAIL", "LKFAIL", "FL+LK"];

pub struct Nextest {
    /// The test binaries, keyed by the id that nextest gives each one.
    binaries: BTreeMap<String, Binary>,
    /// The output of each failing test's last attempt, by binary and test.
    failing: BTreeMap<(String, String), Output>,
    showing: Option<(String, String)>,
    /// The first word of the summary: `9`, or `3/9` if tests were left unrun.
    tests_run: Option<String>,
}

struct Binary {
    unit: String,
    passed: Vec<String>,
}

impl Nextest {
    pub const OPTIONS: &[&str] = &[
        "--status-level=pass",
        "--final-status-level=none",
        "--failure-output=immediate",
        "--no-tests=pass",
    ];

    pub fn new(chosen: &[(&Package, &CargoTarget)]) -> Self {
        let mut binaries = BTreeMap::new();
        for (package, target) in chosen {
            let id = match target.kind {
                Kind::Doc => continue,
                Kind::Lib => package.name.clone(),
                Kind::Test => format!("{}::{}", package.name, target.name),
                kind => format!("{}::{kind}/{}", package.name, target.name),
            };
            binaries.insert(id, Binary { unit: target.unit_name(), passed: Vec::new() });
        }
        Self { binaries, failing: BTreeMap::new(), showing: None, tests_run: None }
    }
}

impl OutputReader for Nextest {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        let Some(parts) = STATUS.captures(line) else {
            if let Some(key) = self.showing.as_ref().filter(|_| !FRAME.is_match(line)) {
                self.failing.entry(key.clone()).or_default().push(line.trim());
            }
            return Vec::new();
        };
        let (status, key) = (&parts[1], (parts[2].to_owned(), parts[3].to_owned()));
        self.showing = None;
        if status == "Summary" {
            self.tests_run = Some(key.0);
        } else if FAILURES.iter().any(|word| status.starts_with(word)) && self.tests_run.is_none() {
            self.failing.insert(key.clone(), Output::default());
            self.showing = Some(key);
        } else if status.ends_with("PASS") || status == "LEAK" {
            self.failing.remove(&key);
            if let Some(binary) = self.binaries.get_mut(&key.0) {
                binary.passed.push(key.1);
            }
        }
        Vec::new()
    }

    fn end(&mut self, _succeeded: bool) -> Vec<RunnerEvent> {
        let mut events = Vec::new();
        for ((binary, test), output) in &self.failing {
            let unit = self.binaries.get(binary).map_or("", |binary| &binary.unit);
            events.push(failure(unit, test, &output.text()));
        }
        if self.tests_run.as_ref().is_some_and(|count| !count.contains('/')) {
            let binaries = mem::take(&mut self.binaries).into_values();
            events.extend(binaries.map(|Binary { unit, passed }| RunnerEvent::Finished { unit, passed }));
        }
        events
    }
}
