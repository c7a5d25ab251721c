//! Works out what each test file used in a run, in terms of the project's files and their functions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use super::Limits;
use super::coverage::Witnesses;
use super::outline::{LOADING, is_found_by_convention};
use super::periods::{self, OTHER_TESTS, Periods};
use super::source::Source;
use super::traces::{self, Script, TestRun};
use crate::affected::ecosystems::javascript::{ECOSYSTEM, links, parse, preload, resolve};
use crate::affected::model::runner::{RunnerCall, Unit};
use crate::affected::model::tree::{FileId, Tree};
use crate::affected::model::{index, path};
use crate::affected::recording::{Loader, TestTrace, Traces, Use};
use crate::paths::file_name;

/// Code that git ignores and the run did not write, such as an earlier build.
struct IgnoredCode {
    hash: u64,
    /// It may import the project's files, and what it reads from them is not known.
    may_import: bool,
}

struct Reader<'a> {
    tree: &'a Tree,
    limits: &'a Limits,
    scratch: &'a Path,
    /// By the source file and the name of its compiled text, if a probe fired in that.
    witnesses: HashMap<(FileId, Option<&'a str>), Option<Witnesses>>,
    sources: HashMap<FileId, Option<Source>>,
    ignored: HashMap<&'a str, Option<IgnoredCode>>,
    /// When the run began.
    started: Option<SystemTime>,
    traces: Traces,
}

