//! The steps that a working tree went through. This is a stored format: fields may only be added.

use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::author::Author;
use super::{Call, JOURNAL, TreeRecord};
use crate::git::Edit;
use crate::paths::RepoPath;
use crate::store;

/// What one scan found changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// Counts from 1. After a kill a number may come twice, and the later step replaces the earlier.
    pub number: u64,
    /// In milliseconds since 1970.
    pub time: i64,
    /// The session whose hook made the scan, and the number of its turn.
    pub session: String,
    pub turn: u32,
    /// The calls of all sessions that were in flight.
    pub calls: Vec<Call>,
    pub head_before: Option<String>,
    pub head_after: Option<String>,
    /// A path comes more than once if both git and someone else changed it.
    pub changes: Vec<AuthoredEdit>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuthoredEdit {
    pub path: RepoPath,
    #[serde(flatten)]
    pub edit: Edit,
    /// The Unix permissions before, if the file was uncommitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
    pub author: Author,
}

impl TreeRecord {
    pub(super) fn append_step(&self, step: &Step) -> io::Result<()> {
        store::append_line(&self.path(JOURNAL)?, step)
    }

    /// Drops the steps from before `cutoff`, and gives the rest, oldest first.
    pub(super) fn trim_journal(&self, cutoff: i64) -> io::Result<Vec<Step>> {
        let path = self.path(JOURNAL)?;
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let (mut steps, mut kept) = (Vec::new(), Vec::new());
        for line in text.split(|byte| *byte == b'\n') {
            if let Some(step) = serde_json::from_slice::<Step>(line).ok().filter(|step| step.time >= cutoff) {
                steps.push(step);
                kept.push(b'\n');
                kept.extend(line);
            }
        }
        if kept.len() < text.len() {
            store::write_atomically(&path, &kept)?;
        }
        Ok(steps)
    }
}
