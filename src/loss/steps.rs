//! Reduces a call's effects to the steps that destroy, copy or move content, in the order they happen.

use super::git::{self, GitCommand, GitEffect};
use crate::effects::{Access, Command, Effects, PathUse, Transfer, TransferKind};
use crate::paths::{self, generated};
use crate::text::is_known;

/// Programs that delete to a place from which a person can restore.
const TRASH_PROGRAMS: &[&str] = &["trash", "trash-put", "gvfs-trash", "gio"];

/// Programs that delete only what they have packed.
const ARCHIVERS: &[&str] = &["tar", "zip", "7z"];

/// How many of a patch's paths are searched for the other half of a rewrite.
const MAX_PATCH_PATHS: usize = 1000;

/// Programs that leave nothing of a file that they write.
const BLANKING_PROGRAMS: &[&str] = &["truncate", "shred", "gshred", "wipe", "curl", "wget", "Clear-Content"];

/// Options with which a copy or a move leaves what is at its destination, or keeps a backup of it.
const NO_CLOBBER_OPTIONS: &[(&str, &str)] = &[
    ("cp gcp mv gmv", "-n --no-clobber -i --interactive -b --backup"),
    ("install ln", "-b --backup"),
    ("rsync", "--ignore-existing -b --backup"),
];

/// Programs that replace what is at their destination only with one of [`FORCE_OPTIONS`].
const CAREFUL_PROGRAMS: &[&str] = &["ln", "link", "git", "Move-Item", "Rename-Item"];
const FORCE_OPTIONS: &[&str] = &["-f", "--force", "-Force"];

#[derive(Debug)]
pub struct Step<'a> {
    /// The index of its command. A file tool's step has none.
    pub command: Option<usize>,
    pub operation: Operation<'a>,
    /// It can destroy work.
    pub destroys: bool,
    /// A later step may run without it, so it can't be relied on to keep anything safe.
    pub is_conditional: bool,
}

