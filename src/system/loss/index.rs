//! Staging, unstaging and committing.

use super::disk::File;
use super::pathspec::Pathspec;
use super::repository::{GitCall, NOT_FOLLOWED, Repository};
use super::{Simulation, Work};
use crate::engine::Fact;
use crate::git::{NewPath, Staged};
use crate::system::repository_error;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum IndexEntry {
    Absent,
    /// It is tracked, and nothing uncommitted is staged.
    Clean,
    Changed(Work),
    Conflicted,
}

/// The files that a command reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Tracked,
    NotIgnored,
    All,
}

impl Repository {
    pub fn entry(&self, path: &str) -> Fact<IndexEntry> {
        if let Some(changed) = self.index_changes.borrow().get(path) {
            return Ok(changed.clone());
        }
        let relative = self.relative(path);
        Ok(match self.index.staged(&self.repo, relative).map_err(repository_error)? {
            Staged::Absent => IndexEntry::Absent,
            Staged::AsCommitted | Staged::Intended => IndexEntry::Clean,
            Staged::Changed(version) => IndexEntry::Changed(Work::new(&self.root, relative, &version)),
            Staged::Conflicted => IndexEntry::Conflicted,
        })
    }

    pub fn set_entry(&self, path: &str, entry: IndexEntry) {
        self.index_changes.borrow_mut().insert(path.to_owned(), entry);
    }

    /// Makes the entry what it is in `HEAD`.
    pub fn reset_entry(&self, path: &str) -> Fact<()> {
        let is_committed = self.is_in_head(path)?;
        self.set_entry(path, if is_committed { IndexEntry::Clean } else { IndexEntry::Absent });
        Ok(())
    }

    pub fn is_in_head(&self, path: &str) -> Fact<bool> {
        if self
            .refs
            .borrow()
            .as_ref()
            .is_some_and(|refs| refs.head_tip().work.iter().any(|it| *it.path == *path))
        {
            return Ok(true);
        }
        let Some(head) = self.repo.commit_named("HEAD") else { return Ok(false) };
        Ok(self.repo.version_at_commit(head, self.relative(path)).map_err(repository_error)?.is_some())
    }

    /// Whether some file below `directory` is tracked.
    pub fn tracks_below(&self, directory: &str) -> Fact<bool> {
        let is_added = |(path, entry): (&String, &IndexEntry)| {
            *entry != IndexEntry::Absent && crate::paths::below(path, directory).is_some()
        };
        let prefix = format!("{}/", self.relative(directory));
        Ok(self.index_changes.borrow().iter().any(is_added)
            || self.index.has(&self.repo, &prefix).map_err(repository_error)?)
    }

    /// The staged work that `pathspec` selects, by path.
    pub fn staged_work(&self, pathspec: &Pathspec) -> Fact<Vec<(String, Work)>> {
        let changes = self.index_changes.borrow();
        let before = self.index.changes(&self.repo).map_err(repository_error)?;
        let before = before.iter().map(|(path, version)| Work::new(&self.root, path, version));
        let mut staged: Vec<_> = before
            .filter(|work| !changes.contains_key(&*work.path))
            .map(|it| (it.path.to_string(), it))
            .collect();
        for (path, entry) in changes.iter() {
            if let IndexEntry::Changed(work) = entry {
                staged.push((path.clone(), work.clone()));
            }
        }
        staged.retain(|(path, _)| pathspec.matches(path));
        Ok(staged)
    }
}

