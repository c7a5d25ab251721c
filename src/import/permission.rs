//! Permission rules as conditions.
//!
//! A deny or ask rule may match more than its original did, such as a command behind `sudo` or a file read by `cat`.
//! An allow rule is limited to the original's tool, host and spelling.

use serde_json::Value;

use super::one_or_many;
use super::permission_syntax::{EDITORS, Narrowing, PathStart, PermissionScope, parse};
use super::sources::{NewRule, Translation};
use crate::config::draft::{Draft, literal};
use crate::effects::Access;
use crate::event::{SHELL_TEXT_FIELD, Verdict, input_field};
use crate::host::claude;
use crate::paths;
use crate::pattern::Wildcard;
use crate::rules::ConditionKey;

/// Characters that a shell interprets. A command that has one can't be matched word by word.
const SHELL_SYNTAX: [char; 15] =
    ['\'', '"', '`', '$', '\\', '|', '&', ';', '<', '>', '(', ')', '~', '{', '\n'];

/// Patterns for the paths outside the project. Claude Code's own allow rules exclude these, but an `allow` from a hook
/// would not.
const OUTSIDE: [&str; 3] = ["/", "!./", "!/dev/null"];

/// Claude Code asks before a write to one of these, whatever its allow rules say.
const PROTECTED: &[&str] = &[
    ".git",
    ".claude",
    ".vscode",
    ".idea",
    ".husky",
    ".gitconfig",
    ".gitmodules",
    ".bashrc",
    ".bash_profile",
    ".zshrc",
    ".zprofile",
    ".profile",
    ".ripgreprc",
    ".mcp.json",
    ".claude.json",
];

/// Programs that Claude Code may still ask about when a wildcard allows them, each with a regex for those commands.
/// `None` means that no regex can identify them.
const EXAMINED: &[(&str, Option<&str>)] = &[
    ("find", Some(r"\s-(delete|exec|ok|fprint|fls|files0-from)")),
    ("jq", Some(r"\bsystem\b|\s(-\w*[fL]|--(from-file|rawfile|slurpfile|library-path))")),
    ("sed", None),
    ("rm", None),
    ("rmdir", None),
    ("watch", None),
    ("setsid", None),
    ("ionice", None),
    ("flock", None),
];

/// Translates each item of `permissions`, strictest first. A path with one leading slash starts at `settings`.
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

/// Conditions for a `deny` or `ask` rule. They match every call that `target` does, and perhaps more.
pub fn guard(target: &PermissionScope, settings: &str) -> Draft {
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

/// Conditions for an `allow` rule. They match no call that `target` does not, and perhaps fewer.
fn grant(target: &PermissionScope, settings: &str) -> Result<Draft, String> {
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
            let mut exceptions = vec![Draft::of("touches", OUTSIDE.to_vec()), protected_writes()];
            if *is_prefix || text.contains('*') {
                exceptions.extend(examined(program, text)?);
            }
            tools.and(words).with("unless", exceptions)
        }
        Some(Narrowing::Path(access, start, glob)) => {
            let at_any_depth = *start == PathStart::Bare && !glob.trim_end_matches('/').contains('/');
            let keys =
                tools.with(ConditionKey::from(*access).into(), path(*start, glob, at_any_depth, settings));
            match access {
                Access::Read => keys,
                _ if glob.split('/').any(|name| PROTECTED.contains(&name)) => {
                    return Err("Claude Code protects this path from its allow rules".into());
                }
                _ => keys.with("unless", protected_writes()),
            }
        }
        Some(Narrowing::Domain(name, domain)) => tools.and(field(
            &input_field(name),
            format!(r"(?i)^https?://{}(:\d+)?([/?#]|$)", wildcards(domain, r"[\w-]+")),
        )),
        None if target.tools.iter().any(|tool| matches!(tool.as_str(), "Bash" | "PowerShell")) => {
            let programs: Vec<&str> = EXAMINED.iter().map(|(program, _)| *program).collect();
            let outside = Draft::of("touches", OUTSIDE.to_vec());
            tools.with("unless", vec![outside, protected_writes(), Draft::of("command", programs)])
        }
        None if target.tools.iter().any(|tool| EDITORS.contains(&tool.as_str())) => {
            tools.with("writes", "./").with("unless", protected_writes())
        }
        None | Some(Narrowing::Field(..)) => guard(target, settings),
    })
}

fn protected_writes() -> Draft {
    Draft::of("writes", format!("{{{}}}", PROTECTED.join(",")))
}

/// An `unless` for the `program` commands that Claude Code still asks about, although a wildcard in `text` allows them.
fn examined(program: &str, text: &str) -> Result<Option<Draft>, String> {
    let Some((_, asked)) = EXAMINED.iter().find(|(name, _)| *name == paths::file_name(program)) else {
        return Ok(None);
    };
    match asked.filter(|asked| regex::Regex::new(asked).is_ok_and(|asked| !asked.is_match(text))) {
        Some(asked) => Ok(Some(Draft::of("command_regex", asked))),
        None => Err(format!("Claude Code still asks about some `{program}` commands, and a rule would not")),
    }
}

pub fn field(name: &str, regex: String) -> Draft {
    Draft::of("field", Draft::of(name, regex))
}

fn is_plain(command: &str) -> bool {
    !command.contains(SHELL_SYNTAX) && !command.split(' ').next().unwrap_or_default().contains('=')
}

fn command(text: &str, is_prefix: bool) -> String {
    let regex = wildcards(text, ".*") + if is_prefix { "( .*)?" } else { "" };
    // Let `.` match line breaks, since an argument may have several lines.
    if regex.contains(".*") { format!("(?s){regex}") } else { regex }
}

/// A regex for `glob`, with `star` for each `*`.
fn wildcards(glob: &str, star: &str) -> String {
    glob.split('*').map(literal).collect::<Vec<_>>().join(star)
}

fn path(start: PathStart, glob: &str, at_any_depth: bool, settings: &str) -> String {
    // On Windows the host writes `C:\Users` as `//c/Users`.
    let drive = glob
        .split_once('/')
        .filter(|(drive, _)| cfg!(windows) && start == PathStart::Root && drive.len() == 1);
    let glob = drive.map_or(glob, |(_, rest)| rest);
    let start = match start {
        PathStart::Root => drive.map(|(drive, _)| format!("{drive}:")).unwrap_or_default(),
        PathStart::Home => "~".into(),
        PathStart::Settings => Wildcard::escape(settings),
        PathStart::Here | PathStart::Bare if at_any_depth && !glob.starts_with("**") => "./**".into(),
        PathStart::Here | PathStart::Bare => ".".into(),
    };
    // Escape braces, which are plain characters to Claude Code but alternatives in a rule's pattern.
    format!("{start}/{}", glob.replace('{', r"\{").replace('}', r"\}"))
}
