//! The files that a unified diff changes.

use crate::effects::PatchOptions;
use crate::event::Operation;

const NO_FILE: &str = "/dev/null";

/// What applying the diff in `text` does.
pub fn operations(text: &str, options: PatchOptions) -> Vec<Operation> {
    let mut operations = Vec::new();
    let added_mark = if options.is_reversed { '-' } else { '+' };
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let header = |lines: &mut std::iter::Peekable<std::str::Lines>, first: &str, second: &str| {
            let old = line.strip_prefix(first)?;
            let new = lines.next_if(|next| next.starts_with(second))?.strip_prefix(second)?;
            Some(if options.is_reversed {
                (new.to_owned(), old.to_owned())
            } else {
                (old.to_owned(), new.to_owned())
            })
        };
        if let Some((old, new)) = header(&mut lines, "--- ", "+++ ") {
            operations.push(match (file_name(&old, options.strip), file_name(&new, options.strip)) {
                (_, Some(path)) => Operation::Write { path, added: String::new(), is_whole_file: false },
                (Some(path), None) => Operation::Delete { path },
                (None, None) => continue,
            });
        } else if let Some((old, new)) = header(&mut lines, "rename from ", "rename to ") {
            operations.extend([
                Operation::Delete { path: old },
                Operation::Write { path: new, added: String::new(), is_whole_file: false },
            ]);
        } else if let Some(text) = line.strip_prefix(added_mark)
            && let Some(Operation::Write { added, .. }) = operations.last_mut()
        {
            added.extend([text, "\n"]);
        }
    }
    operations
}

/// The path in a diff header, without any tab and date after it. `None` for `/dev/null`.
fn file_name(header: &str, strip: Option<usize>) -> Option<String> {
    let path = header.split('\t').next()?.trim_end().trim_matches('"');
    if path == NO_FILE {
        return None;
    }
    let strip = strip.unwrap_or(usize::from(path.starts_with("a/") || path.starts_with("b/")));
    path.splitn(strip.saturating_add(1), '/').last().map(str::to_owned)
}
