//! Answers the engine's questions from the real disk, repository and session.

mod budget;
mod disk;
mod links;
mod repository;
mod simulation;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::{env, fs};

use self::budget::Budget;
use self::disk::Disk;
use self::links::Links;
use self::repository::Repository;
use self::simulation::{Question, Simulation};
use crate::config::trust::Trust;
use crate::effects::Effects;
use crate::engine::{
    self, Branches, CommittedFile, DirEntry, Fact, FactError, Facts, FileKind, FileSet, Losses, Moment,
};
use crate::git::{self, ChangeKind};
use crate::paths::{self, AbsPath};
use crate::rules::{Layer, Once, Since, UndoSettings};
use crate::session::{Key, Session, real_worktree_root};
use crate::store;
use crate::text::UNKNOWN;

/// Temporary directories that don't come from the environment.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

/// A file above this size is not read to find out which lines a call adds to it.
const MAX_TEXT_BYTES: u64 = 16 << 20;

type Files = Rc<[String]>;

/// The facts about this machine during one event. Each answer about a repository is cached.
#[derive(Default)]
pub struct SystemFacts<'a> {
    session: Option<&'a Session>,
    trust: Trust,
    home: String,
    temp: Vec<AbsPath>,
    trusted: RefCell<HashMap<String, bool>>,
    files: RefCell<HashMap<(AbsPath, FileSet), Fact<Files>>>,
    repositories: RefCell<HashMap<AbsPath, Fact<Rc<Repository>>>>,
    turn_prompt: OnceCell<Option<Rc<str>>>,
    /// Each rule's match count is cached, so that an event counts once even if it is evaluated several times.
    match_numbers: RefCell<HashMap<String, Option<u32>>>,
    undo: UndoSettings,
    links: Links,
    budget: Budget,
    disk: Disk,
}

impl<'a> SystemFacts<'a> {
    /// Creates the facts for an event in `session`.
    pub fn new(trust: Trust, session: Option<&'a Session>) -> Self {
        let home =
            store::dirs::home().map_or(UNKNOWN.to_string(), |home| paths::tidy(&paths::from_native(&home)));
        let mut temp = Vec::from_iter(AbsPath::from_native(&env::temp_dir()));
        // Ignore a TMPDIR that is or contains the home directory, since all the user's files would count as temporary.
        temp.retain(|own| paths::below(&home, own).is_none());
        for shared in SHARED_TEMP {
            if cfg!(target_os = "macos") || !shared.starts_with("/private") {
                temp.extend(AbsPath::new(shared));
            }
        }
        temp.dedup();
        Self { session, trust, home, temp, ..Self::default() }
    }

    /// Creates the facts for a command that a person runs at the terminal. Changes are counted from `HEAD`.
    pub fn outside_a_session() -> Self {
        Self::new(Trust::at_terminal(None), None)
    }

    /// Takes the undo settings from `layers`. They decide what a checkpoint can hold.
    #[must_use]
    pub fn with_undo_of(self, layers: &[Layer]) -> Self {
        Self { undo: UndoSettings::of(layers, |layer| self.trusts(layer)), ..self }
    }

