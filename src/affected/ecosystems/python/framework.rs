//! Tells which test framework a project uses, and which files unittest's discovery finds.

use std::collections::BTreeSet;

use super::command::ProjectCommand;
use super::projects::Project;
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::project_settings::ProjectSettings;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::{RepoPath, file_name};
use crate::rules::test_settings::RunnerName;

/// Prefixes of the names of the files that list a project's dependencies.
const DEPENDENCY_FILES: &[&str] = &["pyproject.toml", "setup.", "requirements", "Pipfile", "tox.ini"];

/// A test framework. It is shown as the name of its module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Framework {
    #[default]
    Pytest,
    Django,
    Unittest,
}

impl Framework {
    /// The program that is installed with it.
    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::Pytest => Some("pytest"),
            Self::Django => Some("django-admin"),
            Self::Unittest => None,
        }
    }

    /// The frameworks for which the user has set a command, either for `directory` or for all projects.
    pub fn configured(settings: &ProjectSettings<'_>, directory: &str) -> Vec<Self> {
        let framework = |(name, _)| match name {
            RunnerName::Pytest => Some(Self::Pytest),
            RunnerName::Django => Some(Self::Django),
            RunnerName::Unittest => Some(Self::Unittest),
            _ => None,
        };
        settings.commands(directory).filter_map(framework).collect()
    }

    /// Guesses the framework from the project's settings and from `files`, its Python files.
    pub fn detect(tree: &Tree, project: &Project, files: &[FileId]) -> Self {
        let has_conftest = files.iter().any(|file| file_name(tree.path(*file)) == "conftest.py");
        let has_settings = match project.manage_directory {
            Some(_) => project.has_django_settings,
            None => project.has_pytest_settings,
        };
        if has_conftest || has_settings {
            return Self::Pytest;
        }
        let mut has_test_case = false;
        let tests = files.iter().map(|file| tree.path(*file)).filter(|path| is_test_name(path));
        for text in tests.filter_map(|path| tree.read(path)) {
            let signs = ["import pytest", "from pytest", "def test_", "async def test_"];
            if text.lines().any(|line| signs.iter().any(|sign| line.starts_with(sign))) {
                return Self::Pytest;
            }
            has_test_case |= text.contains("TestCase");
        }
        if project.manage_directory.is_some() {
            Self::Django
        } else if has_test_case && !depends_on_pytest(tree, &project.directory) {
            Self::Unittest
        } else {
            Self::Pytest
        }
    }
}

fn is_test_name(path: &str) -> bool {
    file_name(path).starts_with("test") || path.ends_with("_test.py")
}

fn depends_on_pytest(tree: &Tree, directory: &str) -> bool {
    let is_list = |path: &&RepoPath| {
        let name = path::within(path, directory).unwrap_or_default();
        DEPENDENCY_FILES.iter().any(|start| name.starts_with(start)) || name.ends_with("requirements.txt")
    };
    let mut lists = tree.below(directory).map(|file| tree.path(file)).filter(is_list);
    lists.any(|path| tree.read(path).is_some_and(|text| text.contains("pytest")))
}

/// The directory of the `manage.py` among `files` that runs all their tests.
pub fn manage_directory(tree: &Tree, project: &Project, files: &[FileId]) -> Option<String> {
    let paths = || files.iter().map(|file| tree.path(*file));
    let runs_all = |directory: &str| {
        let is_inside = |path: &RepoPath| path::within(path, directory).is_some();
        directory == project.directory || paths().filter(|path| is_test_name(path)).all(is_inside)
    };
    let scripts = paths().filter(|path| file_name(path) == "manage.py" && runs_all(path::parent(path)));
    let of_django = scripts.filter(|path| tree.read(path).is_some_and(|text| text.contains("django")));
    of_django.min_by_key(|path| path.len()).map(|path| path::parent(path).to_owned())
}

/// What unittest's discovery finds in a project.
#[derive(Debug, Default)]
pub struct UnittestTests {
    pub tests: Vec<FileId>,
    /// The directories that it must start from to find them, since it enters only packages.
    pub starts: BTreeSet<String>,
}

impl UnittestTests {
    pub fn new(tree: &Tree, project: &Project, files: &[FileId]) -> Self {
        let script = project.script.as_ref();
        let names = globs([script.and_then(ProjectCommand::file_pattern).unwrap_or("test*.py")]);
        let paths = script.and_then(|script| script.test_paths(tree)).unwrap_or_default();
        let top = project.manage_directory.as_deref().unwrap_or(&project.directory);
        let mut found = Self::default();
        for &file in files {
            let path = tree.path(file);
            let is_named = names.is_match(file_name(path)) || paths.iter().any(|listed| listed == path);
            let is_listed = paths.is_empty() || paths.iter().any(|it| path::within(path, it).is_some());
            if !is_named || !is_listed || tree.read(path).is_some_and(|text| !may_hold_tests(&text)) {
                continue;
            }
            let is_start = |directory: &&str| *directory == top || !tree.has(directory, "__init__.py");
            let start = path::ancestors(path).find(is_start).unwrap_or_default();
            let inside = path::within(start, top).unwrap_or(start);
            let is_usual = inside == "src" || path::is_among_tests(inside);
            let is_run = script.is_some() || (is_usual && project.framework == Framework::Unittest);
            if inside.is_empty() || is_run {
                found.tests.push(file);
                found.starts.insert(inside.to_owned());
            }
        }
        found
    }
}

/// Whether a file that is named like a test really may hold tests. A new Django app has an empty `tests.py`. Any class
/// counts, since it may inherit its tests.
fn may_hold_tests(text: &str) -> bool {
    ["class ", "load_tests", "import *"].iter().any(|sign| text.contains(sign))
}
