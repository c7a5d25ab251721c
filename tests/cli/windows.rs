//! The main job on Windows, with rulehook's files where Windows keeps them.

use serde_json::{Value, json};

use crate::support::{BINARY, Ran, Reply, Sandbox, finish};

const GATE: &str = "\n[[rule]]\nid = 'same'\non = 'Stop'\ngate.run = 'git diff --no-index expected file'\n\
                    [[rule]]\nid = 'list'\non = 'PostToolUse'\nwrites = '*.txt'\nrun = 'echo {file}>>..\\written'\n";

fn run(sandbox: &Sandbox, arguments: &[&str], input: &str) -> Ran {
    let mut command = sandbox.command(BINARY);
    for kind in ["CONFIG", "STATE", "CACHE"] {
        command.env_remove(format!("XDG_{kind}_HOME"));
    }
    finish(command.args(arguments), input.as_bytes())
}

fn hook(sandbox: &Sandbox, event: &str, fields: Value) -> Reply {
    let answer = run(sandbox, &["hook"], &sandbox.payload(event, fields).to_string()).success();
    Reply(serde_json::from_str(&answer).unwrap_or_default())
}

fn call(tool: &str, input: Value) -> Value {
    json!({"tool_name": tool, "tool_input": input, "tool_use_id": "call"})
}

#[test]
fn from_init_to_uninstall() {
    let sandbox = Sandbox::with_files(&[("expected", ""), ("file", ""), (".gitignore", ".env\n")]);
    sandbox.write(".env", "TOKEN=hunter2hunter2");
    let said = run(&sandbox, &["init", "--host", "claude"], "").success();
    assert!(said.contains(".claude/settings") && !said.contains('\\'), "{said}");
    sandbox.write(".rulehook/rules.toml", sandbox.read(".rulehook/rules.toml") + GATE);
    run(&sandbox, &["trust"], "").success();
    sandbox.commit_all();
    sandbox.write("notes.md", "A day's work.");
    hook(&sandbox, "UserPromptSubmit", json!({"prompt": "Tidy up."}));

    let native = sandbox.project.display().to_string();
    let in_git_bash = format!("/{}{}", native[..1].to_lowercase(), native[2..].replace('\\', "/"));
    for (tool, command, verdict) in [
        ("PowerShell", "git.exe reset --hard".to_owned(), "deny"),
        ("PowerShell", r"Get-Content .\.ENV".to_owned(), "ask"),
        ("PowerShell", format!("type {native}\\.env::$DATA").replace('$', "`$"), "ask"),
        ("PowerShell", format!("Remove-Item -Recurse -Force {native}"), "deny"),
        ("PowerShell", r"Get-ChildItem .\src".to_owned(), ""),
        ("Bash", format!("cat {in_git_bash}/.env"), "ask"),
        ("Bash", format!("cat {in_git_bash}/file"), ""),
    ] {
        let reply = hook(&sandbox, "PreToolUse", call(tool, json!({"command": command})));
        assert_eq!(reply.verdict(), verdict, "{command}: {reply:?}");
    }

    let tidy = call("PowerShell", json!({"command": r".\tidy.exe"}));
    hook(&sandbox, "PreToolUse", tidy.clone());
    std::fs::remove_file(sandbox.project.join("notes.md")).unwrap();
    sandbox.write("file", "wrong");
    let after = hook(&sandbox, "PostToolBatch", json!({"tool_calls": [tidy]}));
    assert!(after.context().contains(" M file") && after.notice().contains("rulehook undo"), "{after:?}");
    assert_eq!(hook(&sandbox, "Stop", json!({})).verdict(), "block");

    run(&sandbox, &["undo"], "").success();
    assert_eq!([sandbox.read("notes.md"), sandbox.read("file")], ["A day's work.", ""]);
    assert_eq!(hook(&sandbox, "Stop", json!({})).verdict(), "");

    sandbox.write("a b.txt", "");
    hook(&sandbox, "PostToolUse", call("Write", json!({"file_path": "a b.txt", "content": ""})));
    assert_eq!(sandbox.read("../written").trim_end(), format!("\"{native}\\a b.txt\""));

    assert!(sandbox.home.join(r"AppData\rulehook\state\audit.jsonl").exists());
    run(&sandbox, &["uninstall"], "").success();
    assert!(!sandbox.project.join(".claude").exists());
}
