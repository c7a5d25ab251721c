//! The working trees that a session works in. A scan is reused until rulehook runs a command.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::{Agent, Session};
use crate::checkpoint::{Batch, Call, Checkpoint, DefaultAuthor, Observer, SavedFiles, TreeRecord};
use crate::engine::Facts;
use crate::event::{Ability, Event, EventName};
use crate::git::{self, Repo};
use crate::paths::{self, AbsPath};
use crate::rules::{Layer, Scope, UndoSettings};

/// The scans of one hook call.
#[derive(Default)]
pub struct Scans {
    /// The event comes after tool calls.
    pub is_after_calls: bool,
    is_in_turn: bool,
    pub may_have_missed_calls: Cell<bool>,
    pub needs_baseline: Cell<bool>,
    pub settings: Cell<UndoSettings>,
    /// For each of the event's calls, the files that were saved before the call runs.
    pub saved: RefCell<Vec<SavedFiles>>,
    /// The batches of changes that this event's scans found, each with the root of its working tree.
    pub batches: RefCell<Vec<(AbsPath, Batch)>>,
    checkpoints: RefCell<HashMap<AbsPath, Rc<Checkpoint>>>,
}

impl Scans {
    pub fn new(event: &Event) -> Self {
        let name = event.name;
        let is_after_calls = name.can(Ability::Output) || name.is_stop() || name == EventName::SessionEnd;
        let is_in_turn =
            !matches!(name, EventName::SessionStart | EventName::UserPromptSubmit | EventName::SessionEnd);
        Self { is_after_calls, is_in_turn, ..Self::default() }
    }
}

/// The top directory of the working tree around `path`, with links resolved.
pub fn real_worktree_root(path: &str, facts: &dyn Facts) -> Option<AbsPath> {
    AbsPath::from_native(&git::worktree_root(Path::new(&facts.resolve(path)))?)
}

/// The top directory of the project whose checkpoints serve `directory`, which need not be a repository.
pub fn undo_root(directory: &AbsPath, layers: &[Layer], facts: &dyn Facts) -> AbsPath {
    let project = layers.iter().find(|layer| layer.scope == Scope::Project).map(|layer| &layer.anchor);
    let own = real_worktree_root(directory, facts).filter(|root| !holds_home(root, facts));
    let of_rules = || {
        real_worktree_root(project?, facts).filter(|root| !holds_home(root, facts) || Some(root) == project)
    };
    own.or_else(of_rules)
        .unwrap_or_else(|| AbsPath::root().join(&facts.resolve(project.unwrap_or(directory))))
}

/// Whether the repository at `root` contains the home directory, as one for dotfiles does. Such a repository is a
/// project only if it has rules.
pub fn holds_home(root: &AbsPath, facts: &dyn Facts) -> bool {
    paths::below(facts.home(), root).is_some()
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

    pub fn undo_settings(&self) -> UndoSettings {
        self.scans.settings.get()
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

    /// The working trees that the session may have written in, and that still exist.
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
        if let Some(root) = real_worktree_root(project, facts)
            && self.knows_tree(&root)
            && let Ok(Some(checkpoint)) = self.checkpoint(&root)
        {
            return checkpoint.repo.snapshot_of(&checkpoint.scan);
        }
        Repo::discover(Path::new(project))?.map_or(Ok(String::new()), |repo| repo.snapshot())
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
        let agent = self.agent.to_string();
        let observer = Observer { default_author, has_worked, ..self.observer(&agent) };
        let checkpoint = Rc::new(TreeRecord::of(root).update(repo, &observer).inspect_err(log_error)?);
        self.note_batch(root, checkpoint.batch.clone());
        self.update(|state| _ = state.activity.trees.entry(root.clone()).or_insert(has_worked));
        self.scans.checkpoints.borrow_mut().insert(root.clone(), Rc::clone(&checkpoint));
        Ok(Some(checkpoint))
    }

    fn observer<'a>(&'a self, agent: &'a str) -> Observer<'a> {
        let (turn, settings) = (self.state().turn_count, self.undo_settings());
        let (needs_baseline, is_in_turn) = (self.scans.needs_baseline.get(), self.scans.is_in_turn);
        Observer {
            session: self.id(),
            agent,
            turn,
            is_in_turn,
            needs_baseline,
            settings,
            ..Observer::default()
        }
    }

    fn note_batch(&self, root: &AbsPath, batch: Option<Batch>) {
        self.scans.batches.borrow_mut().extend(batch.map(|batch| (root.clone(), batch)));
    }

    /// Records how calls changed their saved files, without a scan. Returns whether the record was written.
    fn record_targets(&self, root: &AbsPath) -> bool {
        let batch = TreeRecord::of(root).update_targets(&self.observer(&self.agent.to_string()));
        batch.map(|batch| self.note_batch(root, batch)).is_ok()
    }

    /// Whether `agent` has calls in flight at `root`. With `None`, any agent of the session counts.
    pub(super) fn has_calls(&self, root: &AbsPath, agent: Option<&Agent>) -> bool {
        TreeRecord::of(root).has_calls(self.id(), agent.map(ToString::to_string).as_deref())
    }

    /// Scans `root`, and ends the calls that `agent` has in flight there. `None` stands for every agent. If the scan
    /// fails, the calls stay in flight, and a gate reports the failure.
    pub(super) fn end_calls(&self, root: &AbsPath, agent: Option<&Agent>) {
        let is_recorded = match self.checkpoint(root) {
            Ok(Some(checkpoint)) => checkpoint.unsaved.is_none(),
            Ok(None) => !self.has_calls(root, agent) || self.record_targets(root),
            Err(_) => {
                if self.has_calls(root, agent) && self.record_targets(root) {
                    // Replace the unfinished calls with one that may write anywhere. It names no files, since the user
                    // may now edit those.
                    let (record, name) = (TreeRecord::of(root), self.agent.to_string());
                    record.end_calls(self.id(), agent.map(ToString::to_string).as_deref());
                    let call = Call { session: self.id().to_owned(), opaque: true, ..Call::default() };
                    let _ = record.announce(&name, &call);
                }
                false
            }
        };
        if is_recorded {
            TreeRecord::of(root).end_calls(self.id(), agent.map(ToString::to_string).as_deref());
        }
    }
}
