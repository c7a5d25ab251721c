//! Which single Python tests an edit selects, with the whole suite as the judge of what may be skipped.

use std::collections::BTreeSet;

use super::support::finish;
use super::{Files, NEW_PYTHON, OLD_PYTHON, Project};

const LIB: &str = r#"
import dataclasses, functools, os
LIMIT = 3
DOUBLE = LIMIT * 2
def cheap(): return 1
def double(): return DOUBLE
def padded(width=2): return width
def size(items): return len(items)
def described(value: int):
    "Old."
@functools.lru_cache
def kept(): return source()
def source(): return 5
def text(): return open('table.txt').read()
class Base:
    def name(self): return 'base'
    def greet(self): return self.name()
class Child(Base):
    pass
class Walker:
    def visit(self, kind): return getattr(self, f'visit_{kind}', lambda: 0)()
@dataclasses.dataclass
class Point:
    x: int = 1
"#;

const TESTS: &str = r#"
import inspect, os, pytest, lib
from alias import CEILING
@pytest.fixture(scope='module')
def shared(): return lib.padded()
def test_cheap(): assert lib.cheap()
def test_double(): assert lib.double() == 6
def test_alias(): assert CEILING == 3
def test_shared_1(shared): assert shared
def test_shared_2(shared): assert shared == 2
def test_size(): assert lib.size([1]) == 1
def test_doc(): assert inspect.getdoc(lib.described) == 'Old.'
def test_kept_1(): assert lib.source() and lib.kept()
def test_kept_2(): assert lib.kept() == 5
def test_text(): assert lib.text() == 'old'
def test_child(): assert lib.Child().greet() == 'base'
def test_walker(): assert lib.Walker().visit('leaf') == 0
def test_point(): assert dataclasses_of(lib.Point()) == {'x': 1}
def dataclasses_of(value): return value.__getstate__()
@pytest.mark.parametrize('n', [1, 2])
def test_rows(n): assert n
@pytest.mark.parametrize('name', sorted(os.listdir('cases')))
def test_case(name): assert open('cases/' + name).read() == 'good'
"#;

const FILES: Files<'_> = &[
    ("lib.py", LIB),
    ("alias.py", "from lib import LIMIT as CEILING\n"),
    ("table.txt", "old"),
    ("cases/one", "good"),
    ("cases/two", "good"),
    ("test_lib.py", TESTS),
];

/// No known test is affected, so only one quick test runs.
pub const ANY_ONE: &str = "";

/// A file, a text in it, its replacement, and the tests that this selects, without `test_`.
const EDITS: &[[&str; 4]] = &[
    ["lib.py", "def cheap", "# A comment.\nimport json\ndef fresh(): pass\ndef cheap", ANY_ONE],
    ["lib.py", "def size(items):", "def size(items: list):\n    'New.'\n   ", "doc"],
    ["lib.py", "class Child", "    def fresh(self): pass\nclass Child", ANY_ONE],
    ["lib.py", "LIMIT = 3", "LIMIT = 4", "alias double"],
    ["lib.py", "width=2", "width=3", "shared_1 shared_2"],
    ["lib.py", "def cheap", "def len(items): return 0\ndef cheap", "size"],
    ["lib.py", "Old.", "New.", "doc"],
    ["lib.py", "return 5", "return 6", "kept_1 kept_2"],
    ["lib.py", "    pass", "    def name(self): return 'child'", "child"],
    ["lib.py", "class Walker:", "class Walker:\n    def visit_leaf(self): return 1", "walker"],
    ["lib.py", "x: int = 1", "x: int = 1\n    y: int = 2", "point"],
    ["lib.py", "import dataclasses", "from os import missing\nimport dataclasses", ANY_ONE],
    ["table.txt", "old", "new", "text"],
    ["cases/two", "good", "bad", "case[two]"],
    ["test_lib.py", "size([1])", "size([])", "size"],
    ["test_lib.py", "[1, 2]", "[1, 2, 0]", ANY_ONE],
    ["test_lib.py", "def test_size", "def test_new(): assert 0\ndef test_size", ANY_ONE],
];

pub fn learned(python: &str, files: Files<'_>) -> Project {
    let project = Project::in_environment(python, files);
    project.affected(&["--all", "--run"]);
    project
}

