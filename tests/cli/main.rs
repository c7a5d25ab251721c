//! Tests that run the real binary in throwaway repositories and homes.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod actions;
mod affected;
mod allow;
mod check;
mod commands;
mod completions;
mod conditions;
mod debug_log;
mod docs;
mod doctor;
mod entries;
mod examples;
mod explain;
mod gate;
mod git_config;
mod hosts;
mod import;
mod kept_rules;
mod layers;
mod left_off;
mod list;
mod log;
mod loses;
mod man;
mod managed;
mod package;
mod packs;
mod pages;
mod payloads;
mod platforms;
mod record;
mod replay;
mod report;
mod robustness;
mod secrets;
mod state;
mod stats;
#[path = "../support/mod.rs"]
mod support;
mod teammates;
mod terminal;
mod trust;
mod undo;
mod upgrade;
#[cfg(windows)]
mod windows;
mod writers;
