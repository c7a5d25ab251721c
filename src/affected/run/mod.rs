//! Runs selected tests for a verdict that is quick when red, fair about old failures, and never a
//! pass without evidence.

mod base;
mod fairness;
mod memory;
mod message;
mod trial;
mod weakened;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use fairness::{Judge, Verdict};
pub use memory::Memory;
use message::{Findings, SuiteFailure};
pub use trial::configured_command;
use trial::{Plan, Trial};

use super::model::runner::{Extent, Suite, Unit};
use super::model::tree::EditKind;
use super::order::{self, Batch};
use super::place::Placer;
use super::report::Report;
use super::select::Pick;
use crate::git::{Baseline, ChangeKind, Repo};

/// What happens during a run, as it happens.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// This many units are to run.
    Planned(usize),
    /// A step begins, which these words describe.
    Started(&'a str),
    /// The unit at this path passed.
    Passed(&'a str),
    /// The unit at this path failed.
    Failed(&'a str),
}

pub struct Context<'a> {
    pub repo: &'a Repo,
    pub baseline: &'a Baseline,
    pub placer: &'a Placer<'a>,
    pub anchor: &'a Path,
    pub deadline: Instant,
    pub mode: Mode,
    /// A cache that starts empty.
    pub settings_by_suite: RefCell<HashMap<u64, u64>>,
}

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// To judge all the changes. Earlier passes count, and old failures are let off.
    Gate,
    /// To judge some of them. Earlier passes can't count, since the other changes are out of view.
    Partial,
    /// To see how tests fare, with no change to judge. Everything runs, and every failure counts.
    Plain,
}

struct Run<'a, 'p> {
    context: &'a Context<'a>,
    picks: &'a [Pick<'a>],
    memory: Memory,
    judge: Judge<'a>,
    findings: Findings<'a>,
    passed: Vec<&'a Pick<'a>>,
    /// The suites that have run whole, and need no further batch.
    settled: Vec<&'a Suite>,
    progress: &'p mut dyn FnMut(Progress<'_>),
}

pub fn run<'a>(
    context: &'a Context<'a>,
    picks: &'a [Pick<'a>],
    memory: Memory,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Report {
    let has_passed = |pick: &&Pick<'_>| context.mode == Mode::Gate && memory.has_passed(context, pick);
    let (remembered, pending): (Vec<_>, Vec<_>) = picks.iter().partition(has_passed);
    progress(Progress::Planned(pending.len()));

    let findings = Findings { remembered: remembered.len(), ..Findings::default() };
    let judge = Judge::new(context);
    let mut run =
        Run { context, picks, memory, judge, findings, passed: Vec::new(), settled: Vec::new(), progress };
    let batches = order::batches(pending.iter().copied());
    let _ = batches.iter().enumerate().try_for_each(|(place, batch)| {
        let is_last = !batches[place + 1..].iter().any(|later| std::ptr::eq(later.suite, batch.suite));
        let selected = pending.iter().filter(|pick| std::ptr::eq(pick.suite, batch.suite)).count();
        // With all that we know of selected, the runner's own search may find still more.
        run.batch(
            batch,
            if is_last && selected == batch.suite.units.len() { Extent::Rest } else { Extent::Units },
        )
    });
    run.finish(&remembered)
}

