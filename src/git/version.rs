//! What a path holds, in a commit, in the index or on disk.

use std::fs::{self, Metadata};
use std::path::Path;
use std::{fmt, io};

use git2::{ObjectFormat, ObjectType, Oid, TreeEntry};

use super::Result;

/// A file past this size that is known to differ from the index is not read.
pub const MAX_HASHED_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File = 0o100_644,
    Executable = 0o100_755,
    Link = 0o120_000,
    Submodule = 0o160_000,
    Directory = 0o040_000,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub id: Oid,
    pub mode: Mode,
}

impl Mode {
    pub fn from_bits(bits: u32) -> Self {
        match bits & 0o170_000 {
            0o040_000 => Self::Directory,
            0o120_000 => Self::Link,
            0o160_000 => Self::Submodule,
            _ if bits & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        }
    }

    /// `None` for what git does not track, such as a socket.
    pub fn of(file: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let bits = std::os::unix::fs::MetadataExt::mode(file);
        #[cfg(not(unix))]
        let bits = 0;
        match file.file_type() {
            kind if kind.is_symlink() => Some(Self::Link),
            kind if kind.is_dir() => Some(Self::Directory),
            kind => kind.is_file().then(|| Self::from_bits(bits)),
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

impl Version {
    pub fn in_tree(entry: &TreeEntry<'_>) -> Self {
        Self { id: entry.id(), mode: Mode::from_bits(entry.filemode().cast_unsigned()) }
    }

    /// Reads back what [`Display`](fmt::Display) wrote.
    pub fn parse(text: &str, format: ObjectFormat) -> Option<Self> {
        let (mode, id) = text.split_once(':')?;
        let mode = Mode::from_bits(u32::from_str_radix(mode, 8).ok()?);
        Some(Self { id: Oid::from_str_ext(id, format).ok()?, mode })
    }

    pub fn is_blob(&self) -> bool {
        self.mode.is_file() || self.mode == Mode::Link
    }
}

/// Writes the version as `MODE:ID`, which is the form that baselines store.
impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:o}:{}", self.mode as u32, self.id)
    }
}

/// The id that git gives the file or link at `path`, before any conversion.
///
/// A file that can't be read, or a large one that need not be `exact`, gets an [`id_from_metadata`].
pub fn identify(path: &Path, file: &Metadata, exact: bool, format: ObjectFormat) -> Result<Oid> {
    let id = match file.len() {
        ..=MAX_HASHED_BYTES => content(path, file).ok().map(|content| hash(&content, format)).transpose()?,
        _ => exact.then(|| Oid::hash_file_ext(ObjectType::Blob, path, format).ok()).flatten(),
    };
    id.map_or_else(|| id_from_metadata(file, format), Ok)
}

/// An id made from a file's size, time and inode. It changes whenever the file does, and stays when it is moved.
pub fn id_from_metadata(file: &Metadata, format: ObjectFormat) -> Result<Oid> {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(file);
    #[cfg(not(unix))]
    let inode = file.created().ok();
    hash(format!("\0{} {:?} {inode:?}", file.len(), file.modified().ok()).as_bytes(), format)
}

/// The Unix permissions of a plain file.
pub fn permissions(file: &Metadata) -> Option<u32> {
    #[cfg(unix)]
    let bits = Some(std::os::unix::fs::MetadataExt::mode(file) & 0o7777);
    #[cfg(not(unix))]
    let bits = None;
    bits.filter(|_| file.is_file())
}

/// Whether git could have given a file these permissions.
pub fn are_usual(permissions: u32) -> bool {
    matches!(permissions, 0o644 | 0o664 | 0o755 | 0o775)
}

pub fn hash(content: &[u8], format: ObjectFormat) -> Result<Oid> {
    Ok(Oid::hash_object_ext(ObjectType::Blob, content, format)?)
}

/// What git would store for `path`: a file's bytes, or where a link points.
pub fn content(path: &Path, file: &Metadata) -> io::Result<Vec<u8>> {
    match file.file_type() {
        kind if kind.is_symlink() => Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes()),
        kind if kind.is_file() => fs::read(path),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}
