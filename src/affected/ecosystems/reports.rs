//! Judges a mapped command by the test reports that its run wrote, and never by those of an earlier run.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;
use walkdir::WalkDir;

use super::junit::{self, Outcome, TestCase};
use super::output::{Output, excerpt, regex};
use super::whole::command_failure;
use crate::affected::model::runner::{Failure, FailureKind, OutputReader, RunnerEvent};
use crate::affected::model::{patterns, tree};
use crate::paths;

/// In the `run` and `report` of a `[[tests.map]]` entry, this is replaced by an empty directory outside the project.
pub const REPORTS_PLACEHOLDER: &str = "{reports}";

/// Phrases in a build tool's output which show that it would have to download a missing dependency.
const NOT_INSTALLED: &[&str] = &[
    "in offline mode",
    "for offline mode",
    "Run a NuGet package restore",
    "Run `bundle install`",
    "gem executables with `bundle install`",
];

/// Matches output which shows that some tests never ran. This is reported even if other tests failed.
static INCOMPLETE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&[
        r"^\[ERROR\] COMPILATION ERROR|^\[INFO\] .* \.* ?SKIPPED$|The forked VM terminated",
        r"^> Task \S*:(compile|process|generate|kapt|ksp)\w* FAILED|^> Process 'Gradle Test Executor",
        r": error (CS|FS|BC|MSB)\d+|The active test run was aborted",
        r"errors? occurred outside of examples",
    ])
});

/// The names under which runners report a class that could not be started.
static SETUP_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(&["^(initializationError|executionError|classMethod|Warning|Error|)$"]));

/// The stack frames and errors that show a test to have failed before or after its body.
static SETUP_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(&[
        r"(\.|::|->)(setUp|tearDown)\w*\(|invoke(Before|After)(All|Each)Method|OneTimeSetUp:|SetUp :",
        r"NoClassDefFoundError|ExceptionInInitializerError|UnsatisfiedLinkError|\bLoadError\b",
        r"Failed to load ApplicationContext|ApplicationContext failure threshold|Connection refused",
    ])
});

static STACK_FRAME: LazyLock<Regex> =
    LazyLock::new(|| regex(&[r"^\s+at \S+\(|^\s+\.\.\. \d+ more|^\s*(# )?\S+\.\w+:\d+(:in .*)?$"]));

/// Reads the reports that match a glob once the command has ended.
pub struct Reports {
    unit: String,
    /// The directory that the glob starts in, and the rest of the glob.
    start: PathBuf,
    glob: String,
    /// The modification time of each report that existed before the run.
    earlier: BTreeMap<PathBuf, Option<SystemTime>>,
    /// The Gradle tasks, such as `:app:test`, whose earlier reports still hold.
    up_to_date: Vec<String>,
    is_incomplete: bool,
    output: Output,
}

impl Reports {
    /// Records which reports exist already. Call it before the command starts.
    pub fn new(unit: &str, glob: &str, directory: &Path, scratch: &Path) -> Self {
        let (mut start, mut glob) = match glob.strip_prefix(REPORTS_PLACEHOLDER) {
            Some(rest) => (scratch.to_owned(), rest.trim_start_matches('/')),
            None if glob.starts_with('/') => (PathBuf::from("/"), glob.trim_start_matches('/')),
            None => (directory.to_owned(), glob),
        };
        while let Some((name, rest)) =
            glob.split_once('/').filter(|(it, _)| !it.contains(['*', '?', '[', '{']))
        {
            start.push(name);
            glob = rest;
        }
        let mut reports = Self {
            unit: unit.to_owned(),
            start,
            glob: glob.to_owned(),
            earlier: BTreeMap::new(),
            up_to_date: Vec::new(),
            is_incomplete: false,
            output: Output::default(),
        };
        reports.earlier = reports.find();
        reports
    }

    fn find(&self) -> BTreeMap<PathBuf, Option<SystemTime>> {
        let glob = patterns::globs([&self.glob]);
        let depth = if self.glob.contains("**") { usize::MAX } else { self.glob.split('/').count() };
        let entries = WalkDir::new(&self.start).max_depth(depth).into_iter();
        entries
            .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
            .flatten()
            .filter(|entry| entry.path().strip_prefix(&self.start).is_ok_and(|inside| glob.is_match(inside)))
            .filter_map(|entry| {
                let file = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
                Some((entry.into_path(), file.modified().ok()))
            })
            .collect()
    }

