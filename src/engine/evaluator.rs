//! Evaluates the rules of all layers on one event.

use std::collections::BTreeMap;

use super::context::EventContext;
use super::evaluation::{Evaluation, MatchedRule};
use super::facts::{FactError, Facts};
use super::path_match::PathMatcher;
use super::repository_match::branch_of;
use super::scripts::ScriptReader;
use super::{allow, derive, gates, matches, rewrite};
use crate::effects::{Access, Effects};
use crate::event::{Decision, Event, EventName, Verdict};
use crate::paths;
use crate::rules::{Action, ActionKind, Condition, IndexEntry, Layer, Rule, Scope};
use crate::shell::Program;

/// Matches the rules of `layers` against `event`. The outermost layer comes first.
pub fn evaluate(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Evaluation {
    Evaluator::new(layers, facts).evaluate(event)
}

/// Like [`evaluate`], but once a rule denies the call, this skips the `ask` rules with a `loses` condition.
pub fn evaluate_quickly(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Evaluation {
    Evaluator { skips_losses: true, ..Evaluator::new(layers, facts) }.evaluate(event)
}

/// The rules of the layer at `index` that no inner project disables or overrides.
pub fn in_force(layers: &[Layer], index: usize, facts: &dyn Facts) -> Vec<Rule> {
    let evaluator = Evaluator::new(layers, facts);
    layers[index].rules().filter(|rule| !evaluator.is_overridden(index, &rule.id)).collect()
}

pub struct Evaluator<'a> {
    layers: &'a [Layer],
    facts: &'a dyn Facts,
    /// Whether prefilters are used to skip rules. A test turns this off to check that prefilters hide no match.
    pub is_indexed: bool,
    /// Whether matches count towards `every`. This is off while an earlier event is evaluated again.
    counts_matches: bool,
    /// Whether `ask` rules with `loses` are skipped once the call is denied, which saves opening the repository.
    skips_losses: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(layers: &'a [Layer], facts: &'a dyn Facts) -> Self {
        facts.start_budget();
        Self { layers, facts, is_indexed: true, counts_matches: true, skips_losses: false }
    }

    pub fn evaluate(&self, event: &Event) -> Evaluation {
        if self.layers.is_empty() {
            return Evaluation {
                may_write: event.calls.iter().any(|call| !call.read_only),
                ..Evaluation::default()
            };
        }
        let mut evaluation = self.match_rules(event);
        if event.name == EventName::PreToolUse {
            self.ask_if_rules_are_unusable(&mut evaluation);
            self.rewrite(event, &mut evaluation);
            self.refuse_what_gates_cannot_check(event, &mut evaluation);
        }
        if event.name == EventName::PermissionRequest && evaluation.verdict() == Some(Verdict::Allow) {
            self.drop_allows_if_a_guard_asked(event, &mut evaluation);
        }
        if let Some(limit) = self.facts.limit_reached() {
            evaluation.refusals.push(cannot_check(limit));
            evaluation.warn(format!("some rules were not applied to this event: {limit}."));
        }
        evaluation
    }

    fn match_rules(&self, event: &Event) -> Evaluation {
        let mut evaluation = Evaluation::default();
        let effects = self.effects(event, &self.programs(self.layers), &mut evaluation.refusals);
        let context = EventContext::new(event, &effects);
        self.match_layers(&context, &mut evaluation);
        self.match_without_inner_programs(event, &mut evaluation);
        self.match_scripts(event, &effects, &mut evaluation);

        let allows: Vec<&MatchedRule> = evaluation.hits.iter().filter(|hit| hit.is_allow()).collect();
        if !allows.is_empty() && !allow::covers(&allows, &context, self.layers, self.facts) {
            let dropped = evaluation.hits.extract_if(.., |hit| hit.is_allow());
            evaluation.partial_allows = dropped.map(|hit| hit.rule.id).collect();
        }
        let writes = event.calls.iter().zip(&effects).any(|(call, effects)| derive::may_write(call, effects));
        evaluation.may_write = writes || !evaluation.refusals.is_empty();
        drop(context);
        Evaluation { effects, ..evaluation }
    }

    /// Matches managed and user rules again without the `[program]` tables of inner layers. Otherwise a project could
    /// hide a command's effects from them with such a table.
    fn match_without_inner_programs(&self, event: &Event, evaluation: &mut Evaluation) {
        for (index, layer) in self.layers.iter().enumerate() {
            let (outer, inner) = self.layers.split_at(index + 1);
            if layer.scope == Scope::Project || self.programs(inner).is_empty() {
                continue;
            }
            let effects = self.effects(event, &self.programs(outer), &mut Vec::new());
            let mut alone = Evaluation::default();
            self.match_layer(index, &EventContext::new(event, &effects), &mut alone);
            alone.hits.retain(|hit| {
                let kind = hit.rule.action.kind();
                let can_refuse = kind.is_guard() || matches!(kind, ActionKind::Gate | ActionKind::Script);
                can_refuse && !evaluation.subsumes(hit)
            });
            evaluation.hits.append(&mut alone.hits);
        }
    }

    /// Matches guards against the commands in the project's scripts. Only certain matches count.
    ///
    /// Only the built-in packs and rules with `loses` apply inside scripts. A project's own rules often forbid a
    /// command in favour of a script that runs it.
    fn match_scripts(&self, event: &Event, effects: &[Effects], evaluation: &mut Evaluation) {
        let ([effects], EventName::PreToolUse) = (effects, event.name) else { return };
        let projects = self.layers.iter().map(|layer| layer.anchor.as_str()).collect();
        let reader = ScriptReader { projects, programs: &self.programs(self.layers), facts: self.facts };
        let Some(expanded) = reader.expand(effects) else { return };
        let context = EventContext::new(event, std::slice::from_ref(&expanded.effects));
        let mut found = Evaluation::default();
        self.match_layers(&context, &mut found);
        for mut hit in found.hits {
            hit.matches = expanded.certain_matches(hit.matches, effects);
            let rule = &hit.rule;
            let applies = rule.is_built_in || rule.conditions.any(&|it| matches!(it, Condition::Loses(_)));
            if applies
                && rule.action.kind().is_guard()
                && !hit.matches.is_empty()
                && !evaluation.subsumes(&hit)
            {
                evaluation.hits.push(hit);
            }
        }
    }

    pub fn programs(&self, layers: &[Layer]) -> BTreeMap<String, Program> {
        let has_tables = |layer: &&Layer| !layer.settings().programs.is_empty() && self.facts.trusts(layer);
        layers.iter().filter(has_tables).flat_map(|layer| layer.settings().programs.clone()).collect()
    }

    pub fn effects(
        &self,
        event: &Event,
        programs: &BTreeMap<String, Program>,
        refusals: &mut Vec<Decision>,
    ) -> Vec<Effects> {
        let derive = |call| {
            derive::effects(call, &event.cwd, programs, self.facts).unwrap_or_else(|limit| {
                refusals.push(cannot_check(limit));
                Effects::default()
            })
        };
        event.calls.iter().map(derive).collect()
    }

    fn match_layers(&self, context: &EventContext, evaluation: &mut Evaluation) {
        for layer in 0..self.layers.len() {
            self.match_layer(layer, context, evaluation);
        }
    }

    fn match_layer(&self, index: usize, context: &EventContext, evaluation: &mut Evaluation) {
        let layer = &self.layers[index];
        let matcher = PathMatcher::new(&layer.anchor, self.facts);
        let is_candidate = |entry: &IndexEntry| {
            context.triggers(entry)
                && (!self.is_indexed || entry.could_match(|prefilter| context.passes(prefilter, self.facts)))
        };
        let entries = layer.entries().enumerate();
        for (position, entry) in
            entries.filter(|(_, entry)| is_candidate(entry) && !self.is_overridden(index, entry.id))
        {
            if self.facts.limit_reached().is_some() {
                return;
            }
            let rule = layer.rule_at(position, &entry);
            if self.would_use_up_managed_rule(layer, rule) {
                continue;
            }
            if self.skips_losses
                && layer.scope != Scope::Managed
                && rule.asks_about_losses()
                && evaluation.verdict() == Some(Verdict::Deny)
            {
                evaluation.has_skipped_losses = true;
                continue;
            }
            let matches::RuleResult { matches, repository_files, error } =
                matches::find(rule, context, &matcher);
            if let Some(error @ FactError::Unreadable { .. }) = error {
                evaluation.warn(error.to_string());
            }
            if matches.is_empty() || matches!(rule.action, Action::Judge(_)) || !self.is_due(layer, rule) {
                continue;
            }
            if !rule.action.kind().is_guard() && !rule.only_observes() && !self.facts.trusts(layer) {
                evaluation.untrusted.push(rule.id.clone());
                continue;
            }
            let hit = MatchedRule {
                layer: index,
                rule: rule.clone(),
                matches,
                repository_files,
                after_rewrite: false,
            };
            if rule.only_observes() {
                evaluation.observed.push(hit);
                continue;
            }
            // Two layers often have the same rule, which should act once.
            let is_duplicate = |known: &MatchedRule| {
                known.rule.id == hit.rule.id
                    && known.rule.action == hit.rule.action
                    && self.have_same_effect(known, &hit)
            };
            match evaluation.hits.iter_mut().find(|known| is_duplicate(known)) {
                // Keep a managed rule's match. The user could approve the same match from another layer, but not a
                // managed one.
                Some(known) if self.layers[known.layer].scope == Scope::Managed => {
                    // Keep the project's gate as well. It reads the project's `[tests]` table, so it may run other
                    // tests.
                    if known.verdict() < hit.verdict() || hit.rule.action.kind() == ActionKind::Gate {
                        evaluation.hits.push(hit);
                    }
                }
                Some(known) if known.verdict() <= hit.verdict() => *known = hit,
                Some(_) => {}
                None => evaluation.hits.push(hit),
            }
        }
    }

    /// Whether the rule's `every` lets this match fire. If matches are not being counted, every match fires.
    fn is_due(&self, layer: &Layer, rule: &Rule) -> bool {
        let Some(every) = rule.every.filter(|_| self.counts_matches) else { return true };
        self.facts.match_number(layer, &rule.id).is_none_or(|number| number.is_multiple_of(every.get()))
    }

    /// Whether `rule` shares its id with a managed rule. A session counts `once` and `every` by id, so a match of this
    /// rule could keep the managed rule from firing.
    fn would_use_up_managed_rule(&self, layer: &Layer, rule: &Rule) -> bool {
        let is_counted = rule.once.is_some() || rule.every.is_some();
        let is_managed = |layer: &Layer| layer.scope == Scope::Managed;
        is_counted
            && !is_managed(layer)
            && self.layers.iter().any(|outer| is_managed(outer) && outer.defines(&rule.id))
    }

    /// Whether two hits of one rule would do the same. Commands and gates differ if their directory or matches differ.
    fn have_same_effect(&self, left: &MatchedRule, right: &MatchedRule) -> bool {
        let spans = |hit: &MatchedRule| Vec::from_iter(hit.matches.iter().map(|found| found.spans.clone()));
        !matches!(left.rule.action.kind(), ActionKind::Run | ActionKind::Gate | ActionKind::Script)
            || (self.layers[left.layer].anchor == self.layers[right.layer].anchor
                && left.files() == right.files()
                && spans(left) == spans(right))
    }

    /// Drops `allow` matches on a permission request if an `ask` rule matches the call. The host's prompt may be that
    /// rule's question, which only the user may answer.
    fn drop_allows_if_a_guard_asked(&self, event: &Event, evaluation: &mut Evaluation) {
        let mut before = Self { counts_matches: false, ..*self }
            .match_rules(&event.clone().with_name(EventName::PreToolUse));
        self.ask_if_rules_are_unusable(&mut before);
        if before.verdict() >= Some(Verdict::Ask) {
            evaluation.hits.retain(|hit| !hit.is_allow());
        }
    }

    /// Whether an inner project disables or overrides the rule `id` of the layer at `index`.
    pub fn is_overridden(&self, index: usize, id: &str) -> bool {
        let outer = &self.layers[index];
        self.layers[index + 1..].iter().any(|inner| inner.overrules(outer, id) && self.facts.trusts(inner))
    }

    /// If a layer has no usable rules, asks about every call, except one that only reads the broken file.
    fn ask_if_rules_are_unusable(&self, evaluation: &mut Evaluation) {
        for problems in
            self.layers.iter().filter(|layer| layer.is_unusable).filter_map(|layer| layer.problems.as_ref())
        {
            let is_broken = |path: &str| {
                problems.all.iter().any(|problem| paths::standard(problem.file.name()) == paths::tidy(path))
            };
            let mut uses = evaluation.effects.iter().flat_map(Effects::all_paths).peekable();
            let only_reads_rules = !evaluation.may_write
                && uses.peek().is_some()
                && uses.all(|(_, used)| used.access == Access::Read && is_broken(&used.path));
            if !only_reads_rules {
                let first = problems.all.first().map(|problem| problem.brief()).unwrap_or_default();
                let reason = format!(
                    "rulehook can't check this call, as its rules have a mistake: {first}. `rulehook check` shows more."
                );
                evaluation.refusals.push(Decision { verdict: Verdict::Ask, reason });
            }
        }
    }

    /// Applies the rewrites and evaluates the result. A guard that matched the original still counts.
    fn rewrite(&self, event: &Event, evaluation: &mut Evaluation) {
        let Some(text) = event.calls.first().and_then(|call| call.shell_text()) else { return };
        let mut edits = Vec::new();
        evaluation.hits.retain(|hit| {
            let Action::Rewrite(template) = &hit.rule.action else { return true };
            let anchor = &self.layers[hit.layer].anchor;
            let branch = || branch_of(hit.matches.first(), event, &evaluation.effects, anchor, self.facts);
            let replacement = match rewrite::replacement(template, event, branch) {
                Ok(replacement) => replacement,
                Err(error) => {
                    evaluation.refusals.push(cannot_check(format_args!("it {error}")));
                    return false;
                }
            };
            let Some(found) = hit
                .matches
                .chunk_by(|left, right| left.command == right.command)
                .map(|same_command| &same_command[0])
                .map(|found| rewrite::edits(text, found, &replacement))
                .collect::<Option<Vec<_>>>()
            else {
                let reason = format!("Write this command with `{replacement}`. [rulehook: {}]", hit.rule.id);
                evaluation.refusals.push(Decision { verdict: Verdict::Deny, reason });
                return true;
            };
            let changes = found.iter().any(|edits| !edits.is_empty());
            edits.extend(found.into_iter().flatten());
            changes
        });
        if edits.is_empty() || evaluation.verdict() == Some(Verdict::Deny) {
            return;
        }
        let rewritten = rewrite::apply(text, edits);
        let mut second = self.match_rules(&event.with_shell_text(&rewritten));
        evaluation.hits.retain(|hit| !hit.is_allow());
        second.hits.retain(|hit| hit.rule.action.kind() != ActionKind::Rewrite && !evaluation.subsumes(hit));
        evaluation.hits.extend(second.hits.into_iter().map(|hit| MatchedRule { after_rewrite: true, ..hit }));
        evaluation.refusals.append(&mut second.refusals);
        for warning in second.warnings {
            evaluation.warn(warning);
        }
        evaluation.may_write |= second.may_write;
        evaluation.rewritten = Some(rewritten);
    }

    fn refuse_what_gates_cannot_check(&self, event: &Event, evaluation: &mut Evaluation) {
        let gates = evaluation.hits.iter().filter(|hit| hit.rule.action.kind() == ActionKind::Gate);
        let refusal = |gate: &MatchedRule| {
            gates::refusal(gate, &self.layers[gate.layer].anchor, event, evaluation, self.facts)
        };
        let refusals: Vec<_> = gates.filter_map(refusal).collect();
        evaluation.refusals.extend(refusals);
    }
}

fn cannot_check(cause: impl std::fmt::Display) -> Decision {
    Decision { verdict: Verdict::Ask, reason: format!("rulehook can't check this call: {cause}.") }
}
