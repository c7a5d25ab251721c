//! The hosts' payloads, whole and broken, through decoding and rendering alone.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rulehook::test_api::{
    self, Answer, Decision, Dialect, Event, EventName, Operation, PAYLOAD_LIMIT, Request, Verdict,
};
use serde_json::{Value, json};

use crate::support::assert_current;

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/payloads")
}

/// The bytes of a payload, such as `codex/Stop`.
pub fn recorded(name: &str) -> Vec<u8> {
    fs::read(directory().join(format!("{name}.json"))).unwrap()
}

/// That payload, with `fields` on top.
pub fn altered(name: &str, fields: Value) -> Value {
    let text = String::from_utf8(recorded(name)).unwrap();
    let mut payload: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
    payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    payload
}

fn all_names() -> Vec<String> {
    let mut names = Vec::new();
    for host in test_api::host_names() {
        let files = fs::read_dir(directory().join(host)).unwrap().map(|file| file.unwrap().file_name());
        names.extend(
            files.filter_map(|file| Some(format!("{host}/{}", file.to_str()?.strip_suffix(".json")?))),
        );
    }
    names.sort();
    names
}

fn decode(name: &str, fields: Value) -> Request {
    test_api::decode(altered(name, fields).to_string().as_bytes(), test_api::mcp_servers).unwrap()
}

fn deciding(verdict: Verdict) -> Answer {
    Answer { decision: Some(Decision { verdict, reason: "R".into() }), ..Answer::default() }
}

fn describe(event: &Event) -> String {
    let flags = [
        (event.ends_batch, "ends-batch"),
        (event.machine_prompt, "machine-prompt"),
        (event.compacted, "compacted"),
        (event.background_agents, "background-agents"),
        (event.interrupted, "interrupted"),
    ];
    let mut words = vec![event.name.to_string(), format!("in {}", event.cwd)];
    words.extend(event.agent_type.iter().map(|kind| format!("as {kind}")));
    words.extend(event.prompt.iter().map(|prompt| format!("{:?}", prompt.lines().next().unwrap())));
    words.extend(flags.iter().filter(|(set, _)| *set).map(|(_, name)| (*name).to_owned()));
    for call in &event.calls {
        words.push(format!("\n    {}{}", call.name, if call.read_only { " read-only" } else { "" }));
        words.extend(call.operations.iter().map(|operation| format!("{operation:?}")));
        words.extend(call.output.iter().map(|output| format!("-> {:?}", test_api::shorten(output, 60))));
    }
    words.join(" ").replace(" \n", "\n")
}

#[test]
fn every_payload_is_known_by_its_host_and_decodes_as_recorded() {
    let mut decoded = String::new();
    for name in all_names() {
        let request = test_api::decode(&recorded(&name), test_api::mcp_servers).unwrap();
        assert_eq!(request.fault, None, "{name}");
        if let Some(event) = &request.event {
            assert!(name.starts_with(event.host), "{name} was taken for {}", event.host);
            assert_eq!(event.payload()["hook_event_name"], event.name.to_string(), "{name}");
            assert_eq!(event.payload()["session_id"], event.session, "{name}");
        }
        decoded += &format!("{name}: {}\n", request.event.as_ref().map_or("ignored".to_owned(), describe));
    }
    assert_current("tests/payloads/decoded.txt", &decoded);
}

#[test]
fn what_copilot_sends_to_a_claude_entry_is_not_taken_for_vs_code() {
    for file in fs::read_dir(directory().join("copilot/claude-entry")).unwrap() {
        let path = file.unwrap().path();
        let request = test_api::decode(&fs::read(&path).unwrap(), test_api::mcp_servers).unwrap();
        assert!(request.event.is_none_or(|event| event.host == "copilot"), "{}", path.display());
    }
}

