//! Events and hits, as the audit log keeps them.

use serde_json::json;

use crate::audit::{self, Call, Record};
use crate::engine::MatchedRule;
use crate::event::{Event, ToolCall, Verdict};
use crate::host;
use crate::rules::{Action, Layer};
use crate::text::printable;

/// A new record of `event`, without the inputs of its calls.
pub fn record_of(event: &Event, layers: &[Layer]) -> Record {
    Record {
        host: event.host.to_owned(),
        event: event.name.to_string(),
        session: event.session.clone(),
        agent: event.agent_type.clone(),
        mode: event.mode.clone(),
        cwd: event.cwd.clone(),
        project: layers.last().map(|layer| layer.anchor.to_string()),
        calls: event
            .calls
            .iter()
            .map(|call| Call { tool: call.name.clone(), id: call.id.clone(), ..Call::default() })
            .collect(),
        ..Record::new()
    }
}

/// The event that `record` is of, as far as the log keeps it. None if this version does not know the event.
pub fn event_of(record: &Record) -> Option<Event> {
    let call = |call: &Call| ToolCall { id: call.id.clone(), ..host::tool_call(&call.tool, &call.input) };
    let first = record.calls.first();
    Some(Event {
        host: host::names().find(|name| *name == record.host).unwrap_or_default(),
        name: record.event.parse().ok()?,
        session: record.session.clone(),
        cwd: record.cwd.clone(),
        roots: record.project.iter().cloned().collect(),
        agent_type: record.agent.clone(),
        mode: record.mode.clone(),
        calls: record.calls.iter().map(call).collect(),
        prompt: record.prompt.clone(),
        payload: json!({
            "hook_event_name": record.event,
            "session_id": record.session,
            "cwd": record.cwd,
            "agent_type": record.agent,
            "permission_mode": record.mode,
            "prompt": record.prompt,
            "tool_name": first.map(|call| &call.tool),
            "tool_input": first.map(|call| &call.input),
        }),
        ..Event::default()
    })
}

/// The log's entry for `hit`. A rule that can stand in the agent's way comes with its text.
pub fn logged(hit: &MatchedRule) -> audit::Hit {
    let first = hit.matches.first();
    let is_told = matches!(
        hit.rule.action,
        Action::Decide(Verdict::Deny | Verdict::Ask, _)
            | Action::Gate(_)
            | Action::Script(_)
            | Action::Rewrite(_)
    );
    audit::Hit {
        rule: hit.rule.id.clone(),
        action: hit.rule.action.kind().to_string(),
        file: hit.rule.origin.file.clone(),
        line: hit.rule.origin.line,
        source: if is_told { hit.rule.source() } else { String::new() },
        uncertain: hit.doubt().is_some(),
        call: first.and_then(|found| found.call).unwrap_or_default(),
        spans: first.filter(|_| !hit.after_rewrite).map(|found| found.spans.clone()).unwrap_or_default(),
        path: first.and_then(|found| Some(printable(&found.path.as_ref()?.1).into_owned())),
        ..audit::Hit::default()
    }
}
