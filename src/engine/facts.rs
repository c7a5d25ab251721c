//! All that the engine may learn about the world beyond the event.

use std::rc::Rc;

use crate::paths;
use crate::rules::{Layer, Once};

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A directory.
    Directory,
    /// Anything else.
    File,
}

/// A set of a repository's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileSet {
    /// Those changed since the baseline.
    Changed,
    /// Those staged for the next commit.
    Staged,
    /// All that git does not ignore.
    Present,
}

/// Answers the engine's questions, and is asked only those that a rule raises. The defaults describe
/// an empty disk and a session in which nothing has happened. Paths are absolute and standard.
pub trait Facts {
    /// The user's home.
    fn home(&self) -> &str;

    /// The temporary directories, the preferred one first.
    fn temp_directories(&self) -> &[String];

    /// A variable of the hook's environment.
    fn env(&self, _name: &str) -> Option<String> {
        None
    }

    /// `path` with `..` and symlinks resolved, as far as it exists.
    fn resolve(&self, path: &str) -> String {
        paths::tidy(path)
    }

    /// What is at `path`, following symlinks.
    fn kind(&self, _path: &str) -> Option<Kind> {
        None
    }

    /// At most `limit` of the names in `directory`. A symlink counts as a file.
    fn entries(&self, _directory: &str, _limit: usize) -> Vec<(String, Kind)> {
        Vec::new()
    }

    /// The branch that is checked out at `project`.
    fn branch(&self, _project: &str) -> Option<String> {
        None
    }

    /// Files of the repository that holds `project`.
    fn files(&self, _project: &str, _set: FileSet) -> Rc<[String]> {
        Rc::default()
    }

    /// The counterparts of `project` in the repository's other worktrees that the session wrote in.
    fn other_checkouts(&self, _project: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether `rule` has fired within this stretch, for `file` if it counts by file.
    fn has_fired(&self, _rule: &str, _once: Once, _file: &str) -> bool {
        false
    }

    /// The limit that this judgement has run into, if it has. What is found from then on is incomplete.
    fn limit_reached(&self) -> Option<&'static str> {
        None
    }

    /// Whether `layer` may do more than deny and ask.
    fn trusts(&self, _layer: &Layer) -> bool {
        true
    }
}

/// A machine with nothing on it, for judging calls that never happened.
#[derive(Debug, Clone)]
pub struct EmptyFacts {
    home: String,
    temp: [String; 2],
}

impl EmptyFacts {
    /// The empty machine of a user whose home is `home`.
    pub fn new(home: &str) -> Self {
        Self { home: home.to_owned(), temp: ["/tmp".into(), "/var/tmp".into()] }
    }
}

impl Facts for EmptyFacts {
    fn home(&self) -> &str {
        &self.home
    }

    fn temp_directories(&self) -> &[String] {
        &self.temp
    }
}
