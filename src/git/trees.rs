//! Compares the index with a commit's tree, reading only the directories that differ.

use std::collections::{BTreeMap, HashMap};

use bstr::BString;
use git2::{Oid, Tree};

use super::index::{Entry, Index, children};
use super::version::{Mode, Version};
use super::{Repo, Result};

/// One path's content in a tree and in the index. A conflicted path counts as absent from the index.
#[derive(Debug, Default, Clone, Copy)]
pub struct Difference {
    pub tree: Option<Version>,
    pub index: Option<Version>,
}

pub type Differences = BTreeMap<BString, Difference>;

impl Repo {
    /// The paths at which `index` differs from `tree`. `None` stands for an empty tree.
    pub(super) fn differences(&self, index: &Index, tree: Option<&Tree<'_>>) -> Result<Differences> {
        let mut comparison = Comparison { repo: self, known: &index.trees, found: Differences::new() };
        comparison.directory(b"", &index.entries, tree.map(Tree::id))?;
        comparison.found.retain(|_, difference| difference.tree != difference.index);
        Ok(comparison.found)
    }

    /// Visits `path`, or if it is a directory, every file below it.
    pub(super) fn each_file(
        &self,
        path: &[u8],
        version: Version,
        visit: &mut impl FnMut(BString, Version),
    ) -> Result<()> {
        if version.mode != Mode::Directory {
            visit(path.into(), version);
            return Ok(());
        }
        self.list(path, version.id)?
            .into_iter()
            .try_for_each(|(path, child)| self.each_file(&path, child, visit))
    }

    /// The entries of `tree`, by path. A directory's path ends in a slash.
    fn list(&self, directory: &[u8], tree: Oid) -> Result<HashMap<Vec<u8>, Version>> {
        let tree = self.git.find_tree(tree)?;
        let children = tree.iter().map(|child| {
            let version = Version::in_tree(&child);
            let slash: &[u8] = if version.mode == Mode::Directory { b"/" } else { b"" };
            ([directory, child.name_bytes(), slash].concat(), version)
        });
        Ok(children.collect())
    }
}

struct Comparison<'a> {
    repo: &'a Repo,
    known: &'a HashMap<BString, Oid>,
    found: Differences,
}

impl Comparison<'_> {
    fn directory(&mut self, path: &[u8], entries: &[Entry], tree: Option<Oid>) -> Result<()> {
        if tree.is_some() && self.known.get(bstr::BStr::new(path)) == tree.as_ref() {
            return Ok(());
        }
        let mut committed = tree.map(|tree| self.repo.list(path, tree)).transpose()?.unwrap_or_default();
        for child in children(path, entries) {
            let (old, first) = (committed.remove(child.path), &child.entries[0]);
            if first.path != child.path {
                self.directory(child.path, child.entries, old.map(|old| old.id))?;
            } else if old != first.staged() {
                self.note(child.path, old, |difference| &mut difference.tree)?;
                self.note(child.path, first.staged(), |difference| &mut difference.index)?;
            }
        }
        committed
            .into_iter()
            .try_for_each(|(path, old)| self.note(&path, Some(old), |difference| &mut difference.tree))
    }

    fn note(
        &mut self,
        path: &[u8],
        version: Option<Version>,
        side: fn(&mut Difference) -> &mut Option<Version>,
    ) -> Result<()> {
        let Some(version) = version else { return Ok(()) };
        self.repo.each_file(path, version, &mut |path, file| {
            *side(self.found.entry(path).or_default()) = Some(file)
        })
    }
}
