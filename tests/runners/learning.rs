//! What pytest runs teach, and the fallbacks that keep it safe.

use super::{Files, NEW_PYTHON, OLD_PYTHON, Project, assert_says};

const LIB: &str = "LIMIT = 3\ndef a():\n    return 10\ndef b():\n    return 20\n";
const ALL: &str = "test_a.py test_b.py test_c.py";

/// A project whose three test files all import `lib`, after one run of them all.
fn learned(python: &str, more: Files<'_>) -> Project {
    let files = [
        ("lib.py", LIB),
        ("table.txt", ""),
        ("test_a.py", "import lib\ndef test_a(): assert lib.a()"),
        ("test_b.py", "import lib\ndef test_b(): assert lib.b()"),
        ("test_c.py", "import lib\ndef test_c(): pass"),
    ];
    let project = Project::in_environment(python, &[&files, more].concat());
    let report = project.affected(&["--all", "--run"]);
    assert_eq!(report["outcome"], "passed", "{report:#}");
    project
}

/// Checks what an edit inside `a` selects, with both ways of recording.
#[track_caller]
fn editing_a_selects(more: Files<'_>, expected: &str) {
    for python in [NEW_PYTHON, OLD_PYTHON] {
        let project = learned(python, more);
        project.replace("lib.py", "return 10", "return 11");
        assert_eq!(project.selected(), expected, "with {python}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_inside_a_function_selects_the_files_that_ran_it() {
    editing_a_selects(&[], "test_a.py");
    editing_a_selects(
        &[(
            "test_b.py",
            "import lib, threading\ndef test_b():\n t = threading.Thread(target=lib.a); t.start(); t.join()",
        )],
        "test_a.py test_b.py",
    );

    let project = learned(NEW_PYTHON, &[("pytest.ini", "[pytest]\naddopts = -n 2")]);
    project.replace("lib.py", "return 10", "return 11");
    assert_eq!(project.selected(), "test_a.py");
    assert_says(&project.affected(&[])["tests"][0]["why"], &["test_a.py ran `a` in an earlier run"]);
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_that_is_not_understood_selects_by_imports() {
    let project = learned(NEW_PYTHON, &[]);
    for (from, to) in
        [("LIMIT = 3", "LIMIT = input()"), ("def a", "@register\ndef a"), ("return 10", "return (")]
    {
        project.sandbox.write("lib.py", LIB.replace(from, to));
        assert_eq!(project.selected(), ALL, "{to}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_function_that_runs_during_import_selects_all_who_import_that() {
    let user = "import eager\ndef test_it(): assert eager.VALUE";
    let more = [("eager.py", "import lib\nVALUE = lib.a()"), ("test_a.py", user), ("test_b.py", user)];
    editing_a_selects(&more, "test_a.py test_b.py");
}

#[test]
#[ignore = "needs pytest"]
fn a_cached_result_counts_for_all_who_get_it() {
    let user = "import keep\ndef test_it(): assert keep.get()";
    for (keeper, expected) in [
        ("import functools, lib\n@functools.lru_cache\ndef get(): return lib.a()", "test_a.py test_b.py"),
        (
            "import lib\nT = {}\ndef get():\n if 0 not in T: T[0] = lib.a()\n return T[0]",
            "test_a.py test_b.py",
        ),
    ] {
        editing_a_selects(&[("keep.py", keeper), ("test_a.py", user), ("test_b.py", user)], expected);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_session_fixture_counts_for_all_who_ask_for_it() {
    let conftest = "import lib, pytest\n@pytest.fixture(scope='session')\ndef value(): return lib.a()";
    for user in ["def test_it(value): assert value", "def test_it(request): request.getfixturevalue('value')"]
    {
        editing_a_selects(
            &[("conftest.py", conftest), ("test_a.py", user), ("test_b.py", user)],
            "test_a.py test_b.py",
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_starts_a_process_or_reads_the_source_is_selected() {
    let more = [
        ("test_b.py", "import lib, os\ndef test_b(): assert os.system('true') == 0"),
        ("test_c.py", "import lib\ndef test_c(): assert open(lib.__file__).read()"),
    ];
    editing_a_selects(&more, ALL);
}

#[test]
#[ignore = "needs pytest"]
fn a_record_is_not_trusted_once_what_it_saw_has_changed() {
    for (from, to) in [("return 20", "return a()"), ("def b():\n    return 20", "b = a")] {
        let project = learned(NEW_PYTHON, &[]);
        project.replace("lib.py", from, to);
        project.sandbox.commit_all();
        project.replace("lib.py", "return 10", "return 11");
        assert!(project.selected().starts_with("test_a.py test_b.py"), "{to}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn learning_can_be_turned_off() {
    editing_a_selects(&[(".rulehook/rules.toml", "[tests]\nlearn = false")], ALL);
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_to_a_function_that_no_test_runs_still_selects_one_importer() {
    let project = learned(NEW_PYTHON, &[("test_a.py", "import lib\ndef test_a(): pass")]);
    project.replace("lib.py", "return 10", "nonlocal unbound");
    assert_eq!(project.selected(), "test_a.py");
    project.expect("failed");
}

#[test]
#[ignore = "needs pytest"]
fn odd_modules_and_a_lost_directory_do_not_break_the_plugin() {
    let test = "import lib, os, sys, weakref\nsys.modules['proxy'] = weakref.proxy(lib)\n\
                def test_c(monkeypatch):\n monkeypatch.setattr(os, 'getcwd', None)\n open('table.txt').close()";
    editing_a_selects(&[("test_c.py", test)], "test_a.py");
}

#[test]
#[ignore = "needs pytest"]
fn a_pull_that_removes_a_file_or_updates_a_lockfile_keeps_the_other_records() {
    let user = "import lib, old\ndef test_b(): assert old.b()";
    let more = [("old.py", "def b(): return 1"), ("test_b.py", user), ("requirements.txt", "pytest==8.0")];
    let project = learned(NEW_PYTHON, &more);
    project.sandbox.git(&["rm", "old.py"]);
    project.sandbox.write("requirements.txt", "pytest==8.1");
    project.sandbox.commit_all();
    project.replace("lib.py", "return 10", "return 11");
    assert_eq!(project.selected(), "test_a.py test_b.py");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_file_without_tests_is_selected_only_once_it_may_have_some() {
    let project = learned(NEW_PYTHON, &[("test_c.py", "import lib")]);
    project.replace("lib.py", "return 10", "return 11");
    assert_eq!(project.selected(), "test_a.py");
    project.sandbox.write("test_c.py", "def test_c(): assert False");
    project.expect("failed");
}
