//! Making, moving and deleting branches, and the commits that no ref reaches afterwards.

use std::cell::RefMut;
use std::collections::BTreeMap;

use super::repository::{GitCall, NOT_FOLLOWED, Repository};
use super::{Simulation, Work};
use crate::engine::Fact;
use crate::git::CommitId;
use crate::loss::{Loss, LostItem};
use crate::system::repository_error;
use crate::text::is_known;

const HEAD: &str = "HEAD";
const BRANCHES: &str = "refs/heads/";
const REMOTES: &str = "refs/remotes/";
const TAGS: &str = "refs/tags/";

/// The branches that others get merged into. They are also the ones that pruning leaves.
const MAIN_BRANCHES: &[&str] = &["HEAD", "main", "master", "trunk", "develop"];

/// What a ref reaches.
#[derive(Debug, Default, Clone)]
pub struct Tip {
    /// Existing commits. A merge in the call adds a second.
    pub commits: Vec<CommitId>,
    /// The work that the call has committed on top.
    pub work: Vec<Work>,
    /// The call has added a commit, whose id can't be known.
    pub is_extended: bool,
}

#[derive(Debug)]
pub struct Refs {
    /// By full name.
    tips: BTreeMap<String, Tip>,
    /// The full name of the current branch, or `HEAD` if it is detached.
    head: String,
    /// The branch that `-` stands for, if the call has switched.
    previous: Option<String>,
}

impl Tip {
    fn at(commit: CommitId) -> Self {
        Self { commits: vec![commit], ..Self::default() }
    }
}

impl Refs {
    pub fn work(&self) -> impl Iterator<Item = &Work> {
        self.tips.values().flat_map(|tip| &tip.work)
    }

    pub fn head_tip(&self) -> Tip {
        self.tips.get(&self.head).cloned().unwrap_or_default()
    }

    pub fn head_tip_mut(&mut self) -> &mut Tip {
        self.tips.entry(self.head.clone()).or_default()
    }

    fn named(&self, name: &str) -> Option<&Tip> {
        match name {
            HEAD | "@" => self.tips.get(&self.head),
            "-" => self.tips.get(self.previous.as_ref()?),
            _ => ["", TAGS, BRANCHES, REMOTES]
                .iter()
                .find_map(|prefix| self.tips.get(&format!("{prefix}{name}"))),
        }
    }

    fn switch_to(&mut self, name: String) {
        if name != HEAD {
            self.tips.remove(HEAD);
        }
        self.previous = Some(std::mem::replace(&mut self.head, name));
    }
}

impl Repository {
    pub fn refs(&self) -> Fact<RefMut<'_, Refs>> {
        let mut refs = self.refs.borrow_mut();
        if refs.is_none() {
            let found = self.repo.refs().map_err(repository_error)?;
            let mut tips: BTreeMap<_, _> =
                found.into_iter().map(|(name, commit)| (name, Tip::at(commit))).collect();
            let head = self.repo.current_branch().map_or(HEAD.to_owned(), |name| format!("{BRANCHES}{name}"));
            tips.extend(self.repo.commit_named(HEAD).map(|commit| (head.clone(), Tip::at(commit))));
            *refs = Some(Refs { tips, head, previous: None });
        }
        RefMut::filter_map(refs, Option::as_mut).map_err(|_| NOT_FOLLOWED)
    }
}

impl<'a> GitCall<'a> {
    /// What `revision` stands for by now.
    pub fn tip(self, revision: &str) -> Fact<Tip> {
        let lookup =
            |revision: &str| self.repository.repo.commit_named(revision).map(Tip::at).ok_or(NOT_FOLLOWED);
        let (name, steps) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let refs = self.repository.refs.borrow();
        match refs.as_ref().and_then(|refs| refs.named(name)) {
            _ if !is_known(revision) => Err(NOT_FOLLOWED),
            Some(tip) if steps.is_empty() => Ok(tip.clone()),
            Some(Tip { commits, is_extended: false, .. }) if commits.len() == 1 => {
                lookup(&format!("{}{steps}", commits[0]))
            }
            Some(_) => Err(NOT_FOLLOWED),
            None => lookup(if revision == "-" { "@{-1}" } else { revision }),
        }
    }

