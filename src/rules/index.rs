//! The rule index: a run of entries, each with an encoded rule and its prefilters.
//!
//! A prefilter is a cheap test that every match of the rule passes. A call reads the prefilters in
//! place, and decodes a rule only if one of them passes.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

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
    /// The rule's encoded prefilters. If there are none, the rule must always be tried.
    prefilters: &'a [u8],
    rule: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Prefilter<'a> {
    /// A command runs the program named first, and has the operand named second. An empty operand is not tested.
    Command(&'a str, &'a str),
    /// A command runs a program whose name starts with this text.
    ProgramPrefix(&'a str),
    /// A path is accessed in one of these ways, and contains this text in any ASCII case.
    Path(AccessSet, &'a str),
    /// A command's words contain this [folded](Regex::fold) text.
    Words(&'a str),
    /// A command's input or message, or what is written to a file, contains this folded text or is partly unknown.
    Text(&'a str),
    /// The payload field at the path given first contains the text given second, after case folding.
    Field(&'a str, &'a str),
    /// A command prints the value of an environment variable for the agent to see.
    Shows,
}

/// A prefilter that more than this many rules share is ranked below any rarer prefilter, since a call that passes a
/// shared prefilter has to decode all of its rules.
const MAX_SHARING_RULES: usize = 16;

/// A set of prefilters. A call that matches the rule passes at least one of them.
type PrefilterSet<'a> = Vec<Prefilter<'a>>;

/// How many of a layer's conditions could use each prefilter.
#[derive(Default)]
struct Frequencies<'a>(HashMap<Prefilter<'a>, usize>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    let mut frequencies = Frequencies::default();
    for rule in rules {
        frequencies.count(&rule.conditions);
    }
    let mut index = Vec::new();
    for rule in rules {
        let mut prefilters = Vec::new();
        for prefilter in frequencies.best_set(&rule.conditions).unwrap_or_default() {
            prefilters = postcard::to_extend(&prefilter, prefilters)?;
        }
        let events = rule.events.iter().fold(0, |all, event| all | bit(*event));
        let entry =
            IndexEntry { id: &rule.id, events, prefilters: &prefilters, rule: &postcard::to_stdvec(rule)? };
        index = postcard::to_extend(&entry, index)?;
    }
    Ok(index)
}

/// Decodes the values that are stored one after another in `bytes`.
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
    /// Panics if another build wrote the entry. The cache's checksum rules that out.
    #[expect(clippy::expect_used, reason = "skipping the rule would silently turn a guard off")]
    pub fn rule(&self) -> Rule {
        postcard::from_bytes(self.rule).expect("an index entry holds a rule")
    }
}

fn bit(event: EventName) -> u64 {
    1 << event as u8
}

impl<'a> Frequencies<'a> {
    fn count(&mut self, conditions: &'a Conditions) {
        for condition in &conditions.0 {
            if let Condition::Any(tables) = condition {
                tables.iter().for_each(|table| self.count(table));
                continue;
            }
            let prefilters: HashSet<_> = alternatives(condition).into_iter().flatten().flatten().collect();
            for prefilter in prefilters {
                *self.0.entry(prefilter).or_default() += 1;
            }
        }
    }

    /// The most selective prefilters of any one condition, which suffice since all must hold. `None` if there are none.
    fn best_set(&self, conditions: &'a Conditions) -> Option<PrefilterSet<'a>> {
        let set_of = |condition: &'a Condition| {
            let sets: Option<Vec<_>> = match condition {
                Condition::Any(tables) => tables.iter().map(|table| self.best_set(table)).collect(),
                _ => alternatives(condition)
                    .into_iter()
                    .map(|sets| self.most_selective(sets.into_iter()))
                    .collect(),
            };
            Some(sets?.concat()).filter(|set| !set.is_empty())
        };
        self.most_selective(conditions.0.iter().filter_map(set_of))
    }

    fn most_selective(&self, sets: impl Iterator<Item = PrefilterSet<'a>>) -> Option<PrefilterSet<'a>> {
        let selectivity = |prefilter: &Prefilter| {
            let length = match prefilter {
                Prefilter::Path(_, text) => text.len().min(1),
                Prefilter::Command(program, operand) => program.len() + operand.len(),
                Prefilter::ProgramPrefix(text) | Prefilter::Words(text) => text.len(),
                Prefilter::Shows => 1,
                // Rank these lowest, since testing them may mean case-folding a whole file.
                Prefilter::Text(_) | Prefilter::Field(..) => 0,
            };
            let sharing = self.0.get(prefilter).copied().unwrap_or_default();
            (Reverse(sharing.max(MAX_SHARING_RULES)), length)
        };
        sets.max_by_key(|set| set.iter().map(selectivity).min())
    }
}

/// For each item in the condition's list, the prefilter sets that could represent it.
fn alternatives<'a>(condition: &'a Condition) -> Vec<Vec<PrefilterSet<'a>>> {
    let of_regexes = |regexes: &'a [Regex], prefilter: &dyn Fn(&'a str) -> Prefilter<'a>| {
        regexes.iter().map(|regex| regex_prefilters(regex, prefilter)).collect()
    };
    match condition {
        Condition::Command(patterns) => {
            patterns.iter().map(|pattern| Vec::from_iter(command_prefilters(pattern))).collect()
        }
        Condition::CommandRegex(regexes) => of_regexes(regexes, &Prefilter::Words),
        Condition::Stdin(regexes) | Condition::Message(regexes) | Condition::Content(regexes) => {
            of_regexes(regexes, &Prefilter::Text)
        }
        Condition::Shows(_) => vec![vec![vec![Prefilter::Shows]]],
        Condition::Field(path, regexes) => of_regexes(regexes, &|needle| Prefilter::Field(path, needle)),
        _ => Vec::from_iter(
            condition.paths().map(|(accesses, patterns)| vec![path_prefilters(accesses, patterns)]),
        ),
    }
}

