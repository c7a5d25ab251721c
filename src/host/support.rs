//! What each host can honour: for `check`, and for the table in the documentation.

use super::adapter::{Capability, Host};
use super::adapters;
use crate::event::ActionKind;
use crate::event::EventName::{self, *};

/// How well a host supports an action on an event.
#[derive(Debug, PartialEq)]
enum Support {
    Full,
    /// The host can't do the named thing, and refuses the call instead.
    Refuses(&'static str),
    /// The host can't do the named thing, and nothing happens.
    Ignores(&'static str),
    NoEvent,
}

const ALL_CLIENTS: &str = "claude codex gemini copilot opencode";

/// The table's rows: an action, an event, and the hosts on which `tests/clients` tests that pair.
const ROWS: &[(ActionKind, EventName, &str)] = &[
    (ActionKind::Deny, PreToolUse, ALL_CLIENTS),
    (ActionKind::Ask, PreToolUse, ALL_CLIENTS),
    (ActionKind::Allow, PreToolUse, "claude copilot"),
    (ActionKind::Rewrite, PreToolUse, ALL_CLIENTS),
    (ActionKind::Gate, PreToolUse, "claude"),
    (ActionKind::Inject, PreToolUse, "claude codex copilot opencode"),
    (ActionKind::Allow, PermissionRequest, "claude"),
    (ActionKind::Run, PostToolUse, ALL_CLIENTS),
    (ActionKind::Inject, PostToolUse, ALL_CLIENTS),
    (ActionKind::Notify, PostToolUse, "claude copilot opencode"),
    (ActionKind::Inject, PostToolUseFailure, ALL_CLIENTS),
    (ActionKind::Inject, PostToolBatch, ALL_CLIENTS),
    (ActionKind::Deny, UserPromptSubmit, ALL_CLIENTS),
    (ActionKind::Inject, UserPromptSubmit, ALL_CLIENTS),
    (ActionKind::Inject, SessionStart, ALL_CLIENTS),
    (ActionKind::Gate, Stop, ALL_CLIENTS),
    (ActionKind::Judge, Stop, "claude"),
    (ActionKind::Inject, SubagentStart, "claude"),
    (ActionKind::Gate, SubagentStop, "claude"),
    (ActionKind::Run, PreCompact, ""),
    (ActionKind::Run, SessionEnd, "claude"),
];

/// Why `host` can't honour `action` on `event`, if it can't.
pub fn limitation(host: &Host, event: EventName, action: ActionKind) -> Option<String> {
    let title = host.title;
    match support(host, event, action) {
        Support::Full => None,
        Support::Refuses(act) => Some(format!("{title} can't {act} on {event}, so it refuses the call")),
        Support::Ignores(act) => Some(format!("{title} can't {act} on {event}")),
        Support::NoEvent => Some(format!("{title} has no {event} event, so the rule never fires there")),
    }
}

/// What each host honours, as a Markdown table.
pub fn support_table() -> String {
    let line = |first: &str, cell: &dyn Fn(&Host) -> String| {
        format!("| {first} | {} |\n", adapters::all().map(cell).collect::<Vec<_>>().join(" | "))
    };
    let heading = |host: &Host| {
        [Some(host.title), host.tested_release].into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let rows = ROWS.iter().map(|(action, event, tried)| {
        line(&format!("`{action}` on {event}"), &|host| {
            let cell = match support(host, *event, *action) {
                Support::Full if *event == PostToolBatch && !host.has_batches() => "per tool",
                Support::Full => "yes",
                Support::Refuses(_) => "denies",
                Support::Ignores(_) | Support::NoEvent => "no",
            };
            format!("{cell}{}", if tried.split(' ').any(|name| name == host.name) { " ✓" } else { "" })
        })
    });
    [line("Rule", &heading), line("---", &|_| "---".to_owned())].into_iter().chain(rows).collect()
}

fn support(host: &Host, event: EventName, action: ActionKind) -> Support {
    let Some(host_event) = host.events_for(event).next() else { return Support::NoEvent };
    let (capability, otherwise) = match action {
        ActionKind::Deny | ActionKind::Gate => (Capability::Deny, Support::Ignores("refuse")),
        ActionKind::Ask => (Capability::Ask, Support::Refuses("ask")),
        ActionKind::Allow => (Capability::Allow, Support::Ignores("skip its approval prompt")),
        ActionKind::Rewrite => (Capability::Rewrite, Support::Refuses("change a command")),
        ActionKind::Inject => (Capability::Inject, Support::Ignores("add to the model's context")),
        ActionKind::Notify => (Capability::Notify, Support::Ignores("show the user a message")),
        ActionKind::Judge if !host.can_judge => return Support::Ignores("consult a model"),
        ActionKind::Judge | ActionKind::Run | ActionKind::Script => return Support::Full,
    };
    if host_event.can(capability) { Support::Full } else { otherwise }
}
