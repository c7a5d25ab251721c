//! Keeps the contents that a repository does not hold, outside it, each under the id that git would give it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::ByteSlice;
use git2::{ObjectType, Oid};

use super::Repo;
use super::version::{MAX_HASHED_BYTES, Mode, Version, content, hash, identify, stand_in};
use crate::store;

/// A directory of plain files, each named by the id of its content.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Objects(Option<PathBuf>);

impl Objects {
    /// The objects in `directory`. Without one, nothing can be kept.
    pub fn at(directory: Option<PathBuf>) -> Self {
        Self(directory)
    }

    /// The name of the file that holds the content of `version`.
    pub fn file_name(version: &str) -> &str {
        version.split_once(':').map_or(version, |(_, id)| id)
    }

    fn path(&self, id: Oid) -> io::Result<PathBuf> {
        Ok(self.0.as_ref().ok_or(io::ErrorKind::NotFound)?.join(id.to_string()))
    }

    pub(super) fn write(&self, id: Oid, content: &[u8]) -> io::Result<()> {
        store::write_atomically(&self.path(id)?, content)
    }
}

impl Repo {
    /// Keeps the content of `path`, if it is still at `version`, is not large, and git does not hold it.
    /// Gives the number of bytes that were stored.
    pub fn keep(&self, objects: &Objects, path: &str, version: &str) -> io::Result<u64> {
        let format = self.settings.format;
        let Some(version) = Version::parse(version, format).filter(Version::is_blob) else { return Ok(0) };
        let (source, target) = (self.on_disk(path.as_bytes()), objects.path(version.id)?);
        let Ok(file) = fs::symlink_metadata(&source) else { return Ok(0) };
        let was_not_read = file.len() > MAX_HASHED_BYTES || stand_in(&file, format).ok() == Some(version.id);
        if was_not_read || target.exists() || self.git.odb().is_ok_and(|odb| odb.exists(version.id)) {
            return Ok(0);
        }
        if version.mode == Mode::Link {
            let link = content(&source, &file)?;
            if hash(&link, format).ok() == Some(version.id) {
                objects.write(version.id, &link)?;
            }
            return Ok(file.len());
        }
        // The id of a file that git converts is not that of its bytes.
        let is_intact = |copy: &Path| {
            Oid::hash_file_ext(ObjectType::Blob, copy, format).ok() == Some(version.id)
                || self.is_filtered(path.as_bytes())
                || (self.is_normalized(path.as_bytes())
                    && fs::read(copy).is_ok_and(|it| it.contains_str("\r\n")))
        };
        store::copy_atomically(&source, &target, is_intact)?;
        Ok(file.len())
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
        let is_there = stand_in(&file, format).ok()? == version.id
            || identify(&path, &file, false, format).ok()? == version.id;
        is_there.then(|| content(&path, &file).ok())?
    }
}
