//! `run` with `background = true`: a second rulehook process runs the command and logs its result.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use super::invocation::{self, Invocation, NO_FILES};
use super::{ActionContext, ActionOutput, run};
use crate::action_result::{ActionResult, Status};
use crate::audit::{self, LoggedHit, Record};
use crate::rules::CommandSpec;
use crate::session::Session;
use crate::{process, store};

const ARGUMENTS: [&str; 2] = ["hook", "--background"];

/// What the second process reads from its standard input.
#[derive(Serialize, Deserialize)]
struct Task {
    invocations: Vec<Invocation>,
    payload: String,
    record: Record,
    /// A file that exists until the task is done.
    marker: Option<PathBuf>,
}

pub(super) fn start(context: &ActionContext, command: &CommandSpec) -> ActionOutput {
    let ActionContext { rule, layers, session, .. } = context;
    let invocations = invocation::expand(context, command);
    if invocations.is_empty() {
        return ActionResult::new(Status::Skipped, NO_FILES).into();
    }
    let hits = vec![LoggedHit::new(rule.hit)];
    let record = Record { background: true, hits, ..Record::of_event(rule.event, layers) };
    let marker = session.background_directory().map(|directory| directory.join(&record.id));
    if let Some(marker) = &marker {
        store::write_or_log(marker, b"");
    }
    let task = Task { invocations, payload: format!("{}\n", rule.event.payload()), record, marker };
    let input = serde_json::to_vec(&task).map_err(io::Error::from);
    let Err(error) = input.and_then(|input| process::detach(ARGUMENTS, &input)) else {
        return ActionResult::new(Status::Started, "").into();
    };
    task.remove_marker();
    let failure = format!("The background command could not start: {error}.");
    let mut output = ActionOutput::from(ActionResult::new(Status::Failed, &failure));
    output.answer.notices.push(rule.with_rule_id(&failure));
    output
}

/// The entry point of the second process.
pub fn run_task(input: &[u8]) -> io::Result<()> {
    let mut task: Task = serde_json::from_slice(input)?;
    let started = Instant::now();
    let (result, _) = run::run_all(&task.invocations, |invocation| {
        let deadline = Instant::now().checked_add(invocation.timeout).unwrap_or(started);
        invocation.job(deadline).stdin(task.payload.clone()).run()
    });
    if let Some(hit) = task.record.hits.pop() {
        task.record.hits.push(hit.with_result(Some(result), started.elapsed()));
    }
    let logged = audit::append(std::mem::take(&mut task.record));
    task.remove_marker();
    logged
}

impl Task {
    fn remove_marker(&self) {
        if let Some(marker) = &self.marker
            && let Err(error) = fs::remove_file(marker)
        {
            debug_log!("can't remove {}: {error}", marker.display());
        }
    }
}

/// Waits until the session's background commands are done, or until `deadline`.
pub fn wait(session: &Session, deadline: Instant) {
    let Some(directory) = session.background_directory() else { return };
    while Instant::now() < deadline
        && fs::read_dir(&directory).is_ok_and(|mut pending| pending.next().is_some())
    {
        thread::sleep(Duration::from_millis(5));
    }
}
