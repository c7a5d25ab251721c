//! Converts events, answers and results to the log's records, and records back to events.

use std::time::Duration;

use super::{LoggedCall, LoggedHit, Record};
use crate::action_result::ActionResult;
use crate::engine::MatchedRule;
use crate::event::{Answer, CallParts, Event, EventParts, ToolCall, Verdict};
use crate::rules::{Action, Layer};
use crate::text::printable;

impl Record {
    /// A new record of `event`, without its prompt or the inputs of its calls.
    pub fn of_event(event: &Event, layers: &[Layer]) -> Self {
        let logged = |call: &ToolCall| LoggedCall {
            tool: call.name.clone(),
            id: call.id.clone(),
            ..LoggedCall::default()
        };
        Self {
            host: event.host.to_owned(),
            event: event.name.to_string(),
            session: event.session.clone(),
            agent: event.agent_type.clone(),
            mode: event.mode.clone(),
            cwd: event.cwd.to_string(),
            project: layers.last().map(|layer| layer.anchor.to_string()),
            calls: event.calls.iter().map(logged).collect(),
            ..Self::new()
        }
    }

    /// Moves the prompt and the calls' inputs out of `event`, since they can be too large to copy.
    pub fn take_inputs(&mut self, event: &mut Event) {
        self.prompt = event.prompt.take();
        for (call, input) in self.calls.iter_mut().zip(event.take_inputs()) {
            call.input = input;
        }
    }

    #[must_use]
    pub fn with_answer(self, answer: &Answer) -> Self {
        Self {
            verdict: answer.verdict(),
            reason: answer.decision.as_ref().map(|decision| decision.reason.clone()),
            unattended: answer.is_unattended,
            rewritten: answer.rewritten.clone(),
            notices: answer.notices.clone(),
            ..self
        }
    }

    /// Rebuilds the event from what the log keeps. `None` if this version does not know the event's name.
    pub fn to_event(&self) -> Option<Event> {
        let calls = self.calls.iter().map(|call| CallParts {
            tool: &call.tool,
            input: call.input.clone(),
            id: call.id.as_deref(),
            output: None,
        });
        Some(Event::from_parts(EventParts {
            host: Some(&self.host),
            name: self.event.parse().ok()?,
            session: Some(&self.session),
            cwd: &self.cwd,
            root: self.project.as_deref(),
            agent_type: self.agent.as_deref(),
            mode: self.mode.as_deref(),
            prompt: self.prompt.as_deref(),
            calls: calls.collect(),
        }))
    }
}

impl LoggedHit {
    /// Logs a matched rule. The rule's TOML is stored only if the rule can block or change a call.
    pub fn new(hit: &MatchedRule) -> Self {
        let first = hit.matches.first();
        let keeps_source = matches!(
            hit.rule.action,
            Action::Decide(Verdict::Deny | Verdict::Ask, _)
                | Action::Gate(_)
                | Action::Script(_)
                | Action::Rewrite(_)
        );
        Self {
            rule: hit.rule.id.clone(),
            action: hit.rule.action.kind().to_string(),
            file: hit.rule.origin.file.clone(),
            line: hit.rule.origin.line,
            source: if keeps_source { hit.rule.source() } else { String::new() },
            uncertain: hit.doubt().is_some(),
            call: first.and_then(|found| found.call).unwrap_or_default(),
            spans: first.filter(|_| !hit.after_rewrite).map(|found| found.spans.clone()).unwrap_or_default(),
            path: first.and_then(|found| Some(printable(&found.path.as_ref()?.1).into_owned())),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_result(self, result: Option<ActionResult>, elapsed: Duration) -> Self {
        Self { result, micros: elapsed.as_micros() as u64, ..self }
    }
}
