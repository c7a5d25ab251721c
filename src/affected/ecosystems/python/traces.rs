//! Reads what the recorder wrote, and finds the parts of the source that its lines lie in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::outline::{cases_key, is_block};
use crate::affected::model::tree::Tree;
use crate::affected::recording::{
    Loader, Outcome, Outline, Part, Role, Sources, TestTrace, Traces, Use, UseId,
};

/// A path and a line.
#[derive(Debug, Deserialize)]
struct Place(Kind, String, u32);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Call,
    Line,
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
    /// Each test's places include the lines that it ran.
    has_lines: bool,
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
    let mut ids =
        |uses: Vec<Use>| -> Vec<UseId> { uses.into_iter().map(|used| traces.uses.add(used)).collect() };
    let mut ids_of = |place: &Place| Ids {
        seen: ids(place.uses(tree, sources)),
        blocks: ids(place.blocks(tree, sources)),
    };
    let ids: Vec<Ids> = written.places.iter().map(&mut ids_of).collect();
    let seen = |place: &usize| ids.get(*place).into_iter().flat_map(|ids| &ids.seen).copied();
    let all = |place: &usize| {
        ids.get(*place).into_iter().flat_map(|ids| ids.seen.iter().chain(&ids.blocks)).copied()
    };
    for (owner, used) in &written.beneath {
        traces.beneath.extend(seen(owner).take(1).flat_map(|owner| all(used).map(move |used| (owner, used))));
    }
    traces.untracked.extend(written.untracked.iter().flat_map(all));
    traces.loaders.extend(written.loaders);

    // Code that git ignores has no outline, so what it reads is not known.
    let is_unknown_code: Vec<bool> = (written.places.iter())
        .map(|Place(kind, path, _)| matches!(kind, Kind::Call) && outline_of(path, tree, sources).is_none())
        .collect();
    for (unit, tests) in written.units {
        let known = traces.units.entry(unit).or_default();
        for (name, test) in tests {
            let merged = known.entry(name).or_default();
            let Some(test) = test else { continue };
            // A command may run one test several times.
            let trace = merged.get_or_insert_with(TestTrace::default);
            let mut uses: BTreeSet<UseId> = match written.has_lines {
                true => test.places.iter().flat_map(seen).collect(),
                false => test.places.iter().flat_map(all).collect(),
            };
            trace.uses.append(&mut uses);
            trace.is_opaque |=
                test.is_opaque || test.places.iter().any(|it| is_unknown_code.get(*it) == Some(&true));
            trace.outcome = trace.outcome.max(test.outcome);
            trace.duration += Duration::try_from_secs_f64(test.seconds).unwrap_or_default();
        }
    }
}

/// The uses that one place stands for.
struct Ids {
    seen: Vec<UseId>,
    /// For a call, the blocks that it may have run.
    blocks: Vec<UseId>,
}

impl Place {
    /// Code outside any function has no use of its own, as it belongs to a value or an effect.
    fn uses(&self, tree: &Tree, sources: &Sources) -> Vec<Use> {
        let Self(kind, path, line) = self;
        let outline = outline_of(path, tree, sources);
        let function = || outline.and_then(|outline| function_at(outline, *line).first());
        let parts = outline.into_iter().flat_map(|outline| &outline.parts);
        let blocks = parts.filter(|part| part.covers(*line) && is_block(part));
        match kind {
            Kind::Call => function().into_iter().chain(blocks).map(|part| self.part(&part.key)).collect(),
            Kind::Line => blocks.map(|part| self.part(&part.key)).collect(),
            Kind::Load => match outline.and_then(|outline| outline.part_at(*line, Role::Value)) {
                Some(part) => vec![self.part(&part.key)],
                None => vec![Use::Load(path.clone())],
            },
            Kind::Cases => function().map(|part| self.part(&cases_key(&part.key))).into_iter().collect(),
            Kind::File => vec![Use::File(path.clone())],
            Kind::Listing => vec![Use::Listing(path.clone())],
        }
    }

    fn blocks(&self, tree: &Tree, sources: &Sources) -> Vec<Use> {
        let Self(Kind::Call, path, line) = self else { return Vec::new() };
        let function = outline_of(path, tree, sources).map_or(&[][..], |outline| function_at(outline, *line));
        function.iter().skip(1).map(|part| self.part(&part.key)).collect()
    }

    fn part(&self, key: &str) -> Use {
        Use::Part { path: self.1.clone(), key: key.to_owned() }
    }
}

fn outline_of<'s>(path: &str, tree: &Tree, sources: &'s Sources) -> Option<&'s Outline> {
    sources.outline(tree.find(path)?)
}

/// The innermost function around `line`, followed by its blocks.
fn function_at(outline: &Outline, line: u32) -> &[Part] {
    let is_function = |part: &Part| part.role == Role::Function && part.covers(line) && !is_block(part);
    let Some(start) = outline.parts.iter().rposition(is_function) else { return &[] };
    let blocks = outline.parts[start + 1..].iter().take_while(|part| is_block(part)).count();
    &outline.parts[start..=start + blocks]
}
