//! What a repository will be like when one command of a call runs.
//!
//! This answers where the text of the call is enough. After earlier git commands, it takes the simulation
//! behind [`Facts`].

use super::facts::{Branches, Fact, FileKind, FileSet, Files, Moment, UNKNOWN_INDEX};
use super::repository::variable;
use crate::effects::{Access, Command, PathUse};
use crate::loss::{self, GitCommand, GitEffect, Operation, Step, git_effects};
use crate::paths::{self, AbsPath};
use crate::text::{UNKNOWN, is_known};

impl<'a> Moment<'a> {
    /// The steps of the call that come first.
    pub fn earlier_steps(self) -> Vec<Step<'a>> {
        let mut steps = loss::steps(self.effects);
        steps.retain(|step| {
            step.position < self.command || (step.position, step.command) == (self.command, None)
        });
        steps
    }

    /// Its command, if that is `git commit`.
    pub fn commit(self) -> Option<GitCommand<'a>> {
        Some(GitCommand::new(self.command())).filter(|git| git.is("commit"))
    }

    fn follows_git(self) -> bool {
        self.effects.commands[..self.command]
            .iter()
            .flat_map(git_effects)
            .any(|it| it.effect != GitEffect::SavePatch)
    }

    /// The working tree around `directory` that the call has created by now, inside `existing` or apart from any.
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

    /// The files that are staged in the working tree at `root`. For a commit, those that it would take.
    pub fn staged(self, root: &AbsPath) -> Fact<Files> {
        if variable(self.command(), "GIT_INDEX_FILE").is_some() {
            Err(UNKNOWN_INDEX)
        } else if self.follows_git() || self.commit().is_some_and(GitCommand::commits_from_disk) {
            self.facts.staged_at(self, root)
        } else {
            Ok(Files { certain: self.facts.files(root, FileSet::Staged)?.to_vec(), ..Files::default() })
        }
    }

    /// The files of `set`, which counts changes, with those that the call writes first.
    pub fn changed(self, root: &AbsPath, set: FileSet) -> Fact<Files> {
        let facts = self.facts;
        let only_new = matches!(set, FileSet::Added(_));
        let mut files = Files { certain: facts.files(root, set)?.to_vec(), ..Files::default() };
        for step in self.earlier_steps() {
            let used = match step.operation {
                Operation::Write(used) => used,
                // What git's other commands bring is not the session's edit.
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

/// Whether `used`, a path of `command`, keeps its content if it exists.
pub fn only_touches(used: &PathUse, command: Option<&Command>) -> bool {
    !used.redirect && command.is_some_and(|command| command.program == "touch")
}

/// The part of the directory `root` that `path`, with its wildcards or unknown parts, may lie in.
pub fn directory_of<'a>(path: &'a str, root: &'a str) -> Option<&'a str> {
    let known = match path.find([UNKNOWN, '*', '?', '[']) {
        Some(end) => &path[..path[..end].rfind('/').unwrap_or(0)],
        None => path,
    };
    paths::below(known, root).map(|_| known).or(paths::below(root, known).map(|_| root))
}
