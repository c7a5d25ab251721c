//! `rulehook replay`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = r#"use = ["git", "filesystem", "secrets"]

[[rule]]
id = "pnpm"
command = "npm install"
rewrite = "pnpm install"

[[rule]]
id = "not-on-main"
command = "git commit"
branch = "main"
deny = "Use a branch."

[[rule]]
id = "full-suite"
command = "git push"
gate.run = "echo > ran"

[[rule]]
id = "careful"
command = "make deploy"
once = "session"
deny = "Sure?"
"#;

/// A transcript, with the fields of the client's own that matter here.
struct Transcript {
    cwd: String,
    branch: &'static str,
    session: &'static str,
    lines: Vec<Value>,
}

impl Transcript {
    fn new(cwd: &Path, session: &'static str) -> Self {
        let opening = json!({"type": "user", "message": {"role": "user", "content": "Go on, \"tool_use\"."}});
        Self { cwd: cwd.to_str().unwrap().to_owned(), branch: "topic", session, lines: vec![opening] }
    }

    fn call(&mut self, tool: &str, input: Value) -> &mut Self {
        let id = format!("{}-{}", self.session, self.lines.len());
        self.lines.push(json!({
            "type": "assistant", "cwd": self.cwd, "sessionId": self.session, "gitBranch": self.branch,
            "timestamp": "2026-01-31T09:00:00.000Z",
            "message": {"content": [{"type": "tool_use", "id": id, "name": tool, "input": input}]},
        }));
        self
    }

    fn bash(&mut self, command: &str) -> &mut Self {
        self.call("Bash", json!({"command": command}))
    }

    fn refused(&mut self) -> &mut Self {
        let id = self.lines.last().unwrap()["message"]["content"][0]["id"].clone();
        self.lines.push(json!({
            "type": "user", "permissionDecision": {"decision": "reject", "source": "hook"},
            "message": {"content": [{"type": "tool_result", "tool_use_id": id, "is_error": true, "content": "no"}]},
        }));
        self
    }

    fn answered(&mut self, decision: &str) -> &mut Self {
        let id = self.lines.last().unwrap()["message"]["content"][0]["id"].clone();
        let stdout = json!({"hookSpecificOutput": {"permissionDecision": decision, "permissionDecisionReason": "ask"}});
        self.lines.push(json!({
            "type": "attachment",
            "attachment": {"type": "hook_success", "toolUseID": id, "stdout": stdout.to_string()},
        }));
        self
    }

    fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    /// Saves it where the client would.
    fn save(&self, sandbox: &Sandbox, name: &str) {
        let directory = self.cwd.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        sandbox.write(sandbox.home.join(".claude/projects").join(directory).join(name), self.text());
    }
}

fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&sandbox.run(&[&["replay", "--json"], args].concat()).success()).unwrap()
}

fn changes(report: &Value) -> Vec<String> {
    let line = |change: &Value| {
        format!("{} {} {} {}", change["rule"], change["from"], change["to"], change["count"])
    };
    report["changes"].as_array().unwrap().iter().map(|change| line(change).replace('"', "")).collect()
}

#[test]
fn changes_are_grouped_by_rule_and_nothing_is_run() {
    let sandbox = Sandbox::with_rules(RULES);
    let mut past = Transcript::new(&sandbox.project, "one");
    past.bash("ls")
        .bash("git reset --hard")
        .bash("echo\ngit reset --hard\necho")
        .bash("npm install")
        .bash("git push");
    past.call("Read", json!({"file_path": ".env"})).bash("git push -f").refused().bash("grep x y").refused();
    past.save(&sandbox, "one.jsonl");

    let report = report(&sandbox, &[]);
    assert_eq!(
        changes(&report),
        [
            "git/reset-hard pass deny 2",
            "secrets/env-file pass ask 1",
            "pnpm pass rewrite 1",
            "null blocked pass 1"
        ]
    );
    assert_eq!(
        json!([report["calls"], report["changed"], report["not_run"]]),
        json!([8, 5, {"full-suite": 1}])
    );
    let page = sandbox.run(&["replay"]).success();
    assert!(page.contains("git/reset-hard  pass → deny  2 calls\n  2× git reset --hard\n"), "{page}");
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn a_call_that_was_asked_about_then_too_is_no_change() {
    let sandbox = Sandbox::with_rules(RULES);
    let mut past = Transcript::new(&sandbox.project, "one");
    past.bash("cat .env").answered("ask").bash("ls").answered("ask").bash("pwd").answered("allow");
    past.save(&sandbox, "one.jsonl");
    assert_eq!(changes(&report(&sandbox, &[])), ["null blocked pass 1"]);
}

#[test]
fn a_call_is_judged_on_the_branch_and_in_the_session_of_its_time() {
    let sandbox = Sandbox::with_rules(RULES);
    for session in ["one", "two"] {
        let mut past = Transcript::new(&sandbox.project, session);
        past.bash("git commit").bash("git commit").bash("make deploy").bash("make deploy").branch = "main";
        past.bash("git commit").save(&sandbox, &format!("{session}.jsonl"));
    }
    assert_eq!(changes(&report(&sandbox, &[])), ["careful pass deny 2", "not-on-main pass deny 2"]);
}

#[test]
fn the_projects_subdirectories_and_subagents_count_but_not_neighbours_or_copies() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.write("web/.rulehook/rules.toml", "[[rule]]\nid = 'nested'\ncommand = 'ls'\nask = 'Why?'");
    let mut past = Transcript::new(&sandbox.project, "one");
    past.bash("ls").save(&sandbox, "one.jsonl");
    past.save(&sandbox, "fork.jsonl");
    Transcript::new(&sandbox.project, "helper").bash("ls").save(&sandbox, "one/subagents/agent-a.jsonl");
    Transcript::new(&sandbox.project.join("web"), "web").bash("ls").save(&sandbox, "web.jsonl");
    let mut neighbour = Transcript::new(&sandbox.home.join("project-two"), "other");
    neighbour.bash("rm -rf build").bash("rm -rf .git").save(&sandbox, "other.jsonl");

    let here = report(&sandbox, &[]);
    assert_eq!((&here["calls"], changes(&here)), (&json!(3), vec!["nested pass ask 1".to_owned()]));
    assert_eq!(
        changes(&report(&sandbox, &["--all"])),
        ["filesystem/delete-repository pass deny 1", "nested pass ask 1"]
    );
}

