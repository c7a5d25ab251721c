//! `RULEHOOK_LOG`.

use std::path::Path;

use serde_json::json;

use crate::support::{BINARY, Sandbox, finish};

const RULES: &str = r#"
[[rule]]
id = "greet"
on = "PreToolUse"
run = "echo API_TOKEN=hunter2hunter2"

[[rule]]
id = "no-ls"
on = "PreToolUse"
deny = "No."
"#;

fn hook_with_log(log: &Path, sandbox: &Sandbox) -> String {
    sandbox.write_user_rules(RULES);
    let payload =
        sandbox.payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "ls"}}));
    finish(sandbox.command(BINARY).arg("hook").env("RULEHOOK_LOG", log), payload.to_string().as_bytes())
        .success()
}

#[test]
fn each_call_appends_its_steps_and_processes_with_secrets_masked() {
    let sandbox = Sandbox::new();
    let path = sandbox.home.join("logs/debug.log");
    hook_with_log(&path, &sandbox);
    hook_with_log(&path, &sandbox);

    let log = sandbox.read(&path);
    for step in ["PreToolUse from claude", "echo API_TOKEN=******", "exited with 0", "verdict: Some(Deny)"] {
        assert_eq!(log.matches(step).count(), 2, "{step}:\n{log}");
    }
    assert!(!log.contains("hunter2"), "{log}");
    for line in log.lines() {
        line.split(' ').next().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
}

#[test]
fn a_log_that_cannot_be_written_changes_no_answer() {
    let sandbox = Sandbox::new();
    let answer = hook_with_log(&sandbox.home.join("debug.log"), &sandbox);
    assert!(answer.contains(r#""permissionDecision":"deny""#), "{answer}");
    let without_id = |answer: &str| answer.split("rulehook allow").next().unwrap().to_owned();
    assert_eq!(without_id(&hook_with_log(&sandbox.home, &sandbox)), without_id(&answer));
}
