//! The rules that apply where a command is run.

use std::path::PathBuf;

use miette::{IntoDiagnostic, WrapErr, miette};

use crate::rules::{self, Layer, Places, Scope};
use crate::{git, paths};

pub fn current_directory() -> miette::Result<PathBuf> {
    std::env::current_dir().into_diagnostic().wrap_err("can't tell the current directory")
}

/// The layers of the current directory, sound or not. There may be none.
pub fn layers() -> miette::Result<Vec<Layer>> {
    Ok(rules::load(&Places::for_directory(&current_directory()?)))
}

/// The layers of the current directory, of which there must be some, all without mistakes.
pub fn sound_layers() -> miette::Result<Vec<Layer>> {
    let layers = layers()?;
    match layers.iter().find_map(|layer| layer.problems.clone()) {
        Some(problems) => Err(problems.into()),
        None if layers.is_empty() => Err(no_rules()),
        None => Ok(layers),
    }
}

pub fn no_rules() -> miette::Report {
    miette!(
        help = "`rulehook init` writes some to start from",
        "there are no rules here or in any directory above"
    )
}

/// The project that the current directory, whose rules are `layers`, is in: its outermost rules' or its repository.
pub fn root(layers: &[Layer]) -> miette::Result<Option<String>> {
    let worktree = git::worktree_root(&current_directory()?).map(|root| paths::from_native(&root));
    let anchors =
        layers.iter().filter(|layer| layer.scope == Scope::Project).map(|layer| layer.anchor.clone());
    Ok(anchors.chain(worktree).min_by_key(String::len))
}
