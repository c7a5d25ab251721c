//! Commands that can't be narrowed. They run whole, and their exit code has the last word.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::output::{Output, excerpt};
use super::reports::{REPORTS_PLACEHOLDER, Reports};
use super::task_runner::Recipe;
use crate::affected::model::runner::{
    Failure, Launcher, OutputReader, Runner, RunnerCall, RunnerCommand, RunnerEvent, Unit,
};
use crate::process;

/// Phrases with which shells report that a program is missing or can't be run.
const NOT_STARTED: &[&str] = &["not found", "is not recognized", "Permission denied", "No such file"];

/// A command that is judged by its exit code, and by the reports that it writes, if any.
#[derive(Debug, Default)]
pub struct WholeCommand {
    pub name: String,
    pub unit_noun: &'static str,
    /// The command, as shell text.
    pub text: String,
    /// A glob for its JUnit reports.
    pub report: Option<String>,
    /// The Make or just target that the command runs.
    pub recipe: Option<Recipe>,
}

impl WholeCommand {
    fn with_reports_in(&self, directory: &Path) -> Launcher {
        let text = self.text.replace(REPORTS_PLACEHOLDER, &process::quote(&directory.to_string_lossy()));
        Launcher { text, program: None }
    }
}

impl Runner for WholeCommand {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn unit_noun(&self) -> &'static str {
        self.unit_noun
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        Ok(self.with_reports_in(&std::env::temp_dir()))
    }

    fn script_text(&self) -> String {
        self.recipe.iter().fold(self.text.clone(), |text, recipe| format!("{text}\n{}", recipe.text))
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        let mut command = match &self.report {
            Some(glob) => RunnerCommand::new(
                Vec::new(),
                Reports::new(&self.text, glob, &call.directory(), call.scratch),
            ),
            None => RunnerCommand::new(Vec::new(), WholeRun::new(call.units, None)),
        };
        // If the command has no `{reports}` to fill in, use the suite's own launcher, which respects a command that the
        // user has set.
        if self.text.contains(REPORTS_PLACEHOLDER) {
            command.launcher = Some(self.with_reports_in(call.scratch));
        }
        Ok(vec![command])
    }

    fn rerun(&self, launcher: &str, _unit: &Unit) -> String {
        launcher.to_owned()
    }

    fn version_argument(&self) -> Option<&'static str> {
        None
    }

    fn runs_parts(&self) -> bool {
        false
    }
}

/// How to start `recipe` whole from `directory`, or why it can't be.
pub fn recipe_launcher(recipe: &Recipe, directory: &str) -> Result<Launcher, String> {
    let text = recipe.command(directory);
    if let Some(install) = recipe.install_command() {
        return Err(format!(
            "`{text}` runs `{install}`, and rulehook installs nothing. \
             Name a command that only tests under `[tests.command]` in rules.toml."
        ));
    }
    Launcher::on_path(recipe.program, "").map(|_| Launcher { text, program: None })
}

/// A no-op command that reports each of `units` as finished with no tests. `None` if there are no units.
pub fn nothing_to_run(units: Vec<&Unit>) -> Option<RunnerCommand<'static>> {
    let names: Vec<String> = units.into_iter().map(|unit| unit.name.clone()).collect();
    let launcher = Some(Launcher { text: "exit 0".to_owned(), program: None });
    (!names.is_empty()).then(|| RunnerCommand { launcher, ..RunnerCommand::new(Vec::new(), NoTests(names)) })
}

struct NoTests(Vec<String>);

impl OutputReader for NoTests {
    fn line(&mut self, _line: &str) -> Vec<RunnerEvent> {
        Vec::new()
    }

    fn end(&mut self, _succeeded: bool) -> Vec<RunnerEvent> {
        self.0.drain(..).map(|unit| RunnerEvent::Finished { unit, passed: Vec::new() }).collect()
    }
}

/// The failure of a command that names no failing test.
///
/// Returns `None` if the program could not be started. The caller detects that from the exit code, and reports it
/// separately.
pub fn command_failure(unit: &str, output: &Output) -> Option<RunnerEvent> {
    let message = output.text();
    let is_missing = message.lines().count() == 1 && NOT_STARTED.iter().any(|words| message.contains(words));
    let failure = Failure { unit: unit.to_owned(), detail: excerpt(&message), message, ..Failure::default() };
    (!is_missing && !failure.message.is_empty()).then_some(RunnerEvent::Failed(failure))
}

/// Reads a whole run. A runner's own reader may find single tests in it, which count once the exit code agrees.
pub struct WholeRun<'a> {
    units: &'a [&'a Unit],
    runner: Option<Box<dyn OutputReader + 'a>>,
    events: Vec<RunnerEvent>,
    output: Output,
}

impl<'a> WholeRun<'a> {
    pub fn new(units: &'a [&'a Unit], runner: Option<Box<dyn OutputReader + 'a>>) -> Self {
        Self { units, runner, events: Vec::new(), output: Output::default() }
    }
}

impl OutputReader for WholeRun<'_> {
    fn line(&mut self, line: &str) -> Vec<RunnerEvent> {
        self.output.push(line);
        self.events.extend(self.runner.iter_mut().flat_map(|runner| runner.line(line)));
        Vec::new()
    }

    fn end(&mut self, succeeded: bool) -> Vec<RunnerEvent> {
        let mut events = std::mem::take(&mut self.events);
        events.extend(self.runner.iter_mut().flat_map(|runner| runner.end(succeeded)));
        let is_failure = |event: &RunnerEvent| matches!(event, RunnerEvent::Failed(_));
        if !succeeded {
            if !events.iter().any(is_failure) {
                let unit = if let [only] = self.units { only.name.as_str() } else { "" };
                events.extend(command_failure(unit, &self.output));
            }
            return events;
        }

        // If the command reported any unit, then the units that it did not report had no tests run.
        let is_silent = events.is_empty();
        events.retain(|event| !is_failure(event));
        let mut unreported: BTreeSet<&str> = self.units.iter().map(|unit| unit.name.as_str()).collect();
        for event in &events {
            if let RunnerEvent::Finished { unit, .. } = event {
                unreported.remove(unit.as_str());
            }
        }
        for unit in unreported {
            let passed = if is_silent { vec![unit.to_owned()] } else { Vec::new() };
            events.push(RunnerEvent::Finished { unit: unit.to_owned(), passed });
        }
        events
    }
}
