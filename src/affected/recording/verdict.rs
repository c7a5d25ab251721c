//! Decides which tests of a recorded unit have to run.
//!
//! A test is skipped only if its trace is still valid, judging by what has changed since the test last ran. Also,
//! either the edits since the baseline must touch nothing in the trace, or the test must have passed with them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::change::{Before, Change, Comparer};
use super::outline::shown_key;
use super::plan::Plan;
use super::sources::Sources;
use super::staleness::{changed_files, outdated_uses};
use super::store::{SnapshotId, Store, TestRecord, UnitRecord};
use super::trace::{Outcome, Use, UseId};
use crate::affected::impact::ImpactAnalyzer;
use crate::affected::model::path;
use crate::affected::model::runner::{Subset, Suite, Unit};
use crate::affected::model::tree::{EditKind, FileId};
use crate::affected::{manifest, run};

/// What earlier runs of a suite say about the tree as it is now.
pub struct Recording<'a> {
    analyzer: &'a ImpactAnalyzer<'a>,
    suite: &'a Suite,
    sources: Arc<Sources>,
    store: Store,
    /// The edits since the baseline.
    pending: Vec<Rc<Change>>,
    /// The changes since each snapshot that is still of use.
    since: HashMap<SnapshotId, Vec<Rc<Change>>>,
    /// The uses that make a trace stale, though comparing the tree's files does not show them as changed.
    outdated: BTreeSet<UseId>,
    passes: Passes,
    /// A hash of the installed packages. It is set only if a change requires other packages and the
    /// command installs none.
    packages: Option<u64>,
    environment: OnceCell<u64>,
    conditions: OnceCell<u64>,
}

/// Whether a test that the edits affect is left out once it has passed with them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passes {
    Counted,
    Ignored,
}

/// Which tests of one unit have to run.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The edited files that select the unit, each with an explanation if a trace gives one.
    pub causes: BTreeMap<FileId, Option<String>>,
    pub subset: Subset,
}

impl<'a> Recording<'a> {
    pub fn load(analyzer: &'a ImpactAnalyzer<'a>, suite: &'a Suite, passes: Passes) -> Option<Self> {
        let discovery = &analyzer.discovery;
        let tree = discovery.tree;
        let outliner = suite.runner.outliner().filter(|_| !tree.edits.is_empty())?;
        let store = Store::load(discovery, suite)?;
        let sources = discovery.sources.get(tree, outliner);
        let comparer = Comparer::new(analyzer, suite, &sources, &store);

        // Cache the comparisons, since most snapshots differ from the tree in the same way as the baseline does.
        let mut known: HashMap<(FileId, Option<u64>), Rc<Change>> = HashMap::new();
        let mut pending = Vec::new();
        for (&file, edit) in &tree.edits {
            let version = sources.before.get(&file);
            let before = match version.and_then(|version| version.outline.as_ref()) {
                Some(outline) => Before::Source(outline),
                None if edit.kind == EditKind::Added => Before::Absent,
                None if analyzer.users_of_manifest(file).is_some_and(|it| it.is_empty()) => {
                    Before::Equivalent
                }
                None if analyzer.manifests.get(&file).is_some_and(|it| it.asks_only_for_packages) => {
                    Before::OtherPackages
                }
                None => Before::Opaque,
            };
            let change = Rc::new(comparer.compare(file, before, &|other| tree.edits.contains_key(&other)));
            if version.is_some() || edit.kind == EditKind::Added {
                known.insert((file, version.map(|version| version.hash)), change.clone());
            }
            pending.push(change);
        }
        let mut since = HashMap::new();
        for snapshot in &store.snapshots {
            let Some(changed) = changed_files(analyzer, &sources, &store, snapshot) else { continue };
            let change = |(&file, &hash): (&FileId, &Option<u64>)| {
                let outline = |hash| match store.outlines.get(&hash) {
                    Some(outline) => Before::Source(outline),
                    // Other versions of packages hardly change which of the project's code a test runs.
                    None if manifest::lists_only_packages(tree.path(file)) => Before::Equivalent,
                    None => Before::Opaque,
                };
                let has_changed = |other| changed.contains_key(&other);
                let compare = || comparer.compare(file, hash.map_or(Before::Absent, outline), &has_changed);
                known.entry((file, hash)).or_insert_with(|| Rc::new(compare())).clone()
            };
            since.insert(snapshot.id, changed.iter().map(change).collect());
        }
        let outdated = outdated_uses(tree, &store);
        let needs_install = passes == Passes::Counted && pending.iter().any(|change| change.needs_install);
        let packages = needs_install.then(|| run::packages_key(discovery, suite)).flatten();
        let (environment, conditions) = Default::default();
        Some(Self {
            analyzer,
            suite,
            sources,
            store,
            pending,
            since,
            outdated,
            passes,
            packages,
            environment,
            conditions,
        })
    }

