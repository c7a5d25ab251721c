//! The working tree and the branch that a command will find.

use std::collections::BTreeSet;

use super::Moment;
use super::git_command::GitCommand;
use super::step::LEAVES_FILES_ALONE;
use crate::effects::Command;
use crate::engine::facts::{Fact, FactError, Revision};
use crate::engine::repository::repository_of;
use crate::paths::{self, AbsPath};
use crate::text::is_known;

pub const UNKNOWN_BRANCH: FactError = FactError::Undetermined("which branch this runs on");

/// Further subcommands that stay on the branch. One that is not listed may be an alias for a switch.
const STAYS_ON_BRANCH: &str = "add am apply archive bundle cherry-pick clean clone commit format-patch fsck \
    hash-object init lfs merge mv pull reset restore revert rm stage submodule update-index update-ref";

/// Other programs' ways to switch to a branch that they don't name.
const OTHER_SWITCHES: [[&str; 3]; 3] =
    [["gh", "pr", "checkout"], ["gh", "issue", "develop"], ["glab", "mr", "checkout"]];

/// The branches that may be checked out. `None` stands for a detached `HEAD`.
pub type Branches = BTreeSet<Option<String>>;

/// A working tree that an earlier command of the call creates.
pub struct NewTree {
    pub root: AbsPath,
    branch: Fact<Option<String>>,
}

/// What one command does to `HEAD`.
enum Switch {
    Stays,
    Fails,
    To(Branches),
    /// The branch gets this name, and `-` keeps its meaning.
    Renamed(String),
}

/// The working tree around `directory` that the call has created by then, inside `existing` or apart from any.
pub fn new_tree(moment: Moment, directory: &str, existing: Option<&AbsPath>) -> Option<NewTree> {
    let directory = moment.facts.resolve(directory);
    let commands = moment.earlier_commands().iter().filter(|command| !command.inert);
    let created = commands.filter_map(|command| created_by(GitCommand::of(command)?, moment));
    let is_nearer = |tree: &NewTree| existing.is_none_or(|existing| tree.root.len() > existing.len());
    created
        .filter(|tree| paths::below(&directory, &tree.root).is_some() && is_nearer(tree))
        .max_by_key(|tree| tree.root.len())
}

fn created_by(git: GitCommand, moment: Moment) -> Option<NewTree> {
    let named = |name: Option<&str>| {
        name.filter(|name| is_known(name)).map(|name| Some(name.to_owned())).ok_or(UNKNOWN_BRANCH)
    };
    let (path, branch) = match git.subcommand {
        "init" => (git.operand(0).unwrap_or("."), named(git.value("-b --initial-branch"))),
        "clone" => {
            let default = paths::file_name(git.operand(0)?).trim_end_matches(".git");
            (git.operand(1).unwrap_or(default), named(git.value("-b --branch")))
        }
        "worktree" if git.operand(0) == Some("add") => {
            let path = git.operand(1)?;
            let name = git.value("-b -B").or(git.operand(2)).unwrap_or(paths::file_name(path));
            (path, if git.has("-d --detach") { Ok(None) } else { named(Some(name)) })
        }
        _ => return None,
    };
    let root = AbsPath::new(&moment.facts.resolve(&paths::join(&git.command.directory, path)))?;
    Some(NewTree { root, branch })
}

