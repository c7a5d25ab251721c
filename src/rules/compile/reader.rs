//! Reads TOML into the written types, going on after a mistake so that all are reported at once.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::pattern::PatternError;
use crate::rules::raw::field_names;
use crate::rules::{Origin, Problem, Source};

/// The parser bounds dotted keys and inline tables each, but not their product, which can overflow the stack.
const MAX_DEPTH: usize = 64;

/// Keys that other tools have in a rule, and what to write for them here.
const BORROWED_KEYS: [(&[&str], &str); 6] = [
    (
        &["action", "decision", "reason", "block"],
        r#"the action is the key, and the reason its value: deny = "why""#,
    ),
    (&["name"], "a rule is named by its `id`"),
    (&["description", "comment"], "write a comment, after `#`"),
    (&["pattern", "regex"], "say what to match: `command`, `command_regex`, `writes`, `reads` or `content`"),
    (&["matcher"], r#"name the tools, as in tool = ["Edit", "Write"]"#),
    (&["event"], r#"name the event with `on`, as in on = "Stop""#),
];

/// One file being compiled, and the mistakes found in it.
pub struct Reader<'a> {
    pub source: &'a Arc<Source>,
    pub problems: Vec<Problem>,
}

/// A place in the parsed file. Stepping to what is not there stays put, so there is always a span.
#[derive(Clone, Copy)]
pub struct At<'a> {
    key: Option<&'a Spanned<std::borrow::Cow<'a, str>>>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> At<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key: None, value }
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.entries().find(|(key, _)| *key == name).map(|(_, at)| at)
    }

    pub fn key(self, name: &str) -> Self {
        self.get(name).unwrap_or(self)
    }

    pub fn item(self, index: usize) -> Self {
        self.value.get_ref().get(index).map_or(self, Self::root)
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.get_ref().as_table().into_iter().flatten();
        entries.map(|(key, value)| (key.get_ref().as_ref(), Self { key: Some(key), value }))
    }

    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        Some(self.value.get_ref().as_array()?.iter().map(Self::root))
    }

    pub fn text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub fn key_span(self) -> Range<usize> {
        self.key.map_or_else(|| self.span(), Spanned::span)
    }

    fn inner(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(_, at)| at).chain(self.items().into_iter().flatten())
    }

    /// The place of something that lies more than `levels` down.
    fn deeper_than(self, levels: usize) -> Option<Range<usize>> {
        self.inner().find_map(|at| if levels == 0 { Some(at.key_span()) } else { at.deeper_than(levels - 1) })
    }

    /// A `[table]`'s own span is its header alone.
    fn end(self) -> usize {
        self.inner().map(Self::end).fold(self.span().end, usize::max)
    }
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, problems: Vec::new() }
    }

    pub fn report(&mut self, span: Range<usize>, message: impl Into<String>) -> &mut Problem {
        self.problems.push_mut(Problem::new(self.source, span, message))
    }

    /// Reports a mistake inside the string `text`, which is written at `at`.
    pub fn report_within(&mut self, at: At, text: &str, error: PatternError) -> &mut Problem {
        let whole = at.span();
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

    /// The whole file, or nothing if it is not TOML.
    pub fn parse(&mut self) -> Option<Spanned<DeValue<'a>>> {
        let text = self.source.text();
        let (table, mut errors) = DeTable::parse_recoverable(text);
        let mut last_line = None;
        // One slip often makes the parser stumble again in the same way.
        errors.dedup_by(|next, first| {
            next.message() == first.message() && first.message().contains("duplicate")
        });
        for error in &errors {
            let span = error.span().unwrap_or_default();
            let line = self.source.line(span.start);
            if last_line.replace(line) != Some(line) {
                let help = syntax_help(text.lines().nth(line - 1).unwrap_or_default());
                self.report(span, error.message()).help = help;
            }
        }
        let parsed =
            errors.is_empty().then(|| Spanned::new(table.span(), DeValue::Table(table.into_inner())))?;
        if let Some(span) = At::root(&parsed).deeper_than(MAX_DEPTH) {
            self.report(span, format!("tables and lists nest more than {MAX_DEPTH} levels deep"));
            return None;
        }
        Some(parsed)
    }

    /// Reports each key of the table at `at` that is in none of the `known` lists.
    pub fn refuse_other_keys(&mut self, at: At, known: &[&[&str]]) {
        for (key, at) in at.entries().filter(|(key, _)| !known.iter().any(|names| names.contains(key))) {
            let problem = self.report(at.key_span(), format!("unknown key `{key}`"));
            match BORROWED_KEYS
                .iter()
                .find(|(keys, _)| keys.contains(&key) && known.concat().contains(&"deny"))
            {
                Some((_, help)) => problem.help(*help),
                None => problem.suggest(key, known.concat()),
            };
        }
    }

    /// Reads those keys of the table at `at` that `T` has. A faulty value is reported and left out.
    pub fn read<T: DeserializeOwned + Default>(&mut self, at: At) -> T {
        let names = field_names::<T>();
        let own = at
            .value
            .get_ref()
            .as_table()
            .into_iter()
            .flatten()
            .filter(|(key, _)| names.contains(&key.get_ref().as_ref()));
        let own: DeTable = own.map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut table = Spanned::new(at.span(), DeValue::Table(own));
        loop {
            let error = match T::deserialize(ValueDeserializer::from(table.clone())) {
                Ok(value) => return value,
                Err(error) => error,
            };
            let span = error.span().unwrap_or_else(|| at.span());
            let follows_another = self.problems.last().is_some_and(|last| span.contains(&last.span.start));
            if !(follows_another && error.message().starts_with("missing field")) {
                self.report_serde(span.clone(), error.message());
            }
            if !remove(table.get_mut(), &span) {
                return T::default();
            }
        }
    }

    fn report_serde(&mut self, span: Range<usize>, message: &str) {
        let mut quoted = message.split('`').skip(1).step_by(2);
        let unknown = [("unknown field", "key"), ("unknown variant", "value")]
            .into_iter()
            .find(|(start, _)| message.starts_with(start));
        match unknown.zip(quoted.next()) {
            Some(((_, what), typed)) => {
                self.report(span, format!("unknown {what} `{typed}`")).suggest(typed, quoted)
            }
            None if message == "wanted string or table" => self.report(span, "expected a word in quotes"),
            None => self.report(
                span,
                message.replace("field", "key").replace("sequence", "list").replace("map", "table"),
            ),
        };
    }

    pub fn origin(&self, at: At) -> Origin {
        let text = self.source.text();
        let start = text[..at.span().start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = text[start..at.end()].to_owned();
        Origin { file: self.source.name().to_owned(), line: self.source.line(start), text }
    }
}

