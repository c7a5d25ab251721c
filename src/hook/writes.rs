//! Tells each working tree's record of the calls that may write in it, and scans it when they end.

use std::collections::BTreeSet;

use super::turn;
use crate::checkpoint::{Call, TreeRecord};
use crate::effects::Effects;
use crate::engine::{self, Evaluation, Facts};
use crate::event::{Ability, Event, EventName, ToolCall};
use crate::paths;
use crate::rules::Layer;
use crate::system::SystemFacts;
use crate::text::is_known;

/// A command that runs on after its call is in flight under this name, until the agent stops.
const BACKGROUND: &str = "\0background";
/// So many of the repositories inside a working tree are followed before any call names them.
const MAX_NESTED_TREES: usize = 8;
/// So many of a command's operands are tried as paths into other working trees.
const MAX_OPERANDS: usize = 16;

/// Makes the session's first scan of the working tree at `root`, and of the repositories inside it.
pub fn see(world: &SystemFacts, root: &str) {
    for inner in see_one(world, root).iter().take(MAX_NESTED_TREES) {
        see_one(world, &paths::join(root, inner));
    }
}

/// Gives the repositories inside the working tree, if it is new to the session.
fn see_one(world: &SystemFacts, root: &str) -> Vec<String> {
    if world.session.state().activity.trees.contains_key(root) {
        return Vec::new();
    }
    let fault = |error: &dyn std::fmt::Display| {
        world.report(format!("can't record where this session began: {error}"))
    };
    match world.checkpoint(root) {
        Ok(Some(checkpoint)) => {
            checkpoint.unsaved.iter().for_each(|error| fault(error));
            checkpoint.scan.repositories.clone()
        }
        Ok(None) => Vec::new(),
        Err(error) => {
            fault(&error);
            world.session.note(|state| _ = state.activity.trees.entry(root.to_owned()).or_default());
            Vec::new()
        }
    }
}

/// Notes the calls of `event` that may write: before they run, or afterwards if that was missed.
pub fn announce(event: &Event, outcome: &Evaluation, layers: &[Layer], world: &SystemFacts) {
    let is_over = event.name.can(Ability::Output);
    if !(is_over || event.name == EventName::PreToolUse) {
        return;
    }
    world.scans.may_have_missed_calls.set(false);
    if !outcome.may_write || !turn::is_recorded(layers) {
        return;
    }
    let session = world.session.id().unwrap_or_default();
    let in_background = event.runs_in_background();
    let agent = if in_background { BACKGROUND } else { world.scans.agent() };
    for (tool_call, effects) in event.calls.iter().zip(&outcome.effects) {
        // A call past a limit has no known effects.
        let is_unread = !outcome.refusals.is_empty();
        if !is_unread && !engine::may_write(tool_call, effects) {
            continue;
        }
        let mut call = describe(tool_call, effects, world);
        call.opaque |= is_unread;
        let trees = trees_of(&call, effects, &event.cwd, layers, world);
        for root in &trees {
            let record = TreeRecord::of(root);
            let was_missed = is_over && !record.has_calls(session, Some(agent));
            if !is_over {
                see(world, root);
            } else if !was_missed && !event.ends_batch {
                continue;
            }
            if let Err(error) =
                record.announce(agent, &Call { opaque: call.opaque || was_missed, ..call.clone() })
                && !record.has_calls(session, Some(agent))
                && world.session.is_writable()
            {
                world.report(format!("can't record this call, so its changes are not verified: {error}"));
            }
        }
        let mut unseen = trees.clone();
        unseen.retain(|root| !world.session.state().activity.trees.contains_key(root));
        let is_only_git = is_only_git(effects);
        world.session.note(|state| {
            state.activity.note_write(world.scans.agent());
            state.activity.has_left_git |= !is_only_git;
            state.activity.trees.extend(trees.iter().map(|root| (root.clone(), true)));
        });
        // What the missed call left uncommitted is recorded before a later one can commit it.
        unseen.iter().for_each(|root| _ = world.checkpoint(root));
    }
}

