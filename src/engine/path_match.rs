//! Matches a path against a list of patterns.

use std::cell::OnceCell;

use super::path_candidates::{PathCandidate, expand};
use super::truth::{Finding, MatchMode, Truth};
use super::{Facts, FileSet, Kind};
use crate::effects::Access;
use crate::paths;
use crate::pattern::{Anchor, Anchors, PathPattern, Relation, Target, Wildcard};
use crate::rules::Condition;
use crate::text::{UNKNOWN, is_known};

/// Where one layer's patterns start.
pub struct PathMatcher<'a> {
    pub project: &'a str,
    pub facts: &'a dyn Facts,
    anchors: OnceCell<Anchors>,
}

impl<'a> PathMatcher<'a> {
    pub fn new(project: &'a str, facts: &'a dyn Facts) -> Self {
        Self { project, facts, anchors: OnceCell::new() }
    }

    fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| {
            let spellings = |directory: &str| {
                let mut both = vec![paths::tidy(directory), self.facts.resolve(directory)];
                both.dedup();
                both
            };
            Anchors {
                project: spellings(self.project),
                home: spellings(self.facts.home()),
                temp: self.facts.temp_directories().iter().flat_map(|temp| spellings(temp)).collect(),
            }
        })
    }

    /// Whether `reading` is among `patterns`, of which the last match wins.
    pub fn finding(
        &self,
        patterns: &[PathPattern],
        reading: &PathCandidate,
        access: Access,
        stance: MatchMode,
    ) -> Finding {
        let known = is_known(&reading.path);
        let [written, resolved] = [Some(&reading.written), reading.resolved.as_ref()]
            .map(|target| Some(target?.place(self.anchors())));
        let mut finding = Finding::NO;
        for pattern in patterns {
            if pattern.negated && finding.is_no() {
                continue;
            }
            // What lets a path off must take in all of it, where it really is.
            let lets_off = pattern.negated != (stance == MatchMode::Excusing);
            let spellings = [&resolved, &written].into_iter().flatten().take(if lets_off { 1 } else { 2 });
            let relation = spellings.map(|placed| pattern.relation(placed)).max().unwrap_or(Relation::Apart);
            let matched = match relation {
                Relation::Covers => Finding::YES,
                Relation::Apart => Finding::NO,
                Relation::Below if !reading.descends => Finding::NO,
                _ if lets_off && known => Finding::NO,
                _ if lets_off => Finding::OPEN,
                _ => self.partial(pattern, relation, reading, access),
            };
            finding = match (pattern.negated, matched.truth) {
                (false, _) => finding.max(matched),
                (true, Truth::No) => finding,
                (true, Truth::Yes) => Finding::NO,
                (true, _) => finding.and(matched.as_exception()),
            };
        }
        if reading.is_doubtful { finding.and(Finding::OPEN) } else { finding }
    }

    /// The finding for a pattern that takes in only some of what the path stands for.
    fn partial(
        &self,
        pattern: &PathPattern,
        relation: Relation,
        reading: &PathCandidate,
        access: Access,
    ) -> Finding {
        // Any project could hold a protected file; a search of one that doesn't is harmless.
        let fixed = || paths::join(self.project, &pattern.fixed_tail());
        let protected = || self.facts.kind(&fixed());
        let is_in_project = pattern.anchor == Anchor::Project && !pattern.fixed_tail().is_empty();
        match relation {
            Relation::Below if access == Access::Write && reading.path == fixed() && is_in_project => {
                Finding::YES
            }
            Relation::Below if is_in_project && access != Access::Delete && protected().is_none() => {
                Finding::NO
            }
            Relation::Possible if !is_known(&reading.path) => {
                let wipes_anything = reading.is_wiped && reading.path.ends_with([UNKNOWN, '*']);
                if wipes_anything && !pattern.floats() { Finding::LIKELY } else { Finding::OPEN }
            }
            // A search of a whole tree, narrowed by a glob.
            Relation::Possible if is_in_project && access == Access::Read => {
                Finding::found(match protected() {
                    Some(Kind::Directory) => !pattern.floats(),
                    Some(Kind::File) => reading
                        .written
                        .names()
                        .last()
                        .is_some_and(|name| name.accepts(paths::file_name(&pattern.tail()))),
                    None => false,
                })
            }
            Relation::Possible => Finding::NO,
            _ if is_known(&reading.path) => Finding::YES,
            _ => Finding::LIKELY,
        }
    }

    /// The files that `condition` matches, if it is `changed` or `staged`.
    pub fn listed_by(&self, condition: &Condition) -> Option<Vec<String>> {
        match condition {
            Condition::Changed(patterns) => {
                let mut files = self.matching(patterns, FileSet::Changed);
                for checkout in self.facts.other_checkouts(self.project) {
                    files
                        .extend(PathMatcher::new(&checkout, self.facts).matching(patterns, FileSet::Changed));
                }
                Some(files)
            }
            Condition::Staged(patterns) => Some(self.matching(patterns, FileSet::Staged)),
            _ => None,
        }
    }

    /// Those files of the repository's `set` that match.
    fn matching(&self, patterns: &[PathPattern], set: FileSet) -> Vec<String> {
        let files = self.facts.files(self.project, set);
        files
            .iter()
            .filter(|file| self.is_inside(file) && self.matches_file(patterns, file))
            .cloned()
            .collect()
    }

    /// Whether a matching file is on the disk.
    pub fn exists(&self, patterns: &[PathPattern]) -> bool {
        let nearby = patterns.iter().filter(|pattern| !pattern.negated).flat_map(|pattern| {
            let starts = match pattern.anchor {
                Anchor::Root if paths::has_drive(&pattern.tail()) => vec![String::new()],
                Anchor::Root => vec!["/".to_owned()],
                Anchor::Project | Anchor::Anywhere => vec![self.project.to_owned()],
                Anchor::Home => vec![self.facts.home().to_owned()],
                Anchor::Temp => self.facts.temp_directories().to_vec(),
            };
            starts.into_iter().flat_map(|start| {
                expand(
                    &Target::new(
                        &format!("{}/{}", Wildcard::escape(&start), pattern.tail()),
                        true,
                        true,
                        false,
                    ),
                    self.facts,
                )
            })
        });
        let is_deeper = || {
            patterns.iter().any(PathPattern::floats) && !self.matching(patterns, FileSet::Present).is_empty()
        };
        nearby.into_iter().any(|file| self.matches_file(patterns, &file)) || is_deeper()
    }

    fn is_inside(&self, file: &str) -> bool {
        self.anchors().project.iter().any(|project| paths::below(file, project).is_some())
    }

    fn matches_file(&self, patterns: &[PathPattern], file: &str) -> bool {
        let wants_directory = patterns.iter().any(|pattern| pattern.directory_only);
        let kind = wants_directory.then(|| self.facts.kind(file)).flatten().unwrap_or(Kind::File);
        !self.finding(patterns, &PathCandidate::plain(file, kind), Access::Read, MatchMode::Acting).is_no()
    }
}
