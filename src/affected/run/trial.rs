//! Starts a runner once, and gathers what it says.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;
use std::{env, io};

use super::{Context, Progress};
use crate::affected::model::path;
use crate::affected::model::runner::{
    Call, Command, Event, Extent, Failure, Launcher, Reported, Suite, Transcript, Unit, command_line,
};
use crate::affected::model::survey::Survey;
use crate::affected::settings::RunnerName;
use crate::process::{Ending, Job};
use crate::text::counted;

/// The most bytes of test names on one command line. `cmd.exe` takes 8 KB, and Linux 128 KB.
const NAMES_LIMIT: usize = if cfg!(windows) { 6_000 } else { 90_000 };

/// How shells say that a program is not there, or can't be run.
const NOT_STARTED: [i32; 3] = [126, 127, 9009];

/// How launchers that do start say the same.
const NOT_INSTALLED: [&str; 3] =
    ["No module named pytest", "Failed to spawn: `pytest`", "no such command: `nextest`"];

const WAY_OUT: &str = "Install it, or name another command under `[tests.command]` in rules.toml.";

/// What to run.
#[derive(Debug, Clone)]
pub struct Plan<'a> {
    pub suite: &'a Suite,
    pub units: Vec<&'a Unit>,
    pub extent: Extent,
    pub stops_at_failure: bool,
    pub copy: Option<&'a Path>,
}

/// What came of it.
#[derive(Debug, Default)]
pub struct Trial {
    /// How many tests passed in each unit that ran to its end.
    pub finished: BTreeMap<String, usize>,
    pub failures: Vec<Failure>,
    /// It stopped at a failure, and may have left tests unrun.
    pub was_cut_short: bool,
    /// Why it proves less than it was meant to.
    pub problem: Option<String>,
    /// Even its passes prove nothing.
    pub is_void: bool,
}

impl Trial {
    pub fn has_passed(&self, unit: &Unit) -> bool {
        self.finished.contains_key(&unit.name)
            && !self.failures.iter().any(|failure| failure.unit == unit.name)
    }

    pub fn passes(&self, unit: &Unit) -> usize {
        self.finished.get(&unit.name).copied().unwrap_or_default()
    }
}

/// The command that the user set for `suite`, if any.
pub fn configured_command<'a>(survey: &Survey<'a>, anchor: &Path, suite: &Suite) -> Option<&'a str> {
    let settings = survey.settings;
    let anchor = survey.tree.relative(anchor).unwrap_or_default();
    let is_own = |directory: &str| path::follow(&anchor, directory).is_some_and(|own| own == suite.directory);
    let own = settings.project.iter().filter(|(directory, _)| is_own(directory)).map(|(_, own)| &own.command);
    let is_runner = |(name, _): &(&RunnerName, &String)| name.to_string() == suite.runner.name();
    own.chain([&settings.command]).flatten().find(is_runner).map(|(_, command)| command.as_str())
}

/// How to start `suite`'s runner. A copy of the baseline uses the real tree's installation.
pub fn launcher(context: &Context<'_>, suite: &Suite) -> Result<Launcher, String> {
    let survey = &context.placer.survey;
    match configured_command(survey, context.anchor, suite) {
        Some(text) => Ok(Launcher { text: text.to_owned(), program: None }),
        None => suite.runner.launcher(&survey.tree.locate(&suite.directory)),
    }
}

impl<'a> Plan<'a> {
    /// The whole of `suite`, as its users would run it.
    pub fn whole(suite: &'a Suite) -> Self {
        Self {
            suite,
            units: suite.units.iter().collect(),
            extent: Extent::Suite,
            stops_at_failure: false,
            copy: None,
        }
    }

    pub fn run(
        &self,
        context: &Context<'_>,
        deadline: Instant,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Trial {
        let runner = &self.suite.runner;
        let what = counted(self.units.len(), runner.unit_noun());
        let place = if self.copy.is_some() { " as they were before the changes" } else { "" };
        progress(Progress::Started(&format!("{}: {what}{place}", runner.name())));

        let mut trial = Trial::default();
        let outcome = launcher(context, self.suite).and_then(|launcher| {
            let mut session = Session { plan: self, launcher, deadline, trial: &mut trial, progress };
            let ran = self.chunks().into_iter().try_for_each(|units| session.call(context, units));
            ran.map_err(|error| format!("it could not be started: {error}"))
        });
        trial.problem = trial.problem.or(outcome.err());
        trial.was_cut_short = self.stops_at_failure && runner.runs_parts() && !trial.failures.is_empty();
        trial
    }

    fn chunks(&self) -> Vec<&[&'a Unit]> {
        let longest = self.units.iter().map(|unit| unit.name.len() + 3).max().unwrap_or(1);
        let names_units = self.extent == Extent::Units && self.suite.runner.runs_parts();
        self.units.chunks(if names_units { (NAMES_LIMIT / longest).max(1) } else { usize::MAX }).collect()
    }
}

struct Session<'s, 'a> {
    plan: &'s Plan<'a>,
    launcher: Launcher,
    deadline: Instant,
    trial: &'s mut Trial,
    progress: &'s mut dyn FnMut(Progress<'_>),
}

