//! Reads what `cargo test` and nextest print.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::path::Path;

use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;

use super::workspace::{Kind, Package, Target, Workspace};
use crate::affected::model::path;
use crate::affected::model::runner::{Event, Failure, FailureKind, Reader, Transcript};
use crate::paths;

/// The output of `cargo test`: Cargo's JSON messages, then each test binary's own text.
pub struct Libtest<'a> {
    workspace: &'a Workspace,
    root: String,
    /// The unit of each test binary, by its file name.
    binaries: HashMap<String, String>,
    running: Option<Running>,
}

#[derive(Default)]
struct Running {
    unit: String,
    /// Doctests of one crate may come as two runs, each with its own result.
    passed: Vec<String>,
    has_result: bool,
    failing: BTreeMap<String, Transcript>,
    /// The failing test whose output is being printed.
    showing: Option<String>,
    has_failed: bool,
    other: Transcript,
}

impl<'a> Libtest<'a> {
    pub const OPTIONS: &'static [&'static str] = &["--message-format=json"];

    pub fn new(workspace: &'a Workspace, root: &Path) -> Self {
        Self { workspace, root: paths::from_native(root), binaries: HashMap::new(), running: None }
    }

    fn message(&mut self, message: Message) -> Option<Event> {
        match message {
            Message::CompilerArtifact(artifact) if artifact.profile.test => {
                let source = paths::standard(artifact.target.src_path.as_str());
                let unit = path::follow("", paths::below(&source, &self.root)?)?;
                self.binaries.insert(artifact.executable?.file_name()?.to_owned(), unit);
                None
            }
            Message::CompilerMessage(it) if it.message.level == DiagnosticLevel::Error => {
                let detail = it.message.rendered.unwrap_or_default();
                let failure = Failure { message: it.message.message, detail, ..Failure::default() };
                (!failure.message.starts_with("aborting due to")).then_some(Event::Failed(failure))
            }
            _ => None,
        }
    }

    /// The unit that `line` announces, if it does.
    fn announced(&self, line: &str) -> Option<String> {
        if let Some(name) = line.strip_prefix("   Doc-tests ") {
            let targets = self.workspace.packages.iter().flat_map(|package| &package.targets);
            let is_it = |target: &&Target| {
                target.kind == Kind::Doc && target.name.replace('-', "_") == name.replace('-', "_")
            };
            return targets.into_iter().find(is_it).map(Target::unit_name);
        }
        let binary = line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit(['/', '\\']).next()?;
        self.binaries.get(binary).cloned()
    }
}

impl Reader for Libtest<'_> {
    fn line(&mut self, line: &str) -> Vec<Event> {
        if let Some(message) =
            line.starts_with("{\"reason\"").then(|| serde_json::from_str(line).ok()).flatten()
        {
            return self.message(message).into_iter().collect();
        }
        if let Some(unit) = self.announced(line) {
            let before = self.running.replace(Running { unit, ..Running::default() });
            return before.map(|running| running.end(true)).unwrap_or_default();
        }
        self.running.as_mut().map(|running| running.line(line)).unwrap_or_default()
    }

    fn end(&mut self, succeeded: bool) -> Vec<Event> {
        self.running.take().map(|running| running.end(succeeded)).unwrap_or_default()
    }
}

impl Running {
    fn line(&mut self, line: &str) -> Vec<Event> {
        let between = |start, end| line.strip_prefix(start).and_then(|rest: &str| rest.strip_suffix(end));
        if let Some(test) = between("test ", " ... FAILED") {
            self.failing
                .entry(test.trim_end_matches(" - should panic").trim_end_matches(" - compile").to_owned())
                .or_default();
        } else if let Some(test) = between("---- ", " stdout ----") {
            self.showing = Some(test.to_owned());
        } else if line == "failures:" {
            self.showing = None;
        } else if line.starts_with("test result: ") && self.showing.is_none() {
            self.has_result = true;
            return self.failures();
        } else if line.starts_with("error: test failed") || line.starts_with("error: doctest failed") {
            // With no result, the binary crashed, or it has a harness of its own.
            let mut events = self.failures();
            if !mem::replace(&mut self.has_failed, true) {
                events.push(failure(&self.unit, "", &self.other.text()));
            }
            return events;
        } else if let Some(test) = &self.showing {
            self.failing.entry(test.clone()).or_default().push(line);
        } else if let Some(test) = between("test ", " ... ok") {
            self.passed.push(test.to_owned());
        } else {
            self.other.push(line);
        }
        Vec::new()
    }

