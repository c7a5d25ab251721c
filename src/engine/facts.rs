//! The facts that the engine can ask for beyond the event: the disk, git and the session.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::effects::{Command, Effects};
use crate::loss::{self, Loss, Operation, Step};
use crate::paths::AbsPath;
use crate::rules::{Layer, Once, Since};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Directory,
    /// Anything but a directory.
    File,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DirEntry {
    pub name: String,
    /// A symlink counts as a file.
    pub kind: FileKind,
}

/// A set of a repository's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileSet {
    /// The files that the session changed. Outside a session, all uncommitted files.
    Changed(Since),
    /// The changed files that are new.
    Added(Since),
    Staged,
    /// Every file that git does not ignore.
    Present,
}

/// The moment at which one command of a call is about to start.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub effects: &'a Effects,
    /// An index into the commands of `effects`.
    pub command: usize,
    pub facts: &'a dyn Facts,
}

impl<'a> Moment<'a> {
    pub fn command(self) -> &'a Command {
        &self.effects.commands[self.command]
    }
}

/// The branches that may be checked out. `None` stands for a detached `HEAD`.
pub type Branches = BTreeSet<Option<String>>;

/// A predicted set of files, split by how sure the prediction is. All paths are absolute.
#[derive(Debug, Default)]
pub struct Files {
    pub certain: Vec<String>,
    pub possible: Vec<String>,
    /// Any file below these directories may be in the set too.
    pub directories: Vec<String>,
}

/// A file whose version in a planned commit differs from its version in `HEAD` or on the disk.
///
/// Each version is git's mode and object id, or empty text if the file was unchanged. `None` means there is no file.
#[derive(Debug, Clone, PartialEq)]
pub struct CommittedFile {
    pub path: String,
    pub in_head: Option<String>,
    pub in_commit: Option<String>,
    pub on_disk: Option<String>,
}

/// Why a fact could not be found out. A condition that depends on the fact is then unknown.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum FactError {
    #[error("can't read {what}: {cause}")]
    Unreadable { what: String, cause: String },
    /// Nothing failed, but the answer is only settled while the call runs.
    #[error("can't tell in advance {0}")]
    Undetermined(&'static str),
    #[error("has not seen the prompt that began this turn")]
    NoPrompt,
}

impl FactError {
    pub fn new(what: &str, cause: impl ToString) -> Self {
        Self::Unreadable { what: what.to_owned(), cause: cause.to_string() }
    }
}

pub const UNKNOWN_BRANCH: FactError = FactError::Undetermined("which branch this runs on");
pub const UNKNOWN_INDEX: FactError = FactError::Undetermined("what will be staged");
pub const UNKNOWN_REPOSITORY: FactError = FactError::Undetermined("which repository this acts on");

pub type Fact<T> = Result<T, FactError>;

/// What each command of a call would destroy. The key `None` is for paths that belong to no command.
#[derive(Debug, Default)]
pub struct Losses(BTreeMap<Option<usize>, CommandLosses>);

#[derive(Debug, Default)]
pub struct CommandLosses {
    pub known: Vec<Loss>,
    /// Why `known` may be incomplete. `None` if the list is complete.
    pub doubt: Option<FactError>,
}

impl Losses {
    /// The losses on a disk that holds no file, where no git command finds its repository.
    pub fn on_an_empty_disk(effects: &Effects) -> Self {
        let mut losses = Self::default();
        let needs_repository = |step: &Step| step.destroys && matches!(step.operation, Operation::Git(..));
        for step in loss::steps(effects).into_iter().filter(needs_repository) {
            losses.doubt(step.command, UNKNOWN_REPOSITORY);
        }
        losses
    }

    pub fn add(&mut self, command: Option<usize>, losses: Vec<Loss>) {
        self.0.entry(command).or_default().known.extend(losses);
    }

    pub fn doubt(&mut self, command: Option<usize>, cause: FactError) {
        self.0.entry(command).or_default().doubt.get_or_insert(cause);
    }

