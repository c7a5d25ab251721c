//! Plays a call's steps through on a model of the disk and its repositories, to find what would go.
//!
//! The model holds only [`Work`]: content that is in no commit on a branch. It is filled lazily, for
//! the paths that a step touches. Work is lost by the step that removes its last copy, so an earlier
//! `cp`, `git stash` or `git commit` makes that step harmless. Commands are assumed to succeed, unless
//! the model shows that they can't.

mod disk;
mod files;
mod glob;
mod index;
mod owner;
mod pathspec;
mod refs;
mod repository;
mod stash;
mod worktree;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use self::disk::DiskModel;
use self::owner::Records;
use self::repository::Repository;
use crate::effects::{Command, Effects};
use crate::engine::{Fact, FactError, Facts, Losses};
use crate::loss::{GitEffect, Loss, LostItem, Operation, Step};
use crate::paths::{self, AbsPath};
use crate::rules::UndoSettings;
use crate::session::Session;
use crate::system::SystemFacts;
use crate::text::is_known;

/// One uncommitted version of a file, named by where it was before the call.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Work {
    path: Rc<str>,
    /// As git names it. Empty outside a repository.
    version: Rc<str>,
}

pub struct Simulation<'a> {
    facts: &'a dyn Facts,
    project: &'a AbsPath,
    session: Option<&'a Session>,
    undo: UndoSettings,
    records: RefCell<Records>,
    disk: DiskModel,
    repositories: BTreeMap<AbsPath, Rc<Repository>>,
    /// The top directories of the repositories that the call makes.
    new_repositories: Vec<AbsPath>,
    /// The work that the call has written to patch files.
    in_patches: Vec<Work>,
    /// No later step needs to know where copies are.
    is_last_step: bool,
    /// What the current step loses.
    losses: Vec<Loss>,
}

impl<'a> Simulation<'a> {
    pub fn new(facts: &'a SystemFacts<'a>, project: &'a AbsPath) -> Self {
        Self {
            facts,
            project,
            session: facts.session,
            undo: facts.undo,
            records: RefCell::default(),
            disk: DiskModel::default(),
            repositories: BTreeMap::new(),
            new_repositories: Vec::new(),
            in_patches: Vec::new(),
            is_last_step: false,
            losses: Vec::new(),
        }
    }

    pub fn losses(mut self, steps: &[Step]) -> Losses {
        let mut losses = Losses::default();
        let brings_files = |step: &Step| {
            matches!(
                step.operation,
                Operation::Transfer(_) | Operation::Git(_, GitEffect::StashApply | GitEffect::StashPop)
            )
        };
        let first_arrival = steps.iter().position(brings_files).unwrap_or(steps.len());
        let Some(last) = (0..steps.len()).rfind(|at| self.may_destroy(&steps[*at], *at > first_arrival))
        else {
            return losses;
        };
        for (at, step) in steps[..=last].iter().enumerate() {
            self.is_last_step = at == last;
            let outcome = self.run(step);
            losses.add(step.command, std::mem::take(&mut self.losses));
            if let Err(cause) = outcome
                && step.destroys
            {
                losses.doubt(step.command, cause);
            }
        }
        losses
    }

    /// Whether the command at `index` acts on a scratch repository, which the call may have made.
    pub fn acts_on_scratch(mut self, effects: &Effects, index: usize) -> bool {
        let command = &effects.commands[index];
        if !self.is_temporary(&self.facts.resolve(&command.directory)) {
            return false;
        }
        for step in crate::loss::steps(effects)
            .iter()
            .take_while(|step| step.command.is_none_or(|earlier| earlier < index))
        {
            // A step that fails makes no repository.
            let _ = self.run(step);
        }
        self.root_of(command).is_ok_and(|root| self.is_scratch(&root))
    }

