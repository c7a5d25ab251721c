//! The result of evaluating an event, with the trace that explains it.

use std::collections::HashSet;
use std::sync::Arc;

use super::command_match::MatchedWord;
use super::facts::FactError;
use crate::effects::{Access, Effects, Span};
use crate::event::{Decision, Verdict};
use crate::loss::Loss;
use crate::rules::Rule;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Evaluation {
    /// What each call would do.
    pub effects: Vec<Effects>,
    /// The rules that take effect, outermost layer first.
    pub hits: Vec<MatchedRule>,
    /// The rules that matched, but only observe.
    pub observed: Vec<MatchedRule>,
    /// Decisions that come from the engine and not from a rule, such as asking about input that is past a limit.
    pub refusals: Vec<Decision>,
    /// Messages for the user about lookups that failed and limits that were exceeded.
    pub warnings: Vec<String>,
    /// The command after its rewrites.
    pub rewritten: Option<String>,
    /// The ids of rules that matched, but whose layer is not trusted.
    pub untrusted: Vec<String>,
    /// The ids of allow rules that matched, but leave some of the call uncovered.
    pub partial_allows: Vec<String>,
    /// At least one of the event's calls could change a file.
    pub may_write: bool,
    /// Set if the call was already denied, so that the `ask` rules with a `loses` condition were skipped.
    pub has_skipped_losses: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MatchedRule {
    /// The index of the rule's layer.
    pub layer: usize,
    pub rule: Rule,
    /// What the rule matched. Certain matches come before doubtful ones.
    pub matches: Vec<Match>,
    /// The files that `changed` or `staged` matched.
    pub repository_files: Vec<String>,
    /// The rule matched the rewritten command, so its spans refer to the rewritten text.
    pub after_rewrite: bool,
}

/// One command or path that a rule matched.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Match {
    pub doubt: Option<Doubt>,
    /// An index into the event's calls.
    pub call: Option<usize>,
    /// An index into the commands of the matched call.
    pub command: Option<usize>,
    pub path: Option<(Access, String)>,
    /// The ranges of the shell text that an explanation points at.
    pub spans: Vec<Span>,
    /// What `loses` matched.
    pub losses: Vec<Loss>,
    /// The words that each condition matched. All the matches of one command share these lists.
    pub(super) words: Vec<Arc<[MatchedWord]>>,
}

/// Why a match is not certain. If there are several reasons, the one that is declared first here is reported.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Doubt {
    #[error("It is not known whether this applies, as rulehook {0}.")]
    FailedFact(FactError),
    #[error("This depends on a value that is not known until the command runs.")]
    Unknown,
    #[error("The shell text does not parse, and it names what this rule looks for.")]
    Unparsed,
}

impl Evaluation {
    /// The verdict of the rules alone, before any gate or script has run.
    pub fn verdict(&self) -> Option<Verdict> {
        let refusals = self.refusals.iter().map(|refusal| refusal.verdict);
        self.hits.iter().filter_map(MatchedRule::verdict).chain(refusals).max()
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Whether the rule of `hit` is already among the hits, with a verdict at least as strict.
    pub(super) fn subsumes(&self, hit: &MatchedRule) -> bool {
        self.hits.iter().any(|known| known.rule == hit.rule && known.verdict() >= hit.verdict())
    }
}

impl MatchedRule {
    pub fn doubt(&self) -> Option<&Doubt> {
        self.matches.first()?.doubt.as_ref()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        Verdict::of_rule(self.rule.action.kind().into(), self.doubt().is_some())
    }

    pub(super) fn is_allow(&self) -> bool {
        self.verdict() == Some(Verdict::Allow)
    }

    /// The losses that the `loses` condition matched, sorted and without duplicates.
    pub fn losses(&self) -> Vec<&Loss> {
        let mut losses: Vec<&Loss> = self.matches.iter().flat_map(|found| &found.losses).collect();
        losses.sort();
        losses.dedup_by(|later, earlier| later.item == earlier.item);
        losses
    }

    /// The matched files, each once.
    pub fn files(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let paths = self.matches.iter().filter_map(|found| found.path.as_ref()).map(|(_, path)| path);
        let lost = self.matches.iter().flat_map(|found| &found.losses).filter_map(Loss::file);
        paths
            .chain(&self.repository_files)
            .map(String::as_str)
            .chain(lost)
            .filter(|path| seen.insert(*path))
            .collect()
    }
}
