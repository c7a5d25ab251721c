//! The git commands that overwrite or remove files.

use super::Simulation;
use super::disk::File;
use super::index::{IndexEntry, Reach};
use super::pathspec::Pathspec;
use super::refs::Tip;
use super::repository::{GitCall, NOT_FOLLOWED};
use crate::engine::Fact;
use crate::git::NewPath;
use crate::paths;
use crate::system::repository_error;

/// Overwriting files from a commit.
struct Overwrite<'a> {
    source: &'a Tip,
    pathspec: &'a Pathspec,
    /// Tracked files that the source lacks are removed.
    removes_others: bool,
    resets_index: bool,
}

impl Simulation<'_> {
    pub(super) fn checkout_paths(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = call.revision_and_paths()?;
        if words.is_empty() && !call.git.has("--pathspec-from-file") {
            return Ok(());
        }
        let pathspec = &self.pathspec(call, &words);
        let Some(revision) = revision else { return self.overwrite_from_index(call, pathspec) };
        let (source, removes_others) = (&call.tip(revision)?, call.git.has("--no-overlay"));
        self.overwrite(call, &Overwrite { source, pathspec, removes_others, resets_index: true })
    }

    pub(super) fn restore_paths(&mut self, call: GitCall) -> Fact<()> {
        let git = call.git;
        let directory = self.facts.resolve(&git.command.directory);
        let pathspec = &Pathspec::new(git, &git.operands(), &directory, &call.repository.root, self.facts);
        let resets_index = git.has("-S --staged");
        let Some(revision) = git.value("-s --source").or(resets_index.then_some("HEAD")) else {
            return self.overwrite_from_index(call, pathspec);
        };
        let (source, removes_others) = (&call.tip(revision)?, !git.has("--overlay"));
        self.overwrite(call, &Overwrite { source, pathspec, removes_others, resets_index })
    }

    pub(super) fn reverse_diff(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = call.revision_and_paths()?;
        let pathspec = &self.pathspec(call, &words);
        match revision.or(call.git.has("--cached --staged").then_some("HEAD")) {
            None => self.overwrite_from_index(call, pathspec),
            // A patch between two commits holds nothing uncommitted.
            Some(revision) if revision.contains("..") => Ok(()),
            Some(revision) => {
                let source = &call.tip(revision)?;
                self.overwrite(
                    call,
                    &Overwrite { source, pathspec, removes_others: true, resets_index: false },
                )
            }
        }
    }

    pub(super) fn remove_tracked(&mut self, call: GitCall) -> Fact<()> {
        let (source, pathspec) = (&Tip::default(), &self.pathspec(call, &call.git.operands()));
        self.overwrite(call, &Overwrite { source, pathspec, removes_others: true, resets_index: true })
    }

    pub(super) fn discard_changes(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = call.revision_and_paths()?;
        // With paths, `checkout` overwrites only those.
        if !words.is_empty() && call.git.subcommand() == "checkout" {
            return Ok(());
        }
        let revision = revision.or(words.first().copied()).unwrap_or("HEAD");
        // Tracked changes go whatever the revision is.
        let found = call.tip(revision);
        let (source, pathspec) = (&found.clone().unwrap_or_default(), &self.pathspec(call, &[]));
        self.overwrite(call, &Overwrite { source, pathspec, removes_others: true, resets_index: true })?;
        found.map(drop)
    }

    /// `reset --merge` keeps the files that have changes which are not staged.
    pub(super) fn discard_staged(&mut self, call: GitCall) -> Fact<()> {
        let (repository, pathspec) = (call.repository, self.pathspec(call, &[]));
        let mut dropped = Vec::new();
        for (path, file) in self.reached(repository, &pathspec, Reach::Tracked)? {
            if [IndexEntry::Changed(file.work), IndexEntry::Conflicted].contains(&repository.entry(&path)?) {
                dropped.extend(self.disk.put(&path, None));
                repository.reset_entry(&path)?;
            }
        }
        self.lose(dropped, true);
        Ok(())
    }

    pub(super) fn clean(&mut self, call: GitCall) -> Fact<()> {
        let GitCall { git, repository } = call;
        let is_forced =
            git.has("-f --force") || git.command.words.iter().any(|word| word.text.contains("clean."));
        if !is_forced {
            return Ok(());
        }
        let (directory, words) = (self.facts.resolve(&git.command.directory), git.operands());
        let pathspec = Pathspec::new(git, &words, &directory, &repository.root, self.facts);
        let reach = if git.has("-x -X") { Reach::All } else { Reach::NotIgnored };
        let enters_directories = git.has("-d") || !words.is_empty();
        let mut dropped = Vec::new();
        for (path, file) in self.reached(repository, &pathspec, reach)? {
            let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
            let is_in_reach = enters_directories || parent == directory || repository.tracks_below(parent)?;
            if repository.entry(&path)? == IndexEntry::Absent
                && is_in_reach
                && (file.is_ignored || !git.has("-X"))
            {
                dropped.extend(self.disk.remove(&path));
            }
        }
        self.lose(dropped, pathspec.is_exact && !git.has("-e --exclude"));
        // A second `-f` takes the repositories inside, too.
        let forces =
            git.command.flags.iter().filter(|flag| flag.name == "-f" || flag.name == "--force").count();
        if forces > 1 { Err(NOT_FOLLOWED) } else { Ok(()) }
    }

    fn overwrite_from_index(&mut self, call: GitCall, pathspec: &Pathspec) -> Fact<()> {
        let repository = call.repository;
        let is_tracked = |new: NewPath| repository.index.has(&repository.repo, new.path).unwrap_or(true);
        let mut dropped = Vec::new();
        for (path, file) in self.selected(repository, pathspec, &is_tracked)? {
            // What was written after the index is not staged. Knowing that spares reading a large index.
            let is_unstaged = self.is_last_step
                && repository.index_changes.borrow().is_empty()
                && repository.repo.is_newer_than_index(repository.relative(&path))
                && repository.is_in_head(&path)?;
            match if is_unstaged { IndexEntry::Clean } else { repository.entry(&path)? } {
                IndexEntry::Changed(staged) => {
                    dropped.extend(self.disk.put(&path, Some(File { work: staged, ..file })));
                }
                // Taking one side is how a conflict gets resolved, and both sides are in commits.
                IndexEntry::Conflicted | IndexEntry::Absent => {}
                IndexEntry::Clean => dropped.extend(self.disk.put(&path, None)),
            }
        }
        self.lose(dropped, pathspec.is_exact);
        Ok(())
    }

    fn overwrite(&mut self, call: GitCall, overwrite: &Overwrite) -> Fact<()> {
        let Overwrite { source, pathspec, removes_others, resets_index } = *overwrite;
        let repository = call.repository;
        let repo = &repository.repo;
        let version_in_source = |path: &str| match source.commits.first() {
            Some(commit) => repo.version_at_commit(*commit, path).map_err(repository_error),
            None => Ok(None),
        };
        let wanted = |new: NewPath| {
            version_in_source(new.path) != Ok(None) || repository.index.has(repo, new.path).unwrap_or(true)
        };
        let is_overwritten = |path: &str| -> Fact<bool> {
            Ok(version_in_source(repository.relative(path))?.is_some()
                || source.work.iter().any(|work| *work.path == *path)
                || (removes_others && repository.entry(path)? != IndexEntry::Absent))
        };

        let mut dropped = Vec::new();
        let mut reset = Vec::new();
        for (path, _) in self.selected(repository, pathspec, &wanted)? {
            if is_overwritten(&path)? {
                dropped.extend(self.disk.put(&path, None));
                reset.push(path);
            }
        }
        if resets_index {
            for (path, work) in repository.staged_work(pathspec)? {
                if is_overwritten(&path)? {
                    dropped.push(work);
                    reset.push(path);
                }
            }
            reset.iter().try_for_each(|path| repository.reset_entry(path))?;
        }
        dropped.retain(|work| {
            let own = paths::below(&work.path, &repository.root);
            own.is_none_or(|own| version_in_source(own).ok().flatten().as_deref() != Some(&work.version))
        });
        self.lose(dropped, pathspec.is_exact);
        Ok(())
    }
}
