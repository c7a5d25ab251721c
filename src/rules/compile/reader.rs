//! Reads TOML into the raw types, going on after a mistake so that all are reported at once.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::messages::{self, UnknownName};
use super::node::Node;
use crate::pattern::PatternError;
use crate::rules::raw::field_names;
use crate::rules::{Origin, Problem, Source};

/// The parser limits dotted keys and inline tables separately, but together they can still overflow the stack.
const MAX_DEPTH: usize = 64;

/// One file being compiled, and the mistakes found in it.
pub struct FileReader<'a> {
    pub source: &'a Arc<Source>,
    pub problems: Vec<Problem>,
}

impl<'a> FileReader<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, problems: Vec::new() }
    }

    pub fn report(&mut self, span: Range<usize>, message: impl Into<String>) -> &mut Problem {
        self.problems.push_mut(Problem::new(self.source, span, message))
    }

    /// Reports a mistake inside the string `text`, which is written at `node`.
    pub fn report_within(&mut self, node: Node, text: &str, error: PatternError) -> &mut Problem {
        let whole = node.span();
        let written = &self.source.text()[whole.clone()];
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
        let span = if let Some(start) = written.get(1..).and_then(|inner| inner.find(text)) {
            whole.start + 1 + start + error.span.start..whole.start + 1 + start + error.span.end
        } else if let Some(start) = written.find(&escaped(text)) {
            let place = |offset: usize| whole.start + start + escaped(&text[..offset]).len();
            place(error.span.start)..place(error.span.end)
        } else {
            whole.clone()
        };
        self.report(if span.is_empty() { whole } else { span }, error.message)
    }

    /// Parses the whole file. If it is not valid TOML, this reports the errors and returns `None`.
    pub fn parse(&mut self) -> Option<Spanned<DeValue<'a>>> {
        let text = self.source.text();
        let (table, mut errors) = DeTable::parse_recoverable(text);
        let mut last_line = None;
        // One mistake often causes the same error several times.
        errors.dedup_by(|next, first| {
            next.message() == first.message() && first.message().contains("duplicate")
        });
        for error in &errors {
            let span = error.span().unwrap_or_default();
            let line = self.source.line(span.start);
            if last_line.replace(line) != Some(line) {
                let help = messages::syntax_help(text.lines().nth(line - 1).unwrap_or_default());
                self.report(span, error.message()).help = help;
            }
        }
        if !errors.is_empty() {
            return None;
        }
        let parsed = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        if let Some(span) = Node::root(&parsed).deeper_than(MAX_DEPTH) {
            self.report(span, format!("tables and lists nest more than {MAX_DEPTH} levels deep"));
            return None;
        }
        Some(parsed)
    }

    /// Reports each key of the table `node` that is in none of the `known` lists.
    pub fn refuse_unknown_keys(&mut self, node: Node, known: &[&[&str]]) {
        let known = known.concat();
        let is_rule = known.contains(&"deny");
        for (key, node) in node.entries().filter(|(key, _)| !known.contains(key)) {
            let problem = self.report(node.key_span(), format!("unknown key `{key}`"));
            match messages::foreign_key_help(key) {
                Some(help) if is_rule => problem.help(help),
                _ => problem.suggest(key, known.iter().copied()),
            };
        }
    }

    /// Deserializes `T` from the matching keys of the table `node`. A faulty value is reported and left out.
    pub fn read<T: DeserializeOwned + Default>(&mut self, node: Node) -> T {
        let mut table = node.select(field_names::<T>());
        // serde stops at the first error, so the faulty value is removed and the rest is tried again.
        loop {
            let error = match T::deserialize(ValueDeserializer::from(table.clone())) {
                Ok(value) => return value,
                Err(error) => error,
            };
            let span = error.span().unwrap_or_else(|| node.span());
            let is_caused_by_removal = error.message().starts_with("missing field")
                && self.problems.last().is_some_and(|last| span.contains(&last.span.start));
            if !is_caused_by_removal {
                self.report_serde(span.clone(), error.message());
            }
            if !remove(table.get_mut(), &span) {
                return T::default();
            }
        }
    }

    fn report_serde(&mut self, span: Range<usize>, message: &str) {
        match UnknownName::parse(message) {
            Some(UnknownName { kind, name, allowed }) => {
                self.report(span, format!("unknown {kind} `{name}`")).suggest(name, allowed)
            }
            None => self.report(span, messages::in_toml_terms(message)),
        };
    }

    pub fn origin(&self, node: Node) -> Origin {
        let text = self.source.text();
        let start = text[..node.span().start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = text[start..node.end()].to_owned();
        Origin { file: self.source.name().to_owned(), line: self.source.line(start), text }
    }
}

/// Removes the innermost table entry that holds `span`, and says whether there was one.
///
/// A list is removed whole, since removing one item would shift the indexes that locate the others.
fn remove(value: &mut DeValue, span: &Range<usize>) -> bool {
    match value {
        DeValue::Array(items) => items.iter_mut().any(|item| remove(item.get_mut(), span)),
        DeValue::Table(table) => {
            if table.iter_mut().any(|(_, value)| remove(value.get_mut(), span)) {
                return true;
            }
            let holds = |outer: Range<usize>| outer.start <= span.start && span.end <= outer.end;
            let entry = table.iter().find(|(key, value)| holds(key.span()) || holds(value.span()));
            let Some(key) = entry.map(|(key, _)| key.clone()) else { return false };
            table.remove(&key).is_some()
        }
        _ => false,
    }
}
