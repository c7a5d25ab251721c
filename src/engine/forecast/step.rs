//! Sorts the commands before a moment by what they may do to files.

use super::Moment;
use super::git_command::{GitCommand, is_among};
use crate::effects::{Access, Command, PathUse};
use crate::engine::derive::changes_a_file;

/// Git's subcommands that change neither the working tree, the index nor the current branch.
pub const LEAVES_FILES_ALONE: &str = "branch config fetch gc notes prune push reflog remote tag worktree";

/// Programs that make only what git does not track.
const MAKES_NO_FILE: &str = "mkdir";

/// One thing that happens before a moment.
pub enum Step<'a> {
    /// A path that the call names is written or deleted, by a command or by a compound command's redirect.
    Write(&'a PathUse, Option<&'a Command>),
    Git(GitCommand<'a>),
    /// A program that may write files which the call does not name.
    Program(&'a Command),
}

pub fn steps_before(moment: Moment<'_>) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut redirects = moment.effects.paths.iter().filter(|used| changes_a_file(used)).peekable();
    for (index, command) in moment.effects.commands[..=moment.command].iter().enumerate() {
        while let Some(used) = redirects.next_if(|used| used.span.start < command.span.start) {
            steps.push(Step::Write(used, None));
        }
        if index == moment.command {
            break;
        }
        let git = GitCommand::of(command);
        let writes = command.paths.iter().filter(|used| changes_a_file(used));
        let names_its_writes = writes.clone().any(|used| !used.redirect);
        steps.extend(
            writes.filter(|used| git.is_none() || used.redirect).map(|used| Step::Write(used, Some(command))),
        );
        if command.read_only || command.inert {
            continue;
        }
        if let Some(git) = git {
            steps.push(Step::Git(git));
        } else if !names_its_writes
            && !is_wrapper(command, &moment.effects.commands[index + 1])
            && !is_among(&command.program, MAKES_NO_FILE)
        {
            steps.push(Step::Program(command));
        }
    }
    steps
}

/// What a wrapper such as `bash -c` does is told by the commands that it starts.
fn is_wrapper(command: &Command, next: &Command) -> bool {
    next.via.get(command.via.len()).is_some_and(|wrapper| wrapper.starts_with(command.program.as_str()))
}

/// Whether `git` may change a file of the working tree.
pub fn may_write(git: GitCommand) -> bool {
    let keeps_files = match git.subcommand {
        "add" | "stage" | "commit" | "init" => true,
        "rm" => git.has("--cached"),
        "reset" => !git.has("--hard --merge --keep"),
        "restore" => git.has("-S --staged") && !git.has("-W --worktree"),
        "switch" | "checkout" => {
            git.new_branch().is_some()
                && git.operands.is_empty()
                && !git.has("--orphan -f --force --discard-changes")
        }
        _ => git.is(LEAVES_FILES_ALONE),
    };
    !keeps_files
}

/// Whether `used` leaves the content of an existing file as it is.
pub fn keeps_content(used: &PathUse, command: Option<&Command>) -> bool {
    used.access == Access::Write
        && !used.redirect
        && command.is_some_and(|command| command.program == "touch")
}

/// Whether the command of `moment` makes a commit from the index.
pub fn is_commit(moment: Moment) -> bool {
    GitCommand::of(moment.command()).is_some_and(|git| git.is("commit"))
}
