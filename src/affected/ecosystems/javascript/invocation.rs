//! Recognises a test runner in one command of a script. The command is only read, never rebuilt.

use crate::paths::file_name;
use crate::rules::test_settings::RunnerName;

/// Programs that run tests, each with the word that must follow it, if any.
const RUNNERS: &[(&str, Option<&str>, RunnerName)] = &[
    ("vitest", None, RunnerName::Vitest),
    ("jest", None, RunnerName::Jest),
    ("react-scripts", Some("test"), RunnerName::Jest),
    ("react-app-rewired", Some("test"), RunnerName::Jest),
    ("craco", Some("test"), RunnerName::Jest),
    ("mocha", None, RunnerName::Mocha),
    ("_mocha", None, RunnerName::Mocha),
    ("ts-mocha", None, RunnerName::Mocha),
    ("node", Some("--test"), RunnerName::Node),
    ("tsx", Some("--test"), RunnerName::Node),
    ("bun", Some("test"), RunnerName::Bun),
    ("playwright", Some("test"), RunnerName::Script),
    ("cypress", Some("run"), RunnerName::Script),
    ("deno", Some("test"), RunnerName::Script),
    ("ava", None, RunnerName::Script),
    ("jasmine", None, RunnerName::Script),
    ("karma", None, RunnerName::Script),
    ("qunit", None, RunnerName::Script),
    ("tap", None, RunnerName::Script),
    ("tape", None, RunnerName::Script),
    ("uvu", None, RunnerName::Script),
    ("wdio", None, RunnerName::Script),
];

/// The programs that run tests and that rulehook has no adapter for.
pub fn other_runners() -> Vec<&'static str> {
    RUNNERS.iter().filter(|(.., runner)| *runner == RunnerName::Script).map(|(name, ..)| *name).collect()
}

/// One start of a test runner.
#[derive(Debug, Clone, PartialEq)]
pub struct Invocation {
    pub runner: RunnerName,
    /// Empty if the script starts its runner in a way that can't be read.
    pub program: &'static str,
    pub arguments: Vec<String>,
}

impl Invocation {
    /// `program` with no more arguments than it needs to run tests.
    pub fn plain(program: &str) -> Option<Self> {
        let &(program, word, runner) = RUNNERS.iter().find(|(name, ..)| *name == program)?;
        Some(Self { runner, program, arguments: word.into_iter().map(String::from).collect() })
    }

    pub fn unread(runner: RunnerName) -> Self {
        Self { runner, program: "", arguments: Vec::new() }
    }

    /// The runner that `words` start, behind any wrappers.
    pub fn find(words: &[String]) -> Option<Self> {
        for (place, word) in words.iter().enumerate() {
            let name = file_name(word);
            let name = [".js", ".mjs", ".cjs"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
            let is_installed = name == word || word.contains("node_modules");
            let is_value =
                place > 0 && words[place - 1].starts_with("--") && words[place - 1].contains("report");
            let Some(plain) = Self::plain(name).filter(|_| is_installed && !is_value) else { continue };
            let arguments = &words[place + 1..];
            let has_word = |word: &String| {
                if word.starts_with('-') {
                    arguments.contains(word)
                } else {
                    first_operand(arguments) == Some(word)
                }
            };
            if plain.arguments.iter().all(has_word) {
                return Some(Self { arguments: arguments.to_vec(), ..plain });
            }
        }
        None
    }

    /// The values of the options called one of `names`.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        option_values(&self.arguments, names)
    }

    /// The arguments that may be files or globs. The values of some options are among them.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let loaded: Vec<&str> = self.values(LOADING_OPTIONS).collect();
        self.arguments
            .iter()
            .map(String::as_str)
            .filter(move |it| !it.starts_with('-') && !loaded.contains(it))
    }
}

/// Options whose value is a file that is loaded for every test.
pub const LOADING_OPTIONS: &[&str] = &[
    "-r",
    "--require",
    "--import",
    "--loader",
    "--preload",
    "--file",
    "--setupFiles",
    "--setupFilesAfterEnv",
    "--globalSetup",
    "--globalTeardown",
];

fn first_operand(arguments: &[String]) -> Option<&String> {
    arguments.iter().find(|word| !word.starts_with('-'))
}

/// The values in `words` of the options called one of `names`.
pub fn option_values<'a>(words: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(|(place, word)| match word.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => words.get(place + 1).filter(|_| names.contains(&word.as_str())).map(String::as_str),
    })
}
