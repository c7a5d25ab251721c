//! Parses JavaScript, TypeScript and the scripts of single-file components.

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use super::facts::Facts;
use super::reader::Reader;
use crate::affected::model::{index, path};

/// Parses `text`, and gives `read` the program if it is valid.
pub fn program<T>(
    kind: SourceType,
    text: &str,
    read: impl for<'a> FnOnce(&'a Program<'a>) -> T,
) -> Option<T> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    (!parsed.panicked && parsed.diagnostics.is_empty()).then(|| read(allocator.alloc(parsed.program)))
}

/// The dialect of `file`, unless it is more than a script.
pub fn source_type(file: &str) -> Option<SourceType> {
    let kind = SourceType::from_path(file).ok()?;
    Some(if kind.is_javascript() { kind.with_jsx(true) } else { kind })
}

pub fn facts(file: &str, text: &str) -> Option<Facts> {
    let is_component = matches!(path::extension(file), "vue" | "svelte");
    let scripts = is_component.then(|| scripts(text));
    let kind = if is_component { SourceType::ts() } else { source_type(file)? };
    let source = scripts.as_deref().unwrap_or(text);
    let mut facts = program(kind, source, |program| Reader::new(file).program(program))?;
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
