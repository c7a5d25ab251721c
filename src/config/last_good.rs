//! Saved copies of the files that a layer last compiled from, for use when the files break or git removes them.
//!
//! The copies are state and not cache, so they are kept as text that every later release can compile.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use crate::git::{Departure, Repo};
use crate::store;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct LastGood {
    v: u32,
    /// The text of each rules file and pack file, by its path.
    texts: BTreeMap<PathBuf, String>,
    /// Git has removed one of the files from the working tree, as by a stash. This stays set even if the stash or
    /// branch is later dropped.
    pub was_set_aside: bool,
}

/// The `rules` parameter of these functions is the path of the layer's first file, which identifies the layer.
impl LastGood {
    pub fn new(texts: BTreeMap<PathBuf, String>) -> Self {
        Self { v: FORMAT, texts, was_set_aside: false }
    }

    pub fn exists(rules: &Path) -> bool {
        record_path(rules).is_some_and(|path| path.exists())
    }

    pub fn read(rules: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(record_path(rules)?).ok()?).ok()
    }

    pub fn save(&self, rules: &Path) {
        if let (Some(path), Ok(json)) = (record_path(rules), serde_json::to_vec(self)) {
            store::write_or_log(&path, &json);
        }
    }

    /// Deletes the saved copy of the layer's rules, so that only the files on disk apply.
    pub fn forget(rules: &Path) {
        let _ = record_path(rules).map(fs::remove_file);
    }

    pub fn content(&self, path: &Path) -> Option<Vec<u8>> {
        self.texts.get(path).map(|text| text.clone().into())
    }

    /// Whether git has taken one of `files` out of the working tree.
    pub fn has_missing_file(&self, files: &[PathBuf]) -> bool {
        let mut missing = files.iter().filter(|path| matches!(files::read(path), Ok(None)));
        missing.any(|path| match self.departure(path, None) {
            Some(Departure::SetAside) => true,
            Some(Departure::Unknown) => self.was_set_aside,
            Some(Departure::Deliberate) | None => false,
        })
    }

    /// Whether git has replaced one of the saved files with an older version.
    pub fn has_older_file(&self) -> bool {
        self.texts.iter().any(|(path, text)| match files::read(path) {
            Ok(now) if now.as_deref() != Some(text.as_bytes()) => {
                self.departure(path, now.as_deref()) == Some(Departure::SetAside)
            }
            _ => false,
        })
    }

    /// Tells whether git or a person removed or replaced the file at `path`. `None` if it never existed. If git can't
    /// be asked, the answer keeps the rules in force.
    fn departure(&self, path: &Path, now: Option<&[u8]>) -> Option<Departure> {
        let before = self.texts.get(path)?.as_bytes();
        let departure = match Repo::discover(path) {
            Ok(None) => return Some(Departure::Deliberate),
            Ok(Some(repo)) => repo.departure(&within(&repo, path)?, before, now),
            Err(error) => Err(error),
        };
        Some(departure.unwrap_or(if now.is_none() { Departure::SetAside } else { Departure::Unknown }))
    }
}

/// `path` relative to the top of the working tree. The path need not exist, and may pass through a symlink.
fn within(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let directory = path.ancestors().find(|ancestor| ancestor.is_dir())?;
    let real = directory.canonicalize().ok()?.join(path.strip_prefix(directory).ok()?);
    Some(real.strip_prefix(repo.root().canonicalize().ok()?).ok()?.to_owned())
}

fn record_path(rules: &Path) -> Option<PathBuf> {
    let name = store::key(&crate::paths::from_native(rules));
    Some(store::dirs::state()?.join("rules").join(name + ".json"))
}
