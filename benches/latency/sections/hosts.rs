//! One denied command, in each host's own words.

use serde_json::{Value, json};

use super::MANY_ROUNDS;
use crate::Bench;
use crate::payload::{self, DENIED, SESSION};
use crate::scratch::Scratch;
use crate::table::{Table, Target};

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Hosts");
    let mut row = |name, logged, payload: fn(&Scratch) -> Value| {
        table.row(name, "Claude Code's payload", Target::AtMost(1.1), |program| {
            let [scratch, reference] = [(); 2].map(|()| Scratch::with_default_rules(&bench.root, program));
            [
                scratch.hook(program).input(payload(&scratch)).denies().logs(scratch.log(), logged),
                reference.hook(program).input(payload::before_bash(&reference, DENIED)).denies(),
            ]
        });
    };
    row("Codex", r#""host":"codex""#, codex);
    row("Copilot CLI", r#""host":"copilot""#, copilot);
    row("Cursor", r#""host":"cursor""#, cursor);
    row("Gemini CLI", r#""host":"gemini""#, gemini);
    table.measure(MANY_ROUNDS);
}

fn codex(scratch: &Scratch) -> Value {
    json!({
        "session_id": SESSION,
        "turn_id": SESSION,
        "transcript_path": scratch.home.join(format!(".codex/sessions/rollout-{SESSION}.jsonl")),
        "cwd": scratch.project,
        "hook_event_name": "PreToolUse",
        "model": "gpt",
        "permission_mode": "default",
        "tool_name": "Bash",
        "tool_input": {"command": DENIED},
        "tool_use_id": "call_1",
    })
}

fn copilot(scratch: &Scratch) -> Value {
    json!({
        "sessionId": SESSION,
        "timestamp": 1_700_000_000_000_u64,
        "cwd": scratch.project,
        "toolName": "bash",
        "toolArgs": {"command": DENIED, "description": "The next step"},
    })
}

fn cursor(scratch: &Scratch) -> Value {
    json!({
        "conversation_id": SESSION,
        "generation_id": SESSION,
        "session_id": SESSION,
        "model": "default",
        "tool_name": "Shell",
        "tool_input": {"command": DENIED, "cwd": "", "timeout": 30_000},
        "tool_use_id": "tool-1",
        "cwd": "",
        "hook_event_name": "preToolUse",
        "cursor_version": "2026.10.22",
        "workspace_roots": [scratch.project],
        "transcript_path": scratch.home.join(format!(".cursor/projects/project/{SESSION}.jsonl")),
    })
}

fn gemini(scratch: &Scratch) -> Value {
    json!({
        "session_id": SESSION,
        "transcript_path": scratch.home.join(".gemini/tmp/project/chats/session.jsonl"),
        "cwd": scratch.project,
        "hook_event_name": "BeforeTool",
        "timestamp": "2026-01-01T00:00:00.000Z",
        "tool_name": "run_shell_command",
        "tool_input": {"command": DENIED},
    })
}