impl Session<'_, '_> {
    fn call(&mut self, context: &Context<'_>, units: &[&Unit]) -> io::Result<()> {
        let Plan { suite, extent, stops_at_failure, copy, .. } = *self.plan;
        let scratch = tempfile::Builder::new().prefix("rulehook-").tempdir()?;
        let tree = context.placer.survey.tree;
        let call = Call { tree, suite, units, extent, stops_at_failure, copy, scratch: scratch.path() };
        for command in suite.runner.commands(&call)? {
            if !self.is_over() {
                self.start(&call, command)?;
            }
        }
        let passed: Vec<&Unit> = units.iter().copied().filter(|unit| self.trial.has_passed(unit)).collect();
        if copy.is_none() && !passed.is_empty() && !self.trial.is_void {
            suite.runner.learn(&call, &passed);
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.trial.problem.is_some() || (self.plan.stops_at_failure && !self.trial.failures.is_empty())
    }

    fn start(&mut self, call: &Call<'_>, command: Command<'_>) -> io::Result<()> {
        let Command { arguments, env, mut reader, launcher } = command;
        let launcher = launcher.unwrap_or_else(|| self.launcher.clone());
        let line = command_line(&launcher.text, &arguments);
        // One stream keeps the order of lines, by which some runners say what belongs to which unit.
        let merged = if cfg!(windows) { format!("({line}) 2>&1") } else { format!("exec 2>&1; {line}") };
        let mut job = Job::shell(&merged).cwd(call.directory()).deadline(self.deadline).output_limit(0);
        if let Some(own) = launcher.program.as_deref().and_then(Path::parent) {
            let inherited: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
            if !inherited.iter().any(|directory| directory == own) {
                let directories = [own.to_owned()].into_iter().chain(inherited);
                job = job.env("PATH", env::join_paths(directories).map_err(io::Error::other)?);
            }
        }
        let job = env.into_iter().fold(job, |job, (name, value)| job.env(&*name, value));

        let failures_before = self.trial.failures.len();
        let mut output = Transcript::default();
        let must_stop = !call.suite.runner.stops_itself();
        let watch = |_, line: &str| {
            let line = anstream::adapter::strip_str(line).to_string();
            reader.line(&line).into_iter().for_each(|event| self.note(event));
            if !line.starts_with("{\"") {
                output.push(line.split(Reported::MARK).next().unwrap_or_default());
            }
            if must_stop && self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let finished = job.on_line(watch).run()?;
        reader.end(finished.succeeded()).into_iter().for_each(|event| self.note(event));

        let output = output.text();
        let is_missing = matches!(finished.ending, Ending::Exited(code) if NOT_STARTED.contains(&code))
            || NOT_INSTALLED.iter().any(|words| output.contains(words));
        if finished.ending == Ending::TimedOut {
            let seconds = finished.elapsed.as_secs();
            self.trial.problem =
                Some(format!("it timed out after {seconds} s. A test may hang. Its output:\n{output}"));
        } else if finished.succeeded()
            || self.trial.failures.len() > failures_before
            || self.trial.problem.is_some()
        {
            // The events have said it all.
        } else if is_missing {
            self.trial.problem = Some(format!("it could not be started: {output}\n{WAY_OUT}"));
        } else {
            let detail = format!("{output}\nIt {}.", finished.ending).trim_start().to_owned();
            self.trial.failures.push(Failure { message: detail.clone(), detail, ..Failure::default() });
        }
        Ok(())
    }

    fn note(&mut self, event: Event) {
        let suite = self.plan.suite;
        let mut tell = |name: &str, progress: fn(&str) -> Progress<'_>| {
            if let Some(unit) = suite.units.iter().find(|unit| unit.name == name && self.plan.copy.is_none())
            {
                (self.progress)(progress(path::shown(&unit.path)));
            }
        };
        let has_failed = |name: &str| self.trial.failures.iter().any(|failure| failure.unit == name);
        match event {
            Event::Failed(failure) => {
                if !has_failed(&failure.unit) {
                    tell(&failure.unit, |path| Progress::Failed(path));
                }
                self.trial.failures.push(failure);
            }
            // A runner that gives up at a failure reports the units that it cancelled as finished.
            Event::Finished { .. } if self.plan.stops_at_failure && !self.trial.failures.is_empty() => {}
            Event::Finished { unit, passed } => {
                if !has_failed(&unit) && !self.trial.finished.contains_key(&unit) {
                    tell(&unit, |path| Progress::Passed(path));
                }
                *self.trial.finished.entry(unit).or_default() += passed.len();
            }
            Event::Void(cause) => (self.trial.problem, self.trial.is_void) = (Some(cause), true),
        }
    }
}
