//! The two things that can be asked about a change: which tests it affects, and whether they pass.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use super::impact::ImpactAnalyzer;
use super::model::discovery::Discovery;
use super::model::patterns::BadPattern;
use super::model::tree::{self, Edit, EditKind, Tree};
use super::model::{index, path};
use super::order;
use super::recording::{Passes, Recording, shown_key};
use super::report::TestReport;
use super::run::{self, Progress, RunHistory, RunMode};
use super::select::{self, Selection};
use crate::git::{self, Baseline, Change, ChangeKind, Repo};
use crate::paths::RepoPath;
use crate::rules::test_settings::TestSettings;

/// A question about the tests of a repository.
#[derive(Debug, Clone, Copy)]
pub struct TestQuery<'a> {
    pub repo: &'a Repo,
    pub baseline: &'a Baseline,
    pub target: QueryTarget<'a>,
    pub settings: &'a TestSettings,
    /// The directory that the patterns in `settings` start from.
    pub anchor: &'a Path,
}

/// What tests are chosen for.
#[derive(Debug, Clone, Copy)]
pub enum QueryTarget<'a> {
    /// Every change since the baseline.
    Changes,
    /// Every change since the baseline, which the caller has already listed.
    These(&'a [Change]),
    /// These files or directories, from the repository's root, whether they have changed or not.
    Paths(&'a [RepoPath]),
    /// Nothing is left out.
    Everything,
}

/// A test file, Cargo target or Go package that a change affects.
#[derive(Debug, Clone, Serialize)]
pub struct ListedTest {
    /// The test's path from the repository's root. For a `[[tests.map]]` entry, this is its command.
    pub path: String,
    /// The chain of dependencies from the change to it, or the fallback that applied.
    pub why: Vec<String>,
    pub runner: String,
    /// The directory that it is run from.
    pub project: String,
    /// The known tests in it that run, if others are skipped. A test that is new runs as well.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TestList {
    /// In running order.
    pub tests: Vec<ListedTest>,
    /// The number of tests in the repository, selected or not.
    pub total: usize,
    /// The number of changed files that the tests were chosen for.
    pub changed: usize,
    /// Why some tests may be missing.
    pub problems: Vec<String>,
}

/// Why no tests could be chosen.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Pattern(#[from] BadPattern),
    #[error("`{0}` does not exist, and did not at the baseline")]
    NoSuchPath(String),
}

