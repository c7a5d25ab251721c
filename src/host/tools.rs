//! What a tool call does, read from its name and input in Claude Code's spelling.

use serde_json::Value;

use super::patch;
use crate::event::{Dialect, Operation, ToolCall};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Shell(Dialect),
    /// Runs a command if it has one.
    Watch,
    Read,
    Search,
    Write,
    Delete,
    Move,
    /// Touches no file's contents.
    Harmless,
}

const BUILT_IN: &[(Kind, &str)] = &[
    (Kind::Shell(Dialect::Posix), "Bash"),
    (Kind::Read, "Read NotebookRead"),
    (Kind::Write, "Edit Write MultiEdit NotebookEdit"),
    (Kind::Search, "Grep"),
    (Kind::Shell(Dialect::PowerShell), "PowerShell"),
    (Kind::Watch, "Monitor"),
    (Kind::Delete, "Delete"),
    (
        Kind::Harmless,
        "Glob LS LSP WebFetch WebSearch ToolSearch TodoWrite TaskCreate TaskUpdate TaskGet TaskList \
         AskUserQuestion EnterPlanMode ExitPlanMode ListMcpResourcesTool ReadMcpResourceTool",
    ),
];

/// The tools of MCP's reference filesystem server, under whatever name the server was given.
const MCP_FILE_TOOLS: &[(Kind, &str)] = &[
    (Kind::Read, "read_file read_text_file read_media_file read_multiple_files"),
    (Kind::Write, "write_file edit_file"),
    (Kind::Move, "move_file"),
];

const PATH_KEYS: [&str; 4] = ["file_path", "notebook_path", "path", "paths"];
const ADDED_KEYS: [&str; 4] = ["content", "new_string", "new_source", "newText"];
const OUTPUT_KEYS: [&str; 6] = ["stdout", "stderr", "output", "text", "content", "file"];

/// The call that a tool's name and input describe.
///
/// ```
/// let call = rulehook::host::tool_call("Bash", &serde_json::json!({"command": "ls"}));
/// assert_eq!(call.shell_text(), Some("ls"));
/// ```
pub fn tool_call(name: &str, input: &Value) -> ToolCall {
    let kind = kind_of(name);
    ToolCall {
        name: name.to_owned(),
        operations: kind.map(|kind| operations(kind, input)).unwrap_or_default(),
        read_only: matches!(kind, Some(Kind::Read | Kind::Search | Kind::Harmless)),
        ..ToolCall::default()
    }
}

/// Whether the call is to a tool that runs a command or touches a file, and fails to say which.
pub fn is_unreadable(call: &ToolCall) -> bool {
    call.operations.is_empty()
        && matches!(
            find(BUILT_IN, &call.name),
            Some(Kind::Shell(_) | Kind::Read | Kind::Write | Kind::Delete)
        )
}

/// The name of an MCP server's tool.
pub fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// The readable text of a tool's response.
pub fn output_text(response: &Value) -> String {
    let parts: Vec<&Value> = match response {
        Value::Null => Vec::new(),
        Value::String(text) => return text.clone(),
        Value::Array(blocks) => blocks.iter().collect(),
        _ if OUTPUT_KEYS.iter().all(|key| response.get(key).is_none()) => return response.to_string(),
        _ => OUTPUT_KEYS.iter().filter_map(|key| response.get(key)).collect(),
    };
    parts.into_iter().map(output_text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn kind_of(name: &str) -> Option<Kind> {
    match name.strip_prefix("mcp__") {
        Some(qualified) => find(MCP_FILE_TOOLS, qualified.rsplit("__").next()?),
        None => find(BUILT_IN, name),
    }
}

fn find(table: &[(Kind, &str)], name: &str) -> Option<Kind> {
    table.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|(kind, _)| *kind)
}

fn operations(kind: Kind, input: &Value) -> Vec<Operation> {
    let paths = || PATH_KEYS.iter().flat_map(|key| texts(&input[key])).map(str::to_owned);
    match kind {
        Kind::Shell(dialect) => shell(dialect, input).into_iter().collect(),
        Kind::Watch => shell(Dialect::Posix, input).into_iter().collect(),
        Kind::Read => {
            let named = first_of_each(paths()).map(|path| Operation::Read { path });
            named.chain(texts(&input["patterns"]).map(read_matching)).collect()
        }
        Kind::Search => {
            let roots: Vec<String> = first_of_each(paths()).collect();
            searches(if roots.is_empty() { vec![".".to_owned()] } else { roots }, input["glob"].as_str())
        }
        Kind::Write => {
            let mut operations = input["patch"].as_str().map(patch::operations).unwrap_or_default();
            let added = added_text(input);
            // Beside a patch, `file_path` only repeats the first of its files.
            if operations.is_empty() || !added.is_empty() {
                operations.extend(
                    first_of_each(paths()).map(|path| Operation::Write { path, added: added.clone() }),
                );
            }
            operations
        }
        Kind::Delete => first_of_each(paths()).map(|path| Operation::Delete { path }).collect(),
        Kind::Move => {
            let sources = texts(&input["source"]).map(|path| Operation::Delete { path: path.into() });
            let write = |path: &str| Operation::Write { path: path.into(), added: String::new() };
            sources.chain(texts(&input["destination"]).map(write)).collect()
        }
        Kind::Harmless => Vec::new(),
    }
}

/// The non-empty texts in a value that is one text or a list of them.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter_map(Value::as_str).filter(|text| !text.is_empty())
}

/// A reshaped input holds its path under two names.
fn first_of_each(paths: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut paths: Vec<String> = paths.collect();
    paths.dedup();
    paths.into_iter()
}

fn shell(dialect: Dialect, input: &Value) -> Option<Operation> {
    let text = input["command"].as_str()?.to_owned();
    Some(Operation::Shell { dialect, text, cwd: texts(&input["cwd"]).next().map(str::to_owned) })
}

fn read_matching(pattern: &str) -> Operation {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    let (path, glob) = match literal.rfind('/') {
        _ if literal == pattern => (pattern, None),
        Some(slash) => (&pattern[..=slash], Some(&pattern[slash + 1..])),
        None => (".", Some(pattern)),
    };
    Operation::Search { path: path.to_owned(), glob: glob.map(str::to_owned) }
}

/// A search's `glob` may list several patterns. Those that exclude files narrow nothing that we rely on.
fn searches(roots: Vec<String>, globs: Option<&str>) -> Vec<Operation> {
    /// Past this many pairs of root and pattern, the roots count as searched whole.
    const MOST: usize = 256;
    let mut globs: Vec<Option<&str>> = globs
        .unwrap_or_default()
        .split_whitespace()
        .flat_map(|list| list.splitn(if list.contains('{') { 1 } else { usize::MAX }, ','))
        .filter(|glob| !glob.is_empty() && !glob.starts_with('!'))
        .map(Some)
        .collect();
    if globs.is_empty() || roots.len().saturating_mul(globs.len()) > MOST {
        globs = vec![None];
    }
    let search =
        |path: &str, glob: Option<&str>| Operation::Search { path: path.into(), glob: glob.map(Into::into) };
    roots.iter().flat_map(|root| globs.iter().map(|glob| search(root, *glob))).collect()
}

fn added_text(input: &Value) -> String {
    let edits = std::iter::once(input).chain(input["edits"].as_array().into_iter().flatten());
    edits.flat_map(|edit| ADDED_KEYS.iter().flat_map(|key| texts(&edit[key]))).collect::<Vec<_>>().join("\n")
}
