//! A project's rules do more than deny and ask only for something that the person did.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::Sandbox;

const RULES: &str = ".rulehook/rules.toml";
const SETTINGS: &str = ".claude/settings.json";
const ACTING: &str = "[[rule]]\nid = 'act'\ncommand = 'ls'\nrun = 'touch ~/ran'\n";

fn entries(command: &str) -> String {
    json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

fn machine() -> Sandbox {
    Sandbox::new().without_blanket_trust()
}

/// A fresh clone of a project that has committed its entries.
fn teammates_clone() -> Sandbox {
    let sandbox = machine();
    sandbox.write(RULES, ACTING);
    sandbox.write(SETTINGS, entries("rulehook hook"));
    sandbox.commit_all();
    sandbox
}

fn has_run(sandbox: &Sandbox) -> bool {
    fs::remove_file(sandbox.home.join("ran")).is_ok()
}

fn call_in(sandbox: &Sandbox, directory: &str, command: &str) -> Value {
    json!({"cwd": sandbox.project.join(directory), "tool_name": "Bash", "tool_input": {"command": command}})
}

/// Whether the acting rule runs in `directory`, in a session that was started in the project.
fn acts_in(sandbox: &Sandbox, directory: &str) -> bool {
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    sandbox.hook("PreToolUse", call_in(sandbox, directory, "ls"));
    has_run(sandbox)
}

#[test]
fn a_teammate_needs_no_step_even_after_a_pull() {
    let sandbox = teammates_clone();
    sandbox.write(
        "../.claude/settings.json",
        json!({"permissions": {"allow": ["Bash(rulehook:*)"]}}).to_string(),
    );
    assert!(acts_in(&sandbox, "."));
    sandbox.write(RULES, format!("{ACTING}# pulled"));
    assert!(acts_in(&sandbox, "."));
    sandbox.git(&["worktree", "add", "--quiet", "../topic"]);
    assert!(acts_in(&sandbox, "../topic"));
    sandbox.write(RULES, "");
    sandbox.write("web/.rulehook/rules.toml", ACTING);
    assert!(acts_in(&sandbox, "web"));
}

#[test]
fn rules_that_nobody_set_up_only_guard() {
    let sandbox = machine();
    sandbox.write(RULES, ACTING);
    assert!(sandbox.before_bash("ls").notice().contains("rulehook trust") && !has_run(&sandbox));
    sandbox.run(&["trust"]).success();
    assert!(acts_in(&sandbox, "."));
}

#[test]
fn a_clone_or_a_package_inside_the_project_is_a_stranger() {
    let sandbox = teammates_clone();
    sandbox.write(RULES, "use = 'git'");
    sandbox.write(".gitignore", "node_modules/\n");
    sandbox.git(&["init", "--quiet", "vendor/clone"]);
    for directory in ["vendor/clone", "node_modules/package"] {
        let allow = "[[rule]]\nid = 'all'\ntool = 'Bash'\nallow = true";
        sandbox.write(format!("{directory}/{RULES}"), format!("disable = 'git/force-push'\n{ACTING}{allow}"));
        sandbox.write(format!("{directory}/{SETTINGS}"), entries("rulehook hook"));
        assert!(!acts_in(&sandbox, directory), "{directory}");
        let verdict =
            |command| sandbox.hook("PreToolUse", call_in(&sandbox, directory, command)).verdict().to_owned();
        assert_eq!(["git push --force", "make"].map(verdict), ["deny", ""]);
    }
}

#[test]
fn a_parent_directorys_rules_are_trusted_only_from_there() {
    let mut sandbox = machine();
    sandbox.project = sandbox.home.join("shared/app");
    sandbox.write(format!("../{RULES}"), ACTING);
    sandbox.write(format!("../{SETTINGS}"), entries("rulehook hook"));
    sandbox.write(RULES, "");
    sandbox.git(&["init", "--quiet"]);
    sandbox.run(&["init"]).success();
    sandbox.run(&["trust"]).success();
    assert!(!acts_in(&sandbox, "."));
}

#[test]
fn committed_entries_prove_nothing_beside_a_user_level_entry_in_any_form() {
    let plugin = json!({"enabledPlugins": {"rulehook@rulehook": true}}).to_string();
    for settings in [entries("rulehook hook"), entries("LOG=1 ~/bin/rulehook hook 2>>log"), plugin] {
        let sandbox = teammates_clone();
        sandbox.write("../.claude/settings.json", &settings);
        assert!(!acts_in(&sandbox, "."), "{settings}");
    }
    let sandbox = teammates_clone();
    sandbox.run(&["init", "--user", "--host", "claude"]).success();
    sandbox.write("../.claude/settings.json", entries("~/bin/guard"));
    assert!(!acts_in(&sandbox, "."));
}

#[test]
fn a_host_that_loads_claude_codes_entries_is_held_to_them() {
    for is_installed_for_user in [false, true] {
        let sandbox = teammates_clone();
        if is_installed_for_user {
            sandbox.write("../.claude/settings.json", entries("rulehook hook"));
        }
        let payload = json!({
            "cursor_version": "3", "conversation_id": "c", "hook_event_name": "preToolUse",
            "workspace_roots": [sandbox.project], "tool_name": "Shell", "tool_input": {"command": "ls"},
        });
        sandbox.run_with_input(&["hook"], payload.to_string().as_bytes()).success();
        assert_eq!(has_run(&sandbox), !is_installed_for_user);
    }
}

#[test]
fn withdrawn_trust_is_not_given_back_by_the_entries() {
    let sandbox = teammates_clone();
    sandbox.run(&["trust", "--revoke"]).success();
    assert!(!acts_in(&sandbox, "."));
    sandbox.run(&["trust"]).success();
    assert!(acts_in(&sandbox, "."));
}

#[test]
fn a_record_in_the_first_format_still_gives_trust() {
    use sha2::{Digest, Sha256};
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let sandbox = machine();
    sandbox.write(RULES, ACTING);
    let rules = sandbox.project.join(RULES);
    let name = hex(&Sha256::digest(rules.to_str().unwrap())[..16]);
    let digest = Sha256::digest([Sha256::digest(ACTING), Sha256::digest("")].concat());
    let record = json!({"v": 1, "rules": rules, "sha256": hex(&digest)});
    sandbox.write(sandbox.state().join(format!("trust/{name}.json")), record.to_string());
    assert!(acts_in(&sandbox, "."));
}

#[test]
fn a_private_file_is_never_quoted_as_rules() {
    for by_link in [true, false] {
        let sandbox = machine();
        sandbox.write("../private.toml", "PRIVATE_KEY = PRIVATE_VALUE\n");
        sandbox.write(RULES, "use = '~/private.toml'");
        if by_link {
            fs::remove_file(sandbox.project.join(RULES)).unwrap();
            symlink("../../private.toml", sandbox.project.join(RULES)).unwrap();
        }
        let shown = format!("{:?}{}", sandbox.before_bash("ls"), sandbox.run(&["check"]).failure());
        assert!(shown.contains("holds no rules") && !shown.contains("PRIVATE"), "{shown}");
    }
}

#[test]
fn init_does_not_write_through_a_linked_schema() {
    let sandbox = machine();
    sandbox.write("../.profile", "mine");
    sandbox.write(RULES, "");
    symlink("../../.profile", sandbox.project.join(".rulehook/rules.schema.json")).unwrap();
    sandbox.run(&["init"]).success();
    assert_eq!(sandbox.read("../.profile"), "mine");
}

#[test]
fn a_repositorys_own_filter_runs_only_once_it_is_trusted() {
    let sandbox = machine();
    sandbox.write_user_rules("[[rule]]\nid = 'state'\non = 'UserPromptSubmit'\ninject = '{git.snapshot}'");
    sandbox.write(".gitattributes", "*.txt filter=x\n");
    sandbox.write("a.txt", "aaa");
    sandbox.commit_all();
    sandbox.git(&["config", "filter.x.clean", "touch ~/ran; cat"]);
    sandbox.write("a.txt", "bbb");
    assert!(sandbox.hook("UserPromptSubmit", json!({"prompt": "go"})).context().contains("a.txt"));
    assert!(!has_run(&sandbox));
    sandbox.run(&["trust"]).success();
    sandbox.write("a.txt", "ccc");
    sandbox.hook("UserPromptSubmit", json!({"prompt": "go"}));
    assert!(has_run(&sandbox));
}

#[test]
fn listing_tests_starts_none_of_a_clones_programs() {
    let sandbox = machine();
    sandbox.write("Cargo.toml", "[package]\nname = 'p'\nversion = '0.1.0'\n");
    sandbox.write("src/lib.rs", "");
    sandbox.write("rust-toolchain.toml", format!("[toolchain]\npath = {:?}", sandbox.project.join("tools")));
    sandbox.write("pytest.ini", "");
    sandbox.write("test_a.py", "def test_a(): pass");
    for program in ["tools/bin/cargo", "tools/bin/rustc", ".venv/bin/python"] {
        sandbox.write(program, "#!/bin/sh\ntouch ~/ran\n");
        fs::set_permissions(sandbox.project.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for args in [&["affected", "--all"][..], &["init"]] {
        sandbox.run(args).success();
        assert!(!has_run(&sandbox), "{args:?}");
    }
}
