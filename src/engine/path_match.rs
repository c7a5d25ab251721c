//! Matches a path candidate against the patterns of one condition.
//!
//! The `pattern` module gives the [`Relation`] between one pattern and one path. This module decides whether that
//! relation counts as a match, given the kind of access, the [`MatchMode`] and what is on the disk.

use std::cell::OnceCell;

use super::facts::{Fact, Facts, FileKind, FileSet};
use super::path_candidates::{PathCandidate, expand};
use super::truth::{MatchMode, MatchResult};
use crate::effects::Access;
use crate::paths::{self, AbsPath};
use crate::pattern::{Anchor, Anchors, PathPattern, Relation, TempDirectory, Wildcard};
use crate::text::{UNKNOWN, is_known};

/// Matches the patterns of one layer.
pub struct PathMatcher<'a> {
    /// The directory that `./` stands for.
    pub project: &'a AbsPath,
    pub facts: &'a dyn Facts,
    anchors: OnceCell<Anchors>,
}

impl<'a> PathMatcher<'a> {
    pub fn new(project: &'a AbsPath, facts: &'a dyn Facts) -> Self {
        Self { project, facts, anchors: OnceCell::new() }
    }

    fn anchors(&self) -> &Anchors {
        self.anchors.get_or_init(|| {
            let spellings = |directory: &str| {
                let mut both = vec![paths::tidy(directory), self.facts.resolve(directory)];
                both.dedup();
                both
            };
            let project = spellings(self.project);
            let mut temp = Vec::new();
            for path in self.facts.temp_directories().iter().flat_map(|temp| spellings(temp)) {
                // Leave out of `$TMP/` the directory that holds the project. With a project in `/tmp/job/app`, all of
                // `/tmp/job` is real work.
                let entries = project.iter().filter_map(|root| paths::below(root, &path)?.split('/').next());
                temp.push(TempDirectory { excluded: entries.map(str::to_owned).collect(), path });
            }
            Anchors { project, home: spellings(self.facts.home()), temp }
        })
    }

    /// Whether `candidate` matches `patterns`. The last pattern that matches wins.
    pub fn matches(
        &self,
        patterns: &[PathPattern],
        candidate: &PathCandidate,
        access: Access,
        mode: MatchMode,
    ) -> Fact<MatchResult> {
        if let Some(error) = &candidate.listing_error {
            return Err(error.clone());
        }
        let written = candidate.written.anchor(self.anchors());
        let resolved = candidate.resolved.as_ref().map(|target| target.anchor(self.anchors()));
        let mut result = MatchResult::NO;
        for pattern in patterns {
            if pattern.negated && result.is_no() {
                continue;
            }
            // A pattern that makes an exception must match the path with its symlinks resolved. Other patterns may
            // match it as written or as resolved.
            let exempts = pattern.negated != (mode == MatchMode::Exempt);
            let relation = match &resolved {
                Some(resolved) if exempts => pattern.relation(resolved),
                Some(resolved) => pattern.relation(resolved).max(pattern.relation(&written)),
                None => pattern.relation(&written),
            };
            let relation = match self.through_links(pattern, patterns, exempts) {
                Some(real) => relation.max(real.relation(resolved.as_ref().unwrap_or(&written))),
                None => relation,
            };
            let matched = match relation {
                Relation::Covers => MatchResult::YES,
                Relation::Disjoint => MatchResult::NO,
                Relation::Below if !candidate.is_recursive => MatchResult::NO,
                _ if exempts && is_known(&candidate.path) => MatchResult::NO,
                _ if exempts => MatchResult::UNKNOWN,
                _ => self.partial_match(pattern, relation, candidate, access)?,
            };
            result = if pattern.negated { result.and(matched.as_exemption()) } else { result.max(matched) };
        }
        Ok(if candidate.needs_empty_unknown { result.and(MatchResult::UNKNOWN) } else { result })
    }

    /// An absolute `pattern` with its symlinks resolved, if that changes it. On macOS, `/tmp` is `/private/tmp`.
    fn through_links(
        &self,
        pattern: &PathPattern,
        all: &[PathPattern],
        exempts: bool,
    ) -> Option<PathPattern> {
        if pattern.anchor != Anchor::Root || cfg!(windows) {
            return None;
        }
        let written = format!("/{}", pattern.literal_prefix());
        let real = self.facts.resolve(&written);
        // Be careful with a pattern that makes an exception. Replacing the exempt directory with a symlink must not
        // exempt the link's target.
        let narrows = |other: &PathPattern| !other.negated && other.literal_prefix() == written[1..];
        let is_safe = || {
            !exempts
                || paths::file_name(&real) == paths::file_name(&written)
                || (pattern.negated && all.iter().any(narrows))
        };
        (real != written && is_safe()).then(|| pattern.with_prefix(&real))
    }

