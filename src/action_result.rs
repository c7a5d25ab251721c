//! The result of a rule's command or gate. The audit log stores it as it is, so its fields are a stored format.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionResult {
    #[serde(rename = "outcome")]
    pub status: Status,
    /// The useful part of the output, or why nothing ran.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The files that had changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// The tests or commands that ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ran: Vec<String>,
    /// The tests or commands that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<String>,
    /// The check was ended because its time ran out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
}

impl ActionResult {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), ..Self::default() }
    }

    /// Whether a gate was interrupted before it finished. Don't call this on a `Started` result whose final result is
    /// also in the log.
    pub fn is_cut_off(&self) -> bool {
        self.status == Status::Started || (self.status == Status::NotVerified && self.timed_out)
    }

    /// For a gate, whether the agent may have stopped with the check unmet.
    pub fn is_unmet(&self) -> bool {
        self.is_cut_off() || matches!(self.status, Status::Failed | Status::GaveUp | Status::Weakened)
    }

    /// For a gate that did not pass, a phrase to put after its name.
    pub fn shortfall(&self) -> Option<&'static str> {
        Some(match self.status {
            Status::Failed => "still fails",
            Status::GaveUp => "gave up",
            Status::Weakened => "passed only with tests switched off",
            Status::Started => "was cut off, or is still running",
            Status::NotVerified if self.timed_out => "was cut off by its timeout",
            Status::NotVerified => "is not verified",
            Status::Passed | Status::Skipped | Status::Unknown => return None,
        })
    }
}

/// How a command or a gate ended. The variants are ordered from best to worst, so `max` combines several checks.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// There was no need to run the check.
    Skipped,
    /// The check has begun. A later record in the log has its result, unless it was cut off.
    Started,
    /// The check succeeded, now or earlier on the same content.
    Passed,
    /// The check gave no answer, as after a timeout.
    NotVerified,
    /// The tests pass only because some were switched off.
    Weakened,
    Failed,
    /// The check still fails, but the agent has used up its attempts and may stop.
    GaveUp,
    /// The log holds a status that this version does not know.
    #[default]
    #[serde(other)]
    Unknown,
}