fn command_prefilters(pattern: &CommandPattern) -> Option<Vec<Prefilter<'_>>> {
    let Some(program) = pattern.program.literal() else {
        let prefix = pattern.program.prefix();
        return (!prefix.is_empty()).then(|| vec![Prefilter::ProgramPrefix(prefix)]);
    };
    let first_words: Option<Vec<&str>> =
        pattern.subcommand.first().and_then(|words| words.iter().map(|word| word.literal()).collect());
    Some(first_words.unwrap_or(vec![""]).into_iter().map(|word| Prefilter::Command(program, word)).collect())
}

/// The prefilter sets for one regex. The set with the longest needles comes last, because the last of equally selective
/// sets is chosen.
fn regex_prefilters<'a>(
    regex: &'a Regex,
    prefilter: &dyn Fn(&'a str) -> Prefilter<'a>,
) -> Vec<PrefilterSet<'a>> {
    let sets = regex.other_needles().iter().map(Vec::as_slice).chain([regex.needles()]);
    sets.filter(|set| !set.is_empty())
        .map(|set| set.iter().map(|needle| prefilter(needle)).collect())
        .collect()
}

fn path_prefilters<'a>(accesses: &[Access], patterns: &'a [PathPattern]) -> Vec<Prefilter<'a>> {
    let needles = patterns.iter().filter(|pattern| !pattern.negated).map(PathPattern::needle);
    let mut needles: Vec<&str> = needles.map(|needle| if needle.is_ascii() { needle } else { "" }).collect();
    needles.sort_unstable();
    needles.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    needles.into_iter().map(|needle| Prefilter::Path(AccessSet::of(accesses), needle)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Layer;

    #[test]
    fn rules_that_share_their_longest_word_are_told_apart_by_another() {
        for key in ["command = 'deployctl'\ncommand_regex", "field.tool_input.command", "content"] {
            let rule =
                |n| format!("[[rule]]\nid = 'r{n}'\n{key} = '(?i)\\bdeployctl\\s+s{n}\\b'\ndeny = 'no'\n");
            let layer = Layer::from_text(&(10..60).map(rule).collect::<String>(), "/project").unwrap();
            let passes = |prefilter: Prefilter| match prefilter {
                Prefilter::Words(text) | Prefilter::Text(text) | Prefilter::Field(_, text) => {
                    "deployctl s42".contains(text)
                }
                _ => true,
            };
            let decoded: Vec<_> =
                layer.entries().filter(|entry| entry.could_match(passes)).map(|entry| entry.id).collect();
            assert_eq!(decoded, ["r42"], "{key}");
        }
    }
}
