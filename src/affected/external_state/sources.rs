//! Gathers the text that a suite runs: its command, its set-up, its tests, and the code that they load.

use std::collections::HashSet;

use rayon::prelude::*;

use super::table::{Language, SourceKind, TABLE};
use crate::affected::ecosystems::task_runner::Recipe;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::graph::GUESSED_DISTANCE;
use crate::affected::model::path;
use crate::affected::model::runner::Suite;
use crate::affected::model::tree::{FileId, Tree};

/// Larger files are generated, or hold data.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The text of one file or command, without its comment lines.
#[derive(Debug)]
pub struct Source {
    /// The source's name in messages. For a file, this is its path.
    pub name: String,
    pub text: String,
    pub role: SourceKind,
    /// Set for a helper, which is part of the suite only if a test loads it.
    helper: Option<FileId>,
}

/// A file of the project's code.
#[derive(Debug)]
pub struct Code {
    pub file: FileId,
    pub text: String,
}

#[derive(Debug)]
pub struct Sources<'a> {
    pub tree: &'a Tree,
    pub suite: &'a Suite,
    discovery: &'a Discovery<'a>,
    languages: Vec<&'static Language>,
    all: Vec<Source>,
}

impl<'a> Sources<'a> {
    pub fn gather(discovery: &'a Discovery<'a>, suite: &'a Suite, command: &str) -> Self {
        let runner = suite.runner.name();
        let languages = match TABLE.languages.iter().find(|language| language.runners.contains(&runner)) {
            Some(language) => vec![language],
            None => TABLE.languages.iter().collect(),
        };
        let mut sources = Self { tree: discovery.tree, suite, discovery, languages, all: Vec::new() };
        sources.add_command(command);
        sources.add_settings();
        sources.add_tests();
        sources.add_named_setup();
        sources
    }

    /// The suite's own sources for which `is_wanted` holds, the command first.
    pub fn matching(&self, is_wanted: impl Fn(&Source) -> bool) -> impl Iterator<Item = &Source> {
        (self.all.iter())
            .filter(move |source| is_wanted(source) && source.helper.is_none_or(|file| self.loads(file)))
    }

    pub fn any(&self, is_wanted: impl Fn(&Source) -> bool) -> bool {
        self.matching(is_wanted).next().is_some()
    }

    /// The files in the suite's language, its tests apart, for whose text `is_wanted` holds.
    pub fn code(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> Vec<Code> {
        // Imports can lead to any package of a workspace.
        let directory = if self.suite.runner.runs_parts() { "" } else { &self.suite.directory };
        let tree = self.tree;
        let units = self.unit_paths();
        let files: Vec<FileId> = (tree.below(directory))
            .filter(|file| self.is_source(tree.path(*file)) && !units.contains(tree.path(*file).as_str()))
            .collect();
        let read_code = |file| Some(Code { file, text: read(tree, tree.path(file))? });
        files.into_par_iter().filter_map(read_code).filter(|code| is_wanted(&code.text)).collect()
    }

    /// Whether a test loads `file`. A command that runs whole may load anything in its directory.
    pub fn loads(&self, file: FileId) -> bool {
        if !self.suite.runner.runs_parts() {
            return !TABLE.foreign_paths.is_match(self.tree.path(file));
        }
        self.discovery.graph.reaches_any(
            file,
            self.suite.units.iter().map(|unit| unit.node),
            GUESSED_DISTANCE,
        )
    }

    /// Whether what `source` sets up holds while `other` runs.
    pub fn is_in_force(&self, source: &Source, other: &Source) -> bool {
        if source.role == SourceKind::Command || source.name == other.name {
            return true;
        }
        // Set-up in a file can't protect the test command, which runs earlier. Nor can set-up in one test protect
        // another.
        if other.role == SourceKind::Command || self.suite.units.iter().any(|unit| unit.path == source.name) {
            return false;
        }
        !source.name.ends_with("conftest.py")
            || path::within(&other.name, path::parent(&source.name)).is_some()
    }

    fn is_source(&self, file: &str) -> bool {
        let extension = path::extension(file);
        self.languages.iter().any(|language| language.extensions.iter().any(|known| known == extension))
    }

    fn unit_paths(&self) -> HashSet<&'a str> {
        self.suite.units.iter().map(|unit| unit.path.as_str()).collect()
    }

    fn add(&mut self, name: &str, text: String, role: SourceKind) {
        self.all.push(Source { name: name.to_owned(), text, role, helper: None });
    }

