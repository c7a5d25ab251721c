//! The model of one repository, and the dispatch of git's effects to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::index::IndexEntry;
use super::refs::Refs;
use super::stash::Stash;
use super::{Simulation, Work};
use crate::engine::{Fact, FactError, FileKind};
use crate::git::{LazyIndex, Repo};
use crate::loss::{GitCommand, GitEffect, Step};
use crate::paths::{self, AbsPath};
use crate::system::repository_error;
use crate::text::is_known;

pub struct Repository {
    pub root: AbsPath,
    pub repo: Repo,
    pub index: LazyIndex,
    /// What the call has changed in the index, by absolute path.
    pub index_changes: RefCell<BTreeMap<String, IndexEntry>>,
    /// `None` until a step needs them.
    pub refs: RefCell<Option<Refs>>,
    pub stashes: RefCell<Option<Vec<Stash>>>,
    /// An earlier step changed files in a way that the model does not show.
    pub has_unknown_files: Cell<bool>,
    /// The same, for refs and stashes.
    pub has_unknown_history: Cell<bool>,
}

impl Repository {
    /// The work that the call has committed, and the work in stashes.
    pub fn kept_work(&self) -> Vec<Work> {
        let (refs, stashes) = (self.refs.borrow(), self.stashes.borrow());
        let stashed = stashes.iter().flatten().flat_map(|stash| &stash.work);
        refs.iter().flat_map(Refs::work).chain(stashed).cloned().collect()
    }

    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        paths::below(path, &self.root).unwrap_or(path)
    }
}

/// One git command, in the repository that it acts on.
#[derive(Clone, Copy)]
pub struct GitCall<'a> {
    pub git: GitCommand<'a>,
    pub repository: &'a Repository,
}

pub const NOT_FOLLOWED: FactError = FactError::Undetermined("what git would discard here");

