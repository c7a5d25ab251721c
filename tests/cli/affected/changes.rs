//! Finding the changes, the fallbacks, the settings and the order. The projects are Python's for brevity.

use std::fs;

use serde_json::json;

use super::{Files, check, in_order, listing, selected};
use crate::support::Sandbox;

const TWO: Files<'_> = &[
    ("pyproject.toml", ""),
    ("a.py", "def f(): return 1"),
    ("b.py", "def g(): return 2"),
    ("tests/test_a.py", "import a"),
    ("tests/test_b.py", "import b"),
];
const A: &str = "tests/test_a.py";
const BOTH: &str = "tests/test_a.py tests/test_b.py";

fn with(more: Files<'_>) -> Sandbox {
    Sandbox::with_files(&[TWO, more].concat())
}

#[test]
fn each_test_comes_with_the_way_from_the_change() {
    let sandbox = with(&[("a.py", "import low"), ("low.py", "")]);
    sandbox.write("low.py", "x = 1");
    let tests = listing(&sandbox, &[]);
    assert_eq!(
        tests[0]["why"],
        json!(["low.py changed", "a.py imports low.py", "tests/test_a.py imports a.py"])
    );
    assert!(sandbox.run(&["affected"]).success().ends_with("1 of 2 selected, in running order.\n"));
}

#[test]
fn selecting_nothing_claims_no_more_than_is_known() {
    let sandbox = with(&[]);
    assert!(sandbox.run(&["affected"]).success().starts_with("Nothing has changed."));
    sandbox.write("README.md", "");
    assert!(sandbox.run(&["affected"]).success().ends_with("as far as rulehook can see.\n"));
}

#[test]
fn staged_unstaged_and_untracked_files_all_count() {
    let sandbox = with(&[]);
    sandbox.write("a.py", "");
    sandbox.git(&["add", "a.py"]);
    sandbox.write("b.py", "");
    sandbox.write("tests/test_c.py", "");
    assert_eq!(selected(&sandbox, &[]), format!("{BOTH} tests/test_c.py"));
}

#[test]
fn commits_and_branch_switches_count_since_a_revision() {
    let sandbox = with(&[]);
    sandbox.git(&["switch", "--quiet", "--create", "work"]);
    sandbox.write("a.py", "");
    sandbox.commit_all();
    assert_eq!(selected(&sandbox, &[]), "");
    assert_eq!(selected(&sandbox, &["--since", "main"]), A);
    sandbox.git(&["switch", "--quiet", "main"]);
    assert_eq!(selected(&sandbox, &["--since", "work"]), A);
}

#[test]
fn a_deleted_file_selects_what_imported_it() {
    let sandbox = with(&[]);
    sandbox.git(&["rm", "--quiet", "a.py"]);
    assert_eq!(selected(&sandbox, &[]), A);
    sandbox.commit_all();
    assert_eq!(selected(&sandbox, &["a.py"]), A);
}

#[test]
fn a_rename_is_a_deletion_and_an_addition() {
    let sandbox = with(&[]);
    sandbox.git(&["mv", "a.py", "c.py"]);
    sandbox.write("tests/test_c.py", "import c");
    assert_eq!(selected(&sandbox, &[]), "tests/test_a.py tests/test_c.py");
}

#[test]
fn a_deleted_test_selects_nothing() {
    let sandbox = with(&[]);
    sandbox.git(&["rm", "--quiet", A]);
    assert_eq!(selected(&sandbox, &[]), "");
}

#[test]
fn a_new_file_can_shadow_an_import() {
    let sandbox = with(&[("a.py", "import json")]);
    sandbox.write("json.py", "");
    assert_eq!(selected(&sandbox, &[]), A);
}

#[test]
fn a_file_that_does_not_parse_keeps_its_edges() {
    let sandbox = with(&[("a.py", "import low"), ("low.py", "")]);
    sandbox.write("a.py", "def (:\nimport");
    assert_eq!(selected(&sandbox, &[]), A);
    assert!(selected(&sandbox, &["low.py"]).contains(A));
}

#[test]
fn source_that_nests_without_end_is_not_parsed_and_may_load_anything() {
    let sandbox = with(&[
        ("a.py", &"[".repeat(500_000)),
        ("c.py", &"-".repeat(500_000)),
        ("web.test.js", &"!".repeat(500_000)),
    ]);
    assert_eq!(selected(&sandbox, &["b.py"]), BOTH);
}

#[test]
fn a_repository_without_commits_is_all_new() {
    let sandbox = Sandbox::new();
    TWO.iter().for_each(|(path, content)| sandbox.write(path, content));
    assert_eq!(selected(&sandbox, &[]), BOTH);
}

#[test]
fn a_linked_worktree_has_changes_of_its_own() {
    let mut sandbox = with(&[]);
    sandbox.git(&["worktree", "add", "--quiet", "../linked"]);
    sandbox.write("b.py", "");
    sandbox.project = sandbox.home.join("linked");
    sandbox.write("a.py", "");
    assert_eq!(selected(&sandbox, &[]), A);
}

#[test]
fn a_change_in_a_submodule_selects_the_project() {
    let (sandbox, library) = (with(&[]), Sandbox::with_files(&[("x.py", "")]));
    let source = library.project.to_str().unwrap();
    sandbox.git(&["-c", "protocol.file.allow=always", "submodule", "add", "--quiet", source, "vendor/x"]);
    sandbox.commit_all();
    sandbox.write("vendor/x/x.py", "y = 1");
    assert_eq!(selected(&sandbox, &[]), BOTH);
}

