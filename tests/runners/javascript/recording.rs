//! What runs of Jest and Vitest teach, and the edits that only look harmless.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{Files, Project, assert_says, installed, project};

const LIBRARY: &str = "import { BASE as START } from './base.js'
export const LIMIT = 3
export const RATES = { low: 1, start: START }
export function add(a, b = 1) { return a + b }
export const limit = () => LIMIT
export const rate = () => RATES.low
export class Shape {
  sides = 4
  get area() { return 16 }
  unused() { return 0 }
}
export class Square extends Shape {}
export function shown() { return 'text' }
export const source = () => shown.toString()
export async function later() { await null; return 7 }
";

pub const BABEL: (&str, &str) =
    ("babel.config.cjs", "module.exports = { plugins: ['@babel/plugin-transform-modules-commonjs'] }");

const FILES: Files<'_> = &[
    ("lib.js", LIBRARY),
    ("base.js", "export const BASE = 100\n"),
    ("patch.js", "globalThis.patched = true\n"),
    ("index.js", "export * from './lib.js'\nexport { limit as most } from './lib.js'\n"),
    ("words.txt", "hello"),
    ("locale.json", "{\"yes\": \"oui\"}"),
    BABEL,
];

/// Each test file's name, and the expression that it expects to be true.
const TESTS: &[(&str, &str)] = &[
    ("add", "lib.add(1) === 2"),
    ("data", "fs.readFileSync(['words', 'txt'].join('.'), 'utf8') === 'hello' && locale.yes === 'oui'"),
    ("keys", "Object.keys(lib).length > 0"),
    ("later", "await lib.later() === 7"),
    ("limit", "lib.most() === 3"),
    ("rate", "lib.rate() === 1"),
    ("source", "lib.source().includes('text')"),
    ("square", "new lib.Square().area === 16"),
];
const ALL: &str = "add data keys later limit rate source square";

/// Each edit's file, old text and new text, with the tests that it selects.
const EDITS: &[(&str, &str, &str, &str)] = &[
    ("lib.js", "a + b", "a - b", "add"),
    ("lib.js", "b = 1", "b = 2", "add"),
    ("lib.js", "return 7", "return 8", "later"),
    ("lib.js", "return 16", "return 17", "square"),
    ("lib.js", "LIMIT = 3", "LIMIT = 4", "keys limit"),
    ("lib.js", "low: 1", "low: 2", "keys rate"),
    ("base.js", "100", "101", "keys rate"),
    ("lib.js", "'text'", "'other'", "source"),
    ("lib.js", "export class Square", "export const added = () => 1\nexport class Square", "keys"),
    ("lib.js", "extends Shape {}", "extends Shape { get area() { return 1 } }", "keys square"),
    ("index.js", "limit as most", "rate as most", "keys limit"),
    ("words.txt", "hello", "bye", "data"),
    ("locale.json", "oui", "si", "data"),
    ("lib.js", "import {", "import './patch.js'\nimport {", ALL),
    ("lib.js", "export const LIMIT", "Shape.prototype.sides = 3\nexport const LIMIT", ALL),
    ("lib.js", "LIMIT = 3", "LIMIT = (", ALL),
];

/// Edits that no test can notice.
const HARMLESS: &[(&str, &str)] = &[
    ("export function add", "/** Adds. */\nexport function add"),
    ("{ return a + b }", "{\n  // The sum.\n  return (a + b);\n}"),
    ("return 0", "return 1"),
    ("export const LIMIT", "function helper() {}\nexport const LIMIT"),
    ("  unused()", "  #hidden() {}\n  unused()"),
    ("import {", "import path from 'node:path'\nimport {"),
];

/// The smallest test that loads the library. It runs after any edit, to show that the library still loads.
pub const LOADER: (&str, &str) = ("_load.test.js", "import './lib.js'\ntest('loads', () => {})");

pub fn learned(script: &str, files: Files<'_>) -> Project {
    let project = project(script, files);
    for name in ["@babel", "ts-jest", "typescript"] {
        let link = project.sandbox.project.join("node_modules").join(name);
        symlink(installed("node/node_modules").join(name), link).unwrap();
    }
    let report = project.affected(&["--all", "--run"]);
    assert_eq!(report["outcome"], "passed", "{report:#}");
    project
}

