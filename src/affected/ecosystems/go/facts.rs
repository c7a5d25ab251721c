//! Reads one Go file for its imports, embedded files and strings.

use serde::{Deserialize, Serialize};
use tree_sitter::{Node, Parser};

use crate::affected::model::mentions::Mentions;
use crate::affected::model::path;

/// Go packages with which a test can run code that it does not import, as by starting a process.
const PROCESS_PACKAGES: &[&str] = &["os/exec", "testscript", "icmd", "gexec"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GoFacts {
    pub imports: Vec<String>,
    /// The patterns of its `//go:embed` lines.
    pub embeds: Vec<String>,
    /// The file could not be parsed, so it is assumed to import any package.
    pub imports_anything: bool,
    pub starts_process: bool,
    /// A process that the file starts may be the `go` tool, or a program that a test has built.
    pub names_go: bool,
    /// The file's code may read files outside its own directory.
    pub reaches_out: bool,
    /// The file may be left out of some builds, because of a `//go:build` line, its name or cgo.
    pub is_constrained: bool,
    pub mentions: Mentions,
}

pub fn read(file: &str, text: &str) -> Option<GoFacts> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_go::LANGUAGE.into()).ok()?;
    let syntax = parser.parse(text, None)?;
    let is_test = file.ends_with("_test.go");
    let mut facts =
        GoFacts { names_go: is_test, reaches_out: text.contains("runtime.Caller(0)"), ..GoFacts::default() };
    let has_suffix = path::stem(file).trim_end_matches("_test").contains('_');
    facts.is_constrained =
        has_suffix || ["//go:build ", "// +build ", "\"C\""].iter().any(|it| text.contains(it));
    let mut cursor = syntax.walk();
    'nodes: loop {
        facts.note(cursor.node(), text);
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    break 'nodes;
                }
            }
        }
    }
    Some(facts)
}

impl GoFacts {
    fn note(&mut self, node: Node<'_>, source: &str) {
        let text_of =
            |node: Node<'_>| source.get(node.byte_range()).unwrap_or_default().trim_matches(['"', '`']);
        match node.kind() {
            "import_spec" => {
                let path = node.child_by_field_name("path").map(text_of).unwrap_or_default();
                self.starts_process |= PROCESS_PACKAGES.iter().any(|name| path.ends_with(name));
                self.imports.push(path.to_owned());
            }
            "comment" => {
                let patterns =
                    text_of(node).strip_prefix("//go:embed ").unwrap_or_default().split_whitespace();
                self.embeds.extend(
                    patterns.map(|it| it.trim_matches(['"', '`']).trim_start_matches("all:").to_owned()),
                );
            }
            "interpreted_string_literal" | "raw_string_literal" => {
                let text = text_of(node);
                self.names_go |= text == "go";
                self.reaches_out |= text == ".." || text.starts_with("../") || text.contains("/testdata");
                if self.imports.last().is_none_or(|import| import != text) {
                    self.mentions.add(text);
                }
            }
            _ => {}
        }
    }
}
