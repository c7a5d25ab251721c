//! What git's subcommands do to the model of a working tree.

use super::UNKNOWN_INDEX;
use super::model::{File, Model, Version, overlap};
use crate::effects::Operand;
use crate::engine::facts::{Fact, FileKind, Revision};
use crate::engine::forecast::git_command::GitCommand;
use crate::engine::forecast::pathspec::Pathspec;
use crate::engine::forecast::step::LEAVES_FILES_ALONE;
use crate::paths;
use crate::text::is_known;

/// With these, a person or a file chooses what is taken.
const CHOOSES_LATER: &str = "-p --patch --interactive --pathspec-from-file";

/// Whether a commit takes anything but the index as it is.
pub fn takes_from_disk(commit: GitCommand) -> bool {
    !commit.operands.is_empty() || commit.has("-a --all -o --only") || commit.has(CHOOSES_LATER)
}

fn stage(file: &mut File) {
    file.index = file.disk.clone();
    file.is_tracked = file.index != Version::Absent;
}

fn stage_if_tracked(file: &mut File) {
    if file.is_tracked {
        stage(file);
    }
}

fn unstage(file: &mut File) {
    file.index = file.head.clone();
    file.is_tracked = file.index != Version::Absent;
}

fn restore(file: &mut File) {
    if file.is_tracked {
        file.disk = file.index.clone();
    }
}

fn discard(file: &mut File) {
    if file.is_tracked || file.head != Version::Absent {
        file.disk = file.head.clone();
    }
    unstage(file);
}

