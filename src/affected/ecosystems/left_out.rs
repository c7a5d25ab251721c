//! Projects that the repository's own test command does not reach.

use crate::affected::model::discovery::{Discovery, Ecosystem};
use crate::affected::model::path;
use crate::rules::test_settings::{Project, RunnerName};

/// Whether `directory` lies where projects keep samples of their use.
pub fn is_example(directory: &str) -> bool {
    path::passes_through(directory, &["example", "examples", "sample", "samples", "demo", "demos"])
}

/// Whether the user asked for the tests in `directory`.
pub fn is_turned_on(discovery: &Discovery<'_>, directory: &str) -> bool {
    settings_of(discovery, directory).any(|own| own.enabled.unwrap_or(!own.command.is_empty()))
}

/// Whether the user named a command for `runner` in `directory`, which replaces the project's own.
pub fn has_command(discovery: &Discovery<'_>, directory: &str, runner: RunnerName) -> bool {
    discovery.settings.command.contains_key(&runner)
        || settings_of(discovery, directory).any(|own| own.command.contains_key(&runner))
}

/// Keeps an edit to the code in `directory`, whose tests do not run, from passing on the strength of other tests.
pub fn note_edits(discovery: &mut Discovery<'_>, ecosystem: &Ecosystem, directory: &str) {
    let tree = discovery.tree;
    let is_edited =
        tree.edits.range(tree.below(directory)).any(|(file, _)| ecosystem.is_source(tree.path(*file)));
    if is_edited && settings_of(discovery, directory).all(|own| own.enabled.is_none()) {
        discovery.problems.push(format!(
            "the {} project in {directory}/ changed, and the repository's test command leaves it out. \
             To run its tests, set `enabled = true` under `[tests.project.\"{directory}\"]` in rules.toml",
            ecosystem.name
        ));
    }
}

/// The keys of `[tests.project]` start at the rules file, which may lie below the repository's root.
fn settings_of<'a>(discovery: &'a Discovery<'_>, directory: &'a str) -> impl Iterator<Item = &'a Project> {
    let is_own = move |key: &str| {
        path::follow("", key).is_some_and(|key| key == directory || directory.ends_with(&format!("/{key}")))
    };
    discovery.settings.project.iter().filter(move |(key, _)| is_own(key)).map(|(_, own)| own)
}
