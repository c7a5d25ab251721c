//! Path patterns, and how one relates to a path that may itself be a glob or partly unknown.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::sequence::can_align;
use super::{PatternError, Wildcard};
use crate::paths;
use crate::text::{UNKNOWN, is_known};

/// Where a pattern starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Anchor {
    /// `/`
    Root,
    /// `./`, or a slash inside the pattern.
    Project,
    /// `~/`
    Home,
    /// `$TMP/`
    Temp,
    /// No slash, or `**/`: any depth, in the project or outside it.
    Anywhere,
}

const PREFIXES: [(&str, Anchor); 6] = [
    ("", Anchor::Root),
    (".", Anchor::Project),
    ("~", Anchor::Home),
    ("$HOME", Anchor::Home),
    ("$TMP", Anchor::Temp),
    ("**", Anchor::Anywhere),
];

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

/// One line of a path condition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathPattern {
    /// It starts with `!`.
    pub excepts: bool,
    /// Where it starts.
    pub anchor: Anchor,
    names: Vec<Wildcard>,
    /// It ends with `/`.
    pub directory_only: bool,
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
    directory: bool,
    ignore_case: bool,
}

/// How much of a target a pattern takes in. Ordered from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// None of it.
    Apart,
    /// Some of what it could be, though nothing that it spells out points there.
    Possible,
    /// Something that lies below it.
    Below,
    /// Some of what it could be, on the strength of what it spells out.
    Aimed,
    /// All of it.
    Covers,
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
}

impl Name {
    /// Whether a directory entry called `name` is meant.
    pub fn accepts(&self, name: &str) -> bool {
        match self {
            Self::Plain(own) => own == name,
            Self::Open { glob, .. } => self.can_start_like(name) && glob.matches(name),
            Self::Depth => true,
        }
    }

    /// A shell's wildcard passes over names that start with a dot.
    fn can_start_like(&self, text: &str) -> bool {
        !matches!(self, Self::Open { glob, hidden: false } if text.starts_with('.') && !glob.as_str().starts_with('.'))
    }

    fn is_depth(&self) -> bool {
        *self == Self::Depth
    }

    fn is_covered_by(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Plain(name) => pattern.matches(name),
            Self::Open { glob, .. } => pattern.covers(glob),
            Self::Depth => pattern.as_str() == "*",
        }
    }

    fn overlaps(&self, pattern: &Wildcard) -> bool {
        match self {
            Self::Open { glob, .. } => self.can_start_like(pattern.as_str()) && pattern.overlaps(glob),
            _ => self.is_covered_by(pattern),
        }
    }

    fn aims_at(&self, pattern: &Wildcard) -> bool {
        let by_spelling = matches!(self, Self::Open { glob, .. } if pattern.is_aimed_at_by(glob));
        self.is_covered_by(pattern) || (by_spelling && self.can_start_like(pattern.as_str()))
    }
}

impl PathPattern {
    /// Checks `pattern` and gives one path pattern for each alternative of its braces.
    pub fn parse(pattern: &str) -> Result<Vec<Self>, PatternError> {
        let body = pattern.strip_prefix('!').unwrap_or(pattern);
        let offset = pattern.len() - body.len();
        if body.is_empty() {
            return Err(PatternError::new("the pattern is empty", 0..pattern.len()));
        }
        if let Some((at, _)) = pattern.match_indices('\\').find(|(at, _)| is_windows_separator(pattern, *at))
        {
            return Err(PatternError::new("separate names with `/`, on Windows too", at..at + 1));
        }
        if body.split('/').any(|name| name == "..") {
            let at = pattern.find("..").unwrap_or_default();
            return Err(PatternError::new("`..` never matches; start from `/` or `~/` instead", at..at + 2));
        }
        let alternatives = Wildcard::parse(body).map_err(|error| error.shifted(offset))?;
        Ok(alternatives.iter().map(|body| Self::from_body(body.as_str(), offset > 0)).collect())
    }

    fn from_body(body: &str, excepts: bool) -> Self {
        let (first, rest) = body.split_once('/').unwrap_or((body, ""));
        let (anchor, rest) = match PREFIXES.iter().find(|(prefix, _)| *prefix == first) {
            Some((_, anchor)) => (*anchor, rest),
            None if paths::has_drive(body) => (Anchor::Root, body),
            None if rest.is_empty() => (Anchor::Anywhere, body),
            None => (Anchor::Project, body),
        };
        let mut names: Vec<Wildcard> = paths::components(rest).into_iter().map(Wildcard::lenient).collect();
        // `dir/**` is what is in `dir`, and a match on a directory already covers its contents.
        if let Some(last) = names.last_mut().filter(|last| is_depth(last)) {
            *last = Wildcard::lenient("*");
        }
        Self { excepts, anchor, directory_only: body.ends_with('/') && !names.is_empty(), names }
    }

    /// The pattern below its anchor, as a glob.
    pub fn tail(&self) -> String {
        self.names.iter().map(Wildcard::as_str).collect::<Vec<_>>().join("/")
    }

