//! Tells the user when rules are broken, changed, set aside, removed or skipped.

use std::collections::BTreeMap;
use std::path::Path;

use crate::engine::Evaluation;
use crate::event::{Event, EventName};
use crate::host_config::{self, Requirements};
use crate::rules::{Layer, Once, Problem, Scope};
use crate::session::{Key, Session};
use crate::store;

/// What has happened to the rules since the session's last event.
pub fn rule_changes(event: &Event, layers: &[Layer], session: &Session) -> Vec<String> {
    let known = session.rule_versions();
    let mut notices = Vec::new();
    let mut changes = BTreeMap::new();
    for layer in layers {
        let file = &layer.files[0];
        let mistake = layer.problems.as_ref().and_then(|problems| problems.all.first()).map(Problem::brief);
        let kept = layer.kept_note();
        let condition = mistake.as_ref().or(kept.as_ref()).map(|text| store::key(text)).unwrap_or_default();
        let version = format!("{:x}{condition}", layer.version());
        let last = known.get(file);
        if last == Some(&version) {
            continue;
        }
        if let Some(mistake) = mistake {
            let effect = if layer.is_unusable {
                "every call needs your approval"
            } else {
                "the last good ones stay in force"
            };
            notices.push(format!("the rules have a mistake, so {effect}. {mistake}"));
        } else if let Some(kept) = kept {
            notices.push(kept);
        } else if last.is_some() {
            notices.push(format!("the rules in {} have changed.", directory_of(file)));
        } else if !known.is_empty() && weakens_outer_layer(layer, layers) {
            notices.push(format!("the rules in {} switch off some of the project's.", directory_of(file)));
        }
        if layer.scope == Scope::Project && (last.is_some() || event.name == EventName::SessionStart) {
            notices.extend(host_config::stale_entries(Path::new(&layer.anchor), &Requirements::of(layers)));
        }
        changes.insert(file.clone(), Some(version));
    }
    for file in known.into_keys() {
        if !layers.iter().any(|layer| layer.files[0] == file) && !file.exists() {
            notices.push(format!(
                "the rules in {} are gone, and no longer guard this session.",
                directory_of(&file)
            ));
            changes.insert(file, None);
        }
    }
    if event.roots.is_empty() && (!changes.is_empty() || event.name == EventName::SessionStart) {
        session.record_directory(&event.cwd);
    }
    if !changes.is_empty() {
        let project = layers.iter().find(|layer| layer.scope == Scope::Project);
        session.record_rule_versions(&changes, project.map(|layer| &layer.anchor));
    }
    notices
}

fn weakens_outer_layer(layer: &Layer, layers: &[Layer]) -> bool {
    let mut outer = layers.iter().take_while(|outer| outer.files != layer.files);
    outer.any(|outer| outer.entries().any(|entry| layer.overrules(outer, entry.id)))
}

fn directory_of(file: &Path) -> std::path::Display<'_> {
    file.parent().unwrap_or(file).display()
}

/// Names the rules that were skipped for lack of trust, each once a session.
pub fn untrusted_rules(evaluation: &Evaluation, session: &Session) -> Option<String> {
    let mut skipped: Vec<&str> = evaluation.untrusted.iter().map(String::as_str).collect();
    skipped.retain(|rule| !session.has_seen(Key::Untrusted { rule }, Once::Session));
    if skipped.is_empty() {
        return None;
    }
    let keys: Vec<Key> = skipped.iter().map(|rule| Key::Untrusted { rule }).collect();
    session.mark_seen(&keys, Once::Session);
    Some(format!(
        "skipped `{}`: this repository's rules can only deny and ask until you read them and run `rulehook trust`.",
        skipped.join("`, `")
    ))
}
