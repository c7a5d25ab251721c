//! The rules that apply where a command is run.

use std::path::PathBuf;

use miette::{IntoDiagnostic, WrapErr, miette};

use crate::config::{self, LayerPaths};
use crate::engine;
use crate::rules::{Layer, Problem, Rule, Scope};
use crate::system::SystemFacts;

pub fn current_directory() -> miette::Result<PathBuf> {
    std::env::current_dir().into_diagnostic().wrap_err("can't tell the current directory")
}

/// The layers of the current directory, sound or not. There may be none.
pub fn layers() -> miette::Result<Vec<Layer>> {
    Ok(config::load(&LayerPaths::for_directory(&current_directory()?)))
}

/// The layers of the current directory, of which there must be some, all without mistakes.
pub fn sound_layers() -> miette::Result<Vec<Layer>> {
    let layers = layers()?;
    if layers.is_empty() { Err(no_rules()) } else { if_sound(layers) }
}

/// `layers`, unless one of them has mistakes.
pub fn if_sound(layers: Vec<Layer>) -> miette::Result<Vec<Layer>> {
    let Some(problems) = layers.iter().find_map(|layer| layer.problems.as_ref()) else { return Ok(layers) };
    let mistakes: Vec<String> = problems.all.iter().map(Problem::brief).collect();
    Err(miette!(help = "`rulehook check` shows them in place", "{problems}:\n{}", mistakes.join("\n")))
}

/// The rules of all `layers`, without those that are disabled.
pub fn rules_in_force(layers: &[Layer]) -> Vec<Rule> {
    let world = SystemFacts::outside_a_session();
    (0..layers.len()).flat_map(|index| engine::in_force(layers, index, &world)).collect()
}

pub fn no_rules() -> miette::Report {
    miette!(
        help = "`rulehook init` writes some to start from",
        "there are no rules here or in any directory above"
    )
}

/// The project that the current directory, whose rules are `layers`, is in: its outermost rules' or its repository.
pub fn root(layers: &[Layer]) -> miette::Result<Option<String>> {
    let worktree = config::project_root(&current_directory()?);
    let anchors =
        layers.iter().filter(|layer| layer.scope == Scope::Project).map(|layer| layer.anchor.clone());
    Ok(anchors.chain(worktree).min_by_key(|root| root.len()).map(String::from))
}
