//! What the programs in a test script do.

use super::super::framework::Framework;
use super::tasks::Tool;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProgramKind {
    Tests(Framework),
    /// The program starts a task that is declared in a file, as `make test` does.
    Task(Tool),
    /// The program runs its arguments in the project's environment, which it may first create or update.
    Manager,
    /// The program runs its arguments as Python would, and measures coverage.
    Coverage,
    Install,
    Container,
    /// The program reports on coverage, which makes sense only after a run of all tests.
    CoverageReport,
    /// A linter, formatter or type checker.
    Check,
    /// The program runs another language's tests, which are a separate suite.
    OtherSuite,
}

/// The first words of the commands in each role, separated by commas. `python -m` is removed before the lookup, and the
/// first match wins.
const ROLES: &[(ProgramKind, &str)] = &[
    (ProgramKind::Tests(Framework::Pytest), "pytest, py.test"),
    (ProgramKind::Tests(Framework::Unittest), "unittest"),
    (ProgramKind::Tests(Framework::Django), "manage.py test, django-admin test, django test"),
    (ProgramKind::Task(Tool::Make), "make, gmake"),
    (ProgramKind::Task(Tool::Just), "just"),
    (ProgramKind::Task(Tool::Poe), "poe, poetry poe"),
    (ProgramKind::Task(Tool::Taskipy), "task"),
    (ProgramKind::Task(Tool::Tox), "tox"),
    (ProgramKind::Manager, "uv run, poetry run, pdm run, pipenv run, hatch run, rye run, uvx, pipx run"),
    (ProgramKind::Coverage, "coverage run"),
    (ProgramKind::OtherSuite, "npm test, npm run test, yarn test, pnpm test, bun test, cargo test, go test"),
    (
        ProgramKind::Install,
        "pip, pip3, pip-sync, pip-compile, pipx, uv, poetry, pdm, pipenv, hatch, rye, nox",
    ),
    (
        ProgramKind::Install,
        "venv, virtualenv, ensurepip, setup.py install, setup.py develop, maturin develop",
    ),
    (ProgramKind::Install, "conda install, conda create, conda env, mamba, micromamba, apt, apt-get, brew"),
    (
        ProgramKind::Install,
        "npm install, npm i, npm ci, yarn install, pnpm install, bun install, flit install",
    ),
    (ProgramKind::Install, "playwright install, pre-commit, prek"),
    (ProgramKind::Container, "docker, docker-compose, podman, podman-compose, kubectl, vagrant"),
    (ProgramKind::CoverageReport, "coverage, codecov, coveralls, diff-cover, coverage-badge, genbadge"),
    (ProgramKind::CoverageReport, "open, xdg-open"),
    (
        ProgramKind::Check,
        "ruff, mypy, pyright, ty, flake8, pylint, black, isort, bandit, codespell, pycodestyle",
    ),
];

/// Commands that run none of their arguments. Any other may be a wrapper.
pub const NOT_WRAPPERS: &[&str] = &[
    "echo", "printf", "[", "[[", "test", "which", "command", "type", "hash", "rm", "mkdir", "cd", "cp", "mv",
    "touch", "cat", "grep", "find", "git", "export", "for", "case", "ls",
];

/// Words that start a step which reads no file's content.
pub const INERT: &[&str] = &[
    ":", "[", "[[", "}", "cd", "done", "echo", "exit", "export", "fi", "mkdir", "printf", "set", "test",
    "unset",
];

/// The words of the shell that can stand before a command.
pub const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "{", "!"];

pub const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash"];

/// The options of managers, of `coverage run` and of Python that take a value.
pub const VALUED_OPTIONS: &str = "--with --with-editable --with-requirements --group --only-group --no-group \
    --extra --python --package --project --directory --env-file --from --source --rcfile --omit --include \
    --data-file --context --concurrency -W -X";

/// The kind of program that the words in `names` start with, and how many words its name takes up.
pub fn role(names: &[String]) -> Option<(ProgramKind, usize)> {
    ROLES.iter().find_map(|(role, starts)| {
        let is_match = |start: &&str| {
            start.split(' ').enumerate().all(|(at, word)| names.get(at).is_some_and(|name| name == word))
        };
        starts.split(", ").find(is_match).map(|start| (*role, start.split(' ').count()))
    })
}

pub fn is_python(name: &str) -> bool {
    let version = name.strip_prefix("python").or_else(|| name.strip_prefix("pypy"));
    version.is_some_and(|version| version.chars().all(|it| it.is_ascii_digit() || it == '.'))
}

pub fn takes_value(option: &str) -> bool {
    VALUED_OPTIONS.split(' ').any(|valued| valued == option)
}
