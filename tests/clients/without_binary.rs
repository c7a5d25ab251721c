//! A teammate who has the committed entries and no rulehook.

use std::fs;

use crate::session::{Run, Session, project, shell};
use crate::support::Sandbox;

const HINT: &str = "rulehook is not on PATH";

/// Runs `client` in a fresh clone of a project set up for `hosts`. Tells whether both of its calls ran.
fn work(client: &str, hosts: &str, strict: bool) -> (bool, Run) {
    let sandbox: Sandbox = project(hosts, "use = ['git']");
    sandbox.run(&["sync", &format!("--strict={strict}")]).success();
    let _ = fs::remove_file(sandbox.project.join(".claude/settings.local.json"));
    let turns = ["touch one", "touch two"].map(|command| shell(client, command));
    let run = Session::new(client, &sandbox, &turns).without_rulehook_on_path().run_to_any_end();
    (["one", "two"].iter().all(|name| sandbox.project.join(name).exists()), run)
}

#[test]
#[ignore = "needs the real clients"]
fn every_client_works_on_and_gives_one_hint() {
    for (client, hosts) in [
        ("claude", "claude"),
        ("codex", "codex"),
        ("gemini", "gemini"),
        ("opencode", "opencode"),
        ("copilot", "copilot"),
        ("copilot", "claude"),
        ("copilot", "claude,copilot"),
    ] {
        let (has_worked, run) = work(client, hosts, false);
        assert!(has_worked, "{client} with {hosts}: {}", run.output);
        let hints = run.output.lines().filter(|line| line.contains(HINT)).count();
        // Headless, Codex prints no notice, and Gemini prints each one twice.
        let expected = match client {
            "codex" => 0,
            "gemini" => 2,
            _ => 1,
        };
        assert_eq!(hints, expected, "{client} with {hosts}: {}", run.output);
    }
}

#[test]
#[ignore = "needs the real clients"]
fn strict_entries_refuse_the_calls() {
    for client in ["claude", "gemini", "opencode", "copilot"] {
        let (has_worked, run) = work(client, client, true);
        assert!(!has_worked, "{client}: {}", run.output);
    }
}
