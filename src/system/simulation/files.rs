//! Writing, removing, replacing, copying and moving files.

use std::fs;

use super::Simulation;
use super::state::Version;
use crate::effects::{Access, Command, PathUse, Transfer, TransferKind};
use crate::engine::{Fact, FactError, FileKind, directory_of, only_touches};
use crate::loss::Step;
use crate::paths::{self, AbsPath};
use crate::text::is_known;

/// Larger files are taken to differ, without being read.
const MAX_COMPARED_BYTES: u64 = 16 << 20;

impl Simulation<'_> {
    /// Notes that `command` changes `used`. To predict the index, the kind of change does not matter.
    pub(super) fn write(&mut self, used: &PathUse, command: Option<&Command>) {
        let path = self.facts.resolve(&used.path);
        // The destination of a move or a copy is taken to be a directory if any of the command's paths is a directory.
        let others = command.iter().flat_map(|command| &command.paths).filter(|_| used.recursive);
        let mut all = others.map(|other| other.path.as_str()).chain([path.as_str()]);
        if used.glob || !is_known(&path) {
            if let Some(directory) = directory_of(&path, self.project) {
                self.write_anything_below(directory);
            }
        } else if used.access == Access::Delete {
            self.remove_all(&path);
        } else if paths::below(&path, self.project).is_none_or(|rest| rest.starts_with(".git/")) {
            // Git can't stage a path that is outside the project or inside `.git`.
        } else if all.any(|path| self.kind(path) == Some(FileKind::Directory)) {
            self.write_anything_below(&path);
        } else if !only_touches(used, command) || self.kind(&path).is_none() {
            self.write_file(&path);
        }
    }

    pub(super) fn write_file(&mut self, path: &str) {
        let written = Version::Written(self.next_number());
        self.change(path, |file| file.disk = written);
    }

    /// Makes the content of each clean file below `directory` unknown. A changed file is assumed to stay changed.
    pub(super) fn write_anything_below(&mut self, directory: &str) {
        let unknown = Version::Unknown(self.next_number(), Vec::new());
        for (path, file) in &mut self.state.files {
            if file.is_looked_up && file.disk == file.head && paths::below(path, directory).is_some() {
                file.disk = unknown.clone();
            }
        }
        self.state.written_directories.insert(directory.to_owned());
    }

    pub(super) fn remove(&mut self, used: &PathUse) -> Fact<()> {
        for path in self.expand(used)? {
            if used.recursive || self.kind(&path) != Some(FileKind::Directory) {
                self.remove_tree(&path)?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_tree(&mut self, path: &str) -> Fact<()> {
        if self.kind(path).is_some() {
            for root in self.load(path)? {
                self.lose_repository(&root)?;
            }
            self.remove_all(path);
        }
        Ok(())
    }

    pub(super) fn replace(&mut self, used: &PathUse) -> Fact<()> {
        for path in self.expand(used)? {
            let path = self.facts.resolve(&path);
            if self.kind(&path) != Some(FileKind::Directory) {
                self.load(&path)?;
                self.write_file(&path);
                self.make(path, FileKind::File);
            }
        }
        Ok(())
    }

    /// Whether something exists, or may exist, at the destination of `transfer`.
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
        // Even if the source is unknown, it replaces a file at the destination.
        let destination = self.facts.resolve(&transfer.destination);
        if !is_known(&transfer.source.path)
            && step.destroys
            && self.kind(&destination) == Some(FileKind::File)
        {
            return self.replace(&PathUse { path: transfer.destination.clone(), ..PathUse::default() });
        }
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
                self.transfer_one(transfer.kind, [&source, &target], kind, step)?;
            }
        }
        Ok(())
    }

    fn transfer_one(
        &mut self,
        how: TransferKind,
        [source, target]: [&str; 2],
        kind: FileKind,
        step: &Step,
    ) -> Fact<()> {
        let rebase =
            |path: &str, from, to| paths::tidy(&format!("{to}/{}", paths::below(path, from).unwrap_or("")));
        self.load(target)?;
        let mut restored = Vec::new();
        for (path, file) in self.work_below(target).into_iter().filter(|_| step.destroys) {
            let incoming = rebase(&path, target, source);
            let is_replaced =
                kind == FileKind::File || how == TransferKind::Mirror || self.kind(&incoming).is_some();
            let own = file.disk.work().filter(|work| *work.path == *path && how != TransferKind::Link);
            if own
                .is_some_and(|it| has_same_content(&incoming, &path) || self.keeps_users_part(it, &incoming))
            {
                restored.push(path);
            } else if is_replaced {
                self.write_file(&path);
            }
        }

        // A link does not count as a copy of the work. Nor does a source that can't be read.
        let overwritten = self.dropped.len();
        if how != TransferKind::Link && (!self.is_last_step || overwritten > 0) && self.load(source).is_ok() {
            for (path, file) in self.work_below(source) {
                let landing = rebase(&path, source, target);
                self.change(&landing, |there| {
                    if there.disk.possible_work().is_empty() || restored.contains(&landing) {
                        there.disk = file.disk;
                    }
                });
            }
        }
        if kind == FileKind::Directory && self.kind(&format!("{source}/.git")) == Some(FileKind::Directory) {
            self.new_trees.extend(AbsPath::new(target).map(|root| (root, true)));
        }
        if how == TransferKind::Move {
            self.remove_all(source);
        }
        // Work that was moved, or replaced by a backup of itself, is not lost.
        self.dropped.truncate(overwritten);
        self.make(target.to_owned(), kind);
        Ok(())
    }
}

fn has_same_content(left: &str, right: &str) -> bool {
    let size = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
    size(left).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && size(right) == Some(bytes))
        && fs::read(left).is_ok_and(|content| fs::read(right).is_ok_and(|other| content == other))
}
