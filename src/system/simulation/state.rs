//! What the model knows at one point of a call, and how two such states are joined.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::NOT_FOLLOWED;
use crate::engine::{Branches, Fact, Facts, FileKind, UNKNOWN_BRANCH};
use crate::git::{CommitId, IndexEntry};
use crate::paths::AbsPath;

/// Content that is in no commit on a branch. It is identified by its path and version before the call.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Work {
    pub path: Rc<str>,
    /// Git's mode and id for the content. This is empty outside a repository.
    pub version: Rc<str>,
}

/// The content of a file. Each version that the call writes gets a number, so that its copies compare equal.
#[derive(Debug, Default, Clone, PartialEq)]
pub enum Version {
    #[default]
    Absent,
    Committed(Rc<str>),
    Work(Work),
    /// The file existed before the call and holds no work, like a clean file. Its content has not been read.
    Unread,
    /// The call wrote this content, which is assumed to differ from every other version.
    Written(usize),
    /// The file may have any content or be absent. The list has the work that the file may hold.
    Unknown(usize, Vec<Work>),
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct File {
    pub disk: Version,
    pub is_ignored: bool,
    /// The fields below are filled in. Filling them reads the index, so it waits until a git command needs them.
    pub is_looked_up: bool,
    pub head: Version,
    pub index: Version,
    pub is_tracked: bool,
    pub is_conflicted: bool,
}

/// What a ref reaches.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Tip {
    /// The existing commits that the ref points at. A merge in the call adds a second commit.
    pub commits: Vec<CommitId>,
    /// The work that the call has committed on top of `commits`.
    pub work: Vec<Work>,
    /// The call has added a commit, whose id can't be known.
    pub is_extended: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stash {
    pub files: Vec<(String, File)>,
    /// The stash was made before the call. Only its work is known, which is stored in the `disk` field of each file.
    pub is_old: bool,
}

/// What the call has done to one repository, apart from its files.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct History {
    /// The branches that may be checked out, once the call has switched.
    pub heads: Option<Fact<Branches>>,
    /// The branches that `git switch -` may go to. This is `None` until the call switches.
    pub previous: Option<Fact<Branches>>,
    /// The refs that the call has set or deleted, by full name.
    pub refs: BTreeMap<String, Fact<Option<Tip>>>,
    /// The stashes, latest first. This is `None` until a step needs them.
    pub stashes: Option<Fact<Vec<Stash>>>,
    pub has_fetched: bool,
    pub has_pruned: bool,
    /// An earlier step changed files or the index in a way that the model does not show.
    pub has_unknown_files: bool,
    /// An earlier step changed refs or stashes in a way that the model does not show.
    pub has_unknown_refs: bool,
}

/// The simulated files and repositories at one point of a call. All paths are absolute.
#[derive(Debug, Default, Clone)]
pub struct State {
    pub files: BTreeMap<String, File>,
    /// The kind of each path that the call has created, or `None` for a path that the call has removed.
    pub kinds: BTreeMap<String, Option<FileKind>>,
    /// The directories in which the call may have created files that are not in `files`.
    pub written_directories: BTreeSet<String>,
    /// The directories from which the call may have staged files that are not in `files`.
    pub staged_directories: BTreeSet<String>,
    /// The work that the call has written to patch files.
    pub in_patches: Vec<Work>,
    pub histories: BTreeMap<AbsPath, History>,
}

impl Work {
    pub fn new(root: &AbsPath, path: &str, version: &str) -> Self {
        Self { path: root.join(path).as_str().into(), version: version.into() }
    }
}

impl Version {
    /// Classifies the git version `name` of `path`. It is committed if it matches `in_head`, and is work otherwise.
    pub fn named(name: Option<&str>, path: &str, in_head: Option<&str>) -> Self {
        // A change to the file's mode alone does not count as work.
        let id = |name: &str| name.rsplit(':').next().map(str::to_owned);
        match name {
            None => Self::Absent,
            Some(name) if in_head.is_some_and(|it| it == name || id(it) == id(name)) => {
                Self::Committed(name.into())
            }
            Some(name) => Self::Work(Work { path: path.into(), version: name.into() }),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(..))
    }

    /// The work that this version is certain to be, if any.
    pub fn work(&self) -> Option<&Work> {
        if let Self::Work(work) = self { Some(work) } else { None }
    }

    pub fn possible_work(&self) -> &[Work] {
        match self {
            Self::Work(work) => std::slice::from_ref(work),
            Self::Unknown(_, work) => work,
            _ => &[],
        }
    }
}

