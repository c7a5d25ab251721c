//! An edit inside a Python function selects only the tests that got as far as it.

use std::collections::BTreeSet;

use super::single_tests::{ANY_ONE, assert_chooses, chosen, learned};
use super::support::finish;
use super::{NEW_PYTHON, OLD_PYTHON, Project};

const LIB: &str = r#"
import contextlib, functools
TABLE = {}
def sign(n):
    if n is None:
        return 'none'
    size: int = abs(n)
    if n < 0:
        return 'minus'
    elif n == 0:
        word = 'zero'
    elif (size >
          99):
        word = 'huge'
    else:
        word = 'plus'
    return word
def parse(items):
    total = 0
    for item in items:
        try:
            total += int(item)
        except ValueError:
            continue
        else:
            pass
        finally:
            total += 0
        while total > 5:
            total -= 5
    else:
        with contextlib.suppress(KeyError):
            total += len(items)
    return total
def shape(value):
    match value:
        case [first, *_]:
            return first
        case _:
            global TABLE
    return 0
def logged(function):
    @functools.wraps(function)
    def wrapper(n):
        if n:
            return function(n)
        return 'skipped'
    return wrapper
@logged
def twice(n):
    return 2 * n
def lookup(key):
    if key in TABLE:
        return TABLE[key]
    if key:
        value = 'filled'
    TABLE[key] = value
    return value
"#;

const TESTS: &str = r#"
import lib
def test_none(): assert lib.sign(None) == 'none'
def test_minus(): assert lib.sign(-1) == 'minus'
def test_zero(): assert lib.sign(0) == 'zero'
def test_huge(): assert lib.sign(100) == 'huge'
def test_plus(): assert lib.sign(1) == 'plus'
def test_empty(): assert lib.parse([]) == 0
def test_bad(): assert lib.parse(['x']) == 1
def test_big(): assert lib.parse(['7']) == 3
def test_list(): assert lib.shape([4]) == 4
def test_other(): assert lib.shape(4) == 0
def test_twice(): assert lib.twice(2) == 4
def test_unlogged(): assert lib.twice(0) == 'skipped'
def test_fill(): assert lib.lookup(1)
def test_hit(): assert lib.lookup(1) == 'filled'
"#;

/// A text in the library, its replacement, and the tests that this selects.
const EDITS: &[[&str; 3]] = &[
    ["'minus'", "'less'", "minus"],
    ["abs(n)", "n", "huge minus plus zero"],
    ["size: int", "size: float", ANY_ONE],
    ["99", "999", "huge plus"],
    ["word = 'zero'", "extra = 1\n        word = 'zero'", "zero"],
    ["    return word", "    if n == 7:\n        return 'lucky'\n    return word", "huge plus zero"],
    ["continue", "break", "bad"],
    ["except ValueError", "except TypeError", "bad big"],
    ["total -= 5", "total -= 4", "big"],
    ["'skipped'", "None", "unlogged"],
    // These lie where few tests go, and change the function for others too.
    ["word = 'zero'", "word = abs = 'zero'", "huge minus plus zero"],
    ["word = 'zero'", "word = yield", "huge minus none plus zero"],
    ["global TABLE", "return 1", "list other"],
    ["'filled'", "'other'", "fill hit"],
];

const LOGGER: (&str, &str) = (
    "conftest.py",
    "import os\ndef pytest_runtest_call(item): open(os.path.expanduser('~/ran'), 'a').write(item.name + ' ')",
);

/// Runs the gate, checks its outcome, and gives the tests that `LOGGER` saw start.
#[track_caller]
fn run(project: &Project, outcome: &str) -> String {
    let log = project.sandbox.home.join("ran");
    project.sandbox.write(&log, "");
    project.expect(outcome);
    project.sandbox.read(log).replace("test_", "")
}

