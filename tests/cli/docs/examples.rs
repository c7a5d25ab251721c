//! Runs the example of each condition and action in the reference.

#![cfg(unix)]

use serde_json::{Value, json};

use super::page;
use crate::support::{BINARY, Reply, Sandbox, finish};

/// Keys of a rule that are neither a condition nor an action.
const SETTINGS: [&str; 9] =
    ["id", "observe", "examples", "timeout", "cwd", "shell", "cursor_event", "attempts", "if_unknown"];

/// The TOML block under the heading of `key`.
fn block(key: &str) -> String {
    let reference = page("docs/reference/conditions.md") + &page("docs/reference/actions.md");
    let (_, rest) = reference.split_once(&format!("\n### `{key}`\n")).unwrap_or_else(|| panic!("no {key}"));
    let section = rest.split("\n##").next().unwrap();
    let (_, block) = section.split_once("```toml\n").unwrap_or_else(|| panic!("{key} has no example"));
    block.split("```").next().unwrap().to_owned()
}

fn example(key: &str) -> Sandbox {
    Sandbox::with_files(&[(".rulehook/rules.toml", &block(key))])
}

fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

fn write(sandbox: &Sandbox, path: &str) {
    let call = json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": "text"}});
    sandbox.hook("PreToolUse", call.clone());
    sandbox.write(path, "text");
    sandbox.hook("PostToolUse", call);
}

/// The verdict on `call`, from a hook that has the variable `name` set.
fn verdict_with_env(sandbox: &Sandbox, call: Value, name: &str, value: &str) -> String {
    let payload = sandbox.payload("PreToolUse", call).to_string();
    let answer = finish(sandbox.command(BINARY).arg("hook").env(name, value), payload.as_bytes()).success();
    Reply(serde_json::from_str(&answer).unwrap_or_default()).verdict().to_owned()
}

/// `every_toml_block_passes_check` runs the blocks that have `examples`. The others need a test in this file.
#[test]
fn every_condition_and_action_has_an_example_that_is_run() {
    let schema: Value = serde_json::from_str(&page("schemas/rules.schema.json")).unwrap();
    let keys = schema["definitions"]["Rule"]["properties"].as_object().unwrap().keys();
    for key in keys.filter(|key| !SETTINGS.contains(&key.as_str())) {
        let block = block(key);
        let has_examples = block.contains("examples.match") && block.contains("examples.pass");
        let has_test = include_str!("examples.rs").contains(&format!("example({key:?})"));
        assert!(block.contains(&format!("\n{key}")), "the example of {key} does not use it");
        assert!(has_examples || has_test, "nothing runs the example of {key}");
    }
}

#[test]
fn conditions_on_the_repository() {
    let sandbox = example("branch");
    assert_eq!(sandbox.before_bash("git commit").verdict(), "deny");
    sandbox.git(&["switch", "--create", "topic"]);
    assert_eq!(sandbox.before_bash("git commit").verdict(), "");

    for (files, verdict) in [(&["src/a.rs"][..], "block"), (&["src/a.rs", "CHANGELOG.md"], "")] {
        let sandbox = example("changed");
        for file in files {
            write(&sandbox, file);
        }
        assert_eq!(sandbox.hook("Stop", json!({})).verdict(), verdict);
    }

    let sandbox = example("added");
    write(&sandbox, "migrations/002.sql");
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");

    let sandbox = example("since");
    for (file, notice) in [("config/app.ini", "The configuration changed. Restart the server."), ("a.rs", "")]
    {
        sandbox.hook("UserPromptSubmit", json!({"prompt": "work"}));
        write(&sandbox, file);
        assert_eq!(sandbox.hook("Stop", json!({})).notice(), notice);
    }

    let sandbox = example("staged");
    sandbox.write("db.dump", "");
    assert_eq!(sandbox.before_bash("git commit").verdict(), "");
    sandbox.git(&["add", "db.dump"]);
    assert_eq!(sandbox.before_bash("git commit").verdict(), "deny");

    let sandbox = example("exists");
    sandbox.write("src/a.ts", "");
    assert_eq!(sandbox.before_bash("echo > src/a.js").verdict(), "deny");
    assert_eq!(sandbox.before_bash("echo > src/b.js").verdict(), "");
}

