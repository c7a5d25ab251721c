//! The repository's files, and how they differ from the baseline.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::path;
use crate::git::ContentHash;
use crate::paths::RepoPath;
use crate::{paths, store};

/// A file's index in the [`Tree`].
pub type FileId = usize;

/// Directories that tools fill. Their files are left out even where git does not ignore them.
const GENERATED_DIRECTORIES: &[&str] = &["__pycache__", "node_modules"];

/// How a file differs from the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum EditKind {
    #[strum(to_string = "was added")]
    Added,
    #[strum(to_string = "changed")]
    Modified,
    #[strum(to_string = "was deleted")]
    Deleted,
    /// The file has not changed. The user is asking what a change to it would affect.
    #[strum(to_string = "may change")]
    Supposed,
}

/// A changed file.
#[derive(Debug, Clone)]
pub struct Edit {
    pub kind: EditKind,
    /// A hash of the new content.
    pub id: String,
    /// The content at the baseline, where it is known.
    pub before: Option<String>,
}

/// The files that git does not ignore, in sorted order.
///
/// Deleted files are among them, so that an import still finds what it used to name.
#[derive(Debug)]
pub struct Tree {
    root: PathBuf,
    paths: Vec<RepoPath>,
    pub edits: BTreeMap<FileId, Edit>,
    pub content: ContentHash,
    /// The user's working tree, if this is a copy of what a commit would hold.
    pub original: Option<PathBuf>,
}

impl Tree {
    pub fn new(root: &Path, mut files: Vec<RepoPath>, mut edits: Vec<(RepoPath, Edit)>) -> Self {
        let marked: Vec<String> = (files.iter())
            .filter(|file| paths::generated::MARKERS.iter().any(|marker| file.ends_with(marker)))
            .filter(|marker| !path::is_among_tests(marker))
            .map(|marker| format!("{}/", path::parent(marker)))
            .collect();
        let is_generated = |file: &str| {
            (GENERATED_DIRECTORIES.iter().any(|name| file.contains(name))
                && path::passes_through(file, GENERATED_DIRECTORIES))
                || marked.iter().any(|directory| file.starts_with(directory))
        };
        files.retain(|file| !is_generated(file));
        edits.retain(|(file, _)| !is_generated(file) || (path::is_fixture(file) && !file.ends_with(".pyc")));
        files.extend(edits.iter().map(|(file, _)| file.clone()));
        files.sort();
        files.dedup();

        let mut tree = Self {
            root: root.to_owned(),
            paths: files,
            edits: BTreeMap::new(),
            content: ContentHash::default(),
            original: None,
        };
        tree.edits = edits.into_iter().filter_map(|(file, edit)| Some((tree.find(&file)?, edit))).collect();
        tree
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where rulehook keeps what it knows about this worktree's tests.
    pub fn cache(&self) -> Option<PathBuf> {
        Some(store::dirs::cache()?.join("tests").join(store::key(&self.root.to_string_lossy())))
    }

    pub fn path(&self, file: FileId) -> &RepoPath {
        &self.paths[file]
    }

    /// The absolute path of a path in the repository.
    pub fn locate(&self, path: &str) -> PathBuf {
        locate(&self.root, path)
    }

    /// The path in the repository of an absolute path.
    pub fn relative(&self, place: &Path) -> Option<RepoPath> {
        // On Windows, only one of the two may have the prefix of a canonical path.
        let [place, root] = [place, &self.root].map(paths::from_native);
        let inside = paths::from_native(Path::new(&place).strip_prefix(root).ok()?);
        Some(RepoPath::new(inside.replace(std::path::MAIN_SEPARATOR, "/")))
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.paths.binary_search_by(|known| known.as_str().cmp(path)).ok()
    }

    /// Whether `directory` holds a file called `name` now.
    pub fn has(&self, directory: &str, name: &str) -> bool {
        self.find(&path::child(directory, name)).is_some_and(|file| !self.is_deleted(file))
    }

    pub fn is_deleted(&self, file: FileId) -> bool {
        self.edits.get(&file).is_some_and(|edit| edit.kind == EditKind::Deleted)
    }

    /// The files below `directory`, at any depth.
    pub fn below(&self, directory: &str) -> Range<FileId> {
        if directory.is_empty() {
            return 0..self.paths.len();
        }
        let prefix = format!("{directory}/");
        let start = self.paths.partition_point(|path| path.as_str() < prefix.as_str());
        start..start + self.paths[start..].partition_point(|path| path.starts_with(&prefix))
    }

    pub fn with_extension(&self, extensions: &[&str]) -> Vec<FileId> {
        let has_one = |path: &str| path.rsplit_once('.').is_some_and(|(_, end)| extensions.contains(&end));
        self.below("").filter(|file| has_one(self.path(*file))).collect()
    }

    /// The directories that hold a file called one of `names`, outermost first. Fixtures are left out.
    pub fn directories_with(&self, names: &[&str]) -> Vec<&str> {
        let mut directories: Vec<&str> = (self.below("").map(|file| (file, self.path(file))))
            .filter(|(_, path)| names.iter().any(|name| path.ends_with(name)))
            .filter(|(file, path)| names.contains(&paths::file_name(path)) && !self.is_deleted(*file))
            .map(|(_, path)| path::parent(path))
            .filter(|directory| !path::is_fixture(directory))
            .collect();
        directories.sort_unstable();
        directories.dedup();
        directories
    }

    /// The text of the file called `name` in `directory`.
    pub fn read_in(&self, directory: &str, name: &str) -> Option<String> {
        self.read(&path::child(directory, name))
    }

    pub fn read(&self, path: &str) -> Option<String> {
        let place = self.locate(path);
        // Opening a named pipe would wait for a writer.
        place.is_file().then(|| fs::read(place).ok().map(decode))?
    }
}

pub fn locate(root: &Path, path: &str) -> PathBuf {
    if path.is_empty() { root.to_owned() } else { root.join(path) }
}

/// The text in `bytes`, without a byte order mark.
pub fn decode(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into());
    text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[&str]) -> Tree {
        Tree::new(Path::new("/"), files.iter().copied().map(RepoPath::new).collect(), Vec::new())
    }

    #[test]
    fn a_directory_is_not_confused_with_a_longer_name() {
        let tree = tree(&["a-b/x", "a.py", "a/x", "a/y/z", "ab/x"]);
        assert_eq!(tree.below("a").map(|file| tree.path(file)).collect::<Vec<_>>(), ["a/x", "a/y/z"]);
    }

    #[test]
    fn what_tools_leave_behind_is_not_part_of_the_tree() {
        let tree = tree(&["a.py", "__pycache__/a.pyc", "env/pyvenv.cfg", "env/b.py", "x/node_modules/c.js"]);
        assert_eq!(tree.paths, ["a.py"]);
    }
}
