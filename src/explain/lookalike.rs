//! Finds the user's path rules that name a part of a path in the call, and still don't match the path.
//!
//! This is the commonest mistake in a new rule, as when `generated/**` is written for `src/generated/api.ts`.

use super::Analysis;
use crate::engine::{self, Miss};
use crate::paths;
use crate::pattern::PathPattern;
use crate::rules::{Condition, Rule};

pub(super) fn misses(analysis: &Analysis) -> Vec<Miss> {
    let Analysis { layers, facts, .. } = analysis;
    let of_layer = |index: usize| {
        let rules = engine::in_force(layers, index, facts).into_iter();
        rules.filter_map(move |rule| miss(analysis, &layers[index].anchor, rule))
    };
    (0..layers.len()).flat_map(of_layer).collect()
}

fn miss(Analysis { event, evaluation, .. }: &Analysis, anchor: &str, rule: Rule) -> Option<Miss> {
    let matched = evaluation.hits.iter().map(|hit| &hit.rule.id);
    let has_matched =
        matched.chain(&evaluation.untrusted).chain(&evaluation.partial_allows).any(|id| *id == rule.id);
    // Only check rules whose sole conditions are on paths. With other conditions, the path may have matched and
    // something else failed.
    let is_on_paths_alone = rule.conditions.0.iter().all(|condition| {
        condition.paths().is_some() || matches!(condition, Condition::On(_) | Condition::Unless(_))
    });
    if has_matched || !is_on_paths_alone || !rule.events.contains(&event.name) || rule.is_built_in {
        return None;
    }
    let is_alike = |condition: &&Condition| {
        let Some((accesses, patterns)) = condition.paths() else { return false };
        let used = evaluation.effects.iter().flat_map(|effects| effects.all_paths());
        used.filter(|(_, used)| accesses.contains(&used.access)).any(|(_, used)| {
            let path = paths::tidy(&used.path);
            let path = paths::below(&path, anchor).unwrap_or(&path);
            patterns.iter().any(|pattern| resembles(pattern, path))
        })
    };
    let failed = vec![rule.conditions.0.iter().find(is_alike)?.key()];
    Some(Miss { rule, held: Vec::new(), failed, is_inert: false, span: None })
}

/// Whether `path` contains the last literal name of `pattern`. Earlier names, such as `src`, are too common to count.
fn resembles(pattern: &PathPattern, path: &str) -> bool {
    let fixed = pattern.literal_prefix();
    let last_name = paths::file_name(&fixed);
    !pattern.negated && paths::components(path).iter().any(|name| name.eq_ignore_ascii_case(last_name))
}
