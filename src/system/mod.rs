//! The real answers to the engine's questions: the disk, the repository and the session.

mod budget;
mod links;
mod trees;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::{env, fs};

use self::budget::Budget;
use self::links::Links;
pub use self::trees::Scans;
use crate::engine::{Facts, FileSet, Kind};
use crate::git::{self, Repo};
use crate::paths;
use crate::rules::test_settings::TestSettings;
use crate::rules::{Layer, Once, Scope};
use crate::session::Session;
use crate::store;
use crate::text::UNKNOWN;

/// Temporary directories that don't come from the environment.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

type Files = Rc<[String]>;
type Listing = Vec<(String, Kind)>;

/// This machine, as one event finds it. Each question about a repository is answered once.
#[derive(Default)]
pub struct SystemFacts {
    /// The agent's session.
    pub session: Session,
    /// The scans of working trees that this event makes.
    pub scans: Scans,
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

impl SystemFacts {
    /// The machine as `host` finds it in `session`.
    pub fn new(host: &'static str, session: Session) -> Self {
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
        Self::new(crate::host::names().next().unwrap_or_default(), Session::default())
    }

    /// The same machine for dry runs, which judge over and over and change nothing. It looks at each path once.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { memory: Some(Memory::default()), ..self }
    }

    /// Gives `judgement` a bounded time and share of the disk, and tells the user if they run out.
    pub fn bounded<T>(&self, judgement: impl FnOnce() -> T) -> T {
        self.budget.start();
        let outcome = judgement();
        if let Some(limit) = self.limit_reached() {
            self.report(format!("some rules were not applied to this event: {limit}."));
        }
        self.budget.stop();
        outcome
    }

    /// The innermost trusted `[tests]` table that holds in `directory`, and where its paths start.
    pub fn test_settings(&self, layers: &[Layer], directory: &str) -> Option<(TestSettings, String)> {
        for layer in layers.iter().rev() {
            let holds = layer.scope == Scope::User || paths::below(directory, &layer.anchor).is_some();
            if let Some(settings) = layer.tests().filter(|_| holds && self.trusts(layer)) {
                return Some((settings, layer.anchor.to_string()));
            }
        }
        None
    }

    /// Notes something that the user should hear of.
    pub fn report(&self, fault: String) {
        self.faults.borrow_mut().push(fault);
    }

    /// What went wrong while questions were answered.
    pub fn take_faults(&self) -> Vec<String> {
        self.faults.take()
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

impl Facts for SystemFacts {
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
            let listed = self
                .list(project, set)
                .inspect_err(|error| self.report(format!("can't read the repository: {error}")));
            listed.unwrap_or_default().into()
        };
        Rc::clone(self.files.borrow_mut().entry((project.to_owned(), set)).or_insert_with(list))
    }

    fn other_checkouts(&self, project: &str) -> Vec<String> {
        let project = self.resolve(project);
        let Some(home) = self.tree_of(&project) else { return Vec::new() };
        let inside = paths::below(&project, &home).unwrap_or_default();
        let is_other =
            |tree: &&String| **tree != home && git::is_same_repository(Path::new(tree), Path::new(&home));
        let state = self.session.state();
        state
            .activity
            .written_trees()
            .filter(is_other)
            .map(|tree| paths::tidy(&paths::join(tree, inside)))
            .collect()
    }

    fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool {
        self.session.state().has_fired(rule, once, file)
    }

    fn limit_reached(&self) -> Option<&'static str> {
        self.budget.limit_reached()
    }

    fn trusts(&self, layer: &Layer) -> bool {
        let key = layer.files[0].to_string_lossy().into_owned();
        *self.trusted.borrow_mut().entry(key).or_insert_with(|| crate::host::trusts(layer, self.host))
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
