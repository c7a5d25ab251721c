//! Actions, templates, and the conditions that look beyond the call.

#![cfg(unix)]

use serde_json::json;

use crate::support::{Reply, Sandbox};

fn with_rule(rule: &str) -> Sandbox {
    Sandbox::with_rules(&format!("[[rule]]\nid = 'rule'\n{rule}"))
}

fn after_write(sandbox: &Sandbox, file: &str) -> Reply {
    sandbox.write(file, "text");
    let input = json!({"file_path": sandbox.project.join(file), "content": "text"});
    sandbox.hook("PostToolUse", json!({"tool_name": "Write", "tool_input": input, "tool_response": {}}))
}

fn after_batch(sandbox: &Sandbox, command: &str) -> Reply {
    sandbox.hook("PostToolBatch", json!({"tool_calls": [{"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": ""}]}))
}

#[test]
fn a_file_name_stays_one_harmless_argument_however_it_is_quoted() {
    for command in [
        "printf '<%s>' {files}",
        "printf '<%s>' \"{files}\"",
        "printf '<%s>' '{file}'",
        "printf '<%s>' \"$(printf %s \"{dir}/{stem}\").rs\"",
        "printf '<%s>' \"`printf %s {file}`\"",
        "# don't split\nprintf '<%s>' {file}",
        "sh -c 'printf \"<%s>\" {files}'",
        "sh -c \"printf '<%s>' '{file}'\"",
    ] {
        let sandbox = with_rule(&format!("on = 'PostToolUse'\nwrites = '*.rs'\ninject.run = {command:?}"));
        for name in ["a b;$(touch x).rs", "-rf.rs", "it's \"`touch x`\" *.rs"] {
            assert_eq!(
                after_write(&sandbox, name).context(),
                format!("<{}>", sandbox.project.join(name).display()),
                "{command}"
            );
        }
        assert!(!sandbox.project.join("x").exists());
    }
}

#[test]
fn a_run_takes_the_files_that_exist_and_reports_its_failure() {
    let sandbox = with_rule(
        "on = 'PostToolBatch'\nwrites = '*.rs'\nrun = 'wc -c {files} >> ran; echo unformatted; exit 3'",
    );
    assert_eq!(after_batch(&sandbox, "rm gone.rs").0, json!({}));
    sandbox.write("a.rs", "");
    sandbox.write("b.rs", "");
    let context = after_batch(&sandbox, "sed -i s/a/b/ *.rs notes.md").context().to_owned();
    assert!(context.contains("exited with 3") && context.contains("unformatted"), "{context}");
    assert_eq!(sandbox.read("ran").lines().count(), 3);
}

#[test]
fn a_run_is_ended_at_its_timeout() {
    let sandbox = with_rule("on = 'PostToolUse'\nrun = 'sleep 600'\ntimeout = '100ms'");
    assert!(after_write(&sandbox, "a").context().contains("timed out"));
}

#[test]
fn a_snapshot_is_sent_on_change_to_each_agent_and_after_a_compaction() {
    let sandbox = with_rule("on = 'PostToolBatch'\ninject = '{git.snapshot}'");
    sandbox.commit_all();
    sandbox.write("new.txt", "");
    assert!(after_batch(&sandbox, "make").context().contains("new.txt"));
    assert_eq!(after_batch(&sandbox, "make").context(), "");
    sandbox.write("newer.txt", "");
    assert_eq!(after_batch(&sandbox, "git status").context(), "");
    assert!(after_batch(&sandbox, "make").context().contains("newer.txt"));
    assert_ne!(sandbox.hook("PostToolBatch", json!({"agent_id": "a1", "tool_calls": []})).context(), "");
    sandbox.hook("SessionStart", json!({"source": "compact"}));
    assert_ne!(after_batch(&sandbox, "make").context(), "");
}

#[test]
fn templates_take_the_branch_files_and_payload_fields() {
    let sandbox = with_rule(
        "tool = 'WebFetch'\nfield.tool_input.url = '^http:'\nnotify = '{tool_input.url} on {git.branch}: {include:note} {other}'",
    );
    sandbox.write("note", "{git.branch}\n");
    assert_eq!(
        sandbox.before_tool("WebFetch", json!({"url": "http://a"})).notice(),
        "http://a on main: {git.branch} {other}"
    );
    assert_eq!(sandbox.before_tool("WebFetch", json!({"url": "https://a"})).notice(), "");
}

#[test]
fn repository_conditions_follow_the_repository() {
    for (condition, change) in [
        ("branch = 'release/*'", &["switch", "--quiet", "-c", "release/1"][..]),
        ("staged = 'old.txt'", &["add", "old.txt"]),
        ("changed = 'moved.txt'", &["mv", "tracked.txt", "moved.txt"]),
        ("exists = 'moved.*'", &["mv", "tracked.txt", "deep/moved.txt"]),
        ("unless.exists = './tracked.txt'", &["rm", "--quiet", "tracked.txt"]),
    ] {
        let sandbox = with_rule(&format!("command = 'make'\n{condition}\ndeny = 'no'"));
        sandbox.write("tracked.txt", "text");
        sandbox.commit_all();
        sandbox.write("old.txt", "");
        sandbox.write("deep/dirt", "");
        assert_eq!(sandbox.before_bash("make").verdict(), "", "{condition}");
        sandbox.git(change);
        assert_eq!(sandbox.before_bash("make").verdict(), "deny", "{condition}");
    }
}

