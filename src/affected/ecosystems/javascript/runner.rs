//! Runs the project's own test command. Test files are only ever removed from those that its runner collects.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::bun::BunReport;
use super::invocation::{self, Invocation};
use super::launcher::{self, Requirements};
use super::packages::Package;
use super::plan::Plan;
use super::preload::{self, RecordingRequest, Request};
use super::recording::{self, Limits};
use super::results::{Part, Results};
use super::script::Script;
use super::suites::TestCommand;
use super::type_checks::TypeChecks;
use crate::affected::model::index::{self, hash_of};
use crate::affected::model::runner::{
    Extent, Launcher, Runner, RunnerCall, RunnerCommand, Unit, command_line,
};
use crate::affected::model::tree::{self, FileId};
use crate::affected::model::{installed, path};
use crate::affected::recording::{Outliner, Traces};
use crate::paths::{RepoPath, file_name};
use crate::rules::test_settings::RunnerName;

/// Arguments that would make a rerun by hand wait for edits, or rewrite snapshots.
const INTERACTIVE: &[&str] =
    &["watch", "dev", "-w", "--watch", "--watchAll", "-u", "--update", "--updateSnapshot"];

#[derive(Debug)]
pub struct ScriptRunner {
    command: TestCommand,
    manager: &'static str,
    /// The runners that the command starts. There is at least one, and the first gives the suite its name.
    parts: Vec<Part>,
    requirements: Requirements,
    pub type_checks: TypeChecks,
    /// Set if its runs are recorded.
    pub limits: Option<Limits>,
}

impl ScriptRunner {
    pub fn new(command: TestCommand, packages: &[Package], plans: &[Plan]) -> Self {
        let package = &packages[command.package];
        let home = |place: usize| {
            path::within(&packages[place].directory, &package.directory).unwrap_or_default().to_owned()
        };
        let mut requirements = Requirements::default();
        let mut parts = Vec::new();
        for plan in &plans[command.plans.clone()] {
            let invocation = plan.invocation.clone();
            if !invocation.program.is_empty() {
                requirements.programs.push((home(plan.package), invocation.program.to_owned()));
            }
            if !packages[plan.package].dependencies.is_empty() {
                requirements.dependents.push(home(plan.package));
            }
            parts.push(Part {
                invocation,
                directory: RepoPath::new(home(plan.package)),
                tests: plan.tests.iter().copied().collect(),
            });
        }
        if let Some(script) = &command.script {
            requirements.install.clone_from(&script.install);
            requirements
                .programs
                .extend(script.fetched.iter().map(|(place, name)| (home(*place), name.clone())));
        }
        Self {
            command,
            manager: package.manager,
            parts,
            requirements,
            type_checks: TypeChecks::default(),
            limits: None,
        }
    }

    fn first(&self) -> &Invocation {
        &self.parts[0].invocation
    }

    fn has_runner(&self, runner: RunnerName) -> bool {
        self.parts.iter().any(|part| part.invocation.runner == runner)
    }

    fn is_cached(&self) -> bool {
        self.command.script.as_ref().is_some_and(|script| script.is_cached)
    }

    /// Whether arguments after the launcher reach the one runner.
    fn takes_arguments(&self) -> bool {
        let is_direct = |script: &Script| script.ends_with_runner && self.parts.len() == 1;
        self.command.is_configured || self.command.script.as_ref().is_none_or(is_direct)
    }

    /// What must stand between `launcher` and arguments for the runner.
    fn separator(launcher: &str) -> Option<String> {
        (launcher == "npm run test").then(|| "--".to_owned())
    }

    /// The script's own arguments, for a command from `[tests]` that starts the bare runner.
    fn configured_arguments(&self) -> Vec<String> {
        let is_mode = |word: &&String| {
            self.first().runner == RunnerName::Vitest && ["run", "watch", "dev"].contains(&word.as_str())
        };
        let applies = self.command.is_configured
            && !matches!(self.first().runner, RunnerName::Script | RunnerName::Bun);
        self.first().arguments.iter().skip_while(is_mode).filter(|_| applies).cloned().collect()
    }

    /// On less than this, another worker takes longer to start than it saves.
    fn min_time_for_workers(&self) -> Duration {
        Duration::from_secs(match self.first().runner {
            // Vitest starts a worker for each file anyway.
            RunnerName::Vitest => 0,
            // Each worker of ts-jest starts a type checker of its own.
            _ if self.type_checks.are_on_load => 8,
            _ => 3,
        })
    }

