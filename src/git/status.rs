//! The rows of `git status --short`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bstr::{BString, ByteSlice};
use git2::{Delta, DiffFindOptions, DiffOptions, IndexEntry, IndexTime, Oid, Tree};

use super::index::Entry;
use super::scan::{Untracked, is_overlooked};
use super::trees::Differences;
use super::version::Version;
use super::worktree::WorktreeStatus;
use super::{Repo, Result};

/// With more paths added or deleted than this, renames are not looked for.
const RENAME_LIMIT: usize = 1000;
/// With more pairs than this to compare, only files that were moved unchanged are found.
const SIMILARITY_LIMIT: usize = 10_000;

#[derive(Debug)]
pub struct Row {
    /// The two letters: the index against `HEAD`, then the working tree against the index.
    pub code: [char; 2],
    pub path: BString,
    pub renamed_from: Option<BString>,
    pub committed: Option<Version>,
    pub on_disk: Option<Version>,
}

impl Repo {
    /// The rows for tracked paths, and the untracked paths.
    pub(super) fn status(&self, worktree: &WorktreeStatus) -> Result<(Vec<Row>, Vec<BString>)> {
        let mut edited = worktree.edited.clone();
        edited.retain(|path, _| {
            !worktree.index.at(path).iter().any(|entry| is_overlooked(entry, &self.settings))
        });
        let head = self.head_tree()?;
        let staged = self.differences(&worktree.index, head.as_ref())?;
        let mut renames = self.renames(head.as_ref(), &staged, |path| !worktree.index.at(path).is_empty())?;
        let sources: BTreeSet<_> = renames.values().cloned().collect();

        let paths: BTreeSet<_> = staged.keys().chain(edited.keys()).collect();
        let rows = paths.into_iter().filter(|path| !sources.contains(*path)).map(|path| {
            let (entries, renamed_from) = (worktree.index.at(path), renames.remove(path));
            let in_index =
                staged.get(path).map_or_else(|| worktree.index.version(path), |staged| staged.index);
            let committed =
                staged.get(renamed_from.as_ref().unwrap_or(path)).map_or(in_index, |staged| staged.tree);
            let on_disk = edited.get(path).copied().unwrap_or(in_index);
            let code = conflict_code(entries).unwrap_or([
                if renamed_from.is_some() { 'R' } else { letter(committed, in_index) },
                if edited.get(path) == Some(&None) { 'D' } else { letter(in_index, on_disk) },
            ]);
            Row { code, path: path.clone(), renamed_from, committed, on_disk }
        });
        let mut rows = rows.collect();
        if self.settings.show_renames {
            join_unstaged_renames(&mut rows);
        }
        // Git does not list a directory that took the place of a tracked file.
        let is_new =
            |path: &BString| path.strip_suffix(b"/").is_none_or(|name| worktree.index.at(name).is_empty());
        let shown = self.settings.show_untracked;
        let untracked =
            worktree.untracked.iter().chain(&worktree.repositories).filter(|_| shown != Untracked::None);
        let summaries: BTreeSet<_> = untracked
            .map(|path| if shown == Untracked::All { path.clone() } else { summary(worktree, path) })
            .filter(is_new)
            .collect();
        Ok((rows, summaries.into_iter().collect()))
    }

    /// Maps the new path of each staged rename to the old one. libgit2 gets an index of only the added paths.
    fn renames(
        &self,
        head: Option<&Tree<'_>>,
        staged: &Differences,
        is_in_index: impl Fn(&[u8]) -> bool,
    ) -> Result<BTreeMap<BString, BString>> {
        let added: Vec<_> = staged
            .iter()
            .filter_map(|(path, staged)| Some((path, staged.index.filter(|_| staged.tree.is_none())?)))
            .collect();
        let deleted: Vec<_> = staged
            .iter()
            .filter(|(path, staged)| staged.index.is_none() && !is_in_index(path))
            .map(|(path, _)| path)
            .collect();
        if !self.settings.show_renames
            || ![added.len(), deleted.len()].iter().all(|count| (1..=RENAME_LIMIT).contains(count))
        {
            return Ok(BTreeMap::new());
        }

        let mut search = DiffFindOptions::new();
        search
            .renames(true)
            .dont_ignore_whitespace(true)
            .exact_match_only(added.len() * deleted.len() > SIMILARITY_LIMIT);
        let (mut index, mut options) = (git2::Index::new_ext(self.settings.format)?, DiffOptions::new());
        for (path, version) in &added {
            index.add(&bare_entry(path, *version))?;
        }
        for path in deleted.into_iter().chain(added.iter().map(|(path, _)| *path)) {
            options.pathspec(path.as_slice())?;
        }
        let mut diff =
            self.git.diff_tree_to_index(head, Some(&index), Some(options.disable_pathspec_match(true)))?;
        // Ignore a failure, since a partial clone may lack the contents to compare.
        let _ = diff.find_similar(Some(&mut search));
        let renamed = diff.deltas().filter(|delta| delta.status() == Delta::Renamed);
        Ok(renamed
            .filter_map(|delta| {
                Some((delta.new_file().path_bytes()?.into(), delta.old_file().path_bytes()?.into()))
            })
            .collect())
    }
}

/// Joins the two rows of a file that was moved unchanged and added with `git add --intent-to-add` into one rename.
fn join_unstaged_renames(rows: &mut Vec<Row>) {
    let mut deleted: HashMap<Oid, BString> = HashMap::new();
    for row in rows.iter().filter(|row| row.code == [' ', 'D']) {
        deleted.extend(row.committed.map(|version| (version.id, row.path.clone())));
    }
    let mut sources = BTreeSet::new();
    for row in rows.iter_mut().filter(|row| row.code == [' ', 'A']) {
        if let Some(source) = row.on_disk.and_then(|version| deleted.remove(&version.id)) {
            sources.insert(source.clone());
            (row.code, row.renamed_from, row.committed) = ([' ', 'R'], Some(source), row.on_disk);
        }
    }
    rows.retain(|row| !sources.contains(&row.path));
}

/// The outermost directory around the untracked `path` that holds no tracked file, or else the path itself.
fn summary(worktree: &WorktreeStatus, path: &[u8]) -> BString {
    let is_untracked = |directory: &&[u8]| !worktree.index.has_below(directory);
    path.find_iter("/").map(|slash| &path[..=slash]).find(is_untracked).unwrap_or(path).into()
}

fn letter(old: Option<Version>, new: Option<Version>) -> char {
    match (old, new) {
        _ if old == new => ' ',
        (None, _) => 'A',
        (_, None) => 'D',
        (Some(old), Some(new)) if old.mode == new.mode || (old.mode.is_file() && new.mode.is_file()) => 'M',
        _ => 'T',
    }
}

fn conflict_code(entries: &[Entry]) -> Option<[char; 2]> {
    let has = |stage| entries.iter().any(|entry| entry.stage == stage);
    match (has(1), has(2), has(3)) {
        (false, false, false) => None,
        (true, false, false) => Some(['D', 'D']),
        (false, true, false) => Some(['A', 'U']),
        (true, true, false) => Some(['U', 'D']),
        (false, false, true) => Some(['U', 'A']),
        (true, false, true) => Some(['D', 'U']),
        (false, true, true) => Some(['A', 'A']),
        (true, true, true) => Some(['U', 'U']),
    }
}

pub(super) fn bare_entry(path: &[u8], Version { id, mode }: Version) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        path: path.to_vec(),
        id,
        mode: mode as u32,
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        uid: 0,
        gid: 0,
        file_size: 0,
        flags: 0,
        flags_extended: 0,
    }
}
