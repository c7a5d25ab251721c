//! The files that the operands of a git command select.

use super::Moment;
use crate::effects::{Command, Operand};
use crate::paths::{self, AbsPath};
use crate::pattern::Wildcard;
use crate::text::is_known;

/// With no item that includes, it selects every file.
#[derive(Default)]
pub struct Pathspec {
    includes: Vec<Item>,
    excludes: Vec<Item>,
    /// Some operand could not be read, so it may select fewer files than it seems to.
    pub is_approximate: bool,
}

pub struct Item {
    /// The absolute path up to the first name with a wildcard.
    pub base: String,
    wildcard: Option<Pattern>,
}

enum Pattern {
    /// Git's, in which `*` crosses directories.
    Git(Wildcard),
    /// The shell's, with one for each name.
    Shell(Vec<Wildcard>),
}

impl Pathspec {
    /// `present` lists the files on the disk. The shell expands an unquoted wildcard only if it matches one.
    pub fn new<'a>(
        operands: &[Operand],
        command: &Command,
        moment: Moment,
        root: &AbsPath,
        present: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        let mut all = Self::default();
        for operand in operands {
            let text = operand.text.as_str();
            let excluded = [":!", ":^", ":(exclude)"].iter().find_map(|magic| text.strip_prefix(magic));
            let from_top = [":/", ":(top)"].iter().find_map(|magic| text.strip_prefix(magic));
            let path = excluded.or(from_top).unwrap_or(text);
            if !is_known(path) || path.starts_with(':') || !is_known(&command.directory) {
                return Self { is_approximate: true, ..Self::default() };
            }
            let directory = if from_top.is_some() { root.as_str() } else { &command.directory };
            let (literal, rest) = path.split_at(match path.find(['*', '?', '[']) {
                Some(wildcard) => path[..wildcard].rfind('/').map_or(0, |slash| slash + 1),
                // A link is added as itself, so the last name is not resolved.
                None => path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1),
            });
            let base = moment.facts.resolve(&paths::join(directory, literal));
            let mut item = Item { base: paths::tidy(&paths::join(&base, rest)), wildcard: None };
            // Git tries the name as it is first, which matters for one such as `[id].tsx`.
            if rest.contains(['*', '?', '[']) && !present.clone().any(|file| item.matches(file)) {
                let names = rest.split('/').filter(|name| !name.is_empty()).map(Wildcard::lenient);
                item = Item { base, wildcard: Some(Pattern::Shell(names.collect())) };
                let is_unquoted = moment.text.get(operand.span.clone()) == Some(text) && path == text;
                if !is_unquoted || !present.clone().any(|file| item.matches(file)) {
                    item.wildcard = Some(Pattern::Git(Wildcard::lenient(rest)));
                }
            }
            if excluded.is_some() { &mut all.excludes } else { &mut all.includes }.push(item);
        }
        all
    }

    pub fn includes(&self) -> &[Item] {
        &self.includes
    }

    pub fn matches(&self, file: &str) -> bool {
        (self.includes.is_empty() || self.includes.iter().any(|item| item.matches(file)))
            && !self.excludes.iter().any(|item| item.matches(file))
    }
}

impl Item {
    pub fn is_literal(&self) -> bool {
        self.wildcard.is_none()
    }

    pub fn matches(&self, file: &str) -> bool {
        let Some(rest) = paths::below(file, &self.base) else { return false };
        match &self.wildcard {
            None => true,
            Some(Pattern::Git(wildcard)) => wildcard.matches(rest),
            Some(Pattern::Shell(wildcards)) => {
                let mut names = rest.split('/');
                wildcards.iter().all(|wildcard| {
                    let is_visible =
                        |name: &str| !name.starts_with('.') || wildcard.as_str().starts_with('.');
                    names.next().is_some_and(|name| is_visible(name) && wildcard.matches(name))
                })
            }
        }
    }
}
