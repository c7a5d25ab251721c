//! Walks the syntax tree as a shell would, and records effects where a shell would act.
//!
//! Every branch is taken. Variables, the working directory, what commands print and what they write
//! to files are followed for as long as the text tells them; past that they are unknown.

mod braces;
mod builtins;
mod command;
mod control;
mod expand;
mod feed;
mod files;
mod nested;
mod output;
mod parameter;
mod printf;
mod redirect;
mod settings;
mod touch;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::rc::Rc;

use variables::{ARGUMENTS, CWD, Saved, Variables};

use super::limits::{Budget, Limited, STEP};
use super::program::Language;
use super::spanned::Spanned;
use super::syntax::{self, Node, Origin};
use super::table::Tables;
use super::{Context, sentinels};
use crate::effects::{Effects, Unparsed};
use crate::text::{ShellText, UNKNOWN};

/// What a program prints when nothing is known about it.
const UNKNOWN_LINE: &str = "\0\n";

/// Commands, by their places in [`Effects::commands`].
type Commands = Range<usize>;

pub fn effects(text: &str, language: Language, context: &Context) -> Limited<Effects> {
    let budget = Budget::for_text(text);
    let mut shell = Shell::new(text, language, context, &budget);
    shell.variables.set_one(CWD, context.cwd);
    shell.run(&syntax::parse(text, language, Origin::At(0), &budget)?)?;
    shell.run_traps()?;
    shell.run_uncalled_functions()?;
    Ok(shell.effects)
}

struct Shell<'a> {
    /// The text of the whole call.
    source: &'a str,
    context: &'a Context<'a>,
    tables: Tables<'a>,
    budget: &'a Budget,
    effects: Effects,

    language: Language,
    variables: Variables,
    functions: BTreeMap<String, Rc<Node>>,
    uncalled: BTreeSet<String>,
    aliases: BTreeMap<String, Spanned>,
    /// The functions, aliases and scripts being run, which are not entered again.
    active: Vec<String>,
    /// For each running function, the variables that its `local` hides.
    hidden: Vec<Saved>,
    traps: Vec<Spanned>,
    /// The last command was a test, so what `&&` joins to it may not run.
    tested: bool,
    via: Vec<ShellText>,

    stdin: Option<Rc<Spanned>>,
    stdout: String,
    files: files::Files,
    /// Settings that the call has stored, as `git config` does, by program and key.
    settings: BTreeMap<(String, String), Spanned>,
}

impl<'a> Shell<'a> {
    fn new(source: &'a str, language: Language, context: &'a Context, budget: &'a Budget) -> Self {
        Self {
            source,
            context,
            tables: Tables(context.programs),
            budget,
            effects: Effects::default(),
            language,
            variables: Variables::default(),
            functions: BTreeMap::new(),
            uncalled: BTreeSet::new(),
            aliases: BTreeMap::new(),
            active: Vec::new(),
            hidden: Vec::new(),
            traps: Vec::new(),
            tested: false,
            via: Vec::new(),
            stdin: None,
            stdout: String::new(),
            files: files::Files::default(),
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
            Node::Subshell(body) => self.subshell(|shell| shell.run(body)),
            Node::Choice(arms) => self.choice(arms),
            Node::For(header, body) => self.for_loop(header, body),
            Node::While(condition, body) => self.while_loop(condition, body),
            Node::Redirected(body, redirects) => self.redirected(redirects, |shell| shell.run(body)),
            Node::Function(name, body) => self.define(name, body),
            Node::Test(words) => self.test(words),
            Node::Values(words) => self.values_of(words),
            Node::Unparsed(unparsed) => self.give_up(unparsed),
        }
    }

    fn define(&mut self, name: &str, body: &Rc<Node>) -> Limited {
        self.budget.spend(STEP + name.len())?;
        // The definition that this one replaces may be another branch's.
        if self.uncalled.remove(name) {
            self.call_blindly(name)?;
        }
        self.functions.insert(name.to_owned(), Rc::clone(body));
        self.uncalled.insert(name.to_owned());
        Ok(())
    }

    fn test(&mut self, words: &[syntax::Word]) -> Limited {
        words.iter().try_for_each(|word| self.expand_whole(&word.parts).map(drop))?;
        self.tested = true;
        Ok(())
    }

    fn values_of(&mut self, words: &[syntax::Word]) -> Limited {
        let mut values = Vec::new();
        words.iter().try_for_each(|word| self.expand(word, &mut values))?;
        values.into_iter().try_for_each(|value| self.print(&(value.text + "\n")))
    }

