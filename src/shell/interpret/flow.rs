//! Tracks where unknown values, such as secrets, end up.
//!
//! The text of `$TOKEN`, or of what `gh auth token` prints, is unknown. But the origin of that text is known, and is
//! passed along with the text through pipes, substitutions, variables and files.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::command::StartedCommand;
use super::{Interpreter, filters, search};
use crate::effects::{Access, Command, LinePattern, Search, ShownVariable, Sink, Word};
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::{Prints, Role};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{self, Part, Simple, split_name};
use crate::text::{ShellText, UNKNOWN, is_known};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    /// Whatever the command prints.
    Output,
    /// A variable from outside the call.
    Variable(String),
    /// The values of all environment variables.
    Environment,
}

/// Where some text came from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// The index of the command that printed the value. For a variable this is `None` until some command prints it.
    command: Option<usize>,
    value: Value,
    /// The patterns, such as a `grep`'s, that have filtered the value's lines so far.
    filters: Vec<LinePattern>,
}

pub type Origins = BTreeSet<Origin>;

/// The origins of the text in each place where the interpreter holds text.
#[derive(Default)]
pub struct Flow {
    /// The origins of the words that are being expanded.
    pub expanded: Origins,
    /// The origins of the running command's arguments.
    pub arguments: Origins,
    pub input: Origins,
    pub output: Origins,
    /// The origins of the output of the subshell that was captured last.
    pub captured: Origins,
    /// The origins of the text in variables, keyed by name, and in files, keyed by absolute path.
    held: BTreeMap<String, Origins>,
    /// How each command that lists files picks those files, keyed by the command's index.
    listings: BTreeMap<usize, Search>,
    /// Whether `set -x` is on, which prints each command with its arguments.
    pub is_tracing: bool,
}

