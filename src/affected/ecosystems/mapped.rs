//! The user's `[[tests.map]]` entries, which serve any language.

use std::path::Path;

use super::whole::WholeCommand;
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::patterns::{BadPattern, Patterns};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::survey::Survey;

/// Adds each entry to `survey`, and gives its paths with the node that they lead to.
pub fn survey(survey: &mut Survey<'_>, anchor: &Path) -> Result<Vec<(Patterns, Node)>, BadPattern> {
    let mut entries = Vec::new();
    for mapping in &survey.settings.map {
        let name = format!("the [[tests.map]] entry for {}", mapping.paths.join(", "));
        let entry = survey.graph.group(name.clone());
        let tests = Patterns::new(&mapping.tests, anchor)?;
        let units = survey.suites.iter().flat_map(|suite| &suite.units);
        let named: Vec<Node> =
            units.filter(|unit| tests.matches(survey.tree, &unit.path)).map(|unit| unit.node).collect();
        // An entry that leads nowhere must not count as having placed its paths.
        if named.is_empty() && mapping.run.is_none() {
            survey.problems.push(format!("{name} names no test that rulehook found, and no command"));
            continue;
        }
        for unit in named {
            survey.graph.link(unit, Link::BelongsTo, entry);
        }
        if let Some(command) = &mapping.run {
            survey.suites.push(Suite {
                directory: survey.tree.relative(anchor).unwrap_or_default(),
                runner: Box::new(WholeCommand { name: format!("`{command}`"), text: command.clone() }),
                units: vec![Unit {
                    path: command.clone(),
                    name: command.clone(),
                    node: entry,
                    runs_last: false,
                }],
            });
        }
        entries.push((Patterns::new(&mapping.paths, anchor)?, entry));
    }
    Ok(entries)
}
