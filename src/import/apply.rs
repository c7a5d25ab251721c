//! Carries out an import: writes the rules, and updates the hook entries that they need.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use super::{ImportPlan, sources};
use crate::config::trust::{self, Trust};
use crate::config::{self, draft};
use crate::host::claude;
use crate::install::{self, IGNORE_FILE, InstallTarget};
use crate::paths::{self, AbsPath};
use crate::rules::{FILES, Location, Scope};
use crate::store::display_path;

#[derive(Serialize)]
pub struct ImportReport {
    #[serde(flatten)]
    pub plan: ImportPlan,
    pub written: bool,
    /// What is left for the user to know or do.
    pub notes: Vec<String>,
}

/// What an import would do. Nothing is written.
pub fn preview(target: &InstallTarget) -> miette::Result<ImportReport> {
    target.refuse_home("import")?;
    let location = location(target)?;
    let mut outer = target.layers()?;
    outer.truncate(outer.iter().position(|layer| layer.files == location.files).unwrap_or(outer.len()));
    let originals = sources::find((!target.user).then_some(&target.project)).into_diagnostic()?;
    Ok(ImportReport { plan: super::plan(&originals, &location, &outer)?, written: false, notes: Vec::new() })
}

pub fn run(target: &InstallTarget) -> miette::Result<ImportReport> {
    let mut report = preview(target)?;
    if !report.plan.imported.is_empty() {
        let (location, directory) = (location(target)?, target.rules_directory()?);
        write(&report.plan, &location)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write to {}", display_path(&directory)))?;
        report.written = true;
        report.notes = follow_up(&report.plan, target, &location)?;
    }
    Ok(report)
}

fn location(target: &InstallTarget) -> miette::Result<Location> {
    let directory = target.rules_directory()?;
    Ok(Location {
        scope: if target.user { Scope::User } else { Scope::Project },
        anchor: AbsPath::root().join(&paths::from_native(&target.project)),
        files: FILES.map(|name| directory.join(name)),
    })
}

/// Appending keeps every byte that is there, and a file's links and permissions.
fn write(plan: &ImportPlan, location: &Location) -> io::Result<()> {
    let append = |file: &Path, text: &str| {
        file.parent().into_iter().try_for_each(fs::create_dir_all)?;
        OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())
    };
    if plan.additions.contains_key(&location.files[1]) {
        let ignore_file = location.files[1].with_file_name(IGNORE_FILE);
        let ignored = config::read_text(&ignore_file)?;
        if !ignored.lines().any(|line| line == FILES[1]) {
            append(&ignore_file, &draft::appendix(&ignored, &format!("{}\n", FILES[1])))?;
        }
    }
    plan.additions.iter().try_for_each(|(file, text)| append(file, text))
}

/// Registers the events that the new rules need, and says what remains to be done.
fn follow_up(plan: &ImportPlan, target: &InstallTarget, location: &Location) -> miette::Result<Vec<String>> {
    let mut notes = Vec::new();
    let requirements = target.requirements()?;
    if !install::stale_entries(&target.project, &requirements).is_empty() {
        target.sync(&target.installed_hosts(), None)?;
        notes.extend(install::stale_entries(&target.project, &requirements));
    }
    let twice: Vec<&str> =
        plan.imported.iter().filter(|rule| rule.fires_twice).map(|rule| rule.id.as_str()).collect();
    if !twice.is_empty() {
        notes.push(format!(
            "These now fire twice, until you remove their old entries or files: {}.",
            twice.join(", ")
        ));
    }
    if install::in_use(&target.project).is_empty() {
        notes.push(trust::NOT_INSTALLED_NOTE.into());
    }
    if target.layers()?.iter().any(|layer| {
        layer.files == location.files && !Trust::at_terminal(Some(claude::HOST.name)).covers(layer)
    }) {
        notes.push(trust::UNTRUSTED_NOTE.into());
    }
    Ok(notes)
}
