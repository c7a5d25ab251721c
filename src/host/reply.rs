//! Adapts an answer to what a host supports, so that the host does not silently ignore a part that matters.

use std::fmt::Write;

use serde_json::Value;

use super::adapter::{Capability, Host, HostEvent, Reply};
use super::payload::{Fields, FieldsExt};
use crate::event::{Answer, Decision, Verdict};
use crate::text::shorten;

/// The most bytes of context in one answer. Hosts drop text over 10,000 characters, or move it to a file.
pub const CONTEXT_LIMIT: usize = 9_500;

/// This prefix marks the reason for a refused stop, so that the reason is recognised if it comes back as a prompt.
pub const STOP_MARK: &str = "[rulehook]";

/// The part of `answer` that the host honours on this event. `arguments` is a shell call's input without the command.
pub fn fit(
    host: &Host,
    host_event: &'static HostEvent,
    answer: &Answer,
    arguments: Option<&Fields>,
) -> Reply {
    let mut answer = answer.clone();
    let mut input = None;
    if let Some(command) = answer.rewritten.take().filter(|_| answer.verdict() != Some(Verdict::Deny)) {
        match arguments.filter(|_| host_event.can(Capability::Rewrite)) {
            Some(arguments) => input.insert(arguments.clone()).set("command", command),
            None => answer
                .decide(Verdict::Deny, format!("A rule changes this command. Run this instead: {command}")),
        }
    }
    let decision =
        answer.decision.take().and_then(|decision| fit_decision(host, host_event, decision, &mut answer));
    let refused = decision.as_ref().is_some_and(|decision| decision.verdict == Verdict::Deny);
    let carried =
        |capability, text: String| Some(text).filter(|text| host_event.can(capability) && !text.is_empty());
    Reply {
        host_event,
        decision,
        input: input.filter(|_| !refused).map(Value::Object),
        context: carried(Capability::Inject, join_within(&answer.context, CONTEXT_LIMIT)),
        notice: carried(Capability::Notify, answer.notices.join("\n")),
    }
}

fn fit_decision(
    host: &Host,
    host_event: &HostEvent,
    decision: Decision,
    rest: &mut Answer,
) -> Option<Decision> {
    let Decision { verdict, mut reason } = decision;
    if reason.trim().is_empty() {
        // Some hosts discard a refusal that has no reason.
        reason = format!("rulehook: {verdict}");
    }
    match verdict {
        Verdict::Allow => return host_event.can(Capability::Allow).then_some(Decision { verdict, reason }),
        Verdict::Ask if host_event.can(Capability::Ask) && !rest.is_unattended => {
            return Some(Decision { verdict, reason });
        }
        _ if !host_event.can(Capability::Deny) => {
            let readers =
                if host_event.can(Capability::Inject) { &mut rest.context } else { &mut rest.notices };
            readers.push(reason);
            return None;
        }
        Verdict::Ask if host_event.can(Capability::Ask) => reason.push_str(
            "\nThis needs the user's approval, and prompts are bypassed, so it is refused. \
             Go on without it, and tell the user what you wanted to do.",
        ),
        Verdict::Ask => {
            reason = format!(
                "{reason}\nThis needs the user's approval, and {} can't ask for it here, so it is refused. \
                 Tell the user what you wanted to do.",
                host.title
            );
        }
        Verdict::Deny => {}
    }
    if let Some(id) = &rest.approval_id {
        reason = format!("{reason}\nOnly the user can let it through, with `rulehook allow {id}`.");
    }
    if host_event.event.is_stop() && host.stop_returns_as_prompt {
        reason = format!("{STOP_MARK} {reason}");
    }
    Some(Decision { verdict: Verdict::Deny, reason })
}

/// Joins `pieces` within `limit` bytes. Short ones stay whole, and long ones share what is left.
fn join_within(pieces: &[String], limit: usize) -> String {
    const BETWEEN: &str = "\n\n";
    let mut lengths: Vec<usize> = pieces.iter().map(|piece| piece.len() + BETWEEN.len()).collect();
    lengths.sort_unstable();
    let (mut room, mut each) = (limit, limit);
    for (index, length) in lengths.iter().enumerate() {
        each = room / (lengths.len() - index);
        room -= each.min(*length);
    }
    let cut = pieces.iter().map(|piece| shorten(piece, each.saturating_sub(BETWEEN.len())));
    let joined = cut.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(BETWEEN);
    shorten(&joined, limit).into_owned()
}

/// One line of JSON in ASCII, which no Windows code page can garble.
pub fn encode(fields: Fields) -> String {
    let json = Value::Object(fields).to_string();
    if json.is_ascii() {
        return json;
    }
    json.encode_utf16().fold(String::with_capacity(json.len()), |mut ascii, unit| {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(char::from(byte)),
            // Writing to a string can't fail.
            _ => _ = write!(ascii, "\\u{unit:04x}"),
        }
        ascii
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_piece_does_not_crowd_out_a_short_one() {
        let pieces = ["a".repeat(5000), "short".to_owned(), "é".repeat(5000)];
        let shared = join_within(&pieces, 1000);
        assert!((950..=1000).contains(&shared.len()), "{}", shared.len());
        assert!(shared.contains("a\n\nshort\n\né"));
        assert_eq!(join_within(&pieces, 20_000), pieces.join("\n\n"));
    }

    #[test]
    fn answers_are_ascii_and_read_back_the_same() {
        let fields = Fields::from_iter([("reason".to_owned(), "café 😀 \u{1b}".into())]);
        let line = encode(fields.clone());
        assert!(line.is_ascii());
        assert_eq!(serde_json::from_str::<Fields>(&line).unwrap(), fields);
    }
}
