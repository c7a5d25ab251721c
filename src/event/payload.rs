//! Builds an event from a canonical payload, and reads that payload's fields.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Ability, Event, EventName, HOST_NAMES, Operation, ToolCall, tools};
use crate::paths::AbsPath;

/// The path of a shell call's text, as a `field` condition spells it.
pub const SHELL_TEXT_FIELD: &str = "tool_input.command";

/// The payload field with a file's old text, which the host sends after a tool has overwritten the file.
pub const ORIGINAL_TEXT_FIELD: &str = "tool_response.originalFile";

/// The dotted payload path of the tool input called `name`.
pub fn input_field(name: &str) -> String {
    format!("tool_input.{name}")
}

/// Whether `path` is in a tool's input or response, whose fields differ from tool to tool.
pub fn is_tool_field(path: &str) -> bool {
    path.starts_with("tool_input.") || path.starts_with("tool_response.")
}

/// The parts from which to build an event that has no payload, such as a sample or an event from a log.
#[derive(Debug, Default)]
pub struct EventParts<'a> {
    /// The host's name. `None` stands for the default host.
    pub host: Option<&'a str>,
    pub name: EventName,
    pub session: Option<&'a str>,
    pub cwd: &'a str,
    pub root: Option<&'a str>,
    pub agent_type: Option<&'a str>,
    pub mode: Option<&'a str>,
    pub prompt: Option<&'a str>,
    pub calls: Vec<CallParts<'a>>,
}

#[derive(Debug, Default)]
pub struct CallParts<'a> {
    pub tool: &'a str,
    pub input: Value,
    pub id: Option<&'a str>,
    pub output: Option<&'a str>,
}

impl Event {
    /// Reads a canonical payload, which must be an object.
    pub fn from_payload(host: &'static str, name: EventName, cwd: AbsPath, payload: Value) -> Self {
        let owned = |key| text(&payload[key]).map(str::to_owned);
        let holders = if name.can(Ability::Calls) { call_holders(&payload) } else { &[] };
        let mut event = Self {
            host,
            name,
            ends_batch: false,
            session: owned("session_id").unwrap_or_default(),
            cwd,
            roots: Vec::new(),
            agent_id: owned("agent_id"),
            agent_type: owned("agent_type"),
            mode: owned("permission_mode"),
            calls: holders.iter().filter_map(read_call).collect(),
            prompt: owned("prompt").filter(|_| name.can(Ability::Prompt)),
            machine_prompt: false,
            compacted: match name {
                EventName::SessionStart => matches!(payload["source"].as_str(), Some("compact" | "clear")),
                _ => matches!(name, EventName::PreCompact | EventName::PostCompact),
            },
            background_agents: false,
            interrupted: matches!(name, EventName::Interrupt | EventName::StopFailure),
            payload,
        };
        event.set_name(name);
        event
    }

    /// The event that a payload with these parts would give.
    pub fn from_parts(parts: EventParts) -> Self {
        let EventParts { host, name, session, cwd, root, agent_type, mode, prompt, calls } = parts;
        let mut holders = Vec::new();
        for CallParts { tool, input, id, output } in calls {
            let mut holder = json!({"tool_name": tool, "tool_use_id": id, "tool_response": output});
            holder["tool_input"] = input;
            holders.push(without_nulls(holder));
        }
        let mut payload = if holders.len() > 1 {
            json!({"tool_calls": holders})
        } else {
            holders.pop().unwrap_or_default()
        };
        payload["session_id"] = session.into();
        payload["cwd"] = cwd.into();
        payload["agent_type"] = agent_type.into();
        payload["permission_mode"] = mode.into();
        payload["prompt"] = prompt.into();
        let host = HOST_NAMES.into_iter().find(|known| host.is_none_or(|host| host == *known));
        let event = Self::from_payload(
            host.unwrap_or_default(),
            name,
            AbsPath::root().join(cwd),
            without_nulls(payload),
        );
        Self { roots: root.and_then(AbsPath::new).into_iter().collect(), ..event }
    }

    /// The agent is about to call `tool` in `cwd`.
    pub fn sample_call(tool: &str, input: Value, cwd: &str) -> Self {
        let calls = vec![CallParts { tool, input, ..CallParts::default() }];
        Self::from_parts(EventParts { cwd, calls, ..EventParts::default() })
    }

    /// The agent is about to run `command` with Bash in `cwd`.
    pub fn sample_command(command: &str, cwd: &str) -> Self {
        Self::sample_call("Bash", json!({"command": command}), cwd)
    }

    /// A person submits `prompt` in `cwd`.
    pub fn sample_prompt(prompt: &str, cwd: &str) -> Self {
        let name = EventName::UserPromptSubmit;
        Self::from_parts(EventParts { name, cwd, prompt: Some(prompt), ..EventParts::default() })
    }

    /// Sets the event's name, both here and in the payload.
    pub fn set_name(&mut self, name: EventName) {
        self.name = name;
        self.payload["hook_event_name"] = <&str>::from(name).into();
    }

