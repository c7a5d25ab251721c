//! The choice of tests in one unit, while it is being made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::store::{TestRecord, UnitRecord};
use super::trace::Outcome;
use super::verdict::Verdict;
use crate::affected::model::runner::{Subset, Unit};
use crate::affected::model::tree::FileId;

/// Tests that are quicker than this count as equally cheap, so that the choice among them is stable.
const QUICK: Duration = Duration::from_millis(50);

/// A [`Verdict`] that is still being worked out.
pub struct Plan<'a, 'r> {
    pub unit: &'a Unit,
    pub record: &'r UnitRecord,
    pub causes: BTreeMap<FileId, Option<String>>,
    pub chosen: BTreeSet<&'r String>,
    pub affected: BTreeMap<FileId, BTreeSet<String>>,
    /// The unit has already loaded and passed with the edits, so only the `chosen` tests still have to run.
    pub has_passed: bool,
}

impl<'r> Plan<'_, 'r> {
    pub fn passing_tests(&self) -> impl Iterator<Item = (&'r String, &'r TestRecord)> + use<'r> {
        let tests = self.record.tests.iter().filter_map(|(name, test)| Some((name, test.as_ref()?)));
        tests.filter(|(_, test)| test.trace.outcome == Outcome::Passed)
    }

    pub fn has_passing_test(&self) -> bool {
        self.passing_tests().next().is_some()
    }

    /// A measure of what starting the unit costs.
    pub fn size(&self) -> Option<usize> {
        self.passing_tests().map(|(_, test)| test.trace.uses.len()).min()
    }

    pub fn into_verdict(mut self) -> Verdict {
        if self.causes.is_empty() {
            return Verdict::default();
        }
        let has_passed = self.has_passed && self.chosen.is_empty();
        let affected = std::mem::take(&mut self.affected);
        let mut subset = Subset { duration: Some(Duration::ZERO), has_passed, affected, ..Subset::default() };
        // A unit that is started runs at least one test, as evidence that it works.
        if !has_passed && !self.passing_tests().any(|(name, _)| self.chosen.contains(name)) {
            match self.passing_tests().min_by_key(|(_, test)| test.trace.duration.max(QUICK)) {
                Some((name, _)) => {
                    self.chosen.insert(name);
                    subset.spare = Some(name.clone());
                }
                None => self.chosen.extend(self.record.tests.keys()),
            }
        }
        for (name, test) in &self.record.tests {
            let trace = test.as_ref().map(|test| &test.trace);
            let passed = trace.is_some_and(|it| it.outcome == Outcome::Passed);
            if self.chosen.contains(name) {
                subset.chosen.insert(name.clone(), passed);
                subset.duration = subset.duration.zip(trace).map(|(sum, trace)| sum + trace.duration);
            } else {
                subset.skipped.insert(name.clone(), passed);
            }
        }
        Verdict { causes: self.causes, subset }
    }
}
