//! Sets up a project or a user: starter rules, trust and hook entries.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr, miette};
use serde::Serialize;

use super::foreign::{ForeignEntry, hookify_files};
use super::plan::{FileChange, FilePlan};
use super::starter::{self, Offer, TestGate};
use super::suites;
use super::target::{IGNORE_FILE, InstallTarget, SCHEMA_FILE};
use crate::affected::{self, Overview, RunnerCheck};
use crate::config::trust::{self, Trust};
use crate::host::{self, Host};
use crate::host_config::{self, InstallLevel, Requirements, layout, plugin, read};
use crate::rules::test_settings::TestSettings;
use crate::rules::{self, FILES, Kept, Layer};

#[derive(Serialize)]
pub struct InitReport {
    pub rules: PathBuf,
    pub hosts: Vec<&'static str>,
    pub files: Vec<FileChange>,
    /// The project's test setup. `None` for a user-level install, which looks for no tests.
    pub tests: Option<TestSetup>,
    pub offers: Vec<Offer>,
    pub on_path: bool,
    /// What is left for the user to do or know.
    pub advice: Vec<String>,
    /// Hints about what else the user could set up.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct TestSetup {
    /// Whether the rules have a gate on the affected tests.
    pub gate: bool,
    #[serde(flatten)]
    pub found: Overview,
    /// The error that prevented the search for test suites.
    pub error: Option<String>,
}

/// Installs for the `named` hosts, or else for those that seem to be in use.
pub fn init(
    target: &InstallTarget,
    named: &[&'static Host],
    strict: Option<bool>,
) -> miette::Result<InitReport> {
    target.refuse_home("init")?;
    let mut hosts = if named.is_empty() { target.found_hosts() } else { named.to_vec() };
    let mut notes = Vec::new();
    if named.is_empty() {
        notes.extend(leave_to_plugin(target, &mut hosts)?);
        notes.extend(idle_hosts_note(target));
    }
    notes.extend(import_note(target));
    // A dry run first, so that broken settings or rules stop the command before it has written anything.
    let layers = target.layers()?;
    hosts.iter().try_for_each(|host| {
        FilePlan::default().sync(host, target.level(), &Requirements::default(), None)
    })?;

    let rules = target.rules_directory()?.join(FILES[0]);
    if layers.iter().any(|layer| layer.files[0] == rules && matches!(layer.kept, Some(Kept::Files))) {
        return Err(miette!(
            help = "bring the file back with git, or run `rulehook uninstall` first to start afresh",
            "git has taken this project's rules away, and they are still in force"
        ));
    }
    let is_first_time = rules.symlink_metadata().is_err();
    let offers = if is_first_time && !target.user { starter::offers(&target.files()) } else { Vec::new() };
    let mut files = write_rules(target, &offers)?;
    let mut advice = Vec::new();
    if !target.user {
        advice.extend(grant_trust(target, &hosts, is_first_time)?);
    }
    for host in &hosts {
        let steps = if target.user { layout(host).user_advice.as_slice() } else { layout(host).advice };
        advice.extend(steps.iter().map(|step| format!("{}: {step}", host.title)));
    }
    files.extend(target.sync(&hosts, strict)?);

    Ok(InitReport {
        rules,
        hosts: hosts.iter().map(|host| host.name).collect(),
        files,
        tests: (!target.user).then(|| TestSetup::of(target)).transpose()?,
        offers,
        on_path: host_config::binary_on_path().is_some(),
        advice,
        notes,
    })
}

/// Removes Claude Code from `hosts` if its plugin already does all that hook entries would, and returns a note.
fn leave_to_plugin(target: &InstallTarget, hosts: &mut Vec<&Host>) -> miette::Result<Option<String>> {
    let claude = &host::claude::HOST;
    if target.level().has_entries(claude)
        || !host_config::plugin_serves(claude, &target.project)
        || plugin::falls_short(&target.requirements()?)
    {
        return Ok(None);
    }
    hosts.retain(|host| *host != claude);
    let note = "The plugin serves Claude Code. For teammates without it: rulehook init --host claude";
    Ok(Some(note.to_owned()))
}

fn idle_hosts_note(target: &InstallTarget) -> Option<String> {
    let found = target.found_hosts();
    let is_idle = |host: &&Host| {
        !found.contains(&layout(host).host) && host.home_directory().is_some_and(|home| home.is_dir())
    };
    let names: Vec<&str> = host::all().filter(is_idle).map(|host| host.name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Other agents on this machine were left out. To add them: rulehook init --host {}",
            names.join(",")
        )
    })
}

