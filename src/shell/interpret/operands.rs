//! The paths that a command touches through its arguments, by their roles.

use super::command::StartedCommand;
use super::{Interpreter, UNKNOWN_LINE, braces, search};
use crate::effects::{Access, Content, Incoming, PathUse};
use crate::paths;
use crate::shell::inline;
use crate::shell::limits::Limited;
use crate::shell::options::Arguments;
use crate::shell::program::{Language, Role, Slot, Style};
use crate::shell::sentinels::{self, DOTGLOB, STAR, SUBTREE};
use crate::shell::spanned::Spanned;

impl Interpreter<'_> {
    /// Adds the operands that are not written out: a program's default, or the items piped to a PowerShell cmdlet.
    pub(super) fn add_implied_operands(&self, started: &mut StartedCommand) {
        let arguments = &mut started.arguments;
        let program = &mut arguments.entry.program;
        let slots = &program.operands.slots;
        let Some(&Slot { role, .. }) = slots.iter().find(|slot| slot.repeats).or(slots.first()) else {
            return;
        };
        let is_cmdlet = program.style == Style::Windows;
        // `Select-String` opens the files that `Get-ChildItem` pipes to it, but treats other input as text to search.
        let previous =
            started.index.checked_sub(1).map(|index| self.effects.commands[index].program.as_str());
        let gets_files = program.searches.is_none() || matches!(previous, Some("Get-ChildItem" | "Get-Item"));
        let takes_input = is_cmdlet && std::mem::take(&mut program.feeds) && gets_files;
        let implied = match (&self.stdin, &program.default) {
            (Some(input), _) if takes_input => input.text.lines().map(str::to_owned).collect(),
            (None, Some(default)) => vec![default.clone()],
            _ => Vec::new(),
        };
        if arguments.in_role(role).next().is_none() {
            let operands = implied.into_iter().map(|text| (role, started.words[0].with_text(text)));
            arguments.positional.extend(operands);
        }
        // Cmdlets expand `~` and wildcards themselves, whatever the quotes.
        for (role, word) in arguments.values.iter_mut().chain(&mut arguments.positional) {
            if is_cmdlet && !matches!(role, Role::Text | Role::Content | Role::Code | Role::Encoded) {
                let path = paths::expand_tilde(&word.text, &self.value("HOME"));
                word.text = sentinels::pattern(&path.replace('\\', "/"));
            }
        }
        join_relative_names(arguments);
    }

    /// Records the paths in a command's arguments. `output` is the text that the command would print.
    pub(super) fn record_paths(&mut self, started: &StartedCommand, output: &str) -> Limited {
        let arguments = &started.arguments;
        let program = &arguments.entry.program;
        let content: Vec<_> = arguments.in_role(Role::Content).map(|word| word.text.as_str()).collect();
        let content = (!content.is_empty()).then(|| content.join("\n") + "\n");
        let filters = self.filters(arguments)?;
        for (position, (role, word)) in arguments.all().enumerate() {
            let is_operand = position >= arguments.values.len() || program.style == Style::Windows;
            let recursive = program.recursive && is_operand && role != Role::Script;
            let is_filtered = recursive && !filters.is_empty();
            let mut touched = match role {
                _ if program.remote_paths && is_remote(&word.text) => continue,
                Role::Output | Role::Append => {
                    let text = content.as_deref().unwrap_or(output);
                    Vec::from_iter(self.write(word, text, role == Role::Append, started.range())?)
                }
                Role::Destination | Role::Mirror => self.destination_paths(started, role, word)?,
                Role::Write
                    if position >= arguments.values.len() && program.picks.iter().next().is_some() =>
                {
                    self.picked(arguments, word)?
                }
                Role::Read if is_filtered => self.filtered(word, Access::Read, &filters)?,
                Role::Delete if is_filtered => self.filtered(word, Access::Delete, &filters)?,
                _ => self.operand_paths(started, role, word, recursive)?,
            };
            self.narrow_trees(arguments, word, &mut touched);
            self.effects.commands[started.index].paths.extend(touched);
        }
        let unpacked = self.unpacked(started)?;
        self.effects.commands[started.index].paths.extend(unpacked);
        Ok(())
    }

    fn operand_paths(
        &mut self,
        started: &StartedCommand,
        role: Role,
        word: &Spanned,
        recursive: bool,
    ) -> Limited<Vec<PathUse>> {
        let Some((access, word)) = opened_as(role, word) else { return Ok(Vec::new()) };
        match role {
            Role::Write => self.record_change(&word, started.range()),
            _ if access == Access::Read => self.record_read(&word, started.range())?,
            _ => {}
        }
        let Some(path) = self.path_use(&word, access)? else { return Ok(Vec::new()) };
        let only_if_exists = matches!(role, Role::MaybeRead | Role::MaybeWrite);
        let mut path = PathUse { recursive: recursive || path.recursive, only_if_exists, ..path };
        if role == Role::Write {
            path.content = self.edited_in(&started.arguments)?;
        }
        if role == Role::Edit {
            return Ok(vec![path.clone(), PathUse { access: Access::Write, ..path }]);
        }
        Ok(vec![path])
    }

    /// The text that an in-place edit by sed or Perl puts in each of its files.
    fn edited_in(&self, arguments: &Arguments) -> Limited<Option<Content>> {
        if !matches!(arguments.entry.program.language, Some(Language::Sed | Language::Perl)) {
            return Ok(None);
        }
        let code: Vec<_> = arguments.in_role(Role::Code).map(|word| word.text.as_str()).collect();
        let code = code.join("\n");
        self.budget.spend(code.len())?;
        let text = inline::inserted_text(&code);
        Ok((!text.is_empty()).then(|| Content::Shell(sentinels::decode(&text))))
    }

    /// The globs that limit a search to certain files, such as those of `--include`. Each matches at any depth.
    pub(super) fn filters(&self, arguments: &Arguments) -> Limited<Vec<String>> {
        let mut filters = Vec::new();
        for filter in arguments.in_role(Role::Filter).filter(|filter| !filter.text.starts_with('!')) {
            let globs = braces::expand_text(&filter.text, self.budget)?;
            let globs = globs.iter().map(|glob| sentinels::pattern(glob.trim_start_matches("**/")));
            filters.extend(globs.map(|glob| format!("{DOTGLOB}{STAR}{STAR}/{glob}")));
        }
        Ok(filters)
    }

    /// The uses of the files that the globs in `filters` select below the path in `word`.
    fn filtered(&self, word: &Spanned, access: Access, filters: &[String]) -> Limited<Vec<PathUse>> {
        let below = filters.iter().map(|filter| format!("{}/{filter}", word.text.trim_end_matches('/')));
        // A file that is named directly is searched even if the filter excludes it.
        let paths = (access == Access::Read).then(|| word.text.clone()).into_iter().chain(below);
        let uses = paths.map(|text| self.path_use(&word.with_text(text), access));
        uses.filter_map(Result::transpose).collect()
    }

    /// The paths that copying, moving or linking to `destination` changes.
    fn destination_paths(
        &mut self,
        started: &StartedCommand,
        role: Role,
        destination: &Spanned,
    ) -> Limited<Vec<PathUse>> {
        let arguments = &started.arguments;
        self.budget.spend(arguments.values.len() + arguments.positional.len())?;
        let is_source = |(role, _): &(Role, &Spanned)| matches!(role, Role::Copy | Role::Move | Role::Link);
        let sources: Vec<_> = arguments.all().filter(is_source).collect();
        let access = if role == Role::Mirror { Access::Delete } else { Access::Write };
        if sources.is_empty() {
            return Ok(Vec::from_iter(self.path_use(destination, access)?));
        }
        let place = paths::tidy(&self.absolute(&destination.text));
        let is_directory = destination.text.ends_with(['/', '.'])
            || sources.len() > 1
            || sources.iter().any(|(_, source)| sentinels::is_pattern(&source.text))
            || [self.context.home, self.context.temp, self.cwd()].contains(&place.as_str());
        // A name without an extension may be a file or a directory, so both are recorded.
        let has_extension = paths::file_name(&place).trim_start_matches('.').contains('.');
        let may_be_directory = is_directory || !(has_extension || place.starts_with("/dev/"));
        let mut touched = Vec::new();
        for (source_role, source) in sources {
            let name = source.text.rsplit(['/', '\\', ':']).find(|name| !name.is_empty()).unwrap_or(".");
            let copies_contents = matches!(name, "." | "..")
                || (arguments.entry.program.remote_paths && source.text.ends_with('/'))
                || (!arguments.entry.program.remote_paths && arguments.has("-T --no-target-directory"));
            let is_tree = arguments.entry.program.recursive && access == Access::Write;
            let is_elsewhere = arguments.entry.program.remote_paths && is_remote(&source.text);
            let tree =
                self.path_use(source, Access::Read)?.filter(|tree| is_tree && !tree.glob && !is_elsewhere);
            let incoming = |kind: fn(_) -> Incoming| tree.as_ref().map(|tree| kind(tree.path.clone()));
            let mut targets = Vec::new();
            if !copies_contents && may_be_directory {
                let name = name.replace(SUBTREE, &STAR.to_string());
                let inside = format!("{}/{name}", destination.text.trim_end_matches('/'));
                targets.push((inside, arguments.entry.program.recursive, incoming(Incoming::Contents)));
            }
            if copies_contents {
                let incoming = incoming(Incoming::Contents).or(is_tree.then_some(Incoming::Unknown));
                targets.push((destination.text.clone(), role == Role::Mirror, incoming));
            } else if !is_directory && role != Role::Mirror {
                targets.push((destination.text.clone(), false, incoming(Incoming::NewCopy)));
            }
            let contents = self.contents(source);
            for (text, recursive, incoming) in targets {
                let target = destination.with_text(text);
                let text = contents.as_ref().map_or(UNKNOWN_LINE, |contents| &contents.text);
                let path = self.write(&target, text, false, started.range())?;
                let search = incoming.is_some().then(|| Box::new(search::of_command(arguments)));
                touched.extend(path.map(|path| PathUse { access, recursive, search, incoming, ..path }));
                self.record_copy(&target, &source.text, source_role == Role::Link);
            }
        }
        Ok(touched)
    }
}

