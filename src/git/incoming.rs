//! What pulls, merges, rebases, switches and stashes did to a working tree, as the reflogs tell it.

use std::fs;
use std::path::PathBuf;

use git2::{Oid, Tree};

use super::baseline::version_in;
use super::{Edit, Edits, FileVersion, Objects, Repo, Result, TreeState};

pub(super) const STASH: &str = "refs/stash";

/// Prefixes of the reflog messages for commands that bring in existing commits.
const INCOMING_COMMANDS: &[&str] = &["checkout:", "merge ", "pull", "rebase"];
/// The prefix of the reflog message for a merge that was finished by hand.
const MERGE_COMMIT: &str = "commit (merge)";
/// The prefix of the reflog message for a reset. A reset to a fetched commit counts as a pull.
const RESET: &str = "reset: moving to ";
const FETCHED_REVISIONS: &[&str] = &["FETCH_HEAD", "@{u}", "@{upstream}"];

/// What git did between two states of a working tree.
pub struct Incoming<'a> {
    repo: &'a Repo,
    /// The operations that git performed, oldest first.
    operations: Vec<Operation<Option<Tree<'a>>>>,
}

/// One thing that git did, with the commits or trees that it went between.
struct Operation<T> {
    kind: OperationKind,
    from: T,
    to: T,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OperationKind {
    /// Existing commits were brought in.
    Checkout,
    /// What the working tree held was committed.
    Commit,
    /// The working tree's changes were stashed, and so removed from the files.
    Stash,
    /// The latest stash may have been applied, which only the files' contents can show.
    Unstash,
}

/// One step in a file's history between two scans, made either by git or by something else.
pub struct EditPart {
    pub edit: Edit,
    pub is_by_git: bool,
}

impl OperationKind {
    fn between(self, from: Oid, to: Oid) -> Operation<Oid> {
        Operation { kind: self, from, to }
    }
}

impl Incoming<'_> {
    /// The edits between the two states. A file that was changed, committed or stashed, and then put back gets an edit
    /// with equal versions.
    pub fn edits(&self, old: &TreeState, new: &TreeState) -> Result<Edits> {
        let mut edits = self.repo.edits_between(old, new)?;
        for Operation { kind, from, to } in &self.operations {
            if !matches!(kind, OperationKind::Commit | OperationKind::Stash) {
                continue;
            }
            let tree = self.repo.commit_tree(new.head.as_deref())?;
            for path in self.repo.changed_paths(from.as_ref(), to.as_ref())? {
                let version = new.version(tree.as_ref(), &path);
                edits.entry(path).or_insert(Edit { before: version.clone(), after: version, ignored: false });
            }
        }
        Ok(edits)
    }

    /// Splits the `edit` to `path` into steps, in order, and marks the steps that git made.
    pub fn split(&self, objects: &Objects, path: &str, edit: &Edit) -> Vec<EditPart> {
        let mut parts: Vec<EditPart> = Vec::new();
        let mut advance = |current: &mut FileVersion, after: FileVersion, is_by_git| {
            let before = std::mem::replace(current, after.clone());
            match parts.last_mut() {
                _ if before == after => {}
                Some(last) if last.is_by_git == is_by_git => last.edit.after = after,
                _ => parts.push(EditPart { edit: Edit { before, after, ignored: edit.ignored }, is_by_git }),
            }
        };
        let mut current = edit.before.clone();
        for Operation { kind, from, to } in &self.operations {
            let [from, to] =
                [from, to].map(|tree| Some(version_in(tree.as_ref(), path.as_bytes())?.to_string()));
            match kind {
                _ if from == to => {}
                OperationKind::Commit => advance(&mut current, to, false),
                // Skip a stash that did not remove this change. It may have left the file in place, or come from
                // another worktree.
                OperationKind::Stash
                    if edit.after == to || (edit.before == edit.after && edit.after != from) => {}
                OperationKind::Stash => {
                    advance(&mut current, to, false);
                    advance(&mut current, from, true);
                }
                OperationKind::Checkout | OperationKind::Unstash => {
                    let brought = self.repo.carry_over(objects, path, [&from, &to], &current);
                    if *kind == OperationKind::Checkout || brought == edit.after {
                        advance(&mut current, brought, true);
                    }
                }
            }
        }
        advance(&mut current, edit.after.clone(), false);
        parts.retain(|part| part.edit.before != part.edit.after);
        parts
    }
}

impl Repo {
    /// The git operations between two states, as far as the reflogs show them.
    pub fn incoming(&self, old: &TreeState, new: &TreeState) -> Incoming<'_> {
        let mut operations = Vec::new();
        if old.head != new.head || old.reflog_bytes != new.reflog_bytes {
            operations = self.head_operations(old, new).unwrap_or_default();
        }
        if old.merging != new.merging {
            let aborted = self.unfinished_merge(old).filter(|_| old.head == new.head);
            operations.extend(aborted.map(|merge| merge.kind.between(merge.to, merge.from)));
            operations.extend(self.unfinished_merge(new));
        }
        if let Some(stash) = self.new_stash(old, new) {
            let is_first = Some(stash.from) == old.head.as_ref().and_then(|id| self.parse_id(id));
            operations.insert(if is_first { 0 } else { operations.len() }, stash);
        }
        // Drop the commits at the end. A commit matters here only if a later operation removed its changes from the
        // working tree.
        while operations.last().is_some_and(|last| last.kind == OperationKind::Commit) {
            operations.pop();
        }
        operations.extend(self.latest_stash(old, OperationKind::Unstash));

