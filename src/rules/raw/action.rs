//! The action of a rule, as written.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::shapes::{OrTable, TextOrTrue};
use crate::rules::Shell;
use crate::rules::duration::{MAX_DURATION, parse_duration};

/// A rule's one action, and the keys that tune it.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ActionKeys {
    /// Refuse, and give the model this reason. At Stop, send the model back once a turn.
    pub deny: Option<String>,
    /// Put the call to the user, with this reason.
    pub ask: Option<String>,
    /// Skip the host's permission prompt, if allow rules cover every command and redirect of the call.
    pub allow: Option<TextOrTrue>,
    /// Put this text in place of the matched words.
    pub rewrite: Option<String>,
    /// Add this text, or a command's output, to the model's context.
    pub inject: Option<OrTable<String, RunTable>>,
    /// Show this text, or a command's output, to the user only.
    pub notify: Option<OrTable<String, RunTable>>,
    /// Run this command. Its failure is reported to the model.
    pub run: Option<String>,
    /// Hold a stop or a tool call until "affected-tests", or a command, passes.
    pub gate: Option<OrTable<String, GateTable>>,
    /// Call an existing hook script: the payload on its stdin, its exit 2 or JSON answer honoured.
    pub script: Option<String>,
    /// The `script` was written for this event of Cursor's, and gets Cursor's payload on every host.
    pub cursor_event: Option<crate::rules::CursorEvent>,
    /// Have the host put this question to a model at Stop or SubagentStop.
    pub judge: Option<OrTable<String, JudgeTable>>,
    /// Nobody waits for the `run` command.
    pub background: Option<bool>,
    /// How long the command may take, such as "30s" or "10m".
    pub timeout: Option<Timeout>,
    /// Where the command runs, from the project root.
    pub cwd: Option<String>,
    /// The shell that runs the command. Default "native".
    pub shell: Option<Shell>,
    /// How often this gate sends the model back before the user is told instead.
    pub attempts: Option<u32>,
}

/// A command whose output is the text.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTable {
    /// The command.
    pub run: String,
    /// How long it may take, such as "30s".
    pub timeout: Option<Timeout>,
    /// Where it runs, from the project root.
    pub cwd: Option<String>,
}

/// A command that must pass.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateTable {
    /// The command.
    pub run: String,
    /// How long it may take, such as "10m".
    pub timeout: Option<Timeout>,
    /// Where it runs, from the project root.
    pub cwd: Option<String>,
    /// How often it sends the model back before the user is told instead.
    pub attempts: Option<u32>,
    /// What to tell the model when it fails, ahead of its output.
    pub reason: Option<String>,
}

/// A question for one model call, or for an agent with tools.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JudgeTable {
    /// The question, for one model call.
    pub prompt: Option<String>,
    /// The question, for an agent with tools.
    pub agent: Option<String>,
    /// How long the host waits, such as "60s".
    pub timeout: Option<Timeout>,
}

/// A length of time: "90s", "10m", or a number of seconds.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(schema_with = "text_or_number")]
pub struct Timeout(pub Duration);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let duration = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => parse_duration(&text).ok(),
            other => other.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        };
        match duration {
            Some(duration) if !duration.is_zero() => Ok(Self(duration.min(MAX_DURATION))),
            _ => Err(D::Error::custom(r#"expected a length of time, such as "30s" or "10m""#)),
        }
    }
}

fn text_or_number(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "number"]})
}
