//! Making, applying and dropping stashes.

use std::cell::RefMut;

use super::disk::File;
use super::index::{IndexEntry, Reach};
use super::repository::{GitCall, NOT_FOLLOWED, Repository};
use super::{Simulation, Work};
use crate::engine::Fact;
use crate::loss::{Loss, LostItem};
use crate::system::repository_error;

#[derive(Debug, Clone)]
pub struct Stash {
    /// Where a file has two versions, the one from the disk comes before the staged one.
    pub work: Vec<Work>,
    /// The paths that were staged as new files. `None` for a stash from before the call.
    added: Option<Vec<String>>,
}

impl Repository {
    /// The latest comes first.
    fn stashes(&self) -> Fact<RefMut<'_, Vec<Stash>>> {
        let mut stashes = self.stashes.borrow_mut();
        if stashes.is_none() {
            let mut found = Vec::new();
            for id in self.repo.stashes().map_err(repository_error)? {
                let files = self.repo.stashed_files(id).map_err(repository_error)?;
                let work = files.iter().map(|(path, version)| Work::new(&self.root, path, version)).collect();
                found.push(Stash { work, added: None });
            }
            *stashes = Some(found);
        }
        Ok(RefMut::map(stashes, Option::get_or_insert_default))
    }
}

impl GitCall<'_> {
    /// The position of the stash that the command names.
    fn stash_position(self) -> Fact<usize> {
        let name = self.git.operands().first().copied().unwrap_or("0");
        let number = name.strip_prefix("stash@{").and_then(|rest| rest.strip_suffix('}')).unwrap_or(name);
        let count = self.repository.stashes()?.len();
        number.parse().ok().filter(|position| *position < count).ok_or(NOT_FOLLOWED)
    }
}

impl Simulation<'_> {
    pub(super) fn push_stash(&mut self, call: GitCall) -> Fact<()> {
        let GitCall { git, repository } = call;
        let operands = git.operands();
        let words = match operands.split_first() {
            Some((&"save", _)) => &[],
            Some((&"push", words)) => words,
            _ => &operands[..],
        };
        let pathspec = self.pathspec(call, words);
        if !pathspec.is_exact {
            repository.has_unknown_history.set(true);
            return Ok(());
        }
        let reach = match () {
            () if git.has("-a --all") => Reach::All,
            () if git.has("-u --include-untracked") => Reach::NotIgnored,
            () => Reach::Tracked,
        };
        let files = self.reached(repository, &pathspec, reach)?;
        let mut work: Vec<Work> = files.iter().filter_map(|(path, _)| self.disk.put(path, None)).collect();
        let mut added = Vec::new();
        for (path, staged) in repository.staged_work(&pathspec)? {
            if git.has("-k --keep-index") {
                self.disk
                    .put(&path, Some(File { work: staged.clone(), is_ignored: false, is_doubtful: false }));
            } else {
                repository.reset_entry(&path)?;
            }
            added.extend((!repository.is_in_head(&path)?).then_some(path));
            work.push(staged);
        }
        // With nothing to stash, git makes no entry. A deleted file would be something, but is not in the model.
        if work.is_empty() {
            return Ok(());
        }
        repository.stashes()?.insert(0, Stash { work, added: Some(added) });
        Ok(())
    }

    pub(super) fn apply_stash(&mut self, call: GitCall) -> Fact<()> {
        let position = call.stash_position()?;
        let Stash { work, added } = call.repository.stashes()?[position].clone();
        let mut is_followed = added.is_some() && !call.git.has("--index");
        for work in work {
            let path = work.path.clone();
            self.load(&path)?;
            match self.disk.work_at(&path) {
                None => _ = self.disk.put(&path, Some(File { work, is_ignored: false, is_doubtful: false })),
                Some(there) => is_followed &= *there == work,
            }
        }
        for path in added.iter().flatten() {
            if let Some(work) = self.disk.work_at(path) {
                call.repository.set_entry(path, IndexEntry::Changed(work.clone()));
            }
        }
        if !is_followed {
            call.repository.has_unknown_files.set(true);
        }
        Ok(())
    }

    pub(super) fn drop_stash(&mut self, call: GitCall) -> Fact<()> {
        let position = call.stash_position()?;
        let stash = call.repository.stashes()?.remove(position);
        // A `pop` drops only a stash that it has applied.
        if call.git.command.operands[1].text == "pop" {
            Ok(())
        } else {
            self.lose_stash(call, stash, position)
        }
    }

    pub(super) fn clear_stashes(&mut self, call: GitCall) -> Fact<()> {
        let stashes = std::mem::take(&mut *call.repository.stashes()?);
        stashes
            .into_iter()
            .enumerate()
            .try_for_each(|(position, stash)| self.lose_stash(call, stash, position))
    }

    fn lose_stash(&mut self, call: GitCall, stash: Stash, position: usize) -> Fact<()> {
        if stash.added.is_some() {
            self.lose(stash.work, true);
            return Ok(());
        }
        // A stash that was applied may live on in the files, or in a commit.
        let (repository, mut dropped) = (call.repository, Vec::new());
        let head = repository.repo.commit_named("HEAD").ok_or(NOT_FOLLOWED)?;
        for work in stash.work {
            self.load(&work.path)?;
            let committed = repository.repo.version_at_commit(head, repository.relative(&work.path));
            if committed.map_err(repository_error)?.as_deref() != Some(&work.version) {
                dropped.push(work);
            }
        }
        let lost = self.without_a_copy(dropped);
        if !lost.is_empty() {
            let is_agents = lost.iter().all(|work| self.is_agents(work));
            self.losses.push(Loss {
                item: LostItem::Stash(position),
                is_agents,
                is_recoverable: true,
                is_certain: true,
            });
        }
        Ok(())
    }
}
