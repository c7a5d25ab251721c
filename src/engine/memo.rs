//! Keeps what a rule's conditions found, so that many paths or commands in one call cost linear time.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::command_match::Mark;
use super::context::Subject;
use super::truth::{Finding, MatchMode};
use crate::rules::{Condition, Granularity};

/// How many marks a match repeats from an earlier match on the same command.
const MAX_REPEATED_MARKS: usize = 16;

/// What one condition found.
pub struct Found {
    pub finding: Finding,
    /// How many of the command's operands are its subcommand words, if the condition says.
    pub taken: Option<usize>,
    pub marks: Vec<Mark>,
    /// The files that `changed` or `staged` matched.
    pub files: Vec<String>,
    is_told: Cell<bool>,
}

impl From<Finding> for Found {
    fn from(finding: Finding) -> Self {
        Self { finding, taken: None, marks: Vec::new(), files: Vec::new(), is_told: Cell::new(false) }
    }
}

impl Found {
    /// The marks and files for a match. Only the first match that asks gets them all.
    pub fn tell(&self) -> (&[Mark], &[String]) {
        match self.is_told.replace(true) {
            true => (&self.marks[..self.marks.len().min(MAX_REPEATED_MARKS)], &[]),
            false => (&self.marks, &self.files),
        }
    }
}

/// A condition, and all that its finding depends on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    condition: *const Condition,
    stance: MatchMode,
    call: Option<usize>,
    /// The command, and how many of its operands are taken.
    command: Option<(usize, usize)>,
}

/// The findings of one rule on one scene.
#[derive(Default)]
pub struct Memo(RefCell<BTreeMap<Question, Rc<Found>>>);

impl Memo {
    /// What `find` gives for `condition`, which looks at no more of `subject` than `needs`.
    pub fn recall(
        &self,
        (condition, needs, stance): (&Condition, Granularity, MatchMode),
        subject: Subject,
        taken: usize,
        find: impl FnOnce() -> Found,
    ) -> Rc<Found> {
        let is_shared =
            needs < Granularity::Command || (needs == Granularity::Command && subject.path.is_some());
        if !is_shared {
            return Rc::new(find());
        }
        let question = Question {
            condition,
            stance,
            call: subject.call.filter(|_| needs >= Granularity::Call).map(|call| call.index),
            command: subject
                .command
                .filter(|_| needs >= Granularity::Command)
                .map(|command| (command, taken)),
        };
        if let Some(found) = self.0.borrow().get(&question) {
            return Rc::clone(found);
        }
        let found = Rc::new(find());
        self.0.borrow_mut().insert(question, Rc::clone(&found));
        found
    }
}
