//! The conditions of a rule, as written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantNames;

use super::shapes::{Many, OrTable, one_or_many};
use crate::event::EventName;
use crate::loss::LossKind;
use crate::rules::Since;

/// Conditions that must all hold. Each takes one value, or a list of which any will do.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// The event has this name. Default "PreToolUse".
    #[schemars(schema_with = "event_names")]
    pub on: Option<Many<String>>,
    /// The tool's name matches this glob, such as "Edit" or "mcp__github__*".
    pub tool: Option<Many<String>>,
    /// A command that the call would run has this program and these subcommand words (globs).
    pub command: Option<Many<String>>,
    /// That command has one of these flags. "--method=DELETE" also tests the value.
    pub flags: Option<OrTable<Many<String>, AllOrAny>>,
    /// That command has an operand, after its subcommand words, that matches this glob.
    pub args: Option<OrTable<Many<String>, AllOrAny>>,
    /// Regex on that command, unquoted and joined by spaces.
    pub command_regex: Option<Many<String>>,
    /// Regex on the text fed to that command.
    pub stdin: Option<Many<String>>,
    /// Regex on a commit's message, however it is passed.
    pub message: Option<Many<String>>,
    /// That command's output goes to this program.
    pub piped_to: Option<Many<String>>,
    /// That command's output ends up here: "conversation", "file", "program" or "variable".
    pub output_to: Option<Many<String>>,
    /// That command shows the agent the value of an environment variable whose name matches this glob.
    pub shows: Option<Many<String>>,
    /// That command is started through this wrapper, such as "sudo" or "docker*".
    pub via: Option<Many<String>>,
    /// That command is run with this variable set: "NAME" or "NAME=glob".
    pub assigns: Option<Many<String>>,
    /// That command works in a matching directory, after any `cd`. `["./", "!./*"]` is the project root alone.
    pub directory: Option<Many<String>>,
    /// The call would read the contents of a matching path, through any tool.
    pub reads: Option<Many<String>>,
    /// The call would create, change, delete or move away a matching path, through any tool.
    pub writes: Option<Many<String>>,
    /// The call would delete or move away a matching path, through any tool.
    pub deletes: Option<Many<String>>,
    /// The call would read, write or delete a matching path, through any tool.
    pub touches: Option<Many<String>>,
    /// That path is only added to, as by `>>`.
    pub appends: Option<bool>,
    /// That path is touched with everything below it, or through a wildcard.
    pub recursive: Option<bool>,
    /// Regex on the lines that are new to that path.
    pub content: Option<Many<String>>,
    /// Regex on the user's prompt, or on the one that began this turn.
    pub prompt: Option<Many<String>>,
    /// Regex on the tool's output.
    pub output: Option<Many<String>>,
    /// From a dotted path in the payload to a regex. An absent field never matches.
    pub field: BTreeMap<String, Field>,
    /// From a variable's name to a regex. An unset variable never matches.
    pub env: BTreeMap<String, Many<String>>,
    /// The branch that the command will run on matches this glob.
    pub branch: Option<Many<String>>,
    /// A matching file has changed since the agent's session began.
    pub changed: Option<Many<String>>,
    /// The same, for new files only.
    pub added: Option<Many<String>>,
    /// Where `changed` and `added` count from, here and in the tables inside. Default "session".
    pub since: Option<Since>,
    /// A matching file will be staged when the command runs. For a commit, it will be part of it.
    pub staged: Option<Many<String>>,
    /// A matching file is present. Takes {dir} and {stem} of the matched path.
    pub exists: Option<Many<String>>,
    /// The call would delete or wholly replace something of this kind that is in no commit on a branch.
    #[schemars(schema_with = "loss_kinds")]
    pub loses: Option<Many<String>>,
    /// That command acts on a repository in a temporary directory, apart from the project.
    pub scratch: Option<bool>,
    /// The subagent's type is this whole name.
    pub agent: Option<Many<String>>,
    /// The host is this one.
    pub host: Option<Many<String>>,
    /// The host's permission mode is this one.
    pub mode: Option<Many<String>>,
    /// At least one of these tables of conditions holds.
    pub any: Option<Many<Conditions>>,
    /// Exceptions: none of these tables of conditions holds.
    pub unless: Option<Many<Conditions>>,
}

/// Several values, of which all or any must be there.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AllOrAny {
    /// Every one of these.
    pub all: Option<Many<String>>,
    /// At least one of these.
    pub any: Option<Many<String>>,
}

/// Regexes on a field, or the fields inside it.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Field(pub OrTable<Many<String>, BTreeMap<String, Field>>);

fn loss_kinds(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    one_or_many(&serde_json::json!({"enum": LossKind::VARIANTS}))
}

fn event_names(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    one_or_many(&serde_json::json!({"enum": EventName::VARIANTS}))
}
