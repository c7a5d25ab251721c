//! Conditions, checked and ready to match. `engine` gives them their meaning.

use serde::{Deserialize, Serialize};

use super::template::{Placeholder, Template};
use crate::effects::Access;
use crate::event::Ability;
use crate::pattern::{PathPattern, Regex, Wildcard};

/// A table of conditions, all of which must hold. The cheap ones come first.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

/// One condition. `raw::Conditions` describes each.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(ConditionKey), derive(strum::Display, strum::IntoStaticStr))]
#[strum_discriminants(
    strum(serialize_all = "snake_case"),
    doc = "A condition's key in `rules.toml`.",
    allow(missing_docs)
)]
#[expect(missing_docs, reason = "see `raw::Conditions`")]
pub enum Condition {
    On(Words),
    Host(Words),
    Agent(Words),
    Mode(Words),
    Tool(Words),
    Command(Vec<CommandPattern>),
    /// Each inner list must be met by some flag.
    Flags(Vec<Vec<FlagPattern>>),
    /// Each list must be met by some operand.
    Args(Vec<Words>),
    PipedTo(Words),
    Via(Words),
    Assigns(Words),
    Directory(Vec<PathPattern>),
    Recursive(bool),
    Appends(bool),
    Touches(Vec<PathPattern>),
    Reads(Vec<PathPattern>),
    Writes(Vec<PathPattern>),
    Deletes(Vec<PathPattern>),
    CommandRegex(Vec<Regex>),
    Stdin(Vec<Regex>),
    Message(Vec<Regex>),
    Content(Vec<Regex>),
    Prompt(Vec<Regex>),
    Output(Vec<Regex>),
    Field(String, Vec<Regex>),
    Env(String, Vec<Regex>),
    Any(Vec<Conditions>),
    Branch(Words),
    Exists(Vec<Template>),
    Changed(Vec<PathPattern>),
    Staged(Vec<PathPattern>),
    Unless(Vec<Conditions>),
}

/// Wildcards on a whole word, each marked if it excepts. The last match wins.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Words(pub Vec<(bool, Wildcard)>);

/// A program and its subcommand words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandPattern {
    /// The program's name.
    pub program: Wildcard,
    /// The directory that the rule writes in front of it, if any.
    pub directory: Option<String>,
    /// The alternatives for each word that follows.
    pub subcommand: Vec<Vec<Wildcard>>,
}

/// An option, with or without a value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlagPattern {
    /// Its name, with the dashes.
    pub name: Wildcard,
    /// What its value must match.
    pub value: Option<Wildcard>,
}

/// The finest thing that a condition looks at. A rule is judged once for each of those.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Granularity {
    /// The session, the machine or the repository.
    Surroundings,
    /// The event.
    Event,
    /// A tool call.
    Call,
    /// One command of a call.
    Command,
    /// One path of a call.
    Path,
}

impl ConditionKey {
    /// What the condition looks at, and what an event must hold for that to be there.
    pub fn needs(self) -> (Granularity, Option<Ability>) {
        use ConditionKey::*;
        match self {
            On | Host | Agent | Mode | Env | Branch | Exists | Changed | Staged => {
                (Granularity::Surroundings, None)
            }
            Field | Any | Unless => (Granularity::Event, None),
            Prompt => (Granularity::Event, Some(Ability::Prompt)),
            Tool => (Granularity::Call, Some(Ability::Calls)),
            Output => (Granularity::Call, Some(Ability::Output)),
            Command | Flags | Args | PipedTo | Via | Assigns | Directory | CommandRegex | Stdin | Message => {
                (Granularity::Command, Some(Ability::Calls))
            }
            Touches | Reads | Writes | Deletes | Recursive | Appends | Content => {
                (Granularity::Path, Some(Ability::Calls))
            }
        }
    }
}

impl From<Access> for ConditionKey {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Reads,
            Access::Write => Self::Writes,
            Access::Delete => Self::Deletes,
        }
    }
}

impl Condition {
    /// The key that the condition is written under.
    pub fn key(&self) -> ConditionKey {
        self.into()
    }

    /// Whether `test` holds for it, or for a condition in its tables.
    pub fn mentions(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Any(tables) | Self::Unless(tables) => tables.iter().any(|table| table.mention(test)),
            _ => test(self),
        }
    }

    /// Whether it is an `exists` that takes `{file}`, `{dir}` or `{stem}`.
    pub fn looks_beside_a_file(&self) -> bool {
        matches!(self, Self::Exists(templates) if templates.iter().any(|template| template.uses(Placeholder::is_per_file)))
    }

    /// For a condition on the call's paths, the kinds of access that it is about, and its patterns.
    pub fn paths(&self) -> Option<(&'static [Access], &[PathPattern])> {
        match self {
            Self::Touches(patterns) => Some((&[Access::Read, Access::Write, Access::Delete], patterns)),
            Self::Reads(patterns) => Some((&[Access::Read], patterns)),
            Self::Writes(patterns) => Some((&[Access::Write, Access::Delete], patterns)),
            Self::Deletes(patterns) => Some((&[Access::Delete], patterns)),
            _ => None,
        }
    }
}

impl Conditions {
    /// Whether `test` holds for a condition here or in a nested table.
    pub fn mention(&self, test: &impl Fn(&Condition) -> bool) -> bool {
        self.0.iter().any(|condition| condition.mentions(test))
    }

    /// The `changed` or `staged` whose files an `exists` looks beside, one at a time.
    pub fn listing(&self) -> Option<&Condition> {
        let takes_them = || {
            self.mention(&Condition::looks_beside_a_file)
                && !self.mention(&|condition| condition.paths().is_some())
        };
        let mut all = self.0.iter();
        all.find(|condition| matches!(condition, Condition::Changed(_) | Condition::Staged(_)))
            .filter(|_| takes_them())
    }

    /// Whether `test` says yes of some condition that the table needs, and no of none.
    pub fn suggest(&self, test: &impl Fn(&Condition) -> Option<bool>) -> bool {
        self.suggestion(test) == Some(true)
    }

    fn suggestion(&self, test: &impl Fn(&Condition) -> Option<bool>) -> Option<bool> {
        let answers = self.0.iter().filter_map(|condition| match condition {
            Condition::Any(tables) => {
                tables.iter().map(|table| table.suggestion(test)).reduce(|left, right| {
                    match (left, right) {
                        (Some(true), _) | (_, Some(true)) => Some(true),
                        _ => left.and(right),
                    }
                })?
            }
            _ => test(condition),
        });
        answers.min()
    }

    /// Whether the table can't hold without a condition for which `test` does.
    pub fn require(&self, test: &impl Fn(&Condition) -> bool) -> bool {
        self.0.iter().any(|condition| match condition {
            Condition::Any(tables) => tables.iter().all(|table| table.require(test)),
            Condition::Unless(_) => false,
            _ => test(condition),
        })
    }
}

impl Words {
    /// Whether `word` matches, whatever its unknown parts turn out to be.
    pub fn matches(&self, word: &str) -> bool {
        let decisive = |(excepts, wildcard): &&(bool, Wildcard)| {
            if *excepts { wildcard.may_match(word) } else { wildcard.matches(word) }
        };
        self.0.iter().rfind(decisive).is_some_and(|(excepts, _)| !excepts)
    }
}
