//! Adds the calls that may write to the records of their working trees.

use std::collections::BTreeSet;

use super::{Agent, Tracker, real_worktree_root, worktrees};
use crate::checkpoint::{Call, TreeRecord};
use crate::effects::Effects;
use crate::engine::{self, Evaluation};
use crate::event::{Ability, ToolCall};
use crate::mask::mask;
use crate::paths::{self, AbsPath};
use crate::text::{is_known, shorten};

/// How many of a command's operands are tried as paths into other working trees.
const MAX_OPERANDS: usize = 16;
const MAX_SUMMARY_LENGTH: usize = 120;
/// A command is cut to this length before it is masked. This is longer than the summary, so a secret that starts in the
/// summary is still recognised.
const MAX_MASKED_LENGTH: usize = 2_000;

impl Tracker<'_> {
    /// Records the event's writing calls. This happens before they run, or afterwards if their start was not seen.
    pub(super) fn record_calls(&self, evaluation: &Evaluation) -> Vec<String> {
        let session = self.session;
        let mut warnings = Vec::new();
        session.scans.may_have_missed_calls.set(false);
        if !evaluation.may_write || !self.tracks_edits() {
            return warnings;
        }
        // A call that exceeded a limit was not analysed, so assume that it may write anything.
        let is_unanalyzed =
            !evaluation.refusals.is_empty() || evaluation.effects.iter().all(|it| *it == Effects::default());
        let mut all_saved = session.scans.saved.take().into_iter();
        for (tool_call, effects) in self.event.calls.iter().zip(&evaluation.effects) {
            let saved = all_saved.next().unwrap_or_default();
            if !is_unanalyzed && !engine::may_write(tool_call, effects) {
                continue;
            }
            let mut call = self.describe(tool_call, effects);
            call.opaque |= is_unanalyzed;
            let mut trees = self.trees_written_by(&call, effects);
            let project = (!saved.files.is_empty()).then(|| self.undo_root());
            for root in trees.iter().filter(|root| Some(*root) != project.as_ref()) {
                self.record_call(&call, root, &mut warnings);
            }
            if let Some(root) = project {
                self.record_call(
                    &Call { saved: saved.files, saved_bytes: saved.bytes, ..call },
                    &root,
                    &mut warnings,
                );
                if worktrees::exists(&root) {
                    trees.insert(root);
                } else {
                    session.update(|state| _ = state.unscanned_projects.insert(root.clone()));
                }
            }
            let new_trees: Vec<_> = trees.iter().filter(|root| !session.knows_tree(root)).collect();
            session.update(|state| {
                state.activity.record_write(&session.agent);
                state.activity.has_non_git_write |= !only_runs_git(effects);
                state.activity.trees.extend(trees.iter().map(|root| (root.clone(), true)));
            });
            // Scan each new working tree now, before a later call can commit what an unseen call left uncommitted.
            for root in new_trees {
                let _ = session.checkpoint(root);
            }
        }
        warnings
    }

    fn record_call(&self, call: &Call, root: &AbsPath, warnings: &mut Vec<String>) {
        let Self { session, event, .. } = self;
        let agent = if event.runs_in_background() { &Agent::Background } else { &session.agent };
        let has_run = event.name.can(Ability::Output);
        let was_missed = has_run && !session.has_calls(root, Some(agent));
        if !has_run {
            self.start_following(root, warnings);
        } else if !was_missed && !event.ends_batch {
            return;
        }
        let call = Call { opaque: call.opaque || was_missed, ..call.clone() };
        if let Err(error) = TreeRecord::of(root).announce(&agent.to_string(), &call) {
            debug_log!("can't record a call in {root}: {error}");
            // If no state can be written at all, the stop notices that and checks everything.
            if !session.has_calls(root, Some(agent)) && session.is_writable() {
                warnings.push(format!("can't record this call, so its changes are not verified: {error}"));
            }
        }
    }

    fn describe(&self, call: &ToolCall, effects: &Effects) -> Call {
        let mut opaque = call.operations.is_empty()
            || !effects.unparsed.is_empty()
            || effects.commands.iter().any(|command| !command.read_only);
        let mut named = BTreeSet::new();
        for (_, used) in effects.all_paths().filter(|(_, used)| used.changes_a_file()) {
            if used.glob || !is_known(&used.path) {
                opaque = true;
            } else {
                named.insert(self.facts.resolve(&used.path));
            }
        }
        Call {
            session: self.session.id().to_owned(),
            turn: self.session.state().turn_count,
            id: call.id.clone(),
            paths: named.into_iter().collect(),
            opaque,
            summary: summarize(call),
            time: (!self.event.name.can(Ability::Output)).then(|| jiff::Timestamp::now().as_microsecond()),
            ..Call::default()
        }
    }

    fn trees_written_by(&self, call: &Call, effects: &Effects) -> BTreeSet<AbsPath> {
        let mut places = BTreeSet::new();
        for command in effects.commands.iter().filter(|command| !command.read_only) {
            places.insert(command.directory.to_string());
            let operands =
                command.operands.iter().filter(|operand| operand.text.contains('/')).take(MAX_OPERANDS);
            let operands = operands.map(|operand| paths::join(&command.directory, &operand.text));
            places.extend(operands.filter(|path| self.facts.kind(path) != Ok(None)));
        }
        let patterns = effects.all_paths().filter(|(_, used)| used.glob && used.changes_a_file());
        places.extend(patterns.map(|(_, used)| used.path.to_string()));
        if call.opaque && places.is_empty() {
            places.insert(self.event.cwd.to_string());
        }

        let mut trees = BTreeSet::new();
        let mut may_write_anywhere = false;
        for place in &places {
            let root = if is_known(place) { real_worktree_root(place, self.facts) } else { None };
            may_write_anywhere |= root.is_none();
            trees.extend(root);
        }
        if may_write_anywhere {
            trees.extend(self.project_trees());
            trees.extend(Some(self.undo_root()).filter(worktrees::exists));
        }
        // A program that writes in a working tree may also write in the repositories nested inside that tree.
        let mut nested = self.session.known_trees();
        nested.retain(|tree| trees.iter().any(|root| worktrees::is_nested(tree, root)));
        trees.extend(nested);
        trees.extend(call.paths.iter().filter_map(|path| real_worktree_root(path, self.facts)));
        trees.retain(|root| {
            !worktrees::holds_home(root, self.facts)
                || self.project_trees().contains(root)
                || *root == self.undo_root()
        });
        trees
    }
}

pub(super) fn summarize(call: &ToolCall) -> String {
    let Some(text) = call.shell_text() else { return call.name.clone() };
    let masked = mask(&shorten(text, MAX_MASKED_LENGTH)).split_whitespace().collect::<Vec<_>>().join(" ");
    shorten(&masked, MAX_SUMMARY_LENGTH).into_owned()
}

fn only_runs_git(effects: &Effects) -> bool {
    let is_git = |index: usize| effects.commands[index].program == "git";
    let mut writes = effects.all_paths().filter(|(_, used)| used.changes_a_file());
    !effects.commands.is_empty()
        && effects.commands.iter().all(|command| command.read_only || command.program == "git")
        && writes.all(|(command, _)| command.is_some_and(is_git))
}
