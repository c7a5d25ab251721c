//! Decides whether a suite's tests use a database or service that the developer uses too.
//!
//! An address counts when code that the tests load reads it, and nothing replaces it. Once a test or
//! fixture empties something, a mock or a throwaway database in some other test no longer clears the suite.

use super::addresses::{self, Assignments, Environment, Variable};
use super::sources::{Code, Source, Sources};
use super::table::{SourceKind, Store, TABLE};
use crate::affected::model::path;
use crate::rules::test_settings::RunnerName;

/// The directories of a project in which frameworks look for a database file.
const DATABASE_DIRECTORIES: &[&str] = &["", "instance", "database", "prisma"];

/// Describes how the suite uses a shared database or service, in words that can follow "because".
pub fn shared_store(sources: &Sources<'_>) -> Option<String> {
    let environment = &Environment::read(sources);
    for store in &TABLE.stores {
        let empties =
            |source: &Source| store.empties.is_match(&source.text) && !store.stand_in.is_match(&source.text);
        let search = Search { store, sources, environment, emptiers: sources.matching(empties).collect() };
        if let Some(sign) = search.sign() {
            return Some(sign);
        }
    }
    web_service(sources, environment)
}

/// The search for one kind of store in one suite.
struct Search<'a> {
    store: &'a Store,
    sources: &'a Sources<'a>,
    environment: &'a Environment,
    /// The sources that wipe this kind of store, as by dropping tables, and that don't use a mock or a temporary one.
    emptiers: Vec<&'a Source>,
}

/// What a test run does with the address in a variable.
enum Usage {
    Unread,
    Replaced,
    Shared,
}

