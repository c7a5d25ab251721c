//! Finds the paths that a call's wildcards stand for, in the model of the disk.

use std::collections::BTreeSet;

use super::Simulation;
use super::disk::at_or_below;
use super::state::Version;
use crate::effects::PathUse;
use crate::engine::{Fact, FactError};
use crate::paths;
use crate::pattern::{Name, TargetOptions, TargetPath};
use crate::text::is_known;

/// The shell analysis uses this pattern for a selection that no glob can express, such as `find -mtime +7`.
pub const SOME_NAMES: &str = "?*";

impl Simulation<'_> {
    /// The paths that `used` names, with links resolved in all but their last name.
    pub(super) fn expand(&mut self, used: &PathUse) -> Fact<Vec<String>> {
        if !is_known(&used.path) {
            return Err(FactError::Undetermined("which files this is about"));
        }
        if !used.glob {
            return Ok(vec![self.resolve_parent(&used.path)]);
        }
        self.is_inexact |= used.path.ends_with(SOME_NAMES);
        let options = TargetOptions {
            is_glob: true,
            matches_hidden: used.matches_hidden,
            is_directory: false,
            keeps_accents: true,
        };
        let target = TargetPath::new(&used.path, options);
        let mut found = vec![String::new()];
        for (at, (name, written)) in target.names().iter().zip(paths::components(&used.path)).enumerate() {
            let mut next = BTreeSet::new();
            for directory in &found {
                match name {
                    Name::Literal(_) if at == 0 && paths::has_drive(written) => {
                        next.extend([written.to_owned()])
                    }
                    Name::Literal(_) => next.extend([format!("{directory}/{written}")]),
                    Name::Glob { .. } => next.extend(self.children(directory, name)?),
                    Name::AnyDepth => next.extend(self.descendants(directory, &target.names()[at..])?),
                }
            }
            found = next.into_iter().collect();
            if *name == Name::AnyDepth {
                break;
            }
        }
        Ok(found.iter().map(|path| self.resolve_parent(path)).collect())
    }

    /// Resolves links in all but the last component, since removing or moving a link leaves its target alone.
    pub(super) fn resolve_parent(&self, path: &str) -> String {
        match path.rsplit_once('/') {
            Some((parent, name)) if !matches!(name, "" | "." | "..") => {
                paths::join(&self.facts.resolve(&format!("{parent}/")), name)
            }
            _ => self.facts.resolve(path),
        }
    }

    fn children(&self, directory: &str, name: &Name) -> Fact<Vec<String>> {
        let directory = self.facts.resolve(&format!("{directory}/"));
        let mut names: Vec<_> =
            self.facts.entries(&directory, usize::MAX)?.into_iter().map(|it| it.name).collect();
        let made = at_or_below(&self.state.kinds, &directory).filter(|(_, kind)| kind.is_some());
        let written = at_or_below(&self.state.files, &directory)
            .filter(|(_, it)| matches!(it.disk, Version::Written(_)));
        for made in made.map(|(path, _)| path).chain(written.map(|(path, _)| path)) {
            names.extend(
                paths::below(made, &directory).and_then(|rest| rest.split('/').next()).map(str::to_owned),
            );
        }
        names.retain(|child| !child.is_empty() && matches(name, child));
        Ok(names.iter().map(|child| paths::join(&directory, child)).collect())
    }

    /// The paths below `directory` that match `names` and hold work.
    fn descendants(&mut self, directory: &str, names: &[Name]) -> Fact<Vec<String>> {
        let directory = self.facts.resolve(&format!("{directory}/"));
        self.load(&directory)?;
        let mut found = Vec::new();
        for (path, _) in self.work_below(&directory) {
            let rest: Vec<&str> = paths::below(&path, &directory).unwrap_or_default().split('/').collect();
            let matched =
                (1..=rest.len()).map(|length| &rest[..length]).filter(|start| matches_all(names, start));
            found.extend(matched.map(|start| paths::join(&directory, &start.join("/"))));
        }
        Ok(found)
    }
}

/// Where the file system ignores case, `name` is already in lower case, so `text` must be lowered too.
fn matches(name: &Name, text: &str) -> bool {
    if cfg!(any(target_os = "macos", windows)) {
        name.matches(&text.to_lowercase())
    } else {
        name.matches(text)
    }
}

fn matches_all(names: &[Name], texts: &[&str]) -> bool {
    match (names, texts) {
        ([], _) => texts.is_empty(),
        ([Name::AnyDepth, rest @ ..], _) => {
            let rest = &rest[rest.iter().take_while(|name| **name == Name::AnyDepth).count()..];
            (0..=texts.len()).any(|skipped| matches_all(rest, &texts[skipped..]))
        }
        ([name, names @ ..], [text, texts @ ..]) => matches(name, text) && matches_all(names, texts),
        (_, []) => false,
    }
}
