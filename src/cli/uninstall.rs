//! `rulehook uninstall`.

use std::process::ExitCode;

use serde_json::json;

use super::output::{self, STRONG, paint};
use super::target_args::{TargetArgs, print_changes};
use crate::install::InstallTarget;
use crate::rules::FILES;
use crate::store::display_path;
use crate::{host, host_config};

/// Remove rulehook's hook entries, and the starter rules if they were never edited
///
/// Without `--host`, it removes the entries of every agent. Each settings file gets back the text that it had.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let target = InstallTarget::new(args.target.user)?;
    let changes = target.uninstall(&args.target.hosts)?;
    let rules = target.rules_directory()?.join(FILES[0]);
    let kept = Some(&rules).filter(|rules| rules.exists());
    if args.json {
        output::json(&json!({"files": changes, "rules_kept": kept}))?;
        return Ok(ExitCode::SUCCESS);
    }
    print_changes(&changes)?;
    if changes.is_empty() {
        output::line("There were no entries to remove.")?;
    } else if let Some(rules) = kept {
        output::line(format_args!("\nYour rules stay in {}.", paint(STRONG, display_path(rules))))?;
    }
    if host_config::plugin_serves(&host::claude::HOST, &target.project) {
        output::line("The Claude Code plugin still calls rulehook: see `claude plugin uninstall`.")?;
    } else if !args.target.user && host::names().any(host_config::installed_for_user) {
        output::line("Entries outside the project still call rulehook: see `rulehook uninstall --user`.")?;
    }
    Ok(ExitCode::SUCCESS)
}
