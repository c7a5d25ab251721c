//! One `rules.toml` that guards and steers coding agents.
//!
//! This is a program, and the library has no stable API. `docs/internals/architecture.md` has the
//! code map, and `tests/architecture.rs` lists what each module may import.

#[macro_use]
mod debug_log;

mod action_result;
mod affected;
mod approval;
mod audit;
mod checkpoint;
pub mod cli;
mod config;
mod decision;
mod doctor;
mod effects;
mod engine;
mod event;
mod execute;
mod explain;
mod git;
mod hook;
mod host;
mod host_config;
mod import;
mod install;
mod loss;
mod mask;
mod paths;
mod pattern;
mod placeholders;
mod process;
mod replay;
mod report;
mod rules;
mod session;
mod shell;
mod store;
mod system;
mod text;
mod undo;

/// The internals that the integration tests use.
#[doc(hidden)]
pub mod test_api {
    pub use crate::action_result::{ActionResult, Status};
    pub use crate::audit::{Log, LoggedHit, Record};
    pub use crate::engine::{MemoryFacts, evaluate, sample};
    pub use crate::event::{Answer, Decision, Dialect, Event, EventName, Operation, Verdict};
    pub use crate::host::{PAYLOAD_LIMIT, Request, decode, names as host_names, support_table};
    pub use crate::host_config::{mcp_servers, plugin::plugin_hooks};
    pub use crate::paths::from_native;
    pub use crate::rules::{Compilation, CompileInputs, Layer, compile, packs};
    pub use crate::text::shorten;
}
