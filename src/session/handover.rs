//! Keeps edits pending when their session goes on under a new id, or their working tree is removed.

use std::time::Duration;

use super::{Session, Tracker, worktrees};
use crate::checkpoint::{self, TreeRecord};

/// The `source` values of a session start that continues an earlier session, perhaps under a new id.
const CONTINUATIONS: [&str; 3] = ["clear", "fork", "resume"];
/// A resumed session's parent must have been active within this time of the conversation's last response.
const MAX_TIME_FROM_RESPONSE: Duration = Duration::from_hours(1);

impl Tracker<'_> {
    /// Takes over the untested edits of the session that this one continues, if there is one.
    pub(super) fn continue_parent_session(&self, warnings: &mut Vec<String>) {
        let session = self.session;
        let source = self.event.start_source();
        if !CONTINUATIONS.contains(&source) || !session.known_trees().is_empty() {
            return;
        }
        let Some(parent) = self.find_parent().map(|id| Session::open(&id)) else { return };
        debug_log!("continuing session {}", parent.id());
        parent.update(|state| state.activity.is_cleared = false);
        for root in parent.known_trees() {
            // Scan now, so that changes from the parent's unfinished calls are recorded as the parent's. If the scan
            // fails, the next gate reports that.
            let _ = session.checkpoint(&root);
            if let Err(error) = TreeRecord::of(&root).hand_over(parent.id(), session.id()) {
                warnings.push(format!("the edits from before this session are not verified: {error}"));
            }
        }
        session.invalidate_scans();
        session.update(|state| {
            state.activity.clone_from(&parent.state().activity);
            state.activity.stopped_at = None;
        });
    }

    /// Guesses the parent session, since no host names it. It is the session that was just cleared, or else the one
    /// that was active at the conversation's last response.
    fn find_parent(&self) -> Option<String> {
        let is_clearing = self.event.start_source() == "clear";
        let idle_seconds = self.event.idle_seconds();
        let last_response =
            checkpoint::now().saturating_sub_unsigned(idle_seconds.unwrap_or_default().saturating_mul(1000));
        let mut candidates = Vec::new();
        for (other, last_seen) in self.project_trees().iter().flat_map(|root| TreeRecord::of(root).sessions())
        {
            let activity = Session::open(&other).state().activity.clone();
            let times = [last_seen, activity.stopped_at.unwrap_or(last_seen)];
            let [scanned, stopped] = times.map(|time| Duration::from_millis(time.abs_diff(last_response)));
            let distance = scanned.min(stopped);
            if other != self.session.id() && (idle_seconds.is_none() || distance <= MAX_TIME_FROM_RESPONSE) {
                candidates.push((!(is_clearing && activity.is_cleared), distance, other));
            }
        }
        candidates.into_iter().min().map(|(_, _, parent)| parent)
    }

    /// Moves the session's edits from removed working trees to the working trees of the session's projects.
    pub(super) fn adopt_removed_trees(&self, warnings: &mut Vec<String>) {
        let session = self.session;
        for removed in session.written_trees().iter().filter(|root| !worktrees::exists(root)) {
            for root in self.project_trees() {
                let adopted = session.checkpoint(&root).and_then(|checkpoint| match checkpoint {
                    Some(checkpoint) => {
                        TreeRecord::of(&root).adopt(&checkpoint, session.id(), &TreeRecord::of(removed))
                    }
                    None => Ok(()),
                });
                if let Err(error) = adopted {
                    warnings.push(format!("the edits from {removed} are not verified: {error}"));
                }
            }
            session.invalidate_scans();
            session.update(|state| _ = state.activity.trees.remove(removed));
        }
    }
}