/// The branches that the working tree at `root` may be on at `moment`.
pub fn at(moment: Moment, root: &AbsPath) -> Fact<Branches> {
    let created = new_tree(moment, root, None).filter(|tree| tree.root == *root);
    let exists = moment.facts.kind(&root.join(".git"))?.is_some();
    let first = match created {
        Some(tree) if !exists => tree.branch,
        _ => moment.facts.branch(root),
    };
    let mut follower = Follower {
        moment,
        root,
        exists,
        current: first.map(|branch| [branch].into()),
        previous: None,
        created: Vec::new(),
        removed: Vec::new(),
        has_fetched: false,
    };
    let mut last_failed = None;
    let mut skipped_until = 0;
    for (index, command) in moment.earlier_commands().iter().enumerate() {
        // After a switch whose outcome is known, it is also known whether the other side of `||` runs.
        let runs = last_failed.take().filter(|_| command.flow.is_fallback);
        let acts_here = acts_on(Moment { command: index, ..moment }, root);
        if index < skipped_until
            || runs == Some(false)
            || command.inert
            || command.read_only
            || acts_here == Some(false)
        {
            continue;
        }
        let is_certain = acts_here.is_some() && (runs.is_some() || !moment.may_skip(command));
        match follower.switch(command) {
            Ok(Switch::Fails) if is_certain && !moment.requires_success(command) => {
                (last_failed, skipped_until) = (Some(true), command.flow.required_until);
            }
            Ok(Switch::Stays | Switch::Fails) => {}
            Ok(Switch::Renamed(name)) if is_certain => follower.current = Ok([Some(name)].into()),
            Ok(Switch::Renamed(_)) => follower.current = Err(UNKNOWN_BRANCH),
            Ok(Switch::To(branches)) if is_certain => {
                follower.previous = Some(std::mem::replace(&mut follower.current, Ok(branches)));
                last_failed = Some(false);
            }
            Ok(Switch::To(branches)) => {
                follower.current = follower.current.map(|current| &current | &branches);
                follower.previous = Some(Err(UNKNOWN_BRANCH));
            }
            Err(error) => (follower.current, follower.previous) = (Err(error), Some(Err(UNKNOWN_BRANCH))),
        }
    }
    follower.current
}

/// Whether the command of `moment` acts on the working tree at `root`, if that is known.
pub fn acts_on(moment: Moment, root: &AbsPath) -> Option<bool> {
    let command = moment.command();
    let existing = repository_of(command, moment.facts).ok()?;
    let created = new_tree(moment, &command.directory, existing.as_ref());
    Some(created.map(|tree| tree.root).or(existing).as_ref() == Some(root))
}

struct Follower<'a> {
    moment: Moment<'a>,
    root: &'a AbsPath,
    /// The repository is there before the call, so its references can be looked up.
    exists: bool,
    current: Fact<Branches>,
    /// What `-` means, once the call has switched.
    previous: Option<Fact<Branches>>,
    created: Vec<&'a str>,
    removed: Vec<String>,
    has_fetched: bool,
}

impl<'a> Follower<'a> {
    fn switch(&mut self, command: &'a Command) -> Fact<Switch> {
        let Some(git) = GitCommand::of(command) else {
            let words =
                || [&command.program].into_iter().chain(command.operands.iter().map(|operand| &operand.text));
            let is_switch =
                OTHER_SWITCHES.iter().any(|known| words().take(3).map(|word| word.as_str()).eq(*known));
            return if is_switch { Err(UNKNOWN_BRANCH) } else { Ok(Switch::Stays) };
        };
        self.has_fetched |= git.is("fetch pull remote");
        match (git.subcommand, git.operand(0), git.operand(1)) {
            ("switch" | "checkout", ..) => self.checkout(git),
            ("branch", Some(new), None) if git.has("-m -M --move") => {
                let old = self.current.clone()?;
                if old.contains(&None) || (!git.has("-M -f --force") && self.is_taken(git, new)?) {
                    return if old.len() == 1 { Ok(Switch::Fails) } else { Err(UNKNOWN_BRANCH) };
                }
                self.removed.extend(old.into_iter().flatten());
                self.record_branch(new);
                Ok(Switch::Renamed(new.to_owned()))
            }
            ("branch", Some(old), Some(new)) if git.has("-m -M --move") => {
                if !is_known(old) || !is_known(new) {
                    return Err(UNKNOWN_BRANCH);
                }
                self.removed.push(old.to_owned());
                self.record_branch(new);
                let rename = |name: Option<String>| {
                    if name.as_deref() == Some(old) { Some(new.to_owned()) } else { name }
                };
                self.current = self.current.clone().map(|current| current.into_iter().map(rename).collect());
                Ok(Switch::Stays)
            }
            ("branch", ..) if git.has("-d -D --delete") => {
                self.removed.extend(git.operands.iter().map(|name| name.text.to_string()));
                Ok(Switch::Stays)
            }
            ("branch", Some(name), _) => {
                self.record_branch(name);
                Ok(Switch::Stays)
            }
            ("stash", Some("branch"), Some(name)) => self.create(name),
            ("rebase", _, Some(name)) => self.existing(git, name),
            ("rebase", ..) if git.has("--continue --abort --skip --root") => Err(UNKNOWN_BRANCH),
            ("symbolic-ref", Some("HEAD"), Some(name)) => to(name.trim_start_matches("refs/heads/")),
            ("rebase" | "stash" | "symbolic-ref", ..) => Ok(Switch::Stays),
            _ if git.is(LEAVES_FILES_ALONE) || git.is(STAYS_ON_BRANCH) => Ok(Switch::Stays),
            _ => Err(UNKNOWN_BRANCH),
        }
    }