    /// Gradle keeps the reports of the task `:app:test` in `app/build/test-results/test`.
    fn is_up_to_date(&self, report: &Path) -> bool {
        let report = paths::from_native(report);
        self.up_to_date.iter().any(|task| {
            let (project, name) = task.rsplit_once(':').unwrap_or_default();
            let project = project.rsplit(':').next().unwrap_or_default();
            report.contains(&format!("{project}/build/test-results/{name}/"))
        })
    }

    fn test_cases(&self) -> Result<Vec<TestCase>, String> {
        let mut cases = Vec::new();
        for (report, written) in self.find() {
            let is_fresh = self.earlier.get(&report) != Some(&written);
            if !is_fresh && !self.is_up_to_date(&report) {
                continue;
            }
            let unreadable =
                |cause: String| format!("its report {} can't be read: {cause}", report.display());
            let xml = tree::decode(fs::read(&report).map_err(|error| unreadable(error.to_string()))?);
            let parsed = junit::parse(&xml).map_err(|error| unreadable(error.to_string()))?;
            // From an old report, keep only the passes. Gradle never calls a failed task up to date, so an old failure
            // came from another task.
            cases.extend(parsed.into_iter().filter(|case| is_fresh || case.outcome == Outcome::Passed));
        }
        Ok(cases)
    }

    fn failure(&self, case: &TestCase) -> RunnerEvent {
        let error = format!("{}\n{}", case.message, case.body);
        let is_setup =
            SETUP_NAME.is_match(&case.name) || case.name == case.class || SETUP_ERROR.is_match(&error);
        let mut detail = if case.body.contains(&case.message) { case.body.clone() } else { error };
        // Some runners put the values only in the body.
        let message: Vec<&str> = detail.lines().filter(|line| !STACK_FRAME.is_match(line)).collect();
        let message = message.join("\n").trim().to_owned();
        if let (Some(file), Some(line)) = (&case.file, case.line)
            && !detail.contains(file)
        {
            detail = format!("{detail}\n{file}:{line}");
        }
        RunnerEvent::Failed(Failure {
            kind: if is_setup { FailureKind::Setup } else { FailureKind::Test },
            unit: self.unit.clone(),
            test: test_name(case),
            message,
            detail: excerpt(&detail),
            ..Failure::default()
        })
    }
}

fn test_name(case: &TestCase) -> String {
    if case.name.starts_with(&case.class) {
        case.name.clone()
    } else {
        format!("{}.{}", case.class, case.name)
    }
}

impl OutputReader for Reports {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        self.output.push(line);
        self.is_incomplete |= INCOMPLETE.is_match(line);
        if let Some(task) = line.trim_start_matches("> Task ").trim_end().strip_suffix(" UP-TO-DATE") {
            self.up_to_date.push(task.to_owned());
        }
        Vec::new()
    }

    fn end(&mut self, succeeded: bool) -> Vec<RunnerEvent> {
        let cases = match self.test_cases() {
            Ok(cases) => cases,
            Err(problem) if succeeded => return vec![RunnerEvent::Void(problem)],
            Err(_) => return command_failure(&self.unit, &self.output).into_iter().collect(),
        };
        let passed: Vec<String> =
            cases.iter().filter(|it| it.outcome == Outcome::Passed).map(test_name).collect();
        // Gradle's retry plugin reports each attempt as a case of its own.
        let retried: HashSet<&String> = passed.iter().filter(|_| succeeded).collect();
        let failing = cases.iter().filter(|case| matches!(case.outcome, Outcome::Failed | Outcome::Error));
        let mut events: Vec<RunnerEvent> = failing
            .filter(|case| !retried.contains(&test_name(case)))
            .map(|case| self.failure(case))
            .collect();

        let output = self.output.text();
        let missing = output.lines().find(|line| NOT_INSTALLED.iter().any(|words| line.contains(words)));
        if let Some(line) = missing.filter(|_| !succeeded && events.is_empty()) {
            events.push(RunnerEvent::Void(format!(
                "it lacks a dependency, and rulehook installs nothing: {}",
                excerpt(line)
            )));
        } else if (!succeeded && events.is_empty())
            || (self.is_incomplete && !(succeeded && events.is_empty()))
        {
            events.extend(command_failure(&self.unit, &self.output));
        } else if cases.is_empty() {
            events
                .push(RunnerEvent::Void(format!("it wrote no report with a test in it at `{}`", self.glob)));
        } else if self.is_incomplete {
            events.push(RunnerEvent::Void(format!(
                "it did not run all its tests. Its output:\n{}",
                excerpt(&output)
            )));
        } else {
            events.push(RunnerEvent::Finished { unit: self.unit.clone(), passed });
        }
        events
    }
}
