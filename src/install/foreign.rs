//! Other people's hook entries, which `import` reads and may take over.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files;
use crate::host_config::document::Document;
use crate::host_config::document::Segment::{Index, Key};
use crate::host_config::file::{self, Error};
use crate::host_config::read::{self, HookEntry};

/// One hook entry that is not rulehook's.
#[derive(Debug, Clone, PartialEq)]
pub struct ForeignEntry {
    /// The host's name for the entry's event.
    pub wire: String,
    /// The entry's matcher. `None` if the entry matches everything.
    pub matcher: Option<String>,
    pub handler: Value,
}

impl ForeignEntry {
    pub fn all(settings: &Value) -> Vec<Self> {
        read::all_entries(settings)
            .filter(|found| !read::is_own(found.entry))
            .map(|found| Self::of(&found))
            .collect()
    }

    fn of(found: &HookEntry) -> Self {
        let matcher = found.matcher.map(str::to_owned);
        Self { wire: found.wire.to_owned(), matcher, handler: found.entry.clone() }
    }

    /// Takes this entry, and any copy of it, out of the settings in `file`. No other byte moves.
    pub fn remove_from(&self, file: &Path) -> Result<(), Error> {
        let Some(text) = file::read(file)? else { return Ok(()) };
        let mut document = Document::parse(&text, true).map_err(|cause| Error::malformed(file, cause))?;
        let settings = document.json();
        let found: Vec<_> = read::all_entries(&settings).filter(|found| Self::of(found) == *self).collect();
        // Removing from the end keeps the other positions valid.
        for HookEntry { item, position, .. } in found.into_iter().rev() {
            let path = [Key("hooks"), Key(&self.wire), Index(item), Key("hooks"), Index(position)];
            let list = &document.json()["hooks"][&self.wire];
            let depth = if read::entries_of(&list[item]).len() > 1 {
                path.len()
            } else if list.as_array().is_some_and(|items| items.len() > 1) {
                3
            } else {
                2
            };
            document.remove(&path[..depth]);
        }
        files::replace(file, &document.text()).map_err(|error| Error::io(file, &error))
    }
}

/// The hookify plugin's rule files in Claude Code's `directory`.
pub fn hookify_files(directory: &Path) -> Vec<PathBuf> {
    let is_rule = |name: &str| name.starts_with("hookify.") && name.ends_with(".local.md");
    let listing = directory.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        listing.filter(|file| is_rule(&file.file_name().to_string_lossy())).map(|file| file.path()).collect();
    files.sort();
    files
}
