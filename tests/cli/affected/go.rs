//! Go modules and packages.

use super::{Files, check};

const MODULE: Files<'_> = &[
    ("go.mod", "module example.com/m\n"),
    ("a/a.go", "package a"),
    ("a/a_test.go", "package a"),
    ("b/b.go", "package b\nimport \"example.com/m/a\""),
    ("b/b_test.go", "package b"),
    ("c/c.go", "package c"),
    ("c/c_test.go", "package c"),
];

#[track_caller]
fn with(more: Files<'_>, expected: &[(&str, &str)]) {
    check(&[MODULE, more].concat(), expected);
}

#[test]
fn a_package_selects_its_importers_and_a_test_file_only_its_own() {
    with(&[], &[("a/a.go", "a b"), ("b/b.go", "b"), ("a/a_test.go", "a"), ("go.mod", "a b c")]);
}

#[test]
fn imports_of_tests_and_external_test_packages_count_and_go_no_further() {
    let more = [("a/x_test.go", "package a_test\nimport (\n\tsee \"example.com/m/c\"\n)")];
    with(&more, &[("c/c.go", "a c")]);
}

#[test]
fn embedded_files_and_testdata_belong_to_their_package() {
    let more = [
        ("a/e.go", "package a\n//go:embed web/*.html\nvar web embed.FS"),
        ("a/web/x.html", ""),
        ("a/testdata/in", ""),
    ];
    with(&more, &[("a/web/x.html", "a b"), ("a/testdata/in", "a")]);
}

#[test]
fn a_test_that_reaches_out_of_its_directory_may_read_any_testdata() {
    with(
        &[("a/testdata/in", ""), ("c/c_test.go", "package c\nvar in = filepath.Join(\"..\", \"a\")")],
        &[("a/testdata/in", "a c")],
    );
}

#[test]
fn files_for_other_platforms_and_native_sources_count() {
    let more = [
        ("c/c_plan9.go", "//go:build plan9\npackage c\nimport _ \"example.com/m/b\""),
        ("b/x.s", ""),
        ("b/x.c", ""),
    ];
    with(&more, &[("b/b.go", "b c"), ("b/x.s", "b c"), ("b/x.c", "b c")]);
}

#[test]
fn nested_modules_workspaces_and_replacements_are_followed() {
    let more = [
        ("go.work", "use (\n.\n./tool\n)"),
        ("tool/go.mod", "module example.com/tool\nreplace example.org/old v1.0.0 => ../fork"),
        ("tool/t_test.go", "package tool\nimport \"example.com/m/c\"\nimport \"example.org/old\""),
        ("fork/go.mod", "module example.com/fork"),
        ("fork/f.go", "package fork"),
    ];
    with(
        &more,
        &[("c/c.go", "c tool"), ("fork/f.go", "tool"), ("tool/go.mod", "tool"), ("go.work", "a b c tool")],
    );
}

#[test]
fn a_package_with_no_tests_is_selected_and_a_nested_module_is_not() {
    let main = "package main\nimport _ \"example.com/m/c\"";
    with(
        &[("cmd/main.go", main), ("demo/go.mod", "module demo"), ("demo/d_test.go", main)],
        &[("c/c.go", "c cmd")],
    );
}

#[test]
fn the_packages_of_a_makefile_bound_the_selection() {
    with(
        &[("Makefile", "test:\n\tgo test -short ./b/... example.com/m/c")],
        &[("a/a.go", "b"), ("go.mod", "b c")],
    );
}

#[test]
fn a_test_that_starts_a_process_may_run_any_package() {
    with(&[("c/c_test.go", "package c\nimport \"os/exec\"")], &[("b/b.go", "b c")]);
}
