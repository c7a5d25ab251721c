//! Saves the files that a call is known to overwrite or delete, if the last scan has no copy of them.
//!
//! The scan has no copy of a file that is outside the working tree, is large, is in a directory that scans do not
//! follow, or changed after the scan.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{CALLS, RecordState, STATE, TreeRecord};
use crate::git::{self, FileState, MAX_COPIED_AHEAD_BYTES, Objects, Repo, TreeState};
use crate::paths::{self, AbsPath, generated};
use crate::store;

/// The most files that are saved before one call.
const MAX_FILES: usize = 20_000;
/// The most files that are saved for a target that the call will probably leave as it is.
const MAX_OPTIONAL_FILES: usize = 500;

/// A file or directory that a call is about to change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// The target's path, with links resolved in its parent directories.
    pub path: AbsPath,
    /// The call also changes everything below the path.
    pub recursive: bool,
    /// The path came from expanding a wildcard.
    pub is_from_glob: bool,
    pub risk: Risk,
}

/// What a call does to a target, which decides how much is spent on saving it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    /// The call destroys the content, so the content must be saved.
    Destroyed,
    /// The call may destroy the content. The content is saved if it fits.
    Changed,
    /// The call moves the content to another path. A large file is recorded but not copied.
    Moved,
    /// The content probably stays, or matters little. The content is saved only if that is quick.
    Slight,
}

/// What a path held just before a call. This is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    /// `None` if there was no file.
    pub file: Option<FileState>,
    /// When the file last changed.
    pub changed: Option<SystemTime>,
    /// The file is in a temporary directory, or the call will probably leave its content alone.
    pub is_slight: bool,
}

/// The files that were saved before one call.
#[derive(Debug, Default)]
pub struct SavedFiles {
    pub files: BTreeMap<AbsPath, Saved>,
    /// How much was added to the store.
    pub bytes: u64,
    /// The first target that would be destroyed, and could not be saved.
    pub failure: Option<Unsaved>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", store::display_path(path.to_native()))]
pub struct Unsaved {
    path: AbsPath,
    cause: io::Error,
}

/// Saves the targets of one call in the record of one project.
pub struct Saver {
    root: AbsPath,
    record: TreeRecord,
    objects: Objects,
    scan: Option<TreeState>,
    repo: OnceCell<Option<Repo>>,
    max_bytes: u64,
}

impl Target {
    fn copies(&self, file: &Metadata) -> bool {
        matches!(self.risk, Risk::Destroyed | Risk::Changed) || file.len() <= MAX_COPIED_AHEAD_BYTES
    }
}

impl Saver {
    /// `max_size` is the size limit of the whole store. One call may fill half of the store.
    pub fn new(root: &AbsPath, max_size: u64) -> Self {
        let record = TreeRecord::of(root);
        let state: RecordState = record.path(STATE).map(|path| store::peek(&path)).unwrap_or_default();
        let (objects, max_bytes) = (record.objects(), max_size / 2);
        Self { root: root.clone(), record, objects, scan: state.last_scan, repo: OnceCell::new(), max_bytes }
    }

    /// Whether a checkpoint can hold the file at `path`, or all that is below it. Nothing is written.
    pub fn can_hold(&self, path: &AbsPath) -> bool {
        let target =
            Target { path: path.clone(), recursive: true, is_from_glob: false, risk: Risk::Destroyed };
        self.unheld_files(&target, &SavedFiles::default()).is_ok()
    }

    pub fn save(&self, targets: &[Target]) -> SavedFiles {
        let mut saved = SavedFiles::default();
        let mut targets: Vec<&Target> = targets.iter().collect();
        targets.sort_by_key(|target| target.risk != Risk::Destroyed);
        let at_stake =
            targets.iter().find(|it| it.risk == Risk::Destroyed && git::inspect(&it.path).is_some());
        // Check that the record is writable. Even a file that git holds can be restored only if the call is recorded.
        if let Some(target) = at_stake
            && let Err(cause) = self.probe()
        {
            saved.failure = Some(Unsaved { path: target.path.clone(), cause });
        }
        for target in targets {
            if let Err(cause) = self.save_target(target, &mut saved) {
                debug_log!("can't save {}: {cause}", target.path);
                if target.risk == Risk::Destroyed {
                    saved.failure.get_or_insert(Unsaved { path: target.path.clone(), cause });
                }
            }
        }
        saved
    }

    fn probe(&self) -> io::Result<()> {
        store::write_atomically(&self.record.path(CALLS)?.with_extension("probe"), b"\n")
    }

