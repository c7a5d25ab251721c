//! `rulehook init`.

use std::process::ExitCode;

use super::output::{self, STRONG, WARN, paint};
use super::target_args::{StrictArgs, TargetArgs, print_changes};
use crate::host_config;
use crate::install::{self, InitReport, InstallTarget, TestSetup, starter, suites};
use crate::store::display_path;
use crate::text::printable;

/// Write starter rules, and the hook entries for the agents in use
///
/// It asks nothing, never overwrites rules, and is safe to repeat. Without `--host`, it sets up the agents
/// that the project has settings for or that you have used in the last 90 days, or else Claude Code.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    strictness: StrictArgs,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let target = InstallTarget::new(args.target.user)?;
    let report = install::init(&target, &args.target.hosts, args.strictness.strict)?;
    output::report(args.json, &report, print)?;
    Ok(ExitCode::SUCCESS)
}

fn print_tests(tests: &TestSetup, rules: &str) -> miette::Result<()> {
    output::line(format_args!("\n{}", paint(STRONG, "Tests")))?;
    suites::findings(&tests.found).iter().try_for_each(output::finding)?;
    let note = match (&tests.error, tests.found.suites.is_empty(), tests.gate) {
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

fn print(report: &InitReport) -> miette::Result<()> {
    print_changes(&report.files)?;
    let rules = display_path(&report.rules);
    if let Some(tests) = &report.tests {
        print_tests(tests, &rules)?;
    }
    let offers =
        report.offers.iter().map(|offer| format!("{} (found {}): {}", offer.pack, offer.sign, offer.about));
    section("More packs that suit this repository; add them to `use`", offers.collect())?;
    section("Before the rules take effect", report.advice.clone())?;
    section("Also", report.notes.clone())?;
    let steps = [
        ("rulehook explain --command 'git reset --hard'".to_owned(), "see a rule at work"),
        (format!("$EDITOR {rules}"), "add your own; no restart needed"),
        ("rulehook doctor".to_owned(), "see that the guard is on"),
    ];
    section("Try next", steps.map(|(command, purpose)| format!("{command:46}  # {purpose}")).into())?;
    if !report.on_path {
        let warning = "! rulehook is not on PATH, so agents can't start it and may refuse every tool call.";
        output::line(format_args!(
            "\n{}\n  {}",
            paint(WARN, warning),
            printable(&host_config::path_advice())
        ))?;
    }
    Ok(())
}

fn section(heading: &str, lines: Vec<String>) -> miette::Result<()> {
    if !lines.is_empty() {
        output::line(format_args!("\n{}", paint(STRONG, heading)))?;
    }
    lines.iter().try_for_each(|line| output::line(format_args!("  {}", printable(line))))
}
