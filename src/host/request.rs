//! One call of the hook: decodes the payload's event, and renders the answer for the host that sent it.

use serde_json::Value;

use super::adapter::{Delivery, Host, HostEvent, McpServers, Route};
use super::adapters;
use super::payload::{self, Fields, FieldsExt};
use super::reply::{self, STOP_MARK};
use crate::event::{Answer, Dialect, Event, EventName, Operation, patch};
use crate::paths::{self, AbsPath};
use crate::text::is_variable_name;

/// A decoded payload.
#[derive(Debug)]
pub struct Request {
    /// What happened. `None` for an event that rulehook does not know, or one that repeats another.
    pub event: Option<Event>,
    /// Why the event is incomplete and can't be judged.
    pub fault: Option<String>,
    /// How the payload arrived. This is set only if a second hook entry may get the same event.
    pub route: Option<Route>,
    host: &'static Host,
    host_event: Option<&'static HostEvent>,
    /// A shell call's input without its command, which a rewrite has to repeat.
    arguments: Option<Fields>,
}

/// A payload so broken that its host or event can't be identified, so no answer can be given.
#[derive(Debug, thiserror::Error)]
#[error("the payload names no agent and event that rulehook knows: {cause}")]
pub struct DecodeError {
    cause: String,
}

/// Reads what a host wrote to the hook's standard input.
pub fn decode(stdin: &[u8], mcp_servers: McpServers) -> Result<Request, DecodeError> {
    let (mut fields, damage) = payload::parse(stdin);
    let nameless =
        || DecodeError { cause: damage.clone().unwrap_or_else(|| "it has no `hook_event_name`".into()) };
    let host = adapters::all().rev().find(|host| (host.recognises)(&fields)).ok_or_else(nameless)?;
    let delivery = (host.normalize)(&mut fields, mcp_servers);
    let wire = fields.text("hook_event_name").ok_or_else(nameless)?;
    let host_event = host.events.iter().find(|host_event| host_event.wire == wire);
    let (host_event, route) = match delivery {
        Delivery::Single => (host_event, None),
        Delivery::PerEntry(route) => (host_event, Some(route)),
        Delivery::Redundant => (None, None),
    };
    let mut request = Request { event: None, fault: None, route, host, host_event, arguments: None };
    let Some(host_event) = host_event else { return Ok(request) };

    translate_tool(host, &mut fields);
    let event = read_event(host, host_event, fields);
    request.fault =
        damage.or_else(|| missing_input(&event)).map(|cause| format!("the payload can't be judged: {cause}"));
    if event.name == EventName::PreToolUse && event.calls.iter().any(|call| call.shell_text().is_some()) {
        request.arguments =
            Some(event.other_inputs().map(|(name, value)| (name.clone(), value.clone())).collect());
    }
    request.event = Some(event);
    Ok(request)
}

impl Request {
    /// The host that sent the payload, and its name for the event.
    pub fn origin(&self) -> Option<(&'static Host, &'static str)> {
        Some((self.host, self.host_event?.wire))
    }

    /// The exact text to print for `answer`.
    pub fn render(&self, answer: &Answer) -> String {
        if let Some(host_event) = self.host_event
            && *answer != Answer::default()
        {
            let reply = reply::fit(self.host, host_event, answer, self.arguments.as_ref());
            if !reply.is_empty() {
                return (self.host.render)(&reply);
            }
        }
        self.host.silence.to_owned()
    }
}

/// Renames the payload's tool and the tool's arguments to the names that Claude Code uses.
fn translate_tool(host: &Host, fields: &mut Fields) {
    let Some(wire) = fields.text("tool_name") else { return };
    let alias = host.tools.iter().find(|alias| alias.wire.contains(&wire));
    let mut name = alias.map(|alias| alias.name);
    if let Some(input) = fields.get_mut("tool_input") {
        if let Value::String(text) = input {
            *input = match serde_json::from_str::<Fields>(text) {
                Ok(arguments) => arguments.into(),
                Err(_) if patch::is_patch(text) => serde_json::json!({"patch": text}),
                Err(_) => std::mem::take(text).into(),
            };
        }
        if let (Some(alias), Value::Object(input)) = (alias, input) {
            input.alias(alias.arguments);
            if let Some(patch) = input.text("patch").filter(|_| alias.name == "Edit") {
                name = Some(if patch::only_adds(patch) { "Write" } else { "Edit" });
                // Set `file_path` for a patch too, since scripts and templates look for the file in that field.
                if let Some(Operation::Write { path, .. }) = patch::operations(patch).into_iter().next() {
                    input.entry("file_path").or_insert(path.into());
                }
            }
        }
    }
    fields.set_some("tool_name", name);
}

fn read_event(host: &'static Host, host_event: &HostEvent, fields: Fields) -> Event {
    let root =
        host.root_variable.and_then(std::env::var_os).and_then(|root| AbsPath::from_native(root.as_ref()));
    let cwd = working_directory(fields.text("cwd").unwrap_or_default(), root.as_ref());
    let is_on_windows =
        paths::has_drive(&cwd) || fields.text("cwd").is_some_and(|cwd| cwd.starts_with(r"\\"));
    let mut event = Event::from_payload(host.name, host_event.event, cwd, Value::Object(fields));
    event.roots.extend(root);
    event.ends_batch = host_event.follows_tool() && !host.has_batches();
    if is_machine_prompt(host, &event) {
        event.machine_prompt = true;
        event.prompt = None;
    }
    if host.powershell_on_windows && is_on_windows {
        for operation in event.calls.iter_mut().flat_map(|call| &mut call.operations) {
            if let Operation::Shell { dialect, text, .. } = operation
                && !has_posix_assignment(text)
            {
                *dialect = Dialect::PowerShell;
            }
        }
    }
    (host.refine)(&mut event);
    event
}

/// Whether the text starts with `NAME=`. PowerShell has no such form, so the user's shell is Git Bash.
fn has_posix_assignment(text: &str) -> bool {
    let text = text.trim_start();
    let name = text.strip_prefix("export ").unwrap_or(text).split_once('=').map_or("", |(name, _)| name);
    is_variable_name(name)
}

/// Whether the prompt is a subagent's task, a refused stop that has come back, or the host's own message.
fn is_machine_prompt(host: &Host, event: &Event) -> bool {
    let Some(prompt) = &event.prompt else { return false };
    if event.name != EventName::UserPromptSubmit {
        return false;
    }
    event.agent_id.is_some()
        || (host.stop_returns_as_prompt && prompt.lines().any(|line| line.starts_with(STOP_MARK)))
        || (host.wrote_prompt)(prompt)
}

/// Makes the payload's `cwd` absolute. A relative one starts from the host's root, or else the hook's directory.
fn working_directory(given: &str, root: Option<&AbsPath>) -> AbsPath {
    if let Some(absolute) = AbsPath::new(given) {
        return absolute;
    }
    let start = root.cloned().or_else(|| AbsPath::from_native(&std::env::current_dir().ok()?));
    start.unwrap_or_else(AbsPath::root).join(&paths::standard(given))
}

/// Describes the input that a guard needs and the event lacks. This happens when a host renames a tool's arguments.
fn missing_input(event: &Event) -> Option<String> {
    if event.name != EventName::PreToolUse {
        return None;
    }
    let Some(call) = event.calls.first() else { return Some("it names no tool".to_owned()) };
    call.is_incomplete().then(|| format!("its {} call names no command or file", call.name))
}
