//! Paths that the arguments do not name: what a search reads, a formatter rewrites, or a patch changes.

use super::command::StartedCommand;
use super::{Interpreter, filters, search};
use crate::effects::{Access, Content, Incoming, PatchOptions, PathUse, Search};
use crate::event::{Operation, patch};
use crate::paths;
use crate::shell::diff;
use crate::shell::limits::Limited;
use crate::shell::options::Arguments;
use crate::shell::program::{Role, Unpacks};
use crate::shell::sentinels::{self, DOTGLOB, STAR};
use crate::shell::spanned::Spanned;
use crate::text::{ShellText, is_known};

impl Interpreter<'_> {
    /// Sets `search` on each tree in `touched`, which says which of the tree's files the command really works on.
    pub(super) fn narrow_trees(&self, arguments: &Arguments, word: &Spanned, touched: &mut [PathUse]) {
        let program = &arguments.entry.program;
        let is_tree = |used: &&mut PathUse| used.recursive || (used.glob && used.path.contains("**"));
        let is_listed = sentinels::is_pattern(&word.text);
        for used in touched.iter_mut().filter(is_tree).filter(|used| used.search.is_none()) {
            let feeding = self.feeding_search(&self.flow.arguments).filter(|_| is_listed);
            let search = if used.access != Access::Read {
                feeding
            } else if program.searches.is_some() {
                let own = search::of_command(arguments);
                let pattern = own.pattern.clone();
                // Skip a search whose pattern is unknown, since nothing suggests that it would print a line.
                (pattern.is_some() && !search::is_of_source_code(arguments))
                    .then(|| Search { pattern, ..feeding.unwrap_or(own) })
            } else {
                (is_listed && filters::passes_input_on(program)).then(|| feeding.unwrap_or_default())
            };
            used.search = search.map(Box::new);
        }
    }

    /// The paths that a formatter rewrites when it is given `word`.
    pub(super) fn picked(&self, arguments: &Arguments, word: &Spanned) -> Limited<Vec<PathUse>> {
        // An option may also come after `--`, as in `cargo fmt -- --check`.
        if arguments.positional.iter().any(|(_, operand)| operand.text == "--check") {
            return Ok(Vec::new());
        }
        // Go writes a tree as `./...`, and other tools expand a quoted glob themselves.
        let path = sentinels::pattern(word.text.strip_suffix("/...").unwrap_or(&word.text));
        let name = paths::file_name(&path);
        let mut touched = Vec::new();
        if !matches!(name, "." | "..") && !path.ends_with('/') {
            touched.extend(self.path_use(&word.with_text(&path), Access::Write)?);
        }
        if !name.trim_start_matches('.').contains('.') && !sentinels::is_pattern(name) && is_known(name) {
            for glob in arguments.entry.program.picks.iter() {
                let glob = sentinels::pattern(glob);
                let below = format!("{}/{DOTGLOB}{STAR}{STAR}/{glob}", path.trim_end_matches('/'));
                touched.extend(self.path_use(&word.with_text(below), Access::Write)?);
            }
        }
        let search = Search { skips_hidden: true, skips_ignored: true, ..search::of_command(arguments) };
        let search = self.feeding_search(&self.flow.arguments).unwrap_or(search);
        for used in touched.iter_mut().filter(|used| used.glob && used.path.contains("**")) {
            used.search = Some(Box::new(search.clone()));
        }
        Ok(touched)
    }

    /// What unpacking an archive or applying a patch writes, where no operand names the files.
    pub(super) fn unpacked(&self, started: &StartedCommand) -> Limited<Vec<PathUse>> {
        let arguments = &started.arguments;
        let unpacks = arguments.entry.program.unpacks;
        if unpacks == Unpacks::Nothing || arguments.in_role(Role::Write).next().is_some() {
            return Ok(Vec::new());
        }
        let here = started.words[0].with_text(".");
        let word = arguments.in_role(Role::Unpack).last().unwrap_or(&here);
        let Some(directory) = self.path_use(word, Access::Write)? else { return Ok(Vec::new()) };
        let receiving = |incoming| PathUse { incoming: Some(incoming), ..directory.clone() };
        if unpacks == Unpacks::Archive {
            return Ok(vec![receiving(Incoming::Unknown)]);
        }
        let strip = arguments.in_role(Role::Strip).last().and_then(|count| count.text.parse().ok());
        let options = PatchOptions { strip, is_reversed: arguments.has("-R --reverse") };
        let mut touched = Vec::new();
        let mut files: Vec<_> = arguments.in_role(Role::Read).cloned().collect();
        if files.is_empty() {
            files.push(word.with_text(self.files.input_file.as_deref().unwrap_or("-")));
        }
        for file in files {
            let text = self
                .contents(&file)
                .or_else(|| arguments.in_role(Role::Code).next().cloned().map(Into::into));
            if let Some(text) = text.filter(|text| text.text.contains("+++ ") || patch::is_patch(&text.text))
            {
                self.budget.spend(text.text.len())?;
                touched.extend(patched(&sentinels::decode(&text.text), options, &directory));
            } else if let Some(on_disk) =
                self.path_use(&file, Access::Read)?.filter(|_| !self.was_written(&file))
            {
                touched.push(receiving(Incoming::Patch(on_disk.path, options)));
            } else {
                touched.push(receiving(Incoming::Unknown));
            }
        }
        Ok(touched)
    }
}

/// The paths that the patch in `text` changes when it is applied in `directory`.
pub fn patched(text: &str, options: PatchOptions, directory: &PathUse) -> Vec<PathUse> {
    let operations =
        if patch::is_patch(text) { patch::operations(text) } else { diff::operations(text, options) };
    let mut touched = Vec::new();
    for operation in operations {
        let (path, access, added) = match operation {
            Operation::Write { path, added, .. } => (path, Access::Write, Some(added)),
            Operation::Delete { path } => (path, Access::Delete, None),
            _ => continue,
        };
        touched.push(PathUse {
            path: ShellText::new(paths::join(&directory.path, &path)),
            access,
            content: added.map(Content::Added),
            span: directory.span.clone(),
            ..PathUse::default()
        });
    }
    touched
}
