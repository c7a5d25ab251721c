//! `rulehook doctor`.

mod history;
mod round_trip;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use self::history::History;
use super::entries::{self, InstallTarget};
use super::output::{self, BAD, GOOD, STRONG, WARN, paint};
use super::{project, suites};
use crate::affected::{RunnerCheck, SuiteOverview};
use crate::event::EventName;
use crate::hook::{self, probe};
use crate::host::{self, Finding, Host, Severity};
use crate::process::Job;
use crate::rules::Layer;
use crate::store;
use crate::text::counted;

const PROBE_DELAY: Duration = Duration::from_secs(2);
const PROBE_LIFETIME: Duration = Duration::from_mins(2);

/// Find out whether the guard is really on, and what to do if it is not
#[derive(Debug, clap::Args)]
pub struct Args {
    /// An agent to check; by default, all that are in use
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',', value_parser = entries::host_parser())]
    hosts: Vec<&'static Host>,
    /// Delay an event for the next two minutes; `doctor` then tells from the log whether the agent waited
    #[arg(long, value_name = "EVENT", num_args = 0..=1, default_missing_value = "PreToolUse", value_parser = event)]
    probe: Option<EventName>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    sections: Vec<Section>,
    suites: Vec<SuiteOverview>,
}

#[derive(Serialize)]
struct Section {
    subject: &'static str,
    findings: Vec<Finding>,
}