    /// This event under another name, with the same calls or prompt.
    #[must_use]
    pub fn with_name(mut self, name: EventName) -> Self {
        self.set_name(name);
        self
    }

    /// A copy of this event that has `text` as its shell command.
    #[must_use]
    pub fn with_shell_text(&self, text: &str) -> Self {
        let mut event = self.clone();
        for operation in event.calls.iter_mut().flat_map(|call| &mut call.operations) {
            if let Operation::Shell { text: old, .. } = operation {
                text.clone_into(old);
            }
        }
        if let Some(command) = event.payload.pointer_mut("/tool_input/command") {
            *command = text.into();
        }
        event
    }

    /// The whole payload, for hook scripts and for adapters that read their host's own fields.
    pub fn payload(&self) -> &Value {
        &self.payload
    }

    /// The text of the payload's field at a dotted `path`. A value that is not a string is returned as JSON.
    pub fn field(&self, path: &str) -> Option<Cow<'_, str>> {
        let mut value = &self.payload;
        for key in path.split('.') {
            value = value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))?;
        }
        match value {
            Value::Null => None,
            Value::String(text) => Some(text.into()),
            other => Some(other.to_string().into()),
        }
    }

    /// The input of the call at `index` in `calls`, or null.
    pub fn input(&self, index: usize) -> &Value {
        let mut holders = call_holders(&self.payload).iter().filter(|holder| tool_name(holder).is_some());
        holders.nth(index).map_or(&Value::Null, |holder| &holder["tool_input"])
    }

    /// The name and value of each input of the first call, other than its shell text.
    pub fn other_inputs(&self) -> impl Iterator<Item = (&String, &Value)> {
        let is_shell = self.calls.first().is_some_and(|call| call.shell_text().is_some());
        let inputs = self.input(0).as_object().into_iter().flatten();
        inputs.filter(move |(name, _)| !is_shell || *name != "command")
    }

    /// Moves out the input of each call, in the order of `calls`. Inputs can be too large to copy.
    pub fn take_inputs(&mut self) -> Vec<Value> {
        let holders = match self.payload.get_mut("tool_calls") {
            Some(Value::Array(batch)) => batch.as_mut_slice(),
            _ => std::slice::from_mut(&mut self.payload),
        };
        let holders = holders.iter_mut().filter(|holder| tool_name(holder).is_some());
        holders.map(|holder| holder["tool_input"].take()).collect()
    }

    /// Whether the tool returns at once, and leaves its command running.
    pub fn runs_in_background(&self) -> bool {
        self.payload["tool_input"]["run_in_background"] == true
    }

    /// How a session came to start, such as `startup`, `resume` or `clear`.
    pub fn start_source(&self) -> &str {
        self.payload["source"].as_str().unwrap_or_default()
    }

    /// Whether the session ends because the user cleared it.
    pub fn ends_by_clearing(&self) -> bool {
        self.name == EventName::SessionEnd && self.payload["reason"] == "clear"
    }

    /// For how long a resumed session had been idle.
    pub fn idle_seconds(&self) -> Option<u64> {
        self.payload["seconds_since_last_response"].as_u64()
    }
}

/// The objects that each describe one call: the items of a batch, or else the payload itself.
fn call_holders(payload: &Value) -> &[Value] {
    payload["tool_calls"].as_array().map_or(std::slice::from_ref(payload), Vec::as_slice)
}

fn read_call(holder: &Value) -> Option<ToolCall> {
    Some(ToolCall {
        id: text(&holder["tool_use_id"]).map(str::to_owned),
        output: holder.get("tool_response").or_else(|| holder.get("error")).map(tools::output_text),
        ..ToolCall::new(tool_name(holder)?, &holder["tool_input"])
    })
}

fn tool_name(holder: &Value) -> Option<&str> {
    text(&holder["tool_name"])
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_line_up_with_the_calls_of_a_batch() {
        let payload = json!({"tool_calls": [
            {"tool_input": "nameless"},
            {"tool_name": "Bash", "tool_input": {"command": "ls", "timeout": 5}},
            {"tool_name": "Read", "tool_input": {"file_path": "a"}},
        ]});
        let mut event = Event::from_payload("claude", EventName::PostToolBatch, AbsPath::root(), payload);
        assert_eq!(event.calls[1].name, "Read");
        assert_eq!(event.input(1), &json!({"file_path": "a"}));
        assert_eq!(event.other_inputs().map(|(name, _)| name).collect::<Vec<_>>(), ["timeout"]);
        assert_eq!(event.take_inputs(), [json!({"command": "ls", "timeout": 5}), json!({"file_path": "a"})]);
    }

    #[test]
    fn a_changed_shell_text_shows_in_the_call_and_in_its_field() {
        let event = Event::sample_command("ls", "/app").with_shell_text("pwd");
        assert_eq!(event.calls[0].shell_text(), Some("pwd"));
        assert_eq!(event.field(SHELL_TEXT_FIELD).as_deref(), Some("pwd"));
    }
}
