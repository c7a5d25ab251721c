//! Chains, branches, loops and pipelines: what may run, and what is known afterwards.

use std::mem;
use std::rc::Rc;

use super::variables::JournalPosition;
use super::{CommandRange, Interpreter, UNKNOWN_LINE};
use crate::shell::limits::{Limited, PastLimit};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{ChainOperator, LoopHeader, Node};

/// The state before code that may not run.
struct BranchStart {
    variables: JournalPosition,
    printed: usize,
}

/// The files that the last command proves missing: one if the command succeeded, and one if it failed.
#[derive(Default)]
pub struct MissingFile {
    on_success: Option<String>,
    pub on_failure: Option<String>,
}

impl Interpreter<'_> {
    /// Notes which file a test such as `[ -f FILE ]` proves missing. An empty file counts as missing.
    pub(super) fn note_test<'w>(&mut self, words: impl Iterator<Item = &'w str>) {
        self.after_test = true;
        self.missing = match words.filter(|word| *word != "]").collect::<Vec<_>>()[..] {
            ["-e" | "-f" | "-s", path] => {
                MissingFile { on_success: None, on_failure: Some(self.absolute(path)) }
            }
            ["!", "-e" | "-f" | "-s", path] => {
                MissingFile { on_success: Some(self.absolute(path)), on_failure: None }
            }
            _ => MissingFile::default(),
        };
    }

    pub(super) fn negate(&mut self, body: &Node) -> Limited {
        self.run(body)?;
        self.after_test = true;
        mem::swap(&mut self.missing.on_success, &mut self.missing.on_failure);
        Ok(())
    }

    /// Runs `node`, and marks its commands as running only if the file at `missing` does not exist.
    fn run_without(&mut self, node: &Node, missing: Option<&str>) -> Limited {
        let first = self.effects.commands.len();
        self.run(node)?;
        if let Some(path) = missing {
            self.budget.spend(path.len() * self.commands_since(first).len())?;
            for command in &mut self.effects.commands[first..] {
                command.flow.missing_file.get_or_insert_with(|| sentinels::decode(path));
            }
        }
        Ok(())
    }

    /// Runs commands joined by `&&` and `||`. Ordinary commands are assumed to succeed, so
    /// `mkdir a && cd a` ends in `a`. What follows a test or a `||` may or may not run.
    pub(super) fn chain(&mut self, first: &Node, links: &[(ChainOperator, Node)]) -> Limited {
        let _depth = self.budget.descend()?;
        let start = self.stdout.len();
        let mut starts = vec![self.effects.commands.len()];
        self.run(first)?;
        let mut optional_from = None;
        let mut optional_links = Vec::new();
        for (link, node) in links {
            let printed = self.stdout.len();
            let is_or = *link == ChainOperator::Or;
            let is_fallback = is_or && !self.after_test && optional_from.is_none() && printed > start;
            if is_or && let Some(from) = optional_from.take() {
                self.may_not_have_run(from);
            }
            if optional_from.is_none() && (is_or || self.after_test) {
                optional_from = Some(self.branch_start());
            }
            starts.push(self.effects.commands.len());
            optional_links.push(is_or || self.after_test);
            let before = mem::take(&mut self.missing);
            let missing = if is_or { before.on_failure } else { before.on_success };
            self.run_without(node, missing.as_deref())?;
            // Both sides are known to have run only if `a && b` succeeds, or if `a || b` fails.
            let MissingFile { on_success, on_failure } = mem::take(&mut self.missing);
            if is_or {
                self.missing.on_failure = missing.or(on_failure);
            } else {
                self.missing.on_success = missing.or(on_success);
            }
            // `$(mktemp -d || mktemp -dt x)` yields only the first command's output.
            if is_fallback {
                self.stdout.truncate(printed);
            }
        }
        if let Some(from) = optional_from {
            self.may_not_have_run(from);
        }
        starts.push(self.effects.commands.len());
        self.record_flow(links, &starts, &optional_links);
        Ok(())
    }

    /// Records how a chain's commands depend on each other. `starts` holds each part's first index, then the end.
    fn record_flow(&mut self, links: &[(ChainOperator, Node)], starts: &[usize], optional_links: &[bool]) {
        // The index at which the current run of `&&` commands ends. The loop walks the chain backwards.
        let mut run_end = self.effects.commands.len();
        for (position, (link, _)) in links.iter().enumerate().rev() {
            let [previous, start, end] = [0, 1, 2].map(|offset| starts[position + offset]);
            let commands = &mut self.effects.commands;
            if *link == ChainOperator::Or {
                if start < end {
                    commands[start].flow.is_fallback = true;
                }
                self.mark_skippable(start..end);
                run_end = start;
                continue;
            }
            if previous < start {
                commands[start - 1].flow.required_until = run_end;
            }
            if optional_links[position] {
                self.mark_skippable(start..run_end);
            }
        }
    }

    /// Marks the commands in `range` as ones that may be skipped. A mark from an inner branch is kept, since it is more
    /// exact.
    pub(super) fn mark_skippable(&mut self, range: CommandRange) {
        let end = range.end;
        for command in &mut self.effects.commands[range] {
            command.flow.skippable_from.get_or_insert(end);
        }
    }

    fn branch_start(&self) -> BranchStart {
        BranchStart { variables: self.variables.position(), printed: self.stdout.len() }
    }

    fn may_not_have_run(&mut self, start: BranchStart) {
        self.variables.merge_optional(start.variables);
        self.mark_output_uncertain(start.printed);
    }

    /// Marks the output from `start` on as uncertain, by putting an unknown line before it.
    fn mark_output_uncertain(&mut self, start: usize) {
        if self.stdout.len() > start {
            self.stdout.insert_str(start, UNKNOWN_LINE);
        }
    }

    pub(super) fn choice(&mut self, arms: &[Node]) -> Limited {
        let _depth = self.budget.descend()?;
        let start = self.branch_start();
        let mut outcomes = Vec::new();
        let MissingFile { on_success, on_failure } = mem::take(&mut self.missing);
        for (position, arm) in arms.iter().enumerate() {
            let first = self.effects.commands.len();
            // The first arm is the `then` of an `if`.
            self.run_without(arm, if position == 0 { &on_success } else { &on_failure }.as_deref())?;
            self.missing = MissingFile::default();
            self.mark_skippable(self.commands_since(first));
            outcomes.push(self.variables.undo(start.variables));
        }
        self.variables.merge(outcomes);
        self.mark_output_uncertain(start.printed);
        Ok(())
    }

    pub(super) fn for_loop(&mut self, header: &LoopHeader, body: &Node) -> Limited {
        let _depth = self.budget.descend()?;
        self.flow.expanded.clear();
        let values = self.expand_all(&header.values)?;
        let origins = mem::take(&mut self.flow.expanded);
        self.hold(&header.variable, origins);
        for value in values {
            self.variables.set_one(&header.variable, value.text);
            self.run(body)?;
        }
        Ok(())
    }

    pub(super) fn while_loop(&mut self, condition: &Node, body: &Node) -> Limited {
        let _depth = self.budget.descend()?;
        if let Some(input) = self.stdin.take_if(|_| program_of(condition) == Some("read")) {
            for line in input.text.lines() {
                self.stdin = Some(Rc::new(input.with_text(line)));
                self.run(condition)?;
                self.stdin = None;
                let origins = mem::take(&mut self.flow.input);
                self.run(body)?;
                self.flow.input = origins;
            }
            return Ok(());
        }
        // If the first pass makes a variable unknown, a second pass finds what the body does with the unknown value.
        for _ in 0..2 {
            let position = self.variables.position();
            self.run(condition)?;
            let first = self.effects.commands.len();
            self.run(body)?;
            self.mark_skippable(self.commands_since(first));
            if !self.variables.merge_optional(position) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn pipeline(&mut self, stages: &[Node]) -> Limited {
        let outer = self.stdin.clone();
        let first = self.effects.commands.len();
        let mut output = String::new();
        let outer_origins = self.flow.input.clone();
        let outer_file = self.files.input_file.take();
        for (position, stage) in stages.iter().enumerate() {
            let start = self.effects.commands.len();
            if position > 0 {
                let span = self.effects.commands.last().map(|last| last.span.clone()).unwrap_or_default();
                self.stdin = Some(Rc::new(Spanned { text: output, span }));
                self.flow.input = mem::take(&mut self.flow.captured);
            }
            // zsh runs the last command of a pipeline in the shell itself, so the variables that `read` sets stay set.
            if position + 1 == stages.len() && program_of(stage) == Some("read") && self.follows_zsh() {
                self.run(stage)?;
            }
            output = self.capture(|shell| shell.run(stage))?;
            self.record_pipe(first..start, self.commands_since(start))?;
        }
        self.stdin = outer;
        self.files.input_file = outer_file;
        self.flow.input = outer_origins;
        self.flow.output.append(&mut self.flow.captured);
        let is_running = |name: &&str| {
            self.functions.contains_key(*name) && self.call_stack.iter().any(|running| running == name)
        };
        if stages.iter().filter_map(program_of).filter(is_running).count() > 1 {
            return Err(PastLimit::ForkBomb);
        }
        self.print(&output)
    }
}

fn program_of(node: &Node) -> Option<&str> {
    match node {
        Node::Simple(simple) => simple.words.first()?.bare(),
        Node::Chain(first, _) | Node::Not(first) => program_of(first),
        _ => None,
    }
}
