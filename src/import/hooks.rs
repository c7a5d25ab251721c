//! Hook entries as `script`, background `run` and `judge` rules.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use super::permission::{field, guard};
use super::sources::{NewRule, Translation};
use super::{names, one_or_many, permission_syntax};
use crate::config::draft::Draft;
use crate::event::{Ability, EventName, Verdict};
use crate::host::SCRIPT_PROJECT_VARIABLE;
use crate::host_config::read::STATUS_KEY;
use crate::install::ForeignEntry;
use crate::rules::template::{Placeholder, Template};

/// How long the host waits for a command that names no timeout.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The payload field that a matcher tests, by event, if not the name of the tool. `None` if the matcher is ignored.
const MATCHED_FIELDS: &[(&[EventName], Option<&str>)] = {
    use EventName::*;
    &[
        (&[SessionStart, ConfigChange], Some("source")),
        (&[SessionEnd], Some("reason")),
        (&[PreCompact, PostCompact, Setup], Some("trigger")),
        (&[SubagentStart, SubagentStop], Some("agent_type")),
        (&[Notification], Some("notification_type")),
        (&[UserPromptExpansion], Some("command_name")),
        (
            &[UserPromptSubmit, Stop, PostToolBatch, CwdChanged, TaskCreated, TaskCompleted, TeammateIdle],
            None,
        ),
    ]
};

/// The payload fields whose names are a single word. All other fields have an underscore or a dot in their names.
const SHORT_FIELDS: [&str; 10] =
    ["cwd", "effort", "error", "message", "model", "prompt", "reason", "source", "title", "trigger"];

pub fn translate(entry: &ForeignEntry, base: &str) -> Translation {
    Translation {
        summary: summary(entry),
        rule: rule(&entry.wire, entry.matcher.as_deref(), &entry.handler, base),
    }
}

pub fn summary(entry: &ForeignEntry) -> String {
    let texts = ["if", "command", "prompt", "url", "tool"].map(|key| entry.handler[key].as_str());
    let words = [Some(entry.wire.as_str()), entry.matcher.as_deref()].into_iter().chain(texts).flatten();
    format!("hook {}", words.chain(arguments(&entry.handler)).collect::<Vec<_>>().join(" "))
}

fn rule(event: &str, matcher: Option<&str>, handler: &Value, base: &str) -> Result<NewRule, String> {
    let on: EventName = event.parse().map_err(|_| format!("rules can't be on {event}"))?;
    let mut keys = Draft::of("on", on.to_string());
    if let Some(matcher) = matcher {
        keys = keys.and(matcher_condition(on, matcher)?);
    }
    if let Some(condition) = handler["if"].as_str() {
        if !on.can(Ability::Calls) {
            return Err(format!("Claude Code never runs a hook with `if` on {on}"));
        }
        keys = keys.and(guard(&permission_syntax::parse(condition, Verdict::Deny)?, base));
    }
    add_action(keys, on, handler)
}

/// Translates a matcher into a condition. A matcher is a list of names, or a regex if it has other punctuation.
fn matcher_condition(on: EventName, matcher: &str) -> Result<Draft, String> {
    let is_list =
        matcher.chars().all(|character| character.is_ascii_alphanumeric() || "_-|, ".contains(character));
    let mut names: Vec<String> = matcher
        .split(['|', ','])
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .collect();
    let regex = if is_list { format!("^({})$", names.join("|")) } else { matcher.to_owned() };
    match MATCHED_FIELDS.iter().find(|(events, _)| events.contains(&on)) {
        Some((_, name)) => Ok(name.map(|name| field(name, regex)).unwrap_or_default()),
        None if !on.can(Ability::Calls) => {
            Err(format!("rulehook does not know what a matcher tests on {on}"))
        }
        None if !is_list => Ok(field("tool_name", regex)),
        None => {
            names.extend(names.iter().any(|name| name == "Task").then(|| "Agent".to_owned()));
            Ok(Draft::of("tool", one_or_many(&names)))
        }
    }
}

/// Adds the handler's action to the rule's `keys`.
fn add_action(keys: Draft, on: EventName, handler: &Value) -> Result<NewRule, String> {
    let text = |key: &str| handler[key].as_str().ok_or(format!("it has no `{key}`"));
    match text("type")? {
        "command" if handler["asyncRewake"] == true => {
            Err("no rule can wake the model from the background".into())
        }
        "command" if handler["shell"].as_str().is_some_and(|shell| shell != "bash") => {
            Err("rules run in the platform's shell, and it names another".into())
        }
        "command" => add_command(keys, on, text("command")?, handler, DEFAULT_TIMEOUT),
        kind @ ("prompt" | "agent") if on.is_stop() => Ok(NewRule {
            name: format!("{on} judge"),
            keys: keys.with("judge", Draft::of(kind, text("prompt")?)),
        }),
        "prompt" | "agent" => Err("`judge` works only on Stop and SubagentStop".into()),
        other => Err(format!("no action stands for a hook of type `{other}`")),
    }
}

pub fn add_command(
    keys: Draft,
    on: EventName,
    command: &str,
    handler: &Value,
    default_timeout: Duration,
) -> Result<NewRule, String> {
    let text = if handler["args"].is_array() {
        [command].into_iter().chain(arguments(handler)).map(quote).collect::<Vec<_>>().join(" ")
    } else {
        command.to_owned()
    };
    if let Some(braces) = accidental_placeholder(&text) {
        return Err(format!("a rule would fill in its `{braces}`; move the command into a script file"));
    }
    let timeout = handler["timeout"]
        .as_f64()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .unwrap_or(default_timeout);
    let (keys, timeout) = if handler["async"] == true {
        (keys.with("run", text.as_str()).with("background", true), timeout)
    } else {
        (keys.with("script", text.as_str()), on.hook_timeout().min(timeout))
    };
    let timeout = SignedDuration::try_from(timeout).map_err(|error| error.to_string())?;
    let name = names::of_command(&text, handler[STATUS_KEY].as_str(), on);
    Ok(NewRule { name, keys: keys.with("shell", "posix").with("timeout", format!("{timeout:#}")) })
}

fn arguments(handler: &Value) -> impl Iterator<Item = &str> {
    handler["args"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Quotes one word of a command that the host would start without a shell. Only the project variable is expanded.
fn quote(word: &str) -> String {
    let variable = format!("${{{SCRIPT_PROJECT_VARIABLE}}}");
    let part = |part: &str| {
        if part.is_empty() && !word.is_empty() { String::new() } else { crate::text::shell_quote(part) }
    };
    word.split(&variable).map(part).collect::<Vec<_>>().join(&format!("\"{variable}\""))
}

/// Finds braces that are meant for the command, as in `jq '{cwd}'`, but that a rule would fill as a placeholder.
fn accidental_placeholder(command: &str) -> Option<&str> {
    let is_filled = |placeholder: &Placeholder| match placeholder {
        Placeholder::Field(name) => name.contains(['_', '.']) || SHORT_FIELDS.contains(name),
        _ => true,
    };
    let template = Template(command.to_owned());
    template.placeholders().find(|(_, placeholder)| is_filled(placeholder)).map(|(span, _)| &command[span])
}
