//! The patterns that rules are written in: wildcards, path patterns and regexes.
//!
//! Each pattern is checked when the rules compile, and is stored in a form that is quick to load. Unlike those of a
//! glob library, these patterns can be compared with text that is itself a glob or is partly unknown.

mod path;
mod regex;
mod sequence;
mod target;
mod wildcard;

use std::ops::Range;

pub use self::regex::Regex;
pub use path::{Anchor, PathPattern, Relation};
pub use target::{AnchoredTarget, Anchors, Name, TargetOptions, TargetPath, TempDirectory};
pub use wildcard::Wildcard;

/// Why a pattern is refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct PatternError {
    pub message: String,
    /// The bytes of the pattern that are at fault.
    pub span: Range<usize>,
}

impl PatternError {
    pub fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span }
    }

    /// Moves the error's span right by `by` bytes, for a pattern that is part of a longer text.
    pub fn shifted(self, by: usize) -> Self {
        Self { span: self.span.start + by..self.span.end + by, ..self }
    }
}
