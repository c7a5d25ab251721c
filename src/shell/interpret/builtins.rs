//! The commands that are part of the shell's language, because they change its state.

use super::command::StartedCommand;
use super::expand::Fields;
use super::variables::{ARGUMENTS, CWD};
use super::{Interpreter, UNKNOWN_LINE, printf};
use crate::paths;
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::Role;
use crate::shell::sentinels::{self, NUMBER};
use crate::shell::spanned::Spanned;
use crate::shell::syntax::split_name;
use crate::text::UNKNOWN;

/// The stack of `pushd` is stored as a variable, under a name that no script can assign to.
const DIRECTORY_STACK: &str = "..";

/// Whether the arguments of `program` are assignments, which are not split.
pub fn declares(program: &str) -> bool {
    matches!(program, "export" | "declare" | "typeset" | "local" | "readonly")
}

impl Interpreter<'_> {
    /// Interprets the builtin `name`. Returns `false` if there is no such builtin.
    pub(super) fn builtin(&mut self, name: &str, started: &StartedCommand) -> Limited<bool> {
        let words = &started.words[1..];
        let operands: Vec<_> = started.arguments.positional.iter().map(|(_, word)| word).collect();
        match name {
            "cd" | "chdir" | "Set-Location" | "pushd" | "Push-Location" => {
                self.change_directory(name, started)?
            }
            "popd" | "Pop-Location" => self.pop_directory(),
            "echo" => self.print(&printf::echo(words))?,
            "printf" => self.printf(words)?,
            "eval" | "Invoke-Expression" => self.eval(name, started)?,
            "source" | "." => self.source(started)?,
            "read" => self.read(started, &operands),
            "mapfile" | "readarray" => self.map_file(operands.last().map_or("MAPFILE", |name| &name.text))?,
            "set" => self.set(words),
            "shift" => self.shift(operands.first().map_or(Some(1), |count| count.text.parse().ok()))?,
            "unset" => {
                for name in operands {
                    self.variables.set(split_name(&name.text).0, Vec::new());
                }
            }
            "let" => {
                for sum in operands {
                    self.variables.set_one(split_name(&sum.text).0, NUMBER);
                }
            }
            "getopts" if operands.len() > 1 => self.variables.set_one(&operands[1].text, UNKNOWN),
            "alias" => self.aliases.extend(operands.iter().filter_map(|word| {
                let (name, text) = word.text.split_once('=')?;
                Some((name.to_owned(), word.with_text(text)))
            })),
            "Set-Alias" => {
                if let [name, value] = started.arguments.all().map(|(_, word)| word).collect::<Vec<_>>()[..] {
                    self.aliases.insert(name.text.clone(), value.clone());
                }
            }
            "trap" if operands.len() > 1 && operands[0].text != "-" => self.traps.push(operands[0].clone()),
            "test" | "[" | "false" => self.note_test(words.iter().map(|word| word.text.as_str())),
            ":" | "true" | "exit" | "return" | "break" | "continue" | "wait" | "shopt" | "umask"
            | "unalias" | "getopts" | "trap" => {}
            _ if declares(name) => self.declare(name, started, &operands)?,
            _ => return Ok(false),
        }
        // A sourced file may do anything, but no other builtin changes a file itself.
        self.effects.commands[started.index].read_only = !matches!(name, "source" | ".");
        Ok(true)
    }

    fn change_directory(&mut self, name: &str, started: &StartedCommand) -> Limited {
        let from = self.cwd().to_owned();
        if matches!(name, "pushd" | "Push-Location") {
            let mut stack =
                self.variables.get(DIRECTORY_STACK).map(|stack| stack.to_vec()).unwrap_or_default();
            self.budget.spend(stack.iter().map(|directory| STEP_COST + directory.len()).sum())?;
            stack.push(from.clone());
            self.variables.set(DIRECTORY_STACK, stack);
        }
        let to = match started.arguments.all().next().map(|(_, word)| word.text.as_str()) {
            None => self.value("HOME"),
            Some("-") => self.value("OLDPWD"),
            Some(directory) => directory.to_owned(),
        };
        self.variables.set_one("OLDPWD", from);
        self.move_to(&to)
    }

    pub(super) fn move_to(&mut self, directory: &str) -> Limited {
        let directory = self.absolute(directory);
        self.budget.spend(self.cwd().len() + directory.len())?;
        self.variables.set_one(CWD, paths::tidy(&directory));
        Ok(())
    }

    fn pop_directory(&mut self) {
        let mut stack = self.variables.get(DIRECTORY_STACK).map(|stack| stack.to_vec()).unwrap_or_default();
        self.variables.set_one(CWD, stack.pop().unwrap_or_else(|| UNKNOWN.into()));
        self.variables.set(DIRECTORY_STACK, stack);
    }

    fn printf(&mut self, words: &[Spanned]) -> Limited {
        let (variable, words) = match words {
            [option, name, rest @ ..] if option.text == "-v" => (Some(&name.text), rest),
            [option, rest @ ..] if option.text == "--" => (None, rest),
            _ => (None, words),
        };
        let text = printf::format(words, self.budget)?;
        match variable {
            Some(name) => self.variables.set_one(split_name(name).0, text),
            None => self.print(&text)?,
        }
        Ok(())
    }

    fn eval(&mut self, name: &str, started: &StartedCommand) -> Limited {
        let words = &started.words[1..];
        let is_option = |word: &&Spanned| word.text == "--" || word.text.eq_ignore_ascii_case("-command");
        let given = Spanned::join(&words[words.iter().take_while(is_option).count()..], " ");
        // Unlike `eval`, `Invoke-Expression` also takes its code from a pipe.
        let piped = if name == "eval" { None } else { self.stdin.as_deref() };
        let Some(code) = given.or_else(|| piped.cloned()) else { return Ok(()) };
        self.run_via(name, |shell| shell.evaluate(&code))
    }

    fn source(&mut self, started: &StartedCommand) -> Limited {
        self.record_paths(started, UNKNOWN_LINE)?;
        let Some(script) = started.arguments.in_role(Role::Script).next() else { return Ok(()) };
        let Some(code) = self.contents(script) else { return Ok(()) };
        let arguments: Vec<_> = started.arguments.in_role(Role::Text).map(|word| word.text.clone()).collect();
        self.in_scope(&self.absolute(&script.text), (!arguments.is_empty()).then_some(arguments), |shell| {
            shell.run_via("source", |shell| shell.evaluate(&code))
        })
    }

    fn read(&mut self, started: &StartedCommand, names: &[&Spanned]) {
        let input = self.stdin.clone().filter(|_| !started.arguments.has("-u -n -N"));
        let line =
            input.as_ref().map_or(UNKNOWN_LINE, |input| &input.text).lines().next().unwrap_or_default();
        let separators = self.separators().to_owned();
        let is_separator = |character| separators.contains(character);
        let is_blank = |character: char| character.is_whitespace() && is_separator(character);
        if let Some(array) = started.arguments.in_role(Role::Name).next() {
            let mut fields = Fields::splitting(&separators);
            fields.expanded(line, false);
            return self.variables.set(&array.text, fields.finish());
        }
        if names.is_empty() {
            self.variables.set_one("REPLY", line);
        }
        // Unknown text may hold any number of fields.
        let missing_field = if sentinels::decode(line).contains(UNKNOWN) { "\0" } else { "" };
        let mut rest = line.trim_matches(is_blank);
        for (position, name) in names.iter().enumerate() {
            let cut = rest.split_once(is_separator).filter(|_| position + 1 < names.len());
            let (field, after) = cut.unwrap_or((rest, missing_field));
            self.variables.set_one(split_name(&name.text).0, field);
            rest = after.trim_start_matches(is_blank);
        }
    }

    fn map_file(&mut self, name: &str) -> Limited {
        let input = self.stdin.as_ref().map_or(UNKNOWN_LINE, |input| &input.text);
        self.budget.spend(STEP_COST * input.lines().count())?;
        self.variables.set(name, input.lines().map(str::to_owned).collect());
        Ok(())
    }

    fn set(&mut self, words: &[Spanned]) {
        for word in words.iter().take_while(|word| word.text != "--") {
            if word.text.starts_with(['-', '+']) && word.text.contains('x') {
                self.flow.is_tracing = word.text.starts_with('-');
            }
        }
        let start = match words.iter().position(|word| word.text == "--") {
            Some(dashes) => dashes + 1,
            None if words.first().is_some_and(|first| !first.text.starts_with(['-', '+'])) => 0,
            None => return,
        };
        self.variables.set(ARGUMENTS, words[start..].iter().map(|word| word.text.clone()).collect());
    }

    fn shift(&mut self, count: Option<usize>) -> Limited {
        let arguments = self.variables.get(ARGUMENTS).zip(count);
        let rest = arguments.map(|(arguments, count)| arguments.get(count..).unwrap_or(arguments).to_vec());
        // A single unknown argument may expand to any number of words.
        let was_unknown = self.variables.first(ARGUMENTS).is_some_and(|first| first.contains(UNKNOWN));
        let rest =
            rest.filter(|rest| !(rest.is_empty() && was_unknown)).unwrap_or_else(|| vec![UNKNOWN.into()]);
        self.budget.spend(rest.iter().map(|argument| STEP_COST + argument.len()).sum())?;
        self.variables.set(ARGUMENTS, rest);
        Ok(())
    }

    fn declare(&mut self, builtin: &str, started: &StartedCommand, operands: &[&Spanned]) -> Limited {
        let has = |names| started.arguments.has(names);
        let is_local = matches!(builtin, "local" | "declare" | "typeset") && !has("-g");
        let exports = (builtin == "export" && !has("-n")) || has("-x");
        let is_reference = builtin != "export" && has("-n");
        for operand in operands {
            let (name, rest) = split_name(&operand.text);
            if is_local && let Some(shadowed) = self.shadowed.last_mut() {
                self.variables.save(name, shadowed);
            }
            match rest.strip_prefix('=') {
                Some(target) if is_reference => self.variables.set_one(name, self.value(target)),
                _ => self.assign(&operand.text)?,
            }
            if exports {
                self.variables.export(name);
            }
        }
        Ok(())
    }
}