    /// Adds the command, with the shell scripts and the `test` target that it names.
    fn add_command(&mut self, command: &str) {
        self.add("its command", command.to_owned(), SourceKind::Command);
        let words: Vec<&str> = words(command).collect();
        for word in words.iter().filter(|word| word.ends_with(".sh")) {
            if let Some(script) = path::follow(&self.suite.directory, word)
                && let Some(text) = read(self.tree, &script)
            {
                self.add(&script, text, SourceKind::Command);
            }
        }
        if let Some(recipe) = Recipe::find(self.tree, &self.suite.directory)
            && words.contains(&recipe.program)
            && words.contains(&"test")
        {
            self.add("its `test` target", recipe.text, SourceKind::Command);
        }
    }

    fn add_settings(&mut self) {
        for name in self.languages.clone().into_iter().flat_map(|language| &language.settings) {
            let file = path::child(&self.suite.directory, name);
            if let Some(text) = read(self.tree, &file) {
                self.add(&file, test_sections(name, text), SourceKind::Setup);
            }
        }
    }

    /// Adds the set-up files that the command or the runner's settings name.
    fn add_named_setup(&mut self) {
        let settings =
            self.all.iter().filter(|source| source.role != SourceKind::Tests && source.helper.is_none());
        let named = settings.flat_map(|source| TABLE.names_setup.matches(&source.text)).flat_map(words);
        let files: Vec<_> = named
            .filter_map(|word| path::follow(&self.suite.directory, word.trim_start_matches("<rootDir>")))
            .filter(|file| self.is_source(file))
            .collect();
        for file in files {
            if let Some(text) = read(self.tree, &file) {
                self.all.retain(|source| source.name != *file);
                self.add(&file, text, SourceKind::Setup);
            }
        }
    }

    fn add_tests(&mut self) {
        let (tree, units) = (self.tree, self.unit_paths());
        let inline =
            if let [language] = self.languages[..] { language.inline_tests.as_deref() } else { None };
        let directory = self.suite.directory.as_str();
        let files: Vec<FileId> =
            tree.below(directory).filter(|file| self.is_source(tree.path(*file))).collect();
        let source = |file: FileId| {
            let name = tree.path(file);
            let within = path::within(name, directory)?;
            let is_unit = units.contains(name.as_str());
            let is_setup = TABLE.setup_paths.is_match(within);
            let text = if is_setup || TABLE.test_paths.is_match(within) || (is_unit && inline.is_none()) {
                read(tree, name)?
            } else {
                let start = inline?;
                read(tree, name)?.split_once(start)?.1.to_owned()
            };
            let is_own_setup = is_setup && !within.contains('/') && !TABLE.foreign_paths.is_match(within);
            let role = if is_setup { SourceKind::Setup } else { SourceKind::Tests };
            Some(Source {
                name: name.to_string(),
                text,
                role,
                helper: (!is_unit && !is_own_setup).then_some(file),
            })
        };
        let mut found: Vec<Source> = files.into_par_iter().filter_map(source).collect();
        found.sort_by_key(|source| source.role == SourceKind::Tests);
        self.all.extend(found);
    }
}

/// The words of a command, closely enough to find the files that it names.
pub fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "=;&|'\"`".contains(c)).filter(|word| !word.is_empty())
}

/// The text of the file at `path`, without its comment lines.
pub fn read(tree: &Tree, path: &str) -> Option<String> {
    if tree.locate(path).metadata().ok()?.len() > MAX_FILE_BYTES {
        return None;
    }
    let is_comment = |line: &str| {
        ["#", "//", "/*", "* ", "<!--", ">>>"].iter().any(|start| line.starts_with(start))
            && !line.starts_with("#[")
    };
    Some(
        tree.read(path)?.lines().filter(|line| !is_comment(line.trim_start())).collect::<Vec<_>>().join("\n"),
    )
}

/// Python's settings files serve many tools, and list dependencies. Only pytest's sections say how tests run.
fn test_sections(name: &str, text: String) -> String {
    if !["pyproject.toml", "setup.cfg", "tox.ini"].contains(&name) {
        return text;
    }
    let mut is_wanted = false;
    let mut kept = Vec::new();
    for line in text.lines() {
        if line.starts_with('[') {
            is_wanted = line.contains("pytest");
        }
        if is_wanted {
            kept.push(line);
        }
    }
    kept.join("\n")
}