impl File {
    pub fn fill_in(&mut self, path: &str, entry: &IndexEntry) {
        let in_head = entry.in_head.as_deref();
        self.head = Version::named(in_head, path, in_head);
        self.index = Version::named(entry.in_index.as_deref(), path, in_head);
        (self.is_looked_up, self.is_tracked, self.is_conflicted) =
            (true, entry.is_tracked, entry.is_conflicted);
        if self.disk == Version::Unread && in_head.is_some() {
            self.disk = self.head.clone();
        }
    }

    pub fn set_index(&mut self, version: Version) {
        (self.is_tracked, self.is_conflicted) = (version != Version::Absent, false);
        self.index = version;
    }

    pub fn unstage(&mut self) {
        self.set_index(self.head.clone());
    }

    /// Resets the index and the disk to the version in `HEAD`. An untracked file stays on the disk.
    pub fn discard(&mut self) {
        if self.is_tracked || self.head != Version::Absent {
            self.disk = self.head.clone();
        }
        self.unstage();
    }

    /// Makes each version unknown if it differs in `other`. Two versions that were equal in both files stay equal. This
    /// uses up three version numbers, starting at `number`.
    fn join(&mut self, other: &Self, number: usize) {
        let pairs = [(&self.head, &other.head), (&self.index, &other.index), (&self.disk, &other.disk)];
        [self.head, self.index, self.disk] = pairs.map(|pair @ (own, others)| {
            if own == others {
                return own.clone();
            }
            let mut work = own.possible_work().to_vec();
            work.extend(
                others.possible_work().iter().filter(|it| !own.possible_work().contains(it)).cloned(),
            );
            Version::Unknown(number + pairs.iter().take_while(|earlier| **earlier != pair).count(), work)
        });
        self.is_tracked |= other.is_tracked;
    }
}

impl History {
    /// Joins `other` into this history. `first` returns the branch that was checked out before the call.
    fn join(&mut self, other: Self, first: impl Fn() -> Fact<Branches>) {
        if self.heads != other.heads {
            let [own, others] = [self.heads.take(), other.heads].map(|heads| heads.unwrap_or_else(&first));
            self.heads = Some(own.and_then(|own| Ok(&own | &others?)));
        }
        if self.previous != other.previous {
            self.previous = Some(Err(UNKNOWN_BRANCH));
        }
        let names: Vec<String> = self.refs.keys().chain(other.refs.keys()).cloned().collect();
        for name in names {
            if self.refs.get(&name) != other.refs.get(&name) {
                self.refs.insert(name, Err(NOT_FOLLOWED));
            }
        }
        if self.stashes != other.stashes {
            self.stashes = Some(Err(NOT_FOLLOWED));
        }
        self.has_fetched |= other.has_fetched;
        self.has_pruned |= other.has_pruned;
        self.has_unknown_files |= other.has_unknown_files;
        self.has_unknown_refs |= other.has_unknown_refs;
    }
}

impl State {
    /// Joins `other` into this state, so that whatever differs becomes unknown. Both must have the same files loaded.
    pub fn join(&mut self, mut other: Self, versions_made: &mut usize, facts: &dyn Facts) {
        for (file, others) in self.files.values_mut().zip(other.files.values()).filter(|(own, it)| own != it)
        {
            file.join(others, *versions_made + 1);
            *versions_made += 3;
        }
        // A path that exists in either state is taken to exist.
        self.kinds.retain(|path, kind| kind.is_some() || other.kinds.get(path) == Some(&None));
        self.kinds.extend(other.kinds.into_iter().filter(|(_, kind)| kind.is_some()));
        self.written_directories.append(&mut other.written_directories);
        self.staged_directories.append(&mut other.staged_directories);
        self.in_patches.truncate(other.in_patches.len());
        for (root, history) in &mut self.histories {
            history
                .join(other.histories.remove(root).unwrap_or_default(), || Ok([facts.branch(root)?].into()));
        }
    }

    /// The work that is sure to have a copy. The index does not count, since routine commands overwrite it.
    pub fn kept_work(&self) -> impl Iterator<Item = &Work> {
        let histories = || self.histories.values();
        let tips = histories().flat_map(|history| history.refs.values().flatten().flatten());
        let stashes = histories().flat_map(|history| history.stashes.iter().flatten().flatten());
        let stashed = stashes.flat_map(|stash| &stash.files).flat_map(|(_, file)| [&file.disk, &file.index]);
        let versions = self.files.values().map(|file| &file.disk).chain(stashed);
        versions.filter_map(Version::work).chain(tips.flat_map(|tip| &tip.work)).chain(&self.in_patches)
    }
}
