//! `rulehook log --check`: did any agent get to stop while a gate still failed?

use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;

use super::show::one_line;
use crate::action_result::Status;
use crate::audit::{GateStatus, LogScope, gate_statuses, unfinished_sessions};
use crate::cli::figures::local_time;
use crate::cli::log_scope::with_log;
use crate::cli::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};

#[derive(Debug, Serialize)]
struct Report {
    ok: bool,
    gates: Vec<GateStatus>,
    /// The sessions that may have written since their last stop. Only `--require-pass` fills this in.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unfinished: BTreeSet<String>,
}

/// What the log must show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expectation {
    /// No gate was left unmet.
    NoFailure,
    /// Some gate ran, every gate that ran has passed, and no turn that may have written is unfinished.
    Pass,
}

pub fn check(selection: &LogScope, expectation: Expectation, as_json: bool) -> miette::Result<ExitCode> {
    let gates = with_log(|log| gate_statuses(log, selection))?;
    let mut unfinished = BTreeSet::new();
    let ok = match expectation {
        Expectation::NoFailure => !gates.iter().any(|gate| gate.result.is_unmet()),
        Expectation::Pass => {
            unfinished = with_log(|log| unfinished_sessions(log, selection))?;
            unfinished.is_empty()
                && !gates.is_empty()
                && gates.iter().all(|gate| gate.result.status == Status::Passed)
        }
    };
    output::report(as_json, &Report { ok, gates, unfinished }, Report::print)?;
    Ok(output::exit_code(ok))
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
        for session in &self.unfinished {
            let mark = paint(BAD, "✗");
            output::line(format_args!(
                "{mark} Session {} may have changed files since it last stopped.",
                one_line(session)
            ))?;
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
