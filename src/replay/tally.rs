//! Counts what would change, by rule, with a few examples of each.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::RecordedCall;
use crate::engine::{Evaluation, MatchedRule};
use crate::event::Verdict;
use crate::mask;
use crate::rules::ActionKind;
use crate::text::shorten;

const MAX_EXAMPLES: usize = 5;
const MAX_EXAMPLE_BYTES: usize = 400;
/// At most this many calls are remembered in order to recognise duplicates.
const MAX_REMEMBERED_CALLS: usize = 400_000;

/// What becomes of a call, from the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallOutcome {
    /// No hook has an opinion.
    Pass,
    /// A rule rewrites the call, and the new command runs.
    Rewrite,
    /// The call runs without a permission prompt.
    Allow,
    /// Some hook, not necessarily rulehook's, denied the call or asked the user about it.
    Blocked,
    /// The user is asked about the call.
    Ask,
    /// The call is refused.
    Deny,
}

/// The counts of a replay.
#[derive(Debug, Default, Serialize)]
pub struct Tally {
    /// The transcripts that were read.
    pub transcripts: u32,
    /// The calls that were evaluated.
    pub calls: u64,
    /// The number of calls whose outcome would be different under today's rules.
    pub changed: u64,
    /// The number of changed calls, by their new outcome.
    pub changed_to: BTreeMap<CallOutcome, u64>,
    /// The number of calls that seem to get a milder outcome today, but whose input the log kept only in part.
    pub incomplete: u64,
    /// Lines of transcripts that could not be read.
    pub damaged_lines: u64,
    /// For each gate or script, the calls whose verdict depends on running it.
    pub not_run: BTreeMap<String, u64>,
    /// For each rule that only observes, the calls that it matches.
    pub observed: BTreeMap<String, u64>,
    /// The changes by rule. A call counts for each rule that decides it.
    pub changes: Vec<VerdictChange>,
    /// The transcript that each call was first seen in.
    #[serde(skip)]
    seen: HashMap<u64, u32>,
}

/// The calls that one rule changes in one way.
#[derive(Debug, Serialize)]
pub struct VerdictChange {
    /// The rule that decides these calls today, or that used to decide them. `None` if no rule is known.
    pub rule: Option<String>,
    /// The outcome that the calls had when they were made.
    pub from: CallOutcome,
    /// The outcome that the calls would have today.
    pub to: CallOutcome,
    /// The number of calls that change in this way.
    pub count: u64,
    /// The first few distinct calls.
    pub examples: Vec<Example>,
}

/// A call, with its secrets masked.
#[derive(Debug, Serialize)]
pub struct Example {
    /// The call's shell text, or else its tool with the path or input.
    pub call: String,
    /// The directory in which the call was made.
    pub cwd: String,
    /// The first session that made the call.
    pub session: String,
    /// How often the call was made.
    pub count: u64,
}

impl CallOutcome {
    pub(super) fn new(verdict: Option<Verdict>, is_rewritten: bool) -> Self {
        match verdict {
            Some(Verdict::Deny) => Self::Deny,
            Some(Verdict::Ask) => Self::Ask,
            _ if is_rewritten => Self::Rewrite,
            Some(Verdict::Allow) => Self::Allow,
            None => Self::Pass,
        }
    }

    fn of_hit(hit: &MatchedRule) -> Self {
        Self::new(hit.verdict(), hit.rule.action.kind() == ActionKind::Rewrite)
    }
}

impl Tally {
    /// Whether an earlier transcript had the call with this `identity`.
    pub(super) fn is_repeat(&mut self, identity: u64) -> bool {
        if self.seen.len() == MAX_REMEMBERED_CALLS {
            self.seen.clear();
        }
        *self.seen.entry(identity).or_insert(self.transcripts) != self.transcripts
    }

    pub(super) fn add(&mut self, recorded: &RecordedCall, evaluation: &Evaluation) {
        self.calls += 1;
        for hit in &evaluation.observed {
            *self.observed.entry(hit.rule.id.clone()).or_default() += 1;
        }
        let (from, to) =
            (recorded.outcome, CallOutcome::new(evaluation.verdict(), evaluation.rewritten.is_some()));
        let mut has_unrun_check = false;
        for hit in evaluation.hits.iter().filter(|_| to != CallOutcome::Deny) {
            if matches!(hit.rule.action.kind(), ActionKind::Gate | ActionKind::Script) {
                *self.not_run.entry(hit.rule.id.clone()).or_default() += 1;
                has_unrun_check = true;
            }
        }
        if from == to || (from == CallOutcome::Blocked && (to > from || has_unrun_check)) {
            return;
        }
        if recorded.is_truncated && to < from {
            self.incomplete += 1;
            return;
        }
        self.changed += 1;
        *self.changed_to.entry(to).or_default() += 1;
        let deciding = evaluation
            .hits
            .iter()
            .filter(|hit| CallOutcome::of_hit(hit) == to)
            .map(|hit| (Some(&hit.rule.id), Some(hit)));
        let mut causes: Vec<_> = match to {
            CallOutcome::Pass => recorded.decided_by.iter().map(|rule| (Some(rule), None)).collect(),
            _ => deciding.collect(),
        };
        if causes.is_empty() {
            causes.push((None, None));
        }
        for (rule, hit) in causes {
            self.change(rule, from, to).add(recorded, hit);
        }
    }

    /// Sorts the changes by their new outcome, strictest first, and then by how many calls they affect.
    pub(super) fn sort(&mut self) {
        self.changes.sort_by_key(|change| std::cmp::Reverse((change.to, change.count)));
        for change in &mut self.changes {
            change.examples.sort_by_key(|example| std::cmp::Reverse(example.count));
        }
    }

    fn change(&mut self, rule: Option<&String>, from: CallOutcome, to: CallOutcome) -> &mut VerdictChange {
        match self
            .changes
            .iter()
            .position(|change| (change.rule.as_ref(), change.from, change.to) == (rule, from, to))
        {
            Some(index) => &mut self.changes[index],
            None => self.changes.push_mut(VerdictChange {
                rule: rule.cloned(),
                from,
                to,
                count: 0,
                examples: Vec::new(),
            }),
        }
    }
}

impl VerdictChange {
    fn add(&mut self, recorded: &RecordedCall, hit: Option<&MatchedRule>) {
        self.count += 1;
        let call = shorten(&mask::mask(&describe(recorded, hit)), MAX_EXAMPLE_BYTES).into_owned();
        if let Some(example) = self.examples.iter_mut().find(|example| example.call == call) {
            example.count += 1;
        } else if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(Example {
                call,
                cwd: recorded.event.cwd.to_string(),
                session: recorded.event.session.clone(),
                count: 1,
            });
        }
    }
}

/// The text that shows a call as an example. Of a shell call with several lines, only the matched line is shown.
fn describe(RecordedCall { event, .. }: &RecordedCall, hit: Option<&MatchedRule>) -> String {
    let Some(call) = event.calls.first() else { return event.prompt.clone().unwrap_or_default() };
    let found = hit.filter(|hit| !hit.after_rewrite).and_then(|hit| hit.matches.first());
    let Some(text) = call.shell_text() else {
        let path = found.and_then(|found| Some(found.path.as_ref()?.1.clone()));
        return format!("{} {}", call.name, path.unwrap_or_else(|| event.input(0).to_string()));
    };
    let line = found
        .and_then(|found| text.lines().nth(text.get(..found.spans.first()?.start)?.matches('\n').count()));
    line.unwrap_or(text).trim().to_owned()
}
