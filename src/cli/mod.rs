//! The command line: one file per command, each with its `Args` and its `run`.

mod completions;

mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// One rules.toml that guards and steers coding agents.
#[derive(Debug, Parser)]
#[command(name = "rulehook", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Completions(completions::Args),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Completions(args) => completions::run(&args),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}
