//! The facts for a recorded call: today's disk, and the branch that it was made on.

use std::rc::Rc;

use crate::effects::Effects;
use crate::engine::{
    Branches, CommittedFile, DirEntry, Fact, Facts, FileKind, FileSet, Files, Losses, Moment,
};
use crate::paths::AbsPath;
use crate::rules::{Layer, Once};
use crate::system::SystemFacts;

/// The cache of the disk is dropped after this many calls, to bound its memory.
const MAX_CALLS_PER_CACHE: u32 = 20_000;

pub struct ReplayFacts {
    system: SystemFacts<'static>,
    calls: u32,
    branch: Option<String>,
}

impl ReplayFacts {
    pub fn new() -> Self {
        Self { system: SystemFacts::outside_a_session().cached(), calls: 0, branch: None }
    }

    pub fn start_call(&mut self, branch: Option<String>) {
        self.calls += 1;
        if self.calls == MAX_CALLS_PER_CACHE {
            (self.system, self.calls) = (SystemFacts::outside_a_session().cached(), 0);
        }
        self.branch = branch;
    }
}

impl Facts for ReplayFacts {
    fn home(&self) -> &str {
        self.system.home()
    }

    fn temp_directories(&self) -> &[AbsPath] {
        self.system.temp_directories()
    }

    fn env(&self, name: &str) -> Option<String> {
        self.system.env(name)
    }

    fn environment(&self) -> Vec<String> {
        self.system.environment()
    }

    fn start_of_file(&self, path: &str, limit: usize) -> Fact<Option<Vec<u8>>> {
        self.system.start_of_file(path, limit)
    }

    fn resolve(&self, path: &str) -> String {
        self.system.resolve(path)
    }

    fn kind(&self, path: &str) -> Fact<Option<FileKind>> {
        self.system.kind(path)
    }

    fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>> {
        self.system.entries(directory, limit)
    }

    fn branch(&self, directory: &AbsPath) -> Fact<Option<String>> {
        if self.branch.is_some() { Ok(self.branch.clone()) } else { self.system.branch(directory) }
    }

    fn default_branch(&self, directory: &str) -> Option<String> {
        self.system.default_branch(directory)
    }

    fn files(&self, directory: &AbsPath, set: FileSet) -> Fact<Rc<[String]>> {
        self.system.files(directory, set)
    }

    fn other_checkouts(&self, _: &AbsPath) -> Vec<AbsPath> {
        Vec::new()
    }

    fn counterpart(&self, directory: &AbsPath, root: &AbsPath) -> Option<AbsPath> {
        self.system.counterpart(directory, root)
    }

    fn branches_at(&self, moment: Moment, root: &AbsPath) -> Fact<Branches> {
        self.system.branches_at(moment, root)
    }

    fn staged_at(&self, moment: Moment, root: &AbsPath) -> Fact<Files> {
        self.system.staged_at(moment, root)
    }

    fn committed_at(&self, moment: Moment, root: &AbsPath) -> Fact<Vec<CommittedFile>> {
        self.system.committed_at(moment, root)
    }

    /// Assumes an empty disk, since today's files don't show what work the call put at risk when it was made.
    fn losses(&self, effects: &Effects, _: &AbsPath) -> Losses {
        Losses::on_an_empty_disk(effects)
    }

    fn is_in_scratch_repository(&self, _: Moment, _: &AbsPath) -> bool {
        false
    }

    /// Gives no text. Today's file may already hold what the call wrote, and would hide which lines were new.
    fn text(&self, _: &str) -> Option<String> {
        None
    }

    fn turn_prompt(&self) -> Option<Rc<str>> {
        None
    }

    /// `Replay` applies `every` afterwards.
    fn match_number(&self, _: &Layer, _: &str) -> Option<u32> {
        None
    }

    fn script(&self, path: &str) -> Option<String> {
        self.system.script(path)
    }

    /// `Replay` applies `once` afterwards, when the calls are in order again.
    fn has_fired(&self, _: &str, _: Once, _: &str) -> bool {
        false
    }

    /// Every layer counts as trusted, since people replay a layer's rules to decide whether to trust them.
    fn trusts(&self, _: &Layer) -> bool {
        true
    }

    fn start_budget(&self) {
        self.system.start_budget();
    }

    fn limit_reached(&self) -> Option<&'static str> {
        self.system.limit_reached()
    }
}