    /// The result for a pattern that matches only some of what `candidate` stands for.
    fn partial_match(
        &self,
        pattern: &PathPattern,
        relation: Relation,
        candidate: &PathCandidate,
        access: Access,
    ) -> Fact<MatchResult> {
        // For `config/*.key`, the protected path is the project's `config`.
        let prefix = pattern.literal_prefix();
        let is_in_project = pattern.anchor == Anchor::Project && !prefix.is_empty();
        let protected = paths::join(self.project, &prefix);
        Ok(match relation {
            // `cp -r /tmp/src ./` against `src/**` writes the protected directory, even if it is new.
            Relation::Below if is_in_project && access == Access::Write && candidate.path == protected => {
                MatchResult::YES
            }
            // `grep -r x .` against `config/*.key` is harmless in a project that has no `config`.
            Relation::Below
                if is_in_project && access != Access::Delete && self.facts.kind(&protected)?.is_none() =>
            {
                MatchResult::NO
            }
            // An unknown path could match any pattern. Ask only about a tree that is wholly unknown, as in `rm -rf
            // "$DIR"`.
            Relation::Possible if !is_known(&candidate.path) => {
                let destroys_anything = candidate.is_destroyed && candidate.path.ends_with([UNKNOWN, '*']);
                let evidence = destroys_anything && !pattern.matches_at_any_depth();
                MatchResult { evidence, ..MatchResult::UNKNOWN }
            }
            // A search of `**/*.yml` is not expanded, so check whether the search would reach the protected path.
            Relation::Possible if is_in_project && access == Access::Read => {
                let glob = candidate.written.names().last();
                MatchResult::with_evidence(match self.facts.kind(&protected)? {
                    Some(FileKind::Directory) => !pattern.matches_at_any_depth(),
                    Some(FileKind::File) => {
                        glob.is_some_and(|glob| glob.matches(paths::file_name(&pattern.glob())))
                    }
                    None => false,
                })
            }
            // Other globs are expanded, and each file that they match is a candidate of its own.
            Relation::Possible => MatchResult::NO,
            _ if is_known(&candidate.path) => MatchResult::YES,
            _ => MatchResult::UNKNOWN_WITH_EVIDENCE,
        })
    }

    /// Whether some file below `directory` could match, whatever its name.
    pub fn may_match_below(&self, patterns: &[PathPattern], directory: &str) -> Fact<bool> {
        let mut tree = PathCandidate::exact(directory, FileKind::Directory);
        tree.is_recursive = true;
        Ok(patterns.iter().any(|pattern| !pattern.negated && pattern.matches_at_any_depth())
            || !self.matches(patterns, &tree, Access::Delete, MatchMode::Act)?.is_no())
    }

    /// The `files` that are in the project and match `patterns`.
    pub fn matching_files(&self, patterns: &[PathPattern], files: &[String]) -> Fact<Vec<String>> {
        let mut matching = Vec::new();
        for file in files {
            let is_in_project = self.anchors().project.iter().any(|root| paths::below(file, root).is_some());
            if is_in_project && self.matches_file(patterns, file)? {
                matching.push(file.clone());
            }
        }
        Ok(matching)
    }

    /// Whether a matching file is on the disk.
    pub fn exists(&self, patterns: &[PathPattern]) -> Fact<bool> {
        for pattern in patterns.iter().filter(|pattern| !pattern.negated) {
            let starts = match pattern.anchor {
                Anchor::Root if paths::has_drive(&pattern.glob()) => vec![""],
                Anchor::Root => vec!["/"],
                Anchor::Project | Anchor::Anywhere => vec![self.project.as_str()],
                Anchor::Home => vec![self.facts.home()],
                Anchor::Temp => self.facts.temp_directories().iter().map(AbsPath::as_str).collect(),
            };
            for start in starts {
                for file in
                    expand(&format!("{}/{}", Wildcard::escape(start), pattern.glob()), true, self.facts)?
                {
                    if self.matches_file(patterns, &file)? {
                        return Ok(true);
                    }
                }
            }
        }
        // For patterns that match at any depth, use git's list of files rather than walk the whole tree.
        Ok(patterns.iter().any(PathPattern::matches_at_any_depth)
            && !self.matching_files(patterns, &self.facts.files(self.project, FileSet::Present)?)?.is_empty())
    }

    fn matches_file(&self, patterns: &[PathPattern], file: &str) -> Fact<bool> {
        let needs_kind = patterns.iter().any(|pattern| pattern.directory_only);
        let kind = if needs_kind { self.facts.kind(file)? } else { None };
        let candidate = PathCandidate::exact(file, kind.unwrap_or(FileKind::File));
        Ok(!self.matches(patterns, &candidate, Access::Read, MatchMode::Act)?.is_no())
    }
}
