//! Simulates the commands that change which branch is checked out.

use super::git::GitCall;
use super::refs::{BRANCHES, HEAD};
use super::{NOT_FOLLOWED, Simulation};
use crate::engine::{Branches, Fact, UNKNOWN_BRANCH};
use crate::git::Revision;
use crate::paths::{self, AbsPath};
use crate::system::repository_error;
use crate::text::is_known;

/// The full ref name of the single branch in `heads`, or `HEAD` if detached. Fails if several are possible.
pub fn ref_of(heads: &Branches) -> Fact<String> {
    match Vec::from_iter(heads)[..] {
        [Some(branch)] => Ok(format!("{BRANCHES}{branch}")),
        [None] => Ok(HEAD.to_owned()),
        _ => Err(UNKNOWN_BRANCH),
    }
}

fn only(branch: &str) -> Branches {
    [Some(branch.to_owned())].into()
}

impl Simulation<'_> {
    pub(super) fn heads(&mut self, root: &AbsPath) -> Fact<Branches> {
        self.history(root).heads.clone().unwrap_or_else(|| Ok([self.facts.branch(root)?].into()))
    }

    pub(super) fn head(&mut self, call: GitCall) -> Fact<String> {
        ref_of(&self.heads(call.root)?)
    }

    /// The branches that `-` may stand for, as in `git switch -`.
    pub(super) fn previous_heads(&mut self, call: GitCall) -> Fact<Branches> {
        if let Some(previous) = self.history(call.root).previous.clone() {
            return previous;
        }
        match self.revision(call, "@{-1}")? {
            Revision::Branch(branch) => Ok(only(&branch)),
            _ => Err(UNKNOWN_BRANCH),
        }
    }

    /// How git would interpret `name` after the steps so far.
    fn revision(&mut self, call: GitCall, name: &str) -> Fact<Revision> {
        if !is_known(name) {
            return Err(NOT_FOLLOWED);
        }
        match self.history(call.root).refs.get(&format!("{BRANCHES}{name}")).cloned().transpose()? {
            Some(Some(_)) => Ok(Revision::Branch(name.to_owned())),
            None if !self.new_trees.contains_key(call.root) => {
                self.repository(call.root)?.repo.revision(name).map_err(repository_error)
            }
            _ => Ok(Revision::Missing),
        }
    }

    /// Splits the operands of a command that takes `[REVISION] [--] [PATH…]`.
    pub(super) fn revision_and_paths<'c>(
        &mut self,
        call: GitCall<'c>,
    ) -> Fact<(Option<&'c str>, Vec<&'c str>)> {
        if let Some((before, paths)) = call.git.split_operands() {
            return Ok((before.first().copied(), paths));
        }
        let mut paths = call.git.operands();
        let Some(&first) = paths.first() else { return Ok((None, paths)) };
        let is_revision = match first {
            "-" => true,
            _ if first.starts_with(':') => false,
            // The call may have fetched or created this revision, so the repository may not have it yet.
            _ if (self.history(call.root).has_fetched || first.contains(['~', '^']))
                && !self.may_be_path(call, first) =>
            {
                true
            }
            _ => self.revision(call, first)? != Revision::Missing,
        };
        Ok((is_revision.then(|| paths.remove(0)), paths))
    }

    fn may_be_path(&self, call: GitCall, word: &str) -> bool {
        let path = paths::tidy(&paths::join(&call.git.command.directory, word));
        word.contains(['*', ':']) || self.kind(&path).is_some()
    }

    pub(super) fn switch(&mut self, call: GitCall) -> Fact<()> {
        let (git, name) = (call.git, call.git.operands().first().copied().unwrap_or(HEAD));
        let heads = match name {
            _ if git.has("-d --detach") => [None].into(),
            HEAD | "@" => return Ok(()),
            "-" | "@{-1}" => self.previous_heads(call)?,
            _ if git.has("-t --track") => {
                return self.create_branch(
                    call,
                    name.split_once('/').map_or(name, |(_, branch)| branch),
                    name,
                );
            }
            _ => match self.revision(call, name)? {
                Revision::Branch(branch) => only(&branch),
                Revision::RemoteBranch => return self.create_branch(call, name, &format!("origin/{name}")),
                Revision::Commit if git.is("checkout") => [None].into(),
                Revision::Missing if git.is("checkout") && self.may_be_path(call, name) => return Ok(()),
                Revision::Missing if git.is("switch") && self.must_succeed() => only(name),
                // The name may be a branch that the call fetches, or a file that was deleted.
                Revision::Missing if self.history(call.root).has_fetched => {
                    self.may_fail();
                    if git.is("checkout") {
                        self.may_do_less();
                    }
                    only(name)
                }
                Revision::Missing | Revision::Commit => {
                    self.fails();
                    return Ok(());
                }
            },
        };
        self.check_out(call, heads, name);
        Ok(())
    }

    pub(super) fn switch_to_new(&mut self, call: GitCall) -> Fact<()> {
        let name = call.git.value("-b -B -c -C --create --force-create --orphan").ok_or(NOT_FOLLOWED)?;
        self.create_branch(call, name, call.git.operands().first().unwrap_or(&HEAD))
    }

    /// A partly unknown name such as `fix-$ID` is kept, since its known part may show that a rule's
    /// pattern can't match.
    fn create_branch(&mut self, call: GitCall, name: &str, start: &str) -> Fact<()> {
        let tip = if call.git.has("--orphan") { Ok(Default::default()) } else { self.tip(call, start) };
        if self.create_ref(call, &format!("{BRANCHES}{name}"), tip, call.git.has("-B -C --force-create"))? {
            self.check_out(call, only(name), name);
        }
        Ok(())
    }

    /// Switches to `heads`. If `HEAD` becomes detached, it points at `revision`.
    fn check_out(&mut self, call: GitCall, heads: Branches, revision: &str) {
        let detached = heads.contains(&None).then(|| self.tip(call, revision).map(Some));
        let previous = self.heads(call.root);
        let history = self.history(call.root);
        (history.heads, history.previous) = (Some(Ok(heads)), Some(previous));
        history.refs.remove(HEAD);
        history.refs.extend(detached.map(|tip| (HEAD.to_owned(), tip)));
        self.succeeds();
    }
}
