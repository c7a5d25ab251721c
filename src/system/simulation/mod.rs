//! Runs a call's steps on a model of the disk and its repositories.
//!
//! One model answers every [`Question`] about what a call will find or destroy. Each question loads only the
//! files that it needs, and skips the steps that can't change its answer.

mod answers;
mod disk;
mod files;
mod flow;
mod git;
mod glob;
mod index;
mod owner;
mod pathspec;
mod refs;
mod stash;
mod state;
mod switch;
mod worktree;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use self::flow::Paths;
use self::owner::Records;
use self::state::{State, Work};
use super::SystemFacts;
use super::repository::Repository;
use crate::effects::{Command, Effects};
use crate::engine::{Fact, FactError, Facts, FileKind, Moment, UNKNOWN_REPOSITORY, repository_of};
use crate::loss::{Loss, Operation, Step};
use crate::paths::{self, AbsPath};

const NOT_FOLLOWED: FactError = FactError::Undetermined("what git would discard here");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// What each command destroys. Only uncommitted files are loaded, and only below the paths that steps name.
    Losses,
    /// Whether a command acts on a scratch repository. No repository is opened.
    Scratch,
    /// Which branch a command finds. No file is loaded.
    Branch,
    /// What is staged for a command. All files of one working tree are loaded.
    Index,
}

pub struct Simulation<'a> {
    system: &'a SystemFacts<'a>,
    /// This differs from `system` only in a replay, where it supplies the branch that the call was made on.
    facts: &'a dyn Facts,
    effects: &'a Effects,
    question: Question,
    /// The project's root. For a question about a branch or the index, this is the root of that working tree.
    project: &'a AbsPath,
    state: State,
    paths: Paths<'a>,
    versions_made: usize,
    repositories: BTreeMap<AbsPath, Rc<Repository>>,
    /// The working trees that the call makes, each with whether it has a repository of its own.
    new_trees: BTreeMap<AbsPath, bool>,
    has_temporary_directory: bool,
    /// The work that was on the disk before the call, as far as it is loaded.
    on_disk_at_first: HashSet<Work>,
    records: RefCell<Records>,
    /// The work that the current step has overwritten or removed. It is lost unless a copy is left.
    dropped: Vec<Work>,
    /// The current step may affect fewer files than the model shows.
    is_inexact: bool,
    /// The current step is the last that can destroy work, so the copies that it makes need not be tracked.
    is_last_step: bool,
    /// What the current step loses.
    losses: Vec<Loss>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        system: &'a SystemFacts<'a>,
        facts: &'a dyn Facts,
        effects: &'a Effects,
        project: &'a AbsPath,
        question: Question,
    ) -> Self {
        Self {
            system,
            facts,
            effects,
            question,
            project,
            state: State::default(),
            paths: Paths::default(),
            versions_made: 0,
            repositories: BTreeMap::new(),
            new_trees: BTreeMap::new(),
            has_temporary_directory: false,
            on_disk_at_first: HashSet::new(),
            records: RefCell::default(),
            dropped: Vec::new(),
            is_inexact: false,
            is_last_step: false,
            losses: Vec::new(),
        }
    }

    /// Runs the steps before `moment`.
    pub fn until(
        moment: Moment<'a>,
        system: &'a SystemFacts<'a>,
        project: &'a AbsPath,
        question: Question,
    ) -> Fact<Self> {
        let mut simulation = Self::new(system, moment.facts, moment.effects, project, question);
        if question == Question::Scratch
            && !simulation.is_temporary(&moment.facts.resolve(&moment.command().directory))
        {
            return Ok(simulation);
        }
        if question == Question::Index {
            simulation.load_all()?;
        }
        simulation.paths.end = moment.command;
        for step in &moment.earlier_steps() {
            if moment.facts.limit_reached().is_some() {
                return Err(NOT_FOLLOWED);
            }
            // Other errors can be ignored: a step that can't be simulated has already marked its results as unknown.
            if let Err(error @ FactError::Unreadable { .. }) = simulation.run(step) {
                return Err(error);
            }
        }
        simulation.join_paths(moment.command);
        Ok(simulation)
    }

    fn run(&mut self, step: &Step<'a>) -> Fact<()> {
        let is_needed = match step.operation {
            Operation::Write(_) | Operation::Program(_) => self.question == Question::Index,
            Operation::Remove(_) | Operation::Replace(_) | Operation::Transfer(_) => {
                matches!(self.question, Question::Losses | Question::Scratch)
            }
            _ => true,
        };
        if !is_needed || !self.begin_step(step) {
            return Ok(());
        }
        match &step.operation {
            Operation::Write(used) => {
                self.write(used, step.command.map(|index| &self.effects.commands[index]))
            }
            Operation::Program(_) => self.write_anything_below(self.project),
            Operation::Remove(used) => self.remove(used)?,
            Operation::Replace(used) => self.replace(used)?,
            Operation::Transfer(transfer) => self.transfer(transfer, step)?,
            Operation::MakeDirectory(path) => self.make(self.facts.resolve(path), FileKind::Directory),
            Operation::MakeTemporaryDirectory => self.has_temporary_directory = true,
            Operation::Git(git, effect) => self.git(*git, *effect)?,
            Operation::MayFail => self.may_fail(),
        }
        Ok(())
    }

    fn repository(&mut self, root: &AbsPath) -> Fact<Rc<Repository>> {
        let repository = self.system.repository(root)?;
        self.repositories.insert(root.clone(), Rc::clone(&repository));
        Ok(repository)
    }

    /// Whether `path` is in a temporary directory. A subdirectory that holds the project or the home does not count.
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

    /// Whether the repository at `root` is temporary. A temporary worktree of a lasting repository
    /// is not, as they share branches.
    fn is_scratch(&self, root: &AbsPath) -> bool {
        let is_own = || {
            self.new_trees.get(root) == Some(&true)
                || crate::git::main_checkout(root.as_ref())
                    .is_some_and(|main| self.is_temporary(&paths::from_native(&main)))
        };
        self.is_temporary(root) && is_own()
    }

    /// The top directory of the working tree that `command` acts on. `None` outside any.
    fn root_of(&self, command: &Command) -> Fact<Option<AbsPath>> {
        let existing = repository_of(command, self.facts)?;
        let directory = self.facts.resolve(&command.directory);
        let made = self.new_trees.keys().filter(|root| paths::below(&directory, root).is_some()).cloned();
        // After a `cd` that fails, the command runs somewhere else.
        let is_there = self.kind(&directory).is_some();
        match made.chain(existing.filter(|_| is_there)).max_by_key(|root| root.len()) {
            None if !is_there => Err(UNKNOWN_REPOSITORY),
            root => Ok(root),
        }
    }
}
