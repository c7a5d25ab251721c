//! Python's import graph and pytest's ways of collecting.

use super::{Files, check, listing, selected};
use crate::support::Sandbox;

const A: &str = "tests/test_a.py";
const BOTH: &str = "tests/test_a.py tests/test_other.py";

/// Checks that each of `inputs` selects `tests/test_a.py` and not a test that has nothing to do with it.
#[track_caller]
fn reach_only_a(files: Files<'_>, inputs: &[&str]) {
    let empty: Vec<_> =
        inputs.iter().chain(&["pyproject.toml", "tests/test_other.py"]).map(|file| (*file, "")).collect();
    check(&[&empty, files].concat(), &inputs.iter().map(|file| (*file, A)).collect::<Vec<_>>());
}

#[test]
fn a_test_depends_on_every_conftest_above_it_and_on_what_they_import() {
    check(
        &[
            ("conftest.py", "import db"),
            ("db.py", ""),
            ("web.py", ""),
            ("tests/web/conftest.py", "def client():\n    import web"),
            ("tests/web/test_b.py", ""),
            (A, ""),
        ],
        &[("db.py", "tests/test_a.py tests/web/test_b.py"), ("web.py", "tests/web/test_b.py")],
    );
}

#[test]
fn importing_a_module_runs_its_parents_and_a_from_import_may_name_a_module() {
    reach_only_a(
        &[(A, "import a.b.c\nfrom a import d")],
        &["a/__init__.py", "a/b/__init__.py", "a/b/c.py", "a/d.py"],
    );
}

#[test]
fn relative_imports_and_star_imports_of_listed_modules_are_followed() {
    let files =
        [(A, "import a.b.c"), ("a/b/c.py", "from .. import up\nfrom .near import x\nfrom ..all import *")];
    let all = [("a/all/__init__.py", "__all__ = ['listed']")];
    reach_only_a(&[&files[..], &all].concat(), &["a/up.py", "a/b/near.py", "a/all/listed.py"]);
}

#[test]
fn imports_in_functions_try_blocks_and_module_getattr_are_followed() {
    let lazy = "def f():\n import one\ntry:\n import two\nexcept ImportError:\n import three\ndef __getattr__(n):\n import four";
    reach_only_a(&[(A, "import lazy"), ("lazy.py", lazy)], &["one.py", "two.py", "three.py", "four.py"]);
}

#[test]
fn a_computed_import_depends_on_its_whole_package_and_what_that_imports() {
    let files = [(A, "import_module(f'app.kinds.{kind}')"), ("app/kinds/b.py", "import helper")];
    reach_only_a(&files, &["app/kinds/a.py", "helper.py"]);
}

#[test]
fn an_import_of_an_unknown_name_may_load_anything() {
    check(
        &[(A, "import_module(name)"), ("tests/test_other.py", "import b"), ("b.py", "")],
        &[("b.py", BOTH)],
    );
}

#[test]
fn dotted_strings_are_edges() {
    let test = "mock.patch('app.mail.send')\nSETTING = 'app.auth:Backend'\npytest_plugins = ['extra']";
    reach_only_a(&[(A, test)], &["app/mail.py", "app/auth.py", "extra.py"]);
}

#[test]
fn plugins_from_options_and_entry_points_serve_every_test() {
    let manifest = "[project.entry-points.pytest11]\nown = 'app.plugin'\n[tool.pytest.ini_options]\naddopts = '-q -p extra'";
    check(
        &[
            ("pyproject.toml", manifest),
            ("app/plugin.py", ""),
            ("extra.py", ""),
            (A, "import app.plugin, extra"),
            ("tests/test_other.py", ""),
        ],
        &[("app/plugin.py", BOTH), ("extra.py", BOTH)],
    );
}

#[test]
fn src_layouts_namespace_packages_pythonpath_and_plain_test_directories_resolve() {
    let files = [
        ("pytest.ini", "[pytest]\npythonpath = tools"),
        ("tools/__init__.py", ""),
        (A, "import app.core, corp.billing.tax, tool, helper"),
    ];
    reach_only_a(&files, &["src/app/core.py", "src/corp/billing/tax.py", "tools/tool.py", "tests/helper.py"]);
}

#[test]
fn package_data_fixtures_and_native_sources_select_the_project_and_snapshots_their_test() {
    let inputs =
        ["app/grammar.lark", "tests/fixtures/sample.py", "app/_speed.c", "tests/__snapshots__/test_a.ambr"];
    let files =
        [&inputs.map(|file| (file, ""))[..], &[(A, "import fixtures.sample"), ("tests/test_other.py", "")]]
            .concat();
    check(&files, &[(inputs[0], BOTH), (inputs[1], BOTH), (inputs[2], BOTH), (inputs[3], A)]);
}

