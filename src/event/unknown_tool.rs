//! What a tool that no table lists seems to do, judged by its name and the shape of its input.

use serde_json::Value;

use super::tools::texts;
use super::{Dialect, Operation, patch};

const PATH_KEYS: &[&str] = &[
    "file_path",
    "filePath",
    "file_paths",
    "filePaths",
    "absolute_path",
    "target_file",
    "notebook_path",
    "filename",
    "file",
    "path",
    "paths",
];
const DIRECTORY_KEYS: &[&str] = &["cwd", "workdir", "working_directory", "directory", "dir_path"];
const ADDED_KEYS: &[&str] = &[
    "content",
    "contents",
    "file_text",
    "text",
    "new_string",
    "new_str",
    "new_text",
    "newString",
    "newText",
    "code",
    "code_edit",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Access {
    Delete,
    Write,
    Search,
    /// The tool lists file names, and reads no contents.
    List,
    Read,
}

/// The access that each word in a tool's name implies. The first row that has a word of the name wins.
const VERBS: &[(Access, &str)] = &[
    (Access::Delete, "delete remove rm unlink trash"),
    (Access::Write, "write edit create replace insert patch append save update mkdir"),
    (Access::List, "ls list glob find"),
    (Access::Search, "grep search rg"),
    (Access::Read, "read view open cat"),
];

pub fn operations(name: &str, input: &Value) -> Vec<Operation> {
    let all = |keys: &'static [&str]| keys.iter().flat_map(|key| texts(&input[key]));
    let command = command(&input["command"]);
    let mut arguments = input.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    if let Some(text) = arguments.find(|text| text.starts_with("*** Begin Patch")) {
        return patch::operations(text);
    }

    let added = all(ADDED_KEYS).collect::<Vec<_>>().join("\n");
    // An editor tool has a `command` such as `create` or `view`.
    let verb =
        command.as_deref().filter(|text| !text.contains(' ')).and_then(access).or_else(|| access(name));
    let access = verb.unwrap_or(if added.is_empty() { Access::Read } else { Access::Write });
    let mut operations = Vec::new();
    if let Some(text) = command {
        let cwd = all(DIRECTORY_KEYS).next().map(str::to_owned);
        operations.push(Operation::Shell { dialect: Dialect::Posix, text, cwd });
    }
    for path in all(PATH_KEYS).map(str::to_owned) {
        operations.push(match access {
            Access::Delete => Operation::Delete { path },
            Access::Write => Operation::Write { path, added: added.clone(), is_whole_file: false },
            Access::Search => Operation::Search { path, glob: None },
            Access::Read => Operation::Read { path },
            Access::List => continue,
        });
    }
    operations
}

/// The shell text of a `command` input, which may be a string or a list of arguments.
fn command(value: &Value) -> Option<String> {
    if value.is_array() {
        let quoted: Vec<String> = texts(value).map(crate::text::shell_quote).collect();
        return (!quoted.is_empty()).then(|| quoted.join(" "));
    }
    texts(value).next().map(str::to_owned)
}

fn access(name: &str) -> Option<Access> {
    let words = crate::text::words_of_name(name);
    let row =
        VERBS.iter().find(|(_, verbs)| verbs.split(' ').any(|verb| words.iter().any(|word| word == verb)));
    row.map(|(access, _)| *access)
}
