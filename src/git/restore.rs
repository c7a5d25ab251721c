//! What a file on disk holds, exactly, and the content that would put it back.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use git2::{ObjectFormat, ObjectType, Oid};
use serde::{Deserialize, Serialize};

use super::version::{Mode, Version, content, hash};
use super::{Objects, Repo};
use crate::paths::AbsPath;
use crate::process::Job;

/// A file or a link at one moment. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    /// The file's mode and the id of its content, such as `100644:3f2a…`.
    pub version: String,
    /// The file's Unix permissions. `None` if they are the ones that a checkout would give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
}

/// The bytes of a file, or where a link points.
#[derive(Debug)]
pub enum Content {
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// The metadata of `path`, without following links. `None` if it is missing, or if a directory above it is now a link.
pub fn inspect(path: &AbsPath) -> Option<Metadata> {
    let path = path.to_native();
    let file = fs::symlink_metadata(&path).ok()?;
    (!path.ancestors().skip(1).any(Path::is_symlink)).then_some(file)
}

/// The hunks of a unified diff between two texts.
pub fn hunks(old: &str, new: &str) -> Option<String> {
    let mut patch = git2::Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, None).ok()?;
    let text = String::from_utf8_lossy(&patch.to_buf().ok()?).into_owned();
    Some(text.find("\n@@").map_or_else(String::new, |start| text[start + 1..].to_owned()))
}

impl FileState {
    fn mode(&self) -> Mode {
        let bits = self.version.split(':').next().and_then(|mode| u32::from_str_radix(mode, 8).ok());
        Mode::from_bits(bits.unwrap_or_default())
    }

    pub fn is_link(&self) -> bool {
        self.mode() == Mode::Link
    }

    pub fn is_executable(&self) -> bool {
        self.mode() == Mode::Executable
    }

    pub fn is_submodule(&self) -> bool {
        self.mode() == Mode::Submodule
    }

    /// The id of the file's content, without the mode.
    pub fn id(&self) -> &str {
        Objects::file_name(&self.version)
    }
}

impl Content {
    /// The content of the file or link at `path`.
    pub fn at(path: &AbsPath) -> Option<Self> {
        let (file, path) = (inspect(path)?, path.to_native());
        if file.is_file() { Some(Self::File(path)) } else { content(&path, &file).ok().map(Self::Bytes) }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let id = |content: &Self| match content {
            Self::File(path) => Oid::hash_file_ext(ObjectType::Blob, path, ObjectFormat::Sha1).ok(),
            Self::Bytes(bytes) => hash(bytes, ObjectFormat::Sha1).ok(),
        };
        self.size() == other.size() && id(self).is_some_and(|own| Some(own) == id(other))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File(path) => fs::metadata(path).map_or(0, |file| file.len()),
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::File(path) => io::copy(&mut fs::File::open(path)?, out).map(drop),
            Self::Bytes(bytes) => out.write_all(bytes),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes)?;
        Ok(bytes)
    }
}

impl Repo {
    /// The content that a checkout would write at `path` for `file`. `None` if the repository lacks that version.
    pub fn checked_out(&self, path: &str, file: &FileState) -> Option<Content> {
        let version = Version::parse(&file.version, self.settings.format)?;
        if version.mode.is_file()
            && (self.is_filtered(path.as_bytes()) || self.is_normalized(path.as_bytes()))
        {
            let arguments = ["cat-file", "--filters", &format!("--path={path}"), file.id()];
            return Job::program("git").cwd(&self.root).args(arguments).read().ok().map(Content::Bytes);
        }
        Some(Content::Bytes(self.git.find_blob(version.id).ok()?.content().to_vec()))
    }

    /// Whether git takes a file's executable bit from the disk.
    pub fn trusts_executable_bit(&self) -> bool {
        self.settings.file_mode
    }
}