pub fn read(call: &RunnerCall<'_>, limits: &Limits, passed: &[&Unit]) -> Traces {
    let tree = call.tree;
    let recorded = traces::read(call.scratch);
    let scripts = recorded.runs.values().flatten().flat_map(|run| &run.scripts);
    let compiled = scripts.filter(|script| script.compiled.is_some());
    let loaded: BTreeSet<FileId> = compiled.filter_map(|script| tree.find(&script.file)).collect();
    let unseen = limits.unseen.as_ref();
    // Vite reads a JSON module for the tests that import it. Configuration selects by rules of its own.
    let is_module =
        |file: &str| file.ends_with(".json") && tree.find(file).is_some_and(|it| loaded.contains(&it));
    let by_runner = recorded.read_by_runner.iter().filter(|file| !is_module(file));
    let in_set_up =
        recorded.read_in_set_up.iter().filter(|it| !ECOSYSTEM.is_source(it) || tree.find(it).is_some());
    let shared: Vec<&String> =
        by_runner.chain(in_set_up).filter(|file| !ECOSYSTEM.is_configuration(file)).collect();
    let events = fs::read_to_string(preload::events_file(call)).unwrap_or_default();
    let all_runners_reported =
        limits.fixed_runners.is_some_and(|it| it <= events.matches(r#"{"started":"#).count());
    let (witnesses, sources, ignored, traces) = Default::default();
    let (scratch, started) = (call.scratch, modified(&preload::request_file(call)));
    let mut reader = Reader { tree, limits, scratch, witnesses, sources, ignored, started, traces };

    for file in unseen.into_iter().flatten() {
        let id = reader.traces.uses.add(Use::File(tree.path(*file).to_string()));
        reader.traces.untracked.insert(id);
    }
    let runs_of = |unit: &Unit| {
        let place = tree.locate(&unit.path).canonicalize().ok();
        place.and_then(|place| recorded.runs.get(&place)).map_or(&[][..], Vec::as_slice)
    };
    // A file may have failed for lack of a skipped test, so it runs whole next time.
    let has_failed =
        |unit: &&&Unit| !runs_of(unit).is_empty() && !passed.iter().any(|it| it.name == unit.name);
    for unit in call.units.iter().filter(has_failed) {
        reader.traces.units.insert(unit.name.clone(), [(OTHER_TESTS.to_owned(), None)].into());
    }
    // The first unit to load a file is the one that is run when any loader will do.
    let mut passed = passed.to_vec();
    passed.sort_by_cached_key(|unit| {
        runs_of(unit).iter().flat_map(|run| &run.scripts).map(|script| script.fired.len()).sum::<usize>()
    });
    for unit in passed {
        let runs = runs_of(unit);
        // One of the runner's projects may have run it where nothing records, as in a browser.
        let finished = format!(r#"{{"finished":{{"unit":{},"#, serde_json::Value::from(unit.name.as_str()));
        let reports = events.matches(&finished).count();
        if reports == 0 && all_runners_reported {
            // It only looks like a test file.
            reader.traces.units.insert(unit.name.clone(), BTreeMap::new());
            continue;
        }
        let is_complete = runs.len() >= reports.max(1);
        let mut trace = TestTrace { is_opaque: !is_complete || unseen.is_none(), ..TestTrace::default() };
        let runs = runs.iter().map(|run| reader.add_run(unit, run, &mut trace)).collect();
        // A new or moved test may leave something behind for any other, so an edited file runs whole.
        for file in shared.iter().copied().chain([&unit.path]) {
            reader.add_file(file, &mut trace);
        }
        for directory in &recorded.listed_in_set_up {
            reader.add_listing(directory, &mut trace);
        }
        let source = reader.sources.get(&unit.node).and_then(Option::as_ref);
        let tests = periods::tests(runs, &trace, |title| {
            source.is_some_and(|it| it.independent_tests.contains(title))
        });
        reader.traces.units.insert(unit.name.clone(), tests);
    }
    reader.traces
}

fn modified(place: &Path) -> Option<SystemTime> {
    fs::metadata(place).and_then(|it| it.modified()).ok()
}

impl<'a> Reader<'a> {
    /// Adds what all the tests of `run` use to `trace`, and gives the functions.
    fn add_run(&mut self, unit: &Unit, run: &'a TestRun, trace: &mut TestTrace) -> Periods<'a> {
        let mut periods = Periods::new(run);
        trace.is_opaque |= run.is_opaque;
        for directory in &run.listed {
            self.add_listing(directory, trace);
        }
        for file in &run.read {
            self.add_file(file, trace);
        }
        let mut has_unseen_readers = self.limits.has_auto_imports;
        for script in &run.scripts {
            match self.tree.find(&script.file) {
                Some(_) if self.is_built(&script.file) => trace.is_opaque = true,
                Some(file) => self.add_script(unit, file, script, trace, &mut periods),
                // A virtual module is not on disk.
                None if !self.tree.locate(&script.file).exists() => {}
                None => has_unseen_readers |= self.add_ignored(&script.file, trace),
            }
        }
        if has_unseen_readers {
            let files = run.scripts.iter().map(|script| Use::File(script.file.clone()));
            trace.uses.extend(files.map(|file| self.traces.uses.add(file)));
        }
        periods
    }

    /// Gives whether the code may import the project's files.
    fn add_ignored(&mut self, file: &'a str, trace: &mut TestTrace) -> bool {
        if !self.ignored.contains_key(file) {
            self.ignored.insert(file, self.read_ignored(file));
        }
        let Some(IgnoredCode { hash, may_import }) = self.ignored[file] else {
            trace.is_opaque = true;
            return false;
        };
        trace.uses.insert(self.traces.uses.add(Use::Ignored { path: file.to_owned(), hash }));
        may_import
    }

    fn read_ignored(&self, file: &str) -> Option<IgnoredCode> {
        let place = self.tree.locate(file);
        if self.limits.may_build || modified(&place)? >= self.started? {
            return None;
        }
        let hash = Use::hash_of_file(&place)?;
        if file.ends_with(".json") {
            return Some(IgnoredCode { hash, may_import: false });
        }
        let text = self.tree.read(file).filter(|text| index::is_parsable(text))?;
        let facts = parse::facts(file, &text)?;
        let may_be_tracked = |specifier: &str| match path::follow(path::parent(file), specifier) {
            Some(target) if specifier.starts_with('.') => resolve::source_at(self.tree, &target).is_some(),
            _ => !specifier.starts_with("node:"),
        };
        let may_import = facts.loads_anything
            || !facts.dynamic_import_directories.is_empty()
            || facts.imports.iter().any(|import| may_be_tracked(&import.specifier));
        Some(IgnoredCode { hash, may_import })
    }

    fn add_listing(&mut self, directory: &str, trace: &mut TestTrace) {
        // The listing may be recursive.
        let below = self.tree.below(directory).map(|file| path::parent(self.tree.path(file)));
        let directories: BTreeSet<&str> = below.chain([directory]).collect();
        trace.uses.extend(directories.iter().map(|it| self.traces.uses.add(Use::Listing((*it).to_owned()))));
    }

    fn add_file(&mut self, file: &str, trace: &mut TestTrace) {
        let target = self.tree.locate(file).canonicalize().ok().and_then(|place| self.tree.relative(&place));
        if let Some(target) = target {
            trace.is_opaque |= ECOSYSTEM.is_source(&target) && self.is_built(&target);
            trace.uses.insert(self.traces.uses.add(Use::File(target.to_string())));
        }
        trace.uses.insert(self.traces.uses.add(Use::File(file.to_owned())));
    }

    fn add_script(
        &mut self,
        unit: &Unit,
        file: FileId,
        script: &'a Script,
        trace: &mut TestTrace,
        periods: &mut Periods<'_>,
    ) {
        let (tree, path) = (self.tree, &script.file);
        // Jest loads its configuration in the process that may then run tests.
        if script.compiled.is_none() && self.limits.shared.contains(&file) {
            return;
        }
        trace.is_opaque |= self.limits.native_readers.contains(&file);
        let mut part =
            |key: &str| self.traces.uses.add(Use::Part { path: path.clone(), key: key.to_owned() });
        trace.uses.insert(part(LOADING));
        let source = self.sources.entry(file).or_insert_with(|| Source::read(tree, path)).as_ref();
        let compiled = script.compiled.as_ref().filter(|_| !script.fired.is_empty());
        let witnesses =
            self.witnesses.entry((file, compiled.map(|it| it.name.as_str()))).or_insert_with(|| {
                let text = fs::read_to_string(self.scratch.join(&compiled?.name)).ok()?;
                Witnesses::find(&text, compiled?.form, &source?.text, &source?.functions)
            });
        if let Some(source) = source {
            let unknown = Witnesses::default();
            let run = witnesses.as_ref().unwrap_or(&unknown).functions_run(&script.fired, &source.functions);
            for (index, ran_in) in &run {
                let used = part(&source.functions[*index].key);
                ran_in.iter().for_each(|period| periods.add_use(*period, used));
            }
            source.add_writes(&run, periods);
        }
        // What was compiled may be anything that can be made from the file's text, or may stand in for another file.
        if witnesses.is_none() || is_found_by_convention(path) {
            trace.uses.insert(self.traces.uses.add(Use::File(path.clone())));
        }
        let loader = || Loader { unit: Some(unit.name.clone()), test: None };
        self.traces.loaders.entry(path.clone()).or_insert_with(loader);
    }

    /// Whether `file` may be made from other files, whose edits then reach it unseen.
    fn is_built(&self, file: &str) -> bool {
        let is_output = |directory: &str| {
            links::OUTPUT_DIRECTORIES.contains(&file_name(directory))
                && !self.tree.below(&path::child(path::parent(directory), "src")).is_empty()
        };
        self.tree.find(file).is_none() || (self.limits.may_build && path::ancestors(file).any(is_output))
    }
}
