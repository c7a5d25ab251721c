//! Loads files into the model, and reads and changes them there.

use std::collections::BTreeMap;
use std::fs;

use super::state::{File, Version, Work};
use super::{Question, Simulation};
use crate::engine::{Fact, FactError, FileKind, UNKNOWN_INDEX, repository_of_path};
use crate::git::NewPath;
use crate::loss::{Loss, LostItem};
use crate::paths::{self, AbsPath, generated};
use crate::system::repository_error;

/// How many files outside any repository are looked at for one path.
const MAX_PLAIN_FILES: usize = 20_000;

pub fn at_or_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    path: &'a str,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    let with_prefix = map.range(path.to_owned()..).take_while(move |(key, _)| key.starts_with(path));
    with_prefix.filter(move |(key, _)| paths::below(key, path).is_some())
}

impl Simulation<'_> {
    /// What is at `path` after the steps so far. A link counts as a file.
    pub(super) fn kind(&self, path: &str) -> Option<FileKind> {
        let (kinds, version) = (&self.state.kinds, self.state.files.get(path).map(|file| &file.disk));
        if let Some((made, kind)) = at_or_below(kinds, path).find(|(_, kind)| kind.is_some()) {
            return if made == path { *kind } else { Some(FileKind::Directory) };
        }
        if version.is_some_and(|version| *version != Version::Absent) {
            return Some(FileKind::File);
        }
        if self.has_temporary_directory && paths::file_name(path).contains("XXX") {
            return Some(FileKind::Directory);
        }
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        if ends.any(|end| kinds.get(&path[..end]) == Some(&None)) {
            return None;
        }
        let is_directory = fs::symlink_metadata(path).ok()?.is_dir();
        if is_directory { Some(FileKind::Directory) } else { version.is_none().then_some(FileKind::File) }
    }

    pub(super) fn make(&mut self, path: String, kind: FileKind) {
        self.state.kinds.insert(path, Some(kind));
    }

    /// The files at or below `path` that may hold work.
    pub(super) fn work_below(&self, path: &str) -> Vec<(String, File)> {
        let files =
            at_or_below(&self.state.files, path).filter(|(_, it)| !it.disk.possible_work().is_empty());
        files.map(|(path, file)| (path.clone(), file.clone())).collect()
    }

    pub(super) fn next_number(&mut self) -> usize {
        self.versions_made += 1;
        self.versions_made
    }

    /// Applies `change` to the file at `path`, and notes the work that this drops.
    pub(super) fn change(&mut self, path: &str, change: impl FnOnce(&mut File)) {
        self.include(path);
        let Some(file) = self.state.files.get_mut(path) else { return };
        let before = file.clone();
        change(file);
        let missing = self.paths.flow.and_then(|flow| flow.missing_file.as_ref());
        for (old, new) in [(&before.disk, &file.disk), (&before.index, &file.index)] {
            let is_kept = |work: &&Work| {
                *new == Version::Committed(work.version.clone())
                    || missing.is_some_and(|it| *work.path == *path && self.facts.resolve(it) == path)
            };
            if old != new {
                self.dropped.extend(old.possible_work().iter().filter(|work| !is_kept(work)).cloned());
            }
        }
    }

    /// Removes everything at or below `path`.
    pub(super) fn remove_all(&mut self, path: &str) {
        let files: Vec<String> = at_or_below(&self.state.files, path).map(|(path, _)| path.clone()).collect();
        for file in &files {
            self.change(file, |file| file.disk = Version::Absent);
        }
        let made: Vec<String> = at_or_below(&self.state.kinds, path).map(|(path, _)| path.clone()).collect();
        for made in &made {
            self.state.kinds.remove(made);
        }
        self.state.kinds.insert(path.to_owned(), None);
    }

    /// Adds `path` to the model if it is missing. The caller must already have loaded any work at that path.
    pub(super) fn include(&mut self, path: &str) {
        if self.state.files.contains_key(path) {
            return;
        }
        let is_written = self.state.written_directories.iter().any(|it| paths::below(path, it).is_some());
        let disk = match self.kind(path) {
            Some(FileKind::File) => Version::Unread,
            None if is_written => Version::Unknown(self.next_number(), Vec::new()),
            _ => Version::Absent,
        };
        self.insert(path, &File { disk, ..File::default() });
    }

    fn insert(&mut self, path: &str, file: &File) {
        for state in self.all_states() {
            state.files.entry(path.to_owned()).or_insert_with(|| file.clone());
        }
    }

    fn insert_work(&mut self, work: Work, is_ignored: bool) {
        self.insert(&work.path, &File { disk: Version::Work(work.clone()), is_ignored, ..File::default() });
        self.on_disk_at_first.insert(work);
    }

    /// Loads every file of the working tree that git tracks or does not ignore.
    pub(super) fn load_all(&mut self) -> Fact<()> {
        // If there is no `.git` yet, the call itself makes the repository, and its index is unknown.
        self.facts.kind(&self.project.join(".git"))?.ok_or(UNKNOWN_INDEX)?;
        for status in self.repository(self.project)?.statuses()? {
            let disk =
                Version::named(status.on_disk.as_deref(), &status.path, status.entry.in_head.as_deref());
            let mut file = File { disk, ..File::default() };
            file.fill_in(&status.path, &status.entry);
            self.state.files.insert(status.path.clone(), file);
        }
        Ok(())
    }

    /// Loads the work at or below `path`, and returns the working trees inside `path`.
    pub(super) fn load(&mut self, path: &str) -> Fact<Vec<AbsPath>> {
        let (Question::Losses, Ok(file)) = (self.question, fs::symlink_metadata(path)) else {
            return Ok(Vec::new());
        };
        let around =
            if file.is_dir() { path } else { path.rsplit_once('/').map_or(path, |(parent, _)| parent) };
        let mut pending = match repository_of_path(&format!("{around}/"), self.facts)? {
            Some(root) if paths::below(path, &root) == Some("") => vec![root],
            Some(root) => self.load_from(&root, path, &|_| true)?,
            None => self.load_plain(path)?,
        };
        let mut inside = Vec::new();
        while let Some(root) = pending.pop() {
            pending.extend(self.load_from(&root, &root, &|_| true)?);
            inside.push(root);
        }
        Ok(inside)
    }

    /// Like `load`, within the working tree at `root`. A path that `HEAD` lacks is loaded only if `wanted` accepts it.
    pub(super) fn load_from(
        &mut self,
        root: &AbsPath,
        path: &str,
        wanted: &dyn Fn(NewPath) -> bool,
    ) -> Fact<Vec<AbsPath>> {
        if self.question != Question::Losses || self.is_scratch(root) {
            return Ok(Vec::new());
        }
        let repository = self.repository(root)?;
        let relative = paths::below(path, root).unwrap_or_default();
        let found =
            repository.repo.uncommitted(relative, &repository.index, wanted).map_err(repository_error)?;
        for file in found.files {
            self.insert_work(Work::new(root, &file.path, &file.version), file.is_ignored);
        }
        Ok(found.repositories.iter().map(|inner| root.join(inner)).collect())
    }

    /// Loads files outside any repository. Every such file counts as work, unless it is temporary or tools rebuild it.
    fn load_plain(&mut self, path: &str) -> Fact<Vec<AbsPath>> {
        let mut repositories = Vec::new();
        if self.is_temporary(path) {
            return Ok(repositories);
        }
        let mut is_rebuilt = |entry: &walkdir::DirEntry| {
            let path = paths::from_native(entry.path());
            let own = paths::below(&path, self.project).or_else(|| paths::below(&path, self.facts.home()));
            let own = own.unwrap_or(paths::file_name(&path));
            if !entry.file_type().is_dir() {
                return generated::is_output(own) || generated::is_installed_program(&path);
            }
            let is_repository = entry.path().join(".git").exists();
            repositories.extend(AbsPath::new(&path).filter(|_| is_repository));
            is_repository
                || generated::is_output(&format!("{own}/"))
                || generated::MARKERS.iter().any(|marker| entry.path().join(marker).exists())
        };
        let walk = walkdir::WalkDir::new(path).follow_root_links(false).into_iter();
        let entries = walk.filter_entry(|entry| !is_rebuilt(entry)).flatten();
        let files: Vec<_> =
            entries.filter(|entry| entry.file_type().is_file()).take(MAX_PLAIN_FILES).collect();
        for file in &files {
            self.insert_work(
                Work { path: paths::from_native(file.path()).into(), version: "".into() },
                false,
            );
        }
        if files.len() == MAX_PLAIN_FILES {
            return Err(FactError::new(path, format_args!("it holds more than {MAX_PLAIN_FILES} files")));
        }
        Ok(repositories)
    }

    /// Records the loss of the commits that only the repository at `root` has.
    pub(super) fn lose_repository(&mut self, root: &AbsPath) -> Fact<()> {
        let git = root.join(".git");
        if self.is_scratch(root) || self.facts.kind(&git)? != Some(FileKind::Directory) || self.is_new(&git) {
            return Ok(());
        }
        let repo = &self.repository(root)?.repo;
        let refs = repo.refs().map_err(repository_error)?;
        let tips = |prefix: &str| -> Vec<_> {
            refs.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, tip)| *tip).collect()
        };
        let count = repo
            .commits_only_in(&tips("refs/heads/"), &tips("refs/remotes/"))
            .map_err(repository_error)?
            .len();
        if count > 0 {
            let item =
                LostItem::Commits { branch: format!("the branches of {}", paths::file_name(root)), count };
            self.losses.push(Loss { item, is_agents: false, is_recoverable: false, is_certain: true });
        }
        Ok(())
    }
}
