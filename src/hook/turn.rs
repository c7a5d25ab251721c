//! Follows a session's turns, and scans its working trees where one begins and ends.

use super::{handover, writes};
use crate::checkpoint::{self, TreeRecord};
use crate::event::{Ability, Event, EventName};
use crate::rules::Layer;
use crate::session::{MAIN_AGENT, Turn};
use crate::store;
use crate::system::SystemFacts;

/// Brings the session up to date with `event`, before that is judged.
pub fn begin(event: &Event, layers: &[Layer], world: &SystemFacts) {
    let session = &world.session;
    if event.compacted {
        session.note(|state| state.said.clear());
    }
    let is_prompt = event.name == EventName::UserPromptSubmit && !event.machine_prompt;
    match event.name {
        EventName::SessionStart => store::sweep(checkpoint::prune),
        EventName::SubagentStart => {
            session.note(|state| state.activity.readers.extend(event.agent_id.clone()))
        }
        _ if is_prompt => session.note(|state| {
            state.turn = Turn::default();
            state.turns += 1;
            state.activity.passes.clear();
        }),
        _ => {}
    }
    if !is_recorded(layers) {
        return;
    }
    if event.name == EventName::SessionStart {
        handover::continue_session(event, layers, world);
    }
    let is_cleared = event.ends_by_clearing();
    if is_cleared {
        session.note(|state| state.activity.is_cleared = true);
    }
    if is_prompt || is_cleared || event.name == EventName::SessionStart {
        let trees: Vec<String> = session.state().activity.trees.keys().cloned().collect();
        trees.iter().for_each(|root| writes::end_calls(world, root, Some(MAIN_AGENT)));
    }
    if event.name.is_stop() {
        stop(event, layers, world);
    } else if event.name.can(Ability::Output) {
        writes::check_for_missed_calls(event, world);
    } else if !follows_work(event) {
        see_projects(layers, world);
    }
}

/// Whether some rule needs to know what the session has changed.
pub fn is_recorded(layers: &[Layer]) -> bool {
    layers.iter().any(Layer::needs_baseline)
}

/// Whether `event` comes after tool calls.
pub fn follows_work(event: &Event) -> bool {
    event.name.can(Ability::Output) || event.name.is_stop() || event.name == EventName::SessionEnd
}

/// The working trees of the projects whose rules need a record.
pub fn project_trees(layers: &[Layer], world: &SystemFacts) -> Vec<String> {
    layers
        .iter()
        .filter(|layer| layer.needs_baseline())
        .filter_map(|layer| world.tree_of(&layer.anchor))
        .collect()
}

fn see_projects(layers: &[Layer], world: &SystemFacts) {
    for layer in layers.iter().filter(|layer| layer.needs_baseline()) {
        if !world.session.state().projects.contains(layer.anchor.as_str()) {
            if let Some(root) = world.tree_of(&layer.anchor) {
                writes::see(world, &root);
            }
            world.session.note(|state| _ = state.projects.insert(layer.anchor.to_string()));
        }
    }
}

/// Records what the calls that are still in flight did.
fn stop(event: &Event, layers: &[Layer], world: &SystemFacts) {
    let session = &world.session;
    // Without a prompt the hooks were not there from the start, and a full disk takes no notes.
    let is_incomplete = session.state().turns == 0 || !session.is_writable();
    world.scans.may_have_missed_calls.set(is_incomplete);

    let is_last = event.name == EventName::Stop && !event.background_agents;
    let agent = (!is_last).then(|| world.scans.agent());
    let mut trees = project_trees(layers, world);
    trees.extend(session.state().activity.trees.keys().cloned());
    for root in trees {
        if TreeRecord::of(&root).has_calls(session.id().unwrap_or_default(), agent) {
            session.note(|state| {
                state.activity.note_write(world.scans.agent());
                state.activity.trees.insert(root.clone(), true);
            });
            writes::end_calls(world, &root, agent);
        }
    }
    handover::adopt_removed_trees(layers, world);
    if event.name == EventName::Stop {
        session.note(|state| state.activity.stopped_at = Some(checkpoint::now()));
    }
}
