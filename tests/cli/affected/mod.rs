//! Which tests `rulehook affected` selects. None of this needs a test runner but Cargo.

mod cargo;
mod changes;
mod gate;
mod go;
mod javascript;
mod manifests;
mod python;

use serde_json::Value;

use crate::support::{Files, Sandbox, selected_paths};

#[track_caller]
fn report(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&sandbox.run(&[&["affected", "--json"], arguments].concat()).success()).unwrap()
}

#[track_caller]
fn listing(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    report(sandbox, arguments)["tests"].as_array().unwrap().clone()
}

/// The selected paths, in running order.
#[track_caller]
fn in_order(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    listing(sandbox, arguments).iter().map(|test| test["path"].as_str().unwrap().to_owned()).collect()
}

/// The selected paths, sorted and joined by spaces.
#[track_caller]
fn selected(sandbox: &Sandbox, arguments: &[&str]) -> String {
    selected_paths(&report(sandbox, arguments))
}

/// Checks what each of some files selects, when it is asked about alone.
#[track_caller]
fn check(files: Files<'_>, expected: &[(&str, &str)]) {
    let sandbox = Sandbox::with_files(files);
    for (file, tests) in expected {
        assert_eq!(selected(&sandbox, &[file]), *tests, "for {file}");
    }
}
