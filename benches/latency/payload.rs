//! Hook inputs with the fields that Claude Code sends, and the commands in them. No command is run.

use serde_json::{Value, json};

use crate::scratch::Scratch;

pub const SESSION: &str = "00000000-0000-4000-8000-000000000000";

/// No rule is about this.
pub const QUIET: &str = "ls -la src && wc -l src/app.py";
/// Rules are about these programs and words, but none matches.
pub const NEAR_MISS: &str = "git reset --soft HEAD~1 && git push --force-with-lease origin topic";
pub const DENIED: &str = "git status && git reset --hard";

/// At least `bytes` of a program's text.
pub fn source_code(bytes: usize) -> String {
    lines(bytes, |number| {
        format!("def step_{number}(rows):\n    return [row.total * {number} for row in rows]\n")
    })
}

/// A command that writes `bytes` of text to a file.
pub fn here_document(bytes: usize) -> String {
    format!("cat > src/steps.py <<'EOF'\n{}EOF\n", source_code(bytes))
}

/// Numbered lines, until there are `bytes` of them.
pub fn lines(bytes: usize, line: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for number in 0.. {
        if text.len() >= bytes {
            break;
        }
        text += &line(number);
    }
    text
}

pub fn event(scratch: &Scratch, name: &str, fields: Value) -> Value {
    let mut payload = json!({
        "session_id": SESSION,
        "transcript_path": scratch.home.join(format!(".claude/projects/project/{SESSION}.jsonl")),
        "cwd": scratch.project,
        "prompt_id": "00000000-0000-4000-8000-000000000001",
        "permission_mode": "default",
        "effort": {"level": "medium"},
        "model": "claude",
        "context_window": {"context_window_size": 1_000_000},
        "hook_event_name": name,
    });
    payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    payload
}

pub fn session_start(scratch: &Scratch) -> Value {
    event(scratch, "SessionStart", json!({"source": "startup"}))
}

pub fn prompt(scratch: &Scratch) -> Value {
    event(scratch, "UserPromptSubmit", json!({"prompt": "Tidy the project."}))
}

pub fn stop(scratch: &Scratch) -> Value {
    event(scratch, "Stop", json!({"stop_hook_active": false, "last_assistant_message": "Finished."}))
}

pub fn before_bash(scratch: &Scratch, command: &str) -> Value {
    event(scratch, "PreToolUse", bash(command))
}

/// The end of a batch of one tool call.
pub fn batch(scratch: &Scratch, call: Value) -> Value {
    event(scratch, "PostToolBatch", json!({"tool_calls": [call]}))
}

pub fn bash(command: &str) -> Value {
    tool("Bash", json!({"command": command, "description": "The next step"}))
}

pub fn tool(name: &str, input: Value) -> Value {
    json!({"tool_name": name, "tool_input": input, "tool_use_id": "toolu_000000000000000000000000"})
}
