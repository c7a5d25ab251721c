//! What probes tell apart inside a function, and that tests can't notice them.

use serde_json::json;

use super::recording::{BABEL, LOADER, PAIR, learned, selected_by};

const SCRIPTS: [&str; 2] = ["jest -i", "vitest --globals"];

const STORE: &str = "export function createStore(limit) {
  const items = []
  const add = (item) => {
    if (items.length >= limit) {
      throw new Error('full')
    }
    return items.push(item)
  }
  function describe({ unit }) {
    switch (items.length) {
      case 0:
        return 'no ' + unit
      default:
        return 'some ' + unit
    }
  }
  return { add, describe }
}
";

#[test]
#[ignore = "needs vitest and jest"]
fn an_edit_selects_the_files_that_reached_its_block() {
    let tests = [
        ("add", "createStore(1).add(1)"),
        ("bare", "expect(() => createStore(1).describe()).toThrow()"),
        ("empty", "createStore(1).describe({ unit: 'kg' })"),
        ("full", "expect(() => createStore(0).add(1)).toThrow('full')"),
    ]
    .map(|(name, body)| {
        (
            format!("{name}.test.js"),
            format!("import {{ createStore }} from './lib.js'\ntest('t', () => {{ {body} }})"),
        )
    });
    let tests = tests.each_ref().map(|(name, text)| (name.as_str(), text.as_str()));
    for script in SCRIPTS {
        let project = learned(script, &[&[BABEL, LOADER, ("lib.js", STORE)][..], &tests].concat());
        for (from, to, expected) in [
            ("'full'", "'over'", "full"),
            ("items.push", "items.unshift", "add"),
            (">= limit", "> limit", "add full"),
            ("'no '", "'zero '", "empty"),
            ("'some '", "'many '", ""),
            ("  const add", "  const clear = () => items.splice(0)\n  const add", ""),
            ("  const add", "  function Error() {}\n  const add", "full"),
            ("{ unit }", "unit", "add bare empty full"),
        ] {
            assert_eq!(selected_by(&project, "lib.js", from, to), expected, "{script}: {to}");
        }
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn code_with_probes_behaves_as_without() {
    let library = "export const three = () => 3
export const isStrict = function () { 'use strict'; return this === undefined }
export function pick(a) { let f; if (a) f = () => a
  return f }
";
    let test = "import fs from 'node:fs'
import { isStrict, pick, three } from './lib.js'
test('t', () => {
  fs.appendFileSync('dist', 'ran ')
  expect([String(three), new Function(`return ${three}`)()(), (0, isStrict)(), pick(2)()]).toEqual(['() => 3', 3, true, 2])
})";
    for script in SCRIPTS {
        let project = learned(script, &[BABEL, ("lib.js", library), ("a.test.js", test)]);
        // After a failure, it would have run again without probes.
        assert_eq!(project.sandbox.read("dist"), "ran ", "{script}");
    }
}

#[test]
#[ignore = "needs vitest"]
fn a_new_inline_snapshot_is_written_in_its_place() {
    let project = learned("env -u CI vitest --globals", PAIR);
    let line = "test('t', () => expect(() => { throw 1 }).toThrowErrorMatchingInlineSnapshot(";
    project.sandbox.write("new.test.js", format!("{line}))\n"));
    project.expect("passed");
    assert_eq!(project.sandbox.read("new.test.js"), format!("{line}`1`))\n"));
}

#[test]
#[ignore = "needs jest"]
fn the_projects_own_coverage_is_as_without_probes() {
    let options = "--coverage --coverageProvider=v8 --coverageReporters=lcovonly --coverageDirectory=dist";
    let test = "import { createStore } from './lib.js'\ntest('t', () => { createStore(1).add(1) })";
    let project = learned(&format!("jest {options}"), &[BABEL, ("lib.js", STORE), ("a.test.js", test)]);
    let recorded = project.sandbox.read("dist/lcov.info");
    project.sandbox.write(".rulehook/rules.toml", "[tests]\nlearn = false\n");
    std::fs::remove_file(project.sandbox.project.join("dist/lcov.info")).unwrap();
    assert_eq!(project.affected(&["--all", "--run"])["outcome"], "passed");
    assert_eq!(recorded, project.sandbox.read("dist/lcov.info"));
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_failure_that_only_a_recorded_run_has_does_not_block() {
    for (script, effect) in [(SCRIPTS[0], "process.exit(1)"), (SCRIPTS[1], "throw new Error('recorded')")] {
        let project = learned(script, PAIR);
        let test = format!("test('t', () => {{ if (typeof __rulehook === 'function') {effect} }})");
        project.sandbox.write("new.test.js", test);
        assert_eq!(project.expect("passed")["ran"], json!(["new.test.js"]), "{script}");
    }
}