#[test]
fn conditions_on_the_session() {
    assert!(example("on").hook("SessionStart", json!({})).context().contains("CONTRIBUTING.md"));

    for (sandbox, command, field, value) in [
        (example("agent"), "echo > a", "agent_type", "reviewer"),
        (example("mode"), "git push", "permission_mode", "bypassPermissions"),
    ] {
        let mut call = bash(command);
        call["agent_id"] = json!("subagent");
        assert_eq!(sandbox.hook("PreToolUse", call.clone()).verdict(), "");
        call[field] = json!(value);
        assert_eq!(sandbox.hook("PreToolUse", call).verdict(), "deny");
    }

    let sandbox = example("host");
    let from_gemini = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make deploy"}});
    assert_eq!(sandbox.hook("BeforeTool", from_gemini).verdict(), "deny");
    assert_eq!(sandbox.before_bash("make deploy").verdict(), "");

    let sandbox = example("env");
    assert_eq!(verdict_with_env(&sandbox, bash("aws s3 ls"), "AWS_PROFILE", "production"), "ask");
    assert_eq!(verdict_with_env(&sandbox, bash("aws s3 ls"), "AWS_PROFILE", "staging"), "");

    let sandbox = example("every");
    let first = (1..=20).find(|_| !sandbox.hook("PostToolUse", bash("touch a")).context().is_empty());
    assert_eq!(first, Some(20));

    let sandbox = example("once");
    assert_eq!(sandbox.before_bash("make reset").verdict(), "deny");
    assert_eq!(sandbox.before_bash("make reset").verdict(), "");
}

#[test]
fn verdicts() {
    assert_eq!(example("deny").before_bash("npm publish").verdict(), "deny");
    assert_eq!(example("ask").before_bash("make deploy").verdict(), "ask");
    assert_eq!(example("rewrite").before_bash("npm install  left-pad").rewritten(), "pnpm install  left-pad");

    let sandbox = example("allow");
    assert_eq!(sandbox.before_bash("cargo build && cargo test").verdict(), "allow");
    assert_eq!(sandbox.before_bash("cargo build && make").verdict(), "");
}

#[test]
fn messages() {
    let sandbox = example("inject");
    sandbox.write("notes.txt", "");
    let reply = sandbox.hook("PostToolBatch", json!({"tool_calls": [bash("make")]}));
    assert!(reply.context().contains("?? notes.txt"), "{reply:?}");

    assert_eq!(example("notify").hook("SessionStart", json!({})).notice(), "Working on main.");
}

#[test]
fn commands_and_checks() {
    let sandbox = example("run");
    sandbox.write("a.rs", "fn  main( ) { }");
    sandbox.hook("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": "a.rs"}}));
    assert_eq!(sandbox.read("a.rs"), "fn main() {}\n");

    let sandbox = example("gate");
    sandbox.write("check.sh", "exit 1");
    assert!(sandbox.before_bash("git commit").reason().starts_with("Commits need a passing check."));
    sandbox.write("check.sh", "exit 0");
    assert_eq!(sandbox.before_bash("git commit").verdict(), "");

    let sandbox = example("script");
    sandbox.write(".claude/hooks/guard.sh", "if grep -q deploy; then exit 2; fi");
    assert_eq!(sandbox.before_bash("make deploy").verdict(), "deny");
    assert_eq!(sandbox.before_bash("make").verdict(), "");

    let sandbox = example("judge");
    sandbox.run(&["sync"]).success();
    assert!(sandbox.read(".claude/settings.json").contains("everything that the user asked for?"));
}

#[test]
fn a_background_command() {
    let sandbox = example("background");
    sandbox.write("../agent-calls.jsonl", "");
    sandbox.hook("PostToolUse", bash("make"));
    for _ in 0..600 {
        if sandbox.read("../agent-calls.jsonl").contains("make") {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("the call was not recorded");
}