fn test_file(imports: &str, check: &str) -> String {
    format!("{imports}\ntest('holds', async () => {{ expect({check}).toBe(true) }})\n")
}

fn library(script: &str) -> Project {
    let file = |&(name, check): &(&str, &str)| {
        let data =
            if name == "data" { "import fs from 'node:fs'\nimport locale from './locale.json'" } else { "" };
        (format!("{name}.test.js"), test_file(&format!("import * as lib from './index.js'\n{data}"), check))
    };
    let tests: Vec<_> = TESTS.iter().map(file).collect();
    let tests: Vec<_> = tests.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    learned(script, &[FILES, &tests, &[(LOADER.0, &LOADER.1.replace("lib.js", "index.js"))]].concat())
}

/// The tests that an edit selects, besides [`LOADER`]. The edit is then taken back.
pub fn selected_by(project: &Project, file: &str, from: &str, to: &str) -> String {
    let before = project.sandbox.read(file);
    assert!(before.contains(from), "{from}");
    project.sandbox.write(file, before.replacen(from, to, 1));
    let selected = project.selected().replace(".test.js", "").replace(".test.ts", "");
    project.sandbox.write(file, before);
    selected.split(' ').filter(|name| *name != "_load").collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs vitest and jest"]
fn an_edit_selects_the_files_that_ran_or_read_what_changed() {
    for script in ["jest -i", "vitest --globals"] {
        let project = library(script);
        for (file, from, to, expected) in EDITS {
            assert_eq!(selected_by(&project, file, from, to), *expected, "{script}: {to}");
        }
        for (from, to) in HARMLESS {
            assert_eq!(selected_by(&project, "lib.js", from, to), "", "{script}: {to}");
        }

        project.replace("lib.js", "a + b", "a - b");
        assert_eq!(project.expect("failed")["failed"], json!(["add.test.js::holds"]), "{script}");
    }
}

pub const PAIR: Files<'_> = &[
    BABEL,
    LOADER,
    (
        "lib.js",
        "let kept\nconst make = () => 10\nexport const a = () => (kept ??= make())\nexport const b = () => 20\n",
    ),
    ("a.test.js", "import { a } from './lib.js'\ntest('a', () => expect(a()).toBe(10))"),
    ("again.test.js", "import { a } from './lib.js'\ntest('a', () => expect(a()).toBe(10))"),
    ("b.test.js", "import { b } from './lib.js'\ntest('b', () => expect(b()).toBe(20))"),
];

#[test]
#[ignore = "needs vitest and jest"]
fn every_kind_of_worker_records() {
    for script in [
        "jest --maxWorkers=2 --workerIdleMemoryLimit=1GB",
        "jest --coverage --coverageDirectory=dist",
        "jest --coverage --coverageDirectory=dist --coverageProvider=v8",
        "vitest --globals --pool=threads",
        "vitest --globals --pool=vmThreads",
    ] {
        let selected = selected_by(&learned(script, PAIR), "lib.js", "10", "11");
        assert!(selected.starts_with("a again"), "{script}: {selected}");
        assert!(selected == "a again" || script.contains("vmThreads"), "{script}: {selected}");
    }
}

#[test]
#[ignore = "needs vitest"]
fn files_that_share_modules_inherit_what_filled_a_cache() {
    let project = learned("vitest --globals --no-isolate --no-file-parallelism", PAIR);
    assert!(selected_by(&project, "lib.js", "10", "11").starts_with("a again"));
}

#[test]
#[ignore = "needs vitest and jest"]
fn code_that_runs_outside_a_test_body_counts() {
    let spawns = "import { execSync } from 'node:child_process'\ntest('runs', () => { execSync('node -v') })";
    let hooked = "import { b } from './lib.js'\nbeforeAll(() => { b() })\ntest('t', () => {})";
    let reads = "import fs from 'node:fs'\ntest('t', () => { fs.readFileSync('lib.js') })";
    for script in ["jest", "vitest --globals"] {
        let more = [("spawns.test.js", spawns), ("hook.test.js", hooked), ("reads.test.js", reads)];
        let project = learned(script, &[PAIR, &more].concat());
        assert_eq!(selected_by(&project, "lib.js", "20", "21"), "b hook reads spawns", "{script}");
    }
}

