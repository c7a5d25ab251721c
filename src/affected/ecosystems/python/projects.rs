//! Finds the Python projects, their settings, and the files that their runners would collect.

use std::collections::HashMap;

use super::collection::{Collection, SETTINGS, Section, section, split};
use super::command::ProjectCommand;
use super::framework::{self, Framework, UnittestTests};
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::project_settings::ProjectSettings;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::RepoPath;

/// Files that make a project wherever they are.
const MANIFESTS: &[&str] = &["pyproject.toml", "setup.py"];

/// Files that mark a project, unless they lie inside another project.
const HINTS: &[&str] =
    &["pytest.ini", "pytest.toml", "setup.cfg", "tox.ini", "requirements.txt", "Pipfile", "manage.py"];

#[derive(Debug, Default)]
pub struct Project {
    pub directory: RepoPath,
    /// No file marks this project. It is only the directory in which pytest would be started.
    pub is_implied: bool,
    pub framework: Framework,
    /// The test command that the project declares, unless the user has set another.
    pub script: Option<ProjectCommand>,
    /// The directory of the project's Django `manage.py`.
    pub manage_directory: Option<String>,
    /// The directories in which unittest's discovery starts, relative to the project.
    pub discovery_starts: Vec<String>,
    pub has_pytest_settings: bool,
    /// The project's pytest settings name a Django settings module.
    pub has_django_settings: bool,
    /// The files that the project's test runner would collect.
    pub tests: Vec<FileId>,
    /// The files in `tests` that are collected only for their doctests.
    pub doctests: Vec<FileId>,
    /// The directories that the project's settings put on `sys.path`.
    pub import_roots: Vec<RepoPath>,
    /// The words in the project's pytest settings and entry points. Some name modules that every run loads.
    pub words: Vec<String>,
    /// The project builds an extension module from Rust.
    pub has_rust: bool,
}

/// The Python projects, outermost first. The first is always at the repository's root, even if no file marks a project
/// there.
pub fn find(tree: &Tree, settings: &ProjectSettings<'_>, python_files: &[FileId]) -> Vec<Project> {
    let mut projects: Vec<Project> =
        directories(tree).into_iter().map(|directory| project(tree, directory)).collect();
    if projects.first().is_none_or(|first| !first.directory.is_empty()) {
        projects.insert(0, Project { is_implied: true, ..Project::default() });
    }
    let names: Vec<&str> = SETTINGS.iter().map(|(name, _)| *name).collect();
    let configured = tree.directories_with(&names).into_iter();
    let mut collections: HashMap<String, Collection> = configured
        .filter_map(|directory| {
            Some((directory.to_owned(), Collection::new(tree, directory, section(tree, directory)?)))
        })
        .collect();
    let default = Collection::new(tree, "", Section::default());

    for project in &mut projects {
        let own = collections.iter().filter(|(directory, _)| {
            path::within(&project.directory, directory).is_some()
                || path::parent(directory) == project.directory
        });
        for (directory, collection) in own {
            project.has_pytest_settings = true;
            project.has_django_settings |= collection.section.names_django_settings();
            let roots = collection.section.words("pythonpath").iter();
            project.import_roots.extend(roots.filter_map(|root| path::follow(directory, root)));
            project.words.extend(
                collection
                    .section
                    .0
                    .iter()
                    .filter(|(key, _)| *key != "markers")
                    .flat_map(|(_, words)| words.clone()),
            );
        }
    }

    let mut own_files = vec![Vec::new(); projects.len()];
    python_files.iter().for_each(|file| own_files[owner(&projects, tree.path(*file))].push(*file));
    for (project, files) in projects.iter_mut().zip(&own_files).filter(|(_, files)| !files.is_empty()) {
        project.choose_runner(tree, settings, files);
    }
    for project in projects.iter().filter(|project| project.framework == Framework::Pytest) {
        let Some(script) = &project.script else { continue };
        let inherited = path::upward(&project.directory).find_map(|directory| section(tree, directory));
        let new = || Collection::new(tree, &project.directory, inherited.unwrap_or_default());
        collections.entry(project.directory.to_string()).or_insert_with(new).follow(tree, script);
    }

    let has_text_tests = collections
        .values()
        .any(|collection| collection.section.0.contains_key("addopts") || !collection.test_paths.is_empty());
    let texts = if has_text_tests { tree.with_extension(&["txt", "rst", "md"]) } else { Vec::new() };
    for &file in python_files.iter().chain(&texts) {
        let path = tree.path(file);
        let collection =
            path::ancestors(path).find_map(|directory| collections.get(directory)).unwrap_or(&default);
        let is_test = collection.is_test_name(path);
        if !is_test && !collection.has_doctests(tree, path) {
            continue;
        }
        let innermost = owner(&projects, path);
        let is_inherited = path::within(&collection.directory, &projects[innermost].directory).is_none();
        let runs_from = match collection.lists(path) {
            // If the parent's `testpaths` include this project's tests, they run as part of the parent's suite.
            Some(true) if is_inherited => owner(&projects, &path::child(&collection.directory, "-")),
            Some(false) if !is_inherited => continue,
            _ => innermost,
        };
        if projects[runs_from].framework == Framework::Pytest
            && collection.enters(
                path,
                if is_inherited { &projects[runs_from].directory } else { &collection.directory },
            )
        {
            projects[runs_from].tests.push(file);
            projects[runs_from].doctests.extend((!is_test).then_some(file));
        }
    }
    projects
}

