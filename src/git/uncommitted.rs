//! Finds the files at or below one path whose content is not in `HEAD`.
//!
//! This compares the disk with the commit's tree, so its cost depends on the path and not on the repository. The index
//! is read only when using it avoids hashing many files.

use std::cell::Cell;
use std::fs::{self, Metadata};
use std::io::ErrorKind;

use bstr::ByteSlice;
use git2::{Oid, Tree};

use super::ignore::Ignores;
use super::version::{MAX_HASHED_BYTES, Mode, Version, hash, identify};
use super::{Error, LazyIndex, Repo, Result};
use crate::paths::generated;

/// After this many files have been hashed, it is quicker to check sizes and times against the index.
const MAX_HASHED_FILES: usize = 200;
const MAX_UNCOMMITTED: usize = 20_000;

#[derive(Debug)]
pub struct UncommittedFile {
    pub path: String,
    pub version: String,
    pub is_ignored: bool,
}

#[derive(Debug, Default)]
pub struct Uncommitted {
    pub files: Vec<UncommittedFile>,
    /// The directories that are working trees of their own, and were not entered.
    pub repositories: Vec<String>,
}

/// A path that is not in `HEAD`. A directory's path ends in a slash.
#[derive(Debug, Clone, Copy)]
pub struct NewPath<'a> {
    pub path: &'a str,
    pub is_ignored: bool,
}

impl Repo {
    /// Whether the file at `path` was written after the index, with no merge or the like under way.
    pub fn is_newer_than_index(&self, path: &str) -> bool {
        let modified =
            |file: std::path::PathBuf| fs::symlink_metadata(file).and_then(|it| it.modified()).ok();
        let times = modified(self.on_disk(path.as_bytes())).zip(modified(self.git.path().join("index")));
        times.is_some_and(|(file, index)| file > index) && self.git.state() == git2::RepositoryState::Clean
    }

    /// The version that this repository would give the plain file at `path`, which may be outside the repository.
    pub fn version_of_file(&self, path: &std::path::Path) -> Option<String> {
        let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
        let id = identify(path, &file, false, self.settings.format).ok()?;
        Some(Version { id, mode: Mode::of(&file)? }.to_string())
    }

    /// The uncommitted files at or below `path`, except generated ones. A path that is not in `HEAD` is included only
    /// if `wanted` accepts it.
    pub fn uncommitted(
        &self,
        path: &str,
        index: &LazyIndex,
        wanted: &dyn Fn(NewPath) -> bool,
    ) -> Result<Uncommitted> {
        let walk = Walk { repo: self, index, wanted, hashed: Cell::new(0) };
        let mut found = Uncommitted::default();
        let names: Vec<&str> = path.split('/').filter(|name| !name.is_empty()).collect();
        let ignores = Ignores::at_root(&self.root, &self.settings);
        walk.directory(&ignores, self.head_tree()?.as_ref(), &names, &mut found)?;
        Ok(found)
    }
}

struct Walk<'a> {
    repo: &'a Repo,
    index: &'a LazyIndex,
    wanted: &'a dyn Fn(NewPath) -> bool,
    hashed: Cell<usize>,
}

impl Walk<'_> {
    /// Visits the entry at the relative path `names`, or every entry of the directory if `names` is empty.
    fn directory(
        &self,
        ignores: &Ignores,
        tree: Option<&Tree>,
        names: &[&str],
        found: &mut Uncommitted,
    ) -> Result<()> {
        if let [name, rest @ ..] = names {
            return self.entry(ignores, tree, name.as_bytes(), rest, found);
        }
        let listing = match fs::read_dir(self.repo.on_disk(ignores.directory)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
            listing => listing?,
        };
        for entry in listing {
            self.entry(ignores, tree, entry?.file_name().as_encoded_bytes(), &[], found)?;
        }
        Ok(())
    }

    fn entry(
        &self,
        ignores: &Ignores,
        tree: Option<&Tree>,
        name: &[u8],
        rest: &[&str],
        found: &mut Uncommitted,
    ) -> Result<()> {
        let mut path = [ignores.directory, name].concat();
        let on_disk = self.repo.on_disk(&path);
        let Ok(file) = fs::symlink_metadata(&on_disk) else { return Ok(()) };
        let Some(mode) = Mode::of(&file).filter(|_| name != b".git") else { return Ok(()) };
        if file.is_dir() {
            path.push(b'/');
        }
        let text = path.to_str_lossy().into_owned();
        let committed = tree.and_then(|tree| tree.get_name_bytes(name)).map(|entry| Version::in_tree(&entry));
        let is_ignored = committed.is_none() && ignores.covers(&path);
        if committed.is_none() {
            let is_cache = file.is_dir() && generated::MARKERS.iter().any(|it| on_disk.join(it).exists());
            let is_rebuilt = is_cache
                || generated::is_in_tool_directory(&text)
                || (is_ignored && (generated::is_compiled(&text) || ignores.is_output(&text)))
                || (!is_ignored && generated::is_output(crate::paths::file_name(&text)));
            if is_rebuilt || !(self.wanted)(NewPath { path: &text, is_ignored }) {
                return Ok(());
            }
        }

        if file.is_dir() && on_disk.join(".git").exists() {
            found.repositories.push(text);
        } else if file.is_dir() {
            let subtree = committed.filter(|version| version.mode == Mode::Directory);
            let subtree = subtree.map(|version| self.repo.git.find_tree(version.id)).transpose()?;
            self.directory(&ignores.enter(&path), subtree.as_ref(), rest, found)?;
        } else if rest.is_empty() {
            let id = self.content_id(&path, &file, committed)?;
            if committed.is_none_or(|committed| committed.id != id) {
                let version = Version { id, mode }.to_string();
                found.files.push(UncommittedFile { path: text, version, is_ignored });
            }
        }
        if found.files.len() > MAX_UNCOMMITTED {
            Err(Error::TooManyUntracked(MAX_UNCOMMITTED))
        } else {
            Ok(())
        }
    }

    /// The id that git would give the file.
    fn content_id(&self, path: &[u8], file: &Metadata, committed: Option<Version>) -> Result<Oid> {
        let (repo, on_disk) = (self.repo, self.repo.on_disk(path));
        let format = repo.settings.format;
        let Some(committed) = committed else { return identify(&on_disk, file, false, format) };
        self.hashed.set(self.hashed.get() + 1);
        let is_costly = self.hashed.get() > MAX_HASHED_FILES || file.len() > MAX_HASHED_BYTES;
        if is_costly && let Some(id) = self.index.id_if_untouched(repo, path, file)? {
            return Ok(id);
        }
        let has_same_size = || {
            let header = repo.git.odb().and_then(|odb| odb.read_header(committed.id));
            header.is_ok_and(|(size, _)| size as u64 == file.len())
        };
        let id = identify(&on_disk, file, file.len() > MAX_HASHED_BYTES && has_same_size(), format)?;
        if id == committed.id || !file.is_file() {
            return Ok(id);
        }
        if repo.is_filtered(path) {
            return Ok(self.index.id_if_untouched(repo, path, file)?.unwrap_or(id));
        }
        if file.len() <= MAX_HASHED_BYTES && repo.is_normalized(path) {
            let content = fs::read(&on_disk)?;
            if !content.contains(&0) {
                return hash(&content.replace("\r\n", "\n"), format);
            }
        }
        Ok(id)
    }
}
