//! The rule files of the hookify plugin: front matter, then a message.
//!
//! The front matter only looks like YAML. The plugin strips quotes and leaves backslashes alone, so a
//! YAML parser would refuse or change most patterns.

use std::collections::HashMap;

use super::permission::field;
use super::permission_syntax::EDITORS;
use super::sources::{NewRule, Translation};
use super::{one_or_many, python_regex};
use crate::config::draft::{Draft, literal};
use crate::event::{EventName, input_field};

const NEVER: &str = "it never fires in hookify";

type Keys<'a> = HashMap<&'a str, &'a str>;

/// What a condition's field is read from.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Prompt,
    Command,
    /// The text that an editing tool writes.
    NewText,
    /// Another input of the editing tools.
    EditInput,
    OtherInput,
}

pub fn translate(text: &str) -> Translation {
    let text = text.replace("\r\n", "\n");
    let Some((front, message)) = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")) else {
        return Translation { summary: "hookify rule".into(), rule: Err("it has no front matter".into()) };
    };
    let (mut keys, mut conditions) = (Keys::new(), Vec::<Keys>::new());
    for line in front.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let item = line.trim_start().strip_prefix('-');
        conditions.extend(item.map(|_| Keys::new()));
        let is_nested = item.is_some() || line.starts_with([' ', '\t']);
        let table = conditions.last_mut().filter(|_| is_nested).unwrap_or(&mut keys);
        // The first line of a condition may hold all its keys, with commas between them.
        let pairs = item.map_or_else(|| vec![line], |item| item.split(',').collect());
        for (key, value) in pairs.iter().filter_map(|pair| pair.split_once(':')) {
            table.insert(key.trim(), value.trim().trim_matches('"').trim_matches('\''));
        }
    }
    let name = keys.get("name").copied().unwrap_or("unnamed");
    Translation {
        summary: format!("hookify rule {name}"),
        rule: rule(name, &keys, conditions, message.trim()),
    }
}

fn rule<'a>(
    name: &str,
    keys: &Keys<'a>,
    mut conditions: Vec<Keys<'a>>,
    message: &str,
) -> Result<NewRule, String> {
    if keys.get("enabled").is_some_and(|enabled| enabled.eq_ignore_ascii_case("false")) {
        return Err("it is not enabled".into());
    }
    let event = keys.get("event").copied().unwrap_or("all");
    if conditions.is_empty() {
        let pattern = keys.get("pattern").filter(|pattern| !pattern.is_empty());
        let pattern = pattern.ok_or("it has neither `pattern` nor `conditions`")?;
        conditions.push(
            [("field", if event == "bash" { "command" } else { "content" }), ("pattern", *pattern)].into(),
        );
    }
    let subjects = conditions.iter().map(subject).collect::<Result<Vec<_>, _>>()?;
    let (on, mut tools) = trigger(event, &subjects)?;
    if let Some(matcher) = keys.get("tool_matcher").filter(|matcher| **matcher != "*") {
        let named = matcher.split('|').filter(|tool| tools.is_empty() || tools.contains(tool));
        tools = named.collect();
        if tools.is_empty() || on != EventName::PreToolUse {
            return Err(format!("{NEVER}: its `tool_matcher` and its `event` have no tool in common"));
        }
    }

    let mut draft = Draft::of("on", on.to_string());
    if !tools.is_empty() {
        draft = draft.with("tool", one_or_many(&tools));
    }
    for (keys, subject) in conditions.iter().zip(subjects) {
        draft = draft.and(condition(keys, subject)?);
    }
    // The plugin shows a warning to the user alone, and can't block a prompt.
    let blocks = keys.get("action") == Some(&"block") && on == EventName::PreToolUse;
    let message = if message.is_empty() { name } else { message };
    Ok(NewRule { name: name.to_owned(), keys: draft.with(if blocks { "deny" } else { "notify" }, message) })
}

fn subject(condition: &Keys) -> Result<Subject, String> {
    Ok(match *condition.get("field").ok_or("a condition has no `field`")? {
        "transcript" => {
            return Err("no condition reads the transcript; a `gate` can run the tests itself".into());
        }
        "user_prompt" => Subject::Prompt,
        "command" => Subject::Command,
        "new_text" | "new_string" | "content" => Subject::NewText,
        "file_path" | "old_text" | "old_string" => Subject::EditInput,
        _ => Subject::OtherInput,
    })
}

/// The event and tools on which all of `subjects` exist. An empty list of tools means every tool.
fn trigger(event: &str, subjects: &[Subject]) -> Result<(EventName, Vec<&'static str>), String> {
    let has = |subject| subjects.contains(&subject);
    let is_on_prompt = subjects.iter().all(|subject| *subject == Subject::Prompt);
    let is_on_call = !has(Subject::Prompt);
    match event {
        "prompt" | "all" if is_on_prompt => Ok((EventName::UserPromptSubmit, Vec::new())),
        "bash" if is_on_call && !has(Subject::NewText) && !has(Subject::EditInput) => {
            Ok((EventName::PreToolUse, vec!["Bash"]))
        }
        "file" if is_on_call && !has(Subject::Command) => Ok((EventName::PreToolUse, EDITORS.into())),
        "all" if is_on_call && !has(Subject::NewText) => Ok((EventName::PreToolUse, Vec::new())),
        "all" if is_on_call && !has(Subject::Command) => Ok((EventName::PreToolUse, EDITORS.into())),
        "bash" | "file" | "prompt" | "stop" | "all" => {
            Err(format!("{NEVER}: it tests a field that `event: {event}` lacks"))
        }
        other => Err(format!("hookify has no event `{other}`")),
    }
}

fn condition(keys: &Keys, subject: Subject) -> Result<Draft, String> {
    let key = |key: &str| keys.get(key).copied().ok_or(format!("a condition has no `{key}`"));
    let (operator, pattern) = (key("operator").unwrap_or("regex_match"), key("pattern")?);
    let text = literal(pattern);
    let regex = match operator {
        "regex_match" => format!("(?i){}", python_regex::translate(pattern)),
        "contains" | "not_contains" => text,
        "equals" => format!("^{text}$"),
        "starts_with" => format!("^{text}"),
        "ends_with" => format!("{text}$"),
        _ => return Err(format!("hookify has no operator `{operator}`")),
    };
    let input = input_field(&key("field")?.replace("old_text", "old_string"));
    let (matches, exists) = match subject {
        Subject::NewText => (Draft::of("content", regex), Draft::default()),
        Subject::Prompt => (Draft::of("prompt", regex), Draft::default()),
        _ => (field(&input, regex), field(&input, "^".into())),
    };
    // In hookify, a condition on a missing field never matches, so `not_contains` must require the field.
    Ok(if operator == "not_contains" { exists.with("unless", matches) } else { matches })
}
