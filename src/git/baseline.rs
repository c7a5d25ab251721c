//! Remembers a working tree at one moment, and tells what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bstr::{BString, ByteSlice};
use git2::{Oid, Tree};
use serde::{Deserialize, Serialize};

use super::scan::Untracked;
use super::survey::Survey;
use super::version::{Mode, Version, content, identify};
use super::{Repo, Result, if_found};

/// A working tree at one moment: its commit, and the hashes of the files that differed from it.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    pub(super) head: Option<String>,
    /// `None` for a file that had been deleted.
    pub(super) dirty: BTreeMap<String, Option<String>>,
}

/// One path that differs from a baseline. A rename is a deletion and an addition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The path, from the root of the working tree.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Stands for its content and mode now. Empty if it is deleted.
    pub id: String,
}

/// What happened to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It was not there.
    Added,
    /// Its content or mode is another.
    Modified,
    /// It is gone.
    Deleted,
}

impl Baseline {
    /// The id of its commit; `None` if the branch had none yet.
    pub fn head(&self) -> Option<&str> {
        self.head.as_deref()
    }

    /// Whether the working tree was exactly that commit.
    pub fn is_clean(&self) -> bool {
        self.dirty.is_empty()
    }
}

/// Stands for the content of the whole working tree: equal fingerprints mean equal files.
pub fn fingerprint(baseline: &Baseline, changes: &[Change]) -> String {
    let before = baseline.dirty.iter().map(|(path, id)| (path, id.as_deref().unwrap_or_default()));
    let now: BTreeMap<_, _> =
        before.chain(changes.iter().map(|change| (&change.path, change.id.as_str()))).collect();
    let fields = now.into_iter().flat_map(|(path, id)| [path.as_str(), id]);
    let text = [baseline.head().unwrap_or_default()].into_iter().chain(fields).collect::<Vec<_>>().join("\0");
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
}

impl Repo {
    /// The working tree as it is now.
    pub fn baseline(&self) -> Result<Baseline> {
        self.baseline_with(Untracked::Files)
    }

    pub(super) fn baseline_with(&self, untracked: Untracked) -> Result<Baseline> {
        let head = self.baseline_at("HEAD")?;
        let dirty = self.departures(&self.survey(untracked)?, self.tree_of(&head)?.as_ref())?;
        let dirty = dirty.into_iter().map(|(path, (_, now))| (path, now.map(|now| now.to_string())));
        Ok(Baseline { dirty: dirty.collect(), ..head })
    }

    /// A clean checkout of `revision`. `HEAD` on a branch without commits is an empty one.
    pub fn baseline_at(&self, revision: &str) -> Result<Baseline> {
        let commit = match revision {
            "HEAD" => self.head()?,
            _ => Some(self.git.revparse_single(revision)?.peel_to_commit()?),
        };
        Ok(Baseline { head: commit.map(|commit| commit.id().to_string()), dirty: BTreeMap::new() })
    }

    /// The files that are not as they were, whether the change is committed, staged or neither.
    pub fn changes_since(&self, baseline: &Baseline) -> Result<Vec<Change>> {
        self.changes_in(&self.survey(Untracked::Files)?, baseline)
    }

    pub(super) fn changes_in(&self, survey: &Survey, baseline: &Baseline) -> Result<Vec<Change>> {
        let tree = self.tree_of(baseline)?;
        let departures = self.departures(survey, tree.as_ref())?;
        let paths: BTreeSet<_> = departures.keys().chain(baseline.dirty.keys()).collect();
        let changes = paths.into_iter().filter_map(|path| {
            let (committed, now) = departures.get(path).copied().unwrap_or_else(|| {
                let committed = version_in(tree.as_ref(), path.as_bytes());
                (committed, committed)
            });
            let [committed, now] = [committed, now].map(|version| version.map(|version| version.to_string()));
            let kind = match (baseline.dirty.get(path).unwrap_or(&committed), &now) {
                (before, now) if before == now => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(Change { path: path.clone(), kind, id: now.unwrap_or_default() })
        });
        Ok(changes.collect())
    }

    /// What `path` held at the baseline. `None` if it was absent, or uncommitted and since overwritten.
    pub fn content_at(&self, baseline: &Baseline, path: &str) -> Option<Vec<u8>> {
        let version = match baseline.dirty.get(path) {
            Some(dirty) => Version::parse(dirty.as_ref()?, self.settings.format)?,
            None => version_in(self.tree_of(baseline).ok()?.as_ref(), path.as_bytes())?,
        };
        self.content_of(path.as_bytes(), version)
    }

    /// A baseline keeps no content. It is in the object store, or still at `path`, or lost.
    pub(super) fn content_of(&self, path: &[u8], version: Version) -> Option<Vec<u8>> {
        self.git.find_blob(version.id).map(|blob| blob.content().to_vec()).ok().or_else(|| {
            let path = self.on_disk(path);
            let file = fs::symlink_metadata(&path).ok()?;
            (identify(&path, &file, false, self.settings.format).ok()? == version.id)
                .then(|| content(&path, &file).ok())?
        })
    }

    /// A commit that is no longer there counts as empty, so that everything has changed.
    pub(super) fn tree_of(&self, baseline: &Baseline) -> Result<Option<Tree<'_>>> {
        let Some(Ok(id)) = baseline.head().map(|id| Oid::from_str_ext(id, self.settings.format)) else {
            return Ok(None);
        };
        if_found(self.git.find_commit(id).and_then(|commit| commit.tree()))
    }

    fn departures(&self, survey: &Survey, tree: Option<&Tree<'_>>) -> Result<Departures> {
        let staged = self.differences(&survey.index, tree)?;
        let mut on_disk: BTreeMap<&BString, _> =
            staged.iter().map(|(path, staged)| (path, staged.index)).collect();
        on_disk.extend(survey.edited.iter().map(|(path, now)| (path, *now)));
        for path in &survey.untracked {
            on_disk.insert(path, self.untracked_version(&self.on_disk(path))?);
        }
        let departures = on_disk.into_iter().filter_map(|(path, now)| {
            let committed = staged.get(path).map_or_else(|| survey.index.version(path), |staged| staged.tree);
            (committed != now).then(|| (path.to_string(), (committed, now)))
        });
        Ok(departures.collect())
    }

    fn untracked_version(&self, path: &Path) -> Result<Option<Version>> {
        let found = fs::symlink_metadata(path).ok().and_then(|file| Some((Mode::of(&file)?, file)));
        let Some((mode, file)) = found else { return Ok(None) };
        let mode = if mode.is_file() && !self.settings.file_mode { Mode::File } else { mode };
        Ok(Some(Version { id: identify(path, &file, false, self.settings.format)?, mode }))
    }
}

/// The paths at which the working tree differs from a commit, with what each of the two holds.
type Departures = BTreeMap<String, (Option<Version>, Option<Version>)>;

fn version_in(tree: Option<&Tree<'_>>, path: &[u8]) -> Option<Version> {
    let version = Version::in_tree(&tree?.get_path(&path.to_path_lossy()).ok()?);
    (version.mode != Mode::Directory).then_some(version)
}
