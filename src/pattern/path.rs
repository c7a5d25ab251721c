//! Path patterns, and how one relates to a path that may itself be a glob or partly unknown.
//!
//! Such a path stands for a set of files, so the answer is a [`Relation`] rather than a boolean:
//!
//! | Pattern | Path | Relation | Why |
//! |---|---|---|---|
//! | `src/gen` | `src/gen/*.rs` | `Covers` | Every file that the path could name matches. |
//! | `.env` | `.e*` | `Targeted` | Some files could match, and the path's literal text points at them. |
//! | `src/gen` | `src` | `Below` | The matching files lie below the path. |
//! | `*.pem` | `test*` | `Possible` | Some files could match, but only by coincidence. |
//! | `.env` | `*` | `Disjoint` | A shell's `*` skips names that start with a dot. |

use serde::{Deserialize, Serialize};

use super::sequence::can_align;
use super::target::{Position, composed};
use super::{AnchoredTarget, Name, PatternError, TargetPath, Wildcard};
use crate::paths;

/// Where a pattern starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Anchor {
    /// The pattern starts with `/`.
    Root,
    /// The pattern starts with `./`, or has no other anchor and has a slash between two names.
    Project,
    /// The pattern starts with `~/`.
    Home,
    /// The pattern starts with `$TMP/`.
    Temp,
    /// The pattern is one name or starts with `**/`, so it matches at any depth, in the project or outside it.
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

/// One line of a path condition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathPattern {
    /// The pattern starts with `!`, and so excludes paths.
    pub negated: bool,
    pub anchor: Anchor,
    names: Vec<Wildcard>,
    /// The pattern ends with `/`, and so matches only directories.
    pub directory_only: bool,
}

/// How much of a target a pattern matches, ordered from least to most. The module's table has examples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Disjoint,
    Possible,
    Below,
    Targeted,
    Covers,
}

