//! The edge: each agent's payloads, answers and settings files. No other module names a host.
//!
//! A host is one [`Host`] value in `adapters/`, mostly tables. An adapter reshapes its payload to look like
//! Claude Code's, whose names the rule language uses, and spells a ready answer in its own format. All the
//! rest is shared.

mod adapter;
mod adapters;
pub mod existing;
mod finding;
mod installation;
mod payload;
mod reply;
mod request;
mod script;
pub mod settings;
mod support;
pub mod transcript;
mod twin;

pub use adapter::Host;
pub use adapters::{all, named, names};
pub use finding::{Finding, Severity};
pub use installation::{
    examine, found, in_use, installed_for_user, is_served_from_outside, project_root, stale_entries, trusts,
};
pub use payload::PAYLOAD_LIMIT;
pub use reply::CONTEXT_LIMIT;
pub use request::{DecodeError, Request, decode};
pub use script::{SCRIPT_PROJECT_VARIABLE, script_answer};
pub use settings::entries::{COMMAND, Judge, Wanted};
pub use support::{support_table, unsupported};
