//! Lets the user answer a refusal. This lifts the rules that the user approved, and stores each new refusal.

use std::collections::BTreeSet;

use crate::approval::{self, Refusal};
use crate::audit::{LoggedHit, Record};
use crate::engine::{Evaluation, Facts, MatchedRule};
use crate::event::{Answer, Event, EventName, Verdict};
use crate::rules::{Action, ActionKind, Layer, Scope, Unattended};
use crate::store;

/// Claude Code's modes in which nobody is prompted. The adapters use the same names.
const UNATTENDED_MODES: [&str; 2] = ["bypassPermissions", "dontAsk"];

/// Takes the rules that the user has approved for this event out of `evaluation`, and returns them.
pub fn lift(
    event: &Event,
    layers: &[Layer],
    evaluation: &mut Evaluation,
    warnings: &mut Vec<String>,
) -> Vec<MatchedRule> {
    let may_refuse = |hit: &MatchedRule| {
        hit.verdict() >= Some(Verdict::Ask) || matches!(hit.rule.action, Action::Gate(_) | Action::Script(_))
    };
    let is_unchecked = !evaluation.refusals.is_empty();
    let may_be_refused = is_unchecked || evaluation.hits.iter().any(may_refuse);
    if !can_be_approved(event) || !may_be_refused || !approval::is_waiting(event) {
        return Vec::new();
    }
    let stakes: Vec<_> = evaluation.hits.iter().map(at_stake).collect();
    let covers = |refusal: &Refusal, hit: &MatchedRule, stake: &BTreeSet<String>| {
        refusal.rules.contains(&hit.rule.id)
            && stake.is_subset(&refusal.at_stake)
            && !is_managed(&layers[hit.layer])
    };
    // Don't use up an approval if the event is refused anyway, for a reason that the user has not approved.
    let is_enough = |refusal: &Refusal| {
        let mut guards =
            evaluation.hits.iter().zip(&stakes).filter(|(hit, _)| hit.verdict() >= Some(Verdict::Ask));
        (event.name.is_stop() || guards.all(|(hit, stake)| covers(refusal, hit, stake)))
            && (!is_unchecked || (refusal.is_unchecked && !layers.iter().any(is_managed)))
    };
    let settle = |refusal: &mut Refusal| {
        for (hit, stake) in
            evaluation.hits.iter().zip(&stakes).filter(|(hit, _)| hit.rule.asks_about_losses())
        {
            refusal.rules.insert(hit.rule.id.clone());
            refusal.at_stake.extend(stake.iter().cloned());
        }
    };
    match approval::claim(event, settle, is_enough) {
        Ok(Some(refusal)) => {
            if event.name.is_stop() {
                warnings.push(
                    "this stop was waved through with `rulehook allow`, so the work is not verified.".into(),
                );
            }
            evaluation.refusals.clear();
            let mut stakes = stakes.iter();
            let is_covered =
                |hit: &mut MatchedRule| stakes.next().is_some_and(|it| covers(&refusal, hit, it));
            evaluation.hits.extract_if(.., is_covered).collect()
        }
        Ok(None) => Vec::new(),
        Err(error) => {
            warnings.push(format!("can't use an approval: {error}"));
            Vec::new()
        }
    }
}

/// Keeps the refusal in `answer`, if there is one, so that `rulehook allow` can approve it.
///
/// `record.hits` must list the hits of `evaluation` first, in the same order, and then the approved hits.
pub fn offer(event: &Event, layers: &[Layer], evaluation: &Evaluation, record: &Record, answer: &mut Answer) {
    if answer.verdict() < Some(Verdict::Ask) || !can_be_approved(event) {
        return;
    }
    let is_unchecked = !evaluation.refusals.is_empty();
    let mut with_logged = evaluation.hits.iter().zip(&record.hits);
    let refusal = Refusal {
        record: record.id.clone(),
        session: event.session.clone(),
        digest: approval::digest(event),
        rules: record.hits.iter().filter(|hit| has_refused(hit)).map(|hit| hit.rule.clone()).collect(),
        at_stake: evaluation.hits.iter().flat_map(at_stake).collect(),
        has_skipped_losses: evaluation.has_skipped_losses,
        is_unchecked,
        is_managed: with_logged.any(|(hit, logged)| is_managed(&layers[hit.layer]) && has_refused(logged))
            || (is_unchecked && layers.iter().any(is_managed)),
    };
    match refusal.save() {
        // Don't offer the model an approval id for a managed rule, which can't be approved, or at a stop, where it
        // should fix its work.
        Ok(()) if refusal.is_managed || event.name.is_stop() => {}
        Ok(()) => answer.approval_id = Some(refusal.record),
        Err(error) => debug_log!("can't keep the refusal: {error}"),
    }
}

/// Whether an "ask" verdict must become a refusal, because nobody is there to answer and the settings say to refuse.
///
/// In an unattended mode, the host may answer a question with yes by itself. So only trusted rules may set
/// `unattended = "ask"`, and only managed rules may set it for a managed rule's question.
pub fn refuses_questions(
    event: &Event,
    layers: &[Layer],
    evaluation: &Evaluation,
    facts: &dyn Facts,
) -> bool {
    let mut managed = evaluation.hits.iter().filter(|hit| is_managed(&layers[hit.layer]));
    let is_managed_question = managed
        .any(|hit| hit.verdict() == Some(Verdict::Ask) || hit.rule.action.kind() == ActionKind::Script);
    let may_choose =
        |layer: &Layer| if is_managed_question { is_managed(layer) } else { facts.trusts(layer) };
    let chooses = |layer: &Layer, choice| layer.settings().unattended == Some(choice);
    event.mode.as_deref().is_some_and(|mode| UNATTENDED_MODES.contains(&mode))
        && (layers.iter().any(|layer| chooses(layer, Unattended::Deny))
            || !layers.iter().any(|layer| chooses(layer, Unattended::Ask) && may_choose(layer)))
}

/// A key for each loss of `hit`. An approval covers only these, since a wildcard may later match more.
fn at_stake(hit: &MatchedRule) -> BTreeSet<String> {
    hit.losses().iter().map(|loss| store::key(&format!("{:?}", loss.item))).collect()
}

fn has_refused(hit: &LoggedHit) -> bool {
    hit.approved || hit.verdict() >= Some(Verdict::Ask) || hit.is_failed_gate() || hit.action == "script"
}

fn can_be_approved(event: &Event) -> bool {
    use EventName::{PermissionRequest, PreToolUse, UserPromptSubmit};
    matches!(event.name, PreToolUse | PermissionRequest | UserPromptSubmit) || event.name.is_stop()
}

fn is_managed(layer: &Layer) -> bool {
    layer.scope == Scope::Managed
}