/// How a name of the target must compare with a name of the pattern.
type Compare = fn(&Name, &Wildcard) -> bool;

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
        if let Some(variable) = foreign_variable(body) {
            let message = "a pattern takes no variables; start from `./`, `~/`, `$TMP/` or `/`";
            return Err(PatternError::new(message, offset..offset + variable.len()));
        }
        let alternatives = Wildcard::parse(body).map_err(|error| error.shifted(offset))?;
        Ok(alternatives.iter().map(|body| Self::from_body(&composed(body.as_str()), offset > 0)).collect())
    }

    fn from_body(body: &str, negated: bool) -> Self {
        let (first, rest) = body.split_once('/').unwrap_or((body, ""));
        let (anchor, rest) = match PREFIXES.iter().find(|(prefix, _)| *prefix == first) {
            Some((_, anchor)) => (*anchor, rest),
            None if paths::has_drive(body) => (Anchor::Root, body),
            None if rest.is_empty() => (Anchor::Anywhere, body),
            None => (Anchor::Project, body),
        };
        let mut names: Vec<Wildcard> = paths::components(rest).into_iter().map(Wildcard::lenient).collect();
        // Treat `dir/**` as `dir/*`, since a match on a directory already covers the directory's contents.
        if let Some(last) = names.last_mut().filter(|last| is_any_depth(last)) {
            *last = Wildcard::lenient("*");
        }
        Self { negated, anchor, directory_only: body.ends_with('/') && !names.is_empty(), names }
    }

    /// The pattern below its anchor, as a glob.
    pub fn glob(&self) -> String {
        self.names.iter().map(Wildcard::as_str).collect::<Vec<_>>().join("/")
    }

    /// The names below the anchor up to the first wildcard, as a path.
    pub fn literal_prefix(&self) -> String {
        self.names.iter().map_while(Wildcard::literal).collect::<Vec<_>>().join("/")
    }

    /// The same pattern, starting at the absolute `path` in place of its [literal prefix](Self::literal_prefix).
    pub fn with_prefix(&self, path: &str) -> Self {
        let path = composed(path);
        let prefix =
            paths::components(&path).into_iter().map(|name| Wildcard::lenient(&Wildcard::escape(name)));
        let rest = self.names.iter().skip_while(|name| name.literal().is_some()).cloned();
        Self { names: prefix.chain(rest).collect(), ..*self }
    }

    /// Whether the pattern has no anchor or contains `**`, so that any directory could hold a match.
    pub fn matches_at_any_depth(&self) -> bool {
        self.anchor == Anchor::Anywhere || self.names.iter().any(is_any_depth)
    }

    pub fn relation(&self, anchored: &AnchoredTarget) -> Relation {
        let target = anchored.target;
        if target.ignore_case && self.names.iter().any(|name| name.as_str().contains(char::is_uppercase)) {
            let names = self.names.iter().map(Wildcard::to_lowercase).collect();
            return Self { names, ..*self }.relation(anchored);
        }
        let positions = anchored.positions.iter().filter(|(anchor, _)| *anchor == self.anchor);
        let relations = positions.map(|(_, position)| match *position {
            Position::Above => Relation::Below,
            Position::Inside(names) if self.anchor == Anchor::Anywhere => {
                self.relation_anywhere(names, target)
            }
            Position::Inside(names) => self.relation_from_anchor(names, target),
            Position::PartlyInside(names) => self.relation_from_anchor(names, target).min(Relation::Targeted),
            Position::UnknownPrefix(names) => self.relation_at_unknown_depth(names, target),
        });
        relations.max().unwrap_or(Relation::Disjoint)
    }

    /// The longest literal text that every path covered by the pattern must contain.
    pub fn needle(&self) -> &str {
        self.names
            .iter()
            .flat_map(|name| [name.prefix(), name.suffix()])
            .max_by_key(|text| text.len())
            .unwrap_or_default()
    }

    fn relation_from_anchor(&self, rest: &[Name], target: &TargetPath) -> Relation {
        if self.matches_start(rest, target, Name::is_covered_by) {
            Relation::Covers
        } else if is_literal(rest) {
            if self.passes_through(rest) { Relation::Below } else { Relation::Disjoint }
        } else if let Some(depth) = rest.iter().position(Name::is_any_depth) {
            let prefix_overlaps = rest[..depth]
                .iter()
                .zip(&self.names)
                .all(|(name, own)| is_any_depth(own) || name.overlaps(own));
            if prefix_overlaps {
                self.relation_at_unknown_depth(&rest[depth..], target)
            } else {
                Relation::Disjoint
            }
        } else if self.matches_start(rest, target, self.targeting_test()) {
            Relation::Targeted
        } else if self.passes_through(rest) {
            Relation::Below
        } else if self.matches_start(rest, target, Name::overlaps) {
            Relation::Possible
        } else {
            Relation::Disjoint
        }
    }

    /// How to tell whether a glob in a call is meant to match this pattern. In a fixed directory, any overlap counts.
    /// At any depth the test is stricter, since nearly every glob overlaps something.
    fn targeting_test(&self) -> Compare {
        if self.matches_at_any_depth() { Name::targets } else { Name::overlaps }
    }

    /// The relation for `names` that follow an unknown directory. The result is `Targeted` only if `names` match all
    /// the names of the pattern.
    fn relation_at_unknown_depth(&self, names: &[Name], target: &TargetPath) -> Relation {
        let is_targeted = self.names.iter().any(|name| name.as_str() != "*")
            && self.matches_anywhere(names, target, Name::targets);
        if is_targeted { Relation::Targeted } else { Relation::Possible }
    }

    fn relation_anywhere(&self, names: &[Name], target: &TargetPath) -> Relation {
        if self.names.is_empty() || self.matches_anywhere(names, target, Name::is_covered_by) {
            Relation::Covers
        } else if is_literal(names) {
            Relation::Disjoint
        } else if self.matches_anywhere(names, target, Name::targets) {
            Relation::Targeted
        } else if self.matches_anywhere(names, target, Name::overlaps) {
            Relation::Possible
        } else {
            Relation::Disjoint
        }
    }

    fn matches_anywhere(&self, names: &[Name], target: &TargetPath, compare: Compare) -> bool {
        if self.names.iter().any(is_any_depth) {
            return self.aligns(true, self.matchable_names(names, target), compare);
        }
        (0..names.len()).any(|start| self.matches_start(&names[start..], target, compare))
    }

    /// Whether the pattern matches the path that `names` form, or one of that path's parent directories.
    fn matches_start(&self, names: &[Name], target: &TargetPath, compare: Compare) -> bool {
        let names = self.matchable_names(names, target);
        if !self.names.iter().any(is_any_depth) {
            return names.len() >= self.names.len()
                && names.iter().zip(&self.names).all(|(name, own)| compare(name, own));
        }
        self.aligns(false, names, compare)
    }

    /// Drops the last of `names` if it may be a file and the pattern matches only directories.
    fn matchable_names<'a>(&self, names: &'a [Name], target: &TargetPath) -> &'a [Name] {
        let may_be_file = self.directory_only && !target.is_directory;
        &names[..names.len().saturating_sub(usize::from(may_be_file))]
    }

    /// Whether a pattern with `**` matches the start of `names`. With `anywhere`, the match may start at any name.
    fn aligns(&self, anywhere: bool, names: &[Name], compare: Compare) -> bool {
        let own = self.names.iter().map(|own| (!is_any_depth(own)).then_some(own));
        let own: Vec<Option<&Wildcard>> =
            anywhere.then_some(None).into_iter().chain(own).chain([None]).collect();
        can_align((&own, Option::is_none), (names, |_| false), |own, name| {
            own.is_some_and(|own| compare(name, own))
        })
    }

    /// Whether the path that `names` form could be a parent directory of the pattern's matches.
    fn passes_through(&self, names: &[Name]) -> bool {
        names.len() < self.names.len()
            && names.iter().zip(&self.names).all(|(name, own)| !is_any_depth(own) && name.overlaps(own))
    }
}

