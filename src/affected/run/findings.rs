//! Collects the findings of a run, and words them for the model and for the user.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::path::{MAIN_SEPARATOR, Path};
use std::time::Duration;

use super::RunContext;
use super::secrets::Secrets;
use crate::affected::model::path;
use crate::affected::model::runner::{Failure, Suite};
use crate::affected::report::{TestOutcome, TestReport};
use crate::process;
use crate::text::{counted, shorten};

const MAX_NAMES: usize = 10;
const MAX_NAME_BYTES: usize = 200;
/// How many failures are shown in full, and how many bytes each may take.
const MAX_DETAILS: usize = 3;
const MAX_DETAIL_BYTES: usize = 1_600;

/// A failure, ready to be shown.
#[derive(Debug)]
pub struct SuiteFailure {
    name: String,
    message: String,
    detail: String,
    /// The command that repeats this failure, when typed at the repository's root.
    rerun: String,
}

/// What a run has shown so far.
#[derive(Debug, Default)]
pub struct Findings {
    pub new: Vec<SuiteFailure>,
    pub old: Vec<SuiteFailure>,
    /// Failures that the baseline has too but that may hide new ones, such as set-up errors.
    pub inconclusive: Vec<SuiteFailure>,
    pub order_dependent: Vec<SuiteFailure>,
    /// Tests that no longer run, and whose old versions fail.
    pub switched_off: Vec<SuiteFailure>,
    /// Edited tests whose old versions fail.
    pub edited: Vec<SuiteFailure>,
    /// Why the new failures could not be tried on the baseline.
    pub missing_proof: Option<String>,
    /// The reasons why the run can't give a verdict.
    pub doubts: Vec<String>,
    pub timed_out: bool,
    /// Further messages for the user.
    pub notices: Vec<String>,
    /// The paths of the units that ran.
    pub ran: Vec<String>,
}

/// The figures for the line that reports a pass.
#[derive(Debug)]
pub struct PassCounts {
    /// How many units passed earlier with the same content.
    pub remembered: usize,
    pub total: usize,
    pub noun: &'static str,
    pub elapsed: Duration,
}

impl SuiteFailure {
    pub fn new(context: &RunContext<'_>, suite: &Suite, failure: &Failure) -> Self {
        let unit = suite.units.iter().find(|unit| unit.name == failure.unit);
        let place = match unit {
            Some(unit) => path::shown(&unit.path).to_owned(),
            None if failure.unit.is_empty() => title(suite),
            None => path::child(&suite.directory, &failure.unit),
        };
        let directory = context.tree().locate(&suite.directory);
        let launcher = context.discovery().launcher(suite).unwrap_or_default().text;
        let launcher = launcher.replace(&format!("{}{MAIN_SEPARATOR}", directory.display()), "");
        let command = match unit {
            Some(unit) => suite.runner.rerun(&launcher, unit),
            None => suite.runner.rerun_all(&launcher),
        };
        Self {
            name: match failure.test.as_str() {
                "" => place,
                // A mapped command's only unit is the command itself, which is too long to put in a test's name.
                test if suite.runner.unit_noun() == "command" => test.to_owned(),
                test => format!("{place}::{test}"),
            },
            message: failure.message.clone(),
            detail: failure.detail.clone(),
            rerun: match suite.directory.as_str() {
                "" => command,
                directory => format!("cd {} && {command}", process::quote(directory)),
            },
        }
    }

    /// Removes `root`, the directory of the copy in which the test ran, from the failure's text.
    pub fn without_root(self, root: &Path) -> Self {
        Self { detail: self.detail.replace(&format!("{}{MAIN_SEPARATOR}", root.display()), ""), ..self }
    }
}

impl Findings {
    pub fn doubt(&mut self, suite: &Suite, problem: &str) {
        self.doubts.push(format!("{}: {problem}", title(suite)));
    }

