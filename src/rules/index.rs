//! The rule index: a run of entries, each with an encoded rule and its prefilters.
//!
//! A prefilter is a cheap test that every match of the rule passes. A call reads the prefilters in
//! place, and decodes a rule only if one of them passes.

use serde::{Deserialize, Serialize};

use super::{CommandPattern, Condition, Conditions, Rule};
use crate::effects::Access;
use crate::event::EventName;
use crate::pattern::{PathPattern, Regex};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct IndexEntry<'a> {
    pub id: &'a str,
    /// One bit for each event that the rule is on.
    events: u64,
    /// Empty if the rule must always be tried.
    prefilters: &'a [u8],
    rule: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Prefilter<'a> {
    /// A command runs this program, with this operand unless that is empty.
    Command(&'a str, &'a str),
    /// A path is accessed in one of these ways, and contains this text in any ASCII case.
    Path(AccessSet, &'a str),
    /// A command's words contain this [folded](Regex::fold) text.
    Words(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AccessSet(u8);

impl AccessSet {
    fn of(accesses: &[Access]) -> Self {
        Self(accesses.iter().fold(0, |all, access| all | 1 << *access as u8))
    }

    pub fn contains(self, access: Access) -> bool {
        self.0 & Self::of(&[access]).0 != 0
    }
}

pub fn encode(rules: &[Rule]) -> postcard::Result<Vec<u8>> {
    let mut index = Vec::new();
    for rule in rules {
        let mut prefilters = Vec::new();
        for prefilter in table_prefilters(&rule.conditions).unwrap_or_default() {
            prefilters = postcard::to_extend(&prefilter, prefilters)?;
        }
        let events = rule.events.iter().fold(0, |all, event| all | bit(*event));
        let entry =
            IndexEntry { id: &rule.id, events, prefilters: &prefilters, rule: &postcard::to_stdvec(rule)? };
        index = postcard::to_extend(&entry, index)?;
    }
    Ok(index)
}

/// The values in `bytes`, which holds them end to end.
pub fn decode_all<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
        bytes = rest;
        Some(value)
    })
}

impl IndexEntry<'_> {
    pub fn is_on(&self, event: EventName) -> bool {
        self.events & bit(event) != 0
    }

    /// Whether the rule could match an event, given which prefilters the event `passes`.
    pub fn could_match(&self, passes: impl FnMut(Prefilter) -> bool) -> bool {
        self.prefilters.is_empty() || decode_all(self.prefilters).any(passes)
    }

    /// # Panics
    /// If this build did not write the entry, which the cache's checksum rules out.
    #[expect(clippy::expect_used, reason = "skipping the rule would silently turn a guard off")]
    pub fn rule(&self) -> Rule {
        postcard::from_bytes(self.rule).expect("an index entry holds a rule")
    }
}

fn bit(event: EventName) -> u64 {
    1 << event as u8
}

/// Prefilters of which every match passes at least one, or `None` if there is no such set.
///
/// All the conditions must hold, so the set of any one will do. The most selective is chosen.
fn table_prefilters(conditions: &Conditions) -> Option<Vec<Prefilter<'_>>> {
    let selectivity = |prefilter: &Prefilter| match prefilter {
        Prefilter::Path(_, text) => text.len().min(1),
        Prefilter::Command(program, operand) => program.len() + operand.len(),
        Prefilter::Words(text) => text.len(),
    };
    conditions.0.iter().filter_map(condition_prefilters).max_by_key(|set| set.iter().map(selectivity).min())
}

fn condition_prefilters(condition: &Condition) -> Option<Vec<Prefilter<'_>>> {
    let alternatives: Option<Vec<_>> = match condition {
        Condition::Command(patterns) => patterns.iter().map(command_prefilters).collect(),
        Condition::CommandRegex(regexes) => regexes.iter().map(regex_prefilters).collect(),
        Condition::Any(tables) => tables.iter().map(table_prefilters).collect(),
        _ => return condition.paths().map(|(accesses, patterns)| path_prefilters(accesses, patterns)),
    };
    Some(alternatives?.concat())
}

fn command_prefilters(pattern: &CommandPattern) -> Option<Vec<Prefilter<'_>>> {
    let program = pattern.program.literal()?;
    let first_words: Option<Vec<&str>> =
        pattern.subcommand.first().and_then(|words| words.iter().map(|word| word.literal()).collect());
    Some(first_words.unwrap_or(vec![""]).into_iter().map(|word| Prefilter::Command(program, word)).collect())
}

fn regex_prefilters(regex: &Regex) -> Option<Vec<Prefilter<'_>>> {
    let needles = regex.needles();
    (!needles.is_empty()).then(|| needles.iter().map(|needle| Prefilter::Words(needle)).collect())
}

fn path_prefilters<'a>(accesses: &[Access], patterns: &'a [PathPattern]) -> Vec<Prefilter<'a>> {
    let needles = patterns.iter().filter(|pattern| !pattern.negated).map(PathPattern::needle);
    let mut needles: Vec<&str> = needles.map(|needle| if needle.is_ascii() { needle } else { "" }).collect();
    needles.sort_unstable();
    needles.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    needles.into_iter().map(|needle| Prefilter::Path(AccessSet::of(accesses), needle)).collect()
}