#[test]
fn a_damaged_file_gives_what_it_can_with_secrets_masked() {
    let sandbox = Sandbox::with_rules(RULES);
    let mut past = Transcript::new(&sandbox.project, "one");
    past.lines.clear();
    past.bash("git push -f https://dev:hunter2hunter2@example.com \x1b[2J");
    let text = format!("\u{feff}{}", past.text().replace('\n', "\r\n"));
    sandbox.write("saved.txt", [text.as_bytes(), b"\xff\n\n[]\n{\"type\":\"tool_use\",\"na"].concat());
    let page = sandbox.run(&["replay", "saved.txt"]).success();
    assert!(page.contains("git/force-push") && page.contains("1 line could not be read"), "{page}");
    assert!(!page.contains("hunter2") && !page.contains('\x1b'), "{page}");
}

#[test]
fn the_log_shows_both_what_is_stricter_and_what_is_milder() {
    let content = "[[rule]]\nid = 'todo'\ncontent = 'TODO'\ndeny = 'no'\n[[rule]]\nid = 'gate'\ncommand = 'make'\ngate.run = 'exit 1'";
    let sandbox = Sandbox::with_rules(&format!("use = 'git'\n{content}"));
    for command in ["git reset --hard", "git push --force", "cat .env", "ls", "make"] {
        sandbox.before_bash(command);
    }
    sandbox.before_tool("Write", json!({"file_path": "a", "content": "TODO"}));
    assert_eq!(report(&sandbox, &["--log"])["changed"], 0);

    sandbox.write(
        ".rulehook/rules.toml",
        format!("use = ['git', 'secrets']\ndisable = 'git/reset-hard'\n{content}"),
    );
    let report = report(&sandbox, &["--log"]);
    assert_eq!(changes(&report), ["secrets/env-file pass ask 1", "git/reset-hard deny pass 1"]);
    assert_eq!(report["incomplete"], 1);
}

#[test]
fn every_call_of_a_long_transcript_is_counted_in_order() {
    let sandbox = Sandbox::with_rules(RULES);
    let mut past = Transcript::new(&sandbox.project, "one");
    for number in 0..1000 {
        past.call(
            "Bash",
            json!({"command": format!("npm install p{number}"), "description": " ".repeat(4000)}),
        );
    }
    past.save(&sandbox, "one.jsonl");
    let report = report(&sandbox, &[]);
    assert_eq!(changes(&report), ["pnpm pass rewrite 1000"]);
    assert_eq!(report["changes"][0]["examples"][0]["call"], "npm install p0");
}

#[test]
fn what_is_missing_is_named() {
    assert!(Sandbox::new().run(&["replay"]).failure().contains("no rules"));
    let sandbox = Sandbox::with_rules(RULES);
    assert!(sandbox.run(&["replay"]).success().contains("no past tool calls"));
    assert!(!sandbox.run(&["replay", "--log"]).success().contains("--log"));
    assert!(sandbox.run(&["replay", "lost.jsonl"]).failure().contains("can't read lost.jsonl"));
    let long = "a-long/path/".repeat(10);
    assert!(sandbox.run(&["replay", &long]).failure().contains(&long));
    assert!(sandbox.run(&["replay", ".rulehook/rules.toml"]).failure().contains("no tool calls"));
}
