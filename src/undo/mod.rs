//! Takes back what batches of calls did to files.
//!
//! An undo first stores what it will replace and records that in the journal, and then replaces each
//! file in one step. So it can be killed at any moment: every file is either old or new, both versions
//! are kept, and running it again finishes the work.

mod disk;
mod plan;
mod preview;
mod select;

use std::collections::BTreeSet;
use std::io;

pub use self::plan::{Action, Obstacle, Plan};
pub use self::preview::Preview;
pub use self::select::{Request, Selection};
use crate::checkpoint::{Batch, Directories, FileChange, Observer, TreeRecord, UndoRun, Undone};
use crate::git::{self, Content, FileState, Objects, Repo, TreeState};
use crate::paths::{self, AbsPath};
use crate::rules::UndoSettings;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("can't read the checkpoints: {0}")]
    Read(io::Error),
    #[error("nothing was changed, as undo can't keep what it would replace: {0}")]
    Keep(io::Error),
    #[error("another `rulehook undo` is running here")]
    Busy,
    #[error("no checkpoint is from the call `{0}`")]
    #[diagnostic(help("`rulehook undo --list` shows what can be taken back"))]
    UnknownCall(String),
    #[error("no checkpoint has an agent's change to {0}")]
    #[diagnostic(help("`rulehook undo --list` shows what can be taken back"))]
    UnknownPath(String),
}

/// The checkpoints of one project, brought up to date.
pub struct Checkpoints {
    pub root: AbsPath,
    /// Oldest first.
    pub batches: Vec<Batch>,
    record: TreeRecord,
    objects: Objects,
    repo: Option<Repo>,
    scan: TreeState,
    settings: UndoSettings,
}

/// What an undo did.
#[derive(Debug)]
pub struct Outcome {
    pub plan: Plan,
    /// The number of the batch that records this undo, if the undo replaced anything.
    pub number: Option<u64>,
}

impl Checkpoints {
    /// Opens the checkpoints. Calls that are still in flight, as after an interrupt, are recorded first.
    pub fn open(root: &AbsPath, settings: UndoSettings) -> Result<Self, Error> {
        let record = TreeRecord::of(root);
        let (objects, root) = (record.objects(), root.clone());
        let mut checkpoints = Self {
            root,
            batches: Vec::new(),
            record,
            objects,
            repo: None,
            scan: TreeState::default(),
            settings,
        };
        if checkpoints.record.exists() {
            checkpoints.update();
            checkpoints.batches = checkpoints.record.history().map_err(Error::Read)?;
        }
        Ok(checkpoints)
    }

    /// Scans the tree. Errors are ignored: older batches can still be listed, and `run` checks that
    /// it is safe to go on.
    fn update(&mut self) {
        let observer = Observer { settings: self.settings, ..Observer::default() };
        let open = || {
            Repo::discover(self.root.as_ref())
                .ok()
                .flatten()
                .filter(|_| self.root.to_native().join(".git").exists())
        };
        match open().and_then(|repo| self.record.update(repo, &observer).ok()) {
            Some(checkpoint) => (self.repo, self.scan) = (Some(checkpoint.repo), checkpoint.scan.state),
            None => {
                let _ = self.record.update_targets(&observer);
                self.repo = open();
            }
        }
    }

    /// Carries out `plan`. A file that fails gets an obstacle, and the others are still restored.
    pub fn run(&mut self, mut plan: Plan) -> Result<Outcome, Error> {
        let _lock = self.record.lock_for_undo().map_err(Error::Keep)?.ok_or(Error::Busy)?;
        let (mut changes, mut bytes) = (Vec::new(), 0);
        for action in plan.actions.iter().filter(|action| action.is_due()) {
            let before = self.current(&action.path).map_err(Error::Keep)?;
            if let (Some(state), Some(file)) = (&before, git::inspect(&action.path)) {
                bytes += self.objects.store(&action.path, &file, state).map_err(Error::Keep)?;
            }
            changes.push(FileChange {
                path: action.path.clone(),
                before,
                after: action.target.clone(),
                took_user_work: false,
            });
        }
        let number = self.record.begin_undo(changes.clone(), bytes).map_err(Error::Keep)?;

        // Removals come first, since a removed file may be in the way of a file or directory that is restored.
        let mut due: Vec<_> =
            plan.actions.iter_mut().filter(|action| action.is_due()).zip(&changes).collect();
        due.sort_by_key(|(action, _)| action.target.is_some());
        for (action, change) in due {
            action.obstacle = self.apply(change).err();
        }
        let failed: BTreeSet<_> =
            plan.actions.iter().filter(|it| it.obstacle.is_some()).map(|it| &it.path).collect();
        changes.retain(|change| !failed.contains(&change.path));
        let removed = changes.iter().filter(|change| change.after.is_none()).map(|change| &change.path);
        disk::restore_directories(&self.root, removed, &plan.directories);

        let mut undone = Undone::new();
        for action in plan.actions.iter().filter(|action| action.obstacle.is_none()) {
            for batch in &action.batches {
                undone.entry(*batch).or_default().insert(action.path.clone());
            }
        }
        let Directories { empty_before, empty_after } = plan.directories.clone();
        let directories = Directories { empty_before: empty_after, empty_after: empty_before };
        let has_changes = !changes.is_empty();
        // The files are already restored. If this write fails, the next undo finds them in place and records that.
        let _ = self.record.finish_undo(number, UndoRun { changes, directories, undone });
        self.update();
        Ok(Outcome { plan, number: has_changes.then_some(number) })
    }

    fn apply(&self, FileChange { path, before, after, .. }: &FileChange) -> Result<(), Obstacle> {
        let failed = |error: io::Error| Obstacle::Failed(error.to_string());
        if self.current(path).map_err(failed)? != *before {
            return Err(Obstacle::ChangedSince);
        }
        match after {
            Some(file) => disk::write(path, file, &self.content(path, file).ok_or(Obstacle::NotKept)?),
            None => std::fs::remove_file(path.to_native()),
        }
        .map_err(failed)
    }

    /// The current state of the file at `path`. A directory gives `None`, as a missing file does.
    fn current(&self, path: &AbsPath) -> io::Result<Option<FileState>> {
        let file = git::inspect(path).filter(|file| !file.is_dir());
        file.map(|file| self.scan.file_state(self.name(path), path, &file)).transpose()
    }

    fn content(&self, path: &AbsPath, file: &FileState) -> Option<Content> {
        self.objects.content(&file.version).or_else(|| self.repo.as_ref()?.checked_out(self.name(path), file))
    }

    /// Makes `path` relative to the root. A path outside the root stays absolute.
    fn name<'a>(&self, path: &'a AbsPath) -> &'a str {
        paths::below(path, &self.root).unwrap_or(path)
    }
}
