//! What one JavaScript or TypeScript file imports and exports, and what runs when it loads.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::affected::model::mentions::Mentions;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub imports: Vec<Import>,
    /// The names that it exports and defines.
    pub exports: BTreeSet<String>,
    pub forwards: Vec<Forward>,
    /// The imports in its `export *` lines, by their place in `imports`.
    pub stars: Vec<usize>,
    /// Loading it may call its own functions.
    pub runs_at_load: bool,
    /// Its strings that may be paths of source files.
    pub paths: Vec<String>,
    /// The directories that it imports from by a computed name or a glob.
    pub dynamic_import_directories: Vec<String>,
    /// It computes a whole specifier, or it does not parse.
    pub loads_anything: bool,
    /// It may run or read the project's code without importing it.
    pub starts_process: bool,
    /// TypeScript may copy its values into other files, which then do not load it.
    pub has_const_enum: bool,
    /// Its text, without the bodies of the functions that loading it does not run.
    pub outline: u64,
    pub mentions: Mentions,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Import {
    pub specifier: String,
    pub is_types_only: bool,
    /// What the file uses of it: an export and a member of that. An empty name is all of it.
    pub uses: BTreeSet<(String, String)>,
    /// Some of that may be called while the file loads.
    pub is_used_at_load: bool,
}

/// An export that is another module's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forward {
    pub exported: String,
    /// The import's place in `imports`.
    pub from: usize,
    /// Empty for the whole module, as a namespace.
    pub imported: String,
}
