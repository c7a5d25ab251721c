//! What the engine finds, with the trace that explains it.

use super::command_match::Mark;
use crate::effects::{Access, Effects, Span};
use crate::event::{Decision, Verdict};
use crate::rules::{Action, Rule};

/// The judgement on one event.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Evaluation {
    /// What each call would do.
    pub effects: Vec<Effects>,
    /// The rules that take effect, outermost layer first.
    pub hits: Vec<MatchedRule>,
    /// Refusals that no rule words, such as for input past a limit.
    pub refusals: Vec<Decision>,
    /// The command after its rewrites.
    pub rewritten: Option<String>,
    /// The ids of rules that matched, but whose layer is not trusted.
    pub untrusted: Vec<String>,
    /// The ids of allow rules that matched, but leave some of the call uncovered.
    pub partial_allows: Vec<String>,
    /// Some call could change a file.
    pub may_write: bool,
}

/// A rule that matched.
#[derive(Debug, Clone, PartialEq)]
pub struct MatchedRule {
    /// The index of its layer.
    pub layer: usize,
    /// The rule.
    pub rule: Rule,
    /// What it matched, the surest first.
    pub matches: Vec<Match>,
    /// It matched the rewritten command, and its spans are in that.
    pub after_rewrite: bool,
}

/// One command or path that a rule matched.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Match {
    /// Why the match is not certain, if it isn't.
    pub doubt: Option<Doubt>,
    /// The index of the call.
    pub call: Option<usize>,
    /// The index of the command in that call's effects.
    pub command: Option<usize>,
    /// The words that matched.
    pub marks: Vec<Mark>,
    /// The path that matched, and what is done to it.
    pub path: Option<(Access, String)>,
    /// The bytes of the shell text to point at.
    pub spans: Vec<Span>,
    /// The repository's files that `changed` or `staged` matched.
    pub files: Vec<String>,
}

/// Why a match is not certain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Doubt {
    /// It hangs on something unknown.
    #[strum(to_string = "This depends on a value that is not known until the command runs.")]
    Unknown,
    /// Text that does not parse names what the rule looks for.
    #[strum(to_string = "The shell text does not parse, and it names what this rule looks for.")]
    Unparsed,
}

impl Evaluation {
    /// The verdict of the rules alone, before any gate or script has run.
    pub fn verdict(&self) -> Option<Verdict> {
        self.hits
            .iter()
            .filter_map(MatchedRule::verdict)
            .chain(self.refusals.iter().map(|refusal| refusal.verdict))
            .max()
    }
}

impl MatchedRule {
    /// Why the rule may not apply after all.
    pub fn doubt(&self) -> Option<Doubt> {
        self.matches.first()?.doubt
    }

    /// The rule's verdict, if it gives one. In doubt, a denial becomes a question.
    pub fn verdict(&self) -> Option<Verdict> {
        match self.rule.action {
            Action::Decide(Verdict::Deny, _) if self.doubt().is_some() => Some(Verdict::Ask),
            Action::Decide(verdict, _) => Some(verdict),
            _ => None,
        }
    }

    /// The matched files, each once.
    pub fn files(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let all =
            self.matches.iter().flat_map(|found| found.path.iter().map(|(_, path)| path).chain(&found.files));
        all.map(String::as_str).filter(|path| seen.insert(*path)).collect()
    }
}
