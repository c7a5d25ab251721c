//! Reduces a call's effects to the steps that change files and repositories, in the order they happen.

use super::git::{GitEffect, git_effects};
use super::git_command::{GitCommand, is_among};
use crate::effects::{Access, Command, Effects, PathUse, Transfer, TransferKind};
use crate::paths::{self, generated};
use crate::text::is_known;

/// Programs that delete to a place from which a person can restore.
const TRASH_PROGRAMS: &[&str] = &["trash", "trash-put", "gvfs-trash", "gio"];

/// Programs that delete only what they have packed.
const ARCHIVERS: &[&str] = &["tar", "zip", "7z"];

/// How many of a patch's paths are searched to see whether a deleted file is written again.
const MAX_PATCH_PATHS: usize = 1000;

/// How many earlier commands are searched for one that pipes a file into its own rewrite. This avoids quadratic time.
const MAX_PIPELINE_COMMANDS: usize = 64;

/// Programs that keep none of the old content of a file that they write.
const BLANKING_PROGRAMS: &[&str] = &["truncate", "shred", "gshred", "wipe", "curl", "wget", "Clear-Content"];

/// Options with which a copy or a move leaves what is at its destination, or keeps a backup of it.
const NO_CLOBBER_OPTIONS: &[(&str, &str)] = &[
    ("cp gcp mv gmv", "-n --no-clobber --update=none -i --interactive -b --backup"),
    ("install ln", "-b --backup"),
    ("rsync", "--ignore-existing -b --backup"),
];

/// Programs that replace what is at their destination only with one of [`FORCE_OPTIONS`].
const CAREFUL_PROGRAMS: &[&str] = &["ln", "link", "Move-Item", "Rename-Item"];
const FORCE_OPTIONS: &[&str] = &["-f", "--force", "-Force"];

/// Programs that are assumed to succeed. So are the commands whose changes to files and refs the simulation models.
const RELIABLE_PROGRAMS: &str = "cd pushd popd echo printf true : export set pwd date sleep mkdir mktemp";

/// The subcommands of git that may fail for a reason that can't be seen in advance, such as a hook.
const UNRELIABLE_SUBCOMMANDS: &str = "am apply cherry-pick clone commit fetch merge pull push rebase revert";

#[derive(Debug)]
pub struct Step<'a> {
    /// The index of the step's command. This is `None` for a file tool, and for a compound command's redirect.
    pub command: Option<usize>,
    /// The index of the step's command, or of the next command if the step has none.
    pub position: usize,
    pub operation: Operation<'a>,
    /// The step can destroy work.
    pub destroys: bool,
}