    pub fn into_report(mut self, context: &RunContext<'_>, counts: &PassCounts) -> TestReport {
        let has_output = [
            &self.new,
            &self.old,
            &self.inconclusive,
            &self.order_dependent,
            &self.switched_off,
            &self.edited,
        ]
        .iter()
        .any(|failures| !failures.is_empty());
        if has_output || !self.doubts.is_empty() {
            self.mask(&Secrets::of(context.tree()));
        }
        for (failures, what) in [
            (&self.old, "already failing before these changes"),
            (&self.order_dependent, "failing alone but passing with the whole suite"),
            (&self.edited, "edited, and failing in the earlier version"),
        ] {
            let names = names(failures);
            if !names.is_empty() {
                self.notices.push(format!("{} {what}: {}", counted(names.len(), "test"), listed(names)));
            }
        }
        if let Some(first) = self.inconclusive.first() {
            let (names, detail) = (listed(names(&self.inconclusive)), detail(first));
            let doubt = format!("{names} could not run, nor before these changes:\n{detail}");
            self.doubts.insert(0, doubt);
        }

        let (outcome, for_model, summary) = if !self.new.is_empty() {
            (TestOutcome::Failed, self.failure_text(), format!("Failing: {}", listed(names(&self.new))))
        } else if !self.switched_off.is_empty() {
            let names = names(&self.switched_off);
            let count = counted(names.len(), "test");
            let summary = format!("{count} switched off, and failing on the new code: {}", listed(names));
            (TestOutcome::Weakened, self.switched_off_text(), summary)
        } else if !self.doubts.is_empty() {
            let report =
                TestReport::not_verified(&shorten(&self.doubts.join("\n"), MAX_DETAILS * MAX_DETAIL_BYTES));
            (report.outcome, report.for_model, report.summary)
        } else {
            let summary = self.pass_text(counts);
            let for_model = if summary.is_empty() { NONE_AFFECTED.to_owned() } else { summary.clone() };
            (TestOutcome::Passed, for_model, summary)
        };
        let failing = if self.new.is_empty() { &self.switched_off } else { &self.new };
        let failed = names(failing).into_iter().map(str::to_owned).collect();
        let Self { notices: for_user, ran, timed_out, .. } = self;
        TestReport { outcome, for_model, summary, for_user, ran, failed, timed_out }
    }

    /// Masks secrets. This must precede any shortening, which could cut off the text that identifies a secret.
    fn mask(&mut self, secrets: &Secrets) {
        let Self { new, old, inconclusive, order_dependent, switched_off, edited, .. } = self;
        for failure in [new, old, inconclusive, order_dependent, switched_off, edited].into_iter().flatten() {
            failure.name = secrets.mask_values(&failure.name);
            failure.detail = secrets.mask(&failure.detail);
        }
        for text in self.doubts.iter_mut().chain(&mut self.missing_proof) {
            *text = secrets.mask(text);
        }
    }

    fn pass_text(&self, counts: &PassCounts) -> String {
        let of_all = |count: usize| format!("{count} of {}", counted(counts.total.max(count), counts.noun));
        let verb = if self.old.is_empty() { "passed" } else { "showed no new failure" };
        let seconds = counts.elapsed.as_secs_f32();
        let time = if seconds < 2.0 { format!("{seconds:.1} s") } else { format!("{seconds:.0} s") };
        match (self.ran.len(), counts.remembered) {
            (0, 0) => String::new(),
            (0, remembered) => format!("{} passed earlier with the same content.", of_all(remembered)),
            (ran, 0) => format!("{} {verb} in {time}.", of_all(ran)),
            (ran, remembered) => format!("{} {verb} in {time}, and {remembered} more earlier.", of_all(ran)),
        }
    }

    fn failure_text(&self) -> String {
        let mut text = format!("Tests affected by the changes fail:\n{}", describe(&self.new));
        if let Some(cause) = &self.missing_proof {
            let _ = write!(text, "\nWhether they failed before is not known: {cause}");
        }
        if let Some(first) = self.new.first() {
            let _ = write!(text, "\nRerun with: {}", first.rerun);
        }
        text
    }

    fn switched_off_text(&self) -> String {
        format!(
            "These tests passed before the changes and no longer run. Their earlier versions fail on the new code:\n\
             {}\nFix the code and bring them back. If their removal is intended, tell the user why.",
            describe(&self.switched_off)
        )
    }
}

const NONE_AFFECTED: &str = "No test is affected by this, as far as rulehook can see.";

/// A list of `failures`, and the first few in full.
fn describe(failures: &[SuiteFailure]) -> String {
    let (names, mut text) = (names(failures), String::new());
    for name in names.iter().take(MAX_NAMES) {
        let _ = writeln!(text, "- {}", shorten(name, MAX_NAME_BYTES));
    }
    if names.len() > MAX_NAMES {
        let _ = writeln!(text, "- and {} more", names.len() - MAX_NAMES);
    }
    // Many failures with one cause are shown once.
    let mut seen = BTreeSet::new();
    for failure in failures.iter().filter(|failure| seen.insert(&failure.message)).take(MAX_DETAILS) {
        let _ = write!(text, "\n{}\n{}\n", shorten(&failure.name, MAX_NAME_BYTES), detail(failure));
    }
    text
}

fn detail(failure: &SuiteFailure) -> String {
    shorten(failure.detail.trim_matches('\n').trim_end(), MAX_DETAIL_BYTES).into_owned()
}

/// The names of `failures`, each once.
fn names(failures: &[SuiteFailure]) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    failures.iter().map(|failure| failure.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

fn title(suite: &Suite) -> String {
    match suite.directory.as_str() {
        "" => suite.runner.name(),
        directory => format!("{} in {directory}", suite.runner.name()),
    }
}

/// The first few of `names`, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    let names = names.into_iter().map(|name| shorten(&name.to_string(), MAX_NAME_BYTES).into_owned());
    crate::text::listed(names, MAX_NAMES)
}
