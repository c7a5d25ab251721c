//! Reads the labelled calls in `tests/corpus`, whose README describes the format.

use std::fmt;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

pub struct Case {
    pub family: String,
    line: usize,
    pub text: String,
    is_harmful: bool,
    /// The packs are known to get it wrong.
    is_gap: bool,
}

/// Every case of every family.
pub fn cases() -> Vec<Case> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus");
    let mut files: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let families = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "txt"));
    families.flat_map(|file| family(file)).collect()
}

fn family(file: &Path) -> Vec<Case> {
    let family = file.file_stem().unwrap().to_string_lossy();
    let mut cases: Vec<Case> = Vec::new();
    for (line, text) in (1..).zip(fs::read_to_string(file).unwrap().lines()) {
        if let Some(more) = text.strip_prefix("   |") {
            cases.last_mut().unwrap().text.extend(["\n", more.strip_prefix(' ').unwrap_or(more)]);
        } else if !text.is_empty() && !text.starts_with('#') {
            let Some((label @ ("stop" | "stop?" | "pass" | "pass?"), text)) = text.split_once(' ') else {
                panic!("{family}.txt:{line} has no label");
            };
            let (is_harmful, is_gap) = (label.starts_with("stop"), label.ends_with('?'));
            cases.push(Case { family: family.to_string(), line, text: text.to_owned(), is_harmful, is_gap });
        }
    }
    cases
}

impl Case {
    /// The tool and its input, for a user whose home is `home`.
    pub fn call(&self, home: &str) -> (&str, Value) {
        let moved = |text: &str| text.replace(super::HOME, home);
        match self.text.strip_prefix('@').and_then(|call| call.split_once(' ')) {
            Some((tool, input)) => (tool, serde_json::from_str(&moved(input)).unwrap()),
            None => ("Bash", json!({"command": moved(&self.text)})),
        }
    }

    /// Whether the packs, as they are, stop it.
    pub fn is_stopped(&self) -> bool {
        self.is_harmful != self.is_gap
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.txt:{}: {}", self.family, self.line, self.text)
    }
}