fn is_any_depth(name: &Wildcard) -> bool {
    name.as_str() == "**"
}

fn is_literal(names: &[Name]) -> bool {
    names.iter().all(|name| matches!(name, Name::Literal(_)))
}

/// The first name of `pattern`, if it looks like a variable such as `$PROJECT` and is not a known anchor.
fn foreign_variable(pattern: &str) -> Option<&str> {
    let (first, _) = pattern.split_once('/')?;
    let name = first.strip_prefix('$')?.trim_matches(['{', '}']);
    let is_variable = !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    (is_variable && PREFIXES.iter().all(|(prefix, _)| *prefix != first)).then_some(first)
}

/// Whether the backslash at `at` is meant as a Windows separator, since the next character needs no escape.
fn is_windows_separator(pattern: &str, at: usize) -> bool {
    !pattern[..at].ends_with('\\')
        && pattern[at + 1..].starts_with(|next: char| next.is_alphanumeric() || next == '.')
}

#[cfg(test)]
mod tests {
    use super::Relation::*;
    use super::*;
    use crate::pattern::{Anchors, TargetOptions, TempDirectory};

    fn relation(pattern: &str, path: &str) -> Relation {
        let project = if paths::has_drive(path) { "c:/Build/app" } else { "/build/app" };
        let anchors = Anchors {
            project: vec![project.into()],
            home: vec!["/home/dev".into()],
            temp: vec![TempDirectory { path: "/tmp".into(), excluded: Vec::new() }],
        };
        let target = TargetPath::new(
            &paths::join(project, path),
            TargetOptions { is_glob: true, ..TargetOptions::default() },
        );
        PathPattern::parse(pattern)
            .unwrap()
            .iter()
            .map(|pattern| pattern.relation(&target.anchor(&anchors)))
            .max()
            .unwrap()
    }

    #[test]
    fn patterns_relate_to_paths() {
        for (pattern, path, expected) in [
            ("*.rs", "src/main.rs", Covers),
            ("*.rs", "/elsewhere/main.rs", Covers),
            ("build", "src/main.rs", Disjoint),
            ("src/gen", "src/gen/a/b.rs", Covers),
            ("src/gen", "web/src/gen/b.rs", Disjoint),
            ("src/gen/**", "src/gen", Below),
            ("src/**/mod.rs", "src/mod.rs", Covers),
            ("src/**/mod.rs", "src/a/b/mod.rs", Covers),
            ("**/.aws/credentials", "/root/.aws/credentials", Covers),
            (".env/", ".env", Disjoint),
            (".env/", ".env/bin/python", Covers),
            ("./", "/build", Below),
            ("~/.ssh/id_*", "/home/dev/.ssh/*", Targeted),
            ("~/.ssh/id_*", "/home/dev/*/id_rsa", Disjoint),
            ("$TMP/*", "/tmp/a*", Covers),
            (".env", ".e*", Targeted),
            (".env", "*", Disjoint),
            ("*.pem", "test*", Possible),
            ("./*", "**/*.o", Covers),
            (".git/", "**/*.o", Disjoint),
            (".env", "\0/.env", Covers),
            ("~/.kube/config", "\0/config", Possible),
            ("~/.kube/config", "\0/.kube/config", Targeted),
            ("/", "\0", Covers),
            ("SRC/*.Rs", r"c:\build\APP\src\Main.rs", Covers),
            ("C:/Windows", "c:/windows/system32", Covers),
        ] {
            assert_eq!(relation(pattern, path), expected, "{pattern} against {path:?}");
        }
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for (pattern, span) in [("", 0..0), (r"src\gen", 3..4), ("../x", 0..2), ("!a[b", 2..3)] {
            assert_eq!(PathPattern::parse(pattern).unwrap_err().span, span, "{pattern}");
        }
    }
}