impl TestQuery<'_> {
    /// The affected tests. No test and no configured command is run.
    pub fn list(&self) -> Result<TestList, Error> {
        let (tree, symlinks) = self.tree()?;
        let analyzer = self.analyzer(&tree, &symlinks)?;
        let selections = self.selections(
            &analyzer,
            &select::recordings(&analyzer, Passes::Ignored),
            &RunHistory::load(&tree),
        );
        let mut listed = std::collections::HashSet::new();
        let tests = (order::batches(&selections).into_iter().flat_map(|batch| batch.selections))
            .filter(|selection| listed.insert(&selection.unit.path))
            .map(|selection| ListedTest {
                path: path::shown(&selection.unit.path).to_owned(),
                why: selection.why.clone(),
                runner: selection.suite.runner.name(),
                project: path::shown(&selection.suite.directory).to_owned(),
                only: if selection.subset.skipped.is_empty() {
                    Vec::new()
                } else {
                    selection.subset.chosen.keys().map(|key| shown_key(key).to_owned()).collect()
                },
            })
            .collect();
        Ok(TestList {
            tests,
            total: select::total(&analyzer),
            changed: tree.edits.len(),
            problems: analyzer.discovery.problems.clone(),
        })
    }

    /// Runs the affected tests until one fails that did not before, or until `deadline`.
    pub fn run(
        &self,
        deadline: Instant,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<TestReport, Error> {
        let (tree, symlinks) = self.tree()?;
        let analyzer = self.analyzer(&tree, &symlinks)?;
        let Some(_lock) = run::lock(&tree, deadline) else {
            return Ok(TestReport::not_verified("another run of this worktree's tests did not end in time."));
        };
        let history = RunHistory::load(&tree);
        let mode = match self.target {
            QueryTarget::Changes | QueryTarget::These(_) => RunMode::Gate,
            QueryTarget::Paths(_)
                if tree.edits.values().all(|edit| !edit.id.is_empty() || edit.before.is_some()) =>
            {
                RunMode::Partial
            }
            QueryTarget::Paths(_) | QueryTarget::Everything => RunMode::Plain,
        };
        let passes = if mode == RunMode::Gate { Passes::Counted } else { Passes::Ignored };
        let recordings = select::recordings(&analyzer, passes);
        let selections = self.selections(&analyzer, &recordings, &history);
        recordings.into_values().for_each(Recording::carry_forward);
        let context = run::RunContext::new(self.repo, self.baseline, &analyzer, self.anchor, deadline, mode);
        Ok(run::run(&context, &selections, history, progress))
    }

    pub(super) fn analyzer<'a>(
        &'a self,
        tree: &'a Tree,
        symlinks: &[RepoPath],
    ) -> Result<ImpactAnalyzer<'a>, BadPattern> {
        let (settings, anchor) = (self.settings, self.anchor);
        index::with_parsers(|| ImpactAnalyzer::new(Discovery::new(tree, settings, anchor), anchor, symlinks))
    }

    fn selections<'a>(
        &self,
        analyzer: &'a ImpactAnalyzer<'_>,
        recordings: &BTreeMap<usize, Recording<'a>>,
        history: &RunHistory,
    ) -> Vec<Selection<'a>> {
        let mut selections = match self.target {
            QueryTarget::Everything => select::all(analyzer, "every test was asked for"),
            _ => select::affected(analyzer, recordings),
        };
        let tree = analyzer.discovery.tree;
        order::sort(&mut selections, tree, |selection| history.has_failed(tree, selection));
        selections
    }

    /// The repository's files with the target's edits, and the symlinks among them.
    pub(super) fn tree(&self) -> Result<(Tree, Vec<RepoPath>), Error> {
        let git::Listing { files, symlinks, changes, content } = self.repo.listing(self.baseline)?;
        let edits = match self.target {
            QueryTarget::Changes | QueryTarget::Everything => self.edits(&changes),
            QueryTarget::These(changes) => self.edits(changes),
            QueryTarget::Paths(paths) => {
                let edits = paths.iter().map(|path| self.edits_at(path, &files, &changes));
                edits.collect::<Result<Vec<_>, _>>()?.concat()
            }
        };
        let mut tree = Tree::new(self.repo.root(), files, edits);
        tree.content = content;
        tree.original = self.repo.original_root();
        Ok((tree, symlinks))
    }

    fn edits<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Vec<(RepoPath, Edit)> {
        let edit = |(count, change): (usize, &Change)| {
            let kind = match change.kind {
                ChangeKind::Added => EditKind::Added,
                ChangeKind::Modified => EditKind::Modified,
                ChangeKind::Deleted => EditKind::Deleted,
            };
            let is_wanted = kind != EditKind::Added && count < select::MAX_EDITS;
            let before = is_wanted.then(|| self.repo.content_at(self.baseline, &change.path)).flatten();
            let before = before.map(tree::decode).filter(|text| index::is_parsable(text));
            (change.path.clone(), Edit { kind, id: change.id.clone(), before })
        };
        changes.into_iter().enumerate().map(edit).collect()
    }

    /// The edits at or below the `asked` paths. If there are none, every file there is treated as if it had changed.
    fn edits_at(
        &self,
        asked: &str,
        files: &[RepoPath],
        changes: &[Change],
    ) -> Result<Vec<(RepoPath, Edit)>, Error> {
        let is_asked = |path: &str| path::within(path, asked).is_some();
        let real = self.edits(changes.iter().filter(|change| is_asked(&change.path)));
        if !real.is_empty() {
            return Ok(real);
        }
        let edit = |path: &str, kind| (RepoPath::new(path), Edit { kind, id: String::new(), before: None });
        let present: Vec<_> =
            files.iter().filter(|file| is_asked(file)).map(|file| edit(file, EditKind::Supposed)).collect();
        let was_just_deleted = || {
            let before = self.repo.baseline_at("HEAD~").ok();
            before.is_some_and(|before| self.repo.content_at(&before, asked).is_some())
        };
        if !present.is_empty() {
            Ok(present)
        } else if self.repo.root().join(asked).exists() {
            Ok(vec![edit(asked, EditKind::Supposed)])
        } else if was_just_deleted() {
            Ok(vec![edit(asked, EditKind::Deleted)])
        } else {
            Err(Error::NoSuchPath(asked.to_owned()))
        }
    }
}
