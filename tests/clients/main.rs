//! The real clients, driven offline by a scripted model, with the files that `init` wrote.
//!
//! These need what `.ci/run` installs, so they are ignored by default; see `docs/internals/testing.md`.
//! A scripted call runs if the guard fails, so each is harmless even then.

#![cfg(target_os = "linux")]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod claude;
mod every_host;
mod plugin;
mod session;
#[path = "../support/mod.rs"]
mod support;
mod without_binary;
