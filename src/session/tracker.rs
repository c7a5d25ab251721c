//! Follows a session's turns, and scans its working trees where a turn begins and ends.

use super::state::Turn;
use super::writes::summarize;
use super::{Agent, Session, real_worktree_root, worktrees};
use crate::checkpoint::{self, Call, TreeRecord};
use crate::engine::{Evaluation, Facts};
use crate::event::{Ability, Event, EventName, Verdict};
use crate::paths::AbsPath;
use crate::rules::{Layer, UndoSettings};
use crate::store;

/// How many of the repositories inside a working tree are followed before any call names them.
const MAX_NESTED_TREES: usize = 8;

/// Updates a session with one event. Each step returns its warnings for the user.
pub struct Tracker<'a> {
    pub session: &'a Session,
    pub event: &'a Event,
    pub layers: &'a [Layer],
    pub facts: &'a dyn Facts,
}

impl Tracker<'_> {
    /// Updates the session at the start of an event. Call it before the rules are evaluated.
    pub fn begin_event(&self) -> Vec<String> {
        let Self { session, event, .. } = self;
        let mut warnings = Vec::new();
        let settings = UndoSettings::of(self.layers, |layer| self.facts.trusts(layer));
        session.scans.settings.set(settings);
        session.scans.needs_baseline.set(self.layers.iter().any(Layer::needs_baseline));
        if self.layers.is_empty() {
            return warnings;
        }
        let is_new_turn = event.name == EventName::UserPromptSubmit && !event.machine_prompt;
        let is_start = event.name == EventName::SessionStart;
        if event.compacted {
            session.update(|state| state.last_messages.clear());
        }
        if is_start {
            store::sweep(|| checkpoint::prune(settings.max_size));
        } else if event.name == EventName::SubagentStart && session.agent != Agent::Main {
            session.update(|state| _ = state.activity.read_only_agents.insert(session.agent.clone()));
        } else if is_new_turn {
            session.update(|state| {
                state.turn = Turn::default();
                state.turn_count += 1;
                state.activity.passed_commands.clear();
            });
            if self.layers.iter().any(Layer::needs_prompt) {
                session.keep_prompt(event.prompt.as_deref().unwrap_or_default());
            }
        }
        if !self.tracks_edits() {
            return warnings;
        }

        if is_start {
            self.continue_parent_session(&mut warnings);
        }
        let is_cleared = event.ends_by_clearing();
        if is_cleared {
            session.update(|state| state.activity.is_cleared = true);
        }
        if is_new_turn || is_cleared || is_start {
            for root in session.known_trees() {
                session.end_calls(&root, Some(&Agent::Main));
            }
            self.end_unscanned_calls(Some(&Agent::Main));
        }
        if is_new_turn {
            session.start_turn_edits();
        }
        if event.name.is_stop() {
            self.end_turn(&mut warnings);
        } else if event.name.can(Ability::Output) {
            self.check_for_missed_calls();
        } else if !session.scans.is_after_calls {
            self.scan_new_projects(&mut warnings);
            if settings.enabled && (is_start || is_new_turn) && worktrees::exists(&self.undo_root()) {
                self.start_following(&self.undo_root(), &mut warnings);
            }
        }
        warnings
    }

    /// Records the calls that have already run. Call it before the rules' actions, which need to see their effects.
    pub fn record_finished_calls(&self, evaluation: &Evaluation) -> Vec<String> {
        if self.event.name.can(Ability::Output) { self.record_calls(evaluation) } else { Vec::new() }
    }

    /// Records the calls that are about to run. Call it after the final verdict, so that a denied call is never
    /// recorded as running.
    pub fn end_event(&self, evaluation: &Evaluation, verdict: Option<Verdict>) -> Vec<String> {
        let Self { session, event, .. } = self;
        let will_run = event.name == EventName::PreToolUse && verdict != Some(Verdict::Deny);
        let warnings = if will_run { self.record_calls(evaluation) } else { Vec::new() };
        if event.name == EventName::PostToolBatch || event.ends_batch {
            let unscanned = session.state().unscanned_projects.clone();
            for root in session.written_trees().into_iter().chain(unscanned) {
                if session.has_calls(&root, Some(&session.agent)) {
                    self.end_batch(&root);
                }
            }
        }
        warnings
    }

    /// Ends the agent's batch of calls at `root`. On a host where each call ends its own batch, parallel calls that are
    /// still running keep their saved files.
    fn end_batch(&self, root: &AbsPath) {
        let Self { session, event, .. } = self;
        let (record, agent) = (TreeRecord::of(root), session.agent.to_string());
        let mut unfinished =
            if event.ends_batch { record.calls_with_saved_files(session.id(), &agent) } else { Vec::new() };
        for ended in &event.calls {
            let is_it =
                |call: &Call| call.id == ended.id && (call.id.is_some() || call.summary == summarize(ended));
            if let Some(position) = unfinished.iter().position(is_it) {
                unfinished.remove(position);
            }
        }
        session.end_calls(root, Some(&session.agent));
        if !session.has_calls(root, Some(&session.agent)) {
            for call in unfinished {
                // Keep only the call's saved files for now. When the call ends, it is recorded again with all that it
                // may have written.
                let _ = record.announce(&agent, &Call { opaque: false, ..call });
            }
        }
    }

    /// Whether undo or some rule needs to know what the session has changed.
    pub(super) fn tracks_edits(&self) -> bool {
        self.session.undo_settings().enabled || self.session.scans.needs_baseline.get()
    }

    /// Ends the calls in the projects that are not repositories.
    fn end_unscanned_calls(&self, agent: Option<&Agent>) {
        let projects = self.session.state().unscanned_projects.clone();
        for root in projects.iter().filter(|root| self.session.has_calls(root, agent)) {
            self.session.end_calls(root, agent);
        }
    }

    /// The working trees of the projects whose rules need to know what the session has changed.
    pub(super) fn project_trees(&self) -> Vec<AbsPath> {
        let layers = self.layers.iter().filter(|layer| layer.needs_baseline());
        layers.filter_map(|layer| real_worktree_root(&layer.anchor, self.facts)).collect()
    }

    fn scan_new_projects(&self, warnings: &mut Vec<String>) {
        for layer in self.layers.iter().filter(|layer| layer.needs_baseline()) {
            if self.session.state().scanned_projects.contains(&layer.anchor) {
                continue;
            }
            if let Some(root) = real_worktree_root(&layer.anchor, self.facts) {
                self.start_following(&root, warnings);
            }
            self.session.update(|state| _ = state.scanned_projects.insert(layer.anchor.clone()));
        }
    }

    /// Makes the session's first scan of the working tree at `root`, and of the repositories inside it.
    pub(super) fn start_following(&self, root: &AbsPath, warnings: &mut Vec<String>) {
        for inner in self.first_scan(root, warnings).iter().take(MAX_NESTED_TREES) {
            self.first_scan(&root.join(inner), warnings);
        }
    }

    /// Scans `root` if it is new to the session, and returns the repositories inside. Otherwise returns none.
    fn first_scan(&self, root: &AbsPath, warnings: &mut Vec<String>) -> Vec<String> {
        if self.session.knows_tree(root) {
            return Vec::new();
        }
        let warning =
            |error: &dyn std::fmt::Display| format!("can't record where this session began: {error}");
        match self.session.checkpoint(root) {
            Ok(Some(checkpoint)) => {
                warnings.extend(checkpoint.unsaved.as_ref().map(|error| warning(error)));
                checkpoint.scan.repositories.clone()
            }
            Ok(None) => Vec::new(),
            Err(error) => {
                warnings.push(warning(&error));
                self.session.update(|state| _ = state.activity.trees.entry(root.clone()).or_default());
                Vec::new()
            }
        }
    }

    /// Notes whether a finished call was never seen to start. This runs early, because a rule may ask what has changed
    /// before the call is recorded.
    fn check_for_missed_calls(&self) {
        let session = self.session;
        let is_missed = self.event.calls.iter().any(|call| !call.read_only)
            && !session.written_trees().iter().any(|root| session.has_calls(root, None));
        session.scans.may_have_missed_calls.set(is_missed);
    }

    /// Handles a stop: ends the calls that are still in flight, and records what they changed.
    fn end_turn(&self, warnings: &mut Vec<String>) {
        let Self { session, event, .. } = self;
        // Some of the session's calls were not recorded if no prompt was seen, as when the hooks were installed in
        // mid-turn, or if state can't be saved.
        let is_incomplete = session.state().turn_count == 0 || !session.is_writable();
        session.scans.may_have_missed_calls.set(is_incomplete);

        let is_last_agent = event.name == EventName::Stop && !event.background_agents;
        let agent = if is_last_agent { None } else { Some(&session.agent) };
        for root in self.project_trees().into_iter().chain(session.known_trees()) {
            if session.has_calls(&root, agent) {
                session.update(|state| {
                    state.activity.record_write(&session.agent);
                    state.activity.trees.insert(root.clone(), true);
                });
                session.end_calls(&root, agent);
            }
        }
        self.end_unscanned_calls(agent);
        self.adopt_removed_trees(warnings);
        if event.name == EventName::Stop {
            session.update(|state| state.activity.stopped_at = Some(checkpoint::now()));
        }
    }
}