impl Project {
    /// Chooses the project's framework and command. pytest's files are found later, since a workspace can share them.
    fn choose_runner(&mut self, tree: &Tree, settings: &ProjectSettings<'_>, files: &[FileId]) {
        self.manage_directory = framework::manage_directory(tree, self, files);
        let script = ProjectCommand::find(tree, &self.directory);
        let used = script.as_ref().and_then(ProjectCommand::framework);
        let used = used.unwrap_or_else(|| Framework::detect(tree, self, files));
        let configured = Framework::configured(settings, &self.directory);
        self.framework = configured.first().copied().filter(|_| !configured.contains(&used)).unwrap_or(used);
        self.script = script.filter(|_| configured.is_empty());
        if self.framework != Framework::Pytest {
            let discovery = UnittestTests::new(tree, self, files);
            self.tests = discovery.tests;
            self.discovery_starts = discovery.starts.into_iter().collect();
        }
    }
}

/// Whether a uv workspace has the project in `directory` as a member.
pub fn is_member(tree: &Tree, directory: &str) -> bool {
    let has_as_member = |outer: &str| {
        let manifest = tree.read_in(outer, "pyproject.toml").unwrap_or_default();
        let workspace = Section::of_toml(&manifest, "tool.uv.workspace").unwrap_or_default();
        let lists =
            |key| globs(workspace.words(key)).is_match(path::within(directory, outer).unwrap_or_default());
        lists("members") && !lists("exclude")
    };
    path::ancestors(directory).any(has_as_member)
}

/// The place of the innermost project around `file`.
pub fn owner(projects: &[Project], file: &str) -> usize {
    projects.iter().rposition(|project| path::within(file, &project.directory).is_some()).unwrap_or_default()
}

fn directories(tree: &Tree) -> Vec<&str> {
    let mut found: Vec<&str> = Vec::new();
    for directory in tree.directories_with(MANIFESTS) {
        let inside = found.iter().rev().find_map(|outer| path::within(directory, outer));
        // Skip a manifest that belongs to a test fixture, and a `setup.py` that is only an ordinary module.
        let is_sample = inside.is_some_and(path::is_among_tests);
        let is_package = tree.has(directory, "__init__.py") && !tree.has(directory, "pyproject.toml");
        if !(is_sample || (is_package && inside.is_some())) {
            found.push(directory);
        }
    }
    for hinted in tree.directories_with(HINTS) {
        let is_part =
            |directory: &&str| path::is_among_tests(directory) || path::passes_through(directory, &["docs"]);
        let directory = path::upward(hinted).find(|directory| !is_part(directory)).unwrap_or_default();
        if !found.iter().any(|outer| path::within(directory, outer).is_some()) {
            found.push(directory);
        }
    }
    found.sort_unstable();
    found
}

fn project(tree: &Tree, directory: &str) -> Project {
    let read = |name| tree.read_in(directory, name).unwrap_or_default();
    let (manifest, setup) = (read("pyproject.toml"), read("setup.py") + &read("setup.cfg"));
    let sections =
        ["project.entry-points", "tool.poetry.plugins"].map(|name| Section::of_toml(&manifest, name));
    let mut words: Vec<String> =
        sections.into_iter().flatten().flat_map(|section| section.0.into_values()).flatten().collect();
    if let Some((_, after)) = setup.split_once("pytest11") {
        words.extend(after.lines().take(4).flat_map(split));
    }
    let has_rust = ["maturin", "setuptools-rust", "setuptools_rust"]
        .iter()
        .any(|tool| manifest.contains(tool) || setup.contains(tool));
    Project { directory: RepoPath::new(directory), words, has_rust, ..Project::default() }
}