#[test]
#[ignore = "needs vitest"]
fn what_a_global_setup_or_a_build_step_uses_is_not_ruled_out() {
    let setup = ("setup.js", "import { b } from './lib.js'\nexport default () => { process.env.B = b() }");
    let config = ("vitest.config.js", "export default { test: { globalSetup: './setup.js' } }");
    let project = learned("vitest --globals", &[PAIR, &[setup, config]].concat());
    assert_eq!(selected_by(&project, "lib.js", "20", "21"), "a again b");

    let preload = ("early.mjs", "process.env.B = 20");
    let project =
        learned("NODE_OPTIONS='--import ./early.mjs' vitest --globals", &[PAIR, &[preload]].concat());
    assert_eq!(selected_by(&project, "early.mjs", "20", "21"), "a again b");

    let build = ("build.cjs", "require('node:fs').cpSync('lib.js', 'dist/lib.js')");
    let built = ("built.test.js", "import { b } from './dist/lib.js'\ntest('b', () => expect(b()).toBe(20))");
    let project = learned("node build.cjs && vitest --globals", &[PAIR, &[build, built]].concat());
    assert!(selected_by(&project, "lib.js", "20", "21").contains("built"));
}

#[test]
#[ignore = "needs jest"]
fn ts_jest_still_checks_the_types_of_files_that_need_not_run() {
    let declared = "declare const test: (name: string, body: () => void) => void\n";
    let a = format!("import {{ a }} from './lib'\n{declared}test('a', () => {{ a() }})");
    let b = format!(
        "import {{ Size }} from './types'\nimport './x'\nimport './y'\n{declared}const size: Size = 1\ntest('b', () => {{}})"
    );
    let project = learned(
        "jest --preset ts-jest",
        &[
            ("jest.config.js", "module.exports = { preset: 'ts-jest' }"),
            (
                "tsconfig.json",
                r#"{"compilerOptions": {"types": [], "lib": ["es5"], "esModuleInterop": true}}"#,
            ),
            ("types.ts", "export type Size = number\nexport const one = () => 1\n"),
            ("lib.ts", "import { one } from './types'\nexport function a() { return one() }\n"),
            ("x.ts", "export {}"),
            ("y.ts", "export {}"),
            ("a.test.ts", &a),
            ("b.test.ts", &b),
        ],
    );
    project.replace("types.ts", "=> 1", "=> 2");
    assert_eq!(project.expect("passed")["ran"], json!(["a.test.ts"]));

    project.replace("types.ts", "= number", "= string");
    for _ in 0..2 {
        assert_says(&project.expect("failed")["for_model"], &["b.test.ts", "TS2322"]);
    }
}

