//! The command line: one file per command, with its arguments and the rendering of its output.

mod affected;
mod allow;
mod check;
mod completions;
mod doctor;
mod explain;
mod figures;
mod hook;
mod import;
mod init;
mod layout;
mod list;
mod log;
mod log_scope;
mod man;
mod output;
mod probes;
mod project;
mod reference;
mod replay;
mod report;
mod schema;
mod stats;
mod sync;
mod target_args;
mod trust;
mod undo;
mod uninstall;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use self::reference::command_reference;

const FIRST_STEP: &str =
    "To start, run `rulehook init` in a repository. After a block, run `rulehook explain`.";

/// One rules.toml that guards and steers coding agents.
#[derive(Debug, Parser)]
#[command(name = "rulehook", version, max_term_width = 100, after_help = FIRST_STEP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    Check(check::Args),
    Explain(explain::Args),
    Allow(allow::Args),
    Undo(undo::Args),
    List(list::Args),
    Affected(affected::Args),
    Report(report::Args),
    Log(log::Args),
    Stats(stats::Args),
    Replay(replay::Args),
    Import(import::Args),
    Trust(trust::Args),
    Sync(sync::Args),
    Uninstall(uninstall::Args),
    Hook(hook::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    // Skip the argument parser for `hook`. The agent waits for every hook call, and building the parser would add much
    // to it.
    if std::env::args_os().skip(1).eq(["hook"]) {
        return hook::run(&hook::Args::default());
    }
    // Only rulehook's own recorder starts this, so it is in no help text or completion.
    if std::env::args_os().skip(1).eq(["probes"]) {
        return probes::run().unwrap_or_else(|error| output::fail(&error));
    }
    output::keep_words_whole_in_errors();
    let command = Cli::parse().command;
    // Skip this for `init`. It usually runs in a fresh clone, and should trust only the rules that it writes itself.
    if !matches!(command, Command::Init(_)) {
        crate::config::trust::Trust::at_terminal(None).give_consent();
    }
    let outcome = match command {
        Command::Explain(args) => explain::run(&args),
        Command::Allow(args) => allow::run(&args),
        Command::Undo(args) => undo::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Sync(args) => sync::run(&args),
        Command::Uninstall(args) => uninstall::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Affected(args) => affected::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Log(args) => log::run(&args),
        Command::Stats(args) => stats::run(&args),
        Command::List(args) => list::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Import(args) => import::run(&args),
        Command::Trust(args) => trust::run(&args),
        Command::Hook(args) => Ok(hook::run(&args)),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Man(args) => man::run(&args),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}
