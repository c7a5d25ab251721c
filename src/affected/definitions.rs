//! Guesses what source text defines, in any language, from the words at the start of its lines.

use std::collections::{BTreeSet, HashSet};

use super::model::path;
use crate::paths::file_name;

/// The words after which source code names what it defines.
const KEYWORDS: &[&str] = &[
    "def",
    "class",
    "function",
    "const",
    "fn",
    "struct",
    "enum",
    "func",
    "type",
    "trait",
    "interface",
    "exports",
];

/// The words that start a method in languages that have no keyword for one.
const MODIFIERS: &[&str] = &["public", "private", "protected", "internal", "static", "async"];

/// Words that look like the name of a method when a parenthesis follows them.
const STATEMENTS: &[&str] = &["if", "for", "while", "switch", "catch", "return", "function", "func"];

/// File names such as `index` that don't identify a module. The name of the directory is used in their place.
const GENERIC_STEMS: &[&str] = &["index", "__init__", "mod", "lib", "main", "tests", "test", "src"];

/// The names that `text` defines.
pub fn names(text: &str) -> BTreeSet<&str> {
    text.lines().filter_map(defined_name).collect()
}

/// The names of the definitions that differ between `text` and its `other` version, and of the definitions that enclose
/// them.
pub fn edited(text: &str, other: &str) -> BTreeSet<String> {
    let known: HashSet<&str> = other.lines().collect();
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut names = BTreeSet::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if let Some(name) = defined_name(line) {
            open.retain(|(outer, _)| *outer < indent(line));
            open.push((indent(line), name));
        }
        if !known.contains(line) {
            let telling = open.iter().filter(|(_, name)| !name.starts_with("__"));
            names.extend(telling.map(|(_, name)| (*name).to_owned()));
        }
    }
    names
}

/// The name that people would use for the module in `file`: its stem, or its directory's name if the stem is generic.
pub fn module_name(file: &str) -> &str {
    let mut names = [path::stem(file)].into_iter().chain(path::ancestors(file).map(file_name));
    names.find(|name| !GENERIC_STEMS.contains(name)).unwrap_or_default()
}

/// Whether `word` is in `text`, and not as part of a longer name.
pub fn contains_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_word_character) && !text[at + word.len()..].starts_with(is_word_character)
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn defined_name(line: &str) -> Option<&str> {
    if line.trim_start().starts_with(['#', '/', '*']) {
        return None;
    }
    // A Go method names its receiver first.
    let line = line.strip_prefix("func (").map_or(line, |rest| rest.split_once(')').map_or(rest, |it| it.1));
    let line = line.split_once("pub(").and_then(|(_, rest)| rest.split_once(") ")).map_or(line, |it| it.1);
    let name = after_keyword(line).or_else(|| method(line)).or_else(|| constant(line))?;
    (name.len() > 2).then_some(name)
}

fn after_keyword(line: &str) -> Option<&str> {
    let mut words = words(line.split(['=', '(']).next()?);
    let keyword = words.by_ref().take(4).find(|word| KEYWORDS.contains(word))?;
    // An indented `const` is a local variable.
    words.find(|word| !KEYWORDS.contains(word)).filter(|_| keyword != "const" || indent(line) == 0)
}

fn method(line: &str) -> Option<&str> {
    let (head, _) = line.split_once('(').filter(|(head, _)| !head.contains(['=', '.']))?;
    let has_modifier = words(head).any(|word| MODIFIERS.contains(&word));
    let opens_a_body = line.trim_end().ends_with('{') && words(head).count() == 1 && !line.contains("=>");
    words(head).last().filter(|name| (has_modifier || opens_a_body) && !STATEMENTS.contains(name))
}

fn constant(line: &str) -> Option<&str> {
    let (head, _) = line.split_once('=')?;
    let name = head.split(':').next()?.trim_end();
    name.chars().all(is_word_character).then_some(name)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_about_the_definitions_around_it() {
        let before =
            "class Cart:\n    def add(self):\n        return 1\n    def total(self):\n        return 2\n";
        let names = edited(&before.replace("return 2", "return 3"), before);
        assert_eq!(names, ["Cart", "total"].map(String::from).into());
    }

    #[test]
    fn definitions_are_found_in_any_language() {
        for line in [
            "async def total(self):",
            "total: int = 3",
            "export default async function total() {",
            "exports.total = (a) => a",
            "  total(items) {",
            "pub(crate) const fn total() -> u8 {",
            "func (c *Cart) total() int {",
            "    public static int total(int a)",
        ] {
            assert_eq!(defined_name(line), Some("total"), "{line}");
        }
        for line in
            ["    total = 3", "  if (total) {", "  const total = 1", "# def total", "  cart.total(a, {"]
        {
            assert_eq!(defined_name(line), None, "{line}");
        }
    }
}
