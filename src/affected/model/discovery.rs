//! Everything that the ecosystems found in a repository.

use std::collections::HashMap;
use std::path::Path;

use super::graph::{Graph, Link, Node};
use super::mentions::Mentions;
use super::path;
use super::project_settings::ProjectSettings;
use super::runner::{Launcher, Suite};
use super::tree::{FileId, Tree};
use crate::affected::recording::SourceCache;
use crate::paths::{RepoPath, file_name};
use crate::rules::test_settings::TestSettings;

/// A language and its tools.
#[derive(Debug)]
pub struct Ecosystem {
    pub name: &'static str,
    /// The extensions of the language's source files.
    pub extensions: &'static [&'static str],
    /// The name prefixes of the manifests, lockfiles and settings files. A change to one selects whole projects.
    pub configuration: &'static [&'static str],
    /// A regex for the start of a test. Its first group that matches is the test's name.
    pub test: &'static str,
    /// A regex for what keeps a test from running.
    pub skip: &'static str,
    /// For languages that keep tests beside the code: takes a file's old and new text, and gives the new code with the
    /// old tests.
    pub with_old_tests: Option<fn(&str, &str) -> Option<String>>,
    /// Finds the ecosystem's projects, and adds their dependencies and suites to the [`Discovery`].
    pub discover: fn(&mut Discovery<'_>),
}

impl Ecosystem {
    pub fn is_source(&self, file: &str) -> bool {
        self.extensions.contains(&path::extension(file))
    }

    pub fn is_configuration(&self, file: &str) -> bool {
        self.configuration.iter().any(|start| file_name(file).starts_with(start))
    }
}

/// A project's directory. A changed file in it whose dependents are unknown is assumed to affect `node`.
#[derive(Debug)]
pub struct Scope {
    pub ecosystem: &'static str,
    pub directory: RepoPath,
    pub node: Node,
}

#[derive(Debug)]
pub struct Discovery<'a> {
    pub tree: &'a Tree,
    pub settings: &'a TestSettings,
    pub projects: ProjectSettings<'a>,
    pub graph: Graph,
    pub suites: Vec<Suite>,
    pub scopes: Vec<Scope>,
    /// The file names that each source or settings file spells out in strings.
    pub mentions: Vec<(Node, Mentions)>,
    /// For edits that are known to touch only part of a file, the node of that part.
    pub entries: HashMap<FileId, Node>,
    pub sources: SourceCache,
    /// Why some tests can't be found.
    pub problems: Vec<String>,
}

impl<'a> Discovery<'a> {
    /// `anchor` is the directory of the rules.
    pub fn new(tree: &'a Tree, settings: &'a TestSettings, anchor: &Path) -> Self {
        Self {
            tree,
            settings,
            projects: ProjectSettings::new(settings, tree.relative(anchor).unwrap_or_default()),
            graph: Graph::new(tree),
            suites: Vec::new(),
            scopes: Vec::new(),
            mentions: Vec::new(),
            entries: HashMap::new(),
            sources: SourceCache::default(),
            problems: Vec::new(),
        }
    }

    /// The command that the user set for `suite`, if any.
    pub fn configured_command(&self, suite: &Suite) -> Option<&'a str> {
        let mut commands = self.projects.commands(&suite.directory);
        commands.find(|(runner, _)| runner.to_string() == suite.runner.name()).map(|(_, command)| command)
    }

    /// How to start the runner of `suite`. A copy of the tree uses the real tree's installation.
    pub fn launcher(&self, suite: &Suite) -> Result<Launcher, String> {
        match self.configured_command(suite) {
            Some(text) => Ok(Launcher { text: text.to_owned(), ..Launcher::default() }),
            None => suite.runner.launcher(&self.tree.locate(&suite.directory)),
        }
    }

    /// Adds a graph node for the project in `directory`. A change to a file with no known dependents selects the tests
    /// that depend on this node.
    pub fn project(&mut self, ecosystem: &'static Ecosystem, directory: &str) -> Node {
        let node = self.graph.add_group(format!("the {} project in {}", ecosystem.name, shown(directory)));
        self.scope(ecosystem, directory, node);
        node
    }

    pub fn scope(&mut self, ecosystem: &'static Ecosystem, directory: &str, node: Node) {
        self.scopes.push(Scope { ecosystem: ecosystem.name, directory: RepoPath::new(directory), node });
    }
}

fn shown(directory: &str) -> String {
    format!("{}/", path::shown(directory))
}

/// Nodes that stand for the files in a directory, each made when it is first asked for.
#[derive(Debug, Default)]
pub struct Directories(HashMap<String, Node>);

impl Directories {
    /// The node for `directory`. `member` gives the node, if any, that stands for a file in it.
    pub fn node(
        &mut self,
        discovery: &mut Discovery<'_>,
        directory: &str,
        member: impl Fn(FileId) -> Option<Node>,
    ) -> Node {
        if let Some(node) = self.0.get(directory) {
            return *node;
        }
        let node = discovery.graph.add_group(shown(directory));
        for member in discovery.tree.below(directory).filter_map(member) {
            discovery.graph.link(node, Link::Contains, member);
        }
        self.0.insert(directory.to_owned(), node);
        node
    }
}
