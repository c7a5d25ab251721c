//! Edits to Python that look harmless to a recording, and break a test all the same.

use super::single_tests::learned;
use super::{Files, NEW_PYTHON};

/// An edit that breaks `test_it`, while the test that is picked when none is affected still passes.
struct Case {
    name: &'static str,
    files: Files<'static>,
    /// The start of the test file, and the body of `test_it`.
    test: [&'static str; 2],
    /// A file, a text in it, and its replacement.
    edit: [&'static str; 3],
}

const LAZY: &str = "class Store:\n data = None\n def load(self): self.data = [1, 2]\n \
                    def get(self):\n  if self.data is None: self.load()\n  return self.data\nSTORE = Store()";

const CASES: &[Case] = &[
    Case {
        name: "a mixin gains a method that a library calls",
        files: &[("a.py", "import ast\nclass Mixin: pass\nclass Walk(Mixin, ast.NodeVisitor): pass")],
        test: ["import a, ast", "a.Walk().visit(ast.parse('x'))"],
        edit: ["a.py", "Mixin: pass", "Mixin:\n def visit_Name(self, node): 1 / 0"],
    },
    Case {
        name: "an abstract method loses its implementation",
        files: &[(
            "a.py",
            "import abc\nclass A(abc.ABC):\n @abc.abstractmethod\n def f(s): pass\nclass B(A):\n def f(t): pass",
        )],
        test: ["import a", "a.B()"],
        edit: ["a.py", "f(t)", "g(t)"],
    },
    Case {
        name: "a second test takes the name of the first",
        files: &[],
        test: ["", "pass  # end"],
        edit: ["test_a.py", "# end", "\ndef test_it(): assert False"],
    },
    Case {
        name: "an unused import goes, through which a test patches",
        files: &[("a.py", "import time\n")],
        test: ["import a, unittest.mock as mock", "mock.patch('a.time.sleep').__enter__()"],
        edit: ["a.py", "import time", ""],
    },
    Case {
        name: "an import moves above the variable that it reads",
        files: &[
            ("a.py", "import os\nos.environ['N'] = '1'\nimport b\ndef f(): return b.N"),
            ("b.py", "import os\nN = os.getenv('N')"),
        ],
        test: ["import a", "assert a.f()"],
        edit: ["a.py", "os.environ['N'] = '1'\nimport b", "import b\nos.environ['N'] = '1'"],
    },
    Case {
        name: "a package no longer loads a module",
        files: &[("p/__init__.py", "from .b import f\n"), ("p/b.py", "def f(): pass")],
        test: ["import p", "p.b.f()"],
        edit: ["p/__init__.py", "from .b import f", ""],
    },
    Case {
        name: "an optional import starts to fail",
        files: &[("a.py", "try: import b\nexcept ImportError: b = None"), ("b.py", "X = 1")],
        test: ["import a", "assert a.b"],
        edit: ["b.py", "X = 1", "import absent\nX = 1"],
    },
    Case {
        name: "a helper fills a store for later tests",
        files: &[("a.py", LAZY)],
        test: ["import a\ndef test_first(): assert a.STORE.get()", "assert 2 in a.STORE.get()"],
        edit: ["a.py", "[1, 2]", "[1]"],
    },
    Case {
        name: "a shared fixture's teardown runs after another test",
        files: &[("a.py", "def close(): pass"), ("test_z.py", "def test_last(): pass")],
        test: [
            "import a, pytest\n@pytest.fixture(scope='session')\ndef db():\n yield\n a.close()\ndef test_db(db): pass",
            "pass",
        ],
        edit: ["a.py", "pass", "1 / 0"],
    },
    Case {
        name: "a fixture overrides one that only pytest asks for",
        files: &[("conftest.py", "import pytest\n# end")],
        test: ["def test_path(tmp_path): pass", "pass"],
        edit: ["conftest.py", "# end", "@pytest.fixture(scope='session')\ndef tmp_path_factory(): pass"],
    },
    Case {
        name: "a hook starts a script",
        files: &[
            ("tool.py", "print('ok')"),
            (
                "conftest.py",
                "import subprocess\ndef pytest_configure(config): config.out = subprocess.getoutput('python tool.py')",
            ),
        ],
        test: ["def test_out(pytestconfig): assert pytestconfig.out == 'ok'", "pass"],
        edit: ["tool.py", "ok", "no"],
    },
];

#[test]
#[ignore = "needs pytest"]
fn each_edit_is_caught() {
    for Case { name, files, test: [start, body], edit: [file, from, to] } in CASES {
        let tests = format!("def test_0(): pass\n{start}\ndef test_it(): {body}\n");
        let project = learned(NEW_PYTHON, &[*files, &[("test_a.py", tests.as_str())]].concat());
        project.replace(file, from, to);
        let report = project.affected(&["--run"]);
        assert_eq!(report["outcome"], "failed", "{name}: {report:#}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_mock_of_the_path_functions_does_not_see_the_recorder() {
    let test = "from unittest import mock\ndef test_it():\n with mock.patch('os.path.abspath') as it: open(__file__)\n \
                it.assert_not_called()";
    let project = learned(NEW_PYTHON, &[("test_a.py", "def test_0(): pass")]);
    project.sandbox.write("test_a.py", test);
    project.expect("passed");
}
