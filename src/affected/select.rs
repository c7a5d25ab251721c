//! Chooses the units that a set of edits affects, each with its reason.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::model::graph::GUESS;
use super::model::runner::{Suite, Unit};
use super::model::survey::Recording;
use super::model::tree::FileId;
use super::place::{Placement, Placer};

/// With more edits than this, every test is selected without a look at them.
pub const MOST_EDITS: usize = 1_000;

/// With more files than this changed since a recording, it is not used.
const MOST_DRIFT: usize = 200;

/// A selected unit.
#[derive(Debug)]
pub struct Pick<'a> {
    pub suite: &'a Suite,
    pub unit: &'a Unit,
    /// The edits that select it. Its result depends on no other.
    pub causes: Vec<FileId>,
    /// The way from the nearest of them.
    pub why: Vec<String>,
    pub distance: u32,
    /// It ran the edited code in an earlier run.
    pub was_seen: bool,
}

/// The suite's place in the survey, and the unit's place in the suite.
type UnitId = (usize, usize);

/// Every unit, for the reason `why`.
pub fn all<'a>(placer: &'a Placer<'_>, why: &str) -> Vec<Pick<'a>> {
    let causes: Vec<FileId> = placer.survey.tree.edits.keys().copied().collect();
    let pick = |(_, suite, unit)| Pick {
        suite,
        unit,
        causes: causes.clone(),
        why: vec![why.to_owned()],
        distance: GUESS,
        was_seen: false,
    };
    runnable(placer).map(pick).collect()
}

/// How many tests there are to choose from.
pub fn total(placer: &Placer<'_>) -> usize {
    runnable(placer).map(|(_, _, unit)| &unit.path).collect::<HashSet<_>>().len()
}

/// The units that the tree's edits affect.
pub fn affected<'a>(placer: &'a Placer<'_>) -> Vec<Pick<'a>> {
    let survey = &placer.survey;
    let tree = survey.tree;
    if tree.edits.len() > MOST_EDITS {
        return all(placer, &format!("more than {MOST_EDITS} files changed"));
    }
    let units: Vec<_> = runnable(placer).collect();
    let records = records(placer);
    let mut picks: BTreeMap<UnitId, Pick<'a>> = BTreeMap::new();
    for (&file, edit) in &tree.edits {
        let placement = placer.place(file, survey.entries.get(&file).copied().unwrap_or(file));
        let changed = format!("{} {}", tree.path(file), edit.kind);
        // An edit to code that no test has run can still break the import of its file, so one importer stays.
        let has_run_it = |id: &UnitId| {
            records.get(id).is_some_and(|it| it.edits.iter().any(|(edited, _)| *edited == file))
        };
        let reached =
            units.iter().filter_map(|(id, _, unit)| Some((placement.reach.distance(unit.node)?, *id)));
        let witness = reached.min().map(|(_, id)| id).filter(|_| !records.keys().any(has_run_it));
        for &(id, suite, unit) in &units {
            let record = records.get(&id).filter(|_| !placer.is_ignored(tree.path(file)));
            let seen = record.and_then(|record| record.edits.iter().find(|(edited, _)| *edited == file));
            let is_cleared = record.is_some_and(|record| record.clears.contains(&file))
                && unit.node != file
                && witness != Some(id);
            let distance = match (placement.reach.distance(unit.node), seen) {
                (distance, Some(_)) => distance.unwrap_or(GUESS),
                (Some(distance), None) if !is_cleared => distance,
                _ => continue,
            };
            let blank = || Pick {
                suite,
                unit,
                causes: Vec::new(),
                why: Vec::new(),
                distance: u32::MAX,
                was_seen: false,
            };
            let pick = picks.entry(id).or_insert_with(blank);
            pick.causes.push(file);
            if (seen.is_none(), distance) < (!pick.was_seen, pick.distance) {
                let way = seen.map_or_else(|| way(placer, &placement, unit), |(_, how)| vec![how.clone()]);
                pick.why = [changed.clone()].into_iter().chain(way).collect();
                (pick.was_seen, pick.distance) = (seen.is_some(), distance);
            }
        }
    }
    picks.into_values().collect()
}

fn way(placer: &Placer<'_>, placement: &Placement, unit: &Unit) -> Vec<String> {
    let (start, sentences) = placer.survey.graph.explain(&placement.reach, unit.node, placer.survey.tree);
    placement.starts.get(&start).cloned().into_iter().chain(sentences).collect()
}

/// The units that exist and are not ignored.
fn runnable<'a>(placer: &'a Placer<'_>) -> impl Iterator<Item = (UnitId, &'a Suite, &'a Unit)> {
    let suites = placer.survey.suites.iter().enumerate();
    let units = suites.flat_map(|(outer, suite)| {
        suite.units.iter().enumerate().map(move |(inner, unit)| ((outer, inner), suite, unit))
    });
    units.filter(|(_, _, unit)| !placer.survey.tree.is_deleted(unit.node) && !placer.is_ignored(&unit.path))
}

/// What an earlier run says about one unit.
struct Record<'a> {
    edits: &'a [(FileId, String)],
    /// The edits that can affect it only by what is in `edits`.
    clears: &'a [FileId],
}

fn records<'a>(placer: &'a Placer<'_>) -> HashMap<UnitId, Record<'a>> {
    let mut placements: HashMap<FileId, Placement> = HashMap::new();
    let mut records = HashMap::new();
    for (suite, Recording { drifted, understood, units }) in &placer.survey.recordings {
        let is_usable = drifted.len() <= MOST_DRIFT;
        for file in drifted.iter().filter(|_| is_usable) {
            placements.entry(*file).or_insert_with(|| placer.place(*file, *file));
        }
        for (place, unit) in placer.survey.suites[*suite].units.iter().enumerate() {
            let Some(usage) = units.get(&unit.name) else { continue };
            let is_reached = |file: &FileId| placements[file].reach.distance(unit.node).is_some();
            let holds = is_usable && usage.holds && !drifted.iter().any(is_reached);
            records.insert(
                (*suite, place),
                Record { edits: &usage.edits, clears: if holds { understood } else { &[] } },
            );
        }
    }
    records
}
