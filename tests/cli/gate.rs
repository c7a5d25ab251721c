//! Gates hold until their check passes, and never trap the agent.

#![cfg(unix)]

use serde_json::json;

use crate::support::{Reply, Sandbox};

const GATE: &str = "[[rule]]\nid = 'check'\non = ['Stop', 'SubagentStop']\ngate = { run = 'echo >> ../runs; cat state; grep -q good state' }\n";

fn begun(rules: &str) -> Sandbox {
    let sandbox = Sandbox::with_rules(rules);
    sandbox.write("../runs", "");
    sandbox.commit_all();
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    prompt(&sandbox, "work");
    sandbox
}

fn prompt(sandbox: &Sandbox, text: &str) {
    sandbox.hook("UserPromptSubmit", json!({"prompt": text}));
}

fn edit(sandbox: &Sandbox, state: &str) {
    sandbox.before_tool("Write", json!({"file_path": sandbox.project.join("state"), "content": state}));
    sandbox.write("state", state);
}

fn stop(sandbox: &Sandbox) -> Reply {
    sandbox.hook("Stop", json!({}))
}

fn runs(sandbox: &Sandbox) -> usize {
    sandbox.read("../runs").lines().count()
}

#[test]
fn a_stop_waits_for_the_check_which_runs_again_only_after_a_write() {
    let sandbox = begun(GATE);
    edit(&sandbox, "broken");
    sandbox.commit_all();
    let reply = stop(&sandbox);
    assert!(reply.verdict() == "block" && reply.reason().contains("broken"), "{reply:?}");
    edit(&sandbox, "good");
    assert_eq!(stop(&sandbox).0, json!({}));
    prompt(&sandbox, "explain");
    assert_eq!(stop(&sandbox).0, json!({}));
    assert_eq!(runs(&sandbox), 2);
}

#[test]
fn all_that_sends_the_model_back_shares_one_budget_that_only_a_person_resets() {
    let sandbox =
        begun(&format!("{GATE}[[rule]]\nid = 'script'\non = 'Stop'\nscript = 'echo more >&2; exit 2'"));
    for _ in 0..3 {
        edit(&sandbox, "broken");
        assert_eq!(stop(&sandbox).verdict(), "block");
        prompt(&sandbox, "<task-notification>done");
    }
    let reply = stop(&sandbox);
    assert!(reply.verdict().is_empty() && reply.notice().contains("still fails"), "{reply:?}");
    assert!(sandbox.read("../.local/state/rulehook/audit.jsonl").contains("gave-up"));
    prompt(&sandbox, "try again");
    edit(&sandbox, "broken");
    assert_eq!(stop(&sandbox).verdict(), "block");
}

#[test]
fn the_budget_can_be_set() {
    for rules in [format!("attempts = 1\n{GATE}"), format!("{GATE}attempts = 1")] {
        let sandbox = begun(&rules);
        edit(&sandbox, "broken");
        assert_eq!([stop(&sandbox).verdict(), stop(&sandbox).verdict()], ["block", ""]);
    }
}

#[test]
fn a_denial_at_stop_comes_once_a_turn() {
    let sandbox = begun(
        "[[rule]]\nid = 'notes'\non = 'Stop'\nchanged = 'state'\nunless.changed = 'NOTES'\ndeny = 'Add notes.'",
    );
    assert_eq!(stop(&sandbox).verdict(), "");
    edit(&sandbox, "new");
    assert_eq!([stop(&sandbox).verdict(), stop(&sandbox).verdict()], ["block", ""]);
}

#[test]
fn some_stops_are_not_gated() {
    let sandbox = begun(GATE);
    sandbox.write("state", "broken");
    sandbox.before_bash("git status && cat state");
    assert_eq!(stop(&sandbox).verdict(), "");

    edit(&sandbox, "broken");
    let working = json!({"background_tasks": [{"id": "a1", "type": "subagent", "status": "running"}]});
    assert_eq!(sandbox.hook("Stop", working).verdict(), "");
    let reader = json!({"agent_id": "a1", "agent_type": "Explore"});
    sandbox.hook("SubagentStart", reader.clone());
    assert_eq!(sandbox.hook("SubagentStop", reader).verdict(), "");
    assert_eq!(sandbox.hook("SubagentStop", json!({"agent_id": "a2", "agent_type": ""})).verdict(), "");
    assert_eq!(runs(&sandbox), 0);
}

