//! Where paths lead, and what the call has written to them so far.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::command::spelled_out;
use super::{Commands, Shell};
use crate::effects::{Access, Content, PathUse, Span};
use crate::paths;
use crate::shell::limits::{Limited, STEP};
use crate::shell::program::Language;
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::text::is_known;

/// Names for the input, which a program may be given in place of a file.
const STDIN_NAMES: &[&str] = &["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];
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
    text: Option<Rc<Spanned>>,
    writers: Commands,
    original: Option<String>,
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
    pub(super) fn path_use(&self, word: &Spanned, access: Access) -> Limited<Option<PathUse>> {
        let mut path = self.absolute(&word.text);
        if access != Access::Delete && !self.files.links.is_empty() {
            path = self.files.links.get(&paths::tidy(&path)).cloned().unwrap_or(path);
        }
        self.budget.spend(2 * STEP + path.len())?;
        let is_stream = word.text == "-" || paths::is_stream_device(&path) || path.starts_with(PIPES);
        let is_file = !word.text.is_empty() && (access == Access::Delete || !is_stream);
        Ok(is_file.then(|| PathUse { access, span: word.span.clone(), ..sentinels::decode_path(&path) }))
    }

    /// The text of the file that `word` names, if the call has spelled it out.
    pub(super) fn contents(&self, word: &Spanned) -> Option<Rc<Spanned>> {
        if STDIN_NAMES.contains(&word.text.as_str()) {
            return self.stdin.clone();
        }
        self.file(word)?.text.clone()
    }

    fn file(&self, word: &Spanned) -> Option<&File> {
        (!self.files.written.is_empty()).then(|| self.files.written.get(&self.opened(&word.text))).flatten()
    }

    pub(super) fn was_written(&self, word: &Spanned) -> bool {
        self.file(word).is_some() || self.original(word).is_some()
    }

    /// Notes that `readers` take in whatever was written to the file in `word`.
    pub(super) fn consume(&mut self, word: &Spanned, readers: Commands) -> Limited {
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
                File {
                    text: Some(Rc::new(Spanned { text: output, span })),
                    writers: commands,
                    original: None,
                },
            );
        }
        name
    }

    /// Notes that `writers` put `text` in the file in `word`.
    pub(super) fn write(
        &mut self,
        word: &Spanned,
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
        self.budget.spend(text.len() + before.as_ref().map_or(0, |before| before.text.len()))?;
        // Text that came from a here-document is found there.
        let command = self.effects.commands.get(writers.start).map_or(&word.span, |command| &command.span);
        let span = self
            .files
            .last_here
            .clone()
            .filter(|here| here.len() == text.len())
            .unwrap_or_else(|| command.clone());
        let text = match before {
            Some(before) => Some(Spanned { text: format!("{}{text}", before.text), span }),
            None => content.is_some().then(|| Spanned { text: text.to_owned(), span }),
        };
        self.files
            .written
            .insert(self.opened(&word.text), File { text: text.map(Rc::new), writers, original: None });
        Ok(Some(PathUse { content: content.map(Content::Shell), append, ..path }))
    }

    /// Notes that `writers` change the file in `word` in some way, perhaps not its text.
    pub(super) fn change(&mut self, word: &Spanned, writers: Commands) {
        if is_known(&word.text) {
            let path = self.opened(&word.text);
            self.files.written.entry(path).or_insert(File { text: None, writers, original: None });
        }
    }

    /// Notes that the file in `word` is a copy of `original`, or a symbolic link to it.
    pub(super) fn duplicate(&mut self, word: &Spanned, original: &str, is_link: bool) {
        let path = self.opened(&word.text);
        if let Some(file) = self.files.written.get_mut(&path) {
            file.original = Some(original.to_owned());
        }
        if is_link {
            let directory = path.rsplit_once('/').map_or("/", |(directory, _)| directory);
            self.files.links.insert(path.clone(), paths::tidy(&paths::join(directory, original)));
        }
    }

    /// What the file in `word` is a copy of, or a link to.
    pub(super) fn original(&self, word: &Spanned) -> Option<&str> {
        self.files.written.get(&paths::tidy(&self.absolute(&word.text)))?.original.as_deref()
    }
}
