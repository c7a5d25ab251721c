//! Starts a test runner once, and collects its results.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;
use std::{env, io};

use super::{Progress, RunContext};
use crate::affected::model::path;
use crate::affected::model::runner::{
    Extent, Failure, JsonEventReader, Launcher, OutputExcerpt, RunnerCall, RunnerCommand, RunnerEvent,
    Subsets, Suite, Unit, command_line,
};
use crate::affected::recording;
use crate::process::{Ending, Job};
use crate::store::{self, ScratchDirectory};
use crate::text::counted;

/// The most bytes of test names on one command line. `cmd.exe` takes 8 KB, and Linux 128 KB.
const MAX_NAME_BYTES: usize = if cfg!(windows) { 6_000 } else { 90_000 };

/// How much of a failing command's output is compared with the baseline's.
const MAX_COMPARED_BYTES: usize = 4 << 20;

/// The exit codes with which shells say that a program is missing or can't be run.
const NOT_STARTED: [i32; 3] = [126, 127, 9009];

/// The messages with which a launcher, such as `python -m`, says that the runner is not installed.
const NOT_INSTALLED: [&str; 3] =
    ["No module named pytest", "Failed to spawn: `pytest`", "no such command: `nextest`"];

const ADVICE: &str = "Install it, or name another command under `[tests.command]` in rules.toml.";

/// What to run.
#[derive(Debug, Clone)]
pub struct RunSpec<'a> {
    pub suite: &'a Suite,
    pub units: Vec<&'a Unit>,
    pub subsets: Subsets<'a>,
    pub extent: Extent,
    pub stops_at_failure: bool,
    /// Whether to record the run, where the runner can. A run in a copy is never recorded.
    pub records: bool,
    /// If this is set, the tests run in the copy at this root, not in the user's tree.
    pub copy: Option<&'a Path>,
}

/// The outcome of running a [`RunSpec`].
#[derive(Debug, Default)]
pub struct RunResult {
    /// The tests that passed in each unit that ran to its end.
    pub finished: BTreeMap<String, Vec<String>>,
    pub failures: Vec<Failure>,
    /// What went wrong with the run itself, if anything, such that its results are incomplete.
    pub problem: Option<String>,
    pub timed_out: bool,
    /// The runner stopped at a failure, so it may have left tests out even in a unit that it reported.
    pub was_cut_short: bool,
    /// The run tested code other than the tree's, so even its passes prove nothing.
    pub is_void: bool,
}

impl RunResult {
    pub fn has_failure_in(&self, unit: &Unit) -> bool {
        self.failures.iter().any(|failure| failure.unit == unit.name)
    }

    /// Whether `unit` ran to its end with no failure.
    pub fn has_passed(&self, unit: &Unit) -> bool {
        self.finished.contains_key(&unit.name) && !self.has_failure_in(unit)
    }

    pub fn passed_tests(&self, unit: &str) -> &[String] {
        self.finished.get(unit).map_or(&[], Vec::as_slice)
    }

    /// Whether the test or unit that `failure` names ran in this run without failing.
    pub fn contradicts(&self, failure: &Failure) -> bool {
        // A failure that names no test applies to its whole unit. One that names no unit applies to the whole run.
        let is_the_same = |other: &Failure| match (failure.unit.as_str(), failure.test.as_str()) {
            ("", _) => true,
            (unit, "") => other.unit == unit && other.kind == failure.kind,
            (unit, test) => other.unit == unit && (other.test == test || other.test.is_empty()),
        };
        let has_run = match failure.unit.as_str() {
            "" => self.finished.values().any(|passed| !passed.is_empty()),
            // A passing subtest is reported only under its parent's name.
            unit => self
                .passed_tests(unit)
                .iter()
                .any(|test| failure.test.is_empty() || failure.test.starts_with(test)),
        };
        has_run && !self.is_void && !self.failures.iter().any(is_the_same)
    }
}

impl<'a> RunSpec<'a> {
    /// A run of the whole of `suite`, as its users would run it.
    pub fn whole(suite: &'a Suite) -> Self {
        Self { extent: Extent::Suite, ..Self::of(suite, suite.units.iter().collect()) }
    }

    /// A run of only `units`, which does not stop at a failure.
    pub fn of(suite: &'a Suite, units: Vec<&'a Unit>) -> Self {
        Self {
            suite,
            units,
            subsets: Subsets::new(),
            extent: Extent::Units,
            stops_at_failure: false,
            records: true,
            copy: None,
        }
    }

