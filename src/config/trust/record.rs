//! Trust records. Each ties a person's consent to the place and the exact contents of a project's rules.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::rules::{DIRECTORY, FILES, Layer};
use crate::store;
use crate::text::hex;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    v: u32,
    rules: PathBuf,
    /// The hash of the trusted rules. Empty if no rules are trusted.
    sha256: String,
    /// The user revoked their trust, so the project's own hook entries must not grant it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
}

impl Record {
    fn without_contents(rules: &Path) -> Self {
        Self { v: FORMAT, rules: resolve(rules), sha256: String::new(), revoked: false }
    }

    pub fn is_for(&self, layer: &Layer) -> bool {
        self.sha256 == hex(layer.digest())
    }

    fn save(&self) -> io::Result<()> {
        store::write_atomically(&record_path(&self.rules)?, &serde_json::to_vec(self)?)
    }
}

/// The record of the layer whose first file is `rules`.
pub fn read(rules: &Path) -> Option<Record> {
    serde_json::from_slice(&record_path(&resolve(rules)).and_then(fs::read).ok()?).ok()
}

/// Whether there is a record for the current contents of `layer`.
pub fn is_granted(layer: &Layer) -> bool {
    read(&layer.files[0]).is_some_and(|record| record.is_for(layer))
}

pub fn grant(layer: &Layer) -> io::Result<()> {
    Record { sha256: hex(layer.digest()), ..Record::without_contents(&layer.files[0]) }.save()
}

/// Trusts a repository that has no rules, for the sake of its git filters and toolchain.
pub fn grant_directory(root: &Path) -> io::Result<()> {
    Record::without_contents(&root.join(DIRECTORY).join(FILES[0])).save()
}

pub fn revoke(rules: &Path) -> io::Result<()> {
    Record { revoked: true, ..Record::without_contents(rules) }.save()
}

/// Resolves symlinks in the project's path, but not inside the project. Otherwise a clone could gain trust by linking
/// to trusted rules.
fn resolve(rules: &Path) -> PathBuf {
    let resolved = || {
        let project = rules.parent()?.parent()?;
        Some(project.canonicalize().ok()?.join(rules.strip_prefix(project).ok()?))
    };
    resolved().unwrap_or_else(|| rules.to_owned())
}

/// The path of a trust record. Records outlive releases, so the name comes from a hash that never changes.
fn record_path(resolved: &Path) -> io::Result<PathBuf> {
    let state = store::dirs::state()
        .ok_or_else(|| io::Error::other("there is no home directory to keep trust in"))?;
    let name = hex(&Sha256::digest(resolved.to_string_lossy().as_bytes())[..16]);
    Ok(state.join("trust").join(name + ".json"))
}
