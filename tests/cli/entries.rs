//! `init`, `sync` and `uninstall`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{BINARY, Sandbox, finish};

const SHARED: &str = ".claude/settings.json";
const PERSONAL: &str = ".claude/settings.local.json";
const RULES: &str = ".rulehook/rules.toml";
const EVERY_HOST: &str = "--host=claude,codex,copilot,gemini,cursor,vscode,opencode";

/// Every file and directory in the project, `.git` included.
fn tree(sandbox: &Sandbox) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = WalkDir::new(&sandbox.project).into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

fn settings(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&sandbox.run(&[args, &["--json"]].concat()).success()).unwrap()
}

#[test]
fn init_alone_turns_the_guard_on_and_is_safe_to_repeat() {
    let sandbox = Sandbox::new();
    let said = sandbox.run(&["init"]).success();
    assert!([RULES, SHARED, PERSONAL, "Try next"].iter().all(|part| said.contains(part)), "{said}");
    assert_eq!(sandbox.before_bash("git status && git reset --hard").verdict(), "deny");
    assert_eq!(sandbox.read(".rulehook/rules.schema.json"), sandbox.run(&["schema"]).success());
    sandbox.run(&["check"]).success();

    let first = tree(&sandbox);
    assert!(!sandbox.run(&["init"]).success().contains("created"));
    assert_eq!(tree(&sandbox), first);
}

#[test]
fn personal_files_stay_out_of_git() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).success();
    sandbox.write(".rulehook/rules.local.toml", "");
    let untracked = sandbox.git(&["status", "--short", "--untracked-files"]);
    assert!(
        untracked.contains(SHARED) && !untracked.contains(".local.") && !untracked.contains("schema"),
        "{untracked}"
    );
}

#[test]
fn only_personal_entries_fail_closed_unless_strict_and_only_before_tools() {
    let sandbox = Sandbox::new();
    let on_failure =
        |path, event: &str| settings(&sandbox, path)["hooks"][event][0]["hooks"][0]["onFailure"].clone();
    sandbox.run(&["init"]).success();
    assert_eq!(on_failure(PERSONAL, "PreToolUse"), "block");
    assert_eq!([on_failure(PERSONAL, "Stop"), on_failure(SHARED, "PreToolUse")], [Value::Null, Value::Null]);

    sandbox.run(&["init", "--strict"]).success();
    sandbox.run(&["sync"]).success();
    sandbox.run(&["check"]).success();
    assert_eq!(on_failure(SHARED, "PreToolUse"), "block");
    sandbox.run(&["sync", "--strict=false"]).success();
    assert_eq!(on_failure(SHARED, "PreToolUse"), Value::Null);
}

#[test]
fn init_finds_the_hosts_in_use_and_works_from_a_subdirectory() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursorrules", "");
    sandbox.write("deploy/notes.md", "");
    sandbox.write(sandbox.home.join(".codex/sessions/rollout.jsonl"), "");
    // Neither of these shows that the agent is used.
    sandbox.write(".github/copilot-instructions.md", "");
    sandbox.write(sandbox.home.join(".gemini/settings.json"), "{}");
    let mut init = sandbox.command(BINARY);
    let said = finish(init.arg("init").current_dir(sandbox.project.join("deploy")), b"").success();
    assert!(said.contains("/hooks") && said.contains("--host gemini"), "{said}");
    assert_eq!(report(&sandbox, &["init"])["hosts"], json!(["codex", "cursor"]));
}

#[test]
fn init_says_when_rulehook_is_not_on_path() {
    let sandbox = Sandbox::new();
    let said = finish(sandbox.command(BINARY).arg("init").env("PATH", &sandbox.home), b"").success();
    assert!(said.contains("not on PATH"), "{said}");
}

