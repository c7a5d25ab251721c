//! `rulehook report`.

use std::process::ExitCode;

use anstyle::Style;
use miette::miette;

use super::figures::{duration, local_time};
use super::layout::{clip, paragraph, width};
use super::log::show;
use super::log_scope::with_log;
use super::output::{self, BAD, FAINT, GOOD, STRONG, WARN, paint};
use super::project;
use crate::audit::Record;
use crate::event::Verdict;
use crate::report::{self, GateRuns, Loss, Report};
use crate::store::display_path;
use crate::text::{counted, printable};

/// A section shows this many entries, so that the whole stays a page.
const MAX_ENTRIES: usize = 12;

/// Sum up a session on one page: work lost, test verdicts, refusals and changes
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, or the start of it. Without it, the last session in this project
    session: Option<String>,
    /// Report as JSON, with nothing left out
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let root = project::root(&project::layers()?)?;
    let found = with_log(|log| {
        let session = report::find_session(log, args.session.as_deref(), root.as_deref())?;
        session.map(|session| Report::of_session(log, &session)).transpose()
    })?;
    match (found, &args.session) {
        (None, Some(id)) => return Err(miette!("the log has no session `{}`", printable(id))),
        (report, _) if args.json => output::json(&report)?,
        (None, None) => output::line("No session is logged for this project yet.")?,
        (Some(report), _) => output::print(page(&report))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn page(report: &Report) -> String {
    let lasted = duration(report.ended.abs_diff(report.started) * 1000);
    let mut page = format!("{} {}\n", paint(STRONG, "Session"), printable(&report.session));
    let facts = [
        report.host.clone(),
        display_path(&report.directory),
        format!("{}, for {lasted}", local_time(report.started)),
        format!("{}, {}", counted(report.prompts.len(), "prompt"), counted(report.calls, "call")),
    ];
    page += &paragraph("  ", FAINT, &facts.join(" · "));
    if let Some(prompt) = report.prompts.first() {
        page += &line("  ", Style::new(), &format!("> {prompt}"));
    }

    let losses =
        report.lost.chunk_by(|left, right| (&left.by, &left.recovery) == (&right.by, &right.recovery));
    page += &section("Work lost", losses.map(loss).collect(), None);
    page += &section("Checks", report.gates.iter().map(gate).collect(), Some("No gate ran."));
    page +=
        &section("Tests weakened", report.weakened.iter().map(|test| line("  ", BAD, test)).collect(), None);
    page += &section("Refusals", refusals(&report.refusals), Some("Nothing was refused."));
    let changes = report.changes.iter().map(|change| {
        format!(
            "  {} {}\n",
            paint(FAINT, format_args!("{:7}", change.kind)),
            printable(&display_path(&change.path))
        )
    });
    page += &section("Changes", changes.collect(), Some("No change is recorded."));
    page + &section(
        "Notices",
        report.notices.iter().map(|text| paragraph("  ! ", Style::new(), text)).collect(),
        None,
    )
}

/// Formats a section. Without entries, the section shows the `if_empty` text, or else is left out.
fn section(title: &str, entries: Vec<String>, if_empty: Option<&str>) -> String {
    let mut body = entries[..entries.len().min(MAX_ENTRIES)].concat();
    if entries.len() > MAX_ENTRIES {
        body += &line("  ", FAINT, &format!("and {} more; --json has them all", entries.len() - MAX_ENTRIES));
    } else if entries.is_empty() {
        let Some(text) = if_empty else { return String::new() };
        body = line("  ", FAINT, text);
    }
    format!("\n{}\n{body}", paint(STRONG, title))
}

fn line(indent: &str, style: Style, text: &str) -> String {
    format!("{indent}{}\n", paint(style, clip(text, width() - indent.len())))
}

/// Formats the work that one batch of calls destroyed, and how to recover it.
fn loss(losses: &[Loss]) -> String {
    let name = |loss: &Loss| if loss.is_file { display_path(&loss.what) } else { loss.what.clone() };
    let mut names: Vec<String> = losses.iter().take(MAX_ENTRIES).map(name).collect();
    if losses.len() > MAX_ENTRIES {
        names.push(format!("and {} more", losses.len() - MAX_ENTRIES));
    }
    let recovery = match &losses[0].recovery {
        Some(command) => paragraph("    ", Style::new(), &format!("To bring it back: {command}")),
        None => line("    ", BAD, "No checkpoint holds it."),
    };
    paragraph("  ", WARN, &names.join(", "))
        + &line("    ", FAINT, &format!("by {}", losses[0].by))
        + &recovery
}

fn gate(gate: &GateRuns) -> String {
    let (mark, state) = match gate.last.shortfall() {
        None if gate.is_stale => (paint(WARN, "!"), "passed, but files have changed since"),
        None => (paint(GOOD, "✓"), "passed"),
        Some(state) if gate.last.is_unmet() => (paint(BAD, "✗"), state),
        Some(state) => (paint(WARN, "!"), state),
    };
    let mut text = format!("  {mark} {} {state}\n", paint(STRONG, printable(&gate.rule)));
    for test in gate.last.failed.iter().take(MAX_ENTRIES) {
        text += &line("    ", BAD, test);
    }
    if gate.last.shortfall().is_some() && gate.last.failed.is_empty() {
        text += &line("    ", Style::new(), gate.last.detail.lines().next().unwrap_or("It gave no reason."));
    }
    let (runs, sent_back) = (counted(gate.runs, "run"), counted(gate.refusals, "refusal"));
    text + &paragraph("    ", FAINT, &format!("{runs}, {sent_back} · rulehook explain {}", gate.record))
}

/// Repeated refusals of the same call are shown as one entry, with the id of the last.
fn refusals(records: &[Record]) -> Vec<String> {
    let mut groups: Vec<(&Record, String, usize)> = Vec::new();
    for record in records {
        let subject = show::subject(record);
        match groups.iter_mut().find(|(other, known, _)| *known == subject && other.verdict == record.verdict)
        {
            Some(group) => *group = (record, subject, group.2 + 1),
            None => groups.push((record, subject, 1)),
        }
    }
    groups.iter().map(|(record, subject, times)| refusal(record, subject, *times)).collect()
}

fn refusal(record: &Record, subject: &str, times: usize) -> String {
    let (style, outcome) = match record.verdict {
        Some(Verdict::Deny) => (BAD, "refused"),
        Some(Verdict::Ask) => (WARN, "needed you"),
        _ => (GOOD, "approved"),
    };
    let refusing =
        record.hits.iter().filter(|hit| hit.verdict() >= Some(Verdict::Ask) || hit.is_failed_gate());
    let mut details: Vec<String> = refusing.map(|hit| hit.rule.clone()).collect();
    details.extend((times > 1).then(|| format!("{times} times")));
    details.push(local_time(record.time));
    details.push(record.id.clone());
    let lead = format!("  {} ", paint(style, format_args!("{outcome:10}")));
    format!("{lead}{}\n", clip(subject, width() - 13))
        + &paragraph(&" ".repeat(13), FAINT, &details.join(" · "))
}
