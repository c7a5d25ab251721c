//! The diffs of a plan, without secrets.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Action, Checkpoints, Plan};
use crate::engine::{self, EmptyFacts};
use crate::event::{Event, Verdict};
use crate::git::{self, Content};
use crate::mask::mask;
use crate::paths::{self, AbsPath};
use crate::rules::Layer;
use crate::store::dirs;

const MAX_DIFFED_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Preview {
    /// The hunks of a unified diff, with secrets masked. Empty if only the mode changes.
    Diff(String),
    Secret,
    /// It is binary, or too large to show.
    Opaque,
}

impl Checkpoints {
    /// A preview for each action that is due. A file is secret if the `secrets` pack, whether or not it is
    /// in use, or one of `layers` would stop an agent from reading it. So is a copy of it.
    pub fn previews(&self, plan: &Plan, layers: &[Layer]) -> Vec<Option<Preview>> {
        let pack = Layer::from_text("use = ['secrets']", &self.root).ok();
        let home = dirs::home().map(|home| paths::from_native(&home)).unwrap_or_default();
        let facts = EmptyFacts::new(&home);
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

        let preview = |action: &Action| {
            let current = self.current(&action.path).ok().flatten();
            let ids: Vec<_> = current.iter().chain(&action.target).map(git::FileState::id).collect();
            let copies = known.iter().filter(|(_, id)| ids.contains(id)).map(|(path, _)| *path);
            if copies.chain([&action.path]).any(is_secret) { Preview::Secret } else { self.diff(action) }
        };
        plan.actions.iter().map(|action| action.is_due().then(|| preview(action))).collect()
    }

    fn diff(&self, action: &Action) -> Preview {
        let text = |content: Option<Content>| {
            let Some(content) = content else { return Some(String::new()) };
            let bytes = (content.size() <= MAX_DIFFED_BYTES).then(|| content.read().ok())??;
            // A secret is masked in the whole text, since a hunk may lack the line that marks it as one.
            (!bytes.contains(&0)).then(|| mask(&String::from_utf8_lossy(&bytes)).into_owned())
        };
        let target = match &action.target {
            Some(file) => self.content(&action.path, file).and_then(|content| text(Some(content))),
            None => text(None),
        };
        let texts = text(Content::at(&action.path)).zip(target);
        texts.and_then(|(old, new)| git::hunks(&old, &new)).map_or(Preview::Opaque, Preview::Diff)
    }
}
