//! Reads what `go test` prints: JSON where we start it, and plain text where a recipe does.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::affected::ecosystems::output::{Output, excerpt, regex};
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, FailureKind, OutputReader, RunnerEvent, Unit};
use crate::affected::model::tree::Tree;

static POSITION: LazyLock<Regex> = LazyLock::new(|| regex(&[r"(\S*[/\\])?([\w.-]+\.go):(\d+)(:\d+)?"]));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| regex(&[r"^(ok  |FAIL|\?   )\t(\S+)"]));
static RESULT: LazyLock<Regex> = LazyLock::new(|| regex(&[r"^( *)--- (PASS|FAIL|SKIP): (\S+) \("]));
static COMPILER_LINE: LazyLock<Regex> = LazyLock::new(|| regex(&[r"^# |^\S+\.go:\d+:\d+: "]));

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "PascalCase")]
struct Line {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

/// The output of one package's test binary so far.
#[derive(Default)]
struct PackageRun {
    /// The output of each test, by its name. Output that belongs to no test is under the empty name.
    outputs: BTreeMap<String, Output>,
    passed: Vec<String>,
    /// The failing tests that are not reported yet.
    failed: Vec<String>,
    reported: Vec<FailureKind>,
    /// The binary printed its closing `PASS` or `FAIL`, so no test was left unrun.
    is_complete: bool,
}

pub struct GoOutput<'a> {
    tree: &'a Tree,
    units: &'a [Unit],
    /// The runs by import path. Plain-text output names its package last, so until then the path is empty.
    packages: HashMap<String, PackageRun>,
    /// The output of the compiler and of vet, by import path. The path is empty if they give none.
    builds: HashMap<String, Output>,
    /// For plain-text output, the tests that the next line may belong to, each with the least indentation that its
    /// lines have.
    open_tests: Vec<(usize, String)>,
}

impl OutputReader for GoOutput<'_> {
    fn line(&mut self, text: &str) -> Vec<RunnerEvent> {
        match serde_json::from_str::<Line>(text) {
            Ok(line) if !line.action.is_empty() => self.json(line),
            _ => self.plain(text),
        }
    }
}

impl<'a> GoOutput<'a> {
    pub fn new(tree: &'a Tree, units: &'a [Unit]) -> Self {
        Self { tree, units, packages: HashMap::new(), builds: HashMap::new(), open_tests: Vec::new() }
    }

