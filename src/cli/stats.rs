//! `rulehook stats`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anstyle::Style;
use serde::Serialize;

use super::figures::{bar, duration, local_time};
use super::layout::{clip, pad, paragraph, width};
use super::log_scope::{self, with_log};
use super::output::{self, FAINT, GOOD, STRONG, paint};
use super::project;
use crate::audit::tally::{Row, Tally};
use crate::rules::{ActionKind, Layer};
use crate::text::{counted, printable};

/// The most rows that the terminal shows in a table of rules. The JSON output has them all.
const MAX_RULES: usize = 25;
const MAX_SESSIONS: usize = 10;
const NAME_WIDTH: usize = 36;
const FIGURES_WIDTH: usize = 36;
const BAR_WIDTH: usize = 20;

/// Count the hits of each rule, and the time that hooks added
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Report as JSON, with times in microseconds
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Filters")]
    selection: log_scope::Args,
}

#[derive(Debug, Serialize)]
struct Report {
    overall: Row,
    denied: u64,
    asked: u64,
    events: Vec<Row>,
    rules: Vec<Row>,
    /// The matches of the rules that only observe.
    observed: Vec<Row>,
    sessions: Vec<Row>,
    /// The rules in force here that have no hit.
    never_fired: BTreeSet<String>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let layers = project::layers()?;
    let selection = args.selection.resolve(&layers)?;
    let report = Report::new(with_log(|log| Tally::of(log, &selection))?, &layers);
    match report.overall.count {
        _ if args.json => output::json(&report)?,
        0 => output::line(log_scope::nothing_found(&selection))?,
        _ => output::print(report.render())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Report {
    fn new(tally: Tally, layers: &[Layer]) -> Self {
        let overall = tally.events.combined("all events");
        let (events, sessions) =
            (tally.events.rows(|row| row.total_micros), tally.sessions.rows(|row| row.last));
        let (rules, observed) = (tally.rules.rows(|row| row.count), tally.observed.rows(|row| row.count));
        let mut never_fired = rules_that_can_be_logged(layers);
        for row in rules.iter().chain(&observed) {
            never_fired.remove(&row.name);
        }
        let Tally { denied, asked, .. } = tally;
        Self { overall, denied, asked, events, rules, observed, sessions, never_fired }
    }

    fn render(&self) -> String {
        let Row { count, first, last, total_micros, .. } = self.overall;
        let mut text = format!(
            "{} from {} to {}: {} denied, {} asked. Hooks added {}.\n",
            counted(count, "event"),
            local_time(first),
            local_time(last),
            self.denied,
            self.asked,
            paint(STRONG, duration(total_micros)),
        );
        text += &table(["Event", "calls"], &self.events, usize::MAX, |row| row.total_micros);
        text += &table(["Rule", "hits"], &self.rules, MAX_RULES, |row| row.count as u64);
        text += &table(["Only observed", "hits"], &self.observed, MAX_RULES, |row| row.count as u64);
        text += &table(["Session", "calls"], &self.sessions, MAX_SESSIONS, |row| row.total_micros);
        if !self.never_fired.is_empty() {
            text += &format!("\n{}\n{}", paint(STRONG, "Never fired"), by_pack(&self.never_fired));
        }
        text
    }
}

/// The ids of the rules that can appear in the log. A `judge` rule can't, since the host runs it without calling
/// rulehook.
fn rules_that_can_be_logged(layers: &[Layer]) -> BTreeSet<String> {
    let rules = project::rules_in_force(layers).into_iter();
    rules.filter(|rule| rule.action.kind() != ActionKind::Judge).map(|rule| rule.id).collect()
}

/// Groups rule ids for display. The user's own come first, so that they are not lost among those of the packs.
fn by_pack(ids: &BTreeSet<String>) -> String {
    let mut packs: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for id in ids {
        let (pack, name) = id.split_at(id.find('/').map_or(0, |slash| slash + 1));
        packs.entry(pack).or_default().push(name);
    }
    let group = |(pack, names): (&str, Vec<&str>)| match pack {
        "" => paragraph("", Style::new(), &names.join(", ")),
        _ => paragraph(&format!("{} ", printable(pack)), FAINT, &names.join(", ")),
    };
    packs.into_iter().map(group).collect()
}

/// The first `most` of `rows`, each with a bar for its `weight`.
fn table([title, unit]: [&str; 2], rows: &[Row], most: usize, weight: fn(&Row) -> u64) -> String {
    let shown = &rows[..rows.len().min(most)];
    let Some(heaviest) = shown.iter().map(weight).max() else { return String::new() };
    let bar_width = width().saturating_sub(NAME_WIDTH + FIGURES_WIDTH).clamp(4, BAR_WIDTH);
    let line = |name: &str, count: &str, [median, p90, total]: [String; 3]| {
        let name = pad(&clip(name, NAME_WIDTH), NAME_WIDTH);
        format!("{name} {count:>6} {median:>8} {p90:>8} {total:>8}")
    };
    let mut text =
        format!("\n{}\n", paint(STRONG, line(title, unit, ["median", "p90", "total"].map(String::from))));
    for row in shown {
        let times = [row.median_micros, row.p90_micros, row.total_micros].map(duration);
        let figures = line(&row.name, &row.count.to_string(), times);
        text += &format!("{figures}  {}\n", paint(GOOD, bar(weight(row), heaviest, bar_width)));
    }
    if rows.len() > shown.len() {
        text += &format!("{}\n", paint(FAINT, format_args!("… and {} more", rows.len() - shown.len())));
    }
    text
}
