//! Staging, unstaging and committing.

use super::disk::at_or_below;
use super::git::GitCall;
use super::pathspec::{Item, Pathspec};
use super::state::{File, Version};
use super::{NOT_FOLLOWED, Question, Simulation};
use crate::engine::{Fact, FileKind, directory_of};
use crate::git::NewPath;
use crate::paths;
use crate::system::repository_error;

/// Which files must be loaded for a command. Each variant includes the variants before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Staged,
    Tracked,
    NotIgnored,
    All,
}

impl Reach {
    pub fn takes_untracked(self, is_ignored: bool) -> bool {
        self >= if is_ignored { Self::All } else { Self::NotIgnored }
    }
}

impl Simulation<'_> {
    /// Loads the files within `reach`, and gives the paths in the model that `pathspec` selects.
    pub(super) fn select(&mut self, call: GitCall, pathspec: &Pathspec, reach: Reach) -> Fact<Vec<String>> {
        let repository = self.repository(call.root)?;
        let wanted = |new: NewPath| {
            reach.takes_untracked(new.is_ignored)
                || repository.index.has(&repository.repo, new.path).unwrap_or(true)
        };
        let mut paths = Vec::new();
        for item in &pathspec.includes {
            if reach > Reach::Staged {
                self.load_from(call.root, &item.base, &wanted)?;
            }
            paths.extend(at_or_below(&self.state.files, &item.base).map(|(path, _)| path.clone()));
        }
        let nested: Vec<_> = self.repositories.keys().filter(|root| root.len() > call.root.len()).collect();
        paths.retain(|path| {
            pathspec.matches(path) && nested.iter().all(|root| paths::below(path, root).is_none())
        });
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Like `select`, but also finds files that are only staged, and looks up each file in `HEAD` and the index.
    pub(super) fn select_in_index(
        &mut self,
        call: GitCall,
        pathspec: &Pathspec,
        reach: Reach,
    ) -> Fact<Vec<String>> {
        let repository = self.repository(call.root)?;
        if self.question == Question::Losses {
            for relative in repository.index.staged(&repository.repo).map_err(repository_error)? {
                let path = call.root.join(&relative);
                if pathspec.matches(&path) && !self.state.files.contains_key(path.as_str()) {
                    self.load_from(call.root, &path, &|_| true)?;
                    self.include(&path);
                }
            }
        }
        let paths = self.select(call, pathspec, reach)?;
        paths.iter().try_for_each(|path| self.look_up(call, path))?;
        Ok(paths)
    }

    pub(super) fn look_up(&mut self, call: GitCall, path: &str) -> Fact<()> {
        self.include(path);
        let file = &self.state.files[path];
        if file.is_looked_up {
            return Ok(());
        }
        let was_loaded = file.disk.work().is_some_and(|work| *work.path == *path);
        let repository = self.repository(call.root)?;
        let (repo, relative) = (&repository.repo, repository.relative(path));
        let entry = repository.index.entry(repo, relative).map_err(repository_error)?;
        let is_ignored =
            !was_loaded && !entry.is_tracked && repo.is_ignored(relative).map_err(repository_error)?;
        for file in self.all_states().filter_map(|state| state.files.get_mut(path)) {
            file.is_ignored |= is_ignored;
            file.fill_in(path, &entry);
        }
        Ok(())
    }

    /// Applies `change` to each file that `pathspec` selects.
    pub(super) fn update(
        &mut self,
        call: GitCall,
        pathspec: &Pathspec,
        reach: Reach,
        change: impl Fn(&mut File),
    ) -> Fact<()> {
        for path in self.select_in_index(call, pathspec, reach)? {
            self.change(&path, &change);
        }
        Ok(())
    }

    /// Notes that the command may fail if an argument matches no file. This is known only when all files are loaded.
    pub(super) fn expect_matches(&mut self, pathspec: &Pathspec, reach: Reach) {
        let counts = |file: &File| {
            (file.is_tracked && !(file.index.is_unknown() && file.head == Version::Absent))
                || (reach.takes_untracked(file.is_ignored)
                    && file.disk != Version::Absent
                    && !file.disk.is_unknown())
        };
        let has_match = |item: &Item| {
            at_or_below(&self.state.files, &item.base).any(|(path, file)| counts(file) && item.matches(path))
        };
        if self.question == Question::Index && !pathspec.includes.iter().all(has_match) {
            self.may_fail();
        }
    }

    /// Staging can destroy only what was staged before. So if this is the call's last step, only
    /// staged files are loaded.
    fn reach_for_staging(&self, reach: Reach) -> Reach {
        if self.is_last_step { Reach::Staged } else { reach }
    }

    pub(super) fn stage(&mut self, call: GitCall) -> Fact<()> {
        let (git, words) = (call.git, call.git.operands());
        let reach = match () {
            () if git.has("-u --update --renormalize") => Reach::Tracked,
            () if git.has("-f --force") => Reach::All,
            () => Reach::NotIgnored,
        };
        let takes_all =
            reach == Reach::Tracked || git.has("-A --all --pathspec-from-file") || git.is_interactive();
        if words.is_empty() && !takes_all {
            return Ok(());
        }
        if git.has("--chmod --refresh") {
            self.may_do_less();
        }
        let pathspec = self.pathspec(call, &words);
        if self.question == Question::Index {
            self.prepare_to_stage(call, &pathspec, reach)?;
        }
        let (only_intends, keeps_removed) =
            (git.has("-N --intent-to-add"), git.has("--no-all --ignore-removal"));
        self.update(call, &pathspec, self.reach_for_staging(reach), |file| {
            let is_taken = file.is_tracked || reach.takes_untracked(file.is_ignored);
            if is_taken && only_intends && file.disk != Version::Absent {
                file.is_tracked = true;
            } else if is_taken && !(keeps_removed && file.disk == Version::Absent) {
                file.set_index(file.disk.clone());
            }
        })
    }

    /// Accounts for the files that `pathspec` may select and the model lacks: ignored ones, and those that programs write.
    fn prepare_to_stage(&mut self, call: GitCall, pathspec: &Pathspec, reach: Reach) -> Fact<()> {
        let mut directories = Vec::new();
        for item in &pathspec.includes {
            let kind = self.kind(&item.base);
            let holds_files = at_or_below(&self.state.files, &item.base).any(|(path, _)| *path != item.base);
            let is_directory = !item.is_literal() || kind == Some(FileKind::Directory) || holds_files;
            if !is_directory {
                self.look_up(call, &item.base)?;
            }
            // A program may have made a directory at this path.
            if is_directory || (kind.is_none() && self.state.files[&item.base].disk.is_unknown()) {
                directories.push(item.base.as_str());
            }
        }
        self.select_in_index(call, pathspec, reach)?;
        self.expect_matches(pathspec, reach);
        for directory in directories.into_iter().filter(|_| reach > Reach::Tracked) {
            let written = self.state.written_directories.iter().filter_map(|it| directory_of(it, directory));
            let forced = (reach == Reach::All).then_some(directory);
            self.state.staged_directories.extend(written.chain(forced).map(str::to_owned));
        }
        Ok(())
    }

    pub(super) fn unstage(&mut self, call: GitCall, words: &[&str]) -> Fact<()> {
        let pathspec = self.pathspec(call, words);
        if call.git.is("restore") {
            self.expect_matches(&pathspec, Reach::Tracked);
        }
        // `Reach::Staged` would miss a file that was added with `--intent-to-add`.
        self.update(call, &pathspec, self.reach_for_staging(Reach::Tracked), File::unstage)?;
        if words.is_empty() {
            self.state.staged_directories.clear();
        }
        if call.git.value("-s --source").is_some_and(|source| source != "HEAD") {
            Err(NOT_FOLLOWED)
        } else {
            Ok(())
        }
    }

    pub(super) fn reset(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = self.revision_and_paths(call)?;
        let is_soft = call.git.has("--soft");
        if !is_soft {
            self.unstage(call, &words)?;
        }
        if revision.is_none_or(|revision| ["HEAD", "@"].contains(&revision)) && (!is_soft || words.is_empty())
        {
            return Ok(());
        }
        // A reset to another commit turns the later commits into uncommitted changes, which the model has not loaded.
        self.history(call.root).has_unknown_refs = true;
        self.write_anything_below(call.root);
        if is_soft || !words.is_empty() || self.question == Question::Losses {
            Err(NOT_FOLLOWED)
        } else {
            Ok(())
        }
    }

    /// Stages the files that a commit takes from the working tree, and returns a pathspec for all that it commits.
    pub(super) fn stage_for_commit(&mut self, call: GitCall) -> Fact<Pathspec> {
        let (git, words) = (call.git, call.git.operands());
        if git.has("-o --only") && words.is_empty() {
            return Ok(Pathspec::default());
        }
        let named = self.pathspec(call, &words);
        if git.commits_from_disk() {
            self.update(call, &named, self.reach_for_staging(Reach::Tracked), |file| {
                if file.is_tracked {
                    file.set_index(file.disk.clone());
                }
            })?;
        }
        match () {
            () if git.has("-i --include") => Ok(Pathspec::everything_in(call.root)),
            () if named.is_inexact => Err(NOT_FOLLOWED),
            () => Ok(named),
        }
    }

    pub(super) fn commit(&mut self, call: GitCall) -> Fact<()> {
        let taken = self.stage_for_commit(call)?;
        let mut committed = Vec::new();
        for path in self.select_in_index(call, &taken, Reach::Staged)? {
            self.change(&path, |file| {
                if let Version::Work(work) = file.index.clone() {
                    let version = Version::Committed(work.version.clone());
                    if file.disk == file.index {
                        file.disk = version.clone();
                    }
                    file.index = version;
                    committed.push(work);
                }
                file.head = file.index.clone();
            });
        }
        if call.git.operands().is_empty() && !call.git.has("-o --only") {
            self.state.staged_directories.clear();
        }
        self.extend_head(call, |tip| {
            tip.is_extended = true;
            tip.work.extend(committed);
        })
    }

    pub(super) fn save_patch(&mut self, call: GitCall) -> Fact<()> {
        let Ok((_, words)) = self.revision_and_paths(call) else { return Ok(()) };
        // A patch between two commits holds nothing uncommitted.
        if words.iter().any(|word| word.contains("..") && !word.contains("../")) {
            return Ok(());
        }
        let pathspec = self.pathspec(call, &words);
        for path in self.select_in_index(call, &pathspec, Reach::Tracked)? {
            let file = &self.state.files[&path];
            self.state.in_patches.extend(file.disk.work().filter(|_| file.is_tracked).cloned());
        }
        Ok(())
    }
}
