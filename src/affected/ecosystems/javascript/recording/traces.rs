//! Reads what the preload recorded, and finds the functions of the source that each test file ran.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::source_map::SourceMap;
use super::statements::Function;

/// One line of a worker's file.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    Test(TestRun),
    Shared(String),
}

/// One run of a test file. Paths other than `file` start from the repository's root.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TestRun {
    file: PathBuf,
    pub scripts: Vec<Script>,
    /// The files that it read or looked for.
    pub read: Vec<String>,
    pub listed: Vec<String>,
    pub is_opaque: bool,
    pub periods: Vec<Period>,
    /// The tests that were left out, as rulehook asked.
    pub skipped: Vec<String>,
}

/// A stretch of a run, for which it is known which functions ran.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    /// It may have left something behind for later tests.
    pub is_shared: bool,
    pub slow_tests: Vec<SlowTest>,
    pub other_tests: usize,
}

#[derive(Debug, Deserialize)]
pub struct SlowTest {
    pub name: String,
    pub title: String,
    pub seconds: f64,
}

/// For each source function that ran, by its index, the periods in which it did.
pub type FunctionsRun = BTreeMap<usize, BTreeSet<usize>>;

#[derive(Debug, Deserialize)]
pub struct Script {
    pub file: String,
    /// The file in the scratch directory that holds its compiled text.
    pub compiled: Option<String>,
    functions: Vec<CompiledFunction>,
}

impl Script {
    /// How many of its functions ran.
    pub fn run_count(&self) -> usize {
        self.functions.iter().filter(|function| !function.periods.is_empty()).count()
    }

    /// What is assumed of a source with `count` functions when it can't be told which ran.
    pub fn all_run(&self, count: usize) -> FunctionsRun {
        let periods: BTreeSet<_> =
            self.functions.iter().flat_map(|it| &it.periods).copied().chain([0]).collect();
        (0..count).map(|index| (index, periods.clone())).collect()
    }
}

#[derive(Debug, Deserialize)]
struct CompiledFunction {
    start: u32,
    end: u32,
    name: String,
    periods: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Recorded {
    /// By the test file's real path. A file runs once for each of the runner's projects that has it.
    pub runs: BTreeMap<PathBuf, Vec<TestRun>>,
    /// The data files that the runner read for itself.
    pub shared: BTreeSet<String>,
}

pub fn read(scratch: &Path) -> Recorded {
    let mut recorded = Recorded::default();
    let files = fs::read_dir(scratch).into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("trace-")) {
        for line in fs::read_to_string(file.path()).unwrap_or_default().lines() {
            match serde_json::from_str(line) {
                Ok(Record::Test(run)) => {
                    recorded.runs.entry(run.file.canonicalize().unwrap_or_default()).or_default().push(run);
                }
                Ok(Record::Shared(file)) => drop(recorded.shared.insert(file)),
                // A worker was stopped as it wrote, and its test file lacks a run.
                Err(_) => {}
            }
        }
    }
    recorded
}

/// Maps scripts to their sources, and decodes each source map once.
pub struct Mapper<'a> {
    scratch: &'a Path,
    maps: HashMap<(&'a str, &'a str), Option<SourceMap>>,
}

impl<'a> Mapper<'a> {
    pub fn new(scratch: &'a Path) -> Self {
        Self { scratch, maps: HashMap::new() }
    }

    /// The `functions` of `source` that `script` ran, or `None` if that can't be told.
    pub fn functions_run(
        &mut self,
        script: &'a Script,
        source: &str,
        functions: &[Function],
    ) -> Option<FunctionsRun> {
        let compiled = script.compiled.as_deref()?;
        if functions.is_empty() {
            return Some(FunctionsRun::new());
        }
        let load = || SourceMap::new(&fs::read_to_string(self.scratch.join(compiled)).ok()?, source);
        let map = self.maps.entry((&script.file, compiled)).or_insert_with(load).as_ref()?;
        // If not even the module's own code is reported, V8 knew the script by another name.
        if script.run_count() == 0 {
            return None;
        }

        let mut sorted: Vec<&CompiledFunction> = script.functions.iter().collect();
        sorted.sort_by_key(|function| (function.start, std::cmp::Reverse(function.end)));
        let mut run = FunctionsRun::new();
        for (index, compiled) in
            sorted.iter().enumerate().filter(|(_, it)| !it.periods.is_empty() && !map.is_wrapper(it.end))
        {
            let places = own_places(map, compiled, &sorted[index + 1..]);
            for original in originals(compiled, &places, functions) {
                run.entry(original).or_default().extend(&compiled.periods);
            }
        }
        Some(run)
    }
}

/// Where the code of `function` came from, apart from that of the functions inside it, with which `later` starts.
fn own_places(map: &SourceMap, function: &CompiledFunction, later: &[&CompiledFunction]) -> Vec<u32> {
    let (mut places, mut start) = (Vec::new(), function.start);
    let inner = later.iter().take_while(|it| it.start < function.end).filter(|it| it.end <= function.end);
    for inner in inner.filter(|it| (it.start, it.end) != (function.start, function.end)) {
        places.extend(map.sources_of(start..inner.start.max(start)));
        start = start.max(inner.end);
    }
    places.extend(map.sources_of(start..function.end));
    places
}

/// The source functions that `compiled` may be. It is none if a compiler made it up.
fn originals(compiled: &CompiledFunction, places: &[u32], functions: &[Function]) -> Vec<usize> {
    // A function with no code in it may be mapped only at its header.
    let is_hit = |function: &Function| {
        places.iter().any(|place| (function.span.start..function.span.end).contains(place))
            || (!places.is_empty()
                && places.iter().all(|place| (function.start..=function.span.end).contains(place)))
    };
    let mut found: Vec<usize> = (0..functions.len()).filter(|index| is_hit(&functions[*index])).collect();
    // A plugin that moves code and gives no map makes places wrong, so names have their say too.
    let name = compiled.name.rsplit([' ', '.']).next().unwrap_or_default();
    if !name.is_empty() && !places.is_empty() && !found.iter().any(|index| functions[*index].name == name) {
        found.extend((0..functions.len()).filter(|index| functions[*index].name == name));
    }
    found
}
