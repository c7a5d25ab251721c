//! `rulehook doctor`.

use std::process::ExitCode;

use super::output::{self, BAD, GOOD, STRONG, WARN, paint};
use super::target_args;
use crate::doctor::{self, DoctorReport, Section};
use crate::event::EventName;
use crate::host::Host;
use crate::host_config::Severity;
use crate::text::counted;

/// Find out whether the guard is really on, and what to do if it is not
#[derive(Debug, clap::Args)]
pub struct Args {
    /// An agent to check; by default, all that are in use
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',', value_parser = target_args::host_parser())]
    hosts: Vec<&'static Host>,
    /// Delay an event for the next two minutes; `doctor` then tells from the log whether the agent waited
    #[arg(long, value_name = "EVENT", num_args = 0..=1, default_missing_value = "PreToolUse", value_parser = event)]
    probe: Option<EventName>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let report = doctor::examine(&args.hosts, args.probe)?;
    output::report(args.json, &report, print)?;
    Ok(output::exit_code(report.ok))
}

fn event(name: &str) -> Result<EventName, String> {
    name.parse().map_err(|_| {
        match crate::text::nearest(name, <EventName as strum::VariantNames>::VARIANTS.to_vec()) {
            Some(nearest) => format!("no such event; did you mean {nearest}?"),
            None => "no such event".to_owned(),
        }
    })
}

fn print(report: &DoctorReport) -> miette::Result<()> {
    for Section { subject, findings } in &report.sections {
        output::line(paint(STRONG, subject))?;
        findings.iter().try_for_each(output::finding)?;
    }
    let findings = report.sections.iter().flat_map(|section| &section.findings);
    let verdict = match findings.filter(|finding| finding.severity == Severity::Warning).count() {
        _ if !report.ok => paint(BAD, "The guard is not fully on."),
        0 => paint(GOOD, "The guard is on."),
        warnings => paint(WARN, format_args!("The guard is set up, with {}.", counted(warnings, "warning"))),
    };
    output::line(format_args!("\n{verdict}"))
}
