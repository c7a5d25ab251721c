//! Makes a copy of the baseline, in which tests can run. The user's tree is only read.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use super::ignored::{self, IgnoredKind};
use crate::affected::model::path;
use crate::affected::model::tree::{self, Tree};
use crate::git::{Baseline, Repo};
use crate::paths::RepoPath;
use crate::store::{self, ScratchDirectory};

/// An ignored file or directory past either limit is linked, not copied.
const MAX_COPIED_ENTRIES: usize = 10_000;
const MAX_COPIED_BYTES: u64 = 200 << 20;

#[derive(Debug)]
pub struct TreeCopy {
    root: PathBuf,
    /// The changed files whose old content is lost.
    lost: Vec<RepoPath>,
    /// The ignored files that were left out, since they may have been generated from the changes.
    pub omitted: Vec<RepoPath>,
    _directory: ScratchDirectory,
}

impl TreeCopy {
    /// Writes out `baseline`, with the ignored files and installed packages of `tree`.
    pub fn of_baseline(repo: &Repo, baseline: &Baseline, tree: &Tree, deadline: Instant) -> io::Result<Self> {
        let name = format!("baseline-{}", store::key(&tree.root().to_string_lossy()));
        let directory = ScratchDirectory::create(&name, deadline)?;
        // Node's file servers refuse paths below a hidden directory, such as `~/.cache`.
        let must_be_visible = is_hidden(directory.path())
            && !is_hidden(tree.root())
            && !tree.directories_with(&["package.json"]).is_empty();
        let parent = if must_be_visible { directory.counterpart()? } else { directory.path().to_owned() };
        let place = parent.join(tree.root().file_name().unwrap_or("root".as_ref()));
        let export = repo.export(baseline, &place).map_err(io::Error::other)?;
        let is_edited = |path: &RepoPath| {
            path.is_empty() || tree.find(path).is_some_and(|file| tree.edits.contains_key(&file))
        };
        let (lost, unchanged): (Vec<_>, Vec<_>) = export.inexact.into_iter().partition(is_edited);
        let root = crate::paths::from_native(&place.canonicalize()?).into();
        let mut copy = Self { root, lost, omitted: Vec::new(), _directory: directory };
        for path in unchanged {
            link(&tree.locate(&path), &copy.vacate(&path)?)?;
        }
        let first_edit = baseline.unchanged_at.into_iter().fold(first_edit(tree), SystemTime::min);
        for entry in ignored::entries(tree) {
            match entry.kind {
                IgnoredKind::NodeModules => {
                    copy.mirror_packages(tree, &tree.locate(&entry.path), &copy.root.join(&entry.path))?
                }
                IgnoredKind::VirtualEnvironment => {
                    link(&tree.locate(&entry.path), &copy.vacate(&entry.path)?)?
                }
                IgnoredKind::Input => copy.copy_ignored(tree, &entry.path, first_edit)?,
            }
        }
        Ok(copy)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether the baseline's version of the changed file at `path` is missing.
    pub fn lacks(&self, path: &str) -> bool {
        self.lost.iter().any(|lost| lost == path || lost.is_empty())
    }

    /// Replaces `path` in the copy with the current version from `tree`.
    pub fn update(&self, tree: &Tree, path: &str) -> io::Result<()> {
        let (source, target) = (tree.locate(path), self.vacate(path)?);
        if source.is_symlink() {
            link(&fs::read_link(source)?, &target)
        } else if source.is_file() {
            fs::copy(source, target).map(drop)
        } else if source.is_dir() && !target.exists() {
            link(&source, &target)
        } else {
            Ok(())
        }
    }

    pub fn write(&self, path: &str, content: &str) -> io::Result<()> {
        fs::write(self.vacate(path)?, content)
    }

    /// Removes any file at `path` and creates its parent. Links among the parent directories are removed too, since
    /// they lead into the user's tree.
    fn vacate(&self, path: &str) -> io::Result<PathBuf> {
        let directories: Vec<&str> =
            path::ancestors(path).filter(|directory| !directory.is_empty()).collect();
        for directory in directories.iter().rev().map(|directory| self.root.join(directory)) {
            if directory.is_symlink() || directory.is_file() {
                fs::remove_file(directory)?;
            }
        }
        let place = self.root.join(path);
        fs::create_dir_all(tree::locate(&self.root, path::parent(path)))?;
        if place.is_symlink() || place.is_file() {
            fs::remove_file(&place)?;
        }
        Ok(place)
    }

    /// Copies the ignored file or directory at `path`, except for files that were written since `first_edit`.
    fn copy_ignored(&mut self, tree: &Tree, path: &str, first_edit: SystemTime) -> io::Result<()> {
        let walk = WalkDir::new(tree.locate(path)).follow_root_links(false).into_iter();
        let walk = walk.filter_entry(|entry| !ignored::is_disposable(entry.path())).flatten();
        let entries: Vec<_> = walk.take(MAX_COPIED_ENTRIES + 1).collect();
        let bytes: u64 = entries.iter().filter_map(|entry| Some(entry.metadata().ok()?.len())).sum();
        if entries.len() > MAX_COPIED_ENTRIES || bytes > MAX_COPIED_BYTES {
            if self.root.join(path).symlink_metadata().is_err() {
                link(&tree.locate(path), &self.vacate(path)?)?;
            }
            return Ok(());
        }
        for entry in entries {
            let Some(path) = tree.relative(entry.path()) else { continue };
            // If the agent changed an ignored file, the copy already has the baseline's version. Keep that version.
            if self.root.join(&path).symlink_metadata().is_ok() {
                continue;
            }
            let is_newer = || modified(entry.path()).is_none_or(|time| time >= first_edit);
            if entry.file_type().is_dir() {
                fs::create_dir(self.vacate(&path)?)?;
            } else if (entry.file_type().is_file() && is_newer()) || self.update(tree, &path).is_err() {
                self.omitted.push(path);
            }
        }
        Ok(())
    }

    /// Links each installed package into the copy. A workspace's own packages must point into the
    /// copy, not the user's tree.
    fn mirror_packages(&self, tree: &Tree, real: &Path, mirror: &Path) -> io::Result<()> {
        if mirror.is_symlink() {
            fs::remove_file(mirror)?;
        }
        fs::create_dir_all(mirror)?;
        for entry in fs::read_dir(real).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let twin = mirror.join(&name);
            let target = entry.path().canonicalize().ok().and_then(|target| tree.relative(&target));
            let is_cache = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"].contains(&name.as_str());
            if is_cache || twin.symlink_metadata().is_ok() {
                continue;
            }
            match target.filter(|target| !path::passes_through(target, &["node_modules"])) {
                Some(member) => link(&tree::locate(&self.root, &member), &twin)?,
                None if name.starts_with('@') || name == ".bin" => {
                    self.mirror_packages(tree, &entry.path(), &twin)?
                }
                None => link(&entry.path(), &twin)?,
            }
        }
        Ok(())
    }
}

/// When the oldest of the changes was last written.
fn first_edit(tree: &Tree) -> SystemTime {
    let times = tree.edits.keys().filter_map(|file| {
        let path = tree.path(*file);
        // A deleted file has no time, so use the modification time of its directory.
        path::upward(path).find_map(|path| modified(&tree.locate(path)))
    });
    times.min().unwrap_or_else(SystemTime::now)
}

pub fn modified(place: &Path) -> Option<SystemTime> {
    fs::metadata(place).ok()?.modified().ok()
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    if target.is_dir() {
        // A symlink would need Developer Mode.
        junction::create(target, place)
    } else {
        fs::copy(target, place).map(drop)
    }
}

fn is_hidden(directory: &Path) -> bool {
    directory.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}