#[derive(Debug)]
pub enum Operation<'a> {
    /// Any change to a path that the call names. If work may be affected, a `Remove`, `Replace` or `Transfer` follows.
    Write(&'a PathUse),
    Remove(&'a PathUse),
    /// The file gets new content that is not derived from its old content.
    Replace(&'a PathUse),
    Transfer(&'a Transfer),
    MakeDirectory(String),
    /// `mktemp -d`. The simulation recognises the new directory by the template's `XXX` in its name.
    MakeTemporaryDirectory,
    Git(GitCommand<'a>, GitEffect),
    /// A program that may write files which the call does not name.
    Program(&'a Command),
    /// The command may fail, so what `&&` joins to it may not run.
    MayFail,
}

pub fn steps(effects: &Effects) -> Vec<Step<'_>> {
    let mut builder = Builder { effects, position: 0, steps: Vec::new() };
    let mut loose = effects.paths.iter().peekable();
    for (index, command) in effects.commands.iter().enumerate() {
        while let Some(used) = loose.next_if(|used| used.span.start < command.span.start) {
            builder.path(None, used);
        }
        builder.command(index, command);
        builder.position += 1;
    }
    loose.for_each(|used| builder.path(None, used));
    builder.steps
}

struct Builder<'a> {
    effects: &'a Effects,
    position: usize,
    steps: Vec<Step<'a>>,
}

impl<'a> Builder<'a> {
    fn push(&mut self, command: Option<usize>, operation: Operation<'a>, destroys: bool) {
        self.steps.push(Step { command, position: self.position, operation, destroys });
    }

    fn command(&mut self, index: usize, command: &'a Command) {
        let (git, is_git) = (GitCommand::new(command), command.program == "git");
        let runs_elsewhere = !is_known(&command.directory) && !command.via.is_empty() && !is_git;
        if !runs_elsewhere {
            self.changes(index, command);
        }
        // A wrapper such as `bash -c` needs no step, since the commands that it starts have their own.
        let wrapper = self.effects.commands.get(index + 1).and_then(|next| next.via.get(command.via.len()));
        let is_wrapper = wrapper.is_some_and(|wrapper| wrapper.starts_with(command.program.as_str()));
        let names_its_writes = command.paths.iter().any(|used| used.changes_a_file() && !used.redirect);
        let is_followed = is_wrapper || (names_its_writes && !runs_elsewhere);
        if !(is_git || is_followed || command.read_only || command.inert || command.program == "mkdir") {
            self.push(Some(index), Operation::Program(command), false);
        }
        let may_fail = if is_git {
            git.is(UNRELIABLE_SUBCOMMANDS) || (command.read_only && !git.is("status log"))
        } else {
            !is_among(&command.program, RELIABLE_PROGRAMS) && (!is_followed || command.read_only)
        };
        if may_fail && command.flow.required_until > index + 1 {
            self.push(Some(index), Operation::MayFail, false);
        }
    }

    fn changes(&mut self, index: usize, command: &'a Command) {
        let has = |options: &str| {
            command.flags.iter().any(|flag| is_among(&flag.name, options))
                || command.words.iter().any(|word| word.text.contains('=') && is_among(&word.text, options))
        };
        let program = command.program.as_str();
        let names_its_losses =
            command.transfers.is_empty() && program != "git" && !TRASH_PROGRAMS.contains(&program);
        for used in &command.paths {
            if used.redirect || names_its_losses {
                self.path(Some(index), used);
            } else if program != "git" && used.changes_a_file() {
                self.push(Some(index), Operation::Write(used), false);
            }
        }
        if command.inert {
            return;
        }
        let deletes_unknown = |used: &PathUse| used.access == Access::Delete && !is_known(&used.path);
        if names_its_losses && command.paths.iter().any(deletes_unknown) {
            self.remove_listed(index);
        }
        for transfer in &command.transfers {
            if program == "git" || self.ends_an_edit(index, transfer) {
                continue;
            }
            let is_careful = CAREFUL_PROGRAMS.contains(&program) && !FORCE_OPTIONS.iter().any(|it| has(it));
            let spares = NO_CLOBBER_OPTIONS
                .iter()
                .any(|(programs, options)| is_among(program, programs) && has(options));
            self.push(Some(index), Operation::Transfer(transfer), !is_careful && !spares);
        }
        match program {
            "mkdir" => {
                for operand in &command.operands {
                    let path = paths::join(&command.directory, &operand.text);
                    self.push(Some(index), Operation::MakeDirectory(path), false);
                }
            }
            "mktemp" if has("-d --directory") => {
                self.push(Some(index), Operation::MakeTemporaryDirectory, false)
            }
            "patch" if has("-R --reverse") => self.reverse_diff(index),
            _ => {}
        }
        for found in git_effects(command) {
            match found.effect {
                GitEffect::ReverseDiff => self.reverse_diff(index),
                GitEffect::SavePatch if !command.paths.iter().any(|used| used.access == Access::Write) => {}
                effect => self.push(Some(index), Operation::Git(found.git, effect), found.destroys),
            }
        }
    }

    /// Adds a step for `git diff | git apply -R`. Reversing a patch file needs none, since the file keeps the changes.
    fn reverse_diff(&mut self, index: usize) {
        let commands = &self.effects.commands;
        let is_source = |source: &&Command| {
            GitCommand::new(source).is("diff") && source.piped_to.contains(&commands[index].program)
        };
        if let Some(diff) = commands[..index].iter().rfind(is_source) {
            self.push(Some(index), Operation::Git(GitCommand::new(diff), GitEffect::ReverseDiff), true);
        }
    }

    /// Adds a step for deleting the files that git lists. This loses the same work as reversing
    /// their diff, or `git clean`.
    fn remove_listed(&mut self, index: usize) {
        let commands = &self.effects.commands;
        let program = &commands[index].program;
        // Only a direct pipe or `xargs` counts, since a filter in between may leave any of the files out.
        let is_source = |source: &&Command| {
            source.piped_to.contains(program)
                && source.piped_to.iter().all(|it| it == program || it == "xargs")
        };
        for git in commands[..index].iter().filter(is_source).map(GitCommand::new) {
            if (git.is("ls-files") && git.has("-m --modified")) || (git.is("diff") && git.has("--name-only"))
            {
                self.push(Some(index), Operation::Git(git, GitEffect::ReverseDiff), true);
            }
            if git.is("ls-files") && git.has("-o --others") {
                self.push(Some(index), Operation::Git(git, GitEffect::Clean), true);
            }
        }
    }

    fn path(&mut self, index: Option<usize>, used: &'a PathUse) {
        if !used.changes_a_file() {
            return;
        }
        self.push(index, Operation::Write(used), false);
        let destroys = !generated::is_in_tool_directory(&format!("{}/", used.path));
        if used.access == Access::Delete {
            if !self.lives_on(index, used) {
                self.push(index, Operation::Remove(used), destroys);
            }
        } else if self.replaces(index, used) {
            self.push(index, Operation::Replace(used), destroys);
        }
    }

    /// Whether the deleted content survives, because a file tool, inline code or an archiver is moving or rewriting it.
    fn lives_on(&self, index: Option<usize>, deleted: &PathUse) -> bool {
        let command = index.map(|index| &self.effects.commands[index]);
        let all = command.map_or(&self.effects.paths, |command| &command.paths);
        let is_plain_write = |used: &PathUse| used.access == Access::Write && !used.truncates && !used.append;
        let next = all.iter().skip_while(|used| !std::ptr::eq(*used, deleted)).nth(1);
        let is_destination =
            |used: &PathUse| is_plain_write(used) && used.content.as_deref().is_none_or(str::is_empty);
        match command {
            Some(command) if ARCHIVERS.contains(&command.program.as_str()) => true,
            Some(_) => next.is_some_and(is_destination),
            None => {
                next.is_some_and(is_destination)
                    || all
                        .iter()
                        .take(MAX_PATCH_PATHS)
                        .any(|used| is_plain_write(used) && used.path == deleted.path)
            }
        }
    }

    fn replaces(&self, index: Option<usize>, used: &PathUse) -> bool {
        let Some(index) = index else { return used.truncates };
        let command = &self.effects.commands[index];
        // A command that reads the file edits it, except with a redirect, where the shell empties the file first.
        let is_read_first = !used.redirect && reads(command, &used.path);
        let mut earlier = self.effects.commands[..index].iter().rev().take(MAX_PIPELINE_COMMANDS);
        let is_fed_back = earlier.any(|it| it.piped_to.contains(&command.program) && reads(it, &used.path));
        (used.truncates || BLANKING_PROGRAMS.contains(&command.program.as_str()))
            && !used.append
            && !is_read_first
            && !is_fed_back
    }

    /// Whether `transfer` is the second half of an edit such as `sort list > new && mv new list`.
    fn ends_an_edit(&self, index: usize, transfer: &Transfer) -> bool {
        let was_written = |step: &Step| matches!(step.operation, Operation::Replace(written) if is_same(&written.path, &transfer.source.path));
        transfer.kind != TransferKind::Link
            && self.steps.iter().any(was_written)
            && self.effects.commands[..index].iter().any(|earlier| reads(earlier, &transfer.destination))
    }
}

/// Whether `command` reads `path`. Git does not count, since it usually reads a file's committed version.
fn reads(command: &Command, path: &str) -> bool {
    command.program != "git"
        && command.paths.iter().any(|used| used.access == Access::Read && is_same(&used.path, path))
}

fn is_same(left: &str, right: &str) -> bool {
    paths::file_name(left) == paths::file_name(right) && paths::tidy(left) == paths::tidy(right)
}
