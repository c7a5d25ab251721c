//! The files that will be staged or changed when a command runs, and what a commit would hold.

mod git;
mod model;

use self::model::{Model, Version};
use super::Moment;
use super::branch::{acts_on, new_tree};
use super::git_command::GitCommand;
use super::step::{self, Step, steps_before};
use crate::effects::Access;
use crate::engine::facts::{Fact, FactError, FileKind, FileSet};
use crate::engine::repository::variable;
use crate::paths::{self, AbsPath};
use crate::text::is_known;

const UNKNOWN_INDEX: FactError = FactError::Undetermined("what will be staged");

/// A set of files, as far as it can be told in advance. All paths are absolute.
#[derive(Debug, Default)]
pub struct Files {
    pub certain: Vec<String>,
    pub possible: Vec<String>,
    /// Any file below these directories is possible too.
    pub directories: Vec<String>,
}

/// A file whose version in a commit differs from that in `HEAD` or on the disk. Versions are those of
/// [`FileStatus`](crate::engine::FileStatus).
#[derive(Debug, Clone, PartialEq)]
pub struct CommittedFile {
    pub path: String,
    pub in_head: Option<String>,
    pub in_commit: Option<String>,
    pub on_disk: Option<String>,
}

/// The files that are staged in the working tree at `root`. For a commit, those that it would take.
pub fn staged(moment: Moment, root: &AbsPath) -> Fact<Files> {
    let steps = steps_before(moment);
    let commit = commit_of(moment, root)?;
    let uses_index_as_it_is = commit.is_none_or(|git| !git::takes_from_disk(git))
        && !steps.iter().any(|step| matches!(step, Step::Git(git) if !git.is(step::LEAVES_FILES_ALONE)));
    if uses_index_as_it_is {
        return Ok(Files {
            certain: moment.facts.files(root, FileSet::Staged)?.to_vec(),
            ..Files::default()
        });
    }
    let model = follow(moment, root, &steps, commit)?;
    let mut files = Files { directories: model.staged_directories, ..Files::default() };
    for (path, file) in model.files.into_iter().filter(|(_, file)| file.index != file.head) {
        let is_certain = !file.index.is_unknown() && !file.head.is_unknown();
        if is_certain { &mut files.certain } else { &mut files.possible }.push(path);
    }
    Ok(files)
}

/// What the commit of `moment` would hold, where that is not as in both `HEAD` and the working tree.
pub fn committed(moment: Moment, root: &AbsPath) -> Fact<Vec<CommittedFile>> {
    let mut model = follow(moment, root, &steps_before(moment), commit_of(moment, root)?)?;
    let mut files = Vec::new();
    for status in moment.facts.working_tree(root)?.status()?.iter() {
        let in_commit = match model.files.remove(&status.path).map(|file| file.index) {
            Some(Version::Stored(version)) => Some(version),
            Some(Version::Absent) | None => None,
            Some(Version::Written(_) | Version::Unknown(_)) => return Err(UNKNOWN_INDEX),
        };
        if in_commit != status.in_head || in_commit != status.on_disk {
            let (in_head, on_disk) = (status.in_head.clone(), status.on_disk.clone());
            files.push(CommittedFile { path: status.path.clone(), in_head, in_commit, on_disk });
        }
    }
    let has_others = model.files.values().any(|file| file.index != Version::Absent);
    if has_others || !model.staged_directories.is_empty() { Err(UNKNOWN_INDEX) } else { Ok(files) }
}

/// The files of `set`, which counts changes, with those that the call writes first.
pub fn changed(moment: Moment, root: &AbsPath, set: FileSet) -> Fact<Files> {
    let facts = moment.facts;
    let only_new = matches!(set, FileSet::Added(_));
    let mut files = Files { certain: facts.files(root, set)?.to_vec(), ..Files::default() };
    for step in steps_before(moment) {
        let (used, command) = match step {
            Step::Write(used, command) => (used, command),
            Step::Program(_) => {
                files.directories.push(root.to_string());
                continue;
            }
            // What git brings is not the session's edit.
            Step::Git(git) if git.is("rm mv apply") => {
                files.directories.push(root.to_string());
                continue;
            }
            Step::Git(_) => continue,
        };
        let path = facts.resolve(&used.path);
        let kind = if is_known(&path) { facts.kind(&path)? } else { None };
        if only_new && used.access == Access::Delete {
            files.certain.retain(|file| paths::below(file, &path).is_none());
        } else if used.glob || !is_known(&path) || kind == Some(FileKind::Directory) {
            files.directories.extend(model::directory_of(&path, root));
        } else if paths::below(&path, root).is_some()
            && !files.certain.contains(&path)
            && (kind.is_none() || !(only_new || step::keeps_content(used, command)))
        {
            let is_certain = command.is_none_or(|command| !moment.may_skip(command));
            if is_certain { &mut files.certain } else { &mut files.possible }.push(path);
        }
    }
    Ok(files)
}

fn commit_of<'a>(moment: Moment<'a>, root: &AbsPath) -> Fact<Option<GitCommand<'a>>> {
    let is_new = moment.facts.kind(&root.join(".git"))?.is_none() && new_tree(moment, root, None).is_some();
    if is_new || variable(moment.command(), "GIT_INDEX_FILE").is_some() {
        return Err(UNKNOWN_INDEX);
    }
    Ok(GitCommand::of(moment.command()).filter(|git| git.is("commit")))
}

fn follow<'a>(
    moment: Moment<'a>,
    root: &'a AbsPath,
    steps: &[Step],
    commit: Option<GitCommand>,
) -> Fact<Model<'a>> {
    let mut model = Model::new(moment, root)?;
    for step in steps {
        if moment.facts.limit_reached().is_some() {
            return Err(UNKNOWN_INDEX);
        }
        match *step {
            Step::Write(used, command) => model.write(used, command)?,
            Step::Program(_) => model.write_anything_below(root),
            Step::Git(git) => {
                let index = moment.earlier_commands().iter().position(|it| std::ptr::eq(it, git.command));
                let acts_here = index.and_then(|command| acts_on(Moment { command, ..moment }, root));
                if acts_here != Some(false) {
                    model.is_certain = acts_here.is_some() && !moment.may_skip(git.command);
                    model.run_git(git)?;
                }
            }
        }
    }
    if let Some(git) = commit {
        model.is_certain = true;
        model.stage_for_commit(git)?;
    }
    Ok(model)
}
