//! The rules that apply where a command is run.

pub use crate::config::current::{current_directory, layers, no_rules, valid_layers};
use crate::rules::{Layer, Rule, Scope};
use crate::system::SystemFacts;
use crate::{config, engine};

/// The rules of all `layers`, without those that are disabled.
pub fn rules_in_force(layers: &[Layer]) -> Vec<Rule> {
    let facts = SystemFacts::outside_a_session();
    (0..layers.len()).flat_map(|index| engine::in_force(layers, index, &facts)).collect()
}

/// The current project's root: the outermost of the repository's top and the directories of the project `layers`.
pub fn root(layers: &[Layer]) -> miette::Result<Option<String>> {
    let worktree = config::project_root(&current_directory()?);
    let anchors =
        layers.iter().filter(|layer| layer.scope == Scope::Project).map(|layer| layer.anchor.clone());
    Ok(anchors.chain(worktree).min_by_key(|root| root.len()).map(String::from))
}
