//! Tests with the real runners, which `tests/runners/setup DIR` installs.
//!
//! Run them with `RULEHOOK_TEST_RUNNERS=DIR cargo test --test runners -- --ignored`.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod blocks;
mod compiled;
mod data_files;
mod differential;
mod django;
mod hidden_effects;
mod javascript;
mod junit;
mod learning;
mod own_runs;
mod pytest;
mod single_tests;
#[path = "../support/mod.rs"]
mod support;
mod unittest;
mod verdicts;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use support::{BINARY, Files, Sandbox, finish, selected_paths};

/// The environments with a Python that has `sys.monitoring`, and with one that has not.
const NEW_PYTHON: &str = "conda";
const OLD_PYTHON: &str = "conda-old";

fn installed(path: &str) -> PathBuf {
    PathBuf::from(env::var_os("RULEHOOK_TEST_RUNNERS").expect("RULEHOOK_TEST_RUNNERS is not set")).join(path)
}

/// A repository with committed files, and an environment of installed programs.
struct Project {
    sandbox: Sandbox,
    programs: PathBuf,
}

impl Project {
    fn new(files: Files<'_>) -> Self {
        Self::in_environment(NEW_PYTHON, files)
    }

    fn in_environment(environment: &str, files: Files<'_>) -> Self {
        Self { sandbox: Sandbox::with_files(files), programs: installed(environment).join("bin") }
    }

    #[track_caller]
    fn replace(&self, path: &str, from: &str, to: &str) {
        self.sandbox.replace(path, from, to);
    }

    /// rulehook, with the environment's programs first on its `PATH`.
    fn command(&self) -> Command {
        self.command_for(BINARY)
    }

    fn command_for(&self, program: &str) -> Command {
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths([self.programs.clone()].into_iter().chain(env::split_paths(&inherited)));
        let mut command = self.sandbox.command(program);
        // Go's build cache would otherwise start empty in each throwaway home.
        command.env("PATH", path.unwrap()).env("GOCACHE", installed("go-cache")).env("GOTOOLCHAIN", "local");
        command
    }

    #[track_caller]
    fn affected(&self, arguments: &[&str]) -> Value {
        let ran = finish(self.command().args(["affected", "--json"]).args(arguments), b"");
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
    }

    /// Runs the affected tests, checks the outcome, and gives the report.
    #[track_caller]
    fn expect(&self, outcome: &str) -> Value {
        let report = self.affected(&["--run"]);
        assert_eq!(report["outcome"], outcome, "{report:#}");
        report
    }

    /// The selected paths, sorted and joined by spaces.
    #[track_caller]
    fn selected(&self) -> String {
        selected_paths(&self.affected(&[]))
    }

    /// Everything in the tree that is not as committed, ignored or not.
    fn dirt(&self) -> String {
        self.sandbox.git(&["status", "--short", "--ignored"])
    }
}

#[track_caller]
fn assert_says(text: &Value, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}
