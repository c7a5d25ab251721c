//! The user's `[[tests.map]]` entries, which serve any language.

use std::path::Path;
use std::{env, io};

use super::reports::{REPORTS_PLACEHOLDER, Reports};
use super::task_runner::{Invocation, Recipe};
use super::whole::WholeRun;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::patterns::{BadPattern, Patterns};
use crate::affected::model::runner::{Launcher, Runner, RunnerCall, RunnerCommand, Suite, Unit};
use crate::affected::model::tree::Tree;
use crate::process;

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
        // An entry that leads nowhere must not count as having placed its paths.
        if named.is_empty() && mapping.run.is_none() {
            discovery.problems.push(format!("{name} names no test that rulehook found, and no command"));
            continue;
        }
        for unit in named {
            discovery.graph.link(unit, Link::BelongsTo, entry);
        }
        if let Some(command) = &mapping.run {
            let directory = discovery.tree.relative(anchor).unwrap_or_default();
            let recipe = called_recipe(discovery.tree, &directory, command);
            discovery.suites.push(Suite {
                directory,
                runner: Box::new(MappedCommand {
                    run: command.clone(),
                    report: mapping.report.clone(),
                    recipe,
                }),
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

/// The target that `command` runs, if it is a plain `make test` or `just test`.
fn called_recipe(tree: &Tree, directory: &str, command: &str) -> Option<Recipe> {
    let invocation = Invocation::parse(command, directory)?;
    let recipe = Recipe::find(tree, &invocation.directory)?;
    (invocation.words[0] == recipe.program && invocation.words.iter().any(|word| word == "test"))
        .then_some(recipe)
}

#[derive(Debug)]
struct MappedCommand {
    /// Shell text.
    run: String,
    report: Option<String>,
    recipe: Option<Recipe>,
}

impl MappedCommand {
    fn with_reports_in(&self, directory: &Path) -> Launcher {
        let text = self.run.replace(REPORTS_PLACEHOLDER, &process::quote(&directory.to_string_lossy()));
        Launcher { text, program: None }
    }
}

impl Runner for MappedCommand {
    fn name(&self) -> String {
        format!("`{}`", self.run)
    }

    fn unit_noun(&self) -> &'static str {
        "command"
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        Ok(self.with_reports_in(&env::temp_dir()))
    }

    fn script_text(&self) -> String {
        self.recipe.iter().fold(self.run.clone(), |run, recipe| format!("{run}\n{}", recipe.text))
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        let mut command = match &self.report {
            Some(glob) => {
                RunnerCommand::new(Vec::new(), Reports::new(&self.run, glob, &call.directory(), call.scratch))
            }
            None => RunnerCommand::new(Vec::new(), WholeRun::new(call.units, None)),
        };
        command.launcher = Some(self.with_reports_in(call.scratch));
        Ok(vec![command])
    }

    fn rerun(&self, launcher: &str, _unit: &Unit) -> String {
        launcher.to_owned()
    }

    fn version_argument(&self) -> Option<&'static str> {
        None
    }

    fn runs_parts(&self) -> bool {
        false
    }
}
