//! Chooses the units that a set of edits affects, each with its reason.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::impact::{Impact, ImpactAnalyzer};
use super::model::discovery::Recording;
use super::model::graph::GUESSED_DISTANCE;
use super::model::runner::{Suite, Unit};
use super::model::tree::FileId;

/// With more edits than this, every test is selected without a look at them.
pub const MAX_EDITS: usize = 1_000;

/// With more files than this changed since a recording, it is not used.
const MAX_DRIFTED_FILES: usize = 200;

/// A selected unit.
#[derive(Debug)]
pub struct Selection<'a> {
    pub suite: &'a Suite,
    pub unit: &'a Unit,
    /// The edits that select it. Its result depends on no other.
    pub causes: Vec<FileId>,
    /// The chain of dependencies from the nearest cause, one sentence a step.
    pub why: Vec<String>,
    pub distance: u32,
    /// It ran the edited code in an earlier run.
    pub was_seen: bool,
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
    };
    runnable(analyzer).map(selection).collect()
}

/// How many units there are to choose from.
pub fn total(analyzer: &ImpactAnalyzer<'_>) -> usize {
    runnable(analyzer).map(|(_, _, unit)| &unit.path).collect::<HashSet<_>>().len()
}

/// The units that the tree's edits affect.
pub fn affected<'a>(analyzer: &'a ImpactAnalyzer<'_>) -> Vec<Selection<'a>> {
    let discovery = &analyzer.discovery;
    let tree = discovery.tree;
    if tree.edits.len() > MAX_EDITS {
        return all(analyzer, &format!("more than {MAX_EDITS} files changed"));
    }
    let units: Vec<_> = runnable(analyzer).collect();
    let records = records(analyzer);
    let mut selections: BTreeMap<UnitId, Selection<'a>> = BTreeMap::new();
    for (&file, edit) in &tree.edits {
        let impact = analyzer.impact_of(file, discovery.entries.get(&file).copied().unwrap_or(file));
        let changed = format!("{} {}", tree.path(file), edit.kind);
        // An edit to code that no test has run can still break the import of its file, so one importer stays.
        let has_run_it = |id: &UnitId| {
            records.get(id).is_some_and(|it| it.edits.iter().any(|(edited, _)| *edited == file))
        };
        let reached = units.iter().filter_map(|(id, _, unit)| Some((impact.reach.distance(unit.node)?, *id)));
        let nearest_importer = reached.min().map(|(_, id)| id).filter(|_| !records.keys().any(has_run_it));
        for &(id, suite, unit) in &units {
            let record = records.get(&id).filter(|_| !analyzer.is_ignored(tree.path(file)));
            let seen = record.and_then(|record| record.edits.iter().find(|(edited, _)| *edited == file));
            let is_cleared = record.is_some_and(|record| record.clears.contains(&file))
                && unit.node != file
                && nearest_importer != Some(id);
            let distance = match (impact.reach.distance(unit.node), seen) {
                (distance, Some(_)) => distance.unwrap_or(GUESSED_DISTANCE),
                (Some(distance), None) if !is_cleared => distance,
                _ => continue,
            };
            let blank = || Selection {
                suite,
                unit,
                causes: Vec::new(),
                why: Vec::new(),
                distance: u32::MAX,
                was_seen: false,
            };
            let selection = selections.entry(id).or_insert_with(blank);
            selection.causes.push(file);
            if (seen.is_none(), distance) < (!selection.was_seen, selection.distance) {
                let dependency_path = seen
                    .map_or_else(|| dependency_path(analyzer, &impact, unit), |(_, how)| vec![how.clone()]);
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

/// What an earlier run says about one unit.
struct UnitRecord<'a> {
    edits: &'a [(FileId, String)],
    /// The edits that the recording covers. One that is not in `edits` does not affect the unit.
    clears: &'a [FileId],
}

fn records<'a>(analyzer: &'a ImpactAnalyzer<'_>) -> HashMap<UnitId, UnitRecord<'a>> {
    let mut impacts: HashMap<FileId, Impact> = HashMap::new();
    let mut records = HashMap::new();
    for (suite, Recording { drifted, understood, units }) in &analyzer.discovery.recordings {
        let is_usable = drifted.len() <= MAX_DRIFTED_FILES;
        for file in drifted.iter().filter(|_| is_usable) {
            impacts.entry(*file).or_insert_with(|| analyzer.impact_of(*file, *file));
        }
        for (place, unit) in analyzer.discovery.suites[*suite].units.iter().enumerate() {
            let Some(usage) = units.get(&unit.name) else { continue };
            let is_reached = |file: &FileId| impacts[file].reach.distance(unit.node).is_some();
            let holds = is_usable && usage.holds && !drifted.iter().any(is_reached);
            records.insert(
                (*suite, place),
                UnitRecord { edits: &usage.edits, clears: if holds { understood } else { &[] } },
            );
        }
    }
    records
}
