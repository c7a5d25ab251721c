//! Works out what an edit to a manifest or lockfile changes, so that the edit need not select every test.

mod dependents;
mod document;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use document::Document;
use serde::Deserialize;

use super::definitions::contains_word;
use super::ecosystems;
use super::model::discovery::Discovery;
use super::model::path;
use super::model::patterns::globs;
use super::model::tree::{EditKind, FileId, Tree};
use crate::paths::file_name;

/// Code that contains one of these words may read its own package's version from the build.
const READS_VERSION: &[&str] = &["CARGO_PKG_VERSION", "crate_version", "clap", "npm_package_version"];

static FORMATS: LazyLock<Formats> =
    LazyLock::new(|| toml::from_str(include_str!("formats.toml")).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Formats {
    tools: Vec<String>,
    runners: Vec<String>,
    format: Vec<Format>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Format {
    names: Vec<String>,
    version: Vec<String>,
    metadata: Vec<String>,
    /// Keys whose last part names the tool that they set up.
    tool_settings: Vec<String>,
    /// Lists of Python requirements.
    requirements: Vec<String>,
    /// Keys whose last part names a package.
    dependencies: Vec<String>,
    /// The key of a lockfile's packages.
    packages: Option<String>,
}

/// What an edit to a manifest changes. This exists only if every part of the edit was understood.
#[derive(Debug, Default)]
struct Changes {
    has_new_version: bool,
    /// The settings of one of `packages` changed.
    sets_up_a_tool: bool,
    packages: BTreeSet<String>,
}

/// The source files that use what the edit to `file` changed, each with the name that it uses.
///
/// Returns `None` if `file` is not a manifest, or if the edit may affect any test.
pub fn users(discovery: &Discovery<'_>, file: FileId) -> Option<Vec<(FileId, String)>> {
    let (tree, path) = (discovery.tree, discovery.tree.path(file));
    let mut changes = changes(tree, file)?;

    let (tools, runners) = (globs(&FORMATS.tools), globs(&FORMATS.runners));
    let commands = || discovery.suites.iter().map(|suite| suite.runner.script_text());
    let is_run = |package: &String| commands().any(|command| contains_word(&command, package));
    if changes.packages.iter().any(is_run) {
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

/// Whether the edit to `file` changes only the required packages, and so has no effect until they are installed.
pub fn asks_only_for_packages(discovery: &Discovery<'_>, file: FileId) -> bool {
    changes(discovery.tree, file).is_some_and(|changes| !changes.has_new_version && !changes.sets_up_a_tool)
}

/// Whether the file at `path` is a lockfile or a list of requirements.
pub fn lists_only_packages(path: &str) -> bool {
    format_of(path)
        .is_some_and(|format| format.packages.is_some() || format.requirements == [document::LINES])
}

fn changes(tree: &Tree, file: FileId) -> Option<Changes> {
    let before = tree.edits.get(&file).filter(|edit| edit.kind == EditKind::Modified)?.before.as_deref()?;
    let path = tree.path(file);
    let format = format_of(path)?;
    let [before, now] = [before, &tree.read(path)?].map(|text| Document::parse(path, text, format));
    before?.changes_to(&now?, format)
}

fn format_of(path: &str) -> Option<&'static Format> {
    static REQUIREMENTS: LazyLock<Format> =
        LazyLock::new(|| Format { requirements: vec![document::LINES.to_owned()], ..Format::default() });
    let name = file_name(path);
    if name.starts_with("requirements") && name.ends_with(".txt") {
        return Some(&REQUIREMENTS);
    }
    FORMATS.format.iter().find(|format| format.names.iter().any(|known| known == name))
}

fn is_settings(path: &str) -> bool {
    ecosystems::ALL.iter().any(|ecosystem| ecosystem.is_configuration(path))
}

/// The source files in and below a manifest's directory. Their text is read when first needed.
struct Sources<'a> {
    tree: &'a Tree,
    files: Vec<FileId>,
    texts: std::cell::OnceCell<Vec<String>>,
}

impl<'a> Sources<'a> {
    fn beside(tree: &'a Tree, manifest: &str) -> Self {
        let owners = || ecosystems::ALL.iter().filter(|ecosystem| ecosystem.is_configuration(manifest));
        let is_source = |file: &FileId| owners().any(|ecosystem| ecosystem.is_source(tree.path(*file)));
        let files = tree.below(path::parent(manifest)).filter(is_source).collect();
        Self { tree, files, texts: Default::default() }
    }

    fn naming(&self, word: &str) -> Vec<(FileId, String)> {
        let read = |file: &FileId| self.tree.read(self.tree.path(*file)).unwrap_or_default();
        let texts = self.texts.get_or_init(|| self.files.iter().map(read).collect());
        let found = self.files.iter().zip(texts).filter(|(_, text)| contains_word(text, word));
        found.map(|(file, _)| (*file, word.to_owned())).collect()
    }
}
