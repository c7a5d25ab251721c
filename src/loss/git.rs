//! What git's commands do to files, the index, branches and stashes.

use super::git_command::GitCommand;
use crate::effects::{Command, Operand};
use crate::text::is_known;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitEffect {
    Stage,
    /// `reset` without a mode that touches files: moves the branch, or unstages paths.
    Reset,
    Unstage,
    Untrack,
    Commit,
    /// Prints uncommitted changes, which a redirect then saves in a file.
    SavePatch,
    /// Overwrites the named paths, from the index or from a revision that is named before them.
    CheckoutPaths,
    /// Overwrites paths from the index or from `--source`.
    RestorePaths,
    /// Takes back the changes that a `git diff` prints.
    ReverseDiff,
    /// Writes any files, but leaves the index alone.
    ApplyPatch,
    /// Changes files only by adding commits, so all the new content is committed.
    BringCommits,
    RemoveTracked,
    MoveTracked,
    /// Overwrites all tracked files from a revision.
    DiscardChanges,
    DiscardStaged,
    Clean,
    StashPush,
    StashApply,
    StashPop,
    StashDrop,
    StashClear,
    /// Moves the current branch, and does not keep the changes of the dropped commits in the files.
    MoveBranch,
    Switch,
    /// Makes the branch that an option names, and switches to it.
    SwitchToNew,
    /// Makes or moves the branch, tag or ref in the first operand.
    SetRef,
    DeleteRefs,
    RenameBranch,
    CopyBranch,
    Merge,
    Push,
    Fetch,
    /// May remove remote-tracking branches.
    Prune,
    CreateRepository,
    AddWorktree,
    RemoveWorktree,
    /// May change files and the index in a way that the simulation does not model.
    UnknownChange,
    /// Like `UnknownChange`, but the files may also get uncommitted content that exists nowhere else.
    UnknownWork,
    /// Discards work in a way that the simulation does not model.
    UnknownDiscard,
    /// May switch to a branch that the text does not show.
    UnknownSwitch,
}

impl GitEffect {
    /// Whether this effect can destroy only content that exists in the index alone.
    pub fn risks_only_staged(self) -> bool {
        matches!(
            self,
            Self::Stage | Self::Reset | Self::Unstage | Self::Untrack | Self::Commit | Self::StashPop
        )
    }

    /// Whether this effect concerns only branches, other refs and the list of stashes.
    pub fn is_about_refs(self) -> bool {
        use GitEffect::*;
        matches!(self, MoveBranch | Switch | SwitchToNew | UnknownSwitch | SetRef | DeleteRefs)
            || matches!(
                self,
                RenameBranch | CopyBranch | Merge | Push | Fetch | Prune | StashDrop | StashClear
            )
    }

    /// Whether this effect may change a file of the working tree that `git` runs in.
    pub fn may_write(self, git: GitCommand) -> bool {
        use GitEffect::*;
        match self {
            Switch | MoveBranch | Merge | StashPop => true,
            SwitchToNew => !git.operands().is_empty(),
            CreateRepository => git.subcommand() == "clone",
            SavePatch | AddWorktree | RemoveWorktree => false,
            _ => !self.risks_only_staged() && !self.is_about_refs(),
        }
    }
}

/// These subcommands have only the effects that [`TABLE`] lists. If no row matches, they have no effect.
const HARMLESS_SUBCOMMANDS: &str = "archive branch bundle config format-patch fsck gc hash-object notes prune \
    reflog symbolic-ref tag update-ref worktree";

/// These subcommands are not in [`TABLE`] and never switch branches. Any other unknown one may be
/// an alias for a switch.
const STAYS_ON_BRANCH: &str = "lfs sparse-checkout update-index";

/// Commands of other programs that switch to a branch without naming it.
const OTHER_SWITCHES: [[&str; 3]; 3] =
    [["gh", "pr", "checkout"], ["gh", "issue", "develop"], ["glab", "mr", "checkout"]];