fn import_note(target: &InstallTarget) -> Option<String> {
    let hosts = [&host::claude::HOST, &host::cursor::HOST];
    let files =
        read::load(hosts.iter().flat_map(|host| target.level().files(layout(host)).unwrap_or_default()));
    let has_hooks = files.iter().any(|file| !ForeignEntry::all(&file.json).is_empty())
        || (!target.user && !hookify_files(&target.project.join(".claude")).is_empty());
    let command = if target.user { "rulehook import --user" } else { "rulehook import" };
    has_hooks.then(|| format!("There are other hooks here. To turn them into rules: {command}"))
}

fn write_rules(target: &InstallTarget, offers: &[Offer]) -> miette::Result<Vec<FileChange>> {
    let directory = target.rules_directory()?;
    let mut plan = FilePlan::default();
    match target.level() {
        InstallLevel::Project(_) => {
            let rules = directory.join(FILES[0]);
            if rules.symlink_metadata().is_err() {
                plan.create(rules, &starter::for_project(offers, &test_gate(target)).into_diagnostic()?);
            }
            plan.create(directory.join(IGNORE_FILE), &format!("{}\n{SCHEMA_FILE}\n", FILES[1]));
        }
        InstallLevel::User => plan.create(directory.join(FILES[0]), &starter::for_user()),
    }
    plan.create(directory.join(SCHEMA_FILE), &rules::schema());
    Ok(plan.apply()?)
}

/// Chooses the starter rules' test gate. The gate is on unless a successful search finds no tests.
fn test_gate(target: &InstallTarget) -> TestGate {
    let mappings = affected::suggested_mappings(&target.project);
    let found = suites::find(&target.project, &TestSettings::default(), RunnerCheck::Find);
    let has_no_tests = found.is_ok_and(|found| found.suites.is_empty() && found.problems.is_empty());
    if has_no_tests && mappings.is_empty() { TestGate::Example } else { TestGate::On(mappings) }
}

/// Trusts the project's rules if they were just written. Otherwise returns a note if they need trust.
fn grant_trust(target: &InstallTarget, hosts: &[&Host], wrote_them: bool) -> miette::Result<Option<String>> {
    let rules = target.rules_directory()?.join(FILES[0]);
    let is_own = |layer: &Layer| layer.files[0] == rules;
    let Some(layer) = target.layers()?.into_iter().find(is_own) else { return Ok(None) };
    if wrote_them && !layer.files[1].exists() {
        let needed = host::names().any(host_config::installed_for_user);
        return match trust::grant(&layer) {
            Err(error) if needed => Err(error).into_diagnostic().wrap_err("can't keep the trust record"),
            _ => Ok(None),
        };
    }
    let limited = hosts.iter().any(|host| !Trust::at_terminal(Some(host.name)).covers(&layer));
    Ok(limited.then(|| trust::UNTRUSTED_NOTE.to_owned()))
}

impl TestSetup {
    fn of(target: &InstallTarget) -> miette::Result<Self> {
        let layers = target.layers()?;
        let gated = layers.iter().rfind(|layer| suites::has_test_gate(layer));
        let anchor = gated.map_or(target.project.as_path(), |layer| Path::new(&layer.anchor));
        let settings = gated.and_then(|layer| layer.settings().tests.clone()).unwrap_or_default();
        let (found, error) = match suites::find(anchor, &settings, RunnerCheck::Find) {
            Ok(found) => (found, None),
            Err(error) => (Overview::default(), Some(error)),
        };
        Ok(Self { gate: gated.is_some(), found, error })
    }
}