#[test]
fn a_rust_extension_selects_the_python_tests() {
    let manifest = "[package]\nname = 'fast'\nversion = '0.1.0'";
    check(
        &[
            ("pyproject.toml", "[tool.maturin]"),
            ("rust/Cargo.toml", manifest),
            ("rust/src/lib.rs", ""),
            (A, ""),
        ],
        // The crate has no tests, and is selected so that it gets built.
        &[("rust/src/lib.rs", &format!("rust/src/lib.rs {A}"))],
    );
}

#[test]
fn doctests_are_tests_when_pytest_is_told_to_collect_them() {
    check(
        &[
            ("setup.cfg", "[tool:pytest]\naddopts =\n    --doctest-modules\n    --doctest-glob=*.md"),
            ("README.md", ">>> import app"),
            ("app.py", "'''>>> 1'''"),
            (A, ""),
        ],
        &[("app.py", "README.md app.py"), ("README.md", "README.md")],
    );
}

#[test]
fn a_test_that_starts_a_process_may_run_anything_but_other_tests() {
    check(
        &[(A, "import subprocess"), ("tests/test_other.py", "import app"), ("app.py", "")],
        &[("app.py", BOTH), ("tests/test_other.py", "tests/test_other.py")],
    );
}

#[test]
fn the_settings_say_which_files_are_tests() {
    let settings = "[tool.pytest.ini_options]\ntestpaths = ['checks']\npython_files = 'check_*.py'\n\
                    norecursedirs = ['old']\naddopts = ['--ignore=checks/slow']";
    let files = [
        "checks/check_a.py",
        "checks/test_b.py",
        "checks/old/check_c.py",
        "checks/slow/check_d.py",
        "else/check_e.py",
    ];
    let sandbox =
        Sandbox::with_files(&[&files.map(|file| (file, ""))[..], &[("pyproject.toml", settings)]].concat());
    assert_eq!(selected(&sandbox, &["--all"]), "checks/check_a.py");
}

#[test]
fn a_workspace_member_selects_its_dependents_and_not_its_namesakes() {
    let both = "app/tests/test_app.py lib/tests/test_lib.py";
    check(
        &[
            ("lib/pyproject.toml", ""),
            ("lib/src/lib/__init__.py", ""),
            ("lib/src/lib/data.json", ""),
            ("lib/tests/helper.py", ""),
            ("lib/tests/test_lib.py", "import lib, helper"),
            ("app/pyproject.toml", ""),
            ("app/tests/helper.py", ""),
            ("app/tests/test_app.py", "import lib, helper"),
        ],
        &[
            ("lib/src/lib/__init__.py", both),
            ("lib/src/lib/data.json", both),
            ("app/tests/helper.py", "app/tests/test_app.py"),
        ],
    );
}

#[test]
fn the_runner_is_the_one_that_the_project_shows_signs_of() {
    let case = (A, "import unittest\nclass A(unittest.TestCase): pass");
    let manage = ("manage.py", "import django");
    let package = ("tests/__init__.py", "");
    for (files, runner) in [
        (&[case][..], "unittest"),
        (&[case, ("requirements-dev.txt", "pytest")], "pytest"),
        (&[case, ("tests/conftest.py", "")], "pytest"),
        (&[case, ("requirements.txt", "pytest"), ("Makefile", "test:\n\tpython -m unittest")], "unittest"),
        (&[case, package, manage, ("requirements.txt", "pytest-django")], "django"),
        (&[case, package, manage, ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = s")], "pytest"),
    ] {
        assert_eq!(listing(&Sandbox::with_files(files), &["--all"])[0]["runner"], runner, "{files:?}");
    }
}

#[test]
fn tests_that_the_declared_command_leaves_out_and_examples_are_not_listed() {
    for declaration in [
        ("Makefile", "DIR = tests/unit\ntest:\n\tpytest -q $(DIR)"),
        (
            "noxfile.py",
            "def tests(session):\n session.install('.')\n session.run('pytest', 'tests/unit', *session.posargs)",
        ),
        ("justfile", "test *args:\n    uv run pytest --ignore tests/live {{args}}"),
        ("pyproject.toml", "[tool.pdm.scripts]\ntest = {composite = ['unit']}\nunit = 'pytest tests/unit'"),
        ("pyproject.toml", "[tool.poe.tasks.test]\ncmd = 'pytest tests/unit'"),
        ("pyproject.toml", "[tool.taskipy.tasks]\ntest = 'pytest tests/unit'"),
        ("pyproject.toml", "[tool.hatch.envs.default.scripts]\ntest = 'pytest {args:tests/unit}'"),
        (
            "tox.toml",
            "[env_run_base]\ncommands = [['pytest', {replace = 'posargs', default = ['tests/unit']}]]",
        ),
    ] {
        let files =
            ["tests/unit/test_a.py", "tests/live/test_b.py", "examples/x/setup.py", "examples/x/test_c.py"];
        let sandbox = Sandbox::with_files(&[&files.map(|file| (file, ""))[..], &[declaration]].concat());
        assert_eq!(selected(&sandbox, &["--all"]), "tests/unit/test_a.py", "{declaration:?}");
    }
}
