//! Works out what programs print, from the `prints` key of their tables.

use super::{Interpreter, UNKNOWN_LINE, search};
use crate::paths;
use crate::shell::limits::Limited;
use crate::shell::options::Arguments;
use crate::shell::program::{Prints, Role, Style};
use crate::shell::sentinels::{self, DOTGLOB, NUMBER, SOME_NAMES, STAR, SUBTREE};
use crate::shell::spanned::Spanned;
use crate::shell::syntax::escapes::from_base64;
use crate::text::UNKNOWN;

impl Interpreter<'_> {
    /// What a command prints, or `None` where its table doesn't say.
    pub(super) fn output(&mut self, arguments: &Arguments) -> Limited<Option<String>> {
        let Some(prints) = arguments.entry.program.prints else { return Ok(None) };
        let named = arguments.values.iter().filter(|(role, _)| *role == Role::Name);
        let operands: Vec<_> =
            named.chain(&arguments.positional).map(|(_, word)| word.text.as_str()).collect();
        let first = operands.first().copied();
        let line = match prints {
            Prints::Input => return self.input(arguments).map(Some),
            Prints::Environment
                if !arguments.command.is_empty() || arguments.in_role(Role::Shell).next().is_some() =>
            {
                return Ok(None);
            }
            Prints::Unknown | Prints::Changed | Prints::Environment => None,
            Prints::Matches if search::line_pattern(arguments).is_none() => None,
            Prints::Matches => Some(self.matching_files(arguments)?),
            Prints::Nothing => return Ok(Some(String::new())),
            Prints::Lines => {
                let names = selected_names(arguments);
                let input = self.input(arguments)?;
                self.budget.spend(names.len() * input.len())?;
                let lines = input.lines().flat_map(|line| names.iter().map(|name| narrowed(line, name)));
                Some(lines.collect::<Vec<_>>().join("\n"))
            }
            Prints::Base64 => from_base64(&self.input(arguments)?).and_then(as_text),
            Prints::Hex => hex(&self.input(arguments)?).and_then(as_text),
            Prints::Reversed => {
                let reversed = |line: &str| line.chars().rev().collect::<String>();
                Some(self.input(arguments)?.lines().map(reversed).collect::<Vec<_>>().join("\n"))
            }
            Prints::Operands => Some(operands.join(" ")),
            Prints::Joined => Some(operands.join("/")),
            Prints::Listing => Some(listing(&operands)),
            Prints::Files => Some(self.files_below(arguments)?),
            Prints::Absolute => Some(paths::tidy(&self.absolute(first.unwrap_or(".")))),
            Prints::Dirname => first.map(dirname),
            Prints::Basename => first.map(|path| {
                let name = paths::file_name(path).replace(SUBTREE, &STAR.to_string());
                operands.get(1).and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(&name).to_owned()
            }),
            Prints::Location => first.map(|name| format!("/usr/bin/{}", paths::file_name(name))),
            Prints::Temporary => Some(self.temporary(arguments)),
            Prints::Stamp => Some(NUMBER.into()),
            Prints::User => Some(self.value("USER")),
        };
        Ok(Some(line.map_or_else(|| UNKNOWN_LINE.to_owned(), |line| line + "\n")))
    }

    /// The text of the files that a command reads, or its standard input if it reads no file.
    fn input(&self, arguments: &Arguments) -> Limited<String> {
        let mut sources: Vec<_> = arguments.in_role(Role::Read).map(|file| self.contents(file)).collect();
        if sources.is_empty() {
            sources.push(self.stdin.clone());
        }
        let texts = sources.iter().map(|source| source.as_ref().map_or(UNKNOWN_LINE, |source| &source.text));
        texts.map(|text| self.budget.spend(text.len()).map(|()| text)).collect()
    }

    fn files_below(&self, arguments: &Arguments) -> Limited<String> {
        let filter = arguments.in_role(Role::Filter).next().map(|filter| sentinels::pattern(&filter.text));
        let recursive = arguments.entry.program.recursive;
        let mut lines = Vec::new();
        for word in arguments.in_role(Role::Name) {
            let directory = &sentinels::pattern(word.text.trim_end_matches('/'));
            let (parent, last) = directory.rsplit_once('/').unwrap_or((".", directory));
            let line = match (&filter, recursive) {
                (None, false) if sentinels::is_pattern(last) => directory.to_owned(),
                (None, true) if sentinels::is_pattern(last) => {
                    format!("{parent}/{DOTGLOB}{STAR}{STAR}/{last}")
                }
                (None, false) if names_a_file(last) => format!("{directory}\n{directory}/{DOTGLOB}{STAR}"),
                (None, false) => format!("{directory}/{DOTGLOB}{STAR}"),
                (None, true) => format!("{directory}/{SUBTREE}"),
                (Some(filter), false) => format!("{directory}/{DOTGLOB}{filter}"),
                (Some(filter), true) => format!("{directory}/{DOTGLOB}{STAR}{STAR}/{filter}"),
            };
            self.budget.spend(line.len())?;
            lines.push(line);
        }
        Ok(lines.join("\n"))
    }

    /// Patterns for what `grep -l` prints: some of the given files, or some files below the given directories.
    fn matching_files(&self, arguments: &Arguments) -> Limited<String> {
        let mut filters = self.filters(arguments)?;
        if filters.is_empty() {
            filters.push(format!("{DOTGLOB}{STAR}{STAR}/{SOME_NAMES}"));
        }
        let mut lines = Vec::new();
        for word in arguments.in_role(Role::Name) {
            let path = word.text.trim_end_matches('/');
            let name = paths::file_name(path);
            let is_file = sentinels::is_pattern(name) || names_a_file(name.trim_start_matches('.'));
            if is_file || !arguments.entry.program.recursive {
                lines.push(narrowed(path, SOME_NAMES));
            } else {
                self.budget.spend(filters.iter().map(|filter| path.len() + filter.len()).sum())?;
                lines.extend(filters.iter().map(|filter| format!("{path}/{filter}")));
            }
        }
        Ok(lines.join("\n"))
    }

    /// A name that `mktemp` might choose.
    fn temporary(&mut self, arguments: &Arguments) -> String {
        self.files.named += 1;
        let template = arguments.positional.first().map(|(_, word)| word.text.as_str());
        let given =
            arguments.values.iter().find(|(role, _)| *role == Role::Name).map(|(_, word)| word.text.clone());
        let in_temp = template.is_none() || arguments.has("-t --tmpdir");
        let directory = given.unwrap_or_else(|| if in_temp { self.value("TMPDIR") } else { ".".to_owned() });
        let name = format!("{}{}", template.unwrap_or("tmp.XXXXXXXXX"), self.files.named);
        paths::tidy(&paths::join(&self.absolute(&directory), &name))
    }
}

