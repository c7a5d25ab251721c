//! Tells `init` and `doctor` which projects a repository has, and whether their runners start.

use std::path::Path;
use std::time::Duration;

use super::model::path;
use super::model::runner::Suite;
use super::model::survey::Survey;
use super::request::{Request, Subject};
use super::run;
use super::settings::{RunnerName, Settings};
use crate::git::Repo;
use crate::process::Job;
use crate::text::counted;

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Whether one project's runner starts.
#[derive(Debug, Clone, serde::Serialize)]
pub struct RunnerCheck {
    /// The runner and its project, as [`describe`] gives them.
    pub project: String,
    /// Why it does not start, if it does not.
    pub problem: Option<String>,
}

/// One line for each project in the repository at `root`, such as `pytest in backend (12 test files)`.
pub fn describe(root: &Path) -> Vec<String> {
    each_suite(root, &Settings::default(), |_, suite| description(suite))
}

/// Asks each project's runner for its version. A command from `settings` is never run here.
pub fn check_runners(root: &Path, settings: &Settings) -> Vec<RunnerCheck> {
    each_suite(root, settings, |survey, suite| {
        let is_configured = run::configured_command(survey, root, suite).is_some();
        let problem = if is_configured { None } else { start(survey, suite).err() };
        RunnerCheck { project: description(suite), problem }
    })
}

fn start(survey: &Survey<'_>, suite: &Suite) -> Result<(), String> {
    let Some(argument) = suite.runner.version_argument() else { return Ok(()) };
    let directory = survey.tree.locate(&suite.directory);
    let command = format!("{} {argument}", suite.runner.launcher(&directory)?.text);
    let job = Job::shell(&command).cwd(directory).env("PYTHONDONTWRITEBYTECODE", "1").timeout(START_TIMEOUT);
    let finished = job.run().map_err(|error| error.to_string())?;
    let last_line = finished.output().lines().last().unwrap_or_default().to_owned();
    if finished.succeeded() { Ok(()) } else { Err(format!("`{command}` {}: {last_line}", finished.ending)) }
}

fn description(suite: &Suite) -> String {
    let place =
        if suite.directory.is_empty() { "the repository's root" } else { path::shown(&suite.directory) };
    let count = suite.units.iter().map(|unit| &unit.path).collect::<std::collections::HashSet<_>>().len();
    let name = suite.runner.name();
    let name = if name == RunnerName::Script.to_string() { "the package's `test` script" } else { &name };
    format!("{name} in {place} ({})", counted(count, suite.runner.unit_noun()))
}

/// What can't be read has no projects.
fn each_suite<T>(root: &Path, settings: &Settings, tell: impl Fn(&Survey<'_>, &Suite) -> T) -> Vec<T> {
    let survey = || {
        let repo = Repo::discover(root).ok()??;
        let baseline = repo.baseline_at("HEAD").ok()?;
        let request = Request {
            repo: &repo,
            baseline: &baseline,
            subject: Subject::These(&[]),
            settings,
            anchor: root,
        };
        let (tree, symlinks) = request.tree().ok()?;
        let survey = request.placer(&tree, &symlinks).ok()?.survey;
        Some(survey.suites.iter().map(|suite| tell(&survey, suite)).collect())
    };
    survey().unwrap_or_default()
}
