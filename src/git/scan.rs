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
use super::version::{Mode, Version, identify};
use super::{Error, Result};

const MOST_UNTRACKED: usize = 100_000;
/// With fewer files than this, starting a thread costs more than it saves.
const FILES_PER_THREAD: usize = 500;
/// Past this many, threads only wait for one another in the kernel.
const MOST_THREADS: usize = 12;

/// Which untracked paths to report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Untracked {
    None,
    /// As `git status` does: a directory without tracked files stands for all that is in it.
    Summary,
    /// Every file, except those in a repository of their own.
    Files,
}

#[derive(Debug)]
pub enum Finding<'a> {
    /// The file's bytes or mode are not the entry's, or it is gone.
    Edited(&'a Entry, Option<Version>),
    /// A submodule's directory is there, and needs a look of its own.
    Submodule(&'a Entry),
    /// A directory's path ends in a slash.
    Untracked(BString),
}

type Findings<'a> = Result<Vec<Finding<'a>>>;

pub fn scan<'a>(
    root: &'a Path,
    settings: &'a Settings,
    index: &'a Index,
    untracked: Untracked,
) -> Findings<'a> {
    let scanner = Scanner { root, settings, index, untracked, untracked_count: AtomicUsize::new(0) };
    let threads = match index.entries.len() / FILES_PER_THREAD {
        0 | 1 => 1,
        wanted => wanted.min(MOST_THREADS).min(thread::available_parallelism().map_or(1, NonZero::get)),
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(io::Error::other)?;
    pool.install(|| scanner.directory(&Ignores::at_root(root, settings), &index.entries))
}

struct Scanner<'a> {
    root: &'a Path,
    settings: &'a Settings,
    index: &'a Index,
    untracked: Untracked,
    untracked_count: AtomicUsize,
}

/// One name in a directory on disk.
struct Listed {
    name: Vec<u8>,
    file: DirEntry,
    tracked: bool,
}

impl Listed {
    /// Its path from the root, which ends in a slash for a directory. `None` if git could not track it.
    fn path_in(&self, directory: &[u8]) -> Option<BString> {
        let kind =
            self.file.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file() || kind.is_symlink())?;
        (self.name != b".git")
            .then(|| [directory, &self.name, if kind.is_dir() { b"/" } else { b"" }].concat().into())
    }
}

impl<'a> Scanner<'a> {
    /// Scans one directory, in and below which the index has `entries`.
    fn directory(&self, ignores: &Ignores<'_>, entries: &'a [Entry]) -> Findings<'a> {
        let (mut findings, mut below) = (Vec::new(), Vec::new());
        let mut listing = match self.list(ignores.directory) {
            Ok(listing) => listing,
            // Git passes over a directory that it may not read.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(findings),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        for child in children(ignores.directory, entries) {
            let Some(listed) = self.find(&listing, &child).map(|at| &mut listing[at]) else {
                findings.extend(child.entries.iter().filter_map(gone));
                continue;
            };
            let (first, is_directory) =
                (&child.entries[0], listed.file.file_type().is_ok_and(|kind| kind.is_dir()));
            if is_directory && !child.is_directory() && first.version.mode != Mode::Submodule {
                findings.extend(self.is_watched(first).then_some(Finding::Edited(first, None)));
                continue;
            }
            if !is_directory && child.is_directory() {
                findings.extend(child.entries.iter().filter_map(gone));
                continue;
            }
            listed.tracked = true;
            match child.is_directory() {
                true => below.push((BString::from(child.path), child.entries)),
                false => findings.extend(self.file(first, &listed.file)?),
            }
        }

        let strangers =
            listing.into_iter().filter(|listed| !listed.tracked && self.untracked != Untracked::None);
        for path in strangers.filter_map(|listed| listed.path_in(ignores.directory)) {
            if ignores.covers(&path) {
                continue;
            }
            if !path.ends_with(b"/") || self.is_worth_a_summary(&ignores.enter(&path)) {
                findings.push(self.count_untracked(path)?);
            } else if self.untracked == Untracked::Files && !self.is_repository(&path) {
                below.push((path, &[]));
            }
        }

