//! Conditions that are checked and ready to match. The `engine` module evaluates them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::template::{Placeholder, Template};
use crate::effects::Access;
use crate::event::Ability;
use crate::loss::LossKind;
use crate::pattern::{PathPattern, Regex, Wildcard};

/// A table of conditions, all of which must hold. The cheap ones come first.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

/// One condition. `raw::Conditions` describes each.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(ConditionKey), derive(strum::Display, strum::IntoStaticStr))]
#[strum_discriminants(strum(serialize_all = "snake_case"), doc = "A condition's key in `rules.toml`.")]
pub enum Condition {
    On(Words),
    Host(Words),
    Agent(Words),
    Mode(Words),
    Tool(Words),
    Command(Vec<CommandPattern>),
    /// For each inner list, some flag must match one of its patterns.
    Flags(Vec<Vec<FlagPattern>>),
    /// For each list of words, some operand must match that list.
    Args(Vec<Words>),
    PipedTo(Words),
    OutputTo(Words),
    Shows(Words),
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
    Changed(Vec<PathPattern>, Option<Since>),
    Added(Vec<PathPattern>, Option<Since>),
    Staged(Vec<PathPattern>),
    Scratch(bool),
    Loses(Vec<LossKind>),
    Unless(Vec<Conditions>),
}

/// Where `changed` and `added` count from.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Since {
    /// The start of the agent's session.
    #[default]
    Session,
    /// The user's last prompt.
    Turn,
}

/// Patterns on a whole word. The last one that matches decides.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Words(pub Vec<WordPattern>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WordPattern {
    pub wildcard: Wildcard,
    /// The pattern starts with `!`, and so excludes the words that it matches.
    pub negated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandPattern {
    pub program: Wildcard,
    /// The directory that the rule writes before the program's name, if any.
    pub directory: Option<String>,
    /// For each subcommand word after the program, the patterns that the word may match.
    pub subcommand: Vec<Vec<Wildcard>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlagPattern {
    /// The flag's name, with its dashes.
    pub name: Wildcard,
    pub value: Option<Wildcard>,
}

/// The smallest unit that a condition looks at. A rule is evaluated once for each such unit in an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Granularity {
    /// The session, the machine or the repository.
    Environment,
    Event,
    Call,
    Command,
    Path,
}

impl ConditionKey {
    pub fn granularity(self) -> Granularity {
        use ConditionKey::*;
        match self {
            On | Host | Agent | Mode | Env | Branch | Exists | Changed | Added | Staged => {
                Granularity::Environment
            }
            Field | Any | Unless | Prompt => Granularity::Event,
            Tool | Output => Granularity::Call,
            Command | Flags | Args | PipedTo | Via | Assigns | Directory | CommandRegex | Stdin | Message => {
                Granularity::Command
            }
            Scratch | Loses => Granularity::Command,
            OutputTo | Shows => Granularity::Command,
            Touches | Reads | Writes | Deletes | Recursive | Appends | Content => Granularity::Path,
        }
    }

    /// Whether the condition picks files from a repository.
    pub fn lists_files(self) -> bool {
        matches!(self, Self::Changed | Self::Added | Self::Staged)
    }

    /// The ability that an event needs for this condition to have anything to match.
    pub fn required_ability(self) -> Option<Ability> {
        match self {
            Self::Output => Some(Ability::Output),
            _ if self.granularity() >= Granularity::Call => Some(Ability::Calls),
            _ => None,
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
    pub fn key(&self) -> ConditionKey {
        self.into()
    }

    /// Whether `test` holds for this condition or, for `any` and `unless`, for a condition nested inside.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Any(tables) | Self::Unless(tables) => tables.iter().any(|table| table.any(test)),
            _ => test(self),
        }
    }

    /// Whether this is an `exists` condition that uses `{file}`, `{dir}` or `{stem}`.
    pub fn is_per_file_exists(&self) -> bool {
        matches!(self, Self::Exists(templates) if templates.iter().any(|template| template.uses(Placeholder::is_per_file)))
    }

    /// For a path condition, returns the kinds of access that it matches and its patterns.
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
    pub fn any(&self, test: &impl Fn(&Condition) -> bool) -> bool {
        self.0.iter().any(|condition| condition.any(test))
    }

    /// Whether every way to satisfy the table includes a condition for which `test` holds.
    pub fn every_branch_has(&self, test: &impl Fn(&Condition) -> bool) -> bool {
        self.0.iter().any(|condition| match condition {
            Condition::Any(tables) => tables.iter().all(|table| table.every_branch_has(test)),
            Condition::Unless(_) => false,
            _ => test(condition),
        })
    }

    /// Whether some way to satisfy the table has a condition that `test` accepts and none that it
    /// rejects. `test` gives `None` for a condition that it can't decide.
    pub fn some_branch_passes(&self, test: &impl Fn(&Condition) -> Option<bool>) -> bool {
        self.evaluate_partially(test) == Some(true)
    }

    fn evaluate_partially(&self, test: &impl Fn(&Condition) -> Option<bool>) -> Option<bool> {
        let either = |left: Option<bool>, right: Option<bool>| match (left, right) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
        let decided = self.0.iter().filter_map(|condition| match condition {
            Condition::Any(tables) => {
                tables.iter().map(|table| table.evaluate_partially(test)).reduce(either)?
            }
            _ => test(condition),
        });
        decided.reduce(|left, right| left && right)
    }

    /// The `changed`, `added` or `staged` condition that supplies the files for a per-file `exists`. `None` if the
    /// table has a path condition such as `writes`, since the call's paths then supply the files.
    pub fn file_list(&self) -> Option<&Condition> {
        let list = self.0.iter().find(|it| it.key().lists_files())?;
        let is_used = self.any(&Condition::is_per_file_exists) && !self.any(&|it| it.paths().is_some());
        is_used.then_some(list)
    }
}

impl Words {
    /// These patterns with `$DEFAULT_BRANCH` filled in. `find` is called only if a pattern uses that variable.
    pub fn with_default_branch(&self, find: impl FnOnce() -> Option<String>) -> Cow<'_, Self> {
        const VARIABLE: &str = "$DEFAULT_BRANCH";
        let is_needed = self.0.iter().any(|pattern| pattern.wildcard.as_str().contains(VARIABLE));
        let Some(name) = is_needed.then(find).flatten() else { return Cow::Borrowed(self) };
        let fill = |pattern: &WordPattern| WordPattern {
            wildcard: Wildcard::lenient(
                &pattern.wildcard.as_str().replace(VARIABLE, &Wildcard::escape(&name)),
            ),
            negated: pattern.negated,
        };
        Cow::Owned(Self(self.0.iter().map(fill).collect()))
    }

    /// Whether `word` matches, whatever its unknown parts turn out to be.
    pub fn matches(&self, word: &str) -> bool {
        for WordPattern { wildcard, negated } in self.0.iter().rev() {
            if *negated && wildcard.may_match(word) {
                return false;
            }
            if !negated && wildcard.matches(word) {
                return true;
            }
        }
        false
    }
}
