//! What git's commands do to files, branches and stashes.

use crate::effects::Command;
use crate::text::is_known;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitEffect {
    Stage,
    /// `reset` without a mode that touches files: moves the branch, or unstages paths.
    Reset,
    Unstage,
    Untrack,
    Commit,
    /// Prints uncommitted changes, which a redirect keeps in a file.
    SavePatch,
    /// Overwrites paths, which may follow a revision.
    CheckoutPaths,
    /// Overwrites paths from the index or from `--source`.
    RestorePaths,
    /// Takes back the changes that a `git diff` prints.
    ReverseDiff,
    RemoveTracked,
    /// Overwrites all tracked files from a revision.
    DiscardChanges,
    DiscardStaged,
    Clean,
    RemoveWorktree,
    StashPush,
    StashApply,
    StashPop,
    StashDrop,
    StashClear,
    /// Moves the current branch, without keeping its changes in the files.
    MoveBranch,
    Switch,
    /// Makes the branch that an option names, in place of any of that name, and switches to it.
    SwitchToNew,
    /// Makes or moves the branch, tag or ref in the first operand.
    SetRef,
    DeleteRefs,
    RenameBranch,
    CopyBranch,
    Merge,
    Push,
    /// May remove remote-tracking branches.
    Prune,
    CreateRepository,
    AddWorktree,
    /// Puts uncommitted content in files, in a way that is not followed.
    UnknownChange,
    /// Discards work in a way that is not followed.
    UnknownDiscard,
}

/// A subcommand has an effect if it has one of the options in `with`, and none of those in `without`.
struct Row {
    subcommand: &'static str,
    with: &'static str,
    without: &'static str,
    effect: GitEffect,
    /// The effect can destroy work when the command has it this way.
    destroys: bool,
}

const fn keeps(
    subcommand: &'static str,
    with: &'static str,
    without: &'static str,
    effect: GitEffect,
) -> Row {
    Row { subcommand, with, without, effect, destroys: false }
}

const fn destroys(
    subcommand: &'static str,
    with: &'static str,
    without: &'static str,
    effect: GitEffect,
) -> Row {
    Row { subcommand, with, without, effect, destroys: true }
}

/// Every row that fits applies, in this order. An empty `with` always fits.
#[rustfmt::skip]
const TABLE: &[Row] = {
    use GitEffect::*;
    &[
        keeps("add", "", "-p --patch -i --interactive -e --edit", Stage),
        keeps("stage", "", "-p --patch -i --interactive -e --edit", Stage),
        keeps("commit", "", "-p --patch --interactive", Commit),
        keeps("diff", "", "--stat --numstat --shortstat --name-only --name-status --quiet --check --cached --staged --no-index", SavePatch),

        destroys("reset", "--hard", "", DiscardChanges),
        destroys("reset", "--merge", "", DiscardStaged),
        destroys("reset", "--hard --merge --keep", "", MoveBranch),
        keeps("reset", "", "--hard --merge --keep -p --patch", Reset),

        destroys("checkout", "", "-p --patch -b -B --orphan -d --detach -t --track", CheckoutPaths),
        destroys("checkout", "-f --force", "-p --patch", DiscardChanges),
        destroys("checkout", "-B", "", SwitchToNew),
        keeps("checkout", "-b", "", SwitchToNew),
        keeps("checkout", "", "-p --patch -b -B --orphan --", Switch),
        keeps("checkout", "--orphan", "", UnknownChange),
        destroys("switch", "-f --force --discard-changes", "", DiscardChanges),
        destroys("switch", "-C --force-create", "", SwitchToNew),
        keeps("switch", "-c --create", "", SwitchToNew),
        keeps("switch", "", "-c --create -C --force-create --orphan", Switch),
        keeps("switch", "--orphan", "", UnknownChange),

        destroys("restore", "", "-p --patch -S --staged", RestorePaths),
        destroys("restore", "-W --worktree", "-p --patch", RestorePaths),
        keeps("restore", "-S --staged", "-p --patch -W --worktree", Unstage),
        destroys("checkout-index", "-f --force", "--prefix --temp", RestorePaths),
        destroys("read-tree", "-u", "-m --prefix", DiscardChanges),
        destroys("apply", "-R --reverse", "--cached", ReverseDiff),
        keeps("apply", "", "-R --reverse", UnknownChange),
        keeps("cherry-pick", "-n --no-commit", "", UnknownChange),
        destroys("rm", "-f --force", "--cached", RemoveTracked),
        keeps("rm", "--cached", "", Untrack),
        destroys("clean", "", "-i --interactive", Clean),
        destroys("submodule deinit", "-f --force", "", UnknownDiscard),
        destroys("submodule update", "-f --force", "", UnknownDiscard),

        keeps("stash", "", "-p --patch -S --staged", StashPush),
        keeps("stash apply", "", "", StashApply),
        keeps("stash pop", "", "", StashPop),
        destroys("stash drop", "", "", StashDrop),
        destroys("stash clear", "", "", StashClear),

        destroys("branch", "-D", "", DeleteRefs),
        destroys("branch", "-d --delete", "-D", DeleteRefs),
        destroys("branch", "-M -m --move", "", RenameBranch),
        destroys("branch", "-C -c --copy", "", CopyBranch),
        destroys("branch", "-f --force", "-d --delete -D -m --move -M -c --copy -C", SetRef),
        keeps("branch", "", "-f --force -d --delete -D -m --move -M -c --copy -C -u --set-upstream-to --unset-upstream", SetRef),
        keeps("tag", "", "-d --delete -f --force -v --verify", SetRef),
        destroys("update-ref", "-d", "", DeleteRefs),
        destroys("update-ref", "", "-d --stdin", SetRef),
        keeps("merge", "", "--squash --no-commit --abort --quit --continue", Merge),
        keeps("merge", "--squash --no-commit", "", UnknownChange),
        keeps("push", "", "-d --delete --mirror --prune", Push),
        keeps("push", "-d --delete --mirror --prune", "", Prune),
        keeps("fetch", "-p --prune", "", Prune),
        keeps("pull", "-p --prune", "", Prune),
        keeps("remote prune", "", "", Prune),

        keeps("init", "", "", CreateRepository),
        keeps("clone", "", "", CreateRepository),
        keeps("worktree add", "", "", AddWorktree),
        destroys("worktree remove", "", "", RemoveWorktree),
    ]
};

