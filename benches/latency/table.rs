//! Collects a section's rows, times them together and prints them as Markdown.

use std::time::Duration;

use crate::call::Call;
use crate::programs::{Kind, Program};
use crate::{Bench, timing};

/// Rows of cases by columns of programs. Each cell is a call and the reference that it is divided by.
pub struct Table<'a> {
    bench: &'a Bench,
    title: &'a str,
    columns: Vec<&'a Program>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    against: &'static str,
    target: Target,
    cells: Vec<[Call; 2]>,
}

/// The highest ratio that is good enough.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64),
}

impl<'a> Table<'a> {
    /// A table with a column for each build of rulehook.
    pub fn new(bench: &'a Bench, title: &'a str) -> Self {
        Self { bench, title, columns: bench.builds.iter().collect(), rows: Vec::new() }
    }

    pub fn with_peers(mut self, peers: impl IntoIterator<Item = &'a Program>) -> Self {
        self.columns.extend(peers);
        self
    }

    /// Adds a row if the filters select it. `cell` sets up a program's call and its reference.
    pub fn row(
        &mut self,
        name: &str,
        against: &'static str,
        target: Target,
        cell: impl Fn(&Program) -> [Call; 2],
    ) {
        if self.bench.options.selects(self.title, name) {
            let cells = self.columns.iter().map(|program| cell(program)).collect();
            self.rows.push(Row { name: name.to_owned(), against, target, cells });
        }
    }

    /// Runs every call `rounds` times, unless the options say otherwise, and prints the result.
    pub fn measure(mut self, rounds: u16) {
        let options = &self.bench.options;
        let mut calls: Vec<&mut Call> =
            self.rows.iter_mut().flat_map(|row| &mut row.cells).flatten().collect();
        let medians = timing::medians(&mut calls, options.rounds.unwrap_or(rounds), options.clock);
        let mut medians = medians.chunks(2);

        let names = self.columns.iter().map(|program| program.name.as_str());
        let header: Vec<&str> = ["Case", "Against", "Target"].into_iter().chain(names).collect();
        let lines = self.rows.iter().map(|row| {
            let cells = self.columns.iter().zip(&mut medians);
            let cells = cells.map(|(program, pair)| ratio(pair[0], pair[1], row.target.of(program.kind)));
            [row.name.clone(), row.against.to_owned(), row.target.text()].into_iter().chain(cells).collect()
        });
        print(self.title, &header, lines.collect());
    }
}

impl Target {
    fn of(self, kind: Kind) -> Option<f64> {
        match (self, kind) {
            (Self::None, _) | (_, Kind::Peer) => None,
            (Self::AtMost(most), Kind::Rulehook) => Some(most),
        }
    }

    fn text(self) -> String {
        match self {
            Self::None => String::new(),
            Self::AtMost(most) => format!("{most}×"),
        }
    }
}

fn ratio(time: Duration, reference: Duration, target: Option<f64>) -> String {
    let ratio = (time.div_duration_f64(reference) * 100.0).round() / 100.0;
    let figure = bold_if(target.is_some_and(|most| ratio > most), format!("{ratio:.2}×"));
    format!("{figure} ({} / {} ms)", milliseconds(time), milliseconds(reference))
}

fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1000.0;
    let decimals = if milliseconds < 10.0 { 2 } else { 0 };
    format!("{milliseconds:.decimals$}")
}

pub fn bold_if(is_missed: bool, figure: String) -> String {
    if is_missed { format!("**{figure}**") } else { figure }
}

/// Prints a Markdown table under its heading, or nothing if it has no lines.
pub fn print(title: &str, header: &[&str], lines: Vec<Vec<String>>) {
    if lines.is_empty() {
        return;
    }
    println!("\n### {title}\n\n| {} |\n|{}", header.join(" | "), "---|".repeat(header.len()));
    for line in lines {
        println!("| {} |", line.join(" | "));
    }
}
