//! A gate answers for the session's own edits, wherever and whenever they were made.

#![cfg(unix)]

use std::fs;

use serde_json::{Value, json};

use crate::support::{Reply, Sandbox};

/// The check fails, and shows why, if any `.txt` file says "bad".
const CHECK: &str = "echo >> ~/runs; ! grep -r --include=*.txt bad .";
const LINES: &str = "one\n\n\n\n\n\n\ntwo\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::with_rules(&format!(
        "[[rule]]\nid = 'tests'\non = 'Stop'\ngate = 'affected-tests'\n\
         [[rule]]\nid = 'commit'\ncommand = 'git commit'\ngate = {{ run = '{CHECK}' }}\n\
         [[tests.map]]\npaths = ['*.txt']\nrun = 'sh check'\n"
    ));
    sandbox.write("check", CHECK);
    sandbox.write("a.txt", LINES);
    sandbox.write("../runs", "");
    sandbox.commit_all();
    sandbox
}

fn command_gate() -> String {
    format!("[[rule]]\nid = 'a'\non = 'Stop'\ngate = {{ run = '{CHECK}' }}")
}

struct Agent<'a> {
    sandbox: &'a Sandbox,
    session: &'a str,
}

impl<'a> Agent<'a> {
    fn start(sandbox: &'a Sandbox, session: &'a str, source: &str) -> Self {
        let agent = Self { sandbox, session };
        agent.send("SessionStart", json!({"source": source}));
        agent.prompt();
        agent
    }

    fn send(&self, event: &str, mut fields: Value) -> Reply {
        fields["session_id"] = self.session.into();
        self.sandbox.hook(event, fields)
    }

    fn prompt(&self) {
        self.send("UserPromptSubmit", json!({"prompt": "go"}));
    }

    fn write(&self, path: &str, content: &str) {
        let input = json!({"file_path": self.sandbox.project.join(path), "content": content});
        self.send("PreToolUse", json!({"tool_name": "Write", "tool_input": input}));
        self.sandbox.write(path, content);
    }

    fn announce(&self, command: &str) -> Reply {
        self.send("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}))
    }

    fn end_batch(&self) {
        self.send("PostToolBatch", json!({"tool_calls": []}));
    }

    fn stop(&self) -> Reply {
        self.send("Stop", json!({}))
    }

    /// Stops, and gives the changes that the gate was given.
    fn changes_at_stop(&self) -> Value {
        self.stop();
        let log = self.sandbox.read(self.sandbox.state().join("audit.jsonl"));
        let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
        last["hits"][0]["result"]["changed"].clone()
    }
}

/// Commits `content` as `a.txt` on the branch `upstream`.
fn push_upstream(sandbox: &Sandbox, content: &str) {
    sandbox.git(&["switch", "-qc", "upstream"]);
    sandbox.write("a.txt", content);
    sandbox.commit_all();
    sandbox.git(&["switch", "-q", "main"]);
}

#[test]
fn an_edit_stays_pending_across_prompts_clearing_and_forks() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "first", "startup");
    agent.write("a.txt", "bad");
    agent.prompt();
    assert_eq!(agent.stop().verdict(), "block");
    for source in ["clear", "fork"] {
        assert_eq!(Agent::start(&sandbox, source, source).stop().verdict(), "block");
    }
    assert_eq!(Agent::start(&sandbox, "new", "startup").stop().0, json!({}));
}

#[test]
fn a_pass_clears_what_is_pending_and_the_users_edits_never_are() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("b.txt", "good");
    assert_eq!(agent.changes_at_stop(), json!(["b.txt"]));
    sandbox.write("users.txt", "good");
    agent.prompt();
    agent.write("c.txt", "good");
    assert_eq!(agent.changes_at_stop(), json!(["c.txt"]));
}

#[test]
fn after_giving_up_a_turn_that_only_reads_is_free_and_the_edit_stays_pending() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("a.txt", "bad");
    assert!((0..3).all(|_| agent.stop().verdict() == "block"));
    let notice = agent.stop().notice().to_owned();
    assert!(notice.contains("rulehook explain") && !notice.contains('\n'), "{notice}");
    agent.prompt();
    assert_eq!(agent.stop().0, json!({}));
    agent.write("notes.md", "");
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn what_a_merge_brings_is_not_the_agents_but_its_own_commit_in_the_same_call_is() {
    let sandbox = project();
    push_upstream(&sandbox, "bad");
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.announce("./sync");
    sandbox.write("own.md", "");
    sandbox.commit_all();
    sandbox.git(&["merge", "-q", "--no-edit", "upstream"]);
    assert_eq!(agent.changes_at_stop(), json!(["own.md"]));
}

