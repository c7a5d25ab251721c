//! One set of rules through every host's payloads, with the real binary.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::payloads::altered;
use crate::support::Sandbox;
use crate::support::assert_current;

/// Sends a recorded payload, moved into the sandbox, and gives the answer's text.
#[track_caller]
fn send(sandbox: &Sandbox, name: &str, fields: Value) -> String {
    let project = json!(sandbox.project).to_string();
    let payload = altered(name, fields).to_string().replace("/home/dev/project", project.trim_matches('"'));
    sandbox.run_with_input(&["hook"], payload.as_bytes()).success()
}

#[track_caller]
fn assert_denied_by(condition: &str, names: &[&str]) {
    let sandbox = Sandbox::with_rules(&format!("[[rule]]\nid = 'r'\n{condition}\ndeny = 'Not that.'"));
    for name in names {
        let answer = send(&sandbox, name, json!({}));
        assert!(answer.contains(r#":"deny""#) && answer.contains("Not that."), "{name}: {answer}");
    }
}

#[test]
fn a_command_rule_holds_on_every_host() {
    assert_denied_by(
        "tool = 'Bash'\ncommand = 'echo hi'",
        &[
            "claude/PreToolUse-Bash",
            "codex/PreToolUse-Bash",
            "gemini/BeforeTool-run_shell_command",
            "copilot/preToolUse-bash",
            "copilot/claude-entry/PreToolUse-Bash",
            "cursor/preToolUse-Shell",
            "cursor/beforeShellExecution",
            "vscode/PreToolUse-run_in_terminal",
            "opencode/PreToolUse-bash",
        ],
    );
}

#[test]
fn a_path_rule_holds_through_every_hosts_tools() {
    assert_denied_by(
        "writes = './notes.txt'",
        &[
            "codex/PreToolUse-apply_patch",
            "gemini/BeforeTool-write_file",
            "gemini/BeforeTool-replace",
            "copilot/preToolUse-create",
            "copilot/preToolUse-edit",
            "copilot/preToolUse-apply_patch-gpt5",
            "copilot/claude-entry/PreToolUse-Write",
            "copilot/claude-entry/PreToolUse-Edit",
            "copilot/claude-entry/PreToolUse-Edit-gpt5",
            "cursor/preToolUse-Write",
            "cursor/preToolUse-Delete",
            "vscode/PreToolUse-create_file",
            "vscode/PreToolUse-replace_string_in_file",
            "vscode/PreToolUse-multi_replace_string_in_file",
            "vscode/PreToolUse-insert_edit_into_file",
            "vscode/PreToolUse-apply_patch",
            "opencode/PreToolUse-write",
            "opencode/PreToolUse-edit",
        ],
    );
    assert_denied_by(
        "reads = '*.txt'",
        &[
            "claude/PreToolUse-Read",
            "gemini/BeforeTool-read_file",
            "copilot/preToolUse-view",
            "cursor/preToolUse-Read",
            "cursor/beforeReadFile",
            "vscode/PreToolUse-read_file",
            "opencode/PreToolUse-read",
        ],
    );
}

#[test]
fn an_mcp_tool_has_one_name_on_every_host() {
    assert_denied_by(
        "tool = 'mcp__demo__echo_text'\nfield.'tool_input.text' = 'hi'",
        &[
            "codex/PreToolUse-mcp__demo__echo_text",
            "gemini/BeforeTool-mcp_demo_echo_text",
            "copilot/preToolUse-demo-echo_text",
            "cursor/beforeMCPExecution",
            "vscode/PreToolUse-mcp_demo_echo_text",
        ],
    );
}

#[test]
fn hyphens_in_an_mcp_name_are_settled_by_the_configured_servers() {
    let sandbox =
        Sandbox::with_rules("[[rule]]\nid = 'r'\ntool = 'mcp__my-db__drop-all'\ndeny = 'Not that.'");
    sandbox.write(".mcp.json", r#"{"mcpServers": {"my": {}, "my-db": {}}}"#);
    assert!(
        send(&sandbox, "copilot/preToolUse-demo-echo_text", json!({"toolName": "my-db-drop-all"}))
            .contains("Not that.")
    );
}

#[test]
fn content_sees_only_what_a_whole_file_edit_adds() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ncontent = 'TODO'\ndeny = 'Not that.'");
    sandbox.write("notes.txt", "a\r\nTODO\r\nb\r\n");
    for (content, denied) in [("TODO\na\nc\n", false), ("a\nTODO\nTODO\n", true), ("a\nTODO: more\n", true)] {
        let input = json!({"file_path": "notes.txt", "content": content});
        let answer = send(&sandbox, "cursor/preToolUse-Write", json!({"tool_input": input}));
        assert_eq!(answer.contains("Not that."), denied, "{content:?}");
    }
}

#[test]
fn windows_paths_match_whatever_their_case_and_slashes() {
    let sandbox = Sandbox::new();
    let rules = "[[rule]]\nid = 'r'\nwrites = 'src/gen/**'\ndeny = 'Not that.'";
    let directory = ".config/rulehook";
    sandbox.write(sandbox.home.join(directory).join("rules.toml"), rules);
    for (path, denied) in
        [(r"C:\USERS\dev\Project\Src\gen\a.rs", true), (r"src\x\..\gen\a.rs", true), (r"src\a.rs", false)]
    {
        let payload =
            altered("cursor/preToolUse-Write-windows-bom", json!({"tool_input": {"file_path": path}}));
        let answer = sandbox.run_with_input(&["hook"], format!("\u{feff}{payload}\r\n").as_bytes()).success();
        assert_eq!(answer.contains("Not that."), denied, "{path}: {answer}");
    }
}

#[test]
fn a_claude_entry_is_silent_under_a_host_that_has_its_own() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\ncommand = 'echo'\ndeny = 'Not that.'");
    sandbox.run(&["init", "--host", "claude,copilot"]).success();
    assert_eq!(send(&sandbox, "copilot/claude-entry/PreToolUse-Bash", json!({})), "{}");
    assert!(send(&sandbox, "copilot/preToolUse-bash", json!({})).contains("Not that."));

    sandbox.write(".github/hooks/rulehook.json", "{");
    assert!(send(&sandbox, "copilot/claude-entry/PreToolUse-Bash", json!({})).contains("Not that."));
}

#[test]
fn of_two_entries_that_get_the_same_payload_one_acts_but_a_refusal_is_repeated() {
    let rules = "[[rule]]\nid = 'a'\ncommand = 'echo'\ninject = 'Hint.'\n[[rule]]\nid = 'b'\nwrites = '*'\ndeny = 'No.'";
    let sandbox = Sandbox::with_rules(rules);
    sandbox.run(&["init", "--host", "claude"]).success();
    let answered = |name| [(); 4].map(|()| send(&sandbox, name, json!({})) != "{}");
    assert_eq!(answered("copilot/claude-entry/PreToolUse-Bash"), [true, false, true, false]);
    assert_eq!(answered("copilot/claude-entry/PreToolUse-Write"), [true; 4]);
}

#[test]
fn without_batches_the_snapshot_follows_a_tool_and_only_on_change() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\non = 'PostToolBatch'\ninject = '{git.snapshot}'");
    sandbox.write("fresh.txt", "");
    for name in [
        "codex/PostToolUse-Bash",
        "gemini/AfterTool-replace",
        "copilot/postToolUse-edit",
        "cursor/postToolUse-Write",
    ] {
        assert!(send(&sandbox, name, json!({})).contains("fresh.txt"), "{name}");
        assert_eq!(send(&sandbox, name, json!({})), "{}", "{name}");
    }
}

