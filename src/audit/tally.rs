//! Adds up the log, one thread to a file.

use std::collections::HashMap;
use std::io;

use rayon::prelude::*;
use serde::Serialize;

use crate::audit::{Lines, Log, LogScope, Summary};
use crate::event::Verdict;

#[derive(Debug, Default)]
pub struct Tally {
    pub events: Groups,
    pub rules: Groups,
    pub observed: Groups,
    pub sessions: Groups,
    pub denied: u64,
    pub asked: u64,
}

/// Samples, by the name of what was timed.
#[derive(Debug, Default)]
pub struct Groups(HashMap<String, Vec<Sample>>);

#[derive(Debug, Clone, Copy)]
struct Sample {
    time: i64,
    micros: u64,
}

/// The figures of one event, rule or session.
#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub count: usize,
    pub median_micros: u64,
    pub p90_micros: u64,
    pub total_micros: u64,
    /// When the event, rule or session first appears in the selected records, in milliseconds since 1970.
    pub first: i64,
    pub last: i64,
}

impl Tally {
    pub fn of(log: &Log, selection: &LogScope) -> io::Result<Self> {
        let files = selection.narrow(log.oldest_first()?).per_file().into_par_iter();
        files
            .map(|lines| Self::of_lines(lines, selection))
            .try_reduce(Self::default, |left, right| Ok(left.merge(right)))
    }

    fn of_lines(mut lines: Lines, selection: &LogScope) -> io::Result<Self> {
        let mut tally = Self::default();
        while let Some(line) = lines.next_line()? {
            // Skip the records of background commands, since nobody waited for them, and those that only mark a gate's
            // start, which have no duration.
            if let Some(record) = selection.summary(line).filter(|it| !it.background && !it.is_gate_start()) {
                tally.add(&record);
            }
        }
        Ok(tally)
    }

    fn add(&mut self, record: &Summary<'_>) {
        let sample = Sample { time: record.time, micros: record.micros };
        self.events.add(&record.event, &[sample]);
        self.sessions.add(&record.session, &[sample]);
        for hit in &record.hits {
            self.rules.add(&hit.rule, &[Sample { micros: hit.micros, ..sample }]);
        }
        for hit in &record.observed {
            self.observed.add(&hit.rule, &[Sample { micros: 0, ..sample }]);
        }
        self.denied += u64::from(record.verdict == Some(Verdict::Deny));
        self.asked += u64::from(record.verdict == Some(Verdict::Ask));
    }

    fn merge(mut self, other: Self) -> Self {
        self.events.merge(&other.events);
        self.rules.merge(&other.rules);
        self.observed.merge(&other.observed);
        self.sessions.merge(&other.sessions);
        Self { denied: self.denied + other.denied, asked: self.asked + other.asked, ..self }
    }
}

impl Groups {
    /// A row for each name, with the greatest `rank` first, and otherwise in the order of the names.
    pub fn rows<K: Ord>(self, rank: impl Fn(&Row) -> K) -> Vec<Row> {
        let mut rows: Vec<_> = self.0.into_iter().map(|(name, samples)| Row::new(name, samples)).collect();
        rows.sort_by(|left, right| rank(right).cmp(&rank(left)).then(left.name.cmp(&right.name)));
        rows
    }

    /// One row for all the samples.
    pub fn combined(&self, name: &str) -> Row {
        Row::new(name.to_owned(), self.0.values().flatten().copied().collect())
    }

    fn add(&mut self, name: &str, samples: &[Sample]) {
        match self.0.get_mut(name) {
            Some(group) => group.extend(samples),
            None => _ = self.0.insert(name.to_owned(), samples.to_vec()),
        }
    }

    fn merge(&mut self, other: &Self) {
        for (name, samples) in &other.0 {
            self.add(name, samples);
        }
    }
}

impl Row {
    fn new(name: String, mut samples: Vec<Sample>) -> Self {
        let count = samples.len();
        // Percentiles are by nearest rank, so that each figure is a time that was really measured.
        let [median_micros, p90_micros] = [50, 90].map(|percent| match (count * percent).div_ceil(100) {
            0 => 0,
            rank => samples.select_nth_unstable_by_key(rank - 1, |sample| sample.micros).1.micros,
        });
        let times = || samples.iter().map(|sample| sample.time);
        Self {
            name,
            count,
            median_micros,
            p90_micros,
            total_micros: samples.iter().map(|sample| sample.micros).fold(0, u64::saturating_add),
            first: times().min().unwrap_or_default(),
            last: times().max().unwrap_or_default(),
        }
    }
}
