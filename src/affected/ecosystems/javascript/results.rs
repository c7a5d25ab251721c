//! Turns what the preload recorded, and how the whole command ended, into events.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use serde::Deserialize;

use super::bun::BunReport;
use super::invocation::Invocation;
use super::preload;
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, OutputExcerpt, OutputReader, RunnerCall, RunnerEvent, Unit};
use crate::affected::model::tree::FileId;
use crate::paths::RepoPath;
use crate::paths::file_name;
use crate::rules::test_settings::RunnerName;

/// How Node's runner says that it found no test.
const NO_TESTS: &[&str] = &["# tests 0", "ℹ tests 0"];

/// One runner that the command is expected to start.
#[derive(Debug)]
pub struct Part {
    pub invocation: Invocation,
    /// From the suite's directory.
    pub directory: RepoPath,
    pub tests: HashSet<FileId>,
}

/// One line of the preload's file.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    /// A Node process ran in this directory.
    Visited(String),
    Started(Start),
    /// A started process ended. It is explained if it succeeded or reported a failure.
    Exited {
        explained: bool,
    },
    /// A check was left for the runner's process to start.
    Postponed,
    /// The postponed checks have ended.
    Checked,
    Result(RunnerEvent),
}

#[derive(Deserialize)]
struct Start {
    runner: RunnerName,
    run: u32,
    directory: RepoPath,
}

pub struct Results<'a> {
    pub may_bail: bool,
    /// A task runner may answer from its cache, and start nothing.
    pub may_be_replayed: bool,
    pub bun: Option<BunReport>,
    call: RunnerCall<'a>,
    parts: &'a [Part],
    file: Option<File>,
    /// The start of a line that is still being written.
    unread: Vec<u8>,
    output: OutputExcerpt,
    visited: HashSet<String>,
    starts: Vec<Start>,
    explained_exits: usize,
    /// The units that a runner has said anything about.
    reported: HashSet<String>,
    has_failure: bool,
    found_no_tests: bool,
    awaits_checks: bool,
}

impl<'a> Results<'a> {
    pub fn new(call: RunnerCall<'a>, parts: &'a [Part]) -> Self {
        Self {
            may_bail: false,
            may_be_replayed: false,
            bun: None,
            call,
            parts,
            file: None,
            unread: Vec::new(),
            output: OutputExcerpt::default(),
            visited: HashSet::new(),
            starts: Vec::new(),
            explained_exits: 0,
            reported: HashSet::new(),
            has_failure: false,
            found_no_tests: false,
            awaits_checks: false,
        }
    }

