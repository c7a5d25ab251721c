//! The working trees that a gate checks, and the session's untested edits in each.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use crate::checkpoint::Checkpoint;
use crate::engine::Facts;
use crate::execute::RuleRun;
use crate::git::{self, Baseline, Change, Edits};
use crate::paths::{self, RepoPath};
use crate::rules::{Check, Scope};
use crate::text::is_known;

/// One place to run a gate's check.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The working tree's top directory; none outside a repository.
    pub root: Option<String>,
    /// What stands for the directory of the rules there.
    pub anchor: String,
    /// It lies inside another target, which is given its changes too.
    pub is_nested: bool,
}

/// A working tree with a session's untested edits, those in the repositories inside it included.
pub struct Pending {
    pub checkpoint: Rc<Checkpoint>,
    pub baseline: Baseline,
    pub changes: Vec<Change>,
    /// The edits behind the changes, for each working tree.
    pub edits: Vec<(String, Edits)>,
    /// The files that were written, and whose changes can't be seen.
    pub unfollowed: Vec<String>,
}

impl RuleRun<'_> {
    /// Where to run `check`: at a stop wherever the session wrote, and before a call where that acts.
    pub(super) fn targets(&self, check: &Check) -> BTreeSet<Target> {
        let world = self.stage.world;
        let anchor = world.resolve(&self.layer.anchor);
        let home = world.tree_of(&anchor);
        let runs_tests = matches!(check, Check::AffectedTests(_));
        let whole =
            |root: &String, is_nested| Target { root: Some(root.clone()), anchor: root.clone(), is_nested };

        let mut targets = BTreeSet::new();
        for tree in self.trees_at_work() {
            let mut around = std::iter::successors(Some(tree.clone()), |inner| {
                world.tree_of(&paths::from_native(Path::new(inner).parent()?))
            });
            let checkout = home.as_ref().and_then(|home| {
                let root = around.find(|root| git::is_same_repository(Path::new(root), Path::new(home)))?;
                Some((paths::tidy(&paths::join(&root, paths::below(&anchor, home)?)), root))
            });
            if let Some((anchor, root)) = checkout {
                targets.extend((runs_tests && root != tree).then(|| whole(&tree, true)));
                targets.insert(Target { root: Some(root), anchor, is_nested: false });
            } else if self.layer.scope == Scope::User
                || (runs_tests && paths::below(&tree, &anchor).is_some())
            {
                targets.insert(whole(&tree, false));
            }
        }
        if targets.is_empty() || (home.is_some() && world.scans.may_have_missed_calls.get()) {
            targets.insert(Target { root: home, anchor, is_nested: false });
        }
        targets
    }

    fn trees_at_work(&self) -> Vec<String> {
        let world = self.stage.world;
        if self.stage.event.name.is_stop() {
            let exists = |root: &&String| Path::new(root).join(".git").exists();
            return world.session.state().activity.written_trees().filter(exists).cloned().collect();
        }
        let places = self.hit.matches.iter().map(|found| {
            let command = || self.stage.outcome.effects.get(found.call?)?.commands.get(found.command?);
            let place = command()
                .map(|it| it.directory.as_str())
                .or(found.path.as_ref().map(|(_, path)| path.as_str()));
            place.filter(|place| is_known(place)).unwrap_or(&self.layer.anchor)
        });
        places.filter_map(|place| world.tree_of(place)).collect()
    }

    /// The edits at `target` that this gate has yet to pass. None outside a repository.
    pub(super) fn pending(&self, target: &Target) -> Result<Option<Pending>, git::Error> {
        let Some(root) = &target.root else { return Ok(None) };
        let Some(mut outer) = self.pending_in(root)? else { return Ok(None) };
        for tree in self.stage.world.written_trees_inside(root) {
            let (Some(directory), Some(inner)) = (paths::below(&tree, root), self.pending_in(&tree)?) else {
                continue;
            };
            outer.unfollowed.extend(inner.unfollowed.iter().map(|path| format!("{directory}/{path}")));
            outer.edits.extend(inner.edits);
            if !inner.changes.is_empty() {
                outer.baseline.nest(directory, inner.baseline);
                outer.changes.retain(|change| change.path != directory);
                let moved =
                    |change: Change| Change { path: RepoPath::new(directory).join(&change.path), ..change };
                outer.changes.extend(inner.changes.into_iter().map(moved));
            }
        }
        outer.changes.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Some(outer))
    }

    fn pending_in(&self, root: &str) -> Result<Option<Pending>, git::Error> {
        let Some(checkpoint) = self.stage.world.checkpoint(root)? else { return Ok(None) };
        let edits = checkpoint.in_effect(checkpoint.session_edits.pending(&self.gate_name()))?;
        Ok(Some(Pending {
            baseline: checkpoint.baseline(&edits),
            changes: edits.iter().map(|(path, edit)| Change::new(path, edit)).collect(),
            edits: vec![(root.to_owned(), edits)],
            unfollowed: checkpoint.session_edits.unfollowed.iter().cloned().collect(),
            checkpoint,
        }))
    }

    /// Names this gate in a record. It is the same in every working tree of a repository.
    pub(super) fn gate_name(&self) -> String {
        let anchor = self.stage.world.resolve(&self.layer.anchor);
        let root = self.stage.world.tree_of(&anchor).unwrap_or_default();
        let place = paths::below(&anchor, &root).unwrap_or_default();
        let scope = if self.layer.scope == Scope::User { "user" } else { "project" };
        format!("{scope}:{place}:{}", self.hit.rule.id)
    }
}
