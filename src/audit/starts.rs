//! Pairs the record that a gate leaves as it starts with the record of its result.

use std::collections::{HashMap, HashSet};
use std::io;

use super::{Log, LoggedHit, Record};

/// This text appears in the JSON of every record in which a gate matched.
pub const GATE_MARKER: &str = r#""action":"gate""#;

/// The gates that have a start record in the log but no result record. They were interrupted, or are still running.
#[derive(Debug, Default)]
pub struct OpenStarts(HashSet<String>);

impl OpenStarts {
    /// Searches the whole of `log` for the gates that started and have no result.
    pub fn read(log: &Log) -> io::Result<Self> {
        let mut open: HashMap<_, Vec<String>> = HashMap::new();
        for record in log.oldest_first()?.containing(GATE_MARKER).records() {
            let record = record?;
            for hit in record.hits.iter().filter(|hit| hit.action == "gate" && hit.result.is_some()) {
                let starts = open.entry((record.session.clone(), hit.rule.clone())).or_default();
                if hit.is_gate_start() {
                    starts.push(record.id.clone());
                } else {
                    starts.pop();
                }
            }
        }
        Ok(Self(open.into_values().flatten().collect()))
    }

    /// Whether `record` only marks the start of a gate whose result has a record of its own.
    pub fn is_superseded(&self, record: &Record) -> bool {
        record.is_gate_start() && !self.0.contains(&record.id)
    }
}

impl Record {
    /// Whether this record only marks the start of a gate. The event gets a record of its own afterwards.
    pub fn is_gate_start(&self) -> bool {
        self.hits.iter().any(LoggedHit::is_gate_start)
    }
}
