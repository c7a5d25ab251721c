//! Kills, full disks, and checkpoints that can't be made.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::{Project, Tree};
use crate::support::{BINARY, Ran, finish};

/// Runs rulehook where no file can grow past `blocks` of 512 bytes, so that writes fail as on a full disk.
fn with_little_space(project: &Project, blocks: u32, arguments: &str, input: &str) -> Ran {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec rulehook {arguments}");
    finish(project.command("sh").args(["-c", &script]), input.as_bytes())
}

#[track_caller]
fn assert_each_file_is_from(project: &Project, trees: [&Tree; 2]) {
    for (path, file) in project.tree().iter().filter(|(path, _)| !path.ends_with(".rulehook-undo.tmp")) {
        assert!(trees.iter().any(|tree| tree.get(path) == Some(file)), "{}", path.display());
    }
}

#[test]
fn an_undo_that_is_killed_at_any_moment_loses_nothing() {
    let project = Project::new();
    project.shell("mkdir work; for n in $(seq 60); do seq $n 3000 > work/$n; done");
    let before = project.tree();
    project.prompt();
    project.opaque("for n in $(seq 40); do echo $n > work/$n; echo $n > work/new$n; done; rm work/5?");
    let after = project.tree();

    // Each run gets further, and meets what all the earlier ones left.
    let mut delay = Duration::from_millis(1);
    loop {
        let mut undo =
            project.command(BINARY).args(["undo", "--call", "1"]).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(delay);
        undo.kill().unwrap();
        if let Some(code) = undo.wait().unwrap().code() {
            assert_eq!(code, 0);
            break;
        }
        assert_each_file_is_from(&project, [&before, &after]);
        delay = delay.mul_f32(1.15);
    }
    assert!(project.tree() == before);

    let list = project.undo(&["--list"]);
    for heading in list.lines().filter(|line| line.ends_with("  rulehook undo")) {
        project.undo(&["--call", heading.split(' ').nth(1).unwrap()]);
    }
    assert!(project.tree() == after);
}

#[test]
fn an_undo_on_a_full_disk_loses_nothing() {
    let project = Project::new();
    project.shell("seq 20000 > large; echo small > small");
    let before = project.tree();
    project.prompt();
    project.agent("echo x | tee large small");
    let after = project.tree();
    assert!(with_little_space(&project, 0, "undo", "").failure().contains("nothing was changed"));
    assert_eq!(project.tree(), after);
    for blocks in [1, 2, 4, 64] {
        with_little_space(&project, blocks, "undo", "").failure();
        assert_each_file_is_from(&project, [&before, &after]);
        assert!(!project.has(".rulehook-undo.tmp"));
    }
    project.undo(&[]);
    assert!(project.tree() == before);
}

#[test]
fn a_destructive_call_asks_when_no_checkpoint_can_be_made() {
    let project = Project::new();
    project.write("notes", "work");
    let verdict = |command: &str| {
        let call = serde_json::json!({"tool_name": "Bash", "tool_input": {"command": command}});
        with_little_space(&project, 0, "hook", &project.payload("PreToolUse", call).to_string()).success()
    };
    for command in ["rm notes", "echo > notes", "rm -r src"] {
        let answer = verdict(command);
        assert!(
            answer.contains(r#""ask""#) && answer.contains("can't make a checkpoint"),
            "{command}: {answer}"
        );
    }
    for command in ["make", "echo > new", "rm -f absent", "echo >> notes", "mv notes moved"] {
        assert!(!verdict(command).contains(r#""ask""#), "{command}");
    }
}

#[test]
fn a_target_that_does_not_fit_asks_until_a_person_allows_it() {
    let project = Project::new();
    project.write_user_rules("[undo]\nmax_size = '1MB'");
    fs::write(project.home.join("video"), vec![0; 600_000]).unwrap();
    project.prompt();
    assert!(
        project
            .before_bash("rm ~/video")
            .reason()
            .contains("~/video: it is larger than half of `undo.max_size`")
    );
    project.run(&["allow"]).success();
    assert_eq!(project.before_bash("rm ~/video").verdict(), "");
}

#[test]
fn approving_a_rule_does_not_approve_a_loss_that_was_not_shown() {
    let project = Project::with_rules(
        "[[rule]]\nid = 'no-rm'\ncommand = 'rm'\ndeny = 'No.'\n[[rule]]\nid = 'note'\ncommand = 'rm'\nrun = 'true'",
    );
    project.write_user_rules("[undo]\nmax_size = '1MB'");
    fs::write(project.home.join("video"), vec![0; 600_000]).unwrap();
    project.prompt();
    assert!(!project.before_bash("rm ~/video").reason().contains("checkpoint"));
    project.run(&["allow"]).success();
    let reply = project.before_bash("rm ~/video");
    assert!(reply.verdict() == "deny" && reply.reason().contains("can't make a checkpoint"), "{reply:?}");
    project.run(&["allow"]).success();
    assert_eq!(project.before_bash("rm ~/video").verdict(), "");

    let log = project.run(&["log", "--json"]).success();
    let last: serde_json::Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert_eq!([&last["hits"][0]["rule"], &last["hits"][1]["rule"]], ["note", "no-rm"]);
    assert_eq!(last["hits"][1]["approved"], true);
}

#[test]
fn a_call_past_a_limit_can_be_undone_once_it_is_approved() {
    let project = Project::new();
    project.write("notes", "work");
    project.prompt();
    let command = format!("{}rm notes{}", "{ ".repeat(60), "; }".repeat(60));
    assert_eq!(project.announce(&command).verdict(), "ask");
    project.end_batch();
    project.run(&["allow"]).success();
    project.agent(&command);
    project.undo(&[]);
    assert_eq!(project.read("notes"), "work");
}
