//! Follows a session's turns: where it began, who prompted, and whether anything could have been written.

use crate::engine::Outcome;
use crate::event::{Ability, Event, EventName};
use crate::rules::Layer;
use crate::session::{MAIN_AGENT, Turn};
use crate::store;
use crate::world::World;

/// Brings the session up to date with `event`, before that is judged.
pub fn begin(event: &mut Event, layers: &[Layer], world: &World) {
    let session = &world.session;
    if event.compacted {
        session.note(|state| state.said.clear());
    }
    match event.name {
        EventName::SessionStart => store::sweep(),
        EventName::SubagentStart => session.note(|state| state.quiet.extend(event.agent_id.clone())),
        EventName::UserPromptSubmit if !event.machine_prompt => session.note(|state| {
            state.turn = Turn::default();
            state.quiet = [MAIN_AGENT.to_owned()].into();
        }),
        // Rules on prompts are about what people type.
        EventName::UserPromptSubmit => event.prompt = None,
        _ => {}
    }
    if !is_after_work(event) {
        record_baselines(layers, world, false);
    }
}

/// Notes that the turn is no longer one that only read.
pub fn note_writes(event: &Event, outcome: &Outcome, layers: &[Layer], world: &World) {
    if !outcome.may_write {
        return;
    }
    let session = &world.session;
    let agents = [MAIN_AGENT, event.agent_id.as_deref().unwrap_or(MAIN_AGENT)];
    if agents.iter().any(|agent| session.state().quiet.contains(*agent)) {
        session.note(|state| state.quiet.retain(|agent| !agents.contains(&agent.as_str())));
    }
    if is_after_work(event) {
        record_baselines(layers, world, true);
    }
}

fn is_after_work(event: &Event) -> bool {
    event.name.can(Ability::Output) || event.name.is_stop() || event.name == EventName::SessionEnd
}

fn record_baselines(layers: &[Layer], world: &World, has_worked: bool) {
    for layer in layers.iter().filter(|layer| layer.needs_baseline()) {
        if !world.session.state().projects.contains(&layer.anchor) {
            if let Err(error) = world.record_baseline(&layer.anchor, has_worked) {
                world.report(format!("can't record where this session began: {error}"));
            }
            world.session.note(|state| _ = state.projects.insert(layer.anchor.clone()));
        }
    }
}
