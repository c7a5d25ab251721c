//! Finds the recorded uses that a change to one file affects, by following the names that the file binds.

mod loading;
mod unread;

use std::collections::{BTreeSet, HashMap, HashSet};

use loading::Loading;

use super::imports::Imports;
use super::outline::{Name, Outline, Part, Role};
use super::sources::Sources;
use super::store::{Store, TestRecord, UnitRecord};
use super::trace::{Use, UseId};
use crate::affected::ecosystems;
use crate::affected::impact::ImpactAnalyzer;
use crate::affected::model::graph::{Node, Reach};
use crate::affected::model::mentions::Spellings;
use crate::affected::model::path;
use crate::affected::model::runner::Suite;
use crate::affected::model::tree::FileId;

/// What a file was before it changed.
#[derive(Debug, Clone, Copy)]
pub enum Before<'a> {
    Absent,
    /// The file was data or source that did not parse, or its earlier content is not known.
    Opaque,
    /// The file was a manifest with the same meaning to every tool. Only code that reads it can tell the difference.
    Equivalent,
    /// The file was a manifest or lockfile that differed only in the packages that it required.
    OtherPackages,
    Source(&'a Outline),
}

/// What the change to one file affects.
#[derive(Debug)]
pub struct Change {
    pub file: FileId,
    /// Everything that the change may affect, according to the import graph.
    reach: Reach,
    /// Recordings can't narrow `reach`.
    is_unknown: bool,
    /// For each file that now behaves differently as it loads, everything that may load that file.
    reloaded: Vec<Reach>,
    /// The uses that were changed directly.
    edited: BTreeSet<UseId>,
    /// The `edited` uses, and the uses that depend on them.
    affected: BTreeSet<UseId>,
    /// Which tests loaded the file. `None` if traces do not show that.
    loading: Option<Loading>,
    /// The new code stores something that may change the result of tests which do not run it.
    pub leaves_state: bool,
    /// The source files that may now fail to load.
    pub to_load: BTreeSet<FileId>,
    affects_collection: bool,
    /// The change only alters the required packages, so it affects `reach` only once those are installed.
    pub needs_install: bool,
}

impl Change {
    pub fn reaches(&self, unit: Node) -> bool {
        self.reach.distance(unit).is_some()
    }

    pub fn affects_all_of(&self, unit: Node) -> bool {
        (self.is_unknown && self.reaches(unit))
            || self.reloaded.iter().any(|reach| reach.distance(unit).is_some())
    }

    /// Whether `unit` may have other tests now, or fail to load.
    pub fn affects_collection_of(&self, unit: Node, record: &UnitRecord) -> bool {
        let is_affected = self.to_load.contains(&unit) || (self.affects_collection && self.reaches(unit));
        self.affects_all_of(unit) || (is_affected && (unit == self.file || self.may_be_loaded_by(record)))
    }

    pub fn may_be_loaded_by(&self, record: &UnitRecord) -> bool {
        let may_load = |test: &TestRecord| test.trace.is_opaque || self.is_loaded_in(&test.trace.uses);
        self.loading.is_none() || record.tests.values().any(|test| test.as_ref().is_none_or(may_load))
    }

    fn is_loaded_in(&self, uses: &BTreeSet<UseId>) -> bool {
        self.loading.as_ref().is_none_or(|loading| loading.may_be_in(uses))
    }

    /// Finds a use that this change affects among `uses`, which belong to one test in `unit`.
    pub fn affected_use(&self, unit: Node, uses: &BTreeSet<UseId>) -> Option<UseId> {
        // Names match loosely. So if `unit` does not import the changed file, only a direct edit counts.
        let by_name = || {
            self.affected.intersection(uses).next().filter(|_| self.reaches(unit) && self.is_loaded_in(uses))
        };
        let by_loading = || self.loading.as_ref()?.affected_use(unit, uses);
        self.edited.intersection(uses).next().or_else(by_name).copied().or_else(by_loading)
    }
}

/// Compares files with their earlier versions.
pub struct Comparer<'a> {
    analyzer: &'a ImpactAnalyzer<'a>,
    suite: &'a Suite,
    sources: &'a Sources,
    store: &'a Store,
    readers: HashMap<Name, Vec<(FileId, &'a Part)>>,
    imports: Imports<'a>,
    owners: HashMap<UseId, Vec<UseId>>,
}

