//! Takes secrets and bulk out of a record before it reaches the disk.

use std::borrow::Cow;

use serde_json::Value;

use super::record::{LoggedCall, LoggedHit, Record};
use crate::action_result::ActionResult;
use crate::mask::{is_secret_name, mask};

/// Bytes kept of a name, an id or a path.
const MAX_NAME_BYTES: usize = 1 << 10;
/// Bytes kept of a prompt, a message, a rule's source or the text of a call that matched no rule.
const MAX_TEXT_BYTES: usize = 4 << 10;
/// Bytes kept of the text of a call that `explain` may be asked to underline.
const MAX_MATCHED_TEXT_BYTES: usize = 64 << 10;
/// Items kept of a list.
const MAX_ITEMS: usize = 100;
/// Masking looks this many bytes past a cut, so that it still recognises a secret that the cut would split.
const LOOKAHEAD: usize = 1 << 10;

/// The input fields in which tools carry what a file holds. They are never stored.
const FILE_CONTENT: &[&str] = &[
    "content",
    "contents",
    "file_text",
    "new_source",
    "new_str",
    "new_string",
    "old_str",
    "old_string",
    "patch",
];

/// The prefix of the lines in a patch that name its files. All other lines are file contents.
const PATCH_HEADING: &str = "*** ";

impl Record {
    /// Masks secrets and cuts long texts. The struct is destructured in full, so that adding a field is a compile error
    /// until it is handled here.
    pub(super) fn redact(&mut self) {
        let Self {
            unattended: _,
            may_write: _,
            v: _,
            id: _,
            time: _,
            micros: _,
            background: _,
            verdict,
            host,
            event,
            session,
            agent,
            mode,
            cwd,
            project,
            calls,
            prompt,
            reason,
            rewritten,
            notices,
            hits,
            observed,
        } = self;
        clean_all(
            [host, event, session, cwd].into_iter().chain(agent).chain(mode).chain(project),
            MAX_NAME_BYTES,
        );
        clean_all(prompt.iter_mut().chain(reason).chain(rewritten), MAX_TEXT_BYTES);
        clean_list(notices, MAX_TEXT_BYTES);
        calls.truncate(MAX_ITEMS);
        let room = if verdict.is_none() && hits.is_empty() && observed.is_empty() {
            MAX_TEXT_BYTES
        } else {
            MAX_MATCHED_TEXT_BYTES
        };
        let each = (room / calls.len().max(1)).max(MAX_NAME_BYTES);
        for call in calls {
            call.redact(each);
        }
        hits.truncate(MAX_ITEMS);
        observed.truncate(MAX_ITEMS);
        for hit in hits.iter_mut().chain(observed) {
            hit.redact();
        }
    }
}

impl LoggedCall {
    fn redact(&mut self, limit: usize) {
        let Self { tool, id, input, cut } = self;
        clean_all([tool].into_iter().chain(id), MAX_NAME_BYTES);
        let mut cleaner = InputCleaner { limit, room: 4 * limit, cut };
        cleaner.clean(input, false);
    }
}

impl LoggedHit {
    fn redact(&mut self) {
        let Self {
            approved: _,
            rule,
            action,
            file,
            source,
            spans,
            path,
            result,
            line: _,
            uncertain: _,
            call: _,
            micros: _,
        } = self;
        clean_all([rule, action, file].into_iter().chain(path), MAX_NAME_BYTES);
        clean(source, MAX_TEXT_BYTES);
        spans.truncate(MAX_ITEMS);
        if let Some(ActionResult { status: _, timed_out: _, detail, changed, ran, failed }) = result {
            clean(detail, MAX_TEXT_BYTES);
            for list in [changed, ran, failed] {
                clean_list(list, MAX_NAME_BYTES);
            }
        }
    }
}

/// Masks the secrets in a tool's input and limits its size, whatever JSON shape the input has.
struct InputCleaner<'a> {
    /// Bytes kept of one string.
    limit: usize,
    /// Bytes left for the whole input.
    room: usize,
    cut: &'a mut bool,
}