    /// A run of only the units that have `failures`, which does not stop at a failure. If some failure belongs to no
    /// unit, all the units are kept.
    pub fn narrowed_to(&self, failures: &[Failure]) -> Self {
        let unit_of = |failure: &Failure| self.suite.units.iter().find(|unit| unit.name == failure.unit);
        let Some(mut units) = failures.iter().map(unit_of).collect::<Option<Vec<_>>>() else {
            return Self { stops_at_failure: false, ..self.clone() };
        };
        units.sort_by_key(|unit| &unit.name);
        units.dedup_by_key(|unit| &unit.name);
        Self { units, extent: Extent::Units, stops_at_failure: false, ..self.clone() }
    }

    /// Whether this run leaves out some tests of its units.
    pub fn skips_tests(&self) -> bool {
        self.units
            .iter()
            .any(|unit| self.subsets.get(unit.name.as_str()).is_some_and(|it| !it.skipped.is_empty()))
    }

    /// The same run as the project would make it: with no recorder, and so with no test skipped.
    pub fn unrecorded(&self) -> Self {
        Self { records: false, subsets: Subsets::new(), ..self.clone() }
    }

    pub fn run(
        &self,
        context: &RunContext<'_>,
        deadline: Instant,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> RunResult {
        let runner = &self.suite.runner;
        let what = counted(self.units.len(), runner.unit_noun());
        let version = if self.copy.is_some() { " as they were before the changes" } else { "" };
        progress(Progress::Started(&format!("{}: {what}{version}", runner.name())));

        let launcher = match context.discovery().launcher(self.suite) {
            Ok(launcher) => launcher,
            Err(problem) => return RunResult { problem: Some(problem), ..RunResult::default() },
        };
        let mut execution =
            Execution { spec: self, launcher, deadline, result: RunResult::default(), progress };
        if let Err(error) =
            self.chunks(context).into_iter().try_for_each(|units| execution.call(context, units))
        {
            execution.result.problem.get_or_insert(format!("it could not be started: {error}"));
        }
        // A runner that goes on past old failures may still stop at a test that passed last time.
        let stops = |failure: &Failure| {
            self.stops_at_failure
                || self.subsets.get(failure.unit.as_str()).is_some_and(|it| it.is_regression(failure))
        };
        RunResult { was_cut_short: execution.result.failures.iter().any(stops), ..execution.result }
    }

    /// Splits the units into groups whose names fit on a command line, even with a directory before each name.
    fn chunks(&self, context: &RunContext<'_>) -> Vec<&[&'a Unit]> {
        let directory =
            self.copy.unwrap_or(context.tree().root()).as_os_str().len() + self.suite.directory.len();
        let longest = self.units.iter().map(|unit| directory + unit.name.len() + 5).max().unwrap_or(1);
        let names_units = self.extent == Extent::Units && self.suite.runner.runs_parts();
        self.units.chunks(if names_units { (MAX_NAME_BYTES / longest).max(1) } else { usize::MAX }).collect()
    }
}

/// A run that is under way.
struct Execution<'s, 'a> {
    spec: &'s RunSpec<'a>,
    launcher: Launcher,
    deadline: Instant,
    result: RunResult,
    progress: &'s mut dyn FnMut(Progress<'_>),
}