#[test]
#[ignore = "needs vitest"]
fn a_type_check_in_the_script_runs_for_a_file_that_no_test_loads() {
    let types = ("types.ts", "export const size: number = 1\n");
    let project = learned("tsc --noEmit --lib es5 types.ts && vitest --globals", &[PAIR, &[types]].concat());
    project.replace("types.ts", "number", "string");
    assert_says(&project.expect("failed")["for_model"], &["TS2322"]);
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_type_check_runs_beside_the_tests_and_still_decides() {
    let types = ("types.ts", "export const size: number = 1\n");
    let watches = "import fs from 'node:fs'\ntest('t', () => { fs.writeFileSync('dist', '') })";
    // It ends only once a test has run, so the script as it is written would fail.
    let waits = "#!/usr/bin/env node
        const end = Date.now() + 60_000
        while (!require('node:fs').existsSync('dist')) if (Date.now() > end) process.exit(1)";
    for runner in ["jest", "vitest --globals"] {
        let script = format!("eslint . && tsc --noEmit --lib es5 types.ts && {runner}");
        let project = project(&script, &[BABEL, types, ("a.test.js", watches), ("tools/eslint", waits)]);
        let linter = project.sandbox.project.join("tools/eslint");
        fs::set_permissions(&linter, fs::Permissions::from_mode(0o755)).unwrap();
        let programs = project.sandbox.project.join("node_modules/.bin");
        fs::remove_file(&programs).unwrap();
        fs::create_dir(&programs).unwrap();
        symlink(linter, programs.join("eslint")).unwrap();
        for name in ["jest", "tsc", "vitest"] {
            symlink(installed("node/node_modules/.bin").join(name), programs.join(name)).unwrap();
        }
        symlink(installed("node/node_modules/@babel"), programs.with_file_name("@babel")).unwrap();
        project.sandbox.commit_all();

        project.replace("types.ts", "1", "2");
        project.expect("passed");
        project.replace("types.ts", "number", "string");
        assert_says(&project.expect("failed")["for_model"], &["TS2322"]);
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_new_module_matters_once_it_does_something_as_it_loads() {
    for script in ["jest -i", "vitest --globals"] {
        let project = library(script);
        project.sandbox.write("more.js", "export const more = () => 1\n");
        project.replace("index.js", "export *", "export * from './more.js'\nexport *");
        assert_eq!(project.expect("passed")["ran"], json!(["keys.test.js"]), "{script}");
        project.sandbox.commit_all();

        assert_eq!(selected_by(&project, "more.js", "export", "globalThis.on = 1\nexport"), ALL, "{script}");
        assert_eq!(
            selected_by(&project, "more.js", "export", "import './index.js'\nexport"),
            ALL,
            "{script}"
        );
        assert_eq!(
            selected_by(&project, "lib.js", "import {", "import './more.js'\nimport {"),
            "",
            "{script}"
        );
        project.sandbox.write("lib.js", format!("import './absent.js'\n{LIBRARY}"));
        project.expect("failed");
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn what_no_test_loads_or_reads_selects_nothing() {
    let version = "import manifest from './package.json'\ntest('t', () => { manifest.version })";
    let files = [
        ("tool.js", "console.log(1)"),
        ("logo.svg", "<svg/>"),
        ("schema.prisma", "model A {}"),
        ("version.test.js", version),
        ("ignored/never.test.js", "import '../tool.js'"),
    ];
    for script in ["jest --testPathIgnorePatterns=ignored", "vitest --globals --exclude='ignored/**'"] {
        let project = learned(script, &[PAIR, &files].concat());
        assert_eq!(selected_by(&project, "tool.js", "1", "2"), "", "{script}");
        assert_eq!(selected_by(&project, "logo.svg", "<svg", "<svg "), "", "{script}");
        assert_eq!(
            selected_by(&project, "package.json", "{", r#"{"version": "2.0.0", "#),
            "version",
            "{script}"
        );
        assert!(selected_by(&project, "schema.prisma", "A", "B").starts_with("a again b"), "{script}");
    }
}

#[test]
#[ignore = "needs jest"]
fn a_test_of_an_earlier_build_runs_once_that_is_rebuilt() {
    let built =
        ("built.test.js", "const { b } = require('./dist/lib.js')\ntest('b', () => expect(b()).toBe(20))");
    let own = ("own.test.js", "test('b', () => { require('./lib.js').b() })");
    let project = project("jest", &[("lib.js", "exports.b = () => 20"), built, own]);
    project.sandbox.write("dist/lib.js", project.sandbox.read("lib.js"));
    project.affected(&["--all", "--run"]);
    project.replace("lib.js", "20", "21");
    assert_eq!(project.selected(), "own.test.js");
    project.sandbox.write("dist/lib.js", project.sandbox.read("lib.js"));
    assert_eq!(project.expect("failed")["failed"], json!(["built.test.js::b"]));
}

#[test]
#[ignore = "needs vitest"]
fn passes_beside_a_failed_check_do_not_settle_the_next_run() {
    let check = "process.exit(+require('node:fs').readFileSync('lib.js', 'utf8').includes('bad'))";
    let project = learned("vitest --globals && node check.cjs", &[PAIR, &[("check.cjs", check)]].concat());
    project.replace("lib.js", "=> 20", "=> 'bad' && 20");
    for _ in 0..2 {
        project.expect("failed");
    }
}

#[test]
#[ignore = "needs vitest"]
fn a_name_counts_only_for_tests_that_loaded_its_file() {
    let test = |module: &str| {
        format!(
            "import {{ SIZE }} from './{module}.js'\nconst load = (name) => import(name)\ntest('t', () => {{ SIZE }})"
        )
    };
    let value = "export const SIZE = 1";
    let files = [("a.js", value), ("b.js", value), ("a.test.js", &test("a")), ("b.test.js", &test("b"))];
    assert_eq!(selected_by(&learned("vitest --globals", &files), "a.js", "1", "2"), "a");
}