        let tree = |commit| self.tree_at(commit).ok();
        let with_trees = |Operation { kind, from, to }| Operation { kind, from: tree(from), to: tree(to) };
        Incoming { repo: self, operations: operations.into_iter().map(with_trees).collect() }
    }

    fn unfinished_merge(&self, state: &TreeState) -> Option<Operation<Oid>> {
        let theirs = self.parse_id(state.merging.as_ref()?)?;
        let base = self.git.merge_base(self.parse_id(state.head.as_ref()?)?, theirs).ok()?;
        Some(OperationKind::Checkout.between(base, theirs))
    }

    fn latest_stash(&self, state: &TreeState, kind: OperationKind) -> Option<Operation<Oid>> {
        let stash = self.parse_id(state.stash.as_ref()?)?;
        Some(kind.between(self.git.find_commit(stash).ok()?.parent_id(0).ok()?, stash))
    }

    /// The stash that was pushed between `old` and `new`, if exactly one was.
    fn new_stash(&self, old: &TreeState, new: &TreeState) -> Option<Operation<Oid>> {
        if old.stash == new.stash {
            return None;
        }
        let stash = self.latest_stash(new, OperationKind::Stash)?;
        let below = self.stashes().ok()?.get(1).copied();
        (below == old.stash.as_ref().and_then(|id| self.parse_id(id))).then_some(stash)
    }

    /// The commit that an unfinished merge brings in. A squash merge names that commit only in `SQUASH_MSG`.
    pub(super) fn merging(&self) -> Option<String> {
        if let Ok(id) = self.git.refname_to_id("MERGE_HEAD") {
            return Some(id.to_string());
        }
        let draft = fs::read(self.git.path().join("SQUASH_MSG")).ok()?;
        let draft = String::from_utf8_lossy(&draft);
        draft.lines().find_map(|line| line.strip_prefix("commit ")?.split(' ').next()).map(str::to_owned)
    }

    /// Whether a message in the reflog is that of a command that brings in existing commits.
    fn is_incoming(&self, message: &str) -> bool {
        let is_fetched = |revision: &str| {
            FETCHED_REVISIONS.contains(&revision)
                || self.git.refname_to_id(&format!("refs/remotes/{revision}")).is_ok()
        };
        INCOMING_COMMANDS.iter().any(|command| message.starts_with(command))
            || message.strip_prefix(RESET).is_some_and(is_fetched)
    }

    pub(super) fn reflog_file(&self) -> PathBuf {
        self.git.path().join("logs/HEAD")
    }

    fn reflog_entries_since(&self, state: &TreeState) -> Option<usize> {
        let reflog = fs::read(self.reflog_file()).ok()?;
        let added = reflog.get(usize::try_from(state.reflog_bytes?).ok()?..)?;
        Some(memchr::memchr_iter(b'\n', added).count())
    }

    fn head_operations(&self, old: &TreeState, new: &TreeState) -> Option<Vec<Operation<Oid>>> {
        let start = old.head.as_ref().and_then(|id| self.parse_id(id));
        let reflog = self.reflog("HEAD").ok()??;
        let leaves_start = |age: &usize| {
            let from = reflog.get(*age).map(|entry| entry.id_old());
            from.is_some_and(|from| start.map_or(from.is_zero(), |start| from == start))
        };
        // Find the first move away from the old commit since the last scan. `HEAD` may have left that commit and
        // returned to it several times.
        let since_scan = (0..self.reflog_entries_since(old).unwrap_or_default()).rfind(leaves_start);
        let first =
            since_scan.or_else(|| (0..reflog.len()).find(leaves_start).filter(|_| old.head != new.head));
        let mut operations: Vec<Operation<Oid>> = Vec::new();
        for entry in (0..=first?).rev().filter_map(|age| reflog.get(age)) {
            let (from, to) = (entry.id_old(), entry.id_new());
            let message = String::from_utf8_lossy(entry.message_bytes().unwrap_or_default());
            if self.is_incoming(&message) {
                match operations.last_mut() {
                    Some(last) if last.kind == OperationKind::Checkout && last.to == from => last.to = to,
                    _ => operations.push(OperationKind::Checkout.between(from, to)),
                }
            } else if message.starts_with(MERGE_COMMIT) {
                let theirs = self.git.find_commit(to).ok()?.parent_id(1).ok()?;
                if old.merging.is_none() {
                    let base = self.git.merge_base(from, theirs).ok()?;
                    operations.push(OperationKind::Checkout.between(base, theirs));
                }
            } else if !message.starts_with(RESET) {
                operations.push(OperationKind::Commit.between(from, to));
            }
        }
        Some(operations)
    }
}
