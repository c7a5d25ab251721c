//! Whether a condition holds, when some of what it looks at is unknown.

/// Ordered from false to true.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// It hangs on something unknown.
    Unknown,
    /// It holds, unless something unknown turns out to be one of its exceptions.
    Unexcused,
    Yes,
}

/// A truth, and whether something spelled out in the call speaks for it.
///
/// Any unknown word could be anything. Without the second part, every `cat "$f"` would be suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub truth: Truth,
    pub evidence: bool,
}

impl Finding {
    pub const NO: Self = Self { truth: Truth::No, evidence: false };
    /// Unknown, and nothing points this way.
    pub const OPEN: Self = Self { truth: Truth::Unknown, evidence: false };
    /// Unknown, but what is known points this way.
    pub const LIKELY: Self = Self { truth: Truth::Unknown, evidence: true };
    /// True of the circumstances, which says nothing about the call.
    pub const GIVEN: Self = Self { truth: Truth::Yes, evidence: false };
    pub const YES: Self = Self { truth: Truth::Yes, evidence: true };

    pub fn given(holds: bool) -> Self {
        if holds { Self::GIVEN } else { Self::NO }
    }

    pub fn found(holds: bool) -> Self {
        if holds { Self::YES } else { Self::NO }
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

    /// What an exception with this finding leaves of its rule.
    pub fn as_exception(self) -> Self {
        match self.truth {
            Truth::No => Self::GIVEN,
            Truth::Unknown | Truth::Unexcused => Self { truth: Truth::Unexcused, evidence: false },
            Truth::Yes => Self::NO,
        }
    }
}

/// Which way a condition errs where the call is ambiguous.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchMode {
    /// It holds a call back, so any plausible reading counts. Help and dry runs pass.
    Guarding,
    /// It does something about a call, so any plausible reading counts.
    Acting,
    /// It lets a call off, so it must hold on every reading.
    Excusing,
}

impl MatchMode {
    /// The stance of an `unless` inside a table with this one.
    pub fn opposite(self) -> Self {
        if self == Self::Excusing { Self::Acting } else { Self::Excusing }
    }
}
