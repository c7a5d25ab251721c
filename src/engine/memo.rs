//! A rule's conditions with a cache on each, so that a call with many paths or commands takes linear time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::command_match::MatchedWord;
use super::facts::Fact;
use super::truth::{MatchMode, MatchResult};
use crate::loss::Loss;
use crate::paths::AbsPath;
use crate::rules::{Condition, Conditions};

/// One condition's result, and what it matched.
#[derive(Default)]
pub struct Trace {
    pub result: MatchResult,
    /// For a `command` condition, the number of operands that the subcommand takes up.
    pub subcommand_len: Option<usize>,
    pub words: Arc<[MatchedWord]>,
    /// The files that `changed` or `staged` matched.
    pub files: Vec<String>,
    /// What `loses` matched.
    pub losses: Vec<Loss>,
}

impl From<MatchResult> for Trace {
    fn from(result: MatchResult) -> Self {
        Self { result, ..Self::default() }
    }
}

/// The cache key of a condition's result. Parts that the condition does not look at are `None`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub mode: MatchMode,
    pub call: Option<usize>,
    pub command: Option<usize>,
    pub subcommand_len: Option<usize>,
    pub repository: Option<AbsPath>,
}

/// The cached results for one table of [`Conditions`], in the same order.
pub struct MemoTable<'a>(pub Vec<Memo<'a>>);

pub struct Memo<'a> {
    pub condition: &'a Condition,
    /// The tables of an `any` or an `unless`.
    pub tables: Vec<MemoTable<'a>>,
    cache: RefCell<BTreeMap<Key, Fact<Rc<Trace>>>>,
}

impl<'a> MemoTable<'a> {
    pub fn new(conditions: &'a Conditions) -> Self {
        let memo = |condition: &'a Condition| {
            let tables = match condition {
                Condition::Any(tables) | Condition::Unless(tables) => tables.as_slice(),
                _ => &[],
            };
            let tables = tables.iter().map(Self::new).collect();
            Memo { condition, tables, cache: RefCell::default() }
        };
        Self(conditions.0.iter().map(memo).collect())
    }
}

impl Memo<'_> {
    pub fn get_or_compute(&self, key: Key, compute: impl FnOnce() -> Fact<Trace>) -> Fact<Rc<Trace>> {
        self.cache.borrow_mut().entry(key).or_insert_with(|| compute().map(Rc::new)).clone()
    }
}
