//! The entries that a settings file should hold.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::layout::Slot;
use super::read::{self, JUDGE_MARK, STATUS_KEY, Scope};
use crate::event::EventName;
use crate::host::adapter::{Channel, Host, Registered};

/// What every entry runs. Hosts differ in how they quote, expand and split, so it is kept bare.
pub const COMMAND: &str = "rulehook hook";

/// What a host shows while the agent waits at a stop.
const STOP_STATUS: &str = "rulehook: running tests and checks";

/// What the rules need of the entries.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Wanted {
    /// The events that rules are on.
    pub events: BTreeSet<EventName>,
    /// The `judge` rules.
    pub judges: Vec<Judge>,
}

/// A question that the host puts to a model when an agent stops.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Judge {
    /// `Stop` or `SubagentStop`.
    pub on: EventName,
    /// The model may use tools to find the answer.
    pub agent: bool,
    /// The question.
    pub prompt: String,
    /// How long the host waits, if not for its default.
    pub timeout: Option<Duration>,
    /// The rule is the user's own or a local one, and stays out of committed files.
    pub personal: bool,
}

/// The entries for one file, each with the host's name for its event.
///
/// Under `strict`, a committed file too has the host refuse tool calls when the hook fails.
pub fn expected(host: &Host, scope: Scope, wanted: &Wanted, strict: bool) -> Vec<(&'static str, Value)> {
    let needed =
        |wire| wanted.events.iter().flat_map(|event| host.channels_for(*event)).any(|it| it.wire == wire);
    let is_registered = |channel: &&Channel| match channel.registered {
        Registered::Always => true,
        Registered::OnDemand => needed(channel.wire),
        Registered::Never => false,
    };
    let mut entries = Vec::new();
    for channel in host.channels.iter().filter(is_registered) {
        let slot = Slot {
            wire: channel.wire,
            event: channel.event,
            command: COMMAND,
            timeout: channel.event.hook_timeout(),
            fail_closed: channel.event == EventName::PreToolUse && (strict || scope != Scope::Project),
            status: channel.event.is_stop().then_some(STOP_STATUS),
        };
        entries.push((channel.wire, (host.layout.entry)(&slot)));
        let judges = wanted.judges.iter().filter(|judge| host.layout.judges && judge.on == channel.event);
        let judges = judges.filter(|judge| !judge.personal || scope != Scope::Project);
        entries.extend(judges.map(|judge| (channel.wire, judge_entry(judge))));
    }
    // Two events may share one of the host's.
    entries.dedup();
    entries
}

/// Whether committed settings were written with `strict`.
pub fn is_strict(host: &Host, settings: &Value) -> bool {
    let [lax, strict] =
        [false, true].map(|strict| expected(host, Scope::Project, &Wanted::default(), strict));
    let mut telling = strict.iter().filter(|entry| !lax.contains(entry));
    telling.any(|(wire, entry)| read::own_entries(settings).any(|own| own.is(wire, entry)))
}

fn judge_entry(judge: &Judge) -> Value {
    let kind = if judge.agent { "agent" } else { "prompt" };
    let mut entry = json!({"type": kind, "prompt": judge.prompt, STATUS_KEY: JUDGE_MARK});
    if let Some(timeout) = judge.timeout {
        entry["timeout"] = timeout.as_secs().max(1).into();
    }
    entry
}
