//! Reads a run of `bun test`. Its JUnit report names the tests, and only its console output has their errors.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use crate::affected::ecosystems::junit::{self, Outcome};
use crate::affected::model::runner::{Failure, FailureKind, RunnerEvent};

/// The most lines that are kept of what precedes one failure.
const MAX_LINES: usize = 200;

const UNHANDLED: &str = "# Unhandled error between tests";
const RULE: &str = "-------------------------------";

pub struct BunReport {
    report: PathBuf,
    /// The file that the output is about.
    file: String,
    /// The output since the last result.
    lines: Vec<String>,
    failures: Vec<Failure>,
}

impl BunReport {
    pub fn new(scratch: &Path) -> Self {
        Self { report: scratch.join("bun.xml"), file: String::new(), lines: Vec::new(), failures: Vec::new() }
    }

    pub fn options(&self) -> [String; 2] {
        ["--reporter=junit".to_owned(), format!("--reporter-outfile={}", self.report.display())]
    }

    pub fn line(&mut self, line: &str) {
        let header = line.trim_start_matches("::group::").strip_suffix(':');
        if let Some(file) = header.filter(|it| super::ECOSYSTEM.is_source(it)) {
            self.file = file.replace('\\', "/");
            self.lines.clear();
        } else if let Some(test) = line.strip_prefix("(fail) ").or_else(|| line.strip_prefix("✗ ")) {
            let timed = test.rsplit_once(" [").filter(|(_, time)| time.ends_with("s]"));
            self.fail(FailureKind::Test, timed.map_or(test, |(name, _)| name));
        } else if line == RULE && self.lines.first().is_some_and(|it| it == UNHANDLED) && self.lines.len() > 1
        {
            self.fail(FailureKind::Setup, "");
        } else if line == UNHANDLED {
            self.lines = vec![line.to_owned()];
        } else if ["(pass) ", "(skip) ", "(todo) ", "✓ "].iter().any(|start| line.starts_with(start)) {
            self.lines.clear();
        } else if line != RULE && !line.is_empty() && self.lines.len() < MAX_LINES {
            self.lines.push(line.to_owned());
        }
    }

    fn fail(&mut self, kind: FailureKind, test: &str) {
        let lines = mem::take(&mut self.lines);
        let is_source =
            |line: &str| line.split_once(" |").is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        let is_message = |line: &&str| !line.starts_with("at ") && *line != "^" && !is_source(line);
        let message = lines.iter().map(|line| line.trim()).filter(is_message).collect::<Vec<_>>().join("\n");
        // A test that failed with no error of its own never ran.
        let kind = if message.is_empty() { FailureKind::Setup } else { kind };
        let (unit, test) = (self.file.clone(), test.to_owned());
        self.failures.push(Failure {
            kind,
            unit,
            test,
            message,
            detail: lines.join("\n"),
            ..Failure::default()
        });
    }

    /// What the run showed, unless it wrote no report.
    pub fn events(mut self) -> Option<Vec<RunnerEvent>> {
        let cases = junit::parse(&fs::read_to_string(&self.report).ok()?).ok()?;
        let mut passed: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut failures = Vec::new();
        for case in cases {
            let unit = case.file.or_else(|| case.suites.first().cloned())?.replace('\\', "/");
            let test = case.suites.into_iter().skip(1).chain([case.name]).collect::<Vec<_>>().join(" > ");
            let names = passed.entry(unit.clone()).or_default();
            match case.outcome {
                Outcome::Passed => names.push(test),
                Outcome::Skipped => {}
                Outcome::Failed | Outcome::Error => {
                    let printed = self.failures.iter().position(|it| it.unit == unit && it.test == test);
                    failures.push(match printed {
                        Some(place) => self.failures.remove(place),
                        None => Failure {
                            unit,
                            test,
                            message: case.message,
                            detail: case.body,
                            ..Failure::default()
                        },
                    });
                }
            }
        }
        // Bun prints failed tests again in its summary. Errors outside tests are not in the report.
        failures.extend(self.failures.into_iter().filter(|failure| failure.test.is_empty()));
        let finished = passed.into_iter().map(|(unit, passed)| RunnerEvent::Finished { unit, passed });
        Some(failures.into_iter().map(RunnerEvent::Failed).chain(finished).collect())
    }
}
