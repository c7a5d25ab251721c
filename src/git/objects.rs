//! Stores file contents that git does not have. They are kept outside the repository, under their git object ids.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use git2::{ObjectType, Oid};

use super::stat_cache::digest;
use super::version::{MAX_HASHED_BYTES, Mode, Version, content, hash, id_from_metadata, identify};
use super::{Content, FileState, Repo};
use crate::paths::AbsPath;
use crate::store;

/// The most bytes that one scan may copy of files that are too large to hash. Any further large file is copied only
/// just before a call that names it.
pub const MAX_COPIED_AHEAD_BYTES: u64 = 32 << 20;

/// A directory of plain files, each named by the id of its content.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Objects(Option<PathBuf>);

impl Objects {
    /// The object store in `directory`. With `None`, nothing can be stored.
    pub fn at(directory: Option<PathBuf>) -> Self {
        Self(directory)
    }

    /// The name of the file that holds the content of `version`.
    pub fn file_name(version: &str) -> &str {
        version.split_once(':').map_or(version, |(_, id)| id)
    }

    fn path(&self, id: impl ToString) -> io::Result<PathBuf> {
        Ok(self.0.as_ref().ok_or(io::ErrorKind::NotFound)?.join(id.to_string()))
    }

    pub fn contains(&self, version: &str) -> bool {
        self.content(version).is_some()
    }

    pub fn content(&self, version: &str) -> Option<Content> {
        self.path(Self::file_name(version)).ok().filter(|path| path.is_file()).map(Content::File)
    }

    /// Stores the content of `path`, whatever its size, if the file still matches the metadata `file` that `state` was
    /// made from. Returns the number of bytes stored.
    pub fn store(&self, path: &AbsPath, file: &Metadata, state: &FileState) -> io::Result<u64> {
        let (source, target) = (path.to_native(), self.path(state.id())?);
        if target.exists() {
            return Ok(0);
        }
        if file.is_symlink() {
            store::write_atomically(&target, &content(&source, file)?)?;
        } else {
            store::copy_atomically(&source, &target, |_| is_unchanged(&source, file))?;
        }
        if target.exists() {
            Ok(file.len())
        } else {
            Err(io::Error::other("it changed while it was being copied"))
        }
    }

    pub(super) fn write(&self, id: Oid, content: &[u8]) -> io::Result<()> {
        store::write_atomically(&self.path(id)?, content)
    }
}

fn is_unchanged(path: &Path, file: &Metadata) -> bool {
    fs::symlink_metadata(path).is_ok_and(|now| digest(&now) == digest(file))
}

impl Repo {
    /// Keeps the content of `path`, if it is still at `version`. A large file must fit in `allowance`.
    /// Gives the number of bytes that were stored.
    pub fn keep(&self, objects: &Objects, path: &str, version: &str, allowance: &mut u64) -> io::Result<u64> {
        let format = self.settings.format;
        let Some(version) = Version::parse(version, format).filter(Version::is_blob) else { return Ok(0) };
        let (source, target) = (self.on_disk(path.as_bytes()), objects.path(version.id)?);
        let Ok(file) = fs::symlink_metadata(&source) else { return Ok(0) };
        let (is_large, was_not_read) =
            (file.len() > MAX_HASHED_BYTES, id_from_metadata(&file, format).ok() == Some(version.id));
        if target.exists() || (is_large && file.len() > *allowance) || (was_not_read && !is_large) {
            return Ok(0);
        }
        if is_large {
            *allowance -= file.len();
        }
        if was_not_read {
            store::copy_atomically(&source, &target, |_| is_unchanged(&source, &file))?;
            return Ok(file.len());
        }
        if version.mode == Mode::Link {
            let link = content(&source, &file)?;
            if hash(&link, format).ok() == Some(version.id) {
                objects.write(version.id, &link)?;
            }
            return Ok(file.len());
        }
        // Check that the copy is intact. If git converts the file, as for line endings, its id is not the hash of its
        // bytes.
        let is_intact = |copy: &Path| {
            Oid::hash_file_ext(ObjectType::Blob, copy, format).ok() == Some(version.id)
                || self.is_filtered(path.as_bytes())
                || (self.is_normalized(path.as_bytes())
                    && fs::read(copy).is_ok_and(|it| it.contains_str("\r\n")))
        };
        store::copy_atomically(&source, &target, is_intact)?;
        Ok(file.len())
    }

    /// The content of a small `version` that git or `objects` holds.
    pub fn content_of_version(&self, objects: &Objects, path: &str, version: &str) -> Option<Vec<u8>> {
        let on_disk = fs::symlink_metadata(self.on_disk(path.as_bytes())).map_or(0, |file| file.len());
        if objects.content(version).map_or(on_disk, |content| content.size()) > MAX_HASHED_BYTES {
            return None;
        }
        self.content_of(objects, path.as_bytes(), Version::parse(version, self.settings.format)?)
    }

    /// The content of `version`, from git, from `objects`, or from `path` if it is still there.
    pub(super) fn content_of(&self, objects: &Objects, path: &[u8], version: Version) -> Option<Vec<u8>> {
        if let Ok(blob) = self.git.find_blob(version.id) {
            return Some(blob.content().to_vec());
        }
        if let Ok(kept) = objects.path(version.id).and_then(fs::read) {
            return Some(kept);
        }
        let path = self.on_disk(path);
        let file = fs::symlink_metadata(&path).ok()?;
        let format = self.settings.format;
        let is_there = id_from_metadata(&file, format).ok()? == version.id
            || identify(&path, &file, false, format).ok()? == version.id;
        is_there.then(|| content(&path, &file).ok())?
    }
}