impl<'a> Comparer<'a> {
    pub fn new(
        analyzer: &'a ImpactAnalyzer<'a>,
        suite: &'a Suite,
        sources: &'a Sources,
        store: &'a Store,
    ) -> Self {
        let (readers, owners) = Default::default();
        let imports = Imports::new(analyzer.discovery.tree, sources);
        let mut comparer = Self { analyzer, suite, sources, store, readers, imports, owners };
        for file in analyzer.discovery.tree.below("") {
            let Some(outline) = sources.outline(file) else { continue };
            if comparer.is_never_loaded(file, Before::Source(outline)) {
                continue;
            }
            for part in &outline.parts {
                part.reads.iter().for_each(|it| comparer.readers.entry(*it).or_default().push((file, part)));
            }
        }
        for &(owner, used) in &store.beneath {
            comparer.owners.entry(used).or_default().push(owner);
        }
        comparer
    }

    /// Compares `file` with `before`. `has_changed` says whether another file changed too.
    pub fn compare(&self, file: FileId, before: Before<'_>, has_changed: &dyn Fn(FileId) -> bool) -> Change {
        let discovery = &self.analyzer.discovery;
        let (tree, path) = (discovery.tree, discovery.tree.path(file));
        let change = Change {
            file,
            reach: self.analyzer.impact_of(file, file).reach,
            is_unknown: false,
            reloaded: Vec::new(),
            edited: BTreeSet::new(),
            affected: BTreeSet::new(),
            loading: None,
            leaves_state: false,
            to_load: BTreeSet::new(),
            affects_collection: false,
            needs_install: matches!(before, Before::OtherPackages),
        };
        if self.analyzer.is_ignored(path) {
            return change;
        }
        let (names, pending_names, pending_uses, reloaded, loads) = Default::default();
        let mut search =
            Search { comparer: self, change, names, pending_names, pending_uses, reloaded, loads };

        let is_added = matches!(before, Before::Absent);
        let was_read = search.edit(&Use::File(path.to_string()));
        let mut was_listed = false;
        if is_added || tree.is_deleted(file) {
            was_listed = search.edit(&Use::Listing(path::parent(path).to_owned()));
            // Adding or removing the file may also have added or removed the directories above it.
            for directory in path::ancestors(path).skip(1) {
                let holds_others = |inner: &str| tree.below(inner).any(|other| !has_changed(other));
                let inner = path::ancestors(path).find(|inner| path::parent(inner) == directory);
                if !inner.is_some_and(holds_others) {
                    search.edit(&Use::Listing(directory.to_owned()));
                }
            }
        }
        let is_understood = match (before, self.sources.outline(file)) {
            _ if self.is_never_loaded(file, before) && (!is_added || was_listed) => true,
            (Before::Source(before), Some(now)) => {
                search.change.loading = Loading::of(self, file);
                search.compare_parts(&before.parts, &now.parts, has_changed);
                true
            }
            (Before::Absent, Some(now)) => {
                search.compare_parts(&[], &now.parts, has_changed);
                self.is_found_only_by_changes(file, now, has_changed)
            }
            (Before::Equivalent, _) => return search.finish(),
            _ => {
                let is_data = !ecosystems::ALL.iter().any(|it| it.is_source(path));
                // A recorder does not see code that only asks whether the file exists.
                let is_moved = is_added || tree.is_deleted(file);
                let is_followed = (is_moved || !is_data || !was_read) && search.follow_unread_file(is_moved);
                is_followed || (is_data && (was_read || (is_added && was_listed)))
            }
        };
        let is_configuration = ecosystems::ALL.iter().any(|it| it.is_configuration(path));
        search.change.is_unknown |= (!is_understood || is_configuration) && !search.change.needs_install;
        search.finish()
    }

    /// Whether only changed files can load the new `file`. No convention may find it, and it may shadow no module.
    fn is_found_only_by_changes(
        &self,
        file: FileId,
        outline: &Outline,
        has_changed: &dyn Fn(FileId) -> bool,
    ) -> bool {
        if outline.load().is_some() {
            let graph = &self.analyzer.discovery.graph;
            return self.imports.files_of(&outline.module) == [file]
                && graph.importers(file).all(has_changed);
        }
        let importers = self.imports.importers_of(&outline.module);
        !importers.is_empty() && importers.iter().all(|file| has_changed(*file))
    }

