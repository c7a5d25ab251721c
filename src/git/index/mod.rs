//! The index: what is staged, and what each file looked like when git last saw it.

mod decode;

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bstr::{BString, ByteSlice};
use git2::Oid;

use super::version::{Mode, Version};
use super::{Error, Repo, Result};

#[derive(Debug, Default)]
pub struct Index {
    /// The entries, sorted by path and then by stage.
    pub entries: Vec<Entry>,
    /// Git's cache tree: the tree id of each directory for which it is up to date. Keys end in a slash.
    pub trees: HashMap<BString, Oid>,
    /// When the index was written, since 1970.
    pub written: Duration,
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// The path from the root. It ends in a slash for a whole directory that a sparse index leaves out.
    pub path: BString,
    pub version: Version,
    pub stat: Stat,
    /// In a conflict, 1 for the base, 2 for ours and 3 for theirs. Otherwise 0.
    pub stage: u8,
    /// The file is marked with `git update-index --assume-unchanged`.
    pub assumed_unchanged: bool,
    /// The file is outside the sparse checkout.
    pub skipped: bool,
    /// The entry was made by `git add --intent-to-add`.
    pub intended: bool,
}

/// The file metadata that the index stores, each field cut to 32 bits. Times are seconds and nanoseconds.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Stat {
    pub changed: (u32, u32),
    pub modified: (u32, u32),
    pub inode: u32,
    pub size: u32,
}

impl Stat {
    /// Whether `file` is unchanged since git saw it. Some tools write indexes without nanoseconds.
    pub fn describes(&self, file: &Metadata, trust_inode: bool) -> bool {
        let same = |seen: (u32, u32), now: (u32, u32)| seen == now || seen == (now.0, 0);
        #[cfg(unix)]
        let same_inode = {
            use std::os::unix::fs::MetadataExt;
            self.inode == file.ino() as u32
                && same(self.changed, (file.ctime() as u32, file.ctime_nsec() as u32))
        };
        #[cfg(not(unix))]
        let same_inode = true;
        let modified = modified(file);
        self.size == file.len() as u32
            && same(self.modified, (modified.as_secs() as u32, modified.subsec_nanos()))
            && (same_inode || !trust_inode)
    }
}

impl Index {
    /// The entries at `path`: one, or up to three in a conflict.
    pub fn at(&self, path: &[u8]) -> &[Entry] {
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path.as_slice() < path)..];
        &rest[..rest.iter().take_while(|entry| entry.path == path).count()]
    }

    /// Whether some entry lies below `directory`, which ends in a slash.
    pub fn has_below(&self, directory: &[u8]) -> bool {
        let next = self.entries.get(self.entries.partition_point(|entry| entry.path.as_slice() < directory));
        next.is_some_and(|entry| entry.path.starts_with(directory))
    }

    /// What a commit would hold at `path`.
    pub fn version(&self, path: &[u8]) -> Option<Version> {
        self.at(path).first()?.staged()
    }

    /// Whether `entry` is "racily clean": so recent that a later edit could have the same timestamp.
    pub fn is_racy(&self, entry: &Entry) -> bool {
        let (seconds, nanoseconds) = entry.stat.modified;
        let written = (self.written.as_secs() as u32, self.written.subsec_nanos());
        (seconds, nanoseconds) >= written || (seconds, nanoseconds) == (written.0, 0)
    }
}

impl Entry {
    /// What a commit would hold for this entry.
    pub fn staged(&self) -> Option<Version> {
        (self.stage == 0 && !self.intended).then_some(self.version)
    }
}

/// One name in a directory, and the entries at it or below it.
#[derive(Debug)]
pub struct Child<'a> {
    /// The path from the root, which ends in a slash for a directory.
    pub path: &'a [u8],
    pub entries: &'a [Entry],
}

impl Child<'_> {
    pub fn is_directory(&self) -> bool {
        self.path.ends_with(b"/")
    }
}

/// Groups `entries`, which all lie below `directory`, by the next name in their paths.
pub fn children<'a>(directory: &[u8], mut entries: &'a [Entry]) -> impl Iterator<Item = Child<'a>> + use<'a> {
    let start = directory.len();
    std::iter::from_fn(move || {
        let first = entries.first()?.path.as_slice();
        let slash = first[start..].find_byte(b'/').map(|at| start + at);
        let path = slash.map_or(first, |slash| &first[..=slash]);
        let count = match slash {
            Some(_) => entries.partition_point(|entry| entry.path.starts_with(path)),
            None => entries.iter().take_while(|entry| entry.path == path).count(),
        };
        Some(Child { path, entries: entries.split_off(..count)? })
    })
}

impl Repo {
    pub(super) fn index(&self) -> Result<Index> {
        let (mut index, link) = match self.read_index(&self.git.path().join("index")) {
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(Index::default()),
            other => other?,
        };
        if let Some(link) = link.filter(|link| !link.shared.is_zero()) {
            let (shared, _) =
                self.read_index(&self.git.path().join(format!("sharedindex.{}", link.shared)))?;
            index.entries = link.merge(shared.entries, index.entries).ok_or(Error::Index)?;
        }
        if !index.entries.is_sorted_by_key(|entry| &entry.path) {
            return Err(Error::Index);
        }
        self.expand_sparse_directories(&mut index)?;
        Ok(index)
    }

    fn read_index(&self, path: &Path) -> Result<(Index, Option<decode::SplitLink>)> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let (index, link) = decode::decode(&bytes, self.settings.format).ok_or(Error::Index)?;
        Ok((Index { written: modified(&file.metadata()?), ..index }, link))
    }

    /// Replaces each sparse directory entry that exists on disk with its files, so that they are scanned.
    fn expand_sparse_directories(&self, index: &mut Index) -> Result<()> {
        let is_on_disk =
            |entry: &mut Entry| entry.version.mode == Mode::Directory && self.on_disk(&entry.path).exists();
        let directories: Vec<_> = index.entries.extract_if(.., is_on_disk).collect();
        for directory in &directories {
            self.each_file(&directory.path, directory.version, &mut |path, version| {
                index.entries.push(Entry { path, version, ..directory.clone() });
            })?;
        }
        if !directories.is_empty() {
            index.entries.sort_by(|left, right| left.path.cmp(&right.path));
        }
        Ok(())
    }
}

fn modified(file: &Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default()
}