    /// Looks at each path only once. This suits dry runs, which evaluate many times and change nothing.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { disk: Disk::cached(), ..self }
    }

    fn repository(&self, root: &AbsPath) -> Fact<Rc<Repository>> {
        let open = || Repository::open(root, self).map(Rc::new);
        self.repositories.borrow_mut().entry(root.clone()).or_insert_with(open).clone()
    }

    /// The files that the session has changed at `root`, each with whether it is new.
    /// Outside a session, this returns all uncommitted files.
    fn changes(&self, root: &AbsPath, since: Since) -> Fact<Vec<(String, bool)>> {
        if let Some(session) = self.session {
            let edits = session.edits_since(root, since).map_err(repository_error)?;
            return Ok(edits.into_iter().map(|(path, edit)| (path, edit.before.is_none())).collect());
        }
        let repo = &self.repository(root)?.repo;
        let changes =
            repo.baseline_at("HEAD").and_then(|head| repo.changes_since(&head)).map_err(repository_error)?;
        Ok(changes
            .iter()
            .map(|change| (paths::join(root, &change.path), change.kind == ChangeKind::Added))
            .collect())
    }

    fn list(&self, directory: &AbsPath, set: FileSet) -> Fact<Files> {
        let Some(root) = real_worktree_root(directory, self) else { return Ok(Files::default()) };
        let relative = match set {
            FileSet::Changed(since) | FileSet::Added(since) => {
                let changes = self.changes(&root, since)?.into_iter();
                let wanted = changes.filter(|(_, is_new)| *is_new || set == FileSet::Changed(since));
                return Ok(wanted.map(|(path, _)| path).collect());
            }
            FileSet::Staged => self.repository(&root)?.repo.staged(),
            FileSet::Present => self.repository(&root)?.repo.files(),
        };
        Ok(relative.map_err(repository_error)?.iter().map(|path| paths::join(&root, path)).collect())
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

    fn environment(&self) -> Vec<String> {
        env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect()
    }

    fn start_of_file(&self, path: &str, limit: usize) -> Fact<Option<Vec<u8>>> {
        disk::start_of_file(path, limit)
    }

    fn resolve(&self, path: &str) -> String {
        self.links.resolve(path)
    }

    fn kind(&self, path: &str) -> Fact<Option<FileKind>> {
        self.disk.kind(path)
    }

    fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>> {
        // Once a limit is reached, the user is asked about the call anyway, so stop reading.
        if self.limit_reached().is_some() {
            return Ok(Vec::new());
        }
        self.disk.entries(directory, limit).inspect(|entries| self.budget.count_entries(entries.len()))
    }

    fn branch(&self, directory: &AbsPath) -> Fact<Option<String>> {
        git::branch(directory.as_ref()).map_err(repository_error)
    }

    fn default_branch(&self, directory: &str) -> Option<String> {
        git::default_branch(directory.as_ref())
    }

    fn files(&self, directory: &AbsPath, set: FileSet) -> Fact<Files> {
        let list = || self.list(directory, set);
        self.files.borrow_mut().entry((directory.clone(), set)).or_insert_with(list).clone()
    }

    fn other_checkouts(&self, directory: &AbsPath) -> Vec<AbsPath> {
        let own = real_worktree_root(directory, self);
        let trees = self.session.map(Session::written_trees).unwrap_or_default();
        let others = trees.iter().filter(|tree| Some(*tree) != own.as_ref());
        others.filter_map(|tree| self.counterpart(directory, tree)).collect()
    }

    fn counterpart(&self, directory: &AbsPath, root: &AbsPath) -> Option<AbsPath> {
        let directory = self.resolve(directory);
        let own = real_worktree_root(&directory, self)
            .filter(|own| git::is_same_repository(own.as_ref(), root.as_ref()))?;
        Some(root.join(paths::below(&directory, &own)?))
    }

    fn branches_at(&self, moment: Moment, root: &AbsPath) -> Fact<Branches> {
        Simulation::until(moment, self, root, Question::Branch)?.branches()
    }

    fn staged_at(&self, moment: Moment, root: &AbsPath) -> Fact<engine::Files> {
        Simulation::until(moment, self, root, Question::Index)?.staged(moment)
    }

    fn committed_at(&self, moment: Moment, root: &AbsPath) -> Fact<Vec<CommittedFile>> {
        Simulation::until(moment, self, root, Question::Index)?.committed(moment)
    }

    fn text(&self, path: &str) -> Option<String> {
        // Opening a pipe or a device could wait for ever.
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_TEXT_BYTES)?;
        Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
    }

    fn turn_prompt(&self) -> Option<Rc<str>> {
        self.turn_prompt.get_or_init(|| self.session?.turn_prompt().map(Rc::from)).clone()
    }

    fn match_number(&self, layer: &Layer, rule: &str) -> Option<u32> {
        let (session, key) = (self.session?, format!("{}\0{rule}", layer.files[0].display()));
        *self.match_numbers.borrow_mut().entry(key).or_insert_with_key(|key| session.count_match(key))
    }

    fn losses(&self, effects: &Effects, project: &AbsPath) -> Losses {
        Simulation::new(self, self, effects, project, Question::Losses).losses()
    }

    fn is_in_scratch_repository(&self, moment: Moment, project: &AbsPath) -> bool {
        Simulation::until(moment, self, project, Question::Scratch)
            .is_ok_and(|it| it.acts_on_scratch(moment.command()))
    }

    fn script(&self, path: &str) -> Option<String> {
        disk::read_script(path)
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
        *self.trusted.borrow_mut().entry(key).or_insert_with(|| self.trust.covers(layer))
    }
}

fn repository_error(error: git::Error) -> FactError {
    FactError::new("the repository", error)
}
