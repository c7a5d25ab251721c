//! Cursor's hook entries as `script` rules.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::permission::field;
use super::permission_syntax::EDITORS;
use super::sources::{NewRule, Translation};
use super::{hooks, one_or_many};
use crate::config::draft::Draft;
use crate::event::{EventName, SHELL_TEXT_FIELD};
use crate::host::cursor_script::TOOL_NAMES;
use crate::install::ForeignEntry;
use crate::process::quote;
use crate::rules::CursorEvent;

/// How long Cursor waits for a command that names no timeout.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

const SHELLS: &[&str] = &["Bash", "PowerShell"];
const MCP_TOOLS: &[&str] = &["mcp__*"];

/// The tools that have the same name in Cursor and in rules.
const COMMON_TOOLS: [&str; 5] = ["Read", "Write", "Grep", "Delete", "WebSearch"];

/// `directory` is where Cursor starts the hook, if that is not the project's root.
pub fn translate(entry: &ForeignEntry, directory: Option<&Path>) -> Translation {
    Translation { summary: hooks::summary(entry), rule: rule(entry, directory) }
}

fn rule(entry: &ForeignEntry, directory: Option<&Path>) -> Result<NewRule, String> {
    let wire: CursorEvent = serde_json::from_value(Value::from(entry.wire.as_str()))
        .map_err(|_| format!("rules can't be on {}", entry.wire))?;
    if let Some(kind) = entry.handler["type"].as_str().filter(|kind| *kind != "command") {
        return Err(format!("no action stands for a hook of type `{kind}`"));
    }
    if entry.handler["failClosed"] == true {
        return Err("it has `failClosed`, and a `script` that fails lets the call through".into());
    }
    let mut command = entry.handler["command"].as_str().ok_or("it has no `command`")?.to_owned();
    if let Some(directory) = directory {
        command = format!("cd {} && {command}", quote(&directory.to_string_lossy()));
    }
    let (events, tools) = trigger(wire);
    let names: Vec<String> = events.iter().map(ToString::to_string).collect();
    let mut keys = Draft::of("on", one_or_many(&names));
    if !tools.is_empty() {
        keys = keys.with("tool", one_or_many(tools));
    }
    if let Some(matcher) = &entry.matcher {
        keys = keys.and(matcher_condition(wire, matcher)?);
    }
    let rule = hooks::add_command(keys, events[0], &command, &entry.handler, DEFAULT_TIMEOUT)?;
    Ok(NewRule { keys: rule.keys.with("cursor_event", entry.wire.as_str()), ..rule })
}

/// The events and tools that correspond to one of Cursor's events. An empty list of tools means every tool.
fn trigger(wire: CursorEvent) -> (&'static [EventName], &'static [&'static str]) {
    use EventName::*;
    match wire {
        CursorEvent::BeforeShellExecution => (&[PreToolUse], SHELLS),
        CursorEvent::AfterShellExecution => (&[PostToolUse, PostToolUseFailure], SHELLS),
        CursorEvent::BeforeMcpExecution => (&[PreToolUse], MCP_TOOLS),
        CursorEvent::AfterMcpExecution => (&[PostToolUse], MCP_TOOLS),
        CursorEvent::BeforeReadFile => (&[PreToolUse], &["Read"]),
        CursorEvent::AfterFileEdit => (&[PostToolUse], &EDITORS),
        CursorEvent::PreToolUse => (&[PreToolUse], &[]),
        CursorEvent::PostToolUse => (&[PostToolUse], &[]),
        CursorEvent::PostToolUseFailure => (&[PostToolUseFailure], &[]),
        CursorEvent::BeforeSubmitPrompt => (&[UserPromptSubmit], &[]),
        CursorEvent::Stop => (&[Stop], &[]),
        CursorEvent::SubagentStart => (&[SubagentStart], &[]),
        CursorEvent::SubagentStop => (&[SubagentStop], &[]),
        CursorEvent::SessionStart => (&[SessionStart], &[]),
        CursorEvent::SessionEnd => (&[SessionEnd], &[]),
        CursorEvent::PreCompact => (&[PreCompact], &[]),
    }
}

/// Translates a Cursor matcher, which is an unanchored regex, into a condition.
fn matcher_condition(wire: CursorEvent, matcher: &str) -> Result<Draft, String> {
    match wire {
        CursorEvent::BeforeShellExecution | CursorEvent::AfterShellExecution => {
            Ok(field(SHELL_TEXT_FIELD, matcher.to_owned()))
        }
        CursorEvent::SubagentStart | CursorEvent::SubagentStop => Ok(field("agent_type", matcher.to_owned())),
        CursorEvent::PreToolUse | CursorEvent::PostToolUse | CursorEvent::PostToolUseFailure => {
            tools(matcher)
        }
        _ if matcher == ".*" => Ok(Draft::default()),
        _ => Err("rulehook does not know what a matcher tests on this event".into()),
    }
}

/// A `tool` condition for the tools whose Cursor names match `matcher`.
fn tools(matcher: &str) -> Result<Draft, String> {
    let regex = regex::Regex::new(matcher).map_err(|_| "its matcher is not a regex that rules can use")?;
    if regex.is_match("") {
        return Ok(Draft::default());
    }
    let mut tools = Vec::new();
    for choice in matcher.split('|') {
        let known = TOOL_NAMES.into_iter().chain(COMMON_TOOLS.map(|name| (name, name)));
        let matches = |name: &str| regex::Regex::new(choice).is_ok_and(|choice| choice.is_match(name));
        let before = tools.len();
        tools.extend(known.filter(|(_, name)| matches(name)).map(|(canonical, _)| canonical.to_owned()));
        if let Some(tool) =
            choice.trim_start_matches('^').strip_prefix("MCP:").map(|tool| tool.trim_end_matches(".*"))
            && tool.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        {
            tools.push(format!("mcp__*__{tool}*"));
        }
        if tools.len() == before {
            return Err(format!("rulehook does not know which tools `{choice}` matches"));
        }
    }
    Ok(Draft::of("tool", one_or_many(&tools)))
}
