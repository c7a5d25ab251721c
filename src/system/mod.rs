//! The real answers to the engine's questions: the disk, the repository and the session.

mod budget;
mod disk;
mod links;

use std::cell::RefCell;
use std::collections::HashMap;
use std::env;
use std::rc::Rc;

use self::budget::Budget;
use self::disk::Disk;
use self::links::Links;
use crate::engine::{DirEntry, Fact, FactError, Facts, FileKind, FileSet};
use crate::git::{self, Repo};
use crate::paths::{self, AbsPath};
use crate::rules::{Layer, Once};
use crate::session::{Key, Session, worktree_root};
use crate::store;
use crate::text::UNKNOWN;

/// Temporary directories that don't come from the environment.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

type Files = Rc<[String]>;

/// This machine, as one event finds it. Each question about a repository is answered once.
#[derive(Default)]
pub struct SystemFacts<'a> {
    session: Option<&'a Session>,
    host: &'static str,
    home: String,
    temp: Vec<AbsPath>,
    trusted: RefCell<HashMap<String, bool>>,
    files: RefCell<HashMap<(AbsPath, FileSet), Fact<Files>>>,
    links: Links,
    budget: Budget,
    disk: Disk,
}

impl<'a> SystemFacts<'a> {
    /// The machine as `host` finds it in `session`.
    pub fn new(host: &'static str, session: Option<&'a Session>) -> Self {
        let home =
            store::dirs::home().map_or(UNKNOWN.to_string(), |home| paths::tidy(&paths::from_native(&home)));
        let mut temp = Vec::from_iter(AbsPath::from_native(&env::temp_dir()));
        // A TMPDIR of `/` or the home would exempt every path.
        temp.retain(|own| paths::below(&home, own).is_none());
        for shared in SHARED_TEMP {
            if cfg!(target_os = "macos") || !shared.starts_with("/private") {
                temp.extend(AbsPath::new(shared));
            }
        }
        temp.dedup();
        Self { session, host, home, temp, ..Self::default() }
    }

    /// The machine as a person at the terminal finds it: changes count from `HEAD`.
    pub fn outside_a_session() -> Self {
        Self::new(crate::host::names().next().unwrap_or_default(), None)
    }

    /// Looks at each path only once. This suits dry runs, which evaluate many times and change nothing.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { disk: Disk::cached(), ..self }
    }

    /// The files that the session has changed around `directory`. Outside a session, all uncommitted ones.
    fn changed_files(&self, directory: &AbsPath) -> Result<Vec<String>, git::Error> {
        let Some(root) = worktree_root(directory, self) else { return Ok(Vec::new()) };
        if let Some(session) = self.session {
            return session.changed_files(&root);
        }
        let Some(repo) = Repo::discover(root.as_ref())? else { return Ok(Vec::new()) };
        let changes = repo.changes_since(&repo.baseline_at("HEAD")?)?;
        Ok(changes.iter().map(|change| paths::join(&root, &change.path)).collect())
    }

    fn list(&self, directory: &AbsPath, set: FileSet) -> Result<Vec<String>, git::Error> {
        if set == FileSet::Changed {
            return self.changed_files(directory);
        }
        let Some(repo) = Repo::discover(directory.as_ref())? else { return Ok(Vec::new()) };
        let relative = if set == FileSet::Staged { repo.staged()? } else { repo.files()? };
        let root = paths::from_native(repo.root());
        Ok(relative.iter().map(|path| paths::join(&root, path)).collect())
    }
}

impl Facts for SystemFacts<'_> {
    fn home(&self) -> &str {
        &self.home
    }

    fn temp_directories(&self) -> &[AbsPath] {
        &self.temp
    }

    fn env(&self, name: &str) -> Option<String> {
        Some(env::var_os(name)?.to_string_lossy().into_owned())
    }

    fn resolve(&self, path: &str) -> String {
        self.links.resolve(path)
    }

    fn kind(&self, path: &str) -> Fact<Option<FileKind>> {
        self.disk.kind(path)
    }

    fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>> {
        // The evaluation ends in a question anyway.
        if self.limit_reached().is_some() {
            return Ok(Vec::new());
        }
        self.disk.entries(directory, limit).inspect(|entries| self.budget.count_entries(entries.len()))
    }

    fn branch(&self, directory: &AbsPath) -> Fact<Option<String>> {
        git::branch(directory.as_ref()).map_err(repository_error)
    }

    fn files(&self, directory: &AbsPath, set: FileSet) -> Fact<Files> {
        let list = || self.list(directory, set).map(Files::from).map_err(repository_error);
        self.files.borrow_mut().entry((directory.clone(), set)).or_insert_with(list).clone()
    }

    fn other_checkouts(&self, directory: &AbsPath) -> Vec<AbsPath> {
        let directory = self.resolve(directory);
        let (Some(session), Some(root)) = (self.session, worktree_root(&directory, self)) else {
            return Vec::new();
        };
        let inside = paths::below(&directory, &root).unwrap_or_default();
        let mut others = session.written_trees();
        others.retain(|tree| *tree != root && git::is_same_repository(tree.as_ref(), root.as_ref()));
        others.iter().map(|tree| tree.join(inside)).collect()
    }

    fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool {
        self.session.is_some_and(|session| session.has_seen(Key::Fired { rule, file }, once))
    }

    fn start_budget(&self) {
        self.budget.start();
    }

    fn limit_reached(&self) -> Option<&'static str> {
        self.budget.limit_reached()
    }

    fn trusts(&self, layer: &Layer) -> bool {
        let key = layer.files[0].to_string_lossy().into_owned();
        *self.trusted.borrow_mut().entry(key).or_insert_with(|| crate::install::trusts(layer, self.host))
    }
}

fn repository_error(error: git::Error) -> FactError {
    FactError::new("the repository", error)
}
