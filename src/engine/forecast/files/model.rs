//! A model of one working tree: the version of each file in `HEAD`, in the index and on the disk.

use std::collections::BTreeMap;

use crate::effects::{Access, Command, Operand, PathUse};
use crate::engine::facts::{Fact, FileKind};
use crate::engine::forecast::Moment;
use crate::engine::forecast::pathspec::Pathspec;
use crate::engine::forecast::step::keeps_content;
use crate::paths::{self, AbsPath};
use crate::text::{UNKNOWN, is_known};

/// Versions that the call makes are numbered, so that a copy of one is equal to it.
#[derive(Debug, Default, Clone, PartialEq)]
pub enum Version {
    #[default]
    Absent,
    /// One that is there before the call.
    Stored(String),
    /// One that is taken to differ from all others.
    Written(usize),
    /// One that may be any other, or absent.
    Unknown(usize),
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct File {
    pub head: Version,
    pub index: Version,
    pub disk: Version,
    /// The index has an entry for it, if only one of a conflict or of `add --intent-to-add`.
    pub is_tracked: bool,
    pub is_ignored: bool,
}

pub struct Model<'a> {
    pub moment: Moment<'a>,
    pub root: &'a AbsPath,
    pub files: BTreeMap<String, File>,
    /// The directories that may have gained files which `files` lacks.
    pub written_directories: Vec<String>,
    /// The directories from which such files may have been staged.
    pub staged_directories: Vec<String>,
    /// Whether the current step surely happens. If not, what it would change becomes unknown.
    pub is_certain: bool,
    versions_made: usize,
}

impl Version {
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }
}

impl<'a> Model<'a> {
    pub fn new(moment: Moment<'a>, root: &'a AbsPath) -> Fact<Self> {
        let version = |stored: &Option<String>| stored.clone().map_or(Version::Absent, Version::Stored);
        let mut files = BTreeMap::new();
        for status in moment.facts.working_tree(root)?.status()?.iter() {
            let [head, index, disk] = [&status.in_head, &status.in_index, &status.on_disk].map(version);
            files.insert(
                status.path.clone(),
                File { head, index, disk, is_tracked: status.is_tracked, is_ignored: false },
            );
        }
        let (written_directories, staged_directories) = Default::default();
        Ok(Self {
            moment,
            root,
            files,
            written_directories,
            staged_directories,
            is_certain: true,
            versions_made: 0,
        })
    }

    pub fn next_number(&mut self) -> usize {
        self.versions_made += 1;
        self.versions_made
    }

    pub fn pathspec(&mut self, operands: &[Operand], command: &Command) -> Pathspec {
        let present = self.files.iter().filter(|(_, file)| file.disk != Version::Absent);
        let pathspec =
            Pathspec::new(operands, command, self.moment, self.root, present.map(|(path, _)| path.as_str()));
        self.is_certain &= !pathspec.is_approximate;
        pathspec
    }

    /// Applies `change` to each file that is `selected`.
    pub fn update(&mut self, selected: impl Fn(&str) -> bool, change: impl Fn(&mut File)) {
        for (_, file) in self.files.iter_mut().filter(|(path, _)| selected(path)) {
            let before = file.clone();
            change(file);
            if !self.is_certain {
                file.is_tracked |= before.is_tracked;
                for (new, old) in [
                    (&mut file.head, before.head),
                    (&mut file.index, before.index),
                    (&mut file.disk, before.disk),
                ] {
                    if *new != old {
                        self.versions_made += 1;
                        *new = Version::Unknown(self.versions_made);
                    }
                }
            }
        }
    }

    /// Gives `path` an entry if it has none, as for a file that is new or ignored.
    pub fn insert(&mut self, path: &str) -> Fact<()> {
        if !self.files.contains_key(path) {
            let facts = self.moment.facts;
            let is_ignored = facts.working_tree(self.root)?.is_ignored(path)?;
            let disk = match facts.kind(path)? {
                Some(_) => Version::Written(self.next_number()),
                None if self.may_have_new_files(path) => Version::Unknown(self.next_number()),
                None => Version::Absent,
            };
            self.files.insert(path.to_owned(), File { disk, is_ignored, ..File::default() });
        }
        Ok(())
    }

    pub fn may_have_new_files(&self, path: &str) -> bool {
        self.written_directories.iter().any(|directory| paths::below(path, directory).is_some())
    }

    pub fn write(&mut self, used: &PathUse, command: Option<&Command>) -> Fact<()> {
        self.is_certain = command.is_none_or(|command| !self.moment.may_skip(command));
        let path = self.moment.facts.resolve(&used.path);
        if used.glob || !is_known(&path) {
            if let Some(directory) = directory_of(&path, self.root) {
                self.write_anything_below(&directory);
            }
        } else if used.access == Access::Delete {
            self.update(|file| paths::below(file, &path).is_some(), |file| file.disk = Version::Absent);
        } else if paths::below(&path, self.root).is_none_or(|rest| rest.starts_with(".git/")) {
            return Ok(());
        } else if self.is_directory_write(used, &path, command)? {
            self.write_anything_below(&path);
        } else {
            self.insert(&path)?;
            let (written, keeps_content) =
                (Version::Written(self.next_number()), keeps_content(used, command));
            self.update(
                |file| file == path,
                |file| {
                    if file.disk == Version::Absent || !keeps_content {
                        file.disk = written.clone();
                    }
                },
            );
        }
        Ok(())
    }

    /// The destination of a move or a copy is a directory if one of the command's paths is.
    fn is_directory_write(&self, used: &PathUse, path: &str, command: Option<&Command>) -> Fact<bool> {
        let others = command.iter().flat_map(|command| &command.paths).filter(|_| used.recursive);
        for path in others.map(|other| other.path.as_str()).chain([path]) {
            if self.moment.facts.kind(path)? == Some(FileKind::Directory) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A file that is changed already is taken to stay so.
    pub fn write_anything_below(&mut self, directory: &str) {
        let unknown = Version::Unknown(self.next_number());
        for (path, file) in &mut self.files {
            if file.disk == file.head && paths::below(path, directory).is_some() {
                file.disk = unknown.clone();
            }
        }
        self.written_directories.push(directory.to_owned());
    }
}

/// The part of the working tree at `root` that `path`, with its wildcards or unknown parts, may lie in.
pub fn directory_of(path: &str, root: &str) -> Option<String> {
    let known = match path.find([UNKNOWN, '*', '?', '[']) {
        Some(end) => &path[..path[..end].rfind('/').unwrap_or(0)],
        None => path,
    };
    overlap(known, root).map(str::to_owned)
}

/// The inner one of two directories, if one holds the other.
pub fn overlap<'a>(left: &'a str, right: &'a str) -> Option<&'a str> {
    paths::below(left, right).map(|_| left).or(paths::below(right, left).map(|_| right))
}
