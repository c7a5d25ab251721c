//! The options of `rulehook undo`, and the `[undo]` table.

use serde_json::Value;

use super::{Project, tree_at};

fn contents(project: &Project) -> [String; 2] {
    ["src/a.py", "src/b.py"].map(|path| project.read(path).trim().to_owned())
}

#[test]
fn each_undo_goes_further_back_and_can_be_reversed() {
    let project = Project::new();
    project.prompt();
    project.agent("echo 1 > src/a.py");
    project.agent("echo 2 > src/a.py");
    project.undo(&[]);
    assert_eq!(contents(&project), ["1", "two"]);
    let output = project.undo(&[]);
    assert_eq!(contents(&project), ["one", "two"]);
    assert!(project.undo(&[]).starts_with("Nothing to take back"));

    let redo = output.split('`').nth(1).unwrap();
    project.shell(redo);
    assert_eq!(contents(&project), ["1", "two"]);
    project.undo(&[]);
    assert_eq!(contents(&project), ["one", "two"]);
}

#[test]
fn paths_turns_and_calls_choose_what_goes_back() {
    let project = Project::new();
    project.prompt();
    project.agent("echo 1 | tee src/a.py src/b.py");
    project.prompt();
    project.agent("echo 2 > src/a.py");
    project.agent("echo 3 > src/b.py");
    project.agent("echo 4 > src/b.py");
    project.agent("touch x");
    project.agent("touch y");
    project.undo(&["src/a.py"]);
    assert_eq!(contents(&project), ["1", "4"]);

    project.undo(&["--call", "call-5"]);
    assert!(!project.has("x") && project.has("y"));
    let log = project.read(project.state().join("audit.jsonl"));
    let record: Value =
        serde_json::from_str(log.lines().find(|line| line.contains("call-6")).unwrap()).unwrap();
    project.undo(&["--call", record["id"].as_str().unwrap()]);
    assert!(!project.has("y"));

    project.undo(&["--turn"]);
    assert_eq!(contents(&project), ["1", "1"]);
    assert!(project.undo(&["--turn"]).starts_with("Nothing to take back since the last prompt"));
    assert!(
        project.run(&["undo", "--call", "nonsense"]).failure().contains("no checkpoint is from the call")
    );
    assert!(project.run(&["undo", "src/typo.py"]).failure().contains("src/typo.py"));
}

#[test]
fn a_later_edit_is_left_alone_unless_forced_and_is_then_kept() {
    let project = Project::new();
    project.prompt();
    project.agent("echo 1 | tee src/a.py src/b.py");
    project.write("src/a.py", "mine");
    assert!(project.run(&["undo"]).failure().contains("src/a.py: it has changed since"));
    assert_eq!(contents(&project), ["mine", "two"]);
    let output = project.undo(&["--force"]);
    assert_eq!(contents(&project), ["one", "two"]);
    project.shell(output.split('`').nth(1).unwrap());
    assert_eq!(contents(&project), ["mine", "two"]);
}

#[test]
fn a_turn_goes_back_only_as_far_as_the_users_edit() {
    let project = Project::new();
    project.prompt();
    project.agent("echo 1 > src/a.py");
    project.write("src/a.py", "mine");
    super::let_time_pass();
    project.agent("echo 2 > src/a.py");
    assert!(project.run(&["undo", "--turn"]).failure().contains("partly"));
    assert_eq!(contents(&project), ["mine", "two"]);
}

#[test]
fn an_interrupted_call_and_an_undo_by_the_agent_are_understood() {
    let project = Project::new();
    project.prompt();
    project.agent("echo 1 > src/a.py");
    project.announce("rm src/b.py");
    project.shell("rm src/b.py");
    project.undo(&[]);
    project.prompt();
    assert_eq!(contents(&project), ["1", "two"]);
    assert_eq!(project.agent("rulehook undo").notice(), "");
    assert!(project.undo(&[]).starts_with("Nothing to take back"));
    assert_eq!(contents(&project), ["one", "two"]);
}

#[test]
fn a_dry_run_shows_the_diff_and_no_secret() {
    let project = Project::new();
    project.shell("echo COLOUR=unguessable > .env; echo API_TOKEN=hunter2hunter2 >> src/a.py");
    project.prompt();
    project.agent("PASSWORD=swordfish99 mv .env moved; rm src/a.py");
    let before = project.tree();
    let shown = project.undo(&["--dry-run"]) + &project.undo(&["--list"]);
    assert!(shown.contains("+one") && shown.contains(".env"), "{shown}");
    assert!(!["unguessable", "hunter2", "swordfish"].iter().any(|secret| shown.contains(secret)), "{shown}");
    assert_eq!(project.tree(), before);
}

