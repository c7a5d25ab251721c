//! The working trees that a session works in. A scan is reused until rulehook runs a command.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::{Agent, Session};
use crate::checkpoint::{Checkpoint, DefaultAuthor, Observer, TreeRecord};
use crate::engine::Facts;
use crate::event::{Ability, Event, EventName};
use crate::git::{self, Repo};
use crate::paths::{self, AbsPath};

/// The scans of one hook call.
#[derive(Default)]
pub struct Scans {
    /// The event comes after tool calls.
    pub is_after_calls: bool,
    pub may_have_missed_calls: Cell<bool>,
    checkpoints: RefCell<HashMap<AbsPath, Rc<Checkpoint>>>,
}

impl Scans {
    pub fn new(event: &Event) -> Self {
        let name = event.name;
        let is_after_calls = name.can(Ability::Output) || name.is_stop() || name == EventName::SessionEnd;
        Self { is_after_calls, ..Self::default() }
    }
}

/// The top directory of the working tree around `path`, with links resolved.
pub fn worktree_root(path: &str, facts: &dyn Facts) -> Option<AbsPath> {
    AbsPath::from_native(&git::worktree_root(Path::new(&facts.resolve(path)))?)
}

pub fn exists(root: &AbsPath) -> bool {
    Path::new(root.as_str()).join(".git").exists()
}

/// Whether `tree` is another repository inside the working tree at `root`.
pub fn is_nested(tree: &AbsPath, root: &AbsPath) -> bool {
    paths::below(tree, root).is_some() && !git::is_same_repository(tree.as_ref(), root.as_ref())
}

impl Session {
    /// Whether some of the session's writing calls may not have been recorded.
    pub fn may_have_missed_calls(&self) -> bool {
        self.scans.may_have_missed_calls.get()
    }

    pub(super) fn known_trees(&self) -> Vec<AbsPath> {
        self.state().activity.trees.keys().cloned().collect()
    }

    pub(super) fn knows_tree(&self, root: &AbsPath) -> bool {
        self.state().activity.trees.contains_key(root)
    }

    /// The working trees that the session may have written in.
    pub fn written_trees(&self) -> Vec<AbsPath> {
        let trees = &self.state().activity.trees;
        trees.iter().filter(|(_, is_written)| **is_written).map(|(root, _)| root.clone()).collect()
    }

    /// The same, without those that have been removed.
    pub fn existing_written_trees(&self) -> Vec<AbsPath> {
        self.written_trees().into_iter().filter(exists).collect()
    }

    /// The submodules and other repositories inside `root` that the session wrote in.
    pub fn written_trees_inside(&self, root: &AbsPath) -> Vec<AbsPath> {
        self.written_trees().into_iter().filter(|tree| is_nested(tree, root)).collect()
    }

    /// The working tree at `root` as it is now, with its record brought up to date. `None` if it is gone.
    pub fn checkpoint(&self, root: &AbsPath) -> Result<Option<Rc<Checkpoint>>, git::Error> {
        if let Some(checkpoint) = self.scans.checkpoints.borrow().get(root) {
            return Ok(Some(Rc::clone(checkpoint)));
        }
        self.scan(
            root,
            if self.may_have_missed_calls() { DefaultAuthor::Session } else { DefaultAuthor::User },
        )
    }

    /// Forgets the scans, since a command may have changed files.
    pub fn invalidate_scans(&self) {
        self.scans.checkpoints.borrow_mut().clear();
    }

    /// Records the files that a gate's check changed at `root`, so that they count as nobody's edits.
    pub fn record_check_output(&self, root: &AbsPath) {
        let was_saved =
            self.scans.checkpoints.borrow().get(root).is_some_and(|before| before.unsaved.is_none());
        if was_saved && self.scan(root, DefaultAuthor::Check).is_err() {
            self.scans.checkpoints.borrow_mut().remove(root);
        }
    }

    /// The text of `{git.snapshot}`. It reuses the session's scan if the session follows that tree.
    pub fn snapshot(&self, project: &str, facts: &dyn Facts) -> Result<String, git::Error> {
        if let Some(root) = worktree_root(project, facts)
            && self.knows_tree(&root)
            && let Ok(Some(checkpoint)) = self.checkpoint(&root)
        {
            return checkpoint.repo.snapshot_of(&checkpoint.scan);
        }
        Repo::discover(Path::new(project))?.map_or(Ok(String::new()), |repo| repo.snapshot())
    }

    /// The absolute paths of the files that the session has changed in the working tree at `root`.
    pub fn changed_files(&self, root: &AbsPath) -> Result<Vec<String>, git::Error> {
        let mut files = Vec::new();
        for tree in [root.clone()].into_iter().chain(self.written_trees_inside(root)) {
            if let Some(checkpoint) = self.checkpoint(&tree)? {
                let edits = checkpoint.in_effect(checkpoint.session_edits.all())?;
                files.extend(edits.keys().map(|path| paths::join(&tree, path)));
            }
        }
        Ok(files)
    }

    fn scan(
        &self,
        root: &AbsPath,
        default_author: DefaultAuthor,
    ) -> Result<Option<Rc<Checkpoint>>, git::Error> {
        if !exists(root) {
            return Ok(None);
        }
        debug_log!("scanning {root}");
        let log_error = |error: &git::Error| debug_log!("can't scan {root}: {error}");
        let Some(repo) = Repo::discover(root.as_ref()).inspect_err(log_error)? else { return Ok(None) };
        let has_worked = default_author == DefaultAuthor::Session || {
            let trees = &self.state().activity.trees;
            trees.get(root).copied().unwrap_or(self.scans.is_after_calls && trees.is_empty())
        };
        let (agent, turn) = (self.agent.to_string(), self.state().turn_count);
        let observer = Observer { session: self.id(), agent: &agent, turn, default_author, has_worked };
        let checkpoint = Rc::new(TreeRecord::of(root).update(repo, &observer).inspect_err(log_error)?);
        self.update(|state| _ = state.activity.trees.entry(root.clone()).or_insert(has_worked));
        self.scans.checkpoints.borrow_mut().insert(root.clone(), Rc::clone(&checkpoint));
        Ok(Some(checkpoint))
    }

    /// Whether `agent`, or else any agent of the session, has calls in flight at `root`.
    pub(super) fn has_calls(&self, root: &AbsPath, agent: Option<&Agent>) -> bool {
        TreeRecord::of(root).has_calls(self.id(), agent.map(ToString::to_string).as_deref())
    }

    /// Scans `root`, and ends the calls there of `agent`, or else of every agent.
    /// If the scan fails they stay in flight, and a gate reports the failure.
    pub(super) fn end_calls(&self, root: &AbsPath, agent: Option<&Agent>) {
        if self.checkpoint(root).is_ok_and(|checkpoint| checkpoint.is_none_or(|it| it.unsaved.is_none())) {
            TreeRecord::of(root).end_calls(self.id(), agent.map(ToString::to_string).as_deref());
        }
    }
}
