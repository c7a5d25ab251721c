//! Turns two scans into a step of the journal.

use std::collections::HashSet;

use super::author::{Author, predates};
use super::calls::RunningBatch;
use super::history::FileChange;
use super::journal::{AuthoredEdit, Directories, Step};
use super::ownership::Comparison;
use super::saved_changes::SavedChanges;
use super::{DefaultAuthor, Observer, RecordState};
use crate::git::{self, DroppedKind, Edit, EditPart, FileState};
use crate::paths::AbsPath;

impl RecordState {
    /// What happened between two scans, and who did it.
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        saved: SavedChanges,
        batches: &[RunningBatch],
        observer: &Observer,
    ) -> Result<Step, git::Error> {
        let Comparison { repo, old, new, .. } = comparison;
        let mut changes = saved.earlier;
        changes.extend(comparison.attribute(batches, observer)?);
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        // An undo is the user's doing, even if an agent ran the command.
        let restored = std::mem::take(&mut self.restored);
        for change in changes.iter_mut().filter(|it| restored.get(&it.path) == Some(&it.edit.after)) {
            change.is_likely_users = true;
        }
        comparison.follow_ownership(&mut changes, &mut self.agent_files);

        let mut step = Step { other_changes: saved.unfollowed, ..Step::default() };
        if !batches.is_empty() {
            step.other_changes.extend(comparison.permission_changes(batches));
            step.directories = Directories {
                empty_before: &old.empty_directories - &new.empty_directories,
                empty_after: &new.empty_directories - &old.empty_directories,
            };
            step.directories.empty_after.retain(|path| !predates(repo.root(), path, batches));
            step.dropped = repo.dropped_between(old, new);
            // A popped stash is not lost. Its content is in the files, even if it was merged with other changes.
            if old.head == new.head && changes.iter().any(|change| change.author == Author::Git) {
                step.dropped.retain(|dropped| dropped.kind != DroppedKind::Stash);
            }
        }
        Ok(Step { changes, ..step })
    }
}

impl Comparison<'_> {
    /// Finds the author of each change. A change is split in two if git made only part of it.
    fn attribute(
        self,
        batches: &[RunningBatch],
        observer: &Observer,
    ) -> Result<Vec<AuthoredEdit>, git::Error> {
        let Self { repo, objects, old, new } = self;
        let incoming = repo.incoming(old, new);
        let are_all_known = !batches.is_empty()
            && observer.default_author != DefaultAuthor::Session
            && batches.iter().flat_map(|batch| &batch.calls).all(|call| !call.opaque);
        let mut changes = Vec::new();
        let edits = incoming.edits(old, new)?;
        let replaced: HashSet<_> = edits.values().filter_map(|edit| edit.before.as_ref()).collect();
        // A file that moved with its directory keeps its times, which may be older than the old scan.
        let was_moved = |path: &str, edit: &Edit| {
            let is_old =
                || repo.root().join(path).symlink_metadata().is_ok_and(|file| !old.is_older_than(&file));
            edit.after
                .as_ref()
                .is_some_and(|after| replaced.contains(after) || (edit.before.is_some() && is_old()))
        };
        for (path, edit) in &edits {
            let mut parts = incoming.split(objects, path, edit);
            // If a version was staged and then overwritten, record that version as a step within the change.
            if let Some(staged) = new.newly_staged(old, path)
                && let Some(last) =
                    parts.last_mut().filter(|it| !it.is_by_git && it.edit.before.as_ref() != Some(staged))
            {
                let after = last.edit.after.replace(staged.clone());
                let edit = Edit { before: Some(staged.clone()), after, ..*edit };
                parts.push(EditPart { edit, is_by_git: false });
            }
            for part in parts {
                let author = if part.is_by_git {
                    Author::Git
                } else {
                    Author::of(repo.root(), path, batches, observer)
                };
                changes.push(AuthoredEdit {
                    permissions: old.permissions(path),
                    permissions_after: new.permissions(path),
                    is_likely_users: (are_all_known && matches!(author, Author::Presumed(_)))
                        || (predates(repo.root(), path, batches) && !was_moved(path, edit)),
                    is_unproven: !observer.is_in_turn
                        && matches!(author, Author::Named(_) | Author::Presumed(_)),
                    ..AuthoredEdit::new(path.clone(), part.edit, author)
                });
            }
        }
        Ok(changes)
    }

    /// The files where the calls changed only permission bits, and only bits that git does not record.
    fn permission_changes(self, batches: &[RunningBatch]) -> Vec<FileChange> {
        let Self { repo, old, new, .. } = self;
        let mut changes = Vec::new();
        for path in old.other_permissions(new) {
            let (Some(version), Some(absolute)) =
                (repo.version_at(old, path), AbsPath::from_native(&repo.root().join(path)))
            else {
                continue;
            };
            if repo.version_at(new, path).as_ref() == Some(&version) && !predates(repo.root(), path, batches)
            {
                let [before, after] = [old, new].map(|scan| {
                    Some(FileState { version: version.clone(), permissions: scan.permissions(path) })
                });
                changes.push(FileChange { path: absolute, before, after, took_user_work: false });
            }
        }
        changes
    }
}
