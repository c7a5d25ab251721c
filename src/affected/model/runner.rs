//! What the gate needs from a test runner.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::graph::Node;
use super::tree::{self, FileId, Tree};
use crate::affected::recording::{Outliner, Sources, Traces, shown_key};
use crate::paths::RepoPath;
use crate::{process, store, text};

/// The tests that one runner runs from one directory.
#[derive(Debug)]
pub struct Suite {
    pub directory: RepoPath,
    pub runner: Box<dyn Runner>,
    pub units: Vec<Unit>,
}

impl Suite {
    /// Whether `other` is this very suite. Two suites may look alike.
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The smallest thing that can be selected: a test file, a Cargo target or a Go package.
#[derive(Debug)]
pub struct Unit {
    /// The unit's path from the repository's root, which is how users know it.
    pub path: String,
    /// What its runner knows it by.
    pub name: String,
    pub node: Node,
    /// The unit is rarely the first to fail, so other units run before it.
    pub runs_last: bool,
}

/// The tests of a unit that have to run, as far as earlier runs show.
#[derive(Debug, Clone, Default)]
pub struct Subset {
    /// The tests that the edits can't affect, each with whether it passed. Every other test runs.
    pub skipped: BTreeMap<String, bool>,
    /// The known tests that run, each with whether it passed when it last ran.
    pub chosen: BTreeMap<String, bool>,
    /// The chosen test that runs only to show that the unit works.
    pub spare: Option<String>,
    /// The time that the chosen tests took, if all of them have run before.
    pub duration: Option<Duration>,
    /// Every test that the edits affect has passed since, so the unit need not start.
    pub has_passed: bool,
    /// For each edited file, the known tests whose traces show that the edit affects them.
    pub affected: BTreeMap<FileId, BTreeSet<String>>,
}

impl Subset {
    /// The names of the chosen tests that passed when they last ran.
    pub fn passed_before(&self) -> impl Iterator<Item = &str> {
        self.chosen.iter().filter(|(_, passed)| **passed).map(|(key, _)| shown_key(key))
    }

    /// The key of the chosen test that `failure` is about, if that test passed when it last ran.
    fn regressed_test(&self, failure: &Failure) -> Option<&String> {
        // A subtest's name is its parent's and a label.
        let is_failing = |key: &str| {
            let rest = failure.test.strip_prefix(shown_key(key));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        self.chosen.iter().find(|(key, passed)| **passed && is_failing(key)).map(|(key, _)| key)
    }

    /// Whether `failure` is about one of those tests, or about their whole unit.
    pub fn is_regression(&self, failure: &Failure) -> bool {
        self.regressed_test(failure).is_some()
            || (failure.test.is_empty() && self.passed_before().next().is_some())
    }

    /// Whether the unit was recorded, and the edit to `file` affects none of its known tests.
    pub fn is_unaffected_by(&self, file: FileId) -> bool {
        (!self.skipped.is_empty() || !self.chosen.is_empty()) && !self.affected.contains_key(&file)
    }

    /// The subset that skips every known test except those that the edits to `files` affect.
    pub fn affected_by(&self, files: &[FileId]) -> Self {
        let is_affected =
            |key: &String| files.iter().filter_map(|it| self.affected.get(it)).any(|it| it.contains(key));
        let known = self.skipped.iter().chain(&self.chosen).map(|(key, passed)| (key.clone(), *passed));
        let (chosen, skipped) = known.partition(|(key, _)| is_affected(key));
        Self { chosen, skipped, duration: self.duration, ..Self::default() }
    }

    /// The same with only the tests that `failures` are about, if each passed when it last ran.
    pub fn only_regressions<'f>(&self, failures: impl Iterator<Item = &'f Failure>) -> Option<Self> {
        let mut narrowed = Self { duration: self.duration, ..Self::default() };
        for failure in failures {
            narrowed.chosen.insert(self.regressed_test(failure)?.clone(), true);
        }
        let others =
            self.skipped.keys().chain(self.chosen.keys()).filter(|it| !narrowed.chosen.contains_key(*it));
        narrowed.skipped = others.map(|key| (key.clone(), false)).collect();
        Some(narrowed)
    }
}

/// The tests to run in each unit, by the unit's name. A unit that is missing here runs whole.
pub type Subsets<'a> = BTreeMap<&'a str, &'a Subset>;

pub trait Runner: Debug + Send + Sync {
    /// The runner's name in the `[tests]` table and in messages.
    fn name(&self) -> String;

