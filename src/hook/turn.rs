//! Follows a session's turns, and scans its working trees where one begins and ends.

use super::writes;
use crate::checkpoint::{self, TreeRecord};
use crate::event::{Ability, Event, EventName};
use crate::rules::Layer;
use crate::session::{MAIN_AGENT, Session, Turn};
use crate::store;
use crate::system::SystemFacts;

/// The ways to start a session that carry on another's work, perhaps under a new id.
const CONTINUATIONS: [&str; 3] = ["clear", "fork", "resume"];

/// Brings the session up to date with `event`, before that is judged.
pub fn begin(event: &mut Event, layers: &[Layer], world: &SystemFacts) {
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
        // Rules on prompts are about what people type.
        EventName::UserPromptSubmit => event.prompt = None,
        _ => {}
    }
    if !is_recorded(layers) {
        return;
    }
    let detail = |name: &str| event.payload[name].as_str().unwrap_or_default();
    if event.name == EventName::SessionStart && CONTINUATIONS.contains(&detail("source")) {
        continue_latest_session(layers, world);
    }
    // The session that follows a clearing takes over from the one that was seen last.
    let is_cleared = event.name == EventName::SessionEnd && detail("reason") == "clear";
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
        if !world.session.state().projects.contains(&layer.anchor) {
            if let Some(root) = world.tree_of(&layer.anchor) {
                writes::see(world, &root);
            }
            world.session.note(|state| _ = state.projects.insert(layer.anchor.clone()));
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
}

/// Takes over the untested edits of the session that this one carries on. No host names it.
fn continue_latest_session(layers: &[Layer], world: &SystemFacts) {
    let Some(id) = world.session.id().filter(|_| world.session.state().activity.trees.is_empty()) else {
        return;
    };
    let trees = project_trees(layers, world);
    let Some(parent) = trees.iter().find_map(|root| TreeRecord::of(root).latest_session_but(id)) else {
        return;
    };
    let parent_state = Session::open(&parent).state().clone();
    for root in parent_state.activity.trees.keys() {
        // This scan credits the other session with the calls that it left in flight.
        let _ = world.checkpoint(root);
        if let Err(error) = TreeRecord::of(root).hand_over(&parent, id) {
            world.report(format!("the edits from before this session are not verified: {error}"));
        }
    }
    world.scans.invalidate();
    world.session.note(|state| state.activity.clone_from(&parent_state.activity));
}
