//! The answer to an event, before a host's adapter gives it a wire format.

use serde::{Deserialize, Serialize};

/// rulehook's answer to an event. The default is no opinion, which never grants anything.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Answer {
    /// Whether the call, prompt or stop may go ahead.
    pub decision: Option<Decision>,
    /// Shell text to run in place of the call's own.
    pub rewritten: Option<String>,
    /// Text for the model's context.
    pub context: Vec<String>,
    /// Text for the user alone.
    pub notices: Vec<String>,
    /// The id by which `rulehook allow` can approve a refusal.
    pub approval_id: Option<String>,
    /// The decision is an `ask`, but nobody is there to answer, so the call must be refused instead.
    pub is_unattended: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    /// The verdict. Denying a stop sends the model back to work.
    pub verdict: Verdict,
    /// The reason for the verdict, worded for the model to read.
    pub reason: String,
}

/// Whether something may go ahead. The variants are ordered so that the stricter verdict is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Skip the host's permission prompt.
    Allow,
    /// Ask the user to decide.
    Ask,
    /// Refuse the call, prompt or stop.
    Deny,
}

impl Verdict {
    /// The verdict of a matched rule with this action key. An uncertain denial becomes a question.
    pub fn of_rule(action: &str, is_uncertain: bool) -> Option<Self> {
        match action {
            "deny" if !is_uncertain => Some(Self::Deny),
            "deny" | "ask" => Some(Self::Ask),
            "allow" => Some(Self::Allow),
            _ => None,
        }
    }
}

impl Answer {
    /// Adds a verdict. The stricter verdict wins, and the reasons of equal ones are joined.
    pub fn decide(&mut self, verdict: Verdict, reason: String) {
        match &mut self.decision {
            Some(decision) if decision.verdict > verdict => {}
            Some(decision) if decision.verdict == verdict => {
                decision.reason.push('\n');
                decision.reason.push_str(&reason);
            }
            _ => self.decision = Some(Decision { verdict, reason }),
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.decision.as_ref().map(|decision| decision.verdict)
    }
}