impl Execution<'_, '_> {
    fn call(&mut self, context: &RunContext<'_>, units: &[&Unit]) -> io::Result<()> {
        let RunSpec { suite, extent, stops_at_failure, records, copy, .. } = *self.spec;
        let tree = context.tree();
        let name = format!("run-{}", store::key(&tree.root().to_string_lossy()));
        // A full or read-only cache must not keep the tests from running.
        let (in_cache, in_temp);
        let scratch = match ScratchDirectory::create(&name, Instant::now()) {
            Ok(directory) => {
                in_cache = directory;
                in_cache.path()
            }
            Err(_) => {
                in_temp = tempfile::Builder::new().prefix("rulehook-").tempdir()?;
                in_temp.path()
            }
        };
        let outliner = suite.runner.outliner().filter(|_| records && copy.is_none());
        let sources = outliner.map(|outliner| context.discovery().sources.get(tree, outliner));
        let (subsets, sources) = (&self.spec.subsets, sources.as_deref());
        let call =
            RunnerCall { tree, suite, units, subsets, sources, extent, stops_at_failure, copy, scratch };
        for command in suite.runner.commands(&call)? {
            if !self.is_over() {
                self.start(&call, command)?;
            }
        }
        let passed: Vec<&Unit> = units.iter().copied().filter(|unit| self.result.has_passed(unit)).collect();
        if let Some(sources) = sources.filter(|_| !self.result.is_void)
            && let Some(mut traces) = suite.runner.traces(&call, &passed)
        {
            let is_in_unit = |failure: &Failure| suite.units.iter().any(|unit| unit.name == failure.unit);
            traces.has_failure_elsewhere = !self.result.failures.iter().all(is_in_unit);
            recording::keep(context.discovery(), suite, sources, traces);
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.result.problem.is_some() || (self.spec.stops_at_failure && !self.result.failures.is_empty())
    }

    fn start(&mut self, call: &RunnerCall<'_>, command: RunnerCommand<'_>) -> io::Result<()> {
        let RunnerCommand { arguments, env, mut reader, launcher } = command;
        let launcher = launcher.unwrap_or_else(|| self.launcher.clone());
        let job = job(&launcher, &arguments)?.cwd(call.directory()).deadline(self.deadline);
        let job = env.into_iter().fold(job, |job, (name, value)| job.env(&*name, value));

        let failures_before = self.result.failures.len();
        let (mut excerpt, mut output) = (OutputExcerpt::default(), String::new());
        let must_stop = !call.suite.runner.stops_itself();
        let watch = |_, line: &str| {
            let line = anstream::adapter::strip_str(line).to_string();
            for event in reader.line(&line) {
                self.note(event);
            }
            if !line.starts_with("{\"") {
                let text = line.split(JsonEventReader::MARK).next().unwrap_or_default();
                excerpt.push(text);
                if output.len() < MAX_COMPARED_BYTES {
                    output.extend([text, "\n"]);
                }
            }
            if must_stop && self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let finished = job.on_line(watch).run()?;
        for event in reader.end(finished.succeeded()) {
            self.note(event);
        }

        let (excerpt, ending) = (excerpt.text(), finished.ending);
        let is_explained = self.result.failures.len() > failures_before || self.result.problem.is_some();
        let is_missing = matches!(ending, Ending::Exited(code) if NOT_STARTED.contains(&code))
            || NOT_INSTALLED.iter().any(|words| excerpt.contains(words));
        if ending == Ending::TimedOut {
            let seconds = finished.elapsed.as_secs();
            self.result.timed_out = true;
            self.result.problem =
                Some(format!("it timed out after {seconds} s. A test may hang. Its output:\n{excerpt}"));
        } else if finished.succeeded() || is_explained {
            return Ok(());
        } else if is_missing {
            self.result.problem = Some(format!("it could not be started: {excerpt}\n{ADVICE}"));
        } else {
            let detail = format!("{excerpt}\nIt {ending}.").trim_start().to_owned();
            self.result.failures.push(Failure {
                message: format!("{output}It {ending}."),
                detail,
                is_from_check: true,
                ..Failure::default()
            });
        }
        Ok(())
    }

    fn note(&mut self, event: RunnerEvent) {
        let spec = self.spec;
        let shown = |name: &str| {
            let unit = spec.suite.units.iter().find(|unit| unit.name == name)?;
            let is_news = spec.copy.is_none() && !self.result.has_failure_in(unit);
            is_news.then(|| path::shown(&unit.path))
        };
        match event {
            RunnerEvent::Failed(failure) => {
                if let Some(path) = shown(&failure.unit) {
                    (self.progress)(Progress::Failed(path));
                }
                self.result.failures.push(failure);
            }
            // A runner that gives up at a failure reports the units that it cancelled as finished.
            RunnerEvent::Finished { .. } if self.is_over() && spec.suite.runner.runs_parts() => {}
            RunnerEvent::Finished { unit, passed } => {
                if let Some(path) = shown(&unit).filter(|_| !self.result.finished.contains_key(&unit)) {
                    (self.progress)(Progress::Passed(path));
                }
                self.result.finished.entry(unit).or_default().extend(passed);
            }
            RunnerEvent::Void(cause) => (self.result.problem, self.result.is_void) = (Some(cause), true),
        }
    }
}

/// Builds the job that starts `launcher`. If the launcher's directory is not on the `PATH`, it is put first.
fn job<'a>(launcher: &Launcher, arguments: &[String]) -> io::Result<Job<'a>> {
    let line = command_line(&launcher.text, arguments);
    // Merging the streams keeps the lines in order. With some runners, only the order ties a line to its unit.
    let job = Job::shell(&line).merge_streams().output_limit(0);
    let inherited: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    match launcher.program.as_deref().and_then(Path::parent) {
        Some(own) if !inherited.iter().any(|directory| directory == own) => {
            let directories = [own.to_owned()].into_iter().chain(inherited);
            Ok(job.env("PATH", env::join_paths(directories).map_err(io::Error::other)?))
        }
        _ => Ok(job),
    }
}
