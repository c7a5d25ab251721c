//! Hook entries in a settings file.

use std::time::Duration;

use serde_json::Value;

use super::Meaning;
use super::permission::{self, Target};
use crate::event::{Ability, EventName, Verdict};
use crate::host::SCRIPT_PROJECT_VARIABLE;
use crate::host::settings::read::{entries_of, is_own};

/// How long the host waits for a command that names no timeout.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The payload field that a matcher tests, where that is not the tool's name. None if it is ignored.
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

/// One handler, with the event and matcher of its group.
#[derive(Debug)]
pub struct Hook {
    /// Its event.
    pub on: EventName,
    /// Its matcher.
    pub filter: Option<Filter>,
    /// Its `if`.
    pub condition: Option<Target>,
    /// What it does.
    pub work: Work,
}

/// A matcher.
#[derive(Debug)]
pub enum Filter {
    /// The tool has one of these names.
    Tools(Vec<String>),
    /// This field of the payload matches this regex.
    Field(&'static str, String),
}

/// What a handler does.
#[derive(Debug)]
pub enum Work {
    /// Runs shell text.
    Command {
        /// The text.
        text: String,
        /// How long it may take.
        timeout: Duration,
        /// Nobody waits for it.
        background: bool,
    },
    /// Asks a model, or an agent with tools.
    Question {
        /// The question.
        prompt: String,
        /// An agent answers it.
        agent: bool,
    },
}

/// Each handler in `settings` that is not rulehook's own.
pub fn all(settings: &Value) -> Vec<(String, Result<Meaning, String>)> {
    let mut all = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice) {
            let matcher = group["matcher"].as_str().filter(|matcher| !matches!(*matcher, "" | "*"));
            for handler in entries_of(group).iter().filter(|handler| !is_own(handler)) {
                let hook = match settings["disableAllHooks"].as_bool() {
                    Some(true) => Err("`disableAllHooks` switches it off".into()),
                    _ => hook(event, matcher, handler),
                };
                let texts = ["if", "command", "prompt", "url", "tool"].map(|key| handler[key].as_str());
                let words = [Some(event.as_str()), matcher]
                    .into_iter()
                    .chain(texts)
                    .flatten()
                    .chain(arguments(handler));
                all.push((format!("hook {}", words.collect::<Vec<_>>().join(" ")), hook.map(Meaning::Hook)));
            }
        }
    }
    all
}

fn hook(event: &str, matcher: Option<&str>, handler: &Value) -> Result<Hook, String> {
    let on: EventName = event.parse().map_err(|_| format!("rules can't be on {event}"))?;
    Ok(Hook {
        on,
        filter: matcher.map(|matcher| filter(on, matcher)).transpose()?.flatten(),
        condition: handler["if"].as_str().map(|rule| permission::parse(rule, Verdict::Deny)).transpose()?,
        work: work(on, handler)?,
    })
}

/// A matcher is a list of names, unless other punctuation makes it a regex.
fn filter(on: EventName, matcher: &str) -> Result<Option<Filter>, String> {
    let is_list =
        matcher.chars().all(|character| character.is_ascii_alphanumeric() || "_-|, ".contains(character));
    let mut names: Vec<String> = matcher
        .split(['|', ','])
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .collect();
    let regex = if is_list { format!("^({})$", names.join("|")) } else { matcher.to_owned() };
    match MATCHED_FIELDS.iter().find(|(events, _)| events.contains(&on)) {
        Some((_, field)) => Ok(field.map(|field| Filter::Field(field, regex))),
        None if !on.can(Ability::Calls) => {
            Err(format!("rulehook does not know what a matcher tests on {on}"))
        }
        None if !is_list => Ok(Some(Filter::Field("tool_name", regex))),
        None => {
            names.extend(names.iter().any(|name| name == "Task").then(|| "Agent".to_owned()));
            Ok(Some(Filter::Tools(names)))
        }
    }
}

fn work(on: EventName, handler: &Value) -> Result<Work, String> {
    let text = |key: &str| handler[key].as_str().ok_or(format!("it has no `{key}`"));
    match text("type")? {
        "command" if handler["asyncRewake"] == true => {
            Err("no rule can wake the model from the background".into())
        }
        "command" if handler["shell"].as_str().is_some_and(|shell| shell != "bash") => {
            Err("rules run in the platform's shell, and it names another".into())
        }
        "command" => {
            let command = text("command")?;
            let words =
                || [command].into_iter().chain(arguments(handler)).map(quote).collect::<Vec<_>>().join(" ");
            let timeout =
                handler["timeout"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            Ok(Work::Command {
                text: if handler["args"].is_array() { words() } else { command.to_owned() },
                timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
                background: handler["async"] == true,
            })
        }
        kind @ ("prompt" | "agent") if on.is_stop() => {
            Ok(Work::Question { prompt: text("prompt")?.to_owned(), agent: kind == "agent" })
        }
        "prompt" | "agent" => Err("`judge` works only on Stop and SubagentStop".into()),
        other => Err(format!("no action stands for a hook of type `{other}`")),
    }
}

fn arguments(handler: &Value) -> impl Iterator<Item = &str> {
    handler["args"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// One word of a command that the host starts without a shell, and in which it expands one variable.
fn quote(word: &str) -> String {
    let variable = format!("${{{SCRIPT_PROJECT_VARIABLE}}}");
    let part = |part: &str| {
        if part.is_empty() && !word.is_empty() { String::new() } else { crate::process::quote(part) }
    };
    word.split(&variable).map(part).collect::<Vec<_>>().join(&format!("\"{variable}\""))
}
