//! A repository as it is before the call, opened once for an event.

use std::cell::OnceCell;

use super::repository_error;
use crate::engine::{Fact, FactError, Facts};
use crate::git::{FileStatus, LazyIndex, Repo};
use crate::paths::{self, AbsPath};

pub struct Repository {
    pub root: AbsPath,
    pub repo: Repo,
    pub index: LazyIndex,
    statuses: OnceCell<Fact<Vec<FileStatus>>>,
    only_staged: OnceCell<Fact<Vec<String>>>,
}

impl Repository {
    /// Fails if the `.git` at `root` is too damaged for git to recognise. Otherwise the damage
    /// would look like an empty index.
    pub fn open(root: &AbsPath, facts: &dyn Facts) -> Fact<Self> {
        let is_at_root = |repo: &Repo| facts.resolve(&paths::from_native(repo.root())) == facts.resolve(root);
        let Some(repo) = Repo::discover(root.as_ref()).map_err(repository_error)?.filter(is_at_root) else {
            return Err(FactError::new("the repository", format_args!("git does not recognise {root}/.git")));
        };
        let (index, statuses, only_staged) = Default::default();
        Ok(Self { root: root.clone(), repo, index, statuses, only_staged })
    }

    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        paths::below(path, &self.root).unwrap_or(path)
    }

    /// Every file that git tracks or does not ignore. This scans the whole working tree.
    pub fn statuses(&self) -> Fact<&[FileStatus]> {
        let statuses = self.statuses.get_or_init(|| self.repo.file_statuses().map_err(repository_error));
        statuses.as_deref().map_err(Clone::clone)
    }

    /// The relative paths of the files whose staged changes are mostly missing from the working tree.
    pub fn only_staged(&self) -> Fact<&[String]> {
        let paths =
            self.only_staged.get_or_init(|| self.index.only_staged(&self.repo).map_err(repository_error));
        paths.as_deref().map_err(Clone::clone)
    }
}
