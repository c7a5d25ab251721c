//! A source file as a list of parts that can change independently.

use std::hash::Hash;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::affected::model::index::hash_of;

/// Line numbers, from 1.
pub type Lines = RangeInclusive<u32>;

/// Makes the outlines of one language.
#[derive(Debug)]
pub struct Outliner {
    /// The name of the outliner's cache file.
    pub name: &'static str,
    /// Outlines a file from its path and text. It returns `None` for data, and for source that does not parse.
    pub outline: fn(&str, &str) -> Option<Outline>,
    /// The outliner's parts read [`Name::of_file`] for each file that their strings may name.
    pub reads_file_names: bool,
    /// The stems of source files that are loaded without any import.
    pub found_by_name: &'static [&'static str],
}

/// Something that one part provides and another uses. Each language chooses its own namespaces.
///
/// If two things share a name, the only harm is that more tests are selected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(u32);

impl Name {
    pub fn of(value: impl Hash) -> Self {
        Self(hash_of(value) as u32)
    }

    /// The name that a part reads if one of its strings mentions a file. `key` is the hash of that
    /// spelling of the file.
    pub fn of_file(key: u32) -> Self {
        Self::of(("file", key))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The name by which parts that import this file refer to it in [`Part::loads`].
    pub module: Name,
    pub parts: Vec<Part>,
}

/// Says which tests are affected when a part is edited, or reads a name whose meaning changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Code that runs when it is called. It affects the tests that ran it.
    Function,
    /// A declaration that only gives names their meaning. It affects the parts that read them.
    Value,
    /// Anything else that loading the file does. It affects every test that may load the file.
    #[default]
    Effect,
    /// Like `Effect`, for runners whose traces show every file that a test loaded. It affects only the tests that
    /// loaded the file. The part's hash is 0 if loading does nothing.
    Load,
    /// An import in a file that has a `Load` part. The import counts as part of the `Load`, unless the module does
    /// nothing as it loads. The import binds a name only if it re-exports the whole module.
    Import,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// A key that is unique in the file, and that edits elsewhere don't change. See [`shown_key`].
    pub key: String,
    pub role: Role,
    /// A hash of the part's code, without comments, layout or anything else that has no effect.
    pub hash: u64,
    /// The names whose meaning changes with this part. A function binds names only if callers may get a cached result.
    pub binds: Vec<Name>,
    /// Like `binds`, but these names change only when the part itself is edited or removed.
    pub exposes: Vec<Name>,
    pub reads: Vec<Name>,
    /// The modules that this part imports.
    pub loads: Vec<Name>,
    /// The imports run as the file loads, so in a cycle the result depends on which file loads first.
    pub is_import: bool,
    /// The import names nothing, so it is there for what its module does, and its place may matter.
    pub is_bare_import: bool,
    /// Editing this part may change which tests exist or can be imported, so every unit that may load it is started.
    pub affects_collection: bool,
    /// The part stores something for later tests, so after an edit to it no test is skipped in a unit that it affects.
    pub leaves_state: bool,
    /// The part's lines, if traces refer to the part by line.
    pub lines: Option<Lines>,
    /// The ranges of lines whose results the part caches for later callers.
    pub cached_lines: Vec<Lines>,
}

/// What users see of the key of a part or a test. Anything after a tab only keeps the key unique.
pub fn shown_key(key: &str) -> &str {
    key.split('\t').next().unwrap_or_default()
}

impl Part {
    pub(super) fn is_empty_load(&self) -> bool {
        self.role == Role::Load && self.hash == 0
    }

    pub fn covers(&self, line: u32) -> bool {
        self.lines.as_ref().is_some_and(|lines| lines.contains(&line))
    }
}

impl Outline {
    /// The first part with `role` at `line`.
    pub fn part_at(&self, line: u32, role: Role) -> Option<&Part> {
        self.parts.iter().find(|part| part.role == role && part.covers(line))
    }

    pub(super) fn has_effects(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.role, Role::Effect | Role::Load) && !part.is_empty_load())
    }

    pub(super) fn load(&self) -> Option<&Part> {
        self.parts.iter().find(|part| part.role == Role::Load)
    }
}
