//! Events and hits, as the audit log keeps them.

use crate::audit::{self, Call, Record};
use crate::engine::MatchedRule;
use crate::event::{CallParts, Event, EventParts, Verdict};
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
        cwd: event.cwd.to_string(),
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
    let calls = record.calls.iter().map(|call| CallParts {
        tool: &call.tool,
        input: call.input.clone(),
        id: call.id.as_deref(),
        output: None,
    });
    Some(Event::from_parts(EventParts {
        host: Some(&record.host),
        name: record.event.parse().ok()?,
        session: Some(&record.session),
        cwd: &record.cwd,
        root: record.project.as_deref(),
        agent_type: record.agent.as_deref(),
        mode: record.mode.as_deref(),
        prompt: record.prompt.as_deref(),
        calls: calls.collect(),
    }))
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
