//! What rules may ask about the current turn, and about how often they have matched.

use std::fs;

use super::Session;
use super::state::Hash;
use crate::checkpoint::TreeRecord;
use crate::git::{self, Edits};
use crate::paths::{self, AbsPath};
use crate::rules::Since;
use crate::store;

/// The edits of a turn are tracked as if a gate of this name had yet to pass them. Real gate names contain colons, so
/// they can't clash.
const TURN_EDITS: &str = "turn";

impl Session {
    /// Saves the prompt of the turn that has just begun. The prompt has its own file, since few hook calls read it.
    pub(super) fn keep_prompt(&self, prompt: &str) {
        self.keep_text("prompt", &format!("{}\n{prompt}", self.state().turn_count));
    }

    /// The person's prompt that began this turn, if it was kept.
    pub fn turn_prompt(&self) -> Option<String> {
        let kept = fs::read_to_string(self.file("prompt")?).ok()?;
        kept.strip_prefix(&format!("{}\n", self.state().turn_count)).map(str::to_owned)
    }

    /// Starts a new turn, so that the edits so far no longer count as this turn's.
    pub(super) fn start_turn_edits(&self) {
        for root in self.known_trees() {
            let Ok(Some(checkpoint)) = self.checkpoint(&root) else { continue };
            let edits = checkpoint.session_edits.pending(TURN_EDITS);
            if !edits.is_empty()
                && let Err(error) = TreeRecord::of(&root).note_pass(self.id(), TURN_EDITS, edits)
            {
                debug_log!("can't record the start of a turn in {root}: {error}");
            }
        }
    }

    /// The session's edits in the working tree at `root` and the repositories inside it, by absolute path.
    pub fn edits_since(&self, root: &AbsPath, since: Since) -> Result<Vec<(String, git::Edit)>, git::Error> {
        let mut all = Vec::new();
        for tree in [root.clone()].into_iter().chain(self.written_trees_inside(root)) {
            if let Some(checkpoint) = self.checkpoint(&tree)? {
                let edits: &Edits = match since {
                    Since::Session => checkpoint.session_edits.all(),
                    Since::Turn => checkpoint.session_edits.pending(TURN_EDITS),
                };
                let edits = checkpoint.in_effect(edits)?.into_iter();
                all.extend(edits.map(|(path, edit)| (paths::join(&tree, &path), edit)));
            }
        }
        Ok(all)
    }

    /// Whether this turn may have changed a file. The answer is true when in doubt.
    pub fn may_have_edited_in_turn(&self) -> bool {
        let is_edited =
            |root: &AbsPath| !self.edits_since(root, Since::Turn).is_ok_and(|edits| edits.is_empty());
        self.known_trees().is_empty() || self.written_trees().iter().any(is_edited)
    }

    /// Counts a match of the rule that `key` names, and returns the new count. `None` if the count can't be saved.
    pub fn count_match(&self, key: &str) -> Option<u32> {
        let counted = self.try_update(|state| {
            let count = state.match_counts.entry(Hash::of(&key)).or_default();
            *count = count.saturating_add(1);
            *count
        });
        counted.ok()
    }

    /// The last message that this agent has from a rule, if its text was kept.
    pub fn last_message(&self, anchor: &str, rule: &str) -> Option<String> {
        let sender = Hash::of(&(&self.agent, anchor, rule));
        let sent = self.state().last_messages.get(&sender)?.clone();
        let kept = fs::read_to_string(self.file(&self.message_extension(anchor, rule))?).ok()?;
        (Hash::of(&kept) == sent).then_some(kept)
    }

    pub fn keep_message(&self, anchor: &str, rule: &str, text: &str) {
        self.keep_text(&self.message_extension(anchor, rule), text);
    }

    fn message_extension(&self, anchor: &str, rule: &str) -> String {
        format!("message-{}", store::key(&format!("{}\0{anchor}\0{rule}", self.agent)))
    }

    fn keep_text(&self, extension: &str, text: &str) {
        if let Some(path) = self.file(extension) {
            store::write_or_log(&path, text.as_bytes());
        }
    }
}