/// A git command, with its subcommand words set apart.
#[derive(Debug, Clone, Copy)]
pub struct GitCommand<'a> {
    pub command: &'a Command,
    subcommand_len: usize,
}

/// One effect of a git command.
pub(super) struct Found<'a> {
    pub git: GitCommand<'a>,
    pub effect: GitEffect,
    pub destroys: bool,
}

impl<'a> GitCommand<'a> {
    /// `command` must have one subcommand word.
    pub fn new(command: &'a Command) -> Self {
        Self { command, subcommand_len: 1 }
    }

    pub fn subcommand(&self) -> &'a str {
        self.command.operands.first().map_or("", |operand| &operand.text)
    }

    /// The subcommand's own options, since git's `-C` and `-c` mean something else after it.
    fn flags(&self) -> impl Iterator<Item = &'a crate::effects::Flag> + use<'a> {
        let words = &self.command.words;
        let subcommand = self.subcommand();
        let global = words.iter().skip(1).take_while(|word| word.text != subcommand);
        let global_count = global.filter(|word| word.text.starts_with('-')).count();
        self.command.flags.iter().skip(global_count)
    }

    /// Whether it has one of the space-separated `options`.
    pub fn has(&self, options: &str) -> bool {
        self.flags().any(|flag| options.split(' ').any(|option| flag.name == option))
    }

    /// The value of one of the space-separated `options`.
    pub fn value(&self, options: &str) -> Option<&'a str> {
        self.flags()
            .filter(|flag| options.split(' ').any(|option| flag.name == option))
            .last()?
            .value
            .as_deref()
    }

    pub fn operands(&self) -> Vec<&'a str> {
        self.command.operands.iter().skip(self.subcommand_len).map(|operand| operand.text.as_str()).collect()
    }

    /// The operands before `--` and those after it, if it has one.
    pub fn split_operands(&self) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
        let dashes =
            self.command.words.iter().position(|word| word.text == "--").filter(|_| self.has("--"))?;
        let mut before = self.operands();
        let after = before.split_off(before.len().saturating_sub(self.command.words.len() - dashes - 1));
        Some((before, after))
    }

    /// Whether the text alone shows that `effect`, which the table lists, does not come about.
    fn rules_out(&self, effect: GitEffect) -> bool {
        let operands = self.operands();
        let is_forced = self.has("-f --force -D -M -C");
        match effect {
            // A lone unknown word is nearly always a branch.
            GitEffect::CheckoutPaths => {
                !self.has("-- --pathspec-from-file")
                    && operands.len() < 2
                    && !operands.iter().any(|it| is_known(it))
            }
            GitEffect::RestorePaths => {
                operands.is_empty() && !self.has("-a --all --stdin --pathspec-from-file")
            }
            // Without force, git refuses to drop commits.
            GitEffect::DeleteRefs if self.subcommand() == "branch" => !is_forced,
            GitEffect::SetRef => operands.is_empty() || self.command.read_only,
            GitEffect::StashPush => {
                !self.has("--") && operands.first().is_some_and(|first| !["push", "save"].contains(first))
            }
            _ => false,
        }
    }
}

/// The effects of `command`, if it runs git.
pub(super) fn effects(command: &Command) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    let names_subcommand = || {
        let first = command.operands.first().map_or("", |operand| &operand.text);
        TABLE.iter().any(|row| row.destroys && row.subcommand.split(' ').next() == Some(first))
    };
    let may_be_git = command.program == "git" || (!is_known(&command.program) && names_subcommand());
    let Some(first) = command.operands.first().filter(|_| may_be_git && !command.inert) else { return found };
    let is_unknown = |operand: &crate::effects::Operand| !is_known(&operand.text);
    let has_unknown_subcommand = is_unknown(first)
        || (["stash", "worktree", "submodule"].contains(&first.text.as_str())
            && command.operands.get(1).is_some_and(is_unknown));
    if command.program != "git" || has_unknown_subcommand || first.may_be_value {
        return vec![Found {
            git: GitCommand::new(command),
            effect: GitEffect::UnknownDiscard,
            destroys: true,
        }];
    }
    for row in TABLE {
        let words = row.subcommand.split(' ');
        let git = GitCommand { command, subcommand_len: words.clone().count() };
        let given = command.operands.iter().take(git.subcommand_len).map(|operand| operand.text.as_str());
        if given.eq(words)
            && (row.with.is_empty() || git.has(row.with))
            && !git.has(row.without)
            && !git.rules_out(row.effect)
        {
            found.push(Found { git, effect: row.effect, destroys: row.destroys });
        }
    }
    found
}
