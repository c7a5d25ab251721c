//! A model of the files and links that the call itself has created so far.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::command::decode_if_known;
use super::{CommandRange, Interpreter};
use crate::effects::{Access, Content, PathUse, Span};
use crate::paths;
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::Language;
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::text::is_known;

/// File names that stand for standard input.
const STDIN_NAMES: &[&str] = &["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];
const PIPES: &str = "/dev/fd/";
/// How many leading directories of a path are checked for links.
const MAX_LINK_DEPTH: usize = 32;

#[derive(Default)]
pub struct FileModel {
    written: BTreeMap<String, WrittenFile>,
    /// Symbolic links, and where they lead.
    links: BTreeMap<String, String>,
    /// For the pipe of each `>(…)`, the commands that read from the pipe.
    readers: BTreeMap<String, CommandRange>,
    /// The span of the most recent here-document or here-string.
    pub last_here_document: Option<Span>,
    /// The file that standard input is redirected from.
    pub input_file: Option<String>,
    /// The number of pipes and temporary files so far, which gives each a distinct name.
    pub named: usize,
}

struct WrittenFile {
    text: Option<Rc<Spanned>>,
    writers: CommandRange,
    /// The path that this file is a copy of, or a link to.
    original: Option<String>,
}

impl Interpreter<'_> {
    /// Resolves `path` against the working directory and any links to directories that the call made.
    pub(super) fn absolute(&self, path: &str) -> String {
        let path = match self.language {
            Language::Shell => paths::join(self.cwd(), path),
            _ => paths::join(self.cwd(), &path.replace('\\', "/")),
        };
        if self.files.links.is_empty() {
            return path;
        }
        for (end, _) in path.match_indices('/').skip(1).take(MAX_LINK_DEPTH) {
            if let Some(target) = self.files.links.get(&paths::tidy(&path[..end])) {
                return format!("{target}{}", &path[end..]);
            }
        }
        path
    }

    /// The key of `path` in the model, after following a link that the call made.
    fn canonical(&self, path: &str) -> String {
        let path = paths::tidy(&self.absolute(path));
        self.files.links.get(&path).cloned().unwrap_or(path)
    }

    /// Builds the effect on the path in `word`. Returns `None` for streams, which are not files.
    pub(super) fn path_use(&self, word: &Spanned, access: Access) -> Limited<Option<PathUse>> {
        let mut path = self.absolute(&word.text);
        if access != Access::Delete && !self.files.links.is_empty() {
            path = self.files.links.get(&paths::tidy(&path)).cloned().unwrap_or(path);
        }
        self.budget.spend(2 * STEP_COST + path.len())?;
        let is_stream = word.text == "-" || paths::is_stream_device(&path) || path.starts_with(PIPES);
        let is_file = !word.text.is_empty() && (access == Access::Delete || !is_stream);
        Ok(is_file.then(|| PathUse { access, span: word.span.clone(), ..sentinels::decode_path(&path) }))
    }

    /// The text of the file that `word` names, if the call wrote it.
    pub(super) fn contents(&self, word: &Spanned) -> Option<Rc<Spanned>> {
        if STDIN_NAMES.contains(&word.text.as_str()) {
            return self.stdin.clone();
        }
        self.file(word)?.text.clone()
    }

    fn file(&self, word: &Spanned) -> Option<&WrittenFile> {
        if self.files.written.is_empty() { None } else { self.files.written.get(&self.canonical(&word.text)) }
    }

    pub(super) fn was_written(&self, word: &Spanned) -> bool {
        self.file(word).is_some() || self.original(word).is_some()
    }

    /// Records that the commands in `readers` receive the output of the commands that wrote the file in `word`.
    pub(super) fn record_read(&mut self, word: &Spanned, readers: CommandRange) -> Limited {
        let Some(file) = self.file(word) else { return Ok(()) };
        self.record_pipe(file.writers.clone(), readers)
    }

    /// Models the pipe of a process substitution as a file, and returns that file's name.
    pub(super) fn open_pipe(&mut self, output: String, commands: CommandRange, receives: bool) -> String {
        self.files.named += 1;
        let name = format!("{PIPES}{}", 62 + self.files.named);
        let span = self.effects.commands.last().map(|last| last.span.clone()).unwrap_or_default();
        if receives {
            self.files.readers.insert(name.clone(), commands);
        } else {
            let text = Some(Rc::new(Spanned { text: output, span }));
            self.files.written.insert(name.clone(), WrittenFile { text, writers: commands, original: None });
        }
        name
    }

    /// Records that `writers` put `text` in the file in `word`.
    pub(super) fn write(
        &mut self,
        word: &Spanned,
        text: &str,
        append: bool,
        writers: CommandRange,
    ) -> Limited<Option<PathUse>> {
        if let Some(readers) = self.files.readers.get(&word.text).cloned() {
            self.record_pipe(writers.clone(), readers)?;
        }
        let Some(path) = self.path_use(word, Access::Write)? else { return Ok(None) };
        let content = decode_if_known(text);
        let before = self.contents(word).filter(|_| append);
        self.budget.spend(text.len() + before.as_ref().map_or(0, |before| before.text.len()))?;
        // Point the text's span at the last here-document if their lengths agree, and else at the writing command.
        let command = self.effects.commands.get(writers.start).map_or(&word.span, |command| &command.span);
        let here_document = self.files.last_here_document.as_ref().filter(|here| here.len() == text.len());
        let span = here_document.unwrap_or(command).clone();
        let text = match before {
            Some(before) => Some(Spanned { text: format!("{}{text}", before.text), span }),
            None => content.is_some().then(|| Spanned { text: text.to_owned(), span }),
        };
        let file = WrittenFile { text: text.map(Rc::new), writers, original: None };
        self.files.written.insert(self.canonical(&word.text), file);
        Ok(Some(PathUse { content: content.map(Content::Shell), append, truncates: !append, ..path }))
    }

    /// Records that `writers` change the file in `word`, without knowing whether or how its text changes.
    pub(super) fn record_change(&mut self, word: &Spanned, writers: CommandRange) {
        if is_known(&word.text) {
            let path = self.canonical(&word.text);
            self.files.written.entry(path).or_insert(WrittenFile { text: None, writers, original: None });
        }
    }

    /// Records that the file in `word` is a copy of `original`, or a symbolic link to it.
    pub(super) fn record_copy(&mut self, word: &Spanned, original: &str, is_link: bool) {
        let path = self.canonical(&word.text);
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
