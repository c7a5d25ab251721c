//! Derives the answer to each question from the simulated state.

use std::collections::HashSet;
use std::mem;

use super::Simulation;
use super::git::GitCall;
use super::state::{Version, Work};
use crate::effects::Command;
use crate::engine::{Branches, CommittedFile, Fact, Files, Losses, Moment, UNKNOWN_INDEX, variable};
use crate::loss::{self, GitCommand, GitEffect, Loss, LostItem, Operation, Step};
use crate::text::is_known;

impl Simulation<'_> {
    /// Work is lost by the step that removes its last copy, so an earlier `cp` or `git stash` makes that step harmless.
    pub fn losses(mut self) -> Losses {
        let (steps, mut losses) = (loss::steps(self.effects), Losses::default());
        let brings_files = |step: &Step| {
            use GitEffect::{MoveTracked, StashApply, StashPop};
            matches!(
                step.operation,
                Operation::Transfer(_) | Operation::Git(_, MoveTracked | StashApply | StashPop)
            )
        };
        let first_arrival = steps.iter().position(brings_files).unwrap_or(steps.len());
        let Some(last) = (0..steps.len()).rfind(|at| self.may_destroy(&steps[*at], *at > first_arrival))
        else {
            return losses;
        };
        self.paths.end = steps[last].position;
        for (at, step) in steps[..=last].iter().enumerate() {
            // Once a limit is reached, the user is asked about the call anyway, so stop simulating.
            if self.facts.limit_reached().is_some() {
                break;
            }
            (self.is_last_step, self.is_inexact) = (at == last, false);
            let outcome = self.run(step);
            let (mut dropped, mut lost) = (mem::take(&mut self.dropped), mem::take(&mut self.losses));
            if !step.destroys {
                continue;
            }
            if matches!(step.operation, Operation::Git(_, effect) if effect.risks_only_staged()) {
                dropped.retain(|work| self.is_only_staged(work));
            }
            lost.extend(self.without_a_copy(dropped).iter().map(|work| Loss {
                item: LostItem::File(work.path.to_string()),
                is_agents: self.is_agents(work),
                is_recoverable: self.can_hold(work),
                is_certain: !self.is_inexact,
            }));
            losses.add(step.command, lost);
            if let Err(cause) = outcome {
                losses.doubt(step.command, cause);
            }
        }
        losses
    }

    /// A quick check of `step`, so that no repository is opened for a call that only creates files, stages or switches.
    fn may_destroy(&mut self, step: &Step, files_may_arrive: bool) -> bool {
        step.destroys
            && match &step.operation {
                Operation::Git(git, effect) if effect.risks_only_staged() => self.has_only_staged(*git),
                _ if files_may_arrive => true,
                Operation::Remove(used) | Operation::Replace(used) => {
                    used.glob || !is_known(&used.path) || self.kind(&used.path).is_some()
                }
                Operation::Transfer(transfer) => self.may_overwrite(transfer),
                Operation::Git(git, GitEffect::CheckoutPaths) => !self.only_switches(*git),
                _ => true,
            }
    }

    fn has_only_staged(&mut self, git: GitCommand) -> bool {
        let Ok(Some(root)) = self.root_of(git.command) else { return false };
        self.may_have_only_staged(&root)
            && self.repository(&root).and_then(|it| Ok(it.only_staged()?.is_empty())) != Ok(true)
    }

    /// The work in `dropped` that has no copy left, without duplicates.
    pub(super) fn without_a_copy(&self, dropped: Vec<Work>) -> Vec<Work> {
        if dropped.is_empty() {
            return dropped;
        }
        let mut seen: HashSet<&Work> = self.state.kept_work().collect();
        dropped.iter().filter(|work| seen.insert(work)).cloned().collect()
    }

    /// Whether `command` acts on a scratch repository, which the call may have made.
    pub fn acts_on_scratch(&self, command: &Command) -> bool {
        self.root_of(command).is_ok_and(|root| root.is_some_and(|root| self.is_scratch(&root)))
    }

    pub fn branches(mut self) -> Fact<Branches> {
        self.heads(self.project)
    }

    pub fn staged(mut self, moment: Moment) -> Fact<Files> {
        self.prepare_index(moment)?;
        let mut files =
            Files { directories: Vec::from_iter(self.state.staged_directories), ..Files::default() };
        for (path, file) in self.state.files.into_iter().filter(|(_, file)| file.index != file.head) {
            let is_certain = !file.index.is_unknown() && !file.head.is_unknown();
            if is_certain { &mut files.certain } else { &mut files.possible }.push(path);
        }
        Ok(files)
    }

    pub fn committed(mut self, moment: Moment) -> Fact<Vec<CommittedFile>> {
        self.prepare_index(moment)?;
        let mut files = Vec::new();
        for status in self.repository(self.project)?.statuses()? {
            let in_commit = match self.state.files.remove(&status.path).unwrap_or_default().index {
                Version::Committed(version) | Version::Work(Work { version, .. }) => {
                    Some(version.to_string())
                }
                Version::Absent => None,
                Version::Unread | Version::Written(_) | Version::Unknown(..) => return Err(UNKNOWN_INDEX),
            };
            if in_commit != status.entry.in_head || in_commit != status.on_disk {
                let (in_head, on_disk) = (status.entry.in_head.clone(), status.on_disk.clone());
                files.push(CommittedFile { path: status.path.clone(), in_head, in_commit, on_disk });
            }
        }
        let has_others = self.state.files.values().any(|file| file.index != Version::Absent);
        if has_others || !self.state.staged_directories.is_empty() { Err(UNKNOWN_INDEX) } else { Ok(files) }
    }

    /// Sets the index to what the command at `moment` finds. For a commit, sets the index to what gets committed.
    fn prepare_index(&mut self, moment: Moment) -> Fact<()> {
        let root = self.project;
        if self.history(root).has_unknown_files || variable(moment.command(), "GIT_INDEX_FILE").is_some() {
            return Err(UNKNOWN_INDEX);
        }
        let Some(git) = moment.commit() else { return Ok(()) };
        self.paths.end = usize::MAX;
        let taken = self.stage_for_commit(GitCall { git, root }).map_err(|_| UNKNOWN_INDEX)?;
        self.join_paths(usize::MAX);
        for (_, file) in self.state.files.iter_mut().filter(|(path, _)| !taken.matches(path)) {
            file.unstage();
        }
        Ok(())
    }
}
