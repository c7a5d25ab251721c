//! Bounds on one judgement, for the calls that multiply rules, paths and the disk too far.

use std::cell::Cell;
use std::time::{Duration, Instant};

const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_ENTRIES: usize = 250_000;

/// What a judgement has used. One that was never started has no bounds.
#[derive(Debug, Default)]
pub struct Budget {
    deadline: Cell<Option<Instant>>,
    entries: Cell<usize>,
}

impl Budget {
    pub fn start(&self) {
        self.deadline.set(Some(Instant::now() + MAX_TIME));
        self.entries.set(0);
    }

    pub fn stop(&self) {
        self.deadline.set(None);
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
