//! The git commands that overwrite, remove or move files.

use super::disk::at_or_below;
use super::git::GitCall;
use super::index::Reach;
use super::pathspec::Pathspec;
use super::state::{File, Version};
use super::{NOT_FOLLOWED, Question, Simulation};
use crate::engine::{Fact, FileKind};
use crate::git::NewPath;
use crate::paths;
use crate::system::repository_error;

/// The arguments for overwriting files from a commit.
#[derive(Clone, Copy)]
struct Overwrite<'a> {
    revision: &'a str,
    words: &'a [&'a str],
    /// Tracked files that the commit lacks are removed.
    removes_others: bool,
    sets_index: bool,
}

impl Simulation<'_> {
    pub(super) fn checkout_paths(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = self.revision_and_paths(call)?;
        if words.is_empty() && !call.git.has("--pathspec-from-file") {
            return Ok(());
        }
        let Some(revision) = revision else { return self.overwrite_from_index(call, &words) };
        let removes_others = call.git.has("--no-overlay");
        self.overwrite(call, Overwrite { revision, words: &words, removes_others, sets_index: true })
    }

    pub(super) fn restore_paths(&mut self, call: GitCall) -> Fact<()> {
        let (git, sets_index) = (call.git, call.git.has("-S --staged"));
        let words = &or_current_directory(git.operands());
        let Some(revision) = git.value("-s --source").or(sets_index.then_some("HEAD")) else {
            return self.overwrite_from_index(call, words);
        };
        self.overwrite(call, Overwrite { revision, words, removes_others: !git.has("--overlay"), sets_index })
    }

    pub(super) fn reverse_diff(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = self.revision_and_paths(call)?;
        match revision.or(call.git.has("--cached --staged").then_some("HEAD")) {
            // The step for the program that applies the patch already assumes that any file may be written.
            _ if self.question == Question::Index => Ok(()),
            None => self.overwrite_from_index(call, &words),
            // A patch between two commits holds nothing uncommitted.
            Some(revision) if revision.contains("..") => Ok(()),
            Some(revision) => self.overwrite(
                call,
                Overwrite { revision, words: &words, removes_others: true, sets_index: false },
            ),
        }
    }

    pub(super) fn remove_tracked(&mut self, call: GitCall) -> Fact<()> {
        let pathspec = self.pathspec(call, &call.git.operands());
        let keeps_files = call.git.has("--cached");
        let would_lose = |file: &File| match (file.index != file.head, file.index != file.disk) {
            (is_staged, is_edited) if keeps_files => is_staged && is_edited,
            (is_staged, is_edited) => is_staged || (is_edited && file.disk != Version::Absent),
        };
        let paths = self.select_in_index(call, &pathspec, Reach::Tracked)?;
        let mut tracked = paths.iter().map(|path| &self.state.files[path]).filter(|file| file.is_tracked);
        let is_refused = !call.git.has("-f --force") && tracked.any(would_lose);
        self.expect_matches(&pathspec, Reach::Tracked);
        if is_refused {
            self.may_fail();
        }
        self.update(call, &pathspec, Reach::Staged, |file| {
            if file.is_tracked && !keeps_files {
                file.disk = Version::Absent;
            }
            file.set_index(Version::Absent);
        })
    }

    pub(super) fn move_tracked(&mut self, call: GitCall) -> Fact<()> {
        let words = call.git.operands();
        let Pathspec { mut includes, is_inexact, .. } = self.pathspec(call, &words);
        let is_plain = !is_inexact && includes.iter().all(|item| item.is_literal());
        let destination = includes.pop().filter(|_| is_plain).ok_or(NOT_FOLLOWED)?.base;
        let into_directory = includes.len() > 1
            || words.last().is_some_and(|last| last.ends_with('/'))
            || self.kind(&destination) == Some(FileKind::Directory);
        for source in includes.iter().map(|item| &item.base) {
            let name = if into_directory { paths::file_name(source) } else { "" };
            let target = paths::tidy(&format!("{destination}/{name}"));
            self.load(source)?;
            self.load(&target)?;
            if self.kind(source) == Some(FileKind::File) {
                self.include(source);
            }
            let paths = self.select_in_index(call, &Pathspec::everything_in(source), Reach::Staged)?;
            let is_movable = |file: &File| file.is_tracked && file.disk != Version::Absent;
            if !paths.iter().any(|path| is_movable(&self.state.files[path]))
                || (self.kind(&target).is_some() && !call.git.has("-f --force"))
            {
                self.may_fail();
            }
            for path in paths {
                let rest = paths::below(&path, source).unwrap_or_default();
                let (landing, moved) =
                    (paths::tidy(&format!("{target}/{rest}")), self.state.files[&path].clone());
                // `HEAD` does not have the file at its new path, so committed content counts as newly written there.
                let written = Version::Written(self.next_number());
                let renamed =
                    |it: Version| if matches!(it, Version::Committed(_)) { written.clone() } else { it };
                self.look_up(call, &landing)?;
                self.change(&landing, |file| {
                    file.disk = renamed(moved.disk);
                    (file.index, file.is_tracked) = (renamed(moved.index), moved.is_tracked);
                });
                if let Some(file) = self.state.files.get_mut(&path) {
                    file.disk = Version::Absent;
                    file.set_index(Version::Absent);
                }
            }
            if self.kind(source) == Some(FileKind::Directory) {
                self.remove_all(source);
                self.make(target, FileKind::Directory);
            }
        }
        Ok(())
    }

    pub(super) fn discard_changes(&mut self, call: GitCall) -> Fact<()> {
        let (revision, words) = self.revision_and_paths(call)?;
        // With paths, `checkout` overwrites only those paths, which the `CheckoutPaths` effect handles.
        if !words.is_empty() && call.git.is("checkout") {
            return Ok(());
        }
        let revision = revision.or(words.first().copied()).unwrap_or("HEAD");
        let all = Overwrite { revision, words: &[], removes_others: true, sets_index: true };
        let outcome = if self.question == Question::Losses { self.overwrite(call, all) } else { Ok(()) };
        // Changes to tracked files are discarded whatever the revision is, and nothing is staged afterwards.
        self.update(call, &Pathspec::everything_in(call.root), Reach::Tracked, File::discard)?;
        self.state.staged_directories.clear();
        outcome
    }

    /// `reset --merge` keeps the files that have changes which are not staged.
    pub(super) fn discard_staged(&mut self, call: GitCall) -> Fact<()> {
        self.update(call, &Pathspec::everything_in(call.root), Reach::Staged, |file| {
            if file.disk == file.index || file.disk == Version::Absent || file.is_conflicted {
                file.discard();
            }
        })
    }

    pub(super) fn clean(&mut self, call: GitCall) -> Fact<()> {
        // This also handles the files that `git ls-files --others` lists for another command to delete.
        let (git, is_listing) = (call.git, call.git.is("ls-files"));
        let is_forced =
            git.has("-f --force") || git.command.words.iter().any(|word| word.text.contains("clean."));
        if !is_forced && !is_listing {
            return Ok(());
        }
        if git.value("-e -x -X --exclude --exclude-from").is_some() {
            self.may_do_less();
        }
        let only_ignored = git.has(if is_listing { "-i --ignored" } else { "-X" });
        let takes_ignored =
            only_ignored || if is_listing { !git.has("--exclude-standard") } else { git.has("-x") };
        let repository = self.repository(call.root)?;
        let pathspec = self.pathspec(call, &or_current_directory(git.operands()));
        let directory = self.facts.resolve(&git.command.directory);
        let reach = if takes_ignored { Reach::All } else { Reach::NotIgnored };
        let enters_directories = is_listing || git.has("-d") || !git.operands().is_empty();
        for path in self.select_in_index(call, &pathspec, reach)? {
            let (file, parent) =
                (&self.state.files[&path], path.rsplit_once('/').map_or("", |(parent, _)| parent));
            let may_be_untracked =
                !file.is_tracked || (file.index.is_unknown() && file.head == Version::Absent);
            let is_taken = reach.takes_untracked(file.is_ignored) && (file.is_ignored || !only_ignored);
            let prefix = format!("{}/", repository.relative(parent));
            if may_be_untracked
                && is_taken
                && (enters_directories
                    || parent == directory
                    || repository.index.has(&repository.repo, &prefix).map_err(repository_error)?
                    || at_or_below(&self.state.files, parent).any(|(_, file)| file.is_tracked))
            {
                self.remove_all(&path);
            }
        }
        // With a second `-f`, git also removes nested repositories, which the simulation does not model.
        let forces = git.command.flags.iter().filter(|flag| flag.name == "-f" || flag.name == "--force");
        if forces.count() > 1 { Err(NOT_FOLLOWED) } else { Ok(()) }
    }

    fn overwrite_from_index(&mut self, call: GitCall, words: &[&str]) -> Fact<()> {
        let (repository, pathspec) = (self.repository(call.root)?, self.pathspec(call, words));
        // A file that was written after the index can't be staged as it is. This shortcut avoids reading a large index.
        if self.is_last_step {
            let (repo, paths) = (&repository.repo, self.select(call, &pathspec, Reach::Tracked)?);
            let is_committed = |path| {
                repo.commit_named("HEAD")
                    .is_some_and(|it| matches!(repo.version_at_commit(it, path), Ok(Some(_))))
            };
            if paths.iter().all(|path| {
                let relative = repository.relative(path);
                !self.state.files[path].is_looked_up
                    && repo.is_newer_than_index(relative)
                    && is_committed(relative)
            }) {
                paths.iter().for_each(|path| self.write_file(path));
                return Ok(());
            }
        }
        self.expect_matches(&pathspec, Reach::Tracked);
        self.update(call, &pathspec, Reach::Tracked, |file| {
            // In a conflict, taking one side loses nothing, since both sides are in commits.
            if file.is_tracked && !file.is_conflicted {
                file.disk = file.index.clone();
            }
        })
    }

    fn overwrite(&mut self, call: GitCall, overwrite: Overwrite) -> Fact<()> {
        let Overwrite { revision, words, removes_others, sets_index } = overwrite;
        let (repository, pathspec) = (self.repository(call.root)?, self.pathspec(call, words));
        let source = match revision {
            "HEAD" | "@" => None,
            // Another commit may bring files that the model lacks.
            _ if self.question == Question::Index => return Err(NOT_FOLLOWED),
            _ => Some(self.tip(call, revision)?),
        };
        let in_source = |path: &str| match source.as_ref().and_then(|tip| tip.commits.first()) {
            Some(commit) => repository.repo.version_at_commit(*commit, path).map_err(repository_error),
            None => Ok(None),
        };
        for item in pathspec.includes.iter().filter(|_| source.is_some()) {
            self.load_from(call.root, &item.base, &|new: NewPath| in_source(new.path) != Ok(None))?;
        }
        self.expect_matches(&pathspec, Reach::Tracked);
        for path in self.select_in_index(call, &pathspec, Reach::Tracked)? {
            let version = match &source {
                None => self.state.files[&path].head.clone(),
                Some(tip) => match tip.work.iter().rfind(|work| *work.path == *path) {
                    Some(work) => Version::Committed(work.version.clone()),
                    None => in_source(repository.relative(&path))?
                        .map_or(Version::Absent, |it| Version::Committed(it.into())),
                },
            };
            self.change(&path, |file| {
                if version != Version::Absent || (removes_others && file.is_tracked) {
                    file.disk = version.clone();
                    if sets_index {
                        file.set_index(version);
                    }
                }
            });
        }
        Ok(())
    }
}

fn or_current_directory(words: Vec<&str>) -> Vec<&str> {
    if words.is_empty() { vec!["."] } else { words }
}