    fn json(&mut self, line: Line) -> Vec<RunnerEvent> {
        let Line { action, package, test, output, import_path, failed_build } = line;
        if action == "build-output" {
            self.builds.entry(import_path).or_default().push(&output);
            return Vec::new();
        }
        let run = self.packages.entry(package.clone()).or_default();
        match action.as_str() {
            "output" => run.push(test, &output),
            "pass" | "skip" if test.is_empty() => {
                return vec![RunnerEvent::Finished { passed: mem::take(run).passed, unit: package }];
            }
            "pass" | "skip" => run.end_test(test, action == "pass"),
            "fail" if test.is_empty() => return self.failed_package(&package, &failed_build),
            "fail" if test.contains('/') => run.failed.push(test),
            "fail" => {
                run.failed.push(test);
                return run.failures().into_iter().map(|it| self.event(&package, it)).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn plain(&mut self, text: &str) -> Vec<RunnerEvent> {
        let run = self.packages.entry(String::new()).or_default();
        if let Some(summary) = SUMMARY.captures(text) {
            self.open_tests.clear();
            let (mut run, unit) = (mem::take(run), summary[2].to_owned());
            if &summary[1] == "FAIL" {
                self.packages.insert(unit.clone(), run);
                return self.failed_package(&unit, "");
            }
            // Without `-v`, tests that pass are not named.
            if run.passed.is_empty() && !run.is_complete && !text.contains("[no test") {
                run.passed.push(unit.clone());
            }
            return vec![RunnerEvent::Finished { unit, passed: run.passed }];
        }
        if let Some(result) = RESULT.captures(text) {
            self.open_tests.retain(|(least, _)| (1..=result[1].len()).contains(least));
            self.open_tests.push((result[1].len() + 1, result[3].to_owned()));
            match &result[2] {
                "FAIL" => run.failed.push(result[3].to_owned()),
                outcome => run.end_test(result[3].to_owned(), outcome == "PASS"),
            }
        } else if let Some(header) = text.strip_prefix("=== ") {
            self.open_tests = vec![(0, header.split_whitespace().nth(1).unwrap_or_default().to_owned())];
        } else if COMPILER_LINE.is_match(text) {
            self.builds.entry(String::new()).or_default().push(text);
        } else {
            let indentation = text.len() - text.trim_start().len();
            let owner = self.open_tests.iter().rfind(|(least, _)| *least <= indentation);
            run.push(owner.map(|(_, test)| test.clone()).unwrap_or_default(), text);
        }
        Vec::new()
    }

    fn failed_package(&mut self, unit: &str, failed_build: &str) -> Vec<RunnerEvent> {
        let mut run = self.packages.remove(unit).unwrap_or_default();
        let mut failures = run.failures();
        // If no test failed, or the closing line is missing, the package did not build or its binary crashed.
        if run.reported.is_empty() || (!run.is_complete && !run.reported.contains(&FailureKind::Setup)) {
            let parts = self.builds.get(failed_build).into_iter().chain(run.outputs.values().rev());
            let mut detail = parts.map(Output::text).collect::<Vec<_>>().join("\n");
            if detail.trim().is_empty() {
                "the test binary ended before its last test did".clone_into(&mut detail);
            }
            failures.push(Failure { detail, ..Failure::default() });
        }
        let mut events: Vec<RunnerEvent> = failures.into_iter().map(|it| self.event(unit, it)).collect();
        if run.is_complete {
            events.push(RunnerEvent::Finished { unit: unit.to_owned(), passed: run.passed });
        }
        events
    }

    /// Completes a failure whose `detail` holds its whole output.
    fn event(&self, unit: &str, failure: Failure) -> RunnerEvent {
        let error = failure.detail.lines().map(str::trim).take_while(|line| !line.starts_with("goroutine "));
        let error: Vec<&str> = error.filter(|line| !line.starts_with("[signal ")).collect();
        let message = POSITION.replace_all(&error.join("\n"), "$2").into_owned();
        // The `testing` package names a file without its directory.
        let directory = self.units.iter().find(|it| it.name == unit).map_or("", |it| it.path.as_str());
        let detail = POSITION.replace_all(&failure.detail, |position: &Captures<'_>| {
            let is_own = position.get(1).is_none() && self.tree.has(directory, &position[2]);
            path::child(if is_own { directory } else { "" }, &position[0])
        });
        let detail = excerpt(&detail);
        RunnerEvent::Failed(Failure { unit: unit.to_owned(), message, detail, ..failure })
    }
}

impl PackageRun {
    fn push(&mut self, test: String, line: &str) {
        if matches!(line.trim_end(), "PASS" | "FAIL") {
            self.is_complete |= test.is_empty();
        } else if !line.starts_with("=== ") && !RESULT.is_match(line) && !SUMMARY.is_match(line) {
            self.outputs.entry(test).or_default().push(line);
        }
    }

    fn end_test(&mut self, test: String, has_passed: bool) {
        self.outputs.remove(&test);
        self.passed.extend(has_passed.then_some(test));
    }

    /// The failing tests so far. One that fails only through its subtests is left out.
    fn failures(&mut self) -> Vec<Failure> {
        let failed = mem::take(&mut self.failed);
        let mut failures = Vec::new();
        for test in &failed {
            let detail = self.outputs.remove(test).unwrap_or_default().text();
            let has_failing_subtest = failed.iter().any(|other| other.starts_with(&format!("{test}/")));
            if !has_failing_subtest || !detail.is_empty() {
                // A panic ends the binary, and the tests after it never run.
                let has_panic = detail.lines().any(|line| line.starts_with("panic: "));
                let kind = if has_panic { FailureKind::Setup } else { FailureKind::Test };
                self.reported.push(kind);
                failures.push(Failure { kind, test: test.clone(), detail, ..Failure::default() });
            }
        }
        failures
    }
}
