//! Tests that run the real binary in throwaway repositories and homes.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod affected;

mod completions;

mod man;

mod sandbox;

mod terminal;

mod actions;

mod check;

mod examples;

mod explain;

mod gate;

mod import;

mod list;

mod replay;

mod layers;

mod generated;

mod log;

mod state;

mod doctor;
mod stats;

mod entries;
mod robustness;

mod hosts;

mod packs;
mod payloads;

mod docs;
