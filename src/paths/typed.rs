//! Paths whose type says where they start, so that one kind can't be passed for the other.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{below, from_native, is_absolute, join, standard, tidy};
use crate::text::{impl_str_newtype, is_known};

/// An absolute path in [standard](super::standard) spelling, with no `.`, `..` or unknown part.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AbsPath(String);

/// A path from the root of a working tree, with forward slashes. The root itself is the empty path.
#[derive(Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RepoPath(String);

impl AbsPath {
    pub fn root() -> Self {
        Self("/".to_owned())
    }

    /// Tidies `path`. Returns `None` if the path is relative or not fully known.
    pub fn new(path: &str) -> Option<Self> {
        let path = standard(path);
        (is_absolute(&path) && is_known(&path)).then(|| Self(tidy(&path)))
    }

    /// Converts one of this machine's paths. Returns `None` if the path is relative.
    pub fn from_native(path: &Path) -> Option<Self> {
        Self::new(&from_native(path))
    }

    /// Resolves `path` against this directory, without following symlinks.
    #[must_use]
    pub fn join(&self, path: &str) -> Self {
        Self(tidy(&join(self, path)))
    }

    /// This path relative to `root`. `None` unless the path is `root` or lies below it.
    pub fn relative_to(&self, root: &Self) -> Option<RepoPath> {
        below(self, root).map(RepoPath::new)
    }

    /// The spelling for the system and for other programs.
    pub fn to_native(&self) -> PathBuf {
        super::to_native(self).into()
    }
}

impl AsRef<std::ffi::OsStr> for AbsPath {
    fn as_ref(&self) -> &std::ffi::OsStr {
        self.0.as_ref()
    }
}

impl RepoPath {
    /// `path` must be relative, with forward slashes and no `.` or `..`.
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    /// The path `rest` below this directory.
    #[must_use]
    pub fn join(&self, rest: &str) -> Self {
        let slash = if self.is_empty() || rest.is_empty() { "" } else { "/" };
        Self(format!("{self}{slash}{rest}"))
    }
}

impl_str_newtype!(AbsPath, RepoPath);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_absolute_path_is_one() {
        assert_eq!(AbsPath::new(r"C:\app\.\src\..").unwrap(), "c:/app");
        assert_eq!(AbsPath::new("/app").unwrap().join("../lib/"), "/lib");
        assert!(AbsPath::new("app").is_none() && AbsPath::new("/app/\0").is_none());
    }
}
