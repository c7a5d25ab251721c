//! Follows the [`Role::Import`] parts of outlines, to tell what an added or removed import changes.

use std::collections::{BTreeSet, HashMap};

use super::outline::{Name, Part, Role};
use super::sources::Sources;
use crate::affected::model::tree::{FileId, Tree};

/// For each module name, the files that have that name and the files that import it.
pub struct Imports<'a> {
    sources: &'a Sources,
    modules: HashMap<Name, Vec<FileId>>,
    importers: HashMap<Name, Vec<FileId>>,
}

impl<'a> Imports<'a> {
    pub fn new(tree: &Tree, sources: &'a Sources) -> Self {
        let mut imports = Self { sources, modules: HashMap::new(), importers: HashMap::new() };
        for file in tree.below("") {
            let Some(outline) = sources.outline(file) else { continue };
            imports.modules.entry(outline.module).or_default().push(file);
            for module in outline.parts.iter().flat_map(|part| &part.loads) {
                imports.importers.entry(*module).or_default().push(file);
            }
        }
        imports
    }

    pub fn files_of(&self, module: &Name) -> &[FileId] {
        self.modules.get(module).map_or(&[], Vec::as_slice)
    }

    pub fn importers_of(&self, module: &Name) -> &[FileId] {
        self.importers.get(module).map_or(&[], Vec::as_slice)
    }

    /// The imports in `parts` that may have side effects, in order. `parts` belong to `file`.
    pub fn with_effects<'p>(&self, file: FileId, parts: &'p [Part]) -> Vec<&'p Part> {
        parts.iter().filter(|part| part.role == Role::Import && self.has_effect(file, part)).collect()
    }

    fn has_effect(&self, importer: FileId, import: &Part) -> bool {
        let Some(loaded) = self.loaded_by(import, |_| true) else { return true };
        // An import in a cycle counts as an effect, since what is defined depends on which file loads first.
        loaded.contains(&importer)
            || loaded.iter().filter_map(|file| self.sources.outline(*file)).any(|it| it.has_effects())
    }

    /// The parts of the modules that `import` re-exports as a whole, as `export *` does.
    pub fn forwarded_by(&self, import: &Part) -> impl Iterator<Item = &'a Part> + use<'a> {
        let forwards = |part: &Part| !part.binds.is_empty();
        let files = if forwards(import) { self.loaded_by(import, forwards) } else { None };
        let sources = self.sources;
        files.into_iter().flatten().filter_map(|file| sources.outline(file)).flat_map(|it| &it.parts)
    }

    /// The files that `import` loads, directly or through imports that `is_followed` accepts.
    /// `None` if a module is missing.
    fn loaded_by(&self, import: &Part, is_followed: impl Fn(&Part) -> bool) -> Option<BTreeSet<FileId>> {
        let (mut loaded, mut pending) = (BTreeSet::new(), import.loads.clone());
        while let Some(module) = pending.pop() {
            for &file in self.modules.get(&module)? {
                if loaded.insert(file) {
                    let parts = self.sources.outline(file)?.parts.iter().filter(|part| is_followed(part));
                    pending.extend(parts.flat_map(|part| &part.loads));
                }
            }
        }
        Some(loaded)
    }
}
