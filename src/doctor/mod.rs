//! Checks that the guard is on: the binary, the rules, each host's settings and the test gate.

mod history;
mod round_trip;

use std::path::Path;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};
use serde::Serialize;

use self::history::History;
use crate::affected::{RunnerCheck, SuiteOverview};
use crate::config::current;
use crate::config::trust::Trust;
use crate::event::EventName;
use crate::hook::probe;
use crate::host::{self, Host};
use crate::host_config::{self, CheckResult, Requirements, Severity};
use crate::install::{InstallTarget, suites};
use crate::process::Job;
use crate::rules::{Layer, packs};
use crate::store;
use crate::store::display_path;

const PROBE_DELAY: Duration = Duration::from_secs(2);
const PROBE_LIFETIME: Duration = Duration::from_mins(2);

#[derive(Serialize)]
pub struct DoctorReport {
    pub ok: bool,
    pub sections: Vec<Section>,
    suites: Vec<SuiteOverview>,
}

#[derive(Serialize)]
pub struct Section {
    pub subject: &'static str,
    pub findings: Vec<CheckResult>,
}

/// Checks the `named` hosts, or else all that are in use. With `probe`, starts to delay that event.
pub fn examine(named: &[&'static Host], probe: Option<EventName>) -> miette::Result<DoctorReport> {
    let target = InstallTarget::new(false)?;
    let layers = current::layers()?;
    let history = History::of(&target.project);
    let mut in_use = host_config::in_use(&target.project);
    for host in named {
        if !in_use.contains(host) && target.level().has_entries(host) {
            in_use.push(host);
        }
    }
    let mut found = target.found_hosts();
    found.retain(|host| !target.level().has_entries(host));
    let is_checked = |host: &&'static Host| {
        if named.is_empty() { in_use.contains(host) || found.contains(host) } else { named.contains(host) }
    };
    let hosts: Vec<&Host> = host::all().filter(is_checked).collect();

    // The Claude Code plugin brings its own binary, so it does not need rulehook on PATH.
    let needs_path =
        in_use.is_empty() || in_use.iter().any(|host| !host_config::plugin_serves(host, &target.project));
    let is_on_path = host_config::binary_on_path().is_some();
    let mut general = Vec::from_iter((needs_path || is_on_path).then(binary));
    general.push(state());
    if !hosts.iter().any(|host| in_use.contains(host)) {
        general.push(CheckResult::problem("no agent calls rulehook here", "Run `rulehook init`."));
    }
    let mut sections = vec![
        Section { subject: "rulehook", findings: general },
        Section { subject: "Rules", findings: rules(&layers, &in_use) },
    ];
    let requirements = Requirements::of(&layers);
    for host in hosts {
        let mut findings = host_config::examine(host, &target.project, &requirements);
        if in_use.contains(&host) {
            findings.extend(is_on_path.then(|| round_trip::check(host)));
            findings.extend(round_trip::login_shell_path(host));
            findings.push(history.last_fired(host));
        }
        sections.push(Section { subject: host.title, findings });
    }
    let tests = tests(&layers, &in_use);
    sections.push(Section { subject: "Tests", findings: tests.findings });
    sections.push(Section { subject: "Probe", findings: probing(probe, &history)? });
    sections.retain(|section| !section.findings.is_empty());

    let ok = sections.iter().flat_map(|section| &section.findings).all(|it| it.severity < Severity::Problem);
    Ok(DoctorReport { ok, sections, suites: tests.suites })
}

fn binary() -> CheckResult {
    let Some(path) = host_config::binary_on_path() else {
        return CheckResult::problem(
            "rulehook is not on PATH, so no agent can start it",
            host_config::path_advice(),
        );
    };
    let own = concat!("rulehook ", env!("CARGO_PKG_VERSION"));
    let asked = Job::program(&path).args(["--version"]).timeout(round_trip::RUN_TIMEOUT).run();
    match asked.map(|finished| finished.stdout) {
        Ok(version) if version.trim() == own => {
            CheckResult::ok(format!("{own} is on PATH, at {}", path.display()))
        }
        _ => CheckResult::warning(
            format!("agents start {}, which is not {own}", path.display()),
            host_config::path_advice(),
        ),
    }
}