/// Completes the names that are relative to another argument rather than to the working directory.
fn join_relative_names(arguments: &mut Arguments) {
    let text_in = |role| arguments.in_role(role).last().map(|word| word.text.clone());
    let (unpack, moved, leaf) = (text_in(Role::Unpack), text_in(Role::Move), text_in(Role::Leaf));
    let has_output = text_in(Role::Output).is_some();
    for (role, word) in arguments.values.iter_mut().chain(&mut arguments.positional) {
        match *role {
            Role::Write if let Some(directory) = &unpack => word.text = format!("{directory}/{}", word.text),
            Role::Output if let Some(name) = &leaf => word.text = format!("{}/{name}", word.text),
            Role::Leaf if !has_output => *role = Role::Output,
            Role::NewName => {
                if let Some((directory, _)) = moved.as_deref().and_then(|path| path.rsplit_once('/')) {
                    word.text = format!("{directory}/{}", paths::file_name(&word.text));
                }
                *role = Role::Destination;
            }
            _ => {}
        }
    }
}

/// The kind of access that `role` implies, and the part of `word` that is the path.
fn opened_as(role: Role, word: &Spanned) -> Option<(Access, Spanned)> {
    let text = word.text.as_str();
    let (access, path) = match role {
        Role::Read | Role::Edit | Role::MaybeRead | Role::Copy | Role::Script | Role::MessageFile => {
            (Access::Read, text)
        }
        Role::Write | Role::MaybeWrite => (Access::Write, text),
        Role::Delete | Role::Move => (Access::Delete, text),
        Role::Revision => (Access::Read, text.rsplit(':').next()?),
        Role::Upload => (Access::Read, uploaded(text)?),
        _ => return None,
    };
    Some((access, word.with_text(path)))
}

/// The file in `@file`, `name@file`, `name=@file;type=…`, `name=<file` or `file://…`.
fn uploaded(text: &str) -> Option<&str> {
    let (name, rest) =
        text.split_at(text.find(|next: char| !next.is_alphanumeric() && !"_-[]".contains(next))?);
    let marked = ["@", "=@", "=<", ":=@"].iter().find_map(|prefix| rest.strip_prefix(prefix));
    let is_url = name.eq_ignore_ascii_case("file") || name == "fileb";
    marked.or_else(|| rest.strip_prefix("://").filter(|_| is_url))?.split(';').next()
}

fn is_remote(path: &str) -> bool {
    path.split_once(':').is_some_and(|(host, _)| !host.contains('/') && !paths::has_drive(path))
}
