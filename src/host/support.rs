//! Which hosts are in use, whether their entries are current, and what each can honour.

use std::path::Path;

use serde_json::Value;

use super::adapter::{Host, Power};
use super::adapters;
use super::settings::entries::{self, Wanted};
use super::settings::layout::{Loaded, Scope};
use super::settings::read;
use crate::event::EventName;

/// The hosts that would call rulehook in `project`.
pub fn in_use(project: &Path) -> Vec<&'static Host> {
    adapters::all().rev().filter(|host| !installed_files(host, project).is_empty()).collect()
}

/// Whether `host` calls rulehook in every project, a stranger's clone included.
pub fn installed_for_user(host: &str) -> bool {
    let files = adapters::named(host).map(|host| read::load(host.layout.global_files())).unwrap_or_default();
    files.iter().any(|file| read::is_installed(&file.json))
}

/// What `sync` would have to put right, one message for each file. Empty when all is current.
pub fn stale_entries(project: &Path, wanted: &Wanted) -> Vec<String> {
    adapters::all().rev().flat_map(|host| stale_for(host, project, wanted)).collect()
}

pub(super) fn installed_files(host: &Host, project: &Path) -> Vec<Loaded> {
    let mut files =
        read::load(host.layout.project_files(project).into_iter().chain(host.layout.global_files()));
    files.retain(|file| read::is_installed(&file.json));
    files
}

pub(super) fn stale_for(host: &Host, project: &Path, wanted: &Wanted) -> Vec<String> {
    let files = installed_files(host, project);
    let in_project = |file: &&Loaded| matches!(file.scope, Scope::Project | Scope::Personal);
    // Wider settings count only where they are all there is.
    let responsible: Vec<&Loaded> = match files.iter().any(|file| in_project(&file)) {
        true => files.iter().filter(in_project).collect(),
        false => files.iter().take(1).collect(),
    };
    let messages = responsible.into_iter().filter_map(|file| {
        let events = outdated_events(host, file, wanted);
        let shown = file.path.strip_prefix(project).unwrap_or(&file.path).display();
        (!events.is_empty())
            .then(|| format!("{shown} is out of date for {}: run `rulehook sync`", events.join(", ")))
    });
    messages.collect()
}

/// An entry on an event that no rule is on any more does no harm, and may serve a teammate's local rules.
fn outdated_events<'a>(host: &Host, file: &'a Loaded, wanted: &Wanted) -> Vec<&'a str> {
    let expected = entries::expected(host, file.scope, wanted, entries::is_strict(host, &file.json));
    let expected: Vec<(&str, &Value)> = expected.iter().map(|(wire, entry)| (*wire, entry)).collect();
    let present: Vec<(&str, &Value)> = read::own_entries(&file.json).collect();
    let missing = expected.iter().filter(|entry| !present.contains(entry));
    let retired = present.iter().filter(|entry| read::is_judge(entry.1) && !expected.contains(entry));
    let known =
        |wire: &str| host.channels.iter().find(|channel| channel.wire == wire).map(|channel| channel.wire);
    let mut events: Vec<&str> = missing.chain(retired).filter_map(|(wire, _)| known(wire)).collect();
    events.sort_unstable();
    events.dedup();
    events
}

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