    fn failures(&mut self) -> Vec<Event> {
        self.has_failed |= !self.failing.is_empty();
        mem::take(&mut self.failing)
            .into_iter()
            .map(|(test, output)| failure(&self.unit, &test, &output.text()))
            .collect()
    }

    fn end(mut self, is_complete: bool) -> Vec<Event> {
        let mut events = self.failures();
        // A harness of its own prints no count, and passes by its exit code.
        if self.has_result {
            events.push(Event::Finished { unit: self.unit, passed: self.passed });
        } else if is_complete {
            events.push(Event::Finished { passed: vec![self.unit.clone()], unit: self.unit });
        }
        events
    }
}

fn failure(unit: &str, test: &str, output: &str) -> Event {
    let lines = || output.lines().filter(|line| !line.trim_start().starts_with("note: run with"));
    let has_panic = output.contains("panicked at");
    let error = lines().skip_while(|line| has_panic && !line.contains("panicked at")).skip(has_panic.into());
    let message = error.take_while(|line| *line != "stack backtrace:").take(3).collect::<Vec<_>>().join("\n");
    Event::Failed(Failure {
        kind: if test.is_empty() { FailureKind::Setup } else { FailureKind::Test },
        unit: unit.to_owned(),
        // A doctest's name holds its line, which any edit above it moves.
        test: test.split(" (line ").next().unwrap_or(test).to_owned(),
        message,
        detail: lines().collect::<Vec<_>>().join("\n"),
    })
}

/// The output of nextest: a line for each test, and after a failing one, what it printed.
pub struct Nextest {
    /// Each binary's unit and how many of its tests passed, by nextest's id for it.
    binaries: BTreeMap<String, (String, Vec<String>)>,
    failing: Option<(String, String, Transcript)>,
    is_complete: bool,
}

impl Nextest {
    pub const OPTIONS: &'static [&'static str] = &[
        "--status-level=pass",
        "--final-status-level=none",
        "--failure-output=immediate",
        "--no-tests=pass",
    ];

    const FAILURES: &'static [&'static str] = &["FAIL", "SIG", "ABORT", "TIMEOUT", "LEAK-FAIL"];

    pub fn new(chosen: &[(&Package, &Target)]) -> Self {
        let binary = |(package, target): &(&Package, &Target)| {
            let id = match target.kind {
                Kind::Lib | Kind::Doc => package.name.clone(),
                Kind::Test => format!("{}::{}", package.name, target.name),
                kind => format!("{}::{kind}/{}", package.name, target.name),
            };
            (id, (target.unit_name(), Vec::new()))
        };
        Self { binaries: chosen.iter().map(binary).collect(), failing: None, is_complete: false }
    }

    fn close(&mut self) -> Vec<Event> {
        self.failing
            .take()
            .map(|(unit, test, output)| failure(&unit, &test, &output.text()))
            .into_iter()
            .collect()
    }
}

impl Reader for Nextest {
    fn line(&mut self, line: &str) -> Vec<Event> {
        // `PASS [   0.004s] (1/9) binary test`
        let parts =
            line.split_once(" [").and_then(|(status, rest)| Some((status.trim(), rest.split_once("s] ")?.1)));
        let Some((status, rest)) = parts else {
            self.failing.iter_mut().for_each(|(_, _, output)| output.push(line));
            return Vec::new();
        };
        let events = self.close();
        self.is_complete |= status == "Summary";
        let rest = rest.split_once(") ").filter(|_| rest.starts_with('(')).map_or(rest, |(_, rest)| rest);
        let (binary, test) = rest.split_once(' ').unwrap_or_default();
        let known = self.binaries.get_mut(binary);
        if Self::FAILURES.iter().any(|word| status.starts_with(word)) {
            let unit = known.map(|(unit, _)| unit.clone()).unwrap_or_default();
            self.failing = Some((unit, test.to_owned(), Transcript::default()));
        } else if let Some((_, passed)) = known.filter(|_| status.ends_with("PASS") || status == "LEAK") {
            passed.push(test.to_owned());
        }
        events
    }

    fn end(&mut self, _succeeded: bool) -> Vec<Event> {
        let mut events = self.close();
        let finished = mem::take(&mut self.binaries).into_values().filter(|_| self.is_complete);
        events.extend(finished.map(|(unit, passed)| Event::Finished { unit, passed }));
        events
    }
}
