//! A path from a call, which may be a glob or partly unknown, and its position under each anchor.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::{Anchor, Wildcard};
use crate::paths;
use crate::text::{UNKNOWN, is_known};

/// The directories that the anchors stand for, each as written and with symlinks resolved.
#[derive(Debug, Default, Clone)]
pub struct Anchors {
    pub project: Vec<String>,
    pub home: Vec<String>,
    pub temp: Vec<TempDirectory>,
}

#[derive(Debug, Clone)]
pub struct TempDirectory {
    pub path: String,
    /// The names of the entries that `$TMP/` does not cover.
    pub excluded: Vec<String>,
}

/// One component of a [`TargetPath`].
#[derive(Debug, Clone, PartialEq)]
pub enum Name {
    Literal(String),
    /// A name with wildcards or unknown parts.
    Glob {
        glob: Wildcard,
        matches_hidden: bool,
    },
    /// Any number of names: `**`, or the unknown start of a path.
    AnyDepth,
}

/// A path from a call, split for matching.
#[derive(Debug, Clone, PartialEq)]
pub struct TargetPath {
    names: Vec<Name>,
    pub(super) is_directory: bool,
    pub(super) ignore_case: bool,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct TargetOptions {
    pub is_glob: bool,
    /// Wildcards match a leading dot.
    pub matches_hidden: bool,
    /// Patterns that end in `/` may match the last name.
    pub is_directory: bool,
    /// Accents stay as they are written, so that the names can be looked up on any disk.
    pub keeps_accents: bool,
}

/// A target with its position under each anchor, worked out once for a whole list of patterns.
#[derive(Debug)]
pub struct AnchoredTarget<'a> {
    pub(super) target: &'a TargetPath,
    pub(super) positions: Vec<(Anchor, Position<'a>)>,
}

/// Where a target lies relative to a directory, with the target's remaining names. The examples are for `/home/dev`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Position<'a> {
    /// The target is a parent of the directory, as `/home` is.
    Above,
    /// The target is the directory or lies inside it, as `/home/dev/.ssh` does.
    Inside(&'a [Name]),
    /// The target is a glob that may match paths inside the directory, as `/home/*/.ssh` is.
    PartlyInside(&'a [Name]),
    /// The target has an unknown start or a `**` that could lead into the directory, as in `$DIR/.ssh`.
    UnknownPrefix(&'a [Name]),
}

impl TargetPath {
    /// Splits an absolute `path`, or one with an unknown start.
    pub fn new(path: &str, options: TargetOptions) -> Self {
        let TargetOptions { is_glob, matches_hidden, is_directory, keeps_accents } = options;
        let path = &*if keeps_accents { Cow::Borrowed(path) } else { composed(path) };
        let ignore_case = paths::has_drive(path) || cfg!(any(target_os = "macos", windows));
        let path = if ignore_case { Cow::Owned(path.to_lowercase()) } else { Cow::Borrowed(path) };
        let names = paths::components(&path).into_iter().map(|name| match name {
            "**" if is_glob => Name::AnyDepth,
            _ if is_glob && let Some(plain) = unescaped(name) => Name::Literal(plain),
            _ if is_glob && name.contains(['*', '?', '[', '\\']) => Name::Glob {
                glob: Wildcard::lenient(name),
                matches_hidden: matches_hidden || name.starts_with(UNKNOWN),
            },
            _ if !is_known(name) => {
                Name::Glob { glob: Wildcard::lenient(&Wildcard::escape(name)), matches_hidden: true }
            }
            _ => Name::Literal(name.to_owned()),
        });
        let start = path.starts_with(UNKNOWN).then_some(Name::AnyDepth);
        Self { names: start.into_iter().chain(names).collect(), is_directory, ignore_case }
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    pub fn anchor(&self, anchors: &Anchors) -> AnchoredTarget<'_> {
        // Match unanchored patterns only against the names below the project, so that the project's own location can't
        // cause a match.
        let own_names = anchors.project.iter().find_map(|project| self.below(project)).unwrap_or(&self.names);
        let mut positions = vec![
            (Anchor::Root, Position::Inside(&self.names)),
            (Anchor::Anywhere, Position::Inside(own_names)),
        ];
        let project = anchors.project.iter().map(|path| (Anchor::Project, path));
        let home = anchors.home.iter().map(|path| (Anchor::Home, path));
        let temp = anchors.temp.iter().filter(|temp| !self.is_excluded_from(temp));
        for (anchor, directory) in project.chain(home).chain(temp.map(|temp| (Anchor::Temp, &temp.path))) {
            if let Some(position) = self.position(directory) {
                positions.push((anchor, position));
            }
        }
        AnchoredTarget { target: self, positions }
    }

    fn position(&self, directory: &str) -> Option<Position<'_>> {
        let mut rest = self.names.as_slice();
        let mut is_partial = false;
        for step in directory.split('/').filter(|step| !step.is_empty()) {
            let step = &*composed(step);
            match rest {
                [] => return Some(Position::Above),
                [Name::AnyDepth, names @ ..] => return Some(Position::UnknownPrefix(names)),
                [Name::Literal(name), ..] if self.names_equal(name, step) => {}
                [name @ Name::Glob { glob, .. }, ..]
                    if name.allows_start_of(step)
                        && glob.overlaps(&Wildcard::lenient(&Wildcard::escape(step))) =>
                {
                    is_partial = true;
                }
                _ => return None,
            }
            rest = &rest[1..];
        }
        Some(if is_partial { Position::PartlyInside(rest) } else { Position::Inside(rest) })
    }

    fn below(&self, directory: &str) -> Option<&[Name]> {
        match self.position(directory)? {
            Position::Inside(names) => Some(names),
            _ => None,
        }
    }

    fn is_excluded_from(&self, temp: &TempDirectory) -> bool {
        let Some([Name::Literal(name), ..]) = self.below(&temp.path) else { return false };
        temp.excluded.iter().any(|excluded| self.names_equal(name, &composed(excluded)))
    }

    fn names_equal(&self, name: &str, step: &str) -> bool {
        name == step || (self.ignore_case && name == step.to_lowercase())
    }
}

/// Composes accented letters in `text` (Unicode NFC), since macOS treats both spellings as the same file name.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
}

/// The one name that `glob` matches, if every special character in it is escaped.
fn unescaped(glob: &str) -> Option<String> {
    let mut name = String::new();
    let mut characters = glob.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.push(characters.next()?),
            '*' | '?' | '[' | UNKNOWN => return None,
            _ => name.push(character),
        }
    }
    Some(name)
}

