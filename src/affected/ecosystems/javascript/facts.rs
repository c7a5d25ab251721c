//! Reads one JavaScript or TypeScript file: what it imports and exports, and what runs when it loads.

use std::collections::BTreeSet;

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use crate::affected::model::mentions::Mentions;
use crate::affected::model::{index, path};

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
    pub draws_from: Vec<String>,
    /// It computes a whole specifier, or it does not parse.
    pub loads_anything: bool,
    /// It may run or read the project's code without importing it.
    pub starts_process: bool,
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

/// Parses `text`, and gives `read` the program if it is valid.
pub fn parse<T>(kind: SourceType, text: &str, read: impl FnOnce(&Program<'_>) -> T) -> Option<T> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    (!parsed.panicked && parsed.diagnostics.is_empty()).then(|| read(&parsed.program))
}

pub fn read(file: &str, text: &str) -> Option<Facts> {
    let is_component = matches!(path::extension(file), "vue" | "svelte");
    let scripts = is_component.then(|| scripts(text));
    let kind = if is_component { SourceType::ts() } else { SourceType::from_path(file).ok()? };
    let kind = if kind.is_javascript() { kind.with_jsx(true) } else { kind };
    let source = scripts.as_deref().unwrap_or(text);
    let mut facts = parse(kind, source, |program| Reader::new(file).program(program))?;
    if is_component {
        // Its template may use any import, at any time.
        facts.imports.iter_mut().for_each(|import| import.uses.extend([Default::default()]));
        (facts.runs_at_load, facts.outline) = (true, index::hash(text));
    }
    Some(facts)
}

/// The content of a component's `<script>` elements.
fn scripts(text: &str) -> String {
    let elements =
        text.split("<script").skip(1).filter_map(|rest| rest.split_once("</script>")?.0.split_once('>'));
    elements.map(|(_, script)| script).collect::<Vec<_>>().join("\n")
}