impl Model<'_> {
    pub fn run_git(&mut self, git: GitCommand) -> Fact<()> {
        self.is_certain &= !git.has(CHOOSES_LATER);
        match git.subcommand {
            "add" | "stage" => self.add(git)?,
            "commit" => self.commit(git)?,
            "rm" => self.remove(git),
            "mv" => self.rename(git)?,
            "reset" => self.reset(git)?,
            "restore" => self.restore(git)?,
            "checkout" | "switch" => self.checkout(git)?,
            "stash" => self.stash(git)?,
            "apply" if !git.has("--cached --index -3 --3way") => self.write_anything_below(self.root),
            "clean" => {
                self.is_certain = false;
                self.update(
                    |_| true,
                    |file| file.disk = if file.is_tracked { file.disk.clone() } else { Version::Absent },
                );
            }
            // These commit what they bring.
            "pull" | "merge" | "rebase" | "cherry-pick" | "revert" | "am"
                if !git.has("-n --no-commit --squash --continue --abort --skip") => {}
            "init" | "clone" => {}
            _ if git.is(LEAVES_FILES_ALONE) => {}
            _ => return Err(UNKNOWN_INDEX),
        }
        Ok(())
    }

    /// Makes the index what `commit` would take. Returns the files that it is limited to, if it is.
    pub fn stage_for_commit(&mut self, commit: GitCommand) -> Fact<Option<Pathspec>> {
        if commit.has("--pathspec-from-file") {
            return Err(UNKNOWN_INDEX);
        }
        self.is_certain &= !commit.has(CHOOSES_LATER);
        let pathspec = self.pathspec(commit.operands, commit.command);
        let names_files = !commit.operands.is_empty();
        if names_files || commit.has("-a --all") || commit.has(CHOOSES_LATER) {
            self.update(|path| pathspec.matches(path), stage_if_tracked);
        }
        if commit.has("-i --include") || !(names_files || commit.has("-o --only")) {
            return Ok(None);
        }
        if pathspec.is_approximate {
            return Err(UNKNOWN_INDEX);
        }
        self.update(|path| !names_files || !pathspec.matches(path), |file| file.index = file.head.clone());
        Ok(Some(pathspec))
    }

    fn commit(&mut self, git: GitCommand) -> Fact<()> {
        let before = self.files.clone();
        let only = self.stage_for_commit(git)?;
        self.update(|_| true, |file| file.head = file.index.clone());
        match only {
            // What else was staged stays so.
            Some(pathspec) => {
                for (path, old) in
                    before.into_iter().filter(|(path, _)| git.operands.is_empty() || !pathspec.matches(path))
                {
                    self.files.insert(path, old);
                }
            }
            None if self.is_certain => self.staged_directories.clear(),
            None => {}
        }
        Ok(())
    }

    fn add(&mut self, git: GitCommand) -> Fact<()> {
        let (only_tracked, is_forced) = (git.has("-u --update --renormalize"), git.has("-f --force"));
        if git.operands.is_empty() && !only_tracked && !git.has("-A --all -i") && !git.has(CHOOSES_LATER) {
            return Ok(());
        }
        self.is_certain &= !git.has("-i -e --edit --chmod --refresh");
        let pathspec = self.pathspec(git.operands, git.command);
        let mut directories = Vec::new();
        for item in pathspec.includes() {
            let kind = self.moment.facts.kind(&item.base)?;
            let holds_files = || self.files.keys().any(|path| *path != item.base && item.matches(path));
            if !item.is_literal() || kind == Some(FileKind::Directory) || holds_files() {
                directories.push(item.base.as_str());
            } else if paths::below(&item.base, self.root).is_some() {
                self.insert(&item.base)?;
                // A program may have made a directory of that name.
                directories.extend(
                    self.files[&item.base]
                        .disk
                        .is_unknown()
                        .then_some(item.base.as_str())
                        .filter(|_| kind.is_none()),
                );
            }
        }
        self.expect_matches(git, &pathspec);
        if pathspec.includes().is_empty() {
            directories.push(self.root.as_str());
        }
        for directory in directories.into_iter().filter(|_| !only_tracked) {
            let written = self.written_directories.iter().filter_map(|written| overlap(written, directory));
            self.staged_directories.extend(written.chain(is_forced.then_some(directory)).map(str::to_owned));
        }
        let (only_intends, keeps_removed) =
            (git.has("-N --intent-to-add"), git.has("--no-all --ignore-removal"));
        self.update(
            |path| pathspec.matches(path),
            |file| {
                let is_taken = file.is_tracked || (!only_tracked && (is_forced || !file.is_ignored));
                if is_taken && only_intends && file.disk != Version::Absent {
                    file.is_tracked = true;
                } else if is_taken && !(keeps_removed && file.disk == Version::Absent) {
                    stage(file);
                }
            },
        );
        Ok(())
    }

    /// Git does nothing at all if an operand matches no file.
    fn expect_matches(&mut self, git: GitCommand, pathspec: &Pathspec) {
        let counts = |file: &File| file.is_tracked || (git.is("add stage") && file.disk != Version::Absent);
        let all_match = pathspec
            .includes()
            .iter()
            .all(|item| self.files.iter().any(|(path, file)| counts(file) && item.matches(path)));
        self.is_certain &= all_match || self.moment.requires_success(git.command);
    }

    fn remove(&mut self, git: GitCommand) {
        let pathspec = self.pathspec(git.operands, git.command);
        self.expect_matches(git, &pathspec);
        let keeps_files = git.has("--cached");
        let is_refused = |file: &File| match (file.index != file.head, file.index != file.disk) {
            (is_staged, is_edited) if keeps_files => is_staged && is_edited,
            (is_staged, is_edited) => is_staged || (is_edited && file.disk != Version::Absent),
        };
        let may_fail = !git.has("-f --force")
            && self
                .files
                .iter()
                .any(|(path, file)| file.is_tracked && pathspec.matches(path) && is_refused(file));
        self.is_certain &= !may_fail || self.moment.requires_success(git.command);
        self.update(
            |path| pathspec.matches(path),
            |file| {
                if file.is_tracked && !keeps_files {
                    file.disk = Version::Absent;
                }
                (file.index, file.is_tracked) = (Version::Absent, false);
            },
        );
    }

    fn rename(&mut self, git: GitCommand) -> Fact<()> {
        let pathspec = self.pathspec(git.operands, git.command);
        let Some((destination, sources)) = pathspec.includes().split_last() else {
            return Err(UNKNOWN_INDEX);
        };
        if !pathspec.includes().iter().all(|item| item.is_literal()) {
            return Err(UNKNOWN_INDEX);
        }
        let destination = &destination.base;
        let into_directory = sources.len() > 1
            || git.operands.last().is_some_and(|last| last.text.ends_with('/'))
            || self.moment.facts.kind(destination)? == Some(FileKind::Directory);
        for source in sources {
            let name = if into_directory { paths::file_name(&source.base) } else { "" };
            let mut moves = Vec::new();
            for (path, file) in &self.files {
                if let Some(rest) = paths::below(path, &source.base).filter(|_| file.disk != Version::Absent)
                {
                    moves.push((paths::tidy(&format!("{destination}/{name}/{rest}")), file.clone()));
                }
            }
            let is_taken =
                |path: &String| self.files.get(path).is_some_and(|file| file.disk != Version::Absent);
            let may_fail = !moves.iter().any(|(_, file)| file.is_tracked)
                || moves.iter().any(|(path, _)| is_taken(path));
            self.is_certain &= !may_fail || self.moment.requires_success(git.command);
            self.update(
                |path| source.matches(path),
                |file| *file = File { head: file.head.clone(), ..File::default() },
            );
            for (target, moved) in moves {
                self.files.entry(target.clone()).or_default();
                // Unchanged files share one version, which must not make the moved one look unchanged here.
                let written = Version::Written(self.next_number());
                let renamed = |version: &Version| {
                    if *version == Version::Stored(String::new()) { written.clone() } else { version.clone() }
                };
                let moved = File { index: renamed(&moved.index), disk: renamed(&moved.disk), ..moved };
                self.update(
                    |path| path == target,
                    |file| *file = File { head: file.head.clone(), ..moved.clone() },
                );
            }
        }
        Ok(())
    }

    fn reset(&mut self, git: GitCommand) -> Fact<()> {
        let (revision, operands) = self.revision_and_paths(git)?;
        let stays = revision.is_none_or(|revision| revision == "HEAD");
        if git.has("--merge --keep") || (!stays && (git.has("--soft") || !operands.is_empty())) {
            return Err(UNKNOWN_INDEX);
        }
        if git.has("--soft") {
            return Ok(());
        }
        let pathspec = self.pathspec(operands, git.command);
        self.update(|path| pathspec.matches(path), if git.has("--hard") { discard } else { unstage });
        if operands.is_empty() && self.is_certain {
            self.staged_directories.clear();
        }
        if !stays && !git.has("--hard") {
            self.write_anything_below(self.root);
        }
        Ok(())
    }

    fn restore(&mut self, git: GitCommand) -> Fact<()> {
        if git.value("-s --source").is_some_and(|source| source != "HEAD")
            || git.has("--ours --theirs -m --merge")
        {
            return Err(UNKNOWN_INDEX);
        }
        let pathspec = self.pathspec(git.operands, git.command);
        self.expect_matches(git, &pathspec);
        let change: fn(&mut File) = match (git.has("-S --staged"), git.has("-W --worktree")) {
            (true, true) => discard,
            (true, false) => unstage,
            _ if git.has("-s --source") => {
                |file| file.disk = if file.is_tracked { file.head.clone() } else { file.disk.clone() }
            }
            _ => restore,
        };
        self.update(|path| pathspec.matches(path), change);
        Ok(())
    }

    /// A switch carries uncommitted changes along, or fails.
    fn checkout(&mut self, git: GitCommand) -> Fact<()> {
        if git.has("-f --force --discard-changes -m --merge --orphan --ours --theirs") {
            return Err(UNKNOWN_INDEX);
        }
        if git.is("switch") || git.new_branch().is_some() {
            return Ok(());
        }
        let (revision, operands) = self.revision_and_paths(git)?;
        if operands.is_empty() {
            return Ok(());
        }
        let pathspec = self.pathspec(operands, git.command);
        self.expect_matches(git, &pathspec);
        let change: fn(&mut File) = match revision {
            None => restore,
            Some("HEAD") => |file| {
                if file.head != Version::Absent {
                    discard(file);
                }
            },
            Some(_) => return Err(UNKNOWN_INDEX),
        };
        self.update(|path| pathspec.matches(path), change);
        Ok(())
    }

    fn stash(&mut self, git: GitCommand) -> Fact<()> {
        match git.operand(0) {
            Some("drop" | "clear") => return Ok(()),
            None | Some("push") if git.operands.len() <= 1 && !git.has("-k --keep-index -S --staged") => {}
            _ => return Err(UNKNOWN_INDEX),
        }
        let takes_untracked = git.has("-u --include-untracked -a --all");
        self.update(
            |_| true,
            |file| {
                file.is_tracked |= takes_untracked && !file.is_ignored;
                discard(file);
            },
        );
        Ok(())
    }

    /// Without `--`, the first operand is a revision unless it names a file and nothing else.
    fn revision_and_paths<'g>(&self, git: GitCommand<'g>) -> Fact<(Option<&'g str>, &'g [Operand])> {
        if let Some((before, after)) = git.split_at_dashes() {
            return Ok((before.first().map(|revision| revision.text.as_str()), after));
        }
        let Some((first, rest)) = git.operands.split_first() else { return Ok((None, &[])) };
        if !is_known(&first.text) {
            return Err(UNKNOWN_INDEX);
        }
        let path = self.moment.facts.resolve(&paths::join(&git.command.directory, &first.text));
        let is_path = (first.text.contains(['*', ':'])
            || self.files.keys().any(|file| paths::below(file, &path).is_some()))
            && self.moment.facts.working_tree(self.root)?.revision(&first.text)? == Revision::Missing;
        Ok(if is_path { (None, git.operands) } else { (Some(&first.text), rest) })
    }
}
