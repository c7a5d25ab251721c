//! Keeps the agent and the test gate from running the same tests twice.

use std::path::Path;

use crate::affected::{OwnRun, QueryTarget, TestQuery};
use crate::decision::EvaluatedEvent;
use crate::engine::{self, Facts};
use crate::event::{Ability, EventName};
use crate::git::Repo;
use crate::rules::{Action, Check, Gate, Layer};
use crate::session::{Key, Session};
use crate::{config, host};

const ADVICE: &str = "To check your changes, run `rulehook affected --run`. It runs only the tests that they \
                      affect, and what passes there is not run again when you stop.";

/// Tells the model, once a session, of the quick way to run the tests.
pub fn advice(evaluated: EvaluatedEvent, facts: &dyn Facts, session: &Session) -> Option<String> {
    let is_due = evaluated.event.name == EventName::SessionStart
        && layer_with_test_gate(evaluated.layers, facts).is_some()
        && session.claim_any(&[Key::TestAdvice]);
    is_due.then(|| ADVICE.to_owned())
}

/// If the agent has just run the project's tests itself and they passed, records that, so that the gate need not run
/// them again.
pub fn credit(evaluated: EvaluatedEvent, facts: &dyn Facts) {
    if let Some((run, directory)) = passing_run(evaluated)
        && let Some(layer) = layer_with_test_gate(evaluated.layers, facts)
        && let Err(error) = store(&run, Path::new(&facts.resolve(directory)), layer, evaluated.layers, facts)
    {
        debug_log!("can't credit the agent's own test run: {error}");
    }
}

/// The batch's successful shell call and its directory. `None` if another call may have changed the tested files.
fn passing_run(evaluated: EvaluatedEvent<'_>) -> Option<(OwnRun, &str)> {
    let EvaluatedEvent { event, evaluation, .. } = evaluated;
    if !event.name.can(Ability::Output) || event.name == EventName::PostToolUseFailure {
        return None;
    }
    let calls = event.calls.iter().zip(&evaluation.effects);
    let writing: Vec<_> = calls.filter(|(call, effects)| engine::may_write(call, effects)).collect();
    let [(call, effects)] = writing[..] else { return None };
    let output = call.output.as_deref().filter(|output| host::exited_with_zero(event.host, output))?;
    Some((OwnRun::new(call.shell_text()?, output)?, &effects.commands.last()?.directory))
}

fn store(
    run: &OwnRun,
    directory: &Path,
    layer: &Layer,
    layers: &[Layer],
    facts: &dyn Facts,
) -> Result<(), Box<dyn std::error::Error>> {
    let Some(repo) = Repo::discover(directory)? else { return Ok(()) };
    let found = config::test_settings(layers, &layer.anchor, |layer| facts.trusts(layer));
    let (settings, anchor) = found.unwrap_or((Default::default(), &layer.anchor));
    let (baseline, target) = (repo.baseline_at("HEAD")?, QueryTarget::These(&[]));
    let anchor = Path::new(anchor);
    Ok(TestQuery { repo: &repo, baseline: &baseline, target, settings: &settings, anchor }
        .credit(run, directory)?)
}

fn layer_with_test_gate<'a>(layers: &'a [Layer], facts: &dyn Facts) -> Option<&'a Layer> {
    let has_gate = |layer: &&Layer| {
        let mut at_a_stop = layer.entries().filter(|entry| entry.is_on(EventName::Stop));
        at_a_stop.any(|entry| {
            matches!(entry.rule().action, Action::Gate(Gate { check: Check::AffectedTests(_), .. }))
        })
    };
    layers.iter().rev().filter(has_gate).find(|layer| facts.trusts(layer))
}