    /// The names below the anchor up to the first wildcard, as a path.
    pub fn fixed_tail(&self) -> String {
        self.names.iter().map_while(Wildcard::literal).collect::<Vec<_>>().join("/")
    }

    /// Whether only the disk can say which directories hold a match.
    pub fn floats(&self) -> bool {
        self.anchor == Anchor::Anywhere || self.names.iter().any(is_depth)
    }

    /// How much of `target` the pattern takes in.
    pub fn relation(&self, target: &Target, anchors: &Anchors) -> Relation {
        if target.ignore_case && self.names.iter().any(|name| name.as_str().contains(char::is_uppercase)) {
            let names = self.names.iter().map(Wildcard::to_lowercase).collect();
            return Self { names, ..*self }.relation(target, anchors);
        }
        let from = |directory: &String| self.relation_from(directory, target);
        match self.anchor {
            Anchor::Root => Some(self.relation_from("/", target)),
            Anchor::Project => anchors.project.iter().map(from).max(),
            Anchor::Home => anchors.home.iter().map(from).max(),
            Anchor::Temp => {
                anchors.temp.iter().filter(|temp| !is_workspace(temp, target, anchors)).map(from).max()
            }
            Anchor::Anywhere => Some(self.relation_anywhere(target, &anchors.project)),
        }
        .unwrap_or(Relation::Apart)
    }

    fn relation_from(&self, directory: &str, target: &Target) -> Relation {
        let mut rest = target.names.as_slice();
        let mut most = Relation::Covers;
        for step in directory.split('/').filter(|step| !step.is_empty()) {
            match rest {
                [] => return Relation::Below,
                [Name::Depth, ..] => return self.relation_at_unknown_depth(&rest[1..], target),
                [Name::Plain(name), ..] if is_same_name(name, step, target) => {}
                [name @ Name::Open { glob, .. }, ..]
                    if name.can_start_like(step) && glob.overlaps(&Wildcard::lenient(step)) =>
                {
                    most = Relation::Aimed;
                }
                _ => return Relation::Apart,
            }
            rest = &rest[1..];
        }
        if self.leads(rest, target, Name::is_covered_by) {
            most
        } else if is_plain(rest) {
            if self.passes_through(rest) { Relation::Below } else { Relation::Apart }
        } else if let Some(depth) = rest.iter().position(Name::is_depth) {
            let on_course =
                rest[..depth].iter().zip(&self.names).all(|(name, own)| is_depth(own) || name.overlaps(own));
            if on_course { self.relation_at_unknown_depth(&rest[depth..], target) } else { Relation::Apart }
        } else if self.leads(rest, target, self.likeness()) {
            Relation::Aimed
        } else if self.passes_through(rest) {
            Relation::Below
        } else if self.leads(rest, target, Name::overlaps) {
            Relation::Possible
        } else {
            Relation::Apart
        }
    }

    /// In a fixed directory any overlap counts; at any depth, nearly every glob overlaps something.
    fn likeness(&self) -> fn(&Name, &Wildcard) -> bool {
        if self.floats() { Name::aims_at } else { Name::overlaps }
    }

    /// For names that follow an unknown directory: they must spell out the whole pattern themselves.
    fn relation_at_unknown_depth(&self, names: &[Name], target: &Target) -> Relation {
        let spelled =
            self.names.iter().any(|name| name.as_str() != "*") && self.occurs(names, target, Name::aims_at);
        if spelled { Relation::Aimed } else { Relation::Possible }
    }

    fn relation_anywhere(&self, target: &Target, projects: &[String]) -> Relation {
        // The names of the directories above the project say nothing about its files.
        let names = projects.iter().find_map(|project| strip(target, project)).unwrap_or(&target.names);
        if self.names.is_empty() || self.occurs(names, target, Name::is_covered_by) {
            Relation::Covers
        } else if is_plain(names) {
            Relation::Apart
        } else if self.occurs(names, target, Name::aims_at) {
            Relation::Aimed
        } else if self.occurs(names, target, Name::overlaps) {
            Relation::Possible
        } else {
            Relation::Apart
        }
    }

    fn occurs(&self, names: &[Name], target: &Target, meet: fn(&Name, &Wildcard) -> bool) -> bool {
        (0..names.len()).any(|start| self.leads(&names[start..], target, meet))
    }

    /// Whether the pattern matches `names`, or a directory that they pass through.
    fn leads(&self, names: &[Name], target: &Target, meet: fn(&Name, &Wildcard) -> bool) -> bool {
        let may_be_file = self.directory_only && !target.directory;
        let names = &names[..names.len().saturating_sub(usize::from(may_be_file))];
        if !self.names.iter().any(is_depth) {
            return names.len() >= self.names.len()
                && names.iter().zip(&self.names).all(|(name, own)| meet(name, own));
        }
        let own: Vec<Option<&Wildcard>> =
            self.names.iter().map(|own| (!is_depth(own)).then_some(own)).chain([None]).collect();
        can_align((&own, Option::is_none), (names, |_| false), |own, name| {
            own.is_some_and(|own| meet(name, own))
        })
    }