    fn request<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Request<'a>> {
        let selected: Vec<&str> = call.units.iter().map(|unit| unit.name.as_str()).collect();
        let kept: HashSet<&str> = selected.iter().copied().collect();
        let (dropped, rest): (Vec<_>, Vec<_>) = (call.suite.units.iter().map(|unit| unit.name.as_str()))
            .filter(|name| !kept.contains(name))
            .partition(|_| call.extent == Extent::Units && self.runs_parts());
        let steps = self.command.script.iter().flat_map(|script| &script.steps);
        let needs_check =
            |unit: &&Unit| self.type_checks.tests.contains(&unit.node) && !kept.contains(unit.name.as_str());
        let checked = call.suite.units.iter().filter(needs_check).filter(|_| !dropped.is_empty());
        let root = call.copy.unwrap_or(call.tree.root());
        let locate = |file: &FileId| tree::locate(root, call.tree.path(*file));
        let records = call.sources.is_some();
        let skipped = call.subsets.iter().filter(|(unit, _)| records && kept.contains(*unit));
        Ok(Request {
            skipped: skipped.map(|(unit, subset)| (*unit, subset.skipped.keys().collect())).collect(),
            checked: checked.map(|unit| unit.name.as_str()).collect(),
            checked_sources: self.type_checks.only.as_ref().map(|files| files.iter().map(locate).collect()),
            recording: records.then(|| RecordingRequest::new(call)).transpose()?,
            uses_every_core: records && !call.is_shorter_than(self.min_time_for_workers()),
            directory: call.directory(),
            selected: [selected, rest].concat(),
            dropped,
            bail: call.stops_at_failure && self.runs_parts(),
            needs_coverage: steps.skip_while(|it| it.invocation.is_none()).any(|it| it.invocation.is_none()),
            checks: &self.command.checks,
            other_runners: invocation::other_runners(),
        })
    }
}

impl Runner for ScriptRunner {
    fn name(&self) -> String {
        self.first().runner.to_string()
    }

    fn launcher(&self, directory: &Path) -> Result<Launcher, String> {
        self.requirements.check(directory)?;
        match self.command.script {
            Some(_) => launcher::script(self.manager, directory),
            None => launcher::plain(self.first(), directory),
        }
    }

    fn script_text(&self) -> String {
        match &self.command.script {
            Some(script) => script.texts.join("\n"),
            None => command_line(self.first().program, &self.first().arguments),
        }
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        let launcher = self
            .launcher(&call.tree.locate(&call.suite.directory))
            .ok()
            .filter(|_| !self.command.is_configured);
        let request = self.request(call)?;
        let mut arguments = self.configured_arguments();
        let mut results = Results::new(*call, &self.parts);
        results.may_bail = request.bail;
        results.may_be_replayed = self.is_cached();
        if self.first().runner == RunnerName::Bun && self.takes_arguments() {
            let report = BunReport::new(call.scratch);
            arguments.extend(launcher.as_ref().and_then(|it| Self::separator(&it.text)));
            arguments.extend(report.options());
            results.bun = Some(report);
        }
        let mut command = RunnerCommand::new(arguments, results);
        command.env = preload::supply(call, &request, launcher.as_ref())?;
        command.env.extend(launcher::NO_INSTALLS.iter().map(|&(name, value)| (name.into(), value.into())));
        Ok(vec![command])
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        let first = self.first();
        if first.arguments.iter().any(|word| INTERACTIVE.contains(&word.as_str()))
            && !self.command.is_configured
        {
            let once = first.arguments.iter().filter(|word| !INTERACTIVE.contains(&word.as_str()));
            return command_line(&format!("npx {}", first.program), once.chain([&unit.name]));
        }
        // A file would only be added to those that the script names.
        let names_files = first
            .operands()
            .any(|word| !["run", "test"].contains(&word) || first.runner == RunnerName::Mocha);
        if !self.takes_arguments() || names_files || first.runner == RunnerName::Script {
            return command_line(launcher, self.configured_arguments());
        }
        let arguments = Self::separator(launcher).into_iter().chain(self.configured_arguments());
        command_line(launcher, arguments.chain([unit.name.clone()]))
    }

    fn version_argument(&self) -> Option<&'static str> {
        None
    }

    fn runs_parts(&self) -> bool {
        let is_narrowed =
            |part: &Part| !matches!(part.invocation.runner, RunnerName::Script | RunnerName::Bun);
        // Node's thresholds are checked in a process that the preload is not in.
        let has_threshold =
            |part: &Part| part.invocation.arguments.iter().any(|it| it.starts_with("--test-coverage-"));
        !self.is_cached() && self.parts.iter().any(is_narrowed) && !self.parts.iter().any(has_threshold)
    }

    fn outliner(&self) -> Option<&'static Outliner> {
        (self.limits.is_some() && self.runs_parts()).then_some(&recording::OUTLINER)
    }

    fn shows_reads_of(&self, path: &str) -> bool {
        recording::is_plain_data(path) && !self.script_text().contains(file_name(path))
    }

    fn recording_may_break_tests(&self) -> bool {
        true
    }

    fn traces_name_every_test(&self) -> bool {
        false
    }

    fn checks_unloaded_files(&self) -> bool {
        self.command.has_other_steps() || self.type_checks.is_needed
    }

    fn installed_packages(&self, directory: &Path) -> Option<u64> {
        // Yarn's Plug'n'Play resolves by the lockfile itself, and leaves only caches in `node_modules`.
        let is_resolved_late = directory.ancestors().any(|it| it.join(".pnp.cjs").exists());
        let installed =
            directory.ancestors().filter_map(|it| installed::node_modules(&it.join("node_modules")));
        installed.reduce(|inner, outer| hash_of((inner, outer))).filter(|_| !is_resolved_late)
    }

    fn traces(&self, call: &RunnerCall<'_>, passed: &[&Unit]) -> Option<Traces> {
        let limits = self.limits.as_ref()?;
        Some(index::with_parsers(|| recording::read_traces(call, limits, passed)))
    }

    fn shares_state(&self) -> bool {
        self.has_runner(RunnerName::Mocha)
    }
}
