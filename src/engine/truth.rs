//! Four-valued matching: whether a condition holds when part of the call is unknown.
//!
//! For a rule with `command = "kubectl delete"`, `args = "prod*"` and `unless.args = "pod"`:
//!
//! | Command | Truth | Evidence | A `deny` rule |
//! |---|---|---|---|
//! | `kubectl delete ns prod` | `Yes` | yes | denies |
//! | `kubectl delete $KIND prod` | `YesUnlessExempt` | yes | asks |
//! | `kubectl delete ns $NAME` | `Unknown` | yes | asks |
//! | `$A $B $C` | `Unknown` | no | stays silent |
//! | `kubectl delete ns dev` | `No` | no | stays silent |
//!
//! "And" is the minimum of two truths, and "or" is the maximum. See `docs/internals/matching.md`.

/// How surely a condition holds, ordered from false to true.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    #[default]
    No,
    /// A condition that the rule needs depends on an unknown value.
    Unknown,
    /// The rule's conditions hold, but an unknown value could meet one of the rule's exemptions.
    YesUnlessExempt,
    Yes,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MatchResult {
    pub truth: Truth,
    /// Whether a known part of the call supports the match. An uncertain match without such evidence is ignored, or
    /// every `cat "$f"` would raise a question.
    pub evidence: bool,
}

impl MatchResult {
    pub const NO: Self = Self { truth: Truth::No, evidence: false };
    pub const UNKNOWN: Self = Self { truth: Truth::Unknown, evidence: false };
    pub const UNKNOWN_WITH_EVIDENCE: Self = Self { truth: Truth::Unknown, evidence: true };
    pub const YES_WITHOUT_EVIDENCE: Self = Self { truth: Truth::Yes, evidence: false };
    pub const YES: Self = Self { truth: Truth::Yes, evidence: true };

    /// The result of a condition such as `branch`, whose match is no evidence about what the call does.
    pub fn without_evidence(holds: bool) -> Self {
        if holds { Self::YES_WITHOUT_EVIDENCE } else { Self::NO }
    }

    pub fn with_evidence(holds: bool) -> Self {
        if holds { Self::YES } else { Self::NO }
    }

    /// The strongest of `results`, or no match if there are none.
    pub fn best(results: impl Iterator<Item = Self>) -> Self {
        results.max().unwrap_or(Self::NO)
    }

    pub fn is_no(self) -> bool {
        self.truth == Truth::No
    }

    pub fn and(self, other: Self) -> Self {
        match self.truth.min(other.truth) {
            Truth::No => Self::NO,
            truth => Self { truth, evidence: self.evidence || other.evidence },
        }
    }

    /// Negates the result of an `unless` table or a `!` pattern.
    pub fn as_exemption(self) -> Self {
        match self.truth {
            Truth::No => Self::YES_WITHOUT_EVIDENCE,
            Truth::Unknown | Truth::YesUnlessExempt => {
                Self { truth: Truth::YesUnlessExempt, evidence: false }
            }
            Truth::Yes => Self::NO,
        }
    }
}

/// What a match would cause, which decides how an ambiguous call is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchMode {
    /// A match blocks the call. Any plausible interpretation counts, but `--help` and dry runs don't match.
    Block,
    /// A match triggers some other action. Any plausible interpretation counts.
    Act,
    /// A match lets the call through, so it must hold under every interpretation.
    Exempt,
}

impl MatchMode {
    /// The mode of an `unless` inside a table of this mode.
    pub fn opposite(self) -> Self {
        if self == Self::Exempt { Self::Act } else { Self::Exempt }
    }
}