#[test]
fn each_host_gets_exactly_the_answer_that_it_honours() {
    let deny = deciding(Verdict::Deny);
    let allow = deciding(Verdict::Allow);
    let rewrite = Answer { rewritten: Some("ls".into()), ..Answer::default() };
    let inject = Answer { context: vec!["C".into()], ..Answer::default() };
    let notify = Answer { notices: vec!["N".into()], ..Answer::default() };
    let nested = |event: &str, mut fields: Value| {
        fields["hookEventName"] = event.into();
        json!({"hookSpecificOutput": fields})
    };
    let nested_deny =
        nested("PreToolUse", json!({"permissionDecision": "deny", "permissionDecisionReason": "R"}));
    let cursor_deny = json!({"permission": "deny", "user_message": "R", "agent_message": "R"});
    let marked_block = json!({"decision": "block", "reason": "[rulehook] R"});
    let table = [
        ("claude/PreToolUse-Bash", &deny, nested_deny.clone()),
        (
            "claude/PreToolUse-Bash",
            &rewrite,
            nested("PreToolUse", json!({"updatedInput": {"command": "ls", "description": "Say hi"}})),
        ),
        (
            "claude/PermissionRequest-Bash",
            &allow,
            nested("PermissionRequest", json!({"decision": {"behavior": "allow"}})),
        ),
        ("claude/PostToolBatch", &deny, nested("PostToolBatch", json!({"additionalContext": "R"}))),
        ("claude/Stop", &deny, json!({"decision": "block", "reason": "R"})),
        ("claude/Stop", &notify, json!({"systemMessage": "N"})),
        ("codex/PreToolUse-Bash", &deny, nested_deny),
        ("codex/PreToolUse-Bash", &allow, json!({})),
        (
            "codex/PreToolUse-Bash",
            &rewrite,
            nested("PreToolUse", json!({"permissionDecision": "allow", "updatedInput": {"command": "ls"}})),
        ),
        ("codex/Stop", &inject, json!({})),
        ("gemini/BeforeTool-replace", &deny, json!({"decision": "deny", "reason": "R"})),
        (
            "gemini/BeforeTool-run_shell_command",
            &rewrite,
            nested("BeforeTool", json!({"tool_input": {"command": "ls"}})),
        ),
        ("gemini/AfterTool-replace", &inject, nested("AfterTool", json!({"additionalContext": "C"}))),
        ("gemini/AfterAgent", &deny, marked_block.clone()),
        (
            "copilot/preToolUse-bash",
            &deny,
            json!({"permissionDecision": "deny", "permissionDecisionReason": "R"}),
        ),
        (
            "copilot/preToolUse-bash",
            &rewrite,
            json!({"modifiedArgs": {"command": "ls", "description": "scripted step"}}),
        ),
        ("copilot/postToolUse-bash", &inject, json!({"additionalContext": "C"})),
        ("copilot/agentStop", &deny, marked_block),
        ("copilot/agentStop", &notify, json!({"type": "progress", "message": "N"})),
        ("cursor/preToolUse-Shell", &deny, cursor_deny.clone()),
        ("cursor/beforeMCPExecution", &deny, cursor_deny),
        ("cursor/preToolUse-Shell", &allow, json!({})),
        (
            "cursor/preToolUse-Shell",
            &rewrite,
            json!({"updated_input": {"command": "ls", "cwd": "", "timeout": 30000}}),
        ),
        ("cursor/postToolUse-Shell", &inject, json!({"additional_context": "C"})),
        ("cursor/beforeSubmitPrompt", &deny, json!({"continue": false, "user_message": "R"})),
        (
            "vscode/PreToolUse-run_in_terminal",
            &deny,
            nested("PreToolUse", json!({"permissionDecision": "deny", "permissionDecisionReason": "R"})),
        ),
        ("vscode/SessionStart", &inject, nested("SessionStart", json!({"additionalContext": "C"}))),
        (
            "vscode/Stop",
            &deny,
            json!({"decision": "block", "reason": "R", "hookSpecificOutput":
                {"hookEventName": "Stop", "decision": "block", "reason": "R"}}),
        ),
        ("opencode/PreToolUse-bash", &rewrite, json!({"command": "ls"})),
        ("cursor/stop", &deny, json!({"followup_message": "[rulehook] R"})),
    ];
    for (name, answer, expected) in table {
        let rendered = decode(name, json!({})).render(answer);
        assert_eq!(serde_json::from_str::<Value>(&rendered).unwrap(), expected, "{name}");
    }
}

