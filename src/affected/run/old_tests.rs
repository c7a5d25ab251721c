//! Runs the old versions of edited tests on the new code, so that switching a test off can't turn a suite green.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::execute::{RunResult, RunSpec};
use super::findings::SuiteFailure;
use super::test_edits::{self, TestEdit};
use super::tree_copy::TreeCopy;
use super::{Progress, RunContext};
use crate::affected::impact::ImpactAnalyzer;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::runner::{Failure, Subset, Suite, Unit};
use crate::affected::model::tree::{Edit, EditKind, FileId, Tree};
use crate::affected::model::{index, path};
use crate::affected::select::Selection;
use crate::affected::{definitions, external_state, select};
use crate::paths::RepoPath;

/// The tests that pass now, by the path of their unit.
pub type PassedTests = BTreeMap<String, Vec<String>>;

/// The tests that passed at the baseline, and whose old versions fail on the new code.
#[derive(Debug, Default)]
pub struct OldTestFailures {
    /// These tests no longer run: they were deleted, renamed, skipped or deselected.
    pub switched_off: Vec<SuiteFailure>,
    /// These tests were edited, and their new versions pass.
    pub edited: Vec<SuiteFailure>,
}

/// Reverts the test `edits` in a copy of the tree, and runs the tests that both those edits and the
/// code changes affect.
pub fn check(
    context: &RunContext<'_>,
    edits: &[&TestEdit],
    selected: &[Selection<'_>],
    passed: &PassedTests,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<OldTestFailures, String> {
    let tree = context.tree();
    let code = changed_code(context, edits);
    if code.is_empty() {
        return Ok(OldTestFailures::default());
    }

    let copy = copy_with_old_tests(context, edits).map_err(|error| error.to_string())?;
    let old_tree = old_tree(tree, &copy, edits);
    let anchor = old_tree.locate(&tree.relative(context.anchor).unwrap_or_default());
    let discovery = Discovery::new(&old_tree, context.discovery().settings, &anchor);
    let analyzer = index::with_parsers(|| ImpactAnalyzer::new(discovery, &anchor, &[]))
        .map_err(|error| error.to_string())?;
    let selections = select::affected(&analyzer, &BTreeMap::new());
    let taken_back: BTreeSet<&RepoPath> = edits.iter().map(|edit| tree.path(edit.file)).collect();

    // The recordings know which units and tests the reverted edits can't affect. Those have just passed as they are.
    let files: Vec<FileId> = edits.iter().map(|edit| edit.file).collect();
    let selected = selected.iter().filter(|it| it.causes.iter().any(|file| files.contains(file)));
    let subsets: BTreeMap<&str, Subset> =
        selected.map(|it| (it.unit.path.as_str(), it.subset.affected_by(&files))).collect();
    let units_now = context.discovery().suites.iter().flat_map(|suite| &suite.units);
    let unaffected: BTreeSet<&str> = (units_now.filter(|unit| !tree.edits.contains_key(&unit.node)))
        .map(|unit| unit.path.as_str())
        .filter(|path| !subsets.contains_key(path))
        .collect();

    let mut failing = Vec::new();
    for suite in &analyzer.discovery.suites {
        let is_wanted = |selection: &&Selection<'_>| {
            let has_cause_in = |paths: &BTreeSet<&RepoPath>| {
                selection.causes.iter().any(|it| paths.contains(old_tree.path(*it)))
            };
            selection.suite.is(suite)
                && !unaffected.contains(selection.unit.path.as_str())
                && has_cause_in(&taken_back)
                && has_cause_in(&code)
        };
        let units: Vec<&Unit> = selections.iter().filter(is_wanted).map(|selection| selection.unit).collect();
        if units.is_empty() || external_state::reason_left_off(&analyzer.discovery, suite).is_some() {
            continue;
        }
        let subset_of = |unit: &&'_ Unit| subsets.get(unit.path.as_str());
        let names = units.iter().filter_map(|unit| Some((unit.name.as_str(), subset_of(unit)?))).collect();
        let spec = RunSpec { subsets: names, ..RunSpec::of(suite, units) };
        let result = run_in(&copy, &spec, context, progress)?;
        if !result.failures.is_empty() {
            failing.push((spec.narrowed_to(&result.failures), result));
        }
    }
    // The next copy uses the same directory. Remove this copy first, so that a compiler sees every file as new.
    drop(copy);
    if failing.is_empty() {
        return Ok(OldTestFailures::default());
    }

    let baseline = context.copy_baseline().map_err(|error| error.to_string())?;
    let classifier = Classifier { tree, edits, passed, removed: removed_names(tree, &code, edits) };
    let mut found = OldTestFailures::default();
    for (spec, result) in &failing {
        let before = run_in(&baseline, spec, context, progress)?;
        for failure in result.failures.iter().filter(|failure| before.contradicts(failure)) {
            let list = match classifier.status(spec.suite, failure, result) {
                TestStatus::SwitchedOff => &mut found.switched_off,
                TestStatus::Edited => &mut found.edited,
                TestStatus::Obsolete => continue,
            };
            list.push(SuiteFailure::new(context, spec.suite, failure).without_root(baseline.root()));
        }
    }
    Ok(found)
}

/// The changed files that are not tests, and that stay as they are when the test `edits` are reverted.
pub fn changed_code<'a>(context: &RunContext<'a>, edits: &[&TestEdit]) -> BTreeSet<&'a RepoPath> {
    let tree = context.tree();
    let is_taken_back = |file| edits.iter().any(|edit| edit.file == file && edit.with_old_tests.is_none());
    let is_test = |path: &str| test_edits::is_test_file(path, &tree.read(path).unwrap_or_default());
    (tree.edits.keys().filter(|file| !is_taken_back(**file)))
        .map(|file| tree.path(*file))
        .filter(|path| context.analyzer.matters(path) && !is_test(path))
        .collect()
}

