//! Keeps suites from running that may reach state outside themselves, such as a developer's database.
//!
//! The signs are in `signs.toml`. Files are only read, and no value from an env file is ever shown.

mod addresses;
mod sources;
mod stores;
mod table;

use std::fmt;

use sources::Sources;
use table::{SourceKind, TABLE};

use super::model::discovery::Discovery;
use super::model::runner::Suite;

/// Why a suite must not run. It displays as a plain sentence, followed by the way to turn the suite on.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct LeftOff {
    /// The user turned it off, so a stop need not say that it was not checked.
    pub by_user: bool,
    /// The sign and its file, such as `tests/conftest.py drives a browser`.
    pub reason: String,
    /// The table of `rules.toml` in which `enabled = true` turns it on.
    pub table: String,
}

impl LeftOff {
    /// The sentence that says how to turn the suite on.
    pub fn remedy(&self) -> String {
        format!(
            "If it is safe to run at every stop, put `enabled = true` under `{}` in rules.toml.",
            self.table
        )
    }
}

impl fmt::Display for LeftOff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by_user, reason, table } = self;
        if *by_user {
            return write!(out, "The suite is turned off by `enabled = false` under `{table}`.");
        }
        write!(out, "The suite is left off because {reason}. {}", self.remedy())
    }
}

/// Why `suite` must not run, if it must not.
pub fn reason_left_off(discovery: &Discovery<'_>, suite: &Suite) -> Option<LeftOff> {
    let enabled = discovery.projects.enabled(&suite.directory);
    let reason = match enabled {
        Some(true) => return None,
        Some(false) => "rules.toml turns it off".to_owned(),
        None => {
            let configured = discovery.configured_command(suite).unwrap_or_default();
            // The name of a `[[tests.map]]` suite is its command, so the name is searched too.
            let command =
                [configured, &suite.runner.script_text(), &suite.runner.name().replace('`', "")].join("\n");
            find_sign(&Sources::gather(discovery, suite, &command))?
        }
    };
    Some(LeftOff { by_user: enabled.is_some(), reason, table: discovery.projects.header(&suite.directory) })
}

fn find_sign(sources: &Sources<'_>) -> Option<String> {
    for sign in &TABLE.signs {
        let is_searched =
            |role| role == sign.place || (role == SourceKind::Setup && sign.place == SourceKind::Tests);
        let mut found =
            sources.matching(|source| is_searched(source.role) && sign.pattern.is_match(&source.text));
        if let Some(source) = found.next() {
            return Some(format!("{} {}", source.name, sign.does));
        }
    }
    stores::shared_store(sources)
}
