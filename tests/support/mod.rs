//! Code that the test programs share.

#![allow(dead_code, unused_imports, reason = "each test program uses a part of it")]

mod generated;
mod sandbox;

pub use generated::{assert_current, repository_path};
pub use sandbox::{BINARY, Files, Ran, Reply, Sandbox, finish};
use serde_json::Value;

/// The paths that `rulehook affected --json` selected, sorted and joined by spaces.
pub fn selected_paths(listing: &Value) -> String {
    let tests = listing["tests"].as_array().unwrap();
    let mut paths: Vec<_> = tests.iter().map(|test| test["path"].as_str().unwrap()).collect();
    paths.sort_unstable();
    paths.join(" ")
}
