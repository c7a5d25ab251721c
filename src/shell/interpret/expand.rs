//! Turns words into arguments: braces, `~`, variables, substitutions, splitting and wildcards.

use std::mem;
use std::rc::Rc;

use super::braces::{self, Piece};
use super::{Interpreter, UNKNOWN_LINE};
use crate::effects::Sink;
use crate::paths;
use crate::shell::limits::{Limited, STEP_COST, check_word_count};
use crate::shell::program::Language;
use crate::shell::sentinels::{self, ELEMENT, NUMBER};
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{self, Node, Part, split_name};

pub const DEFAULT_SEPARATORS: &str = " \t\n";

/// Builds the fields (POSIX's term for the resulting arguments) that one word expands to.
#[derive(Default)]
pub struct Fields {
    done: Vec<String>,
    current: Option<String>,
    /// The characters of `$IFS`. With `None`, nothing is split, as in an assignment.
    separators: Option<String>,
    /// Whether an unquoted `*`, `?` or `[` is a wildcard.
    wildcards: bool,
    /// Whitespace has just ended a field, so a separator that follows it does not add an empty field.
    after_blank: bool,
}

impl Fields {
    pub fn splitting(separators: &str) -> Self {
        Self { separators: Some(separators.to_owned()), wildcards: true, ..Self::default() }
    }

    pub fn splits(&self) -> bool {
        self.separators.is_some()
    }

    pub fn literal(&mut self, text: &str) {
        self.current.get_or_insert_default().push_str(text);
    }

    fn bare(&mut self, text: &str) {
        if self.wildcards && text.contains(['*', '?', '[']) {
            self.current.get_or_insert_default().extend(text.chars().map(sentinels::wildcard));
        } else {
            self.literal(text);
        }
    }

    /// Adds the result of an expansion, which is split unless it is quoted.
    pub fn expanded(&mut self, text: &str, quoted: bool) {
        if quoted {
            return self.literal(text);
        }
        let Some(separators) = self.separators.take() else { return self.bare(text) };
        for chunk in text.split_inclusive(|character| separators.contains(character)) {
            let field = chunk.trim_end_matches(|character| separators.contains(character));
            if !field.is_empty() {
                self.bare(field);
            }
            match &chunk[field.len()..] {
                "" => {}
                " " | "\t" | "\n" => self.after_blank |= self.end_field(),
                _ => {
                    if !self.end_field() && !self.after_blank {
                        self.done.push(String::new());
                    }
                    self.after_blank = false;
                }
            }
        }
        self.separators = Some(separators);
    }

    /// Ends one element of `$@` or of an array.
    pub fn next_element(&mut self) {
        match self.separators {
            Some(_) => drop(self.end_field()),
            None => self.literal(" "),
        }
    }

    /// Ends the current field, and returns whether there was one.
    fn end_field(&mut self) -> bool {
        self.current.take().map(|field| self.done.push(sentinels::unmark_unclosed_brackets(field))).is_some()
    }

    pub fn finish(mut self) -> Vec<String> {
        self.end_field();
        self.done
    }
}

