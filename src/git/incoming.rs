//! What pulls, merges, rebases and switches brought into a working tree, as the reflog tells it.

use std::fs;
use std::path::PathBuf;

use git2::{FileFavor, MergeFileInput, MergeFileOptions, Oid, Tree};

use super::baseline::version_in;
use super::version::{Version, hash};
use super::{FileVersion, Objects, Repo, TreeState};

/// How the reflog's entries start for the commands that bring in existing commits.
const INCOMING_COMMANDS: &[&str] = &["checkout:", "merge ", "pull", "rebase"];
/// How its entry starts for a merge that was finished by hand.
const MERGE_COMMIT: &str = "commit (merge)";
/// How its entry starts for a reset, which does the work of a pull if it goes to what was fetched.
const RESET: &str = "reset: moving to ";
const FETCHED_REVISIONS: &[&str] = &["FETCH_HEAD", "@{u}", "@{upstream}"];

/// The changes that git made between two states of a working tree.
pub struct Incoming<'a> {
    repo: &'a Repo,
    /// The trees before and after each of them, oldest first.
    moves: Vec<[Option<Tree<'a>>; 2]>,
}

impl Incoming<'_> {
    /// What `path` would hold if nothing but git had changed it from `version`.
    pub fn apply(&self, objects: &Objects, path: &str, version: &FileVersion) -> FileVersion {
        let mut version = version.clone();
        for trees in &self.moves {
            let [from, to] =
                [0, 1].map(|side| Some(version_in(trees[side].as_ref(), path.as_bytes())?.to_string()));
            version = self.repo.carry_over(objects, path, [&from, &to], &version);
        }
        version
    }
}

impl Repo {
    /// What git brought in between two states. What the reflog does not explain is not part of it.
    pub fn incoming(&self, old: &TreeState, new: &TreeState) -> Incoming<'_> {
        let id = |text: &Option<String>| Oid::from_str_ext(text.as_ref()?, self.settings.format).ok();
        let mut moves = Vec::new();
        if old.head != new.head || old.reflog_bytes != new.reflog_bytes {
            moves = self.head_moves(old, new, id(&old.head)).unwrap_or_default();
        }
        if old.merging != new.merging {
            let merge = |state: &TreeState| {
                let theirs = id(&state.merging)?;
                Some([self.git.merge_base(id(&state.head)?, theirs).ok()?, theirs])
            };
            let aborted = merge(old).filter(|_| old.head == new.head);
            moves.extend(aborted.map(|[base, theirs]| [theirs, base]));
            moves.extend(merge(new));
        }
        let tree = |commit| self.git.find_commit(commit).and_then(|commit| commit.tree()).ok();
        Incoming { repo: self, moves: moves.into_iter().map(|commits| commits.map(tree)).collect() }
    }

    /// The other commit of an unfinished merge. A squash names it only in its draft of the message.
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

    fn head_moves(&self, old: &TreeState, new: &TreeState, start: Option<Oid>) -> Option<Vec<[Oid; 2]>> {
        let reflog = self.git.reflog("HEAD").ok()?;
        let leaves_start = |age: &usize| {
            let from = reflog.get(*age).map(|entry| entry.id_old());
            from.is_some_and(|from| start.map_or(from.is_zero(), |start| from == start))
        };
        // HEAD may have come back to its start in between, so the first departure since the scan counts.
        let since_scan = (0..self.reflog_entries_since(old).unwrap_or_default()).rfind(leaves_start);
        let first =
            since_scan.or_else(|| (0..reflog.len()).find(leaves_start).filter(|_| old.head != new.head));
        let mut moves: Vec<[Oid; 2]> = Vec::new();
        for entry in (0..=first?).rev().filter_map(|age| reflog.get(age)) {
            let message = String::from_utf8_lossy(entry.message_bytes().unwrap_or_default());
            if self.is_incoming(&message) {
                match moves.last_mut() {
                    Some([_, end]) if *end == entry.id_old() => *end = entry.id_new(),
                    _ => moves.push([entry.id_old(), entry.id_new()]),
                }
            } else if message.starts_with(MERGE_COMMIT) && old.merging.is_none() {
                let theirs = self.git.find_commit(entry.id_new()).ok()?.parent_id(1).ok()?;
                moves.push([self.git.merge_base(entry.id_old(), theirs).ok()?, theirs]);
            }
        }
        Some(moves)
    }

    /// Makes the `change` from one version of `path` to another on a third, `onto`, by a three-way merge.
    /// The lines that conflict stay as they are in `onto`.
    pub fn carry_over(
        &self,
        objects: &Objects,
        path: &str,
        change: [&FileVersion; 2],
        onto: &FileVersion,
    ) -> FileVersion {
        match change {
            [from, to] if from == onto => to.clone(),
            [Some(from), Some(to)] if from != to => {
                let merged = onto.as_ref().and_then(|onto| self.merge(objects, path, [from, onto, to]));
                merged.or_else(|| onto.clone())
            }
            _ => onto.clone(),
        }
    }

    /// Merges in memory, since libgit2's merges of trees write to the repository.
    fn merge(&self, objects: &Objects, path: &str, versions: [&String; 3]) -> Option<String> {
        let [ancestor, ours, theirs] = versions.map(|version| Version::parse(version, self.settings.format));
        let (ancestor, ours, theirs) = (ancestor?, ours?, theirs?);
        let text = |version| self.content_of(objects, path.as_bytes(), version).filter(|it| !it.contains(&0));
        let texts = [text(ancestor)?, text(ours)?, text(theirs)?];
        let inputs = texts.each_ref().map(|text| {
            let mut input = MergeFileInput::new();
            input.content(text);
            input
        });
        let mut options = MergeFileOptions::new();
        options.favor(FileFavor::Ours);
        let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options)).ok()?;
        let id = hash(merged.content(), self.settings.format).ok()?;
        objects.write(id, merged.content()).ok()?;
        let mode = if ours.mode == ancestor.mode { theirs.mode } else { ours.mode };
        Some(Version { id, mode }.to_string())
    }
}
