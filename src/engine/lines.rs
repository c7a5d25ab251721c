//! Tests lines of text against the patterns of a search.

use regex::bytes::Regex;

use super::facts::Facts;
use crate::effects::{LinePattern, ShownVariable};
use crate::text::ShellText;

/// Names of common secrets. A listing of the environment is assumed to show them, since the agent's shell may have
/// variables that the hook can't see.
#[rustfmt::skip]
const COMMON_SECRETS: &[&str] = &[
    "ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "DB_PASSWORD", "GITHUB_TOKEN", "OPENAI_API_KEY",
];

/// A filter that lets a line through only if the line passes every pattern.
pub struct LineFilter(Vec<CompiledPattern>);

struct CompiledPattern {
    regex: Regex,
    is_inverted: bool,
}

impl LineFilter {
    /// A pattern that does not compile lets every line pass.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a LinePattern>) -> Self {
        let compile = |pattern: &LinePattern| {
            Some(CompiledPattern {
                regex: Regex::new(&pattern.regex).ok()?,
                is_inverted: pattern.is_inverted,
            })
        };
        Self(patterns.into_iter().filter_map(compile).collect())
    }

    pub fn passes(&self, line: &[u8]) -> bool {
        self.0.iter().all(|pattern| pattern.regex.is_match(line) != pattern.is_inverted)
    }
}

/// The names of the variables that `shown` reveals to the agent.
pub fn variable_names(shown: &ShownVariable, facts: &dyn Facts) -> Vec<ShellText> {
    if let Some(name) = &shown.name {
        return vec![name.clone()];
    }
    // Assume that any name in the search pattern is set, since an agent that looks for `DEPLOY_TOKEN` expects to find
    // it.
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let searched = shown.filters.iter().flat_map(|filter| filter.regex.split(is_separator));
    let mut lines = facts.environment();
    lines.extend(
        searched.chain(COMMON_SECRETS.iter().copied()).map(|name| format!("{}=", name.to_uppercase())),
    );
    let filter = LineFilter::new(&shown.filters);
    let passing = lines.iter().filter(|line| filter.passes(line.as_bytes()));
    passing.filter_map(|line| Some(ShellText::literal(line.split_once('=')?.0))).collect()
}