/// Takes out the innermost entry at `span`. An item takes its whole list along, as indexes must hold.
fn remove(value: &mut DeValue, span: &Range<usize>) -> bool {
    match value {
        DeValue::Array(items) => items.iter_mut().any(|item| remove(item.get_mut(), span)),
        DeValue::Table(table) => {
            let holds = |outer: Range<usize>| outer.start <= span.start && span.end <= outer.end;
            table.iter_mut().any(|(_, value)| remove(value.get_mut(), span)) || {
                let key = table
                    .iter()
                    .find(|(key, value)| holds(key.span()) || holds(value.span()))
                    .map(|(key, _)| key.clone());
                key.is_some_and(|key| table.remove(&key).is_some())
            }
        }
        _ => false,
    }
}

/// The fix for a line that is not TOML, if the slip is a common one.
fn syntax_help(line: &str) -> Option<String> {
    let line = line.trim();
    if line == "[rule]" {
        Some("write `[[rule]]`, with double brackets, above each rule".into())
    } else if line.contains(['“', '”', '‘', '’']) {
        Some(format!("use straight quotes: {}", line.replace(['“', '”'], "\"").replace(['‘', '’'], "'")))
    } else if line.contains('\u{a0}') {
        Some("this line has a no-break space; use a plain one".into())
    } else if line.contains('\\') && line.contains('"') {
        Some(format!("in single quotes a backslash is itself: {}", line.replace('"', "'")))
    } else {
        let (key, value) = line.split_once('=')?;
        let is_bare = value.trim().starts_with(char::is_alphabetic) && value.trim().parse::<bool>().is_err();
        is_bare.then(|| format!("put text in quotes: {} = {:?}", key.trim(), value.trim()))
    }
}
