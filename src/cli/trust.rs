//! `rulehook trust`.

use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr};
use serde_json::json;

use super::output::{self, FAINT, STRONG, paint};
use super::project;
use crate::config::trust;
use crate::rules::{Layer, Scope};
use crate::store::display_path;

/// Let this repository's rules, as they now stand, do more than deny and ask
///
/// This is needed only where rulehook is installed at user level, because it then runs in any clone.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Withdraw the trust
    #[arg(long)]
    revoke: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let mut layers = if args.revoke { project::layers()? } else { project::valid_layers()? };
    layers.retain(|layer| layer.scope == Scope::Project);
    if layers.is_empty() {
        return Err(project::no_rules());
    }
    let change = if args.revoke { trust::revoke } else { trust::grant };
    layers.iter().try_for_each(change).into_diagnostic().wrap_err("can't keep the trust record")?;
    if args.json {
        let files: Vec<_> = layers.iter().map(|layer| &layer.files[0]).collect();
        output::json(&json!({"trusted": !args.revoke, "rules": files}))?;
    } else {
        layers.iter().try_for_each(|layer| describe(layer, args.revoke))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(layer: &Layer, revoked: bool) -> miette::Result<()> {
    let file = paint(STRONG, display_path(&layer.files[0]));
    if revoked {
        return output::line(format_args!("{file} is no longer trusted."));
    }
    output::line(format_args!("Trusted {file} as it now stands. After a change it needs trust again."))?;
    let mut acting = layer.rules().filter(|rule| !rule.action.kind().is_guard());
    acting.try_for_each(|rule| {
        output::line(format_args!("  {:8} {}", rule.action.kind().to_string(), paint(FAINT, &rule.id)))
    })
}
