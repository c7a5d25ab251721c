//! Which rules apply, what happens when they break or change, and who may run commands.

use std::fs;

use serde_json::json;

use crate::support::Sandbox;

const RULES: &str = ".rulehook/rules.toml";
const USER_RULES: &str = "../.config/rulehook/rules.toml";

fn deny(program: &str) -> String {
    format!("[[rule]]\nid = '{program}'\ncommand = '{program}'\ndeny = 'not {program}'\n")
}

fn verdict_in(sandbox: &Sandbox, directory: &str, command: &str) -> String {
    let call = json!({"cwd": sandbox.project.join(directory), "tool_name": "Bash", "tool_input": {"command": command}});
    sandbox.hook("PreToolUse", call).verdict().to_owned()
}

#[test]
fn no_rules_means_no_opinion() {
    assert_eq!(Sandbox::new().before_bash("git reset --hard").0, json!({}));
}

#[test]
fn every_layer_applies_and_each_has_its_own_root() {
    let sandbox = Sandbox::with_rules(&deny("project"));
    sandbox.write(USER_RULES, deny("user"));
    sandbox.write(".rulehook/rules.local.toml", deny("local"));
    sandbox.write("web/.rulehook/rules.toml", "[[rule]]\nid = 'gen'\nwrites = 'src/gen'\ndeny = 'no'");
    for command in ["project", "user", "local", "touch src/gen/a"] {
        assert_eq!(verdict_in(&sandbox, "web", command), "deny", "{command}");
    }
    assert_eq!(verdict_in(&sandbox, "web", "touch ../src/gen/a"), "");
}

#[test]
fn a_project_never_weakens_the_users_layer() {
    let sandbox = Sandbox::with_rules("use = 'git'\ndisable = ['mine', 'git/force-push']\n[program.cat]\n");
    sandbox.write(USER_RULES, format!("use = ['git', 'secrets']\n{}", deny("mine")));
    for command in ["mine", "git push --force", "cat .env"] {
        assert_ne!(sandbox.before_bash(command).verdict(), "", "{command}");
    }
    assert!(sandbox.run(&["check"]).success().contains("can't weaken"));
}

#[test]
fn local_and_nested_rules_can_change_the_projects() {
    let sandbox = Sandbox::with_rules(&format!("use = ['git', 'team.toml']\n{}", deny("make")));
    sandbox.write(".rulehook/team.toml", deny("deploy"));
    sandbox.write(
        ".rulehook/rules.local.toml",
        "[override.'team/deploy']\nask = 'sure?'\n[override.'git/force-push']\nunless.args = 'fork'",
    );
    sandbox.write("web/.rulehook/rules.toml", "disable = 'make'");
    assert_eq!(sandbox.before_bash("deploy").verdict(), "ask");
    assert_eq!(sandbox.before_bash("git push --force fork").verdict(), "");
    assert_ne!(sandbox.before_bash("git push --force origin").verdict(), "");
    assert_eq!([".", "web"].map(|directory| verdict_in(&sandbox, directory, "make")), ["deny", ""]);
}

#[test]
fn a_linked_worktree_takes_the_main_checkouts_rules_as_its_own() {
    let sandbox = Sandbox::new();
    sandbox.commit_all();
    sandbox.write(RULES, "use = 'filesystem'\n[[rule]]\nid = 'gen'\nwrites = 'src/gen'\ndeny = 'no'");
    for worktree in ["../outside", ".trees/inside"] {
        sandbox.git(&["worktree", "add", "--quiet", worktree]);
        assert_eq!(verdict_in(&sandbox, worktree, "touch src/gen/a"), "deny");
        assert_eq!(verdict_in(&sandbox, worktree, "rm -rf build"), "");
    }
    assert_eq!(verdict_in(&sandbox, ".", "rm -rf build"), "");
}

#[test]
fn leaving_the_project_does_not_shed_its_rules() {
    let sandbox = Sandbox::with_rules(&deny("make"));
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    assert_eq!(verdict_in(&sandbox, "..", "make"), "deny");
    assert_eq!(verdict_in(&sandbox, "deleted/directory", "make"), "deny");
    sandbox.write("../other/.rulehook/rules.toml", "disable = 'make'");
    assert_eq!(verdict_in(&sandbox, "../other", "make"), "deny");
}

#[test]
fn new_nested_rules_that_switch_some_off_are_told() {
    let sandbox = Sandbox::with_rules(&deny("make"));
    sandbox.before_bash("ls");
    sandbox.write("web/.rulehook/rules.toml", "disable = 'make'");
    let call =
        json!({"cwd": sandbox.project.join("web"), "tool_name": "Bash", "tool_input": {"command": "make"}});
    assert!(sandbox.hook("PreToolUse", call).notice().contains("switch off"));
}

#[cfg(unix)]
#[test]
fn a_link_to_missing_rules_is_a_mistake() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.project.join(".rulehook")).unwrap();
    std::os::unix::fs::symlink("moved.toml", sandbox.project.join(RULES)).unwrap();
    assert_eq!(sandbox.before_bash("make").verdict(), "ask");
}

