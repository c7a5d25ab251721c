//! Answers an event only once, even if the host's settings register rulehook for that event more than once.

use std::fs;

use crate::event::Answer;
use crate::host::Request;
use crate::host_config::{self, Overlap};
use crate::{session, store};

/// Calls `respond`, unless another registration of rulehook has answered this event or will answer it.
pub fn answer_once(
    request: &mut Request,
    payload: &[u8],
    respond: impl FnOnce(&mut Request) -> Answer,
) -> Answer {
    let marker = match host_config::overlap(request) {
        Overlap::Superseded => return Answer::default(),
        Overlap::Identical => session::delivery_marker(payload),
        Overlap::None => None,
    };
    let Some(marker) = marker else { return respond(request) };
    if fs::remove_file(&marker).is_ok() {
        return Answer::default();
    }
    let is_stop = request.event.as_ref().is_some_and(|event| event.name.is_stop());
    let answer = respond(request);
    // Give a verdict or a rewrite even for a duplicate. Two identical calls in one batch look the same as one call that
    // was delivered twice.
    let objects = answer.decision.is_some() || answer.rewritten.is_some();
    if is_stop || !objects {
        store::write_or_log(&marker, b"");
    }
    answer
}
