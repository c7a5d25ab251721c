//! The files that `apply_patch` text changes.

use std::collections::BTreeMap;

use super::Operation;
use crate::text::new_lines;

const ADD: &str = "*** Add File:";
const UPDATE: &str = "*** Update File:";
const DELETE: &str = "*** Delete File:";
const MOVE: &str = "*** Move to:";

/// Whether `text` is a patch, not JSON or shell text.
pub fn is_patch(text: &str) -> bool {
    text.contains("*** Begin Patch")
}

/// Whether the patch does nothing but create files.
pub fn only_adds(patch: &str) -> bool {
    !patch.contains(UPDATE) && !patch.contains(DELETE)
}

/// What applying `patch` does.
///
/// Like the hosts, this accepts a patch without its `*** Begin Patch` line, and headers that are indented. So a context
/// line that looks like a header may add one file too many, which errs on the safe side.
pub fn operations(patch: &str) -> Vec<Operation> {
    let mut operations = Vec::new();
    // These index the last unindented header and any indented one after it. An added line counts for both files.
    let (mut real, mut indented) = (None, None);
    let mut removed: BTreeMap<usize, String> = BTreeMap::new();
    for line in patch.lines() {
        if let (Some(text), Some(index)) = (line.strip_prefix('-'), real) {
            removed.entry(index).or_default().extend([text, "\n"]);
        }
        if let Some(text) = line.strip_prefix('+') {
            for index in [real, indented].into_iter().flatten() {
                if let Some(Operation::Write { added, .. }) = operations.get_mut(index) {
                    added.extend([text, "\n"]);
                }
            }
            continue;
        }
        let header = [ADD, UPDATE, DELETE, MOVE]
            .into_iter()
            .find_map(|marker| Some((marker, line.trim_start().strip_prefix(marker)?.trim().to_owned())));
        let Some((marker, path)) = header else { continue };
        if marker == MOVE
            && let Some(Operation::Write { path: source, .. }) = operations.last()
        {
            operations.push(Operation::Delete { path: source.clone() });
        }
        if line.starts_with(marker) {
            (real, indented) = (Some(operations.len()), None);
        } else {
            indented = Some(operations.len());
        }
        operations.push(match marker {
            DELETE => Operation::Delete { path },
            _ => Operation::Write { path, added: String::new(), is_whole_file: marker == ADD },
        });
    }
    for (index, removed) in removed {
        if let Operation::Write { added, .. } = &mut operations[index] {
            *added = new_lines(&removed, added);
        }
    }
    operations
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &str, added: &str) -> Operation {
        Operation::Write { path: path.into(), added: added.into(), is_whole_file: false }
    }

    fn add(path: &str, added: &str) -> Operation {
        Operation::Write { path: path.into(), added: added.into(), is_whole_file: true }
    }

    fn delete(path: &str) -> Operation {
        Operation::Delete { path: path.into() }
    }

    #[test]
    fn every_file_is_named_with_the_lines_added_to_it() {
        for (body, expected) in [
            ("*** Add File: a b.txt\n+one\n++two\n", vec![add("a b.txt", "one\n+two\n")]),
            ("*** Update File: a\r\n@@\r\n same\r\n-old\r\n+new\r\n", vec![write("a", "new\n")]),
            ("*** Delete File: a\n*** Add File: b\n+x\n", vec![delete("a"), add("b", "x\n")]),
            (
                "*** Update File: a\n*** Move to: b\n+x\n",
                vec![write("a", ""), delete("a"), write("b", "x\n")],
            ),
            ("  *** Add File: a  \n+x\n", vec![add("a", "x\n")]),
            ("*** Add File: a\n+*** Delete File: b\n", vec![add("a", "*** Delete File: b\n")]),
            ("*** Update File: a\n *** Add File: b\n+x\n", vec![write("a", "x\n"), add("b", "x\n")]),
        ] {
            assert_eq!(operations(&format!("*** Begin Patch\n{body}*** End Patch\n")), expected, "{body}");
        }
    }
}
