//! The wire protocol: each coding agent's hook payloads and answers.
//!
//! A host is one [`Host`] value in `adapters/`, mostly tables. An adapter converts its payload to the
//! canonical shape that `event` reads, and encodes an answer in its own format. Settings files belong to
//! `host_config`.

mod adapter;
mod adapters;
pub mod cursor_script;
mod payload;
mod reply;
mod request;
mod script;
mod support;
pub mod transcript;

pub use adapter::{Host, HostId, Registration, Route};
pub use adapters::{
    all, claude, codex, copilot, cursor, exited_with_zero, gemini, named, names, opencode, vscode,
};
pub use payload::PAYLOAD_LIMIT;
pub use request::{DecodeError, Request, decode};
pub use script::{SCRIPT_PROJECT_VARIABLE, script_answer};
pub use support::{limitation, support_table};
