//! Tells the user when the rules are not what they would assume: broken, changed, gone or skipped.

use std::path::{Path, PathBuf};

use crate::engine::Evaluation;
use crate::event::{Event, EventName};
use crate::host::{self, Wanted};
use crate::rules::{Action, FILES, Layer, Once, Problem, Scope};
use crate::session::Session;
use crate::store;

/// What has happened to the rules since the session last looked.
pub fn changes(event: &Event, layers: &[Layer], session: &Session) -> Vec<String> {
    let mut notices = Vec::new();
    let mut news: Vec<(&PathBuf, String)> = Vec::new();
    let state = session.state();
    for layer in layers {
        let file = &layer.files[0];
        let mistake = layer.problems.as_ref().and_then(|problems| problems.all.first()).map(Problem::brief);
        let version =
            format!("{:x}{}", layer.version(), mistake.as_deref().map(store::key).unwrap_or_default());
        let last = state.rules.get(file);
        if last == Some(&version) {
            continue;
        }
        match mistake {
            Some(mistake) if layer.is_unusable => notices
                .push(format!("the rules have a mistake, so every call needs your approval. {mistake}")),
            Some(mistake) => notices
                .push(format!("the rules have a mistake, so the last good ones stay in force. {mistake}")),
            None if last.is_some() => {
                notices.push(format!("the rules in {} have changed.", directory_of(file)))
            }
            None if !state.rules.is_empty() && weakens_another(layer, layers) => {
                notices.push(format!("the rules in {} switch off some of the project's.", directory_of(file)))
            }
            None => {}
        }
        if layer.scope == Scope::Project && (last.is_some() || event.name == EventName::SessionStart) {
            notices.extend(host::stale_entries(Path::new(&layer.anchor), &wanted(layers)));
        }
        news.push((file, version));
    }
    let is_gone = |file: &&PathBuf| !layers.iter().any(|layer| layer.files[0] == **file) && !file.exists();
    let gone: Vec<PathBuf> = state.rules.keys().filter(is_gone).cloned().collect();
    notices.extend(gone.iter().map(|file| {
        format!("the rules in {} are gone, and no longer guard this session.", directory_of(file))
    }));
    drop(state);
    if !(news.is_empty() && gone.is_empty()) {
        session.note(|state| {
            let project =
                layers.iter().find(|layer| layer.scope == Scope::Project && !event.session.is_empty());
            state.root = state.root.take().or(project.map(|layer| layer.anchor.to_string()));
            state.rules.retain(|file, _| !gone.contains(file));
            state.rules.extend(news.iter().map(|(file, version)| ((*file).clone(), version.clone())));
        });
    }
    notices
}

fn weakens_another(layer: &Layer, layers: &[Layer]) -> bool {
    let mut outer = layers.iter().take_while(|outer| outer.files != layer.files);
    outer.any(|outer| outer.entries().any(|entry| layer.overrules(outer, entry.id)))
}

fn directory_of(file: &Path) -> std::path::Display<'_> {
    file.parent().unwrap_or(file).display()
}

/// Names the rules that were skipped for want of trust, each once a session.
pub fn untrusted(outcome: &Evaluation, session: &Session) -> Option<String> {
    const TOPIC: &str = "\0untrusted";
    let is_news = |id: &&str| !session.state().has_fired(TOPIC, Once::Session, id);
    let skipped: Vec<&str> = outcome.untrusted.iter().map(String::as_str).filter(is_news).collect();
    if skipped.is_empty() {
        return None;
    }
    session.note(|state| skipped.iter().for_each(|id| _ = state.fire(TOPIC, Once::Session, id)));
    Some(format!(
        "skipped `{}`: this repository's rules can only deny and ask until you read them and run `rulehook trust`.",
        skipped.join("`, `")
    ))
}

/// What `layers` need of a host's settings.
pub fn wanted(layers: &[Layer]) -> Wanted {
    let mut wanted = Wanted::default();
    for (layer, rule) in layers.iter().flat_map(|layer| layer.rules().map(move |rule| (layer, rule))) {
        match rule.action {
            Action::Judge(judge) => wanted.judges.extend(rule.events.iter().map(|on| host::Judge {
                on: *on,
                agent: judge.agent,
                prompt: judge.prompt.clone(),
                timeout: judge.timeout,
                personal: layer.scope == Scope::User || rule.origin.file.ends_with(FILES[1]),
            })),
            _ => wanted.events.extend(rule.events),
        }
    }
    wanted
}
