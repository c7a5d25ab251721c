//! Credits a run of the project's test command that the agent made itself, so that the gate need not repeat it.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::model::path;
use super::model::runner::Suite;
use super::query::{Error, TestQuery};
use super::run::{self, RunHistory};
use crate::paths::file_name;

/// Pairs of the first words of a command and a shorter spelling that means the same.
const SPELLINGS: &[(&[&str], &[&str])] = &[
    (&["uv", "run"], &[]),
    (&["poetry", "run"], &[]),
    (&["pdm", "run"], &[]),
    (&["npx"], &[]),
    (&["python3"], &["python"]),
    (&["python", "-m", "pytest"], &["pytest"]),
    (&["python", "-m", "unittest", "discover"], &["python", "-m", "unittest"]),
    (&["python", "manage.py"], &["manage.py"]),
    (&["pnpm"], &["npm"]),
    (&["yarn"], &["npm"]),
    (&["bun", "run"], &["npm"]),
    (&["npm", "run"], &["npm"]),
    (&["go", "test", "./..."], &["go", "test"]),
];

/// Options that leave no test out and make none easier to pass. One that ends in `=` takes any value.
#[rustfmt::skip]
const NEUTRAL_OPTIONS: &[&str] = &[
    "--", "--color=", "--config.verify-deps-before-run=", "--durations=", "--frozen", "--locked", "--no-fail-fast",
    "--no-header", "--no-sync", "--offline", "--quiet", "--silent", "--tb=", "--verbose", "--workspace", "-count=",
    "-q", "-qq", "-ra", "-v", "-vv", "-x",
];

/// The programs that a test command can start with. Any other command is passed over without a look at the tree.
const PROGRAMS: &[&str] = &[
    "bun",
    "cargo",
    "go",
    "jest",
    "just",
    "make",
    "manage.py",
    "mocha",
    "npm",
    "pytest",
    "python",
    "vitest",
];

/// Output that shows a passing test, and output that shows that the command did not get to its end.
static SUCCESS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
    let passed = r"(?m)\b[1-9][0-9]* (?:passed|passing|pass)\b|^ok\s|^OK\b|^\S pass [1-9]";
    let unfinished = r"(?i)\btimed out\b|\binterrupted\b|\bin (?:the )?background\b";
    Regex::new(passed).ok().zip(Regex::new(unfinished).ok())
});

/// A test command that the agent saw pass.
#[derive(Debug, PartialEq)]
pub struct OwnRun(Vec<String>);

impl OwnRun {
    /// The run in the shell `text`, which exited with 0 after printing `output`.
    ///
    /// `None` if the run does not prove that the tests passed. For example, a pipe or a `;` hides the runner's exit
    /// code.
    pub fn new(text: &str, output: &str) -> Option<Self> {
        let text = text.replace("2>&1", "");
        let mut steps: Vec<&str> = text.split("&&").map(str::trim).collect();
        if steps.iter().any(|step| step.contains(['|', ';', '&', '\n', '`', '$', '<', '>'])) {
            return None;
        }
        let words = normalize(steps.pop()?).filter(|words| PROGRAMS.contains(&words[0].as_str()))?;
        let only_prepares = |step: &&str| step.starts_with("cd ") || step.ends_with("/activate");
        let (passed, unfinished) = SUCCESS.as_ref()?;
        let output = anstream::adapter::strip_str(output).to_string();
        let is_certain =
            steps.iter().all(only_prepares) && passed.is_match(&output) && !unfinished.is_match(&output);
        is_certain.then_some(Self(words))
    }

    /// Whether it ran all that the suite's own `command` does.
    fn covers(&self, suite: &Suite, command: &str) -> bool {
        let Some(own) = normalize(command) else { return false };
        if own[0] != "pytest" || self.0[0] != "pytest" {
            return own == self.0;
        }
        // The two commands may name different paths, as long as the agent's paths include every test file of the suite.
        let (options, paths): (Vec<_>, Vec<_>) = self.0[1..].iter().partition(|word| word.starts_with('-'));
        let is_named =
            |unit: &str| paths.iter().any(|it| path::within(unit, it.trim_start_matches("./")).is_some());
        own == self.0
            || (options.is_empty()
                && !own.iter().any(|word| word.starts_with('-'))
                && (paths.is_empty() || suite.units.iter().all(|unit| is_named(&unit.name))))
    }
}

impl TestQuery<'_> {
    /// Records the agent's own passing `run` in `directory`, so that the gate need not run that suite again on the same
    /// files.
    pub fn credit(&self, run: &OwnRun, directory: &Path) -> Result<(), Error> {
        let (tree, symlinks) = self.tree()?;
        let discovery = self.analyzer(&tree, &symlinks)?.discovery;
        let Some(_lock) = run::lock(&tree, Instant::now()) else { return Ok(()) };
        let mut history = RunHistory::load(&tree);
        history.check_environment(&tree);
        for suite in discovery.suites.iter().filter(|suite| tree.locate(&suite.directory) == directory) {
            if discovery.launcher(suite).is_ok_and(|launcher| run.covers(suite, &launcher.text)) {
                history.note_own_run(suite, tree.content.now());
            }
        }
        history.save(&tree);
        Ok(())
    }
}

/// The words of `command` in one spelling. `None` if there are none.
fn normalize(command: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(command)?;
    if let [shell, option, script] = words.as_slice()
        && (file_name(shell), option.as_str()) == ("sh", "-c")
    {
        return normalize(script);
    }
    let is_neutral = |word: &str| {
        NEUTRAL_OPTIONS
            .iter()
            .any(|option| word == *option || (option.ends_with('=') && word.starts_with(option)))
    };
    words.retain(|word| !is_neutral(word));
    for (long, short) in SPELLINGS {
        let program = words.first_mut().filter(|program| !program.contains('='))?;
        *program = file_name(program).to_owned();
        if words.iter().take(long.len()).eq(*long) {
            words.splice(..long.len(), short.iter().map(ToString::to_string));
        }
    }
    (!words.is_empty()).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_command_with_a_passing_test_is_a_certain_success() {
        for (text, output, expected) in [
            ("uv run --frozen python -m pytest -q", "3 passed in 0.1s", Some("pytest")),
            ("cd api && .venv/bin/pytest 2>&1", "3 passed in 0.1s", Some("pytest")),
            ("pnpm run test", "# pass 4", Some("npm test")),
            ("go test -count=1 ./...", "ok  \texample.com/p\t0.1s", Some("go test")),
            ("pytest -k slow", "1 passed", Some("pytest -k slow")),
            ("pytest | tail -3", "1 failed, 3 passed", None),
            ("pytest; echo done", "1 failed, 3 passed", None),
            ("pytest || true", "1 failed, 3 passed", None),
            ("git stash && pytest", "3 passed", None),
            ("SKIP=1 pytest", "3 passed", None),
            ("pytest", "3 skipped", None),
            ("npm test", "3 passed\nCommand timed out", None),
            ("echo 3 passed", "3 passed", None),
        ] {
            assert_eq!(OwnRun::new(text, output).map(|run| run.0.join(" ")).as_deref(), expected, "{text}");
        }
    }
}
