//! Follows a session's turns: where it began, who prompted, and whether anything could have been written.

use crate::engine::Outcome;
use crate::event::{Ability, Event, EventName};
use crate::rules::Layer;
use crate::session::{MAIN_AGENT, Session, Turn};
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
    let is_after_work =
        event.name.can(Ability::Output) || event.name.is_stop() || event.name == EventName::SessionEnd;
    for layer in layers.iter().filter(|layer| layer.needs_baseline() && !is_after_work) {
        if !session.state().projects.contains(&layer.anchor) {
            if let Err(error) = world.record_baseline(&layer.anchor) {
                world.report(format!("can't record where this session began: {error}"));
            }
            session.note(|state| _ = state.projects.insert(layer.anchor.clone()));
        }
    }
}

/// Notes that the turn is no longer one that only read.
pub fn note_writes(event: &Event, outcome: &Outcome, session: &Session) {
    let agents = [MAIN_AGENT, event.agent_id.as_deref().unwrap_or(MAIN_AGENT)];
    if outcome.may_write && agents.iter().any(|agent| session.state().quiet.contains(*agent)) {
        session.note(|state| state.quiet.retain(|agent| !agents.contains(&agent.as_str())));
    }
}
