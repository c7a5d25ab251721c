//! Finds the Python projects, their pytest settings, and the files that pytest would collect.

use std::collections::{BTreeMap, HashMap};

use globset::GlobSet;

use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::file_name;

/// Files that make a project wherever they are.
const MANIFESTS: &[&str] = &["pyproject.toml", "setup.py"];

/// Files that make one where no project is yet.
const HINTS: &[&str] =
    &["pytest.ini", "pytest.toml", "setup.cfg", "tox.ini", "requirements.txt", "Pipfile", "manage.py"];

/// Where pytest looks for its settings, in its own order, and the section that holds them.
const SETTINGS: &[(&str, &str)] = &[
    ("pytest.toml", "pytest"),
    (".pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    (".pytest.ini", "pytest"),
    ("pyproject.toml", "tool.pytest.ini_options"),
    ("pyproject.toml", "tool.pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
];

/// pytest's defaults.
const PYTHON_FILES: &[&str] = &["test_*.py", "*_test.py"];
const NO_RECURSE: &[&str] = &["*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv"];

#[derive(Debug, Default)]
pub struct Project {
    pub directory: String,
    /// No file marks it: it is only where pytest would be started.
    pub is_implied: bool,
    /// The files that pytest would collect.
    pub tests: Vec<FileId>,
    /// Those among them that are there for their doctests.
    pub doctests: Vec<FileId>,
    /// The directories that its settings put on `sys.path`.
    pub import_roots: Vec<String>,
    /// The words of its pytest settings and entry points. Some name modules that every run loads.
    pub words: Vec<String>,
    /// It builds an extension module from Rust.
    pub has_rust: bool,
}

/// One section of settings, with each value split into words.
#[derive(Debug, Default)]
struct Section(BTreeMap<String, Vec<String>>);

/// Which files one set of settings collects.
struct Collection {
    directory: String,
    section: Section,
    /// Empty if anything below `directory` is collected.
    test_paths: Vec<String>,
    test_globs: GlobSet,
    names: GlobSet,
    closed_directories: GlobSet,
    doctest_names: GlobSet,
    ignored: Vec<String>,
}

/// The projects, outermost first. The first is at the root, if only by implication.
pub fn find(tree: &Tree, python_files: &[FileId]) -> Vec<Project> {
    let mut projects: Vec<Project> =
        directories(tree).into_iter().map(|directory| project(tree, directory)).collect();
    if projects.first().is_none_or(|first| !first.directory.is_empty()) {
        projects.insert(0, Project { is_implied: true, ..Project::default() });
    }
    let names: Vec<&str> = SETTINGS.iter().map(|(name, _)| *name).collect();
    let configured = tree.directories_with(&names).into_iter();
    let collections: HashMap<&str, Collection> = configured
        .filter_map(|directory| {
            Some((directory, Collection::new(tree, directory, section(tree, directory)?)))
        })
        .collect();
    let default = Collection::new(tree, "", Section::default());

    for project in &mut projects {
        let own = collections.iter().filter(|(directory, _)| {
            path::within(&project.directory, directory).is_some()
                || path::parent(directory) == project.directory
        });
        for (directory, collection) in own {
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
            // A workspace that lists its members' tests runs them together.
            Some(true) if is_inherited => owner(&projects, &path::child(&collection.directory, "-")),
            Some(false) if !is_inherited => continue,
            _ => innermost,
        };
        if collection
            .enters(path, if is_inherited { &projects[runs_from].directory } else { &collection.directory })
        {
            projects[runs_from].tests.push(file);
            projects[runs_from].doctests.extend((!is_test).then_some(file));
        }
    }
    projects
}

/// The place of the innermost project around `file`.
pub fn owner(projects: &[Project], file: &str) -> usize {
    projects.iter().rposition(|project| path::within(file, &project.directory).is_some()).unwrap_or_default()
}

fn directories(tree: &Tree) -> Vec<&str> {
    let mut found: Vec<&str> = Vec::new();
    for directory in tree.directories_with(MANIFESTS) {
        let inside = found.iter().rev().find_map(|outer| path::within(directory, outer));
        // A sample project among another's tests, or a module that happens to be called `setup`.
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
    let read = |name| tree.read(&path::child(directory, name)).unwrap_or_default();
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
    Project { directory: directory.to_owned(), words, has_rust, ..Project::default() }
}

fn section(tree: &Tree, directory: &str) -> Option<Section> {
    SETTINGS.iter().find_map(|(file, name)| {
        let text = tree.read(&path::child(directory, file))?;
        let section = if file.ends_with(".toml") {
            Section::of_toml(&text, name)
        } else {
            Section::of_ini(&text, name)
        };
        section.or_else(|| file.contains("pytest.").then(Section::default))
    })
}

fn split(value: &str) -> Vec<String> {
    let words = value.split(|character: char| character.is_whitespace() || "=\"',".contains(character));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Section {
    fn of_toml(text: &str, name: &str) -> Option<Self> {
        fn words(value: &toml::Value) -> Vec<String> {
            match value {
                toml::Value::String(text) => split(text),
                toml::Value::Array(values) => values.iter().flat_map(words).collect(),
                toml::Value::Table(table) => table.values().flat_map(words).collect(),
                _ => Vec::new(),
            }
        }
        let document =
            toml::Value::Table(text.contains(name.rsplit('.').next()?).then(|| text.parse().ok())??);
        let table = name.split('.').try_fold(&document, |value, key| value.get(key))?.as_table()?;
        Some(Self(table.iter().map(|(key, value)| (key.clone(), words(value))).collect()))
    }

    fn of_ini(text: &str, name: &str) -> Option<Self> {
        let mut lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
        lines.find(|line| line.trim() == format!("[{name}]"))?;
        let (mut section, mut key) = (Self::default(), "");
        for mut line in lines.take_while(|line| !line.starts_with('[')) {
            if let Some((name, value)) =
                line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t']))
            {
                (key, line) = (name.trim(), value);
            }
            section.0.entry(key.to_owned()).or_default().extend(split(line));
        }
        Some(section)
    }

    fn words(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// The words that follow `option` in `addopts`.
    fn option(&self, option: &str) -> impl Iterator<Item = &String> {
        self.words("addopts").windows(2).filter(move |pair| pair[0] == option).map(|pair| &pair[1])
    }

    fn globs(&self, key: &str, default: &[&str]) -> GlobSet {
        self.0.get(key).map_or_else(|| globs(default), |words| globs(words.iter().map(|glob| anywhere(glob))))
    }
}

/// pytest matches a pattern with a slash against the end of the path.
fn anywhere(glob: &str) -> String {
    if glob.contains('/') { format!("**/{}", glob.trim_end_matches('/')) } else { glob.to_owned() }
}

impl Collection {
    fn new(tree: &Tree, directory: &str, section: Section) -> Self {
        let resolve = |path: &String| path::follow(directory, path);
        let exists =
            |path: &String| path.contains('*') || tree.find(path).is_some() || !tree.below(path).is_empty();
        let test_paths: Vec<String> =
            section.words("testpaths").iter().filter_map(resolve).filter(exists).collect();
        let default_doctests = "test*.txt".to_owned();
        Self {
            directory: directory.to_owned(),
            test_globs: globs(
                test_paths.iter().filter(|path| path.contains('*')).map(|glob| format!("{glob}{{,/**}}")),
            ),
            test_paths,
            names: section.globs("python_files", PYTHON_FILES),
            closed_directories: section.globs("norecursedirs", NO_RECURSE),
            doctest_names: globs(section.option("--doctest-glob").chain([&default_doctests])),
            ignored: section.option("--ignore").filter_map(resolve).collect(),
            section,
        }
    }

    fn is_test_name(&self, file: &str) -> bool {
        let is_named =
            self.names.is_match(file_name(file)) || self.names.is_match(file) || self.is_listed_itself(file);
        is_named && file.ends_with(".py") && !matches!(file_name(file), "conftest.py" | "__init__.py")
    }

    fn is_listed_itself(&self, file: &str) -> bool {
        self.test_paths.iter().any(|listed| listed == file)
    }

    fn has_doctests(&self, tree: &Tree, file: &str) -> bool {
        let is_collected = match file.ends_with(".py") {
            true => self
                .section
                .words("addopts")
                .iter()
                .any(|word| word.ends_with("doctest-modules") || word == "--xdoctest"),
            false => self.doctest_names.is_match(file_name(file)) || self.is_listed_itself(file),
        };
        is_collected && tree.read(file).is_some_and(|text| text.contains(">>>"))
    }

    /// Whether `testpaths` takes in `file`, if it is set.
    fn lists(&self, file: &str) -> Option<bool> {
        let is_listed = || self.test_paths.iter().any(|listed| path::within(file, listed).is_some());
        (!self.test_paths.is_empty()).then(|| is_listed() || self.test_globs.is_match(file))
    }

    /// Whether a search from `start`, or from the test path that holds `file`, gets to it.
    fn enters(&self, file: &str, start: &str) -> bool {
        let is_start = |directory: &&str| directory.len() <= start.len() || self.is_listed_itself(directory);
        let is_closed = |directory: &str| {
            self.closed_directories.is_match(file_name(directory))
                || self.closed_directories.is_match(directory)
        };
        !path::ancestors(file).take_while(|directory| !is_start(directory)).any(is_closed)
            && !self.ignored.iter().any(|ignored| path::within(file, ignored).is_some())
    }
}
