//! Interprets the code that a command runs: a wrapped command, shell text, a script or inline code.

use std::mem;
use std::rc::Rc;

use super::Interpreter;
use super::command::StartedCommand;
use super::variables::{ARGUMENTS, CWD, SavedVariables};
use crate::effects::PathUse;
use crate::paths;
use crate::shell::inline::{self, InlineContext, InlineEffect};
use crate::shell::limits::Limited;
use crate::shell::program::{Language, Role};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::split_name;
use crate::text::UNKNOWN;

impl Interpreter<'_> {
    /// Interprets whatever `started` runs. Returns whether the nested commands produce all of the output of `started`.
    pub(super) fn run_nested(&mut self, started: &StartedCommand) -> Limited<bool> {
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
        self.run_via(&starter, |shell| {
            shell.run_settings(started)?;
            if let Some(command) = &program.stands_for {
                let mut words: Vec<_> =
                    command.split(' ').map(|text| started.words[0].with_text(text)).collect();
                words.extend_from_slice(&started.words[started.words.len() - arguments.words_after..]);
                shell.start(&words, &started.span)
            } else if program.feeds {
                shell.run_xargs(started)
            } else {
                shell.run_arguments(started)
            }
        })?;
        let is_shell =
            matches!(program.language, None | Some(Language::Shell | Language::PowerShell | Language::Cmd));
        Ok(is_shell && self.effects.commands.len() > before)
    }

    fn run_arguments(&mut self, started: &StartedCommand) -> Limited {
        let arguments = &started.arguments;
        let mut texts: Vec<_> = arguments.in_role(Role::Shell).cloned().collect();
        if arguments.joins_shell_text() {
            // `Start-Process` has its own parameter names among the command's words, so remove those names.
            let own = arguments.entry.program.values.get(&Role::Shell);
            texts.retain(|word| !own.is_some_and(|names| names.contains(&word.text)));
            texts = Spanned::join(&texts, " ").into_iter().collect();
        }
        let command = arguments.command.as_slice();
        match texts.as_slice() {
            [] if command.is_empty() => self.run_code(started),
            // Shell text is followed by more arguments, as in `env -S 'rm -r' dir`.
            [text] if !command.is_empty() => {
                let rest = command.iter().map(|word| word.text.clone()).collect();
                self.in_sh(|shell| shell.evaluate_with(&text.text, text, rest))
            }
            [] => {
                self.start_wrapped(command)?;
                // After an unknown option, the first word may be that option's value, and the second word the program.
                let [first, second, ..] = command else { return Ok(()) };
                let is_value = arguments.command_may_be_value && !self.has_table(&first.text);
                if is_value && self.has_table(&second.text) {
                    self.start_wrapped(&command[1..])
                } else {
                    Ok(())
                }
            }
            _ => texts.iter().try_for_each(|text| self.evaluate_in_child(text)),
        }
    }

    /// Starts a wrapped command, after applying any `NAME=value` words before it.
    pub(super) fn start_wrapped(&mut self, words: &[Spanned]) -> Limited {
        let is_assignment = |word: &&Spanned| {
            word.text == "-"
                || matches!(split_name(&word.text), (name, rest) if !name.is_empty() && rest.starts_with('='))
        };
        let (assignments, words) = words.split_at(words.iter().take_while(is_assignment).count());
        let mut shadowed = SavedVariables::new();
        for assignment in assignments {
            self.assign_for_command(&assignment.text, &mut shadowed)?;
        }
        match words {
            // Some wrappers pass a single word with spaces to a shell. Assume that all do, since the others would fail.
            [text] if text.text.contains(' ') => self.evaluate_in_child(text)?,
            [first, .., last] => self
                .start(words, &(first.span.start.min(last.span.start)..last.span.end.max(first.span.end)))?,
            [only] => self.start(words, &only.span)?,
            [] => {}
        }
        self.variables.restore(shadowed);
        Ok(())
    }

    /// Runs the code that an interpreter is given: in its arguments, in a file or on its input.
    fn run_code(&mut self, started: &StartedCommand) -> Limited {
        let arguments = &started.arguments;
        let Some(language) = arguments.entry.program.language else { return Ok(()) };
        let operands = arguments.positional.iter().filter(|(role, _)| *role == Role::Text);
        let mut rest: Vec<_> = operands.map(|(_, word)| word.text.clone()).collect();
        let separator = if matches!(language, Language::PowerShell | Language::Cmd) { " " } else { "\n" };
        let inline = Spanned::join(&arguments.in_role(Role::Code).cloned().collect::<Vec<_>>(), separator);
        let encoded = arguments.in_role(Role::Encoded).next().map(super::output::decoded_command);
        let script = arguments.in_role(Role::Script).next();
        let (name, code) = match (inline.filter(|code| code.text != "-").or(encoded), script) {
            // In `sh -c TEXT NAME`, the first word after the text becomes `$0`.
            (Some(code), _) if language == Language::Shell && !rest.is_empty() => {
                (Some(rest.remove(0)), Some(Rc::new(code)))
            }
            (Some(code), _) => (None, Some(Rc::new(code))),
            (None, Some(script)) => (Some(script.text.clone()), self.contents(script)),
            (None, None) => (None, self.stdin.clone()),
        };
        let Some(code) = code else { return Ok(()) };
        // If the code came from standard input, clear that input while it runs. Otherwise a shell inside it would run
        // the same code again.
        let input = self.stdin.take_if(|input| Rc::ptr_eq(input, &code));
        match language {
            Language::Shell | Language::PowerShell | Language::Cmd => {
                let key = script
                    .map_or_else(|| format!("shell {}", started.index), |script| self.absolute(&script.text));
                self.in_scope(&key, None, |shell| {
                    shell.in_child_shell(language, rest, |shell| {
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
    fn in_child_shell(
        &mut self,
        language: Language,
        arguments: Vec<String>,
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited {
        let outer = mem::replace(&mut self.language, language);
        self.variables.depth += 1;
        self.subshell(|shell| {
            shell.variables.set(ARGUMENTS, arguments);
            body(shell)
        })?;
        self.variables.depth -= 1;
        self.language = outer;
        Ok(())
    }

    /// Runs `body` in a new POSIX shell without arguments, as `sh -c` would.
    pub(super) fn in_sh(&mut self, body: impl FnOnce(&mut Self) -> Limited) -> Limited {
        self.in_child_shell(Language::Shell, Vec::new(), body)
    }

    pub(super) fn evaluate_in_child(&mut self, code: &Spanned) -> Limited {
        self.in_sh(|shell| shell.evaluate(code))
    }

    /// Runs `code` with `arguments` added to its last command, as an alias is run.
    pub(super) fn evaluate_with(&mut self, name: &str, code: &Spanned, arguments: Vec<String>) -> Limited {
        let rest = if self.language == Language::Shell { "\"$@\"" } else { "$args" };
        let code = code.with_text(format!("{} {rest}", code.text));
        self.in_scope(name, Some(arguments), |shell| shell.evaluate(&code))
    }

    /// Interprets a script that the call itself wrote, or a known program after an unknown word, as in `$SUDO rm x`.
    /// Returns `false` if `started` is neither.
    pub(super) fn run_by_path(&mut self, started: &StartedCommand) -> Limited<bool> {
        let (path, rest) = (&started.words[0], &started.words[1..]);
        // An unknown word may be empty or a wrapper, as `$SUDO` is.
        if path.text == UNKNOWN.to_string() && rest.first().is_some_and(|next| self.has_table(&next.text)) {
            return self.run_via(&path.text, |shell| shell.start_wrapped(rest)).map(|()| true);
        }
        if !path.text.contains(['/', '\\']) || !self.was_written(path) {
            return Ok(false);
        }
        if let Some(original) = self.original(path).filter(|original| self.has_table(original)) {
            let renamed = path.with_text(paths::file_name(original));
            let words: Vec<_> = [renamed].into_iter().chain(rest.iter().cloned()).collect();
            return self.run_via(&path.text, |shell| shell.start(&words, &started.span)).map(|()| true);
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
        self.in_scope(&key, None, |shell| {
            shell.run_via(&path.text, |shell| shell.start(&words, &started.span))
        })?;
        Ok(true)
    }

    fn run_inline(&mut self, index: usize, language: Language, code: &Spanned, args: &[String]) -> Limited {
        let (home, temp) = (&self.value("HOME"), self.context.temp);
        let context = InlineContext { home, temp, arguments: args, budget: self.budget };
        let effects = inline::effects(&code.text, language, &context)?;
        let word = |text| code.with_text(text);
        self.subshell(|shell| {
            for effect in effects {
                match effect {
                    InlineEffect::Run { words, directory } => shell.in_sh(|shell| {
                        directory.iter().try_for_each(|path| shell.move_to(path))?;
                        shell.start_wrapped(&words.into_iter().map(word).collect::<Vec<_>>())
                    })?,
                    InlineEffect::ChangeDirectory(path) => shell.move_to(&path)?,
                    InlineEffect::Access(file) => {
                        let Some(mut used) = shell.path_use(&word(file.path), file.access)? else { continue };
                        used.recursive |= file.recursive;
                        used.truncates = file.truncates || (file.content.is_some() && !file.append);
                        let path = PathUse { append: file.append, content: file.content, ..used };
                        shell.effects.commands[index].paths.push(path);
                    }
                }
            }
            Ok(())
        })
    }
}
