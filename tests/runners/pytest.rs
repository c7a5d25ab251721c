//! pytest: verdicts, fairness, and leaving the project alone.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{Files, NEW_PYTHON, OLD_PYTHON, Project, assert_says, installed};

const SHOP: Files<'_> = &[
    ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['src']"),
    ("src/shop/__init__.py", ""),
    ("src/shop/cart.py", "def total():\n    return 10\n"),
    ("tests/test_cart.py", "from shop.cart import total\ndef test_total():\n    assert total() == 10\n"),
    ("tests/test_other.py", "def test_other():\n    pass\n"),
];
const CART: &str = "src/shop/cart.py";

fn shop(more: Files<'_>) -> Project {
    Project::new(&[SHOP, more].concat())
}

#[test]
#[ignore = "needs pytest"]
fn a_failure_of_no_file_names_the_scripts_test_step_to_rerun() {
    let script = "#!/bin/sh\nset -e\npip install -e .\npytest -q\n";
    let project = shop(&[("scripts/test.sh", script), ("tests/conftest.py", "x = 1\n")]);
    project.replace("tests/conftest.py", "x = 1", "import missing");
    let report = project.expect("failed").to_string();
    assert!(report.contains("Rerun with: pytest -q\""), "{report}");
}

#[test]
#[ignore = "needs pytest"]
fn a_fault_fails_with_name_output_and_command_and_nothing_is_left_behind() {
    for python in [NEW_PYTHON, OLD_PYTHON] {
        let project = Project::in_environment(python, SHOP);
        project.replace(CART, "10", "11");
        let report = project.expect("failed");
        assert_eq!(report["ran"], json!(["tests/test_cart.py"]));
        assert_eq!(report["failed"], json!(["tests/test_cart.py::test_total"]));
        assert_says(
            &report["for_model"],
            &["assert 11 == 10", "Rerun with: python -m pytest tests/test_cart.py"],
        );
        assert_eq!(project.dirt(), " M src/shop/cart.py\n");
    }
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_of_equal_length_within_the_same_second_runs_the_new_code() {
    let project = shop(&[]);
    let file = project.sandbox.project.join(CART);
    project.replace(CART, "10", "5+5");
    project.expect("passed");
    let time = fs::metadata(&file).unwrap().modified().unwrap();
    project.replace(CART, "5+5", "5+6");
    fs::File::options().write(true).open(file).unwrap().set_modified(time).unwrap();
    project.expect("failed");
}

#[test]
#[ignore = "needs pytest"]
fn the_run_ends_at_the_first_failing_file() {
    let names: Vec<_> = (0..6).map(|number| format!("tests/test_{number}.py")).collect();
    let more: Vec<_> =
        names.iter().map(|name| (name.as_str(), "import shop.cart\ndef test_it(): pass")).collect();
    let project = shop(&more);
    project.replace(CART, "10", "11");
    assert_eq!(project.expect("failed")["ran"], json!(["tests/test_cart.py"]));
    project.replace(CART, "11", "5 + 5");
    assert_eq!(project.expect("passed")["ran"].as_array().unwrap().len(), 7);
}

#[test]
#[ignore = "needs pytest"]
fn a_broken_conftest_a_deleted_module_and_a_crash_all_fail() {
    let project = shop(&[("tests/conftest.py", "")]);
    project.sandbox.write("tests/conftest.py", "import nowhere");
    assert_says(&project.expect("failed")["for_model"], &["No module named 'nowhere'"]);
    project.sandbox.write("tests/conftest.py", "");
    project.replace(CART, "return 10", "import os; os._exit(7)");
    assert_says(&project.expect("failed")["for_model"], &["exited with 7"]);
    project.sandbox.git(&["rm", "--quiet", "--force", CART]);
    assert_eq!(project.expect("failed")["failed"], json!(["tests/test_cart.py"]));
}

#[test]
#[ignore = "needs pytest"]
fn an_old_failure_is_reported_and_hides_no_new_one() {
    let test = "from shop.cart import total\ndef test_old():\n    assert not total\ndef test_total():\n    assert total() == 10";
    let project = shop(&[("tests/test_cart.py", test)]);
    project.replace(CART, "10", "5 + 5");
    assert_says(&project.expect("passed")["for_user"], &["already failing", "test_cart.py::test_old"]);
    project.replace(CART, "5 + 5", "11");
    assert_eq!(project.expect("failed")["failed"], json!(["tests/test_cart.py::test_total"]));
}

/// Gives `project` a virtual environment that sees the installed pytest, and gives its `site-packages`.
fn add_environment(project: &Project) -> std::path::PathBuf {
    let place = project.sandbox.project.join(".venv");
    let mut python = Command::new(project.programs.join("python"));
    assert!(
        python
            .args(["-m", "venv", "--without-pip", "--system-site-packages"])
            .arg(&place)
            .status()
            .unwrap()
            .success()
    );
    place.join("lib/python3.12/site-packages")
}

#[test]
#[ignore = "needs pytest"]
fn an_editable_install_does_not_make_a_new_failure_look_old() {
    let project = Project::new(&[
        ("code/shop.py", "def total():\n    return 10\n"),
        ("tests/test_shop.py", "import shop\ndef test_total():\n    assert shop.total() == 10\n"),
    ]);
    let packages = add_environment(&project);
    let source = project.sandbox.project.join("code");
    project.replace("code/shop.py", "10", "11");
    let finder = format!(
        "import sys, importlib.machinery as m; sys.meta_path.append(type('F', (), {{'find_spec': \
         staticmethod(lambda name, *_, m=m: m.PathFinder.find_spec(name, [{source:?}]))}}))"
    );
    for entry in [source.to_str().unwrap(), &finder] {
        fs::write(packages.join("shop.pth"), entry).unwrap();
        fs::remove_dir_all(project.sandbox.home.join(".cache")).unwrap_or_default();
        assert_says(
            &project.expect("failed")["for_model"],
            &["assert 11 == 10", ".venv/bin/python -m pytest"],
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn tests_of_an_installed_copy_verify_nothing() {
    let project = shop(&[("pyproject.toml", "")]);
    let copy = add_environment(&project).join("shop");
    fs::create_dir(&copy).unwrap();
    fs::write(copy.join("__init__.py"), "").unwrap();
    fs::write(copy.join("cart.py"), project.sandbox.read(CART)).unwrap();
    project.replace(CART, "10", "11");
    assert_says(&project.expect("not-verified")["for_model"], &["installed copy of `shop.cart`"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_needs_its_suite_traps_nobody_and_still_guards() {
    let project = shop(&[
        ("tests/test_a.py", "import builtins\nbuiltins.EXPECTED = 10\ndef test_a(): pass"),
        (
            "tests/test_cart.py",
            "from shop.cart import total\ndef test_total():\n    assert EXPECTED == total()\n",
        ),
    ]);
    project.replace(CART, "10", "5 + 5");
    assert_says(&project.expect("passed")["for_user"], &["failing alone but passing with the whole suite"]);
    project.replace(CART, "5 + 5", "11");
    assert_says(&project.expect("failed")["for_model"], &["assert 10 == 11"]);

    project.replace(CART, "11", "10");
    project.sandbox.write("tests/test_new.py", "def test_new():\n    assert EXPECTED");
    project.expect("passed");
}

#[test]
#[ignore = "needs pytest"]
fn nothing_collected_or_everything_skipped_is_not_verified() {
    let project = shop(&[]);
    for content in ["", "import pytest\n@pytest.mark.skip\ndef test_other(): pass"] {
        project.sandbox.write("tests/test_other.py", content);
        assert_says(&project.expect("not-verified")["for_model"], &["no test passed"]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn passes_before_a_hang_are_kept() {
    let project = shop(&[("tests/test_slow.py", "import shop.cart, time\ndef test_slow(): time.sleep(600)")]);
    project.replace(CART, "10", "5 + 5");
    for ran in [json!(["tests/test_cart.py"]), json!([])] {
        let report = project.affected(&["--run", "--timeout", "15s"]);
        assert_eq!((&report["outcome"], &report["ran"]), (&json!("not-verified"), &ran));
    }
}

#[test]
#[ignore = "needs pytest"]
fn coverage_thresholds_workers_and_ignored_files_keep_their_meaning() {
    for options in ["--cov=src --cov-fail-under=100", "-n 2", "--junitxml=report.xml"] {
        let project = shop(&[
            ("pytest.ini", &format!("[pytest]\npythonpath = src\naddopts = {options}")),
            ("src/shop/unused.py", "def unused():\n    pass"),
            ("tests/conftest.py", "collect_ignore = ['test_windows.py']"),
            ("tests/test_windows.py", "import shop.cart, winreg"),
        ]);
        project.replace(CART, "10", "5 + 5");
        assert_eq!(project.expect("passed")["for_user"], json!([]), "{options}");
        project.replace(CART, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["tests/test_cart.py::test_total"]));
        assert_eq!(project.dirt(), " M src/shop/cart.py\n");
    }
}

#[test]
#[ignore = "needs pytest"]
fn file_names_stay_data() {
    let padding = "x".repeat(200);
    let mut names: Vec<_> =
        (0..2).map(|number| format!("tests/{padding}/test_{padding}{number}.py")).collect();
    names.push("tests/test_$(touch made) 'a b' [c].py".to_owned());
    let more: Vec<_> =
        names.iter().map(|name| (name.as_str(), "import shop.cart\ndef test_it(): pass")).collect();
    let project = shop(&more);
    project.replace(CART, "10", "5 + 5");
    assert_eq!(project.expect("passed")["ran"].as_array().unwrap().len(), 4);
    assert_eq!(project.dirt(), " M src/shop/cart.py\n");
}

/// A test that needs a variable, and one that must not run.
const GUARDED: &str = "import os, pytest, shop.cart\n\
    def test_mode(): assert os.environ['MODE'] == 'a b'\n\
    @pytest.mark.live\n\
    def test_live(): open('reached', 'w')\n";

#[test]
#[ignore = "needs pytest and make"]
fn a_declared_command_keeps_its_variables_and_filters_and_installs_nothing() {
    for (file, declaration) in [
        ("Makefile", "export MODE = a b\ntest:\n\tPYTHONPATH=src pytest -m 'not live'\n"),
        (
            "Makefile",
            "RUN := uv run --env-file vars\ntest: .venv\n\t$(RUN) pytest -m 'not live'\n.venv:\n\tuv sync\n\ttouch $@\n",
        ),
        (
            "scripts/test.sh",
            "#!/bin/sh -e\nif true; then\n pip install ./nowhere\nfi\n\
             MODE='a b' coverage run -m pytest -m 'not live' tests/\ncoverage report --fail-under=100\n",
        ),
        ("tox.ini", "[testenv]\nsetenv =\n  MODE = a b\ncommands = pytest -m 'not live' {posargs:tests}\n"),
        ("Pipfile", "[scripts]\ntest = \"env MODE='a b' pytest -m 'not live'\"\n"),
    ] {
        let project = shop(&[(file, declaration), ("vars", "MODE=a b\n"), ("tests/test_mode.py", GUARDED)]);
        project.replace(CART, "10", "5 + 5");
        assert!(!project.expect("passed")["for_user"].to_string().contains("failing"), "{declaration}");
        project.replace(CART, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["tests/test_cart.py::test_total"]));
        assert_eq!(project.dirt(), " M src/shop/cart.py\n", "{declaration}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn tests_in_a_container_are_not_verified() {
    let project = shop(&[("Makefile", "test:\n\tdocker compose run app pytest\n")]);
    project.replace(CART, "10", "11");
    assert_says(&project.expect("not-verified")["for_model"], &["in a container"]);
}

#[test]
#[ignore = "needs pytest"]
fn an_old_failure_hides_no_later_test_subtest_or_command() {
    let subtests = "import unittest, shop.cart\nclass T(unittest.TestCase):\n def test_it(self):\n  \
                    for n in (0, 10):\n   with self.subTest(n=n): self.assertTrue(shop.cart.total() == n)";
    let old = ("tests/test_a.py", "import shop.cart\ndef test_old(): assert False");
    let twice = "[scripts]\ntest = 'pytest -x tests/test_a.py && pytest tests/test_cart.py'";
    for more in [&[("tests/test_cart.py", subtests)][..], &[old, ("Pipfile", twice)]] {
        let project = shop(more);
        project.replace(CART, "10", "11");
        assert_says(&project.expect("failed")["failed"], &["tests/test_cart.py::"]);
    }
}

#[test]
#[ignore = "needs ruff and mypy"]
fn the_plugin_and_the_benchmark_are_linted_and_typed() {
    let cache = tempfile::tempdir().unwrap();
    for check in [
        &["ruff", "check", "--no-cache"][..],
        &["ruff", "format", "--check", "--no-cache"],
        &["mypy", "--strict"],
    ] {
        let mut command = Command::new(installed(NEW_PYTHON).join("bin").join(check[0]));
        command
            .args(&check[1..])
            .args(["src/affected/ecosystems/python/helpers", "benches/gate"])
            .env("MYPY_CACHE_DIR", cache.path());
        let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
#[ignore = "needs pytest"]
fn the_projects_own_bytecode_is_used_unless_it_may_be_stale() {
    let test =
        "import sys, cart\ndef test_it():\n    assert not sys.pycache_prefix\n    assert cart.TOTAL == 10\n";
    let project =
        Project::new(&[(".gitignore", "__pycache__"), ("cart.py", "TOTAL = 10"), ("test_cart.py", test)]);
    project.sandbox.write("__pycache__/other.pyc", "");
    assert_eq!(project.affected(&["--all", "--run"])["outcome"], "passed");

    // Python takes bytecode to be fresh if the source has the same size and time.
    let source = project.sandbox.project.join("cart.py");
    let time = source.metadata().unwrap().modified().unwrap();
    project.replace("cart.py", "10", "11");
    std::fs::File::options().write(true).open(source).unwrap().set_modified(time).unwrap();
    assert_says(&project.expect("failed")["for_model"], &["11 == 10"]);
}
