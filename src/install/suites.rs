//! What `init` and `doctor` say about a project's test suites.

use std::path::Path;

use crate::affected::{self, Overview, RunnerCheck, SuiteOverview};
use crate::git::Repo;
use crate::host_config::CheckResult;
use crate::rules::test_settings::TestSettings;
use crate::rules::{Action, Check, Gate, Layer, Rule};

const MAX_SCRIPT_LINES: usize = 4;

/// The suites below `anchor`, or why they can't be known.
pub fn find(anchor: &Path, settings: &TestSettings, check: RunnerCheck) -> Result<Overview, String> {
    let repo = Repo::discover(anchor).map_err(|error| error.to_string())?;
    let repo = repo.ok_or("this is not a git repository")?;
    affected::overview(&repo, anchor, settings, check).map_err(|error| error.to_string())
}

pub fn has_test_gate(layer: &Layer) -> bool {
    layer
        .rules()
        .any(|rule: Rule| matches!(rule.action, Action::Gate(Gate { check: Check::AffectedTests(_), .. })))
}

/// One finding for each suite, and one for each reason that a suite may be missing.
pub fn findings(overview: &Overview) -> Vec<CheckResult> {
    let problems = overview.problems.iter().map(|problem| {
        CheckResult::warning(
            format!("some tests may be missing: {problem}"),
            "Correct that, or add a `[[tests.map]]` entry.",
        )
    });
    overview.suites.iter().map(finding).chain(problems).collect()
}

fn finding(suite: &SuiteOverview) -> CheckResult {
    let SuiteOverview { description, directory, command, script, left_off, problem } = suite;
    let mut command = match command {
        Some(command) if directory == "." => format!("\n$ {command}"),
        Some(command) => format!("\n{directory}$ {command}"),
        None => String::new(),
    };
    command.extend(script.iter().take(MAX_SCRIPT_LINES).map(|line| format!("\n> {line}")));
    if script.len() > MAX_SCRIPT_LINES {
        command += "\n> … (--json has the rest)";
    }
    match (left_off, problem) {
        (Some(off), _) if off.by_user => {
            CheckResult::ok(format!("{description} is turned off under `{}`", off.table))
        }
        (Some(off), _) => {
            CheckResult::warning(format!("{description} is left off: {}{command}", off.reason), off.remedy())
        }
        (None, Some(problem)) => CheckResult::warning(
            format!("{description} can't be verified: {problem}{command}"),
            "Install the runner, or say how to start it in `[tests]`.",
        ),
        (None, None) => CheckResult::ok(format!("{description}{command}")),
    }
}
