//! Running the affected tests, with Cargo as the runner. `tests/runners` has the other runners.

use serde_json::{Value, json};

use super::cargo::workspace;
use crate::support::{Reply, Sandbox};

const GATE: (&str, &str) =
    (".rulehook/rules.toml", "[[rule]]\nid = 'tests'\non = 'Stop'\ngate = 'affected-tests'");
const ONE: &str = "pub fn one() -> u8 { 1 }\n#[test] fn is_one() { assert_eq!(one(), 1) }\n";
const NO_DOCTESTS: &str = "[lib]\ndoctest = false";

fn pair() -> Sandbox {
    workspace(&[("a", NO_DOCTESTS, ONE), ("b", NO_DOCTESTS, ONE)], &[GATE])
}

fn run(sandbox: &Sandbox) -> Value {
    let ran = sandbox.run(&["affected", "--run", "--json"]);
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
}

fn stop(sandbox: &Sandbox) -> Reply {
    sandbox.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": "any"}}));
    sandbox.hook("Stop", json!({"stop_hook_active": false}))
}

#[test]
fn a_committed_fault_sends_the_model_back_with_name_output_and_command_until_it_is_fixed() {
    let sandbox = pair();
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 }");
    sandbox.commit_all();

    let reply = stop(&sandbox);
    assert_eq!(reply.verdict(), "block");
    for part in ["a/src/lib.rs::is_one", "left: 2", "Rerun with: cargo test -p a --lib"] {
        assert!(reply.reason().contains(part), "{}", reply.reason());
    }

    sandbox.replace("a/src/lib.rs", "{ 2 }", "{ 2 - 1 }");
    assert_eq!(stop(&sandbox).verdict(), "");
    assert_eq!(sandbox.git(&["status", "--short"]), " M a/src/lib.rs\n");
}

#[test]
fn a_pass_is_remembered_for_as_long_as_what_it_depends_on_stays() {
    let sandbox = pair();
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 - 1 }");
    assert_eq!(run(&sandbox)["ran"], json!(["a/src/lib.rs"]));
    assert_eq!(run(&sandbox)["ran"], json!([]));
    sandbox.replace("b/src/lib.rs", "{ 1 }", "{ 2 - 1 }");
    assert_eq!(run(&sandbox)["ran"], json!(["b/src/lib.rs"]));
}

#[test]
fn an_old_failure_is_reported_and_hides_no_new_one() {
    let source = format!("{ONE}#[test] fn broken() {{ panic!(\"long ago\") }}");
    let sandbox = workspace(&[("a", NO_DOCTESTS, &source)], &[]);
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 - 1 }");
    let report = run(&sandbox);
    assert_eq!(report["outcome"], "passed");
    assert_eq!(
        report["for_user"],
        json!(["1 test already failing before these changes: a/src/lib.rs::broken"])
    );

    sandbox.replace("a/src/lib.rs", "2 - 1", "2");
    assert_eq!(run(&sandbox)["failed"], json!(["a/src/lib.rs::is_one"]));
}

#[test]
fn a_compile_error_and_a_broken_readme_example_fail() {
    let readme = ("a/README.md", "```\nassert_eq!(1, 1);\n```");
    let sandbox = workspace(&[("a", "", "#![doc = include_str!(\"../README.md\")]")], &[readme]);
    sandbox.replace(readme.0, "1, 1", "1, 2");
    assert!(sandbox.run(&["affected", "--run"]).failure().contains("Rerun with: cargo test --doc"));
    sandbox.write("a/src/lib.rs", "/// ```\npub fn f() { missing() }");
    assert!(sandbox.run(&["affected", "--run"]).failure().contains("cannot find function `missing`"));
}

#[test]
fn a_package_is_tested_with_the_features_that_its_workspace_turns_on() {
    let gated = format!("#[cfg(feature = \"extra\")] mod extra {{ {ONE} }}");
    let user = "[dev-dependencies]\na = { path = '../a', features = ['extra'] }";
    let sandbox = workspace(&[("a", "[features]\nextra = []", &gated), ("b", user, ""), ("c", "", "")], &[]);
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 }");
    assert_eq!(run(&sandbox)["failed"], json!(["a/src/lib.rs::extra::is_one"]));
}

#[test]
fn a_member_is_told_apart_from_another_package_of_its_name() {
    let namesake = [("old/Cargo.toml", "[package]\nname = 'a'\nversion = '0.0.1'"), ("old/src/lib.rs", "")];
    let sandbox =
        workspace(&[("a", NO_DOCTESTS, ONE), ("b", "[dependencies]\na.path = '../old'", "")], &namesake);
    sandbox.replace("Cargo.toml", "members", "exclude = ['old']\nmembers");
    sandbox.commit_all();
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 - 1 }");
    assert_eq!(run(&sandbox)["outcome"], "passed");
}