#[test]
fn no_opinion_is_silence_or_an_empty_object() {
    for name in all_names() {
        let expected = if name.starts_with("claude") { "" } else { "{}" };
        assert_eq!(
            test_api::decode(&recorded(&name), test_api::mcp_servers).unwrap().render(&Answer::default()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn what_a_host_would_ignore_becomes_a_refusal() {
    let ask = deciding(Verdict::Ask);
    for name in ["codex/PreToolUse-Bash", "gemini/BeforeTool-replace", "cursor/preToolUse-Shell"] {
        let rendered = decode(name, json!({})).render(&ask);
        assert!(rendered.contains(r#":"deny""#) && rendered.contains("can't ask"), "{rendered}");
    }
    let rewrite = Answer { rewritten: Some("ls".into()), ..deciding(Verdict::Allow) };
    let rendered = decode("claude/PreSkillShellCommand-Bash", json!({})).render(&rewrite);
    assert!(rendered.contains(r#":"deny""#) && rendered.contains("Run this instead: ls"), "{rendered}");
}

#[test]
fn a_refused_stop_is_not_taken_for_a_persons_prompt() {
    for (stop, key, prompt) in [
        ("gemini/AfterAgent", "reason", "gemini/BeforeAgent"),
        ("copilot/agentStop", "reason", "copilot/userPromptSubmitted"),
        ("cursor/stop", "followup_message", "cursor/beforeSubmitPrompt"),
    ] {
        let refusal: Value =
            serde_json::from_str(&decode(stop, json!({})).render(&deciding(Verdict::Deny))).unwrap();
        assert!(decode(prompt, json!({"prompt": refusal[key]})).event.unwrap().machine_prompt, "{prompt}");
    }
}

#[test]
fn shell_text_on_a_drive_is_powershell_where_the_host_has_one_shell_tool() {
    let input = json!({"command": "rm x", "cwd": r"src\gen"});
    let roots = json!(["/C:/Users/dev/app", r"D:\lib"]);
    let event = decode("cursor/preToolUse-Shell", json!({"workspace_roots": roots, "tool_input": input}))
        .event
        .unwrap();
    assert_eq!(event.cwd, "c:/Users/dev/app");
    assert_eq!(event.roots, ["c:/Users/dev/app", "d:/lib"]);
    let expected =
        Operation::Shell { dialect: Dialect::PowerShell, text: "rm x".into(), cwd: Some(r"src\gen".into()) };
    assert_eq!(event.calls[0].operations, [expected]);

    let event = decode("claude/PreToolUse-Bash", json!({"cwd": r"C:\app"})).event.unwrap();
    assert!(matches!(event.calls[0].operations[0], Operation::Shell { dialect: Dialect::Posix, .. }));
}

#[test]
fn a_network_share_is_windows_too_and_an_assignment_shows_git_bash() {
    for (cwd, command, expected) in [
        (r"\\server\share\app", r"Get-Content .\.env", Dialect::PowerShell),
        (r"C:\app", "FOO=1 git reset --hard", Dialect::Posix),
        (r"C:\app", "git log --format=%h", Dialect::PowerShell),
    ] {
        let request =
            decode("codex/PreToolUse-Bash", json!({"cwd": cwd, "tool_input": {"command": command}}));
        let operations = &request.event.unwrap().calls[0].operations;
        assert!(
            matches!(operations[0], Operation::Shell { dialect, .. } if dialect == expected),
            "{command}"
        );
    }
}

#[test]
fn only_background_agents_hold_the_gate_open() {
    for (kind, id, expected) in
        [("subagent", "other", true), ("subagent", "me", false), ("shell", "other", false)]
    {
        let tasks = json!([{"id": id, "type": kind, "status": "running"}]);
        let request = decode("claude/SubagentStop", json!({"agent_id": "me", "background_tasks": tasks}));
        assert_eq!(request.event.unwrap().background_agents, expected, "{kind} {id}");
    }
}

#[test]
fn a_guard_call_that_can_not_be_read_is_a_fault_of_a_known_host() {
    for (name, key) in [
        ("claude/PreToolUse-Bash", "tool_input"),
        ("codex/PreToolUse-apply_patch", "tool_input"),
        ("gemini/BeforeTool-write_file", "tool_input"),
        ("copilot/preToolUse-bash", "toolArgs"),
        ("cursor/preToolUse-Shell", "tool_input"),
    ] {
        let text = altered(name, json!({key: "INPUT"})).to_string();
        let deep = "[".repeat(20_000) + &"]".repeat(20_000);
        for (input, cause) in
            [(deep.as_str(), "recursion limit"), (r#"{"command": 7}"#, "names no command or file")]
        {
            let request =
                test_api::decode(text.replace(r#""INPUT""#, input).as_bytes(), test_api::mcp_servers)
                    .unwrap();
            assert!(request.fault.unwrap().contains(cause), "{name}");
            let event = request.event.unwrap();
            assert!(name.starts_with(event.host) && event.name == EventName::PreToolUse, "{name}");
        }
    }
}

#[test]
fn a_payload_past_the_limit_is_a_fault_that_names_it() {
    let mut bytes =
        br#"{"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a"}}"#
            .to_vec();
    bytes.resize(PAYLOAD_LIMIT + 1, b' ');
    assert!(test_api::decode(&bytes, test_api::mcp_servers).unwrap().fault.unwrap().contains("32 MiB"));
}

#[test]
fn a_guard_call_cut_anywhere_is_never_let_through() {
    for name in [
        "claude/PreToolUse-Edit",
        "codex/PreToolUse-Bash",
        "gemini/BeforeTool-replace",
        "copilot/preToolUse-edit",
        "cursor/preToolUse-Shell",
    ] {
        let whole = altered(name, json!({})).to_string();
        for end in 0..whole.len() {
            if let Ok(request) = test_api::decode(&whole.as_bytes()[..end], test_api::mcp_servers) {
                let rendered = request.render(&deciding(Verdict::Deny));
                assert!(request.fault.is_some() && rendered.contains(r#":"deny""#), "{name} cut at {end}");
            }
        }
    }
}

fn odd_values() -> impl Strategy<Value = Value> {
    let patch_lines = [
        "*** Begin Patch",
        "*** Add File: é",
        "*** Update File:",
        " *** Move to: ../x",
        "*** Delete File: a",
        "+",
        "+é\r",
        "@@",
    ];
    prop_oneof![
        select(vec![
            json!(null),
            json!(-1),
            json!([]),
            json!({}),
            json!([[{}]]),
            json!("a-é-/"),
            json!("c:")
        ]),
        any::<String>().prop_map(Value::from),
        proptest::collection::vec(select(patch_lines.to_vec()), 0..12)
            .prop_map(|lines| lines.join("\n").into()),
    ]
}

/// Whatever the bytes, the answer is nothing or JSON, and nothing panics.
fn assert_answerable(bytes: &[u8]) {
    let answer =
        Answer { rewritten: Some("é".into()), context: vec!["é".into()], ..deciding(Verdict::Ask) };
    if let Ok(request) = test_api::decode(bytes, test_api::mcp_servers) {
        assert!(request.render(&answer).lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_bytes_never_crash_decoding(name in select(all_names()), at: Index, junk in select(
        vec![&b"\xff"[..], b"\\ud800", b"\\u", b"\"", b"\\", b"{", b"]", b"\0", b"\xc3", b"\\udc00\\ud800\xc3\xa9"]
    )) {
        let mut bytes = recorded(&name);
        let at = at.index(bytes.len());
        bytes.splice(at..at, junk.iter().copied());
        assert_answerable(&bytes);
    }

    #[test]
    fn odd_fields_and_patch_text_never_crash_decoding(name in select(all_names()), at: Index, value in odd_values()) {
        let mut payload = altered(&name, json!({}));
        let mut pointers = Vec::new();
        for (key, field) in payload.as_object().unwrap() {
            pointers.push(format!("/{key}"));
            pointers.extend(field.as_object().into_iter().flatten().map(|(inner, _)| format!("/{key}/{inner}")));
        }
        *payload.pointer_mut(&pointers[at.index(pointers.len())]).unwrap() = value.clone();
        assert_answerable(payload.to_string().as_bytes());
        assert_answerable(altered("copilot/preToolUse-apply_patch-gpt5", json!({"toolArgs": value})).to_string().as_bytes());
    }
}
