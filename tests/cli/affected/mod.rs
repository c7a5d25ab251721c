//! Which tests `rulehook affected` selects. None of this needs a test runner but Cargo.

mod cargo;
mod changes;
mod gate;
mod go;
mod javascript;
mod python;

use serde_json::Value;

use crate::sandbox::Sandbox;

type Files<'a> = &'a [(&'a str, &'a str)];

/// A repository with `files` committed.
fn project(files: Files<'_>) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, content)| sandbox.write(path, content));
    sandbox.commit_all();
    sandbox
}

#[track_caller]
fn listing(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let json = sandbox.run(&[&["affected", "--json"], arguments].concat()).success();
    serde_json::from_str::<Value>(&json).unwrap()["tests"].as_array().unwrap().clone()
}

/// The selected paths, in running order.
#[track_caller]
fn in_order(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    listing(sandbox, arguments).iter().map(|test| test["path"].as_str().unwrap().to_owned()).collect()
}

/// The selected paths, sorted and joined by spaces.
#[track_caller]
fn selected(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let mut paths = in_order(sandbox, arguments);
    paths.sort();
    paths.join(" ")
}

/// Checks what each of some files selects, when it is asked about alone.
#[track_caller]
fn check(files: Files<'_>, expected: &[(&str, &str)]) {
    let sandbox = project(files);
    for (file, tests) in expected {
        assert_eq!(selected(&sandbox, &[file]), *tests, "for {file}");
    }
}

#[track_caller]
fn replace(sandbox: &Sandbox, path: &str, from: &str, to: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(from), "{path} lacks {from}");
    sandbox.write(path, text.replace(from, to));
}