#[derive(Debug)]
pub enum Operation<'a> {
    Remove(&'a PathUse),
    /// The file gets content that owes nothing to its old one.
    Replace(&'a PathUse),
    Transfer(&'a Transfer),
    MakeDirectory(String),
    /// `mktemp -d`, whose directory has a name with the template's `XXX` in it.
    MakeTemporaryDirectory,
    Git(GitCommand<'a>, GitEffect),
}

pub fn steps(effects: &Effects) -> Vec<Step<'_>> {
    let mut builder = Builder { effects, steps: Vec::new() };
    let mut loose = effects.paths.iter().peekable();
    for (index, command) in effects.commands.iter().enumerate() {
        while let Some(used) = loose.next_if(|used| used.span.start < command.span.start) {
            builder.path(None, used);
        }
        // The command runs on another machine or in a container.
        if !is_known(&command.directory) && !command.via.is_empty() && command.program != "git" {
            continue;
        }
        builder.command(index, command);
    }
    loose.for_each(|used| builder.path(None, used));

    let mut steps = builder.steps;
    let last = steps.iter().rfind(|step| step.destroys).and_then(|step| step.command).unwrap_or(usize::MAX);
    for step in &mut steps {
        let skippable_from = step.command.and_then(|index| effects.commands[index].flow.skippable_from);
        step.is_conditional = skippable_from.is_some_and(|from| from <= last);
    }
    steps
}

struct Builder<'a> {
    effects: &'a Effects,
    steps: Vec<Step<'a>>,
}

impl<'a> Builder<'a> {
    fn push(&mut self, command: Option<usize>, operation: Operation<'a>, destroys: bool) {
        self.steps.push(Step { command, operation, destroys, is_conditional: false });
    }

    fn command(&mut self, index: usize, command: &'a Command) {
        let has =
            |options: &str| command.flags.iter().any(|flag| options.split(' ').any(|it| flag.name == it));
        let program = command.program.as_str();
        let names_its_losses =
            command.transfers.is_empty() && program != "git" && !TRASH_PROGRAMS.contains(&program);
        for used in command.paths.iter().filter(|used| used.redirect || names_its_losses) {
            self.path(Some(index), used);
        }
        if command.inert {
            return;
        }
        let deletes_unknown = |used: &PathUse| used.access == Access::Delete && !is_known(&used.path);
        if names_its_losses && command.paths.iter().any(deletes_unknown) {
            self.remove_modified(index);
        }
        for transfer in command
            .transfers
            .iter()
            .filter(|transfer| !self.ends_an_edit(index, transfer))
            .collect::<Vec<_>>()
        {
            let is_careful = CAREFUL_PROGRAMS.contains(&program) && !FORCE_OPTIONS.iter().any(|it| has(it));
            let mut options = NO_CLOBBER_OPTIONS.iter();
            let spares = options
                .any(|(programs, options)| programs.split(' ').any(|it| it == program) && has(options));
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
        for found in git::effects(command) {
            match found.effect {
                GitEffect::ReverseDiff => self.reverse_diff(index),
                GitEffect::SavePatch if !command.paths.iter().any(|used| used.access == Access::Write) => {}
                effect => self.push(Some(index), Operation::Git(found.git, effect), found.destroys),
            }
        }
    }

    /// Taking back a patch from a file loses nothing, since the file still holds it.
    fn reverse_diff(&mut self, index: usize) {
        let commands = &self.effects.commands;
        let is_source = |source: &&Command| {
            source.program == "git"
                && GitCommand::new(source).subcommand() == "diff"
                && source.piped_to.contains(&commands[index].program)
        };
        if let Some(diff) = commands[..index].iter().rfind(is_source) {
            self.push(Some(index), Operation::Git(GitCommand::new(diff), GitEffect::ReverseDiff), true);
        }
    }

    /// Deleting the files that git lists as modified loses what taking back their diff does.
    fn remove_modified(&mut self, index: usize) {
        let commands = &self.effects.commands;
        let program = &commands[index].program;
        let is_source = |source: &&Command| {
            let has = |option: &str| source.flags.iter().any(|flag| flag.name == option);
            let lists_modified = || match GitCommand::new(source).subcommand() {
                "ls-files" => has("-m") || has("--modified"),
                "diff" => has("--name-only"),
                _ => false,
            };
            // A filter in between may leave any of the files out.
            source.program == "git"
                && source.piped_to.contains(program)
                && source.piped_to.iter().all(|next| next == program || next == "xargs")
                && lists_modified()
        };
        if let Some(listing) = commands[..index].iter().rfind(is_source) {
            self.push(Some(index), Operation::Git(GitCommand::new(listing), GitEffect::ReverseDiff), true);
        }
    }

    fn path(&mut self, index: Option<usize>, used: &'a PathUse) {
        if used.access == Access::Read || paths::is_stream_device(&used.path) {
            return;
        }
        let destroys = !generated::is_in_tool_directory(&format!("{}/", used.path));
        if used.access == Access::Delete {
            if !self.lives_on(index, used) {
                self.push(index, Operation::Remove(used), destroys);
            }
        } else if self.replaces(index, used) {
            self.push(index, Operation::Replace(used), destroys);
        }
    }

    /// Whether a deletion is half of a move or of a rewrite, by a file tool, inline code or an archiver.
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
        // The shell empties the file before its command can read it.
        let is_read_first = !used.redirect && reads(command, &used.path);
        let mut earlier = self.effects.commands[..index].iter();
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

/// What git reads under a file's name is mostly its committed version.
fn reads(command: &Command, path: &str) -> bool {
    command.program != "git"
        && command.paths.iter().any(|used| used.access == Access::Read && is_same(&used.path, path))
}

fn is_same(left: &str, right: &str) -> bool {
    paths::file_name(left) == paths::file_name(right) && paths::tidy(left) == paths::tidy(right)
}
