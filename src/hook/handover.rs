//! Keeps edits pending when their session goes on under a new id, or their working tree is removed.

use std::path::Path;
use std::time::Duration;

use super::turn::project_trees;
use crate::checkpoint::{self, TreeRecord};
use crate::event::Event;
use crate::rules::Layer;
use crate::session::Session;
use crate::system::SystemFacts;

/// The ways to start a session that carry on another's work, perhaps under a new id.
const CONTINUATIONS: [&str; 3] = ["clear", "fork", "resume"];
/// A session that was not seen within this time of a conversation's last response did not hold it.
const MAX_TIME_FROM_RESPONSE: Duration = Duration::from_hours(1);

/// Takes over the untested edits of the session that the one starting with `event` carries on, if any.
pub fn continue_session(event: &Event, layers: &[Layer], world: &SystemFacts) {
    let Some(id) = world.session.id() else { return };
    let source = event.start_source();
    if !CONTINUATIONS.contains(&source) || !world.session.state().activity.trees.is_empty() {
        return;
    }
    let Some(parent_id) = find_parent(event, id, &project_trees(layers, world)) else { return };
    let parent = Session::open(&parent_id);
    parent.note(|state| state.activity.is_cleared = false);
    let activity = parent.state().activity.clone();
    for root in activity.trees.keys() {
        // This scan credits the other session with the calls that it left in flight.
        let _ = world.checkpoint(root);
        if let Err(error) = TreeRecord::of(root).hand_over(&parent_id, id) {
            world.report(format!("the edits from before this session are not verified: {error}"));
        }
    }
    world.scans.invalidate();
    world.session.note(|state| {
        state.activity.clone_from(&activity);
        state.activity.stopped_at = None;
    });
}

/// No host names the parent. It is the session that was just cleared, or else the one that was
/// at work when the conversation had its last response.
fn find_parent(event: &Event, id: &str, trees: &[String]) -> Option<String> {
    let is_clearing = event.start_source() == "clear";
    let idle_seconds = event.idle_seconds();
    let last_response =
        checkpoint::now().saturating_sub_unsigned(idle_seconds.unwrap_or_default().saturating_mul(1000));
    let mut candidates = Vec::new();
    for (other, last_seen) in trees.iter().flat_map(|root| TreeRecord::of(root).sessions()) {
        let activity = Session::open(&other).state().activity.clone();
        let times = [last_seen, activity.stopped_at.unwrap_or(last_seen)];
        let [scanned, stopped] = times.map(|time| Duration::from_millis(time.abs_diff(last_response)));
        let distance = scanned.min(stopped);
        if other != id && (idle_seconds.is_none() || distance <= MAX_TIME_FROM_RESPONSE) {
            candidates.push((!(is_clearing && activity.is_cleared), distance, other));
        }
    }
    candidates.into_iter().min().map(|(_, _, parent)| parent)
}

/// Moves the session's edits from the working trees that are gone to those of its projects.
pub fn adopt_removed_trees(layers: &[Layer], world: &SystemFacts) {
    let session = world.session.id().unwrap_or_default();
    let is_removed = |root: &&String| !Path::new(root).join(".git").exists();
    let removed: Vec<String> =
        world.session.state().activity.written_trees().filter(is_removed).cloned().collect();
    for tree in &removed {
        for root in project_trees(layers, world) {
            let adopted = world.checkpoint(&root).and_then(|checkpoint| match checkpoint {
                Some(checkpoint) => TreeRecord::of(&root).adopt(&checkpoint, session, &TreeRecord::of(tree)),
                None => Ok(()),
            });
            if let Err(error) = adopted {
                world.report(format!("the edits from {tree} are not verified: {error}"));
            }
        }
        world.scans.invalidate();
        world.session.note(|state| _ = state.activity.trees.remove(tree));
    }
}
