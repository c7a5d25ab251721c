//! Limits on the time and disk access of one evaluation.

use std::cell::Cell;
use std::time::{Duration, Instant};

const EVALUATION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ENTRIES: usize = 250_000;

#[derive(Debug, Default)]
pub struct Budget {
    deadline: Cell<Option<Instant>>,
    entries: Cell<usize>,
}

impl Budget {
    pub fn start(&self) {
        self.deadline.set(Some(Instant::now() + EVALUATION_TIMEOUT));
        self.entries.set(0);
    }

    pub fn count_entries(&self, listed: usize) {
        self.entries.set(self.entries.get() + listed);
    }

    pub fn limit_reached(&self) -> Option<&'static str> {
        let deadline = self.deadline.get()?;
        if self.entries.get() > MAX_ENTRIES {
            Some("its wildcards and directories come to more than 250,000 files")
        } else {
            (Instant::now() > deadline).then_some("judging it takes more than 30 s")
        }
    }
}
