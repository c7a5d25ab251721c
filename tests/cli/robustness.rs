//! Whatever goes wrong, the hook gives the right verdict or a loud refusal.

use std::{fs, thread};

use serde_json::json;

use crate::support::{BINARY, Sandbox, finish};

const DEFAULTS: &str = "use = ['git', 'filesystem', 'secrets', 'self']";
const HARM: &str = "git reset --hard";
const STATE: &str = ".local/state/rulehook";

fn harmful_payload(sandbox: &Sandbox) -> String {
    sandbox.payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": HARM}})).to_string()
}

#[test]
fn many_hooks_at_once_on_a_cold_cache_all_answer_and_all_log() {
    let sandbox = Sandbox::with_rules(DEFAULTS);
    thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| {
                let reply = sandbox.before_bash(HARM);
                assert_eq!((reply.verdict(), reply.notice()), ("deny", ""));
            });
        }
    });
    assert_eq!(sandbox.read(sandbox.home.join(STATE).join("audit.jsonl")).lines().count(), 64);
}

#[test]
fn the_guard_holds_without_a_place_for_state() {
    let sandbox = Sandbox::with_rules(DEFAULTS);
    sandbox.write("../.local", "not a directory");
    sandbox.write("../.cache", "not a directory");
    let reply = sandbox.before_bash(HARM);
    assert!(reply.verdict() == "deny" && reply.notice().contains("audit log"), "{reply:?}");
    assert_eq!(sandbox.before_bash("ls").verdict(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn the_guard_holds_on_a_full_disk() {
    let sandbox = Sandbox::with_rules(DEFAULTS);
    fs::create_dir_all(sandbox.home.join(STATE)).unwrap();
    std::os::unix::fs::symlink("/dev/full", sandbox.home.join(STATE).join("audit.jsonl")).unwrap();
    let reply = sandbox.before_bash(HARM);
    assert!(reply.verdict() == "deny" && reply.notice().contains("audit log"), "{reply:?}");
}

#[test]
fn the_guard_holds_with_a_relative_home_and_without_a_repository() {
    let sandbox = Sandbox::with_rules(&format!(
        "{DEFAULTS}\n[[rule]]\nid = 'tests'\non = 'Stop'\ngate = 'affected-tests'"
    ));
    fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    // Without the variable, the system's own record of the real home would stand in.
    let answer = finish(
        sandbox.command(BINARY).arg("hook").env("HOME", "nowhere"),
        harmful_payload(&sandbox).as_bytes(),
    )
    .success();
    assert!(answer.contains(r#""deny""#), "{answer}");
    assert_eq!(fs::read_dir(&sandbox.project).unwrap().count(), 1);
    assert!(sandbox.hook("Stop", json!({})).notice().contains("Not verified"));
}

#[test]
fn the_guard_holds_without_the_home_variable() {
    let sandbox = Sandbox::with_rules(DEFAULTS);
    let mut hook = sandbox.command(BINARY);
    hook.arg("hook").env_remove("HOME");
    // These keep the hook out of the account's real home.
    for variable in ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR"] {
        hook.env(variable, sandbox.home.join(variable));
    }
    let answer = finish(&mut hook, harmful_payload(&sandbox).as_bytes()).success();
    assert!(answer.contains(r#""deny""#), "{answer}");
}

#[test]
fn state_that_is_cut_short_is_made_anew() {
    let sandbox =
        Sandbox::with_rules(&format!("{DEFAULTS}\n[[rule]]\nid = 'check'\non = 'Stop'\ngate.run = 'exit 1'"));
    sandbox.before_bash("make");
    for file in walkdir::WalkDir::new(sandbox.home.join(STATE))
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file())
    {
        let content = fs::read(file.path()).unwrap();
        fs::write(file.path(), &content[..content.len() / 2]).unwrap();
    }
    assert_eq!(sandbox.before_bash(HARM).verdict(), "deny");
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");
    assert!(sandbox.run(&["log"]).success().contains(HARM));
}

#[test]
fn harm_is_never_let_through_behind_size_or_nesting() {
    let sandbox = Sandbox::with_rules(DEFAULTS);
    let nested = |open: &str, close: &str| format!("{}{HARM}{}", open.repeat(20_000), close.repeat(20_000));
    for command in [
        nested("( ", " )"),
        nested("{ ", "; }"),
        nested("echo $(", ")"),
        nested("sudo ", ""),
        nested("eval ", ""),
        format!("echo {}; {HARM}", "{a,b}".repeat(40)),
        format!("a=xx; {} {HARM}", "a=$a$a;".repeat(64)),
        format!("cat > notes <<'E'\n{}E\n{HARM}", "some text\n".repeat(200_000)),
        format!("{HARM}\nif then fi ("),
    ] {
        assert!(matches!(sandbox.before_bash(&command).verdict(), "deny" | "ask"), "{command:.60}");
    }
}

#[test]
fn secrets_reach_no_file_but_the_kept_contents() {
    let token = format!("ghp_{}", "Zx81".repeat(9));
    let sandbox = Sandbox::with_rules(&format!(
        "{DEFAULTS}\n[[rule]]\nid = 'check'\non = 'Stop'\ngate.run = 'cat key; exit 1'"
    ));
    sandbox.commit_all();
    sandbox.write("key", &token);
    sandbox.hook("UserPromptSubmit", json!({"prompt": format!("use {token}")}));
    sandbox
        .before_bash(&format!("API_TOKEN={token} make && git push --force https://me:{token}@example.com/r"));
    sandbox.before_tool("Write", json!({"file_path": sandbox.project.join(".env"), "content": token}));
    sandbox.hook("Stop", json!({}));
    let log = sandbox.read(sandbox.state().join("audit.jsonl"));
    let masked = "*".repeat(token.len());
    for logged in
        [format!("use ghp_{}", &masked[4..]), format!("API_TOKEN={masked}"), format!("me:{masked}@")]
    {
        assert!(log.contains(&logged), "{logged} is not in {log}");
    }
    for directory in [".local", ".cache"] {
        for file in walkdir::WalkDir::new(sandbox.home.join(directory))
            .into_iter()
            .flatten()
            .filter(|file| file.file_type().is_file())
            .filter(|file| !file.path().parent().unwrap().ends_with("objects"))
        {
            assert!(
                !String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(&token),
                "{}",
                file.path().display()
            );
        }
    }
}

#[test]
fn a_nul_in_a_payload_is_a_character_and_not_unknown_text() {
    for (condition, tool, key) in
        [("content", "Write", "content"), ("field.'tool_input.query'", "WebSearch", "query")]
    {
        let sandbox = Sandbox::with_rules(&format!(
            "[[rule]]\nid = 'r'\ntool = '{tool}'\n{condition} = 'x\\x00y'\ndeny = 'no'\n\
             [[rule]]\nid = 's'\nwrites = '*.txt'\n{condition} = 'secret'\ndeny = 'no'"
        ));
        let reply = |text: &str| sandbox.before_tool(tool, json!({"file_path": "a.txt", key: text}));
        assert_eq!(reply("a\0b").verdict(), "", "{condition}");
        assert_eq!(reply("x\0y").verdict(), "deny", "{condition}");
    }

    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ntouches = '.env'\ndeny = 'no'");
    assert_eq!(sandbox.before_tool("Read", json!({"file_path": ".en\0"})).verdict(), "");
    assert_eq!(sandbox.before_bash("cat .en\0 .en\u{fdd1}").verdict(), "");
    assert_eq!(sandbox.before_bash("cat .en$X").verdict(), "ask");
}

#[test]
fn another_users_home_is_found_in_text_that_does_not_parse() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\nreads = '/root/notes/a'\ndeny = 'no'");
    assert_eq!(sandbox.before_bash("cat ~root/notes/a )").verdict(), "ask");
    assert_eq!(sandbox.before_bash("cat ~bob/notes/a )").verdict(), "");
}
