//! The audit log: one line of JSON for every event, whether or not a rule matched.
//!
//! Hooks append to `audit.jsonl`. When it is full it becomes `audit-N.jsonl`, and the oldest such
//! file is deleted. Appending takes no lock, and its cost does not depend on the size of the log.

mod convert;
mod gates;
mod read;
mod record;
mod redact;
mod scope;
mod starts;
mod summary;
pub mod tally;
#[cfg(test)]
mod tests;
mod write;

use std::path::PathBuf;
use std::{fs, io};

pub use gates::{GateStatus, gate_statuses, unfinished_sessions};
pub use read::Lines;
pub use record::{LoggedCall, LoggedHit, Record};
pub use scope::LogScope;
pub use starts::{GATE_MARKER, OpenStarts};
pub use summary::Summary;

use crate::store::dirs;

/// Masks the secrets in `record`, cuts its long texts, and appends it to the user's log.
pub fn append(record: Record) -> io::Result<()> {
    Log::open()?.append(record)
}

/// The files of one audit log.
#[derive(Debug, Clone)]
pub struct Log {
    directory: PathBuf,
    /// The size in bytes at which the current file is renamed and a new one is started.
    file_size: u64,
}

impl Log {
    /// The user's log, which need not exist yet.
    pub fn open() -> io::Result<Self> {
        let missing = "there is no state directory: set HOME or XDG_STATE_HOME";
        dirs::state().map(Self::at).ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, missing))
    }

    pub fn at(directory: PathBuf) -> Self {
        Self { directory, file_size: 8 << 20 }
    }

    /// The file that records are appended to.
    pub fn current(&self) -> PathBuf {
        self.directory.join("audit.jsonl")
    }

    fn retired(&self, number: u64) -> PathBuf {
        self.directory.join(format!("audit-{number:06}.jsonl"))
    }

    /// The numbers of the retired files, oldest first.
    fn retired_numbers(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for file in fs::read_dir(&self.directory)? {
            let name = file?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix("audit-")?.strip_suffix(".jsonl"));
            numbers.extend(digits.and_then(|digits| digits.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}

/// The number that the current file gets in its name when the log is next rotated.
fn next_number(retired: &[u64]) -> u64 {
    retired.last().map_or(1, |last| last.saturating_add(1))
}
