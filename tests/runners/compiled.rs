//! `go test` and nextest. Plain `cargo test` needs no installation, and is tested in `tests/cli`.

use serde_json::json;

use super::{Files, Project, assert_says};

const GO: Files<'_> = &[
    ("go.mod", "module example.com/shop\ngo 1.21\n"),
    ("cart/cart.go", "package cart\nfunc Total() int { return 10 }\n"),
    (
        "cart/cart_test.go",
        "package cart\nimport \"testing\"\nfunc TestTotal(t *testing.T) {\n\
         t.Run(\"sum\", func(t *testing.T) { if Total() != 10 { t.Errorf(\"got %d\", Total()) } }) }\n",
    ),
    ("other/other_test.go", "package other\nimport \"testing\"\nfunc TestOther(t *testing.T) {}\n"),
];
const CART: &str = "cart/cart.go";

#[test]
#[ignore = "needs go"]
fn go_gives_verdicts_on_faults_panics_and_build_errors() {
    let project = Project::new(GO);
    project.replace(CART, "10", "11");
    let report = project.expect("failed");
    assert_eq!(report["failed"], json!(["cart::TestTotal/sum"]));
    assert_says(&report["for_model"], &["got 11", "Rerun with: go test example.com/shop/cart"]);
    project.replace(CART, "return 11", "panic(\"boom\")");
    assert_says(&project.expect("failed")["for_model"], &["boom"]);
    project.replace(CART, "panic(\"boom\")", "return missing");
    assert_says(&project.expect("failed")["for_model"], &["undefined: missing"]);
    project.replace(CART, "missing", "5 + 5");
    assert_eq!(project.expect("passed")["ran"], json!(["cart"]));
}

#[test]
#[ignore = "needs go"]
fn go_reports_an_old_failure_which_hides_no_new_one() {
    let old = (
        "cart/a_test.go",
        "package cart\nimport \"testing\"\nfunc TestOld(t *testing.T) { t.Fatal(\"long ago\") }\n",
    );
    let project = Project::new(&[GO, &[old]].concat());
    project.replace(CART, "10", "5 + 5");
    assert_says(&project.expect("passed")["for_user"], &["cart::TestOld"]);
    project.replace(CART, "5 + 5", "11");
    assert_eq!(project.expect("failed")["failed"], json!(["cart::TestTotal/sum"]));
}

#[test]
#[ignore = "needs go"]
fn go_does_not_cache_a_test_that_starts_a_process() {
    let test = "package other\nimport (\"os/exec\"; \"testing\")\n\
                func TestScript(t *testing.T) { if exec.Command(\"sh\", \"check.sh\").Run() != nil { t.Fail() } }\n";
    let project = Project::new(&[GO, &[("other/other_test.go", test), ("other/check.sh", "")]].concat());
    project.sandbox.write("other/check.sh", "exit 0");
    project.expect("passed");
    project.sandbox.write("other/check.sh", "exit 1");
    project.expect("failed");
}

#[test]
#[ignore = "needs nextest"]
fn nextest_runs_the_tests_and_cargo_the_doctests() {
    let source = "/// ```\n/// assert_eq!(shop::total(), 10);\n/// ```\npub fn total() -> u8 { 5 + 5 }\n\
                  #[test] fn is_even() { assert_eq!(total() % 2, 0, \"odd total\") }";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock"),
        (".config/nextest.toml", ""),
        ("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'"),
        ("src/lib.rs", source),
    ]);
    project.replace("src/lib.rs", "5 + 5", "5 + 6");
    assert_says(
        &project.expect("failed")["for_model"],
        &["src/lib.rs::is_even", "odd total", "cargo nextest run --lib"],
    );
    project.replace("src/lib.rs", "5 + 6", "6 + 6");
    assert_says(&project.expect("failed")["for_model"], &["left: 12", "cargo test --doc"]);
    project.replace("src/lib.rs", "6 + 6", "4 + 6");
    project.expect("passed");
}