#[test]
fn init_keeps_the_rules_it_finds_and_trusts_only_its_own() {
    let rules = "[[rule]]\nid = 'hello'\non = 'SessionStart'\ninject = 'Hello.'\n";
    let sandbox = Sandbox::with_rules(rules).without_blanket_trust();
    sandbox.run(&["init", "--user"]).success();
    assert!(sandbox.run(&["init"]).success().contains("rulehook trust"));
    assert_eq!(sandbox.read(RULES), rules);
    assert_eq!(sandbox.hook("SessionStart", json!({})).context(), "");

    fs::remove_file(sandbox.project.join(RULES)).unwrap();
    assert!(!sandbox.run(&["init"]).success().contains("rulehook trust"));
    assert!(!sandbox.run(&["doctor"]).success().contains("not trusted"));
}

#[test]
fn uninstall_undoes_init_to_the_byte() {
    let foreign = "\u{feff}{\r\n\t\"env\": {\"A\": \"é\"},\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"x\"}]}]}\r\n}";
    for files in [
        &[][..],
        &[(RULES, "use = ['git']")],
        &[(SHARED, foreign), (PERSONAL, ""), (".codex/hooks.json", "{\"hooks\": {}}\n")],
        &[
            (".gemini/settings.json", "{\n  // mine\n}\n"),
            (".cursor/hooks.json", "{\"version\": 1}"),
            (".github/x", ""),
        ],
    ] {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        fs::create_dir_all(sandbox.project.join(".cursor")).unwrap();
        let before = tree(&sandbox);
        sandbox.run(&["init", EVERY_HOST]).success();
        sandbox.run(&["check"]).success();
        sandbox.run(&["sync", "--strict"]).success();
        sandbox.run(&["uninstall"]).success();
        assert!(tree(&sandbox) == before, "{files:?}");
    }
}

#[test]
fn uninstall_spares_what_was_edited_since_and_other_hosts() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--host=claude,codex"]).success();
    sandbox.write(SHARED, sandbox.read(SHARED).replacen('{', "{\n  \"model\": \"opus\",", 1));
    sandbox.run(&["uninstall", "--host=claude"]).success();
    assert_eq!(sandbox.read(SHARED), "{\n  \"model\": \"opus\"\n}\n");
    assert!(sandbox.project.join(RULES).exists() && sandbox.project.join(".codex/hooks.json").exists());

    sandbox.write(RULES, "use = ['git']\n");
    assert!(sandbox.run(&["uninstall"]).success().contains("Your rules stay"));
    assert_eq!(sandbox.read(RULES), "use = ['git']\n");
}

#[test]
fn user_level_entries_come_and_go_without_touching_the_project() {
    let sandbox = Sandbox::new();
    let before = tree(&sandbox);
    let written = report(&sandbox, &["init", "--user", EVERY_HOST]);
    assert!(sandbox.home.join(".copilot/hooks/rulehook.json").exists());
    assert_eq!(sandbox.before_bash("git reset --hard").verdict(), "deny");
    sandbox.run(&["sync"]).success();
    assert!(tree(&sandbox) == before);

    sandbox.run(&["uninstall", "--user"]).success();
    for file in written["files"].as_array().unwrap() {
        assert!(!PathBuf::from(file["path"].as_str().unwrap()).parent().unwrap().exists(), "{file}");
    }
}

