//! Reads what `cargo test` prints.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::path::Path;

use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;

use super::workspace::{CargoTarget, Kind, Workspace};
use crate::affected::ecosystems::output::{Output, excerpt};
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, FailureKind, OutputReader, RunnerEvent};
use crate::paths;

/// The output of `cargo test`: Cargo's JSON messages, then each test binary's own text.
pub struct Libtest<'a> {
    workspace: &'a Workspace,
    root: String,
    /// Maps the file name of each test binary to the name of its Cargo target.
    binaries: HashMap<String, String>,
    started: Vec<String>,
    running: Option<Running>,
}

#[derive(Default)]
struct Running {
    unit: String,
    /// The tests that passed. This list may span two results, since one crate's doctests can come as two runs.
    passed: Vec<String>,
    has_result: bool,
    failing: BTreeMap<String, Output>,
    /// The failing test whose output is being printed.
    showing: Option<String>,
    has_failed: bool,
    /// The output that follows is that of failing tests, and not what `--show-output` adds.
    is_among_failures: bool,
    /// Tests have started, and their result has not come.
    is_under_way: bool,
    other: Output,
}

impl<'a> Libtest<'a> {
    pub const OPTIONS: &'static [&'static str] = &["--message-format=json"];

    pub fn new(workspace: &'a Workspace, root: &Path) -> Self {
        Self {
            workspace,
            root: paths::from_native(root),
            binaries: HashMap::new(),
            started: Vec::new(),
            running: None,
        }
    }

    fn message(&mut self, message: Message) -> Option<RunnerEvent> {
        match message {
            Message::CompilerArtifact(artifact) if artifact.profile.test => {
                let source = paths::standard(artifact.target.src_path.as_str());
                let unit = path::follow("", paths::below(&source, &self.root)?)?;
                self.binaries.insert(artifact.executable?.file_name()?.to_owned(), unit.into());
                None
            }
            Message::CompilerMessage(it) if it.message.level == DiagnosticLevel::Error => {
                let detail = it.message.rendered.unwrap_or_default();
                let failure = Failure { message: it.message.message, detail, ..Failure::default() };
                (!failure.message.starts_with("aborting due to")).then_some(RunnerEvent::Failed(failure))
            }
            _ => None,
        }
    }

    /// If `line` is Cargo's announcement that a test binary is starting, the name of that binary's target.
    fn announced(&self, line: &str) -> Option<String> {
        if let Some(name) = line.strip_prefix("   Doc-tests ") {
            let targets = self.workspace.packages.iter().flat_map(|package| &package.targets);
            let is_it = |target: &&CargoTarget| {
                target.kind == Kind::Doc && target.name.replace('-', "_") == name.replace('-', "_")
            };
            return targets.into_iter().find(is_it).map(CargoTarget::unit_name);
        }
        let binary = line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit(['/', '\\']).next()?;
        self.binaries.get(binary).cloned().or_else(|| {
            // A run through make or just prints no JSON messages, so the target is identified by its name and root
            // file.
            let name = binary.rsplit_once('-')?.0;
            let file = line.rsplit_once(" (")?.0.rsplit(' ').next()?.replace('\\', "/");
            let targets = self.workspace.packages.iter().flat_map(|package| &package.targets);
            let is_it = |it: &&CargoTarget| it.name.replace('-', "_") == name && it.path.ends_with(&file);
            let namesakes: Vec<String> = targets.filter(is_it).map(|target| target.path.clone()).collect();
            namesakes.iter().find(|unit| !self.started.contains(unit)).or(namesakes.first()).cloned()
        })
    }
}

impl OutputReader for Libtest<'_> {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        if let Some(message) =
            line.starts_with("{\"reason\"").then(|| serde_json::from_str(line).ok()).flatten()
        {
            return self.message(message).into_iter().collect();
        }
        if let Some(unit) = self.announced(line) {
            self.started.push(unit.clone());
            let before = self.running.replace(Running { unit, ..Running::default() });
            return before.map(|running| running.end(true)).unwrap_or_default();
        }
        self.running.as_mut().map(|running| running.line(line)).unwrap_or_default()
    }

    fn end(&mut self, succeeded: bool) -> Vec<RunnerEvent> {
        self.running.take().map(|running| running.end(succeeded)).unwrap_or_default()
    }
}

