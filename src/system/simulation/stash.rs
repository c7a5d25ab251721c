//! Making, applying and dropping stashes.

use super::git::GitCall;
use super::index::Reach;
use super::state::{File, Stash, Version, Work};
use super::{NOT_FOLLOWED, Simulation};
use crate::engine::Fact;
use crate::loss::{Loss, LostItem};
use crate::system::repository_error;

impl Simulation<'_> {
    /// The repository's stashes, latest first. They are loaded when first needed.
    fn stashes(&mut self, call: GitCall) -> Fact<&mut Vec<Stash>> {
        if self.history(call.root).stashes.is_none() {
            let (repo, mut found) = (&self.repository(call.root)?.repo, Vec::new());
            for id in repo.stashes().map_err(repository_error)? {
                let files =
                    repo.stashed_files(id).map_err(repository_error)?.into_iter().map(|(path, it)| {
                        let work = Work::new(call.root, &path, &it);
                        (work.path.to_string(), File { disk: Version::Work(work), ..File::default() })
                    });
                found.push(Stash { files: files.collect(), is_old: true });
            }
            for state in self.all_states() {
                state.histories.entry(call.root.clone()).or_default().stashes = Some(Ok(found.clone()));
            }
        }
        self.history(call.root).stashes.as_mut().and_then(|it| it.as_mut().ok()).ok_or(NOT_FOLLOWED)
    }

    /// The position of the stash that the command names.
    fn stash_position(&mut self, call: GitCall) -> Fact<usize> {
        let name = call.git.operands().first().copied().unwrap_or("0");
        let number = name.strip_prefix("stash@{").and_then(|rest| rest.strip_suffix('}')).unwrap_or(name);
        let count = self.stashes(call)?.len();
        number.parse().ok().filter(|position| *position < count).ok_or(NOT_FOLLOWED)
    }

    pub(super) fn push_stash(&mut self, call: GitCall) -> Fact<()> {
        let (git, operands) = (call.git, call.git.operands());
        let words = match operands.split_first() {
            Some((&"save", _)) => &[],
            Some((&"push", words)) => words,
            _ => &operands[..],
        };
        let reach = match () {
            () if git.has("-a --all") => Reach::All,
            () if git.has("-u --include-untracked") => Reach::NotIgnored,
            () => Reach::Tracked,
        };
        let (pathspec, mut files) = (self.pathspec(call, words), Vec::new());
        let paths = self.select_in_index(call, &pathspec, reach)?;
        if !words.is_empty() {
            self.expect_matches(&pathspec, reach);
        }
        for path in paths {
            self.change(&path, |file| {
                let before = file.clone();
                if git.has("-k --keep-index") && file.is_tracked {
                    file.disk = file.index.clone();
                } else {
                    file.is_tracked |= reach.takes_untracked(file.is_ignored);
                    file.discard();
                }
                if before != *file || before.index != before.head {
                    files.push((path.clone(), before));
                }
            });
        }
        // With nothing to stash, git makes no entry.
        if !files.is_empty() {
            self.stashes(call)?.insert(0, Stash { files, is_old: false });
        }
        Ok(())
    }

    pub(super) fn apply_stash(&mut self, call: GitCall, drops_it: bool) -> Fact<()> {
        let position = self.stash_position(call)?;
        let stashes = self.stashes(call)?;
        let Stash { files, is_old } =
            if drops_it { stashes.remove(position) } else { stashes[position].clone() };
        let mut is_followed = !is_old;
        for (path, stashed) in files {
            self.load(&path)?;
            if drops_it && !call.git.has("--index") {
                self.dropped.extend_from_slice(stashed.index.possible_work());
            }
            self.change(&path, |file| {
                is_followed &= file.disk == file.head || file.disk == stashed.disk;
                if file.disk.possible_work().is_empty() {
                    file.disk = stashed.disk;
                }
                // Without `--index`, only new files are staged again.
                if call.git.has("--index") && !is_old {
                    file.set_index(stashed.index);
                } else if stashed.is_tracked && stashed.head == Version::Absent {
                    file.set_index(file.disk.clone());
                }
            });
        }
        if is_followed { Ok(()) } else { Err(NOT_FOLLOWED) }
    }

    pub(super) fn drop_stash(&mut self, call: GitCall) -> Fact<()> {
        let position = self.stash_position(call)?;
        let stash = self.stashes(call)?.remove(position);
        self.lose_stash(call, &stash, position)
    }

    pub(super) fn clear_stashes(&mut self, call: GitCall) -> Fact<()> {
        let stashes = std::mem::take(self.stashes(call)?);
        stashes.iter().enumerate().try_for_each(|(position, stash)| self.lose_stash(call, stash, position))
    }

    fn lose_stash(&mut self, call: GitCall, stash: &Stash, position: usize) -> Fact<()> {
        let versions = stash.files.iter().flat_map(|(_, file)| [&file.disk, &file.index]);
        let stashed = versions.flat_map(Version::possible_work).cloned();
        if !stash.is_old {
            self.dropped.extend(stashed);
            return Ok(());
        }
        // If the stash was applied earlier, its content may still be in the files or in a commit.
        let (repository, mut dropped) = (self.repository(call.root)?, Vec::new());
        let head = repository.repo.commit_named("HEAD").ok_or(NOT_FOLLOWED)?;
        for work in stashed {
            self.load(&work.path)?;
            let committed = repository.repo.version_at_commit(head, repository.relative(&work.path));
            if committed.map_err(repository_error)?.as_deref() != Some(&work.version) {
                dropped.push(work);
            }
        }
        let lost = self.without_a_copy(dropped);
        if !lost.is_empty() {
            let is_agents = lost.iter().all(|work| self.is_agents(work));
            let item = LostItem::Stash(position);
            self.losses.push(Loss { item, is_agents, is_recoverable: true, is_certain: true });
        }
        Ok(())
    }
}
