//! Which repositories' rules may do more than deny and ask.
//!
//! Installed at user level, rulehook fires in any clone. A record ties the user's consent to a
//! layer's place and exact contents, so rules that a pull has changed must be trusted again.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::rules::Layer;
use crate::store;
use crate::text::hex;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    rules: PathBuf,
    sha256: String,
}

/// Whether the user has trusted the current contents of `layer`.
pub fn is_granted(layer: &Layer) -> bool {
    let Ok(stored) = record_path(layer).and_then(fs::read) else { return false };
    serde_json::from_slice::<Record>(&stored).is_ok_and(|record| record.sha256 == hex(layer.digest()))
}

pub fn grant(layer: &Layer) -> io::Result<()> {
    let record = Record { v: FORMAT, rules: rules_path(layer), sha256: hex(layer.digest()) };
    store::write_atomically(&record_path(layer)?, &serde_json::to_vec(&record)?)
}

pub fn revoke(layer: &Layer) -> io::Result<()> {
    match fs::remove_file(record_path(layer)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Links are resolved only down to the project, so that a clone gains no trust by linking to trusted rules.
fn rules_path(layer: &Layer) -> PathBuf {
    let file = &layer.files[0];
    let resolved = || {
        let project = file.parent()?.parent()?;
        Some(project.canonicalize().ok()?.join(file.strip_prefix(project).ok()?))
    };
    resolved().unwrap_or_else(|| file.clone())
}

/// Records outlive releases, so their names come from a hash that never changes.
fn record_path(layer: &Layer) -> io::Result<PathBuf> {
    use sha2::Digest;
    let state = store::dirs::state()
        .ok_or_else(|| io::Error::other("there is no home directory to keep trust in"))?;
    let name = hex(&sha2::Sha256::digest(rules_path(layer).to_string_lossy().as_bytes())[..16]);
    Ok(state.join("trust").join(name + ".json"))
}
