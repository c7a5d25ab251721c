//! What a tool call does, read from its canonical name and input.

use serde_json::Value;

use super::{Dialect, Operation, ToolCall, patch, unknown_tool};
use crate::text::new_lines;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Shell(Dialect),
    /// The tool runs a shell command if its input has one.
    Monitor,
    Read,
    Search,
    Write,
    Delete,
    Move,
    /// The tool uploads or downloads the files that its `UPLOAD_KEYS` and `DOWNLOAD_KEYS` inputs name.
    Transfer,
    /// The tool leaves a worktree, and may remove that worktree.
    ExitWorktree,
    /// The tool may change files, but its input does not say which.
    Opaque,
    /// The tool neither reads nor changes the contents of any file.
    NoFiles,
}

const BUILT_IN: &[(Kind, &str)] = &[
    (Kind::Shell(Dialect::Posix), "Bash"),
    (Kind::Read, "Read NotebookRead"),
    (Kind::Write, "Edit Write MultiEdit NotebookEdit"),
    (Kind::Search, "Grep"),
    (Kind::Shell(Dialect::PowerShell), "PowerShell"),
    (Kind::Monitor, "Monitor"),
    (Kind::Delete, "Delete"),
    (Kind::Transfer, "Artifact Projects FetchMcpResource"),
    (Kind::ExitWorktree, "ExitWorktree"),
    (Kind::Opaque, "Agent Task Skill SlashCommand Workflow EnterWorktree"),
    (
        Kind::NoFiles,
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

/// If a search has more pairs of root and glob than this, its globs are ignored and each root is searched whole.
const MAX_SEARCHES: usize = 256;

const PATH_KEYS: [&str; 4] = ["file_path", "notebook_path", "path", "paths"];
const ADDED_KEYS: [&str; 4] = ["content", "new_string", "new_source", "newText"];
const REMOVED_KEYS: [&str; 2] = ["old_string", "oldText"];
const UPLOAD_KEYS: [&str; 3] = ["file_path", "file_paths", "local_path"];
const DOWNLOAD_KEYS: [&str; 2] = ["download_path", "out_dir"];
const OUTPUT_KEYS: [&str; 6] = ["stdout", "stderr", "output", "text", "content", "file"];

impl Operation {
    /// A write that adds the text `added` to the file at `path`, without replacing the whole file.
    fn edit(path: &str, added: String) -> Self {
        Self::Write { path: path.to_owned(), added, is_whole_file: false }
    }
}

impl ToolCall {
    pub(super) fn new(name: &str, input: &Value) -> Self {
        let kind = kind_of(name);
        Self {
            name: name.to_owned(),
            operations: match kind {
                Some(kind) => operations(kind, input),
                None => unknown_tool::operations(name, input),
            },
            read_only: matches!(kind, Some(Kind::Read | Kind::Search | Kind::NoFiles)),
            printed_pattern: printed_pattern(input).filter(|_| input["output_mode"] == "content"),
            ..Self::default()
        }
    }

    /// Whether the tool needs a command or a path, but the call's input names none.
    pub fn is_incomplete(&self) -> bool {
        self.operations.is_empty()
            && matches!(
                find(BUILT_IN, &self.name),
                Some(Kind::Shell(_) | Kind::Read | Kind::Write | Kind::Delete)
            )
    }
}

fn printed_pattern(input: &Value) -> Option<String> {
    let flags = if input["-i"] == true { "(?i)" } else { "" };
    Some(format!("{flags}{}", input["pattern"].as_str()?))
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
        // Don't guess what the tools of other MCP servers do. Their paths and commands usually refer to another
        // machine.
        Some(qualified) => find(MCP_FILE_TOOLS, qualified.rsplit("__").next()?).or(Some(Kind::Opaque)),
        None => find(BUILT_IN, name),
    }
}

fn find(table: &[(Kind, &str)], name: &str) -> Option<Kind> {
    table.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|(kind, _)| *kind)
}

