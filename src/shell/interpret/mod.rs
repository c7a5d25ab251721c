//! Walks the syntax tree as a shell would, and records effects where a shell would act.
//!
//! Every branch is visited, since any may run. The interpreter tracks variables, the working directory,
//! standard input and output, and the files that the call writes. Whatever the text does not determine is
//! unknown. A variable that two branches set differently is unknown after them.

mod braces;
mod builtins;
mod command;
mod control;
mod expand;
mod files;
mod filters;
mod flow;
mod functions;
mod nested;
mod operands;
mod operators;
mod output;
mod parameter;
mod printf;
mod redirect;
mod search;
mod settings;
mod transfers;
mod trees;
mod variables;
mod xargs;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::rc::Rc;

pub use trees::patched;
use variables::{CWD, SavedVariables, Variables};

use super::limits::{Budget, Limited, STEP_COST};
use super::program::Language;
use super::spanned::Spanned;
use super::syntax::{self, Node, TextPosition};
use super::table::ProgramTables;
use super::{Context, sentinels};
use crate::effects::{Effects, Unparsed};
use crate::text::ShellText;

/// What a program prints when nothing is known about it.
const UNKNOWN_LINE: &str = "\0\n";

/// A range of indexes into [`Effects::commands`].
type CommandRange = Range<usize>;

/// The shell whose rules apply where POSIX shells differ.
#[derive(Clone, Copy, PartialEq)]
pub enum PosixShell {
    Bash,
    Zsh,
}

pub struct Interpretation {
    pub effects: Effects,
    /// The text uses something that zsh and Bash treat differently.
    pub depends_on_shell: bool,
}

pub fn effects(
    text: &str,
    language: Language,
    kind: PosixShell,
    context: &Context,
) -> Limited<Interpretation> {
    let budget = Budget::for_text(text);
    let mut shell = Interpreter::new(text, language, context, &budget);
    shell.kind = kind;
    shell.variables.set_one(CWD, context.cwd);
    shell.run(&syntax::parse(text, language, TextPosition::At(0), &budget)?)?;
    shell.run_traps()?;
    shell.run_uncalled_functions()?;
    shell.end_flow();
    Ok(Interpretation { effects: shell.effects, depends_on_shell: shell.depends_on_shell })
}

struct Interpreter<'a> {
    /// The text of the whole call.
    source: &'a str,
    context: &'a Context<'a>,
    tables: ProgramTables<'a>,
    budget: &'a Budget,
    effects: Effects,

    language: Language,
    kind: PosixShell,
    depends_on_shell: bool,
    variables: Variables,
    functions: BTreeMap<String, Rc<Node>>,
    /// Functions that are defined but have not been called yet.
    uncalled: BTreeSet<String>,
    aliases: BTreeMap<String, Spanned>,
    /// The functions, aliases and scripts being run. Recursion into them is skipped.
    call_stack: Vec<String>,
    /// For each running function, the outer variables that its `local`s shadow.
    shadowed: Vec<SavedVariables>,
    traps: Vec<Spanned>,
    /// Whether the last command was a test, in which case a command after `&&` may not run.
    after_test: bool,
    missing: control::MissingFile,
    /// The wrappers and functions around the current command, outermost first.
    via: Vec<ShellText>,

    stdin: Option<Rc<Spanned>>,
    stdout: String,
    flow: flow::Flow,
    files: files::FileModel,
    /// Settings that the call has stored, as `git config` does, by program and key.
    settings: BTreeMap<(String, String), Spanned>,
}

impl<'a> Interpreter<'a> {
    fn new(source: &'a str, language: Language, context: &'a Context, budget: &'a Budget) -> Self {
        Self {
            source,
            context,
            tables: ProgramTables(context.programs),
            budget,
            effects: Effects::default(),
            language,
            kind: PosixShell::Bash,
            depends_on_shell: false,
            variables: Variables::default(),
            functions: BTreeMap::new(),
            uncalled: BTreeSet::new(),
            aliases: BTreeMap::new(),
            call_stack: Vec::new(),
            shadowed: Vec::new(),
            traps: Vec::new(),
            after_test: false,
            missing: control::MissingFile::default(),
            via: Vec::new(),
            stdin: None,
            stdout: String::new(),
            flow: flow::Flow::default(),
            files: files::FileModel::default(),
            settings: BTreeMap::new(),
        }
    }