/// Prepares for a rule that asks what has changed before the calls of `event` can be announced.
pub fn check_for_missed_calls(event: &Event, world: &SystemFacts) {
    let is_announced = || {
        let session = world.session.id().unwrap_or_default();
        let state = world.session.state();
        state.activity.written_trees().any(|root| TreeRecord::of(root).has_calls(session, None))
    };
    world.scans.may_have_missed_calls.set(event.calls.iter().any(|call| !call.read_only) && !is_announced());
}

/// Records what a batch of calls did, if `event` ends one.
pub fn end_batch(event: &Event, world: &SystemFacts) {
    if event.name != EventName::PostToolBatch && !event.ends_batch {
        return;
    }
    let agent = Some(world.scans.agent());
    let trees: Vec<String> = world.session.state().activity.written_trees().cloned().collect();
    for root in trees {
        if TreeRecord::of(&root).has_calls(world.session.id().unwrap_or_default(), agent) {
            end_calls(world, &root, agent);
        }
    }
}

/// Scans the working tree at `root`, and ends the calls of `agent` there, or else all of the session's.
/// If the scan fails they stay in flight, and a gate reports the failure.
pub fn end_calls(world: &SystemFacts, root: &str, agent: Option<&str>) {
    if world.checkpoint(root).is_ok_and(|checkpoint| checkpoint.is_none_or(|it| it.unsaved.is_none())) {
        TreeRecord::of(root).end_calls(world.session.id().unwrap_or_default(), agent);
    }
}

fn is_only_git(effects: &Effects) -> bool {
    let is_git = |index: usize| effects.commands[index].program == "git";
    let mut writes = effects.all_paths().filter(|(_, used)| engine::changes_a_file(used));
    !effects.commands.is_empty()
        && effects.commands.iter().all(|command| command.read_only || command.program == "git")
        && writes.all(|(command, _)| command.is_some_and(is_git))
}

fn describe(call: &ToolCall, effects: &Effects, world: &SystemFacts) -> Call {
    let mut opaque = call.operations.is_empty()
        || !effects.unparsed.is_empty()
        || effects.commands.iter().any(|command| !command.read_only);
    let mut named = BTreeSet::new();
    for (_, used) in effects.all_paths().filter(|(_, used)| engine::changes_a_file(used)) {
        if used.glob || !is_known(&used.path) {
            opaque = true;
        } else {
            named.insert(world.resolve(&used.path));
        }
    }
    Call {
        session: world.session.id().unwrap_or_default().to_owned(),
        turn: world.session.state().turns,
        id: call.id.clone(),
        paths: named.into_iter().collect(),
        opaque,
    }
}

/// The working trees that `call` may write in.
fn trees_of(
    call: &Call,
    effects: &Effects,
    cwd: &str,
    layers: &[Layer],
    world: &SystemFacts,
) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    for command in effects.commands.iter().filter(|command| !command.read_only) {
        places.insert(command.directory.to_string());
        let operands =
            command.operands.iter().filter(|operand| operand.text.contains('/')).take(MAX_OPERANDS);
        let operands = operands.map(|operand| paths::join(&command.directory, &operand.text));
        places.extend(operands.filter(|path| world.kind(path).is_some()));
    }
    let patterns = effects.all_paths().filter(|(_, used)| used.glob && engine::changes_a_file(used));
    places.extend(patterns.map(|(_, used)| used.path.to_string()));
    if call.opaque && places.is_empty() {
        places.insert(cwd.to_owned());
    }

    let mut trees = BTreeSet::new();
    let mut is_anywhere = false;
    for place in &places {
        match Some(place).filter(|place| is_known(place)).and_then(|place| world.tree_of(place)) {
            Some(root) => _ = trees.insert(root),
            None => is_anywhere = true,
        }
    }
    if is_anywhere {
        trees.extend(turn::project_trees(layers, world));
    }
    // A program may write in the repositories inside its own, too.
    let inner: Vec<String> = (world.session.state().activity.trees.keys())
        .filter(|tree| trees.iter().any(|root| SystemFacts::is_nested(tree, root)))
        .cloned()
        .collect();
    trees.extend(inner);
    trees.extend(call.paths.iter().filter_map(|path| world.tree_of(path)));
    // A repository of dotfiles holds the whole home, and is no project unless the rules are its own.
    trees.retain(|root| {
        paths::below(world.home(), root).is_none() || turn::project_trees(layers, world).contains(root)
    });
    trees
}
