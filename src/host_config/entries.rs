//! The entries that a settings file should hold.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::layout;
use super::layout::EntrySpec;
use super::read::{self, JUDGE_MARK, STATUS_KEY, SettingsScope};
use crate::event::EventName;
use crate::host::{Host, Registration};
use crate::rules::{self, Action, FILES, Layer};

/// What a host shows while the agent waits at a stop.
const STOP_STATUS: &str = "rulehook: running tests and checks";

/// What the rules need of the entries.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Requirements {
    /// The events that rules are on.
    pub events: BTreeSet<EventName>,
    pub judges: Vec<JudgeEntry>,
}

/// A question that the host puts to a model when an agent stops.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct JudgeEntry {
    /// `Stop` or `SubagentStop`.
    pub on: EventName,
    /// The model may use tools to find the answer.
    pub agent: bool,
    pub prompt: String,
    /// How long the host waits, if not for its default.
    pub timeout: Option<Duration>,
    /// The rule is the user's own or a local one, and stays out of committed files.
    pub personal: bool,
}

impl Requirements {
    pub fn of(layers: &[Layer]) -> Self {
        let mut requirements = Self::default();
        for layer in layers {
            for rule in layer.rules() {
                let Action::Judge(judge) = &rule.action else {
                    requirements.events.extend(rule.events);
                    continue;
                };
                let personal = layer.scope == rules::Scope::User || rule.origin.file.ends_with(FILES[1]);
                requirements.judges.extend(rule.events.iter().filter(|_| !rule.only_observes()).map(|&on| {
                    JudgeEntry {
                        on,
                        agent: judge.agent,
                        prompt: judge.prompt.clone(),
                        timeout: judge.timeout,
                        personal,
                    }
                }));
            }
        }
        requirements
    }
}

/// The entries for one file, each with the host's name for its event.
///
/// Under `strict`, a committed file too has the host refuse tool calls when the hook fails.
pub fn expected(
    host: &Host,
    scope: SettingsScope,
    requirements: &Requirements,
    strict: bool,
) -> Vec<(&'static str, Value)> {
    let layout = layout(host);
    let host = layout.host;
    let is_committed = scope == SettingsScope::Project;
    let needed =
        |wire| requirements.events.iter().flat_map(|event| host.events_for(*event)).any(|it| it.wire == wire);

    let mut entries = Vec::new();
    for host_event in host.events {
        match host_event.registration {
            Registration::Always => {}
            Registration::OnDemand if needed(host_event.wire) => {}
            Registration::OnDemand | Registration::Never => continue,
        }
        let spec = EntrySpec {
            wire: host_event.wire,
            event: host_event.event,
            timeout: host_event.event.hook_timeout(),
            fail_closed: host_event.event == EventName::PreToolUse && (strict || !is_committed),
            lenient: is_committed && !strict,
            committed: is_committed,
            status: host_event.event.is_stop().then_some(STOP_STATUS),
        };
        entries.push((host_event.wire, (layout.entry)(&spec)));
        if is_committed && host_event.event == EventName::SessionStart {
            entries.extend(layout.hint.map(|hint| (host_event.wire, hint())));
        }
        let judges =
            requirements.judges.iter().filter(|judge| host.can_judge && judge.on == host_event.event);
        let judges = judges.filter(|judge| !judge.personal || !is_committed);
        entries.extend(judges.map(|judge| (host_event.wire, judge_entry(judge))));
    }
    // Several of rulehook's events may map to the same host event, so drop duplicate entries.
    entries.dedup();
    entries
}

/// Whether committed settings were written with `strict`. `None` if their entries would serve either way.
pub fn strictness(host: &Host, settings: &Value) -> Option<bool> {
    if let (Some(script), Some(text)) = (layout(host).script, settings.as_str()) {
        let (lenient, strict) = (script(false), script(true));
        let (_, setting) = lenient.lines().zip(strict.lines()).find(|(one, other)| one != other)?;
        return Some(text.contains(setting));
    }
    let has_all = |strict| {
        let expected = expected(host, SettingsScope::Project, &Requirements::default(), strict);
        let before_tools = layout(host).host.events_for(EventName::PreToolUse).next().map(|it| it.wire);
        let mut guards = expected.iter().filter(|(wire, _)| Some(*wire) == before_tools);
        guards.all(|(wire, entry)| read::own_entries(settings).any(|own| own.serves_as(wire, entry)))
    };
    match (has_all(false), has_all(true)) {
        (true, true) => None,
        (_, is_strict) => Some(is_strict),
    }
}

fn judge_entry(judge: &JudgeEntry) -> Value {
    let kind = if judge.agent { "agent" } else { "prompt" };
    let mut entry = json!({"type": kind, "prompt": judge.prompt, STATUS_KEY: JUDGE_MARK});
    if let Some(timeout) = judge.timeout {
        entry["timeout"] = timeout.as_secs().max(1).into();
    }
    entry
}