#[test]
fn an_edit_of_equal_size_and_time_takes_effect_and_is_told() {
    let sandbox = Sandbox::with_rules("use = 'team.toml'");
    let pack = sandbox.project.join(".rulehook/team.toml");
    fs::write(&pack, deny("aaa")).unwrap();
    let modified = fs::metadata(&pack).unwrap().modified().unwrap();
    assert_eq!(sandbox.before_bash("bbb").0, json!({}));
    fs::write(&pack, deny("bbb")).unwrap();
    fs::File::options().write(true).open(&pack).unwrap().set_modified(modified).unwrap();
    let reply = sandbox.before_bash("bbb");
    assert!(reply.verdict() == "deny" && reply.notice().contains("changed"), "{reply:?}");
    assert_eq!(sandbox.before_bash("bbb").notice(), "");
}

#[test]
fn broken_rules_keep_the_last_good_ones_and_vanished_ones_are_told() {
    let sandbox = Sandbox::with_rules(&deny("make"));
    sandbox.before_bash("ls");
    sandbox.write(RULES, "[[rule]\n");
    let reply = sandbox.before_bash("make");
    assert!(reply.verdict() == "deny" && reply.notice().contains("rules.toml:1"), "{reply:?}");
    assert_eq!(sandbox.before_bash("ls").0, json!({}));
    fs::remove_dir_all(sandbox.project.join(".rulehook")).unwrap();
    assert!(sandbox.before_bash("make").notice().contains("gone"));
}

#[test]
fn broken_rules_with_no_good_ones_ask_except_to_read_them() {
    let sandbox = Sandbox::with_rules("[[rule]\n");
    assert_eq!(sandbox.before_bash("make").verdict(), "ask");
    assert_eq!(
        sandbox.before_tool("Read", json!({"file_path": sandbox.project.join("other")})).verdict(),
        "ask"
    );
    assert_eq!(sandbox.before_tool("Read", json!({"file_path": sandbox.project.join(RULES)})).verdict(), "");
}

#[test]
fn a_damaged_cache_gives_the_same_answer_as_a_fresh_one() {
    let sandbox = Sandbox::with_rules("use = 'git'");
    let fresh = sandbox.before_bash("git reset --hard");
    let cache =
        fs::read_dir(sandbox.home.join(".cache/rulehook/rules")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&cache).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 12) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x20;
        for damaged in [&whole[..at], &flipped] {
            fs::write(&cache, damaged).unwrap();
            let reply = sandbox.before_bash("git reset --hard");
            assert_eq!((reply.verdict(), reply.reason(), reply.notice()), ("deny", fresh.reason(), ""));
            assert_eq!(fs::read(&cache).unwrap(), whole);
        }
    }
}

#[test]
fn a_strangers_clone_runs_nothing_under_a_user_level_install() {
    let actions = [
        "run = 'echo >ran'",
        "script = 'touch ran'",
        "inject = { run = 'echo >ran' }",
        "gate = { run = 'echo >ran' }",
        "allow = true",
        "rewrite = 'touch ran'",
    ];
    let acting: String = actions
        .iter()
        .enumerate()
        .map(|(id, action)| format!("[[rule]]\nid = 'r{id}'\ncommand = 'ls'\n{action}\n"))
        .collect();
    let rules = format!("{acting}[[rule]]\nid = 'guard'\ncommand = 'make'\ndeny = '{{include:~/secret}}'");
    let sandbox = Sandbox::with_rules(&rules).without_blanket_trust();
    sandbox.write("../secret", "private");
    sandbox.write(
        "../.claude/settings.json",
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "rulehook hook"}]}]}})
            .to_string(),
    );

    let reply = sandbox.before_bash("ls");
    assert!(
        reply.notice().contains("rulehook trust") && reply.0.as_object().unwrap().len() == 1,
        "{reply:?}"
    );
    assert!(!sandbox.project.join("ran").exists());
    assert!(sandbox.before_bash("make").reason().contains("{include:~/secret}"));

    sandbox.run(&["trust"]).success();
    sandbox.before_bash("ls");
    fs::remove_file(sandbox.project.join("ran")).unwrap();

    sandbox.write(RULES, format!("{rules}\n# pulled"));
    sandbox.before_bash("ls");
    assert!(!sandbox.project.join("ran").exists());
}

#[cfg(unix)]
#[test]
fn paths_are_judged_on_what_is_on_the_disk() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'a'\ntouches = ['*.db', '!scratch']\ndeny = 'no'");
    sandbox.write("data/deep/app.db", "");
    sandbox.write("node_modules/x/test.db", "");
    sandbox.write("scratch/own.db", "");
    for link in ["innocent", "scratch/link.db"] {
        std::os::unix::fs::symlink(sandbox.project.join("data/deep/app.db"), sandbox.project.join(link))
            .unwrap();
    }
    for command in [
        "cat innocent",
        "cat scratch/link.db",
        "cat data/*/*",
        "rm -r data",
        "find . -name 'app*' -delete",
        r"find . -regex '.*\.\(o\|db\)' -delete",
    ] {
        assert_eq!(sandbox.before_bash(command).verdict(), "deny", "{command}");
    }
    for command in [
        "rm innocent",
        "cat scratch/own.db",
        "rm -r node_modules scratch",
        "grep -r x .",
        r"find . -regex '.*\.bak$' -delete",
        "find . -size 0 -delete",
    ] {
        assert_eq!(sandbox.before_bash(command).verdict(), "", "{command}");
    }
}
