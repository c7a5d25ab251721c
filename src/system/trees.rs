//! The working trees that a session works in. Each is scanned at most once between two commands of ours.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::SystemFacts;
use crate::checkpoint::{Checkpoint, DefaultAuthor, Observer, TreeRecord};
use crate::engine::Facts;
use crate::git::{self, Repo};
use crate::paths;
use crate::session::MAIN_AGENT;

/// What an event says about the work before it, and the scans that it has made.
#[derive(Default)]
pub struct Scans {
    /// The subagent that the event is about.
    pub agent: Option<String>,
    /// The event comes after tool calls.
    pub follows_work: bool,
    /// Some of the session's writing calls may not have been recorded.
    pub may_have_missed_calls: Cell<bool>,
    made: RefCell<HashMap<String, Rc<Checkpoint>>>,
}

impl Scans {
    /// The scans for an event of `agent`.
    pub fn new(agent: Option<String>, follows_work: bool) -> Self {
        Self { agent, follows_work, ..Self::default() }
    }

    /// The agent's name within its session.
    pub fn agent(&self) -> &str {
        self.agent.as_deref().unwrap_or(MAIN_AGENT)
    }

    /// Forgets the scans, since a command may have changed files.
    pub fn invalidate(&self) {
        self.made.borrow_mut().clear();
    }
}

impl SystemFacts {
    /// The top directory of the working tree around `path`, with links resolved.
    pub fn tree_of(&self, path: &str) -> Option<String> {
        git::worktree_root(Path::new(&self.resolve(path))).map(|root| paths::from_native(&root))
    }

    /// The working tree at `root` as it is now, with its record brought up to date. None if it is gone.
    pub fn checkpoint(&self, root: &str) -> Result<Option<Rc<Checkpoint>>, git::Error> {
        if let Some(checkpoint) = self.scans.made.borrow().get(root) {
            return Ok(Some(Rc::clone(checkpoint)));
        }
        self.scan(
            root,
            if self.scans.may_have_missed_calls.get() { DefaultAuthor::Session } else { DefaultAuthor::User },
        )
    }

    /// Records what a gate's check left behind at `root` as nobody's edit.
    pub fn note_check(&self, root: &str) {
        let is_recorded = self.scans.made.borrow().get(root).is_some_and(|before| before.unsaved.is_none());
        if is_recorded && self.scan(root, DefaultAuthor::Check).is_err() {
            self.scans.made.borrow_mut().remove(root);
        }
    }

    /// The text of `{git.snapshot}`, from the record's own scan where the session keeps one.
    pub fn snapshot(&self, project: &str) -> Result<String, git::Error> {
        let root =
            self.tree_of(project).filter(|root| self.session.state().activity.trees.contains_key(root));
        if let Some(Ok(Some(checkpoint))) = root.map(|root| self.checkpoint(&root)) {
            return checkpoint.repo.snapshot_of(&checkpoint.scan);
        }
        Repo::discover(Path::new(project))?.map_or(Ok(String::new()), |repo| repo.snapshot())
    }

    /// The files that the session has changed around `project`, absolute. Outside a session, all uncommitted ones.
    pub(super) fn changed_files(&self, project: &str) -> Result<Vec<String>, git::Error> {
        let Some(root) = self.tree_of(project) else { return Ok(Vec::new()) };
        if self.session.id().is_none() {
            let Some(repo) = Repo::discover(Path::new(&root))? else { return Ok(Vec::new()) };
            let changes = repo.changes_since(&repo.baseline_at("HEAD")?)?;
            return Ok(changes.iter().map(|change| paths::join(&root, &change.path)).collect());
        }
        let mut files = Vec::new();
        for tree in [root.clone()].into_iter().chain(self.written_trees_inside(&root)) {
            if let Some(checkpoint) = self.checkpoint(&tree)? {
                let edits = checkpoint.in_effect(checkpoint.session_edits.all())?;
                files.extend(edits.keys().map(|path| paths::join(&tree, path)));
            }
        }
        Ok(files)
    }

    /// The submodules and other repositories inside `root` that the session wrote in.
    pub fn written_trees_inside(&self, root: &str) -> Vec<String> {
        let state = self.session.state();
        state.activity.written_trees().filter(|tree| Self::is_nested(tree, root)).cloned().collect()
    }

    /// Whether `tree` is another repository inside the working tree at `root`.
    pub fn is_nested(tree: &str, root: &str) -> bool {
        paths::below(tree, root).is_some() && !git::is_same_repository(Path::new(tree), Path::new(root))
    }

    fn scan(&self, root: &str, default_author: DefaultAuthor) -> Result<Option<Rc<Checkpoint>>, git::Error> {
        if !Path::new(root).join(".git").exists() {
            return Ok(None);
        }
        let Some(repo) = Repo::discover(Path::new(root))? else { return Ok(None) };
        let (turn, has_worked) = {
            let state = self.session.state();
            let trees = &state.activity.trees;
            (state.turns, trees.get(root).copied().unwrap_or(self.scans.follows_work && trees.is_empty()))
        };
        let session = self.session.id().unwrap_or_default();
        let has_worked = has_worked || default_author == DefaultAuthor::Session;
        let observer = Observer { session, agent: self.scans.agent(), turn, default_author, has_worked };
        let checkpoint = Rc::new(TreeRecord::of(root).update(repo, &observer)?);
        self.session.note(|state| _ = state.activity.trees.entry(root.to_owned()).or_insert(has_worked));
        self.scans.made.borrow_mut().insert(root.to_owned(), Rc::clone(&checkpoint));
        Ok(Some(checkpoint))
    }
}