#[test]
fn the_gate_ends_although_its_refusals_come_back_as_prompts() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\non = 'Stop'\ngate = { run = 'exit 1' }");
    send(&sandbox, "cursor/beforeSubmitPrompt", json!({}));
    sandbox.write("notes.txt", "");
    let refusals = std::iter::from_fn(|| {
        send(&sandbox, "cursor/preToolUse-Write", json!({}));
        let answer: Value = serde_json::from_str(&send(&sandbox, "cursor/stop", json!({}))).unwrap();
        Some(send(&sandbox, "cursor/beforeSubmitPrompt", json!({"prompt": answer.get("followup_message")?})))
    });
    assert_eq!(refusals.take(10).count(), 3);
}

#[test]
fn a_payload_of_no_host_is_refused_loudly() {
    let sandbox = Sandbox::new();
    for input in [&b""[..], b" \r\n", b"[]", b"null", b"{}", b"{\"session_id\": \"a", b"\xff\xfe{\0}\0"] {
        let ran = sandbox.run_with_input(&["hook"], input);
        assert!(
            ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains("names no agent"),
            "{ran:?}"
        );
    }
}

#[test]
fn check_names_the_rules_that_a_host_in_use_can_not_honour() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'quick'\ncommand = 'ls'\nallow = 'Harmless.'");
    sandbox.run(&["sync", "--host", "claude"]).success();
    assert!(!sandbox.run(&["check"]).success().contains("quick"));
    sandbox.run(&["sync", "--host", "gemini"]).success();
    assert!(sandbox.run(&["check"]).success().contains("quick: Gemini CLI can't skip its approval prompt"));
}

