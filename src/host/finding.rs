//! What a check of the set-up found.

use serde::Serialize;

/// The result of one check.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// All is well.
    Ok,
    /// The rules hold, but not always, or it can't be told.
    Warning,
    /// Rules are not being enforced.
    Problem,
}

impl Finding {
    /// A check that passed.
    pub fn ok(message: impl Into<String>) -> Self {
        Self { severity: Severity::Ok, message: message.into(), fix: None }
    }

    /// Something to know about.
    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, message: message.into(), fix: Some(fix.into()) }
    }

    /// Something that keeps rules from being enforced.
    pub fn problem(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Problem, message: message.into(), fix: Some(fix.into()) }
    }
}
