//! Writes TOML for a rules file, as a person would: the exceptions of `explain`, the rules of `import`.

use std::fmt;

use toml::{Table, Value};

use crate::text::printable;

/// The keys of one table, in the order in which they were set.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Draft(Table);

impl Draft {
    pub fn of(key: &str, value: impl Into<Value>) -> Self {
        Self::default().with(key, value)
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Combines the conditions of both tables. If `self` already has a key of `other`, that key moves into an `any`.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        let (taken, free): (Table, Table) =
            other.0.into_iter().partition(|(key, _)| self.0.contains_key(key));
        self.0.extend(free);
        if taken.is_empty() {
            return self;
        }
        let mut nested = Self(taken);
        if let Some(earlier) = self.0.remove("any") {
            nested = match earlier {
                Value::Table(earlier) => nested.and(Self(earlier)),
                choices => nested.and(Self::of("any", choices)),
            };
        }
        self.with("any", nested)
    }
}

impl From<Draft> for Value {
    fn from(draft: Draft) -> Self {
        Self::Table(draft.0)
    }
}

/// One line for each key, with dotted keys in place of nested tables.
impl fmt::Display for Draft {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_keys(out, "", &self.0)
    }
}

fn write_keys(out: &mut fmt::Formatter, parents: &str, table: &Table) -> fmt::Result {
    for (name, value) in table {
        match value {
            Value::Table(inner) => write_keys(out, &format!("{parents}{}.", key(name)), inner)?,
            _ => writeln!(out, "{parents}{} = {value}", key(name))?,
        }
    }
    Ok(())
}

/// `name` as a TOML key, quoted if it must be.
pub fn key(name: &str) -> String {
    let is_bare = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    if name.chars().all(is_bare) { name.to_owned() } else { Value::from(name).to_string() }
}

/// A regex for `text` itself, on one printable line, with no more backslashes than it needs.
pub fn literal(text: &str) -> String {
    let mut regex = String::with_capacity(text.len());
    for character in text.chars() {
        let alone = character.to_string();
        if r"\.+*?()|[]{}^$".contains(character) {
            regex.extend(['\\', character]);
        } else if character.is_control() || printable(&alone) != alone {
            regex.extend(character.escape_default());
        } else {
            regex.push(character);
        }
    }
    regex
}

/// The text to append to `text` so that `tables` follow it after a blank line. It uses the line endings of `text`.
pub fn appendix(text: &str, tables: &str) -> String {
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let appendix = format!("{gap}{tables}");
    if text.contains("\r\n") { appendix.replace('\n', "\r\n") } else { appendix }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_with_the_same_key_all_survive() {
        let all = ["a", "b", "c"].map(|text| Draft::of("content", text)).into_iter().reduce(Draft::and);
        assert_eq!(
            all.unwrap().to_string(),
            "content = \"a\"\nany.content = \"c\"\nany.any.content = \"b\"\n"
        );
    }

    #[test]
    fn a_literal_matches_its_own_text_and_is_safe_to_print() {
        let text = "a\u{1b}[2J\t\u{202e} (b|c)* ^$ {1} \\d # é\r\n";
        let regex = literal(text);
        assert_eq!(printable(&regex), regex);
        assert!(regex::Regex::new(&format!("^{regex}$")).unwrap().is_match(text));
    }

    #[test]
    fn a_literal_is_escaped_onto_one_line() {
        assert_eq!(literal("rm -f *.o\n"), r"rm -f \*\.o\n");
    }
}