    /// The word for one unit in messages, such as "test file".
    fn unit_noun(&self) -> &'static str {
        "test file"
    }

    /// How to start the runner from `directory`, or an error that says what is missing.
    fn launcher(&self, directory: &Path) -> Result<Launcher, String>;

    /// The text of every command that a test run may start, including the scripts that it calls. It is searched for
    /// signs that the tests use something outside the suite, such as an env file or a browser.
    fn script_text(&self) -> String {
        String::new()
    }

    /// The commands that run `call`, in order.
    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>>;

    /// The command that runs `unit` by hand.
    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        command_line(launcher, [&unit.name])
    }

    /// The command that runs the whole suite by hand.
    fn rerun_all(&self, launcher: &str) -> String {
        launcher.to_owned()
    }

    /// The argument that makes it print its version, if it has one.
    fn version_argument(&self) -> Option<&'static str> {
        Some("--version")
    }

    /// Whether it can run part of its suite.
    fn runs_parts(&self) -> bool {
        true
    }

    /// Whether units run in the same process, so that a unit may pass only because another ran before it.
    fn shares_state(&self) -> bool {
        false
    }

    /// Whether the runner exits by itself after the first failure. If not, rulehook ends its process.
    fn stops_itself(&self) -> bool {
        true
    }

    /// The parser that splits the runner's language into functions, if its runs are recorded.
    fn outliner(&self) -> Option<&'static Outliner> {
        None
    }

    /// Whether a test can depend on the file at `path` only if its trace shows that, or if some code names the file.
    fn shows_reads_of(&self, _path: &str) -> bool {
        false
    }

    /// Whether a recorded run differs enough from a plain one that a failure in it has to be confirmed.
    fn recording_may_break_tests(&self) -> bool {
        false
    }

    /// Whether its traces name each test. Otherwise one name may stand for many.
    fn traces_name_every_test(&self) -> bool {
        true
    }

    /// Whether its command can fail over an edited file that no test loads, as a type check can.
    fn checks_unloaded_files(&self) -> bool {
        false
    }

    /// Stands for the packages that are installed for `directory`, if rulehook can see them.
    fn installed_packages(&self, _directory: &Path) -> Option<u64> {
        None
    }

    /// What a finished call recorded in its scratch directory. `passed` are the units that had no failure.
    fn traces(&self, _call: &RunnerCall<'_>, _passed: &[&Unit]) -> Option<Traces> {
        None
    }
}

/// The start of a runner's command line.
#[derive(Debug, Clone, Default)]
pub struct Launcher {
    /// Shell text.
    pub text: String,
    /// The program that it starts. Its directory goes first on the `PATH`.
    pub program: Option<PathBuf>,
}

impl Launcher {
    /// A program on the `PATH`, with `arguments` as shell text.
    pub fn on_path(name: &str, arguments: &str) -> Result<Self, String> {
        let program = which::which(name).map_err(|_| format!("`{name}` is not on the PATH"))?;
        Ok(Self { text: format!("{name} {arguments}").trim_end().to_owned(), program: Some(program) })
    }

    /// The program at `place`, with `arguments` as shell text.
    pub fn at(place: PathBuf, arguments: &str) -> Self {
        let text = format!("{} {arguments}", process::quote(&place.to_string_lossy()));
        Self { text: text.trim_end().to_owned(), program: Some(place) }
    }
}

/// `launcher` with `arguments`, as shell text.
pub fn command_line(launcher: &str, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    arguments
        .into_iter()
        .fold(launcher.to_owned(), |line, argument| line + " " + &process::quote(argument.as_ref()))
}

/// One request to run tests.
#[derive(Debug, Clone, Copy)]
pub struct RunnerCall<'a> {
    pub tree: &'a Tree,
    pub suite: &'a Suite,
    /// In running order.
    pub units: &'a [&'a Unit],
    pub subsets: &'a Subsets<'a>,
    /// The files as they are when the call starts, if it is to be recorded.
    pub sources: Option<&'a Sources>,
    pub extent: Extent,
    pub stops_at_failure: bool,
    /// A copy of the baseline to run in, in place of the user's tree.
    pub copy: Option<&'a Path>,
    /// An empty directory that lasts as long as the call.
    pub scratch: &'a Path,
}

