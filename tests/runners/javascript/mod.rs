//! Vitest, Jest, Mocha, Bun and Node's own runner, each started by the project's own script.

mod hidden_uses;
mod probes;
mod recording;
mod scripts;
mod single_tests;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{Files, Project, assert_says, installed};

/// Each runner's script, and the line by which its tests get `test`.
const RUNNERS: [(&str, &str); 4] = [
    (
        "vitest --watch --update",
        "import { test } from 'vitest'\nimport { createRequire } from 'node:module'\nconst require = createRequire(import.meta.url)\n",
    ),
    ("jest --watchAll -u", ""),
    ("node --test", "const { test } = require('node:test')\n"),
    ("mocha --watch '*.test.js'", "const test = it\n"),
];

fn project(script: &str, files: Files<'_>) -> Project {
    with_manifest(&json!({"scripts": {"test": script}}), files)
}

fn with_manifest(manifest: &Value, files: Files<'_>) -> Project {
    let manifest = manifest.to_string();
    let project = Project::new(
        &[&[("package.json", manifest.as_str()), (".gitignore", "node_modules\ndist")], files].concat(),
    );
    let packages = project.sandbox.project.join("node_modules");
    fs::create_dir(&packages).unwrap();
    for name in [".bin", "vitest", "jest"] {
        symlink(installed("node/node_modules").join(name), packages.join(name)).unwrap();
    }
    project
}

fn test_file(preamble: &str, module: &str, more: &str) -> String {
    let check = format!("require('node:assert').equal(require('{module}').total(), 10)");
    format!("{preamble}{more}\ntest('adds up', () => {{ {check} }})\n")
}

const CART: (&str, &str) = ("cart.js", "exports.total = () => 10\n");

#[test]
#[ignore = "needs vitest, jest, mocha and node"]
fn each_runner_gives_verdicts_and_runs_only_what_is_affected() {
    for (script, preamble) in RUNNERS {
        let other = format!("{preamble}test('other', () => {{}})");
        let project = project(
            script,
            &[CART, ("cart.test.js", &test_file(preamble, "./cart.js", "")), ("other.test.js", &other)],
        );
        project.replace(CART.0, "10", "11");
        let report = project.expect("failed");
        assert_eq!(report["failed"], json!(["cart.test.js::adds up"]), "{script}");
        assert_says(&report["for_model"], &["11", "cart.test.js:", "Rerun with: "]);

        project.replace(CART.0, "11", "5 + 5");
        assert_eq!(project.expect("passed")["ran"], json!(["cart.test.js"]), "{script}");
        assert_eq!(project.affected(&["--all", "--run"])["ran"].as_array().unwrap().len(), 2, "{script}");
        assert_eq!(project.dirt(), " M cart.js\n!! node_modules/\n");

        project.sandbox.write("other.test.js", "syntax error(");
        assert_eq!(project.expect("failed")["failed"], json!(["other.test.js"]), "{script}");
        project.sandbox.write("other.test.js", other.replace("test('other'", "test.skip('other'"));
        project.replace(CART.0, "5 + 5", "10");
        project.expect("not-verified");
    }
}

#[test]
#[ignore = "needs vitest, jest, mocha and node"]
fn an_old_failure_is_reported_and_hides_no_new_one() {
    for (script, preamble) in RUNNERS {
        let old = "test('old', () => { throw new Error('long ago') })";
        let project = project(script, &[CART, ("cart.test.js", &test_file(preamble, "./cart.js", old))]);
        project.replace(CART.0, "10", "5 + 5");
        assert_says(&project.expect("passed")["for_user"], &["already failing", "cart.test.js::old"]);
        project.replace(CART.0, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["cart.test.js::adds up"]), "{script}");
    }
}

