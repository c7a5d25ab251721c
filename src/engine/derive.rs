//! Reduces a tool call to its effects.

use std::collections::BTreeMap;

use super::facts::{Facts, FileKind};
use crate::effects::{Access, Content, Effects, Incoming, LinePattern, PathUse, Search};
use crate::event::{Operation, ToolCall};
use crate::paths;
use crate::pattern::Wildcard;
use crate::shell::{self, PastLimit, Program};
use crate::text::ShellText;

/// A longer patch is not read, so the files that it changes count as unknown.
const MAX_PATCH_BYTES: usize = 8 << 20;

/// What `call` would do when made in `cwd`.
pub fn effects(
    call: &ToolCall,
    cwd: &str,
    programs: &BTreeMap<String, Program>,
    facts: &dyn Facts,
) -> Result<Effects, PastLimit> {
    let locate = |path: &str| {
        let path = paths::expand_tilde(&ShellText::literal(path), facts.home());
        ShellText::new(paths::join(&ShellText::literal(cwd), &path))
    };
    let plain = |path: &str, access| PathUse { path: locate(path), access, ..PathUse::default() };
    let mut all = Effects::default();
    for operation in &call.operations {
        match operation {
            Operation::Shell { dialect, text, cwd } => {
                let cwd = paths::tidy(&locate(cwd.as_deref().unwrap_or(".")));
                let temp = facts.temp_directories().first().map_or("/tmp", |temp| temp.as_str());
                // Use `TMPDIR` exactly as it is set. On macOS it ends in a slash, and scripts rely on that, as in
                // `${TMPDIR}build`.
                let as_set = facts.env("TMPDIR").filter(|value| value.trim_end_matches('/') == temp);
                let temp = as_set.as_deref().unwrap_or(temp);
                let mut found = shell::analyze(
                    text,
                    *dialect,
                    &shell::Context { cwd: &cwd, home: facts.home(), temp, programs },
                )?;
                for command in &mut found.commands {
                    read_patches(&mut command.paths, facts);
                }
                all.commands.append(&mut found.commands);
                all.paths.append(&mut found.paths);
                all.unparsed.append(&mut found.unparsed);
            }
            Operation::Read { path } => all.paths.push(plain(path, Access::Read)),
            Operation::Search { path, glob } => {
                let search = call.printed_pattern.clone().map(|regex| {
                    let pattern = Some(LinePattern { regex, is_inverted: false });
                    Box::new(Search { pattern, skips_ignored: true, ..Search::default() })
                });
                let uses =
                    searched(locate(path), &ShellText::literal(glob.as_deref().unwrap_or_default()), facts);
                all.paths.extend(uses.into_iter().map(|used| PathUse { search: search.clone(), ..used }));
            }
            Operation::Write { path, added, is_whole_file } => all.paths.push(PathUse {
                content: Some(if *is_whole_file { Content::Literal } else { Content::Added }(added.clone())),
                ..plain(path, Access::Write)
            }),
            Operation::Delete { path } => all.paths.push(PathUse {
                // A path that can't be examined may be a directory.
                recursive: matches!(facts.kind(&locate(path)), Ok(Some(FileKind::Directory)) | Err(_)),
                ..plain(path, Access::Delete)
            }),
        }
    }
    Ok(all)
}

/// For each patch file that a command applies, replaces the target directory with the files that the patch changes.
fn read_patches(paths: &mut Vec<PathUse>, facts: &dyn Facts) {
    let mut changed = Vec::new();
    paths.retain(|used| {
        let Some(Incoming::Patch(file, options)) = &used.incoming else { return true };
        let bytes = facts.start_of_file(file, MAX_PATCH_BYTES).ok().flatten();
        let Some(bytes) = bytes.filter(|bytes| bytes.len() < MAX_PATCH_BYTES) else { return true };
        let text = ShellText::literal(&String::from_utf8_lossy(&bytes));
        let files = shell::patched(&text, *options, used);
        let is_unread = files.is_empty();
        changed.extend(files);
        is_unread
    });
    paths.append(&mut changed);
}

/// The paths that a search tool reads below `root`. `globs` are separated by spaces or commas.
fn searched(root: ShellText, globs: &str, facts: &dyn Facts) -> Vec<PathUse> {
    let alternatives = |globs: &str| {
        Wildcard::parse(&format!("{{{globs},}}")).unwrap_or_else(|_| vec![Wildcard::lenient(globs)])
    };
    let globs: Vec<Wildcard> = globs.split_whitespace().flat_map(alternatives).collect();
    let selecting =
        globs.iter().map(Wildcard::as_str).filter(|glob| !glob.is_empty() && !glob.starts_with('!'));
    let mut uses: Vec<PathUse> = selecting
        .map(|glob| {
            let depth = if glob.contains('/') { "" } else { "**/" };
            let path = format!("{}/{depth}{glob}", Wildcard::escape(&root));
            PathUse { path: ShellText::new(path), glob: true, matches_hidden: true, ..PathUse::default() }
        })
        .collect();
    // The globs do not apply to a root that is a file.
    let kind = facts.kind(&root);
    if kind == Ok(Some(FileKind::File)) {
        uses.clear();
    }
    if uses.is_empty() || kind.is_err() {
        uses.push(PathUse { path: root, recursive: true, ..PathUse::default() });
    }
    uses
}

/// Whether a call with these effects could change a file.
pub fn may_write(call: &ToolCall, effects: &Effects) -> bool {
    let is_understood = call.shell_text().is_some() && effects.unparsed.is_empty();
    let only_reads = || {
        effects.commands.iter().all(|command| command.read_only)
            && !effects.all_paths().any(|(_, used)| used.changes_a_file())
    };
    !(call.read_only || (is_understood && only_reads()))
}

pub fn is_stream(used: &PathUse) -> bool {
    paths::is_stream_device(&used.path)
}