#[test]
fn a_check_without_a_verdict_is_not_a_pass() {
    for gate in ["{ run = 'no-such-runner' }", "{ run = 'sleep 600', timeout = '200ms' }"] {
        let sandbox = begun(&format!(
            "[[rule]]\nid = 'a'\non = 'Stop'\ngate = {gate}\n[[rule]]\nid = 'b'\ncommand = 'git commit'\ngate = {gate}"
        ));
        edit(&sandbox, "new");
        assert!(stop(&sandbox).notice().contains("Not verified"));
        assert_eq!(stop(&sandbox).verdict(), "");
        assert_eq!(sandbox.before_bash("git commit").verdict(), "deny");
    }
}

#[test]
fn a_gate_that_times_out_is_logged_once_and_fails_the_check() {
    let sandbox = begun("[[rule]]\nid = 'a'\non = 'Stop'\ngate = { run = 'sleep 600', timeout = '200ms' }");
    edit(&sandbox, "new");
    stop(&sandbox);
    assert!(sandbox.run(&["log", "--check"]).failure().contains("cut off by its timeout"));
    assert_eq!(sandbox.run(&["log", "--json", "--event", "Stop"]).success().lines().count(), 1);
}

#[test]
fn a_gate_on_a_tool_call_never_gives_up() {
    let sandbox = begun(
        "[[rule]]\nid = 'suite'\ncommand = 'git commit'\ngate = { run = 'grep -q good state', reason = 'Fix it.' }",
    );
    edit(&sandbox, "broken");
    assert!((0..5).all(|_| sandbox.before_bash("git commit -am x").reason().starts_with("Fix it.")));
    edit(&sandbox, "good");
    assert_eq!(sandbox.before_bash("git commit -am x").0, json!({}));
}

#[test]
fn attempts_that_cannot_be_counted_let_the_agent_go_loudly() {
    let sandbox = Sandbox::with_rules(GATE);
    sandbox.write("../.local", "not a directory");
    sandbox.write("state", "broken");
    let reply = stop(&sandbox);
    assert!(reply.verdict().is_empty() && reply.notice().contains("can't be counted"), "{reply:?}");
}

#[test]
fn a_gate_with_once_holds_until_it_has_passed() {
    let sandbox = begun(
        "[[rule]]\nid = 'a'\ncommand = 'make'\nonce = 'session'\ngate = { run = 'grep -q good state' }",
    );
    let verdicts = ["broken", "broken", "good", "broken"].map(|state| {
        edit(&sandbox, state);
        sandbox.before_bash("make").verdict().to_owned()
    });
    assert_eq!(verdicts, ["deny", "deny", "", ""]);
}

#[test]
fn a_project_cannot_lower_the_attempts_of_the_users_gate() {
    let sandbox = begun("attempts = 0");
    sandbox.write_user_rules(GATE);
    edit(&sandbox, "broken");
    assert_eq!(stop(&sandbox).verdict(), "block");
}

#[test]
fn work_before_the_first_sight_of_a_session_is_not_older_dirt() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'a'\non = 'Stop'\nchanged = 'state'\ndeny = 'changed'");
    sandbox.commit_all();
    sandbox.write("state", "new");
    sandbox.hook(
        "PostToolUse",
        json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": {}}),
    );
    sandbox.before_bash("git commit -am x");
    sandbox.commit_all();
    assert_eq!(stop(&sandbox).verdict(), "block");
}

#[test]
fn the_affected_tests_can_be_named_in_a_gates_table() {
    let sandbox = begun(
        "[[rule]]\nid = 'a'\ncommand = 'make'\ngate = { run = 'affected-tests', timeout = '1m' }\n\
         [[tests.map]]\npaths = ['state']\nrun = 'cat state; grep -q good state'",
    );
    edit(&sandbox, "broken");
    let reply = sandbox.before_bash("make");
    assert!(reply.verdict() == "deny" && reply.reason().contains("broken"), "{reply:?}");
    edit(&sandbox, "good");
    assert_eq!(sandbox.before_bash("make").verdict(), "");
}
