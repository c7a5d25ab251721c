//! The files that a git command's path arguments select.

use super::Simulation;
use super::git::GitCall;
use super::glob::SOME_NAMES;
use crate::effects::PathUse;
use crate::paths;
use crate::pattern::Wildcard;
use crate::text::{ShellText, is_known};

#[derive(Default)]
pub struct Pathspec {
    pub includes: Vec<Item>,
    excludes: Vec<Item>,
    /// Some argument could not be understood, so git may select fewer files than [`Self::matches`] accepts.
    pub is_inexact: bool,
}

pub struct Item {
    /// The absolute path up to the first name with a wildcard.
    pub base: String,
    pattern: Option<Pattern>,
}

enum Pattern {
    /// A wildcard that git expands, in which `*` also matches a slash.
    Git(Wildcard),
    /// A wildcard that the shell expands, with one pattern for each path component.
    Shell(Vec<Wildcard>),
}

impl Pathspec {
    pub fn everything_in(directory: &str) -> Self {
        Self { includes: vec![Item { base: directory.to_owned(), pattern: None }], ..Self::default() }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.includes.iter().any(|item| item.matches(path))
            && !self.excludes.iter().any(|item| item.matches(path))
    }
}

impl Item {
    pub fn is_literal(&self) -> bool {
        self.pattern.is_none()
    }

    pub fn matches(&self, path: &str) -> bool {
        let Some(rest) = paths::below(path, &self.base) else { return false };
        match &self.pattern {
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

impl Simulation<'_> {
    /// Parses `words` as a pathspec. With no words, the pathspec selects the whole working tree.
    pub(super) fn pathspec(&mut self, call: GitCall, words: &[&str]) -> Pathspec {
        let mut pathspec =
            Pathspec { is_inexact: call.git.has("--pathspec-from-file --stdin"), ..Pathspec::default() };
        for word in words {
            let excluded = [":!", ":^", ":(exclude)"].iter().find_map(|magic| word.strip_prefix(magic));
            match self.item(call, excluded.unwrap_or(word)) {
                Some(item) if excluded.is_some() => pathspec.excludes.push(item),
                Some(item) => pathspec.includes.push(item),
                None => pathspec.is_inexact = true,
            }
        }
        if pathspec.is_inexact || pathspec.includes.is_empty() {
            pathspec.includes = Pathspec::everything_in(call.root).includes;
        }
        if pathspec.is_inexact || call.git.is_interactive() {
            self.may_do_less();
        }
        pathspec.includes.retain(|item| paths::below(&item.base, call.root).is_some());
        pathspec
    }

    /// Parses one argument. Returns `None` if `word` is unknown, or uses unsupported pathspec magic such as `:(icase)`.
    fn item(&mut self, GitCall { git, root }: GitCall, word: &str) -> Option<Item> {
        let from_top = [":/", ":(top)"].iter().find_map(|magic| word.strip_prefix(magic));
        let text = from_top.unwrap_or(word);
        let directory =
            if from_top.is_some() { root.to_string() } else { self.facts.resolve(&git.command.directory) };
        let path = paths::join(&directory, text);
        if !is_known(&path) || text.starts_with(':') || text.ends_with(SOME_NAMES) {
            return None;
        }
        // Git first tries a name literally, which matters for a name such as `[id].tsx`.
        let wildcard = text.find(['*', '?', '[']).filter(|_| self.kind(&paths::tidy(&path)).is_none());
        let end = wildcard.map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |slash| slash + 1));
        let (written, rest) = (paths::tidy(&paths::join(&directory, &text[..end])), &text[end..]);
        // Git does not follow links inside the working tree.
        let base =
            if paths::below(&written, root).is_some() { written } else { self.facts.resolve(&written) };
        if wildcard.is_none() {
            return Some(Item { base, pattern: None });
        }
        // The shell expands a wildcard if it is not quoted and matches a file.
        let is_unquoted =
            git.command.operands.iter().any(|it| it.text == word && it.span.len() == word.len());
        let glob = PathUse { path: ShellText::new(path), glob: true, ..PathUse::default() };
        let is_expanded = is_unquoted
            && !rest.contains("**")
            && self.expand(&glob).is_ok_and(|found| found.iter().any(|path| self.kind(path).is_some()));
        let pattern = if is_expanded {
            Pattern::Shell(rest.split('/').filter(|name| !name.is_empty()).map(Wildcard::lenient).collect())
        } else {
            Pattern::Git(Wildcard::lenient(&rest.replace("**/", "*")))
        };
        Some(Item { base, pattern: Some(pattern) })
    }
}
