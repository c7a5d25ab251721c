//! `run` with `background = true`: a second rulehook process runs the command and logs its result.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use super::command::Invocation;
use super::run::NO_FILES;
use super::{RuleRun, logged, record_of, result};
use crate::audit::{self, Outcome, Record, RunResult};
use crate::process;
use crate::rules::CommandSpec;
use crate::session::Session;
use crate::store;

/// The arguments that start the second process.
pub const ARGUMENTS: [&str; 2] = ["hook", "--background"];

/// What the second process is told, through its stdin.
#[derive(Serialize, Deserialize)]
struct Order {
    invocations: Vec<Invocation>,
    payload: String,
    record: Record,
    marker: Option<PathBuf>,
}

impl RuleRun<'_> {
    pub(super) fn start(&mut self, shell: &CommandSpec) -> RunResult {
        let invocations = self.invocations(shell);
        if invocations.is_empty() {
            return result(Outcome::Skipped, NO_FILES);
        }
        let record = Record {
            background: true,
            hits: vec![logged(self.hit)],
            ..record_of(self.stage.event, self.stage.layers)
        };
        let marker =
            self.stage.world.session.background_directory().map(|directory| directory.join(&record.id));
        let marker = marker.filter(|marker| store::write_atomically(marker, b"").is_ok());
        let order = Order { invocations, payload: self.payload(), record, marker };
        match serde_json::to_vec(&order)
            .map_err(io::Error::from)
            .and_then(|order| process::detach(ARGUMENTS, &order))
        {
            Ok(()) => result(Outcome::Started, ""),
            Err(error) => {
                order.marker.into_iter().for_each(|marker| _ = fs::remove_file(marker));
                let failure = format!("The background command could not start: {error}.");
                self.tell_user(&failure);
                result(Outcome::Failed, failure)
            }
        }
    }
}

/// The second process's whole job.
pub fn serve(order: &[u8]) -> io::Result<()> {
    let Order { invocations, payload, mut record, marker } = serde_json::from_slice(order)?;
    let started = Instant::now();
    let failures = invocations.iter().filter_map(|invocation| {
        let deadline = Instant::now().checked_add(invocation.timeout).unwrap_or(started);
        invocation.failure(&invocation.job(deadline).stdin(payload.clone()).run())
    });
    let failures: Vec<String> = failures.collect();
    let outcome = if failures.is_empty() { Outcome::Passed } else { Outcome::Failed };
    for hit in &mut record.hits {
        let ran = invocations.iter().map(|invocation| invocation.shown.clone()).collect();
        hit.result = Some(RunResult { ran, ..result(outcome, failures.join("\n")) });
        hit.micros = started.elapsed().as_micros() as u64;
    }
    let logged = audit::append(record);
    marker.map_or(Ok(()), fs::remove_file).and(logged)
}

/// Waits until the session's background work is done, or until `deadline`.
pub fn wait(session: &Session, deadline: Instant) {
    let Some(directory) = session.background_directory() else { return };
    while Instant::now() < deadline
        && fs::read_dir(&directory).is_ok_and(|mut pending| pending.next().is_some())
    {
        thread::sleep(Duration::from_millis(5));
    }
}