#[cfg(unix)]
#[test]
fn a_change_counts_for_the_symlinks_to_it() {
    let sandbox = with(&[("tests/test_b.py", "import alias")]);
    std::os::unix::fs::symlink("a.py", sandbox.project.join("alias.py")).unwrap();
    sandbox.commit_all();
    assert_eq!(selected(&sandbox, &["a.py"]), BOTH);
}

#[test]
fn an_ignored_file_is_no_change_but_can_be_asked_about() {
    let sandbox = with(&[(".gitignore", "made.py"), ("a.py", "import made")]);
    sandbox.write("made.py", "");
    sandbox.write("tests/__pycache__/test_a.pyc", "");
    assert_eq!(selected(&sandbox, &[]), "");
    assert_eq!(selected(&sandbox, &["made.py"]), A);
}

#[test]
fn configuration_and_what_cannot_be_placed_select_the_whole_project() {
    let files = ["uv.lock", ".python-version", "tox.ini", "data/table.csv", "unused.py", "tests/README.md"];
    let sandbox = with(&files.map(|file| (file, "")));
    for file in files.into_iter().chain(["pyproject.toml"]) {
        assert_eq!(selected(&sandbox, &[file]), BOTH, "for {file}");
    }
    let why = listing(&sandbox, &["data/table.csv"])[0]["why"].to_string();
    assert!(why.contains("all of the Python project in ./ is selected"), "{why}");
}

#[test]
fn prose_selects_only_tests_that_name_it() {
    let prose =
        [("README.md", ""), ("NEWS.rst", ""), ("docs/guide.txt", ""), (".github/workflows/ci.yml", "")];
    let readers = [("tests/test_a.py", "open('README.md')"), ("tests/test_b.py", "Path('docs').iterdir()")];
    check(
        &[TWO, &prose, &readers].concat(),
        &[
            ("README.md", A),
            ("NEWS.rst", ""),
            ("docs/guide.txt", "tests/test_b.py"),
            (".github/workflows/ci.yml", ""),
        ],
    );
}

#[test]
fn projects_in_one_repository_are_told_apart() {
    let (api, web) = ("api/tests/test_a.py", "web/a.test.js");
    check(
        &[
            ("api/pyproject.toml", ""),
            ("api/data.txt", ""),
            (api, ""),
            ("web/package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("web/logo.svg", ""),
            (web, ""),
            (".nvmrc", ""),
            ("shared/schema.sql", ""),
        ],
        &[
            ("api/data.txt", api),
            ("web/logo.svg", web),
            (".nvmrc", web),
            ("shared/schema.sql", &format!("{api} {web}")),
        ],
    );
}

#[test]
fn settings_ignore_paths_and_map_them_to_tests_or_commands() {
    let rules = "[tests]\nignore = ['assets/', '!assets/keep.*']\n\
                 [[tests.map]]\npaths = ['*.sql']\ntests = ['test_a.py']\n\
                 [[tests.map]]\npaths = ['lua/**']\nrun = 'busted'\n\
                 [[tests.map]]\npaths = ['*.csv']\ntests = ['misspelt']";
    let files = ["assets/a.png", "assets/keep.png", "a.sql", "lua/a.lua", "a.csv"].map(|file| (file, ""));
    check(
        &[TWO, &files, &[(".rulehook/rules.toml", rules)]].concat(),
        &[
            ("assets/a.png", ""),
            ("assets/keep.png", BOTH),
            ("a.sql", A),
            ("lua/a.lua", "busted"),
            ("a.csv", BOTH),
        ],
    );
}

#[test]
fn changed_tests_run_first_then_namesakes_then_those_that_name_the_edit() {
    let sandbox = Sandbox::with_files(&[
        ("cart.py", "def add():\n    return 1\ndef total():\n    return 2\n"),
        ("tests/test_a.py", "import cart"),
        ("tests/test_b.py", "import cart\ncart.total()"),
        ("tests/test_cart.py", "import cart"),
        ("tests/test_z.py", ""),
    ]);
    sandbox.replace("cart.py", "return 2", "return 3");
    sandbox.write("tests/test_z.py", "x = 1");
    assert_eq!(in_order(&sandbox, &[]), ["z", "cart", "b", "a"].map(|name| format!("tests/test_{name}.py")));
}

#[test]
fn files_with_a_byte_order_mark_and_crlf_read_the_same() {
    let sandbox = with(&[("a.py", "\u{feff}import low\r\nx = 1\r\n"), ("low.py", "")]);
    assert_eq!(selected(&sandbox, &["low.py"]), A);
    assert_eq!(selected(&sandbox, &["b.py"]), "tests/test_b.py");
}

#[test]
fn the_index_follows_quick_edits_and_survives_damage() {
    let sandbox = with(&[]);
    assert_eq!(selected(&sandbox, &["a.py"]), A);
    sandbox.write("tests/test_b.py", "import a");
    assert_eq!(selected(&sandbox, &["a.py"]), BOTH);
    let cached = walkdir::WalkDir::new(&sandbox.home)
        .into_iter()
        .flatten()
        .find(|entry| entry.file_name() == "python");
    fs::write(cached.unwrap().path(), "damaged beyond reading").unwrap();
    assert_eq!(selected(&sandbox, &["a.py"]), BOTH);
}

#[test]
fn mistakes_in_the_question_are_named() {
    let sandbox = with(&[]);
    assert!(sandbox.run(&["affected", "nope.py"]).failure().contains("`nope.py` does not exist"));
    assert!(sandbox.run(&["affected", "../x"]).failure().contains("outside the repository"));
    assert!(sandbox.run(&["affected", "--since", "nope"]).failure().contains("can't compare with `nope`"));
}
