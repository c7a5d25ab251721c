//! `rulehook trust`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr};
use serde_json::json;

use super::output::{self, FAINT, STRONG, paint};
use super::project;
use crate::config::{self, LastGood, trust};
use crate::rules::{DIRECTORY, FILES, Kept, Layer, Scope};
use crate::store::display_path;

/// Let this repository's rules, as they now stand, do more than deny and ask
///
/// It also lets rulehook use the repository's git filters and toolchain. A project whose own hook entries
/// start rulehook does not need it.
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
    let root = config::project_root(&project::current_directory()?).map(|root| root.to_native());
    let layers = layers(root.as_deref(), args.revoke)?;
    let mut files: Vec<PathBuf> = layers.iter().map(|layer| layer.files[0].clone()).collect();
    // Trust in a repository's git filters and toolchain is stored in the record for the rules file at its top.
    let bare_root = root.filter(|root| !files.contains(&rules_in(root)));
    files.extend(bare_root.as_deref().map(rules_in));
    if files.is_empty() {
        return Err(project::no_rules());
    }
    let recorded = if args.revoke {
        files.iter().try_for_each(|file| trust::revoke(file))
    } else {
        layers
            .iter()
            .try_for_each(trust::grant)
            .and_then(|()| bare_root.as_deref().map_or(Ok(()), trust::grant_directory))
    };
    recorded.into_diagnostic().wrap_err("can't keep the trust record")?;

    if args.json {
        output::json(&json!({"trusted": !args.revoke, "rules": files}))?;
        return Ok(ExitCode::SUCCESS);
    }
    layers.iter().try_for_each(|layer| describe(layer, args.revoke))?;
    if let Some(root) = bare_root {
        let state = if args.revoke { "are no longer" } else { "are now" };
        let root = paint(STRONG, display_path(&root));
        output::line(format_args!("The git filters and toolchain of {root} {state} trusted."))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn rules_in(directory: &Path) -> PathBuf {
    directory.join(DIRECTORY).join(FILES[0])
}

/// The project layers of the repository at `root`. To trust the rules of a directory above, run `trust` there.
fn layers(root: Option<&Path>, revoke: bool) -> miette::Result<Vec<Layer>> {
    let own = || -> miette::Result<Vec<Layer>> {
        let mut layers = project::layers()?;
        layers.retain(|layer| layer.scope == Scope::Project);
        let is_inside = |layer: &Layer| root.is_none_or(|root| Path::new(&layer.anchor).starts_with(root));
        // If the repository has no rules of its own, the user must mean the rules in a directory above it.
        if layers.iter().any(is_inside) {
            layers.retain(is_inside);
        }
        Ok(layers)
    };
    if revoke {
        return own();
    }
    // Trust the files as they are now, and forget the newer guards that were kept when git replaced them.
    for layer in own()?.iter().filter(|layer| matches!(layer.kept, Some(Kept::Guards(_)))) {
        LastGood::forget(&layer.files[0]);
    }
    config::current::require_valid(own()?)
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
