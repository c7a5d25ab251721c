//! Conditions on the repository and the session, through the real hook and real git.

#![cfg(unix)]

mod against_git;
mod commit_gate;
mod observe;
mod repository;
mod session;

use serde_json::json;

use crate::support::{Reply, Sandbox, finish};

/// A repository on `main` with a branch `topic`, whose only rule is `rule`.
fn project(rule: &str) -> Sandbox {
    let rules = format!("[[rule]]\nid = 'rule'\n{rule}\n");
    let sandbox = Sandbox::with_files(&[
        (".rulehook/rules.toml", &rules),
        (".gitignore", "*.log\n"),
        ("a.py", "a\n"),
        ("src/b.py", "b\n"),
        ("notes.md", "notes\n"),
    ]);
    sandbox.git(&["branch", "topic"]);
    sandbox
}

#[track_caller]
fn shell(sandbox: &Sandbox, text: &str) {
    finish(sandbox.command("bash").args(["-ec", text]), b"").success();
}

#[track_caller]
fn answers(sandbox: &Sandbox, verdict: &str, commands: &[&str]) {
    for command in commands {
        let reply = sandbox.before_bash(command);
        assert_eq!(reply.verdict(), verdict, "{command}: {}", reply.0);
    }
}

fn prompt(sandbox: &Sandbox, text: &str) {
    sandbox.hook("UserPromptSubmit", json!({"prompt": text}));
}

fn write(sandbox: &Sandbox, path: &str, content: &str) {
    sandbox.before_tool("Write", json!({"file_path": sandbox.project.join(path), "content": content}));
    sandbox.write(path, content);
}

fn stop(sandbox: &Sandbox) -> Reply {
    sandbox.hook("Stop", json!({}))
}