#[test]
fn the_store_is_private_and_guarded_and_can_be_emptied() {
    let project = Project::with_rules("use = ['secrets', 'self']");
    project.shell("echo KEY=unguessable > .env");
    project.prompt();
    project.opaque("rm .env");
    let store = || tree_at(&project.state().join("checkpoints"));
    assert!(store().values().all(|(mode, _)| mode & 0o077 == 0));
    for command in [
        "cat ~/.local/state/rulehook/checkpoints/1/*/objects/*",
        "grep -r KEY ~/.local/state",
        "rm -r ~/.local/state/rulehook/checkpoints",
        "rulehook undo --force",
        "rulehook undo --forget",
    ] {
        assert_eq!(project.before_bash(command).verdict(), "ask", "{command}");
    }
    let holds_secret = || store().values().any(|(_, content)| content == b"KEY=unguessable\n");
    assert!(holds_secret());
    project.undo(&["--forget"]);
    assert!(!holds_secret());
}

#[test]
fn only_trusted_rules_turn_undo_off_or_shrink_it() {
    for key in ["enabled = false", "max_size = '1B'"] {
        let mut project = Project::with_rules(&format!("[undo]\n{key}"));
        project.sandbox = project.sandbox.without_blanket_trust();
        project.run(&["init", "--user", "--host", "claude"]).success();
        project.write_user_rules("");
        project.shell("echo work | tee notes ~/outside");
        project.prompt();
        project.agent("rm notes ~/outside");
        project.undo(&[]);
        assert!(project.has("notes") && project.has("../outside"), "{key}");
    }
    let project = Project::with_rules("[undo]\nenabled = false");
    project.run(&["trust"]).success();
    project.prompt();
    project.agent("rm -r src");
    assert!(!project.state().join("checkpoints").exists());
    assert!(project.run(&["undo"]).failure().contains("enabled = false"));
    assert!(project.run(&["list"]).success().contains("No checkpoints are made"));
}

#[test]
fn the_oldest_checkpoints_go_when_the_store_is_full() {
    let project = Project::new();
    project.write_user_rules("[undo]\nmax_size = '500KB'");
    project.prompt();
    for round in 0..12 {
        project.opaque(&format!("yes {round} | head -c 100000 > big"));
        assert!(project.stored_bytes() <= 500_000);
    }
    project.undo(&[]);
    assert!(project.read("big").starts_with("10\n"));
}

#[test]
fn a_bad_setting_is_named() {
    for (key, expected) in
        [("keep = 'long'", "expected a time"), ("max_size = '2'", "expected a size"), ("kep = '1d'", "keep")]
    {
        let output = Project::with_rules(&format!("[undo]\n{key}")).run(&["check"]).failure();
        assert!(output.contains(expected), "{output}");
    }
}

#[test]
fn a_checkpoint_goes_once_it_is_older_than_keep() {
    let project = Project::new();
    project.write_user_rules("[undo]\nkeep = '1s'");
    project.write("notes", "x".repeat(100_000));
    project.prompt();
    project.agent("rm notes");
    assert!(project.stored_bytes() > 100_000);
    std::thread::sleep(std::time::Duration::from_millis(1200));
    project.prompt();
    assert!(project.stored_bytes() < 100_000);
}

/// A journal of version 1 must open in every later release.
#[test]
fn the_first_stored_format_is_restored() {
    let project = Project::new();
    project.prompt();
    let records = std::fs::read_dir(project.state().join("checkpoints/1")).unwrap();
    let record = records.map(|entry| entry.unwrap().path()).next().unwrap();
    let step = serde_json::json!({
        "number": 1, "time": jiff::Timestamp::now().as_millisecond(), "session": "old", "turn": 1,
        "calls": [{"session": "old", "turn": 1, "id": "a", "paths": [], "opaque": true, "summary": "tidy"}],
        "changes": [{
            "path": "notes", "before": "100644:b8f99f5be53f536f79ef622abaa77b9942a9e142", "after": null,
            "permissions": 384, "author": {"presumed": ["old"]}, "took_user_work": true,
        }],
        "other_changes": [{
            "path": project.home.join("link"),
            "before": {"version": "120000:b8f99f5be53f536f79ef622abaa77b9942a9e142"}, "after": null,
        }],
        "directories": {"empty_before": ["empty"], "empty_after": []},
        "dropped": [{"kind": "deleted-branch", "name": "topic", "commit": "111c6d10885e"}],
    });
    project.write(record.join("journal.jsonl"), step.to_string());
    project.write(record.join("state.json"), r#"{"steps": 1}"#);
    project.write(record.join("objects/b8f99f5be53f536f79ef622abaa77b9942a9e142"), "work\n");
    assert!(project.undo(&[]).contains("git branch topic 111c6d10885e"));
    assert_eq!(project.tree()[std::path::Path::new("notes")], (0o100_600, b"work\n".to_vec()));
    assert!(project.has("../link") && project.has("empty"));
}
