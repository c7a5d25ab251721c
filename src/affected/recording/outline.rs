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
    /// Names its cache file.
    pub name: &'static str,
    /// From a file's path and text. It gives `None` for data, and for source that does not parse.
    pub outline: fn(&str, &str) -> Option<Outline>,
    /// Its parts read [`Name::of_file`] for each file that their strings may name.
    pub reads_file_names: bool,
}

/// Something that one part provides and another uses. Each language chooses its own namespaces.
///
/// Two things that share a name only select more tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(u32);

impl Name {
    pub fn of(value: impl Hash) -> Self {
        Self(hash_of(value) as u32)
    }

    /// What a part reads if one of its strings spells a file in the way that `key` stands for.
    pub fn of_file(key: u32) -> Self {
        Self::of(("file", key))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// What the parts that import this file list in [`Part::loads`].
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
    /// The same, where traces show every file that a test loaded. It affects only those tests.
    /// Its hash is 0 if loading does nothing.
    Load,
    /// A module that loads with the file, beside a `Load`. It counts as part of that, unless it does nothing.
    /// It binds a name if it hands on all the module's exports.
    Import,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Unique in its file, and the same after edits elsewhere. For a function it is shown to people.
    pub key: String,
    pub role: Role,
    /// Leaves out what has no effect, such as comments and layout.
    pub hash: u64,
    /// The names whose meaning changes with it. A function has some only if callers may get a cached result.
    pub binds: Vec<Name>,
    /// More such names, which count only when the part itself is edited or removed.
    pub exposes: Vec<Name>,
    pub reads: Vec<Name>,
    /// The modules that it imports.
    pub loads: Vec<Name>,
    /// It imports them as its file loads, so in a cycle the result depends on which file loads first.
    pub is_import: bool,
    /// Editing it may change which tests exist or can be imported, so every unit that may load it is started.
    pub affects_collection: bool,
    /// Where it is, if traces refer to it by line.
    pub lines: Option<Lines>,
    /// The stretches whose results it keeps for later callers.
    pub cached_lines: Vec<Lines>,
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