fn project(python: &str) -> Project {
    learned(python, &[("lib.py", LIB), ("test_lib.py", TESTS)])
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_selects_the_tests_that_reach_it() {
    let project = project(NEW_PYTHON);
    for [from, to, expected] in EDITS {
        project.sandbox.write("lib.py", LIB.replace(from, to));
        assert_chooses(&project, expected);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_python_that_reports_no_lines_selects_all_who_called_the_function() {
    let project = project(OLD_PYTHON);
    project.replace("lib.py", "'minus'", "'less'");
    assert_chooses(&project, "huge minus none plus zero");
}

#[test]
#[ignore = "needs pytest"]
fn every_test_that_fails_from_a_raise_before_any_line_is_selected() {
    let project = project(NEW_PYTHON);
    let lines: Vec<&str> = LIB.lines().collect();
    let mut failing_edits = 0;
    for (number, line) in lines.iter().enumerate() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let raise = format!("{indent}raise ArithmeticError");
        project.sandbox.write("lib.py", [&lines[..number], &[&raise], &lines[number..]].concat().join("\n"));
        let failing = failing_tests(&project);
        if !failing.is_empty() {
            failing_edits += 1;
            let is_whole = project.affected(&[])["tests"][0]["only"].is_null();
            let chosen = if is_whole { Vec::from_iter(failing.clone()).join(" ") } else { chosen(&project) };
            assert!(failing.iter().all(|test| chosen.split(' ').any(|it| it == test)), "{line}: {chosen}");
        }
    }
    assert!(failing_edits > 25, "{failing_edits}");
}

/// Runs the tests without pytest, which is quicker. None count as failing if the library does not load.
fn failing_tests(project: &Project) -> BTreeSet<String> {
    let script = "import test_lib\nfor name, test in vars(test_lib).items():\n \
                  try: name.startswith('test_') and test()\n except Exception: print(name[5:])";
    finish(project.command_for("python").args(["-B", "-c", script]), b"")
        .stdout
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_passed_with_an_edit_does_not_run_again_for_the_next() {
    let project = learned(NEW_PYTHON, &[("lib.py", LIB), ("test_lib.py", TESTS), LOGGER]);
    project.replace("lib.py", "abs(n)", "max(n, -n)");
    assert_eq!(run(&project, "passed"), "minus zero huge plus ");
    assert_eq!(run(&project, "passed"), "");
    project.replace("lib.py", "total -= 5", "total -= 2 + 3");
    assert_eq!(run(&project, "passed"), "big ");

    // The baseline runs only the failing test, and not the others that the edits select.
    project.replace("lib.py", "'huge'", "'vast'");
    assert_eq!(run(&project, "failed"), "huge huge ");
    project.replace("lib.py", "'vast'", "'huge'");
    project.replace("lib.py", "return 'none'", "nonlocal absent");
    run(&project, "failed");
}

#[test]
#[ignore = "needs pytest"]
fn only_the_edited_tests_run_again_in_their_old_versions() {
    let project =
        learned(NEW_PYTHON, &[("lib.py", LIB), ("test_lib.py", TESTS), LOGGER, ("pytest.ini", "[pytest]")]);
    project.replace("lib.py", "'minus'", "'less'");
    project.replace("test_lib.py", "'minus'", "'less'");
    // The old version fails on the new code, and is then tried on the baseline.
    assert_eq!(run(&project, "passed"), "minus minus minus ");

    project.sandbox.commit_all();
    project.replace("lib.py", "abs(n)", "max(n, -n)");
    project.sandbox.write("pytest.ini", "[pytest]\nxfail_strict = true");
    assert_eq!(run(&project, "passed").matches("huge").count(), 1);
}

#[test]
#[ignore = "needs pytest"]
fn a_run_goes_on_past_an_old_failure_and_stops_at_a_new_one() {
    let test =
        |name: &str, value: &str| format!("import lib\ndef test_{name}(): assert lib.sign(1) == '{value}'");
    let (old, new, later) = (test("old", "never"), test("new", "plus"), test("later", "plus"));
    let project = learned(
        NEW_PYTHON,
        &[("lib.py", LIB), ("test_a.py", &old), ("test_b.py", &new), ("test_c.py", &later), LOGGER],
    );
    project.replace("lib.py", "word = 'plus'", "word = 'plus' or ''");
    assert_eq!(run(&project, "passed"), "old new later ");
    project.replace("lib.py", "'plus' or ''", "'more'");
    assert!(!run(&project, "failed").contains("later"));
}
