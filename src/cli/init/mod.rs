//! `rulehook init`.

mod starter;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use self::starter::{Offer, TestGate};
use super::entries::{self, IGNORE_FILE, InstallTarget, SCHEMA_FILE, Selection, Strictness};
use super::output::{self, STRONG, WARN, paint};
use super::{suites, sync};
use crate::affected::{self, Overview, RunnerCheck};
use crate::config::trust;
use crate::host::settings::{Change, Level, Plan};
use crate::host::{self, Host, Wanted};
use crate::rules::test_settings::TestSettings;
use crate::rules::{self, FILES, Layer};
use crate::text::printable;

/// Write starter rules, and the hook entries for the agents in use
///
/// It asks nothing, never overwrites rules, and is safe to repeat. Without `--host`, it sets up the agents
/// that have left traces in the project or your home directory, or else Claude Code.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    strictness: Strictness,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    rules: PathBuf,
    hosts: Vec<&'static str>,
    files: Vec<Change>,
    /// None are looked for at user level.
    tests: Option<Tests>,
    offers: Vec<Offer>,
    on_path: bool,
    /// What is left for the user to do or know.
    advice: Vec<String>,
}

#[derive(Serialize)]
struct Tests {
    /// Whether the rules have a gate on the affected tests.
    gate: bool,
    #[serde(flatten)]
    found: Overview,
    /// Why no suites could be looked for.
    error: Option<String>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let site = InstallTarget::new(args.selection.user)?;
    let hosts =
        if args.selection.hosts.is_empty() { site.found_hosts() } else { args.selection.hosts.clone() };
    // A rehearsal: broken settings or rules stop the command before it has written anything.
    site.layers()?;
    hosts.iter().try_for_each(|host| Plan::default().sync(host, site.level(), &Wanted::default(), None))?;

    let rules = site.rules_directory()?.join(FILES[0]);
    let is_first_time = rules.symlink_metadata().is_err();
    let offers =
        if is_first_time && !args.selection.user { starter::offers(&site.files()) } else { Vec::new() };
    let mut files = write_rules(&site, &offers)?;
    let mut advice = Vec::new();
    if let Level::Project(_) = site.level() {
        advice.extend(settle_trust(&site, &hosts, is_first_time)?);
        advice.extend(
            hosts.iter().flat_map(|host| host.advice().map(|step| format!("{}: {step}", host.title))),
        );
    } else {
        advice
            .extend(hosts.iter().filter_map(|host| Some(format!("{}: {}", host.title, host.user_advice()?))));
    }
    files.extend(sync::synchronise(&site, &hosts, &site.wanted()?, args.strictness.strict)?);

    let report = Report {
        rules,
        hosts: hosts.iter().map(|host| host.name).collect(),
        files,
        tests: (!args.selection.user).then(|| Tests::of(&site)).transpose()?,
        offers,
        on_path: entries::binary_on_path().is_some(),
        advice,
    };
    if args.json {
        output::json(&report)?
    } else {
        report.print(&site)?
    }
    Ok(ExitCode::SUCCESS)
}

fn write_rules(site: &InstallTarget, offers: &[Offer]) -> miette::Result<Vec<Change>> {
    let directory = site.rules_directory()?;
    let mut plan = Plan::default();
    match site.level() {
        Level::Project(_) => {
            let rules = directory.join(FILES[0]);
            if rules.symlink_metadata().is_err() {
                plan.create(rules, &starter::for_project(offers, &test_gate(site)).into_diagnostic()?);
            }
            plan.create(directory.join(IGNORE_FILE), &format!("{}\n", FILES[1]));
        }
        Level::User => plan.create(directory.join(FILES[0]), &starter::for_user()),
    }
    plan.create(directory.join(SCHEMA_FILE), &rules::schema());
    Ok(plan.apply()?)
}

/// A search that fails does not show that there are no tests, so the gate is written then too.
fn test_gate(site: &InstallTarget) -> TestGate {
    let mappings = affected::suggested_mappings(&site.project);
    let found = suites::find(&site.project, &TestSettings::default(), RunnerCheck::Find);
    let has_no_tests = found.is_ok_and(|found| found.suites.is_empty() && found.problems.is_empty());
    if has_no_tests && mappings.is_empty() { TestGate::Example } else { TestGate::On(mappings) }
}

