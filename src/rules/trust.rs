//! Which repositories' rules may do more than deny and ask.
//!
//! Installed at user level, rulehook fires in any clone. A record ties the user's consent to a
//! layer's place and exact contents, so rules that a pull has changed need it anew.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Layer, Scope};
use crate::text::hex;
use crate::{host, store};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    rules: PathBuf,
    sha256: String,
}

/// Whether `layer` may act in full when `host` calls.
pub fn holds(layer: &Layer, host: &str) -> bool {
    layer.scope == Scope::User || is_granted(layer) || !host::installed_for_user(host)
}

/// Whether the user has trusted `layer` as it now stands.
pub fn is_granted(layer: &Layer) -> bool {
    let stored = || serde_json::from_slice::<Record>(&fs::read(record_path(layer).ok()?).ok()?).ok();
    stored().is_some_and(|record| record.sha256 == sha256(layer))
}

/// Trusts `layer` as it now stands.
pub fn grant(layer: &Layer) -> io::Result<()> {
    let record = Record { v: FORMAT, rules: rules_path(layer), sha256: sha256(layer) };
    store::write_atomically(&record_path(layer)?, &serde_json::to_vec(&record)?)
}

/// Takes back any trust in `layer`.
pub fn revoke(layer: &Layer) -> io::Result<()> {
    match fs::remove_file(record_path(layer)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Only the directories above are resolved: a clone can't borrow trust by linking to trusted rules.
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

fn sha256(layer: &Layer) -> String {
    hex(layer.digest())
}
