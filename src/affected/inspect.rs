//! Tells `init` and `doctor` which suites a repository has, how each is run, and which are left off.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::external_state::{LeftOff, reason_left_off};
use super::model::discovery::Discovery;
use super::model::path;
use super::model::runner::{Launcher, Suite};
use super::query::{Error, QueryTarget, TestQuery};
use crate::git::Repo;
use crate::process::{self, Job};
use crate::rules::test_settings::{RunnerName, TestSettings};
use crate::text::counted;

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// The suites of a repository.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Overview {
    /// In the order in which they were found.
    pub suites: Vec<SuiteOverview>,
    /// Why some suites may be missing.
    pub problems: Vec<String>,
}

/// One suite, as the gate would run it.
#[derive(Debug, Clone, Serialize)]
pub struct SuiteOverview {
    /// A phrase such as `pytest in backend (12 test files)`.
    pub description: String,
    /// Where its command runs, from the repository's root.
    pub directory: String,
    /// The command, before the gate narrows it to the affected tests.
    pub command: Option<String>,
    /// What that command runs in turn, such as a package's scripts, one to a line.
    pub script: Vec<String>,
    /// Why the gate does not run it.
    pub left_off: Option<LeftOff>,
    /// Why its runner can't start.
    pub problem: Option<String>,
}

/// How far [`overview`] goes to learn whether a runner works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunnerCheck {
    /// Only look for the runner's program.
    Find,
    /// Also start an installed program, to ask for its version.
    Start,
}

/// The suites in `repo`. `anchor` is the directory of the rules. No test and no configured command is run.
pub fn overview(
    repo: &Repo,
    anchor: &Path,
    settings: &TestSettings,
    check: RunnerCheck,
) -> Result<Overview, Error> {
    let baseline = repo.baseline_at("HEAD")?;
    let query = TestQuery { repo, baseline: &baseline, target: QueryTarget::These(&[]), settings, anchor };
    let (tree, symlinks) = query.tree()?;
    let discovery = query.analyzer(&tree, &symlinks)?.discovery;
    let suites = discovery.suites.iter().map(|suite| describe(&discovery, suite, check)).collect();
    Ok(Overview { suites, problems: discovery.problems.clone() })
}

fn describe(discovery: &Discovery<'_>, suite: &Suite, check: RunnerCheck) -> SuiteOverview {
    let directory = discovery.tree.locate(&suite.directory);
    let left_off = reason_left_off(discovery, suite);
    let configured = discovery.configured_command(suite);
    let launcher = discovery.launcher(suite);
    let problem = match &launcher {
        Ok(launcher) if check == RunnerCheck::Start && left_off.is_none() => {
            start(suite, launcher, &directory).err()
        }
        Ok(_) => None,
        Err(problem) => Some(problem.clone()),
    };
    let command = launcher.ok().map(|launcher| launcher.text);
    let script = if configured.is_some() { String::new() } else { suite.runner.script_text() };
    let is_new =
        |line: &&str| !line.is_empty() && command.as_ref().is_none_or(|command| !command.contains(line));
    let script = script.lines().map(str::trim).filter(is_new).map(str::to_owned).collect();
    SuiteOverview {
        description: description(suite),
        directory: path::shown(&suite.directory).to_owned(),
        command,
        script,
        left_off,
        problem,
    }
}

/// Checks that the runner starts, but only if it is named by its path. A launcher such as `uv`, `npx` or `cargo` may
/// install things first.
fn start(suite: &Suite, launcher: &Launcher, directory: &Path) -> Result<(), String> {
    let (Some(argument), Some(program)) = (suite.runner.version_argument(), &launcher.program) else {
        return Ok(());
    };
    if !launcher.text.starts_with(&*process::quote(&program.to_string_lossy())) {
        return Ok(());
    }
    let command = format!("{} {argument}", launcher.text);
    let job = Job::shell(&command).cwd(directory).env("PYTHONDONTWRITEBYTECODE", "1").timeout(START_TIMEOUT);
    let finished = job.run().map_err(|error| error.to_string())?;
    let last_line = finished.output().lines().last().unwrap_or_default().to_owned();
    if finished.succeeded() { Ok(()) } else { Err(format!("`{command}` {}: {last_line}", finished.ending)) }
}

fn description(suite: &Suite) -> String {
    let place = if suite.directory.is_empty() { "the repository's root" } else { &suite.directory };
    let name = suite.runner.name();
    let name = if name == RunnerName::Script.to_string() { "the package's `test` script" } else { &name };
    if !suite.runner.runs_parts() {
        return format!("{name} in {place} (runs whole)");
    }
    let count = suite.units.iter().map(|unit| &unit.path).collect::<HashSet<_>>().len();
    format!("{name} in {place} ({})", counted(count, suite.runner.unit_noun()))
}