impl Interpreter<'_> {
    fn copy_of(&self, origins: &Origins) -> Limited<Origins> {
        self.budget.spend(origins.iter().map(|origin| STEP_COST * (1 + origin.filters.len())).sum())?;
        Ok(origins.clone())
    }

    /// The origins of what a variable or a file holds.
    pub(super) fn held_in(&self, place: &str) -> Limited<Origins> {
        self.flow.held.get(place).map_or_else(|| Ok(Origins::new()), |origins| self.copy_of(origins))
    }

    pub(super) fn hold(&mut self, place: &str, origins: Origins) {
        if origins.is_empty() {
            self.flow.held.remove(place);
        } else {
            self.flow.held.insert(place.to_owned(), origins);
        }
    }

    /// Notes that the word being expanded takes in the value of `name`.
    pub(super) fn note_variable(&mut self, name: &str, is_from_outside: bool) -> Limited {
        let held = self.held_in(name)?;
        self.flow.expanded.extend(held);
        if is_from_outside {
            let value = Value::Variable(name.to_owned());
            self.flow.expanded.insert(Origin { command: None, value, filters: Vec::new() });
        }
        Ok(())
    }

    /// Takes the origins of the words of `simple`, which have just been expanded.
    pub(super) fn argument_origins(&mut self, simple: &Simple) -> Limited<Origins> {
        let mut origins = mem::take(&mut self.flow.expanded);
        // In `sh -c "echo $TOKEN"`, the outer shell has already put the value into the inner shell's text.
        let was_filled_in = |part: &Part| matches!(part, Part::Bare(text) | Part::Quoted(text) if !is_known(text) || sentinels::is_pattern(text));
        if !self.flow.arguments.is_empty()
            && simple.words.iter().flat_map(|word| &word.parts).any(was_filled_in)
        {
            origins.extend(self.copy_of(&self.flow.arguments)?);
        }
        Ok(origins)
    }

    /// Passes on the origins of a PowerShell expression, if it is one value and not a comparison or the like.
    pub(super) fn note_expression(&mut self, words: &[syntax::Word]) {
        let origins = mem::take(&mut self.flow.expanded);
        if words.len() == 1 {
            self.flow.output.extend(origins);
        }
    }

    /// Records the data flow into `started`. This must happen before any command that it runs is analysed.
    pub(super) fn begin_flow(&mut self, started: &StartedCommand) -> Limited {
        let arguments = &started.arguments;
        let program = &arguments.entry.program;
        if self.flow.is_tracing {
            let traced = self.copy_of(&self.flow.arguments)?;
            self.deliver(&printed_by(traced, started.index), Sink::Conversation);
        }
        if let Some(listing) = search::listing(arguments) {
            self.flow.listings.insert(started.index, listing);
        }
        // The unknown words of `env $(cat .env) make` are assignments.
        let is_assignment = |word: &&Spanned| word.text.contains('=') || word.text.starts_with(UNKNOWN);
        if program.prints == Some(Prints::Environment)
            && !arguments.command.is_empty()
            && arguments.command.iter().skip_while(is_assignment).all(|word| is_known(&word.text))
        {
            let assigned = mem::take(&mut self.flow.arguments);
            self.deliver(&assigned, Sink::Variable);
        }
        Ok(())
    }

    /// The search that listed the files in words with these `origins`, as in `cat $(grep -l x .)`.
    pub(super) fn feeding_search(&self, origins: &Origins) -> Option<Search> {
        origins.iter().find_map(|origin| {
            let listing = self.flow.listings.get(&origin.command?)?;
            Some(Search { filters: origin.filters.clone(), ..listing.clone() })
        })
    }

    /// Passes the origins of the arguments and input of `started` on to its output, or to variables or files.
    pub(super) fn finish_flow(&mut self, name: &str, started: &StartedCommand) -> Limited {
        let (index, arguments) = (started.index, &started.arguments);
        let program = &arguments.entry.program;
        let is_wrapper = self.effects.commands.len() > index + 1;
        let mut printed = Origins::new();
        if !is_wrapper {
            let given = self.copy_of(&self.flow.arguments)?;
            match name {
                "printf" if arguments.has("-v") => self.hold_in_operands(started, &given)?,
                "echo" | "printf" | "Write-Output" | "Write-Host" => printed = given,
                "read" | "mapfile" | "readarray" => {
                    self.hold_in_operands(started, &self.copy_of(&self.flow.input)?)?;
                }
                _ if super::builtins::declares(name) => self.hold_in_operands(started, &given)?,
                _ if self.effects.commands[index].read_only => {}
                _ => self.deliver(&given, Sink::Program),
            }
            printed.extend(self.relayed(name, started)?);
            let listed = filters::listed_variables(name, started).into_iter();
            for variable in listed {
                printed.extend(
                    variable.as_ref().map(|name| self.held_in(name)).transpose()?.unwrap_or_default(),
                );
                let value = variable.map_or(Value::Environment, Value::Variable);
                printed.insert(Origin { command: None, value, filters: Vec::new() });
            }
        }
        let own = Origin { command: Some(index), value: Value::Output, filters: Vec::new() };
        if matches!(name, "source" | ".") {
            let sink = if self.flow.is_tracing { Sink::Conversation } else { Sink::Variable };
            self.deliver(&[own].into(), sink);
        } else if is_wrapper && program.feeds {
            self.deliver(&[own].into(), Sink::Program);
        } else if !filters::hides_values(arguments) && !self.reads_only_known_text(started) {
            printed.insert(own);
        }
        let printed = printed_by(printed, index);
        if self.effects.commands[index].paths.iter().any(|used| used.access == Access::Write) {
            self.deliver(&printed, Sink::File);
        }
        self.flow.output.extend(printed);
        Ok(())
    }

    /// The origins of what `started` passes on from its input and its files.
    fn relayed(&mut self, name: &str, started: &StartedCommand) -> Limited<Origins> {
        let arguments = &started.arguments;
        let mut origins = Origins::new();
        let mut files = arguments.in_role(Role::Read).peekable();
        if files.peek().is_none() {
            origins = self.copy_of(&self.flow.input)?;
        }
        for file in files.filter(|_| !self.flow.held.is_empty()) {
            origins.extend(self.held_in(&self.absolute(&file.text))?);
        }
        if origins.is_empty() || filters::hides_values(arguments) {
            return Ok(Origins::new());
        }
        // `xargs` without a command runs `echo`, and so prints its input.
        if !filters::passes_input_on(&arguments.entry.program) && name != "xargs" {
            if !self.effects.commands[started.index].read_only {
                self.deliver(&origins, Sink::Program);
            }
            return Ok(Origins::new());
        }
        let filter = search::line_pattern(arguments).filter(|_| !search::prints_context(arguments));
        let filtered = origins.into_iter().map(|mut origin| {
            origin.filters.extend(filter.clone());
            origin
        });
        Ok(filtered.collect())
    }

    /// Whether `started` reads at least one file, and the call itself wrote the whole text of each such file.
    fn reads_only_known_text(&self, started: &StartedCommand) -> bool {
        let mut files = started.arguments.in_role(Role::Read).peekable();
        files.peek().is_some()
            && files.all(|file| self.contents(file).is_some_and(|contents| is_known(&contents.text)))
    }

    fn hold_in_operands(&mut self, started: &StartedCommand, origins: &Origins) -> Limited {
        self.deliver(origins, Sink::Variable);
        for (_, word) in started.arguments.all() {
            self.hold(split_name(&word.text).0, self.copy_of(origins)?);
        }
        Ok(())
    }

    /// Sends output to the file or the device at the absolute `path`.
    pub(super) fn redirect_flow(&mut self, origins: &Origins, path: &str) -> Limited {
        match path {
            "/dev/null" => {}
            "/dev/stdout" => self.flow.output.extend(self.copy_of(origins)?),
            "/dev/stderr" | "/dev/tty" => self.deliver(origins, Sink::Conversation),
            _ => {
                self.deliver(origins, Sink::File);
                self.hold(path, self.copy_of(origins)?);
            }
        }
        Ok(())
    }

    /// Records that text with these `origins` reaches `sink`.
    pub(super) fn deliver(&mut self, origins: &Origins, sink: Sink) {
        for Origin { command, value, filters } in origins {
            let name = match value {
                Value::Output => {
                    if let Some(index) = command {
                        deliver_output(&mut self.effects.commands[*index], sink, filters);
                    }
                    continue;
                }
                _ if sink != Sink::Conversation => continue,
                Value::Variable(name) => Some(sentinels::decode(name)),
                Value::Environment => None,
            };
            let index = command.unwrap_or_else(|| self.add_implied_output());
            self.effects.commands[index].shows.push(ShownVariable { name, filters: filters.clone() });
        }
    }

    /// PowerShell prints an expression's value without a command, so one is added for rules to match.
    fn add_implied_output(&mut self) -> usize {
        let (program, span) = (ShellText::new("Write-Output"), 0..self.source.len());
        let words = vec![Word { text: program.clone(), span: span.clone() }];
        self.effects.commands.push(Command { program, words, span, read_only: true, ..Command::default() });
        self.effects.commands.len() - 1
    }

    /// Records that the remaining output reaches the agent. A search whose output does not reach the agent is treated
    /// as having shown nothing.
    pub(super) fn end_flow(&mut self) {
        let output = mem::take(&mut self.flow.output);
        self.deliver(&output, Sink::Conversation);
        for command in &mut self.effects.commands {
            if !command.output_to.contains(&Sink::Conversation) {
                for used in command.paths.iter_mut().filter(|used| used.access == Access::Read) {
                    used.search = None;
                }
            }
        }
    }
}

fn deliver_output(command: &mut Command, sink: Sink, filters: &[LinePattern]) {
    if command.output_to.contains(&sink) {
        return;
    }
    command.output_to.push(sink);
    if sink == Sink::Conversation {
        let reads = command.paths.iter_mut().filter(|used| used.access == Access::Read);
        for search in reads.filter_map(|used| used.search.as_mut()) {
            search.filters.extend_from_slice(filters);
        }
    }
}

/// Records the command at `index` as the one that prints each variable among `origins`, unless an earlier command did.
fn printed_by(origins: Origins, index: usize) -> Origins {
    origins.into_iter().map(|origin| Origin { command: origin.command.or(Some(index)), ..origin }).collect()
}