#[test]
fn a_failure_pulled_into_a_file_that_the_agent_edited_is_old() {
    let sandbox = project();
    sandbox.write(".rulehook/rules.toml", command_gate());
    sandbox.commit_all();
    push_upstream(&sandbox, &LINES.replace("two", "bad"));
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("a.txt", &LINES.replace("one", "mine"));
    agent.end_batch();
    agent.announce("git rebase --autostash upstream");
    sandbox.git(&["rebase", "-q", "--autostash", "upstream"]);
    assert_eq!(agent.stop().verdict(), "");
    agent.write("a.txt", &LINES.replace("two", "bad").replace("one", "bad too"));
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn an_edit_survives_a_switch_away_and_back() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    sandbox.git(&["switch", "-qc", "work"]);
    agent.write("a.txt", "bad");
    sandbox.commit_all();
    for branch in ["main", "work"] {
        agent.end_batch();
        agent.announce("git switch -");
        sandbox.git(&["switch", "-q", branch]);
    }
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn a_session_that_wrote_notes_is_not_blamed_for_another_sessions_edit() {
    let sandbox = project();
    let [writer, breaker] = ["writer", "breaker"].map(|name| Agent::start(&sandbox, name, "startup"));
    writer.announce("./make-notes");
    sandbox.write("notes.md", "");
    breaker.write("a.txt", "bad");
    assert_eq!(writer.changes_at_stop(), json!(["notes.md"]));
    assert_eq!(breaker.stop().verdict(), "block");
}

#[test]
fn gates_check_the_worktree_that_was_written_in() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    sandbox.git(&["worktree", "add", "-q", "../wt"]);
    agent.write("../wt/a.txt", "bad");
    assert_eq!(agent.announce("cd ../wt && git commit -am x").verdict(), "deny");
    assert_eq!(agent.announce("git -C ../wt commit -am x").verdict(), "deny");
    assert_eq!(agent.announce("git commit -am x").verdict(), "");
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn edits_that_git_status_does_not_show_are_tested() {
    let hidings: [fn(&Sandbox); 3] = [
        |sandbox| _ = sandbox.git(&["init", "-q", "lib"]),
        |sandbox| sandbox.write(".gitignore", "lib"),
        |sandbox| {
            sandbox.commit_all();
            sandbox.git(&["update-index", "--assume-unchanged", "lib/b.txt"]);
        },
    ];
    for hide in hidings {
        let sandbox = project();
        sandbox.write("lib/b.txt", "good");
        hide(&sandbox);
        let agent = Agent::start(&sandbox, "s", "startup");
        agent.write("lib/b.txt", "bad");
        assert_eq!(agent.stop().verdict(), "block");
    }
}

#[test]
fn an_edit_that_cannot_be_followed_is_not_verified() {
    let sandbox = project();
    sandbox.write(".gitignore", "data");
    (0..2001).for_each(|number| sandbox.write(format!("data/{number}"), ""));
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("data/0", "new");
    assert!(agent.stop().notice().contains("Not verified: data/0"));
}

#[test]
fn a_call_that_a_full_disk_left_unrecorded_is_still_tested() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    let before = walkdir::WalkDir::new(sandbox.state()).into_iter().map(|file| file.unwrap().into_path());
    let before: Vec<_> = before.filter_map(|path| Some((fs::read(&path).ok()?, path))).collect();
    agent.write("a.txt", "bad");
    // On a full disk, old files keep their content and new ones stay empty.
    for file in walkdir::WalkDir::new(sandbox.state()).into_iter().map(Result::unwrap) {
        let old = before.iter().find(|(_, path)| path == file.path());
        let _ = fs::write(file.path(), old.map_or(&[][..], |(content, _)| content));
    }
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn a_command_that_failed_on_the_users_uncommitted_work_is_let_off() {
    let sandbox = Sandbox::with_rules(&command_gate());
    sandbox.write("a.txt", "bad\n");
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("a.txt", "bad\nmore\n");
    let reply = agent.stop();
    assert!(reply.verdict().is_empty() && reply.notice().contains("in the same way before"), "{reply:?}");
    agent.write("a.txt", "bad\nmore bad\n");
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn a_commands_pass_is_forgotten_once_anything_could_have_been_written() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    assert_eq!(agent.announce("git commit").verdict(), "");
    assert_eq!(agent.announce("git commit").verdict(), "");
    assert_eq!(sandbox.read("../runs").lines().count(), 2);
}

#[test]
fn a_gate_is_logged_when_it_starts_and_only_if_it_runs_something() {
    let sandbox = project();
    let starts =
        || sandbox.read(sandbox.state().join("audit.jsonl")).matches(r#""outcome":"started""#).count();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.announce("make");
    agent.stop();
    assert_eq!(starts(), 0);
    agent.write("a.txt", "good");
    agent.stop();
    assert_eq!(starts(), 1);
}

impl Agent<'_> {
    /// Runs git as one call of the agent's, and lets it fail.
    fn git(&self, commands: &[&[&str]]) {
        self.end_batch();
        self.announce("git status; ./script");
        for arguments in commands {
            self.sandbox.command("git").args(*arguments).output().unwrap();
        }
        self.end_batch();
    }
}

#[test]
fn an_edit_stays_pending_on_its_way_through_a_branch_where_the_file_differs() {
    let ways_back: [&[&str]; 3] =
        [&["switch", "work"], &["merge", "--no-edit", "work"], &["merge", "--squash", "work"]];
    for way_back in ways_back {
        let sandbox = project();
        push_upstream(&sandbox, &LINES.replace("two", "theirs"));
        let agent = Agent::start(&sandbox, "s", "startup");
        agent.git(&[&["switch", "-c", "work"]]);
        agent.write("a.txt", &LINES.replace("one", "bad"));
        agent.git(&[&["commit", "-am", "work"], &["switch", "main"]]);
        agent.git(&[&["merge", "upstream"]]);
        assert_eq!(agent.stop().0, json!({}));
        agent.git(&[way_back]);
        assert_eq!(agent.stop().verdict(), "block", "{way_back:?}");
    }
}

#[test]
fn an_edit_that_is_merged_from_a_worktree_stays_pending_once_that_is_removed() {
    let sandbox = project();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.git(&[&["worktree", "add", "../work"]]);
    agent.write("../work/a.txt", "bad");
    agent.git(&[&["-C", "../work", "commit", "-am", "work"], &["merge", "work"]]);
    agent.git(&[&["worktree", "remove", "../work"]]);
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn a_failure_that_comes_with_a_conflict_in_other_lines_is_old() {
    for command in ["merge", "rebase"] {
        let sandbox = project();
        sandbox.write(".rulehook/rules.toml", command_gate());
        sandbox.commit_all();
        push_upstream(&sandbox, &LINES.replace("one", "theirs").replace("two", "bad"));
        let agent = Agent::start(&sandbox, "s", "startup");
        agent.write("a.txt", &LINES.replace("one", "mine"));
        agent.git(&[&["commit", "-am", "work"], &[command, "upstream"]]);
        agent.write("a.txt", &LINES.replace("one", "both").replace("two", "bad"));
        assert_eq!(agent.stop().verdict(), "", "{command}");
        agent.write("a.txt", &LINES.replace("one", "bad too").replace("two", "bad"));
        assert_eq!(agent.stop().verdict(), "block", "{command}");
    }
}

#[test]
fn a_squash_an_aborted_merge_and_a_reset_to_the_remote_are_not_the_agents_edits() {
    let stories: [&[&[&str]]; 3] = [
        &[&["merge", "--squash", "upstream"]],
        &[&["merge", "--no-commit", "--no-ff", "upstream"], &["merge", "--abort"]],
        &[&["update-ref", "refs/remotes/origin/main", "upstream"], &["reset", "--hard", "origin/main"]],
    ];
    for story in stories {
        let sandbox = project();
        push_upstream(&sandbox, "bad");
        let agent = Agent::start(&sandbox, "s", "startup");
        story.iter().for_each(|command| agent.git(&[command]));
        agent.write("own.md", "");
        assert_eq!(agent.changes_at_stop(), json!(["own.md"]), "{story:?}");
    }
}

#[test]
fn a_cherry_pick_and_a_revert_are_the_agents_edits() {
    let stories: [&[&[&str]]; 2] =
        [&[&["cherry-pick", "upstream"]], &[&["merge", "upstream"], &["revert", "--no-edit", "HEAD"]]];
    for story in stories {
        let sandbox = project();
        push_upstream(&sandbox, "bad");
        let agent = Agent::start(&sandbox, "s", "startup");
        story.iter().for_each(|command| agent.git(&[command]));
        assert_eq!(agent.changes_at_stop(), json!(["a.txt"]), "{story:?}");
    }
}

#[test]
fn a_clearing_takes_over_from_the_cleared_session_while_another_is_at_work() {
    let sandbox = project();
    let [cleared, other] = ["cleared", "other"].map(|name| Agent::start(&sandbox, name, "startup"));
    cleared.write("a.txt", "good");
    cleared.send("SessionEnd", json!({"reason": "clear"}));
    other.write("b.txt", "good");
    other.end_batch();
    assert_eq!(Agent::start(&sandbox, "next", "clear").changes_at_stop(), json!(["a.txt"]));
}

#[test]
fn a_fork_takes_over_from_the_session_that_was_at_work_at_its_last_response() {
    let sandbox = project();
    let [parent, other] = ["parent", "other"].map(|name| Agent::start(&sandbox, name, "startup"));
    parent.write("a.txt", "good");
    parent.end_batch();
    other.write("b.txt", "good");
    other.end_batch();
    let fork = |session, idle_seconds: u64| {
        let agent = Agent { sandbox: &sandbox, session };
        agent.send("SessionStart", json!({"source": "fork", "seconds_since_last_response": idle_seconds}));
        agent.prompt();
        agent.write("own.md", session);
        agent.changes_at_stop()
    };
    assert_eq!(fork("recent", 600), json!(["a.txt", "own.md"]));
    assert_eq!(fork("ancient", 1_000_000), json!(["own.md"]));
}

#[test]
fn an_edit_in_a_submodule_is_tested_even_once_it_is_committed_there() {
    let sandbox = project();
    sandbox.git(&["clone", "-q", ".", "../library"]);
    sandbox.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib"]);
    sandbox.commit_all();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.write("lib/a.txt", "bad");
    agent.git(&[&["-C", "lib", "commit", "-am", "work"]]);
    assert_eq!(agent.stop().verdict(), "block");
}

#[test]
fn a_stash_gives_each_edit_back_to_its_author() {
    for unstash in ["pop", "apply"] {
        let sandbox = project();
        sandbox.write("b.txt", "good");
        sandbox.commit_all();
        sandbox.write("b.txt", "the user's");
        let agent = Agent::start(&sandbox, "s", "startup");
        agent.write("a.txt", "the agent's");
        agent.git(&[&["stash"]]);
        assert_eq!(agent.stop().0, json!({}));
        agent.git(&[&["stash", unstash]]);
        assert_eq!(agent.changes_at_stop(), json!(["a.txt"]), "{unstash}");
    }
}

#[test]
fn an_edit_that_one_call_makes_and_puts_away_counts_once_it_is_back() {
    let stories: [(&[&[&str]], &[&str]); 2] = [
        (&[&["stash"]], &["stash", "pop"]),
        (&[&["switch", "-c", "work"], &["commit", "-am", "work"], &["switch", "main"]], &["merge", "work"]),
    ];
    for (put_away, bring_back) in stories {
        let sandbox = project();
        let agent = Agent::start(&sandbox, "s", "startup");
        agent.announce("./script");
        sandbox.write("a.txt", "bad");
        put_away.iter().for_each(|command| _ = sandbox.git(command));
        agent.git(&[bring_back]);
        assert_eq!(agent.stop().verdict(), "block", "{bring_back:?}");
    }
}

#[test]
fn changed_sees_another_worktree_and_the_check_gets_its_files_there() {
    let sandbox = Sandbox::with_rules(
        "[[rule]]\nid = 'a'\non = 'Stop'\nchanged = 'src/*'\ngate = { run = 'pwd >> ~/runs; ! grep bad {files}' }",
    );
    sandbox.commit_all();
    let agent = Agent::start(&sandbox, "s", "startup");
    agent.git(&[&["worktree", "add", "../work"]]);
    agent.write("../work/notes", "bad");
    assert_eq!(agent.stop().0, json!({}));
    agent.write("../work/src/a", "bad");
    assert_eq!(agent.stop().verdict(), "block");
    agent.write("../work/src/a", "good");
    assert_eq!(agent.stop().verdict(), "");
    assert!(!sandbox.read("../runs").contains("project\n"));
}