impl Search<'_> {
    fn sign(&self) -> Option<String> {
        let Self { store, sources, .. } = self;
        let variables: Vec<&Variable> =
            self.environment.variables.iter().filter(|variable| variable.is_address_of(store)).collect();
        let may_be_running = !self.emptiers.is_empty() || addresses::is_run_by_compose(store, sources);
        if (variables.is_empty() && !may_be_running) || self.is_isolated() {
            return None;
        }
        let mut is_any_replaced = false;
        for variable in variables {
            match self.usage(variable) {
                Usage::Shared => {
                    return Some(self.sentence(&format!("`{}` in {}", variable.name, variable.file)));
                }
                Usage::Replaced => is_any_replaced = true,
                Usage::Unread => {}
            }
        }
        // If the tests override the variable, an address that is written in the code is only an unused default.
        if is_any_replaced || !may_be_running {
            return None;
        }
        Some(self.sentence(&self.file_with_address()?))
    }

    fn sentence(&self, origin: &str) -> String {
        let noun = &self.store.noun;
        match self.emptiers.first() {
            Some(emptier) => format!("{} empties or migrates the {noun} that {origin} names", emptier.name),
            None => {
                format!("its tests load the {noun} address from {origin}, and nothing replaces it for them")
            }
        }
    }

    fn is_isolated(&self) -> bool {
        let Self { store, sources, .. } = self;
        let makes_own_database = sources.suite.runner.name() == RunnerName::Django.to_string()
            || sources.any(|source| TABLE.own_database.is_match(&source.text));
        if makes_own_database && (store.is_made_by_frameworks || self.emptiers.is_empty()) {
            return true;
        }
        self.protects_all(|source| store.stand_in.is_match(&source.text))
            || (self.emptiers.is_empty() && sources.any(|source| TABLE.mocks.is_match(&source.text)))
    }

    /// Whether each source that wipes the store runs under some source for which `protects` holds. If none wipes it,
    /// any such source is enough.
    fn protects_all(&self, protects: impl Fn(&Source) -> bool) -> bool {
        let protectors: Vec<&Source> = self.sources.matching(protects).collect();
        let is_protected = |emptier: &&Source| {
            protectors.iter().any(|protector| self.sources.is_in_force(protector, emptier))
        };
        !protectors.is_empty() && self.emptiers.iter().all(is_protected)
    }

    fn usage(&self, variable: &Variable) -> Usage {
        let Self { store, sources, emptiers, .. } = self;
        let reads = variable.reads();
        let is_usual = store.variable.is_match(&variable.name);
        let is_reader = |text: &str| {
            reads.is_match(text)
                || (is_usual && store.client.is_match(text))
                || (!emptiers.is_empty() && TABLE.reads_env_file.is_match(text))
        };
        let code = sources.code(is_reader);
        // Code that empties a database must get its address somehow, so nearby code counts even if no import leads to
        // it.
        let is_near =
            |code: &Code| path::within(sources.tree.path(code.file), &sources.suite.directory).is_some();
        let readers: Vec<&Code> = code
            .iter()
            .filter(|code| (!emptiers.is_empty() && is_near(code)) || sources.loads(code.file))
            .collect();
        let is_read = !readers.is_empty()
            || sources.any(|source| is_reader(&source.text))
            || (is_usual && emptiers.iter().any(|emptier| emptier.role == SourceKind::Command));
        if !is_read {
            return Usage::Unread;
        }
        let assignments = variable.assignments();
        let is_replaced = self.protects_all(|source| assignments.is_in(source))
            || self.environment.is_replaced(variable, sources, &readers);
        if is_replaced { Usage::Replaced } else { Usage::Shared }
    }

    /// The file, among those that the tests load, that has a developer's address written in it.
    fn file_with_address(&self) -> Option<String> {
        let Self { store, sources, .. } = self;
        let names_test_address = |source: &Source| {
            source.role != SourceKind::Tests
                && store.literal.matches(&source.text).any(addresses::is_named_for_tests)
        };
        if self.protects_all(names_test_address) {
            return None;
        }
        if let Some(emptier) = self.emptiers.iter().find(|emptier| self.has_address(&emptier.text)) {
            return Some(emptier.name.clone());
        }
        let code = sources.code(|text| self.has_address(text));
        let is_used = |code: &&Code| sources.loads(code.file) && !self.is_default_replaced(code);
        Some(sources.tree.path(code.iter().find(is_used)?.file).to_string())
    }

    /// A database file counts only while it exists and something empties tables.
    fn has_address(&self, text: &str) -> bool {
        let directory = self.sources.tree.locate(&self.sources.suite.directory);
        let is_real = |found: &str| {
            let address =
                found.trim_end_matches(['"', '\'', '`']).rsplit(['"', '\'', '`']).next().unwrap_or_default();
            let file = address.rsplit(":///").next().unwrap_or_default().trim_start_matches("file:");
            let is_server = address.contains("localhost") || address.contains("127.0.0.1");
            let exists =
                || DATABASE_DIRECTORIES.iter().any(|place| directory.join(place).join(file).is_file());
            !addresses::is_named_for_tests(address) && (is_server || (!self.emptiers.is_empty() && exists()))
        };
        self.store.literal.matches(text).any(is_real) && !TABLE.test_switch.is_match(text)
    }

    /// Whether the tests set a variable that `code` prefers to its written address.
    fn is_default_replaced(&self, code: &Code) -> bool {
        let words = code.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names: Vec<String> =
            words.filter(|word| self.store.variable.is_match(word)).map(str::to_owned).collect();
        let assignments = Assignments::of(&names);
        !names.is_empty() && self.protects_all(|source| assignments.is_in(source))
    }
}

/// Describes a test that calls a web service from an env file. Only tests are searched, since other code reads such
/// addresses for many harmless reasons.
fn web_service(sources: &Sources<'_>, environment: &Environment) -> Option<String> {
    for variable in environment.variables.iter().filter(|variable| variable.is_web_address()) {
        let (calls, assignments) = (variable.calls(), variable.assignments());
        let Some(caller) = sources.matching(|source| calls.is_match(&source.text)).next() else { continue };
        let is_faked = sources.any(|source| assignments.is_in(source) || TABLE.mocks.is_match(&source.text));
        if !is_faked && !environment.is_replaced(variable, sources, &[]) {
            let Variable { name, file, .. } = variable;
            return Some(format!("{} calls the service that `{name}` in {file} names", caller.name));
        }
    }
    None
}
