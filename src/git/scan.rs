//! Walks the working tree on every core, beside the index.
//!
//! Each directory is listed once, and its files are examined through that listing, which is cheaper
//! than looking up their whole paths. A file is read only if it no longer looks as git remembers it.

use std::fs::{self, DirEntry, Metadata};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::ignore::Ignores;
use super::index::{Child, Entry, Index, children};
use super::settings::Settings;
use super::stat_cache::StatCache;
use super::version::{Mode, Version, are_usual, permissions};
use super::{Error, Result};

const MAX_UNTRACKED: usize = 100_000;
/// With fewer files than this, starting a thread costs more than it saves.
const FILES_PER_THREAD: usize = 500;
/// Past this many, threads only wait for one another in the kernel.
const MAX_THREADS: usize = 12;

/// Which untracked paths to report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Untracked {
    None,
    /// List untracked paths as `git status` does: a directory without tracked files is listed once, in place of its
    /// files.
    Summary,
    /// List every untracked file outside nested repositories. Files marked assume-unchanged are checked too.
    Files,
    /// As `git status --untracked-files=all` does: every file, and each repository as one path.
    All,
}

#[derive(Debug)]
pub enum ScanEntry<'a> {
    /// A tracked file whose content or mode differs from its index entry, or that is gone.
    Edited(&'a Entry, Option<Version>),
    /// A submodule's directory is present, and must be examined as a separate repository.
    Submodule(&'a Entry),
    /// An untracked file or directory. A directory's path ends in a slash.
    Untracked(BString),
    /// An ignored file, or an ignored directory without tracked files.
    Ignored(BString),
    /// An untracked directory that is a repository of its own.
    Repository(BString),
    /// An untracked directory with nothing in it.
    EmptyDirectory(BString),
    /// An unedited file whose permissions git would not restore.
    Permissions(&'a Entry, u32),
}

type ScanEntries<'a> = Result<Vec<ScanEntry<'a>>>;

pub fn scan<'a>(
    root: &'a Path,
    settings: &'a Settings,
    index: &'a Index,
    untracked: Untracked,
    stats: &'a StatCache,
) -> ScanEntries<'a> {
    let scanner = Scanner { root, settings, index, untracked, stats, untracked_count: AtomicUsize::new(0) };
    let threads = match index.entries.len() / FILES_PER_THREAD {
        0 | 1 => 1,
        wanted => wanted.min(MAX_THREADS).min(thread::available_parallelism().map_or(1, NonZero::get)),
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(io::Error::other)?;
    pool.install(|| scanner.directory(&Ignores::at_root(root, settings), &index.entries))
}

struct Scanner<'a> {
    root: &'a Path,
    settings: &'a Settings,
    index: &'a Index,
    untracked: Untracked,
    stats: &'a StatCache,
    untracked_count: AtomicUsize,
}

/// The result of comparing one directory's listing with the index.
#[derive(Default)]
struct Visit<'a> {
    findings: Vec<ScanEntry<'a>>,
    /// The directories to scan next, with the entries in and below each.
    below: Vec<(BString, &'a [Entry])>,
    /// What is on disk and not in the index.
    unlisted: Vec<DirEntry>,
}

impl<'a> Scanner<'a> {
    /// Scans one directory and those below it. `entries` are the index entries below that directory.
    fn directory(&self, ignores: &Ignores<'_>, entries: &'a [Entry]) -> ScanEntries<'a> {
        let Visit { mut findings, mut below, unlisted } = self.compare(ignores.directory, entries)?;
        if entries.is_empty() && unlisted.is_empty() && !ignores.directory.is_empty() {
            findings.push(ScanEntry::EmptyDirectory(ignores.directory.into()));
        }
        let unlisted = unlisted.into_iter().filter(|_| self.untracked != Untracked::None);
        for path in unlisted.filter_map(|file| path_of(&file, ignores.directory)) {
            if ignores.covers(&path) {
                findings.extend((self.untracked == Untracked::Files).then_some(ScanEntry::Ignored(path)));
            } else if !path.ends_with(b"/") || self.is_worth_a_summary(&ignores.enter(&path)) {
                findings.push(self.count_untracked(path)?);
            } else if self.untracked == Untracked::Files && self.is_repository(&path) {
                findings.push(ScanEntry::Repository(path));
            } else if matches!(self.untracked, Untracked::Files | Untracked::All)
                && !self.is_repository(&path)
            {
                below.push((path, &[]));
            }
        }
        let deeper = below.par_iter().map(|(path, entries)| self.directory(&ignores.enter(path), entries));
        findings.extend(deeper.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        Ok(findings)
    }