/// A subcommand has an effect if it has one of the options in `with`, and none of those in `without`.
struct Row {
    subcommand: &'static str,
    with: &'static str,
    without: &'static str,
    effect: GitEffect,
    /// The effect can destroy work when the command matches this row.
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

/// With these options, a command such as `merge` or `cherry-pick` leaves an operation unfinished,
/// or resumes or ends one.
const UNFINISHED: &str = "-n --no-commit --squash --continue --abort --skip --quit";

/// Every row that matches applies, in this order. An empty `with` always matches.
#[rustfmt::skip]
const TABLE: &[Row] = {
    use GitEffect::*;
    &[
        destroys("add", "", "", Stage),
        destroys("stage", "", "", Stage),
        destroys("commit", "", "", Commit),
        keeps("diff", "", "--stat --numstat --shortstat --name-only --name-status --quiet --check --cached --staged --no-index", SavePatch),

        destroys("reset", "--hard", "", DiscardChanges),
        destroys("reset", "--merge", "", DiscardStaged),
        keeps("reset", "--keep", "", UnknownChange),
        destroys("reset", "--hard --merge --keep", "", MoveBranch),
        destroys("reset", "", "--hard --merge --keep", Reset),

        destroys("checkout", "", "-p --patch -b -B --orphan -d --detach -t --track", CheckoutPaths),
        destroys("checkout", "-f --force", "-p --patch", DiscardChanges),
        destroys("checkout", "-B", "", SwitchToNew),
        keeps("checkout", "-b --orphan", "", SwitchToNew),
        keeps("checkout", "", "-p --patch -b -B --orphan --ours --theirs --pathspec-from-file", Switch),
        keeps("checkout", "-m --merge --ours --theirs", "", UnknownChange),
        keeps("checkout", "--orphan", "", UnknownWork),
        destroys("switch", "-f --force --discard-changes", "", DiscardChanges),
        destroys("switch", "-C --force-create", "", SwitchToNew),
        keeps("switch", "-c --create --orphan", "", SwitchToNew),
        keeps("switch", "", "-c --create -C --force-create --orphan", Switch),
        keeps("switch", "-m --merge", "", UnknownChange),
        keeps("switch", "--orphan", "", UnknownWork),

        destroys("restore", "", "-p --patch -S --staged", RestorePaths),
        destroys("restore", "-W --worktree", "-p --patch", RestorePaths),
        destroys("restore", "-S --staged", "-W --worktree", Unstage),
        keeps("restore", "-m --merge --ours --theirs", "", UnknownChange),
        destroys("checkout-index", "-f --force", "--prefix --temp", RestorePaths),
        destroys("read-tree", "-u", "-m --prefix", DiscardChanges),
        destroys("read-tree", "", "-u --prefix --index-output", Reset),
        keeps("read-tree", "", "-u", UnknownChange),
        destroys("apply", "-R --reverse", "--cached", ReverseDiff),
        keeps("apply", "", "--cached --index -3 --3way", ApplyPatch),
        keeps("apply", "--cached --index -3 --3way", "", UnknownChange),
        destroys("rm", "-f --force", "--cached", RemoveTracked),
        keeps("rm", "", "-f --force --cached", RemoveTracked),
        destroys("rm", "--cached", "", Untrack),
        destroys("mv", "-f --force", "", MoveTracked),
        keeps("mv", "", "-f --force", MoveTracked),
        destroys("clean", "", "-i --interactive", Clean),
        destroys("submodule deinit", "-f --force", "", UnknownDiscard),
        destroys("submodule update", "-f --force", "", UnknownDiscard),

        keeps("stash", "", "-p --patch -S --staged", StashPush),
        keeps("stash apply", "", "", StashApply),
        destroys("stash pop", "", "", StashPop),
        keeps("stash branch", "", "", UnknownSwitch),
        keeps("stash branch", "", "", UnknownWork),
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
        keeps("symbolic-ref", "", "", UnknownSwitch),

        keeps("merge", "", "--squash --no-commit --abort --quit --continue", Merge),
        keeps("merge", "--squash --no-commit", "", UnknownWork),
        keeps("cherry-pick", "", UNFINISHED, BringCommits),
        keeps("cherry-pick", "-n --no-commit", "", UnknownWork),
        keeps("revert", "", UNFINISHED, BringCommits),
        keeps("am", "", UNFINISHED, BringCommits),
        keeps("rebase", "", UNFINISHED, BringCommits),
        keeps("rebase", "", "", UnknownSwitch),
        keeps("rebase", UNFINISHED, "", UnknownChange),
        keeps("pull", "", UNFINISHED, BringCommits),
        keeps("pull", UNFINISHED, "", UnknownChange),
        keeps("pull", "", "", Fetch),
        keeps("fetch", "", "", Fetch),
        keeps("remote", "", "", Fetch),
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

/// One effect of a git command.
pub struct Found<'a> {
    pub git: GitCommand<'a>,
    pub effect: GitEffect,
    pub destroys: bool,
}

impl Row {
    /// Matches this row against `command`. Returns `None` if the command's text shows that the effect does not happen.
    fn apply<'a>(&self, command: &'a Command) -> Option<Found<'a>> {
        let git = GitCommand::with_subcommand(command, self.subcommand)
            .filter(|git| (self.with.is_empty() || git.has(self.with)) && !git.has(self.without))?;
        let operands = git.operands();
        let applies = match self.effect {
            // A single operand whose value is unknown, such as `$X`, is nearly always a branch.
            GitEffect::CheckoutPaths => {
                git.has("-- --pathspec-from-file")
                    || operands.len() > 1
                    || operands.iter().any(|word| is_known(word))
            }
            GitEffect::Switch => {
                operands.len() < 2 && git.split_operands().is_none_or(|(_, paths)| paths.is_empty())
            }
            GitEffect::RestorePaths => {
                !operands.is_empty() || git.has("-a --all --stdin --pathspec-from-file")
            }
            GitEffect::SetRef => !operands.is_empty() && !command.read_only,
            GitEffect::StashPush => {
                git.has("--") || operands.first().is_none_or(|first| ["push", "save"].contains(first))
            }
            GitEffect::UnknownSwitch if self.subcommand != "stash branch" => {
                operands.len() > 1 || git.has("--continue --abort --skip --root")
            }
            _ => true,
        };
        let is_safe = match self.effect {
            // Without force, git refuses to drop commits.
            GitEffect::DeleteRefs => self.subcommand == "branch" && !git.has("-f --force -D"),
            GitEffect::Commit => !git.commits_from_disk(),
            _ => false,
        };
        applies.then_some(Found { git, effect: self.effect, destroys: self.destroys && !is_safe })
    }
}