    /// The events that were recorded since the last look. A file is used since scripts pipe and prefix output.
    fn poll(&mut self) -> Vec<RunnerEvent> {
        if self.file.is_none() {
            self.file = File::open(preload::events_file(&self.call)).ok();
        }
        if let Some(file) = &mut self.file {
            // What can't be read leaves its process without an exit, which fails the run.
            let _ = file.read_to_end(&mut self.unread);
        }
        let complete = self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = self.unread.drain(..complete).collect();
        let mut events = Vec::new();
        for line in lines.split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Record::Visited(directory)) => drop(self.visited.insert(directory)),
                Ok(Record::Started(start)) => self.starts.push(start),
                Ok(Record::Exited { explained }) => self.explained_exits += usize::from(explained),
                Ok(Record::Postponed) => self.awaits_checks = true,
                Ok(Record::Checked) => self.awaits_checks = false,
                Ok(Record::Result(event)) => events.push(self.note(event)),
                Err(_) => {}
            }
        }
        events
    }

    fn note(&mut self, mut event: RunnerEvent) -> RunnerEvent {
        self.has_failure |= !matches!(event, RunnerEvent::Finished { .. });
        if let RunnerEvent::Failed(Failure { unit, .. }) | RunnerEvent::Finished { unit, .. } = &mut event {
            if let Some(source) = self.source_of(unit) {
                unit.clone_from(&source.name);
            }
            self.reported.insert(unit.clone());
        }
        event
    }

    /// The unit that `name` was compiled from, if the runner was given built output.
    fn source_of(&self, name: &str) -> Option<&'a Unit> {
        let (tree, suite) = (self.call.tree, self.call.suite);
        if name.is_empty() || tree.find(&path::child(&suite.directory, name)).is_some() {
            return None;
        }
        let bare = |path: &str| file_name(path).rsplit_once('.').map(|(bare, _)| bare.to_owned());
        let shared = |unit: &&Unit| {
            let pairs = unit.name.rsplit('/').zip(name.rsplit('/')).skip(1);
            let start =
                unit.name.split('/').zip(name.split('/')).take_while(|(ours, theirs)| ours == theirs).count();
            start + pairs.take_while(|(ours, theirs)| ours == theirs).count()
        };
        suite.units.iter().filter(|unit| bare(&unit.name) == bare(name)).max_by_key(shared)
    }

    /// Whether the preload got into the runner of `part`.
    fn has_reported(&self, part: &Part) -> bool {
        let Invocation { runner, program, .. } = part.invocation;
        self.starts.iter().any(|start| {
            (start.runner == runner || program.is_empty())
                && path::within(&start.directory, &part.directory).is_some()
        })
    }

    /// Whether the command's success is all that is known about `unit`, and speaks for it.
    fn is_judged_by_exit_code(&self, unit: &Unit) -> bool {
        let has_run = |part: &Part| {
            part.directory.is_empty()
                || self.may_be_replayed
                || self.visited.contains(part.directory.as_str())
        };
        let is_silent = |part: &Part| !self.has_reported(part) && has_run(part);
        !self.found_no_tests
            && self.parts.iter().any(|part| part.tests.contains(&unit.node) && is_silent(part))
    }

    /// Whether every runner of a failed command still ran to its end.
    fn ran_every_part(&self) -> bool {
        let runs: HashSet<u32> = self.starts.iter().map(|start| start.run).collect();
        !self.may_bail
            && runs.len() >= self.parts.len()
            && self.parts.iter().all(|part| self.has_reported(part))
    }
}

impl OutputReader for Results<'_> {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        self.output.push(line);
        self.found_no_tests |= NO_TESTS.contains(&line.trim());
        if let Some(bun) = &mut self.bun {
            bun.line(line);
        }
        self.poll()
    }

    fn end(&mut self, succeeded: bool) -> Vec<RunnerEvent> {
        let mut events = self.poll();
        if let Some(reported) = self.bun.take().and_then(BunReport::events) {
            self.starts.push(Start {
                runner: RunnerName::Bun,
                run: 0,
                directory: self.parts[0].directory.clone(),
            });
            self.explained_exits += 1;
            events.extend(reported.into_iter().map(|event| self.note(event)));
        }
        if succeeded && self.awaits_checks {
            events.push(RunnerEvent::Void("the checks in its test script did not run".to_owned()));
        }
        let has_crashed = self.explained_exits < self.starts.len();
        if !succeeded && has_crashed {
            let detail = self.output.text();
            events.push(RunnerEvent::Failed(Failure {
                message: detail.clone(),
                detail,
                ..Failure::default()
            }));
        }
        let has_setup_failure = self.reported.contains("");
        if succeeded || (self.has_failure && !has_crashed && !has_setup_failure && self.ran_every_part()) {
            // The rest either passed with the command, or are not among the tests that it runs.
            for unit in self.call.units.iter().filter(|unit| !self.reported.contains(&unit.name)) {
                let has_passed = succeeded && self.is_judged_by_exit_code(unit);
                let passed = has_passed.then(|| unit.name.clone()).into_iter().collect();
                events.push(RunnerEvent::Finished { unit: unit.name.clone(), passed });
            }
        }
        events
    }
}