#[test]
fn settings_that_do_not_parse_stop_init_before_it_writes_anything() {
    for (text, cause) in [
        (&b"{\n  \"a\": 1,\n}"[..], "line 2"),
        (b"{} // note", "Comments"),
        (b"{\"hooks\": []}", "`hooks` is not an object"),
        (b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` is not a list"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(PERSONAL, text);
        let before = tree(&sandbox);
        let said = sandbox
            .run(&["init"])
            .failure()
            .replace("│", "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(said.contains("settings.local.json") && said.contains(cause), "{said}");
        assert!(tree(&sandbox) == before);
    }
}

#[test]
fn a_byte_order_mark_is_kept_with_a_warning_where_the_host_chokes_on_it() {
    for (host, file, warned) in [("claude", SHARED, false), ("codex", ".codex/hooks.json", true)] {
        let sandbox = Sandbox::new();
        sandbox.write(file, "\u{feff}{}");
        assert_eq!(sandbox.run(&["init", "--host", host]).success().contains("byte order mark"), warned);
        assert!(sandbox.read(file).starts_with('\u{feff}'));
    }
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    let real = sandbox.home.join("dot files/настройки.json");
    sandbox.write(&real, "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.project.join(".claude")).unwrap();
    symlink(&real, sandbox.project.join(SHARED)).unwrap();
    for (command, installed) in [("init", true), ("uninstall", false)] {
        sandbox.run(&[command]).success();
        assert_eq!(sandbox.read(&real).contains("rulehook hook"), installed);
        assert!(sandbox.project.join(SHARED).is_symlink());
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_rare_event_needs_sync_even_in_nested_rules() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).success();
    sandbox.write(RULES, "[[rule]]\nid = 'r'\non = 'ConfigChange'\ndeny = 'No.'\n");
    sandbox.write("web/.rulehook/rules.toml", "[[rule]]\nid = 'n'\non = 'CwdChanged'\nnotify = 'Moved.'\n");
    assert!(sandbox.run(&["check"]).failure().contains("out of date for ConfigChange"));
    sandbox.run(&["sync"]).success();
    sandbox.run(&["check"]).success();
    assert!(settings(&sandbox, SHARED)["hooks"]["CwdChanged"].is_array());
}

#[test]
fn a_judge_becomes_an_entry_and_a_local_one_stays_personal() {
    let judge = |id: &str| format!("[[rule]]\nid = '{id}'\non = 'Stop'\njudge = 'Is \"{id}\" done?'\n");
    let sandbox = Sandbox::with_rules(&judge("shared"));
    sandbox.write(".rulehook/rules.local.toml", judge("mine"));
    sandbox.run(&["sync"]).success();
    sandbox.run(&["check"]).success();
    let entry = &settings(&sandbox, SHARED)["hooks"]["Stop"][1]["hooks"][0];
    assert_eq!((&entry["type"], &entry["prompt"]), (&json!("prompt"), &json!("Is \"shared\" done?")));
    assert!(sandbox.read(PERSONAL).contains("mine") && !sandbox.read(SHARED).contains("mine"));

    sandbox.write(RULES, "");
    sandbox.run(&["check"]).failure();
    sandbox.run(&["sync"]).success();
    assert!(!sandbox.read(SHARED).contains("prompt\""));
}

#[test]
fn print_gives_the_entries_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let before = tree(&sandbox);
    let printed: Value =
        serde_json::from_str(&sandbox.run(&["sync", "--print", "--host=cursor", "--strict"]).success())
            .unwrap();
    assert_eq!(
        (&printed["version"], &printed["hooks"]["preToolUse"][0]["failClosed"]),
        (&json!(1), &json!(true))
    );
    assert!(tree(&sandbox) == before);
}

#[test]
fn sync_writes_nothing_where_there_are_neither_rules_nor_entries() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["sync"]).failure().contains("rulehook init"));
    assert!(!sandbox.project.join(".claude").exists());
}

#[test]
fn stop_entries_without_a_status_message_stay_current_and_keep_their_approval() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--host", "claude,codex"]).success();
    let files = [".claude/settings.json", ".codex/hooks.json"];
    let settings = |file: &str| serde_json::from_str::<serde_json::Value>(&sandbox.read(file)).unwrap();
    let has_status = |file: &str| settings(file)["hooks"]["Stop"][0]["hooks"][0]["statusMessage"].is_string();
    for file in files {
        assert!(has_status(file), "{file}");
        let mut old = settings(file);
        old["hooks"]["Stop"][0]["hooks"][0].as_object_mut().unwrap().remove("statusMessage");
        sandbox.write(file, old.to_string());
    }
    assert!(!sandbox.run(&["check"]).success().contains("out of date"));

    sandbox.run(&["sync"]).success();

    assert_eq!(files.map(has_status), [true, false]);
    sandbox.run(&["uninstall"]).success();
    assert!(files.iter().all(|file| !sandbox.project.join(file).exists()));
}
