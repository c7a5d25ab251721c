//! The rule files of the hookify plugin: front matter, then a message.
//!
//! The front matter only looks like YAML. The plugin strips quotes and leaves backslashes alone, so a
//! YAML parser would refuse or change most patterns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::one_or_many;
use super::permission::field;
use super::permission_syntax::EDITORS;
use super::sources::{NewRule, Translation};
use crate::config::draft::{Draft, literal};
use crate::event::{Ability, EventName, input_field};

type Keys<'a> = HashMap<&'a str, &'a str>;

/// The rule files in the host's `directory`.
pub fn files(directory: &Path) -> Vec<PathBuf> {
    let is_rule = |name: &str| name.starts_with("hookify.") && name.ends_with(".local.md");
    let listing = directory.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        listing.filter(|file| is_rule(&file.file_name().to_string_lossy())).map(|file| file.path()).collect();
    files.sort();
    files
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
        let Some((key, value)) = item.unwrap_or(line).split_once(':') else { continue };
        let is_nested = item.is_some() || line.starts_with([' ', '\t']);
        let table = conditions.last_mut().filter(|_| is_nested).unwrap_or(&mut keys);
        table.insert(key.trim(), value.trim().trim_matches('"').trim_matches('\''));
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
    let (on, tools, plain_field): (_, &[&str], _) = match keys.get("event").copied().unwrap_or("all") {
        "bash" => (EventName::PreToolUse, &["Bash"], "command"),
        "file" => (EventName::PreToolUse, &EDITORS, "new_text"),
        "prompt" => (EventName::UserPromptSubmit, &[], "user_prompt"),
        "stop" => (EventName::Stop, &[], "last_assistant_message"),
        "all" => (EventName::PreToolUse, &[], "content"),
        other => return Err(format!("hookify has no event `{other}`")),
    };
    if conditions.is_empty() {
        let pattern = keys.get("pattern").ok_or("it has neither `pattern` nor `conditions`")?;
        conditions.push([("field", plain_field), ("pattern", *pattern)].into());
    }
    let matcher = keys.get("tool_matcher").filter(|matcher| **matcher != "*");
    let tools = matcher.map_or(tools.to_vec(), |matcher| matcher.split('|').collect());

    let mut draft = Draft::of("on", on.to_string());
    if !tools.is_empty() {
        draft = draft.with("tool", one_or_many(&tools));
    }
    for keys in &conditions {
        draft = draft.and(condition(keys, on)?);
    }
    let action = match keys.get("action") {
        Some(&"block") => "deny",
        _ if on.can(Ability::Inject) => "inject",
        _ => "notify",
    };
    Ok(NewRule { name: name.to_owned(), keys: draft.with(action, message) })
}

fn condition(keys: &Keys, on: EventName) -> Result<Draft, String> {
    let key = |key: &str| keys.get(key).copied().ok_or(format!("a condition has no `{key}`"));
    let subject = key("field")?;
    if subject == "transcript" {
        return Err("no condition reads the transcript; a `gate` can run the tests itself".into());
    }
    let (operator, pattern) = (key("operator").unwrap_or("regex_match"), key("pattern")?);
    let text = literal(pattern);
    let regex = match operator {
        "regex_match" => format!("(?i){pattern}"),
        "contains" | "not_contains" => text,
        "equals" => format!("^{text}$"),
        "starts_with" => format!("^{text}"),
        "ends_with" => format!("{text}$"),
        _ => return Err(format!("hookify has no operator `{operator}`")),
    };
    let condition = match subject {
        "new_text" | "new_string" | "content" => Draft::of("content", regex),
        "user_prompt" | "prompt" => Draft::of("prompt", regex),
        "old_text" => field(&input_field("old_string"), regex),
        name if on == EventName::PreToolUse => field(&input_field(name), regex),
        name => field(name, regex),
    };
    Ok(if operator == "not_contains" { Draft::of("unless", condition) } else { condition })
}
