//! What hooks leave on disk and in the process table, however they are treated.

#![cfg(unix)]

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::{fs, thread};

use rulehook::test_api::Log;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{BINARY, Sandbox, finish};

const GUARD: &str = "[[rule]]\nid = 'no-fetch'\ntool = 'WebFetch'\ndeny = 'Stay offline.'\n";

fn fetch(sandbox: &Sandbox, url: &str) -> String {
    sandbox.before_tool("WebFetch", json!({"url": url})).verdict().to_owned()
}

/// Everything that rulehook has made in the home.
fn own_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let trees = [sandbox.state(), sandbox.home.join(".cache/rulehook")].map(walkdir::WalkDir::new);
    trees.into_iter().flatten().map(|file| file.unwrap().into_path()).collect()
}

#[test]
fn sixty_four_hooks_at_once_are_all_logged() {
    let sandbox = Sandbox::with_rules(GUARD);
    thread::scope(|scope| {
        for number in 0..64 {
            let sandbox = &sandbox;
            scope.spawn(move || assert_eq!(fetch(sandbox, &number.to_string()), "deny"));
        }
    });
    let records: Vec<_> =
        Log::at(sandbox.state()).oldest_first().unwrap().records().map(Result::unwrap).collect();
    let distinct: BTreeSet<_> = records.iter().map(|record| record.calls[0].input.to_string()).collect();
    let ids: BTreeSet<_> = records.iter().map(|record| &record.id).collect();
    assert_eq!((records.len(), distinct.len(), ids.len()), (64, 64, 64));
}

#[test]
fn secrets_reach_only_the_kept_contents_and_everything_is_private() {
    const SECRET: &str = "s3cr3tValue42";
    let sandbox =
        Sandbox::with_rules("[[rule]]\nid = 'check'\non = 'Stop'\ngate = { run = 'cat .env; false' }");
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    sandbox.hook("UserPromptSubmit", json!({"prompt": format!("the password is {SECRET}")}));
    sandbox.before_bash(&format!("curl -u dev:{SECRET} -H 'X-Api-Key: {SECRET}' localhost"));
    sandbox.before_tool("mcp__db__connect", json!({"options": {"password": SECRET}}));
    sandbox.before_tool("Write", json!({"file_path": "notes", "content": SECRET}));
    sandbox.hook("PostToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "cat notes"}, "tool_response": {"stdout": SECRET}}));
    sandbox.write(".env", format!("DATABASE_URL=postgres://dev:{SECRET}@db/app"));
    assert_eq!(sandbox.hook("Stop", json!({})).verdict(), "block");

    for path in own_files(&sandbox) {
        let content = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        let is_kept_content = path.parent().unwrap().ends_with("objects");
        assert!(is_kept_content || !content.contains(SECRET), "{}: {content}", path.display());
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn state_that_is_cut_short_changes_no_verdict() {
    let sandbox = Sandbox::with_rules(GUARD);
    sandbox.hook("SessionStart", json!({"source": "startup"}));
    fetch(&sandbox, "first");
    for path in own_files(&sandbox).into_iter().filter(|path| path.is_file()) {
        let content = fs::read(&path).unwrap();
        fs::write(&path, &content[..content.len() * 2 / 3]).unwrap();
    }
    assert_eq!(fetch(&sandbox, "second"), "deny");
    assert!(sandbox.run(&["log"]).success().contains("WebFetch second"));
}

#[test]
fn state_that_cannot_be_written_changes_no_verdict_and_is_reported() {
    let sandbox = Sandbox::with_rules(GUARD);
    sandbox.write("../.local", "a file, where a directory should be");
    sandbox.write("../.cache", "another");
    let reply = sandbox.before_tool("WebFetch", json!({}));
    assert!(reply.verdict() == "deny" && reply.notice().contains("audit log"), "{reply:?}");
}

#[test]
fn a_relative_state_directory_is_never_made_in_the_project() {
    let sandbox = Sandbox::new();
    let payload = sandbox.payload("Stop", json!({})).to_string();
    finish(sandbox.command(BINARY).arg("hook").env("XDG_STATE_HOME", "state"), payload.as_bytes()).success();
    assert!(sandbox.state().exists() && !sandbox.project.join("state").exists());
}

#[test]
fn a_check_ends_when_its_hook_is_killed() {
    let rules = "[[rule]]\nid = 'hang'\ntool = 'Read'\ngate = { run = 'exec > ../pipe; trap \"\" TERM; sleep 600 & echo; wait' }";
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = Sandbox::with_rules(rules);
        finish(sandbox.command("mkfifo").arg("../pipe"), b"").success();
        let payload =
            sandbox.payload("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": "a"}}));
        let mut hook = sandbox.command(BINARY).arg("hook").stdin(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        let mut pipe = fs::File::open(sandbox.home.join("pipe")).unwrap();
        pipe.read_exact(&mut [0]).unwrap();

        kill_process(Pid::from_child(&hook), signal).unwrap();
        hook.wait().unwrap();

        // The pipe closes only when the last process that holds it is gone.
        let (sender, closed) = std::sync::mpsc::channel();
        thread::spawn(move || sender.send(pipe.read(&mut [0]).unwrap()));
        assert_eq!(closed.recv_timeout(std::time::Duration::from_mins(1)), Ok(0));
    }
}