impl<'a> Run<'a, '_> {
    fn batch(&mut self, batch: &Batch<'a>, extent: Extent) -> ControlFlow<()> {
        let suite = batch.suite;
        let mut units: Vec<&Unit> = batch.picks.iter().map(|pick| pick.unit).collect();
        while !units.is_empty() && !self.settled.iter().any(|settled| std::ptr::eq(*settled, suite)) {
            // An old failure must not hide a new one behind it.
            let has_old = self.findings.old.iter().any(|old| std::ptr::eq(old.suite, suite));
            let stops_at_failure = !has_old && self.context.mode != Mode::Plain;
            let plan = Plan { suite, units, extent, stops_at_failure, copy: None };
            let trial = plan.run(self.context, self.context.deadline, self.progress);
            self.weigh(suite, &plan, &trial)?;
            if !trial.was_cut_short {
                break;
            }
            units = plan.units.into_iter().filter(|unit| !trial.has_passed(unit)).collect();
        }
        ControlFlow::Continue(())
    }

    fn weigh(&mut self, suite: &'a Suite, plan: &Plan<'a>, trial: &Trial) -> ControlFlow<()> {
        self.note(suite, trial);
        if trial.failures.is_empty() {
            return ControlFlow::Continue(());
        }
        let verdict = match self.context.mode {
            Mode::Plain => Verdict { new: trial.failures.clone(), ..Verdict::default() },
            _ => self.judge.judge(plan, trial, self.picks, &mut self.memory, self.progress),
        };
        if let Some(whole) = &verdict.whole {
            self.note(suite, whole);
            self.settled.push(suite);
        }
        for failure in &verdict.new {
            self.memory.note_failure(self.context.placer.survey.tree, suite, failure);
        }
        let located = |failure| SuiteFailure { suite, failure };
        self.findings.add_old(verdict.old.into_iter().map(located));
        self.findings.dependent.extend(verdict.dependent.into_iter().map(located));
        self.findings.new.extend(verdict.new.into_iter().map(located));
        let goes_on = self.findings.new.is_empty() || self.context.mode == Mode::Plain;
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn note(&mut self, suite: &'a Suite, trial: &Trial) {
        if let Some(problem) = &trial.problem {
            self.findings.doubt(suite, problem);
            self.settled.push(suite);
        }
        self.findings.note_ran(suite, trial);
        let own = self.picks.iter().filter(|pick| std::ptr::eq(pick.suite, suite));
        // A void run tested some other code than the tree's.
        self.passed.extend(
            own.filter(|_| !trial.is_void)
                .filter(|pick| trial.has_passed(pick.unit) && trial.passes(pick.unit) > 0),
        );
    }

    fn finish(mut self, remembered: &[&Pick<'a>]) -> Report {
        let Context { placer, mode, .. } = *self.context;
        let survey = &placer.survey;
        if !self.passed.is_empty() && self.tree_is_as_tested() {
            for pick in &self.passed {
                self.memory.note_pass(self.context, pick);
            }
        }
        if self.findings.new.is_empty() {
            self.memory.note_all_well();
        }
        self.memory.save(survey.tree);

        for suite in &survey.suites {
            let is_own = |pick: &Pick<'_>| std::ptr::eq(pick.suite, suite);
            if self.picks.iter().any(is_own) && !remembered.iter().any(|pick| is_own(pick)) {
                self.findings.require_evidence(suite);
            }
        }
        let matters = survey.tree.edits.keys().any(|file| placer.matters(survey.tree.path(*file)));
        if matters || mode == Mode::Plain {
            self.findings.doubts.extend(survey.problems.iter().cloned());
            if survey.suites.is_empty() && survey.problems.is_empty() {
                self.findings.doubts.push(message::NO_TESTS.to_owned());
            }
        }
        self.findings.report(self.context, weakened::notices(survey.tree))
    }

    /// A pass says nothing about content that was edited while the tests ran.
    fn tree_is_as_tested(&self) -> bool {
        let tree = self.context.placer.survey.tree;
        let Ok(now) = self.context.repo.changes_since(self.context.baseline) else { return false };
        let tested = tree
            .edits
            .iter()
            .filter(|(_, edit)| edit.kind != EditKind::Supposed)
            .map(|(file, edit)| (tree.path(*file), edit.id.as_str()));
        let tested: BTreeSet<_> = tested.collect();
        // What the tests themselves left behind is not an edit.
        let now =
            now.iter().filter(|change| change.kind != ChangeKind::Added || tree.find(&change.path).is_some());

        tested == now.map(|change| (change.path.as_str(), change.id.as_str())).collect()
    }
}
