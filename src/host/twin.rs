//! Lets only the first of two entries act, where a host sends both the same payload, one after the other.

use std::fs;
use std::path::PathBuf;

use crate::event::{Answer, EventName};
use crate::store;

/// The first firing of a payload that is expected once more.
#[derive(Debug)]
pub struct Twin {
    mark: Option<PathBuf>,
}

impl Twin {
    /// `None` if this is the second firing.
    pub fn first(payload: &[u8]) -> Option<Self> {
        let name = store::key(&String::from_utf8_lossy(payload));
        let mark = store::dirs::sessions().map(|sessions| sessions.join("twins").join(name));
        mark.as_ref().is_none_or(|mark| fs::remove_file(mark).is_err()).then_some(Self { mark })
    }

    /// Silences the second firing, unless that could let a call through.
    ///
    /// Two equal calls in one batch look like twins, so only "no objection" may stand for both.
    pub fn answered(&self, event: EventName, answer: &Answer) {
        let objects = answer.decision.is_some() || answer.rewritten.is_some();
        if let Some(mark) = self.mark.as_ref().filter(|_| event.is_stop() || !objects) {
            // Without the mark, the rules only act twice.
            let _ = store::write_atomically(mark, b"");
        }
    }
}
