//! Parses permission rules, such as `Bash(npm run test:*)` and `Read(./.env)`.

use crate::effects::Access;
use crate::event::Verdict;
use crate::text::is_variable_name;

const READERS: [&str; 2] = ["Read", "Grep"];
pub const EDITORS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];

/// The inputs that `Tool(input:value)` can name, for the tools whose ordinary patterns may also contain a colon.
const NAMED_INPUTS: &[(&[&str], &[&str])] = &[
    (&["Bash", "PowerShell"], &["run_in_background", "dangerouslyDisableSandbox", "description", "timeout"]),
    (
        &["Agent", "Task"],
        &["model", "isolation", "run_in_background", "subagent_type", "description", "mode", "name"],
    ),
    (&["Skill"], &["args"]),
    (&["Read"], &["offset", "limit", "pages"]),
    (&["Edit"], &["replace_all"]),
    (&["Write", "MultiEdit", "NotebookEdit", "Grep", "Glob"], &[]),
    (&["WebFetch"], &["prompt"]),
];

/// The calls that a permission rule is about.
#[derive(Debug, PartialEq)]
pub struct PermissionScope {
    /// Globs of the tools' names.
    pub tools: Vec<String>,
    pub narrowing: Option<Narrowing>,
}

/// The part in a rule's parentheses.
#[derive(Debug, PartialEq)]
pub enum Narrowing {
    /// One command of the shell text, in which `*` is any text.
    Command {
        text: String,
        /// Further words may follow the command.
        is_prefix: bool,
    },
    /// A path pattern, in the syntax of `.gitignore`.
    Path(Access, PathStart, String),
    /// The name of the tool's URL input, and a pattern for the URL's host in which `*` is any text.
    Domain(&'static str, String),
    /// The name of one of the tool's inputs, and a glob for its value in which `*` is any text.
    Field(String, String),
}

/// Where a rule's path starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PathStart {
    /// `//`
    Root,
    /// `~/`
    Home,
    /// `/`: the project's root, or for the user's settings their directory.
    Settings,
    /// `./`
    Here,
    /// The path has no prefix.
    Bare,
}

/// Parses a permission rule. A rule that Claude Code itself ignores is accepted for `deny` and `ask`, but not for
/// `allow`.
pub fn parse(rule: &str, verdict: Verdict) -> Result<PermissionScope, String> {
    let (tool, inner) = match rule.trim().split_once('(') {
        Some((tool, rest)) => (tool, Some(rest.strip_suffix(')').ok_or("its parenthesis is never closed")?)),
        None => (rule.trim(), None),
    };
    let inner = inner.map(|inner| inner.replace(r"\(", "(").replace(r"\)", ")"));
    let is_ignored = match (tool, inner.as_deref()) {
        (_, Some("")) => true,
        ("Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep", Some(inner)) => inner != "*",
        _ => {
            tool.contains('*')
                && tool
                    .strip_prefix("mcp__")
                    .is_none_or(|rest| rest.split("__").next().is_some_and(|server| server.contains('*')))
        }
    };
    if is_ignored && verdict == Verdict::Allow {
        return Err("Claude Code itself grants nothing for it".into());
    }
    let only = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    let tools = match tool {
        "" => return Err("it names no tool".into()),
        _ if tool.contains(char::is_whitespace)
            || (tool.starts_with(char::is_lowercase) && !tool.starts_with("mcp_")) =>
        {
            return Err(format!("Claude Code has no tool `{tool}`"));
        }
        "Read" => only(&READERS),
        "Edit" => only(&EDITORS),
        "Task" | "Agent" => only(&["Agent", "Task"]),
        _ if tool.starts_with("mcp__") && tool.matches("__").count() == 1 && !tool.contains('*') => {
            vec![format!("{tool}__*")]
        }
        _ => only(&[tool]),
    };
    let inner = inner.filter(|inner| !matches!(inner.as_str(), "" | "*"));
    if let Some((name, value)) = inner.as_deref().and_then(|inner| named_input(tool, inner)) {
        if verdict == Verdict::Allow {
            return Err("only a deny or ask rule can name an input".into());
        }
        return Ok(PermissionScope {
            tools,
            narrowing: Some(Narrowing::Field(name.to_owned(), value.to_owned())),
        });
    }
    Ok(PermissionScope { tools, narrowing: inner.map(|inner| narrowing(tool, &inner)).transpose()? })
}

/// The name and the value in a rule such as `Agent(model:opus)`.
fn named_input<'a>(tool: &str, inner: &'a str) -> Option<(&'a str, &'a str)> {
    let (name, value) = inner.split_once(':').map(|(name, value)| (name.trim(), value.trim()))?;
    let is_input = match NAMED_INPUTS.iter().find(|(tools, _)| tools.contains(&tool)) {
        // `Bash(timeout:*)` means the `timeout` program, and not the tool's input of that name.
        Some(_) if (name, value) == ("timeout", "*") => false,
        Some((_, inputs)) => inputs.contains(&name),
        None => is_variable_name(name),
    };
    is_input.then_some((name, value))
}

fn narrowing(tool: &str, inner: &str) -> Result<Narrowing, String> {
    let prefix = inner.strip_suffix(":*").or(inner.strip_suffix(" *"));
    Ok(match (tool, inner.strip_prefix("domain:")) {
        ("Bash" | "PowerShell", _) => Narrowing::Command {
            text: prefix.unwrap_or(inner).trim().to_owned(),
            is_prefix: prefix.is_some(),
        },
        ("Read" | "Grep", _) => path(Access::Read, inner)?,
        _ if EDITORS.contains(&tool) => path(Access::Write, inner)?,
        ("WebFetch", Some(domain)) if domain.contains('/') => {
            return Err("no domain has a slash in it, so it matches nothing".into());
        }
        ("WebFetch", Some(domain)) => Narrowing::Domain("url", domain.to_owned()),
        ("Task" | "Agent", _) => Narrowing::Field("subagent_type".into(), inner.to_owned()),
        ("Skill", _) => Narrowing::Field("skill".into(), prefix.unwrap_or(inner).to_owned()),
        _ => return Err(format!("rulehook does not know what this means for {tool}")),
    })
}

fn path(access: Access, pattern: &str) -> Result<Narrowing, String> {
    if pattern.starts_with('!') {
        return Err("it is an exception; add it as `unless` to the rules that it excepts from".into());
    }
    let starts = [
        ("//", PathStart::Root),
        ("~/", PathStart::Home),
        ("/", PathStart::Settings),
        ("./", PathStart::Here),
    ];
    let found = starts.into_iter().find_map(|(prefix, start)| Some((start, pattern.strip_prefix(prefix)?)));
    let (start, rest) = found.unwrap_or((PathStart::Bare, pattern));
    Ok(Narrowing::Path(access, start, rest.to_owned()))
}