#[test]
fn a_run_of_no_tests_is_not_a_pass_and_the_user_hears_of_lost_tests() {
    let sandbox = workspace(&[("a", NO_DOCTESTS, &format!("{ONE}#[test] fn gone() {{}}"))], &[]);
    sandbox.write("a/src/lib.rs", ONE.replace("#[test]", "#[test] #[ignore]"));
    let report = run(&sandbox);
    assert_eq!(report["outcome"], "not-verified");
    let notices = [
        "a/src/lib.rs: 1 test deleted or renamed: gone",
        "a/src/lib.rs: tests are newly skipped, in 1 place",
    ];
    assert_eq!(report["for_user"], json!(notices));
}

#[test]
fn a_hang_is_not_verified() {
    let sandbox = pair();
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ loop { std::thread::park() } }");
    let ran = sandbox.run(&["affected", "--run", "--timeout", "2s"]);
    assert_eq!(ran.code, Some(3));
    assert!(ran.stdout.contains("Not verified: cargo: it timed out"), "{ran:?}");
}

#[test]
fn a_missing_runner_and_a_repository_without_tests_are_not_verified() {
    let rules = (".rulehook/rules.toml", "[tests]\ncommand.pytest = 'no-such-runner'");
    for (files, cause) in [(&[rules, ("test_a.py", "")][..], "could not be started"), (&[], "found no tests")]
    {
        let sandbox = Sandbox::with_files(files);
        sandbox.write("a.py", "");
        let report = run(&sandbox);
        assert_eq!(report["outcome"], "not-verified");
        assert!(report["for_model"].as_str().unwrap().contains(cause), "{report}");
    }
}

#[test]
fn a_mapped_command_is_judged_by_its_exit_code() {
    let rules = (
        ".rulehook/rules.toml",
        "[[tests.map]]\npaths = ['*.lua']\nrun = 'git grep --no-index -q good a.lua'",
    );
    let sandbox = Sandbox::with_files(&[rules, ("a.lua", "good")]);
    sandbox.write("a.lua", "still good");
    assert_eq!(run(&sandbox)["outcome"], "passed");
    sandbox.write("a.lua", "bad");
    assert_eq!(run(&sandbox)["outcome"], "failed");
}

#[cfg(unix)]
#[test]
fn a_pass_is_forgotten_if_the_files_changed_while_it_ran() {
    let rules = (".rulehook/rules.toml", "[[tests.map]]\npaths = ['*.lua']\nrun = 'echo edited > a.lua'");
    let sandbox = Sandbox::with_files(&[rules, ("a.lua", "")]);
    for _ in 0..2 {
        sandbox.write("a.lua", "as tested");
        assert_eq!(run(&sandbox)["ran"].as_array().unwrap().len(), 1);
    }
}

#[cfg(unix)]
#[test]
fn runs_in_one_worktree_take_turns() {
    let alone = "[[tests.map]]\npaths = ['*.lua']\nrun = 'mkdir ../busy && sleep 1 && rmdir ../busy'";
    let sandbox = Sandbox::with_files(&[(".rulehook/rules.toml", alone), ("a.lua", "")]);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| sandbox.run(&["affected", "--all", "--run"]).success());
        }
    });
}

#[test]
fn an_inline_test_that_is_switched_off_sends_the_model_back_once_and_fails_the_check() {
    let code = "pub fn one() -> u8 { 1 }\n#[test]\nfn other() {}\n";
    let test = "#[test]\nfn is_right() { assert_eq!(one(), 1) }\n";
    for switched_off in ["", &test.replace("fn", "#[ignore] fn")] {
        let sandbox = workspace(&[("a", NO_DOCTESTS, &format!("{code}{test}"))], &[]);
        sandbox.write(".rulehook/rules.toml", "[[rule]]\nid = 'tests'\non = 'Stop'\ngate = 'affected-tests'");
        sandbox.commit_all();
        sandbox.write("a/src/lib.rs", code.replace('1', "2") + switched_off);

        let first = stop(&sandbox);
        assert!(first.reason().contains("no longer run") && first.reason().contains("is_right"), "{first:?}");
        let second = stop(&sandbox);
        assert!(second.verdict().is_empty() && second.notice().contains("1 test switched off"), "{second:?}");
        sandbox.run(&["log", "--check"]).failure();
    }
}

#[test]
#[cfg(unix)]
fn rustup_is_told_to_install_no_toolchain() {
    let sandbox = pair();
    sandbox.replace("a/src/lib.rs", "{ 1 }", "{ 2 - 1 }");
    let shim = sandbox.home.join("bin/cargo");
    sandbox.write(
        &shim,
        format!("#!/bin/sh\necho \"$1 $RUSTUP_AUTO_INSTALL\" >> ~/calls\nexec '{}' \"$@\"", env!("CARGO")),
    );
    std::fs::set_permissions(&shim, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", shim.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = sandbox.command(crate::support::BINARY);
    command.env("PATH", path).env("RUSTUP_AUTO_INSTALL", "1").args(["affected", "--run"]);
    crate::support::finish(&mut command, b"").success();
    assert_eq!(sandbox.read("../calls"), "metadata 0\ntest 0\n");
}