    fn run(&mut self, node: &Node) -> Limited {
        self.budget.spend(1)?;
        match node {
            Node::Simple(simple) => self.simple(simple),
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.run(node)),
            Node::Chain(first, links) => self.chain(first, links),
            Node::Pipeline(stages) => self.pipeline(stages),
            Node::Not(body) => self.negate(body),
            Node::Subshell(body) => self.subshell(|shell| shell.run(body)),
            Node::Choice(arms) => self.choice(arms),
            Node::For(header, body) => self.for_loop(header, body),
            Node::While(condition, body) => self.while_loop(condition, body),
            Node::Redirected(body, redirects) => self.redirected(redirects, |shell| shell.run(body)),
            Node::Function(name, body) => self.define(name, body),
            Node::Test(words) => self.test(words),
            Node::Values(words) => self.print_values(words),
            Node::Unparsed(unparsed) => self.record_unparsed(unparsed),
        }
    }

    fn test(&mut self, words: &[syntax::Word]) -> Limited {
        let words = words.iter().map(|word| self.expand_whole(&word.parts)).collect::<Limited<Vec<_>>>()?;
        self.note_test(words.iter().map(String::as_str));
        Ok(())
    }

    fn print_values(&mut self, words: &[syntax::Word]) -> Limited {
        self.flow.expanded.clear();
        let values = self.expand_all(words)?;
        self.note_expression(words);
        values.into_iter().try_for_each(|value| self.print(&(value.text + "\n")))
    }

    fn record_unparsed(&mut self, unparsed: &Unparsed) -> Limited {
        self.budget.spend(STEP_COST + unparsed.text.len())?;
        let (text, cause) = (sentinels::decode(&unparsed.text), sentinels::decode(&unparsed.cause).into());
        self.effects.unparsed.push(Unparsed { text, cause, span: unparsed.span.clone() });
        self.print(UNKNOWN_LINE)
    }

    fn commands_since(&self, start: usize) -> CommandRange {
        start..self.effects.commands.len()
    }

    /// Records that the output of `sources` reaches `sinks`.
    fn record_pipe(&mut self, sources: CommandRange, sinks: CommandRange) -> Limited {
        for (source, sink) in sources.flat_map(|source| sinks.clone().map(move |sink| (source, sink))) {
            let program = self.effects.commands[sink].program.clone();
            let reached = &mut self.effects.commands[source].piped_to;
            self.budget.spend(STEP_COST + program.len() + reached.len())?;
            if source != sink && !reached.contains(&program) {
                reached.push(program);
            }
        }
        Ok(())
    }

    /// Runs `body` in a subshell, so that its changes to variables and the directory are undone afterwards.
    fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Limited) -> Limited {
        let _depth = self.budget.descend()?;
        let position = self.variables.position();
        let outer_traps = mem::take(&mut self.traps);
        body(self)?;
        self.run_traps()?;
        self.traps = outer_traps;
        self.variables.undo(position);
        Ok(())
    }

    /// Runs `body` in a subshell, and returns what it prints.
    fn capture(&mut self, body: impl FnOnce(&mut Self) -> Limited) -> Limited<String> {
        let outer = mem::take(&mut self.stdout);
        let (expanded, output) = (mem::take(&mut self.flow.expanded), mem::take(&mut self.flow.output));
        self.subshell(body)?;
        self.flow.expanded = expanded;
        self.flow.captured = mem::replace(&mut self.flow.output, output);
        Ok(mem::replace(&mut self.stdout, outer))
    }

    /// Whether to follow zsh at a point where it differs from Bash.
    fn follows_zsh(&mut self) -> bool {
        let innermost_shell =
            self.via.iter().rev().filter_map(|via| via.split(' ').next()).find(|name| name.ends_with("sh"));
        if self.language != Language::Shell
            || innermost_shell.is_some_and(|name| name.ends_with("bash") || name == "sh")
        {
            return false;
        }
        self.depends_on_shell = true;
        self.kind == PosixShell::Zsh
    }

    fn print(&mut self, text: &str) -> Limited {
        self.budget.spend(text.len())?;
        self.stdout.push_str(text);
        Ok(())
    }

    fn cwd(&self) -> &str {
        self.variables.first(CWD).unwrap_or(self.context.cwd)
    }

    /// Runs the pending traps. A trap runs when its shell ends, and sees the variables as they are at that point.
    fn run_traps(&mut self) -> Limited {
        while let Some(trap) = self.traps.pop() {
            self.run_via("trap", |shell| shell.evaluate(&trap))?;
        }
        Ok(())
    }

    /// Runs `body` one level deeper, with `starter` added to the `via` of its commands.
    fn run_via(&mut self, starter: &str, body: impl FnOnce(&mut Self) -> Limited) -> Limited {
        let _depth = self.budget.descend()?;
        self.via.push(sentinels::decode(starter));
        body(self)?;
        self.via.pop();
        Ok(())
    }

    /// Parses and runs `code` in the current shell, as `eval` does.
    fn evaluate(&mut self, code: &Spanned) -> Limited {
        let written = self.source.get(code.span.clone()).unwrap_or_default();
        let origin = TextPosition::At(0).of_derived(code.span.clone(), written, &code.text);
        self.run(&syntax::parse(&code.text, self.language, origin, self.budget)?)
    }
}
