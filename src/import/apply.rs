//! Carries out an import: writes the rules, updates the hook entries that they need, and removes the originals.

use std::{fs, io};

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use super::ImportPlan;
use super::sources::{self, Kind, Original};
use crate::config::trust::{self, Trust};
use crate::config::{self, draft};
use crate::host::Host;
use crate::host_config;
use crate::host_config::read::STATUS_KEY;
use crate::install::{IGNORE_FILE, InstallTarget};
use crate::paths::{self, AbsPath};
use crate::rules::{FILES, Layer, Location, Scope};
use crate::store::display_path;

#[derive(Serialize)]
pub struct ImportReport {
    #[serde(flatten)]
    pub plan: ImportPlan,
    pub written: bool,
    /// The hooks that were removed, now that rules do their work.
    pub replaced: Vec<String>,
    /// What is left for the user to know or do.
    pub notes: Vec<String>,
}

/// What an import would do. Nothing is written.
pub fn preview(target: &InstallTarget) -> miette::Result<ImportReport> {
    plan(target, &originals(target)?)
}

/// Imports the rules. With `replace`, also removes the original hooks that the rules replace.
pub fn run(target: &InstallTarget, replace: bool) -> miette::Result<ImportReport> {
    let originals = originals(target)?;
    let mut report = plan(target, &originals)?;
    let duplicated: Vec<&Original> =
        report.plan.duplicated.iter().map(|position| &originals[*position]).collect();
    let mut hosts: Vec<&Host> = duplicated.iter().map(|original| original.host).collect();
    hosts.dedup();

    if !report.plan.imported.is_empty() {
        add_rules(&report.plan, target)?;
        report.written = true;
    } else if duplicated.is_empty() {
        return Ok(report);
    }
    report.notes = update_entries(target, if replace { &hosts } else { &[] })?;
    let layer = own_layer(target)?;
    let is_trusted = |host: Option<&Host>| {
        layer.as_ref().is_some_and(|layer| Trust::at_terminal(host.map(|host| host.name)).covers(layer))
    };
    let is_in_force = is_trusted(None) && hosts.iter().all(|host| is_trusted(Some(host)));
    if !is_in_force {
        report.notes.push(trust::UNTRUSTED_NOTE.into());
    }
    if replace && is_in_force {
        report.replaced =
            duplicated.iter().map(|original| remove(original)).collect::<miette::Result<_>>()?;
        report.plan.imported.iter_mut().for_each(|rule| rule.fires_twice = false);
    } else if !duplicated.is_empty() {
        let command =
            if target.user { "rulehook import --user --replace" } else { "rulehook import --replace" };
        report.notes.push(format!("The hooks that are rules now fire twice, until you run `{command}`."));
    }
    let has_status = |original: &&Original| matches!(&original.kind, Kind::Hook(entry) if entry.handler[STATUS_KEY].is_string());
    if report.written && duplicated.iter().any(has_status) {
        report.notes.push(format!("No rule shows a `{STATUS_KEY}`, since all rules share one hook entry."));
    }
    Ok(report)
}

fn originals(target: &InstallTarget) -> miette::Result<Vec<Original>> {
    target.refuse_home("import")?;
    sources::find((!target.user).then_some(&target.project)).into_diagnostic()
}

fn plan(target: &InstallTarget, originals: &[Original]) -> miette::Result<ImportReport> {
    let location = location(target)?;
    let mut outer = target.layers()?;
    if let Some(own) = outer.iter().position(|layer| layer.files == location.files) {
        // Refuse to import while git has removed the rules. A new file would replace the saved rules that are still in
        // force.
        if let Some(note) = outer[own].kept_note() {
            return Err(miette::miette!(help = "bring the rules back first", "{note}"));
        }
        outer.truncate(own);
    }
    let plan = super::plan(originals, &location, &outer)?;
    Ok(ImportReport { plan, written: false, replaced: Vec::new(), notes: Vec::new() })
}

/// Adds the imported rules. Editing the file would end its trust, so the trust is renewed, but only if the rules were
/// trusted before.
fn add_rules(plan: &ImportPlan, target: &InstallTarget) -> miette::Result<()> {
    let was_trusted = own_layer(target)?.is_some_and(|layer| trust::is_granted(&layer));
    let directory = target.rules_directory()?;
    write(plan, &location(target)?)
        .into_diagnostic()
        .wrap_err_with(|| format!("can't write to {}", display_path(&directory)))?;
    match own_layer(target)? {
        Some(layer) if was_trusted => {
            trust::grant(&layer).into_diagnostic().wrap_err("can't keep the trust record")
        }
        _ => Ok(()),
    }
}

fn own_layer(target: &InstallTarget) -> miette::Result<Option<Layer>> {
    let files = location(target)?.files;
    Ok(target.layers()?.into_iter().find(|layer| layer.files == files))
}

/// Removes the original hook entry or hookify file, and returns its summary.
fn remove(original: &Original) -> miette::Result<String> {
    match &original.kind {
        Kind::Hook(entry) => entry.remove_from(&original.file)?,
        Kind::HookifyFile => fs::remove_file(&original.file)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't remove {}", display_path(&original.file)))?,
        Kind::Permission => {}
    }
    Ok(original.translation.summary.clone())
}

fn location(target: &InstallTarget) -> miette::Result<Location> {
    let directory = target.rules_directory()?;
    Ok(Location {
        scope: if target.user { Scope::User } else { Scope::Project },
        anchor: AbsPath::root().join(&paths::from_native(&target.project)),
        files: FILES.map(|name| directory.join(name)),
    })
}

fn write(plan: &ImportPlan, location: &Location) -> io::Result<()> {
    if plan.additions.contains_key(&location.files[1]) {
        let ignore_file = location.files[1].with_file_name(IGNORE_FILE);
        let ignored = config::read_text(&ignore_file)?;
        if !ignored.lines().any(|line| line == FILES[1]) {
            config::append(&ignore_file, &draft::appendix(&ignored, &format!("{}\n", FILES[1])))?;
        }
    }
    plan.additions.iter().try_for_each(|(file, text)| config::append(file, text))
}

/// Registers the events that the rules need, and says what remains to be done.
///
/// `successors` are the hosts whose own hooks are being removed. They get rulehook's entries, so that the imported
/// rules run there.
fn update_entries(target: &InstallTarget, successors: &[&'static Host]) -> miette::Result<Vec<String>> {
    let requirements = target.requirements()?;
    let in_use = if target.user { target.installed_hosts() } else { host_config::in_use(&target.project) };
    let mut hosts: Vec<&Host> = successors.iter().copied().filter(|host| !in_use.contains(host)).collect();
    let mut notes: Vec<String> =
        hosts.iter().map(|host| format!("{} now calls rulehook.", host.title)).collect();
    if !host_config::stale_entries(&target.project, &requirements).is_empty() {
        hosts.extend(target.installed_hosts());
    }
    if !hosts.is_empty() {
        target.sync(&hosts, None)?;
    }
    notes.extend(host_config::stale_entries(&target.project, &requirements));
    if host_config::in_use(&target.project).is_empty() {
        notes.push(trust::NOT_INSTALLED_NOTE.into());
    }
    Ok(notes)
}
