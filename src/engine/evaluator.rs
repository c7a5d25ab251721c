//! Puts the rules of all layers to one event.

use std::collections::BTreeMap;

use super::context::EventContext;
use super::outcome::{Evaluation, MatchedRule};
use super::path_match::PathMatcher;
use super::{Facts, allow, derive, matches, rewrite};
use crate::effects::{Access, Effects};
use crate::event::{Decision, Event, EventName, Verdict};
use crate::paths;
use crate::rules::{Action, ActionKind, IndexEntry, Layer, Rule, Scope};
use crate::shell::Program;

/// Judges `event` by `layers`, which are given outermost first.
pub fn evaluate(layers: &[Layer], event: &Event, facts: &dyn Facts) -> Evaluation {
    Evaluator { layers, facts, is_indexed: true }.evaluate(event)
}

/// The rules of the layer at `index` that no project further in disables or overrides.
pub fn in_force(layers: &[Layer], index: usize, facts: &dyn Facts) -> Vec<Rule> {
    let court = Evaluator { layers, facts, is_indexed: false };
    layers[index].rules().filter(|rule| !court.is_hidden(index, &rule.id)).collect()
}

pub struct Evaluator<'a> {
    pub layers: &'a [Layer],
    pub facts: &'a dyn Facts,
    /// Off only to test that the index hides no match.
    pub is_indexed: bool,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, event: &Event) -> Evaluation {
        if self.layers.is_empty() {
            return Evaluation {
                may_write: event.calls.iter().any(|call| !call.read_only),
                ..Evaluation::default()
            };
        }
        let mut outcome = self.hear(event);
        if event.name == EventName::PreToolUse {
            self.refuse_while_rules_are_lost(&mut outcome);
            self.rewrite(event, &mut outcome);
            self.refuse_writes_ahead_of_gates(&mut outcome);
        }
        if event.name == EventName::PermissionRequest && outcome.verdict() == Some(Verdict::Allow) {
            self.leave_questions_to_the_user(event, &mut outcome);
        }
        outcome.refusals.extend(self.facts.limit_reached().map(past_limit));
        outcome
    }

    /// The hits on `event` as it stands.
    fn hear(&self, event: &Event) -> Evaluation {
        let mut outcome = Evaluation::default();
        let effects = self.effects(event, &self.programs(self.layers), &mut outcome.refusals);
        let scene = EventContext::new(event, &effects);
        (0..self.layers.len()).for_each(|layer| self.hear_layer(layer, &scene, &mut outcome));
        self.hear_user_alone(event, &mut outcome);

        let allows: Vec<&MatchedRule> =
            outcome.hits.iter().filter(|hit| hit.verdict() == Some(Verdict::Allow)).collect();
        if !allows.is_empty() && !allow::covers(&allows, &scene, self.layers, self.facts) {
            let dropped = outcome.hits.extract_if(.., |hit| hit.verdict() == Some(Verdict::Allow));
            outcome.partial_allows = dropped.map(|hit| hit.rule.id).collect();
        }
        let writes = event.calls.iter().zip(&effects).any(|(call, effects)| derive::may_write(call, effects));
        outcome.may_write = writes || !outcome.refusals.is_empty();
        drop(scene);
        Evaluation { effects, ..outcome }
    }

    /// A project's program tables could hide an effect, so the user's guards also see the call without them.
    fn hear_user_alone(&self, event: &Event, outcome: &mut Evaluation) {
        let [user, projects @ ..] = self.layers else { return };
        if user.scope == Scope::User && !self.programs(projects).is_empty() {
            let effects = self.effects(event, &user.programs(), &mut Vec::new());
            let mut alone = Evaluation::default();
            self.hear_layer(0, &EventContext::new(event, &effects), &mut alone);
            let is_new = |hit: &MatchedRule| {
                !outcome.hits.iter().any(|known| known.rule == hit.rule && known.verdict() >= hit.verdict())
            };
            alone.hits.retain(|hit| hit.rule.action.kind().is_guard() && is_new(hit));
            outcome.hits.append(&mut alone.hits);
        }
    }

    pub fn programs(&self, layers: &[Layer]) -> BTreeMap<String, Program> {
        let tables = layers.iter().map(|layer| (layer, layer.programs()));
        tables
            .filter(|(layer, programs)| !programs.is_empty() && self.facts.trusts(layer))
            .flat_map(|(_, programs)| programs)
            .collect()
    }

    pub fn effects(
        &self,
        event: &Event,
        programs: &BTreeMap<String, Program>,
        refusals: &mut Vec<Decision>,
    ) -> Vec<Effects> {
        let derive = |call| {
            derive::effects(call, &event.cwd, programs, self.facts).unwrap_or_else(|limit| {
                refusals.push(past_limit(limit));
                Effects::default()
            })
        };
        event.calls.iter().map(derive).collect()
    }

    fn hear_layer<'a>(&self, index: usize, scene: &'a EventContext<'a>, outcome: &mut Evaluation) {
        let layer = &self.layers[index];
        let ground = PathMatcher::new(&layer.anchor, self.facts);
        let is_candidate = |entry: &IndexEntry| {
            scene.concerns(entry)
                && (!self.is_indexed || entry.could_match(|clue| scene.shows(clue, self.facts)))
        };
        let entries = layer.entries().enumerate();
        for (position, entry) in
            entries.filter(|(_, entry)| is_candidate(entry) && !self.is_hidden(index, entry.id))
        {
            if self.facts.limit_reached().is_some() {
                return;
            }
            let rule = layer.rule_at(position, &entry);
            let matches = matches::find(rule, scene, &ground);
            if matches.is_empty() || matches!(rule.action, Action::Judge(_)) {
                continue;
            }
            if !rule.action.kind().is_guard() && !self.facts.trusts(layer) {
                outcome.untrusted.push(rule.id.clone());
                continue;
            }
            let hit = MatchedRule { layer: index, rule: rule.clone(), matches, after_rewrite: false };
            // Two layers often have the same rule, which should act once.
            let is_twin = |known: &MatchedRule| {
                known.rule.id == hit.rule.id
                    && known.rule.action == hit.rule.action
                    && self.act_alike(known, &hit)
            };
            match outcome.hits.iter_mut().find(|known| is_twin(known)) {
                Some(known) if known.verdict() <= hit.verdict() => *known = hit,
                Some(_) => {}
                None => outcome.hits.push(hit),
            }
        }
    }

    /// A command or a gate works on its own layer's directory, and on the files that its rule matched.
    fn act_alike(&self, left: &MatchedRule, right: &MatchedRule) -> bool {
        !matches!(left.rule.action.kind(), ActionKind::Run | ActionKind::Gate | ActionKind::Script)
            || (self.layers[left.layer].anchor == self.layers[right.layer].anchor
                && left.matches == right.matches)
    }

    /// The host's permission prompt may be a guard's own question, which no `allow` answers.
    fn leave_questions_to_the_user(&self, event: &Event, outcome: &mut Evaluation) {
        let mut before = self.hear(&event.clone().with_name(EventName::PreToolUse));
        self.refuse_while_rules_are_lost(&mut before);
        if before.verdict() >= Some(Verdict::Ask) {
            outcome.hits.retain(|hit| hit.verdict() != Some(Verdict::Allow));
        }
    }

    /// Whether a project further in disables or overrides a rule of the layer at `index`.
    pub fn is_hidden(&self, index: usize, id: &str) -> bool {
        let outer = &self.layers[index];
        self.layers[index + 1..].iter().any(|inner| inner.overrules(outer, id) && self.facts.trusts(inner))
    }

    /// With no good rules to go by, only a look at the broken file goes through unasked.
    fn refuse_while_rules_are_lost(&self, outcome: &mut Evaluation) {
        for problems in
            self.layers.iter().filter(|layer| layer.is_unusable).filter_map(|layer| layer.problems.as_ref())
        {
            let is_broken = |path: &str| {
                problems.all.iter().any(|problem| paths::standard(problem.file.name()) == paths::tidy(path))
            };
            let mut uses = outcome.effects.iter().flat_map(Effects::all_paths).peekable();
            let only_looks = !outcome.may_write
                && uses.peek().is_some()
                && uses.all(|(_, used)| used.access == Access::Read && is_broken(&used.path));
            if !only_looks {
                let first = problems.all.first().map(|problem| problem.brief()).unwrap_or_default();
                let reason = format!(
                    "rulehook can't check this call, as its rules have a mistake: {first}. `rulehook check` shows more."
                );
                outcome.refusals.push(Decision { verdict: Verdict::Ask, reason });
            }
        }
    }

    /// Makes the rewrites, and judges their result once more. What held the call back before still does.
    fn rewrite(&self, event: &Event, outcome: &mut Evaluation) {
        let Some(text) = event.calls.first().and_then(|call| call.shell_text()) else { return };
        let mut edits = Vec::new();
        outcome.hits.retain(|hit| {
            let Action::Rewrite(template) = &hit.rule.action else { return true };
            let replacement =
                rewrite::replacement(template, event, &self.layers[hit.layer].anchor, self.facts);
            let Some(found) = hit
                .matches
                .chunk_by(|left, right| left.command == right.command)
                .map(|same_command| &same_command[0])
                .map(|found| rewrite::edits(text, found, &replacement))
                .collect::<Option<Vec<_>>>()
            else {
                let reason = format!("Write this command with `{replacement}`. [rulehook: {}]", hit.rule.id);
                outcome.refusals.push(Decision { verdict: Verdict::Deny, reason });
                return true;
            };
            let changes = found.iter().any(|edits| !edits.is_empty());
            edits.extend(found.concat());
            changes
        });
        if edits.is_empty() || outcome.verdict() == Some(Verdict::Deny) {
            return;
        }
        let rewritten = rewrite::apply(text, edits);
        let mut again = self.hear(&event.with_shell_text(&rewritten));
        outcome.hits.retain(|hit| hit.verdict() != Some(Verdict::Allow));
        again.hits.retain(|hit| {
            hit.rule.action.kind() != ActionKind::Rewrite
                && !outcome
                    .hits
                    .iter()
                    .any(|known| known.rule == hit.rule && known.verdict() >= hit.verdict())
        });
        outcome.hits.extend(again.hits.into_iter().map(|hit| MatchedRule { after_rewrite: true, ..hit }));
        outcome.refusals.append(&mut again.refusals);
        outcome.may_write |= again.may_write;
        outcome.rewritten = Some(rewritten);
    }

    /// A gate checks the files as they are now, which a write earlier in the same call would outdate.
    fn refuse_writes_ahead_of_gates(&self, outcome: &mut Evaluation) {
        for hit in
            outcome.hits.iter().filter(|hit| hit.rule.action.kind() == ActionKind::Gate && !hit.after_rewrite)
        {
            let project = &self.layers[hit.layer].anchor;
            let is_checked = |path: &str| {
                !crate::text::is_known(path)
                    || paths::below(&paths::tidy(path), project)
                        .is_some_and(|rest| !rest.starts_with(".git/"))
            };
            // Whatever comes before one gated command comes before the last.
            let written = hit.matches.iter().max_by_key(|found| found.command).and_then(|found| {
                let effects = outcome.effects.get(found.call?)?;
                let (gated, start) = (found.command?, effects.commands.get(found.command?)?.span.start);
                let mut earlier = effects.all_paths().filter(|(command, used)| {
                    command.map_or(used.span.start < start, |command| command < gated)
                });
                earlier
                    .find(|(_, used)| derive::changes_a_file(used) && is_checked(&used.path))
                    .map(|(_, used)| used.path.clone())
            });
            if let Some(path) = written {
                let reason = format!(
                    "This call writes {} before a command that must pass a check. Make the change first, then run that command on its own. [rulehook: {}]",
                    crate::text::printable(&path),
                    hit.rule.id
                );
                outcome.refusals.push(Decision { verdict: Verdict::Deny, reason });
            }
        }
    }
}

fn past_limit(limit: impl std::fmt::Display) -> Decision {
    Decision { verdict: Verdict::Ask, reason: format!("rulehook can't check this call: {limit}.") }
}
