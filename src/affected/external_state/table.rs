//! The contents of `signs.toml`, which says what each field means.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

#[expect(clippy::expect_used, reason = "the table is part of the binary, and a test reads it")]
pub static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("signs.toml")).expect("signs.toml is valid"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub env_files: Vec<String>,
    pub test_env_files: Vec<String>,
    pub compose_files: Vec<String>,
    pub loads_test_env: Pattern,
    pub test_paths: Pattern,
    pub setup_paths: Pattern,
    pub names_setup: Pattern,
    pub reads_env_file: Pattern,
    pub foreign_paths: Pattern,
    pub own_database: Pattern,
    pub test_switch: Pattern,
    pub test_mode: Pattern,
    pub mocks: Pattern,
    pub web_variables: Pattern,
    #[serde(rename = "sign")]
    pub signs: Vec<Sign>,
    #[serde(rename = "store")]
    pub stores: Vec<Store>,
    #[serde(rename = "language")]
    pub languages: Vec<Language>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub does: String,
    pub place: SourceKind,
    pub pattern: Pattern,
}

/// The part that a file or a command plays in a test suite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    /// The test command, or a script that it calls.
    Command,
    /// Settings and files that the runner loads for every test.
    Setup,
    /// A test, or a helper of tests.
    Tests,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    pub noun: String,
    #[serde(default)]
    pub is_made_by_frameworks: bool,
    pub value: Pattern,
    pub variable: Pattern,
    pub literal: Pattern,
    pub image: Pattern,
    pub client: Pattern,
    pub empties: Pattern,
    pub stand_in: Pattern,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Language {
    pub runners: Vec<String>,
    pub extensions: Vec<String>,
    pub settings: Vec<String>,
    /// The text after which a source file holds tests.
    pub inline_tests: Option<String>,
}

/// A regex that is compiled when it is first used, since most suites need few of them.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.regex().find_iter(text.as_bytes()).filter_map(|found| text.get(found.range()))
    }

    #[expect(clippy::expect_used, reason = "patterns come from the table, or hold only escaped names")]
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(&self.source);
            builder.unicode(false).ignore_whitespace(true).build().expect("the pattern is valid")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_none_matches_empty_text() {
        let table = &*TABLE;
        let mut patterns = vec![&table.loads_test_env, &table.test_paths, &table.setup_paths];
        patterns.extend([&table.foreign_paths, &table.own_database, &table.test_switch]);
        patterns.extend([&table.test_mode, &table.mocks, &table.web_variables]);
        patterns.extend([&table.names_setup, &table.reads_env_file]);
        patterns.extend(table.signs.iter().map(|sign| &sign.pattern));
        for Store { value, variable, literal, image, client, empties, stand_in, .. } in &table.stores {
            patterns.extend([value, variable, literal, image, client, empties, stand_in]);
        }
        for pattern in patterns {
            assert!(!pattern.is_match(""), "{}", pattern.source);
        }
    }
}
