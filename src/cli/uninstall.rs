//! `rulehook uninstall`.

use std::fs;
use std::process::ExitCode;

use serde_json::json;

use super::entries::{IGNORE_FILE, InstallTarget, SCHEMA_FILE, Selection};
use super::output::{self, STRONG, paint};
use crate::host;
use crate::host::settings::{Effect, Plan};
use crate::rules::FILES;

/// Remove rulehook's hook entries, and the starter rules if they were never edited
///
/// By default, for every agent.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let site = InstallTarget::new(args.selection.user)?;
    let chosen = &args.selection.hosts;
    let mut plan = Plan::default();
    for host in host::all().rev().filter(|host| chosen.is_empty() || chosen.contains(host)) {
        plan.uninstall(host, site.level())?;
    }
    let mut changes = plan.apply()?;

    let directory = site.rules_directory()?;
    let [rules, local_rules] = FILES.map(|name| directory.join(name));
    let mut plan = Plan::default();
    if site.installed_hosts().is_empty() && !local_rules.exists() {
        let rules_go = plan.take_back(rules.clone());
        if rules_go || !fs::read_to_string(&rules).is_ok_and(|text| text.contains(SCHEMA_FILE)) {
            plan.take_back(directory.join(SCHEMA_FILE));
        }
        plan.take_back(directory.join(IGNORE_FILE));
    }
    changes.extend(plan.apply()?);
    changes.retain(|change| change.effect != Effect::Unchanged);

    let kept = Some(&rules).filter(|rules| rules.exists());
    if args.json {
        output::json(&json!({"files": changes, "rules_kept": kept}))?;
        return Ok(ExitCode::SUCCESS);
    }
    site.print_changes(&changes)?;
    if changes.is_empty() {
        output::line("There were no entries to remove.")?;
    } else if let Some(rules) = kept {
        output::line(format_args!("\nYour rules stay in {}.", paint(STRONG, site.show(rules))))?;
    }
    if !args.selection.user && host::names().any(host::installed_for_user) {
        output::line("Entries outside the project still call rulehook: see `rulehook uninstall --user`.")?;
    }
    Ok(ExitCode::SUCCESS)
}
