//! `rulehook schema`.

use std::process::ExitCode;

use super::output;
use crate::rules;

/// Print the JSON Schema of rules.toml
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> miette::Result<ExitCode> {
    output::print(rules::schema())?;
    Ok(ExitCode::SUCCESS)
}
