//! Decides what each file is to hold, and which files to leave alone.

use std::collections::{BTreeMap, BTreeSet};

use walkdir::WalkDir;

use super::{Checkpoints, Selection};
use crate::checkpoint::{Directories, FileChange};
use crate::git::{self, Content, FileState};
use crate::paths::AbsPath;

#[derive(Debug, Default)]
pub struct Plan {
    /// The actions, sorted by path.
    pub actions: Vec<Action>,
    pub(super) directories: Directories,
}

/// What is to happen to one file.
#[derive(Debug)]
pub struct Action {
    pub path: AbsPath,
    /// The content to restore. `None` means that the file is removed.
    pub target: Option<FileState>,
    /// The file already matches `target`.
    pub is_in_place: bool,
    /// Why the file is left alone, if it is.
    pub obstacle: Option<Obstacle>,
    /// Someone else changed the file between two batches, so only the batches after that change are taken back.
    pub is_partial: bool,
    /// The batches whose changes to the file are taken back.
    pub(super) batches: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it has changed since")]
    ChangedSince,
    #[error("no checkpoint holds its content")]
    NotKept,
    #[error("it is too large for a checkpoint to keep")]
    TooLarge,
    #[error("another file is in its way")]
    InTheWay,
    #[error("{0}")]
    Failed(String),
}

impl Action {
    pub fn is_due(&self) -> bool {
        !self.is_in_place && self.obstacle.is_none()
    }
}

impl Checkpoints {
    /// Plans the undo of `selected`, which is newest first. With `force`, files that have changed
    /// since are restored too.
    pub fn plan(&self, selected: &[Selection], force: bool) -> Plan {
        let mut plan = Plan::default();
        let mut by_path: BTreeMap<&AbsPath, Vec<(u64, &FileChange)>> = BTreeMap::new();
        for Selection { batch, changes } in selected {
            for change in changes {
                by_path.entry(&change.path).or_default().push((batch.number, change));
            }
            let Directories { empty_before, empty_after } = &mut plan.directories;
            let is_whole = changes.len() == batch.pending().count();
            let is_involved = |directory: &&crate::paths::RepoPath| {
                is_whole
                    || changes
                        .iter()
                        .any(|change| change.path.relative_to(&self.root.join(directory)).is_some())
            };
            empty_before.retain(|directory| !batch.directories.empty_after.contains(directory));
            empty_before.extend(batch.directories.empty_before.iter().filter(is_involved).cloned());
            empty_after.extend(batch.directories.empty_after.iter().filter(is_involved).cloned());
        }
        plan.actions =
            by_path.into_iter().map(|(path, changes)| self.action(path, &changes, force)).collect();
        self.find_obstacles(&mut plan.actions);
        plan
    }

    /// Walks back through one file's `changes`, newest first. It stops at a gap, where someone else changed the file.
    fn action(&self, path: &AbsPath, changes: &[(u64, &FileChange)], force: bool) -> Action {
        let mut action = Action {
            path: path.clone(),
            target: None,
            is_in_place: false,
            obstacle: None,
            is_partial: false,
            batches: Vec::new(),
        };
        let current = match self.current(path) {
            Ok(current) => current,
            Err(error) => return Action { obstacle: Some(Obstacle::Failed(error.to_string())), ..action },
        };
        let holds = |state: &Option<FileState>| self.are_same(path, &current, Content::at(path), state);
        let follows = |at: usize| {
            let (earlier, later) = (&changes[at].1.after, &changes[at - 1].1.before);
            self.are_same(path, later, later.as_ref().and_then(|file| self.content(path, file)), earlier)
        };
        let reach = (1..changes.len()).find(|at| !force && !follows(*at)).unwrap_or(changes.len());
        action.is_partial = reach < changes.len();
        action.batches = changes[..reach].iter().map(|(batch, _)| *batch).collect();
        action.target.clone_from(&changes[reach - 1].1.before);

        let is_as_left = holds(&changes[0].1.after);
        // If only its permissions changed, the file may match both the old and the new state. It must
        // still be restored.
        let needs_permissions = is_as_left && action.target != changes[0].1.after;
        action.is_in_place = !needs_permissions && holds(&action.target);
        if !action.is_in_place && !is_as_left && !force {
            action.obstacle = Some(Obstacle::ChangedSince);
        }
        action
    }

    /// Equal content can have different ids: a large file's id is made from its time, and git converts line endings.
    fn are_same(
        &self,
        path: &AbsPath,
        file: &Option<FileState>,
        content: Option<Content>,
        other: &Option<FileState>,
    ) -> bool {
        let (Some(file), Some(other)) = (file, other) else { return file.is_none() && other.is_none() };
        let has_same_mode = match (file.permissions, other.permissions) {
            (Some(own), Some(others)) => own == others,
            _ => {
                file.is_executable() == other.is_executable()
                    || !self.repo.as_ref().is_some_and(git::Repo::trusts_executable_bit)
            }
        };
        let has_same_content =
            || content.zip(self.content(path, other)).is_some_and(|(own, other)| own.is_same_as(&other));
        file.is_link() == other.is_link() && has_same_mode && (file.id() == other.id() || has_same_content())
    }

    fn find_obstacles(&self, actions: &mut [Action]) {
        for action in actions.iter_mut().filter(|action| action.is_due()) {
            let is_large =
                |file: std::fs::Metadata| file.is_file() && file.len() > self.settings.max_size / 2;
            action.obstacle = git::inspect(&action.path).is_some_and(is_large).then_some(Obstacle::TooLarge);
        }
        let due = || actions.iter().filter(|action| action.is_due());
        let removed: BTreeSet<_> =
            due().filter(|it| it.target.is_none()).map(|it| it.path.to_native()).collect();
        // A moved file needs no checkpoint: undo stores what it replaces, so the content at the new path
        // can restore the old one.
        let replaced: BTreeSet<_> =
            due().filter_map(|it| self.current(&it.path).ok()?).map(|it| it.id().to_owned()).collect();
        for action in actions.iter_mut().filter(|action| action.is_due()) {
            let Some(target) = &action.target else { continue };
            let path = action.path.to_native();
            let is_file = |path: &std::path::Path| path.symlink_metadata().is_ok_and(|file| !file.is_dir());
            let is_blocked = match path.ancestors().skip(1).filter(|above| is_file(above)).last() {
                Some(above) => !removed.contains(above),
                None => {
                    let mut below =
                        WalkDir::new(&path).follow_root_links(false).min_depth(1).into_iter().flatten();
                    below.any(|entry| !entry.file_type().is_dir() && !removed.contains(entry.path()))
                }
            };
            if is_blocked {
                action.obstacle = Some(Obstacle::InTheWay);
            } else if !replaced.contains(target.id()) && self.content(&action.path, target).is_none() {
                action.obstacle = Some(Obstacle::NotKept);
            }
        }
    }
}
