//! Permission rules as conditions.
//!
//! A deny or ask rule may match more than its original did, such as a command behind `sudo` or a file read by `cat`.
//! An allow rule is limited to the original's tool, host and spelling.

use serde_json::Value;

use super::one_or_many;
use super::permission_syntax::{Narrowing, PathStart, Target, parse};
use super::sources::{NewRule, Translation};
use crate::config::draft::{Draft, literal};
use crate::event::{SHELL_TEXT_FIELD, Verdict, input_field};
use crate::host::claude;
use crate::pattern::Wildcard;
use crate::rules::ConditionKey;

/// A command with one of these is not simply its words.
const SHELL_SYNTAX: [char; 15] =
    ['\'', '"', '`', '$', '\\', '|', '&', ';', '<', '>', '(', ')', '~', '{', '\n'];

/// The host's own grant of a command stops at the project's edge, but a hook's would not.
const OUTSIDE: [&str; 3] = ["/", "!./", "!/dev/null"];

/// Each rule and setting in `permissions`, the strictest first. Paths with one leading slash start at `settings`.
pub fn translate(permissions: &Value, settings: &str) -> Vec<Translation> {
    let skipped = |summary: String, reason: &str| Translation { summary, rule: Err(reason.to_owned()) };
    let mut all = Vec::new();
    for verdict in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
        let list = &permissions[verdict.to_string()];
        if !list.is_null() && !list.is_array() {
            all.push(skipped(format!("permissions.{verdict}"), "it is not a list"));
        }
        for item in list.as_array().into_iter().flatten() {
            let Some(text) = item.as_str() else {
                all.push(skipped(format!("{verdict} {item}"), "it is not text"));
                continue;
            };
            let summary = format!("{verdict} {text}");
            let rule = rule_keys(verdict, text, settings).map(|keys| NewRule { name: summary.clone(), keys });
            all.push(Translation { summary, rule });
        }
    }
    for (key, _) in permissions.as_object().into_iter().flatten() {
        if !["deny", "ask", "allow"].contains(&key.as_str()) {
            all.push(skipped(format!("permissions.{key}"), "it is a setting of the host, not a rule"));
        }
    }
    all
}

fn rule_keys(verdict: Verdict, text: &str, settings: &str) -> Result<Draft, String> {
    let target = &parse(text, verdict)?;
    Ok(match verdict {
        Verdict::Deny => guard(target, settings).with("deny", "The user's permission rules forbid this."),
        Verdict::Ask => guard(target, settings).with("ask", "The user's permission rules ask before this."),
        Verdict::Allow => grant(target, settings)?.with("host", claude::HOST.name).with("allow", true),
    })
}

/// Conditions that hold at least for the calls of `target`.
pub fn guard(target: &Target, settings: &str) -> Draft {
    let tools = Draft::of("tool", one_or_many(&target.tools));
    match &target.narrowing {
        None => tools,
        Some(Narrowing::Command { text, is_prefix }) => {
            let is_name = |word: &str| {
                !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
            };
            if *is_prefix && text.split(' ').all(is_name) {
                Draft::of("command", text.as_str())
            } else if is_plain(text) {
                Draft::of("command_regex", format!("^{}$", command(text, *is_prefix)))
            } else {
                tools.and(field(
                    SHELL_TEXT_FIELD,
                    format!(r"(^|[\s;&|(]){}\s*($|[;&|)\n])", command(text, *is_prefix)),
                ))
            }
        }
        Some(Narrowing::Path(access, start, glob)) => {
            // The host looks for a single name or directory at any depth, even after `./`.
            let at_any_depth = !glob.trim_end_matches("/**").trim_end_matches('/').contains('/');
            Draft::of(ConditionKey::from(*access).into(), path(*start, glob, at_any_depth, settings))
        }
        Some(Narrowing::Domain(name, domain)) => tools.and(field(
            &input_field(name),
            format!(r"(?i)^(\w+://)?([^/?#]*@)?{}\.?(:\d*)?([/?#\\]|$)", wildcards(domain, "[^/?#@]*")),
        )),
        Some(Narrowing::Field(name, glob)) => {
            tools.and(field(&input_field(name), format!("^{}$", wildcards(glob, ".*"))))
        }
    }
}

/// Conditions that hold at most for the calls of `target`.
fn grant(target: &Target, settings: &str) -> Result<Draft, String> {
    let tools = Draft::of("tool", one_or_many(&target.tools));
    Ok(match &target.narrowing {
        Some(Narrowing::Command { text, is_prefix }) => {
            let program = text.split(' ').next().unwrap_or_default();
            let words = if is_plain(text) && !program.contains('*') {
                Draft::of("command", Wildcard::escape(program))
                    .with("command_regex", format!("^{}$", command(text, *is_prefix)))
            } else if !is_prefix && !text.contains('*') {
                return Ok(tools.and(field(SHELL_TEXT_FIELD, format!("^{}$", literal(text)))));
            } else {
                return Err(
                    "a wildcard in the program's name, or beside shell syntax, could grant more than it did"
                        .into(),
                );
            };
            tools.and(words).with("unless", Draft::of("touches", OUTSIDE.to_vec()))
        }
        Some(Narrowing::Path(access, start, glob)) => {
            let at_any_depth = *start == PathStart::Bare && !glob.trim_end_matches('/').contains('/');
            tools.with(ConditionKey::from(*access).into(), path(*start, glob, at_any_depth, settings))
        }
        Some(Narrowing::Domain(name, domain)) => tools.and(field(
            &input_field(name),
            format!(r"(?i)^https?://{}(:\d+)?([/?#]|$)", wildcards(domain, r"[\w-]+")),
        )),
        None | Some(Narrowing::Field(..)) => guard(target, settings),
    })
}

pub fn field(name: &str, regex: String) -> Draft {
    Draft::of("field", Draft::of(name, regex))
}

fn is_plain(command: &str) -> bool {
    !command.contains(SHELL_SYNTAX) && !command.split(' ').next().unwrap_or_default().contains('=')
}

fn command(text: &str, is_prefix: bool) -> String {
    let regex = wildcards(text, ".*") + if is_prefix { "( .*)?" } else { "" };
    // An argument may have several lines.
    if regex.contains(".*") { format!("(?s){regex}") } else { regex }
}

/// A regex for `glob`, with `star` for each `*`.
fn wildcards(glob: &str, star: &str) -> String {
    glob.split('*').map(literal).collect::<Vec<_>>().join(star)
}

fn path(start: PathStart, glob: &str, at_any_depth: bool, settings: &str) -> String {
    let start = match start {
        PathStart::Root => String::new(),
        PathStart::Home => "~".into(),
        PathStart::Settings => Wildcard::escape(settings),
        PathStart::Here | PathStart::Bare if at_any_depth && !glob.starts_with("**") => "./**".into(),
        PathStart::Here | PathStart::Bare => ".".into(),
    };
    // Braces are plain characters to the host.
    format!("{start}/{}", glob.replace('{', r"\{").replace('}', r"\}"))
}