    fn checkout(&mut self, git: GitCommand<'a>) -> Fact<Switch> {
        if let Some(name) = git.new_branch() {
            if !git.has("-B -C --force-create") && self.is_taken(git, name)? {
                return Ok(Switch::Fails);
            }
            return self.create(name);
        }
        let names_paths = git.is("checkout")
            && (git.operands.len() > 1
                || git.has("-p --patch --ours --theirs --pathspec-from-file")
                || git.split_at_dashes().is_some_and(|(_, paths)| !paths.is_empty()));
        match git.operand(0) {
            _ if names_paths => Ok(Switch::Stays),
            _ if git.has("-d --detach") => Ok(Switch::To([None].into())),
            None | Some("HEAD" | "@") => Ok(Switch::Stays),
            Some(remote) if git.has("-t --track") => {
                self.create(remote.split_once('/').map_or(remote, |(_, name)| name))
            }
            Some(name) => self.existing(git, name),
        }
    }

    fn existing(&self, git: GitCommand, name: &str) -> Fact<Switch> {
        let name = if name == "-" { "@{-1}" } else { name };
        if let (Some(previous), "@{-1}") = (&self.previous, name) {
            return previous.clone().map(Switch::To);
        }
        let is_path = || self.moment.facts.kind(&paths::join(&git.command.directory, name)) != Ok(None);
        match self.revision(name)? {
            Revision::Branch(branch) => to(&branch),
            Revision::RemoteBranch => to(name),
            Revision::Commit if git.is("switch") => Ok(Switch::Fails),
            Revision::Commit => Ok(Switch::To([None].into())),
            Revision::Missing if git.is("checkout") && (is_path() || name.contains(['*', ':'])) => {
                Ok(Switch::Stays)
            }
            Revision::Missing if git.is("switch") && self.moment.requires_success(git.command) => to(name),
            // It may be a branch that is yet to be fetched, or a file that was deleted.
            Revision::Missing if self.has_fetched || !self.exists => {
                Ok(Switch::To(&self.current.clone()? | &[Some(name.to_owned())].into()))
            }
            Revision::Missing => Ok(Switch::Fails),
        }
    }

    /// Whether `git` will fail to make a branch `name` because there is one, and the call goes on regardless.
    fn is_taken(&self, git: GitCommand, name: &str) -> Fact<bool> {
        let matters = is_known(name) && !self.moment.requires_success(git.command);
        Ok(matters && matches!(self.revision(name)?, Revision::Branch(_)))
    }

    fn record_branch(&mut self, name: &'a str) {
        self.removed.retain(|removed| removed != name);
        self.created.push(name);
    }

    fn create(&mut self, name: &'a str) -> Fact<Switch> {
        self.record_branch(name);
        // A name such as `fix-$ID` is kept, since its known part may rule a pattern out.
        Ok(Switch::To([Some(name.to_owned())].into()))
    }

    fn revision(&self, name: &str) -> Fact<Revision> {
        if !is_known(name) {
            return Err(UNKNOWN_BRANCH);
        }
        if self.removed.iter().any(|removed| removed == name) {
            return Ok(Revision::Missing);
        }
        if self.created.contains(&name) {
            return Ok(Revision::Branch(name.to_owned()));
        }
        if self.exists {
            self.moment.facts.working_tree(self.root)?.revision(name)
        } else {
            Ok(Revision::Missing)
        }
    }
}

fn to(name: &str) -> Fact<Switch> {
    Ok(Switch::To([Some(name.to_owned())].into()))
}
