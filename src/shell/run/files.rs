//! The paths that a command touches, and what the call has written to them so far.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::command::{Started, spelled_out};
use super::{Commands, Shell, UNKNOWN_LINE, braces};
use crate::effects::{Access, PathUse, Span, Word};
use crate::paths;
use crate::shell::limits::{Limited, STEP};
use crate::shell::marks::{self, ALL, HIDDEN, STAR};
use crate::shell::options::Arguments;
use crate::shell::program::{Language, Role, Style};
use crate::text::is_known;

/// Names for the input, which a program may be given in place of a file.
const STDIN_NAMES: &[&str] = &["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];
/// Reading or writing these touches no file.
const NO_FILES: &[&str] = &["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty"];
const PIPES: &str = "/dev/fd/";

/// What the call has put on the disk.
#[derive(Default)]
pub struct Files {
    written: BTreeMap<String, File>,
    /// Symbolic links, and where they lead.
    links: BTreeMap<String, String>,
    /// The commands behind each `>(…)`.
    readers: BTreeMap<String, Commands>,
    /// Where the last here-document is written.
    pub last_here: Option<Span>,
    /// How many pipes and temporary files have been named.
    pub named: usize,
}

struct File {
    text: Option<Rc<Word>>,
    writers: Commands,
}

impl Shell<'_> {
    /// Where `path` leads from the working directory, through any link that the call has made.
    pub(super) fn absolute(&self, path: &str) -> String {
        let path = match self.language {
            Language::Shell => paths::join(self.cwd(), path),
            _ => paths::join(self.cwd(), &path.replace('\\', "/")),
        };
        if self.files.links.is_empty() {
            return path;
        }
        let mut directories = path.match_indices('/').skip(1).take(32).map(|(end, _)| path.split_at(end));
        let linked = directories
            .find_map(|(start, rest)| Some(format!("{}{rest}", self.files.links.get(&paths::tidy(start))?)));
        linked.unwrap_or(path)
    }

    /// The file that opening `path` reaches, in one spelling.
    fn opened(&self, path: &str) -> String {
        let path = paths::tidy(&self.absolute(path));
        self.files.links.get(&path).cloned().unwrap_or(path)
    }

    /// The use of the path in `word`, unless that is no file.
    pub(super) fn path_use(&self, word: &Word, access: Access) -> Limited<Option<PathUse>> {
        let mut path = self.absolute(&word.text);
        if access != Access::Delete && !self.files.links.is_empty() {
            path = self.files.links.get(&paths::tidy(&path)).cloned().unwrap_or(path);
        }
        self.budget.spend(2 * STEP + path.len())?;
        let is_stream = word.text == "-" || NO_FILES.contains(&path.as_str()) || path.starts_with(PIPES);
        let is_file = !word.text.is_empty() && (access == Access::Delete || !is_stream);
        Ok(is_file.then(|| PathUse { access, span: word.span.clone(), ..marks::to_path(&path) }))
    }

    /// The text of the file that `word` names, if the call has spelled it out.
    pub(super) fn contents(&self, word: &Word) -> Option<Rc<Word>> {
        if STDIN_NAMES.contains(&word.text.as_str()) {
            return self.stdin.clone();
        }
        self.file(word)?.text.clone()
    }

    fn file(&self, word: &Word) -> Option<&File> {
        (!self.files.written.is_empty()).then(|| self.files.written.get(&self.opened(&word.text))).flatten()
    }

    pub(super) fn was_written(&self, word: &Word) -> bool {
        self.file(word).is_some()
    }

    /// Notes that `readers` take in whatever was written to the file in `word`.
    pub(super) fn consume(&mut self, word: &Word, readers: Commands) -> Limited {
        self.file(word).map(|file| file.writers.clone()).map_or(Ok(()), |writers| self.flow(writers, readers))
    }

    /// Names the pipe of a process substitution.
    pub(super) fn open_pipe(&mut self, output: String, commands: Commands, receives: bool) -> String {
        self.files.named += 1;
        let name = format!("{PIPES}{}", 62 + self.files.named);
        let span = self.effects.commands.last().map(|last| last.span.clone()).unwrap_or_default();
        if receives {
            self.files.readers.insert(name.clone(), commands);
        } else {
            self.files.written.insert(
                name.clone(),
                File { text: Some(Rc::new(Word { text: output, span })), writers: commands },
            );
        }
        name
    }

    /// Notes that `writers` put `text` in the file in `word`.
    pub(super) fn write(
        &mut self,
        word: &Word,
        text: &str,
        append: bool,
        writers: Commands,
    ) -> Limited<Option<PathUse>> {
        if let Some(readers) = self.files.readers.get(&word.text).cloned() {
            self.flow(writers.clone(), readers)?;
        }
        let Some(path) = self.path_use(word, Access::Write)? else { return Ok(None) };
        let content = spelled_out(text);
        let before = self.contents(word).filter(|_| append);
        self.budget.spend(text.len() + before.as_ref().map_or(0, |before| before.text.len() / 16))?;
        // Text that came from a here-document is found there.
        let command = self.effects.commands.get(writers.start).map_or(&word.span, |command| &command.span);
        let span = self
            .files
            .last_here
            .clone()
            .filter(|here| here.len() == text.len())
            .unwrap_or_else(|| command.clone());
        let text = match before {
            Some(before) => Some(Word { text: format!("{}{text}", before.text), span }),
            None => content.is_some().then(|| Word { text: text.to_owned(), span }),
        };
        self.files.written.insert(self.opened(&word.text), File { text: text.map(Rc::new), writers });
        Ok(Some(PathUse { content, append, ..path }))
    }

    /// Records the paths in a command's arguments. `output` is what it would print.
    pub(super) fn touch_paths(&mut self, started: &Started, output: &str) -> Limited {
        let arguments = &started.arguments;
        let program = &arguments.entry.program;
        let itself = started.index..started.index + 1;
        let content: Vec<_> = arguments.in_role(Role::Content).map(|word| word.text.as_str()).collect();
        let content = (!content.is_empty()).then(|| content.join("\n") + "\n");
        let filters = self.filters(arguments)?;
        let mut touched = Vec::new();
        for (position, (role, word)) in arguments.all().enumerate() {
            if program.remote_paths && is_remote(&word.text) {
                continue;
            }
            let is_operand = position >= arguments.values.len() || program.style == Style::Windows;
            let recursive = program.recursive && is_operand && role != Role::Script;
            match role {
                Role::Output | Role::Append => {
                    let text = content.as_deref().unwrap_or(output);
                    touched.extend(self.write(word, text, role == Role::Append, itself.clone())?);
                }
                Role::Destination | Role::Mirror => touched.extend(self.deliver(started, role, word)?),
                Role::Read | Role::Delete if recursive && !filters.is_empty() => {
                    let access = if role == Role::Read { Access::Read } else { Access::Delete };
                    // A file that is named outright is searched whatever the filter.
                    touched.extend(self.path_use(word, access)?.filter(|_| role == Role::Read));
                    for filter in &filters {
                        let text = format!("{}/{filter}", word.text.trim_end_matches('/'));
                        touched.extend(self.path_use(&Word { text, span: word.span.clone() }, access)?);
                    }
                }
                _ => {
                    let Some((access, word)) = opened_as(role, word) else { continue };
                    let Some(path) = self.path_use(&word, access)? else { continue };
                    let only_if_exists = matches!(role, Role::MaybeRead | Role::MaybeWrite);
                    let path = PathUse { recursive: recursive || path.recursive, only_if_exists, ..path };
                    touched.extend(
                        (role == Role::Edit).then(|| PathUse { access: Access::Write, ..path.clone() }),
                    );
                    touched.push(path);
                    if role == Role::Write && is_known(&word.text) {
                        let file = File { text: None, writers: itself.clone() };
                        self.files.written.entry(self.opened(&word.text)).or_insert(file);
                    } else if access == Access::Read {
                        self.consume(&word, itself.clone())?;
                    }
                }
            }
        }
        self.effects.commands[started.index].paths.extend(touched);
        Ok(())
    }

    /// The patterns, from any directory down, that a search is confined to.
    fn filters(&self, arguments: &Arguments) -> Limited<Vec<String>> {
        let mut filters = Vec::new();
        for filter in arguments.in_role(Role::Filter).filter(|filter| !filter.text.starts_with('!')) {
            let globs = braces::expand_text(&filter.text, self.budget)?;
            filters.extend(globs.iter().map(|glob| {
                format!("{HIDDEN}{STAR}{STAR}/{}", marks::pattern(glob.trim_start_matches("**/")))
            }));
        }
        Ok(filters)
    }

    /// The paths that copying, moving or linking to `destination` changes.
    fn deliver(&mut self, started: &Started, role: Role, destination: &Word) -> Limited<Vec<PathUse>> {
        let arguments = &started.arguments;
        let sources: Vec<_> = arguments
            .all()
            .filter(|(role, _)| matches!(role, Role::Copy | Role::Move | Role::Link))
            .collect();
        self.budget.spend(arguments.values.len() + arguments.positions.len())?;
        let place = paths::tidy(&self.absolute(&destination.text));
        let is_directory = destination.text.ends_with(['/', '.'])
            || sources.len() > 1
            || sources.iter().any(|(_, source)| marks::is_pattern(&source.text))
            || [self.context.home, self.context.temp, self.cwd()].contains(&place.as_str());
        // A name without an extension may be a directory's, so both readings count.
        let may_be_directory =
            is_directory || !paths::file_name(&place).trim_start_matches('.').contains('.');
        let access = if role == Role::Mirror { Access::Delete } else { Access::Write };
        let mut touched = Vec::new();
        if sources.is_empty() {
            touched.extend(self.path_use(destination, access)?);
        }
        for (source_role, source) in sources {
            let name = source.text.rsplit(['/', '\\', ':']).find(|name| !name.is_empty()).unwrap_or(".");
            let gives_contents = matches!(name, "." | "..")
                || (arguments.entry.program.remote_paths && source.text.ends_with('/'));
            let inside = format!(
                "{}/{}",
                destination.text.trim_end_matches('/'),
                name.replace(ALL, &STAR.to_string())
            );
            let inside = Word { text: inside, span: destination.span.clone() };
            let whole = (gives_contents || (!is_directory && role != Role::Mirror))
                .then_some((destination, role == Role::Mirror));
            let part =
                (!gives_contents && may_be_directory).then_some((&inside, arguments.entry.program.recursive));
            for (target, recursive) in whole.into_iter().chain(part) {
                let text = self.contents(source);
                let text = text.as_ref().map_or(UNKNOWN_LINE, |text| &text.text);
                let path = self.write(target, text, false, started.index..started.index + 1)?;
                touched.extend(path.map(|path| PathUse { access, recursive, ..path }));
                if source_role == Role::Link {
                    let link = paths::tidy(&self.absolute(&target.text));
                    let directory = link.rsplit_once('/').map_or("/", |(directory, _)| directory);
                    let leads_to = paths::tidy(&paths::join(directory, &source.text));
                    self.files.links.insert(link, leads_to);
                }
            }
        }
        Ok(touched)
    }
}

/// What is done to the path that `word` holds in `role`, and that path.
fn opened_as(role: Role, word: &Word) -> Option<(Access, Word)> {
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
    Some((access, Word { text: path.to_owned(), span: word.span.clone() }))
}

/// The file in `@file`, `name@file`, `name=@file;type=…`, `name=<file` or `file://…`.
fn uploaded(text: &str) -> Option<&str> {
    let (name, rest) =
        text.split_at(text.find(|next: char| !next.is_alphanumeric() && !"_-[]".contains(next))?);
    let marked = ["@", "=@", "=<", ":=@"].iter().find_map(|mark| rest.strip_prefix(mark));
    let is_url = name.eq_ignore_ascii_case("file") || name == "fileb";
    marked.or_else(|| rest.strip_prefix("://").filter(|_| is_url))?.split(';').next()
}

fn is_remote(path: &str) -> bool {
    path.split_once(':').is_some_and(|(host, _)| !host.contains('/') && !paths::has_drive(path))
}
