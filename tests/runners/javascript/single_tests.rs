//! Slow tests that Jest and Vitest are told to skip, and the state that ties one test to another.

use std::fs;

use serde_json::json;

use super::Project;
use super::recording::{BABEL, learned};

const SCRIPTS: [&str; 2] = ["CI=true jest", "CI=true vitest --globals"];

const LIBRARY: &str = "export const one = () => 1
export const two = () => 2
export const three = () => 3
let kept
const make = () => 40
export const cached = () => (kept ??= make())
class Router {
  constructor() { this.table = undefined }
  build() { return 50 }
  find() { return (this.table ??= this.build()) }
}
export const router = new Router()
export const setUp = () => 60
const table = new Map()
const fill = (map, make) => (map.has(1) ? map : map.set(1, make())).get(1)
export const fromTable = () => fill(table, () => { return 70 })
";

/// `slow` takes long enough to be worth skipping, and notes that its test ran.
const HEADER: &str = "import fs from 'node:fs'
import * as lib from './lib.js'
const slow = (name) => new Promise((end) => setTimeout(end, 20)).then(() => fs.appendFileSync('dist', name + ' '))
";

fn test(name: &str, body: &str) -> String {
    format!("test('{name}', async () => {{ await slow('{name}'); {body} }})\n")
}

fn with_tests(script: &str, tests: &[String], more: &[(&str, &str)]) -> Project {
    let text = [HEADER, &tests.concat()].concat();
    learned(script, &[&[BABEL, ("lib.js", LIBRARY), ("a.test.js", &text)], more].concat())
}

/// The slow tests that run for a verdict of `outcome`.
#[track_caller]
fn ran(project: &Project, outcome: &str) -> String {
    fs::write(project.sandbox.project.join("dist"), "").unwrap();
    project.expect(outcome);
    project.sandbox.read("dist").trim().to_owned()
}

#[test]
#[ignore = "needs vitest and jest"]
fn only_the_slow_tests_that_can_notice_an_edit_run() {
    let tests = [
        test("one", "expect(lib.one()).toBe(1)"),
        format!(
            "describe('group', () => {{\n{}}})\n",
            test("two", "expect(lib.two()).toMatchInlineSnapshot(`2`)")
        ),
        test("three", "expect(lib.three()).toBe(3)"),
        "test.each([1])('in a table', () => {})\n".to_owned(),
    ];
    for script in SCRIPTS {
        let project = with_tests(script, &tests, &[]);
        project.replace("lib.js", "=> 2", "=> 1 + 1");
        assert_eq!(project.affected(&[])["tests"][0]["only"], json!(["<the other tests>", "group > two"]));
        assert_eq!(ran(&project, "passed"), "two", "{script}");
        project.sandbox.commit_all();

        // A new test may leave something behind for the others.
        project.replace("a.test.js", "test('two'", &format!("{}test('two'", test("new", "")));
        assert_eq!(ran(&project, "passed"), "one new two three", "{script}");
        project.sandbox.commit_all();

        // So may code that begins to store something.
        project.replace("lib.js", "=> 1\n", "=> (kept = 1)\n");
        assert_eq!(ran(&project, "passed"), "one new two three", "{script}");
        project.sandbox.commit_all();

        project.replace("lib.js", "=> 3", "=> 4");
        assert_eq!(project.expect("failed")["failed"], json!(["a.test.js::three"]), "{script}");
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn what_an_earlier_test_or_a_hook_left_behind_counts() {
    // In each, the first test runs the edited function, and only the second checks its result.
    let cases = [
        ("", "lib.cached()", "expect(lib.cached()).toBe(40)", "40"),
        ("", "lib.router.find()", "expect(lib.router.find()).toBe(50)", "50"),
        ("const seen = new Map()\n", "seen.set(1, lib.two())", "expect(seen.get(1)).toBe(2)", "=> 2"),
        (
            "",
            "fs.writeFileSync('node_modules/left', `${lib.three()}`)",
            "expect(fs.readFileSync('node_modules/left', 'utf8')).toBe('3')",
            "=> 3",
        ),
        ("", "lib.fromTable()", "expect(lib.fromTable()).toBe(70)", "70"),
        (
            "beforeAll(() => { process.env.LEFT = lib.setUp() })\n",
            "",
            "expect(process.env.LEFT).toBe('60')",
            "60",
        ),
    ];
    let file = |(before, first, second, _): &(&str, &str, &str, &str)| {
        let [opening, first, second] = [test("opening", ""), test("first", first), test("second", second)];
        format!("{HEADER}{opening}describe('group', () => {{\n{before}{first}{second}}})\n")
    };
    let files: Vec<_> =
        cases.iter().enumerate().map(|(it, case)| (format!("{it}.test.js"), file(case))).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    for script in SCRIPTS {
        let project = with_tests(script, &[test("other", "")], &files);
        for (number, (.., text)) in cases.iter().enumerate() {
            project.sandbox.write("lib.js", LIBRARY.replacen(text, &format!("{text}1"), 1));
            let report = project.expect("failed");
            assert_eq!(report["failed"], json!([format!("{number}.test.js::group > second")]), "{script}");
        }
    }
}

#[test]
#[ignore = "needs vitest and jest"]
fn a_test_that_needs_a_skipped_one_does_not_block() {
    let tests = [
        test("first", "process.env.READY = 1"),
        test("second", "expect(+process.env.READY).toBe(lib.one())"),
    ];
    for script in SCRIPTS {
        let project = with_tests(script, &tests, &[]);
        project.replace("lib.js", "=> 1", "=> 2 - 1");
        assert_eq!(ran(&project, "passed"), "second first second", "{script}");
        for sum in ["3 - 1 - 1", "4 - 2 - 1 - 1 + 1"] {
            project.sandbox.write("lib.js", LIBRARY.replacen("=> 1", &format!("=> {sum}"), 1));
            assert_eq!(ran(&project, "passed"), "first second", "{script}");
        }
    }
}
