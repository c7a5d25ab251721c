//! Reads pytest's settings, and tells which files they collect.

use std::collections::BTreeMap;

use globset::GlobSet;

use super::command::ProjectCommand;
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::tree::Tree;
use crate::paths::{RepoPath, file_name};

/// Where pytest looks for its settings, in its own order, and the section that holds them.
pub const SETTINGS: &[(&str, &str)] = &[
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

/// One section of settings, with each value split into words.
#[derive(Debug, Default)]
pub struct Section(pub BTreeMap<String, Vec<String>>);

/// The files that pytest collects under one settings file.
pub struct Collection {
    pub directory: RepoPath,
    pub section: Section,
    /// Empty if anything below `directory` is collected.
    pub test_paths: Vec<RepoPath>,
    test_globs: GlobSet,
    names: GlobSet,
    closed_directories: GlobSet,
    doctest_names: GlobSet,
    ignored: Vec<RepoPath>,
}

pub fn section(tree: &Tree, directory: &str) -> Option<Section> {
    SETTINGS.iter().find_map(|(file, name)| {
        let text = tree.read_in(directory, file)?;
        let parse = if file.ends_with(".toml") { Section::of_toml } else { Section::of_ini };
        parse(&text, name).or_else(|| file.contains("pytest.").then(Section::default))
    })
}

pub fn split(value: &str) -> Vec<String> {
    let words = value.split(|character: char| character.is_whitespace() || "=\"',".contains(character));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Section {
    pub fn of_toml(text: &str, name: &str) -> Option<Self> {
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

    pub fn names_django_settings(&self) -> bool {
        self.0.keys().any(|key| key.eq_ignore_ascii_case("DJANGO_SETTINGS_MODULE"))
            || self
                .0
                .values()
                .flatten()
                .any(|word| word == "--ds" || word.ends_with("DJANGO_SETTINGS_MODULE"))
    }

    pub fn words(&self, key: &str) -> &[String] {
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
    pub fn new(tree: &Tree, directory: &str, section: Section) -> Self {
        let resolve = |path: &String| path::follow(directory, path);
        let exists =
            |path: &RepoPath| path.contains('*') || tree.find(path).is_some() || !tree.below(path).is_empty();
        let mut test_paths: Vec<RepoPath> =
            section.words("testpaths").iter().filter_map(resolve).filter(exists).collect();
        // A path in `addopts` makes pytest ignore `testpaths`. But such a word may also be an option's value, so search
        // both.
        let options = section.words("addopts");
        let is_path = |word: &&String| !word.starts_with('-') && resolve(word).is_some_and(|it| exists(&it));
        if !test_paths.is_empty() {
            let is_value = |word: &&String| {
                ["--cov", "--ignore"].iter().any(|it| section.option(it).any(|value| value == *word))
            };
            test_paths
                .extend(options.iter().filter(is_path).filter(|word| !is_value(word)).filter_map(resolve));
        }
        let default_doctests = "test*.txt".to_owned();
        Self {
            directory: RepoPath::new(directory),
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

    /// Takes in the paths on the project's own command line, which replace `testpaths`.
    pub fn follow(&mut self, tree: &Tree, script: &ProjectCommand) {
        self.ignored.extend(script.ignored_paths());
        let paths = script.test_paths(tree);
        if paths.as_ref().is_none_or(|paths| !paths.is_empty()) {
            self.test_paths = paths.unwrap_or_default();
            self.test_globs = GlobSet::empty();
        }
    }

    pub fn is_test_name(&self, file: &str) -> bool {
        let is_named =
            self.names.is_match(file_name(file)) || self.names.is_match(file) || self.is_listed_itself(file);
        is_named && file.ends_with(".py") && !matches!(file_name(file), "conftest.py" | "__init__.py")
    }

    fn is_listed_itself(&self, file: &str) -> bool {
        self.test_paths.iter().any(|listed| listed == file)
    }

    pub fn has_doctests(&self, tree: &Tree, file: &str) -> bool {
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
    pub fn lists(&self, file: &str) -> Option<bool> {
        let is_listed = || self.test_paths.iter().any(|listed| path::within(file, listed).is_some());
        (!self.test_paths.is_empty()).then(|| is_listed() || self.test_globs.is_match(file))
    }

    /// Whether pytest's search for tests reaches `file`, starting from `start` or from the test path that holds it.
    pub fn enters(&self, file: &str, start: &str) -> bool {
        let is_start = |directory: &&str| directory.len() <= start.len() || self.is_listed_itself(directory);
        let is_closed = |directory: &str| {
            self.closed_directories.is_match(file_name(directory))
                || self.closed_directories.is_match(directory)
        };
        !path::ancestors(file).take_while(|directory| !is_start(directory)).any(is_closed)
            && !self.ignored.iter().any(|ignored| path::within(file, ignored).is_some())
    }
}
