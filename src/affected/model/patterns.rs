//! Lists of path patterns: the user's, which read as in rules, and the globs in runners' own settings.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::tree::Tree;
use crate::paths;
use crate::pattern::{Anchors, PathPattern, PatternError, Relation, TargetOptions, TargetPath};

/// Patterns from the `[tests]` table.
#[derive(Debug)]
pub struct Patterns {
    patterns: Vec<PathPattern>,
    anchors: Anchors,
}

#[derive(Debug, thiserror::Error)]
#[error("the pattern `{pattern}` under [tests] is mistaken: {cause}")]
pub struct BadPattern {
    pattern: String,
    cause: PatternError,
}

impl Patterns {
    pub fn new(written: &[String], anchor: &Path) -> Result<Self, BadPattern> {
        let mut patterns = Vec::new();
        for pattern in written {
            let mistaken = |cause| BadPattern { pattern: pattern.clone(), cause };
            patterns.extend(PathPattern::parse(pattern).map_err(mistaken)?);
        }
        Ok(Self {
            patterns,
            anchors: Anchors { project: vec![paths::from_native(anchor)], ..Anchors::default() },
        })
    }

    pub fn matches(&self, tree: &Tree, path: &str) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        let target = TargetPath::new(&paths::from_native(&tree.locate(path)), TargetOptions::default());
        let placed = target.anchor(&self.anchors);
        let covers = |pattern: &&PathPattern| pattern.relation(&placed) == Relation::Covers;
        self.patterns.iter().rfind(covers).is_some_and(|pattern| !pattern.negated)
    }
}

/// A set of those of `globs` that are valid. `*` stops at a slash.
pub fn globs(globs: impl IntoIterator<Item = impl AsRef<str>>) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        if let Ok(glob) =
            GlobBuilder::new(glob.as_ref()).literal_separator(true).empty_alternates(true).build()
        {
            set.add(glob);
        }
    }
    set.build().unwrap_or_default()
}
