//! `rulehook log`.

mod gates;
pub(super) mod show;

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::Duration;
use std::{io, thread};

use clap::builder::PossibleValuesParser;
use miette::{IntoDiagnostic, miette};
use strum::VariantNames;

use self::gates::Expectation;
use super::log_scope::{self, with_log};
use super::{output, project};
use crate::audit::{Lines, LogScope, OpenStarts, Record};
use crate::event::{EventName, Verdict};
use crate::pattern::Wildcard;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Show the audit log: every event, whether or not a rule matched
#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many of the newest records to show; 0 for all
    #[arg(short = 'n', long, default_value_t = 30, value_name = "COUNT")]
    limit: usize,
    /// Keep showing records as they are written
    #[arg(short, long)]
    follow: bool,
    /// Fail if a session's gate gave up, was cut off, still fails, or passed only with tests switched off
    #[arg(long, conflicts_with_all = ["limit", "follow", "call", "filter"])]
    check: bool,
    /// As --check, and also fail if a gate is not verified, or if none has passed
    #[arg(long, conflicts_with_all = ["limit", "follow", "call", "filter"])]
    require_pass: bool,
    /// Show one tool call's events as a timeline. Takes the host's id for it, or a record's
    #[arg(long, value_name = "ID", conflicts_with_all = ["limit", "follow", "filter", "selection"])]
    call: Option<String>,
    /// Report as JSON; records come one to a line
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Filters")]
    selection: log_scope::Args,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Debug, clap::Args)]
#[group(id = "filter")]
struct Filter {
    /// Only this event
    #[arg(long, value_parser = PossibleValuesParser::new(EventName::VARIANTS), hide_possible_values = true)]
    event: Option<String>,
    /// Only calls of the tools that match this glob
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    tool: Option<Wildcard>,
    /// Only hits of the rules that match this glob, such as 'git/*'
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    rule: Option<Wildcard>,
    /// Only this verdict
    #[arg(long, value_parser = ["deny", "ask", "allow"])]
    verdict: Option<String>,
    /// Only events that some rule matched
    #[arg(long)]
    matched: bool,
    /// Only records that hold this text anywhere
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let selection = args.selection.resolve(&project::layers()?)?;
    if args.check || args.require_pass {
        let expectation = if args.require_pass { Expectation::Pass } else { Expectation::NoFailure };
        return gates::check(&selection, expectation, args.json);
    }
    match &args.call {
        Some(id) => timeline(id, args)?,
        None => list(&selection, args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(selection: &LogScope, args: &Args) -> miette::Result<()> {
    let limit = if args.limit == 0 { usize::MAX } else { args.limit };
    let select = |lines: Lines, limit, starts: &OpenStarts| {
        Ok((lines.end(), args.filter.select(selection, lines, limit, starts)?))
    };
    let (mut position, mut records) =
        with_log(|log| select(log.newest_first()?, limit, &OpenStarts::read(log)?))?;
    records.reverse();
    if records.is_empty() && !args.json && !args.follow {
        return output::line(log_scope::nothing_found(selection));
    }
    loop {
        print(&records, args.json)?;
        if !args.follow {
            return Ok(());
        }
        thread::sleep(POLL_INTERVAL);
        // Hide the start record of a gate that begins while we follow. The gate is shown when its result is logged.
        (position, records) =
            with_log(|log| select(log.after(&position)?, usize::MAX, &OpenStarts::default()))?;
    }
}

fn timeline(id: &str, args: &Args) -> miette::Result<()> {
    let records = with_log(|log| log.events_of_call(id))?;
    if records.is_empty() {
        return Err(miette!(
            help = "`rulehook log` shows the ids",
            "the log has no record or tool call {id:?}"
        ));
    }
    if args.json { print(&records, true) } else { output::print(show::timeline(&records)) }
}

fn print(records: &[Record], as_json: bool) -> miette::Result<()> {
    for batch in records.chunks(256) {
        let as_line = |record| serde_json::to_string(record).map(|json| json + "\n");
        let lines =
            batch.iter().map(|record| if as_json { as_line(record) } else { Ok(show::entry(record)) });
        output::stream(lines.collect::<Result<String, _>>().into_diagnostic()?)?;
    }
    Ok(())
}

fn glob(text: &str) -> Result<Wildcard, Infallible> {
    Ok(Wildcard::lenient(text))
}

/// The longest literal part of `glob`, which every match must contain.
fn longest_literal(glob: &Wildcard) -> &str {
    let simple = glob.as_str().split(['[', '\\']).next().unwrap_or_default();
    simple.split(['*', '?']).max_by_key(|literal| literal.len()).unwrap_or_default()
}

impl Filter {
    /// The first `limit` records that pass the filter. A line is parsed in full only if its summary passes.
    fn select(
        &self,
        selection: &LogScope,
        lines: Lines,
        limit: usize,
        starts: &OpenStarts,
    ) -> io::Result<Vec<Record>> {
        let mut lines = self.narrow(selection.narrow(lines));
        let mut records = Vec::new();
        while records.len() < limit
            && let Some(line) = lines.next_line()?
        {
            let Some(summary) = selection.summary(line) else { continue };
            let passes = self.event.as_ref().is_none_or(|event| summary.event == *event)
                && (self.verdict.is_none()
                    || self.verdict == summary.verdict.as_ref().map(Verdict::to_string))
                && (!self.matched || !summary.hits.is_empty() || !summary.observed.is_empty())
                && self.rule.as_ref().is_none_or(|rule| {
                    summary.hits.iter().chain(&summary.observed).any(|hit| rule.matches(&hit.rule))
                });
            let has_tool = |record: &Record| {
                self.tool.as_ref().is_none_or(|tool| record.calls.iter().any(|call| tool.matches(&call.tool)))
            };
            if passes {
                records
                    .extend(line.record().filter(|record| has_tool(record) && !starts.is_superseded(record)));
            }
        }
        Ok(records)
    }

    fn narrow(&self, lines: Lines) -> Lines {
        let literals = [&self.tool, &self.rule].into_iter().flatten().map(longest_literal);
        let texts = [&self.event, &self.verdict, &self.grep].into_iter().flatten().map(String::as_str);
        // The JSON key `action` appears in every record in which some rule matched.
        let hits = (self.matched || self.rule.is_some()).then_some("action");
        texts.chain(literals).chain(hits).fold(lines, Lines::mentioning)
    }
}