fn event(name: &str) -> Result<EventName, String> {
    name.parse().map_err(|_| {
        match crate::text::nearest(name, <EventName as strum::VariantNames>::VARIANTS.to_vec()) {
            Some(nearest) => format!("no such event; did you mean {nearest}?"),
            None => "no such event".to_owned(),
        }
    })
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let site = InstallTarget::new(false)?;
    let layers = project::layers()?;
    let history = History::of(&site.project);
    let in_use = host::in_use(&site.project);
    let found = site.found_hosts();
    let is_checked = |host: &&'static Host| match args.hosts.is_empty() {
        true => in_use.contains(host) || found.contains(host),
        false => args.hosts.contains(host),
    };
    let hosts: Vec<&Host> = host::all().rev().filter(is_checked).collect();

    let mut general = vec![binary(), state()];
    if !hosts.iter().any(|host| in_use.contains(host)) {
        general.push(Finding::problem("no agent calls rulehook here", "Run `rulehook init`."));
    }
    let mut sections = vec![
        Section { subject: "rulehook", findings: general },
        Section { subject: "Rules", findings: rules(&site, &layers, &in_use) },
    ];
    let wanted = hook::wanted(&layers);
    for host in hosts {
        let mut findings = host::examine(host, &site.project, &wanted);
        if in_use.contains(&host) {
            findings.extend([round_trip::check(host), history.last_fired(host)]);
        }
        sections.push(Section { subject: host.title, findings });
    }
    let tests = tests(&layers, &in_use);
    sections.push(Section { subject: "Tests", findings: tests.findings });
    sections.push(Section { subject: "Probe", findings: probing(args.probe, &history)? });
    sections.retain(|section| !section.findings.is_empty());

    let ok = sections.iter().flat_map(|section| &section.findings).all(|it| it.severity < Severity::Problem);
    let report = Report { ok, sections, suites: tests.suites };
    if args.json {
        output::json(&report)?
    } else {
        report.print()?
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn binary() -> Finding {
    let Some(path) = entries::binary_on_path() else {
        return Finding::problem("rulehook is not on PATH, so no agent can start it", entries::path_advice());
    };
    let own = concat!("rulehook ", env!("CARGO_PKG_VERSION"));
    let asked = Job::program(&path).args(["--version"]).timeout(round_trip::LOCK_TIMEOUT).run();
    match asked.map(|finished| finished.stdout) {
        Ok(version) if version.trim() == own => {
            Finding::ok(format!("{own} is on PATH, at {}", path.display()))
        }
        _ => Finding::warning(
            format!("agents start {}, which is not {own}", path.display()),
            entries::path_advice(),
        ),
    }
}

fn state() -> Finding {
    const FIX: &str = "Set XDG_STATE_HOME to a directory that you can write to.";
    let Some(directory) = store::dirs::state() else {
        return Finding::problem("there is no home directory for the log and the gate's counts", FIX);
    };
    let trial = directory.join("doctor");
    match store::write_atomically(&trial, b"trial").and_then(|()| std::fs::remove_file(&trial)) {
        Ok(()) => Finding::ok(format!("the log and state are kept in {}", directory.display())),
        Err(error) => Finding::problem(format!("can't write to {}: {error}", directory.display()), FIX),
    }
}

fn rules(site: &InstallTarget, layers: &[Layer], hosts: &[&Host]) -> Vec<Finding> {
    if layers.is_empty() {
        return vec![Finding::problem(
            "there are no rules here or in any directory above",
            "Run `rulehook init`.",
        )];
    }
    let findings = layers.iter().map(|layer| {
        let file = site.show(&layer.files[0]);
        if layer.problems.is_some() {
            Finding::problem(format!("{file} has mistakes"), "Run `rulehook check` to see them.")
        } else if hosts.iter().any(|host| !host::trusts(layer, host.name)) {
            Finding::warning(
                format!("{file} is not trusted, and can only deny and ask"),
                "Read it, then run `rulehook trust`.",
            )
        } else {
            Finding::ok(format!("{file} is sound"))
        }
    });
    findings.collect()
}

#[derive(Default)]
struct Tests {
    findings: Vec<Finding>,
    suites: Vec<SuiteOverview>,
}

/// What a test gate in force would run.
fn tests(layers: &[Layer], hosts: &[&Host]) -> Tests {
    let in_force = |layer: &&Layer| {
        suites::has_test_gate(layer) && hosts.iter().any(|host| host::trusts(layer, host.name))
    };
    let Some(layer) = layers.iter().rfind(in_force) else { return Tests::default() };
    let warning =
        |message: String, fix| Tests { findings: vec![Finding::warning(message, fix)], suites: Vec::new() };
    match suites::find(Path::new(&layer.anchor), &layer.tests().unwrap_or_default(), RunnerCheck::Start) {
        Err(fault) => warning(
            format!("the test gate verifies nothing: {fault}"),
            "The gate needs `git status` to work here, and sound `[tests]` settings.",
        ),
        Ok(found) if found.suites.is_empty() && found.problems.is_empty() => warning(
            "no test runner was found, so the test gate verifies nothing".to_owned(),
            "Gate on a command instead, as in `gate = { run = \"make test\" }`.",
        ),
        Ok(found) => Tests { findings: suites::findings(&found), suites: found.suites },
    }
}

fn probing(event: Option<EventName>, history: &History) -> miette::Result<Vec<Finding>> {
    let Some(event) = event else { return Ok(history.probe_results(PROBE_DELAY)) };
    probe::arm(event, PROBE_DELAY, PROBE_LIFETIME).into_diagnostic().wrap_err("can't start the probe")?;
    Ok(vec![Finding::warning(
        format!(
            "for {} s from now, each {event} takes {} s longer",
            PROBE_LIFETIME.as_secs(),
            PROBE_DELAY.as_secs()
        ),
        "Give the agent a small task, then run `rulehook doctor` for the result.",
    )])
}

impl Report {
    fn print(&self) -> miette::Result<()> {
        for Section { subject, findings } in &self.sections {
            output::line(paint(STRONG, subject))?;
            findings.iter().try_for_each(output::finding)?;
        }
        let findings = self.sections.iter().flat_map(|section| &section.findings);
        let verdict = match findings.filter(|finding| finding.severity == Severity::Warning).count() {
            _ if !self.ok => paint(BAD, "The guard is not fully on."),
            0 => paint(GOOD, "The guard is on."),
            warnings => {
                paint(WARN, format_args!("The guard is set up, with {}.", counted(warnings, "warning")))
            }
        };
        output::line(format_args!("\n{verdict}"))
    }
}
