//! What happened in one session, gathered from the audit log and the checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::Serialize;

use crate::action_result::{ActionResult, Status};
use crate::audit::{Log, LoggedHit, OpenStarts, Record};
use crate::checkpoint::{Batch, TreeRecord};
use crate::event::{EventName, Verdict};
use crate::paths::AbsPath;
use crate::session::Session;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub session: String,
    pub host: String,
    pub directory: String,
    /// The times of the session's first and last events, in milliseconds since 1970.
    pub started: i64,
    pub ended: i64,
    /// The start of each prompt.
    pub prompts: Vec<String>,
    pub calls: usize,
    pub lost: Vec<Loss>,
    pub gates: Vec<GateRuns>,
    /// The tests that were switched off, and fail on the new code.
    pub weakened: BTreeSet<String>,
    /// The calls and prompts that were refused, put to the user, or approved by them.
    pub refusals: Vec<Record>,
    pub changes: Vec<EditedFile>,
    /// The other notices that the user was given, without repeats.
    pub notices: Vec<String>,
}

/// Work of the user's own that a call destroyed, and that has not been restored.
#[derive(Debug, Serialize)]
pub struct Loss {
    /// A file's path, or the description of a branch or a stash.
    pub what: String,
    pub is_file: bool,
    /// A summary of the calls that destroyed the work.
    pub by: String,
    /// The command that restores the work. `None` if the work can't be restored.
    pub recovery: Option<String>,
}

/// How one gate fared.
#[derive(Debug, Serialize)]
pub struct GateRuns {
    pub rule: String,
    pub runs: usize,
    /// How often the gate refused a stop or a call.
    pub refusals: usize,
    /// The id of the log record of the gate's last run. `time` and `last` describe the same run.
    pub record: String,
    pub time: i64,
    pub last: ActionResult,
    /// The session changed files after the gate's last run.
    pub is_stale: bool,
}

/// What the session did to one file, all told.
#[derive(Debug, Serialize)]
pub struct EditedFile {
    pub path: AbsPath,
    pub kind: NetChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NetChange {
    Deleted,
    Changed,
    Created,
}

impl NetChange {
    /// The kind of a change from `before` to `after`, where `None` stands for a missing file.
    pub fn between<T>(before: &Option<T>, after: &Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Created,
            (_, None) => Self::Deleted,
            _ => Self::Changed,
        }
    }
}

/// The session whose id starts with `prefix`, or else the last one in `project` that made a call.
pub fn find_session(log: &Log, prefix: Option<&str>, project: Option<&str>) -> io::Result<Option<String>> {
    for record in log.newest_first()?.mentioning(prefix.unwrap_or_default()).records() {
        let record = record?;
        let is_wanted = match prefix {
            Some(prefix) => record.session.starts_with(prefix),
            None => !record.calls.is_empty() && project.is_none_or(|project| record.is_in(project)),
        };
        if is_wanted {
            return Ok(Some(record.session));
        }
    }
    Ok(None)
}

impl Report {
    pub fn of_session(log: &Log, session: &str) -> io::Result<Self> {
        let mut report = Self { session: session.to_owned(), ..Self::default() };
        let starts = OpenStarts::read(log)?;
        let mut trees = BTreeSet::new();
        for record in log.oldest_first()?.mentioning(session).records() {
            let record = record?;
            if record.session == session && !starts.is_superseded(&record) {
                trees.extend(record.project.as_deref().and_then(AbsPath::new));
                report.add_record(record);
            }
        }
        trees.extend(Session::open(session).written_trees());
        let mut batches = Vec::new();
        for tree in trees.iter().map(|root| TreeRecord::of(root)).filter(TreeRecord::exists) {
            batches
                .extend(tree.history()?.into_iter().filter(|it| it.turn.session == session && !it.is_undo));
        }
        batches.sort_by_key(|batch| batch.time);
        report.add_batches(&batches);
        Ok(report)
    }

    fn add_record(&mut self, mut record: Record) {
        if self.host.is_empty() {
            self.host.clone_from(&record.host);
            self.directory = record.project.clone().unwrap_or_else(|| record.cwd.clone());
            self.started = record.time;
        }
        self.ended = self.ended.max(record.time + (record.micros / 1000) as i64);
        let event = record.event.parse::<EventName>().ok();
        self.prompts.extend(record.prompt.clone().filter(|_| event == Some(EventName::UserPromptSubmit)));
        if event == Some(EventName::PreToolUse) && !record.background {
            self.calls += record.calls.len();
        }

        let mut notices = std::mem::take(&mut record.notices);
        for hit in record.hits.iter().filter(|hit| hit.action == "gate") {
            self.add_gate_run(&record, hit, &mut notices);
        }
        // Skip notices about lost work. The report has a separate section for that, which also knows what has since
        // been restored.
        for notice in notices.into_iter().filter(|notice| !notice.contains("rulehook: a call ")) {
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
        let is_notable = record.verdict >= Some(Verdict::Ask) || record.hits.iter().any(|hit| hit.approved);
        if is_notable && !event.is_some_and(EventName::is_stop) {
            self.refusals.push(record);
        }
    }

    fn add_gate_run(&mut self, record: &Record, hit: &LoggedHit, notices: &mut Vec<String>) {
        let Some(result) = hit.result.clone().filter(|it| it.status != Status::Skipped) else {
            return;
        };
        let is_refusal = record.verdict == Some(Verdict::Deny) && hit.is_failed_gate();
        // Drop the gate's last notice, which only sums up the result that the report shows anyway.
        let mark = format!("[rulehook: {}]", hit.rule);
        if let Some(summary) = notices.iter().rposition(|notice| !is_refusal && notice.ends_with(&mark)) {
            notices.remove(summary);
        }
        if result.status == Status::Weakened {
            self.weakened.extend(result.failed.iter().cloned());
        }
        let earlier = self.gates.extract_if(.., |gate| gate.rule == hit.rule).next();
        self.gates.push(GateRuns {
            rule: hit.rule.clone(),
            runs: earlier.as_ref().map_or(0, |gate| gate.runs) + 1,
            refusals: earlier.as_ref().map_or(0, |gate| gate.refusals) + usize::from(is_refusal),
            record: record.id.clone(),
            time: record.time + (record.micros / 1000) as i64,
            last: result,
            is_stale: false,
        });
    }

    fn add_batches(&mut self, batches: &[Batch]) {
        let mut files = BTreeMap::new();
        for batch in batches {
            let by = batch.calls.iter().map(|call| call.summary.as_str()).collect::<Vec<_>>().join(", ");
            for change in batch.pending() {
                files.entry(&change.path).or_insert((&change.before, &change.after)).1 = &change.after;
                if change.took_user_work {
                    let recovery =
                        batch.is_kept(change).then(|| format!("rulehook undo --call {}", batch.number));
                    self.lost.push(Loss {
                        what: change.path.to_string(),
                        is_file: true,
                        by: by.clone(),
                        recovery,
                    });
                }
            }
            for dropped in batch.lost_commits() {
                let (what, recovery) = (dropped.description(), Some(dropped.command()));
                self.lost.push(Loss { what, is_file: false, by: by.clone(), recovery });
            }
            for gate in &mut self.gates {
                gate.is_stale |= batch.time > gate.time && !batch.changes.is_empty();
            }
        }
        for (path, states) in files {
            if states.0 != states.1 {
                self.changes
                    .push(EditedFile { path: path.clone(), kind: NetChange::between(states.0, states.1) });
            }
        }
        self.changes.sort_by_key(|change| change.kind);
    }
}
