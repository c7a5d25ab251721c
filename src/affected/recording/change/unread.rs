//! Changes to files that no recorded run has imported or read.

use super::{Before, Comparer, Search};
use crate::affected::model::mentions::Spellings;
use crate::affected::model::path;
use crate::affected::model::tree::FileId;
use crate::affected::recording::{Name, Use};
use crate::paths::file_name;

impl Comparer<'_> {
    /// Whether `file` is source that no run imports, such as a script, or a sample that tests read as data.
    pub(super) fn is_never_loaded(&self, file: FileId, before: Before<'_>) -> bool {
        let path = self.analyzer.discovery.tree.path(file);
        let is_loaded = self.store.loaders.contains_key(path.as_str())
            || self.suite.units.iter().any(|it| it.node == file);
        let read = self.store.uses.find(&Use::File(path.to_string()));
        // A file that was loaded before the recorder started is untracked.
        if is_loaded
            || read.is_some_and(|id| self.store.untracked.contains(&id))
            || !self.shows_reads_of(path)
        {
            return false;
        }
        match before {
            Before::Source(_) => true,
            Before::Opaque => read.is_some(),
            Before::Equivalent | Before::OtherPackages => false,
            // A new file may be loaded by convention, unless tests only ever read its sibling files as data.
            Before::Absent => {
                !self.is_found_by_name(path)
                    && !self.store.loaders.keys().any(|other| are_siblings(path, other))
                    && self.has_read_sibling(path)
            }
        }
    }

    pub(super) fn is_found_by_name(&self, path: &str) -> bool {
        self.suite.runner.outliner().is_some_and(|it| it.found_by_name.contains(&path::stem(path)))
    }

    fn shows_reads_of(&self, path: &str) -> bool {
        self.suite.runner.shows_reads_of(path)
            && self.analyzer.discovery.configured_command(self.suite).is_none()
    }

    fn has_read_sibling(&self, path: &str) -> bool {
        self.store.uses.all().iter().any(|used| matches!(used, Use::File(other) if are_siblings(path, other)))
    }
}

impl Search<'_, '_> {
    /// Adds the code that may read the changed data file unrecorded. Returns whether all such code is known.
    ///
    /// Native code has to be told the file's name, by a string in the source or by a listing of its directory.
    pub(super) fn follow_unread_file(&mut self, is_added_or_deleted: bool) -> bool {
        let (Comparer { analyzer, suite, store, .. }, file) = (self.comparer, self.change.file);
        let path = analyzer.discovery.tree.path(file);
        let Some(outliner) = suite.runner.outliner() else { return false };
        // Skip source files, even those that don't parse. The outliner accepts an empty text only for a source path.
        if (outliner.outline)(path, "").is_some() || !self.comparer.shows_reads_of(path) {
            return false;
        }
        for (id, used) in (0..).zip(store.uses.all()) {
            match used {
                // A new file may take the place of one that lies later on a search path.
                Use::File(other) if file_name(other) == file_name(path) => self.add_use(id),
                Use::Listing(listed) if listed == path::parent(path) && !store.untracked.contains(&id) => {
                    self.add_use(id);
                }
                _ => {}
            }
        }
        self.change.to_load.extend(analyzer.matters(path).then_some(file));
        if !outliner.reads_file_names {
            self.change.reloaded.push(analyzer.reach_without_fallback(file));
            return true;
        }
        // If reads of sibling files were recorded, a mention of the extension or directory is no sign of a hidden read.
        let (spellings, is_seen) =
            (Spellings::of(path), !is_added_or_deleted && self.comparer.has_read_sibling(path));
        let keys = spellings.nearby().filter(|_| !is_seen).chain([spellings.name]);
        self.add_names(&keys.map(Name::of_file).collect::<Vec<_>>());
        true
    }
}

/// Whether two files have the same directory and extension.
fn are_siblings(one: &str, other: &str) -> bool {
    path::parent(one) == path::parent(other) && path::extension(one) == path::extension(other)
}
