//! Finds the test command that a project declares, and makes it fit for a gate.
//!
//! A command that only prepares and runs tests is run as it is. One that also installs, starts containers or
//! measures coverage is run without those steps.

mod nox;
mod programs;
mod rewrite;
mod tasks;
mod tox;

use self::programs::ProgramKind;
use self::rewrite::Rewriter;
use self::tasks::Tool;
use super::framework::Framework;
use crate::affected::model::path;
use crate::affected::model::tree::Tree;
use crate::paths::RepoPath;

/// Where a test command may be declared.
#[derive(Clone, Copy)]
enum Source {
    Task(Tool, &'static str),
    File(&'static str),
}

/// The places to look, in order of preference. Tasks that developers run by hand come before tools that build an
/// environment.
const SOURCES: &[Source] = &[
    Source::Task(Tool::Make, "test"),
    Source::Task(Tool::Make, "tests"),
    Source::Task(Tool::Just, "test"),
    Source::Task(Tool::Pdm, "test"),
    Source::Task(Tool::Poe, "test"),
    Source::Task(Tool::Taskipy, "test"),
    Source::Task(Tool::Pipenv, "test"),
    Source::Task(Tool::Rye, "test"),
    Source::File("scripts/test"),
    Source::File("scripts/test.sh"),
    Source::File("script/test"),
    Source::Task(Tool::Hatch, "test"),
    Source::Task(Tool::Hatch, "test:test"),
    Source::Task(Tool::Hatch, "test:run"),
    Source::Task(Tool::Tox, ""),
    Source::Task(Tool::Nox, "tests"),
    Source::Task(Tool::Nox, "test"),
];

/// The runners' options that take no value. A path after one of these is a test to run, not the option's value.
const FLAGS: &str = "-v -vv -vvv -q -qq -x -s -b -f -ra -rA -l --verbose --quiet --exitfirst --failfast --strict \
    --strict-markers --noinput --no-input --keepdb --buffer --start-directory";

const WAY_OUT: &str = "Name the command that runs the tests under `[tests.command]` in rules.toml";

/// A project's own test command.
#[derive(Debug, Clone)]
pub struct ProjectCommand {
    /// Shell text to run in the project's directory, or why there is none.
    pub command: Result<String, String>,
    pub runs: Vec<Run>,
    /// The text of every command that runs, including those in the tasks and scripts that are called.
    pub reached: String,
    pub skips_steps: bool,
    /// It does more than set variables and start test runners.
    pub has_other_steps: bool,
}

/// A step that starts a test runner.
#[derive(Debug, Clone)]
pub struct Run {
    /// Unknown for a script of the project's own, such as `runtests.py`.
    framework: Option<Framework>,
    directory: RepoPath,
    arguments: Vec<String>,
    pub line: String,
}

impl ProjectCommand {
    /// The test command of the project in `directory`. A command in a parent directory counts if all its tests run in
    /// there.
    pub fn find(tree: &Tree, directory: &str) -> Option<Self> {
        path::upward(directory).find_map(|home| {
            let mut scripts = SOURCES.iter().filter_map(|source| Self::of(tree, home, *source));
            if home == directory {
                return scripts.next();
            }
            let is_inside = |run: &Run| path::within(&run.directory, directory).is_some();
            let script =
                scripts.find(|script| !script.runs.is_empty() && script.runs.iter().all(is_inside))?;
            let up = "../".repeat(path::within(directory, home)?.split('/').count());
            Some(Self { command: script.command.map(|command| format!("cd {up} && {command}")), ..script })
        })
    }

    fn of(tree: &Tree, directory: &str, source: Source) -> Option<Self> {
        let rewrite = |skips_checks| {
            let mut rewriter = Rewriter::new(tree, directory, skips_checks);
            let text = match source {
                Source::Task(tool, name) => rewriter.task(tool, name, &[])?,
                Source::File(file) => {
                    let text = tree.read_in(directory, file)?;
                    // The script may lack the executable bit, so start it with the interpreter that its `#!` line
                    // names.
                    let shell = text.lines().next()?.strip_prefix("#!").unwrap_or("sh").trim();
                    let shell = shell.strip_prefix("/usr/bin/env ").unwrap_or(shell);
                    rewriter.text(&format!("{shell} {file}"))
                }
            };
            Some((text, rewriter))
        };
        let (mut text, mut rewriter) = rewrite(false)?;
        // Once install steps are removed, remove the linters too, since they may not be installed.
        let is_isolated = matches!(source, Source::Task(Tool::Tox | Tool::Nox | Tool::Hatch, _));
        let skips_steps = is_isolated || !rewriter.skipped.is_empty();
        if skips_steps {
            (text, rewriter) = rewrite(true)?;
        }
        let name = match source {
            Source::Task(tool, name) => format!("`{}`", format!("{tool} {name}").trim_end()),
            Source::File(file) => file.to_owned(),
        };
        let command = if rewriter.runs.is_empty() {
            rewriter.skipped.contains(&ProgramKind::Container).then_some(())?;
            Err(format!("{name} runs the tests in a container, which the gate does not start. {WAY_OUT}"))
        } else if let Some(doubt) = rewriter.doubt {
            Err(format!("{name} can't be run as it is, and rulehook can't follow {doubt} in it. {WAY_OUT}"))
        } else if cfg!(windows) && (text.contains(['$', '\n', '\'']) || text.contains("export ")) {
            Err(format!("{name} needs a POSIX shell. {WAY_OUT}"))
        } else {
            Ok(text.clone())
        };
        let Rewriter { runs, reached, has_other_steps, .. } = rewriter;
        Some(Self { command, runs, reached: reached + &text, skips_steps, has_other_steps })
    }

    pub fn framework(&self) -> Option<Framework> {
        self.runs.iter().find_map(|run| run.framework)
    }

    /// The pattern for unittest's discovery, if the command sets one.
    pub fn file_pattern(&self) -> Option<&str> {
        self.runs.iter().find_map(|run| run.values(&["-p", "--pattern"]).next())
    }

    /// The files and directories that the command runs. Empty if it names none, and `None` if that is unsure.
    pub fn test_paths(&self, tree: &Tree) -> Option<Vec<RepoPath>> {
        let each: Vec<Vec<RepoPath>> = self.runs.iter().map(|run| run.paths(tree)).collect::<Option<_>>()?;
        let are_alike = each.iter().all(Vec::is_empty) || !each.iter().any(Vec::is_empty);
        are_alike.then(|| each.concat())
    }

    /// The paths that the command tells pytest to ignore.
    pub fn ignored_paths(&self) -> Vec<RepoPath> {
        let [run] = self.runs.as_slice() else { return Vec::new() };
        run.values(&["--ignore"]).filter_map(|ignored| path::follow(&run.directory, ignored)).collect()
    }
}

impl Run {
    fn values(&self, options: &'static [&'static str]) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(at, word)| match word.split_once('=') {
            Some((option, value)) => options.contains(&option).then_some(value),
            None => {
                self.arguments.get(at + 1).filter(|_| options.contains(&word.as_str())).map(String::as_str)
            }
        })
    }

    fn paths(&self, tree: &Tree) -> Option<Vec<RepoPath>> {
        let mut paths = Vec::new();
        let mut previous = "";
        for word in &self.arguments {
            let option = std::mem::replace(&mut previous, word);
            let is_value =
                ["-m", "-k", "-p", "-c", "-t", "--ignore", "--deselect", "--cov"].contains(&option);
            if is_value || word.starts_with('-') || ["$@", "${@}", "$*", "discover"].contains(&word.as_str())
            {
                continue;
            }
            let is_operand =
                !option.starts_with('-') || option.contains('=') || FLAGS.split(' ').any(|it| it == option);
            let place = path::follow(&self.directory, word.split("::").next()?)?;
            let exists = tree.find(&place).is_some() || !tree.below(&place).is_empty();
            match (is_operand, exists) {
                (true, true) => paths.push(place),
                (false, false) if !word.contains(['$', '*']) => {}
                _ => return None,
            }
        }
        Some(paths)
    }
}
