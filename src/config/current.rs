//! The rules that apply where a command is run.

use std::path::PathBuf;

use miette::{IntoDiagnostic, WrapErr, miette};

use super::{LayerPaths, load};
use crate::rules::{Layer, Problem};

pub fn current_directory() -> miette::Result<PathBuf> {
    std::env::current_dir().into_diagnostic().wrap_err("can't tell the current directory")
}

/// The layers of the current directory, with or without mistakes. There may be none.
pub fn layers() -> miette::Result<Vec<Layer>> {
    Ok(load(&LayerPaths::for_directory(&current_directory()?)))
}

/// The layers of the current directory. Fails if there are none, or if one has mistakes.
pub fn valid_layers() -> miette::Result<Vec<Layer>> {
    let layers = layers()?;
    if layers.is_empty() { Err(no_rules()) } else { require_valid(layers) }
}

/// Returns `layers`, or an error if one of them has mistakes.
pub fn require_valid(layers: Vec<Layer>) -> miette::Result<Vec<Layer>> {
    let Some(problems) = layers.iter().find_map(|layer| layer.problems.as_ref()) else { return Ok(layers) };
    let mistakes: Vec<String> = problems.all.iter().map(Problem::brief).collect();
    Err(miette!(help = "`rulehook check` shows them in place", "{problems}:\n{}", mistakes.join("\n")))
}

pub fn no_rules() -> miette::Report {
    miette!(
        help = "`rulehook init` writes some to start from",
        "there are no rules here or in any directory above"
    )
}
