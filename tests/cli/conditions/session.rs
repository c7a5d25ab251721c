//! Rules that depend on the turn, or on what came before in the session.

use super::*;

#[test]
fn added_takes_only_new_files_and_since_starts_again_at_each_prompt() {
    let sandbox = project("on = 'Stop'\nadded = '*.py'\nnotify = 'new {stem}'");
    prompt(&sandbox, "work");
    write(&sandbox, "a.py", "edited");
    assert_eq!(stop(&sandbox).notice(), "");
    write(&sandbox, "c.py", "");
    assert_eq!(stop(&sandbox).notice(), "new c");

    let sandbox = project(
        "on = 'Stop'\nsince = 'turn'\nchanged = '*.py'\nunless.changed = 'notes.md'\nnotify = '{stem}'",
    );
    prompt(&sandbox, "work");
    write(&sandbox, "a.py", "edited");
    write(&sandbox, "notes.md", "edited");
    assert_eq!(stop(&sandbox).notice(), "");
    prompt(&sandbox, "more");
    write(&sandbox, "src/b.py", "edited");
    assert_eq!(stop(&sandbox).notice(), "b");
}

#[test]
fn a_reminder_at_a_stop_waits_for_a_turn_that_changes_something() {
    let sandbox = project("on = 'Stop'\nchanged = '*.py'\ndeny = 'Add notes.'");
    let mut verdicts = Vec::new();
    for content in [Some("one"), None, Some("two")] {
        prompt(&sandbox, "go on");
        sandbox.before_bash("make test");
        if let Some(content) = content {
            write(&sandbox, "a.py", content);
        }
        verdicts.push(stop(&sandbox).verdict().to_owned());
    }
    assert_eq!(verdicts, ["block", "", "block"]);
}

#[test]
fn a_call_is_matched_against_the_prompt_that_began_its_turn() {
    let sandbox = project("command = 'make deploy'\nunless.prompt = 'deploy'\ndeny = 'no'");
    assert!(sandbox.before_bash("make deploy").reason().contains("has not seen the prompt"));
    prompt(&sandbox, &format!("{} and deploy", "long ".repeat(5000)));
    prompt(&sandbox, "<task-notification>done</task-notification>");
    answers(&sandbox, "", &["make deploy"]);
    prompt(&sandbox, "fix the parser");
    answers(&sandbox, "deny", &["make deploy"]);
}

#[test]
fn every_counts_the_matches_of_one_session() {
    let sandbox = project("command = 'make'\nevery = 3\ninject = 'Take stock.'");
    let fired: Vec<usize> = (1..=7)
        .filter(|_| {
            sandbox.before_bash("ls");
            !sandbox.before_bash("make && make").context().is_empty()
        })
        .collect();
    assert_eq!(fired, [3, 6]);
}

#[test]
fn a_long_snapshot_is_sent_as_what_changed_until_a_compaction() {
    let sandbox = project("on = 'PostToolBatch'\ninject = '{git.snapshot}'");
    let files: Vec<_> = (0..20).map(|number| format!("src/module_{number}.py")).collect();
    files.iter().for_each(|file| sandbox.write(file, "old\n"));
    sandbox.commit_all();
    files.iter().for_each(|file| sandbox.write(file, "new\n"));
    let batch = json!({"tool_calls": [{"tool_name": "Bash", "tool_input": {"command": "make"}}]});
    let snapshot =
        || sandbox.hook("PostToolBatch", batch.clone()).context().split("\n\n").next().unwrap().to_owned();
    assert_eq!(snapshot().lines().count(), 23);

    sandbox.write(&files[1], "old\n");
    sandbox.write(&files[2], "new\nmore\n");
    assert_eq!(
        snapshot(),
        "Since the last snapshot:\n M src/module_2.py | +2 -1\n19 files changed, +20 -19\nNo longer listed: src/module_1.py"
    );
    sandbox.hook("SessionStart", json!({"source": "compact"}));
    assert_eq!(snapshot().lines().count(), 22);
}

#[test]
fn check_reports_a_failing_example_beside_other_mistakes() {
    let sandbox = project(
        "command = 'make'\ndeny = 'no'\nexamples.match = 'ls'\n[[rule]]\nid = 'b'\nsince = 'turn'\nevery = 0\ndeny = 'no'",
    );
    let report = sandbox.run(&["check"]).failure();
    for expected in ["does not match this example", "`since` has no effect", "3 things to fix"] {
        assert!(report.contains(expected), "{report}");
    }
}