    /// Matches each name on disk in `directory` with its index entries.
    fn compare(&self, directory: &[u8], entries: &'a [Entry]) -> Result<Visit<'a>> {
        let mut visit = Visit::default();
        let listing = match fs::read_dir(self.on_disk(directory)) {
            // Git passes over a directory that it may not read.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(visit),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            other => Some(other?),
        };
        let children: Vec<_> = children(directory, entries).collect();
        let mut seen = vec![false; children.len()];
        for file in listing.into_iter().flatten().flatten() {
            let find =
                |name: &[u8]| children.binary_search_by(|child| child.path[directory.len()..].cmp(name)).ok();
            let name = file.file_name().into_encoded_bytes();
            match is_directory(&file)
                .then(|| find(&[&name, &b"/"[..]].concat()))
                .flatten()
                .or_else(|| find(&name))
            {
                Some(at) => {
                    seen[at] = true;
                    self.pair(&children[at], file, &mut visit)?;
                }
                None => visit.unlisted.push(file),
            }
        }
        for (child, _) in children.iter().zip(seen).filter(|(_, seen)| !seen) {
            match self.take_other_spelling(child, &mut visit.unlisted) {
                Some(file) => self.pair(child, file, &mut visit)?,
                None => visit.findings.extend(child.entries.iter().filter_map(|entry| self.gone(entry))),
            }
        }
        Ok(visit)
    }

    fn pair(&self, child: &Child<'a>, file: DirEntry, visit: &mut Visit<'a>) -> Result<()> {
        let first = &child.entries[0];
        if child.is_directory() {
            visit.below.push((child.path.into(), child.entries));
        } else if is_directory(&file) && first.version.mode != Mode::Submodule {
            visit.findings.extend(self.is_watched(first).then_some(ScanEntry::Edited(first, None)));
            visit.unlisted.push(file);
        } else {
            visit.findings.extend(self.file(first, &file)?);
        }
        Ok(())
    }

    /// Finds the unlisted file that is `child` under another case or Unicode form. Only the file system knows which
    /// spellings are equal.
    fn take_other_spelling(&self, child: &Child<'_>, unlisted: &mut Vec<DirEntry>) -> Option<DirEntry> {
        let real = self.settings.ignore_case.then(|| self.on_disk(child.path).canonicalize().ok())??;
        let is_it =
            |file: &DirEntry| real.ends_with(file.file_name()) && is_directory(file) == child.is_directory();
        Some(unlisted.swap_remove(unlisted.iter().position(is_it)?))
    }

    fn file(&self, entry: &'a Entry, listed: &DirEntry) -> Result<Option<ScanEntry<'a>>> {
        if !self.is_watched(entry) {
            return Ok(None);
        }
        let found = listed.metadata().ok().and_then(|file| Some((self.mode(entry, &file)?, file)));
        let Some((mode, file)) = found else { return Ok(self.gone(entry)) };
        if mode == Mode::Directory {
            return Ok(Some(ScanEntry::Submodule(entry)));
        }
        let unedited = permissions(&file)
            .filter(|bits| !are_usual(*bits))
            .map(|bits| ScanEntry::Permissions(entry, bits));
        let looks_the_same =
            entry.stat.describes(&file, self.settings.trust_inode) && !self.index.is_racy(entry);
        if looks_the_same && entry.staged().is_some_and(|staged| staged.mode == mode) {
            return Ok(unedited);
        }
        // A size of zero in the index proves nothing. Git writes that for an entry whose timestamp is too recent to
        // trust.
        let may_be_the_same = [0, file.len() as u32].contains(&entry.stat.size);
        let name = entry.path.to_str_lossy();
        let id = self.stats.identify(&name, &listed.path(), &file, may_be_the_same, self.settings.format)?;
        let now = Some(Version { id, mode });
        Ok((now != entry.staged()).then_some(ScanEntry::Edited(entry, now)).or(unedited))
    }

    fn is_watched(&self, entry: &Entry) -> bool {
        self.untracked == Untracked::Files || !is_overlooked(entry, self.settings)
    }

    fn gone(&self, entry: &'a Entry) -> Option<ScanEntry<'a>> {
        (!entry.skipped && self.is_watched(entry)).then_some(ScanEntry::Edited(entry, None))
    }

    /// The mode that git would record for `file`. If the file system can't represent a mode, the index's is kept.
    fn mode(&self, entry: &Entry, file: &Metadata) -> Option<Mode> {
        Some(match (Mode::of(file)?, entry.version.mode) {
            (now, Mode::Link) if now.is_file() && !self.settings.symlinks => Mode::Link,
            (now, before) if now.is_file() && before.is_file() && !self.settings.file_mode => before,
            (now, _) => now,
        })
    }

    /// Whether this untracked directory is reported as one path, in place of the files in it.
    fn is_worth_a_summary(&self, ignores: &Ignores<'_>) -> bool {
        let holds_something = || {
            let listing = fs::read_dir(self.on_disk(ignores.directory)).into_iter().flatten().flatten();
            let paths = listing.filter_map(|file| path_of(&file, ignores.directory));
            let mut shown = paths.filter(|path| !ignores.covers(path));
            shown.any(|path| !path.ends_with(b"/") || self.is_worth_a_summary(&ignores.enter(&path)))
        };
        match self.untracked {
            Untracked::Summary => self.is_repository(ignores.directory) || holds_something(),
            Untracked::All => self.is_repository(ignores.directory),
            _ => false,
        }
    }

    fn count_untracked(&self, path: BString) -> Result<ScanEntry<'a>> {
        match self.untracked_count.fetch_add(1, Ordering::Relaxed) {
            ..MAX_UNTRACKED => Ok(ScanEntry::Untracked(path)),
            _ => Err(Error::TooManyUntracked(MAX_UNTRACKED)),
        }
    }

    fn is_repository(&self, directory: &[u8]) -> bool {
        let git = self.on_disk(directory).join(".git");
        git.is_file() || git.join("HEAD").exists()
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(path.to_path_lossy())
    }
}

/// Whether git skips checking the file on disk for `entry`, as after `--assume-unchanged`. In a sparse checkout, git
/// does check a skipped file if it is present.
pub fn is_overlooked(entry: &Entry, settings: &Settings) -> bool {
    entry.assumed_unchanged || (entry.skipped && !settings.sparse_checkout)
}

fn is_directory(file: &DirEntry) -> bool {
    file.file_type().is_ok_and(|kind| kind.is_dir())
}

/// The path from the root, which ends in a slash for a directory. `None` if git could not track it.
fn path_of(file: &DirEntry, directory: &[u8]) -> Option<BString> {
    let kind = file.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file() || kind.is_symlink())?;
    let name = file.file_name().into_encoded_bytes();
    (name != b".git").then(|| [directory, &name, if kind.is_dir() { b"/" } else { b"" }].concat().into())
}
