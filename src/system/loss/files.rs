//! Removing, replacing, copying and moving files.

use std::fs;

use super::disk::File;
use super::glob::SOME_NAMES;
use super::{Simulation, Work};
use crate::effects::{PathUse, Transfer, TransferKind};
use crate::engine::{Fact, FactError, FileKind};
use crate::loss::Step;
use crate::paths::{self, AbsPath};
use crate::text::is_known;

/// Larger files are taken to differ, without being read.
const MAX_COMPARED_BYTES: u64 = 16 << 20;

fn is_exact(used: &PathUse) -> bool {
    !(used.glob && used.path.ends_with(SOME_NAMES))
}

impl Simulation<'_> {
    pub(super) fn remove(&mut self, used: &PathUse) -> Fact<()> {
        let mut dropped = Vec::new();
        for path in self.expand(used)? {
            if used.recursive || self.kind(&path) != Some(FileKind::Directory) {
                dropped.extend(self.remove_tree(&path)?);
            }
        }
        self.lose(dropped, is_exact(used));
        Ok(())
    }

    /// Gives the work that was at or below `path`.
    pub(super) fn remove_tree(&mut self, path: &str) -> Fact<Vec<Work>> {
        if self.kind(path).is_none() {
            return Ok(Vec::new());
        }
        for root in self.load(path)? {
            self.lose_repository(&root)?;
        }
        Ok(self.disk.remove(path))
    }

    pub(super) fn replace(&mut self, used: &PathUse) -> Fact<()> {
        let mut dropped = Vec::new();
        for path in self.expand(used)? {
            let path = self.facts.resolve(&path);
            if self.kind(&path) != Some(FileKind::Directory) {
                self.load(&path)?;
                dropped.extend(self.disk.put(&path, None));
                self.disk.make(path, FileKind::File);
            }
        }
        self.lose(dropped, is_exact(used));
        Ok(())
    }

    /// Whether something is where `transfer` leads, or may be.
    pub(super) fn may_overwrite(&self, transfer: &Transfer) -> bool {
        let source = &transfer.source;
        let is_plain = !source.glob && is_known(&source.path) && is_known(&transfer.destination);
        !is_plain || self.target(transfer, &source.path).is_some_and(|target| self.kind(&target).is_some())
    }

    /// Where `source` would land. `None` if the directory to put it in does not exist.
    fn target(&self, transfer: &Transfer, source: &str) -> Option<String> {
        let destination = self.facts.resolve(&transfer.destination);
        if self.kind(&destination) == Some(FileKind::Directory) {
            let name = if transfer.only_contents { "" } else { paths::file_name(source) };
            return Some(paths::tidy(&format!("{destination}/{name}")));
        }
        let needs_directory =
            transfer.destination.ends_with('/') && self.kind(source) != Some(FileKind::Directory);
        let has_parent = self.kind(&paths::tidy(&format!("{destination}/.."))) == Some(FileKind::Directory);
        // Only a copy writes through a link.
        let is_copy = transfer.kind == TransferKind::Copy;
        (has_parent && !needs_directory)
            .then(|| if is_copy { destination } else { self.resolve_parent(&transfer.destination) })
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer, step: &Step) -> Fact<()> {
        if !is_known(&transfer.destination) {
            return Err(FactError::Undetermined("which files this is about"));
        }
        // Whatever an unknown source is, it takes the place of a file.
        let destination = self.facts.resolve(&transfer.destination);
        if !is_known(&transfer.source.path)
            && step.destroys
            && self.kind(&destination) == Some(FileKind::File)
        {
            return self.replace(&PathUse { path: transfer.destination.clone(), ..PathUse::default() });
        }
        let mut dropped = Vec::new();
        for source in self.expand(&transfer.source)? {
            let source =
                if transfer.kind == TransferKind::Move { source } else { self.facts.resolve(&source) };
            let Some(target) = self.target(transfer, &source).filter(|target| *target != source) else {
                continue;
            };
            // A source that is not there may be remote, or be made by an earlier command.
            let likely = if transfer.only_contents { FileKind::Directory } else { FileKind::File };
            let kind = self.kind(&source).unwrap_or(likely);
            let is_blocked = match (kind, self.kind(&target)) {
                (FileKind::Directory, _) if transfer.kind == TransferKind::Link => true,
                (FileKind::Directory, _) if !transfer.source.recursive => true,
                (_, None) => false,
                (FileKind::File, Some(FileKind::File)) => !step.destroys,
                (FileKind::Directory, Some(FileKind::Directory)) => transfer.kind == TransferKind::Move,
                _ => true,
            };
            if !is_blocked {
                dropped.extend(self.transfer_one(transfer.kind, [&source, &target], kind, step)?);
            }
        }
        self.lose(dropped, is_exact(&transfer.source));
        Ok(())
    }

    /// Gives the work that is overwritten.
    fn transfer_one(
        &mut self,
        how: TransferKind,
        [source, target]: [&str; 2],
        kind: FileKind,
        step: &Step,
    ) -> Fact<Vec<Work>> {
        let rebase =
            |path: &str, from, to| paths::tidy(&format!("{to}/{}", paths::below(path, from).unwrap_or("")));
        self.load(target)?;
        let (mut dropped, mut restored) = (Vec::new(), Vec::new());
        for (path, file) in self.disk.files_below(target).into_iter().filter(|_| step.destroys) {
            let incoming = rebase(&path, target, source);
            let is_replaced =
                kind == FileKind::File || how == TransferKind::Mirror || self.kind(&incoming).is_some();
            let is_unchanged = how != TransferKind::Link
                && *file.work.path == *path
                && (has_same_content(&incoming, &path) || self.keeps_users_part(&file.work, &incoming));
            if is_unchanged {
                restored.push(path);
            } else if is_replaced {
                dropped.extend(self.disk.put(&path, None));
            }
        }

        // A copy of a link keeps nothing safe, and a failure to look only means that no copy is counted.
        let is_needed = !self.is_last_step || !dropped.is_empty();
        if how != TransferKind::Link && is_needed && self.load(source).is_ok() {
            for (path, file) in self.disk.files_below(source) {
                let copy = File { is_doubtful: file.is_doubtful || step.is_conditional, ..file };
                let landing = rebase(&path, source, target);
                if self.disk.work_at(&landing).is_none() || restored.contains(&landing) {
                    self.disk.put(&landing, Some(copy.clone()));
                }
                if how == TransferKind::Move && step.is_conditional {
                    self.disk.put(&path, Some(copy));
                }
            }
        }
        if kind == FileKind::Directory && self.kind(&format!("{source}/.git")) == Some(FileKind::Directory) {
            self.new_repositories.extend(AbsPath::new(target));
        }
        if how == TransferKind::Move && !step.is_conditional {
            self.disk.remove(source);
        }
        self.disk.make(target.to_owned(), kind);
        Ok(dropped)
    }
}

fn has_same_content(left: &str, right: &str) -> bool {
    let size = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
    size(left).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && size(right) == Some(bytes))
        && fs::read(left).is_ok_and(|content| fs::read(right).is_ok_and(|other| content == other))
}
