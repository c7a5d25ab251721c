//! The model of the disk: where work is, and what the call has made and removed so far.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use super::{Simulation, Work};
use crate::engine::{Fact, FactError, FileKind, repository_of_path};
use crate::git::NewPath;
use crate::loss::{Loss, LostItem};
use crate::paths::{self, AbsPath, generated};
use crate::system::repository_error;

/// How many files outside any repository are looked at for one path.
const MAX_PLAIN_FILES: usize = 20_000;

#[derive(Debug, Default)]
pub struct DiskModel {
    /// `None` where the call has removed or replaced the work, so that it is not loaded again.
    files: BTreeMap<String, Option<File>>,
    /// The work that was on the disk before the call.
    loaded: HashSet<Work>,
    /// What the call has made, or with `None`, removed.
    kinds: BTreeMap<String, Option<FileKind>>,
    pub has_temporary_directory: bool,
}

#[derive(Debug, Clone)]
pub struct File {
    pub work: Work,
    pub is_ignored: bool,
    /// It is here only if a conditional command runs, or only if one doesn't.
    pub is_doubtful: bool,
}

fn at_or_below<'a, T>(
    map: &'a BTreeMap<String, T>,
    path: &'a str,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    let with_prefix = map.range(path.to_owned()..).take_while(move |(key, _)| key.starts_with(path));
    with_prefix.filter(move |(key, _)| paths::below(key, path).is_some())
}

impl DiskModel {
    pub fn files_below(&self, path: &str) -> Vec<(String, File)> {
        at_or_below(&self.files, path)
            .filter_map(|(path, file)| Some((path.clone(), file.clone()?)))
            .collect()
    }

    pub fn work_at(&self, path: &str) -> Option<&Work> {
        Some(&self.files.get(path)?.as_ref()?.work)
    }

    /// Whether `work` was on the disk before the call.
    pub fn held_at_first(&self, work: &Work) -> bool {
        self.loaded.contains(work)
    }

    /// Whether the call has left the file at `path` alone so far.
    pub fn still_holds(&self, path: &str) -> bool {
        self.files.get(path).is_none_or(|file| file.as_ref().is_some_and(|file| *file.work.path == *path))
    }

    pub fn kept_work(&self) -> impl Iterator<Item = &Work> {
        self.files.values().flatten().filter(|file| !file.is_doubtful).map(|file| &file.work)
    }

    /// Gives the work that was at `path`.
    pub fn put(&mut self, path: &str, file: Option<File>) -> Option<Work> {
        Some(self.files.insert(path.to_owned(), file)??.work)
    }

    /// The paths at or below `path` that the call has made.
    pub fn made_below(&self, path: &str) -> Vec<String> {
        at_or_below(&self.kinds, path)
            .filter(|(_, kind)| kind.is_some())
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn make(&mut self, path: String, kind: FileKind) {
        self.kinds.insert(path, Some(kind));
    }

    pub fn make_directory(&mut self, path: String) {
        self.make(path, FileKind::Directory);
    }

    /// Gives the work that was at or below `path`.
    pub fn remove(&mut self, path: &str) -> Vec<Work> {
        for made in self.made_below(path) {
            self.kinds.remove(&made);
        }
        self.kinds.insert(path.to_owned(), None);
        self.files_below(path).iter().filter_map(|(path, _)| self.put(path, None)).collect()
    }

    fn load(&mut self, work: Work, is_ignored: bool) {
        self.loaded.insert(work.clone());
        self.files.entry(work.path.to_string()).or_insert(Some(File {
            work,
            is_ignored,
            is_doubtful: false,
        }));
    }
}

impl Simulation<'_> {
    /// What is at `path` by now. A link counts as a file.
    pub(super) fn kind(&self, path: &str) -> Option<FileKind> {
        let kinds = &self.disk.kinds;
        if let Some((made, kind)) = at_or_below(kinds, path).find(|(_, kind)| kind.is_some()) {
            return if made == path { *kind } else { Some(FileKind::Directory) };
        }
        if self.disk.work_at(path).is_some() {
            return Some(FileKind::File);
        }
        if self.disk.has_temporary_directory && paths::file_name(path).contains("XXX") {
            return Some(FileKind::Directory);
        }
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        if ends.any(|end| kinds.get(&path[..end]) == Some(&None)) {
            return None;
        }
        let file = fs::symlink_metadata(path).ok()?;
        Some(if file.is_dir() { FileKind::Directory } else { FileKind::File })
    }

    /// Adds the work at or below `path` to the model, and gives the working trees inside it.
    pub(super) fn load(&mut self, path: &str) -> Fact<Vec<AbsPath>> {
        let Ok(file) = fs::symlink_metadata(path) else { return Ok(Vec::new()) };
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

    /// The same within the working tree at `root`, for its committed paths and the `wanted` others.
    pub(super) fn load_from(
        &mut self,
        root: &AbsPath,
        path: &str,
        wanted: &dyn Fn(NewPath) -> bool,
    ) -> Fact<Vec<AbsPath>> {
        if self.is_scratch(root) {
            return Ok(Vec::new());
        }
        let repository = self.repository(root)?;
        let relative = paths::below(path, root).unwrap_or_default();
        let found =
            repository.repo.uncommitted(relative, &repository.index, wanted).map_err(repository_error)?;
        for file in found.files {
            self.disk.load(Work::new(root, &file.path, &file.version), file.is_ignored);
        }
        Ok(found.repositories.iter().map(|inner| root.join(inner)).collect())
    }

    /// Outside a repository, every file is work but those that are temporary or that tools rebuild.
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
            self.disk.load(Work { path: paths::from_native(file.path()).into(), version: "".into() }, false);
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
