//! Dispatches each effect of a git command to the code that simulates it.

use super::disk::at_or_below;
use super::state::History;
use super::{NOT_FOLLOWED, Question, Simulation};
use crate::engine::{Fact, FileKind, UNKNOWN_BRANCH, UNKNOWN_REPOSITORY};
use crate::loss::{GitCommand, GitEffect};
use crate::paths::{self, AbsPath};
use crate::text::is_known;

/// One git command, with the top directory of the working tree that it acts on.
#[derive(Clone, Copy)]
pub struct GitCall<'a> {
    pub git: GitCommand<'a>,
    pub root: &'a AbsPath,
}

impl Simulation<'_> {
    pub(super) fn history(&mut self, root: &AbsPath) -> &mut History {
        self.state.histories.entry(root.clone()).or_default()
    }

    pub(super) fn git(&mut self, git: GitCommand, effect: GitEffect) -> Fact<()> {
        use GitEffect::*;
        match (effect, self.question) {
            (CreateRepository | AddWorktree, _) => return self.create_tree(git, effect == CreateRepository),
            (RemoveWorktree, Question::Losses) => return self.remove_worktree(git),
            (RemoveWorktree, _) | (_, Question::Scratch) => return Ok(()),
            // Whatever these effects write to files is also in a commit or a patch, so they lose nothing.
            (ApplyPatch | BringCommits | UnknownChange, Question::Losses) => return Ok(()),
            (CheckoutPaths, _) if self.only_switches(git) => return Ok(()),
            _ => {}
        }
        let root = match (self.root_of(git.command), self.question) {
            (root, Question::Losses) => root?.ok_or(UNKNOWN_REPOSITORY)?,
            (Ok(Some(root)), _) if root == *self.project => root,
            (Ok(_), _) => return Ok(()),
            (Err(_), _) => {
                self.may_do_less();
                self.project.clone()
            }
        };
        match self.question {
            Question::Losses if self.is_scratch(&root) => return Ok(()),
            Question::Losses if self.new_trees.contains_key(&root) => return Err(NOT_FOLLOWED),
            Question::Branch if !effect.is_about_refs() || matches!(effect, StashDrop | StashClear) => {
                // This question loads no files, so only `git add` with `.` or no path is known to succeed.
                if effect != Stage || git.operands().iter().any(|word| *word != ".") {
                    self.may_fail();
                }
                return Ok(());
            }
            _ => {}
        }

        let mut outcome = self.apply(GitCall { git, root: &root }, effect);
        let history = self.history(&root);
        if outcome.is_err() && matches!(effect, Switch | SwitchToNew | RenameBranch | UnknownSwitch) {
            (history.heads, history.previous) = (Some(Err(UNKNOWN_BRANCH)), Some(Err(UNKNOWN_BRANCH)));
        }
        let is_unknown = if effect.is_about_refs() {
            &mut history.has_unknown_refs
        } else {
            &mut history.has_unknown_files
        };
        if *is_unknown {
            outcome = outcome.and(Err(NOT_FOLLOWED));
        }
        // A switch changes no ref but `HEAD`.
        *is_unknown |= outcome.is_err() && effect != UnknownSwitch;
        if outcome.is_err() {
            self.may_fail();
        }
        outcome
    }

    fn apply(&mut self, call: GitCall, effect: GitEffect) -> Fact<()> {
        use GitEffect::*;
        match effect {
            Stage => self.stage(call)?,
            Reset => self.reset(call)?,
            Unstage => self.unstage(call, &call.git.operands())?,
            Untrack | RemoveTracked => self.remove_tracked(call)?,
            MoveTracked => self.move_tracked(call)?,
            Commit => self.commit(call)?,
            SavePatch => self.save_patch(call)?,
            CheckoutPaths => self.checkout_paths(call)?,
            RestorePaths => self.restore_paths(call)?,
            ReverseDiff => self.reverse_diff(call)?,
            ApplyPatch => self.write_anything_below(call.root),
            DiscardChanges => self.discard_changes(call)?,
            DiscardStaged => self.discard_staged(call)?,
            Clean => self.clean(call)?,
            StashPush => self.push_stash(call)?,
            StashApply | StashPop => self.apply_stash(call, effect == StashPop)?,
            StashDrop => self.drop_stash(call)?,
            StashClear => self.clear_stashes(call)?,
            MoveBranch => self.move_branch(call)?,
            Switch => self.switch(call)?,
            SwitchToNew => self.switch_to_new(call)?,
            SetRef => self.set_named_ref(call)?,
            DeleteRefs => self.delete_refs(call)?,
            RenameBranch | CopyBranch => self.copy_branch(call, effect == RenameBranch)?,
            Merge => self.merge(call)?,
            Push => self.push(call),
            Fetch => self.history(call.root).has_fetched = true,
            Prune => self.prune(call.root),
            BringCommits | CreateRepository | AddWorktree | RemoveWorktree => {}
            UnknownChange | UnknownWork | UnknownDiscard | UnknownSwitch => return Err(NOT_FOLLOWED),
        }
        Ok(())
    }

    /// Whether a `git checkout` names no file, and so only switches branches. This check opens no repository.
    pub(super) fn only_switches(&self, git: GitCommand) -> bool {
        let [word] = git.operands()[..] else { return false };
        let path = paths::tidy(&paths::join(&self.facts.resolve(&git.command.directory), word));
        !git.has("-- --pathspec-from-file")
            && !word.contains([':', '*', '?', '['])
            && self.kind(&path).is_none()
            && at_or_below(&self.state.files, &path).next().is_none()
    }

    fn tree_in_operand(&self, git: GitCommand) -> Fact<AbsPath> {
        let path = git.new_tree().filter(|path| is_known(path)).ok_or(NOT_FOLLOWED)?;
        AbsPath::new(&self.facts.resolve(&path)).ok_or(NOT_FOLLOWED)
    }

    fn create_tree(&mut self, git: GitCommand, has_own_repository: bool) -> Fact<()> {
        let root = self.tree_in_operand(git)?;
        let is_reached = !git.operands().is_empty() || self.kind(&root) == Some(FileKind::Directory);
        if !is_reached || self.kind(&root.join(".git")).is_some() {
            return Ok(());
        }
        let implied = git.operands().get(1).copied().unwrap_or(paths::file_name(&root));
        let branch =
            git.value("-b -B --branch --initial-branch").or((!has_own_repository).then_some(implied));
        let head = match branch.filter(|name| is_known(name)) {
            _ if git.has("-d --detach") => Ok(None),
            name => name.map(|name| Some(name.to_owned())).ok_or(UNKNOWN_BRANCH),
        };
        let history = self.history(&root);
        (history.heads, history.has_fetched) = (Some(head.map(|head| [head].into())), true);
        self.make(root.join(".git").to_string(), FileKind::Directory);
        self.new_trees.insert(root, has_own_repository);
        Ok(())
    }

    fn remove_worktree(&mut self, git: GitCommand) -> Fact<()> {
        let path = self.tree_in_operand(git)?;
        // Git also accepts just the last component of a worktree's path. The simulation does not look that up.
        if self.kind(&path) != Some(FileKind::Directory) {
            return Err(NOT_FOLLOWED);
        }
        // Without force, git refuses to remove a worktree that has uncommitted files, unless they are all ignored.
        self.load(&path)?;
        if git.has("-f --force") || self.work_below(&path).iter().all(|(_, file)| file.is_ignored) {
            self.remove_tree(&path)?;
        }
        Ok(())
    }
}
