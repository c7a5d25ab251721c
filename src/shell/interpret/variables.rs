//! The variables that the call sets, with a journal that lets subshells and branches be undone.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::text::UNKNOWN;

/// The working directory is stored as a variable, under a name that no script can assign to.
pub const CWD: &str = ".";
/// The positional parameters, as an array.
pub const ARGUMENTS: &str = "@";

/// Variables that affect what programs run and are usually exported already, so setting one exports it.
const INHERITED: &str = "PATH HOME SHELL EDITOR PAGER LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH NODE_OPTIONS";

#[derive(Clone, PartialEq)]
pub struct Variable {
    /// One value, an array's elements, or none after `unset`.
    values: Rc<[String]>,
    exported: bool,
    /// How many shells deep the variable was set.
    depth: usize,
}

#[derive(Clone, Copy)]
pub struct JournalPosition(usize);

/// The saved values of some variables. `None` means that the call had not set the variable.
pub type SavedVariables = BTreeMap<String, Option<Variable>>;

#[derive(Default)]
pub struct Variables {
    current: BTreeMap<String, Variable>,
    journal: Vec<(String, Option<Variable>)>,
    ever_exported: BTreeSet<String>,
    /// How many shells deep the analysis is. An inner shell sees only what is exported.
    pub depth: usize,
}

impl Variables {
    /// The values of `name`, if the call has set it.
    pub fn get(&self, name: &str) -> Option<&Rc<[String]>> {
        let is_visible =
            |variable: &&Variable| variable.exported || variable.depth == self.depth || name == CWD;
        self.current.get(name).filter(is_visible).map(|variable| &variable.values)
    }

    pub fn first(&self, name: &str) -> Option<&str> {
        self.get(name).map(|values| values.first().map_or("", String::as_str))
    }

    pub fn set(&mut self, name: &str, values: Vec<String>) {
        let exported = self.current.get(name).is_some_and(|old| old.exported);
        self.put(name, Some(Variable { values: values.into(), exported, depth: self.depth }));
        if !exported && INHERITED.split(' ').any(|inherited| inherited == name) {
            self.export(name);
        }
    }

    pub fn set_one(&mut self, name: &str, value: impl Into<String>) {
        self.set(name, vec![value.into()]);
    }

    pub fn export(&mut self, name: &str) {
        if let Some(variable) = self.current.get(name) {
            self.put(name, Some(Variable { exported: true, ..variable.clone() }));
            self.ever_exported.insert(name.to_owned());
        }
    }

    /// Each variable that was ever exported, with its value if the variable is still exported.
    pub fn environment(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.ever_exported.iter().map(|name| {
            let variable = self.current.get(name).filter(|variable| variable.exported);
            (name.as_str(), variable.and_then(|variable| variable.values.first()).map(String::as_str))
        })
    }

    fn put(&mut self, name: &str, variable: Option<Variable>) {
        let old = self.replace(name, variable);
        self.journal.push((name.to_owned(), old));
    }

    fn replace(&mut self, name: &str, variable: Option<Variable>) -> Option<Variable> {
        match variable {
            Some(variable) => self.current.insert(name.to_owned(), variable),
            None => self.current.remove(name),
        }
    }

    /// Saves the current value of `name` in `saved`, unless `saved` already has a value for that name.
    pub fn save(&self, name: &str, saved: &mut SavedVariables) {
        saved.entry(name.to_owned()).or_insert_with(|| self.current.get(name).cloned());
    }

    pub fn restore(&mut self, saved: SavedVariables) {
        for (name, variable) in saved {
            self.put(&name, variable);
        }
    }

    pub fn position(&self) -> JournalPosition {
        JournalPosition(self.journal.len())
    }

    /// Rolls back to `position`, and returns the values that the changed variables had reached.
    pub fn undo(&mut self, position: JournalPosition) -> SavedVariables {
        let mut undone = SavedVariables::new();
        for (name, old) in self.journal.split_off(position.0).into_iter().rev() {
            let new = self.replace(&name, old);
            undone.entry(name).or_insert(new);
        }
        undone
    }

    /// Treats the changes since `position` as ones that may not have happened. See [`Self::merge`].
    pub fn merge_optional(&mut self, position: JournalPosition) -> bool {
        let changes = self.undo(position);
        self.merge(vec![changes, SavedVariables::new()])
    }

    /// Joins the changes of alternative branches. A variable on which the branches disagree becomes unknown. Returns
    /// whether a variable that had a known value became unknown.
    pub fn merge(&mut self, arms: Vec<SavedVariables>) -> bool {
        let count = arms.len();
        let mut outcomes: BTreeMap<String, Vec<Option<Variable>>> = BTreeMap::new();
        for (name, variable) in arms.into_iter().flatten() {
            outcomes.entry(name).or_default().push(variable);
        }
        let mut became_unknown = false;
        for (name, mut outcomes) in outcomes {
            let before = self.current.get(&name).cloned();
            if outcomes.len() < count {
                outcomes.push(before.clone());
            }
            outcomes.dedup();
            if let [agreed] = outcomes.as_slice() {
                self.put(&name, agreed.clone());
                continue;
            }
            let exported = outcomes.iter().flatten().any(|variable| variable.exported);
            let unknown = Variable { values: [UNKNOWN.to_string()].into(), exported, depth: self.depth };
            became_unknown |= before.is_some_and(|before| before.values != unknown.values);
            self.put(&name, Some(unknown));
        }
        became_unknown
    }
}