#[test]
fn the_support_table_is_current_and_names_the_releases_that_are_tested() {
    let read = |path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let (page, table) =
        (read("docs/reference/hosts.md").replace("\r\n", "\n"), rulehook::test_api::support_table());
    let start = page.find("| Rule |").unwrap();
    let end = start + page[start..].find("\n\n").unwrap() + 1;
    assert_current("docs/reference/hosts.md", &[&page[..start], &table, &page[end..]].concat());

    let package: Value = serde_json::from_str(&read("tests/clients/package.json")).unwrap();
    for release in package["devDependencies"].as_object().unwrap().values() {
        assert!(table.contains(release.as_str().unwrap()), "{release}");
    }
}

#[test]
fn check_sums_up_the_built_in_rules_in_one_line_for_a_host() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--host", "cursor"]).success();
    let said = sandbox.run(&["check"]).success();
    let limits: Vec<&str> = said.lines().filter(|line| line.contains("Cursor")).collect();
    assert!(matches!(limits[..], [line] if line.contains("built-in rules: Cursor can't ask")), "{said}");
}

#[test]
fn vs_code_is_guarded_through_copilots_file() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--host", "vscode"]).success();
    assert!(sandbox.project.join(".github/hooks/rulehook.json").exists());
    let payload = json!({
        "timestamp": "2026-03-02T10:30:00Z",
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        "tool_name": "run_in_terminal",
        "tool_input": {"command": "git push --force origin main"},
    });
    let answer = sandbox.run_with_input(&["hook"], payload.to_string().as_bytes()).success();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn tools_are_judged_by_what_they_name() {
    let sandbox = Sandbox::with_rules(
        r#"rule = [
            { id = "runs", command = ["deploy", "git worktree remove"], deny = "RUNS" },
            { id = "deletes", deletes = "gone.txt", deny = "DELETES" },
            { id = "writes", writes = "gen/**", deny = "WRITES" },
            { id = "reads", reads = "secret.txt", deny = "READS" },
        ]"#,
    );
    for (tool, input, expected) in [
        ("Execute", json!({"command": "cd . && deploy"}), "RUNS"),
        ("exec", json!({"command": ["bash", "-c", "deploy now"]}), "RUNS"),
        ("run_shell_command", json!({"command": "touch a", "directory": "gen"}), "WRITES"),
        ("Create", json!({"file_path": "gen/a"}), "WRITES"),
        ("put", json!({"filePath": "gen/a", "contents": "x"}), "WRITES"),
        ("editor", json!({"command": "create", "path": "gen/a"}), "WRITES"),
        ("removeFile", json!({"path": "gone.txt"}), "DELETES"),
        ("show", json!({"absolute_path": "secret.txt"}), "READS"),
        ("show", json!({"path": "gen/a"}), ""),
        ("list_files", json!({"path": "secret.txt"}), ""),
        ("mcp__remote__run", json!({"command": "deploy"}), ""),
        ("Artifact", json!({"file_paths": ["a", "secret.txt"]}), "READS"),
        ("Projects", json!({"path": "gen/a", "local_path": "secret.txt"}), "READS"),
        ("FetchMcpResource", json!({"download_path": "gen/a"}), "WRITES"),
        ("ExitWorktree", json!({"action": "remove", "discard_changes": true}), "RUNS"),
        ("ExitWorktree", json!({"action": "keep"}), ""),
    ] {
        let reply = sandbox.before_tool(tool, input.clone());
        assert_eq!(reply.reason().split(' ').next(), Some(expected), "{tool} {input}");
    }
}

#[test]
fn a_call_that_cursor_refused_has_not_failed() {
    let sandbox = Sandbox::with_rules("[[rule]]\nid = 'r'\non = 'PostToolUseFailure'\ninject = 'It failed.'");
    for (kind, fires) in [("error", true), ("permission_denied", false)] {
        let answer = send(&sandbox, "cursor/postToolUseFailure-Shell", json!({"failure_type": kind}));
        assert_eq!(answer.contains("It failed."), fires, "{kind}");
    }
}
