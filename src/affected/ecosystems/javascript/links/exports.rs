//! Follows an export through re-exports to the files that define it.

use std::collections::BTreeSet;

use super::Linker;
use crate::affected::model::graph::Node;
use crate::affected::model::tree::FileId;

impl<'s> Linker<'s, '_> {
    /// The nodes of the code that defines `file`'s `export`, or that export's `member`.
    pub(super) fn origins(&mut self, file: FileId, export: &'s str, member: &'s str) -> Vec<Node> {
        if let Some(known) = self.origins.get(&(file, export, member)) {
            return known.clone();
        }
        let mut found = Vec::new();
        self.search(file, export, member, &mut BTreeSet::new(), &mut found);
        if found.is_empty() {
            found.push(self.everything_in(file));
        }
        self.origins.insert((file, export, member), found.clone());
        found
    }

    fn search(
        &self,
        file: FileId,
        export: &'s str,
        member: &'s str,
        seen: &mut BTreeSet<(FileId, &'s str)>,
        found: &mut Vec<Node>,
    ) {
        let Some(facts) = self.sources.get(&file).filter(|_| !export.is_empty()) else {
            return found.push(self.everything_in(file));
        };
        if !seen.insert((file, export)) {
            return;
        }
        let targets = |import: usize| self.resolved.imports[&file][import].files.iter().copied();
        let is_opaque = facts.exports.is_empty() && facts.forwards.is_empty() && facts.stars.is_empty();
        if facts.exports.contains(export) || is_opaque {
            found.push(self.aspects[&file].code);
        } else if let Some(forward) = facts.forwards.iter().find(|forward| forward.exported == export) {
            let (export, member) =
                if forward.imported.is_empty() { (member, "") } else { (forward.imported.as_str(), member) };
            for target in targets(forward.from) {
                let known = found.len();
                self.search(target, export, member, seen, found);
                found.extend((found.len() == known).then(|| self.everything_in(target)));
            }
            // Loading the file covers what comes from outside the repository.
            found.extend(targets(forward.from).next().is_none().then_some(file));
        } else {
            for target in facts
                .stars
                .iter()
                .filter(|star| !facts.imports[**star].is_types_only)
                .flat_map(|star| targets(*star))
            {
                self.search(target, export, member, seen, found);
            }
        }
    }
}