    /// The files that `part` of `file` imports. The import graph rules out other modules that have the same name.
    fn imported_by(&self, file: FileId, part: &Part) -> impl Iterator<Item = FileId> {
        let graph = &self.analyzer.discovery.graph;
        let is_dependency = move |other: &FileId| graph.reach([(*other, 0)]).distance(file).is_some();
        part.loads.iter().flat_map(|module| self.files_of(module)).filter(is_dependency)
    }

    fn use_of(&self, file: FileId, part: &Part) -> Use {
        Use::Part { path: self.analyzer.discovery.tree.path(file).to_string(), key: part.key.clone() }
    }

    fn files_of(&self, module: &Name) -> impl Iterator<Item = FileId> {
        self.imports.files_of(module).iter().copied()
    }
}

/// The search for all that depends on one change.
struct Search<'s, 'a> {
    comparer: &'s Comparer<'a>,
    change: Change,
    /// The names whose meaning may have changed.
    names: HashSet<Name>,
    pending_names: Vec<Name>,
    pending_uses: Vec<UseId>,
    reloaded: BTreeSet<FileId>,
    /// The files whose [`Role::Load`] is affected.
    loads: HashSet<FileId>,
}

impl Search<'_, '_> {
    fn compare_parts(&mut self, before: &[Part], now: &[Part], has_changed: &dyn Fn(FileId) -> bool) {
        let (comparer, file) = (self.comparer, self.change.file);
        self.change.to_load.insert(file);
        let versions = |parts: &[Part]| -> HashSet<(String, u64)> {
            parts.iter().map(|part| (part.key.clone(), part.hash)).collect()
        };
        let (old, new) = (versions(before), versions(now));
        let tree = comparer.analyzer.discovery.tree;
        for part in before.iter().filter(|part| !new.contains(&(part.key.clone(), part.hash))) {
            self.edit_part(part);
            self.add_names(&part.exposes);
            if part.role == Role::Import {
                comparer.imports.forwarded_by(part).for_each(|it| self.add_names(&it.exposes));
                continue;
            }
            // Removing the last import of a module also removes the side effects of loading that module.
            let dropped = part.loads.iter().filter(|module| comparer.imports.importers_of(module).is_empty());
            let mut outlines =
                dropped.flat_map(|it| comparer.files_of(it)).map(|it| comparer.sources.outline(it));
            // Other files may rely on a package to load its modules for them.
            let is_unloaded = |module: &Name| {
                comparer.files_of(module).next().is_some() && !now.iter().any(|it| it.loads.contains(module))
            };
            let is_relied_on = part.is_import && comparer.is_found_by_name(tree.path(file));
            if outlines.any(|outline| outline.is_some_and(Outline::has_effects))
                || (is_relied_on && part.loads.iter().any(is_unloaded))
            {
                self.reloaded.insert(file);
            }
        }
        for part in now.iter().filter(|part| !old.contains(&(part.key.clone(), part.hash))) {
            if before.is_empty() && part.is_empty_load() {
                continue;
            }
            self.edit_part(part);
            self.change.leaves_state |=
                part.leaves_state && !before.iter().any(|it| it.key == part.key && it.leaves_state);
            // A module that no run has loaded may do anything. A changed one with no effects is compared separately.
            let is_unseen = |other: FileId| {
                let path = tree.path(other);
                !comparer.store.loaders.contains_key(path.as_str())
                    && (!has_changed(other)
                        || comparer.sources.outline(other).is_some_and(Outline::has_effects))
            };
            if !matches!(part.role, Role::Function | Role::Import)
                && comparer.imported_by(file, part).any(is_unseen)
            {
                self.reloaded.insert(file);
            }
        }
        if !effects_in(before, now).eq(effects_in(now, before)) {
            self.reloaded.insert(file);
        }
        self.compare_imports(before, now, has_changed);
    }

    /// Notes that `used` has changed. Returns whether any recorded run used it.
    fn edit(&mut self, used: &Use) -> bool {
        let Some(id) = self.comparer.store.uses.find(used) else { return false };
        self.change.edited.insert(id);
        self.add_use(id);
        true
    }

    fn edit_part(&mut self, part: &Part) {
        let mut imported = part.loads.iter().flat_map(|module| self.comparer.files_of(module));
        let is_in_cycle =
            part.is_import && imported.any(|it| it != self.change.file && self.change.reaches(it));
        self.change.affects_collection |= part.affects_collection || is_in_cycle;
        self.edit(&self.comparer.use_of(self.change.file, part));
        self.add_part(self.change.file, part);
    }

