//! Finds the tests that a changed file can affect. Where the graph does not say, it selects whole projects.

use std::collections::HashMap;
use std::path::Path;

use super::ecosystems::{self, mapped};
use super::manifest::{self, ManifestEdit};
use super::model::discovery::{Discovery, Scope};
use super::model::graph::{GUESSED_DISTANCE, Node, Reach};
use super::model::mentions::Spellings;
use super::model::path;
use super::model::patterns::{BadPattern, Patterns};
use super::model::runner::Unit;
use super::model::tree::FileId;
use crate::paths::{RepoPath, file_name};

/// Directories of prose, and of settings for tools that run no tests.
const INERT_DIRECTORIES: &[&str] = &[
    "docs",
    "doc",
    ".changeset",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".github",
    ".idea",
    ".rulehook",
    ".vscode",
];

/// Prefixes of the names of files at a project's top level that affect no test.
const INERT_NAMES: &[&str] = &[
    "LICENSE",
    "LICENCE",
    "COPYING",
    "NOTICE",
    "AUTHORS",
    "CODEOWNERS",
    ".gitignore",
    ".mailmap",
    ".pre-commit-config.",
    ".readthedocs.",
    "CITATION.cff",
    "mkdocs.y",
];
const PROSE_EXTENSIONS: &[&str] = &["md", "rst", "adoc"];

/// The distance given to tests that only a fallback selects, so that tests with a known dependency run first.
const FALLBACK_DISTANCE: u32 = 8;

#[derive(Debug)]
pub struct ImpactAnalyzer<'a> {
    pub discovery: Discovery<'a>,
    pub manifests: HashMap<FileId, ManifestEdit>,
    ignored: Patterns,
    mappings: Vec<(Patterns, Node)>,
    /// Each symlink in the tree, with the path that it leads to.
    links: Vec<(FileId, RepoPath)>,
}

/// The nodes that depend on a changed file.
#[derive(Debug)]
pub struct Impact {
    pub reach: Reach,
    /// The reason for each starting node other than the file itself, such as "it is configuration".
    pub starts: HashMap<Node, String>,
}

/// A node from which the search for dependents begins.
struct Start {
    node: Node,
    distance: u32,
    reason: Option<String>,
}

impl Start {
    fn new(node: Node, distance: u32, reason: impl Into<String>) -> Self {
        Self { node, distance, reason: Some(reason.into()) }
    }
}

impl<'a> ImpactAnalyzer<'a> {
    pub fn new(
        mut discovery: Discovery<'a>,
        anchor: &Path,
        symlinks: &[RepoPath],
    ) -> Result<Self, BadPattern> {
        for ecosystem in ecosystems::ALL {
            (ecosystem.discover)(&mut discovery);
        }
        let tree = discovery.tree;
        let target = |link: &RepoPath| tree.relative(&tree.locate(link).canonicalize().ok()?);
        Ok(Self {
            mappings: mapped::discover(&mut discovery, anchor)?,
            manifests: manifest::edits(&discovery),
            ignored: Patterns::new(&discovery.settings.ignore, anchor)?,
            links: symlinks.iter().filter_map(|link| Some((tree.find(link)?, target(link)?))).collect(),
            discovery,
        })
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.ignored.matches(self.discovery.tree, path)
    }

    /// Whether a change to `path` could affect a test even though no code mentions that path.
    pub fn matters(&self, path: &str) -> bool {
        !self.is_ignored(path) && !self.is_inert(path)
    }

    /// See [`ManifestEdit::users`]. Returns `None` for any other file too.
    pub fn users_of_manifest(&self, file: FileId) -> Option<&[(FileId, String)]> {
        self.manifests.get(&file)?.users.as_deref()
    }

    /// What a change to `file` affects. `entry` is the node of the part that changed, or the file itself.
    pub fn impact_of(&self, file: FileId, entry: Node) -> Impact {
        let tree = self.discovery.tree;
        let path = tree.path(file);
        let mut starts = Vec::new();
        if !self.is_ignored(path) {
            self.start(file, entry, &mut starts);
            for (link, target) in &self.links {
                if path::within(path, target).is_some() {
                    starts.push(Start::new(*link, 1, format!("{} is a link to it", tree.path(*link))));
                    self.start(*link, *link, &mut starts);
                }
            }
        }
        let reach = self.discovery.graph.reach(starts.iter().map(|start| (start.node, start.distance)));
        Impact {
            reach,
            starts: starts.into_iter().rev().filter_map(|start| Some((start.node, start.reason?))).collect(),
        }
    }

    /// What depends on `file` through code that imports or names it.
    pub fn reach_without_fallback(&self, file: FileId) -> Reach {
        let mut starts = Vec::new();
        self.start(file, file, &mut starts);
        starts.retain(|start| self.discovery.scopes.iter().all(|scope| scope.node != start.node));
        self.discovery.graph.reach(starts.iter().map(|start| (start.node, start.distance)))
    }

    fn start(&self, file: FileId, entry: Node, starts: &mut Vec<Start>) {
        let path = self.discovery.tree.path(file);
        let mut is_mapped = false;
        for (_, node) in self.mappings.iter().filter(|(paths, _)| paths.matches(self.discovery.tree, path)) {
            starts.push(Start::new(*node, 1, "it is mapped under [tests]"));
            is_mapped = true;
        }

        // If no test uses the changed part, the tests that load its file are still selected.
        let known = [entry, file].into_iter().find(|node| self.has_known_tests(path, *node));
        if self.is_inert(path) && !self.reaches_a_test(file, GUESSED_DISTANCE) {
            return self.start_at_mentions(path, true, GUESSED_DISTANCE, starts);
        }
        starts.push(Start { node: known.unwrap_or(file), distance: 0, reason: None });
        if is_mapped {
            return;
        }
        let is_source = ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_source(path));
        self.start_at_mentions(path, !is_source, u32::MAX, starts);
        if let Some(users) = self.users_of_manifest(file) {
            for (user, name) in users {
                starts.push(Start::new(*user, 1, format!("{} uses {name}", self.discovery.tree.path(*user))));
            }
            return;
        }