impl Running {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        let between = |start, end| line.strip_prefix(start).and_then(|rest: &str| rest.strip_suffix(end));
        if let Some(test) = between("---- ", " stdout ----") {
            self.showing = self.is_among_failures.then(|| test.to_owned());
        } else if line == "failures:" {
            (self.showing, self.is_among_failures) = (None, true);
        } else if line.starts_with("test result: ") && self.showing.is_none() {
            (self.has_result, self.is_under_way, self.is_among_failures) = (true, false, false);
            // With `--quiet`, tests that pass are not named.
            if self.passed.is_empty() && !line.contains(". 0 passed") {
                self.passed.push(self.unit.clone());
            }
            return self.failures();
        } else if line.starts_with("error: test failed") || line.starts_with("error: doctest failed") {
            // If no test result was printed, the binary crashed, or it has a custom test harness.
            let mut events = self.failures();
            if !mem::replace(&mut self.has_failed, true) || self.is_under_way {
                events.push(failure(&self.unit, "", &self.other.text()));
            }
            return events;
        } else if let Some(test) = &self.showing {
            self.failing.entry(test.clone()).or_default().push(line);
        } else if let Some(test) = between("test ", " ... FAILED").or(line.strip_suffix(" --- FAILED")) {
            self.failing.entry(without_mode(test).to_owned()).or_default();
        } else if let Some(test) = between("test ", " ... ok") {
            self.passed.push(stable_name(test).to_owned());
        } else if between("running ", " tests").or(between("running ", " test")).is_some() {
            self.is_under_way = true;
        } else if !self.is_among_failures {
            self.other.push(line);
        }
        Vec::new()
    }

    fn failures(&mut self) -> Vec<RunnerEvent> {
        self.has_failed |= !self.failing.is_empty();
        let mut events = Vec::new();
        for (test, output) in mem::take(&mut self.failing) {
            // With `--nocapture`, a test's output is mixed in with the rest.
            let own = output.text();
            events.push(failure(&self.unit, &test, &if own.is_empty() { self.other.text() } else { own }));
        }
        events
    }

    fn end(mut self, is_complete: bool) -> Vec<RunnerEvent> {
        let mut events = self.failures();
        if self.has_result && !self.is_under_way {
            events.push(RunnerEvent::Finished { unit: self.unit, passed: self.passed });
        } else if is_complete && !self.has_failed && !self.is_under_way {
            // A target with a custom test harness prints no result line. Its exit code tells whether it passed.
            events.push(RunnerEvent::Finished { passed: vec![self.unit.clone()], unit: self.unit });
        }
        events
    }
}

fn without_mode(test: &str) -> &str {
    [" - should panic", " - compile fail", " - compile"]
        .iter()
        .fold(test, |name, mode| name.trim_end_matches(mode))
}

/// Removes the line number from a doctest's name. Otherwise any edit above the doctest would make it look like a new
/// test.
fn stable_name(test: &str) -> &str {
    without_mode(test.split(" (line ").next().unwrap_or(test))
}

pub fn failure(unit: &str, test: &str, output: &str) -> RunnerEvent {
    let lines = || output.lines().filter(|line| !line.trim_start().starts_with("note: run with"));
    let has_panic = output.contains("panicked at");
    let error = lines().skip_while(|line| has_panic && !line.contains("panicked at"));
    let error =
        error.take_while(|line| *line != "stack backtrace:").filter(|line| !line.contains("panicked at"));
    let mut detail = excerpt(&lines().collect::<Vec<_>>().join("\n"));
    if let Some(((file, _), (_, line))) = test.split_once(" - ").zip(test.split_once("(line ")) {
        detail += &format!("\nThe doctest is at {file}:{}", line.trim_end_matches(')'));
    }
    RunnerEvent::Failed(Failure {
        kind: if test.is_empty() { FailureKind::Setup } else { FailureKind::Test },
        unit: unit.to_owned(),
        test: stable_name(test).to_owned(),
        message: error.collect::<Vec<_>>().join("\n"),
        detail,
        ..Failure::default()
    })
}