/// Trusts the project's rules if they are all of our writing. Otherwise says so, where trust is needed.
fn settle_trust(site: &InstallTarget, hosts: &[&Host], wrote_them: bool) -> miette::Result<Option<String>> {
    let rules = site.rules_directory()?.join(FILES[0]);
    let is_own = |layer: &Layer| layer.files[0] == rules;
    let Some(layer) = site.layers()?.into_iter().find(is_own) else { return Ok(None) };
    if wrote_them && !layer.files[1].exists() {
        let needed = host::names().any(host::installed_for_user);
        return match trust::grant(&layer) {
            Err(error) if needed => Err(error).into_diagnostic().wrap_err("can't keep the trust record"),
            _ => Ok(None),
        };
    }
    let limited = hosts.iter().any(|host| !host::trusts(&layer, host.name));
    Ok(limited.then(|| {
        "These rules can only deny and ask until you read them and run `rulehook trust`.".to_owned()
    }))
}

impl Tests {
    fn of(site: &InstallTarget) -> miette::Result<Self> {
        let layers = site.layers()?;
        let gated = layers.iter().rfind(|layer| suites::has_test_gate(layer));
        let anchor = gated.map_or(site.project.as_path(), |layer| Path::new(&layer.anchor));
        let settings = gated.and_then(Layer::tests).unwrap_or_default();
        let (found, error) = match suites::find(anchor, &settings, RunnerCheck::Find) {
            Ok(found) => (found, None),
            Err(error) => (Overview::default(), Some(error)),
        };
        Ok(Self { gate: gated.is_some(), found, error })
    }

    fn print(&self, rules: &str) -> miette::Result<()> {
        output::line(format_args!("\n{}", paint(STRONG, "Tests")))?;
        suites::findings(&self.found).iter().try_for_each(output::finding)?;
        let note = match (&self.error, self.found.suites.is_empty(), self.gate) {
            (Some(error), ..) => format!("The test gate and the snapshot can't work yet: {error}."),
            (None, false, true) => return Ok(()),
            (None, false, false) => {
                format!("No gate runs these. To add one, put this in {rules}:\n{}", starter::GATE_RULE)
            }
            (None, true, true) => "No test runner found, so the test gate verifies nothing.".to_owned(),
            (None, true, false) => format!(
                "No test runner found, so there is no test gate. To gate on a command, put this in {rules}:\n{}",
                starter::COMMAND_GATE_RULE
            ),
        };
        output::line(format_args!("  {}", printable(note.trim_end()).replace('\n', "\n    ")))
    }
}

impl Report {
    fn print(&self, site: &InstallTarget) -> miette::Result<()> {
        site.print_changes(&self.files)?;
        let rules = site.show(&self.rules);
        self.tests.iter().try_for_each(|tests| tests.print(&rules))?;
        let offers =
            self.offers.iter().map(|offer| format!("{} (found {}): {}", offer.pack, offer.sign, offer.about));
        section("More packs that suit this repository; add them to `use`", offers.collect())?;
        section("Before the rules take effect", self.advice.clone())?;
        let steps = [
            ("rulehook explain --command 'git reset --hard'".to_owned(), "see a rule at work"),
            (format!("$EDITOR {rules}"), "add your own; no restart needed"),
            ("rulehook doctor".to_owned(), "see that the guard is on"),
        ];
        section("Try next", steps.map(|(command, purpose)| format!("{command:46}  # {purpose}")).into())?;
        if !self.on_path {
            let warning = paint(
                WARN,
                "! rulehook is not on PATH, so agents can't start it and may refuse every tool call.",
            );
            output::line(format_args!("\n{warning}\n  {}", printable(&entries::path_advice())))?;
        }
        Ok(())
    }
}

fn section(heading: &str, lines: Vec<String>) -> miette::Result<()> {
    if !lines.is_empty() {
        output::line(format_args!("\n{}", paint(STRONG, heading)))?;
    }
    lines.iter().try_for_each(|line| output::line(format_args!("  {}", printable(line))))
}
