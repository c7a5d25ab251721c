//! Expands simple commands, records them, and applies their programs' tables to find their effects.

use std::mem;

use super::variables::{CWD, SavedVariables};
use super::{CommandRange, Interpreter, UNKNOWN_LINE, builtins};
use crate::effects::{Access, Command, Sink, Span};
use crate::shell::find::{self, FindActions};
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::options::{self, Arguments};
use crate::shell::program::{Language, Role, Style};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{Simple, split_name};
use crate::shell::table::NamedProgram;
use crate::text::{ShellText, UNKNOWN, is_known};

/// A command that has been added to the effects, while its paths and nested commands are still being worked out.
pub struct StartedCommand<'w> {
    /// The command's index in [`Effects::commands`](crate::effects::Effects::commands).
    pub index: usize,
    pub words: &'w [Spanned],
    pub arguments: Arguments,
    pub span: Span,
}

impl StartedCommand<'_> {
    pub fn range(&self) -> CommandRange {
        self.index..self.index + 1
    }
}

impl Interpreter<'_> {
    pub(super) fn simple(&mut self, simple: &Simple) -> Limited {
        let first = self.effects.commands.len();
        self.flow.expanded.clear();
        let words = self.arguments(simple)?;
        let origins = self.argument_origins(simple)?;
        let opened = self.open(&simple.redirects)?;
        let substitutions = self.commands_since(first);
        let mut shadowed = SavedVariables::new();
        for assignment in &simple.assignments {
            let assignment = self.expand_whole(&assignment.parts)?;
            let assigned = mem::take(&mut self.flow.expanded);
            self.deliver(&assigned, Sink::Variable);
            self.hold(split_name(&assignment).0, assigned);
            if words.is_empty() {
                self.assign(&assignment)?;
            } else {
                self.assign_for_command(&assignment, &mut shadowed)?;
            }
        }
        let index = self.effects.commands.len();
        (self.after_test, self.missing) = Default::default();
        let outer_origins = mem::replace(&mut self.flow.arguments, origins);
        let paths = self.with_opened(opened, |shell| shell.start(&words, &simple.span))?;
        self.flow.arguments = outer_origins;
        self.variables.restore(shadowed);
        match self.effects.commands.get_mut(index) {
            Some(command) => command.paths.extend(paths),
            None => self.effects.paths.extend(paths),
        }
        self.record_pipe(substitutions, self.commands_since(index))
    }

    fn arguments(&mut self, simple: &Simple) -> Limited<Vec<Spanned>> {
        let declares = simple.words.first().and_then(|word| word.bare()).is_some_and(builtins::declares);
        let mut words = Vec::with_capacity(simple.words.len());
        for word in &simple.words {
            if declares && word.is_assignment() {
                words.push(Spanned::new(self.expand_whole(&word.parts)?, &word.span));
            } else {
                self.expand(word, &mut words)?;
            }
        }
        Ok(words)
    }

    /// Sets and exports a variable for one command, and saves the variable's old value in `shadowed`.
    pub(super) fn assign_for_command(&mut self, assignment: &str, shadowed: &mut SavedVariables) -> Limited {
        let name = split_name(assignment).0;
        self.variables.save(name, shadowed);
        self.assign(assignment)?;
        self.variables.export(name);
        Ok(())
    }

    /// Records the command that `words` make, and interprets it as a function, builtin, script or program.
    pub(super) fn start(&mut self, words: &[Spanned], span: &Span) -> Limited {
        let Some((written, rest)) = words.split_first() else { return Ok(()) };
        let (name, entry) = self.identify(&written.text);
        let is_known_program = entry.is_some();
        let entry = entry.unwrap_or_else(|| NamedProgram::empty(&name));
        self.budget
            .spend(STEP_COST * (2 + words.len()) + words.iter().map(|word| word.text.len()).sum::<usize>())?;
        let (arguments, actions) = match entry.program.style {
            Style::Find => {
                let (arguments, actions) = find::parse(entry, rest, self.budget)?;
                (arguments, Some(actions))
            }
            _ => (options::parse(entry, rest, self.tables), None),
        };
        let index = self.record(&name, words, &arguments, span)?;
        let mut started = StartedCommand { index, words, arguments, span: span.clone() };

        let is_defined = self.run_definition(&started)?;
        self.add_implied_operands(&mut started);
        self.begin_flow(&started)?;
        if is_defined && !is_known_program {
            self.effects.commands[index].read_only = true;
        } else if !self.builtin(&name, &started)? && !self.run_by_path(&started)? {
            self.follow_table(&started, actions)?;
        }
        if let ("ls" | "stat", [(_, file)]) = (name.as_str(), &started.arguments.positional[..]) {
            self.missing.on_failure = Some(self.absolute(&file.text));
        }
        self.finish_flow(&name, &started)?;
        let command = &mut self.effects.commands[index];
        command.read_only &= command.paths.iter().all(|path| path.access == Access::Read);
        (command.flags, command.operands) = (started.arguments.flags, started.arguments.operands);
        Ok(())
    }

    pub(super) fn has_table(&self, written: &str) -> bool {
        self.identify(written).1.is_some()
    }

    /// Returns the name that rules use for the program `written`, and the program's table if it has one.
    pub(super) fn identify(&self, written: &str) -> (String, Option<NamedProgram>) {
        let file = written.rsplit(['/', '\\']).next().unwrap_or(written);
        if sentinels::is_pattern(file) || !is_known(&sentinels::decode(file)) {
            return (UNKNOWN.into(), None);
        }
        // Package runners take `name@version`, and zsh takes `=name` for a program's path.
        let file = file.split_once('@').map_or(file, |(name, _)| if name.is_empty() { file } else { name });
        let file = file.strip_prefix('=').unwrap_or(file);
        let (stem, extension) = file.rsplit_once('.').unwrap_or_default();
        let name =
            if matches!(&*extension.to_lowercase(), "exe" | "com" | "cmd" | "bat") { stem } else { file };
        let windows_first = self.language != Language::Shell && name == written;
        match self.tables.program(name, windows_first) {
            None => (name.to_owned(), None),
            // Ignore PowerShell's cmdlets and their aliases in Bash, where a name such as `start` may be any program.
            Some(entry) if entry.program.style == Style::Windows && (windows_first || name.contains('-')) => {
                let is_cmdlet = |other: &&str| other.contains(['-', ':']) && other.eq_ignore_ascii_case(name);
                let cmdlet = entry.program.also.iter().find(is_cmdlet).unwrap_or(&entry.name);
                (cmdlet.to_owned(), Some(entry))
            }
            Some(entry) if entry.name == name => (name.to_owned(), Some(entry)),
            Some(entry) => (name.to_lowercase(), Some(entry)),
        }
    }

    fn record(&mut self, name: &str, words: &[Spanned], args: &Arguments, span: &Span) -> Limited<usize> {
        self.budget.started.add_one()?;
        let mut assigns = Vec::new();
        for (name, value) in self.variables.environment() {
            self.budget.spend(STEP_COST + name.len() + value.map_or(0, str::len))?;
            assigns.extend(value.map(|value| sentinels::decode(&format!("{name}={value}"))));
        }
        let stdin = self.stdin.as_ref().and_then(|input| decode_if_known(&input.text));
        let via: usize = self.via.iter().map(|starter| STEP_COST + starter.len()).sum();
        self.budget.spend(via + self.cwd().len() + stdin.as_ref().map_or(0, |text| text.len()))?;
        self.effects.commands.push(Command {
            program: sentinels::decode(name),
            words: words.iter().map(Spanned::to_word).collect(),
            assigns,
            directory: sentinels::decode(self.cwd()),
            stdin,
            message: self.message(args)?,
            via: self.via.clone(),
            inert: args.inert,
            read_only: args.entry.program.read_only,
            span: span.clone(),
            ..Command::default()
        });
        Ok(self.effects.commands.len() - 1)
    }

    fn message(&self, arguments: &Arguments) -> Limited<Option<ShellText>> {
        let mut paragraphs = Vec::new();
        for (role, word) in arguments.all() {
            let paragraph = match role {
                Role::Message => word.text.clone(),
                Role::MessageFile => self.contents(word).map_or(UNKNOWN.into(), |file| file.text.clone()),
                _ => continue,
            };
            self.budget.spend(paragraph.len())?;
            paragraphs.push(paragraph);
        }
        Ok((!paragraphs.is_empty()).then(|| sentinels::decode(&paragraphs.join("\n\n"))))
    }

    /// Runs the alias or function that `started` names, and returns whether the call has defined one. The caller still
    /// analyses a known program of the same name, since the definition may have been in a branch or a subshell.
    fn run_definition(&mut self, started: &StartedCommand) -> Limited<bool> {
        let name = &started.words[0].text;
        let arguments = || started.words[1..].iter().map(|word| word.text.clone()).collect();
        if let Some(alias) = self.aliases.get(name).cloned() {
            self.run_via(name, |shell| shell.evaluate_with(&format!("alias {name}"), &alias, arguments()))?;
        } else if self.functions.contains_key(name) {
            self.call(name, arguments())?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Records the paths, nested commands and output of `started`, as its program's table describes them.
    fn follow_table(&mut self, started: &StartedCommand, actions: Option<FindActions>) -> Limited {
        if started.arguments.inert {
            let output = self.output(&started.arguments)?;
            return self.print(output.as_deref().unwrap_or(UNKNOWN_LINE));
        }
        let mut shadowed = SavedVariables::new();
        if started.arguments.entry.program.elsewhere {
            self.variables.save(CWD, &mut shadowed);
        }
        for directory in started.arguments.in_role(Role::Directory) {
            self.variables.save(CWD, &mut shadowed);
            self.move_to(&directory.text)?;
            self.effects.commands[started.index].directory = sentinels::decode(self.cwd());
        }
        let output = self.output(&started.arguments)?;
        self.record_transfers(started)?;
        self.record_paths(started, output.as_deref().unwrap_or(UNKNOWN_LINE))?;
        let ran_something = match actions {
            Some(actions) => self.run_actions(started, &actions).map(|()| true)?,
            None => self.run_nested(started)?,
        };
        self.variables.restore(shadowed);
        self.print(output.as_deref().unwrap_or(if ran_something { "" } else { UNKNOWN_LINE }))
    }

    fn run_actions(&mut self, started: &StartedCommand, actions: &FindActions) -> Limited {
        self.print(&actions.printed)?;
        let starter = format!("{} -exec", started.arguments.entry.name);
        self.run_via(&starter, |shell| {
            actions.commands.iter().try_for_each(|words| shell.start_wrapped(words))
        })
    }
}

/// Decodes `text`, unless all of it is unknown.
pub fn decode_if_known(text: &str) -> Option<ShellText> {
    let is_wholly_unknown =
        text.starts_with(UNKNOWN) && text.chars().all(|character| matches!(character, UNKNOWN | '\n'));
    (!is_wholly_unknown).then(|| sentinels::decode(text))
}