fn operations(kind: Kind, input: &Value) -> Vec<Operation> {
    let mut paths: Vec<String> =
        PATH_KEYS.iter().flat_map(|key| texts(&input[key])).map(str::to_owned).collect();
    // An adapter keeps the host's own field beside the canonical one, so the same path can appear twice.
    paths.dedup();
    match kind {
        Kind::Shell(dialect) => shell(dialect, input).into_iter().collect(),
        Kind::Monitor => shell(Dialect::Posix, input).into_iter().collect(),
        Kind::Read => {
            let named = paths.into_iter().map(|path| Operation::Read { path });
            named.chain(texts(&input["patterns"]).map(read_matching)).collect()
        }
        Kind::Search => {
            searches(if paths.is_empty() { vec![".".to_owned()] } else { paths }, input["glob"].as_str())
        }
        Kind::Write => {
            let mut operations = input["patch"].as_str().map(patch::operations).unwrap_or_default();
            let added = added_text(input);
            // If the call has a patch, skip `file_path`, which only repeats the patch's first file.
            if operations.is_empty() || !added.is_empty() {
                let is_whole_file = input["content"].as_str() == Some(&added);
                operations.extend(paths.into_iter().map(|path| Operation::Write {
                    path,
                    added: added.clone(),
                    is_whole_file,
                }));
            }
            for edit in input["edits"].as_array().into_iter().flatten() {
                operations
                    .extend(texts(&edit["file_path"]).map(|path| Operation::edit(path, added_text(edit))));
            }
            operations
        }
        Kind::Delete => paths.into_iter().map(|path| Operation::Delete { path }).collect(),
        Kind::Move => {
            let sources = texts(&input["source"]).map(|path| Operation::Delete { path: path.into() });
            let write = |path| Operation::edit(path, String::new());
            sources.chain(texts(&input["destination"]).map(write)).collect()
        }
        Kind::Transfer => {
            let named = |key: &&str| texts(&input[*key]).map(str::to_owned);
            let uploads = UPLOAD_KEYS.iter().flat_map(named).map(|path| Operation::Read { path });
            let write = |path: String| Operation::edit(&path, String::new());
            uploads.chain(DOWNLOAD_KEYS.iter().flat_map(named).map(write)).collect()
        }
        Kind::ExitWorktree if input["action"] == "remove" && input["discard_changes"] == true => {
            let text = "git worktree remove --force .".to_owned();
            vec![Operation::Shell { dialect: Dialect::Posix, text, cwd: None }]
        }
        Kind::ExitWorktree | Kind::Opaque | Kind::NoFiles => Vec::new(),
    }
}

/// The non-empty texts in a value that is one text or a list of them.
pub(super) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter_map(Value::as_str).filter(|text| !text.is_empty())
}

fn shell(dialect: Dialect, input: &Value) -> Option<Operation> {
    let text = input["command"].as_str()?.to_owned();
    Some(Operation::Shell { dialect, text, cwd: texts(&input["cwd"]).next().map(str::to_owned) })
}

/// Models a read of the files that match `pattern` as a search of the directory before the first wildcard.
fn read_matching(pattern: &str) -> Operation {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    let (path, glob) = match literal.rfind('/') {
        _ if literal == pattern => (pattern, None),
        Some(slash) => (&pattern[..=slash], Some(&pattern[slash + 1..])),
        None => (".", Some(pattern)),
    };
    Operation::Search { path: path.to_owned(), glob: glob.map(str::to_owned) }
}

/// One search for each root and glob. Globs that start with `!` are ignored, which can only widen the search.
fn searches(roots: Vec<String>, globs: Option<&str>) -> Vec<Operation> {
    let mut globs: Vec<Option<&str>> = globs
        .unwrap_or_default()
        .split_whitespace()
        .flat_map(|list| list.splitn(if list.contains('{') { 1 } else { usize::MAX }, ','))
        .filter(|glob| !glob.is_empty() && !glob.starts_with('!'))
        .map(Some)
        .collect();
    if globs.is_empty() || roots.len().saturating_mul(globs.len()) > MAX_SEARCHES {
        globs = vec![None];
    }
    let search =
        |path: &str, glob: Option<&str>| Operation::Search { path: path.into(), glob: glob.map(Into::into) };
    roots.iter().flat_map(|root| globs.iter().map(|glob| search(root, *glob))).collect()
}

fn added_text(input: &Value) -> String {
    let joined = |keys: &[&str]| {
        let edits = std::iter::once(input).chain(input["edits"].as_array().into_iter().flatten());
        edits.flat_map(|edit| keys.iter().flat_map(|key| texts(&edit[key]))).collect::<Vec<_>>().join("\n")
    };
    let (removed, added) = (joined(&REMOVED_KEYS), joined(&ADDED_KEYS));
    if removed.is_empty() { added } else { new_lines(&removed, &added) }
}
