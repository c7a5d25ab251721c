//! Records as people read them.

use anstyle::Style;
use serde_json::Value;
use textwrap::core::display_width;

use crate::action_result::Status;
use crate::audit::{LoggedCall, LoggedHit, Record};
use crate::cli::figures::{duration, local_time};
use crate::cli::layout::{clip, width};
use crate::cli::output::{BAD, FAINT, GOOD, STRONG, WARN, paint, verdict_style};
use crate::paths;

/// The width of the columns to the left of an entry's subject.
const LEAD_WIDTH: usize = 65;
const MIN_SUBJECT_WIDTH: usize = 30;

/// The fields of a tool's input that say most about a call, best first.
const SUMMARY_FIELDS: &[&str] =
    &["command", "file_path", "notebook_path", "pattern", "path", "url", "query", "skill", "description"];

/// Formats `record` as one line for the event, with a line below for each matched rule and notice.
pub fn entry(record: &Record) -> String {
    let start = paint(FAINT, format_args!("{}  {}", local_time(record.time), record.id));
    lines(&start, record, &subject(record))
}

/// The records of one tool call, each with the time since the first.
pub fn timeline(records: &[Record]) -> String {
    let Some(first) = records.first() else { return String::new() };
    let mut text =
        format!("{}  {}\n", paint(FAINT, local_time(first.time)), paint(STRONG, one_line(&subject(first))));
    for record in records {
        let offset = duration(record.time.abs_diff(first.time).saturating_mul(1000));
        text +=
            &lines(&paint(FAINT, format_args!("{:>10}  {}", format!("+{offset}"), record.id)), record, "");
    }
    let waited = records.iter().filter(|record| !record.background).map(|record| record.micros);
    text + &format!("Hooks added {}.\n", duration(waited.fold(0, u64::saturating_add)))
}

fn lines(start: &str, record: &Record, subject: &str) -> String {
    let (style, verdict) =
        record.verdict.map_or((FAINT, "·".into()), |it| (verdict_style(Some(it)), it.to_string()));
    let took = if record.background { "later".to_owned() } else { duration(record.micros) };
    let columns = [
        start.to_owned(),
        paint(Style::new(), format_args!("{:<16}", record.event)),
        paint(style, format_args!("{verdict:<5}")),
        paint(FAINT, format_args!("{took:>7}")),
    ];
    let room = width().saturating_sub(LEAD_WIDTH);
    let subject = match subject {
        "" => String::new(),
        _ if room >= MIN_SUBJECT_WIDTH => format!("  {}", clip(subject, room)),
        _ => format!("\n    {}", one_line(subject)),
    };
    let head = columns.join("  ") + &subject;
    let rewritten =
        record.rewritten.iter().map(|text| paint(Style::new(), format_args!("→ {}", one_line(text))));
    let notices = record.notices.iter().map(|notice| paint(WARN, one_line(notice)));
    let observed = record.observed.iter().map(|observed| format!("{}: only observed", hit(observed)));
    let details = record.hits.iter().map(hit).chain(observed).chain(rewritten).chain(notices);
    details.fold(head, |text, detail| text + "\n    " + &detail) + "\n"
}

fn hit(hit: &LoggedHit) -> String {
    let mut text = format!("{} {}", paint(FAINT, &hit.action), paint(STRONG, &hit.rule));
    if hit.approved {
        text += &format!(": {}", paint(GOOD, "approved by the user"));
    } else if hit.is_gate_start() {
        text += &format!(": {}", paint(BAD, "cut off, or still running"));
    } else if let Some(result) = &hit.result {
        let style = match result.status {
            Status::Passed => GOOD,
            Status::Failed | Status::GaveUp | Status::Weakened => BAD,
            Status::NotVerified => WARN,
            Status::Started | Status::Skipped | Status::Unknown => FAINT,
        };
        text += &format!(": {} ({})", paint(style, result.status), duration(hit.micros));
        if !result.failed.is_empty() {
            let room = width().saturating_sub(display_width(&text) + 5);
            text += &format!(" {}", clip(&result.failed.join(", "), room));
        }
    }
    text
}

/// The calls or the prompt of `record`.
pub fn subject(record: &Record) -> String {
    let calls =
        record.calls.iter().map(|call| describe(call, record.project.as_deref().unwrap_or(&record.cwd)));
    let agent = record.agent.iter().filter(|agent| !agent.is_empty()).map(|agent| format!("[{agent}] "));
    agent.collect::<String>() + &calls.chain(record.prompt.clone()).collect::<Vec<_>>().join("; ")
}

fn describe(call: &LoggedCall, project: &str) -> String {
    let summary = SUMMARY_FIELDS.iter().find_map(|field| call.input.get(field).and_then(Value::as_str));
    match summary {
        Some(text) => {
            format!("{} {}", call.tool, paths::below(&paths::standard(text), project).unwrap_or(text))
        }
        None => call.tool.clone(),
    }
}

/// `text` as one indented line.
pub fn one_line(text: &str) -> String {
    clip(text.trim(), width() - 6)
}
