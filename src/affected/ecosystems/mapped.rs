//! The user's `[[tests.map]]` entries, which serve any language.

use std::path::Path;

use super::task_runner::{Invocation, Recipe};
use super::whole::WholeCommand;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::patterns::{BadPattern, Patterns};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::tree::Tree;

/// Adds each entry to `discovery`, and gives its paths with the node that they lead to.
pub fn discover(discovery: &mut Discovery<'_>, anchor: &Path) -> Result<Vec<(Patterns, Node)>, BadPattern> {
    let mut entries = Vec::new();
    for mapping in &discovery.settings.map {
        let name = format!("the [[tests.map]] entry for {}", mapping.paths.join(", "));
        let entry = discovery.graph.add_group(name.clone());
        let tests = Patterns::new(&mapping.tests, anchor)?;
        let units = discovery.suites.iter().flat_map(|suite| &suite.units);
        let named: Vec<Node> =
            units.filter(|unit| tests.matches(discovery.tree, &unit.path)).map(|unit| unit.node).collect();
        // Skip an entry that names no test and no command. Otherwise a change to its paths would select nothing, in
        // place of the whole project.
        if named.is_empty() && mapping.run.is_none() {
            discovery.problems.push(format!("{name} names no test that rulehook found, and no command"));
            continue;
        }
        for unit in named {
            discovery.graph.link(unit, Link::BelongsTo, entry);
        }
        if let Some(command) = &mapping.run {
            let directory = discovery.tree.relative(anchor).unwrap_or_default();
            let runner = Box::new(WholeCommand {
                name: format!("`{command}`"),
                unit_noun: "command",
                text: command.clone(),
                report: mapping.report.clone(),
                recipe: called_recipe(discovery.tree, &directory, command),
            });
            let unit = Unit { path: command.clone(), name: command.clone(), node: entry, runs_last: false };
            discovery.suites.push(Suite { directory, runner, units: vec![unit] });
        }
        entries.push((Patterns::new(&mapping.paths, anchor)?, entry));
    }
    Ok(entries)
}

/// The target that `command` runs, if it is a plain `make test` or `just test`.
fn called_recipe(tree: &Tree, directory: &str, command: &str) -> Option<Recipe> {
    let invocation = Invocation::parse(command, directory)?;
    let recipe = Recipe::find(tree, &invocation.directory)?;
    (invocation.words[0] == recipe.program && invocation.words.iter().any(|word| word == "test"))
        .then_some(recipe)
}
