//! The file names that a source file spells out in strings. They tie code to data in any language.

use serde::{Deserialize, Serialize};

use super::{index, path};
use crate::paths::file_name;

/// Words that count as a path though they have no dot or slash.
const BARE_NAMES: &[&str] = &["docs", "doc", "README", "LICENSE", "CHANGELOG", "Makefile", "Dockerfile"];

/// Hashes of names, and of extensions with their dot.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Mentions(Vec<u32>);

/// The strings by which code may refer to one file.
#[derive(Debug)]
pub struct Spellings {
    pub name: u32,
    /// Hashes of the file's extension and then of its directories, innermost first. These match other files too.
    loose: Vec<u32>,
}

impl Mentions {
    /// Notes a string literal, or one fixed piece of a template.
    pub fn add(&mut self, text: &str) {
        let is_path = text.contains(['.', '/']) || BARE_NAMES.contains(&text);
        if text.len() > 200 || !is_path || text.contains(['\n', ':']) {
            return;
        }
        for name in text.rsplit(['/', '\\']).filter(|name| !name.trim_matches('.').is_empty()) {
            if !name.contains(['*', '{', '%']) {
                return self.insert(name);
            }
            // For a pattern such as `data/*.csv`, record its extension, and go on to the directory before it.
            if let Some(dot) = name.rfind('.') {
                self.insert(&name[dot..]);
            }
        }
    }

    fn insert(&mut self, name: &str) {
        if let Err(place) = self.0.binary_search(&key(name)) {
            self.0.insert(place, key(name));
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    pub fn has_name(&self, file: &Spellings) -> bool {
        self.0.binary_search(&file.name).is_ok()
    }

    pub fn has_kind(&self, file: &Spellings) -> bool {
        file.loose.iter().any(|key| self.0.binary_search(key).is_ok())
    }
}

impl Spellings {
    pub fn of(file: &str) -> Self {
        let directories = path::ancestors(file).map(|directory| key(file_name(directory)));
        let extension = key(&format!(".{}", path::extension(file)));
        Self { name: key(file_name(file)), loose: [extension].into_iter().chain(directories).collect() }
    }

    /// Its extension and its own directory.
    pub fn nearby(&self) -> impl Iterator<Item = u32> {
        self.loose.iter().copied().take(2)
    }

    /// Whether a string that is just the name of `file` counts as a mention.
    pub fn is_recognizable(file: &str) -> bool {
        file_name(file).contains('.') || BARE_NAMES.contains(&file_name(file))
    }
}

fn key(name: &str) -> u32 {
    index::hash(name) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_name_a_file_or_its_kind() {
        let file = Spellings::of("docs/guide/intro.md");
        for (text, name, kind) in [
            ("../docs/guide/intro.md", true, false),
            ("*.md", false, true),
            (".md", false, true),
            ("docs", false, true),
            ("guide/**/*.txt", false, true),
            ("docs/other.md", false, false),
            ("https://example.com/intro.md", false, false),
        ] {
            let mut mentions = Mentions::default();
            mentions.add(text);
            assert_eq!((mentions.has_name(&file), mentions.has_kind(&file)), (name, kind), "{text}");
        }
    }
}
