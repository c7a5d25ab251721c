//! Works out what an edit to a manifest or lockfile changes, so that the edit need not select every test.

mod dependents;
mod document;
mod lockfile;
mod sources;

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use document::{Document, Syntax};
use serde::Deserialize;
use sources::Sources;

use super::definitions::contains_word;
use super::ecosystems;
use super::model::discovery::Discovery;
use super::model::path;
use super::model::patterns::globs;
use super::model::tree::{EditKind, FileId, Tree};
use crate::paths::file_name;

/// Code that contains one of these words may read its own package's version from the build.
const READS_VERSION: &[&str] = &["CARGO_PKG_VERSION", "crate_version", "clap", "npm_package_version"];

/// The programs through which a test may run a script of `package.json`.
const SCRIPT_RUNNERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];

static FORMATS: LazyLock<Formats> =
    LazyLock::new(|| toml::from_str(include_str!("formats.toml")).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Formats {
    tools: Vec<String>,
    runners: Vec<String>,
    other_lockfiles: Vec<String>,
    format: Vec<Format>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Format {
    names: Vec<String>,
    syntax: Syntax,
    version: Vec<String>,
    metadata: Vec<String>,
    /// Keys whose last part names the tool that they set up.
    tool_settings: Vec<String>,
    /// Keys whose last part names a command.
    scripts: Vec<String>,
    /// Keys that decide what an import of the package gives.
    entry_points: Vec<String>,
    /// Lists of Python requirements.
    requirements: Vec<String>,
    /// Keys whose last part names a package.
    dependencies: Vec<String>,
    /// The keys of a lockfile's packages.
    packages: Vec<String>,
    keys: lockfile::Keys,
}

/// What an edit to a manifest changes. This exists only if every part of the edit was understood.
#[derive(Debug, Default)]
struct Changes {
    own_name: Option<String>,
    has_new_version: bool,
    /// The old and the new paths in the entry points that changed.
    entry_points: BTreeSet<String>,
    scripts: Vec<Script>,
    /// The settings of one of `packages` changed.
    sets_up_a_tool: bool,
    packages: BTreeSet<String>,
}

#[derive(Debug)]
struct Script {
    name: String,
    /// `None` if the script was removed.
    text: Option<String>,
}

/// What the edit to one manifest or lockfile means for the tests.
#[derive(Debug)]
pub struct ManifestEdit {
    /// The source files that use what changed, each with the name that it uses. `None` if any test may be affected.
    pub users: Option<Vec<(FileId, String)>>,
    /// Only the required packages changed, so the edit has no effect until they are installed.
    pub asks_only_for_packages: bool,
}

/// The edited manifests and lockfiles whose edits are understood.
pub fn edits(discovery: &Discovery<'_>) -> HashMap<FileId, ManifestEdit> {
    let tree = discovery.tree;
    let read = |file: FileId| {
        let Some(changes) = changes(tree, file) else {
            return is_lockfile(tree.path(file))
                .then_some(ManifestEdit { users: None, asks_only_for_packages: true });
        };
        let has_other_changes = changes.has_new_version
            || !changes.entry_points.is_empty()
            || changes.sets_up_a_tool
            || !changes.scripts.is_empty();
        Some(ManifestEdit {
            users: users(discovery, file, changes),
            asks_only_for_packages: !has_other_changes,
        })
    };
    let modified = tree.edits.iter().filter(|(_, edit)| edit.kind == EditKind::Modified);
    modified.filter_map(|(&file, _)| Some((file, read(file)?))).collect()
}

fn users(discovery: &Discovery<'_>, file: FileId, mut changes: Changes) -> Option<Vec<(FileId, String)>> {
    let (tree, path) = (discovery.tree, discovery.tree.path(file));
    let (tools, runners) = (globs(&FORMATS.tools), globs(&FORMATS.runners));
    let commands = || discovery.suites.iter().map(|suite| suite.runner.script_text());
    let is_run = |package: &String| commands().any(|command| contains_word(&command, package));
    // A package manager runs `pretest` and its like unasked, and a script may call others by a pattern.
    let is_script_run = |Script { name, text }: &Script| {
        ["test", "pretest", "posttest"].contains(&name.as_str())
            || is_run(name)
            || text.as_ref().is_some_and(|text| commands().any(|command| command.contains(text)))
    };
    if changes.packages.iter().any(is_run) || changes.scripts.iter().any(is_script_run) {
        return None;
    }
    // A lockfile also lists the project's own packages. Skip those entries, since they repeat the manifest.
    let own = dependents::own_packages(tree);
    changes.packages.retain(|package| !own.contains(package));

    let sources = Sources::beside(tree, path);
    let mut users = Vec::new();
    if changes.has_new_version {
        users.extend(READS_VERSION.iter().flat_map(|word| sources.naming(word)));
    }
    if !changes.scripts.is_empty() {
        users.extend(SCRIPT_RUNNERS.iter().flat_map(|program| sources.starting(program)));
    }
    if !changes.entry_points.is_empty() {
        // Tests reach a build by the package's name or directory, but a source file in many more ways.
        if changes.entry_points.iter().any(|entry| leads_to_source(tree, path, entry)) {
            return None;
        }
        users.extend(Sources::anywhere(tree, path).importing(changes.own_name.as_deref()?, path));
    }
    let graph = (!changes.packages.is_empty()).then(|| dependents::Graph::near(tree, path)).flatten();
    for package in &changes.packages {
        let is_tool = tools.is_match(package);
        let affected = match &graph {
            Some(graph) => &graph.with_dependents(package) - &own,
            None if is_tool => BTreeSet::from([package.clone()]),
            None => return None,
        };
        let loaded: Vec<&String> = affected.iter().filter(|package| !tools.is_match(package)).collect();
        if loaded.iter().any(|package| runners.is_match(package)) || affected.iter().any(is_run) {
            return None;
        }
        let modules = affected.iter().flat_map(|package| dependents::module_names(graph.as_ref(), package));
        let found: Vec<_> = modules.flat_map(|module| sources.naming(&module)).collect();
        // A package that no file names may still be loaded by convention, as a database driver is.
        let is_only_for_tools = affected.iter().any(|package| tools.is_match(package))
            && graph.as_ref().is_none_or(|graph| graph.roots(&affected).all(|root| tools.is_match(root)));
        if (found.is_empty() && !is_only_for_tools)
            || found.iter().any(|(file, _)| is_settings(tree.path(*file)))
        {
            return None;
        }
        users.extend(found);
    }
    Some(users)
}

/// Whether an `entry` point of `manifest` may be a file that git tracks. It may lack its extension, or be a pattern.
fn leads_to_source(tree: &Tree, manifest: &str, entry: &str) -> bool {
    let start =
        path::follow(path::parent(manifest), entry.split('*').next().unwrap_or(entry)).unwrap_or_default();
    let mut files = tree.below(path::parent(&start)).map(|file| tree.path(file));
    files.any(|file| file.starts_with(start.as_str()) && file != manifest)
}

/// Whether the file at `path` is a lockfile or a list of requirements.
pub fn lists_only_packages(path: &str) -> bool {
    is_lockfile(path) || format_of(path).is_some_and(|format| matches!(format.syntax, Syntax::Lines))
}

fn is_lockfile(path: &str) -> bool {
    FORMATS.other_lockfiles.iter().any(|name| name == file_name(path))
        || format_of(path).is_some_and(|format| !format.packages.is_empty())
}

fn changes(tree: &Tree, file: FileId) -> Option<Changes> {
    let before = tree.edits.get(&file)?.before.as_deref()?;
    let path = tree.path(file);
    let format = format_of(path)?;
    let [before, now] = [before, &tree.read(path)?].map(|text| Document::parse(text, format));
    before?.changes_to(&now?, format)
}

fn format_of(path: &str) -> Option<&'static Format> {
    static REQUIREMENTS: LazyLock<Format> = LazyLock::new(|| Format {
        syntax: Syntax::Lines,
        requirements: vec![document::LINES.to_owned()],
        ..Format::default()
    });
    let name = file_name(path);
    if name.starts_with("requirements") && name.ends_with(".txt") {
        return Some(&REQUIREMENTS);
    }
    FORMATS.format.iter().find(|format| format.names.iter().any(|known| known == name))
}

fn is_settings(path: &str) -> bool {
    ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_configuration(path))
}
