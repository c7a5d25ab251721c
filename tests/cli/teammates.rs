//! Committed entries, as teammates meet them: without the binary, with the plugin, or written by 0.1.0.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, assert_current, finish};

const FILES: [&str; 5] = [
    ".claude/settings.json",
    ".codex/hooks.json",
    ".github/hooks/rulehook.json",
    ".gemini/settings.json",
    ".cursor/hooks.json",
];
#[cfg(unix)]
const HOSTS: &str = "--host=claude,codex,copilot,gemini,cursor";

/// The entries in `file` on the event called `wire`, whatever its case.
fn entries(sandbox: &Sandbox, file: &str, wire: &str) -> Vec<Value> {
    let settings: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    let (_, items) =
        settings["hooks"].as_object().unwrap().iter().find(|it| it.0.eq_ignore_ascii_case(wire)).unwrap();
    items.as_array().unwrap().iter().map(|item| item.pointer("/hooks/0").unwrap_or(item).clone()).collect()
}

/// A project with the files that 0.1.0 wrote.
fn set_up_by_first_release(variant: &str) -> Sandbox {
    let sandbox = Sandbox::with_rules("use = ['git']");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/entries-0.1.0");
    for (file, host) in FILES.iter().zip(["claude", "codex", "copilot", "gemini", "cursor"]) {
        let mut paths =
            [variant, ""].into_iter().map(|variant| fixtures.join(format!("{host}{variant}.json")));
        sandbox.write(file, paths.find_map(|path| std::fs::read(path).ok()).unwrap());
    }
    sandbox
}

#[cfg(unix)]
#[test]
fn each_hint_speaks_only_where_the_binary_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", HOSTS]).success();
    for file in FILES {
        let hint = entries(&sandbox, file, "SessionStart").pop().unwrap();
        let command = hint.get("command").unwrap_or(&hint["bash"]).as_str().unwrap();
        assert_eq!(finish(sandbox.command("/bin/sh").args(["-c", command]), b"").success(), "", "{file}");
        let said =
            finish(sandbox.command("/bin/sh").args(["-c", command]).env("PATH", "/nowhere"), b"").success();
        assert!(
            serde_json::from_str::<Value>(&said).is_ok() && said.contains("Install it"),
            "{file}: {said}"
        );
    }
}

#[test]
fn the_first_releases_entries_stay_current_and_sync_updates_them() {
    let sandbox = set_up_by_first_release("");
    sandbox.run(&["check"]).success();
    assert!(sandbox.run(&["doctor"]).stdout.contains("no allowance for a teammate"));
    let approved = entries(&sandbox, FILES[1], "PreToolUse");

    sandbox.run(&["sync"]).success();

    assert!(!sandbox.run(&["doctor"]).stdout.contains("no allowance for a teammate"));
    assert_eq!(entries(&sandbox, FILES[1], "PreToolUse"), approved);
    for (file, wire) in [(FILES[0], "PreToolUse"), (FILES[2], "preToolUse"), (FILES[3], "BeforeTool")] {
        let updated = entries(&sandbox, file, wire);
        assert!(matches!(&updated[..], [entry] if entry.to_string().contains("exit 0")), "{updated:?}");
    }
    sandbox.run(&["uninstall"]).success();
    assert!(FILES.iter().all(|file| !sandbox.project.join(file).exists()));
}

#[test]
fn the_first_releases_strict_entries_stay_strict() {
    let sandbox = set_up_by_first_release("-strict");
    for _ in 0..2 {
        sandbox.run(&["sync"]).success();
        for (file, wire) in [(FILES[0], "PreToolUse"), (FILES[2], "preToolUse"), (FILES[3], "BeforeTool")] {
            assert!(!entries(&sandbox, file, wire)[0].to_string().contains("exit 0"), "{file}");
        }
    }
}

#[test]
fn a_fallback_entry_answers_unless_a_working_plain_one_does() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ncommand = 'ls'\ndeny = 'No.'");
    let answers = || {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": "ls"}});
        let payload = sandbox.payload("PreToolUse", call).to_string();
        let ran =
            finish(sandbox.command(BINARY).arg("hook").env("RULEHOOK_FALLBACK", "1"), payload.as_bytes());
        ran.success().contains("No.")
    };
    assert!(answers());
    sandbox.write(FILES[0], sandbox.run(&["sync", "--print", "--host=claude"]).success());
    assert!(!answers());
    sandbox.write(FILES[0], sandbox.read(FILES[0]).replacen('{', r#"{"model": 7,"#, 1));
    assert!(answers(), "the client skips this file");
}

#[test]
fn the_plugins_entries_are_current() {
    assert_current("packaging/plugin/hooks.json", &rulehook::test_api::plugin_hooks());
}

#[test]
fn a_fresh_clone_gets_the_schema_from_sync() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).success();
    let schema = sandbox.project.join(".rulehook/rules.schema.json");
    std::fs::remove_file(&schema).unwrap();
    sandbox.run(&["sync"]).success();
    assert!(schema.exists());
}

#[test]
fn a_script_that_rulehook_did_not_write_is_left_alone() {
    let sandbox = Sandbox::new();
    let file = ".opencode/plugins/rulehook.js";
    sandbox.write(file, "// My own rulehook wrapper.\n");
    assert!(sandbox.run(&["init", "--host=opencode"]).failure().contains("rulehook.js"));
    sandbox.run(&["uninstall"]).success();
    assert_eq!(sandbox.read(file), "// My own rulehook wrapper.\n");
}

#[test]
fn gemini_is_set_up_where_its_variable_moves_it() {
    let sandbox = Sandbox::new();
    let moved = sandbox.home.join("moved");
    let mut init = sandbox.command(BINARY);
    finish(init.args(["init", "--user", "--host=gemini"]).env("GEMINI_CLI_HOME", &moved), b"").success();
    assert!(moved.join(".gemini/settings.json").exists());
}