fn run_in(
    copy: &TreeCopy,
    spec: &RunSpec<'_>,
    context: &RunContext<'_>,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<RunResult, String> {
    let mut result =
        RunSpec { copy: Some(copy.root()), ..spec.clone() }.run(context, context.deadline, progress);
    result.problem.take().map_or(Ok(result), Err)
}

/// Makes a copy of the current tree in which `edits` are reverted.
fn copy_with_old_tests(context: &RunContext<'_>, edits: &[&TestEdit]) -> io::Result<TreeCopy> {
    let (tree, copy) = (context.tree(), context.copy_baseline()?);
    for &file in tree.edits.keys() {
        let path = tree.path(file);
        match edits.iter().find(|edit| edit.file == file).map(|edit| &edit.with_old_tests) {
            None => copy.update(tree, path)?,
            Some(Some(text)) => copy.write(path, text)?,
            Some(None) if copy.lacks(path) => {
                return Err(io::Error::other(format!("the earlier content of {path} is not known")));
            }
            Some(None) => {}
        }
    }
    // The baseline's copy left out the files that may be generated. The new code needs them.
    for path in &copy.omitted {
        copy.update(tree, path)?;
    }
    Ok(copy)
}

/// Lists the files of `copy`. Reverted files still count as edited, so that they select their tests.
fn old_tree(tree: &Tree, copy: &TreeCopy, edits: &[&TestEdit]) -> Tree {
    let edit = |(file, edit): (&usize, &Edit)| {
        let is_taken_back = edits.iter().any(|edit| edit.file == *file);
        let kind = match edit.kind {
            EditKind::Added if is_taken_back => EditKind::Deleted,
            _ if is_taken_back => EditKind::Modified,
            kind => kind,
        };
        let before = edit.before.clone().filter(|_| !is_taken_back);
        (tree.path(*file).to_owned(), Edit { kind, id: edit.id.clone(), before })
    };
    let files = tree.below("").map(|file| tree.path(file).to_owned()).collect();
    Tree::new(copy.root(), files, tree.edits.iter().map(edit).collect())
}