    fn give_up(&mut self, unparsed: &Unparsed) -> Limited {
        self.budget.spend(STEP + unparsed.text.len())?;
        let (text, cause) = (sentinels::decode(&unparsed.text), sentinels::decode(&unparsed.cause).into());
        self.effects.unparsed.push(Unparsed { text, cause, span: unparsed.span.clone() });
        self.print(UNKNOWN_LINE)
    }

    fn commands_since(&self, start: usize) -> Commands {
        start..self.effects.commands.len()
    }

    /// Notes that the output of `sources` reaches `sinks`.
    fn flow(&mut self, sources: Commands, sinks: Commands) -> Limited {
        for (source, sink) in sources.flat_map(|source| sinks.clone().map(move |sink| (source, sink))) {
            let program = self.effects.commands[sink].program.clone();
            let reached = &mut self.effects.commands[source].piped_to;
            self.budget.spend(STEP + program.len() + reached.len())?;
            if source != sink && !reached.contains(&program) {
                reached.push(program);
            }
        }
        Ok(())
    }

    /// Runs `body` in a copy of the shell, whose variables and directory end with it.
    fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Limited) -> Limited {
        let _level = self.budget.descend()?;
        let mark = self.variables.mark();
        let outer_traps = mem::take(&mut self.traps);
        body(self)?;
        self.run_traps()?;
        self.traps = outer_traps;
        self.variables.undo(mark);
        Ok(())
    }

    /// Runs `body` in a subshell, and returns what it prints.
    fn capture(&mut self, body: impl FnOnce(&mut Self) -> Limited) -> Limited<String> {
        let outer = mem::take(&mut self.stdout);
        self.subshell(body)?;
        Ok(mem::replace(&mut self.stdout, outer))
    }

    fn print(&mut self, text: &str) -> Limited {
        self.budget.spend(text.len())?;
        self.stdout.push_str(text);
        Ok(())
    }

    fn cwd(&self) -> &str {
        self.variables.first(CWD).unwrap_or(self.context.cwd)
    }

    /// Traps run when their shell ends, and see its variables as they are then.
    fn run_traps(&mut self) -> Limited {
        while let Some(trap) = self.traps.pop() {
            self.through("trap", |shell| shell.evaluate(&trap))?;
        }
        Ok(())
    }

    /// A function can be called in ways that the text doesn't show, such as by a later call.
    fn run_uncalled_functions(&mut self) -> Limited {
        while let Some(name) = self.uncalled.pop_first() {
            self.call_blindly(&name)?;
        }
        Ok(())
    }

    /// Calls a function with unknown arguments, and keeps nothing that it sets or prints.
    fn call_blindly(&mut self, name: &str) -> Limited {
        self.capture(|shell| shell.call(name, vec![UNKNOWN.to_string(); 9])).map(drop)
    }

    /// Runs the function `name`, if there is one that is not running already.
    fn call(&mut self, name: &str, arguments: Vec<String>) -> Limited {
        let Some(body) = self.functions.get(name).cloned() else { return Ok(()) };
        self.uncalled.remove(name);
        self.entering(name, Some(arguments), |shell| shell.through(name, |shell| shell.run(&body)))
    }

    /// Runs `body` with its own positional parameters and locals, unless `name` is running already.
    fn entering(
        &mut self,
        name: &str,
        arguments: Option<Vec<String>>,
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited {
        if self.active.iter().any(|active| active == name) {
            return Ok(());
        }
        let mut hidden = Saved::new();
        if let Some(arguments) = arguments {
            self.variables.save(ARGUMENTS, &mut hidden);
            self.variables.set(ARGUMENTS, arguments);
        }
        self.active.push(name.to_owned());
        self.hidden.push(hidden);
        body(self)?;
        self.active.pop();
        let hidden = self.hidden.pop().unwrap_or_default();
        self.variables.restore(hidden);
        Ok(())
    }

    /// Runs `body`, whose commands are started by `starter`.
    fn through(&mut self, starter: &str, body: impl FnOnce(&mut Self) -> Limited) -> Limited {
        let _level = self.budget.descend()?;
        self.via.push(sentinels::decode(starter));
        body(self)?;
        self.via.pop();
        Ok(())
    }

    /// Runs text in this very shell, as `eval` does.
    fn evaluate(&mut self, code: &Spanned) -> Limited {
        let written = self.source.get(code.span.clone()).unwrap_or_default();
        let origin = Origin::At(0).of_derived(code.span.clone(), written, &code.text);
        self.run(&syntax::parse(&code.text, self.language, origin, self.budget)?)
    }
}