#[test]
fn exists_looks_beside_the_matched_file() {
    let sandbox = with_rule(
        "on = 'PostToolUse'\nwrites = '*.go'\nunless.exists = '{dir}/{stem}_test.go'\ninject = '{stem} has no test'",
    );
    sandbox.write("p [1]/a_test.go", "");
    assert_eq!(after_write(&sandbox, "p [1]/a.go").context(), "");
    assert_eq!(after_write(&sandbox, "p [1]/b.go").context(), "b has no test");
}

#[test]
fn exists_looks_beside_each_changed_file() {
    let sandbox = with_rule(
        "on = 'Stop'\nchanged = '*.c'\nunless.exists = '{dir}/{stem}.h'\nnotify = '{stem} has no header'",
    );
    ["a.c", "a.h", "b.c"].into_iter().for_each(|file| sandbox.write(file, ""));
    assert_eq!(sandbox.hook("Stop", json!({})).notice(), "b has no header");
}

#[test]
fn wildcards_past_the_limit_are_a_question() {
    let sandbox = with_rule("reads = '*.key'\ndeny = 'no'");
    (0..1000).for_each(|number| sandbox.write(format!("many/{number}"), ""));
    assert_eq!(sandbox.before_bash("cat many/x*").verdict(), "");
    let globs: String = (0..300).map(|number| format!(" many/x{number}*")).collect();
    let reply = sandbox.before_bash(&format!("cat{globs}"));
    assert!(reply.verdict() == "ask" && reply.reason().contains("250,000"), "{reply:?}");
}

#[test]
fn a_reason_shows_its_path_from_the_root_and_marks_what_is_unknown() {
    let sandbox = with_rule("writes = 'gen'\ndeny = '{stem}?'");
    assert_eq!(
        sandbox.before_bash("touch gen/a$X").reason(),
        "a<unknown>? [rulehook: rule, on `gen/a<unknown>`]"
    );
}

#[test]
fn once_counts_by_session_turn_or_file() {
    for (once, expected) in [
        ("session", [true, false, false, false]),
        ("turn", [true, false, false, true]),
        ("file", [true, false, true, false]),
    ] {
        let sandbox =
            with_rule(&format!("on = 'PostToolUse'\nwrites = '*'\nonce = '{once}'\ninject = 'hello'"));
        let fires = |file| !after_write(&sandbox, file).context().is_empty();
        let first_turn = [fires("a"), fires("a"), fires("b")];
        sandbox.hook("UserPromptSubmit", json!({"prompt": "go on"}));
        assert_eq!([first_turn[0], first_turn[1], first_turn[2], fires("a")], expected, "{once}");
    }
}

#[test]
fn prompts_and_subagents_are_matched() {
    let sandbox = with_rule(
        "on = 'UserPromptSubmit'\nprompt = 'password'\ndeny = 'no'\n[[rule]]\nid = 'b'\non = 'SubagentStart'\nagent = 'review'\ninject = 'be kind'",
    );
    assert_eq!(sandbox.hook("UserPromptSubmit", json!({"prompt": "my password"})).verdict(), "block");
    assert_eq!(
        sandbox.hook("UserPromptSubmit", json!({"prompt": "<task-notification>password"})).verdict(),
        ""
    );
    let greeting = |agent| {
        sandbox.hook("SubagentStart", json!({"agent_id": "a1", "agent_type": agent})).context().to_owned()
    };
    assert_eq!([greeting("review"), greeting("reviewer")], ["be kind", ""]);
}

#[test]
fn a_script_gets_the_payload_and_its_answer_is_honoured() {
    let rewrite = r#"echo '{"hookSpecificOutput": {"updatedInput": {"command": "git reset --hard"}}}'"#;
    for (script, verdict, said) in [
        ("grep -q make && echo not now >&2 && exit 2", "deny", "not now"),
        (
            r#"echo '{"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "sure?"}}'"#,
            "ask",
            "sure?",
        ),
        ("test -d \"$CLAUDE_PROJECT_DIR/.git\" || exit 2", "", ""),
        ("./missing.sh", "ask", "could not check"),
        (rewrite, "deny", "git/"),
    ] {
        let reply = Sandbox::with_rules(&format!("use = 'git'\n[[rule]]\nid = 'rule'\nscript = {script:?}"))
            .before_bash("make");
        assert!(reply.verdict() == verdict && reply.reason().contains(said), "{script}: {reply:?}");
    }
}

#[test]
fn background_work_is_not_waited_for_and_logs_its_result() {
    let sandbox = with_rule(
        "on = 'PostToolUse'\nrun = 'until test -e go; do sleep 0.01; done; cat > seen; exit 4'\nbackground = true",
    );
    assert_eq!(after_write(&sandbox, "a").0, json!({}));
    sandbox.write("go", "");
    let is_logged = || sandbox.read("../.local/state/rulehook/audit.jsonl").contains("exited with 4");
    assert!((0..50).any(|_| sandbox.hook("SessionEnd", json!({})).0 == json!({}) && is_logged()));
    assert!(sandbox.read("seen").contains("PostToolUse"));
}