impl Interpreter<'_> {
    pub(super) fn expand_all(&mut self, words: &[syntax::Word]) -> Limited<Vec<Spanned>> {
        let mut arguments = Vec::new();
        for word in words {
            self.expand(word, &mut arguments)?;
        }
        Ok(arguments)
    }

    /// Expands `word`, and adds the resulting arguments to `arguments`.
    pub(super) fn expand(&mut self, word: &syntax::Word, arguments: &mut Vec<Spanned>) -> Limited {
        let is_plain = |text: &&str| !text.contains(['{', '~', '*', '?', '[']);
        if let Some(text) = word.bare().filter(is_plain) {
            arguments.push(Spanned::new(text, &word.span));
            return self.budget.spend(STEP_COST + text.len());
        }
        for pieces in braces::expand(&word.parts, self.budget)? {
            let mut fields = Fields::splitting(self.separators());
            self.pieces(pieces.into_iter(), &mut fields)?;
            let fields = fields.finish();
            check_word_count(arguments.len() + fields.len())?;
            for text in fields {
                self.budget.spend(STEP_COST)?;
                arguments.push(Spanned::new(text, &word.span));
            }
        }
        Ok(())
    }

    /// Expands without splitting or wildcards, as for an assignment or a here-document.
    pub(super) fn expand_whole(&mut self, parts: &[Part]) -> Limited<String> {
        self.one_field(parts, Fields::default())
    }

    /// Expands to one pattern, with sentinels for its unquoted wildcards.
    pub(super) fn expand_pattern(&mut self, parts: &[Part]) -> Limited<String> {
        self.one_field(parts, Fields { wildcards: true, ..Fields::default() })
    }

    fn one_field(&mut self, parts: &[Part], mut fields: Fields) -> Limited<String> {
        self.pieces(parts.iter().map(Piece::of), &mut fields)?;
        Ok(fields.finish().pop().unwrap_or_default())
    }

    pub(super) fn separators(&self) -> &str {
        if self.language != Language::Shell {
            // PowerShell passes objects. The analysis models each object as one line.
            return "\n";
        }
        let values = self.variables.get("IFS").and_then(|values| values.first());
        let is_usable = |separators: &&String| separators.len() <= 16 && crate::text::is_known(separators);
        values.filter(is_usable).map_or(DEFAULT_SEPARATORS, String::as_str)
    }

    fn pieces<'p>(
        &mut self,
        pieces: impl ExactSizeIterator<Item = Piece<'p>>,
        fields: &mut Fields,
    ) -> Limited {
        let count = pieces.len();
        for (index, piece) in pieces.enumerate() {
            match piece {
                Piece::Bare(text) => {
                    self.budget.spend(1 + text.len())?;
                    let rest = if index == 0 { self.tilde(&text, count == 1, fields) } else { &text };
                    fields.bare(rest);
                }
                Piece::Other(part) => self.part(part, fields)?,
            }
        }
        Ok(())
    }

    /// Expands the default in `${name:-default}`, whose own unquoted text is split too.
    pub(super) fn expand_default(&mut self, parts: &[Part], fields: &mut Fields) -> Limited {
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Bare(text) if index == 0 => {
                    self.budget.spend(text.len())?;
                    let rest = self.tilde(text, parts.len() == 1, fields);
                    fields.expanded(rest, false);
                }
                _ => self.part(part, fields)?,
            }
        }
        Ok(())
    }

    /// Expands a `~` at the start of `text` or after its `name=`, and returns what is left.
    fn tilde<'t>(&self, text: &'t str, ends_word: bool, fields: &mut Fields) -> &'t str {
        let (name, after) = split_name(text);
        let start = if !name.is_empty() && after.starts_with('=') { name.len() + 1 } else { 0 };
        let Some(rest) = text[start..].strip_prefix('~') else { return text };
        let Some(end) = rest.find('/').or(ends_word.then_some(rest.len())) else { return text };
        let directory = match &rest[..end] {
            "" => self.value("HOME"),
            "+" => self.value("PWD"),
            "-" => self.value("OLDPWD"),
            user => match paths::expand_user_tilde(&format!("~{user}"), self.context.home) {
                unchanged if unchanged.starts_with('~') => return text,
                home => home,
            },
        };
        fields.literal(&text[..start]);
        fields.literal(&directory);
        &rest[end..]
    }

    fn part(&mut self, part: &Part, fields: &mut Fields) -> Limited {
        match part {
            Part::Bare(text) | Part::Quoted(text) => {
                self.budget.spend(1 + text.len())?;
                fields.expanded(text, matches!(part, Part::Quoted(_)));
            }
            Part::Parameter { parameter, quoted } => self.parameter(parameter, *quoted, fields)?,
            Part::Substitution { body, quoted } => {
                let output = self.capture(|shell| shell.substitute(body))?;
                self.flow.expanded.append(&mut self.flow.captured);
                fields.expanded(output.trim_end_matches('\n'), *quoted);
            }
            Part::Process { body, receives } => fields.literal(&self.process(body, *receives)?),
            Part::Arithmetic(parts) => {
                let _depth = self.budget.descend()?;
                let sum = self.expand_whole(parts)?;
                let number =
                    sum.trim().parse::<u32>().map_or_else(|_| NUMBER.into(), |number| number.to_string());
                fields.literal(&number);
            }
            Part::Array(words) => {
                let _depth = self.budget.descend()?;
                fields.literal(&ELEMENT.to_string());
                for element in self.expand_all(words)? {
                    fields.literal(&format!("{}{ELEMENT}", element.text));
                }
            }
        }
        Ok(())
    }

    /// Runs a substitution. `$(<file)` prints the file.
    fn substitute(&mut self, body: &Node) -> Limited {
        match body {
            Node::Simple(simple) if simple.words.is_empty() && simple.assignments.is_empty() => self
                .redirected(&simple.redirects, |shell| {
                    let input = shell.stdin.clone();
                    shell.flow.output.append(&mut shell.flow.input);
                    shell.print(input.as_ref().map_or(UNKNOWN_LINE, |input| &input.text))
                }),
            _ => self.run(body),
        }
    }

    /// Runs a process substitution, and returns the name of its pipe.
    fn process(&mut self, body: &Node, receives: bool) -> Limited<String> {
        let start = self.effects.commands.len();
        let input = receives.then(|| Rc::new(Spanned { text: UNKNOWN_LINE.to_owned(), span: 0..0 }));
        let outer = mem::replace(&mut self.stdin, input);
        let output = self.capture(|shell| shell.run(body))?;
        self.stdin = outer;
        let pipe = self.open_pipe(output, self.commands_since(start), receives);
        let origins = mem::take(&mut self.flow.captured);
        self.deliver(&origins, Sink::Program);
        self.hold(&pipe, origins);
        Ok(pipe)
    }
}
