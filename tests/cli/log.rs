//! `rulehook log`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rulehook::test_api::{ActionResult, Log, LoggedHit, Record, Status};
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, finish};

const RULES: &str = "[[rule]]\nid = 'no-fetch'\ntool = 'WebFetch'\ndeny = 'Stay offline.'\n";

/// A session with a prompt, a call that is let through, and one that is denied.
fn worked_in() -> Sandbox {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.hook("UserPromptSubmit", json!({"prompt": "read \"it\""}));
    let read = json!({"tool_name": "Read", "tool_input": {"file_path": sandbox.project.join("a.txt")}, "tool_use_id": "read-1"});
    sandbox.hook("PreToolUse", read.clone());
    sandbox.before_tool("WebFetch", json!({"url": "https://example.com"}));
    sandbox.hook("PostToolUse", read);
    sandbox
}

fn records(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let lines = sandbox.run(&[&["log", "--json"], args].concat()).success();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn events(sandbox: &Sandbox, args: &[&str]) -> String {
    records(sandbox, args)
        .iter()
        .map(|record| record["event"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn log_gate(sandbox: &Sandbox, session: &str, outcome: Status) {
    let result = ActionResult { status: outcome, failed: vec!["test_sum".into()], ..ActionResult::default() };
    let hit = LoggedHit {
        rule: "tests".into(),
        action: "gate".into(),
        result: Some(result),
        ..LoggedHit::default()
    };
    let cwd = rulehook::test_api::from_native(&sandbox.project);
    Log::at(sandbox.state())
        .append(Record {
            event: "Stop".into(),
            session: session.into(),
            cwd,
            hits: vec![hit],
            ..Record::new()
        })
        .unwrap();
}

#[test]
fn every_event_is_listed_in_order_with_its_hits() {
    let shown = worked_in().run(&["log"]).success();
    let lines: Vec<_> = shown.lines().collect();
    assert_eq!(lines.len(), 5, "{shown}");
    assert!(lines[0].ends_with("read \"it\"") && lines[1].ends_with("Read a.txt"), "{shown}");
    assert!(lines[2].contains(" deny ") && lines[2].ends_with("WebFetch https://example.com"), "{shown}");
    assert_eq!(lines[3], "    deny no-fetch");
}

#[test]
fn filters_narrow_the_list() {
    let sandbox = worked_in();
    for (args, expected) in [
        (&["-n", "2"][..], "PreToolUse PostToolUse"),
        (&["--event", "PostToolUse"], "PostToolUse"),
        (&["--tool", "Re*"], "PreToolUse PostToolUse"),
        (&["--rule", "*fetch", "--verdict", "deny"], "PreToolUse"),
        (&["--matched"], "PreToolUse"),
        (&["--verdict", "ask"], ""),
        (&["--grep", "\"it\""], "UserPromptSubmit"),
        (&["--session", "sess", "--host", "claude", "--since", "2d", "-n", "1"], "PostToolUse"),
        (&["--session", "other"], ""),
        (&["--since", "2999-01-01"], ""),
    ] {
        assert_eq!(events(&sandbox, args), expected, "{args:?}");
    }
    assert!(sandbox.run(&["log", "--since", "soon"]).stderr.contains("such as 30m"));
}

#[test]
fn other_projects_are_shown_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.hook("Stop", json!({"cwd": sandbox.home.join("project-two")}));
    assert!(sandbox.run(&["log"]).success().contains("--all"));
    assert_eq!(events(&sandbox, &["--all"]), "Stop");
}

#[test]
fn logged_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.hook("UserPromptSubmit", json!({"prompt": "a\x1b[2J\nb"}));
    assert!(sandbox.run(&["log"]).success().ends_with("a\\u{1b}[2J⏎b\n"));
}

#[test]
fn a_timeline_holds_the_events_of_one_call() {
    let sandbox = worked_in();
    let last = records(&sandbox, &["-n", "1"]).remove(0);
    for id in ["read-1", last["id"].as_str().unwrap()] {
        assert_eq!(events(&sandbox, &["--call", id]), "PreToolUse PostToolUse");
    }
    assert!(sandbox.run(&["log", "--call", "read-1"]).success().contains("Hooks added"));
    assert!(sandbox.run(&["log", "--call", "none"]).failure().contains("no record or tool call"));
}

#[test]
fn following_shows_what_is_written_later() {
    let sandbox = worked_in();
    let mut follower = sandbox.command(BINARY).args(["log", "-fn1"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let old = lines.next().unwrap();
    sandbox.hook("Stop", json!({}));
    let new = lines.next().unwrap();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(old.contains("PostToolUse") && new.contains("Stop"), "{old}\n{new}");
}

#[test]
fn the_check_fails_until_the_same_session_passes() {
    let sandbox = Sandbox::new();
    let check = || sandbox.run(&["log", "--check"]);
    assert!(check().success().contains("No gate has run"));
    log_gate(&sandbox, "one", Status::NotVerified);
    assert!(check().success().contains("is not verified"));
    log_gate(&sandbox, "one", Status::Failed);
    assert!(check().failure().contains("still fails"));

    for (session, outcome) in [
        ("one", Status::GaveUp),
        ("one", Status::Skipped),
        ("one", Status::NotVerified),
        ("two", Status::Passed),
    ] {
        log_gate(&sandbox, session, outcome);
        let report = check().failure();
        assert!(report.contains("tests gave up in session one") && report.contains("test_sum"), "{report}");
    }
    sandbox.run(&["log", "--check", "--session", "two"]).success();

    log_gate(&sandbox, "one", Status::Passed);
    let report: Value = serde_json::from_str(&sandbox.run(&["log", "--check", "--json"]).success()).unwrap();
    assert_eq!((&report["ok"], &report["gates"][1]["outcome"]), (&json!(true), &json!("passed")));
}

#[test]
fn a_narrow_terminal_gets_the_call_on_a_line_of_its_own() {
    let sandbox = worked_in();
    let shown = finish(sandbox.command(BINARY).arg("log").env("COLUMNS", "70"), b"").success();
    assert!(shown.contains("\n    WebFetch https://example.com\n"), "{shown}");
    assert!(shown.lines().all(|line| line.chars().count() <= 70), "{shown}");
}

#[test]
fn the_check_fails_on_a_gate_that_was_cut_off_or_weakened_until_it_passes() {
    for (outcome, words) in [(Status::Started, "was cut off"), (Status::Weakened, "tests switched off")] {
        let sandbox = Sandbox::new();
        log_gate(&sandbox, "one", outcome);
        assert!(sandbox.run(&["explain"]).success().lines().next().unwrap().contains(words));
        for later in [Status::Started, Status::NotVerified] {
            log_gate(&sandbox, "one", later);
        }
        assert!(sandbox.run(&["log", "--check"]).failure().contains(words));
        log_gate(&sandbox, "one", Status::Started);
        log_gate(&sandbox, "one", Status::Passed);
        sandbox.run(&["log", "--check"]).success();
    }
}

#[test]
fn a_pass_can_be_required() {
    let sandbox = Sandbox::new();
    let check = || sandbox.run(&["log", "--check", "--require-pass"]);
    assert!(check().failure().contains("No gate has run"));
    log_gate(&sandbox, "one", Status::NotVerified);
    assert!(check().failure().contains("is not verified"));
    log_gate(&sandbox, "one", Status::Passed);
    check().success();

    sandbox.write(".rulehook/rules.toml", "");
    sandbox.before_bash("ls");
    check().success();
    sandbox.before_bash("echo edit > file");
    assert!(check().failure().contains("since it last stopped"));
    sandbox.hook("Stop", serde_json::json!({}));
    check().success();
}

#[test]
fn the_start_of_a_gate_shows_only_while_it_has_no_result() {
    let sandbox = Sandbox::new();
    log_gate(&sandbox, "one", Status::Started);
    assert!(sandbox.run(&["log"]).success().contains("cut off"));

    log_gate(&sandbox, "one", Status::Passed);

    assert_eq!(records(&sandbox, &[]).len(), 1);
    assert!(sandbox.run(&["explain"]).success().contains("Nothing has been blocked"));
    let stats: Value = serde_json::from_str(&sandbox.run(&["stats", "--json"]).success()).unwrap();
    assert_eq!(stats["rules"][0]["count"], 1, "{stats}");
}
