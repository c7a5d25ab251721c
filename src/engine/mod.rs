//! Decides which rules match an event.
//!
//! `hook`, `explain`, `check` and `replay` all call [`evaluate`]. The engine does no I/O itself, and asks [`Facts`] for
//! whatever it needs to know about the disk.

mod allow;
mod command_match;
mod conditions;
mod context;
mod derive;
mod evaluation;
mod evaluator;
mod facts;
mod forecast;
mod gates;
mod lines;
mod losses;
mod matches;
mod memo;
mod memory_facts;
mod misses;
mod path_candidates;
mod path_match;
mod reached;
mod repository;
mod repository_match;
mod rewrite;
pub mod sample;
mod scripts;
#[cfg(test)]
mod tests;
mod truth;
mod unparsed;

pub use self::derive::may_write;
pub use context::joined;
pub use evaluation::{Evaluation, Match, MatchedRule};
pub use evaluator::{evaluate, evaluate_quickly, in_force};
pub use facts::{
    Branches, CommittedFile, DirEntry, Fact, FactError, Facts, FileKind, FileSet, Files, Losses, Moment,
    UNKNOWN_BRANCH, UNKNOWN_INDEX, UNKNOWN_REPOSITORY,
};
pub use forecast::{directory_of, only_touches};
pub use gates::{PlannedCommit, planned_commits};
pub use memory_facts::MemoryFacts;
pub use misses::{Miss, near_misses};
pub use repository::{repository_of, repository_of_path, variable};
pub use repository_match::branch_of;