/// How much of its suite a [`RunnerCall`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Only the call's units run.
    Units,
    /// The call's units run, and so does any test that the runner finds and rulehook does not know of.
    Rest,
    /// Everything, in the runner's own order.
    Suite,
}

impl RunnerCall<'_> {
    /// The directory to run in.
    pub fn directory(&self) -> PathBuf {
        tree::locate(self.copy.unwrap_or(self.tree.root()), &self.suite.directory)
    }

    /// Whether the tests are likely to take less than `limit`. Where some have never run, their files are counted.
    pub fn is_shorter_than(&self, limit: Duration) -> bool {
        const MAX_UNKNOWN_UNITS: usize = 3;
        let durations = self.units.iter().map(|unit| self.subsets.get(unit.name.as_str())?.duration);
        durations.sum::<Option<Duration>>().map_or(self.units.len() <= MAX_UNKNOWN_UNITS, |sum| sum <= limit)
    }

    /// Puts one of rulehook's own helpers where a runner can load it.
    pub fn supply(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        let place = self.scratch.join(name);
        store::write_atomically(&place, content.as_bytes())?;
        Ok(place)
    }
}

/// One process to start.
pub struct RunnerCommand<'a> {
    pub arguments: Vec<String>,
    pub env: Vec<(Cow<'static, str>, OsString)>,
    pub reader: Box<dyn OutputReader + 'a>,
    /// The program to start, if it is not the suite's usual launcher.
    pub launcher: Option<Launcher>,
}

impl<'a> RunnerCommand<'a> {
    pub fn new(arguments: Vec<String>, reader: impl OutputReader + 'a) -> Self {
        Self { arguments, env: Vec::new(), reader: Box::new(reader), launcher: None }
    }
}

/// Turns a runner's output into events.
pub trait OutputReader {
    /// The events in the next line of output.
    fn line(&mut self, line: &str) -> Vec<RunnerEvent>;

    /// The events that remain when the runner has exited.
    fn end(&mut self, _succeeded: bool) -> Vec<RunnerEvent> {
        Vec::new()
    }
}

/// What a runner reports.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunnerEvent {
    Failed(Failure),
    /// A unit ran to its end. It may do so more than once, as in several projects of one runner.
    Finished {
        unit: String,
        /// The names of the tests that ran and passed. Skipped tests and expected failures are not among them.
        passed: Vec<String>,
    },
    /// The run gives no verdict on the tests. The text says why.
    Void(String),
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    /// The unit's name; empty if the failure belongs to no unit.
    pub unit: String,
    /// The test's name, with its parameters, subtest and project. It is the same in every copy of the tree.
    pub test: String,
    /// The whole error with its values, and no stack. It is compared with the baseline's.
    pub message: String,
    /// The error with its stack and context, for the model. Its `path:line` pairs tell where the test failed.
    pub detail: String,
    /// The failure comes from a step of the command other than the runner, or from a type check.
    pub is_from_check: bool,
}

/// How far a failing test got. Only a test whose body ran can be excused for having failed before the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// The test's own body failed.
    Test,
    /// A fixture, hook, import or build failed, or the runner did. Some tests may never have run.
    #[default]
    Setup,
}

/// Reads the events that rulehook's own plugin and reporters print as JSON.
pub struct JsonEventReader;

impl JsonEventReader {
    pub const MARK: &str = "##rulehook ";
}

impl OutputReader for JsonEventReader {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        line.split_once(Self::MARK)
            .and_then(|(_, json)| serde_json::from_str(json).ok())
            .into_iter()
            .collect()
    }
}

/// The start and the end of some output, however long it gets.
#[derive(Debug, Default)]
pub struct OutputExcerpt {
    head: Vec<String>,
    tail: VecDeque<String>,
    has_gap: bool,
}

impl OutputExcerpt {
    const HEAD: usize = 12;
    const TAIL: usize = 25;
    const LINE_BYTES: usize = 400;

    pub fn push(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        let line = text::shorten(line.trim_end(), Self::LINE_BYTES).into_owned();
        if self.head.len() < Self::HEAD {
            return self.head.push(line);
        }
        self.tail.push_back(line);
        if self.tail.len() > Self::TAIL {
            self.has_gap = self.tail.pop_front().is_some();
        }
    }

    pub fn text(&self) -> String {
        let (head, tail) = (self.head.iter().map(String::as_str), self.tail.iter().map(String::as_str));
        head.chain(self.has_gap.then_some("[…]")).chain(tail).collect::<Vec<_>>().join("\n")
    }
}
