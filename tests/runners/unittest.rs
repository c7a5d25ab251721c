//! unittest: discovery, narrowing, and what tells one failure from another.

use serde_json::json;

use super::{Files, NEW_PYTHON, OLD_PYTHON, Project, assert_says};

const CASE: &str = "import unittest, calc\nclass T(unittest.TestCase):\n";

fn calculator(python: &str, body: &str, more: Files<'_>) -> Project {
    let test = format!("{CASE}{body}");
    let files = [
        ("calc.py", "def ten():\n    return 10\n"),
        ("tests/test_calc.py", &test),
        ("tests/test_other.py", "open('imported', 'w')\nclass Other: pass"),
    ];
    Project::in_environment(python, &[&files, more].concat())
}

#[test]
#[ignore = "needs Python"]
fn only_the_selected_files_are_imported_with_or_without_a_package() {
    for (python, more) in [(NEW_PYTHON, &[][..]), (OLD_PYTHON, &[("tests/__init__.py", "")])] {
        let project = calculator(python, " def test_ten(self): self.assertEqual(calc.ten(), 10)", more);
        project.replace("calc.py", "10", "5 + 5");
        project.expect("passed");
        project.replace("calc.py", "5 + 5", "11");
        let report = project.expect("failed");
        assert_eq!(report["failed"], json!(["tests/test_calc.py::T.test_ten"]));
        assert_says(&report["for_model"], &["11 != 10", "python -m unittest tests/test_calc.py"]);
        project.replace("calc.py", "11", "(");
        assert_says(&project.expect("failed")["for_model"], &["SyntaxError"]);
        assert_eq!(project.dirt(), " M calc.py\n");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_second_subtest_that_fails_in_the_same_words_is_new() {
    let body = " def test_ten(self):\n  for n in (0, 10):\n   with self.subTest(n=n): self.assertTrue(calc.ten() == n)";
    let project = calculator(NEW_PYTHON, body, &[]);
    project.replace("calc.py", "10", "11");
    assert_eq!(project.expect("failed")["failed"], json!(["tests/test_calc.py::T.test_ten (n=10)"]));
}

#[test]
#[ignore = "needs Python"]
fn a_class_fixture_that_breaks_and_an_unexpected_success_fail() {
    for body in [
        " @classmethod\n def setUpClass(cls): assert calc.ten() == 10\n def test_it(self): pass",
        " @unittest.expectedFailure\n def test_it(self): assert calc.ten() == 11",
    ] {
        let project = calculator(NEW_PYTHON, body, &[]);
        project.replace("calc.py", "10", "11");
        assert_says(&project.expect("failed")["failed"], &["tests/test_calc.py::"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_projects_own_sitecustomize_still_runs() {
    let more = [
        ("Pipfile", "[scripts]\ntest = 'PYTHONPATH=site python -m unittest discover -s tests'"),
        ("site/sitecustomize.py", "import builtins\nbuiltins.TEN = 10"),
    ];
    let project = calculator(NEW_PYTHON, " def test_ten(self): self.assertEqual(calc.ten(), TEN)", &more);
    project.replace("calc.py", "10", "11");
    assert_says(&project.expect("failed")["for_model"], &["11 != 10"]);
}
