//! `rules.toml` as people write it. The doc comments here are the schema's descriptions.

mod action;
mod conditions;
mod shapes;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use action::{ActionKeys, GateTable, JudgeTable, RunTable, Timeout};
pub use conditions::{AllOrAny, Conditions, Field};
pub use shapes::{Many, OrTable, field_names};

use super::{IfUnknown, Once, Unattended};
use crate::rules::test_settings::TestSettings;
use crate::shell;

/// The keys of a rules file, apart from `rule` and `override`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The oldest release of rulehook that these rules work with, such as "0.2".
    pub requires: Option<String>,
    /// Built-in packs by name, and pack files by their path from this file.
    #[serde(rename = "use")]
    #[schemars(schema_with = "pack_names")]
    pub packs: Many<String>,
    /// Ids of rules to drop, such as "git/branch-delete".
    pub disable: Many<String>,
    /// How often the model is sent back at Stop before the user is told instead. Default 3.
    pub attempts: Option<u32>,
    /// What an `ask` becomes where the host's prompts are bypassed. Default "deny".
    pub unattended: Option<Unattended>,
    /// The rules of this layer only match and are logged. They do nothing.
    pub observe: Option<bool>,
    /// How affected tests are found and run.
    pub tests: Option<TestSettings>,
    /// The checkpoints that `rulehook undo` restores.
    pub undo: Option<super::UndoTable>,
    /// What your own programs and wrappers do with their arguments.
    pub program: BTreeMap<String, shell::Program>,
    /// Describes the file as a pack.
    pub pack: Option<PackHeader>,
}

/// What a pack says of itself.
#[derive(Debug, Default, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PackHeader {
    /// What it guards against, in one line.
    pub about: String,
    /// `rulehook init` always turns it on.
    pub default: bool,
    /// Globs of files that suggest a repository needs it.
    pub signs: Vec<String>,
}

/// The keys of a rule that are neither conditions nor its action.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleKeys {
    /// The rule's name, shown whenever it fires.
    pub id: Option<String>,
    /// Fire only once in a session, in a turn, or for a file.
    pub once: Option<Once>,
    /// Fire only on the Nth, 2Nth, … match in a session.
    pub every: Option<NonZeroU32>,
    /// Match and log, but do nothing.
    pub observe: Option<bool>,
    /// What to do where the match hangs on something unknown, such as "$X". Default "ask".
    pub if_unknown: Option<IfUnknown>,
    /// Calls that `rulehook check` tries against the rule.
    pub examples: Examples,
}

/// Calls that `rulehook check` tries against the rule.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Examples {
    /// The rule must match each of these.
    #[serde(rename = "match")]
    pub matching: Many<Sample>,
    /// The rule must match none of these.
    pub pass: Many<Sample>,
}

/// Shell text (a prompt, for a rule on prompts), or any tool's call.
pub type Sample = OrTable<String, SampleCall>;

/// A tool call.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SampleCall {
    /// The tool's name.
    pub tool: String,
    /// Its input.
    #[serde(default)]
    pub input: serde_json::Map<String, serde_json::Value>,
    /// Its output, for a rule on an event after the tool.
    pub output: Option<String>,
}

/// The keys of an override besides the action.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OverrideKeys {
    /// Match and log, but do nothing.
    pub observe: Option<bool>,
    /// Further exceptions to the rule.
    pub unless: Many<Conditions>,
}

/// The JSON Schema of a rules file.
pub fn schema() -> String {
    let settings = schemars::generate::SchemaSettings::draft07()
        .with_transform(schemars::transform::RecursiveTransform(drop_null));
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<whole::File>().as_value())
}

/// Removes `null` from the schema. TOML has no null, but editors would otherwise suggest it.
fn drop_null(schema: &mut schemars::Schema) {
    let is_null = |value: &serde_json::Value| value.is_null() || value == "null" || value["type"] == "null";
    for key in ["type", "anyOf", "enum"] {
        if let Some(options) = schema.get_mut(key).and_then(serde_json::Value::as_array_mut) {
            options.retain(|option| !is_null(option));
        }
    }
    if schema.get("default").is_some_and(serde_json::Value::is_null) {
        schema.remove("default");
    }
}

fn pack_names(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    shapes::one_or_many(&serde_json::json!({
        "anyOf": [{"enum": super::packs::names().collect::<Vec<_>>()}, {"type": "string", "pattern": r"\.toml$"}]
    }))
}

/// The whole file, for the schema only. Reading goes part by part, since `flatten` loses the spans of errors.
#[expect(dead_code, reason = "only their schema is used")]
mod whole {
    use super::*;

    /// Rules that guard and steer coding agents.
    #[derive(JsonSchema)]
    #[schemars(deny_unknown_fields, title = "rules.toml")]
    pub struct File {
        #[schemars(flatten)]
        settings: Settings,
        /// A rule: an id, conditions that must all hold, and one action.
        rule: Option<Vec<Rule>>,
        /// Changes the action of the rule with this id, or adds exceptions to it.
        r#override: Option<BTreeMap<String, Override>>,
    }

    #[derive(JsonSchema)]
    #[schemars(deny_unknown_fields, extend("required" = ["id"]))]
    struct Rule {
        #[schemars(flatten)]
        own: RuleKeys,
        #[schemars(flatten)]
        conditions: Conditions,
        #[schemars(flatten)]
        action: ActionKeys,
    }

    #[derive(JsonSchema)]
    #[schemars(deny_unknown_fields)]
    struct Override {
        #[schemars(flatten)]
        own: OverrideKeys,
        #[schemars(flatten)]
        action: ActionKeys,
    }
}
