//! Turns the engine's evaluation into one verdict and its wording. Nothing is run or stored here.

use crate::engine::{Evaluation, MatchedRule};
use crate::event::{Ability, Answer, Decision, Event, Verdict};
use crate::rules::template::Template;
use crate::rules::{Action, Layer};
use crate::text::{printable, shorten};
use crate::{loss, paths};

const MAX_SUBJECT_BYTES: usize = 120;

/// An event, together with its rules and the result of evaluating them.
#[derive(Clone, Copy)]
pub struct EvaluatedEvent<'a> {
    pub event: &'a Event,
    pub layers: &'a [Layer],
    pub evaluation: &'a Evaluation,
}

/// One rule that matched in an [`EvaluatedEvent`].
#[derive(Clone, Copy)]
pub struct RuleContext<'a> {
    pub event: &'a Event,
    pub evaluation: &'a Evaluation,
    pub layer: &'a Layer,
    pub hit: &'a MatchedRule,
}

impl<'a> EvaluatedEvent<'a> {
    pub fn matched_rules(self) -> impl Iterator<Item = RuleContext<'a>> {
        let Self { event, layers, evaluation } = self;
        evaluation.hits.iter().map(move |hit| RuleContext {
            event,
            evaluation,
            layer: &layers[hit.layer],
            hit,
        })
    }

    /// The verdict of the `deny`, `ask` and `allow` rules. `word` gives the text of a rule's reason.
    ///
    /// A stop gets no decision here, because whether it is blocked depends on how many attempts the session has left.
    pub fn decide(self, mut word: impl FnMut(RuleContext, &Template) -> String) -> Option<Decision> {
        if self.event.name.is_stop() {
            return None;
        }
        let mut answer = Answer::default();
        if self.event.name.can(Ability::Ask) {
            for refusal in &self.evaluation.refusals {
                answer.decide(refusal.verdict, refusal.reason.clone());
            }
        }
        let mut named_losses = Vec::new();
        for rule in self.matched_rules() {
            // An unknown path may match every path rule, so give the reason of only the first such rule.
            let is_doubtful = rule.hit.doubt().is_some() && answer.verdict() >= Some(Verdict::Ask);
            let losses = rule.hit.losses();
            let is_repeated =
                !losses.is_empty() && losses == named_losses && answer.verdict() >= rule.hit.verdict();
            let is_redundant = is_doubtful || is_repeated;
            if let (Action::Decide(_, reason), Some(verdict)) = (&rule.hit.rule.action, rule.hit.verdict())
                && !is_redundant
            {
                answer.decide(verdict, rule.reason(&word(rule, reason)));
                named_losses = losses;
            }
        }
        answer.decision
    }
}

impl<'a> RuleContext<'a> {
    pub fn id(&self) -> &'a str {
        &self.hit.rule.id
    }

    /// The whole reason for the rule's verdict, given the rule's own `text`.
    pub fn reason(&self, text: &str) -> String {
        let text = &match &self.hit.losses()[..] {
            [] => text.to_owned(),
            losses => format!("{text} {}", loss::describe(losses, &self.layer.anchor)),
        };
        match self.hit.doubt() {
            Some(doubt) => self.with_rule_id(&format!("{text} {doubt}")),
            None => self.with_rule_id(text),
        }
    }

    /// Appends the rule's id to `text`. For a verdict, this also names the [subject](Self::subject), if there is one.
    pub fn with_rule_id(&self, text: &str) -> String {
        let subject = match self.subject() {
            Some(subject) => format!(", on `{}`", printable(&shorten(subject, MAX_SUBJECT_BYTES))),
            None => String::new(),
        };
        let gap = if text.contains('\n') { "\n" } else { " " };
        format!("{}{gap}[rulehook: {}{subject}]", text.trim_end(), self.id()).trim_start().to_owned()
    }

    /// The path that the rule matched, or else the matched command if the call has several commands.
    fn subject(&self) -> Option<&'a str> {
        if self.hit.verdict().is_none() || self.hit.after_rewrite {
            return None;
        }
        let first = self.hit.matches.first()?;
        let call = first.call?;
        if let Some((_, path)) = &first.path {
            return Some(
                paths::below(path, &self.layer.anchor).filter(|rest| !rest.is_empty()).unwrap_or(path),
            );
        }
        let commands = &self.evaluation.effects.get(call)?.commands;
        if commands.len() < 2 {
            return None;
        }
        self.event.calls[call].shell_text()?.get(commands.get(first.command?)?.span.clone())
    }
}
