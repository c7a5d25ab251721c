//! What a command runs in its turn: a wrapped command, shell text, a script or inline code.

use std::mem;
use std::rc::Rc;

use super::Shell;
use super::command::Started;
use super::variables::{ARGUMENTS, CWD, Saved};
use crate::effects::PathUse;
use crate::paths;
use crate::shell::inline::{self, Action, Touch};
use crate::shell::limits::Limited;
use crate::shell::program::{Language, Role};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::split_name;
use crate::text::UNKNOWN;

impl Shell<'_> {
    /// Follows all that `started` runs. Returns whether what that prints is all that it prints.
    pub(super) fn run_nested(&mut self, started: &Started) -> Limited<bool> {
        let arguments = &started.arguments;
        let program = &arguments.entry.program;
        let subcommands = arguments.entry.name.find(' ').map_or("", |space| &arguments.entry.name[space..]);
        let mut starter =
            sentinels::escape_sentinels(&self.effects.commands[started.index].program) + subcommands;
        if program.language.is_some() && arguments.has("-c") {
            starter.push_str(" -c");
        }
        if program.elsewhere {
            self.variables.set_one(CWD, UNKNOWN);
        }
        let before = self.effects.commands.len();
        self.through(&starter, |shell| {
            shell.run_settings(started)?;
            if let Some(command) = &program.stands_for {
                let span = &started.words[0].span;
                let words = command.split(' ').map(|text| Spanned::new(text, span));
                shell.start(
                    &words
                        .chain(started.words[started.words.len() - arguments.words_after..].iter().cloned())
                        .collect::<Vec<_>>(),
                    &started.span,
                )
            } else if program.feeds {
                shell.feed(started)
            } else {
                shell.run_arguments(started)
            }
        })?;
        let is_shell =
            matches!(program.language, None | Some(Language::Shell | Language::PowerShell | Language::Cmd));
        Ok(is_shell && self.effects.commands.len() > before)
    }

    fn run_arguments(&mut self, started: &Started) -> Limited {
        let arguments = &started.arguments;
        let mut texts: Vec<_> = arguments.in_role(Role::Shell).cloned().collect();
        if arguments.entry.program.operands.slots.contains(&(Role::Shell, true)) {
            // `Start-Process` names its parameters in the midst of the command.
            let own = arguments.entry.program.values.get(&Role::Shell);
            texts.retain(|word| !own.is_some_and(|names| names.contains(&word.text)));
            texts = Spanned::join(&texts, " ").into_iter().collect();
        }
        let command = arguments.command.as_slice();
        match texts.as_slice() {
            [] if command.is_empty() => self.run_code(started),
            // As in `env -S 'rm -r' dir`.
            [text] if !command.is_empty() => {
                let rest = command.iter().map(|word| word.text.clone()).collect();
                self.child(Language::Shell, None, |shell| shell.evaluate_with(&text.text, text, rest))
            }
            [] => {
                self.start_wrapped(command)?;
                let is_listed = |word: &Spanned| self.identify(&word.text).1.is_some();
                let may_be_value = arguments.command_in_doubt;
                match command {
                    [first, second, ..] if may_be_value && !is_listed(first) && is_listed(second) => {
                        self.start_wrapped(&command[1..])
                    }
                    _ => Ok(()),
                }
            }
            _ => texts
                .iter()
                .try_for_each(|text| self.child(Language::Shell, None, |shell| shell.evaluate(text))),
        }
    }

    /// Starts a command that another hands over, after any `NAME=value` before it.
    pub(super) fn start_wrapped(&mut self, words: &[Spanned]) -> Limited {
        let is_assignment = |word: &&Spanned| {
            word.text == "-"
                || matches!(split_name(&word.text), (name, rest) if !name.is_empty() && rest.starts_with('='))
        };
        let (assignments, words) = words.split_at(words.iter().take_while(is_assignment).count());
        let mut hidden = Saved::new();
        assignments
            .iter()
            .try_for_each(|assignment| self.assign_for_command(&assignment.text, &mut hidden))?;
        match words {
            // Some wrappers give a lone word to a shell, and the others would fail on it.
            [text] if text.text.contains(' ') => {
                self.child(Language::Shell, None, |shell| shell.evaluate(text))?
            }
            [first, .., last] => self
                .start(words, &(first.span.start.min(last.span.start)..last.span.end.max(first.span.end)))?,
            [only] => self.start(words, &only.span)?,
            [] => {}
        }
        self.variables.restore(hidden);
        Ok(())
    }

    /// Runs the code that an interpreter is given: in its arguments, in a file or on its input.
    fn run_code(&mut self, started: &Started) -> Limited {
        let arguments = &started.arguments;
        let Some(language) = arguments.entry.program.language else { return Ok(()) };
        let mut rest: Vec<_> = arguments
            .positions
            .iter()
            .filter(|(role, _)| *role == Role::Text)
            .map(|(_, word)| word.text.clone())
            .collect();
        let separator = if matches!(language, Language::PowerShell | Language::Cmd) { " " } else { "\n" };
        let inline = Spanned::join(&arguments.in_role(Role::Code).cloned().collect::<Vec<_>>(), separator);
        let encoded = arguments.in_role(Role::Encoded).next().map(super::output::decoded_command);
        let script = arguments.in_role(Role::Script).next();
        let (name, code) = match (inline.filter(|code| code.text != "-").or(encoded), script) {
            // The first word after a shell's text becomes `$0`.
            (Some(code), _) => (
                (language == Language::Shell && !rest.is_empty()).then(|| rest.remove(0)),
                Some(Rc::new(code)),
            ),
            (None, Some(script)) => (Some(script.text.clone()), self.contents(script)),
            (None, None) => (None, self.stdin.clone()),
        };
        let Some(code) = code else { return Ok(()) };
        let input = self.stdin.take_if(|input| Rc::ptr_eq(input, &code));
        match language {
            Language::Shell | Language::PowerShell | Language::Cmd => {
                let key = script
                    .map_or_else(|| format!("shell {}", started.index), |script| self.absolute(&script.text));
                self.entering(&key, None, |shell| {
                    shell.child(language, Some(rest), |shell| {
                        shell.variables.set_one("0", name.unwrap_or_else(|| started.words[0].text.clone()));
                        shell.evaluate(&code)
                    })
                })?;
            }
            _ => self.run_inline(started.index, language, &code, &rest)?,
        }
        self.stdin = input.or(self.stdin.take());
        Ok(())
    }

    /// Runs `body` in a new shell, which sees only exported variables.
    pub(super) fn child(
        &mut self,
        language: Language,
        arguments: Option<Vec<String>>,
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited {
        let outer = mem::replace(&mut self.language, language);
        self.variables.shell += 1;
        self.subshell(|shell| {
            shell.variables.set(ARGUMENTS, arguments.unwrap_or_default());
            body(shell)
        })?;
        self.variables.shell -= 1;
        self.language = outer;
        Ok(())
    }

    /// Runs `code` with `arguments` added to its last command, as an alias is run.
    pub(super) fn evaluate_with(&mut self, name: &str, code: &Spanned, arguments: Vec<String>) -> Limited {
        let rest = if self.language == Language::Shell { "\"$@\"" } else { "$args" };
        let code = Spanned { text: format!("{} {rest}", code.text), span: code.span.clone() };
        self.entering(name, Some(arguments), |shell| shell.evaluate(&code))
    }

    /// Follows a program that has no table because it is a script that the call wrote, or unknown.
    pub(super) fn run_by_path(&mut self, started: &Started) -> Limited<bool> {
        let (path, rest) = (&started.words[0], &started.words[1..]);
        // An unknown word may be empty or a wrapper, as `$SUDO` is.
        if path.text == UNKNOWN.to_string()
            && rest.first().is_some_and(|next| self.identify(&next.text).1.is_some())
        {
            return self.through(&path.text, |shell| shell.start_wrapped(rest)).map(|()| true);
        }
        if !path.text.contains(['/', '\\']) || !self.was_written(path) {
            return Ok(false);
        }
        if let Some(original) = self.original(path).filter(|original| self.identify(original).1.is_some()) {
            let renamed = path.with_text(paths::file_name(original));
            let words: Vec<_> = [renamed].into_iter().chain(rest.iter().cloned()).collect();
            return self.through(&path.text, |shell| shell.start(&words, &started.span)).map(|()| true);
        }
        let contents = self.contents(path);
        let first_line = contents.as_ref().and_then(|contents| contents.text.lines().next());
        let interpreter = match first_line.and_then(|line| line.strip_prefix("#!")) {
            Some(interpreter) => interpreter,
            None if path.text.ends_with(".ps1") => "pwsh -File",
            None if contents.is_some() || path.text.ends_with(".sh") => "sh",
            None => return Ok(false),
        };
        let words = interpreter.split_whitespace().map(|text| path.with_text(text));
        let words: Vec<_> = words.chain(started.words.iter().cloned()).collect();
        let key = format!("#! {}", self.absolute(&path.text));
        self.entering(&key, None, |shell| {
            shell.through(&path.text, |shell| shell.start(&words, &started.span))
        })?;
        Ok(true)
    }

    fn run_inline(
        &mut self,
        index: usize,
        language: Language,
        code: &Spanned,
        arguments: &[String],
    ) -> Limited {
        let (home, temp) = (&self.value("HOME"), self.context.temp);
        let surroundings = inline::Surroundings { home, temp, arguments, budget: self.budget };
        let actions = inline::actions(&code.text, language, &surroundings)?;
        let word = |text| code.with_text(text);
        self.subshell(|shell| {
            for action in actions {
                match action {
                    Action::Run { words, directory } => shell.child(Language::Shell, None, |shell| {
                        directory.iter().try_for_each(|path| shell.move_to(path))?;
                        shell.start_wrapped(&words.into_iter().map(word).collect::<Vec<_>>())
                    })?,
                    Action::ChangeDirectory(path) => shell.move_to(&path)?,
                    Action::Touch(Touch { path, access, recursive, append, content }) => {
                        let path = shell.path_use(&word(path), access)?;
                        let path = path.map(|path| PathUse {
                            recursive: recursive || path.recursive,
                            append,
                            content,
                            ..path
                        });
                        shell.effects.commands[index].paths.extend(path);
                    }
                }
            }
            Ok(())
        })
    }
}
