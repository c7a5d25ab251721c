//! Decides whose work a version is, and whether a checkpoint can hold that version.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;

use super::Simulation;
use super::state::Work;
use crate::checkpoint::{Owner, Owners, Saver, TreeRecord, VersionAuthors};
use crate::paths::{self, AbsPath};
use crate::session::undo_root;
use crate::system::repository::Repository;

/// The times of files lag behind the clock by up to this much.
const CLOCK_TICK_MILLIS: i64 = 4;

/// The checkpoint record of each working tree, by its root.
pub type Records = BTreeMap<AbsPath, Rc<Record>>;

/// The checkpoint record of one working tree. Each field is read when it is first needed.
#[derive(Default)]
pub struct Record {
    owners: OnceCell<Owners>,
    versions: OnceCell<VersionAuthors>,
    saver: OnceCell<Saver>,
}

impl Simulation<'_> {
    /// Whether it is proven that agents made all of `work`.
    pub(super) fn is_agents(&self, work: &Work) -> bool {
        let (root, record) = self.record_of(work);
        if self.on_disk_at_first.contains(work) {
            let owners = record.owners.get_or_init(|| Owners::load(&root));
            // An agent's backup of a user's file counts as the agent's work, as long as the original still exists.
            let is_spare_copy = || {
                owners
                    .files_at(&work.version)
                    .any(|path| *path != *work.path && self.still_holds(&path, work))
                    && self.ask_journal(work, |versions, path| {
                        versions.was_created_by_agent(path, &work.version)
                    })
            };
            match owners.of(&root.join(&work.path), &work.version) {
                Owner::Agent => return true,
                Owner::Unknown if self.is_new(&work.path) => return true,
                Owner::User if is_spare_copy() => return true,
                Owner::Unknown | Owner::User => {}
            }
        }
        self.ask_journal(work, |versions, path| versions.is_agents(path, &work.version))
    }

    /// Whether the file at `path` has the same content as `work` after the steps so far.
    fn still_holds(&self, path: &str, work: &Work) -> bool {
        match self.state.files.get(path) {
            Some(file) => {
                file.disk.work().is_some_and(|own| *own.path == *path && own.version == work.version)
            }
            None => self.version_of_file(work, path).as_deref() == Some(&work.version),
        }
    }

    /// The version that the file at `path` would have in the repository of `work`.
    fn version_of_file(&self, work: &Work, path: &str) -> Option<String> {
        self.repository_around(work)?.repo.version_of_file(path.as_ref())
    }

    /// Whether the index of the working tree at `root` may hold work that is nowhere else. This opens no repository.
    pub(super) fn may_have_only_staged(&self, root: &AbsPath) -> bool {
        let record = Rc::clone(self.records.borrow_mut().entry(root.clone()).or_default());
        record.owners.get_or_init(|| Owners::load(root)).may_have_only_staged()
    }

    /// Whether `work` exists only in the index. This is false if an agent has edited the staged file, since a
    /// checkpoint then holds the file's earlier content.
    pub(super) fn is_only_staged(&self, work: &Work) -> bool {
        let Some(repository) = self.repository_around(work) else { return false };
        let relative = repository.relative(&work.path);
        repository.only_staged().is_ok_and(|paths| paths.iter().any(|path| path == relative))
            && !self.ask_journal(work, |versions, path| versions.only_agents_changed(path, &work.version))
    }

    /// Whether the file `backup` is an earlier version of `work`, and only agents have changed the file since.
    pub(super) fn keeps_users_part(&self, work: &Work, backup: &str) -> bool {
        let (root, record) = self.record_of(work);
        let Some(version) = self.version_of_file(work, backup) else { return false };
        let owners = record.owners.get_or_init(|| Owners::load(&root));
        owners.files_at(&work.version).any(|path| *path == *work.path)
            && self.ask_journal(work, |versions, path| versions.only_agents_changed(path, &version))
    }

    /// Whether `work` could be recovered. Work in a commit or a stash always can be, since git keeps it for weeks.
    pub(super) fn can_hold(&self, work: &Work) -> bool {
        let (root, record) = self.record_of(work);
        let saver = || record.saver.get_or_init(|| Saver::new(&root, self.system.undo.max_size));
        !self.on_disk_at_first.contains(work)
            || (self.system.undo.enabled && saver().can_hold(&root.join(&work.path)))
    }

    /// Whether `path` was created after the session began to write. Where no scan looks, such a
    /// file counts as an agent's.
    pub(super) fn is_new(&self, path: &str) -> bool {
        let created = fs::symlink_metadata(path).and_then(|file| file.created()).ok();
        let created = created.and_then(|time| jiff::Timestamp::try_from(time).ok());
        let began = self.system.session.and_then(|session| session.first_write_at());
        created
            .zip(began)
            .is_some_and(|(created, began)| created.as_millisecond() + CLOCK_TICK_MILLIS >= began)
    }

    fn ask_journal(&self, work: &Work, question: impl Fn(&VersionAuthors, &str) -> bool) -> bool {
        let Some(repository) = self.repository_around(work) else { return false };
        let load =
            || VersionAuthors::load(&TreeRecord::of(&repository.root), &repository.repo).unwrap_or_default();
        question(self.record_of(work).1.versions.get_or_init(load), repository.relative(&work.path))
    }

    fn repository_around(&self, work: &Work) -> Option<&Rc<Repository>> {
        self.repositories.values().rfind(|repository| paths::below(&work.path, &repository.root).is_some())
    }

    /// The record that covers `work`, and its root. The project's record covers files outside any repository.
    fn record_of(&self, work: &Work) -> (AbsPath, Rc<Record>) {
        let repository = self.repository_around(work);
        let root = repository.map_or_else(|| undo_root(self.project, &[], self.facts), |it| it.root.clone());
        let record = Rc::clone(self.records.borrow_mut().entry(root.clone()).or_default());
        (root, record)
    }
}
