//! Ends a test run: stores its results, checks that they cover the edits, and writes the report.

use std::collections::BTreeSet;
use std::time::Duration;

use super::findings::{self, PassCounts};
use super::test_edits::TestEdit;
use super::{RunMode, TestRun, old_tests};
use crate::affected::model::tree::{EditKind, FileId};
use crate::affected::report::TestReport;
use crate::affected::select::{self, Selection};
use crate::git::ChangeKind;

const NO_TESTS: &str =
    "rulehook found no tests in this repository. A [[tests.map]] entry can name a command.";

/// Old tests that took longer than this are run again only if they may send the agent back.
const MAX_TIME_FOR_NOTICE: Duration = Duration::from_secs(1);

impl<'a> TestRun<'a, '_> {
    pub(super) fn finish(mut self) -> TestReport {
        let (context, tree) = (self.context, self.context.tree());
        self.baseline = None;
        let test_edits = std::mem::take(&mut self.test_edits);
        self.findings.notices.extend(test_edits.iter().flat_map(|edit| edit.notices(tree)));
        // Even if no test ran, the baseline's results have to carry over to the tree that follows it.
        let is_about_tree = match context.mode {
            RunMode::Gate => self.results.is_empty() || self.tree_is_as_tested(),
            RunMode::Plain => !self.results.is_empty() && self.tree_is_as_tested(),
            RunMode::Partial => false,
        };
        if is_about_tree {
            self.remember(!test_edits.is_empty());
        }
        if self.findings.new.is_empty() {
            self.history.reported.clear();
            if !self.has_problem {
                self.check_old_tests(&test_edits);
            }
            self.require_evidence();
        }
        if !tree.edits.is_empty() || !self.selections.is_empty() {
            self.history.save(tree);
        }

        let nouns: BTreeSet<_> =
            context.discovery().suites.iter().map(|suite| suite.runner.unit_noun()).collect();
        let counts = PassCounts {
            remembered: self.remembered,
            total: select::total(context.analyzer),
            noun: nouns.first().filter(|_| nouns.len() == 1).unwrap_or(&"test target"),
            elapsed: context.started.elapsed().unwrap_or_default(),
        };
        self.findings.into_report(context, &counts)
    }

    /// Stores the results in the history. Test names are needed only to find out what became of edited tests.
    fn remember(&mut self, keeps_names: bool) {
        for selection in &self.passed_units {
            let tests = self.passed_tests.get(&selection.unit.path).filter(|_| keeps_names);
            self.history.note_pass(self.context, selection, tests.cloned().unwrap_or_default());
        }
        self.history.note_current(self.context, std::mem::take(&mut self.results), self.selections);
    }

    /// Whether it is plain, without a run of the old tests, that `edit` has switched off or weakened none.
    fn is_harmless(&self, edit: &TestEdit) -> bool {
        let (context, tree) = (self.context, self.context.tree());
        let own = self.selected_by(edit);
        let passed = own.iter().filter_map(|selection| self.passed_tests.get(&selection.unit.path)).flatten();
        let only_adds = edit.only_adds_tests() || tree.edits[&edit.file].kind == EditKind::Added;
        let affects_no_known_test =
            !own.is_empty() && own.iter().all(|it| it.subset.is_unaffected_by(edit.file));
        let is_set_up = !edit.is_test && edit.with_old_tests.is_none();
        !context.analyzer.matters(tree.path(edit.file))
            || edit.is_harmless(&passed.map(String::as_str).collect::<Vec<_>>())
            || (only_adds && affects_no_known_test)
            || context.analyzer.users_of_manifest(edit.file).is_some()
            || (is_set_up && self.history.has_kept_every_pass(context, &own, &self.passed_tests))
    }

    fn selected_by(&self, edit: &TestEdit) -> Vec<&'a Selection<'a>> {
        self.selections.iter().filter(|it| it.causes.contains(&edit.file)).collect()
    }

    /// Whether a run of the old tests could only show which edits were needed, and would add much to the wait.
    fn is_not_worth_a_run(&self, edits: &[&TestEdit]) -> bool {
        let (context, own) =
            (self.context, edits.iter().flat_map(|edit| self.selected_by(edit)).collect::<Vec<_>>());
        let duration =
            |it: &&Selection<'_>| it.subset.duration.filter(|_| it.suite.runner.traces_name_every_test());
        let has_saved_time = self.selections.len() < select::total(context.analyzer)
            || self.selections.iter().any(|it| !it.subset.skipped.is_empty());
        let is_quick = has_saved_time
            && own
                .iter()
                .map(duration)
                .sum::<Option<Duration>>()
                .is_some_and(|sum| sum <= MAX_TIME_FOR_NOTICE);
        !is_quick
            && edits.iter().all(|edit| edit.is_test && !edit.removes_tests(context.tree()))
            && self.history.has_kept_every_pass(context, &own, &self.passed_tests)
    }

    fn check_old_tests(&mut self, edits: &[TestEdit]) {
        let suspects: Vec<&TestEdit> = edits.iter().filter(|edit| !self.is_harmless(edit)).collect();
        if suspects.is_empty() || self.history.old_tests_passed(self.context) {
            return;
        }
        if self.is_not_worth_a_run(&suspects) {
            if !old_tests::changed_code(self.context, &suspects).is_empty() {
                self.findings
                    .notices
                    .extend(suspects.iter().filter_map(|it| it.edited_notice(self.context.tree())));
            }
            return;
        }
        match old_tests::check(self.context, &suspects, self.selections, &self.passed_tests, self.progress) {
            Ok(found) if found.switched_off.is_empty() && found.edited.is_empty() => {
                self.history.note_old_tests_passed(self.context)
            }
            Ok(found) => {
                (self.findings.switched_off, self.findings.edited) = (found.switched_off, found.edited)
            }
            Err(cause) => self
                .findings
                .doubts
                .push(format!("the earlier versions of the edited tests could not run: {cause}")),
        }
    }

    /// Withholds the verdict if a changed file selected tests, but none of those tests ran and passed.
    fn require_evidence(&mut self) {
        let (context, discovery) = (self.context, self.context.discovery());
        let matters =
            discovery.tree.edits.keys().any(|file| context.analyzer.matters(discovery.tree.path(*file)));
        if matters || context.mode == RunMode::Plain {
            self.findings.doubts.extend(discovery.problems.iter().cloned());
            if discovery.suites.is_empty() && discovery.problems.is_empty() {
                self.findings.doubts.push(NO_TESTS.to_owned());
            }
        }
        if !self.findings.doubts.is_empty() || !self.findings.inconclusive.is_empty() {
            return;
        }
        let causes: BTreeSet<FileId> =
            self.selections.iter().flat_map(|selection| &selection.causes).copied().collect();
        let untested: Vec<_> =
            causes.difference(&self.covered).map(|file| discovery.tree.path(*file)).collect();
        let why =
            "those selected are skipped, turned off, left out by the project's command, or failing already.";
        if !untested.is_empty() && context.mode != RunMode::Plain {
            self.findings.doubts.push(format!("no test passed for {}: {why}", findings::listed(untested)));
        } else if !self.selections.is_empty() && self.passed_tests.is_empty() {
            self.findings.doubts.push(format!("no test passed: {why}"));
        }
    }

    /// Whether the tree is unchanged since the run began. A pass says nothing about edits made during the run.
    fn tree_is_as_tested(&self) -> bool {
        let tree = self.context.tree();
        let Ok(now) = self.context.repo.changes_since(self.context.baseline) else { return false };
        let edits = tree.edits.iter().filter(|(_, edit)| edit.kind != EditKind::Supposed);
        let tested: BTreeSet<_> = edits.map(|(file, edit)| (tree.path(*file), edit.id.as_str())).collect();
        // A file that appeared during the run is taken to be the tests' output, not an edit.
        let now =
            now.iter().filter(|change| change.kind != ChangeKind::Added || tree.find(&change.path).is_some());
        tested == now.map(|change| (&change.path, change.id.as_str())).collect()
    }
}