pub fn chosen(project: &Project) -> String {
    let list = project.affected(&[]);
    let units = list["tests"].as_array().unwrap().iter();
    let names = units.flat_map(|unit| unit["only"].as_array().unwrap_or_else(|| panic!("{unit:#}")));
    let names: BTreeSet<_> = names.map(|name| name.as_str().unwrap().replace("test_", "")).collect();
    Vec::from_iter(names).join(" ")
}

#[track_caller]
pub fn assert_chooses(project: &Project, expected: &str) {
    let chosen = chosen(project);
    let is_right =
        if expected == ANY_ONE { chosen.split_whitespace().count() == 1 } else { chosen == expected };
    assert!(is_right, "{chosen} for {}", project.sandbox.git(&["diff"]));
}

fn whole_suite_passes(project: &Project) -> bool {
    let mut pytest = project.command_for("python");
    pytest.args(["-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider"]);
    finish(&mut pytest, b"")
        .stdout
        .lines()
        .last()
        .is_some_and(|it| !it.contains("failed") && !it.contains("error"))
}

#[test]
#[ignore = "needs pytest"]
fn each_kind_of_edit_selects_the_tests_that_can_notice_it() {
    for python in [NEW_PYTHON, OLD_PYTHON] {
        let project = learned(python, FILES);
        for [file, from, to, expected] in EDITS {
            project.replace(file, from, to);
            assert_chooses(&project, expected);
            project.sandbox.git(&["checkout", "."]);
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn the_verdict_on_each_kind_of_edit_is_that_of_the_whole_suite() {
    let project = learned(NEW_PYTHON, FILES);
    for [file, from, to, _] in EDITS {
        project.replace(file, from, to);
        let expected = if whole_suite_passes(&project) { "passed" } else { "failed" };
        assert_eq!(project.affected(&["--run"])["outcome"], expected, "{to}");
        project.sandbox.git(&["checkout", "."]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_new_data_file_runs_only_its_own_case() {
    let project = learned(NEW_PYTHON, FILES);
    project.sandbox.write("cases/three", "bad");
    assert_chooses(&project, ANY_ONE);
    project.expect("failed");
}

#[test]
#[ignore = "needs pytest"]
fn an_old_failure_is_skipped_and_a_new_one_is_not() {
    let project = learned(NEW_PYTHON, &[FILES, &[("table.txt", "broken")]].concat());
    project.replace("lib.py", "return len(items)", "return 1");
    assert_eq!(chosen(&project), "size");
    project.expect("passed");

    project.replace("lib.py", "return DOUBLE", "return 0");
    project.expect("failed");
    project.expect("failed");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_needs_a_skipped_one_does_not_block() {
    let tests = "import lib\nseen = []\ndef test_first(): seen.append(1)\ndef test_second(): assert lib.cheap() and seen";
    let project = learned(NEW_PYTHON, &[("lib.py", LIB), ("test_lib.py", tests)]);
    project.replace("lib.py", "return 1", "return 2");
    assert_eq!(chosen(&project), "second");
    project.expect("passed");
}

#[test]
#[ignore = "needs python"]
fn unittest_runs_single_tests_and_shares_a_class_fixture() {
    let tests = "import lib, unittest\n\
        class A(unittest.TestCase):\n def test_cheap(self): assert lib.cheap()\n def test_size(self): lib.size([])\n\
        class B(unittest.TestCase):\n @classmethod\n def setUpClass(cls): cls.n = lib.padded()\n \
        def test_1(self): pass\n def test_2(self): assert self.n == 2";
    let project = learned(NEW_PYTHON, &[("lib.py", LIB), ("test_lib.py", tests)]);
    project.replace("lib.py", "return len(items)", "return 0");
    assert_eq!(chosen(&project), "A.size");
    project.expect("passed");

    project.replace("lib.py", "return width", "return 0");
    assert!(chosen(&project).ends_with("B.1 B.2"));
    project.expect("failed");
}

#[test]
#[ignore = "needs pytest"]
fn the_test_during_which_a_shared_fixture_is_torn_down_is_no_part_of_it() {
    let tests = "import lib, pytest\n@pytest.fixture(scope='module', params=[1, 2])\ndef n(request): yield request.param\n\
                 def test_cheap(n): lib.cheap()\ndef test_size(n): lib.size([])";
    let project = learned(NEW_PYTHON, &[("lib.py", LIB), ("test_lib.py", tests)]);
    project.replace("lib.py", "return 1", "return 2");
    assert_eq!(chosen(&project), "cheap[1] cheap[2]");
}
