//! Keeps suites from running that may reach state outside themselves, such as a developer's database.
//!
//! The signs are in `signs.toml`. Files are only read, and no value from an env file is ever shown.

mod addresses;
mod sources;
mod stores;
mod table;

use std::fmt;
use std::path::Path;

use sources::Sources;
use table::{Role, TABLE};

use super::model::discovery::Discovery;
use super::model::path;
use super::model::runner::Suite;
use super::run;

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

/// Why `suite` must not run, if it must not. `anchor` is the directory of the rules.
pub fn reason_left_off(discovery: &Discovery<'_>, anchor: &Path, suite: &Suite) -> Option<LeftOff> {
    let base = discovery.tree.relative(anchor).unwrap_or_default();
    let is_own = |directory: &str| path::follow(&base, directory).is_some_and(|own| own == suite.directory);
    let own =
        discovery.settings.project.iter().find(|(directory, own)| is_own(directory) && own.enabled.is_some());
    let enabled = own.and_then(|(_, own)| own.enabled);
    let reason = match enabled {
        Some(true) => return None,
        Some(false) => "rules.toml turns it off".to_owned(),
        None => {
            let configured = run::configured_command(discovery, anchor, suite).unwrap_or_default();
            // A suite that is only a command is named after it.
            let command =
                [configured, &suite.runner.script_text(), &suite.runner.name().replace('`', "")].join("\n");
            find_sign(&Sources::gather(discovery, suite, &command))?
        }
    };
    let key = toml::Value::from(relative(&suite.directory, &base));
    Some(LeftOff { by_user: enabled.is_some(), reason, table: format!("[tests.project.{key}]") })
}

fn find_sign(sources: &Sources<'_>) -> Option<String> {
    for sign in &TABLE.signs {
        let is_searched = |role| role == sign.place || (role == Role::Setup && sign.place == Role::Tests);
        let mut found =
            sources.matching(|source| is_searched(source.role) && sign.pattern.is_match(&source.text));
        if let Some(source) = found.next() {
            return Some(format!("{} {}", source.name, sign.does));
        }
    }
    stores::shared_store(sources)
}

/// The way from `base` to `directory`.
fn relative(directory: &str, base: &str) -> String {
    let mut way = String::new();
    for ancestor in path::upward(base) {
        if let Some(rest) = path::within(directory, ancestor) {
            way = path::child(&way, rest);
            break;
        }
        way = path::child(&way, "..");
    }
    path::shown(&way).to_owned()
}
