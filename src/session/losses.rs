//! Tells the user and the model when calls destroyed the user's work, and how to get it back.

use std::collections::BTreeSet;

use super::Tracker;
use crate::checkpoint::Batch;
use crate::event::{Ability, Answer};
use crate::paths::{self, AbsPath};
use crate::text::{printable, shell_quote};

const MAX_NAMED_FILES: usize = 5;
const ADVICE: &str = "If the user did not ask for that, stop and bring it back. Either way, tell them.";

impl Tracker<'_> {
    /// Tells the user about any of their work that the calls destroyed. Call it last, after all the scans for this
    /// event.
    pub fn report_losses(&self, answer: &mut Answer) {
        let mut batches = self.session.scans.batches.take();
        // With no rules at all, still report: the call may have removed the rules along with the work.
        if batches.is_empty() || !(self.session.undo_settings().enabled || self.layers.is_empty()) {
            return;
        }
        let project = self.undo_root();
        batches.sort_by_key(|(root, _)| *root != project);
        let (mut told, mut messages) = (BTreeSet::new(), Vec::new());
        for (root, batch) in &batches {
            let go_there =
                if *root == project { String::new() } else { format!("cd {} && ", shell_quote(root)) };
            messages.extend(lost_files(batch, &project, &go_there, &mut told));
            for dropped in batch.lost_commits() {
                let (what, command) = (dropped.description(), dropped.command());
                messages.push(format!("a call dropped {what}. `{go_there}{command}` brings it back."));
            }
        }
        for message in messages {
            let message = format!("rulehook: {}", printable(&message));
            if self.event.name.can(Ability::Inject) {
                answer.context.push(format!("{message} {ADVICE}"));
            }
            answer.notices.push(message);
        }
    }
}

fn lost_files(
    batch: &Batch,
    project: &AbsPath,
    go_there: &str,
    told: &mut BTreeSet<AbsPath>,
) -> Option<String> {
    let lost =
        batch.changes.iter().filter(|change| change.took_user_work && told.insert(change.path.clone()));
    let lost: Vec<_> = lost.collect();
    let names = lost.iter().map(|change| paths::below(&change.path, project).unwrap_or(&change.path));
    let names = crate::text::listed(names, MAX_NAMED_FILES);
    let command = format!("`{go_there}rulehook undo --call {}`", batch.number);
    let remedy = match lost.iter().filter(|change| !batch.is_kept(change)).count() {
        _ if lost.is_empty() => return None,
        0 => format!("{command} brings it back"),
        missing if missing == lost.len() => "No checkpoint holds it".to_owned(),
        missing => format!("{command} brings back all but {missing} of the files"),
    };
    Some(format!("a call removed uncommitted work that no agent made, in {names}. {remedy}."))
}
