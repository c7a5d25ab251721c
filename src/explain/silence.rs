//! Says why rules did not fire: they nearly matched, or they are missing, broken, disabled or not trusted.

use std::path::Path;

use serde::Serialize;

use super::{Analysis, excerpt, lookalike};
use crate::config::trust;
use crate::effects::Span;
use crate::engine::{self, Miss};
use crate::event::Verdict;
use crate::rules::{ConditionKey, Layer, Rule, Scope, packs};

/// A rule that matched in part.
#[derive(Debug, Serialize)]
pub struct NearMiss {
    pub rule: String,
    pub action: String,
    pub file: String,
    pub line: usize,
    /// The keys of the conditions that held.
    pub held: Vec<&'static str>,
    /// The conditions that did not hold, as written in the rule.
    pub unmet: Vec<String>,
    /// The rule's exceptions, as they are written, if one of them applied.
    pub excepted_by: Vec<String>,
    /// The command only prints help or does a dry run.
    pub inert: bool,
    /// The span of the command that came closest to matching.
    pub span: Option<Span>,
}

pub(super) fn near_misses(analysis: &Analysis) -> Vec<NearMiss> {
    let mut misses = engine::near_misses(&analysis.layers, analysis.event, &analysis.facts);
    misses.extend(lookalike::misses(analysis));
    let mut seen = std::collections::HashSet::new();
    misses.retain(|miss| seen.insert(miss.rule.id.clone()));
    misses.into_iter().map(NearMiss::new).collect()
}

impl NearMiss {
    fn new(Miss { rule, held, mut failed, is_inert, span }: Miss) -> Self {
        let is_excepted = failed.contains(&ConditionKey::Unless);
        failed.retain(|key| *key != ConditionKey::Unless);
        failed.dedup();
        let written =
            |key: &ConditionKey| excerpt::condition(&rule.origin.text, key.into()).unwrap_or(key.to_string());
        Self {
            action: rule.action.kind().to_string(),
            held: held.into_iter().filter(|key| *key != ConditionKey::Unless).map(Into::into).collect(),
            unmet: failed.iter().map(written).collect(),
            excepted_by: if is_excepted { exceptions(&rule) } else { Vec::new() },
            inert: is_inert,
            span,
            rule: rule.id,
            file: rule.origin.file,
            line: rule.origin.line,
        }
    }
}

fn exceptions(rule: &Rule) -> Vec<String> {
    let added = rule.overrides.iter().filter(|table| table.text.contains("unless"));
    let added = added.map(|table| table.text.lines().collect::<Vec<_>>().join(" "));
    added.chain(excerpt::condition(&rule.origin.text, "unless")).collect()
}

/// Notes on anything else that affects the answer, such as rules that are broken, disabled or not trusted.
pub(super) fn notes(analysis: &Analysis) -> Vec<String> {
    let Analysis { layers, evaluation, event, .. } = analysis;
    let Some(innermost) = layers.last() else {
        return vec![format!("There are no rules in {} or above. `rulehook init` writes some.", event.cwd)];
    };
    let mut notes: Vec<String> = layers.iter().filter_map(mistake).collect();
    notes.extend(evaluation.untrusted.iter().map(|id| {
        format!("`{id}` matches, but this repository's rules can only deny and ask until you run `rulehook trust`.")
    }));
    notes.extend(evaluation.partial_allows.iter().map(|id| {
        format!("`{id}` allows a part of this call. A call is allowed only if every command and redirect in it is.")
    }));
    if evaluation.verdict() < Some(Verdict::Ask) {
        notes.extend(unused_guards(analysis, &innermost.anchor));
    }
    let is_called = |layer: &Layer| trust::is_hook_installed(Path::new(&layer.anchor));
    if event.session.is_empty() && !layers.iter().any(is_called) {
        notes.push(trust::NOT_INSTALLED_NOTE.into());
    }
    notes
}

fn mistake(layer: &Layer) -> Option<String> {
    let first = layer.problems.as_ref()?.all.first()?.brief();
    let outcome =
        if layer.is_unusable { "every call needs approval" } else { "the last good ones are in force" };
    Some(format!("The rules have a mistake, so {outcome}. {first}"))
}

/// A layer that uses all the built-in packs, for a project at `anchor`.
pub fn every_pack(anchor: &str) -> Option<Layer> {
    Layer::from_text(&format!("use = {:?}", packs::names().collect::<Vec<_>>()), anchor).ok()
}

/// A note for each built-in rule that is not in force, but would deny the event or ask about it.
fn unused_guards(analysis: &Analysis, anchor: &str) -> Vec<String> {
    let Some(built_in) = every_pack(anchor) else { return Vec::new() };
    let is_in_force = |id: &str| {
        (0..analysis.layers.len()).any(|index| {
            engine::in_force(&analysis.layers, index, &analysis.facts).iter().any(|rule| rule.id == id)
        })
    };
    let hits = engine::evaluate(&[built_in], analysis.event, &analysis.facts).hits;
    let guards = hits.iter().filter(|hit| hit.verdict() >= Some(Verdict::Ask) && !is_in_force(&hit.rule.id));
    let note =
        |id: &String| match analysis.layers.iter().rfind(|layer| layer.hides(id)).map(|layer| layer.scope) {
            Some(Scope::Managed) => format!("`{id}` would match, but the managed rules disable it."),
            Some(Scope::User) => format!("`{id}` would match, but your own rules disable it."),
            Some(Scope::Project) => format!("`{id}` would match, but the project's rules disable it."),
            None => format!(
                "`{id}` would match. Add \"{}\" to `use` to turn it on.",
                id.split('/').next().unwrap_or(id)
            ),
        };
    guards.map(|hit| note(&hit.rule.id)).collect()
}