impl Simulation<'_> {
    pub(super) fn repository(&mut self, root: &AbsPath) -> Fact<Rc<Repository>> {
        if let Some(known) = self.repositories.get(root) {
            return Ok(Rc::clone(known));
        }
        let repo = Repo::discover(root.as_ref()).map_err(repository_error)?;
        let repo = repo.filter(|repo| self.facts.resolve(&paths::from_native(repo.root())) == root.as_str());
        let repository = Rc::new(Repository {
            root: root.clone(),
            repo: repo.ok_or_else(|| FactError::new(root, "its .git is not a repository"))?,
            index: LazyIndex::default(),
            index_changes: RefCell::default(),
            refs: RefCell::default(),
            stashes: RefCell::default(),
            has_unknown_files: Cell::new(false),
            has_unknown_history: Cell::new(false),
        });
        self.repositories.insert(root.clone(), Rc::clone(&repository));
        Ok(repository)
    }

    pub(super) fn git(&mut self, git: GitCommand, effect: GitEffect, step: &Step) -> Fact<()> {
        use GitEffect::*;
        if effect == CreateRepository {
            return self.create_repository(git);
        }
        let root = self.root_of(git.command)?;
        if matches!(effect, AddWorktree | RemoveWorktree) {
            return self.change_worktree(git, effect);
        }
        if self.is_scratch(&root) || (effect == CheckoutPaths && self.only_switches(git)) {
            return Ok(());
        }
        if self.new_repositories.contains(&root) {
            return Err(NOT_FOLLOWED);
        }
        let repository = &*self.repository(&root)?;
        let is_about_files = matches!(
            effect,
            CheckoutPaths
                | RestorePaths
                | ReverseDiff
                | RemoveTracked
                | DiscardChanges
                | DiscardStaged
                | Clean
        );
        // A step that may not run keeps nothing safe, but may still move things to where they get lost.
        let outcome = match effect {
            Commit | StashPush | SavePatch | Merge | Push | SetRef
                if step.is_conditional && !step.destroys =>
            {
                return Ok(());
            }
            _ if step.is_conditional && !step.destroys && effect != Prune => Err(NOT_FOLLOWED),
            _ => self.apply(GitCall { git, repository }, effect),
        };
        if outcome.is_err() && !step.destroys {
            let is_about_history = matches!(effect, Switch | SwitchToNew | Merge | Push | SetRef | Prune);
            let unknown = if is_about_history {
                &repository.has_unknown_history
            } else {
                &repository.has_unknown_files
            };
            unknown.set(true);
        }
        let unknown =
            if is_about_files { &repository.has_unknown_files } else { &repository.has_unknown_history };
        if unknown.get() { outcome.and(Err(NOT_FOLLOWED)) } else { outcome }
    }

    fn apply(&mut self, call: GitCall, effect: GitEffect) -> Fact<()> {
        use GitEffect::*;
        match effect {
            Stage => self.stage(call),
            Reset => self.reset(call),
            Unstage => self.unstage(call, &call.git.operands()),
            Untrack => self.untrack(call),
            Commit => self.commit(call),
            SavePatch => self.save_patch(call),
            CheckoutPaths => self.checkout_paths(call),
            RestorePaths => self.restore_paths(call),
            ReverseDiff => self.reverse_diff(call),
            RemoveTracked => self.remove_tracked(call),
            DiscardChanges => self.discard_changes(call),
            DiscardStaged => self.discard_staged(call),
            Clean => self.clean(call),
            StashPush => self.push_stash(call),
            StashApply => self.apply_stash(call),
            StashPop => self.apply_stash(call).and_then(|()| self.drop_stash(call)),
            StashDrop => self.drop_stash(call),
            StashClear => self.clear_stashes(call),
            MoveBranch => self.move_branch(call),
            Switch => call.switch(),
            SwitchToNew => self.switch_to_new(call),
            SetRef => self.set_named_ref(call),
            DeleteRefs => self.delete_refs(call),
            RenameBranch | CopyBranch => self.copy_branch(call, effect == RenameBranch),
            Merge => call.merge(),
            Push => call.push(),
            Prune => call.prune(),
            UnknownChange | UnknownDiscard | CreateRepository | AddWorktree | RemoveWorktree => {
                Err(NOT_FOLLOWED)
            }
        }
    }

    /// Spares a plain `git checkout BRANCH` the opening of the repository.
    pub(super) fn only_switches(&self, git: GitCommand) -> bool {
        let [word] = git.operands()[..] else { return false };
        !git.has("-- --pathspec-from-file")
            && !word.contains([':', '*', '?', '['])
            && self
                .kind(&paths::tidy(&paths::join(&self.facts.resolve(&git.command.directory), word)))
                .is_none()
    }

    fn operand_path(&self, git: GitCommand, word: &str) -> Fact<AbsPath> {
        let path = paths::join(&git.command.directory, word);
        AbsPath::new(&self.facts.resolve(&path)).filter(|_| is_known(&path)).ok_or(NOT_FOLLOWED)
    }

    fn create_repository(&mut self, git: GitCommand) -> Fact<()> {
        let directory = match (git.subcommand(), &git.operands()[..]) {
            ("clone", [url]) => paths::file_name(url).trim_end_matches(".git"),
            (_, [.., directory]) => directory,
            (_, []) => ".",
        };
        let root = self.operand_path(git, directory)?;
        let is_reached = directory != "." || self.kind(&root) == Some(FileKind::Directory);
        if is_reached && self.kind(&root.join(".git")).is_none() {
            self.disk.make_directory(root.join(".git").to_string());
            self.new_repositories.push(root);
        }
        Ok(())
    }

    fn change_worktree(&mut self, git: GitCommand, effect: GitEffect) -> Fact<()> {
        let path = self.operand_path(git, git.operands().first().ok_or(NOT_FOLLOWED)?)?;
        if effect == GitEffect::AddWorktree {
            self.disk.make_directory(path.to_string());
            return Ok(());
        }
        // Git also takes the last name of a worktree's path.
        if self.kind(&path) != Some(FileKind::Directory) {
            return Err(NOT_FOLLOWED);
        }
        // Without force, git refuses unless all that is uncommitted there is ignored.
        self.load(&path)?;
        if git.has("-f --force") || self.disk.files_below(&path).iter().all(|(_, file)| file.is_ignored) {
            let dropped = self.remove_tree(&path)?;
            self.lose(dropped, true);
        }
        Ok(())
    }
}