    fn add_part(&mut self, file: FileId, part: &Part) {
        let path = self.comparer.analyzer.discovery.tree.path(file);
        debug_log!("an edit affects `{}` in {path}, as a {:?}", part.key, part.role);
        match part.role {
            Role::Function => {}
            Role::Value => drop(self.change.to_load.insert(file)),
            Role::Effect => drop(self.reloaded.insert(file)),
            Role::Load if !self.loads.insert(file) => {}
            Role::Load => self.comparer.loads_of(file).into_iter().for_each(|id| self.add_use(id)),
            Role::Import => self.comparer.imports.forwarded_by(part).for_each(|it| self.add_names(&it.binds)),
        }
        self.add_names(&part.binds);
        if let Some(id) = self.comparer.store.uses.find(&self.comparer.use_of(file, part)) {
            self.add_use(id);
        }
    }

    fn add_names(&mut self, names: &[Name]) {
        self.pending_names.extend(names.iter().filter(|name| self.names.insert(**name)));
    }

    fn add_use(&mut self, id: UseId) {
        if self.change.affected.insert(id) {
            self.pending_uses.push(id);
        }
    }

    fn follow_name(&mut self, name: Name) {
        for &(file, part) in self.comparer.readers.get(&name).into_iter().flatten() {
            // A function can be passed anything, but a file's top-level code sees only what the file imports.
            if part.role == Role::Function || self.change.reaches(file) {
                self.add_part(file, part);
            }
        }
    }

    fn follow_use(&mut self, id: UseId) {
        let Comparer { analyzer, sources, store, owners, .. } = self.comparer;
        let tree = analyzer.discovery.tree;
        if store.untracked.contains(&id) && self.change.needs_install {
            // A runner reads only its settings from a manifest. Only code that names the file sees the rest.
            let spellings = Spellings::of(tree.path(self.change.file));
            let readers = analyzer.discovery.mentions.iter().filter(|(_, it)| it.has_name(&spellings));
            self.reloaded.extend(readers.map(|(file, _)| *file));
        } else {
            self.change.is_unknown |= store.untracked.contains(&id);
        }
        for &owner in owners.get(&id).into_iter().flatten() {
            match &store.uses.all()[owner as usize] {
                Use::Load(path) => {
                    debug_log!("{path} used {:?} as it loaded", store.uses.all()[id as usize]);
                    let is_edited = self.change.edited.contains(&id);
                    self.reloaded
                        .extend(tree.find(path).filter(|file| is_edited || self.change.reaches(*file)));
                }
                Use::Part { path, key } => {
                    let Some(file) = tree.find(path) else { continue };
                    let parts = sources.outline(file).into_iter().flat_map(|outline| &outline.parts);
                    parts.filter(|part| part.key == *key).for_each(|part| self.add_part(file, part));
                }
                Use::File(_) | Use::Listing(_) | Use::Ignored { .. } => self.add_use(owner),
            }
        }
    }

    fn finish(mut self) -> Change {
        loop {
            if let Some(name) = self.pending_names.pop() {
                self.follow_name(name);
            } else if let Some(id) = self.pending_uses.pop() {
                self.follow_use(id);
            } else {
                break;
            }
        }
        self.change.is_unknown |= self.reloaded.contains(&self.change.file);
        let is_covered = |file: &FileId| self.change.is_unknown && self.change.reaches(*file);
        let others = self.reloaded.iter().copied().filter(|file| !is_covered(file));
        let reaches: Vec<_> = others.map(|file| self.comparer.analyzer.impact_of(file, file).reach).collect();
        self.change.reloaded.extend(reaches);
        self.change
    }
}

/// The keys of the effects and imports in `parts` that `others` has too, in the order in which they run.
fn effects_in<'p>(parts: &'p [Part], others: &'p [Part]) -> impl Iterator<Item = &'p str> {
    let is_ordered =
        |part: &&Part| if part.is_import { !part.loads.is_empty() } else { part.role == Role::Effect };
    let shared: HashSet<&str> = others.iter().filter(is_ordered).map(|part| part.key.as_str()).collect();
    parts.iter().filter(is_ordered).map(|part| part.key.as_str()).filter(move |key| shared.contains(key))
}