    /// Splits the operands of a command that takes `[REVISION] [--] [PATH…]`.
    pub fn revision_and_paths(self) -> Fact<(Option<&'a str>, Vec<&'a str>)> {
        if let Some((before, paths)) = self.git.split_operands() {
            return Ok((before.first().copied(), paths));
        }
        let mut paths = self.git.operands();
        let is_revision = |word: &str| {
            let is_remote_branch = || self.tip(&format!("origin/{word}")).is_ok();
            !word.starts_with(':') && (self.tip(word).is_ok() || is_remote_branch())
        };
        match paths.first() {
            Some(first) if !is_known(first) => Err(NOT_FOLLOWED),
            Some(first) if is_revision(first) => Ok((Some(paths.remove(0)), paths)),
            _ => Ok((None, paths)),
        }
    }

    /// The commit in the operand at `position`, or else `HEAD`.
    fn tip_in_operand(self, position: usize) -> Fact<Tip> {
        self.tip(self.git.operands().get(position).unwrap_or(&HEAD))
    }

    pub fn switch(self) -> Fact<()> {
        drop(self.repository.refs()?);
        let (first, paths) = self.revision_and_paths()?;
        let Some(name) = first.filter(|_| paths.is_empty()) else { return Ok(()) };
        let own = self.tip(name);
        let tracked = self.tip(&format!("origin/{name}"));
        let mut refs = self.repository.refs()?;
        let branch = match name {
            "-" => refs.previous.clone().ok_or(NOT_FOLLOWED)?,
            HEAD | "@" => refs.head.clone(),
            _ => format!("{BRANCHES}{name}"),
        };
        let is_detached = self.git.has("-d --detach") || (own.is_ok() && !refs.tips.contains_key(&branch));
        let head = if is_detached { HEAD.to_owned() } else { branch };
        refs.tips.insert(head.clone(), own.or(tracked)?);
        refs.switch_to(head);
        Ok(())
    }

    pub fn merge(self) -> Fact<()> {
        for revision in self.git.operands() {
            let merged = self.tip(revision)?;
            let mut refs = self.repository.refs()?;
            let tip = refs.head_tip_mut();
            tip.commits.extend(merged.commits);
            tip.work.extend(merged.work);
        }
        Ok(())
    }

    /// A push that is not followed only means that no copy is counted.
    pub fn push(self) -> Fact<()> {
        for refspec in self.git.operands().iter().skip(1) {
            let source = refspec.trim_start_matches('+').split(':').next().unwrap_or_default();
            if source.is_empty() {
                self.prune()?;
            } else if let Ok(tip) = self.tip(source) {
                self.repository.refs()?.tips.insert(format!("{REMOTES}{refspec}"), tip);
            }
        }
        Ok(())
    }

    pub fn prune(self) -> Fact<()> {
        self.repository.refs()?.tips.retain(|name, _| !name.starts_with(REMOTES) || is_main(name));
        Ok(())
    }
}

fn is_main(name: &str) -> bool {
    !name.starts_with(TAGS) && MAIN_BRANCHES.contains(&crate::paths::file_name(name))
}

