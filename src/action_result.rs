//! What came of a rule's command or gate.

#[derive(Debug, Clone, PartialEq)]
pub struct ActionResult {
    pub status: Status,
    /// The useful part of the output, or why nothing ran.
    pub detail: String,
    /// The files that a gate found changed.
    pub changed: Vec<String>,
    /// The tests or commands that ran.
    pub ran: Vec<String>,
    pub failed: Vec<String>,
    pub timed_out: bool,
}

/// Ordered so that the worst status of several checks is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skipped,
    Started,
    Passed,
    NotVerified,
    /// The tests pass only because some were switched off.
    Weakened,
    Failed,
    /// It still fails, but the agent has used up its attempts and may stop.
    GaveUp,
}

impl ActionResult {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        let (changed, ran, failed) = Default::default();
        Self { status, detail: detail.into(), changed, ran, failed, timed_out: false }
    }
}
