//! Rules stay in force when their files break or git takes them away, until a person removes them.

use std::fs;

use serde_json::json;

use crate::support::{Reply, Sandbox};

const RULES: &str = ".rulehook/rules.toml";
const NO_MAKE: &str = "[[rule]]\nid = 'no-make'\ncommand = 'make'\ndeny = 'no'\n";

/// A repository whose branch `old` has no rules. Those of `main` have been used, and are not committed.
fn project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[("a.txt", "a")]);
    sandbox.git(&["branch", "old"]);
    sandbox.write(RULES, NO_MAKE);
    assert_eq!(make(&sandbox, "first").verdict(), "deny");
    sandbox
}

/// The answer to `make` in `session`, without the help of a cache.
fn make(sandbox: &Sandbox, session: &str) -> Reply {
    let _ = fs::remove_dir_all(sandbox.home.join(".cache"));
    sandbox.hook(
        "PreToolUse",
        json!({"session_id": session, "tool_name": "Bash", "tool_input": {"command": "make"}}),
    )
}

fn git(sandbox: &Sandbox, commands: &str) {
    for command in commands.split("; ") {
        sandbox.git(&command.split(' ').collect::<Vec<_>>());
    }
}

#[test]
fn rules_that_git_takes_away_stay_in_force_in_new_sessions() {
    for commands in [
        "stash -u",
        "add -A; stash",
        "add -A; commit -m rules; switch old",
        "add -A; commit -m rules; checkout --detach HEAD~",
        "add -A; commit -m rules; reset --hard HEAD~",
        "add -A; commit -m rules; switch --orphan pages",
        "add -A; commit -m rules; sparse-checkout set src",
    ] {
        let sandbox = project();
        git(&sandbox, commands);
        assert!(!sandbox.project.join(RULES).exists(), "{commands}");
        for session in ["first", "second"] {
            let reply = make(&sandbox, session);
            assert!(
                reply.verdict() == "deny" && reply.notice().contains("stay in force"),
                "{commands}: {reply:?}"
            );
        }
        assert!(sandbox.run(&["list"]).success().contains("no-make"));
        sandbox.run(&["check"]).success();
        assert!(sandbox.run(&["init", "--host=claude"]).failure().contains("still in force"));
        sandbox.run(&["uninstall"]).success();
        assert_eq!(make(&sandbox, "third").verdict(), "", "{commands}");
    }
}

#[test]
fn rules_that_a_person_removes_are_gone() {
    for (before, after) in [
        ("status", "status"),
        ("add -A; commit -m rules", "status"),
        ("add -A; commit -m rules", "commit -am gone"),
    ] {
        let sandbox = project();
        git(&sandbox, before);
        fs::remove_dir_all(sandbox.project.join(".rulehook")).unwrap();
        git(&sandbox, after);
        let reply = make(&sandbox, "first");
        assert!(
            reply.verdict().is_empty() && reply.notice().contains("gone"),
            "{before}, {after}: {reply:?}"
        );
    }
}

#[test]
fn a_dropped_stash_keeps_them_and_rules_that_came_back_can_be_removed() {
    for (end, verdict) in [("stash drop", "deny"), ("stash pop", "")] {
        let sandbox = project();
        git(&sandbox, "stash -u");
        sandbox.before_bash("ls");
        git(&sandbox, end);
        sandbox.before_bash("ls");
        let _ = fs::remove_dir_all(sandbox.project.join(".rulehook"));
        assert_eq!(sandbox.before_bash("make").verdict(), verdict, "{end}");
    }
}

#[test]
fn a_local_file_that_stays_behind_still_applies() {
    let sandbox = project();
    sandbox.write(".git/info/exclude", "rules.local.toml\n");
    sandbox.write(".rulehook/rules.local.toml", "[override.no-make]\nask = 'sure?'");
    sandbox.before_bash("ls");
    git(&sandbox, "stash -u");
    assert_eq!(make(&sandbox, "second").verdict(), "ask");
}

#[test]
fn guards_that_an_older_version_lacks_stay_until_it_is_accepted() {
    let older = NO_MAKE.replace("make", "ninja");
    for (commands, verdict) in [("stash", "deny"), ("commit -am more; switch old", "deny"), ("restore .", "")]
    {
        let sandbox = Sandbox::with_files(&[(RULES, &older)]);
        sandbox.git(&["branch", "old"]);
        sandbox.write(RULES, NO_MAKE);
        sandbox.before_bash("ls");
        git(&sandbox, commands);
        assert_eq!(make(&sandbox, "second").verdict(), verdict, "{commands}");
        assert_eq!(sandbox.before_bash("ninja").verdict(), "deny");
        sandbox.run(&["trust"]).success();
        assert_eq!(make(&sandbox, "second").verdict(), "");
    }
}

#[test]
fn a_guard_that_a_commit_removes_is_gone() {
    let sandbox = project();
    sandbox.commit_all();
    sandbox.write(RULES, "use = 'git'");
    sandbox.commit_all();
    assert_eq!(make(&sandbox, "first").verdict(), "");
}

#[test]
fn the_last_good_rules_outlive_the_cache() {
    let sandbox = project();
    sandbox.write(RULES, "[[rule]\n");
    assert_eq!(make(&sandbox, "second").verdict(), "deny");
    assert_eq!(sandbox.before_bash("ls").verdict(), "");
}

#[test]
fn rules_for_a_later_release_say_to_update_and_leave_the_guard_on() {
    let later = "requires = '99.1'\nnew_key = true\n";
    let sandbox = project();
    sandbox.write(RULES, later);
    let reply = make(&sandbox, "second");
    assert!(reply.verdict() == "deny" && reply.notice().contains("update rulehook"), "{reply:?}");
    let page = sandbox.run(&["check"]).failure();
    assert!(page.contains("update rulehook") && !page.contains("unknown key"), "{page}");

    let reply = Sandbox::with_rules(later).before_bash("ls");
    assert!(reply.verdict() == "ask" && reply.reason().contains("update rulehook"), "{reply:?}");
    Sandbox::with_rules(&format!("requires = '{}'", env!("CARGO_PKG_VERSION"))).run(&["check"]).success();
    assert!(Sandbox::with_rules("requires = 'new'").run(&["check"]).failure().contains("not a version"));
}

#[test]
fn init_in_the_home_directory_points_to_user_level() {
    let mut sandbox = Sandbox::new();
    sandbox.project = sandbox.home.clone();
    assert!(sandbox.run(&["init"]).failure().contains("--user"));
    assert!(!sandbox.home.join(".rulehook").exists());
    sandbox.run(&["init", "--user"]).success();
}

#[test]
fn what_init_sets_up_holds_on_a_branch_from_before_it() {
    let sandbox = Sandbox::with_files(&[("a.txt", "a")]);
    sandbox.write(".git/info/exclude", "*.tmp\n");
    sandbox.git(&["branch", "old"]);
    sandbox.run(&["init", "--host=claude"]).success();
    sandbox.write(".rulehook/rules.local.toml", NO_MAKE);
    git(&sandbox, "add -A; commit -m rules; switch old; add -A");
    assert!(!sandbox.git(&["ls-files"]).contains("rules.local.toml"));
    assert_eq!(sandbox.before_bash("git push --force").verdict(), "deny");

    git(&sandbox, "reset; switch main");
    fs::remove_file(sandbox.project.join(".rulehook/rules.local.toml")).unwrap();
    sandbox.run(&["uninstall"]).success();
    assert_eq!(sandbox.read(".git/info/exclude"), "*.tmp\n");
}
