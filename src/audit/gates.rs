//! Finds out from the log where each gate stands.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::Serialize;

use super::{GATE_MARKER, Log, LogScope, OpenStarts};
use crate::action_result::{ActionResult, Status};

/// Where one gate stands in one session.
#[derive(Debug, Serialize)]
pub struct GateStatus {
    pub session: String,
    pub rule: String,
    /// The id of the log record that gave the gate this status.
    pub record: String,
    pub time: i64,
    #[serde(flatten)]
    pub result: ActionResult,
}

/// The latest status of each gate in each session, oldest first. Only a pass clears a failure.
pub fn gate_statuses(log: &Log, scope: &LogScope) -> io::Result<Vec<GateStatus>> {
    let mut lines = scope.narrow(log.oldest_first()?).containing(GATE_MARKER);
    let starts = OpenStarts::read(log)?;
    let mut statuses: BTreeMap<_, GateStatus> = BTreeMap::new();
    while let Some(line) = lines.next_line()? {
        let record = scope.summary(line).and_then(|_| line.record());
        let Some(record) = record.filter(|record| !starts.is_superseded(record)) else { continue };
        for hit in record.hits.into_iter().filter(|hit| hit.action == "gate") {
            let Some(result) = hit.result else { continue };
            let key = (record.session.clone(), record.project.clone(), hit.rule.clone());
            let was_unmet = statuses.get(&key).is_some_and(|earlier| earlier.result.is_unmet());
            match result.status {
                Status::Skipped | Status::Unknown => continue,
                Status::NotVerified | Status::Started if was_unmet => continue,
                _ => {}
            }
            let (session, id, time) = (record.session.clone(), record.id.clone(), record.time);
            statuses.insert(key, GateStatus { session, rule: hit.rule, record: id, time, result });
        }
    }
    let mut statuses: Vec<_> = statuses.into_values().collect();
    statuses.sort_by_key(|status| status.time);
    Ok(statuses)
}

/// The sessions that may have written since their last stop. No gate runs when a turn is interrupted.
pub fn unfinished_sessions(log: &Log, scope: &LogScope) -> io::Result<BTreeSet<String>> {
    let mut lines = scope.narrow(log.oldest_first()?);
    let mut sessions = BTreeSet::new();
    while let Some(line) = lines.next_line()? {
        match scope.summary(line) {
            Some(summary) if summary.may_write => _ = sessions.insert(summary.session.into_owned()),
            Some(summary) if summary.event == "Stop" => _ = sessions.remove(&*summary.session),
            _ => {}
        }
    }
    Ok(sessions)
}