/// Patterns for the names that a filter lets through. These can be worked out only for `Where-Object`.
fn selected_names(arguments: &Arguments) -> Vec<String> {
    let is_readable = arguments.entry.program.style == Style::Windows && !arguments.has("-not");
    let filters = arguments.in_role(Role::Filter).filter(|_| is_readable);
    // A filter that starts with a dot tests the file's extension.
    let names: Vec<String> = filters
        .map(|filter| {
            if filter.text.starts_with('.') { format!("{STAR}{}", filter.text) } else { filter.text.clone() }
        })
        .collect();
    if names.is_empty() { vec![SOME_NAMES.to_owned()] } else { names }
}

/// If `line` is a pattern for all the paths in a directory, narrows it to the paths that match `names`.
fn narrowed(line: &str, names: &str) -> String {
    match (line.strip_suffix(SUBTREE), line.strip_suffix(STAR)) {
        (Some(directory), _) => format!("{directory}{DOTGLOB}{STAR}{STAR}/{names}"),
        (_, Some(directory)) if directory.is_empty() || directory.ends_with(['/', DOTGLOB]) => {
            format!("{directory}{names}")
        }
        _ => line.to_owned(),
    }
}

/// What `ls` prints: the matches of a pattern, or the names in a directory.
fn listing(operands: &[&str]) -> String {
    match operands {
        [] | ["."] => STAR.into(),
        _ if operands.iter().all(|operand| sentinels::is_pattern(operand) || names_a_file(operand)) => {
            operands.join("\n")
        }
        _ => UNKNOWN.into(),
    }
}

fn names_a_file(path: &str) -> bool {
    !path.ends_with(['/', '.']) && paths::file_name(path).contains('.')
}

fn dirname(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        _ if path.ends_with(SUBTREE) => path.to_owned(),
        Some(("", _)) => "/".to_owned(),
        Some((directory, _)) => directory.to_owned(),
        None if path.contains(UNKNOWN) => UNKNOWN.into(),
        None => if path.starts_with('/') { "/" } else { "." }.to_owned(),
    }
}

/// The text of PowerShell's `-EncodedCommand`, which is Base64 of UTF-16.
pub fn decoded_command(encoded: &Spanned) -> Spanned {
    let text = from_base64(&encoded.text).and_then(|bytes| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
        Some(sentinels::escape_sentinels(&String::from_utf16(&units).ok()?))
    });
    encoded.with_text(text.unwrap_or_else(|| UNKNOWN.into()))
}

fn hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.replace([' ', '\n', '\r'], "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

/// Converts decoded bytes to text. A NUL counts as unknown, since shells differ in what they do with it.
fn as_text(bytes: Vec<u8>) -> Option<String> {
    String::from_utf8(bytes).ok().map(|text| sentinels::escape_sentinels(text.trim_end_matches('\n')))
}
