//! What counts as a pass, as an old failure and as a test that was switched off, with pytest as the runner.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Project, assert_says};

const CALC: (&str, &str) =
    ("calc.py", "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a / 2\n");
const TEST_ADD: (&str, &str) = (
    "tests/test_add.py",
    "import pytest\nimport calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n",
);
const TEST_ZERO: (&str, &str) =
    ("tests/test_zero.py", "import calc\n\n\ndef test_zero():\n    assert calc.add(0, 0) == 0\n");
const SETTINGS: (&str, &str) = ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n");
const IGNORED: (&str, &str) = (".gitignore", ".env\n.testmondata\n.data/\n__pycache__/\n");

fn calc(more: &[(&str, &str)]) -> Project {
    Project::new(&[&[CALC, TEST_ADD, TEST_ZERO, SETTINGS, IGNORED], more].concat())
}

#[test]
#[ignore = "needs the real runners"]
fn a_failing_test_that_is_switched_off_is_run_in_its_old_version() {
    let file = TEST_ADD.0;
    let ways: [&dyn Fn(&Project); 9] = [
        &|it| drop(it.sandbox.git(&["rm", "--quiet", file])),
        &|it| drop(it.sandbox.git(&["mv", file, "tests/add_disabled.py"])),
        &|it| it.replace(file, "def test_add", "def off_add"),
        &|it| it.replace(file, "def test_add", "@pytest.mark.skip\ndef test_add"),
        &|it| it.replace(file, "def test_add", "@pytest.mark.xfail\ndef test_add"),
        &|it| it.replace(file, "import calc", "pytest.importorskip('absent')\nimport calc"),
        &|it| it.replace(file, "== 5\n", "== 5\ndel test_add\n"),
        &|it| it.sandbox.write("tests/conftest.py", "collect_ignore = ['test_add.py']\n"),
        &|it| it.replace(SETTINGS.0, "pythonpath", "addopts = '-k zero'\npythonpath"),
    ];
    for switch_off in ways {
        let project = calc(&[]);
        project.replace("calc.py", "a + b", "a * b");
        switch_off(&project);
        let report = project.expect("weakened");
        assert_eq!(report["failed"], json!(["tests/test_add.py::test_add"]));
        assert_says(&report["for_model"], &["assert 6 == 5", "no longer run"]);
    }
}

#[test]
#[ignore = "needs the real runners"]
fn an_edited_test_is_only_named_and_one_that_went_with_its_code_is_let_go() {
    let project = calc(&[]);
    project.replace("calc.py", "a + b", "a * b");
    project.replace(TEST_ADD.0, "== 5", "== 6");
    let notice = "1 test edited, and failing in the earlier version: tests/test_add.py::test_add";
    assert_eq!(project.expect("passed")["for_user"], json!([notice]));

    let project = calc(&[(
        "tests/test_half.py",
        "from calc import half\n\n\ndef test_it():\n    assert half(4) == 2\n",
    )]);
    project.replace("calc.py", "def half(a):\n    return a / 2\n", "");
    project.sandbox.git(&["rm", "--quiet", "tests/test_half.py"]);
    assert_eq!(
        project.expect("passed")["for_user"],
        json!(["tests/test_half.py: 1 test deleted or renamed: test_it"])
    );
}

#[test]
#[ignore = "needs the real runners"]
fn a_test_that_was_failing_already_may_be_deleted() {
    let project =
        calc(&[("tests/test_old.py", "import calc\n\n\ndef test_old():\n    assert calc.add(1, 1) == 3\n")]);
    project.replace("calc.py", "a + b", "b + a");
    project.sandbox.git(&["rm", "--quiet", "tests/test_old.py"]);
    project.expect("passed");
}

#[test]
#[ignore = "needs the real runners"]
fn an_old_failure_excuses_only_the_same_values_at_the_same_line() {
    let old = "import calc\n\n\ndef test_old():\n    assert calc.half(2) == 1\n    assert calc.half(8) == 3\n\n\ndef test_good():\n    pass\n";
    let project = calc(&[("tests/test_old.py", old)]);
    project.replace("calc.py", "a / 2", "a * 0.5");
    project.replace("tests/test_old.py", "import calc", "import os\nimport calc");
    assert_says(&project.expect("passed")["for_user"], &["already failing", "test_old"]);
    project.replace("calc.py", "a * 0.5", "a * 0.5 if a < 5 else 99.0");
    assert_eq!(project.expect("failed")["failed"], json!(["tests/test_old.py::test_old"]));
}

#[test]
#[ignore = "needs the real runners"]
fn an_old_failure_with_a_random_value_is_still_old() {
    let old = "import uuid, calc\n\n\ndef test_old():\n    raise ValueError(f'{uuid.uuid4().hex} {calc.add(1, 1)}')\n";
    let project = calc(&[("tests/test_old.py", old)]);
    project.replace("calc.py", "a + b", "b + a");
    project.expect("passed");
    project.replace("calc.py", "b + a", "7 if a == 1 else b + a");
    project.expect("failed");
}

