//! Simulates making, moving and deleting refs, and finds the commits that become unreachable.

use std::collections::BTreeMap;

use super::git::GitCall;
use super::state::{Tip, Work};
use super::switch::ref_of;
use super::{NOT_FOLLOWED, Question, Simulation};
use crate::engine::Fact;
use crate::git::CommitId;
use crate::loss::{Loss, LostItem};
use crate::paths::{self, AbsPath};
use crate::system::repository_error;
use crate::text::is_known;

pub const HEAD: &str = "HEAD";
pub const BRANCHES: &str = "refs/heads/";
const REMOTES: &str = "refs/remotes/";
const TAGS: &str = "refs/tags/";

/// The branches that others get merged into. Pruning is assumed to keep their remote-tracking branches.
const MAIN_BRANCHES: &[&str] = &["HEAD", "main", "master", "trunk", "develop"];

fn is_main(name: &str) -> bool {
    !name.starts_with(TAGS) && MAIN_BRANCHES.contains(&paths::file_name(name))
}

impl Simulation<'_> {
    /// What `revision` stood for before the call.
    fn old_tip(&mut self, call: GitCall, revision: &str) -> Fact<Option<Tip>> {
        if self.new_trees.contains_key(call.root) {
            return Ok(None);
        }
        let commit = self.repository(call.root)?.repo.commit_named(revision);
        Ok(commit.map(|commit| Tip { commits: vec![commit], ..Tip::default() }))
    }

    /// What the ref with the full `name` reaches after the steps so far, if the ref exists.
    pub(super) fn find_ref(&mut self, call: GitCall, name: &str) -> Fact<Option<Tip>> {
        match self.history(call.root).refs.get(name) {
            Some(changed) => changed.clone(),
            None => self.old_tip(call, name),
        }
    }

    /// Resolves `revision` after the steps so far. Only losses need the result, so other questions get an empty tip.
    pub(super) fn tip(&mut self, call: GitCall, revision: &str) -> Fact<Tip> {
        if self.question != Question::Losses {
            return Ok(Tip::default());
        }
        let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let full_name = match name {
            _ if !is_known(revision) => return Err(NOT_FOLLOWED),
            HEAD | "@" => self.head(call)?,
            "-" => ref_of(&self.previous_heads(call)?)?,
            _ => {
                let refs = &self.history(call.root).refs;
                let mut names = ["", TAGS, BRANCHES, REMOTES].into_iter().map(|it| format!("{it}{name}"));
                names.find(|name| refs.contains_key(name)).unwrap_or_else(|| name.to_owned())
            }
        };
        let tip = self.find_ref(call, &full_name)?.ok_or(NOT_FOLLOWED)?;
        match tip.commits[..] {
            _ if steps.is_empty() => Ok(tip),
            [commit] if !tip.is_extended => {
                self.old_tip(call, &format!("{commit}{steps}"))?.ok_or(NOT_FOLLOWED)
            }
            _ => Err(NOT_FOLLOWED),
        }
    }

    /// The commit in the operand at `position`, or else `HEAD`.
    pub(super) fn tip_in_operand(&mut self, call: GitCall, position: usize) -> Fact<Tip> {
        self.tip(call, call.git.operands().get(position).unwrap_or(&HEAD))
    }

    /// Adds to what the current branch reaches.
    pub(super) fn extend_head(&mut self, call: GitCall, extend: impl FnOnce(&mut Tip)) -> Fact<()> {
        if self.question == Question::Losses {
            let head = self.head(call)?;
            let mut tip = self.find_ref(call, &head).map(Option::unwrap_or_default);
            if let Ok(tip) = &mut tip {
                extend(tip);
            }
            self.history(call.root).refs.insert(head, tip.map(Some));
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, call: GitCall) -> Fact<()> {
        for revision in call.git.operands() {
            let merged = self.tip(call, revision)?;
            self.extend_head(call, |tip| {
                tip.commits.extend(merged.commits);
                tip.work.extend(merged.work);
            })?;
        }
        Ok(())
    }

    /// Records the pushed commits as having a copy on the remote. A refspec that can't be resolved is skipped.
    pub(super) fn push(&mut self, call: GitCall) {
        for refspec in call.git.operands().iter().skip(1) {
            let source = refspec.trim_start_matches('+').split(':').next().unwrap_or_default();
            if source.is_empty() {
                self.prune(call.root);
            } else if let Ok(tip) = self.tip(call, source) {
                self.history(call.root).refs.insert(format!("{REMOTES}{refspec}"), Ok(Some(tip)));
            }
        }
    }

    pub(super) fn prune(&mut self, root: &AbsPath) {
        let history = self.history(root);
        history.has_pruned = true;
        history.refs.retain(|name, _| !name.starts_with(REMOTES) || is_main(name));
    }

    pub(super) fn move_branch(&mut self, call: GitCall) -> Fact<()> {
        if call.git.operands().is_empty() {
            return Ok(());
        }
        let (head, tip) = (self.head(call)?, self.tip_in_operand(call, 0)?);
        self.set_ref(call, &head, Some(tip))
    }

    pub(super) fn set_named_ref(&mut self, call: GitCall) -> Fact<()> {
        let name = self.full_name(call, call.git.operands()[0])?;
        let tip = self.tip_in_operand(call, 1);
        self.create_ref(call, &name, tip, call.git.has("-f --force") || call.git.is("update-ref")).map(drop)
    }

    pub(super) fn delete_refs(&mut self, call: GitCall) -> Fact<()> {
        // `update-ref -d` takes the ref's old value as a second operand.
        let count = if call.git.is("branch") { usize::MAX } else { 1 };
        // Without force, git deletes only a branch that is merged.
        if call.git.is("branch") && !call.git.has("-D -f --force") {
            self.may_fail();
        }
        let mut outcome = Ok(());
        for name in call.git.operands().into_iter().take(count) {
            let name = self.full_name(call, name)?;
            let exists = self.find_ref(call, &name)?.is_some();
            outcome = outcome.and(if exists { self.set_ref(call, &name, None) } else { Err(NOT_FOLLOWED) });
        }
        outcome
    }

    pub(super) fn copy_branch(&mut self, call: GitCall, removes_source: bool) -> Fact<()> {
        let (source, target) = match call.git.operands()[..] {
            [target] => (self.head(call)?, self.full_name(call, target)?),
            [source, target] => (self.full_name(call, source)?, self.full_name(call, target)?),
            _ => return Ok(()),
        };
        if source == HEAD {
            self.fails();
            return Ok(());
        }
        let tip = self.find_ref(call, &source)?.unwrap_or_default();
        if source != target
            && self.create_ref(call, &target, Ok(tip), call.git.has("-M -C -f --force"))?
            && removes_source
        {
            self.history(call.root).refs.insert(source.clone(), Ok(None));
            let [old, new] = [&source, &target].map(|name| name.strip_prefix(BRANCHES).map(str::to_owned));
            let renamed = |head| if head == old { new.clone() } else { head };
            let heads = self.heads(call.root).map(|heads| heads.into_iter().map(renamed).collect());
            self.history(call.root).heads = Some(heads);
        }
        Ok(())
    }

    fn full_name(&mut self, call: GitCall, name: &str) -> Fact<String> {
        let prefix = match call.git.subcommand() {
            _ if !is_known(name) || name.contains("@{") || name == "-" => return Err(NOT_FOLLOWED),
            "update-ref" if name == HEAD => return self.head(call),
            "update-ref" => "",
            "tag" => TAGS,
            _ if call.git.has("-r --remotes") => REMOTES,
            _ => BRANCHES,
        };
        Ok(format!("{prefix}{name}"))
    }

    /// Creates the ref `name`. Returns `false` if git would refuse because the ref exists.
    pub(super) fn create_ref(
        &mut self,
        call: GitCall,
        name: &str,
        tip: Fact<Tip>,
        is_forced: bool,
    ) -> Fact<bool> {
        let finds_losses = self.question == Question::Losses;
        if finds_losses && is_forced && !is_known(name) {
            return Err(NOT_FOLLOWED);
        }
        // Looking for the ref opens the repository, so skip that where possible, as in
        // `git switch -c NAME && git commit`.
        let matters = finds_losses || !(is_forced || self.must_succeed());
        match matters && is_known(name) && self.find_ref(call, name)?.is_some() {
            // Creating a ref loses nothing, so its starting point may be unknown.
            false => {
                _ = self.history(call.root).refs.insert(name.to_owned(), Ok(Some(tip.unwrap_or_default())))
            }
            true if is_forced => self.set_ref(call, name, Some(tip?))?,
            true => {
                self.fails();
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Points the ref `name` at `tip`, or deletes it.
    fn set_ref(&mut self, call: GitCall, name: &str, tip: Option<Tip>) -> Fact<()> {
        let old = if self.question == Question::Losses { self.find_ref(call, name)? } else { None };
        self.history(call.root).refs.insert(name.to_owned(), Ok(tip));
        let Some(old) = old else { return Ok(()) };
        self.dropped.extend(old.work);
        self.lose_commits(call, name, &old.commits)
    }

    /// The existing commits that each ref is sure to reach after the steps so far.
    fn all_refs(&mut self, call: GitCall) -> Fact<BTreeMap<String, Vec<CommitId>>> {
        let old = self.repository(call.root)?.repo.refs().map_err(repository_error)?;
        let history = self.history(call.root);
        let is_left = |name: &str| !(history.has_pruned && name.starts_with(REMOTES)) || is_main(name);
        let mut refs: BTreeMap<_, _> = old
            .into_iter()
            .filter(|(name, _)| is_left(name))
            .map(|(name, commit)| (name, vec![commit]))
            .collect();
        for (name, tip) in &history.refs {
            refs.insert(name.clone(), tip.iter().flatten().flat_map(|tip| tip.commits.clone()).collect());
        }
        if self.head(call).is_ok_and(|head| head == HEAD) {
            refs.insert(HEAD.to_owned(), self.find_ref(call, HEAD)?.unwrap_or_default().commits);
        }
        Ok(refs)
    }

    /// Records the loss of the commits that no ref reaches any more. `tips` are the old commits of the ref `name`.
    fn lose_commits(&mut self, call: GitCall, name: &str, tips: &[CommitId]) -> Fact<()> {
        let (refs, head) = (self.all_refs(call)?, self.head(call).unwrap_or_default());
        let repo = &self.repository(call.root)?.repo;
        let all: Vec<CommitId> = refs.values().flatten().copied().collect();
        let dropped = repo.commits_only_in(tips, &all).map_err(repository_error)?;
        let main = refs.iter().filter(|(name, _)| is_main(name) || **name == head);
        let mut main: Vec<CommitId> = main.flat_map(|(_, commits)| commits.clone()).collect();
        main.dedup();
        let is_squashed =
            |tip| main.iter().any(|branch| repo.is_squashed_into(tip, *branch).unwrap_or(false));
        if dropped.is_empty() || tips.iter().copied().all(is_squashed) {
            return Ok(());
        }
        let mut is_agents = false;
        for commit in &dropped {
            let written = repo.written_by(*commit).map_err(repository_error)?;
            if !written.is_empty() {
                is_agents = written.iter().all(|(path, it)| self.is_agents(&Work::new(call.root, path, it)));
                if !is_agents {
                    break;
                }
            }
        }
        let branch = name.strip_prefix(BRANCHES).unwrap_or(name).to_owned();
        let item = LostItem::Commits { branch, count: dropped.len() };
        self.losses.push(Loss { item, is_agents, is_recoverable: true, is_certain: true });
        Ok(())
    }
}