    fn save_target(&self, target: &Target, saved: &mut SavedFiles) -> io::Result<()> {
        let is_slight = matches!(target.risk, Risk::Slight | Risk::Moved);
        let Some(file) = git::inspect(&target.path) else {
            if !is_slight && !generated::is_output(self.shortened(&target.path)) {
                saved.files.insert(target.path.clone(), Saved { file: None, changed: None, is_slight });
            }
            return Ok(());
        };
        // A named file among a tool's output is saved in case it is someone's work, but its loss is not reported.
        let is_named_output = self.is_named_output(target, &file);
        let is_slight = is_slight || is_named_output;
        let files = if is_named_output {
            let fits = saved.bytes + file.len() <= self.max_bytes;
            Vec::from_iter(fits.then(|| (target.path.clone(), file)))
        } else {
            self.unheld_files(target, saved)?
        };
        let unscanned = TreeState::default();
        let mut outcome = Ok(());
        for (path, file) in files {
            let scan = self.scan.as_ref().unwrap_or(&unscanned);
            let state = scan.file_state(self.shortened(&path), &path, &file)?;
            if target.copies(&file) {
                match self.objects.store(&path, &file, &state) {
                    Ok(bytes) => saved.bytes += bytes,
                    Err(error) => outcome = Err(error),
                }
            }
            let changed = Some(git::change_time(&file));
            saved.files.insert(path, Saved { file: Some(state), changed, is_slight });
        }
        outcome
    }

    /// Whether `target` is one file that the call names, and that is otherwise skipped as a tool's output.
    fn is_named_output(&self, target: &Target, file: &Metadata) -> bool {
        let scanned = self.scan.as_ref().zip(paths::below(&target.path, &self.root));
        file.is_file()
            && !target.is_from_glob
            && target.risk != Risk::Slight
            && !self.shortened(&target.path).starts_with(".git/")
            && self.is_skipped(&target.path, file, scanned)
    }

    /// The files of `target` that have no copy yet. Returns an error if they and `saved` together exceed the limits.
    fn unheld_files(&self, target: &Target, saved: &SavedFiles) -> io::Result<Vec<(AbsPath, Metadata)>> {
        let is_slight = target.risk == Risk::Slight;
        let (max_files, max_bytes) = if is_slight {
            (MAX_OPTIONAL_FILES, self.max_bytes.min(MAX_COPIED_AHEAD_BYTES))
        } else {
            (MAX_FILES, self.max_bytes)
        };
        let (mut files, mut bytes) = (Vec::new(), saved.bytes);
        let native = target.path.to_native();
        let mut other_repository = git::worktree_root(&native).and_then(|root| AbsPath::from_native(&root));
        other_repository.take_if(|root| *root == self.root);

        let depth = if target.recursive { usize::MAX } else { 0 };
        let mut walk = WalkDir::new(&native).follow_root_links(false).max_depth(depth).into_iter();
        while let Some(entry) = walk.next() {
            // The call can't delete the contents of a directory that can't be listed.
            let Ok(entry) = entry else { continue };
            let (Some(path), Ok(file)) =
                (AbsPath::from_native(entry.path()), entry.path().symlink_metadata())
            else {
                continue;
            };
            other_repository.take_if(|root| paths::below(&path, root).is_none());
            if file.is_dir()
                && other_repository.is_none()
                && path != self.root
                && entry.path().join(".git").exists()
            {
                other_repository = Some(path.clone());
            }
            let scanned = self
                .scan
                .as_ref()
                .zip(paths::below(&path, &self.root))
                .filter(|_| other_repository.is_none());
            if self.is_skipped(&path, &file, scanned) {
                if file.is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            let is_held = scanned.is_some_and(|(scan, relative)| self.is_held(scan, relative, &file));
            if is_held || !(file.is_file() || file.is_symlink()) || saved.files.contains_key(&path) {
                continue;
            }
            bytes += if target.copies(&file) { file.len() } else { 0 };
            files.push((path, file));
            if files.len() + saved.files.len() > max_files {
                return Err(io::Error::other(format!(
                    "it has more than {max_files} files that git does not hold"
                )));
            }
            if bytes > max_bytes {
                return Err(io::Error::other("it is larger than half of `undo.max_size`"));
            }
        }
        Ok(files)
    }

    /// Whether `path` is the project's `.git`, or something that tools rebuild.
    fn is_skipped(&self, path: &AbsPath, file: &Metadata, scanned: Option<(&TreeState, &str)>) -> bool {
        let name = format!("{}{}", self.shortened(path), if file.is_dir() { "/" } else { "" });
        let has_marker = || generated::MARKERS.iter().any(|marker| path.to_native().join(marker).exists());
        let repo = || self.repo.get_or_init(|| Repo::discover(self.root.as_ref()).ok().flatten()).as_ref();
        // A directory of sources or data may be named like a build directory, so the name alone is not enough.
        let is_output = || match scanned {
            Some((scan, relative)) => {
                generated::is_output(&name)
                    && repo().is_some_and(|repo| repo.is_ignored_output(&name))
                    && !scan.uncommitted().any(|(it, _)| paths::below(it, relative).is_some())
            }
            None => false,
        };
        name.starts_with(".git/")
            || generated::is_in_tool_directory(&name)
            || is_output()
            || (file.is_dir() && has_marker())
    }

    fn is_held(&self, scan: &TreeState, path: &str, file: &Metadata) -> bool {
        let version = scan.uncommitted_version(path);
        scan.follows(path)
            && !scan.is_older_than(file)
            && version.is_none_or(|it| it.as_ref().is_some_and(|version| self.objects.contains(version)))
    }

    /// Makes `path` relative to the root. A path outside the root stays absolute.
    fn shortened<'a>(&self, path: &'a AbsPath) -> &'a str {
        paths::below(path, &self.root).unwrap_or(path)
    }
}