    /// The verdict on each recorded unit among `units`, by the unit's name. A unit with no causes need not run.
    pub fn verdicts(&self, units: &[&'a Unit]) -> HashMap<&'a str, Verdict> {
        let recorded = units.iter().filter_map(|unit| Some((*unit, self.store.units.get(&unit.name)?)));
        let mut plans: Vec<Plan<'a, '_>> = recorded.map(|(unit, record)| self.plan(unit, record)).collect();
        for change in &self.pending {
            for &file in &change.to_load {
                self.ensure_loaded(file, change, &mut plans);
            }
        }
        plans.into_iter().map(|plan| (plan.unit.name.as_str(), plan.into_verdict())).collect()
    }

    fn plan<'r>(&self, unit: &'a Unit, record: &'r UnitRecord) -> Plan<'a, 'r> {
        let is_listed = self.lists_all_tests(unit, record);
        let mut has_pass = false;
        let (causes, chosen, affected) = Default::default();
        let mut plan = Plan { unit, record, causes, chosen, affected, has_passed: false };
        let reaching = || self.pending.iter().filter(|change| change.reaches(unit.node));
        for change in &self.pending {
            if self.affects_collection(change, unit, record) || (!is_listed && change.reaches(unit.node)) {
                plan.causes.entry(change.file).or_default();
            }
        }
        for (name, test) in &record.tests {
            let current = test.as_ref().filter(|test| self.holds(unit, record, test));
            has_pass |=
                current.is_some_and(|test| test.trace.outcome == Outcome::Passed && self.has_passed(test));
            if !current.is_some_and(|test| self.is_conclusive(test)) {
                plan.chosen.insert(name);
                reaching().for_each(|change| _ = plan.causes.entry(change.file).or_default());
            }
            for change in &self.pending {
                let used = test.as_ref().and_then(|test| change.affected_use(unit.node, &test.trace.uses));
                if used.is_none() && !self.affects_all(change, unit, record) {
                    continue;
                }
                plan.affected.entry(change.file).or_default().insert(name.clone());
                if !current.is_some_and(|test| self.has_passed(test)) {
                    plan.chosen.insert(name);
                }
                let how = plan.causes.entry(change.file).or_default();
                if how.is_none() {
                    *how = used.map(|id| describe(unit, &self.store.uses.all()[id as usize]));
                }
            }
        }
        let leaves_state =
            self.pending.iter().any(|it| it.leaves_state && plan.affected.contains_key(&it.file));
        if leaves_state && !plan.chosen.is_empty() {
            plan.chosen.extend(record.tests.keys());
        }
        // An edited unit must run if its trace lacks test names, which are needed to see what became of its tests.
        let lacks_names = !self.suite.runner.traces_name_every_test()
            && self.analyzer.discovery.tree.edits.contains_key(&unit.node);
        plan.has_passed = is_listed && !lacks_names && !plan.causes.is_empty() && has_pass;
        plan
    }

    fn affects_all(&self, change: &Change, unit: &Unit, record: &UnitRecord) -> bool {
        let has_same_packages = self.packages.is_some() && self.packages == record.packages;
        change.affects_all_of(unit.node)
            || (change.needs_install && !has_same_packages && change.reaches(unit.node))
    }

    fn affects_collection(&self, change: &Change, unit: &Unit, record: &UnitRecord) -> bool {
        change.affects_collection_of(unit.node, record) || self.affects_all(change, unit, record)
    }

    fn lists_all_tests(&self, unit: &Unit, record: &UnitRecord) -> bool {
        let changes = self.since.get(&record.snapshot);
        changes.is_some_and(|changes| !changes.iter().any(|it| self.affects_collection(it, unit, record)))
    }

    /// Whether `test` would use the same things if it ran now.
    fn holds(&self, unit: &Unit, record: &UnitRecord, test: &TestRecord) -> bool {
        let affects = |change: &Rc<Change>| {
            self.affects_all(change, unit, record)
                || change.affected_use(unit.node, &test.trace.uses).is_some()
        };
        self.outdated.is_disjoint(&test.trace.uses)
            && self.since.get(&test.snapshot).is_some_and(|changes| !changes.iter().any(affects))
    }

    /// Whether `test` last ended without a failure, with the command, packages and ignored files as they are now.
    fn has_passed(&self, test: &TestRecord) -> bool {
        let conditions = || run::conditions_key(&self.analyzer.discovery, self.suite);
        self.passes == Passes::Counted
            && test.trace.outcome <= Outcome::Skipped
            && test.conditions == *self.conditions.get_or_init(conditions)
    }

    /// Whether the trace of `test` shows all that it depends on.
    fn is_conclusive(&self, test: &TestRecord) -> bool {
        let discovery = &self.analyzer.discovery;
        let is_pending = |path: &String| {
            discovery.tree.find(path).is_some_and(|it| discovery.tree.edits.contains_key(&it))
        };
        let environment = || *self.environment.get_or_init(|| run::environment_key(discovery, self.suite));
        match test.trace.outcome {
            _ if test.trace.is_opaque => false,
            Outcome::Passed => true,
            Outcome::Skipped | Outcome::Failed => {
                test.environment == environment() && !test.suspects.iter().any(is_pending)
            }
            Outcome::Broken => false,
        }
    }

    /// Makes sure that some selected test loads `file`. An edit that no test uses can still break the file's loading.
    fn ensure_loaded(&self, file: FileId, change: &Change, plans: &mut [Plan<'a, '_>]) {
        let discovery = &self.analyzer.discovery;
        if self.suite.units.iter().any(|unit| unit.node == file) {
            return;
        }
        let path = discovery.tree.path(file);
        let loader = self.store.loaders.get(path.as_str());
        let load = self.sources.outline(file).and_then(|outline| outline.load());
        let load = load
            .and_then(|it| self.store.uses.find(&Use::Part { path: path.to_string(), key: it.key.clone() }));
        let reach = discovery.graph.reach([(file, 0)]);
        let is_loader = |plan: &Plan<'_, '_>| match load {
            Some(load) => plan.passing_tests().any(|(_, test)| test.trace.uses.contains(&load)),
            None => loader.is_some_and(|it| it.unit.as_ref().is_none_or(|unit| *unit == plan.unit.name)),
        };
        // If the test command also checks files that it does not load, any unit will do to start that command.
        let is_checked = file == change.file
            && self.suite.runner.checks_unloaded_files()
            && self.analyzer.matters(path)
            && path::within(path, &self.suite.directory).is_some();
        let can_show = |plan: &&mut Plan<'_, '_>| {
            let may_load = reach.distance(plan.unit.node).is_some()
                && (file == change.file || change.may_be_loaded_by(plan.record));
            !plan.record.tests.is_empty() && (is_checked || may_load)
        };
        let rank = |plan: &&mut Plan<'_, '_>| {
            let is_started =
                plan.causes.contains_key(&change.file) || (load.is_some() && !plan.causes.is_empty());
            let distance = reach.distance(plan.unit.node).filter(|_| load.is_none()).unwrap_or(u32::MAX);
            (
                !is_loader(plan),
                !is_started,
                !plan.has_passing_test(),
                distance,
                plan.causes.is_empty(),
                plan.size(),
            )
        };
        let Some(plan) = plans.iter_mut().filter(can_show).min_by_key(rank) else { return };
        let record = plan.record;
        match loader.map(|loader| &loader.test) {
            Some(None) if is_loader(plan) => {}
            Some(Some(test)) if is_loader(plan) && plan.passing_tests().any(|(name, _)| name == test) => {
                // The test that first loaded the file may have changed since, so one that ran its code runs too.
                let is_in_file = |id: &UseId| matches!(&self.store.uses.all()[*id as usize], Use::Part { path: it, .. } if *it == **path);
                let user = plan.passing_tests().find(|(_, test)| test.trace.uses.iter().any(is_in_file));
                plan.chosen.extend(record.tests.get_key_value(test).map(|(name, _)| name));
                plan.chosen.extend(user.map(|(name, _)| name));
            }
            // No run has loaded the file, so only changed code can load it, and that code's tests are already selected.
            None if file != change.file || (plan.causes.contains_key(&change.file) && !is_checked) => return,
            None if plan.causes.contains_key(&change.file) => {}
            _ => plan.chosen.extend(record.tests.keys()),
        }
        plan.has_passed = false;
        plan.causes.entry(change.file).or_default();
    }

    /// Marks the traces that are still valid as belonging to the current tree, so that they do not expire.
    pub fn carry_forward(mut self) {
        let discovery = &self.analyzer.discovery;
        let snapshot = self.store.add_snapshot(discovery.tree, &self.sources);
        let mut records = std::mem::take(&mut self.store.units);
        for unit in &self.suite.units {
            let Some(record) = records.get_mut(&unit.name) else { continue };
            if self.lists_all_tests(unit, record) {
                record.snapshot = snapshot;
            }
            let mut tests = std::mem::take(&mut record.tests);
            for test in tests.values_mut().flatten().filter(|test| self.holds(unit, record, test)) {
                test.snapshot = snapshot;
            }
            record.tests = tests;
        }
        self.store.units = records;
        self.store.save(discovery, self.suite);
    }
}

fn describe(unit: &Unit, used: &Use) -> String {
    let what = match used {
        Use::Part { key, .. } => format!("ran `{}`", shown_key(key)),
        Use::File(path) | Use::Load(path) | Use::Ignored { path, .. } => format!("read {path}"),
        Use::Listing(directory) => format!("listed {}/", path::shown(directory)),
    };
    format!("{} {what} in an earlier run", unit.path)
}