fn state() -> CheckResult {
    const FIX: &str = "Set XDG_STATE_HOME to a directory that you can write to.";
    let Some(directory) = store::dirs::state() else {
        return CheckResult::problem("there is no home directory for the log and the gate's counts", FIX);
    };
    let trial = directory.join("doctor");
    match store::write_atomically(&trial, b"trial").and_then(|()| std::fs::remove_file(&trial)) {
        Ok(()) => CheckResult::ok(format!("the log and state are kept in {}", directory.display())),
        Err(error) => CheckResult::problem(format!("can't write to {}: {error}", directory.display()), FIX),
    }
}

fn rules(layers: &[Layer], hosts: &[&Host]) -> Vec<CheckResult> {
    if layers.is_empty() {
        return vec![CheckResult::problem(
            "there are no rules here or in any directory above",
            "Run `rulehook init`.",
        )];
    }
    let findings = layers.iter().map(|layer| {
        let file = display_path(&layer.files[0]);
        if layer.problems.is_some() {
            CheckResult::problem(format!("{file} has mistakes"), "Run `rulehook check` to see them.")
        } else if hosts.iter().any(|host| !Trust::at_terminal(Some(host.name)).covers(layer)) {
            CheckResult::warning(
                format!("{file} is not trusted, and can only deny and ask"),
                "Read it, then run `rulehook trust`.",
            )
        } else if let Some(note) = layer.kept_note() {
            CheckResult::warning(note, "Nothing needs doing if you mean to go back.")
        } else if layer.rules().any(|rule| rule.only_observes()) {
            CheckResult::warning(
                format!("{file} has rules that only observe, and so stop nothing"),
                "Remove `observe = true` when the trial is over.",
            )
        } else {
            CheckResult::ok(format!("{file} is sound"))
        }
    });
    findings.chain(missing_packs(layers)).collect()
}

/// Warns if only some of the default packs are in use, as happens with rules that an older `init` wrote.
fn missing_packs(layers: &[Layer]) -> Option<CheckResult> {
    let is_used = |pack: &&str| {
        let is_of_pack = |id: &str| id.strip_prefix(*pack).is_some_and(|rest| rest.starts_with('/'));
        layers.iter().any(|layer| layer.entries().any(|entry| is_of_pack(entry.id)))
    };
    let defaults = packs::all().filter(|(_, header)| header.default).map(|(name, _)| name);
    let (used, missing): (Vec<&str>, Vec<&str>) = defaults.partition(is_used);
    (!used.is_empty() && !missing.is_empty()).then(|| {
        CheckResult::warning(
            format!("these default packs are off: {}", missing.join(", ")),
            "They guard against loss that can't be undone. Add the ones that you want to `use` in rules.toml.",
        )
    })
}

#[derive(Default)]
struct Tests {
    findings: Vec<CheckResult>,
    suites: Vec<SuiteOverview>,
}

/// What a test gate in force would run.
fn tests(layers: &[Layer], hosts: &[&Host]) -> Tests {
    let in_force = |layer: &&Layer| {
        suites::has_test_gate(layer)
            && hosts.iter().any(|host| Trust::at_terminal(Some(host.name)).covers(layer))
    };
    let Some(layer) = layers.iter().rfind(in_force) else { return Tests::default() };
    let warning = |message: String, fix| Tests {
        findings: vec![CheckResult::warning(message, fix)],
        suites: Vec::new(),
    };
    match suites::find(
        Path::new(&layer.anchor),
        &layer.settings().tests.clone().unwrap_or_default(),
        RunnerCheck::Start,
    ) {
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

fn probing(event: Option<EventName>, history: &History) -> miette::Result<Vec<CheckResult>> {
    let Some(event) = event else { return Ok(history.probe_results(PROBE_DELAY)) };
    probe::arm(event, PROBE_DELAY, PROBE_LIFETIME).into_diagnostic().wrap_err("can't start the probe")?;
    Ok(vec![CheckResult::warning(
        format!(
            "for {} s from now, each {event} takes {} s longer",
            PROBE_LIFETIME.as_secs(),
            PROBE_DELAY.as_secs()
        ),
        "Give the agent a small task, then run `rulehook doctor` for the result.",
    )])
}
