//! Predicts the state of a repository at the moment when one command of a call starts.
//!
//! This module handles the cases that the call's text and the current state decide. If git commands come earlier in the
//! call, it asks [`Facts`], which simulates those commands.

use super::facts::{Branches, Fact, FileKind, FileSet, Files, Moment, UNKNOWN_INDEX};
use super::repository::variable;
use crate::effects::{Access, Command, PathUse};
use crate::loss::{self, GitCommand, GitEffect, Operation, Step, git_effects};
use crate::paths::{self, AbsPath};
use crate::text::{UNKNOWN, is_known};

impl<'a> Moment<'a> {
    /// The steps of the call that happen before this moment.
    pub fn earlier_steps(self) -> Vec<Step<'a>> {
        let mut steps = loss::steps(self.effects);
        steps.retain(|step| {
            step.position < self.command || (step.position, step.command) == (self.command, None)
        });
        steps
    }

    /// The command that is about to start, if it is `git commit`.
    pub fn commit(self) -> Option<GitCommand<'a>> {
        Some(GitCommand::new(self.command())).filter(|git| git.is("commit"))
    }

    fn follows_git(self) -> bool {
        self.effects.commands[..self.command]
            .iter()
            .flat_map(git_effects)
            .any(|it| it.effect != GitEffect::SavePatch)
    }

    /// The innermost working tree around `directory` that an earlier command creates, unless `existing` is nearer.
    pub fn new_tree(self, directory: &str, existing: Option<&AbsPath>) -> Option<AbsPath> {
        let directory = self.facts.resolve(directory);
        let created = self.effects.commands[..self.command]
            .iter()
            .flat_map(git_effects)
            .filter(|found| matches!(found.effect, GitEffect::CreateRepository | GitEffect::AddWorktree))
            .filter_map(|found| AbsPath::new(&self.facts.resolve(&found.git.new_tree()?)));
        let nearest =
            created.filter(|root| paths::below(&directory, root).is_some()).max_by_key(|it| it.len());
        nearest.filter(|root| existing.is_none_or(|existing| root.len() > existing.len()))
    }

    /// The branches that the working tree at `root` may be on.
    pub fn branches(self, root: &AbsPath) -> Fact<Branches> {
        if self.follows_git() {
            self.facts.branches_at(self, root)
        } else {
            Ok([self.facts.branch(root)?].into())
        }
    }

    /// The files staged in the working tree at `root`. For a commit, the files that it would record.
    pub fn staged(self, root: &AbsPath) -> Fact<Files> {
        if variable(self.command(), "GIT_INDEX_FILE").is_some() {
            Err(UNKNOWN_INDEX)
        } else if self.follows_git() || self.commit().is_some_and(GitCommand::commits_from_disk) {
            self.facts.staged_at(self, root)
        } else {
            Ok(Files { certain: self.facts.files(root, FileSet::Staged)?.to_vec(), ..Files::default() })
        }
    }

    /// The changed or added files of `set`, including the files that the call writes before this moment.
    pub fn changed(self, root: &AbsPath, set: FileSet) -> Fact<Files> {
        let facts = self.facts;
        let only_new = matches!(set, FileSet::Added(_));
        let mut files = Files { certain: facts.files(root, set)?.to_vec(), ..Files::default() };
        for step in self.earlier_steps() {
            let used = match step.operation {
                Operation::Write(used) => used,
                // Files that other git commands write, as a checkout does, don't count as the session's edits.
                Operation::Git(git, _) if !git.is("rm mv apply") => continue,
                Operation::Program(_) | Operation::Git(..) => {
                    files.directories.push(root.to_string());
                    continue;
                }
                _ => continue,
            };
            let command = step.command.map(|index| &self.effects.commands[index]);
            let path = facts.resolve(&used.path);
            let kind = if is_known(&path) { facts.kind(&path)? } else { None };
            if only_new && used.access == Access::Delete {
                files.certain.retain(|file| paths::below(file, &path).is_none());
            } else if used.glob || !is_known(&path) || kind == Some(FileKind::Directory) {
                files.directories.extend(directory_of(&path, root).map(str::to_owned));
            } else if paths::below(&path, root).is_some()
                && !files.certain.contains(&path)
                && (kind.is_none() || !(only_new || only_touches(used, command)))
            {
                let may_be_skipped =
                    command.and_then(|it| it.flow.skippable_from).is_some_and(|from| from <= self.command);
                if may_be_skipped { &mut files.possible } else { &mut files.certain }.push(path);
            }
        }
        Ok(files)
    }
}

/// Whether `used` is an argument of `touch`, which leaves an existing file's content alone.
pub fn only_touches(used: &PathUse, command: Option<&Command>) -> bool {
    !used.redirect && command.is_some_and(|command| command.program == "touch")
}

/// The deepest directory within `root` that holds all that `path` could name, given its wildcards or unknown parts.
pub fn directory_of<'a>(path: &'a str, root: &'a str) -> Option<&'a str> {
    let known = match path.find([UNKNOWN, '*', '?', '[']) {
        Some(end) => &path[..path[..end].rfind('/').unwrap_or(0)],
        None => path,
    };
    paths::below(known, root).map(|_| known).or(paths::below(root, known).map(|_| root))
}
