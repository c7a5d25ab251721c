//! What each host can honour: for `check`, and for the table in the documentation.

use std::path::Path;

use super::adapter::{Host, Power};
use super::installation::in_use;
use crate::event::EventName;

/// For each host in use that can't honour `action` (a rule's key, such as `deny`) on `event`, why not.
pub fn unsupported(project: &Path, event: EventName, action: &str) -> Vec<String> {
    in_use(project).into_iter().filter_map(|host| shortfall(host, event, action)).collect()
}

fn shortfall(host: &Host, event: EventName, action: &str) -> Option<String> {
    let title = host.title;
    let Some(channel) = host.channels_for(event).next() else {
        return Some(format!("{title} has no {event} event, so the rule never fires there"));
    };
    let (power, outcome) = match action {
        "judge" if !host.layout.judges => {
            return Some(format!("{title} can't put a stop to a model; it is skipped"));
        }
        "deny" | "gate" => (Power::Deny, "can't refuse"),
        "ask" => (Power::Ask, "refuses, since it can't ask,"),
        "allow" => (Power::Allow, "can't skip its approval prompt"),
        "rewrite" => (Power::Rewrite, "refuses, since it can't change a command,"),
        "inject" => (Power::Inject, "can't add to the model's context"),
        "notify" => (Power::Notify, "can't show the user a message"),
        _ => return None,
    };
    (!channel.can(power)).then(|| format!("{title} {outcome} on {event}"))
}
