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

fn go_test(body: &str) -> String {
    format!(
        "package cart\nimport (\"os\"; \"testing\")\nvar _ = os.Args\nfunc TestA(t *testing.T) {{\n{body}\n}}\n"
    )
}

#[test]
#[ignore = "needs go"]
fn go_builds_packages_with_no_tests_and_passes_over_excluded_ones() {
    let main = "package main\nimport \"example.com/shop/cart\"\nfunc main() { var _ int = cart.Total() }\n";
    let tagged = "//go:build live\npackage live\nimport _ \"example.com/shop/cart\"\n";
    let project = Project::new(&[GO, &[("cmd/main.go", main), ("live/live_test.go", tagged)]].concat());
    project.replace(CART, "10", "5 + 5");
    project.expect("passed");
    project.replace(CART, " int ", " int8 ");
    assert_says(&project.expect("failed")["for_model"], &["cmd/main.go:3"]);
    project.replace(CART, " int8 ", " int ");
    project.replace("live/live_test.go", "package live", "package live\n// Changed.");
    assert_ne!(project.affected(&["--run"])["outcome"], "passed");
}

#[test]
#[ignore = "needs go and make"]
fn go_finds_a_parent_s_failure_beside_an_old_subtest_s_with_any_command() {
    let test = go_test(
        "t.Run(\"old\", func(t *testing.T) { t.Error(\"long ago\") })\nif Total() != 10 { t.Error(\"parent\") }",
    );
    for makefile in ["", "test:\n\tgo version\n\tgo test ./...", "test:\n\tgo version\n\tgo test -v ./..."] {
        let more = [("cart/a_test.go", test.as_str()), ("Makefile", makefile)];
        let project = Project::new(
            &[
                &GO[..2],
                &GO[3..],
                &more,
                &[("cart/b_test.go", "package cart\nimport \"testing\"\nfunc TestB(t *testing.T) {}")],
            ]
            .concat(),
        );
        project.replace(CART, "10", "5 + 5");
        assert_says(&project.affected(&["--run"])["for_user"], &["TestA/old"]);
        project.replace(CART, "5 + 5", "11");
        assert_eq!(project.expect("failed")["failed"], json!(["cart::TestA"]), "{makefile}");
    }
}

#[test]
#[ignore = "needs go"]
fn go_gives_no_pass_behind_an_old_panic_or_exit() {
    for body in ["panic(1)", "os.Exit(1)"] {
        let test = go_test(body);
        let project = Project::new(&[GO, &[("cart/a_test.go", test.as_str())]].concat());
        project.replace(CART, "10", "11");
        assert_ne!(project.affected(&["--run"])["outcome"], "passed", "{body}");
    }
}

#[test]
#[ignore = "needs go"]
fn go_keeps_the_tags_and_variables_of_a_makefile() {
    let test = "//go:build x\n".to_owned()
        + &go_test("if os.Getenv(\"A\") == \"1\" && testing.Short() && Total() != 10 { t.Fail() }");
    let more = [
        ("cart/a_test.go", test.as_str()),
        ("Makefile", "test:\n\tA=1 go test -short -tags x -coverprofile c.out ./cart"),
    ];
    let project = Project::new(&[&GO[..2], &more].concat());
    project.replace(CART, "10", "11");
    project.expect("failed");
    assert_eq!(project.dirt().trim(), "M cart/cart.go");
}

const CRATE: Files<'_> = &[
    (".gitignore", "target\nCargo.lock"),
    ("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n[features]\nx = []"),
];

#[test]
#[ignore = "needs nextest"]
fn nextest_judges_a_test_by_its_last_attempt() {
    let source = "pub fn total() -> u8 { 10 }\n#[test] fn sums() { assert_eq!(total(), 10) }\n\
                  #[test] fn flaky() { if std::fs::remove_file(\"target/tried\").is_err() {\n\
                  std::fs::write(\"target/tried\", \"\").unwrap(); panic!() } }";
    let more = [(".config/nextest.toml", "[profile.default]\nretries = 1"), ("src/lib.rs", source)];
    let project = Project::new(&[CRATE, &more].concat());
    project.replace("src/lib.rs", "{ 10 }", "{ 5 + 5 }");
    project.expect("passed");
    project.replace("src/lib.rs", "5 + 5", "11");
    for _ in 0..2 {
        assert_eq!(project.expect("failed")["failed"], json!(["src/lib.rs::sums"]));
    }
}

#[test]
#[ignore = "needs make"]
fn cargo_keeps_declared_features_and_builds_examples_without_running_them() {
    let source =
        "pub fn total() -> u8 { 10 }\n#[cfg(feature = \"x\")] #[test] fn sums() { assert_eq!(total(), 10) }";
    let example =
        "fn main() { let _: u8 = shop::total(); }\n#[test] fn is_never_run() { assert_eq!(line!(), 0) }";
    for declared in [
        ("Makefile", "test:\n\tcargo test --all-features"),
        ("Makefile", "test:\n\tcargo --version\n\tcargo test -F x"),
        (".cargo/config.toml", "[alias]\nt = 'test --features x'"),
    ] {
        let project =
            Project::new(&[CRATE, &[declared, ("src/lib.rs", source), ("examples/e.rs", example)]].concat());
        project.replace("src/lib.rs", "{ 10 }", "{ 11 }");
        assert_eq!(project.expect("failed")["failed"], json!(["src/lib.rs::sums"]));
        project.replace("src/lib.rs", "11", "5 + 5");
        assert!(!project.expect("passed").to_string().contains("is_never_run"));
        project.replace("src/lib.rs", "u8", "u16");
        assert_says(&project.expect("failed")["for_model"], &["examples/e.rs:1"]);
    }
}

#[test]
#[ignore = "needs go"]
fn once_the_baseline_is_known_it_does_not_run_for_a_new_or_an_edited_test() {
    let check = "if Total() != 10 { t.Fail() }";
    let test = go_test(&format!(
        "os.WriteFile(os.Getenv(\"HOME\") + \"/ran\", []byte(os.Getenv(\"PWD\")), 0o600)\n{check}"
    ));
    let project = Project::new(&[GO, &[("cart/cart_test.go", &test)]].concat());
    let ran_in_place = || {
        project
            .sandbox
            .read(project.sandbox.home.join("ran"))
            .starts_with(project.sandbox.project.to_str().unwrap())
    };
    project.affected(&["--all", "--run"]);

    project.replace(CART, "10", "11");
    project.replace("cart/cart_test.go", "10", "11");
    assert_says(&project.expect("passed")["for_user"], &["1 test edited along with the code: TestA"]);
    assert!(ran_in_place());

    let failing = "func TestB(t *testing.T) { t.Fail() }\n";
    project.sandbox.write("cart/cart_test.go", project.sandbox.read("cart/cart_test.go") + failing);
    assert_eq!(project.expect("failed")["failed"], json!(["cart::TestB"]));
    assert!(ran_in_place());

    // A test that no longer runs is still tried in its earlier version.
    project.sandbox.write("cart/cart_test.go", test.replace("TestA", "TestC").replace(check, ""));
    assert_says(&project.expect("weakened")["for_model"], &["TestA"]);
}
