//! Chains, branches, loops and pipelines: what may run, and what is known afterwards.

use std::rc::Rc;

use super::variables::{Mark, Saved};
use super::{Shell, UNKNOWN_LINE};
use crate::shell::limits::{Limited, PastLimit};
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{Link, Loop, Node};

impl Shell<'_> {
    /// Commands are taken to succeed, so `mkdir a && cd a` ends in `a`. Tests may go either way.
    pub(super) fn chain(&mut self, first: &Node, links: &[(Link, Node)]) -> Limited {
        let _level = self.budget.descend()?;
        let start = self.stdout.len();
        self.run(first)?;
        let mut doubt = None;
        for (link, node) in links {
            let printed = self.stdout.len();
            let is_fallback = *link == Link::Or && !self.tested && doubt.is_none() && printed > start;
            if *link == Link::Or {
                doubt.take().into_iter().for_each(|start| self.may_not_have_run(start));
            }
            if doubt.is_none() && (*link == Link::Or || self.tested) {
                doubt = Some((self.variables.mark(), self.stdout.len()));
            }
            self.run(node)?;
            // `$(mktemp -d || mktemp -dt x)` is what the first prints.
            if is_fallback {
                self.stdout.truncate(printed);
            }
        }
        doubt.into_iter().for_each(|start| self.may_not_have_run(start));
        Ok(())
    }

    fn may_not_have_run(&mut self, (mark, printed): (Mark, usize)) {
        let changes = self.variables.undo(mark);
        self.variables.merge(vec![changes, Saved::new()]);
        self.doubt_output(printed);
    }

    /// What was printed from `start` on may not have been.
    fn doubt_output(&mut self, start: usize) {
        if self.stdout.len() > start {
            self.stdout.insert_str(start, UNKNOWN_LINE);
        }
    }

    pub(super) fn choice(&mut self, arms: &[Node]) -> Limited {
        let _level = self.budget.descend()?;
        let (mark, printed) = (self.variables.mark(), self.stdout.len());
        let outcomes = arms.iter().map(|arm| self.run(arm).map(|()| self.variables.undo(mark)));
        let outcomes = outcomes.collect::<Limited<_>>()?;
        self.variables.merge(outcomes);
        self.doubt_output(printed);
        Ok(())
    }

    pub(super) fn for_loop(&mut self, header: &Loop, body: &Node) -> Limited {
        let _level = self.budget.descend()?;
        let mut values = Vec::new();
        header.values.iter().try_for_each(|word| self.expand(word, &mut values))?;
        for value in values {
            self.variables.set_one(&header.variable, value.text);
            self.run(body)?;
        }
        Ok(())
    }

    pub(super) fn while_loop(&mut self, condition: &Node, body: &Node) -> Limited {
        let _level = self.budget.descend()?;
        if let Some(input) = self.stdin.take_if(|_| reads_a_line(condition)) {
            for line in input.text.lines() {
                self.stdin = Some(Rc::new(input.with_text(line)));
                self.run(condition)?;
                self.stdin = None;
                self.run(body)?;
            }
            return Ok(());
        }
        // A later round sees what an earlier one set, so the body runs again if that is anything new.
        for _ in 0..2 {
            let mark = self.variables.mark();
            self.run(condition)?;
            self.run(body)?;
            let changes = self.variables.undo(mark);
            if !self.variables.merge(vec![changes, Saved::new()]) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn pipeline(&mut self, stages: &[Node]) -> Limited {
        let outer = self.stdin.clone();
        let first = self.effects.commands.len();
        let mut output = String::new();
        for (position, stage) in stages.iter().enumerate() {
            let start = self.effects.commands.len();
            if position > 0 {
                let span = self.effects.commands.last().map(|last| last.span.clone()).unwrap_or_default();
                self.stdin = Some(Rc::new(Spanned { text: output, span }));
            }
            output = self.capture(|shell| shell.run(stage))?;
            self.flow(first..start, self.commands_since(start))?;
        }
        self.stdin = outer;
        let is_running = |name: &&str| {
            self.functions.contains_key(*name) && self.active.iter().any(|active| active == name)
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
        Node::Chain(first, _) => program_of(first),
        _ => None,
    }
}

fn reads_a_line(condition: &Node) -> bool {
    program_of(condition) == Some("read")
}