    /// A quick test, so that a call that only makes new files or switches branches opens no repository.
    fn may_destroy(&self, step: &Step, files_may_arrive: bool) -> bool {
        step.destroys
            && match &step.operation {
                _ if files_may_arrive => true,
                Operation::Remove(used) | Operation::Replace(used) => {
                    used.glob || !is_known(&used.path) || self.kind(&used.path).is_some()
                }
                Operation::Transfer(transfer) => self.may_overwrite(transfer),
                Operation::Git(git, GitEffect::CheckoutPaths) => !self.only_switches(*git),
                _ => true,
            }
    }

    fn run(&mut self, step: &Step) -> Fact<()> {
        match &step.operation {
            Operation::Remove(used) => self.remove(used),
            Operation::Replace(used) => self.replace(used),
            Operation::Transfer(transfer) => self.transfer(transfer, step),
            Operation::MakeDirectory(path) => {
                self.disk.make_directory(self.facts.resolve(path));
                Ok(())
            }
            Operation::MakeTemporaryDirectory => {
                self.disk.has_temporary_directory = true;
                Ok(())
            }
            Operation::Git(git, effect) => self.git(*git, *effect, step),
        }
    }

    /// Whether `path` lies in a temporary directory, and not beside the project or the home there.
    fn is_temporary(&self, path: &str) -> bool {
        let lasting = [self.project.as_str(), self.facts.home()].map(|path| self.facts.resolve(path));
        self.facts.temp_directories().iter().any(|temp| {
            let temp = self.facts.resolve(temp);
            let entry = |path| paths::below(path, &temp).and_then(|rest| rest.split('/').next());
            entry(path).is_some_and(|own| {
                !own.is_empty()
                    && lasting.iter().all(|other| entry(other).is_none_or(|it| it != own && !it.is_empty()))
            })
        })
    }

    /// A temporary worktree of a lasting repository is no scratch repository: it shares its branches.
    fn is_scratch(&self, root: &AbsPath) -> bool {
        let is_own = || {
            self.new_repositories.contains(root)
                || crate::git::main_checkout(root.as_ref())
                    .is_some_and(|main| self.is_temporary(&paths::from_native(&main)))
        };
        self.is_temporary(root) && is_own()
    }

    /// The top directory of the working tree that `command` acts on.
    fn root_of(&self, command: &Command) -> Fact<AbsPath> {
        let existing = crate::engine::repository_of(command, self.facts)?;
        let directory = self.facts.resolve(&command.directory);
        let made =
            self.new_repositories.iter().filter(|root| paths::below(&directory, root).is_some()).cloned();
        // After a `cd` that fails, the command runs somewhere else.
        let existing = existing.filter(|_| self.kind(&directory).is_some());
        made.chain(existing)
            .max_by_key(|root| root.len())
            .ok_or(FactError::Undetermined("which repository this acts on"))
    }

    /// The part of `dropped` of which no copy is left.
    fn without_a_copy(&self, mut dropped: Vec<Work>) -> Vec<Work> {
        if !dropped.is_empty() {
            let in_repositories: Vec<Work> =
                self.repositories.values().flat_map(|it| it.kept_work()).collect();
            let mut seen: HashSet<&Work> =
                self.disk.kept_work().chain(&self.in_patches).chain(&in_repositories).collect();
            let all = std::mem::take(&mut dropped);
            dropped.extend(all.iter().filter(|work| seen.insert(work)).cloned());
        }
        dropped
    }

    /// Records the loss of each of the `dropped` files that has no copy left.
    fn lose(&mut self, dropped: Vec<Work>, is_certain: bool) {
        for work in self.without_a_copy(dropped) {
            self.losses.push(Loss {
                item: LostItem::File(work.path.to_string()),
                is_agents: self.is_agents(&work),
                is_recoverable: self.can_hold(&work),
                is_certain,
            });
        }
    }
}

impl Work {
    fn new(root: &AbsPath, path: &str, version: &str) -> Self {
        Self { path: root.join(path).as_str().into(), version: version.into() }
    }
}
