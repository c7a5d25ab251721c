//! Finds the paths that Gemini CLI's file tools really open. Gemini CLI adjusts a path after the hook has answered.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;

use crate::event::{Event, Operation};
use crate::paths::{self, generated::is_skipped_by_guards};

/// Gemini CLI searches 50 directories that git does not ignore. We search more, since ours include ignored ones.
const MAX_DIRECTORIES: usize = 500;

/// Replaces each path in the event's calls with the one that the client will use.
pub fn resolve(event: &mut Event) {
    let cwd = &event.cwd;
    for call in &mut event.calls {
        for operation in &mut call.operations {
            let (Operation::Read { path } | Operation::Write { path, .. } | Operation::Search { path, .. }) =
                operation
            else {
                continue;
            };
            *path = percent_decoded(without_mention(path.strip_prefix("file://").unwrap_or(path), cwd));
            if call.name == "Edit"
                && !Path::new(&paths::join(cwd, path)).exists()
                && let Some(found) = nearest_file_ending_in(path, cwd)
            {
                *path = found;
            }
        }
    }
}

/// Drops the `@` with which prompts mention a file, unless it is part of a real name.
fn without_mention<'a>(path: &'a str, cwd: &str) -> &'a str {
    let Some(rest) = path.strip_prefix('@') else { return path };
    let first = path.split(['/', '\\']).next().unwrap_or(path);
    if Path::new(cwd).join(first).exists() { path } else { rest.trim_start_matches(['/', '\\']) }
}

/// Decodes `path` as JavaScript's `decodeURIComponent` does. Like Gemini CLI, this keeps a path that fails to decode.
fn percent_decoded(path: &str) -> String {
    let mut pieces = path.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let Some((digits, rest)) = piece.split_at_checked(2) else { return path.to_owned() };
        let Ok(byte) = u8::from_str_radix(digits, 16) else { return path.to_owned() };
        bytes.push(byte);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| path.to_owned())
}

/// The file that `replace` edits when it is given a relative path that does not exist.
fn nearest_file_ending_in(ending: &str, root: &str) -> Option<String> {
    let mut found = Vec::new();
    let mut directories = VecDeque::from([Path::new(root).to_owned()]);
    for _ in 0..MAX_DIRECTORIES {
        let Some(directory) = directories.pop_front() else { break };
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend((name == paths::file_name(ending)).then(|| paths::from_native(&entry.path())));
            } else if !is_skipped_by_guards(&name) {
                directories.push_back(entry.path());
            }
        }
    }
    // Take the first match. Gemini CLI refuses a name that matches several files, but it searches fewer directories and
    // may have seen only this one.
    found.into_iter().find(|path| path.ends_with(ending))
}