        let is_configuration = ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_configuration(path));
        let is_sample = path::is_fixture(path) && !self.units().any(|unit| unit.path == path.as_str());
        let why = match known {
            _ if is_configuration => "it is configuration",
            None => "rulehook can't tell which tests use it",
            Some(_) if is_sample => "any test may read a fixture",
            Some(_) => return,
        };
        for scope in self.scopes_of(path) {
            let name = self.discovery.graph.name(scope.node, self.discovery.tree);
            starts.push(Start::new(
                scope.node,
                FALLBACK_DISTANCE,
                format!("{why}, so all of {name} is selected"),
            ));
        }
    }

    /// Whether `node` is known to reach a test of the project around `path`.
    ///
    /// Only tests in the file's own project count. That project may load the file in a way that we can't see, even if
    /// another project imports it.
    fn has_known_tests(&self, path: &str, node: Node) -> bool {
        let is_home =
            |directory: &&str| self.is_project_root(directory) && self.units_in(directory).next().is_some();
        let home = path::ancestors(path).find(is_home).unwrap_or_default();
        self.discovery.graph.reaches_any(node, self.units_in(home).map(|unit| unit.node), GUESSED_DISTANCE)
    }

    fn units_in(&self, directory: &str) -> impl Iterator<Item = &Unit> {
        self.units().filter(move |unit| path::within(&unit.path, directory).is_some())
    }

    fn is_project_root(&self, directory: &str) -> bool {
        directory.is_empty() || self.discovery.scopes.iter().any(|scope| scope.directory == directory)
    }

    /// Adds the source files that mention `path` in a string as starting points, if a test depends on them within the
    /// distance `limit`.
    fn start_at_mentions(&self, path: &str, loosely: bool, limit: u32, starts: &mut Vec<Start>) {
        let spellings = Spellings::of(path);
        for (node, mentions) in &self.discovery.mentions {
            let (distance, what) = match mentions.has_name(&spellings) {
                true => (1, "it"),
                false if loosely && mentions.has_kind(&spellings) => {
                    (FALLBACK_DISTANCE / 2, "its directory or extension")
                }
                false => continue,
            };
            if limit == u32::MAX || self.reaches_a_test(*node, limit) {
                let name = self.discovery.graph.name(*node, self.discovery.tree);
                starts.push(Start::new(*node, distance, format!("{name} names {what}")));
            }
        }
    }

    /// The projects to select whole when nothing more exact is known about `path`.
    fn scopes_of(&self, path: &str) -> Vec<&Scope> {
        let configured: Vec<_> = (ecosystems::ALL.iter())
            .filter(|ecosystem| ecosystem.is_configuration(path) && !path::is_among_tests(path))
            .map(|ecosystem| ecosystem.name)
            .collect();
        let scopes = &self.discovery.scopes;
        let is_own = |scope: &&Scope| configured.contains(&scope.ecosystem);
        let nested = |scope: &&Scope| path::within(&scope.directory, path::parent(path)).is_some();
        let governed: Vec<_> = scopes.iter().filter(is_own).filter(nested).collect();
        if governed.iter().any(|scope| self.reaches_a_test(scope.node, u32::MAX)) && !path::is_fixture(path) {
            return governed;
        }

        let mut chosen: Vec<&Scope> = Vec::new();
        for directory in path::ancestors(path) {
            let owners: Vec<_> = scopes.iter().filter(|scope| scope.directory == directory).collect();
            // A file at a workspace's top level may be used by any of its members.
            let is_innermost = chosen.is_empty();
            let is_member = |scope: &&Scope| {
                path::within(&scope.directory, directory).is_some_and(|rest| is_innermost || rest.is_empty())
                    && owners.iter().any(|owner| owner.ecosystem == scope.ecosystem)
            };
            chosen.extend(scopes.iter().filter(is_member));
            if !owners.is_empty() && chosen.iter().any(|scope| self.reaches_a_test(scope.node, u32::MAX)) {
                break;
            }
        }
        if chosen.is_empty() { scopes.iter().collect() } else { chosen }
    }

    /// Whether `path` is prose or tooling, which affects a test only if some code names it.
    fn is_inert(&self, path: &str) -> bool {
        let is_prose = PROSE_EXTENSIONS.contains(&path::extension(path))
            || INERT_NAMES.iter().any(|start| file_name(path).starts_with(start));
        let is_set_aside = |directory: &str| {
            INERT_DIRECTORIES.contains(&file_name(directory)) && self.is_project_root(path::parent(directory))
        };
        let is_code = ecosystems::ALL.iter().any(|kind| kind.is_source(path) || kind.is_configuration(path));
        let aside = path::ancestors(path).find(|directory| is_set_aside(directory));
        let is_aside = aside.is_some_and(|directory| {
            self.units_in(directory).next().is_none() && (!is_code || file_name(directory).starts_with('.'))
        });
        !path::is_among_tests(path)
            && !path::is_fixture(path)
            && (is_aside || (is_prose && self.is_project_root(path::parent(path))))
    }

    fn units(&self) -> impl Iterator<Item = &Unit> {
        self.discovery.suites.iter().flat_map(|suite| &suite.units)
    }

    fn reaches_a_test(&self, node: Node, limit: u32) -> bool {
        self.discovery.graph.reaches_any(node, self.units().map(|unit| unit.node), limit)
    }
}
