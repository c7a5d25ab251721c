//! A copy of the baseline in rulehook's cache, fit to run tests in. The user's tree is only read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use walkdir::WalkDir;

use super::Context;
use crate::affected::model::path;
use crate::affected::model::tree::{self, Tree};

/// Ignored directories that hold no input of a test, or that the launcher finds in the real tree.
const LEFT_OUT: &[&str] = &["__pycache__", "target", "venv", "coverage", "htmlcov"];

/// The most ignored entries, and the most bytes of them, that are brought along.
const MOST_ENTRIES: usize = 5_000;
const MOST_BYTES: u64 = 200 << 20;

#[derive(Debug)]
pub struct BaselineCopy {
    root: PathBuf,
    /// The changed files whose old content is lost.
    lost: Vec<String>,
}

impl BaselineCopy {
    pub fn make(context: &Context<'_>) -> io::Result<Self> {
        let tree = context.placer.survey.tree;
        // Always the same place, so that compilers can reuse their work.
        let place = tree.cache().ok_or(io::ErrorKind::NotFound)?.join("baseline");
        let _ = fs::remove_dir_all(&place);
        let place = place.join(tree.root().file_name().unwrap_or("root".as_ref()));
        let export = context.repo.export(context.baseline, &place).map_err(io::Error::other)?;
        let is_edited =
            |path: &String| path == "." || tree.find(path).is_some_and(|file| tree.edits.contains_key(&file));
        let (lost, unchanged): (Vec<_>, Vec<_>) = export.inexact.into_iter().partition(is_edited);
        let copy =
            Self { root: place.canonicalize().map(|place| crate::paths::from_native(&place))?.into(), lost };
        for path in unchanged {
            let _ = fs::remove_file(copy.root.join(&path));
            let _ = link(&tree.locate(&path), &copy.root.join(&path));
        }
        Furnishing::new(tree, &copy.root).bring_ignored();
        Ok(copy)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn lacks(&self, path: &str) -> bool {
        self.lost.iter().any(|lost| lost == path || lost == ".")
    }
}

impl Drop for BaselineCopy {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}

/// Brings along what git ignores and tests need. What can't be brought makes a proof fail, which is safe.
struct Furnishing<'a> {
    tree: &'a Tree,
    copy: &'a Path,
    /// A generated file younger than this may have been made from the changes.
    first_edit: SystemTime,
    entries: usize,
    bytes: u64,
}

impl<'a> Furnishing<'a> {
    fn new(tree: &'a Tree, copy: &'a Path) -> Self {
        let edited = tree.edits.keys().filter_map(|file| {
            let path = tree.path(*file);
            // A deletion shows in its directory's time.
            [path].into_iter().chain(path::ancestors(path)).find_map(|path| modified(&tree.locate(path)))
        });
        Self { tree, copy, first_edit: edited.min().unwrap_or(SystemTime::UNIX_EPOCH), entries: 0, bytes: 0 }
    }

    fn bring_ignored(&mut self) {
        let tree = self.tree;
        let directories: BTreeSet<&str> =
            tree.below("").flat_map(|file| path::ancestors(tree.path(file))).collect();
        for directory in directories.iter().filter(|directory| tree::locate(self.copy, directory).is_dir()) {
            for entry in fs::read_dir(tree.locate(directory)).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let path = path::child(directory, &name);
                let is_left_out = || {
                    let is_tooling = name.starts_with('.') || LEFT_OUT.contains(&name.as_str());
                    name == ".git"
                        || (entry.path().is_dir() && is_tooling)
                        || entry.path().join("pyvenv.cfg").exists()
                };
                if name == "node_modules" {
                    let _ = self.mirror_packages(&entry.path(), &self.copy.join(&path));
                } else if tree.find(&path).is_none() && !directories.contains(path.as_str()) && !is_left_out()
                {
                    let _ = self.copy_older(&path);
                }
            }
        }
    }

    fn copy_older(&mut self, path: &str) -> io::Result<()> {
        for entry in WalkDir::new(self.tree.locate(path)).into_iter().flatten() {
            let size = entry.metadata()?.len();
            (self.entries, self.bytes) = (self.entries + 1, self.bytes + size);
            if self.entries > MOST_ENTRIES || self.bytes > MOST_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let is_older = modified(entry.path()).is_some_and(|time| time < self.first_edit);
            if let Some(path) =
                self.tree.relative(entry.path()).filter(|_| entry.file_type().is_file() && is_older)
            {
                fs::create_dir_all(self.copy.join(path::parent(&path)))?;
                fs::copy(entry.path(), self.copy.join(path))?;
            }
        }
        Ok(())
    }

    /// Links each installed package. A workspace's own packages must lead into the copy, not back to the changes.
    fn mirror_packages(&self, real: &Path, mirror: &Path) -> io::Result<()> {
        if mirror.is_symlink() {
            fs::remove_file(mirror)?;
        }
        fs::create_dir_all(mirror)?;
        for entry in fs::read_dir(real)?.flatten() {
            let (name, twin) =
                (entry.file_name().to_string_lossy().into_owned(), mirror.join(entry.file_name()));
            let target = entry.path().canonicalize().ok().and_then(|target| self.tree.relative(&target));
            let _ = match target.filter(|target| !path::passes_through(target, &["node_modules"])) {
                Some(member) => link(&tree::locate(self.copy, &member), &twin),
                None if name.starts_with('@') => self.mirror_packages(&entry.path(), &twin),
                None if name.starts_with('.') && name != ".bin" => continue,
                None => link(&entry.path(), &twin),
            };
        }
        Ok(())
    }
}

fn modified(place: &Path) -> Option<SystemTime> {
    fs::metadata(place).ok()?.modified().ok()
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    match target.is_dir() {
        true => std::os::windows::fs::symlink_dir(target, place),
        false => fs::copy(target, place).map(drop),
    }
}
