//! Edits JSON text by inserting and cutting whole members. No other byte moves, so a cut undoes an insertion.

use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ast};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::PrettyFormatter;

const BOM: &str = "\u{feff}";

/// One step from a container to a member.
#[derive(Debug, Clone, Copy)]
pub enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

/// Text that holds one JSON object.
#[derive(Debug, Clone)]
pub struct Document {
    bom: &'static str,
    text: String,
    comments: bool,
}

/// Where a value and its members are written.
struct Node {
    value: Range<usize>,
    /// With their keys, in an object.
    members: Vec<Range<usize>>,
    /// The value's position among its parent's members.
    position: usize,
}

impl Document {
    /// Reads `text` as strictly as the hosts do. Text without a value counts as an empty object.
    pub fn parse(text: &str, comments: bool) -> Result<Self, String> {
        let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |text| (BOM, text));
        let mut document = Self { bom, text: text.to_owned(), comments };
        match document.tree()?.0 {
            Some(ast::Value::Object(_)) => {}
            Some(_) => return Err("it holds something other than a JSON object".to_owned()),
            None => {
                let newline = document.newline();
                let lead = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
                document.text.extend([lead, "{}", newline]);
            }
        }
        Ok(document)
    }

    pub fn text(&self) -> String {
        [self.bom, &self.text].concat()
    }

    pub fn json(&self) -> Value {
        self.tree().ok().and_then(|(root, _)| root).map(Value::from).unwrap_or_default()
    }

    /// The value at `path`, as it is written.
    pub fn source(&self, path: &[Segment]) -> Option<&str> {
        self.text.get(self.find(path)?.value)
    }

    /// Writes `source` in place of the value at `path`.
    pub fn replace(&mut self, path: &[Segment], source: &str) {
        if let Some(node) = self.find(path) {
            self.text.replace_range(node.value, source);
        }
    }

    /// Adds a last member to the container at `path`, laid out like its neighbours.
    pub fn append(&mut self, path: &[Segment], key: Option<&str>, value: &Value) {
        let (Some(root), Some(container)) = (self.find(&[]), self.find(path)) else { return };
        let has_lines = |node: &Node| self.text[node.value.clone()].contains('\n');
        let is_multiline = if container.members.is_empty() {
            root.members.is_empty() || has_lines(&root)
        } else {
            has_lines(&container)
        };
        let close = container.value.end - 1;
        let anchor = self.text[..close].trim_end().len();
        let key = key.map(Value::from);
        let mut member = String::new();
        if is_multiline {
            let unit = root.members.first().and_then(|first| self.own_indent(first)).unwrap_or("  ");
            let outer = self.line_indent(container.value.start);
            let indent = container.members.last().and_then(|last| self.own_indent(last));
            let line_start = format!("{}{}", self.newline(), indent.unwrap_or(&format!("{outer}{unit}")));
            member.push_str(&line_start);
            member.extend(key.map(|key| format!("{key}: ")));
            member.push_str(&pretty(value, unit).replace('\n', &line_start));
            if container.members.is_empty() && !self.text[anchor..close].contains('\n') {
                member.extend([self.newline(), outer]);
            }
        } else {
            member.extend(key.map(|key| format!("{key}:")));
            member.push_str(&value.to_string());
        }
        self.text.insert_str(anchor, &member);
        if let Some(last) = container.members.last() {
            self.text.insert(last.end, ',');
        }
    }

    /// Cuts out the member at `path`, with the space before it and one comma. Comments stay.
    pub fn remove(&mut self, path: &[Segment]) {
        for cut in self.cuts(path).unwrap_or_default() {
            self.text.replace_range(cut, "");
        }
    }

    /// What `remove` cuts, from the end of the text backwards.
    fn cuts(&self, path: &[Segment]) -> Option<Vec<Range<usize>>> {
        let (node, parent) = (self.find(path)?, self.find(path.split_last()?.1)?);
        let member = parent.members.get(node.position)?;
        let tokens = self.tree().ok()?.1;
        let previous = tokens.iter().rfind(|token| token.range.end <= member.start)?;
        let gap_start = self.text[..member.start].trim_end().len();
        // Keep the line break after a `//` comment if more code follows on the member's line, or that code would join
        // the comment.
        let line_goes_on = !self.text[member.end..].lines().next()?.trim_matches([' ', '\t', ',']).is_empty();
        let keeps_gap = matches!(previous.token, Token::CommentLine(_)) && line_goes_on;
        let cut = if keeps_gap { member.start } else { gap_start }..member.end;
        let comma_after = |end: usize| {
            let comma =
                tokens.iter().find(|token| token.range.start >= end && token.token == Token::Comma)?;
            Some(comma.range.start..comma.range.end)
        };
        Some(match node.position.checked_sub(1) {
            _ if node.position + 1 < parent.members.len() => vec![comma_after(member.end)?, cut],
            Some(before) => vec![cut, comma_after(parent.members.get(before)?.end)?],
            None => vec![cut],
        })
    }

    fn tree(&self) -> Result<(Option<ast::Value<'_>>, Vec<TokenAndRange<'_>>), String> {
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let options = ParseOptions {
            allow_comments: self.comments,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &collect, &options).map_err(|error| error.to_string())?;
        Ok((parsed.value, parsed.tokens.unwrap_or_default()))
    }

    fn find(&self, path: &[Segment]) -> Option<Node> {
        let root = self.tree().ok()?.0?;
        let (mut value, mut position) = (&root, 0);
        for step in path {
            (position, value) = match *step {
                Segment::Index(index) => (index, value.as_array()?.elements.get(index)?),
                Segment::Key(key) => {
                    let mut properties = value.as_object()?.properties.iter().enumerate();
                    // Of two equal keys, hosts use the last.
                    let (index, property) =
                        properties.rfind(|(_, property)| property.name.as_str() == key)?;
                    (index, &property.value)
                }
            };
        }
        let members = match value {
            ast::Value::Object(object) => object.properties.iter().map(span).collect(),
            ast::Value::Array(array) => array.elements.iter().map(span).collect(),
            _ => Vec::new(),
        };
        Some(Node { value: span(value), members, position })
    }

    fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// The indentation of the line that `offset` is on.
    fn line_indent(&self, offset: usize) -> &str {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }

    /// The indentation of a member that starts its line.
    fn own_indent(&self, member: &Range<usize>) -> Option<&str> {
        let (_, lead) = self.text[..member.start].rsplit_once('\n')?;
        lead.trim().is_empty().then_some(lead)
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn pretty(value: &Value, unit: &str) -> String {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(unit.as_bytes());
    match value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter)) {
        Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Segment::*;
    use super::*;

    #[test]
    fn a_new_member_is_laid_out_like_its_neighbours() {
        for (before, after) in [
            ("", "{\n  \"b\": [\n    2\n  ]\n}\n"),
            (r#"{"a":1}"#, r#"{"a":1,"b":[2]}"#),
            ("{\r\n\t\"a\": 1\r\n}", "{\r\n\t\"a\": 1,\r\n\t\"b\": [\r\n\t\t2\r\n\t]\r\n}"),
            ("\u{feff}{\n \"a\": 1 // why\n}\n", "\u{feff}{\n \"a\": 1, // why\n \"b\": [\n  2\n ]\n}\n"),
        ] {
            let mut document = Document::parse(before, true).unwrap();
            document.append(&[], Some("b"), &json!([2]));
            assert_eq!(document.text(), after);
        }
    }

    #[test]
    fn a_cut_spares_neighbours_and_comments() {
        for (before, index, after) in [
            ("[\n 1,\n 2,\n 3\n]", 0, "[\n 2,\n 3\n]"),
            ("[1, 2, 3]", 1, "[1, 3]"),
            ("[1 /* a */, /* b */ 2]", 1, "[1 /* a */ /* b */]"),
            ("[ // a\n 1, 2]", 0, "[ // a\n  2]"),
            ("[1, // a\n 2]", 1, "[1 // a\n ]"),
        ] {
            let mut document = Document::parse(&format!("{{\"a\": {before}}}"), true).unwrap();
            document.remove(&[Key("a"), Index(index)]);
            assert_eq!(document.source(&[Key("a")]), Some(after));
        }
    }

    #[test]
    fn what_a_host_would_not_load_is_refused() {
        for text in ["{\"a\": 1,}", "{a: 1}", "{} // note", "[]", "{\"a\": ", "{} {}", &"[".repeat(20_000)] {
            assert!(Document::parse(text, false).is_err(), "{text}");
        }
    }
}