/// The effects of `command` on a repository, if it runs git or a program that switches branches.
pub fn git_effects(command: &Command) -> Vec<Found<'_>> {
    let Some(first) = command.operands.first().filter(|_| !command.inert) else { return Vec::new() };
    let git = GitCommand::new(command);
    let found = |effect| Found { git, effect, destroys: effect == GitEffect::UnknownDiscard };
    let rows = || TABLE.iter().filter(|row| row.subcommand.split(' ').next() == Some(&first.text));
    if command.program != "git" {
        let words = [&command.program].into_iter().chain(command.operands.iter().map(|it| &it.text));
        return if !is_known(&command.program) && rows().any(|row| row.destroys) {
            vec![found(GitEffect::UnknownDiscard)]
        } else if OTHER_SWITCHES.iter().any(|known| words.clone().take(3).map(|it| it.as_str()).eq(*known)) {
            vec![found(GitEffect::UnknownSwitch)]
        } else {
            Vec::new()
        };
    }
    let is_unknown = |operand: &Operand| !is_known(&operand.text);
    if is_unknown(first)
        || first.may_be_value
        || (git.is("stash worktree submodule") && command.operands.get(1).is_some_and(is_unknown))
    {
        return vec![found(GitEffect::UnknownDiscard), found(GitEffect::UnknownSwitch)];
    }
    let mut effects: Vec<_> = rows().filter_map(|row| row.apply(command)).collect();
    if effects.is_empty() && !command.read_only && !git.is(HARMLESS_SUBCOMMANDS) {
        effects.push(found(GitEffect::UnknownChange));
        if rows().next().is_none() && !git.is(STAYS_ON_BRANCH) {
            effects.push(found(GitEffect::UnknownSwitch));
        }
    }
    effects
}