    pub fn of(&self, command: Option<usize>) -> Option<&CommandLosses> {
        self.0.get(&command)
    }
}

/// The engine's view of the disk, git and the session. A method is called only when some rule needs its answer.
///
/// A path from a call is a `str`, as it may hold `..` or an unknown part. Questions about a
/// repository take any directory inside it.
pub trait Facts {
    /// The user's home, or unknown text if there is none.
    fn home(&self) -> &str;

    /// The temporary directories, with the preferred one first.
    fn temp_directories(&self) -> &[AbsPath];

    fn env(&self, name: &str) -> Option<String>;

    /// Every variable, as `NAME=value`.
    fn environment(&self) -> Vec<String>;

    /// The first `limit` bytes of the regular file at `path`, if there is one.
    fn start_of_file(&self, path: &str, limit: usize) -> Fact<Option<Vec<u8>>>;

    /// `path` with `..` and symlinks resolved, as far as it exists.
    fn resolve(&self, path: &str) -> String;

    /// What is at `path`, following symlinks.
    fn kind(&self, path: &str) -> Fact<Option<FileKind>>;

    /// At most `limit` of the entries of `directory`, sorted by name.
    fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>>;

    /// The current branch of the repository around `directory`. `None` outside a repository or on a detached `HEAD`.
    fn branch(&self, directory: &AbsPath) -> Fact<Option<String>>;

    /// The branch that `origin/HEAD` points to, if there is one.
    fn default_branch(&self, directory: &str) -> Option<String>;

    /// The absolute paths of `set`, from the whole repository around `directory`. Empty outside a repository.
    fn files(&self, directory: &AbsPath, set: FileSet) -> Fact<Rc<[String]>>;

    /// The directories that correspond to `directory` in the other worktrees that the session wrote in.
    fn other_checkouts(&self, directory: &AbsPath) -> Vec<AbsPath>;

    /// The directory that corresponds to `directory` in the worktree at `root`, if both are in one repository.
    fn counterpart(&self, directory: &AbsPath, root: &AbsPath) -> Option<AbsPath>;

    /// The branches that the working tree at `root` may be on at `moment`.
    fn branches_at(&self, moment: Moment, root: &AbsPath) -> Fact<Branches>;

    /// The files staged at `moment` in the working tree at `root`. For a commit, the files that it would record.
    fn staged_at(&self, moment: Moment, root: &AbsPath) -> Fact<Files>;

    /// The files that the commit at `moment` would record differently from `HEAD` or from the working tree.
    fn committed_at(&self, moment: Moment, root: &AbsPath) -> Fact<Vec<CommittedFile>>;

    /// The text of the file at `path`. `None` if the file can't be read, and then every written line counts as new.
    fn text(&self, path: &str) -> Option<String>;

    /// The person's prompt that began this turn, if it is known.
    fn turn_prompt(&self) -> Option<Rc<str>>;

    /// How many events `rule` has matched in the session, including this one. `None` if matches are not being counted.
    fn match_number(&self, layer: &Layer, rule: &str) -> Option<u32>;

    /// What a call in `project` would destroy.
    fn losses(&self, effects: &Effects, project: &AbsPath) -> Losses;

    /// Whether the command of `moment` acts on a repository in a temporary directory, other than that of `project`.
    fn is_in_scratch_repository(&self, moment: Moment, project: &AbsPath) -> bool;

    /// The text of a file that is small enough to be a script.
    fn script(&self, path: &str) -> Option<String>;

    /// Whether `rule` has fired in the period that `once` names. `file` matters only to `Once::File`.
    fn has_fired(&self, rule: &str, once: Once, file: &str) -> bool;

    /// Whether `layer` may do more than deny and ask.
    fn trusts(&self, layer: &Layer) -> bool;

    /// Starts the limits on time and disk access afresh. The engine calls it before each evaluation.
    fn start_budget(&self);

    /// The limit that was exceeded since [`Self::start_budget`], if any. Directory listings after that point are
    /// incomplete.
    fn limit_reached(&self) -> Option<&'static str>;
}
