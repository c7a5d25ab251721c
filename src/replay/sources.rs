//! Feeds a replay from transcripts, or from the audit log.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{CallOutcome, RecordedCall, Replay};
use crate::audit::{LoggedHit, Record};
use crate::event::{Event, EventName, Verdict};
use crate::host::transcript::{self, TranscriptReader};
use crate::paths;

/// The assumed size of a log record, for batching. Records are limited in size, so an estimate is enough.
const RECORD_BYTES: usize = 1 << 10;

/// `path` if it is a file, else the transcripts below it.
pub fn transcripts_in(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        // Use the underlying I/O error, since the message of walkdir's own error leaves out the cause.
        let entry = entry.map_err(|error| error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let is_named =
            entry.depth() == 0 || entry.path().extension().is_some_and(|it| it == transcript::EXTENSION);
        if is_named && !entry.path().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Replays one transcript. With `only_here`, a session that started outside the project is skipped.
pub fn from_transcript(replay: &mut Replay, source: impl BufRead, only_here: bool) -> io::Result<()> {
    let mut calls = TranscriptReader::new(source);
    let mut start = None;
    replay.tally.transcripts += 1;
    while let Some(call) = calls.next_call()? {
        let cwd = paths::tidy(&paths::join(&replay.project, &call.cwd));
        let start = start.get_or_insert_with(|| cwd.clone());
        if only_here && paths::below(start, &replay.project).is_none() {
            replay.tally.transcripts -= 1;
            return Ok(());
        }
        // Skip a call that an earlier transcript had, since a forked session starts with a copy of the old one.
        let identity = xxh3_64(format!("{}\0{}", call.id, call.time).as_bytes());
        if !call.time.is_empty() && replay.tally.is_repeat(identity) {
            continue;
        }
        let mut event = Event::sample_call(&call.tool, call.input, &cwd);
        event.session = call.session;
        let outcome = if call.was_held_back { CallOutcome::Blocked } else { CallOutcome::Pass };
        let recorded = RecordedCall {
            event,
            start: start.clone(),
            branch: call.branch,
            outcome,
            decided_by: Vec::new(),
            is_truncated: false,
        };
        replay.add(recorded, call.bytes);
    }
    replay.tally.damaged_lines += calls.damaged;
    Ok(())
}

/// Replays one log record, if its event is `PreToolUse` or `UserPromptSubmit`.
pub fn from_log(replay: &mut Replay, record: &Record) {
    let is_decisive = |name| matches!(name, EventName::PreToolUse | EventName::UserPromptSubmit);
    let Some(event) = record
        .to_event()
        .filter(|event| is_decisive(event.name) && !record.background && !record.is_gate_start())
    else {
        return;
    };
    // Gates and scripts are not run again and the user is not asked again, so leave their past answers out of the
    // comparison.
    let has_run =
        record.hits.iter().any(|hit| hit.approved || matches!(hit.action.as_str(), "gate" | "script"));
    let verdict: Option<Verdict> =
        if has_run { record.hits.iter().filter_map(LoggedHit::verdict).max() } else { record.verdict };
    let rewrites = |hit: &LoggedHit| hit.action == "rewrite";
    let outcome = CallOutcome::new(verdict, record.hits.iter().any(rewrites));
    let deciding = record.hits.iter().filter(|hit| CallOutcome::new(hit.verdict(), rewrites(hit)) == outcome);
    let recorded = RecordedCall {
        event,
        start: record.project.clone().unwrap_or_else(|| record.cwd.clone()),
        branch: None,
        outcome,
        decided_by: deciding.map(|hit| hit.rule.clone()).collect(),
        is_truncated: record.calls.iter().any(|call| call.cut),
    };
    replay.add(recorded, RECORD_BYTES);
}
