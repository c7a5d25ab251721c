//! One `rules.toml` that guards and steers coding agents.
//!
//! Data flows one way; `docs/internals/architecture.md` has the code map and the invariants.
//!
//! ```text
//! stdin -> host -> event -> shell (effects) -> engine -> actions -> host -> stdout
//!                  rules (parse, check, compile) --^       |-> git, affected, process, store
//! ```

#[macro_use]
mod debug_log;

pub mod action_result;
pub mod affected;
pub mod audit;
pub mod checkpoint;
pub mod cli;
pub mod config;
pub mod decision;
mod doctor;
pub mod effects;
pub mod engine;
pub mod event;
pub mod execute;
pub mod explain;
pub mod git;
pub mod hook;
pub mod host;
pub mod import;
pub mod install;
pub mod mask;
pub mod paths;
pub mod pattern;
pub mod placeholders;
pub mod process;
pub mod replay;
pub mod rules;
pub mod session;
pub mod shell;
pub mod store;
pub mod system;
pub mod text;
