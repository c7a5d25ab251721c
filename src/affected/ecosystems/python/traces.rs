//! Reads what the recorder wrote, and finds the parts of the source that its lines lie in.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::outline::cases_key;
use crate::affected::model::tree::Tree;
use crate::affected::recording::{Loader, Outcome, Part, Role, Sources, TestTrace, Traces, Use, UseId};

/// A path and a line.
#[derive(Debug, Deserialize)]
struct Place(Kind, String, u32);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Call,
    /// The statement that ran as the file loaded.
    Load,
    /// The arguments of the test function at the line.
    Cases,
    File,
    Listing,
}

/// What one process wrote. Numbers are indexes into `places`.
#[derive(Debug, Deserialize)]
struct Written {
    places: Vec<Place>,
    units: BTreeMap<String, BTreeMap<String, Option<WrittenTest>>>,
    beneath: Vec<(usize, usize)>,
    untracked: Vec<usize>,
    loaders: BTreeMap<String, Loader>,
}

#[derive(Debug, Deserialize)]
struct WrittenTest {
    places: Vec<usize>,
    is_opaque: bool,
    outcome: Outcome,
    seconds: f64,
}

/// For the recorder: by path, each function's first line with a stretch of it whose result is cached.
pub fn cached_lines(tree: &Tree, sources: &Sources) -> Value {
    let mut files: BTreeMap<&str, Vec<[u32; 3]>> = BTreeMap::new();
    for file in tree.below("") {
        for part in sources.outline(file).into_iter().flat_map(|outline| &outline.parts) {
            let first = part.lines.as_ref().map_or(0, |lines| *lines.start());
            for lines in &part.cached_lines {
                files.entry(tree.path(file)).or_default().push([first, *lines.start(), *lines.end()]);
            }
        }
    }
    json!(files)
}

/// The traces that a run left in `directory`, unless one is damaged.
pub fn read(directory: &Path, tree: &Tree, sources: &Sources) -> Option<Traces> {
    let mut traces = Traces::default();
    for file in fs::read_dir(directory).ok()?.flatten().map(|entry| entry.path()) {
        if file.extension().is_some_and(|extension| extension == "trace") {
            add(&mut traces, serde_json::from_slice(&fs::read(file).ok()?).ok()?, tree, sources);
        }
    }
    Some(traces)
}

fn add(traces: &mut Traces, written: Written, tree: &Tree, sources: &Sources) {
    let ids: Vec<Option<UseId>> =
        written.places.iter().map(|place| Some(traces.uses.add(place.to_use(tree, sources)?))).collect();
    let id = |place: &usize| *ids.get(*place)?;
    traces.beneath.extend(written.beneath.iter().filter_map(|(owner, used)| id(owner).zip(id(used))));
    traces.untracked.extend(written.untracked.iter().filter_map(id));
    traces.loaders.extend(written.loaders);

    // Code that git ignores has no outline, so what it reads is not known.
    let is_unknown_code = |place: &usize| {
        matches!(written.places.get(*place), Some(Place(Kind::Call, path, _))
            if tree.find(path).and_then(|file| sources.outline(file)).is_none())
    };
    for (unit, tests) in written.units {
        let known = traces.units.entry(unit).or_default();
        for (name, test) in tests {
            let merged = known.entry(name).or_default();
            let Some(test) = test else { continue };
            // A command may run one test several times.
            let trace = merged.get_or_insert_with(TestTrace::default);
            trace.uses.extend(test.places.iter().filter_map(id));
            trace.is_opaque |= test.is_opaque || test.places.iter().any(is_unknown_code);
            trace.outcome = trace.outcome.max(test.outcome);
            trace.duration += Duration::try_from_secs_f64(test.seconds).unwrap_or_default();
        }
    }
}

impl Place {
    /// Code outside any function has no use of its own, as it belongs to a value or an effect.
    fn to_use(&self, tree: &Tree, sources: &Sources) -> Option<Use> {
        let Self(kind, path, line) = self;
        let part_at = |role| sources.outline(tree.find(path)?)?.part_at(*line, role);
        let of_part = |part: &Part| Use::Part { path: path.clone(), key: part.key.clone() };
        Some(match kind {
            Kind::Call => of_part(part_at(Role::Function)?),
            Kind::Load => part_at(Role::Value).map_or_else(|| Use::Load(path.clone()), of_part),
            Kind::Cases => Use::Part { path: path.clone(), key: cases_key(&part_at(Role::Function)?.key) },
            Kind::File => Use::File(path.clone()),
            Kind::Listing => Use::Listing(path.clone()),
        })
    }
}
