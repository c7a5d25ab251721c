//! The compiled form of a layer: a run of entries, each with a few clues and an encoded rule.
//!
//! A call reads every entry's clues in place, and decodes only the rules whose clues it shows.

use serde::{Deserialize, Serialize};

use super::{Condition, Conditions, Rule};
use crate::effects::Access;
use crate::event::EventName;
use crate::pattern::{PathPattern, Regex};

/// One rule in the index.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Entry<'a> {
    /// The rule's id.
    pub id: &'a str,
    events: u64,
    clues: &'a [u8],
    rule: &'a [u8],
}

/// Something that an event must show for a rule to match.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Prefilter<'a> {
    /// A command of this program, with this among its operands if that is not empty.
    Command(&'a str, &'a str),
    /// A path that is used in one of these ways, and has this text in it, in any ASCII case.
    Path(Accesses, &'a str),
    /// This [folded](Regex::fold) text in a command's words.
    Words(&'a str),
}

/// A set of kinds of access.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Accesses(u8);

impl Accesses {
    fn of(accesses: &[Access]) -> Self {
        Self(accesses.iter().fold(0, |all, access| all | 1 << *access as u8))
    }

    /// Whether `access` is among them.
    pub fn contains(self, access: Access) -> bool {
        self.0 & Self::of(&[access]).0 != 0
    }
}

/// Encodes `rules` as a run of entries.
pub fn build(rules: &[Rule]) -> postcard::Result<Vec<u8>> {
    rules.iter().try_fold(Vec::new(), |index, rule| {
        let clues = clues(&rule.conditions)
            .iter()
            .flatten()
            .try_fold(Vec::new(), |bytes, clue| postcard::to_extend(clue, bytes))?;
        let events = rule.events.iter().fold(0, |all, event| all | bit(*event));
        postcard::to_extend(
            &Entry { id: &rule.id, events, clues: &clues, rule: &postcard::to_stdvec(rule)? },
            index,
        )
    })
}

/// The values in `bytes`, which holds them end to end.
pub fn each<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
        bytes = rest;
        Some(value)
    })
}

impl Entry<'_> {
    /// Whether the rule is on `event`.
    pub fn is_on(&self, event: EventName) -> bool {
        self.events & bit(event) != 0
    }

    /// Whether the rule could match an event of which `shows` tells the clues.
    pub fn could_match(&self, shows: impl FnMut(Prefilter) -> bool) -> bool {
        self.clues.is_empty() || each(self.clues).any(shows)
    }

    /// The whole rule.
    ///
    /// # Panics
    /// If this build did not write the entry, which the cache's checksum rules out.
    #[expect(clippy::expect_used, reason = "skipping the rule would switch a guard off in silence")]
    pub fn rule(&self) -> Rule {
        postcard::from_bytes(self.rule).expect("an index entry holds a rule")
    }
}

fn bit(event: EventName) -> u64 {
    1 << event as u8
}

/// Clues of which a match must show one, if there are such.
fn clues(conditions: &Conditions) -> Option<Vec<Prefilter<'_>>> {
    // The rarer the clue, the fewer rules are decoded for nothing.
    let rarity = |clue: &Prefilter| match clue {
        Prefilter::Path(_, text) => text.len().min(1),
        Prefilter::Command(program, operand) => program.len() + operand.len(),
        Prefilter::Words(text) => text.len(),
    };
    conditions.0.iter().filter_map(clues_of).max_by_key(|clues| clues.iter().map(rarity).min())
}

fn clues_of(condition: &Condition) -> Option<Vec<Prefilter<'_>>> {
    let alternatives: Option<Vec<Vec<Prefilter>>> = match condition {
        Condition::Command(patterns) => patterns
            .iter()
            .map(|pattern| {
                let program = pattern.program.literal()?;
                let first = pattern.subcommand.first();
                let operands = first
                    .and_then(|words| words.iter().map(|word| word.literal()).collect())
                    .unwrap_or(vec![""]);
                Some(operands.into_iter().map(|operand| Prefilter::Command(program, operand)).collect())
            })
            .collect(),
        Condition::CommandRegex(regexes) => regexes.iter().map(needles).collect(),
        Condition::Any(tables) => tables.iter().map(clues).collect(),
        _ => condition.paths().map(|(accesses, patterns)| vec![path_clues(Accesses::of(accesses), patterns)]),
    };
    Some(alternatives?.concat())
}

fn needles(regex: &Regex) -> Option<Vec<Prefilter<'_>>> {
    (!regex.needles().is_empty())
        .then(|| regex.needles().iter().map(|needle| Prefilter::Words(needle)).collect())
}

fn path_clues(accesses: Accesses, patterns: &[PathPattern]) -> Vec<Prefilter<'_>> {
    let needles = patterns.iter().filter(|pattern| !pattern.excepts).map(PathPattern::needle);
    let mut needles: Vec<&str> = needles.map(|needle| if needle.is_ascii() { needle } else { "" }).collect();
    needles.sort_unstable();
    needles.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    needles.into_iter().map(|needle| Prefilter::Path(accesses, needle)).collect()
}
