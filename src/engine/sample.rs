//! Runs the `examples` of rules.

use super::context::EventContext;
use super::evaluator::Evaluator;
use super::facts::Facts;
use super::matches;
use super::path_match::PathMatcher;
use crate::event::{Ability, Event, EventName};
use crate::rules::raw::{OrTable, Sample};
use crate::rules::{Compilation, Condition, Conditions, Example, Granularity, Problem, Rule};

const EXPLAIN_HELP: &str = "`rulehook explain --command '…'` shows how the command is read";

/// A problem for each of `examples` that its rule gets wrong in the project at `project`.
///
/// Conditions on the environment, such as `branch`, are assumed to hold, since an example has no environment.
pub fn failures<'a>(
    layer: &Compilation,
    examples: impl IntoIterator<Item = &'a Example>,
    project: &str,
    facts: &dyn Facts,
) -> Vec<Problem> {
    let failure = |example: &Example| {
        let rule = layer.rules.iter().find(|rule| rule.id == example.rule)?;
        let event = event_of(&example.sample, *rule.events.first()?, project);
        let rule = Rule { conditions: without_environment(&rule.conditions, event.name), ..rule.clone() };
        let effects = Evaluator::new(&[], facts).effects(&event, &layer.settings.programs, &mut Vec::new());
        let mut context = EventContext::new(&event, &effects);
        context.is_example = true;
        let project = crate::paths::AbsPath::root().join(project);
        let is_match = !matches::find(&rule, &context, &PathMatcher::new(&project, facts)).matches.is_empty();
        let fault = if is_match {
            "a false alarm: `{}` matches this example"
        } else {
            "a miss: `{}` does not match this example"
        };
        (is_match != example.should_match).then(|| Problem {
            help: event.calls.first().and_then(|call| call.shell_text()).map(|_| EXPLAIN_HELP.into()),
            ..Problem::new(&example.file, example.span.clone(), fault.replace("{}", &rule.id))
        })
    };
    examples.into_iter().filter_map(failure).collect()
}

fn event_of(sample: &Sample, name: EventName, cwd: &str) -> Event {
    let event = match sample {
        OrTable::Short(text) if name.can(Ability::Prompt) => Event::sample_prompt(text, cwd),
        OrTable::Short(text) => Event::sample_command(text, cwd),
        OrTable::Table(sample) => {
            let mut event = Event::sample_call(&sample.tool, sample.input.clone().into(), cwd);
            for call in &mut event.calls {
                call.output.clone_from(&sample.output);
            }
            event
        }
    };
    event.with_name(name)
}

/// Removes the conditions that test the environment, and the `unless` tables that contain such a condition.
fn without_environment(conditions: &Conditions, event: EventName) -> Conditions {
    let is_environment = |condition: &Condition| match condition {
        Condition::Prompt(_) => !event.can(Ability::Prompt),
        _ => condition.key().granularity() == Granularity::Environment,
    };
    let kept = conditions.0.iter().filter(|condition| !is_environment(condition)).filter_map(|condition| {
        match condition {
            Condition::Any(tables) => {
                Some(Condition::Any(tables.iter().map(|table| without_environment(table, event)).collect()))
            }
            Condition::Unless(tables) => {
                let tables: Vec<Conditions> =
                    tables.iter().filter(|table| !table.any(&is_environment)).cloned().collect();
                (!tables.is_empty()).then_some(Condition::Unless(tables))
            }
            other => Some(other.clone()),
        }
    });
    Conditions(kept.collect())
}
