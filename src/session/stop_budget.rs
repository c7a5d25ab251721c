//! Counts the blocked stops of a turn across all rules, so that the model can always stop in the end.

use std::io;

use super::state::Hash;
use super::{Key, Session};

/// A rule's request to block a stop.
#[derive(Debug)]
pub struct StopRequest<'a> {
    pub rule: &'a str,
    /// If false, the rule blocks each agent only once a turn.
    pub repeats: bool,
    /// The request is turned down once this many stops were blocked in the turn.
    pub max_attempts: u32,
}

impl Session {
    /// Says which `requests` are granted. If any is, the stop counts as one attempt.
    pub fn spend_stop_attempt(&self, requests: &[StopRequest]) -> io::Result<Vec<bool>> {
        self.try_update(|state| {
            let mut granted = Vec::new();
            for request in requests {
                let key = Hash::of(&Key::BlockedStop { rule: request.rule, agent: &self.agent });
                let has_attempts_left = state.turn.blocked_stops < request.max_attempts;
                granted.push(has_attempts_left && (request.repeats || state.turn.seen.insert(key)));
            }
            state.turn.blocked_stops += u32::from(granted.contains(&true));
            granted
        })
    }

    /// How many stops were blocked in this turn.
    pub fn blocked_stops(&self) -> u32 {
        self.state().turn.blocked_stops
    }
}
