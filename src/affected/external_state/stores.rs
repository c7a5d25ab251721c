//! Decides whether a suite's tests use a database or service that the developer uses too.
//!
//! An address counts when code that the tests load reads it, and nothing replaces it. Once a test or
//! fixture empties something, a mock or a throwaway database in some other test no longer clears the suite.

use super::addresses::{self, Environment, Variable};
use super::sources::{Code, Source, Sources};
use super::table::{Role, Store, TABLE};
use crate::affected::model::path;
use crate::affected::settings::RunnerName;

/// What the suite does to a shared database or service, as the end of a sentence.
pub fn shared_store(sources: &Sources<'_>) -> Option<String> {
    let environment = Environment::read(sources);
    let found = TABLE.stores.iter().find_map(|store| shared(store, sources, &environment));
    found.or_else(|| web_service(sources, &environment))
}

fn shared(store: &Store, sources: &Sources<'_>, environment: &Environment) -> Option<String> {
    let has_stand_in = |source: &Source| store.stand_in.is_match(&source.text);
    let emptiers: Vec<&Source> =
        sources.matching(|source| store.empties.is_match(&source.text) && !has_stand_in(source)).collect();
    let variables: Vec<&Variable> =
        environment.variables.iter().filter(|variable| variable.is_address_of(store)).collect();
    if emptiers.is_empty() && variables.is_empty() && !addresses::is_run_by_compose(store, sources) {
        return None;
    }

    let is_isolated = if emptiers.is_empty() {
        makes_own_database(sources)
            || sources.any(|source| has_stand_in(source) || TABLE.mocks.is_match(&source.text))
    } else {
        // A command runs before any fixture can put a stand-in in place.
        let is_shared_set_up = |source: &Source| !sources.is_unit(source) && has_stand_in(source);
        (store.noun == "database" && makes_own_database(sources))
            || (emptiers[0].role != Role::Command && sources.any(is_shared_set_up))
    };
    if is_isolated {
        return None;
    }

    let address = if variables.is_empty() {
        written_address(store, sources, !emptiers.is_empty())?
    } else {
        let variable =
            variables.iter().find(|variable| is_used(variable, store, sources, environment, &emptiers))?;
        format!("`{}` in {}", variable.name, variable.file)
    };
    Some(match emptiers.first() {
        Some(emptier) => {
            format!("{} empties or migrates the {} that {address} names", emptier.name, store.noun)
        }
        None => format!(
            "its tests load the {} address from {address}, and nothing replaces it for them",
            store.noun
        ),
    })
}

fn makes_own_database(sources: &Sources<'_>) -> bool {
    sources.suite.runner.name() == RunnerName::Django.to_string()
        || sources.any(|source| TABLE.own_database.is_match(&source.text))
}

/// Whether the address in `variable` is the one that the tests get.
fn is_used(
    variable: &Variable,
    store: &Store,
    sources: &Sources<'_>,
    environment: &Environment,
    emptiers: &[&Source],
) -> bool {
    let (reads, assignments) = (variable.reads(), variable.assignments());
    let is_usual = store.variable.is_match(&variable.name);
    let is_reader = |text: &str| reads.is_match(text) || (is_usual && store.client.is_match(text));
    let code = sources.code(is_reader);
    // What empties a database gets at it somehow, even if no import shows the way.
    let is_near =
        |code: &Code| path::within(sources.tree.path(code.file), &sources.suite.directory).is_some();
    let readers: Vec<&Code> = code
        .iter()
        .filter(|code| (!emptiers.is_empty() && is_near(code)) || sources.loads(code.file))
        .collect();
    let is_read = !readers.is_empty()
        || sources.any(|source| is_reader(&source.text))
        || (is_usual && emptiers.iter().any(|emptier| emptier.role == Role::Command));
    let is_set_by_tests = if emptiers.is_empty() {
        sources.any(|source| assignments.is_in(source))
    } else {
        emptiers.iter().all(|emptier| assignments.is_in(emptier))
    };
    is_read && !is_set_by_tests && !environment.is_replaced(variable, sources, &readers)
}

/// The file, among those that the tests load, that has a developer's address written in it.
///
/// A database file counts only while it exists and something empties tables.
fn written_address(store: &Store, sources: &Sources<'_>, is_emptied: bool) -> Option<String> {
    let (tree, directory) = (sources.tree, sources.suite.directory.as_str());
    let exists = |literal: &str| {
        let file = literal.trim_matches(['"', '\'', '`']).rsplit(":///").next().unwrap_or_default();
        let file = file.trim_start_matches("file:");
        ["", "instance", "database", "prisma"]
            .iter()
            .any(|place| tree.locate(directory).join(place).join(file).is_file())
    };
    let is_real = |literal: &str| {
        let is_server = literal.contains("localhost") || literal.contains("127.0.0.1");
        !addresses::is_named_for_tests(literal) && (is_server || (is_emptied && exists(literal)))
    };
    let has_address =
        |text: &str| store.literal.matches(text).any(is_real) && !TABLE.test_switch.is_match(text);
    let is_redirected = sources.any(|source| {
        source.role != Role::Tests && store.literal.matches(&source.text).any(addresses::is_named_for_tests)
    });
    if is_redirected {
        return None;
    }
    let is_emptier = |source: &Source| store.empties.is_match(&source.text) && has_address(&source.text);
    if let Some(source) = sources.matching(is_emptier).next() {
        return Some(source.name.clone());
    }
    let code = sources.code(has_address).into_iter().find(|code| sources.loads(code.file))?;
    Some(tree.path(code.file).to_owned())
}

/// Code reads web addresses for many harmless ends. A test that takes one from the environment calls it.
fn web_service(sources: &Sources<'_>, environment: &Environment) -> Option<String> {
    for variable in environment.variables.iter().filter(|variable| variable.is_web_address()) {
        let (calls, assignments) = (variable.calls(), variable.assignments());
        let Some(caller) = sources.matching(|source| calls.is_match(&source.text)).next() else { continue };
        let is_faked = sources.any(|source| assignments.is_in(source) || TABLE.mocks.is_match(&source.text));
        if !is_faked && !environment.is_replaced(variable, sources, &[]) {
            return Some(format!(
                "{} calls the service that `{}` in {} names",
                caller.name, variable.name, variable.file
            ));
        }
    }
    None
}