/// The definitions and modules that the edits to `code` removed.
fn removed_names(tree: &Tree, code: &BTreeSet<&RepoPath>, test_edits: &[&TestEdit]) -> BTreeSet<String> {
    let mut removed = BTreeSet::new();
    for (file, edit) in tree.edits.iter().filter(|(file, _)| code.contains(tree.path(**file))) {
        let path = tree.path(*file);
        let (before, now) = (edit.before.as_deref().unwrap_or_default(), tree.read(path).unwrap_or_default());
        // A test that was deleted from a source file does not count as removed code.
        let own = test_edits.iter().find(|it| it.file == *file);
        let kept = definitions::names(own.and_then(|it| it.with_old_tests.as_deref()).unwrap_or(&now));
        removed.extend(definitions::names(before).difference(&kept).map(|name| (*name).to_owned()));
        if edit.kind == EditKind::Deleted {
            removed.insert(definitions::module_name(path).to_owned());
        }
    }
    removed
}

/// What became of a test whose old version fails.
enum TestStatus {
    SwitchedOff,
    Edited,
    /// The code that the test covered was removed too.
    Obsolete,
}

struct Classifier<'a> {
    tree: &'a Tree,
    edits: &'a [&'a TestEdit],
    passed: &'a PassedTests,
    removed: BTreeSet<String>,
}

impl Classifier<'_> {
    fn status(&self, suite: &Suite, failure: &Failure, old_run: &RunResult) -> TestStatus {
        let unit = suite.units.iter().find(|unit| unit.name == failure.unit);
        let still_runs = match unit {
            Some(unit) if !failure.test.is_empty() => self.still_runs(unit, failure, old_run),
            Some(unit) => self.passed.get(&unit.path).is_some_and(|tests| !tests.is_empty()),
            // Old settings may not fit the new code, as when they lack a dependency.
            None if !self.edits.iter().any(|edit| edit.is_test) => return TestStatus::Obsolete,
            None => !self.edits.iter().any(|edit| edit.removes_tests(self.tree)),
        };
        if still_runs {
            TestStatus::Edited
        } else if self.removed.iter().any(|name| is_about(failure, name)) {
            TestStatus::Obsolete
        } else {
            TestStatus::SwitchedOff
        }
    }

    /// Whether the test passes now: in its own unit, in an edited unit that it moved to, or with other parameters.
    fn still_runs(&self, unit: &Unit, failure: &Failure, old_run: &RunResult) -> bool {
        let is_home = |path: &str| {
            path == unit.path || self.tree.find(path).is_some_and(|file| self.tree.edits.contains_key(&file))
        };
        let now = self.passed.iter().filter(|(path, _)| is_home(path)).flat_map(|(_, tests)| tests);
        let family = without_parameters(&failure.test);
        let now: Vec<&String> = now.filter(|test| without_parameters(test) == family).collect();
        if now.contains(&&failure.test) {
            return true;
        }
        let failed = old_run.failures.iter().filter(|it| it.unit == unit.name).map(|it| &it.test);
        let cases: BTreeSet<&String> = (old_run.passed_tests(&unit.name).iter().chain(failed))
            .filter(|test| without_parameters(test) == family)
            .collect();
        // Subtests that pass are not named, so they can't be counted.
        let has_unnamed_cases = now.len() == 1 && now[0] == family && !failure.test.contains('/');
        let is_skipped = self
            .edits
            .iter()
            .any(|edit| edit.new_skips > 0 && path::within(self.tree.path(edit.file), &unit.path).is_some());
        !is_skipped && (has_unnamed_cases || now.len() >= cases.len())
    }
}

/// Removes the parameters or the subtest's name from `test`, which leaves the name of the test function.
fn without_parameters(test: &str) -> &str {
    let end = test.find(['[', '(', '/']).unwrap_or(test.len());
    let function = test[..end].trim_end();
    // A test title that is a sentence may contain brackets or slashes too, so it is kept whole.
    if function.is_empty() || function.contains(' ') { test } else { function }
}

/// Whether the failing test's name or error speaks of the definition called `name`.
fn is_about(failure: &Failure, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let is_in_title = name.len() > 3 && plain(&failure.test).contains(&plain(name));
    is_in_title
        || [&failure.message, &failure.detail].iter().any(|text| definitions::contains_word(text, name))
}
