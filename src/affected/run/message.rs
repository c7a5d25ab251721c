//! Words the result of a run for the model and for the user.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use super::Context;
use super::trial::{self, Trial};
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, Suite, Unit};
use crate::affected::report::{Outcome, Report};
use crate::text::counted;
use crate::{process, text};

pub const NO_TESTS: &str =
    "rulehook found no tests in this repository. A [[tests.map]] entry can name a command.";

/// How many names are listed, how many failures are shown in full, and the bytes for each.
const NAMES: usize = 10;
const DETAILS: usize = 3;
const DETAIL_BYTES: usize = 1_600;

#[derive(Debug)]
pub struct SuiteFailure<'a> {
    pub suite: &'a Suite,
    pub failure: Failure,
}

/// What a run has shown so far.
#[derive(Debug, Default)]
pub struct Findings<'a> {
    pub new: Vec<SuiteFailure<'a>>,
    pub old: Vec<SuiteFailure<'a>>,
    pub dependent: Vec<SuiteFailure<'a>>,
    /// Why there is no verdict.
    pub doubts: Vec<String>,
    pub remembered: usize,
    pub ran: Vec<String>,
    /// The suites in which a test ran, or about which a doubt is already noted.
    pub accounted: Vec<&'a Suite>,
}

impl<'a> Findings<'a> {
    pub fn doubt(&mut self, suite: &'a Suite, problem: &str) {
        self.doubts.push(format!("{}: {problem}", title(suite)));
        self.accounted.push(suite);
    }

    pub fn add_old(&mut self, failures: impl Iterator<Item = SuiteFailure<'a>>) {
        let known: BTreeSet<String> = self.old.iter().map(SuiteFailure::name).collect();
        self.old.extend(failures.filter(|failure| !known.contains(&failure.name())));
    }

    pub fn note_ran(&mut self, suite: &'a Suite, trial: &Trial) {
        let failing: BTreeSet<&str> = trial.failures.iter().map(|failure| failure.unit.as_str()).collect();
        let has_run =
            |unit: &&Unit| trial.finished.contains_key(&unit.name) || failing.contains(unit.name.as_str());
        for path in suite.units.iter().filter(has_run).map(|unit| path::shown(&unit.path).to_owned()) {
            if !self.ran.contains(&path) {
                self.ran.push(path);
            }
        }
        let failed = trial.failures.iter().any(|failure| !failure.test.is_empty());
        if failed || trial.finished.values().any(|passed| *passed > 0) {
            self.accounted.push(suite);
        }
    }

    /// A suite with selected tests, none of which ran, has not passed.
    pub fn require_evidence(&mut self, suite: &'a Suite) {
        if self.accounted.iter().any(|accounted| std::ptr::eq(*accounted, suite)) {
            return;
        }
        let problem = match self.old.iter().find(|old| std::ptr::eq(old.suite, suite)) {
            Some(old) => format!("it fails as a whole, as it did before the changes:\n{}", old.detail()),
            None => "no tests ran: none was collected, or all were skipped.".to_owned(),
        };
        self.doubt(suite, &problem);
    }

    pub fn report(self, context: &Context<'_>, mut for_user: Vec<String>) -> Report {
        for (failures, what) in [
            (&self.old, "already failing before these changes"),
            (&self.dependent, "failing alone but passing with the whole suite"),
        ] {
            // A runner that breaks down as a whole is no failing test.
            let failures: Vec<_> =
                failures.iter().filter(|it| !it.failure.unit.is_empty() || !self.ran.is_empty()).collect();
            if !failures.is_empty() {
                let names = listed(failures.iter().map(|it| it.name()));
                for_user.push(format!("{} {what}: {names}", counted(failures.len(), "test")));
            }
        }
        let (outcome, for_model) = if !self.new.is_empty() {
            (Outcome::Failed, self.failure_text(context))
        } else if !self.doubts.is_empty() {
            let doubts = self.doubts.join("\n");
            (
                Outcome::NotVerified,
                Report::not_verified(&text::shorten(&doubts, DETAILS * DETAIL_BYTES)).for_model,
            )
        } else {
            (Outcome::Passed, self.pass_text())
        };
        let failed = self.new.iter().map(SuiteFailure::name).collect();
        Report { outcome, for_model, summary: String::new(), for_user, ran: self.ran, failed }
    }

    fn pass_text(&self) -> String {
        let remembered = format!("{} passed earlier with the same content", self.remembered);
        let verb = if self.old.is_empty() { "passed" } else { "showed no new failure" };
        match (self.ran.len(), self.remembered) {
            (0, 0) => "No test is affected by this, as far as rulehook can see.".to_owned(),
            (0, _) => format!("Nothing to run: {remembered}."),
            (ran, 0) => format!("The affected tests {verb} ({ran} ran)."),
            (ran, _) => format!("The affected tests {verb} ({ran} ran, {remembered})."),
        }
    }

    fn failure_text(&self, context: &Context<'_>) -> String {
        let mut text = String::from("Tests affected by the changes fail:\n");
        for failure in self.new.iter().take(NAMES) {
            let _ = writeln!(text, "- {}", text::shorten(&failure.name(), 200));
        }
        if self.new.len() > NAMES {
            let _ = writeln!(text, "- and {} more", self.new.len() - NAMES);
        }
        // Many failures with one cause are shown once.
        let mut seen = BTreeSet::new();
        for failure in self.new.iter().filter(|new| seen.insert(&new.failure.message)).take(DETAILS) {
            let _ = write!(text, "\n{}\n{}\n", text::shorten(&failure.name(), 200), failure.detail());
        }
        if let Some(first) = self.new.first() {
            let _ = write!(text, "\nRerun with: {}", first.rerun(context));
        }
        text
    }
}

impl SuiteFailure<'_> {
    fn unit(&self) -> Option<&Unit> {
        self.suite.units.iter().find(|unit| unit.name == self.failure.unit)
    }

    fn name(&self) -> String {
        let Failure { unit, test, .. } = &self.failure;
        let place = match self.unit() {
            Some(known) => path::shown(&known.path).to_owned(),
            None if unit.is_empty() => title(self.suite),
            None => path::child(&self.suite.directory, unit),
        };
        if test.is_empty() { place } else { format!("{place}::{test}") }
    }

    fn detail(&self) -> String {
        text::shorten(self.failure.detail.trim_matches('\n').trim_end(), DETAIL_BYTES).into_owned()
    }

    /// A command to type at the repository's root.
    fn rerun(&self, context: &Context<'_>) -> String {
        let directory = context.placer.survey.tree.locate(&self.suite.directory);
        let launcher = trial::launcher(context, self.suite).unwrap_or_default().text;
        let launcher = launcher.replace(&format!("{}{}", directory.display(), std::path::MAIN_SEPARATOR), "");
        let command = self.unit().map(|unit| self.suite.runner.rerun(&launcher, unit)).unwrap_or(launcher);
        match self.suite.directory.as_str() {
            "" => command,
            directory => format!("cd {} && {command}", process::quote(directory)),
        }
    }
}

fn title(suite: &Suite) -> String {
    match suite.directory.as_str() {
        "" => suite.runner.name(),
        directory => format!("{} in {directory}", suite.runner.name()),
    }
}

/// The first few of `names`, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> =
        names.by_ref().take(NAMES).map(|name| text::shorten(&name.to_string(), 200).into_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