impl Name {
    pub fn literal(&self) -> Option<&str> {
        if let Self::Literal(name) = self { Some(name) } else { None }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Literal(own) => own == name,
            Self::Glob { glob, .. } => self.allows_start_of(name) && glob.matches(name),
            Self::AnyDepth => true,
        }
    }

    /// Whether this name may match the start of `text`. A shell's wildcard does not match a leading dot.
    pub(super) fn allows_start_of(&self, text: &str) -> bool {
        !matches!(self, Self::Glob { glob, matches_hidden: false } if text.starts_with('.') && !glob.as_str().starts_with('.'))
    }

    pub(super) fn is_any_depth(&self) -> bool {
        *self == Self::AnyDepth
    }

    pub(super) fn is_covered_by(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Literal(name) => pattern.matches(name),
            Self::Glob { glob, .. } => pattern.covers(glob),
            Self::AnyDepth => pattern.as_str() == "*",
        }
    }

    pub(super) fn overlaps(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Glob { glob, .. } => self.allows_start_of(pattern.as_str()) && pattern.overlaps(glob),
            _ => self.is_covered_by(pattern),
        }
    }

    pub(super) fn targets(&self, pattern: &Wildcard) -> bool {
        let is_targeted = matches!(self, Self::Glob { glob, .. } if pattern.is_targeted_by(glob));
        self.is_covered_by(pattern) || (is_targeted && self.allows_start_of(pattern.as_str()))
    }
}
