//! The steps that a working tree went through. This is a stored format: fields may only be added.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::author::Author;
use super::history::{FileChange, Undone};
use super::{Call, JOURNAL, RecordState, TreeRecord};
use crate::git::{Dropped, Edit};
use crate::paths::RepoPath;
use crate::store;

/// What one scan found changed, or what one undo did.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// Steps are numbered from 1. If a process was killed, a number may appear twice, and the later step wins.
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
    /// A path appears more than once if both git and someone else changed it.
    pub changes: Vec<AuthoredEdit>,
    /// What the calls did to permissions, and to the files that scans do not follow.
    pub other_changes: Vec<FileChange>,
    pub directories: Directories,
    pub dropped: Vec<Dropped>,
    /// Set if this is an undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone: Option<Undone>,
}

/// The directories that were empty either before a step or after it, but not both.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directories {
    pub empty_before: BTreeSet<RepoPath>,
    pub empty_after: BTreeSet<RepoPath>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuthoredEdit {
    pub path: RepoPath,
    #[serde(flatten)]
    pub edit: Edit,
    /// The Unix permissions before and after, unless they are those that git gives a committed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions_after: Option<u32>,
    pub author: Author,
    /// The calls are unlikely to have made this edit. A gate still checks the edit, but `undo` leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_likely_users: bool,
    /// The calls may have been declined or interrupted, so the user may have made this edit. A gate checks the edit and
    /// `undo` can take it back, but the file does not count as an agent's work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unproven: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub took_user_work: bool,
}

impl AuthoredEdit {
    pub fn new(path: RepoPath, edit: Edit, author: Author) -> Self {
        Self {
            path,
            edit,
            permissions: None,
            permissions_after: None,
            author,
            is_likely_users: false,
            is_unproven: false,
            took_user_work: false,
        }
    }

    pub fn is_users(&self) -> bool {
        self.author == Author::User || self.is_likely_users
    }

    pub fn is_agents(&self) -> bool {
        matches!(self.author, Author::Named(_) | Author::Presumed(_)) && !self.is_likely_users
    }
}

impl Step {
    /// The file versions that this step refers to.
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        let edits = self.changes.iter().flat_map(|it| it.edit.before.iter().chain(&it.edit.after));
        let files = self.other_changes.iter().flat_map(|it| it.before.iter().chain(&it.after));
        edits.chain(files.map(|file| &file.version)).map(String::as_str)
    }
}

impl TreeRecord {
    pub(super) fn append_step(&self, step: &Step) -> io::Result<()> {
        store::append_line(&self.path(JOURNAL)?, step)
    }

    /// If the state was damaged, its count restarts at 0. Numbering then continues from the
    /// journal, so no step is replaced.
    pub(super) fn next_step_number(&self, state: &RecordState) -> io::Result<u64> {
        let last =
            if state.steps == 0 { self.steps()?.last().map_or(0, |step| step.number) } else { state.steps };
        Ok(last + 1)
    }

    /// The steps, oldest first.
    pub(super) fn steps(&self) -> io::Result<Vec<Step>> {
        let text = self.read_journal()?;
        let steps = lines(&text).filter_map(|line| serde_json::from_slice::<Step>(line).ok());
        Ok(steps.map(|step| (step.number, step)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    /// Drops the steps from before `cutoff`, and gives the rest, oldest first.
    pub(super) fn trim_journal(&self, cutoff: i64) -> io::Result<Vec<Step>> {
        let text = self.read_journal()?;
        let (mut steps, mut kept) = (Vec::new(), Vec::new());
        for line in lines(&text) {
            if let Some(step) = serde_json::from_slice::<Step>(line).ok().filter(|step| step.time >= cutoff) {
                steps.push(step);
                kept.push(b'\n');
                kept.extend(line);
            }
        }
        if kept.len() < text.len() {
            store::write_atomically(&self.path(JOURNAL)?, &kept)?;
        }
        Ok(steps)
    }

    fn read_journal(&self) -> io::Result<Vec<u8>> {
        match fs::read(self.path(JOURNAL)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            other => other,
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}
