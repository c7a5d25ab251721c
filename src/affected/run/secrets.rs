//! Masks secrets in test output before the model sees it.

use std::env;

use crate::affected::model::path;
use crate::affected::model::tree::Tree;
use crate::paths::file_name;

/// A shorter value is too likely to occur in other text.
const MIN_SECRET_BYTES: usize = 8;

/// The secret values that tests can see: those in env files that git ignores, and in the environment.
#[derive(Debug)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(tree: &Tree) -> Self {
        let ignored = super::ignored::entries(tree);
        let files = ignored.iter().map(|entry| entry.path.as_str());
        let files =
            files.filter(|file| file_name(file).starts_with(".env") || path::extension(file) == "env");
        let mut assignments: Vec<String> = env::vars_os()
            .map(|(name, value)| format!("{}={}", name.to_string_lossy(), value.to_string_lossy()))
            .collect();
        for text in files.filter_map(|file| tree.read(file)) {
            assignments.extend(text.lines().map(str::to_owned));
        }
        Self(assignments.iter().flat_map(|assignment| masked_parts(assignment)).collect())
    }

    /// Masks the known secret values in `text`, and anything else that has the name or shape of a secret.
    pub fn mask(&self, text: &str) -> String {
        self.mask_values(&crate::mask::mask(text))
    }

    /// Masks only the known secret values. Use this for a test's name, which may look like the assignment of a secret.
    pub fn mask_values(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, &"*".repeat(secret.len())))
    }
}

/// The parts of `text` that masking hides. This relies on masking keeping the length of the text.
fn masked_parts(text: &str) -> Vec<String> {
    let masked = crate::mask::mask(text);
    let pairs: Vec<(u8, u8)> = text.bytes().zip(masked.bytes()).collect();
    pairs
        .split(|(_, shown)| *shown != b'*')
        .filter(|part| part.len() >= MIN_SECRET_BYTES)
        .filter_map(|part| String::from_utf8(part.iter().map(|(original, _)| *original).collect()).ok())
        .collect()
}
