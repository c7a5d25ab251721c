//! `rulehook log --check`: did any agent get to stop while a gate still failed?

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

use serde::Serialize;

use super::show::one_line;
use crate::cli::figures::moment;
use crate::cli::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use crate::cli::selection::{Selection, with_log};
use crate::store::audit::{Log, Outcome, RunResult};

#[derive(Debug, Serialize)]
struct Report {
    ok: bool,
    gates: Vec<Standing>,
}

/// Where one gate stands in one session.
#[derive(Debug, Serialize)]
struct Standing {
    session: String,
    rule: String,
    /// The record that settled it.
    record: String,
    time: i64,
    #[serde(flatten)]
    result: RunResult,
}

impl Standing {
    fn fails(&self) -> bool {
        matches!(self.result.outcome, Outcome::Failed | Outcome::GaveUp)
    }
}

pub fn check(selection: &Selection<'_>, as_json: bool) -> miette::Result<ExitCode> {
    let gates = with_log(|log| standings(log, selection))?;
    let report = Report { ok: !gates.iter().any(Standing::fails), gates };
    if as_json {
        output::json(&report)?
    } else {
        report.print()?
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Only a pass clears a failure: a run that is skipped or can't tell does not.
fn standings(log: &Log, selection: &Selection<'_>) -> io::Result<Vec<Standing>> {
    let mut lines = selection.narrow(log.oldest_first()?).containing(r#""action":"gate""#);
    let mut standings: BTreeMap<_, Standing> = BTreeMap::new();
    while let Some(line) = lines.next_line()? {
        let is_selected = line.summary().is_some_and(|summary| selection.holds(&summary));
        let Some(record) = line.record().filter(|_| is_selected) else { continue };
        for hit in record.hits.into_iter().filter(|hit| hit.action == "gate") {
            let Some(result) = hit.result else { continue };
            let key = (record.session.clone(), record.project.clone(), hit.rule.clone());
            let settles = match result.outcome {
                Outcome::Passed | Outcome::Failed | Outcome::GaveUp | Outcome::Weakened => true,
                Outcome::NotVerified => !standings.get(&key).is_some_and(Standing::fails),
                Outcome::Started | Outcome::Skipped | Outcome::Unknown => false,
            };
            if settles {
                let (session, id) = (record.session.clone(), record.id.clone());
                standings
                    .insert(key, Standing { session, rule: hit.rule, record: id, time: record.time, result });
            }
        }
    }
    let mut standings: Vec<_> = standings.into_values().collect();
    standings.sort_by_key(|standing| standing.time);
    Ok(standings)
}

impl Report {
    fn print(&self) -> miette::Result<()> {
        for gate in &self.gates {
            let (mark, state) = match gate.result.outcome {
                Outcome::GaveUp => (paint(BAD, "✗"), "gave up"),
                Outcome::Failed => (paint(BAD, "✗"), "still fails"),
                Outcome::NotVerified => (paint(WARN, "!"), "is not verified"),
                _ => continue,
            };
            let when = paint(FAINT, format_args!("in session {}, {}", gate.session, moment(gate.time)));
            output::line(format_args!("{mark} {} {state} {when}", paint(STRONG, &gate.rule)))?;
            for failed in &gate.result.failed {
                output::line(format_args!("    {}", paint(BAD, one_line(failed))))?;
            }
            output::line(paint(FAINT, format_args!("    rulehook explain {}", gate.record)))?;
        }
        match self.ok {
            true if self.gates.is_empty() => output::line("No gate has run."),
            true => output::line(format_args!("{} No gate was left failing.", paint(GOOD, "✓"))),
            false => Ok(()),
        }
    }
}