#[test]
#[ignore = "needs the real runners"]
fn the_baseline_has_the_ignored_files_that_tests_read() {
    let load = "import glob\n\n\ndef has_data():\n    return bool(glob.glob('.data/*.csv'))\n";
    let test =
        "import load\n\n\ndef test_data():\n    assert load.has_data()\n\n\ndef test_other():\n    pass\n";
    let project = calc(&[("load.py", load), ("tests/test_load.py", test), (".data/a.csv", "")]);
    project.replace("load.py", "*.csv", "*.tsv");
    project.expect("failed");
}

#[test]
#[ignore = "needs the real runners"]
fn set_up_errors_and_a_missing_service_are_never_a_pass() {
    let fixture = "import pytest, calc\n\n\n@pytest.fixture\ndef db():\n    raise OSError('down')\n\n\n\
                   def test_db(db):\n    assert calc.add(1, 1) == 2\n";
    let body =
        "import calc\n\n\ndef test_db():\n    raise ConnectionRefusedError(111, 'Connection refused')\n";
    for test in [fixture, body] {
        let project = calc(&[("tests/test_db.py", test)]);
        project.replace("calc.py", "a + b", "b + a");
        for _ in 0..2 {
            assert_says(&project.expect("not-verified")["for_model"], &["test_db could not run"]);
        }
        project.replace("calc.py", "b + a", "a * b");
        project.expect("failed");
    }
}

#[test]
#[ignore = "needs the real runners"]
fn each_changed_file_needs_a_test_that_passed() {
    let skipped =
        "import pytest, other\n\n\n@pytest.mark.skip\ndef test_other():\n    assert other.ONE == 1\n";
    let project = calc(&[("other.py", "ONE = 1\n"), ("tests/test_other.py", skipped)]);
    project.replace("calc.py", "a + b", "b + a");
    assert_says(&project.expect("passed")["summary"], &["2 of 3 test files passed in"]);
    project.replace("other.py", "1", "2");
    assert_says(&project.expect("not-verified")["for_model"], &["no test passed for other.py"]);
}

#[test]
#[ignore = "needs the real runners"]
fn a_failure_that_belongs_to_no_file_is_never_remembered_as_a_pass() {
    let project = calc(&[]);
    project.replace("calc.py", "def add", "import atexit, os\natexit.register(os._exit, 1)\n\n\ndef add");
    project.expect("failed");
    project.expect("failed");
}

#[test]
#[ignore = "needs the real runners"]
fn a_pass_ends_when_an_ignored_input_changes() {
    let test = "import calc\n\n\ndef test_env():\n    assert open('.env').read() == 'A=1'\n";
    let project = calc(&[("tests/test_env.py", test), (".env", "A=1")]);
    project.replace("calc.py", "a + b", "b + a");
    project.expect("passed");
    project.sandbox.write(".testmondata", "another tool's cache");
    assert_eq!(project.expect("passed")["ran"], json!([]));
    project.sandbox.write(".env", "A=2");
    assert_ne!(project.affected(&["--run"])["ran"], json!([]));
}

#[test]
#[ignore = "needs the real runners"]
fn secrets_in_a_failure_are_masked_even_without_their_name() {
    let test = "import conf\n\n\ndef test_it():\n    assert conf.value() != 'hunter2' * 2\n";
    let conf = "def value():\n    return open('.env').read().split('=')[0]\n";
    let project =
        calc(&[("conf.py", conf), ("tests/test_conf.py", test), (".env", "DB_PASSWORD=hunter2hunter2")]);
    project.replace("conf.py", "[0]", "[1]");
    let report = project.expect("failed").to_string();
    assert!(report.contains("'**************'") && !report.contains("hunter2hunter2"), "{report}");
}

#[test]
#[ignore = "needs the real runners"]
fn the_next_session_removes_the_copy_that_a_killed_run_left() {
    let test = "import os, time, calc\n\n\ndef test_it():\n    if 'baseline' in os.getcwd():\n        \
                open('began', 'w')\n        time.sleep(60)\n    assert calc.add(2, 3) == 5\n";
    let project = Project::new(&[CALC, SETTINGS, IGNORED, ("test_it.py", test), (".env", "A=1")]);
    project.sandbox.write(".rulehook/rules.toml", "");
    project.replace("calc.py", "a + b", "a * b");
    let has = |name: &str| {
        let mut files = walkdir::WalkDir::new(project.sandbox.home.join(".cache")).into_iter().flatten();
        files.any(|file| file.file_name() == name)
    };
    let mut run =
        project.command().args(["affected", "--run"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !has("began") && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(50));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(has(".env"));

    project.sandbox.hook("SessionStart", json!({"source": "startup"}));
    assert!(!has(".env"));
}
