//! `doctor`.

use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, finish};

fn initialised(host: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--host", host]).success();
    sandbox
}

#[test]
fn a_sound_set_up_passes_and_shows_what_has_fired() {
    let sandbox = initialised("claude");
    let said = sandbox.run(&["doctor"]).success();
    assert!(said.contains("refuses a sample call") && said.contains("has not called the hook"), "{said}");
    sandbox.before_bash("ls");
    let said = sandbox.run(&["doctor"]).success();
    assert!(said.contains("last fired") && said.contains("PreToolUse"), "{said}");
}

#[test]
fn the_round_trip_works_for_every_host_and_runs_none_of_the_users_rules() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ntool = '*'\nrun = 'echo > ran'");
    sandbox.run(&["init", "--host=claude,codex,copilot,gemini,cursor,opencode"]).success();
    assert_eq!(sandbox.run(&["doctor"]).stdout.matches("refuses a sample call").count(), 6);
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn nothing_installed_and_nothing_on_path_are_problems() {
    assert!(Sandbox::new().run(&["doctor"]).failure().contains("rulehook init"));
    let sandbox = initialised("claude");
    let said = finish(sandbox.command(BINARY).arg("doctor").env("PATH", &sandbox.home), b"").failure();
    assert!(said.contains("not on PATH"), "{said}");
}

#[test]
fn each_way_of_being_silently_off_is_found_and_has_a_fix() {
    for (host, file, inserted, expected) in [
        ("claude", ".claude/settings.local.json", r#"{"disableAllHooks": true,"#, "switches every hook off"),
        ("claude", ".claude/settings.json", r#"{"cleanupPeriodDays": "7","#, "`cleanupPeriodDays`"),
        ("claude", ".claude/settings.json", "{ // note\n", "can't be loaded"),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false},"#,
            "switches every hook off",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["rulehook"]},"#,
            "lists rulehook",
        ),
        ("gemini", ".gemini/settings.json", "{", "not trusted"),
        ("codex", ".codex/hooks.json", "{", "not approved"),
        ("copilot", ".github/hooks/rulehook.json", "{", "not trusted"),
        ("cursor", ".cursor/hooks.json", "\u{feff}{", "byte order mark"),
    ] {
        let sandbox = initialised(host);
        sandbox.write(file, sandbox.read(file).replacen('{', inserted, 1));
        let report: Value = serde_json::from_str(&sandbox.run(&["doctor", "--json"]).failure()).unwrap();
        let mut findings =
            report["sections"].as_array().unwrap().iter().flat_map(|it| it["findings"].as_array().unwrap());
        let finding = findings.find(|finding| finding["message"].as_str().unwrap().contains(expected));
        assert!(
            finding.is_some_and(|it| it["severity"] == "problem" && it["fix"].is_string()),
            "{expected}: {report}"
        );
    }
}

#[test]
fn a_narrowed_entry_is_out_of_date_and_a_fresh_clone_is_warned_of_subdirectories() {
    let sandbox = initialised("claude");
    std::fs::remove_file(sandbox.project.join(".claude/settings.local.json")).unwrap();
    assert!(sandbox.run(&["doctor"]).success().contains("subdirectory"));

    let narrowed = sandbox.read(".claude/settings.json").replacen(
        r#""hooks": ["#,
        r#""matcher": "Read", "hooks": ["#,
        1,
    );
    sandbox.write(".claude/settings.json", narrowed);
    assert!(sandbox.run(&["doctor"]).failure().contains("out of date for PreToolUse"));
    sandbox.run(&["sync"]).success();
    sandbox.run(&["doctor"]).success();
}

#[test]
fn a_probe_shows_that_the_caller_waited() {
    let sandbox = initialised("claude");
    sandbox.run(&["doctor", "--probe"]).success();
    assert!(sandbox.before_bash("ls").notice().contains("--probe"));
    sandbox.hook(
        "PostToolUse",
        json!({"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "call"}),
    );
    assert!(sandbox.run(&["doctor"]).success().contains("claude waited for PreToolUse"));
}

#[test]
fn a_missing_repository_is_not_blamed_on_the_test_runner() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    for command in ["init", "doctor"] {
        let said = sandbox.run(&[command]).success();
        assert!(said.contains("not a git repository") && !said.contains("test runner"), "{said}");
    }
}

#[cfg(unix)]
#[test]
fn a_login_shell_that_loses_rulehook_is_a_problem_for_cursor() {
    let sandbox = initialised("cursor");
    let directory = std::path::Path::new(BINARY).parent().unwrap().to_str().unwrap();
    for (path, is_found) in [("/nowhere", false), (directory, true)] {
        sandbox.write(sandbox.home.join(".profile"), format!("PATH='{path}'\n"));
        let ran = finish(sandbox.command(BINARY).arg("doctor").env("SHELL", "/bin/sh"), b"");
        assert_eq!(ran.stdout.contains("login profile"), !is_found, "{}", ran.stdout);
    }
}
