//! Records what `uninstall` needs to restore a file exactly. A receipt holds none of the file's settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::store::{self, dirs};

/// What `init` changed in one file, so that `uninstall` can restore it exactly. Without a receipt, as in a teammate's
/// clone, `uninstall` removes every JSON container that it leaves empty.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// The file's original text, if the file existed but held no settings.
    pub blank_file: Option<String>,
    /// The original text of each JSON list or object that existed but was empty, by its key.
    pub blanks: BTreeMap<String, String>,
    /// Whether the file had a `version`.
    pub had_version: Option<bool>,
    /// The nearest directory above the file that existed before `init`.
    pub old_directory: Option<PathBuf>,
    /// The [hash](store::key) of the content, for a file that rulehook wrote in full.
    pub content: Option<String>,
}

impl Receipt {
    /// A receipt for a file that is about to be touched for the first time.
    pub fn begin(file: &Path) -> Self {
        let old_directory = file.ancestors().skip(1).find(|directory| directory.is_dir()).map(Path::to_owned);
        Self { old_directory, ..Self::default() }
    }

    pub fn of(file: &Path) -> Self {
        dirs::receipt(file).map(|path| store::peek(&path)).unwrap_or_default()
    }

    /// Saves the receipt, and ignores a failure. Without a receipt, `uninstall` at worst mishandles an empty `{}`.
    pub fn save(&self, file: &Path) {
        if let (Some(path), Ok(json)) = (dirs::receipt(file), serde_json::to_vec(self)) {
            store::write_or_log(&path, &json);
        }
    }

    pub fn discard(file: &Path) {
        let _ = dirs::receipt(file).map(fs::remove_file);
    }
}