impl Simulation<'_> {
    pub(super) fn move_branch(&mut self, call: GitCall) -> Fact<()> {
        if call.git.operands().is_empty() {
            return Ok(());
        }
        let head = call.repository.refs()?.head.clone();
        self.set_ref(call, &head, Some(call.tip_in_operand(0)?))
    }

    pub(super) fn switch_to_new(&mut self, call: GitCall) -> Fact<()> {
        let name = call.git.value("-b -B -c -C --create --force-create").ok_or(NOT_FOLLOWED)?;
        let name = format!("{BRANCHES}{name}");
        self.create_ref(call, &name, call.tip_in_operand(0), call.git.has("-B -C --force-create"))?;
        call.repository.refs()?.switch_to(name);
        Ok(())
    }

    pub(super) fn set_named_ref(&mut self, call: GitCall) -> Fact<()> {
        let name = self.full_name(call, call.git.operands()[0])?;
        let is_forced = call.git.has("-f --force") || call.git.subcommand() == "update-ref";
        self.create_ref(call, &name, call.tip_in_operand(1), is_forced)
    }

    pub(super) fn delete_refs(&mut self, call: GitCall) -> Fact<()> {
        // `update-ref -d` takes the ref's old value as a second operand.
        let count = if call.git.subcommand() == "branch" { usize::MAX } else { 1 };
        let mut outcome = Ok(());
        for name in call.git.operands().into_iter().take(count) {
            let name = self.full_name(call, name)?;
            let exists = call.repository.refs()?.tips.contains_key(&name);
            outcome = outcome.and(if exists { self.set_ref(call, &name, None) } else { Err(NOT_FOLLOWED) });
        }
        outcome
    }

    pub(super) fn copy_branch(&mut self, call: GitCall, removes_source: bool) -> Fact<()> {
        let head = call.repository.refs()?.head.clone();
        let (source, target) = match call.git.operands()[..] {
            [target] => (head.clone(), self.full_name(call, target)?),
            [source, target] => (self.full_name(call, source)?, self.full_name(call, target)?),
            _ => return Ok(()),
        };
        let tip = call.repository.refs()?.tips.get(&source).cloned().unwrap_or_default();
        let is_forced = call.git.has("-M -C -f --force");
        if source == target || (!is_forced && call.repository.refs()?.tips.contains_key(&target)) {
            return Ok(());
        }
        self.set_ref(call, &target, Some(tip))?;
        let mut refs = call.repository.refs()?;
        if removes_source {
            refs.tips.remove(&source);
            refs.head = if source == head { target } else { head };
        }
        Ok(())
    }

    fn full_name(&self, call: GitCall, name: &str) -> Fact<String> {
        let prefix = match call.git.subcommand() {
            _ if !is_known(name) || name.contains("@{") || name == "-" => return Err(NOT_FOLLOWED),
            "update-ref" if name == HEAD => return Ok(call.repository.refs()?.head.clone()),
            "update-ref" => "",
            "tag" => TAGS,
            _ if call.git.has("-r --remotes") => REMOTES,
            _ => BRANCHES,
        };
        Ok(format!("{prefix}{name}"))
    }

    fn create_ref(&mut self, call: GitCall, name: &str, tip: Fact<Tip>, is_forced: bool) -> Fact<()> {
        let exists = call.repository.refs()?.tips.contains_key(name);
        match exists {
            _ if is_forced && !is_known(name) => Err(NOT_FOLLOWED),
            // A new ref loses nothing, wherever it starts.
            false => self.set_ref(call, name, Some(tip.unwrap_or_default())),
            true if is_forced => self.set_ref(call, name, Some(tip?)),
            true => Ok(()),
        }
    }

    /// Points the ref `name` at `tip`, or deletes it, and records what no ref reaches any more.
    fn set_ref(&mut self, call: GitCall, name: &str, tip: Option<Tip>) -> Fact<()> {
        let repository = call.repository;
        let mut refs = repository.refs()?;
        let old = match tip {
            Some(tip) => refs.tips.insert(name.to_owned(), tip),
            None => refs.tips.remove(name),
        };
        let Some(old) = old else { return Ok(()) };
        let commits_of = |wanted: &dyn Fn(&str) -> bool| -> Vec<CommitId> {
            refs.tips
                .iter()
                .filter(|(name, _)| wanted(name))
                .flat_map(|(_, tip)| tip.commits.clone())
                .collect()
        };
        let all = commits_of(&|_| true);
        let mut main = commits_of(&|name| is_main(name) || name == refs.head);
        main.dedup();
        drop(refs);
        self.lose(old.work, true);

        let repo = &repository.repo;
        let dropped = repo.commits_only_in(&old.commits, &all).map_err(repository_error)?;
        let is_squashed =
            |tip| main.iter().any(|branch| repo.is_squashed_into(tip, *branch).unwrap_or(false));
        if dropped.is_empty() || old.commits.iter().copied().all(is_squashed) {
            return Ok(());
        }
        let mut is_agents = true;
        let mut has_files = false;
        for commit in &dropped {
            let written = repo.written_by(*commit).map_err(repository_error)?;
            has_files |= !written.is_empty();
            let mut work = written.iter().map(|(path, version)| Work::new(&repository.root, path, version));
            is_agents = work.all(|work| self.is_agents(&work));
            if !is_agents {
                break;
            }
        }
        let branch = name.strip_prefix(BRANCHES).unwrap_or(name).to_owned();
        let item = LostItem::Commits { branch, count: dropped.len() };
        self.losses.push(Loss {
            item,
            is_agents: is_agents && has_files,
            is_recoverable: true,
            is_certain: true,
        });
        Ok(())
    }
}
