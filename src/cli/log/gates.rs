//! `rulehook log --check`: did any agent get to stop while a gate still failed?

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

use serde::Serialize;

use super::show::one_line;
use crate::audit::{GATE_MARKER, Log, LoggedResult, LoggedStatus, OpenStarts};
use crate::cli::figures::local_time;
use crate::cli::log_scope::{LogScope, with_log};
use crate::cli::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};

#[derive(Debug, Serialize)]
struct Report {
    ok: bool,
    gates: Vec<GateStatus>,
}

/// Where one gate stands in one session.
#[derive(Debug, Serialize)]
struct GateStatus {
    session: String,
    rule: String,
    /// The record that settled it.
    record: String,
    time: i64,
    #[serde(flatten)]
    result: LoggedResult,
}

/// What the log must show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expectation {
    /// No gate was left unmet.
    NoFailure,
    /// Some gate ran, and every gate that ran has passed.
    Pass,
}

pub fn check(selection: &LogScope<'_>, expectation: Expectation, as_json: bool) -> miette::Result<ExitCode> {
    let gates = with_log(|log| statuses(log, selection))?;
    let ok = match expectation {
        Expectation::NoFailure => !gates.iter().any(|gate| gate.result.is_unmet()),
        Expectation::Pass => {
            !gates.is_empty() && gates.iter().all(|gate| gate.result.outcome == LoggedStatus::Passed)
        }
    };
    let report = Report { ok, gates };
    if as_json {
        output::json(&report)?
    } else {
        report.print()?
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Only a pass clears a failure: a run that is skipped or can't tell does not.
fn statuses(log: &Log, selection: &LogScope<'_>) -> io::Result<Vec<GateStatus>> {
    let mut lines = selection.narrow(log.oldest_first()?).containing(GATE_MARKER);
    let starts = OpenStarts::read(log)?;
    let mut statuses: BTreeMap<_, GateStatus> = BTreeMap::new();
    while let Some(line) = lines.next_line()? {
        let is_selected = line.summary().is_some_and(|summary| selection.includes(&summary));
        let Some(record) = line.record().filter(|record| is_selected && !starts.is_superseded(record)) else {
            continue;
        };
        for hit in record.hits.into_iter().filter(|hit| hit.action == "gate") {
            let Some(result) = hit.result else { continue };
            let key = (record.session.clone(), record.project.clone(), hit.rule.clone());
            let settles = match result.outcome {
                LoggedStatus::Passed
                | LoggedStatus::Failed
                | LoggedStatus::GaveUp
                | LoggedStatus::Weakened => true,
                LoggedStatus::NotVerified | LoggedStatus::Started => {
                    !statuses.get(&key).is_some_and(|it| it.result.is_unmet())
                }
                LoggedStatus::Skipped | LoggedStatus::Unknown => false,
            };
            if settles {
                let (session, id) = (record.session.clone(), record.id.clone());
                statuses.insert(
                    key,
                    GateStatus { session, rule: hit.rule, record: id, time: record.time, result },
                );
            }
        }
    }
    let mut statuses: Vec<_> = statuses.into_values().collect();
    statuses.sort_by_key(|status| status.time);
    Ok(statuses)
}

impl Report {
    fn print(&self) -> miette::Result<()> {
        for gate in &self.gates {
            let Some(state) = gate.result.shortfall() else { continue };
            let mark = if gate.result.is_unmet() { paint(BAD, "✗") } else { paint(WARN, "!") };
            let when = paint(FAINT, format_args!("in session {}, {}", gate.session, local_time(gate.time)));
            output::line(format_args!("{mark} {} {state} {when}", paint(STRONG, &gate.rule)))?;
            for failed in &gate.result.failed {
                output::line(format_args!("    {}", paint(BAD, one_line(failed))))?;
            }
            output::line(paint(FAINT, format_args!("    rulehook explain {}", gate.record)))?;
        }
        match self.ok {
            true if self.gates.is_empty() => output::line("No gate has run."),
            true => output::line(format_args!("{} No gate was left failing.", paint(GOOD, "✓"))),
            false if self.gates.is_empty() => {
                output::line(format_args!("{} No gate has run, so none has passed.", paint(BAD, "✗")))
            }
            false => Ok(()),
        }
    }
}
