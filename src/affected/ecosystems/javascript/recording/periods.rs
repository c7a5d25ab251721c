//! Gives each slow test of a file a trace of its own, from the periods that the file's runs were divided into.
//!
//! A test uses what ran in its period, and in each earlier one that may have left something behind.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::traces::{Period, TestRun};
use crate::affected::recording::{TestTrace, UseId};

/// Stands for the tests that run whenever their file does.
const OTHER_TESTS: &str = "<the other tests>";

/// What ran in each period of one run.
#[derive(Debug)]
pub struct Periods<'a> {
    run: &'a TestRun,
    uses: Vec<BTreeSet<UseId>>,
    is_shared: Vec<bool>,
    /// A period that wrote to an object, with the periods that may have made the object.
    writes: Vec<(usize, BTreeSet<usize>)>,
}

impl<'a> Periods<'a> {
    pub fn new(run: &'a TestRun) -> Self {
        let mut is_shared: Vec<bool> = run.periods.iter().map(|period| period.is_shared).collect();
        is_shared.resize(is_shared.len().max(1), true);
        Self { run, uses: vec![BTreeSet::new(); is_shared.len()], is_shared, writes: Vec::new() }
    }

    pub fn add_use(&mut self, period: usize, used: UseId) {
        let period = if period < self.uses.len() { period } else { 0 };
        self.uses[period].insert(used);
    }

    /// Notes a write in `period`, to something that was made in one of `made_in`.
    pub fn add_write(&mut self, period: usize, made_in: BTreeSet<usize>) {
        self.writes.push((period, made_in));
    }

    /// Marks the periods that wrote to something which outlives them.
    fn share_writes(&mut self) {
        self.writes.sort();
        for (period, made_in) in &self.writes {
            if made_in.range(..period).any(|earlier| self.is_shared.get(*earlier) == Some(&true)) {
                self.is_shared.get_mut(*period).into_iter().for_each(|is_shared| *is_shared = true);
            }
        }
    }

    /// What the tests of `period` may depend on.
    fn uses_in(&self, period: usize) -> impl Iterator<Item = UseId> {
        let has_no_tests = |it: &Period| it.slow_tests.is_empty() && it.other_tests == 0;
        let counts = move |other: &usize| {
            *other == period
                || (*other < period && self.is_shared[*other])
                || has_no_tests(&self.run.periods[*other])
        };
        (0..self.uses.len()).filter(counts).flat_map(|other| self.uses[other].iter().copied())
    }
}

/// The tests of a unit. `common` is what all of them use, and `is_independent` tells by its title if one may be skipped.
pub fn tests(
    mut runs: Vec<Periods<'_>>,
    common: &TestTrace,
    is_independent: impl Fn(&str) -> bool,
) -> BTreeMap<String, Option<TestTrace>> {
    let mut slow: BTreeMap<&str, (TestTrace, BTreeSet<usize>)> = BTreeMap::new();
    let mut has_others = false;
    runs.iter_mut().for_each(Periods::share_writes);
    for (number, periods) in runs.iter().enumerate() {
        for (index, period) in periods.run.periods.iter().enumerate() {
            has_others |= period.other_tests > 0;
            for test in &period.slow_tests {
                if common.is_opaque || !is_independent(&test.title) {
                    has_others = true;
                    continue;
                }
                let (trace, seen_in) =
                    slow.entry(&test.name).or_insert_with(|| (common.clone(), BTreeSet::new()));
                trace.uses.extend(periods.uses_in(index));
                trace.duration += Duration::try_from_secs_f64(test.seconds).unwrap_or_default();
                seen_in.insert(number);
            }
        }
    }
    // Where one of the runner's projects ran it quickly, its trace is not whole.
    slow.retain(|_, (_, seen_in)| seen_in.len() == runs.len());

    let skipped = runs.iter().flat_map(|periods| &periods.run.skipped).map(|name| (name.clone(), None));
    let mut tests: BTreeMap<_, _> = skipped.collect();
    tests.extend(slow.into_iter().map(|(name, (trace, _))| (name.to_owned(), Some(trace))));
    if has_others || tests.is_empty() {
        let mut trace = common.clone();
        trace.uses.extend(runs.iter().flat_map(|periods| &periods.uses).flatten());
        tests.insert(OTHER_TESTS.to_owned(), Some(trace));
    }
    tests
}
