//! Path patterns, and how one relates to a path that may itself be a glob or partly unknown.

use serde::{Deserialize, Serialize};

use super::sequence::can_align;
use super::target::Footing;
use super::{Name, PatternError, Placed, Target, Wildcard};
use crate::paths;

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

/// One line of a path condition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathPattern {
    /// It starts with `!`.
    pub negated: bool,
    /// Where it starts.
    pub anchor: Anchor,
    names: Vec<Wildcard>,
    /// It ends with `/`.
    pub directory_only: bool,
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
        Ok(alternatives.iter().map(|body| Self::from_body(body.as_str(), offset > 0)).collect())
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
        // `dir/**` is what is in `dir`, and a match on a directory already covers its contents.
        if let Some(last) = names.last_mut().filter(|last| is_depth(last)) {
            *last = Wildcard::lenient("*");
        }
        Self { negated, anchor, directory_only: body.ends_with('/') && !names.is_empty(), names }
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
    pub fn relation(&self, placed: &Placed) -> Relation {
        let target = placed.target;
        if target.ignore_case && self.names.iter().any(|name| name.as_str().contains(char::is_uppercase)) {
            let names = self.names.iter().map(Wildcard::to_lowercase).collect();
            return Self { names, ..*self }.relation(placed);
        }
        let footings = placed.footings.iter().filter(|(anchor, _)| *anchor == self.anchor);
        let relations = footings.map(|(_, footing)| match *footing {
            Footing::Above => Relation::Below,
            Footing::Inside(names) if self.anchor == Anchor::Anywhere => {
                self.relation_anywhere(names, target)
            }
            Footing::Inside(names) => self.relation_from_anchor(names, target),
            Footing::PartlyInside(names) => self.relation_from_anchor(names, target).min(Relation::Aimed),
            Footing::Adrift(names) => self.relation_at_unknown_depth(names, target),
        });
        relations.max().unwrap_or(Relation::Apart)
    }

    /// The longest plain text that every path that the pattern covers must hold.
    pub fn needle(&self) -> &str {
        self.names
            .iter()
            .flat_map(|name| [name.prefix(), name.suffix()])
            .max_by_key(|text| text.len())
            .unwrap_or_default()
    }

    fn relation_from_anchor(&self, rest: &[Name], target: &Target) -> Relation {
        if self.leads(rest, target, Name::is_covered_by) {
            Relation::Covers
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

    fn relation_anywhere(&self, names: &[Name], target: &Target) -> Relation {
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
        if self.names.iter().any(is_depth) {
            return self.aligns(true, self.within_reach(names, target), meet);
        }
        (0..names.len()).any(|start| self.leads(&names[start..], target, meet))
    }

    /// Whether the pattern matches `names`, or a directory that they pass through.
    fn leads(&self, names: &[Name], target: &Target, meet: fn(&Name, &Wildcard) -> bool) -> bool {
        let names = self.within_reach(names, target);
        if !self.names.iter().any(is_depth) {
            return names.len() >= self.names.len()
                && names.iter().zip(&self.names).all(|(name, own)| meet(name, own));
        }
        self.aligns(false, names, meet)
    }

    /// `names` without the last, if that may be a file and the pattern wants a directory.
    fn within_reach<'a>(&self, names: &'a [Name], target: &Target) -> &'a [Name] {
        let may_be_file = self.directory_only && !target.directory;
        &names[..names.len().saturating_sub(usize::from(may_be_file))]
    }

    /// Whether a pattern with `**` matches the start of `names`, or if `anywhere` some run of them.
    fn aligns(&self, anywhere: bool, names: &[Name], meet: fn(&Name, &Wildcard) -> bool) -> bool {
        let own = self.names.iter().map(|own| (!is_depth(own)).then_some(own));
        let own: Vec<Option<&Wildcard>> =
            anywhere.then_some(None).into_iter().chain(own).chain([None]).collect();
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

fn is_depth(name: &Wildcard) -> bool {
    name.as_str() == "**"
}

fn is_plain(names: &[Name]) -> bool {
    names.iter().all(|name| matches!(name, Name::Plain(_)))
}

/// The start of `pattern`, if it reads like `$PROJECT/` and is no anchor.
fn foreign_variable(pattern: &str) -> Option<&str> {
    let (first, _) = pattern.split_once('/')?;
    let name = first.strip_prefix('$')?.trim_matches(['{', '}']);
    let is_variable = !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    (is_variable && PREFIXES.iter().all(|(prefix, _)| *prefix != first)).then_some(first)
}

/// Whether the backslash at `at` is followed by something that needs no escape.
fn is_windows_separator(pattern: &str, at: usize) -> bool {
    !pattern[..at].ends_with('\\')
        && pattern[at + 1..].starts_with(|next: char| next.is_alphanumeric() || next == '.')
}

#[cfg(test)]
mod tests {
    use super::Relation::*;
    use super::*;
    use crate::pattern::Anchors;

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
            .map(|pattern| pattern.relation(&target.place(&anchors)))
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
        let relation = |path| scratch.relation(&Target::new(path, false, false, true).place(&anchors));
        assert_eq!([relation("/tmp/job/other"), relation("/tmp/other")], [Apart, Covers]);
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for (pattern, span) in [("", 0..0), (r"src\gen", 3..4), ("../x", 0..2), ("!a[b", 2..3)] {
            assert_eq!(PathPattern::parse(pattern).unwrap_err().span, span, "{pattern}");
        }
    }
}