        let deeper = below.par_iter().map(|(path, entries)| self.directory(&ignores.enter(path), entries));
        findings.extend(deeper.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        Ok(findings)
    }

    fn file(&self, entry: &'a Entry, listed: &DirEntry) -> Result<Option<Finding<'a>>> {
        if !self.is_watched(entry) {
            return Ok(None);
        }
        let found = listed.metadata().ok().and_then(|file| Some((self.mode(entry, &file)?, file)));
        let Some((mode, file)) = found else { return Ok(gone(entry)) };
        if mode == Mode::Directory {
            return Ok(Some(Finding::Submodule(entry)));
        }
        let looks_the_same =
            entry.stat.describes(&file, self.settings.trust_inode) && !self.index.is_racy(entry);
        if looks_the_same && entry.staged().is_some_and(|staged| staged.mode == mode) {
            return Ok(None);
        }
        // Git zeroes the size of an entry that it has doubts about.
        let may_be_the_same = [0, file.len() as u32].contains(&entry.stat.size);
        let now = Some(Version {
            id: identify(&listed.path(), &file, may_be_the_same, self.settings.format)?,
            mode,
        });
        Ok((now != entry.staged()).then_some(Finding::Edited(entry, now)))
    }

    /// Whether git looks at what is on disk for `entry`. In a sparse checkout, a left-out file that is
    /// there after all counts again.
    fn is_watched(&self, entry: &Entry) -> bool {
        !entry.assumed_unchanged && (!entry.skipped || self.settings.sparse_checkout)
    }

    /// The mode that git would record. What the file system can't show is taken from the index.
    fn mode(&self, entry: &Entry, file: &Metadata) -> Option<Mode> {
        Some(match (Mode::of(file)?, entry.version.mode) {
            (now, Mode::Link) if now.is_file() && !self.settings.symlinks => Mode::Link,
            (now, before) if now.is_file() && before.is_file() && !self.settings.file_mode => before,
            (now, _) => now,
        })
    }

    /// Whether this untracked directory is to be reported in place of what it holds.
    fn is_worth_a_summary(&self, ignores: &Ignores<'_>) -> bool {
        let holds_something = || {
            let listing = self.list(ignores.directory).unwrap_or_default().into_iter();
            let paths: Vec<_> = listing.filter_map(|listed| listed.path_in(ignores.directory)).collect();
            let mut shown = paths.iter().filter(|path| !ignores.covers(path));
            shown.any(|path| !path.ends_with(b"/") || self.is_worth_a_summary(&ignores.enter(path)))
        };
        self.untracked == Untracked::Summary && (self.is_repository(ignores.directory) || holds_something())
    }

    fn count_untracked(&self, path: BString) -> Result<Finding<'a>> {
        match self.untracked_count.fetch_add(1, Ordering::Relaxed) {
            ..MOST_UNTRACKED => Ok(Finding::Untracked(path)),
            _ => Err(Error::TooManyUntracked(MOST_UNTRACKED)),
        }
    }

    fn is_repository(&self, directory: &[u8]) -> bool {
        let git = self.on_disk(directory).join(".git");
        git.is_file() || git.join("HEAD").exists()
    }

    /// The names in `directory`, in order.
    fn list(&self, directory: &[u8]) -> io::Result<Vec<Listed>> {
        let listed =
            |file: DirEntry| Listed { name: file.file_name().into_encoded_bytes(), file, tracked: false };
        let mut listing: Vec<_> = fs::read_dir(self.on_disk(directory))?.flatten().map(listed).collect();
        listing.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(listing)
    }

    fn find(&self, listing: &[Listed], child: &Child<'_>) -> Option<usize> {
        let position = |name: &[u8]| listing.binary_search_by(|listed| listed.name.as_slice().cmp(name)).ok();
        position(child.name).or_else(|| {
            // Only the file system knows which spellings it takes for the same name.
            let real = self.settings.ignore_case.then(|| self.on_disk(child.path).canonicalize().ok())??;
            position(real.file_name()?.as_encoded_bytes())
        })
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(path.to_path_lossy())
    }
}

fn gone(entry: &Entry) -> Option<Finding<'_>> {
    (!entry.skipped && !entry.assumed_unchanged).then_some(Finding::Edited(entry, None))
}
