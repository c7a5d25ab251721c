//! The real answers to the engine's questions: the disk, the repository and the session.

mod allowance;
mod links;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::{env, fs};

use self::allowance::Allowance;
use self::links::Links;
use crate::engine::{Facts, FileSet, Kind};
use crate::git::{self, Baseline, Change, Repo};
use crate::paths;
use crate::rules::{Layer, Once, trust};
use crate::session::Session;
use crate::store::{self, Locked};
use crate::text::UNKNOWN;

/// Temporary directories that don't come from the environment.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

type Files = Rc<[String]>;
type Listing = Vec<(String, Kind)>;

/// This machine, as one event finds it. Each question about a repository is answered once.
#[derive(Default)]
pub struct World {
    /// The agent's session.
    pub session: Session,
    host: &'static str,
    home: String,
    temp: Vec<String>,
    trusted: RefCell<HashMap<String, bool>>,
    files: RefCell<HashMap<(String, FileSet), Files>>,
    faults: RefCell<Vec<String>>,
    links: Links,
    allowance: Allowance,
    memory: Option<Memory>,
}

/// What has been seen of a disk that nothing changes.
#[derive(Default)]
struct Memory {
    kinds: RefCell<HashMap<String, Option<Kind>>>,
    listings: RefCell<HashMap<(String, usize), Listing>>,
}

/// What has changed in a repository since the session began.
pub struct Changes {
    /// The repository.
    pub repo: Repo,
    /// Its state when the session began.
    pub baseline: Baseline,
    /// The files that differ from that.
    pub files: Vec<Change>,
}

impl World {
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
    pub fn held_still(self) -> Self {
        Self { memory: Some(Memory::default()), ..self }
    }

    /// Gives `judgement` a bounded time and share of the disk, and tells the user if they run out.
    pub fn bounded<T>(&self, judgement: impl FnOnce() -> T) -> T {
        self.allowance.start();
        let outcome = judgement();
        if let Some(limit) = self.exhaustion() {
            self.report(format!("some rules were not applied to this event: {limit}."));
        }
        self.allowance.stop();
        outcome
    }

    /// Records the state of the repository at `project`, unless the session has already. If the agent
    /// `has_worked` there, everything uncommitted may be its own.
    pub fn record_baseline(&self, project: &str, has_worked: bool) -> Result<(), git::Error> {
        if let Some(repo) = Repo::discover(Path::new(project))? {
            self.baseline(&repo, |repo| if has_worked { repo.baseline_at("HEAD") } else { repo.baseline() })?;
        }
        Ok(())
    }

    /// What has changed at `project`, or none outside a repository.
    pub fn changes(&self, project: &str) -> Result<Option<Changes>, git::Error> {
        let Some(repo) = Repo::discover(Path::new(project))? else { return Ok(None) };
        let (baseline, files) = self.changes_in(&repo)?;
        Ok(Some(Changes { repo, baseline, files }))
    }

    fn changes_in(&self, repo: &Repo) -> Result<(Baseline, Vec<Change>), git::Error> {
        // With no record from before the work, everything uncommitted may be the agent's.
        let baseline = self.baseline(repo, |repo| repo.baseline_at("HEAD"))?;
        let files = repo.changes_since(&baseline)?;
        Ok((baseline, files))
    }

    /// The session's baseline for `repo`. If there is none yet, `first` gives it.
    fn baseline(
        &self,
        repo: &Repo,
        first: impl Fn(&Repo) -> Result<Baseline, git::Error>,
    ) -> Result<Baseline, git::Error> {
        let path = self.session.file(&format!("{}.baseline", store::key(&repo.root().to_string_lossy())));
        let Some(mut stored) = path.and_then(|path| Locked::<Option<Baseline>>::open(&path).ok()) else {
            return first(repo);
        };
        if let Some(baseline) = stored.take() {
            return Ok(baseline);
        }
        let baseline = first(repo)?;
        *stored = Some(baseline.clone());
        if let Err(error) = stored.save() {
            self.report(format!("can't record where this session began: {error}"));
        }
        Ok(baseline)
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
        let Some(repo) = Repo::discover(Path::new(project))? else { return Ok(Vec::new()) };
        let relative = match set {
            FileSet::Changed => {
                let (_, changes) = self.changes_in(&repo)?;
                changes.into_iter().map(|change| change.path).collect()
            }
            FileSet::Staged => repo.staged()?,
            FileSet::Present => repo.files()?,
        };
        let root = paths::from_native(repo.root());
        Ok(relative.iter().map(|path| paths::join(&root, path)).collect())
    }
}

impl Facts for World {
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
            let entries = if self.exhaustion().is_none() { listing(directory, limit) } else { Vec::new() };
            self.allowance.count_entries(entries.len());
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

    fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool {
        self.session.state().has_fired(rule, once, file)
    }

    fn exhaustion(&self) -> Option<&'static str> {
        self.allowance.exhaustion()
    }

    fn trusts(&self, layer: &Layer) -> bool {
        let key = layer.files[0].to_string_lossy().into_owned();
        *self.trusted.borrow_mut().entry(key).or_insert_with(|| trust::holds(layer, self.host))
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
