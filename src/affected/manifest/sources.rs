//! Searches the text of the source files that a manifest is for.

use std::cell::OnceCell;

use crate::affected::definitions::contains_word;
use crate::affected::ecosystems;
use crate::affected::model::path;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Source files in a manifest's language. Their text is read when first needed.
pub struct Sources<'a> {
    tree: &'a Tree,
    files: Vec<FileId>,
    texts: OnceCell<Vec<String>>,
}

impl<'a> Sources<'a> {
    /// Those in and below the directory of `manifest`.
    pub fn beside(tree: &'a Tree, manifest: &str) -> Self {
        Self::below(tree, manifest, path::parent(manifest))
    }

    pub fn anywhere(tree: &'a Tree, manifest: &str) -> Self {
        Self::below(tree, manifest, "")
    }

    fn below(tree: &'a Tree, manifest: &str, directory: &str) -> Self {
        let owners = || ecosystems::ALL.iter().filter(|ecosystem| ecosystem.is_configuration(manifest));
        let is_source = |file: &FileId| owners().any(|ecosystem| ecosystem.is_source(tree.path(*file)));
        Self { tree, files: tree.below(directory).filter(is_source).collect(), texts: OnceCell::new() }
    }

    pub fn naming(&self, word: &str) -> Vec<(FileId, String)> {
        self.find(word, |_, text| contains_word(text, word))
    }

    /// Those with a string that is `program`, or a command line that starts with it.
    pub fn starting(&self, program: &str) -> Vec<(FileId, String)> {
        self.find(program, |_, text| {
            text.split(QUOTES).any(|it| it.split([' ', '.']).next() == Some(program))
        })
    }

    /// Those with a string that leads to the package of `manifest`: its `name`, or a path to its directory.
    pub fn importing(&self, name: &str, manifest: &str) -> Vec<(FileId, String)> {
        self.find(name, |file, text| {
            let home = path::parent(manifest);
            let is_home = |it: &str| {
                (it.starts_with('.') && path::follow(path::parent(file), it).is_some_and(|it| it == home))
                    || (!home.is_empty() && it.trim_end_matches('/').ends_with(home))
            };
            text.split(QUOTES).any(|it| paths::below(it, name).is_some() || is_home(it))
        })
    }

    /// The files whose path and text `matches` accepts, each with `name`.
    fn find(&self, name: &str, matches: impl Fn(&str, &str) -> bool) -> Vec<(FileId, String)> {
        let read = |file: &FileId| self.tree.read(self.tree.path(*file)).unwrap_or_default();
        let texts = self.texts.get_or_init(|| self.files.iter().map(read).collect());
        let found = self.files.iter().zip(texts).filter(|(file, text)| matches(self.tree.path(**file), text));
        found.map(|(file, _)| (*file, name.to_owned())).collect()
    }
}
