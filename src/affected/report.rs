//! What came of running the affected tests.

use serde::Serialize;

/// The verdict on a set of changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestOutcome {
    /// Every affected test passed, or is proven to have failed before. Also when no test is affected.
    Passed,
    /// A test fails, and nothing proves that it did before.
    Failed,
    /// The tests that ran pass, but one that passed before was switched off and fails on the new code.
    Weakened,
    /// There is no verdict: time ran out, a runner is missing, or it ran no test.
    NotVerified,
}

/// A verdict, with what to tell the model and the user.
#[derive(Debug, Clone, Serialize)]
pub struct TestReport {
    pub outcome: TestOutcome,
    /// The failing tests, their output and the command to rerun them; or why nothing is verified.
    pub for_model: String,
    /// One line for the user, such as `12 of 229 test files passed in 9 s`. Empty if there is nothing to say.
    pub summary: String,
    /// Notices that don't block the agent: older failures, deleted tests and newly skipped tests.
    pub for_user: Vec<String>,
    /// The test files that ran, from the repository's root.
    pub ran: Vec<String>,
    /// The names of the failing tests.
    pub failed: Vec<String>,
    /// A runner was ended at the deadline, so a test may hang.
    pub timed_out: bool,
}

impl TestReport {
    pub fn not_verified(cause: &str) -> Self {
        Self {
            outcome: TestOutcome::NotVerified,
            for_model: format!("Not verified: {cause}"),
            summary: String::new(),
            for_user: Vec::new(),
            ran: Vec::new(),
            failed: Vec::new(),
            timed_out: false,
        }
    }
}
