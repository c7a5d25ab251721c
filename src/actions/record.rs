//! Events and hits, as the audit log keeps them.

use crate::engine::Hit;
use crate::event::{Event, Verdict};
use crate::rules::{Action, Layer};
use crate::store::audit::{self, Call, Record};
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
        project: layers.last().map(|layer| layer.anchor.clone()),
        calls: event
            .calls
            .iter()
            .map(|call| Call { tool: call.name.clone(), id: call.id.clone(), ..Call::default() })
            .collect(),
        ..Record::new()
    }
}

/// The log's entry for `hit`. A rule that can stand in the agent's way comes with its text.
pub fn logged(hit: &Hit) -> audit::Hit {
    let first = hit.matches.first();
    let is_told = matches!(
        hit.rule.action,
        Action::Decide(Verdict::Deny | Verdict::Ask, _)
            | Action::Gate(_)
            | Action::Script(_)
            | Action::Rewrite(_)
    );
    let tables = [&hit.rule.origin].into_iter().chain(&hit.rule.overrides).map(|origin| origin.text.as_str());
    audit::Hit {
        rule: hit.rule.id.clone(),
        action: hit.rule.action.kind().to_string(),
        file: hit.rule.origin.file.clone(),
        line: hit.rule.origin.line,
        source: if is_told { tables.collect::<Vec<_>>().join("\n\n") } else { String::new() },
        uncertain: hit.doubt().is_some(),
        call: first.and_then(|found| found.call).unwrap_or_default(),
        spans: first.filter(|_| !hit.after_rewrite).map(|found| found.spans.clone()).unwrap_or_default(),
        path: first.and_then(|found| Some(printable(&found.path.as_ref()?.1).into_owned())),
        ..audit::Hit::default()
    }
}
