//! Projects that the repository's own test command does not reach.

use crate::affected::model::discovery::{Discovery, Ecosystem};
use crate::affected::model::path;
use crate::rules::test_settings::RunnerName;

/// Whether `directory` lies where projects keep samples of their use.
pub fn is_example(directory: &str) -> bool {
    path::passes_through(directory, &["example", "examples", "sample", "samples", "demo", "demos"])
}

/// Whether the user named a command for `runner` in `directory`, which replaces the project's own.
pub fn has_command(discovery: &Discovery<'_>, directory: &str, runner: RunnerName) -> bool {
    discovery.projects.commands(directory).any(|(own, _)| own == runner)
}

/// Makes an edit in `directory` count as not verified. Its own tests are not run, so a pass of other tests says nothing
/// about it.
pub fn note_edits(discovery: &mut Discovery<'_>, ecosystem: &Ecosystem, directory: &str) {
    let tree = discovery.tree;
    let is_edited =
        tree.edits.range(tree.below(directory)).any(|(file, _)| ecosystem.is_source(tree.path(*file)));
    if is_edited && discovery.projects.enabled(directory).is_none() {
        discovery.problems.push(format!(
            "the {} project in {directory}/ changed, and the repository's test command leaves it out. \
             To run its tests, set `enabled = true` under `{}` in rules.toml",
            ecosystem.name,
            discovery.projects.header(directory)
        ));
    }
}
