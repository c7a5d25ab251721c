//! Turns selected packages into `go test` commands.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::command::GoCommand;
use super::output::GoOutput;
use crate::affected::ecosystems::task_runner::Recipe;
use crate::affected::ecosystems::whole::{self, WholeRun};
use crate::affected::model::runner::{Launcher, Runner, RunnerCall, RunnerCommand, Unit, command_line};
use crate::paths::RepoPath;
use crate::process::{Job, consent};

const LIST_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct GoTest {
    pub directory: RepoPath,
    pub recipe: Option<Recipe>,
    /// `None` if the recipe can't be narrowed.
    pub command: Option<GoCommand>,
    /// The packages whose tests start processes. Go's cache can't see what those read.
    pub uncached: Vec<String>,
    /// The packages in which build constraints may exclude every file.
    pub constrained: Vec<String>,
}

impl GoTest {
    /// The packages of `call` that `./...` passes over in silence, and that are an error to name.
    fn excluded<'a>(&self, command: &GoCommand, call: &RunnerCall<'a>) -> Vec<&'a Unit> {
        let mut units = call.units.to_vec();
        units.retain(|unit| self.constrained.contains(&unit.name));
        if !units.is_empty() && consent::covers(&call.directory()) {
            let job = Job::shell(&command.list_line()).cwd(call.directory()).timeout(LIST_TIMEOUT);
            let Ok(listing) = job.read() else { return Vec::new() };
            let listing = String::from_utf8_lossy(&listing);
            units.retain(|unit| !listing.lines().any(|name| name == unit.name));
        }
        units
    }
}

impl Runner for GoTest {
    fn name(&self) -> String {
        "go".to_owned()
    }

    fn unit_noun(&self) -> &'static str {
        "package"
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        match (&self.command, &self.recipe) {
            (None, Some(recipe)) => whole::recipe_launcher(recipe, &self.directory),
            (None, None) => Launcher::on_path("go", "test"),
            (Some(command), _) => Launcher::on_path(command.program(), "")
                .map(|launcher| Launcher { text: command.test_line(), ..launcher }),
        }
    }

    fn script_text(&self) -> String {
        self.recipe.as_ref().map(|recipe| recipe.text.clone()).unwrap_or_default()
    }

    fn version_argument(&self) -> Option<&'static str> {
        self.runs_parts().then_some("-n errors")
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        let output = || GoOutput::new(call.tree, &call.suite.units);
        let Some(command) = &self.command else {
            return Ok(vec![RunnerCommand::new(
                Vec::new(),
                WholeRun::new(call.units, Some(Box::new(output()))),
            )]);
        };
        let excluded = self.excluded(command, call);
        let built = call.units.iter().filter(|unit| !excluded.iter().any(|other| other.name == unit.name));
        let (uncached, cached): (Vec<_>, Vec<_>) = built
            .map(|unit| unit.name.clone())
            .partition(|name| self.uncached.contains(name) && !command.sets_count());

        let mut commands = Vec::new();
        for (options, names) in [(&["-json"][..], cached), (&["-json", "-count=1"][..], uncached)] {
            if !names.is_empty() {
                let arguments = options.iter().map(ToString::to_string).chain(names);
                commands.push(RunnerCommand::new(arguments.collect(), output()));
            }
        }
        commands.extend(whole::nothing_to_run(excluded));
        Ok(commands)
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        command_line(launcher, self.runs_parts().then_some(&unit.name))
    }

    fn runs_parts(&self) -> bool {
        self.command.is_some()
    }

    fn stops_itself(&self) -> bool {
        !self.runs_parts()
    }
}
