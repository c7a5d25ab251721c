//! Gives each slow test of a file a trace of its own, from the periods that the file's runs were divided into.
//!
//! A test uses what ran in its period, and in each earlier one that may have left something behind. Not every
//! cache shows in the source. So a test that runs some code also uses all that first ran together with that code.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::traces::TestRun;
use crate::affected::recording::{TestTrace, UseId};

/// Stands for the tests that run whenever their file does.
pub const OTHER_TESTS: &str = "<the other tests>";

/// A guess at how long a test file takes to load in a worker that is warm.
const LOADING_TIME: Duration = Duration::from_millis(150);

/// What ran in each period of one run.
#[derive(Debug)]
pub struct Periods<'a> {
    run: &'a TestRun,
    uses: Vec<Vec<UseId>>,
    is_shared: Vec<bool>,
    /// The periods that wrote to an object, with those that may have made the object.
    writes: Vec<(BTreeSet<usize>, BTreeSet<usize>)>,
}

impl<'a> Periods<'a> {
    pub fn new(run: &'a TestRun) -> Self {
        let mut is_shared: Vec<bool> = run.periods.iter().map(|it| it.is_shared || !it.has_test).collect();
        is_shared.resize(is_shared.len().max(1), true);
        Self { run, uses: vec![Vec::new(); is_shared.len()], is_shared, writes: Vec::new() }
    }

    pub fn add_use(&mut self, period: usize, used: UseId) {
        let period = if period < self.uses.len() { period } else { 0 };
        self.uses[period].push(used);
    }

    /// Notes a write in each of `written_in`, to something that was made in one of `made_in`.
    pub fn add_write(&mut self, written_in: BTreeSet<usize>, made_in: BTreeSet<usize>) {
        self.writes.push((written_in, made_in));
    }

    /// Marks the periods that wrote to something which outlives them.
    fn share_writes(&mut self) {
        for period in 0..self.is_shared.len() {
            let outlives = |(written_in, made_in): &(BTreeSet<usize>, BTreeSet<usize>)| {
                written_in.contains(&period)
                    && made_in.range(..period).any(|earlier| self.is_shared[*earlier])
            };
            self.is_shared[period] = self.is_shared[period] || self.writes.iter().any(outlives);
        }
    }

    /// What ran outside every test, as on import or in a `beforeAll` hook.
    fn uses_outside_tests(&self) -> impl Iterator<Item = UseId> {
        let outside = self.run.periods.iter().zip(&self.uses).filter(|(period, _)| !period.has_test);
        outside.flat_map(|(_, uses)| uses).copied()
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
        let mut inherited: BTreeSet<UseId> =
            common.uses.iter().copied().chain(periods.uses_outside_tests()).collect();
        let (mut first_run, mut introduced) = (HashMap::new(), Vec::<Vec<UseId>>::new());
        for (index, period) in periods.run.periods.iter().enumerate() {
            let own = &periods.uses[index];
            let fresh = own
                .iter()
                .filter(|used| period.has_test && *first_run.entry(**used).or_insert(index) == index);
            introduced.push(fresh.copied().collect());
            match period.slow_test.as_ref().filter(|test| !common.is_opaque && is_independent(&test.title)) {
                Some(test) => {
                    let (trace, seen_in) = slow.entry(&test.name).or_default();
                    let origins: BTreeSet<usize> =
                        own.iter().filter_map(|used| first_run.get(used)).copied().collect();
                    let related = origins.iter().flat_map(|origin| &introduced[*origin]);
                    trace.uses.append(&mut inherited.iter().chain(related).copied().collect());
                    trace.duration += Duration::try_from_secs_f64(test.seconds).unwrap_or_default();
                    seen_in.insert(number);
                }
                None => has_others |= period.has_test,
            }
            if periods.is_shared[index] {
                inherited.extend(own);
            }
        }
    }
    // Where one of the runner's projects ran it quickly, its trace is not whole.
    has_others |= slow.values().any(|(_, seen_in)| seen_in.len() < runs.len());
    slow.retain(|_, (_, seen_in)| seen_in.len() == runs.len());

    let skipped = runs.iter().flat_map(|periods| &periods.run.skipped).map(|name| (name.clone(), None));
    let mut tests: BTreeMap<_, _> = skipped.collect();
    let in_slow_tests: Duration = slow.values().map(|(trace, _)| trace.duration).sum();
    tests.extend(slow.into_iter().map(|(name, (trace, _))| (name.to_owned(), Some(trace))));
    if has_others || tests.is_empty() {
        let whole =
            Duration::try_from_secs_f64(runs.iter().map(|it| it.run.seconds).sum()).unwrap_or_default();
        let mut trace =
            TestTrace { duration: whole.saturating_sub(in_slow_tests) + LOADING_TIME, ..common.clone() };
        trace.uses.extend(runs.iter().flat_map(|periods| &periods.uses).flatten());
        tests.insert(OTHER_TESTS.to_owned(), Some(trace));
    }
    tests
}