    /// Whether the pattern's own directories include the one that `names` lead to.
    fn passes_through(&self, names: &[Name]) -> bool {
        names.len() < self.names.len()
            && names.iter().zip(&self.names).all(|(name, own)| !is_depth(own) && name.overlaps(own))
    }
}

/// Whether `target` shares an entry of `temp` with the project. That entry is where the work is, not scratch.
fn is_workspace(temp: &str, target: &Target, anchors: &Anchors) -> bool {
    let mut entries =
        anchors.project.iter().filter_map(|project| paths::below(project, temp)?.split('/').next());
    entries.any(|entry| matches!(strip(target, temp), Some([Name::Plain(name), ..]) if is_same_name(name, entry, target)))
}

fn is_depth(name: &Wildcard) -> bool {
    name.as_str() == "**"
}

fn is_plain(names: &[Name]) -> bool {
    names.iter().all(|name| matches!(name, Name::Plain(_)))
}

fn is_same_name(name: &str, step: &str, target: &Target) -> bool {
    name == step || (target.ignore_case && name == step.to_lowercase())
}

/// Whether the backslash at `at` is followed by something that needs no escape.
fn is_windows_separator(pattern: &str, at: usize) -> bool {
    !pattern[..at].ends_with('\\')
        && pattern[at + 1..].starts_with(|next: char| next.is_alphanumeric() || next == '.')
}

/// The target's names below `directory`.
fn strip<'a>(target: &'a Target, directory: &str) -> Option<&'a [Name]> {
    directory.split('/').filter(|step| !step.is_empty()).try_fold(target.names.as_slice(), |names, step| {
        match names {
            [Name::Plain(name), rest @ ..] if is_same_name(name, step, target) => Some(rest),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::Relation::*;
    use super::*;

    fn relation(pattern: &str, path: &str) -> Relation {
        let project = if paths::has_drive(path) { "c:/Build/app" } else { "/build/app" };
        let anchors = Anchors {
            project: vec![project.into()],
            home: vec!["/home/dev".into()],
            temp: vec!["/tmp".into()],
        };
        let target = Target::new(&paths::join(project, path), true, false, false);
        PathPattern::parse(pattern)
            .unwrap()
            .iter()
            .map(|pattern| pattern.relation(&target, &anchors))
            .max()
            .unwrap()
    }

    #[test]
    fn patterns_relate_to_paths() {
        for (pattern, path, expected) in [
            ("*.rs", "src/main.rs", Covers),
            ("*.rs", "/elsewhere/main.rs", Covers),
            ("build", "src/main.rs", Apart),
            ("src/gen", "src/gen/a/b.rs", Covers),
            ("src/gen", "web/src/gen/b.rs", Apart),
            ("src/gen/**", "src/gen", Below),
            ("src/**/mod.rs", "src/mod.rs", Covers),
            ("src/**/mod.rs", "src/a/b/mod.rs", Covers),
            ("**/.aws/credentials", "/root/.aws/credentials", Covers),
            (".env/", ".env", Apart),
            (".env/", ".env/bin/python", Covers),
            ("./", "/build", Below),
            ("~/.ssh/id_*", "/home/dev/.ssh/*", Aimed),
            ("~/.ssh/id_*", "/home/dev/*/id_rsa", Apart),
            ("$TMP/*", "/tmp/a*", Covers),
            (".env", ".e*", Aimed),
            (".env", "*", Apart),
            ("*.pem", "test*", Possible),
            ("./*", "**/*.o", Covers),
            (".git/", "**/*.o", Apart),
            (".env", "\0/.env", Covers),
            ("~/.kube/config", "\0/config", Possible),
            ("~/.kube/config", "\0/.kube/config", Aimed),
            ("/", "\0", Covers),
            ("SRC/*.Rs", r"c:\build\APP\src\Main.rs", Covers),
            ("C:/Windows", "c:/windows/system32", Covers),
        ] {
            assert_eq!(relation(pattern, path), expected, "{pattern} against {path:?}");
        }
    }

    #[test]
    fn what_surrounds_a_project_in_a_temporary_directory_is_not_scratch() {
        let anchors =
            Anchors { project: vec!["/tmp/job/app".into()], temp: vec!["/tmp".into()], ..Anchors::default() };
        let scratch = &PathPattern::parse("$TMP/*").unwrap()[0];
        let relation = |path| scratch.relation(&Target::new(path, false, false, true), &anchors);
        assert_eq!([relation("/tmp/job/other"), relation("/tmp/other")], [Apart, Covers]);
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for (pattern, span) in [("", 0..0), (r"src\gen", 3..4), ("../x", 0..2), ("!a[b", 2..3)] {
            assert_eq!(PathPattern::parse(pattern).unwrap_err().span, span, "{pattern}");
        }
    }
}
