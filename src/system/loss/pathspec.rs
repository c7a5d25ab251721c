//! The files that a git command's path arguments select.

use super::glob::SOME_NAMES;
use crate::engine::Facts;
use crate::loss::GitCommand;
use crate::paths::{self, AbsPath};
use crate::pattern::Wildcard;
use crate::text::is_known;

#[derive(Debug)]
pub struct Pathspec {
    items: Vec<Item>,
    /// If not, it may select fewer files than [`Self::matches`] says.
    pub is_exact: bool,
}

#[derive(Debug)]
struct Item {
    /// The file or directory that holds all that it selects.
    base: String,
    /// On the path below `base`. As in git, `*` also matches a slash.
    pattern: Option<Wildcard>,
    excludes: bool,
}

impl Pathspec {
    pub fn everything_in(directory: &str) -> Self {
        Self {
            items: vec![Item { base: directory.to_owned(), pattern: None, excludes: false }],
            is_exact: true,
        }
    }

    /// Reads `words`. Without any, it selects everything in `default`.
    pub fn new(git: GitCommand, words: &[&str], default: &str, root: &AbsPath, facts: &dyn Facts) -> Self {
        let directory = facts.resolve(&git.command.directory);
        let items: Option<Vec<_>> =
            words.iter().map(|word| Item::new(word, &directory, root, facts)).collect();
        let Some(mut items) = items.filter(|_| !git.has("--pathspec-from-file --stdin")) else {
            return Self { is_exact: false, ..Self::everything_in(root) };
        };
        if items.iter().all(|item| item.excludes) {
            items.extend(Self::everything_in(if items.is_empty() { default } else { root }).items);
        }
        items.retain(|item| paths::below(&item.base, root).is_some());
        Self { items, is_exact: true }
    }

    pub fn bases(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter(|item| !item.excludes).map(|item| item.base.as_str())
    }

    pub fn matches(&self, path: &str) -> bool {
        let by = |excludes| self.items.iter().any(|item| item.excludes == excludes && item.matches(path));
        by(false) && !by(true)
    }
}

impl Item {
    /// `None` if `word` is unknown, or has magic that is not followed.
    fn new(word: &str, directory: &str, root: &AbsPath, facts: &dyn Facts) -> Option<Self> {
        let excluded = [":!", ":^", ":(exclude)"].iter().find_map(|magic| word.strip_prefix(magic));
        let from_top = [":/", ":(top)"].iter().find_map(|magic| word.strip_prefix(magic));
        let text = excluded.or(from_top).unwrap_or(word);
        if !is_known(text) || text.starts_with(':') || text.ends_with(SOME_NAMES) {
            return None;
        }
        let directory = if from_top.is_some() { root.as_str() } else { directory };
        let (literal, pattern) = match text.find(['*', '?', '[']) {
            // A name such as `[id].tsx` is meant as it is written.
            Some(at) if !matches!(facts.kind(&paths::join(directory, text)), Ok(Some(_))) => {
                let (literal, rest) = text.split_at(text[..at].rfind('/').map_or(0, |slash| slash + 1));
                (literal, Some(Wildcard::lenient(&rest.replace("**/", "*"))))
            }
            _ => (text, None),
        };
        let written = paths::tidy(&paths::join(directory, literal));
        // Git does not follow links inside the working tree.
        let base = if paths::below(&written, root).is_some() { written } else { facts.resolve(&written) };
        Some(Self { base, pattern, excludes: excluded.is_some() })
    }

    fn matches(&self, path: &str) -> bool {
        paths::below(path, &self.base)
            .is_some_and(|rest| self.pattern.as_ref().is_none_or(|it| it.matches(rest)))
    }
}
