//! What a change means for the tests that loaded the file, where traces show every file that a test loaded.

use std::collections::{BTreeSet, HashSet};

use super::{Comparer, Search};
use crate::affected::model::graph::{Node, Reach};
use crate::affected::model::tree::FileId;
use crate::affected::recording::{Name, Part, Role, UseId};

#[derive(Debug)]
pub struct Loading {
    /// The loading of the file itself, if some run has loaded it.
    own: Option<UseId>,
    /// A test loaded the file only if it has one of these uses.
    with_importers: BTreeSet<UseId>,
    /// All that is known to import the file. Any other test that loaded it may use any part of it.
    importers: Reach,
    /// For each module that the file has begun to import, the uses which show that a test loaded that module already.
    new_imports: Vec<BTreeSet<UseId>>,
}

impl Loading {
    pub fn of(comparer: &Comparer<'_>, file: FileId) -> Option<Self> {
        comparer.sources.outline(file)?.load()?;
        Some(Self {
            own: comparer.load_of(file),
            with_importers: comparer.loads_of(file),
            importers: comparer.analyzer.discovery.graph.reach([(file, 0)]),
            new_imports: Vec::new(),
        })
    }

    pub fn may_be_in(&self, uses: &BTreeSet<UseId>) -> bool {
        !self.with_importers.is_disjoint(uses)
    }

    /// The load among `uses`, which belong to one test in `unit`, if the change may affect the test through it.
    pub fn affected_use(&self, unit: Node, uses: &BTreeSet<UseId>) -> Option<UseId> {
        let unimported = self.own.filter(|own| uses.contains(own) && self.importers.distance(unit).is_none());
        let loads_more = self.new_imports.iter().any(|signs| signs.is_disjoint(uses));
        unimported.or_else(|| self.with_importers.intersection(uses).next().copied().filter(|_| loads_more))
    }
}

impl Comparer<'_> {
    fn load_of(&self, file: FileId) -> Option<UseId> {
        self.store.uses.find(&self.use_of(file, self.sources.outline(file)?.load()?))
    }

    /// The loading of `file` and of its importers. Older traces lack imports that had no effect when added.
    pub(super) fn loads_of(&self, file: FileId) -> BTreeSet<UseId> {
        let (mut pending, mut seen, mut loads) = (vec![file], HashSet::new(), BTreeSet::new());
        while let Some(file) = pending.pop() {
            let Some(outline) = self.sources.outline(file).filter(|_| seen.insert(file)) else { continue };
            pending.extend(self.imports.importers_of(&outline.module));
            loads.extend(self.load_of(file));
        }
        loads
    }

    /// The uses which show that a test loaded `module`. For a package, those are the loads of files that import it.
    fn signs_of(&self, module: &Name, has_changed: &dyn Fn(FileId) -> bool) -> BTreeSet<UseId> {
        let files: Vec<FileId> = match self.imports.files_of(module) {
            [] => self.imports.importers_of(module).iter().copied().filter(|it| !has_changed(*it)).collect(),
            files => files.to_vec(),
        };
        files.into_iter().filter_map(|file| self.load_of(file)).collect()
    }

    fn is_in_cycle(&self, file: FileId) -> bool {
        let graph = &self.analyzer.discovery.graph;
        graph.reach(graph.importers(file).map(|importer| (importer, 0))).distance(file).is_some()
    }
}

impl Search<'_, '_> {
    /// A new import of names changes nothing for a test that loads the module anyway. Any other change to imports with
    /// side effects changes what loading the file does.
    pub(super) fn compare_imports(
        &mut self,
        before: &[Part],
        now: &[Part],
        has_changed: &dyn Fn(FileId) -> bool,
    ) {
        let (comparer, file) = (self.comparer, self.change.file);
        let old: Vec<u64> = comparer.imports.with_effects(file, before).iter().map(|it| it.hash).collect();
        let (kept, added): (Vec<_>, Vec<_>) =
            comparer.imports.with_effects(file, now).into_iter().partition(|it| old.contains(&it.hash));
        let has_kept_all = kept.iter().map(|it| it.hash).eq(old);
        if has_kept_all && added.is_empty() {
            return;
        }
        let only_adds_names =
            has_kept_all && !added.iter().any(|it| it.is_bare_import) && !comparer.is_in_cycle(file);
        if let Some(loading) = self.change.loading.as_mut().filter(|_| only_adds_names) {
            let modules = added.iter().flat_map(|import| &import.loads);
            loading.new_imports = modules.map(|module| comparer.signs_of(module, has_changed)).collect();
        } else {
            let loading = now.iter().filter(|part| matches!(part.role, Role::Load | Role::Effect));
            loading.for_each(|part| self.edit_part(part));
        }
    }
}
