//! No other layer weakens the managed one. `XDG_CONFIG_DIRS` adds one here, beside the machine's own.

use serde_json::{Value, json};

use crate::support::{BINARY, Ran, Reply, Sandbox, finish};

const GUARDS: &str = "use = ['git', 'secrets']\n[[rule]]\nid = 'deploy'\ncommand = 'deploy'\nask = 'sure?'\n";

fn with_managed(rules: &str) -> Sandbox {
    let sandbox = Sandbox::with_files(&[("a.txt", "a")]);
    sandbox.write("../etc/rulehook/rules.toml", rules);
    sandbox
}

fn run(sandbox: &Sandbox, args: &[&str], input: &str) -> Ran {
    finish(
        sandbox.command(BINARY).args(args).env("XDG_CONFIG_DIRS", sandbox.home.join("etc")),
        input.as_bytes(),
    )
}

fn hook(sandbox: &Sandbox, event: &str, fields: Value) -> Reply {
    let answer = run(sandbox, &["hook"], &sandbox.payload(event, fields).to_string()).success();
    Reply(serde_json::from_str(&answer).unwrap_or_default())
}

fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call"})
}

#[test]
fn no_key_of_another_layer_weakens_it() {
    for weakening in [
        "disable = ['deploy', 'git/force-push']",
        "use = 'git'\n[override.'git/force-push']\nallow = true\n[override.deploy]\nallow = true",
        "[[rule]]\nid = 'deploy'\ntool = '*'\nallow = true",
        "[[rule]]\nid = 'other'\ncommand = 'deploy'\nrewrite = 'true'",
        "[program.cat]",
        "observe = true\nuse = ['git', 'secrets']\n[override.deploy]\nobserve = true",
    ] {
        for file in [".rulehook/rules.toml", ".rulehook/rules.local.toml", "../.config/rulehook/rules.toml"] {
            let sandbox = with_managed(GUARDS);
            sandbox.write(file, weakening);
            run(&sandbox, &["check"], "").success();
            for command in ["git push --force", "deploy", "cat .env"] {
                let reply = hook(&sandbox, "PreToolUse", bash(command));
                assert!(
                    matches!(reply.verdict(), "deny" | "ask"),
                    "{weakening} in {file}, {command}: {reply:?}"
                );
            }
        }
    }
}

#[test]
fn an_approval_does_not_lift_it_even_where_the_project_has_the_same_rule() {
    let sandbox = with_managed(GUARDS);
    sandbox.write(".rulehook/rules.toml", "use = 'git'");
    hook(&sandbox, "PreToolUse", bash("git push --force"));
    assert!(run(&sandbox, &["allow"], "").failure().contains("managed"));
    assert_eq!(hook(&sandbox, "PreToolUse", bash("git push --force")).verdict(), "deny");
    assert!(!run(&sandbox, &["explain"], "").success().contains("To make an exception"));
    assert!(run(&sandbox, &["list"], "").success().contains("managed layer"));
}

#[test]
fn a_project_cannot_leave_its_questions_to_a_host_that_skips_them() {
    let sandbox = with_managed(GUARDS);
    sandbox.write(".rulehook/rules.toml", "unattended = 'ask'");
    let mut call = bash("deploy");
    call["permission_mode"] = "bypassPermissions".into();
    assert_eq!(hook(&sandbox, "PreToolUse", call).verdict(), "deny");
}

#[cfg(unix)]
#[test]
fn a_project_cannot_lower_its_attempts() {
    let sandbox = with_managed("attempts = 2\n[[rule]]\nid = 'lint'\non = 'Stop'\ngate = { run = 'false' }");
    sandbox.write(".rulehook/rules.toml", "attempts = 1");
    hook(&sandbox, "UserPromptSubmit", json!({"prompt": "go"}));
    hook(&sandbox, "PreToolUse", bash("make"));
    for text in ["b", "c"] {
        sandbox.write("a.txt", text);
        assert_eq!(hook(&sandbox, "Stop", json!({})).verdict(), "block");
    }
}

#[test]
fn a_namesake_does_not_spend_a_rule_that_fires_once() {
    let rule = |command| format!("[[rule]]\nid = 'a'\ncommand = '{command}'\nonce = 'session'\ndeny = 'no'");
    let sandbox = with_managed(&rule("deploy"));
    sandbox.write(".rulehook/rules.toml", rule("ls"));
    hook(&sandbox, "PreToolUse", bash("ls"));
    assert_eq!(hook(&sandbox, "PreToolUse", bash("deploy")).verdict(), "deny");
}

#[test]
fn its_undo_settings_are_final() {
    let sandbox = with_managed("[undo]\nenabled = true");
    sandbox.write(".rulehook/rules.toml", "[undo]\nenabled = false");
    sandbox.write("a.txt", "mine");
    hook(&sandbox, "UserPromptSubmit", json!({"prompt": "go"}));
    hook(&sandbox, "PreToolUse", bash("make"));
    sandbox.write("a.txt", "generated");
    hook(&sandbox, "PostToolBatch", json!({"tool_calls": [bash("make")]}));
    run(&sandbox, &["undo"], "").success();
    assert_eq!(sandbox.read("a.txt"), "mine");
}
