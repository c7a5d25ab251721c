//! The diffs of a plan, without secrets.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Action, Checkpoints, Plan};
use crate::engine::{self, MemoryFacts};
use crate::event::{Event, Verdict};
use crate::git::{self, Content};
use crate::mask::mask;
use crate::paths::{self, AbsPath};
use crate::rules::Layer;
use crate::store::dirs;

const MAX_DIFFED_BYTES: u64 = 1 << 20;
const HIDDEN_LINE: &str = "[a line of a secret file]\n";

#[derive(Debug, PartialEq, Eq)]
pub enum Preview {
    /// The hunks of a unified diff, with secrets masked. Empty if only the mode changes.
    Diff(String),
    Secret,
    /// The file is binary, or too large to show.
    Opaque,
}

impl Checkpoints {
    /// A preview for each action that is due. A file is secret if `layers` or the `secrets` pack would stop an agent
    /// from reading it, even if that pack is not in use. A copy of a secret file is secret too, and a secret file's
    /// lines are hidden in every other file.
    pub fn previews(&self, plan: &Plan, layers: &[Layer]) -> Vec<Option<Preview>> {
        let pack = Layer::from_text("use = ['secrets']", &self.root).ok();
        let home = dirs::home().map(|home| paths::from_native(&home)).unwrap_or_default();
        let facts = MemoryFacts::new(&home);
        let is_secret = |path: &AbsPath| {
            let event = Event::sample_call("Read", json!({"file_path": path}), &self.root);
            let stops = |layers| engine::evaluate(layers, &event, &facts).verdict() >= Some(Verdict::Ask);
            pack.is_none() || stops(pack.as_slice()) || stops(layers)
        };
        let changes = self.batches.iter().flat_map(|batch| &batch.changes);
        let recorded =
            changes.flat_map(|it| it.before.iter().chain(&it.after).map(|file| (&it.path, file.id())));
        let scanned: Vec<_> = self.scan.uncommitted().map(|(path, it)| (self.root.join(path), it)).collect();
        let known: BTreeSet<_> = recorded
            .chain(scanned.iter().map(|(path, version)| (path, git::Objects::file_name(version))))
            .collect();

        let mut secret_lines = BTreeSet::new();
        let on_disk = plan.actions.iter().map(|it| &it.path).chain(scanned.iter().map(|(path, _)| path));
        let current = on_disk.filter(|path| is_secret(path)).filter_map(Content::at);
        let secret_actions = plan.actions.iter().filter(|action| is_secret(&action.path));
        let restored = secret_actions.filter_map(|it| self.content(&it.path, it.target.as_ref()?));
        for text in current.chain(restored).filter_map(|content| as_text(&content)) {
            let masked = mask(&text);
            let lines = text.lines().chain(masked.lines()).filter(|it| it.contains(char::is_alphanumeric));
            secret_lines.extend(lines.map(|line| line.trim().to_owned()));
        }

        let preview = |action: &Action| {
            let current = self.current(&action.path).ok().flatten();
            let ids: Vec<_> = current.iter().chain(&action.target).map(git::FileState::id).collect();
            let copies = known.iter().filter(|(_, id)| ids.contains(id)).map(|(path, _)| *path);
            if copies.chain([&action.path]).any(is_secret) {
                Preview::Secret
            } else {
                self.diff(action, &secret_lines)
            }
        };
        plan.actions.iter().map(|action| action.is_due().then(|| preview(action))).collect()
    }

    fn diff(&self, action: &Action, secret_lines: &BTreeSet<String>) -> Preview {
        let text = |content: Option<Content>| {
            let Some(content) = content else { return Some(String::new()) };
            let text = as_text(&content)?;
            // A secret is masked in the whole text, since a hunk may lack the line that marks it as one.
            let masked = mask(&text);
            let lines = masked.split_inclusive('\n');
            Some(
                lines
                    .map(|line| if secret_lines.contains(line.trim()) { HIDDEN_LINE } else { line })
                    .collect(),
            )
        };
        let target = match &action.target {
            Some(file) => self.content(&action.path, file).and_then(|content| text(Some(content))),
            None => text(None),
        };
        let texts = text(Content::at(&action.path)).zip(target);
        texts.and_then(|(old, new)| git::hunks(&old, &new)).map_or(Preview::Opaque, Preview::Diff)
    }
}

/// Returns `None` if the content is binary, too large to show, or can't be read.
fn as_text(content: &Content) -> Option<String> {
    let bytes = (content.size() <= MAX_DIFFED_BYTES).then(|| content.read().ok())??;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