#[test]
#[ignore = "needs node"]
fn a_linked_workspace_package_does_not_make_a_new_failure_look_old() {
    let (script, preamble) = RUNNERS[2];
    let test = test_file(preamble, "@shop/cart", "");
    let project = project(
        script,
        &[
            ("cart/package.json", r#"{"name": "@shop/cart"}"#),
            ("cart/index.js", CART.1),
            ("app.test.js", &test),
        ],
    );
    fs::create_dir(project.sandbox.project.join("node_modules/@shop")).unwrap();
    symlink("../../cart", project.sandbox.project.join("node_modules/@shop/cart")).unwrap();
    project.replace("cart/index.js", "10", "11");
    project.expect("failed");
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_missing_snapshot_is_written_and_none_is_updated() {
    for script in ["vitest -u --globals", "jest -u"] {
        for variables in ["env -u CI", "CI=true"] {
            let project = project(&format!("{variables} {script}"), &[]);
            project.sandbox.write("a.test.js", "test('a', () => expect(1).toMatchSnapshot())");
            project.expect("passed");
            project.replace("a.test.js", "(1)", "(2)");
            project.expect("failed");
            assert!(project.sandbox.read("__snapshots__/a.test.js.snap").contains("`1`"));
        }
    }
}

#[test]
#[ignore = "needs node"]
fn any_other_runner_is_run_whole_by_the_test_script() {
    let check = "require('node:assert').equal(require('../cart.js').total(), 10)";
    let project = project("node test/check.js", &[CART, ("test/check.js", check)]);
    project.replace(CART.0, "10", "11");
    assert_says(&project.expect("failed")["for_model"], &["11 == 10", "Rerun with: npm run test"]);
    project.replace(CART.0, "11", "5 + 5");
    project.expect("passed");
}

#[test]
#[ignore = "needs bun"]
fn bun_gives_single_failures_with_a_script_or_without() {
    let old = "test('old', () => { throw new Error('long ago') })";
    let test = test_file("const { test } = require('bun:test')\n", "./cart.js", old);
    for manifest in [json!({"scripts": {"test": "bun test"}}), json!({})] {
        let project = with_manifest(&manifest, &[CART, ("cart.test.js", &test)]);
        project.replace(CART.0, "10", "5 + 5");
        assert_says(&project.expect("passed")["for_user"], &["cart.test.js::old"]);
        project.replace(CART.0, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["cart.test.js::adds up"]), "{manifest}");
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_failure_in_one_project_does_not_excuse_it_in_another() {
    let test = "test('adds up', () => expect(require('./cart.js').total(process.env.KIND ?? KIND)).toBe(10))";
    let vitest = "const project = (name) => ({ test: { name, globals: true, env: { KIND: name } } })\n\
                  export default { test: { projects: ['a', 'b'].map(project) } }";
    let jest =
        "module.exports = { projects: ['a', 'b'].map((KIND) => ({ displayName: KIND, globals: { KIND } })) }";
    let cart = ("cart.js", "exports.total = (kind) => kind === 'a' ? 11 : 10");
    for (script, configuration) in
        [("vitest", ("vitest.config.mjs", vitest)), ("jest", ("jest.config.js", jest))]
    {
        let project = project(script, &[cart, configuration, ("cart.test.js", test)]);
        project.replace(cart.0, ": 10", ": 11");
        assert_eq!(project.expect("failed")["failed"], json!(["cart.test.js::[b] adds up"]), "{script}");
    }
}

#[test]
#[ignore = "needs jest"]
fn a_failing_teardown_fails_the_run() {
    let teardown = "module.exports = () => { if (require('./cart.js').leaks) throw new Error('it leaks') }";
    let test = test_file("", "./cart.js", "");
    let project =
        project("jest --globalTeardown ./end.js", &[CART, ("cart.test.js", &test), ("end.js", teardown)]);
    project.replace(CART.0, "10", "10; exports.leaks = true");
    for _ in 0..2 {
        assert_says(&project.expect("failed")["for_model"], &["it leaks"]);
    }
}

#[test]
#[ignore = "needs mocha"]
fn mocha_keeps_the_root_hooks_of_files_that_are_not_selected() {
    let hooks = "before(() => { global.ready = true })\nit('other', () => {})";
    let test = test_file("const test = it\n", "../../cart.js", "it('is set up', () => { ready })");
    let files =
        [CART, ("test/a.js", hooks), ("test/deep/cart.js", &test), (".mocharc.yml", "recursive: true")];
    let project = project("mocha --expose-gc", &files);
    project.replace(CART.0, "10", "5 + 5");
    assert_eq!(project.expect("passed")["ran"], json!(["test/deep/cart.js"]));
}

#[test]
#[ignore = "needs mocha"]
fn mocha_ends_although_a_failed_test_left_something_running() {
    let test = "it('adds up', () => {
        const timer = setInterval(() => {}, 1000)
        require('node:assert').equal(require('../cart.js').total(), 10)
        clearInterval(timer)
    })";
    let project = project("mocha", &[CART, ("test/cart.js", test)]);
    project.replace(CART.0, "10", "11");
    assert_eq!(project.expect("failed")["timed_out"], json!(false));
}

#[test]
#[ignore = "needs node"]
fn the_baseline_of_a_project_in_plain_sight_is_not_copied_below_a_hidden_directory() {
    let test = "require('node:test')('serves', () => {
        require('node:fs').writeFileSync(`${process.env.HOME}/place`, __dirname)
        require('node:assert').equal(require('./cart.js').total(), __dirname.includes('/.') ? 0 : 10)
    })";
    let project = project("node --test", &[CART, ("cart.test.js", test)]);
    let visible = tempfile::TempDir::with_prefix("visible").unwrap();
    project.sandbox.git(&["clone", ".", visible.path().to_str().unwrap()]);
    std::fs::write(visible.path().join(CART.0), CART.1.replace("10", "11")).unwrap();

    let mut command = project.command();
    command.current_dir(&visible).env("TMPDIR", std::env::temp_dir()).args(["affected", "--run"]);
    assert!(crate::support::finish(&mut command, b"").stdout.contains("serves"));
    let place = project.sandbox.read(project.sandbox.home.join("place"));
    assert!(place.contains("/rulehook-") && !place.contains("/."), "{place}");
    assert!(!std::path::Path::new(&place).exists());
}
