//! A path from a call, which may be a glob or partly unknown, and where it stands to the anchors.

use std::borrow::Cow;

use super::{Anchor, Wildcard};
use crate::paths;
use crate::text::{UNKNOWN, is_known};

/// The directories that the anchors stand for, each in all its spellings.
#[derive(Debug, Default, Clone)]
pub struct Anchors {
    /// The directory of the rules.
    pub project: Vec<String>,
    /// The user's home.
    pub home: Vec<String>,
    /// The temporary directories.
    pub temp: Vec<String>,
}

/// One name of a [`Target`].
#[derive(Debug, Clone, PartialEq)]
pub enum Name {
    /// This very name.
    Plain(String),
    /// Whatever name fits.
    Open {
        /// What is spelled out of it.
        glob: Wildcard,
        /// The name may start with a dot that the glob does not spell out.
        hidden: bool,
    },
    /// Any number of names.
    Depth,
}

/// A path from a call, split for matching.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    names: Vec<Name>,
    pub(super) directory: bool,
    pub(super) ignore_case: bool,
}

/// A target seen from each anchor, worked out once for a whole list of patterns.
#[derive(Debug)]
pub struct Placed<'a> {
    pub(super) target: &'a Target,
    /// From the spellings of each anchor that the target has to do with.
    pub(super) footings: Vec<(Anchor, Footing<'a>)>,
}

/// How a target stands to one directory.
#[derive(Debug, Clone, Copy)]
pub(super) enum Footing<'a> {
    /// It holds the directory.
    Above,
    /// It leads through the directory, and goes on with these names.
    Inside(&'a [Name]),
    /// The same, for some of what its wildcards stand for.
    PartlyInside(&'a [Name]),
    /// These names follow a directory that could be any.
    Adrift(&'a [Name]),
}

impl Target {
    /// Splits an absolute `path`, or one with an unknown start.
    pub fn new(path: &str, glob: bool, matches_hidden: bool, directory: bool) -> Self {
        let ignore_case = paths::has_drive(path) || cfg!(any(target_os = "macos", windows));
        let path = if ignore_case { Cow::Owned(path.to_lowercase()) } else { Cow::Borrowed(path) };
        let names = paths::components(&path).into_iter().map(|name| match name {
            "**" if glob => Name::Depth,
            _ if glob && name.contains(['*', '?', '[', '\\']) => Name::Open {
                glob: Wildcard::lenient(name),
                hidden: matches_hidden || name.starts_with(UNKNOWN),
            },
            _ if !is_known(name) => {
                Name::Open { glob: Wildcard::lenient(&Wildcard::escape(name)), hidden: true }
            }
            _ => Name::Plain(name.to_owned()),
        });
        let start = path.starts_with(UNKNOWN).then_some(Name::Depth);
        Self { names: start.into_iter().chain(names).collect(), directory, ignore_case }
    }

    /// The names, from the root.
    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// The target as patterns with these `anchors` see it.
    pub fn place(&self, anchors: &Anchors) -> Placed<'_> {
        // The names of the directories above the project say nothing about its files.
        let own_names = anchors.project.iter().find_map(|project| self.below(project)).unwrap_or(&self.names);
        let mut footings = vec![
            (Anchor::Root, Footing::Inside(&self.names)),
            (Anchor::Anywhere, Footing::Inside(own_names)),
        ];
        for (anchor, directories) in [
            (Anchor::Project, &anchors.project),
            (Anchor::Home, &anchors.home),
            (Anchor::Temp, &anchors.temp),
        ] {
            let counting = directories
                .iter()
                .filter(|directory| anchor != Anchor::Temp || !self.is_workspace(directory, anchors));
            footings.extend(counting.filter_map(|directory| Some((anchor, self.footing(directory)?))));
        }
        Placed { target: self, footings }
    }

    fn footing(&self, directory: &str) -> Option<Footing<'_>> {
        let mut rest = self.names.as_slice();
        let mut is_partial = false;
        for step in directory.split('/').filter(|step| !step.is_empty()) {
            match rest {
                [] => return Some(Footing::Above),
                [Name::Depth, names @ ..] => return Some(Footing::Adrift(names)),
                [Name::Plain(name), ..] if self.is_same(name, step) => {}
                [name @ Name::Open { glob, .. }, ..]
                    if name.can_start_like(step) && glob.overlaps(&Wildcard::lenient(step)) =>
                {
                    is_partial = true;
                }
                _ => return None,
            }
            rest = &rest[1..];
        }
        Some(if is_partial { Footing::PartlyInside(rest) } else { Footing::Inside(rest) })
    }

    fn below(&self, directory: &str) -> Option<&[Name]> {
        match self.footing(directory)? {
            Footing::Inside(names) => Some(names),
            _ => None,
        }
    }

    /// Whether the target shares an entry of `temp` with the project. That entry is where the work is, not scratch.
    fn is_workspace(&self, temp: &str, anchors: &Anchors) -> bool {
        let mut entries =
            anchors.project.iter().filter_map(|project| paths::below(project, temp)?.split('/').next());
        entries.any(
            |entry| matches!(self.below(temp), Some([Name::Plain(name), ..]) if self.is_same(name, entry)),
        )
    }

    fn is_same(&self, name: &str, step: &str) -> bool {
        name == step || (self.ignore_case && name == step.to_lowercase())
    }
}

impl Name {
    /// The name, if it is spelled out in full.
    pub fn plain(&self) -> Option<&str> {
        if let Self::Plain(name) = self { Some(name) } else { None }
    }

    /// Whether a directory entry called `name` is meant.
    pub fn accepts(&self, name: &str) -> bool {
        match self {
            Self::Plain(own) => own == name,
            Self::Open { glob, .. } => self.can_start_like(name) && glob.matches(name),
            Self::Depth => true,
        }
    }

    /// A shell's wildcard passes over names that start with a dot.
    pub(super) fn can_start_like(&self, text: &str) -> bool {
        !matches!(self, Self::Open { glob, hidden: false } if text.starts_with('.') && !glob.as_str().starts_with('.'))
    }

    pub(super) fn is_depth(&self) -> bool {
        *self == Self::Depth
    }

    pub(super) fn is_covered_by(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Plain(name) => pattern.matches(name),
            Self::Open { glob, .. } => pattern.covers(glob),
            Self::Depth => pattern.as_str() == "*",
        }
    }

    pub(super) fn overlaps(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Open { glob, .. } => self.can_start_like(pattern.as_str()) && pattern.overlaps(glob),
            _ => self.is_covered_by(pattern),
        }
    }

    pub(super) fn aims_at(&self, pattern: &Wildcard) -> bool {
        let by_spelling = matches!(self, Self::Open { glob, .. } if pattern.is_aimed_at_by(glob));
        self.is_covered_by(pattern) || (by_spelling && self.can_start_like(pattern.as_str()))
    }
}
