//! The project's `test` script runs as it is written, and is only narrowed.

use std::fs;

use serde_json::json;

use super::{CART, RUNNERS, assert_says, project, test_file, with_manifest};

/// A test file that leaves `name` behind if its test runs.
fn tracing_test(preamble: &str, name: &str, more: &str) -> String {
    format!("{preamble}test('{name}', () => {{ {more}; require('node:fs').writeFileSync('{name}', '') }})")
}

#[test]
#[ignore = "needs vitest, jest, mocha and node"]
fn wrappers_variables_and_filters_stay_and_the_run_is_still_narrowed() {
    for (script, runner) in [
        ("dotenv -e test.env -- vitest run src", 0),
        ("export DB=test && NODE_OPTIONS=--no-warnings jest src | cat", 1),
        ("node --env-file=test.env --test src/*.test.js", 2),
        ("DB=test c8 --100 -o dist mocha --parallel --jobs 2 src", 3),
    ] {
        let preamble = RUNNERS[runner].1;
        let check = "test('has its database', () => require('node:assert').equal(process.env.DB, 'test'))";
        let files = [
            CART,
            ("test.env", "DB=test"),
            ("src/[id].test.js", &test_file(preamble, "../cart.js", check)),
            // A script with other steps always starts, with its smallest test file.
            ("src/empty.test.js", &format!("{preamble}test('starts', () => {{}})")),
            ("src/other.test.js", &tracing_test(preamble, "other", "")),
            ("e2e/live.test.js", &tracing_test(preamble, "live", "require('../cart.js')")),
        ];
        let project = project(script, &files);
        project.replace(CART.0, "10", "5 + 5; exports.unused = () => 0");
        let report = project.expect("passed");
        assert_eq!(report["for_user"].to_string().find("already failing"), None, "{script}");
        assert_eq!(project.sandbox.git(&["status", "--short"]), " M cart.js\n", "{script}");
        project.replace(CART.0, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["src/[id].test.js::adds up"]), "{script}");
    }
}

#[test]
#[ignore = "needs node"]
fn tests_see_a_fresh_build_and_may_be_built_themselves() {
    let compile = "mkdir -p dist/test && cp cart.js dist && cp test/* dist/test";
    for (test, module) in
        [("node --test test/*.js", "../dist/cart"), ("node --test dist/test/*.js", "../cart")]
    {
        let scripts = json!({"scripts": {"compile": compile, "pretest": "npm run compile", "test": test}});
        let project =
            with_manifest(&scripts, &[CART, ("test/a.test.js", &test_file(RUNNERS[2].1, module, ""))]);
        project.replace(CART.0, "10", "5 + 5");
        project.expect("passed");
        project.replace(CART.0, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["test/a.test.js::adds up"]), "{test}");
    }
}

#[test]
#[ignore = "needs mocha and node"]
fn every_command_of_a_chain_counts() {
    let files = [
        CART,
        ("lint.js", "if (require('fs').readFileSync('cart.js', 'utf8').includes('+')) throw 'no sums'"),
        ("a.test.js", &format!("{}test('loads', () => {{ require('./cart.js') }})", RUNNERS[2].1)),
        ("test/b.js", &test_file(RUNNERS[3].1, "../cart.js", "")),
    ];
    let project = project("node --test a.test.js && mocha && node lint.js", &files);
    project.replace(CART.0, "10", "11");
    assert_eq!(project.expect("failed")["failed"], json!(["test/b.js::adds up"]));
    project.replace(CART.0, "11", "5 + 5");
    assert_says(&project.expect("failed")["for_model"], &["no sums"]);
}

#[test]
#[ignore = "needs node"]
fn a_workspace_s_root_script_runs_with_its_build() {
    let root = json!({"workspaces": ["core", "app"], "scripts": {
        "pretest": "mkdir -p core/dist && cp core/src/cart.js core/dist", "test": "npm test -ws --if-present"}});
    let files = [
        ("core/package.json", r#"{"name": "core"}"#),
        ("core/src/cart.js", CART.1),
        ("app/package.json", r#"{"name": "app", "scripts": {"test": "node --test"}}"#),
        ("app/a.test.js", &test_file(RUNNERS[2].1, "../core/dist/cart", "")),
    ];
    let project = with_manifest(&root, &files);
    project.replace("core/src/cart.js", "10", "5 + 5");
    project.expect("passed");
    project.replace("core/src/cart.js", "5 + 5", "11");
    assert_eq!(project.expect("failed")["failed"], json!(["app/a.test.js::adds up"]));
}

#[test]
#[ignore = "needs node"]
fn a_runner_that_a_test_starts_is_left_alone() {
    let nested = "test('nested', () => { const { env } = process; delete env.NODE_TEST_CONTEXT\n\
                  const run = require('node:child_process').spawnSync('node', ['--test', 'b.test.js'])\n\
                  require('node:assert').equal(run.status, 1) })";
    let failing = format!("{}test('fails', () => {{ throw 1 }})", RUNNERS[2].1);
    let test = test_file(RUNNERS[2].1, "./cart.js", nested);
    let project = project("node --test a.test.js", &[CART, ("a.test.js", &test), ("b.test.js", &failing)]);
    project.replace(CART.0, "10", "5 + 5");
    assert_eq!(project.expect("passed")["for_user"].to_string().find("already failing"), None);
}

#[test]
#[ignore = "needs node"]
fn nothing_is_installed() {
    let test = test_file(RUNNERS[2].1, "./cart.js", "");
    for (manifest, reason) in [
        (json!({"scripts": {"pretest": "npm ci", "test": "node --test"}}), "npm ci"),
        (json!({"scripts": {"test": "npx --offline no-such-runner"}}), "`no-such-runner` is not installed"),
        (json!({"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}), "node_modules"),
    ] {
        let project = with_manifest(&manifest, &[CART, ("a.test.js", &test)]);
        fs::remove_dir_all(project.sandbox.project.join("node_modules")).unwrap();
        project.replace(CART.0, "10", "11");
        assert_says(&project.expect("not-verified"), &[reason]);
    }
}
