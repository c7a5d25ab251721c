//! The working trees that a gate checks, and the session's untested edits in each.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::checkpoint::Checkpoint;
use crate::decision::RuleContext;
use crate::effects::Command;
use crate::engine;
use crate::execute::ActionContext;
use crate::git::{self, Baseline, Change, Edits};
use crate::paths::{self, AbsPath, RepoPath};
use crate::rules::{Check, Scope};
use crate::session::real_worktree_root;

/// One place to run a gate's check.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckSite {
    /// The working tree's top directory, or `None` outside a repository.
    pub root: Option<AbsPath>,
    /// The directory in this working tree that corresponds to the directory of the gate's rules.
    pub anchor: String,
    /// This repository lies inside another site, whose check also covers its changes.
    pub is_nested: bool,
}

/// A working tree with a session's untested edits, including those in the repositories inside it.
pub struct Pending {
    pub checkpoint: Rc<Checkpoint>,
    pub baseline: Baseline,
    pub changes: Vec<Change>,
    /// The edits behind the changes, for each working tree.
    pub edits: BTreeMap<AbsPath, Edits>,
    /// The files that were written, but whose changes can't be seen.
    pub unfollowed: Vec<String>,
}

impl CheckSite {
    fn whole_tree(root: &AbsPath) -> Self {
        Self { root: Some(root.clone()), anchor: root.to_string(), is_nested: false }
    }

    /// Whether this is the directory of the gate's own rules.
    pub(super) fn is_own_project(&self, context: &ActionContext) -> bool {
        self.anchor == context.facts.resolve(&context.rule.layer.anchor)
    }
}

/// The places to run `check`. At a stop, these are wherever the session wrote. Before a call, wherever the call acts.
pub(super) fn find(context: &ActionContext, check: &Check) -> BTreeSet<CheckSite> {
    let ActionContext { rule, facts, session, .. } = *context;
    let anchor = facts.resolve(&rule.layer.anchor);
    let own_root = real_worktree_root(&anchor, facts);
    let runs_tests = matches!(check, Check::AffectedTests(_));

    let mut sites = BTreeSet::new();
    let mut is_elsewhere = false;
    for tree in active_trees(context) {
        if let Some(own_root) = &own_root
            && let Some(checkout) = enclosing_checkout(context, &tree, own_root)
            && let Some(project) = paths::below(&anchor, own_root)
        {
            if runs_tests && checkout != tree {
                sites.insert(CheckSite { is_nested: true, ..CheckSite::whole_tree(&tree) });
            }
            sites.insert(CheckSite {
                anchor: checkout.join(project).into(),
                ..CheckSite::whole_tree(&checkout)
            });
        } else if rule.layer.scope != Scope::Project || (runs_tests && paths::below(&tree, &anchor).is_some())
        {
            sites.insert(CheckSite::whole_tree(&tree));
        } else {
            is_elsewhere |= own_root.is_some() && matched_only_git(context);
        }
    }
    if (sites.is_empty() && !is_elsewhere) || (own_root.is_some() && session.may_have_missed_calls()) {
        sites.insert(CheckSite { root: own_root, anchor, is_nested: false });
    }
    sites
}

/// Whether the rule matched only git commands. A project's gate ignores those in an unrelated repository.
fn matched_only_git(context: &ActionContext) -> bool {
    let rule = context.rule;
    rule.hit
        .matches
        .iter()
        .all(|found| command_of(rule, found).is_some_and(|command| command.program == "git"))
}

fn command_of<'a>(rule: RuleContext<'a>, found: &engine::Match) -> Option<&'a Command> {
    rule.evaluation.effects.get(found.call?)?.commands.get(found.command?)
}

/// The working tree at or above `tree` that belongs to the same repository as `own_root`.
fn enclosing_checkout(context: &ActionContext, tree: &AbsPath, own_root: &AbsPath) -> Option<AbsPath> {
    let mut root = tree.clone();
    while !git::is_same_repository(root.as_ref(), own_root.as_ref()) {
        root = real_worktree_root(&root.join(".."), context.facts).filter(|outer| *outer != root)?;
    }
    Some(root)
}

fn active_trees(context: &ActionContext) -> Vec<AbsPath> {
    let rule = context.rule;
    if rule.event.name.is_stop() {
        return context.session.existing_written_trees();
    }
    let mut trees = Vec::new();
    for found in &rule.hit.matches {
        let root = match (command_of(rule, found), &found.path) {
            (Some(command), _) => engine::repository_of(command, context.facts),
            (None, Some((_, path))) => engine::repository_of_path(path, context.facts),
            (None, None) => engine::repository_of_path(&rule.layer.anchor, context.facts),
        };
        trees.extend(root.unwrap_or_else(|_| real_worktree_root(&rule.layer.anchor, context.facts)));
    }
    trees
}

/// The edits at `site` that this gate has yet to pass. `None` outside a repository.
pub(super) fn pending(context: &ActionContext, site: &CheckSite) -> Result<Option<Pending>, git::Error> {
    let Some(root) = &site.root else { return Ok(None) };
    let Some(mut outer) = pending_in(context, root)? else { return Ok(None) };
    for tree in context.session.written_trees_inside(root) {
        let (Some(directory), Some(inner)) = (paths::below(&tree, root), pending_in(context, &tree)?) else {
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

fn pending_in(context: &ActionContext, root: &AbsPath) -> Result<Option<Pending>, git::Error> {
    let Some(checkpoint) = context.session.checkpoint(root)? else { return Ok(None) };
    let edits = checkpoint.in_effect(checkpoint.session_edits.pending(&gate_name(context)))?;
    Ok(Some(Pending {
        baseline: checkpoint.baseline(&edits),
        changes: edits.iter().map(|(path, edit)| Change::new(path, edit)).collect(),
        edits: BTreeMap::from([(root.clone(), edits)]),
        unfollowed: checkpoint.session_edits.unfollowed.iter().cloned().collect(),
        checkpoint,
    }))
}

/// The gate's name in a working tree's record. The name is the same in every working tree of a repository.
pub(super) fn gate_name(context: &ActionContext) -> String {
    let layer = context.rule.layer;
    let anchor = context.facts.resolve(&layer.anchor);
    let root = real_worktree_root(&anchor, context.facts);
    let project = paths::below(&anchor, root.as_deref().unwrap_or_default()).unwrap_or_default();
    format!("{}:{project}:{}", layer.scope, context.rule.id())
}
