//! Finds the parts of a rule's TOML that an explanation points at.

use serde::Serialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::effects::Span;
use crate::rules::Origin;
use crate::rules::raw::{Conditions, field_names};

/// A list with more items than this is marked as a whole, without testing which item matched.
const MAX_TRIED_ITEMS: usize = 300;

/// One TOML table of a rule, with its place in the rules file.
#[derive(Debug, Serialize)]
pub struct Excerpt {
    #[serde(flatten)]
    pub origin: Origin,
    /// The spans of the table's text that matched the event.
    pub marks: Vec<Span>,
    /// The span of the rule's `examples`, which an explanation leaves out.
    #[serde(skip)]
    pub examples: Option<Span>,
}

impl Excerpt {
    pub(super) fn new(origin: Origin) -> Self {
        let examples =
            entries(&origin.text).iter().find(|(key, _)| key == "examples").map(|(_, value)| extent(value));
        Self { origin, marks: Vec::new(), examples }
    }

    /// Marks the conditions that matched. `matches` tells whether an edited copy of the rule still matches.
    pub(super) fn mark(&mut self, matches: &dyn Fn(&str) -> bool) {
        let text = &self.origin.text;
        let is_condition = |key: &str| key != "unless" && field_names::<Conditions>().contains(&key);
        let conditions = entries(text).into_iter().filter(|(key, _)| is_condition(key));
        self.marks = conditions.flat_map(|(_, value)| narrow(text, &value, matches)).collect();
    }
}

/// The TOML lines of `rule` that set `key`, joined into one line.
pub fn condition(rule: &str, key: &str) -> Option<String> {
    let span = extent(&entries(rule).into_iter().find(|(name, _)| name == key)?.1);
    let start = rule[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
    let lines = rule[start..span.end].lines().map(str::trim).filter(|line| !line.starts_with('#'));
    Some(lines.collect::<Vec<_>>().join(" "))
}

/// The keys of the first `[[rule]]` in `text`.
fn entries(text: &str) -> Vec<(String, Spanned<DeValue<'_>>)> {
    let (file, _) = DeTable::parse_recoverable(text);
    let rule = file.get_ref().get("rule").and_then(|rules| rules.get_ref().get(0)?.get_ref().as_table());
    rule.into_iter().flatten().map(|(key, value)| (key.get_ref().to_string(), value.clone())).collect()
}

/// The bytes from the start of `value` to the end of all that it holds.
fn extent(value: &Spanned<DeValue>) -> Span {
    let inner = value.get_ref().as_table().into_iter().flat_map(|table| table.values());
    inner.map(extent).fold(value.span(), |all, part| all.start.min(part.start)..all.end.max(part.end))
}

/// The spans of `value` that match. In a list, these are the items that would match on their own.
fn narrow(text: &str, value: &Spanned<DeValue>, matches: &dyn Fn(&str) -> bool) -> Vec<Span> {
    let items = match value.get_ref() {
        DeValue::Table(table) => {
            return table.values().flat_map(|inner| narrow(text, inner, matches)).collect();
        }
        DeValue::Array(items) if (2..=MAX_TRIED_ITEMS).contains(&items.len()) => items,
        _ => return vec![value.span()],
    };
    let excepts =
        |item: &&Spanned<DeValue>| item.get_ref().as_str().is_some_and(|item| item.starts_with('!'));
    let is_enough = |(index, item): &(usize, &Spanned<DeValue>)| {
        let kept = [*item].into_iter().chain(items[index + 1..].iter().filter(excepts));
        let kept: Vec<&str> = kept.map(|item| &text[item.span()]).collect();
        matches(&format!("{}[{}]{}", &text[..value.span().start], kept.join(","), &text[value.span().end..]))
    };
    let enough = items.iter().enumerate().filter(|(_, item)| !excepts(item)).filter(is_enough);
    let marks: Vec<Span> = enough.flat_map(|(_, item)| narrow(text, item, matches)).collect();
    if marks.is_empty() { vec![value.span()] } else { marks }
}
