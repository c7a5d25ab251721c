//! The rule files of the hookify plugin: front matter, then a message.
//!
//! The front matter only looks like YAML. The plugin strips quotes and leaves backslashes alone, so a
//! YAML parser would refuse or change most patterns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::permission::EDITORS;
use crate::event::EventName;

/// One rule.
#[derive(Debug)]
pub struct Hookify {
    /// Its name.
    pub name: String,
    /// Its event.
    pub on: EventName,
    /// The tools that it is about; none for any.
    pub tools: Vec<String>,
    /// What must hold.
    pub tests: Vec<Test>,
    /// It refuses, rather than warns.
    pub blocks: bool,
    /// What it says.
    pub message: String,
}

/// One condition.
#[derive(Debug)]
pub struct Test {
    /// What it looks at.
    pub subject: Subject,
    /// How.
    pub operator: Operator,
    /// For what.
    pub pattern: String,
}

/// What a condition looks at.
#[derive(Debug, PartialEq)]
pub enum Subject {
    /// The text being added to a file.
    Content,
    /// The user's prompt.
    Prompt,
    /// A field of the payload.
    Field(String),
}

/// How a condition compares. Only a regex ignores case.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Operator {
    RegexMatch,
    Contains,
    NotContains,
    Equals,
    StartsWith,
    EndsWith,
}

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

/// A few words on the rule in `text`, and the rule.
pub fn parse(text: &str) -> (String, Result<Hookify, String>) {
    let text = text.replace("\r\n", "\n");
    let Some((front, message)) = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")) else {
        return ("hookify rule".into(), Err("it has no front matter".into()));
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
    (format!("hookify rule {name}"), rule(name, &keys, conditions, message.trim()))
}

fn rule<'a>(
    name: &str,
    keys: &Keys<'a>,
    mut conditions: Vec<Keys<'a>>,
    message: &str,
) -> Result<Hookify, String> {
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
    Ok(Hookify {
        name: name.to_owned(),
        on,
        tools: tools.into_iter().map(str::to_owned).collect(),
        tests: conditions.iter().map(|condition| test(condition, on)).collect::<Result<_, _>>()?,
        blocks: keys.get("action") == Some(&"block"),
        message: message.to_owned(),
    })
}

fn test(condition: &Keys, on: EventName) -> Result<Test, String> {
    let key = |key: &str| condition.get(key).copied().ok_or(format!("a condition has no `{key}`"));
    let subject = match key("field")? {
        "transcript" => {
            return Err("no condition reads the transcript; a `gate` can run the tests itself".into());
        }
        "new_text" | "new_string" | "content" => Subject::Content,
        "user_prompt" | "prompt" => Subject::Prompt,
        "old_text" => Subject::Field("tool_input.old_string".into()),
        field if on == EventName::PreToolUse => Subject::Field(format!("tool_input.{field}")),
        field => Subject::Field(field.into()),
    };
    let operator = key("operator").unwrap_or("regex_match");
    let operator = operator.parse().map_err(|_| format!("hookify has no operator `{operator}`"))?;
    Ok(Test { subject, operator, pattern: key("pattern")?.to_owned() })
}
