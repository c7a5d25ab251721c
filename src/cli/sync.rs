//! `rulehook sync`.

use std::process::ExitCode;

use miette::ensure;
use serde_json::json;

use super::entries::{InstallTarget, SCHEMA_FILE, Selection, Strictness};
use super::{output, project};
use crate::host::settings::{self, Change, Plan};
use crate::host::{self, Host, Wanted};
use crate::rules;

/// Write rulehook's hook entries, leaving all else in the settings as it is
///
/// By default, for the agents that have entries already, or else for those that `init` would find.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    strictness: Strictness,
    /// Print one agent's entries, as for managed settings, and write nothing
    #[arg(long)]
    print: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let site = InstallTarget::new(args.selection.user)?;
    let hosts = [args.selection.hosts.clone(), site.installed_hosts(), site.found_hosts()];
    let hosts = hosts.into_iter().find(|hosts| !hosts.is_empty()).unwrap_or_default();
    if args.print {
        ensure!(args.selection.hosts.len() <= 1, "`--print` takes one `--host`, since their formats differ");
        let strict = args.strictness.strict.unwrap_or(args.selection.user);
        for host in hosts.iter().take(1) {
            output::print(settings::printed(host, &site.wanted()?, strict))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    // This is most likely the wrong directory, or `init` was meant.
    if args.selection.hosts.is_empty() && site.installed_hosts().is_empty() && site.layers()?.is_empty() {
        return Err(project::no_rules());
    }
    let wanted = site.wanted()?;
    // A second set beside the user's own would be of no use, and some hosts would run both.
    let served = |host: &&Host| {
        args.selection.hosts.is_empty() && host::is_served_from_outside(host, site.level(), &wanted)
    };
    let hosts: Vec<&Host> = hosts.into_iter().filter(|host| !served(host)).collect();
    let changes = synchronise(&site, &hosts, &wanted, args.strictness.strict)?;
    if args.json {
        output::json(&json!({"files": changes}))?;
    } else if hosts.is_empty() {
        output::line("Your user-level entries are current, and serve this project.")?;
    } else {
        site.print_changes(&changes)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Brings the hosts' entries, and the schema beside the rules, up to date.
pub fn synchronise(
    site: &InstallTarget,
    hosts: &[&Host],
    wanted: &Wanted,
    strict: Option<bool>,
) -> miette::Result<Vec<Change>> {
    let mut plan = Plan::default();
    plan.refresh(site.rules_directory()?.join(SCHEMA_FILE), &rules::schema())?;
    for host in hosts {
        plan.sync(host, site.level(), wanted, strict)?;
    }
    Ok(plan.apply()?)
}
