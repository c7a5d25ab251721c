//! `rulehook sync`.

use std::process::ExitCode;

use miette::ensure;
use serde_json::json;

use super::output;
use super::target_args::{StrictArgs, TargetArgs, print_changes};
use crate::install::{self, InstallTarget};

/// Write rulehook's hook entries, leaving all else in the settings as it is
///
/// Without `--host`, it updates the agents that already have entries, or else those that `init` would find.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    strictness: StrictArgs,
    /// Print one agent's entries, as for managed settings, and write nothing
    #[arg(long)]
    print: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let target = InstallTarget::new(args.target.user)?;
    let named = &args.target.hosts;
    if args.print {
        ensure!(named.len() <= 1, "`--print` takes one `--host`, since their formats differ");
        let strict = args.strictness.strict.unwrap_or(args.target.user);
        if let Some(host) = named.first().or(target.default_hosts().first()) {
            output::print(install::printed(host, &target.requirements()?, strict))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let hosts = if named.is_empty() { target.hosts_to_sync()? } else { named.clone() };
    let changes = target.sync(&hosts, args.strictness.strict)?;
    if args.json {
        output::json(&json!({"files": changes}))?;
    } else if hosts.is_empty() {
        output::line("Your user-level entries or the plugin serve this project, and are current.")?;
    } else {
        print_changes(&changes)?;
    }
    Ok(ExitCode::SUCCESS)
}
