//! The real answers to the engine's questions: the disk, the repository and the session.

mod budget;
mod links;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::{env, fs};

use self::budget::Budget;
use self::links::Links;
use crate::engine::{Facts, FileSet, Kind};
use crate::git::{self, Repo};
use crate::paths;
use crate::rules::{Layer, Once};
use crate::session::{Key, Session, worktree_root};
use crate::store;
use crate::text::UNKNOWN;

/// Temporary directories that don't come from the environment.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

type Files = Rc<[String]>;
type Listing = Vec<(String, Kind)>;

/// This machine, as one event finds it. Each question about a repository is answered once.
#[derive(Default)]
pub struct SystemFacts<'a> {
    session: Option<&'a Session>,
    host: &'static str,
    home: String,
    temp: Vec<String>,
    trusted: RefCell<HashMap<String, bool>>,
    files: RefCell<HashMap<(String, FileSet), Files>>,
    faults: RefCell<Vec<String>>,
    links: Links,
    budget: Budget,
    memory: Option<Memory>,
}

/// What has been seen of a disk that nothing changes.
#[derive(Default)]
struct Memory {
    kinds: RefCell<HashMap<String, Option<Kind>>>,
    listings: RefCell<HashMap<(String, usize), Listing>>,
}

impl<'a> SystemFacts<'a> {
    /// The machine as `host` finds it in `session`.
    pub fn new(host: &'static str, session: Option<&'a Session>) -> Self {
        let home =
            store::dirs::home().map_or(UNKNOWN.to_string(), |home| paths::tidy(&paths::from_native(&home)));
        let mut temp = vec![paths::tidy(&paths::from_native(&env::temp_dir()))];
        // A TMPDIR of `/` or the home would let off every path.
        temp.retain(|own| paths::is_absolute(own) && paths::below(&home, own).is_none());
        temp.extend(
            SHARED_TEMP
                .into_iter()
                .filter(|shared| cfg!(target_os = "macos") || !shared.starts_with("/private"))
                .map(String::from),
        );
        temp.dedup();
        Self { session, host, home, temp, ..Self::default() }
    }

    /// The machine as a person at the terminal finds it: changes count from `HEAD`.
    pub fn outside_a_session() -> Self {
        Self::new(crate::host::names().next().unwrap_or_default(), None)
    }

    /// The same machine for dry runs, which judge over and over and change nothing. It looks at each path once.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { memory: Some(Memory::default()), ..self }
    }

    /// Gives `evaluate` a bounded time and share of the disk. Also returns the limit that it reached, if any.
    pub fn bounded<T>(&self, evaluate: impl FnOnce() -> T) -> (T, Option<&'static str>) {
        self.budget.start();
        let result = (evaluate(), self.limit_reached());
        self.budget.stop();
        result
    }

    /// What went wrong while questions were answered.
    pub fn take_faults(&self) -> Vec<String> {
        self.faults.take()
    }

    /// The files that the session has changed around `project`. Outside a session, all uncommitted ones.
    fn changed_files(&self, project: &str) -> Result<Vec<String>, git::Error> {
        let Some(root) = worktree_root(project, self) else { return Ok(Vec::new()) };
        if let Some(session) = self.session {
            return session.changed_files(&root);
        }
        let Some(repo) = Repo::discover(root.as_ref())? else { return Ok(Vec::new()) };
        let changes = repo.changes_since(&repo.baseline_at("HEAD")?)?;
        Ok(changes.iter().map(|change| paths::join(&root, &change.path)).collect())
    }

    fn list(&self, project: &str, set: FileSet) -> Result<Vec<String>, git::Error> {
        if set == FileSet::Changed {
            return self.changed_files(project);
        }
        let Some(repo) = Repo::discover(Path::new(project))? else { return Ok(Vec::new()) };
        let relative = if set == FileSet::Staged { repo.staged()? } else { repo.files()? };
        let root = paths::from_native(repo.root());
        Ok(relative.iter().map(|path| paths::join(&root, path)).collect())
    }
}

impl Facts for SystemFacts<'_> {
    fn home(&self) -> &str {
        &self.home
    }

    fn temp_directories(&self) -> &[String] {
        &self.temp
    }

    fn env(&self, name: &str) -> Option<String> {
        Some(env::var_os(name)?.to_string_lossy().into_owned())
    }

    fn resolve(&self, path: &str) -> String {
        self.links.resolve(path)
    }

    fn kind(&self, path: &str) -> Option<Kind> {
        let look = || Some(kind_of(fs::metadata(path).ok()?.file_type()));
        let Some(memory) = &self.memory else { return look() };
        *memory.kinds.borrow_mut().entry(path.to_owned()).or_insert_with(look)
    }

    fn entries(&self, directory: &str, limit: usize) -> Listing {
        let look = || {
            let entries = if self.limit_reached().is_none() { listing(directory, limit) } else { Vec::new() };
            self.budget.count_entries(entries.len());
            entries
        };
        let Some(memory) = &self.memory else { return look() };
        memory.listings.borrow_mut().entry((directory.to_owned(), limit)).or_insert_with(look).clone()
    }

    fn branch(&self, project: &str) -> Option<String> {
        git::branch(Path::new(project))
    }

    fn files(&self, project: &str, set: FileSet) -> Rc<[String]> {
        let list = || {
            let listed = self.list(project, set).inspect_err(|error| {
                self.faults.borrow_mut().push(format!("can't read the repository: {error}"))
            });
            listed.unwrap_or_default().into()
        };
        Rc::clone(self.files.borrow_mut().entry((project.to_owned(), set)).or_insert_with(list))
    }

    fn other_checkouts(&self, project: &str) -> Vec<String> {
        let project = self.resolve(project);
        let (Some(session), Some(root)) = (self.session, worktree_root(&project, self)) else {
            return Vec::new();
        };
        let inside = paths::below(&project, &root).unwrap_or_default();
        let mut others = session.written_trees();
        others.retain(|tree| *tree != root && git::is_same_repository(tree.as_ref(), root.as_ref()));
        others.iter().map(|tree| tree.join(inside).into()).collect()
    }

    fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool {
        self.session.is_some_and(|session| session.has_seen(Key::Fired { rule, file }, once))
    }

    fn limit_reached(&self) -> Option<&'static str> {
        self.budget.limit_reached()
    }

    fn trusts(&self, layer: &Layer) -> bool {
        let key = layer.files[0].to_string_lossy().into_owned();
        *self.trusted.borrow_mut().entry(key).or_insert_with(|| crate::install::trusts(layer, self.host))
    }
}

fn listing(directory: &str, limit: usize) -> Listing {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(limit);
    let named = entries.filter_map(|entry| {
        Some((entry.file_name().to_string_lossy().into_owned(), kind_of(entry.file_type().ok()?)))
    });
    let mut entries: Vec<_> = named.collect();
    entries.sort_by(|left, right| left.0.cmp(&right.0));
    entries
}

fn kind_of(file_type: fs::FileType) -> Kind {
    if file_type.is_dir() { Kind::Directory } else { Kind::File }
}