impl Simulation<'_> {
    /// Reads `words`, which default to the whole working tree.
    pub(super) fn pathspec(&self, call: GitCall, words: &[&str]) -> Pathspec {
        let root = &call.repository.root;
        Pathspec::new(call.git, words, root, root, self.facts)
    }

    /// The files with work that `pathspec` selects. Of those that are not in `HEAD`, it looks at the `wanted` ones.
    pub(super) fn selected(
        &mut self,
        repository: &Repository,
        pathspec: &Pathspec,
        wanted: &dyn Fn(NewPath) -> bool,
    ) -> Fact<Vec<(String, File)>> {
        let mut files = Vec::new();
        for base in pathspec.bases() {
            self.load_from(&repository.root, base, wanted)?;
            files.extend(self.disk.files_below(base));
        }
        let is_nested = |path: &str| {
            let mut inner = self.repositories.keys().filter(|root| root.len() > repository.root.len());
            inner.any(|root| crate::paths::below(path, root).is_some())
        };
        files.retain(|(path, _)| pathspec.matches(path) && !is_nested(path));
        Ok(files)
    }

    /// The files with work that `pathspec` selects within `reach`.
    pub(super) fn reached(
        &mut self,
        repository: &Repository,
        pathspec: &Pathspec,
        reach: Reach,
    ) -> Fact<Vec<(String, File)>> {
        let takes_untracked =
            |is_ignored: bool| reach == Reach::All || (reach == Reach::NotIgnored && !is_ignored);
        let wanted = |new: NewPath| {
            takes_untracked(new.is_ignored)
                || repository.index.has(&repository.repo, new.path).unwrap_or(true)
        };
        let mut reached = Vec::new();
        for (path, file) in self.selected(repository, pathspec, &wanted)? {
            if takes_untracked(file.is_ignored) || repository.entry(&path)? != IndexEntry::Absent {
                reached.push((path, file));
            }
        }
        Ok(reached)
    }

    pub(super) fn stage(&mut self, call: GitCall) -> Fact<()> {
        let GitCall { git, repository } = call;
        let words = git.operands();
        if words.is_empty() && !git.has("-A --all -u --update --pathspec-from-file") {
            return Ok(());
        }
        let reach = match () {
            () if git.has("-u --update") => Reach::Tracked,
            () if git.has("-f --force") => Reach::All,
            () => Reach::NotIgnored,
        };
        let pathspec = self.pathspec(call, &words);
        if !git.has("-N --intent-to-add") {
            return self.stage_files(repository, &pathspec, reach);
        }
        for (path, _) in self.reached(repository, &pathspec, reach)? {
            if repository.entry(&path)? == IndexEntry::Absent {
                repository.set_entry(&path, IndexEntry::Clean);
            }
        }
        Ok(())
    }

    fn stage_files(&mut self, repository: &Repository, pathspec: &Pathspec, reach: Reach) -> Fact<()> {
        if !pathspec.is_exact {
            return Err(NOT_FOLLOWED);
        }
        for (path, _) in repository.staged_work(pathspec)? {
            repository.set_entry(&path, IndexEntry::Clean);
        }
        for (path, file) in self.reached(repository, pathspec, reach)? {
            repository.set_entry(&path, IndexEntry::Changed(file.work));
        }
        Ok(())
    }

    pub(super) fn unstage(&mut self, call: GitCall, words: &[&str]) -> Fact<()> {
        let pathspec = self.pathspec(call, words);
        if !pathspec.is_exact || call.git.has("-s --source") {
            return Err(NOT_FOLLOWED);
        }
        let repository = call.repository;
        let mut paths: Vec<String> =
            repository.staged_work(&pathspec)?.into_iter().map(|(path, _)| path).collect();
        paths.extend(
            self.reached(repository, &pathspec, Reach::NotIgnored)?.into_iter().map(|(path, _)| path),
        );
        paths.iter().try_for_each(|path| repository.reset_entry(path))
    }

    pub(super) fn untrack(&mut self, call: GitCall) -> Fact<()> {
        let pathspec = self.pathspec(call, &call.git.operands());
        for (path, _) in self.reached(call.repository, &pathspec, Reach::Tracked)? {
            call.repository.set_entry(&path, IndexEntry::Absent);
        }
        if pathspec.is_exact { Ok(()) } else { Err(NOT_FOLLOWED) }
    }

    /// Going back to another commit turns what came after it into uncommitted changes, which is not followed.
    pub(super) fn reset(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = call.revision_and_paths()?;
        if revision.is_some_and(|revision| !["HEAD", "@"].contains(&revision)) {
            call.repository.has_unknown_history.set(true);
            return Err(NOT_FOLLOWED);
        }
        if call.git.has("--soft") { Ok(()) } else { self.unstage(call, &words) }
    }

    pub(super) fn commit(&mut self, call: GitCall) -> Fact<()> {
        let GitCall { git, repository } = call;
        let words = git.operands();
        let named = self.pathspec(call, &words);
        if git.has("-a --all --pathspec-from-file") || !words.is_empty() {
            self.stage_files(repository, &named, Reach::Tracked)?;
        }
        let committed = if git.has("-i --include") { self.pathspec(call, &[]) } else { named };
        let staged = repository.staged_work(&committed)?;
        let mut refs = repository.refs()?;
        let tip = refs.head_tip_mut();
        tip.is_extended = true;
        for (path, work) in staged {
            repository.set_entry(&path, IndexEntry::Clean);
            if self.disk.work_at(&path) == Some(&work) {
                self.disk.put(&path, None);
            }
            tip.work.push(work);
        }
        Ok(())
    }

    pub(super) fn save_patch(&mut self, call: GitCall) -> Fact<()> {
        let (_, words) = call.revision_and_paths()?;
        let pathspec = self.pathspec(call, &words);
        let has_two_revisions = words.iter().any(|word| word.contains("..") && !word.contains("../"));
        if pathspec.is_exact && !has_two_revisions {
            let saved = self.reached(call.repository, &pathspec, Reach::Tracked)?;
            self.in_patches.extend(saved.into_iter().map(|(_, file)| file.work));
        }
        Ok(())
    }
}
