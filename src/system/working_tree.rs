//! One working tree, opened once for an event.

use std::cell::OnceCell;
use std::rc::Rc;

use super::repository_error;
use crate::engine::{Fact, FactError, FileStatus, Revision, WorkingTree};
use crate::git::Repo;
use crate::paths::{self, AbsPath};

pub struct OpenTree {
    root: AbsPath,
    repo: Repo,
    status: OnceCell<Fact<Rc<[FileStatus]>>>,
}

impl OpenTree {
    pub fn open(root: &AbsPath) -> Fact<Rc<dyn WorkingTree>> {
        Ok(Rc::new(Self { root: root.clone(), repo: open_repo(root)?, status: OnceCell::new() }))
    }
}

/// Git passes over a `.git` that is too damaged to be recognised, which must not read as "nothing staged".
pub fn open_repo(root: &AbsPath) -> Fact<Repo> {
    let repo = Repo::discover(root.as_ref()).map_err(repository_error)?;
    repo.ok_or_else(|| FactError::new("the repository", format_args!("git does not recognise {root}/.git")))
}

impl WorkingTree for OpenTree {
    fn status(&self) -> Fact<Rc<[FileStatus]>> {
        self.status.get_or_init(|| self.repo.file_statuses().map(Rc::from).map_err(repository_error)).clone()
    }

    fn revision(&self, name: &str) -> Fact<Revision> {
        self.repo.revision(name).map_err(repository_error)
    }

    fn is_ignored(&self, path: &str) -> Fact<bool> {
        self.repo.is_ignored(paths::below(path, &self.root).unwrap_or(path)).map_err(repository_error)
    }
}