impl InputCleaner<'_> {
    fn clean(&mut self, value: &mut Value, secret: bool) {
        match value {
            Value::Number(_) if secret => *value = "*".into(),
            Value::String(text) => {
                if secret {
                    *text = "*".repeat(text.len());
                }
                if text.starts_with(PATCH_HEADING) {
                    *text =
                        text.split_inclusive('\n').filter(|line| line.starts_with(PATCH_HEADING)).collect();
                    *self.cut = true;
                }
                *self.cut |= clean(text, self.limit);
                self.room = self.room.saturating_sub(text.len());
            }
            Value::Array(items) => items.retain_mut(|item| self.keeps("", item, secret)),
            Value::Object(fields) => fields.retain(|name, field| self.keeps(name, field, secret)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn keeps(&mut self, name: &str, value: &mut Value, secret: bool) -> bool {
        const PUNCTUATION: usize = 16;
        let fits = self.room.checked_sub(name.len() + PUNCTUATION).filter(|_| mask(name) == name);
        let Some(room) = fits else {
            *self.cut = true;
            return false;
        };
        self.room = room;
        match value {
            Value::String(text) if FILE_CONTENT.contains(&name) => {
                *self.cut |= !std::mem::take(text).is_empty();
            }
            _ => self.clean(value, secret || is_secret_name(name)),
        }
        true
    }
}

/// Masks `text` and keeps its first `limit` bytes. Byte offsets stay valid. Returns whether it was cut.
fn clean(text: &mut String, limit: usize) -> bool {
    let cut = text.len() > limit;
    text.truncate(text.floor_char_boundary(limit + LOOKAHEAD));
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
    text.truncate(text.floor_char_boundary(limit));
    cut
}

fn clean_all<'a>(texts: impl Iterator<Item = &'a mut String>, limit: usize) {
    for text in texts {
        clean(text, limit);
    }
}

fn clean_list(list: &mut Vec<String>, limit: usize) {
    if let dropped @ 1.. = list.len().saturating_sub(MAX_ITEMS) {
        list.truncate(MAX_ITEMS);
        list.push(format!("and {dropped} more"));
    }
    clean_all(list.iter_mut(), limit);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redacted(input: Value) -> LoggedCall {
        let mut record =
            Record { calls: vec![LoggedCall { input, ..LoggedCall::default() }], ..Record::new() };
        record.redact();
        record.calls.remove(0)
    }

    #[test]
    fn a_small_input_is_kept_whole() {
        let input = json!({"command": "cargo test", "timeout": 5, "flags": [true, null]});
        assert_eq!(redacted(input.clone()), LoggedCall { input, ..LoggedCall::default() });
    }

    #[test]
    fn file_contents_are_dropped_at_any_depth() {
        let call = redacted(json!({"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]}));
        assert_eq!(call.input, json!({"file_path": "a", "edits": [{"old_string": "", "new_string": ""}]}));
        assert!(call.cut);
    }

    #[test]
    fn a_patch_keeps_only_the_names_of_its_files() {
        let call = redacted(json!({"command": "*** Begin Patch\n*** Add File: a\n+private\n*** End Patch"}));
        assert_eq!(call.input["command"], "*** Begin Patch\n*** Add File: a\n*** End Patch");
    }

    #[test]
    fn a_field_with_a_secret_name_is_masked_whatever_it_holds() {
        let call = redacted(json!({"user": "dev", "password": 1234, "credentials": {"a": ["xyz"]}}));
        assert_eq!(call.input, json!({"user": "dev", "password": "*", "credentials": {"a": ["***"]}}));
    }

    #[test]
    fn a_secret_across_the_cut_is_still_masked() {
        let command = format!("{} https://dev:hunter2hunter2@example.com", "x".repeat(MAX_TEXT_BYTES - 20));
        let call = redacted(json!({"command": command}));
        assert!(call.cut && call.input["command"].as_str().unwrap().ends_with("dev:*******"));
    }

    #[test]
    fn a_huge_input_of_any_shape_is_bounded() {
        let wide: serde_json::Map<_, _> = (0..50_000).map(|n| (n.to_string(), json!(n))).collect();
        for input in [json!("é".repeat(1 << 20)), json!(vec![[0; 10]; 50_000]), wide.into()] {
            let call = redacted(input);
            assert!(call.cut && call.input.to_string().len() < 5 * MAX_TEXT_BYTES);
        }
    }
}
