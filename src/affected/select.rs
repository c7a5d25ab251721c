//! Chooses the units that a set of edits affects, each with its reason.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::impact::{Impact, ImpactAnalyzer};
use super::model::graph::GUESSED_DISTANCE;
use super::model::runner::{Subset, Suite, Unit};
use super::model::tree::FileId;
use super::recording::{Passes, Recording, Verdict};

/// With more edits than this, every test is selected without a look at them.
pub const MAX_EDITS: usize = 1_000;

/// A selected unit.
#[derive(Debug)]
pub struct Selection<'a> {
    pub suite: &'a Suite,
    pub unit: &'a Unit,
    /// The edited files that caused this unit to be selected. No other edit can affect its result.
    pub causes: Vec<FileId>,
    /// The chain of dependencies from the nearest cause, one sentence a step.
    pub why: Vec<String>,
    pub distance: u32,
    /// A recording shows that the unit ran the edited code in an earlier run.
    pub was_seen: bool,
    pub subset: Subset,
}

/// The index of a suite, and that of a unit in it.
type UnitId = (usize, usize);

/// Every unit, for the reason `why`.
pub fn all<'a>(analyzer: &'a ImpactAnalyzer<'_>, why: &str) -> Vec<Selection<'a>> {
    let causes: Vec<FileId> = analyzer.discovery.tree.edits.keys().copied().collect();
    let selection = |(_, suite, unit)| Selection {
        suite,
        unit,
        causes: causes.clone(),
        why: vec![why.to_owned()],
        distance: GUESSED_DISTANCE,
        was_seen: false,
        subset: Subset::default(),
    };
    runnable(analyzer).map(selection).collect()
}

/// How many units there are to choose from.
pub fn total(analyzer: &ImpactAnalyzer<'_>) -> usize {
    runnable(analyzer).map(|(_, _, unit)| &unit.path).collect::<HashSet<_>>().len()
}

/// What earlier runs say about each suite that has been recorded, by the suite's index.
pub fn recordings<'a>(analyzer: &'a ImpactAnalyzer<'_>, passes: Passes) -> BTreeMap<usize, Recording<'a>> {
    let discovery = &analyzer.discovery;
    let suites = discovery.suites.iter().enumerate().filter(|_| discovery.tree.edits.len() <= MAX_EDITS);
    suites.filter_map(|(index, suite)| Some((index, Recording::load(analyzer, suite, passes)?))).collect()
}

/// The units that the tree's edits affect.
pub fn affected<'a>(
    analyzer: &'a ImpactAnalyzer<'_>,
    recordings: &BTreeMap<usize, Recording<'a>>,
) -> Vec<Selection<'a>> {
    let discovery = &analyzer.discovery;
    let tree = discovery.tree;
    if tree.edits.len() > MAX_EDITS {
        return all(analyzer, &format!("more than {MAX_EDITS} files changed"));
    }
    let units: Vec<_> = runnable(analyzer).collect();
    let mut verdicts: HashMap<usize, HashMap<&str, Verdict>> = HashMap::new();
    for (&index, recording) in recordings {
        let own: Vec<&Unit> = units.iter().filter(|(id, ..)| id.0 == index).map(|(.., unit)| *unit).collect();
        verdicts.insert(index, recording.verdicts(&own));
    }
    let mut selections: BTreeMap<UnitId, Selection<'a>> = BTreeMap::new();
    for (&file, edit) in &tree.edits {
        let impact = analyzer.impact_of(file, discovery.entries.get(&file).copied().unwrap_or(file));
        let changed = format!("{} {}", tree.path(file), edit.kind);
        for &(id, suite, unit) in &units {
            let verdict = verdicts.get(&id.0).and_then(|verdicts| verdicts.get(unit.name.as_str()));
            let cause = verdict.map(|verdict| verdict.causes.get(&file));
            let (distance, seen) = match (impact.reach.distance(unit.node), cause) {
                (distance, Some(Some(how))) => (distance.unwrap_or(GUESSED_DISTANCE), how.as_ref()),
                (Some(distance), None) => (distance, None),
                _ => continue,
            };
            let blank = || Selection {
                suite,
                unit,
                causes: Vec::new(),
                why: Vec::new(),
                distance: u32::MAX,
                was_seen: false,
                subset: verdict.map(|verdict| verdict.subset.clone()).unwrap_or_default(),
            };
            let selection = selections.entry(id).or_insert_with(blank);
            selection.causes.push(file);
            if (seen.is_none(), distance) < (!selection.was_seen, selection.distance) {
                let dependency_path =
                    seen.map_or_else(|| dependency_path(analyzer, &impact, unit), |how| vec![how.clone()]);
                selection.why = [changed.clone()].into_iter().chain(dependency_path).collect();
                (selection.was_seen, selection.distance) = (seen.is_some(), distance);
            }
        }
    }
    selections.into_values().collect()
}

fn dependency_path(analyzer: &ImpactAnalyzer<'_>, impact: &Impact, unit: &Unit) -> Vec<String> {
    let (start, sentences) =
        analyzer.discovery.graph.explain(&impact.reach, unit.node, analyzer.discovery.tree);
    impact.starts.get(&start).cloned().into_iter().chain(sentences).collect()
}

/// The units that exist and are not ignored.
fn runnable<'a>(analyzer: &'a ImpactAnalyzer<'_>) -> impl Iterator<Item = (UnitId, &'a Suite, &'a Unit)> {
    let suites = analyzer.discovery.suites.iter().enumerate();
    let units = suites.flat_map(|(outer, suite)| {
        suite.units.iter().enumerate().map(move |(inner, unit)| ((outer, inner), suite, unit))
    });
    units.filter(|(_, _, unit)| {
        !analyzer.discovery.tree.is_deleted(unit.node) && !analyzer.is_ignored(&unit.path)
    })
}
